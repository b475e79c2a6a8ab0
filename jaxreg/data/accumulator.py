"""Summarises a table's complete rows a chunk at a time, and counts the others."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.core.summarise import summarise_rows
from jaxreg.core.summary import Summary, compute_r_factor, merge_summaries
from jaxreg.data.checks import check_feature_count, validate_weights
from jaxreg.data.columns import MOST_LEVELS
from jaxreg.data.decoding import Chunk
from jaxreg.data.inputs import Input, encode, feature_names, recode, row_blocks, sorted_levels


class TooManyLevels(Exception):
    """Holds the name of a column that began like a category, and turned out to be text."""


@dataclass(frozen=True)
class Accumulator:
    """What is known of some rows. Its categories have only the levels that its complete rows hold."""

    inputs: tuple[Input, ...]
    tentative: Collection[str] = ()  # the inputs that are categories only while their levels are few
    summary: Summary | None = None  # None without a complete row
    rows: Counter[str] = field(default_factory=Counter)  # "read", and those not used, by reason
    present: Counter[int] = field(
        default_factory=Counter
    )  # by the table's column: cells that are not missing
    targets: frozenset[float] = frozenset()  # a few of them, to show whether they vary
    lengths: tuple[int, ...] = ()  # each chunk's complete rows

    def of(self, chunk: Chunk, columns: Sequence[int], skipped: Collection[int] = ()) -> Accumulator:
        """An accumulator for this chunk alone. The table's `columns` end in any weights and the target."""
        values, present = complete_rows(chunk, skipped)
        ignored = len(_skipped_rows(chunk, skipped)) + len(chunk.empty)
        read = len(chunk.values) - ignored
        rows = Counter(read=read, missing=read - len(values), empty=len(chunk.empty), comment=chunk.comments)
        counts = Counter(dict(zip(columns, present, strict=True)) | chunk.present)
        inputs = list(self.inputs)
        for position, levels in chunk.levels.items():
            found = np.flatnonzero(np.bincount(values[:, position].astype(np.intp)))
            held = sorted_levels(levels[i] for i in found)
            recode(values[:, position], levels, held)
            inputs[position] = replace(inputs[position], levels=held)
        self._check(inputs)
        summary = None
        for block in feature_blocks(values, inputs):
            part = _summarise(*block)
            summary = part if summary is None else merge_summaries([summary, part])
        targets = frozenset((values[:, -1].min(), values[:, -1].max()) if len(values) else ())
        return Accumulator(tuple(inputs), self.tentative, summary, rows, counts, targets, (len(values),))

    def merged(self, *others: Accumulator) -> Accumulator:
        parts = self, *others
        inputs = tuple(
            replace(columns[0], levels=sorted_levels(level for column in columns for level in column.levels))
            for columns in zip(*(part.inputs for part in parts), strict=True)
        )
        self._check(inputs)
        summaries = [relevel(part.summary, part.inputs, inputs) for part in parts if part.summary is not None]
        return Accumulator(
            inputs,
            self.tentative,
            merge_summaries(summaries) if summaries else None,
            sum((part.rows for part in parts), Counter()),
            sum((part.present for part in parts), Counter()),
            frozenset(sorted(frozenset().union(*(part.targets for part in parts)))[:2]),
            sum((part.lengths for part in parts), ()),
        )

    def _check(self, inputs: Sequence[Input]) -> None:
        for column in inputs:
            if len(column.levels) > MOST_LEVELS and column.name in self.tentative:
                raise TooManyLevels(column.name)
        check_feature_count(len(feature_names(inputs)))


def _skipped_rows(chunk: Chunk, skipped: Collection[int]) -> Sequence[int]:
    return np.flatnonzero(np.isin(chunk.lines, list(skipped))).tolist() if skipped else []


def complete_rows(chunk: Chunk, skipped: Collection[int]) -> tuple[Floats, list[int]]:
    """The rows with no missing cell, but for those on the `skipped` lines; and each column's count."""
    values = np.delete(chunk.values, _skipped_rows(chunk, skipped), axis=0) if skipped else chunk.values
    missing = np.isnan(values)
    if not missing.any():
        return values, [len(values)] * values.shape[1]
    return values[~missing.any(axis=1)], (len(values) - missing.sum(axis=0)).tolist()


def feature_blocks(values: Floats, inputs: Sequence[Input]) -> Iterator[tuple[Floats, ...]]:
    """X, y and any weights from `values`, in blocks, since a category can make a chunk far wider."""
    for rows in row_blocks(len(values), len(feature_names(inputs)) + 1):
        weights = (validate_weights(column, len(column)) for column in values[rows, len(inputs) : -1].T)
        yield encode(values[rows, : len(inputs)], inputs), values[rows, -1], *weights


def chunk_blocks(
    chunk: Chunk, inputs: Sequence[Input], skipped: Collection[int]
) -> Iterator[tuple[Floats, ...]]:
    """A chunk's complete rows, once all the levels of `inputs` are known."""
    values, _ = complete_rows(chunk, skipped)
    for position, levels in chunk.levels.items():
        recode(values[:, position], levels, inputs[position].levels)
    return feature_blocks(values, inputs)


def _summarise(X: Floats, y: Floats, weights: Floats | None = None) -> Summary:
    if X.shape[1]:
        return summarise_rows(X, y, weights)
    summary = summarise_rows(np.zeros((len(y), 1)), y, weights)  # so far, one category with one level
    return summary._replace(centre=summary.centre[1:], R=compute_r_factor(summary.R[:, [0, 2]]))


def relevel(summary: Summary, old: Sequence[Input], new: Sequence[Input]) -> Summary:
    """The summary of the same rows, with more levels.

    R's columns combine as the data's do. A new level is a column of zeros, and the old first level, which
    had no column, is the ones less the other levels.
    """
    if tuple(old) == tuple(new):
        return summary
    centre, R = summary.centre, summary.R
    ones = R[:, 0]
    columns, centres, j = [ones], [], 0
    for before, after in zip(old, new, strict=True):
        if before.kind == "category":
            held = {level: R[:, 1 + i] + centre[i] * ones for i, level in enumerate(before.levels[1:], j)}
            held[before.levels[0]] = ones - sum(held.values())
            columns += [held.get(level, 0 * ones) for level in after.levels[1:]]
            centres += [0.0] * len(after.features)
        else:
            columns.append(R[:, 1 + j])
            centres.append(centre[j])
        j += len(before.features)
    R = compute_r_factor(np.column_stack([*columns, R[:, -1]]))
    return summary._replace(centre=np.array([*centres, centre[-1]]), R=R)
