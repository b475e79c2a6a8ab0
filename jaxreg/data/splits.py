"""Training and held-out rows. One pass gives each fold's summary; a training set is a merge of the others."""

import numbers
import os
import unicodedata
from collections.abc import Iterable
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from jaxreg import limits
from jaxreg.arrays import Floats, validate_integer
from jaxreg.core.summarise import merge_groups, summarise_groups, summarise_groups_on_device
from jaxreg.core.summary import Summary, merge_summaries
from jaxreg.data.checks import validate_names
from jaxreg.data.dataset import Dataset
from jaxreg.data.inputs import Input, feature_names, listed
from jaxreg.data.libraries import library
from jaxreg.data.powers import linear_inputs
from jaxreg.data.readers import FoldReader
from jaxreg.display import format_count
from jaxreg.errors import InputError
lazy from jaxreg.data.load import load


class Split(NamedTuple):
    training: Dataset
    held_out: Dataset


def splits(data: Dataset, validation: Any, folds: Any, seed: Any, fits: int = 1) -> list[Split]:
    """The splits to score on: none, one for `validation`, or one for each fold.

    Each will be fitted with `fits` values of λ, which counts towards the limits.
    """
    if validation is not None and folds is not None:
        raise InputError("Give validation or folds, not both.")
    if folds is not None:
        labels = _fold_labels(data.rows, folds, seed)
        total = int(labels.max()) + 1
        limits.check_limit(
            total * fits, limits.MAX_FOLD_FITS, "folds x values of l2", "Ask for fewer of either."
        )
        values = total * min(data.rows, len(data.features) + 2) * (len(data.features) + 2)
        limits.check_limit(
            values, limits.MAX_COEFFICIENTS, "numbers in the folds' summaries", "Ask for fewer folds."
        )
        return _split(data, labels, total, total)
    if validation is None:
        return []
    if isinstance(validation, numbers.Real):
        return _split(data, _share_labels(data.rows, float(validation), seed), 2, 1)
    return [Split(data, _conformed(_loaded(validation, data), data))]


def held_out_notes(held_out: Iterable[Dataset]) -> tuple[str, ...]:
    """Says which rows of a held-out file were left out. A share or a fold loses none of its own."""
    notes = []
    for data in held_out:
        origin = data.origin
        if origin.is_part:
            continue
        if origin.dropped_rows:
            notes.append(
                f"The held-out cost is on {format_count(data.rows, 'row')} of {origin.name}, "
                f"after dropping {format_count(origin.dropped_rows, 'row')} with a missing cell."
            )
        if origin.summary_rows:
            notes.append(f"Totals left out of the held-out {origin.name}: {listed(origin.summary_rows)}.")
    return tuple(notes)


def _shuffled(sizes: Any, seed: Any) -> Any:
    """Label k on `sizes[k]` rows, chosen at random."""
    labels = np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))).repeat(sizes)
    np.random.default_rng(validate_integer(seed, "seed", 0)).shuffle(labels)
    return labels


def _share_labels(rows: int, share: float, seed: Any) -> Any:
    if not 0 < share < 1:
        raise InputError(
            f"validation must be a share between 0 and 1, such as 0.2, not {share:g}. "
            "For a number of folds, use folds."
        )
    if (held := max(1, round(share * rows))) >= rows:
        raise InputError(f"Holding out {share:g} of {rows:,} rows leaves none to train on.")
    return _shuffled([held, rows - held], seed)


def _fold_labels(rows: int, folds: Any, seed: Any) -> Any:
    if np.ndim(folds) == 0:
        total = validate_integer(folds, "folds", 2)
        limits.check_limit(total, limits.MAX_FOLDS, "folds", "Ask for fewer; 5 or 10 is usual.")
        if total > rows:
            raise InputError(f"{total:,} folds need as many rows, and there are {rows:,}.")
        return _shuffled(rows // total + (np.arange(total) < rows % total), seed)
    given = np.asarray(folds)
    if given.shape != (rows,):
        raise InputError(f"folds needs one label for each of the {rows:,} rows, not shape {given.shape}.")
    if given.dtype.kind == "f" and np.isnan(given).any():
        raise InputError("folds holds NaN. Give every row a fold.")
    names, labels = np.unique(given.astype(str) if given.dtype.kind == "O" else given, return_inverse=True)
    if len(names) < 2:
        raise InputError("folds puts every row in one fold. It needs two or more.")
    limits.check_limit(len(names), limits.MAX_FOLDS, "folds", "Give fewer labels; 5 or 10 is usual.")
    return labels.astype(np.min_scalar_type(len(names)))


def _split(data: Dataset, labels: Any, total: int, wanted: int) -> list[Split]:
    """The splits that hold out each of the first `wanted` labels."""
    if data.device_arrays is not None:
        groups = summarise_groups_on_device(data.device_arrays, labels)
    else:
        groups = (data.centred or data).reduce(summarise_groups, merge_groups, labels)
    parts: list[Summary] = [groups[fold] for fold in range(total)]
    if any(part.total_weight == 0 for part in parts):
        raise InputError(
            "Every row on one side of a split has a weight of 0. Drop such rows, or split otherwise."
        )
    # With the merges of all the folds before and after each, k folds take 3k merges and not k².
    before = list(accumulate(parts[:-1], lambda *pair: merge_summaries(pair)))
    after = list(accumulate(parts[:0:-1], lambda *pair: merge_summaries(pair)))[::-1]

    def subset(summary: Summary, fold: int, inside: bool) -> Dataset:
        return data.subset(summary, partial(FoldReader, labels=labels, fold=fold, inside=inside))

    return [
        Split(
            subset(merge_summaries([*before[max(0, fold - 1) : fold], *after[fold : fold + 1]]), fold, False),
            subset(parts[fold], fold, True),
        )
        for fold in range(wanted)
    ]


def _loaded(source: Any, like: Dataset) -> Dataset:
    """Loads a held-out file or table with the options that read the training one."""
    if isinstance(source, Dataset):
        return source
    if not (isinstance(source, str | os.PathLike) or hasattr(source, "read") or library(source)):
        raise InputError(
            f"validation must be a share of the rows, a Dataset or a file, not {type(source).__name__}. "
            "For arrays, use jaxreg.Dataset(X, y)."
        )
    names = {"target": like.target, "features": [column.name for column in like.inputs]}
    keywords: dict[str, Any] = {"categorical": list(like.categories) or None, **names, **like.origin.keywords}
    return load(source, **keywords)


def _conformed(held_out: Dataset, like: Dataset) -> Dataset:
    """Gives the held-out rows the training set's columns, levels and powers."""
    if held_out.inputs == like.inputs:
        return held_out
    held_out, wanted = held_out.linear or held_out, linear_inputs(like.inputs)
    names = feature_names(wanted)
    unnamed = validate_names(None, len(names))
    if (
        len(held_out.features) == len(names)
        and unnamed in (held_out.features, names)
        and (set(held_out.features) != set(names))
    ):
        matrix = np.eye(len(names) + 1, len(names), -1)  # arrays are matched by position
    else:
        matrix = np.column_stack([terms for column in wanted for terms in _terms(column, held_out)])
    return held_out.mapped(partial(_combined, matrix), wanted).with_powers(like.inputs)


def _combined(matrix: Floats, X: Floats) -> Floats:
    return np.asarray(matrix[0] + X @ matrix[1:])


def _terms(column: Input, held_out: Dataset) -> list[Floats]:
    """Each of the column's features, as a combination of 1 and the held-out features."""
    alike = [own for own in held_out.all_inputs if _nfc(own.name).casefold() == _nfc(column.name).casefold()]
    own = alike[0] if len(alike) == 1 else next((own for own in alike if own.name == column.name), None)
    if own is None or own.kind != column.kind or own.unit not in ("", column.unit):
        raise InputError(
            f"The held-out rows need a column {column.name!r} of the same kind and unit as the training "
            f"rows'. Their features are: {listed(held_out.features)}."
        )
    if unseen := sorted(set(map(_nfc, own.levels)) - set(map(_nfc, column.levels))):
        raise InputError(f"The held-out {column.name!r} has levels that training lacks: {listed(unseen)}.")
    one, *units = np.eye(len(held_out.features) + 1)
    terms = [units[held_out.features.index(name)] for name in own.features]
    if not own.levels:
        return terms
    # Its first level has no feature, and is 1 less the others.
    levels = list(zip(map(_nfc, own.levels), [one - sum(terms), *terms], strict=True))
    return [
        sum((term for name, term in levels if name == _nfc(level)), 0 * one) for level in column.levels[1:]
    ]


def _nfc(text: str) -> str:
    """Normalises accents, since programs differ in whether an accent is a character of its own."""
    return unicodedata.normalize("NFC", text)
