"""A table's rows as a model's features, with none dropped."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from jaxreg.arrays import Floats
from jaxreg.data.cells import as_cell, is_number
from jaxreg.data.checks import check_feature_count, validate_names
from jaxreg.data.columns import Column, describe
from jaxreg.data.decoding import Chunk, Decoder
from jaxreg.data.frames import FrameTable
from jaxreg.data.inputs import Input, encode, feature_names, listed, row_blocks
from jaxreg.data.names import Names
from jaxreg.data.selection import as_feature
from jaxreg.data.table import Batch, Options, TableSource
from jaxreg.errors import InputError
from jaxreg.progress import progress


def predictions(
    predict: Callable[[Floats], Floats],
    inputs: Sequence[Input],
    table: TableSource,
    options: Options,
    show_progress: bool,
) -> Iterator[Floats]:
    """Each row's prediction, NaN where a cell is missing. Empty rows below the table are not rows."""
    waiting = 0  # empty rows, which count only if the table goes on
    with progress("Predicting", 1) as report:
        for chunk in _decoder(table, inputs, options).chunks(table):
            filled = np.ones(len(chunk.values), bool)
            filled[chunk.empty] = False
            if end := int(filled.nonzero()[0].max(initial=-1)) + 1:
                yield _checked(predict, np.full((1, len(feature_names(inputs))), np.nan), table).repeat(
                    waiting, 0
                )
                for rows in row_blocks(end, len(feature_names(inputs))):
                    yield _checked(predict, encode(chunk.values[rows], inputs), table)
                waiting = 0
            waiting += len(filled) - end
            if show_progress:
                report(chunk.done)


def _checked(predict: Callable[[Floats], Floats], X: Floats, table: TableSource) -> Floats:
    missing = np.isnan(X).any(axis=1)
    with np.errstate(all="ignore"):
        predicted = predict(X)
    predicted[missing] = np.nan
    if not np.isfinite(predicted[~missing]).all():
        raise InputError(f"{table.name} holds values so large that a prediction overflows.")
    return predicted


def frame_features(frame: Any, inputs: Sequence[Input]) -> Floats:
    """The features (m, n) in a pandas, Polars or Arrow table, or in a dict of NumPy columns."""
    if isinstance(frame, dict):
        frame = pl.DataFrame(
            [pl.Series(name, list(map(_as_text, cells)), pl.String) for name, cells in frame.items()]
        )
    table = FrameTable(frame)
    return encode(_decode_whole(table, _decoder(table, inputs, Options())).values, inputs)


def _as_text(value: Any) -> str:
    return as_cell(float(value) if isinstance(value, np.floating) else value)


def whole_frame(frame: Any, name: str, names: Sequence[str] | None) -> tuple[Floats, list[Input] | None]:
    """All of a frame's columns as features, and what they were, if they have names or levels."""
    table = FrameTable(frame, name)
    if names is not None:
        table.rename(validate_names(names, len(table.names)))
    chosen = [as_feature(table, j, column) for j, column in enumerate(describe(table, Options()))]
    chunk = _decode_whole(table, Decoder({j: column for j, (column, _) in enumerate(chosen)}))
    inputs = [replace(column, levels=chunk.levels.get(j, ())) for j, (_, column) in enumerate(chosen)]
    check_feature_count(len(feature_names(inputs)))
    return encode(chunk.values, inputs), inputs if table.has_header or chunk.levels else None


def _decode_whole(table: FrameTable, decoder: Decoder) -> Chunk:
    return decoder.decode(table, Batch(table.frame, range(table.height)))


def _decoder(table: TableSource, inputs: Sequence[Input], options: Options) -> Decoder:
    """The model says what each column is, and the table how its numbers and dates are written."""
    described = describe(table, options)
    found = dict(zip(_positions(table, described, inputs), inputs, strict=True))
    columns = {j: _as_input(described[j], column, options) for j, column in found.items()}
    return Decoder(columns, {j: column.levels for j, column in found.items() if column.levels})


def _as_input(seen: Column, column: Input, options: Options) -> Column:
    if column.kind == "category":
        return replace(seen, kind="category", numeric_levels=all(map(is_number, column.levels)))
    if column.kind == "date":
        fitted = column.date_format in seen.date_formats or not seen.date_formats
        formats = (options.date_format or column.date_format,) if fitted else seen.date_formats
        return replace(seen, kind="date", date_formats=tuple(filter(None, formats)))
    return replace(seen, kind="number", unit=column.unit, unit_optional=True)


def _positions(table: TableSource, described: Sequence[Column], inputs: Sequence[Input]) -> list[int]:
    """Where a model's inputs are: by name, or in order if the table has just those and no header."""
    names, wanted = Names(table), [column.name for column in inputs]
    found = [j for j in map(names.get, wanted) if j is not None]
    if len(set(found)) == len(wanted):
        return found
    if table.has_header:
        raise names.unknown([name for name in wanted if (j := names.get(name)) is None or found.count(j) > 1])
    if len(described) == len(wanted):
        return list(range(len(wanted)))
    numeric = [j for j, column in enumerate(described) if column.kind == "number"]
    if len(numeric) != len(wanted) or any(column.kind != "number" for column in inputs):
        raise InputError(
            f"{table.name} has no header, so it needs exactly one column for each of: {listed(wanted)}. "
            f"It has {len(described)}. Name its columns with --names."
        )
    return numeric
