"""A file or a table in, a data set out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from jaxreg.data.accumulator import Accumulator, TooManyLevels, chunk_blocks
from jaxreg.data.checks import validate_degree
from jaxreg.data.columns import Column, describe
from jaxreg.data.dataset import Dataset
from jaxreg.data.decoding import Decoder
from jaxreg.data.inputs import Input, feature_names, listed
from jaxreg.data.names import ColumnKey, Names
from jaxreg.data.origin import Origin
from jaxreg.data.readers import Block, Reader
from jaxreg.data.selection import MOSTLY_EMPTY, Request, Selection, as_feature, no_default_target, select
from jaxreg.data.sources import open_table, reading_options
from jaxreg.data.table import TableSource
from jaxreg.data.totals import Totals
from jaxreg.errors import InputError
from jaxreg.progress import progress


def load(
    source: Any,
    target: ColumnKey | None = None,
    features: ColumnKey | Sequence[ColumnKey] | None = None,
    *,
    categorical: ColumnKey | Sequence[ColumnKey] | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    degree: int = 1,
    sample_weight: ColumnKey | None = None,
    names: str | Sequence[str] | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
) -> Dataset:
    r"""Streams a table into a data set, dropping the rows that miss a cell in a used column.

    Args:
        source: A path to delimited text, a workbook, Parquet, Feather, JSON Lines, .npy, .npz or .mat;
            `"-"` for standard input; an open file; or a pandas, Polars, Arrow or Dask table.
        target: A column's name, or its number from 1. The default is the last numeric column.
        features: Columns, by name or number. The default is the other numeric columns and the categories,
            without identifiers and mostly empty columns.
        categorical: Columns to treat as categories, though they hold numbers or many levels.
        missing: More marks for a missing value, such as `"***"` or `-999`.
        degree: Adds x^2 and so on, up to this power, after each numeric feature.
        sample_weight: The column that says how much each row counts in the cost.
        names: Names for all the columns, in place of the header if there is one.
        encoding: The encoding of a text file, such as `"cp1252"`. The default is UTF-8.
        header: Whether the first row names the columns. The default is to work that out.
        delimiter: One sign, `"tab"` or `"space"`. The default is to work that out.
        decimal: `"."` or `","`, for columns whose own cells leave it open.
        date_format: A format such as `"%d/%m/%Y"`, for dates that leave the order of day and month open.
        sheet: The name of a workbook's sheet. The default is the first with a table of numbers.

    >>> from io import StringIO
    >>> data = load(StringIO("id;lift;size;price\n1;no;1,5;300\n2;no;2,5;NA\n3;yes;2;450\n4;no;3;500\n"))
    >>> data.features, data.target, data.rows, data.origin.left_out
    (('lift=yes', 'size'), 'price', 3, {'id': 'identifier'})
    """
    degree = validate_degree(degree)
    written: dict[str, Any] = {
        "missing": missing, "names": names, "encoding": encoding, "header": header, "delimiter": delimiter,
        "decimal": decimal, "date_format": date_format,
    }  # fmt: skip
    options = reading_options(**written, sheet=sheet)
    table = open_table(source, options)
    request = Request.of(table, target, features, categorical, sample_weight)
    result = _read_until_settled(table, describe(table, options), request)
    return _as_dataset(table, request, result, written).of_degree(degree)


class _Pass(NamedTuple):
    selection: Selection
    decoder: Decoder
    total: Accumulator
    summary_rows: Mapping[int, str]  # line: label


def _read_until_settled(table: TableSource, columns: list[Column], request: Request) -> _Pass:
    """Reads the table, and reads it again if its first rows misled or it holds totals."""
    skipped: Mapping[int, str] = {}
    selection, counted = select(table, columns, request), False
    while True:
        try:
            result = _read(table, columns, request, selection, skipped)
        except TooManyLevels as error:
            j = Names(table).find(error.args[0])
            columns[j] = replace(columns[j], kind="text")
            selection = select(table, columns, request)
            continue
        if result.summary_rows != skipped:
            skipped = result.summary_rows
            continue
        for revise in (_count_cells, _leave_out_costly, _leave_out_constant)[counted:]:
            revise(columns, result)
            selection, counted = select(table, columns, request), True
            if selection.features != result.selection.features:
                break
        else:
            return result._replace(selection=selection)


def _count_cells(columns: list[Column], result: _Pass) -> None:
    total = result.total
    for j in (*result.decoder.columns, *result.decoder.watched):
        columns[j] = replace(columns[j], filled=total.present[j] / max(1, total.rows["read"]))


def _leave_out_costly(columns: list[Column], result: _Pass) -> None:
    """Leaves out the emptiest feature if it has many gaps and most rows would otherwise be dropped."""
    total, selection = result.total, result.selection
    emptiest = min(selection.features, key=total.present.__getitem__)
    rows = total.present[selection.target]
    if 2 * (total.rows["read"] - total.rows["missing"]) < rows and 3 * total.present[emptiest] < 2 * rows:
        columns[emptiest] = replace(columns[emptiest], costly=len(selection.features) > 1)


def _leave_out_constant(columns: list[Column], result: _Pass) -> None:
    for j, column in zip(result.selection.features, result.total.inputs, strict=True):
        if len(column.levels) == 1:
            columns[j] = replace(columns[j], kind="constant")


def _read(
    table: TableSource,
    columns: Sequence[Column],
    request: Request,
    selection: Selection,
    skipped: Mapping[int, str],
) -> _Pass:
    chosen = {j: as_feature(table, j, columns[j], j in request.categorical) for j in selection.features}
    target = columns[selection.target]
    used = {j: column for j, (column, _) in chosen.items()}
    if request.weights is not None:
        used[request.weights] = columns[request.weights]
    used[selection.target] = target if target.kind == "date" else replace(target, kind="number")
    sparse = [
        j for j, reason in selection.left_out.items() if reason == MOSTLY_EMPTY and not request.features
    ]
    decoder = Decoder(used, watched={j: columns[j] for j in sparse})
    tentative = {table.label(j) for j in chosen if not request.features and j not in request.categorical}
    total = Accumulator(tuple(column for _, column in chosen.values()), tentative)
    if hasattr(table, "accumulate"):  # Dask does so on its workers
        return _Pass(selection, decoder, table.accumulate(decoder, total), {})
    numeric = [position for position, column in enumerate(used.values()) if column.kind == "number"]
    totals = Totals(len(numeric))
    with progress("Reading", 1) as report:
        for chunk in decoder.chunks(table):
            if table.typed_by_hand and not skipped:
                totals.see(chunk.values, numeric, chunk.lines, chunk.labels)
            total = total.merged(total.of(chunk, list(used), skipped))
            report(chunk.done)
    return _Pass(selection, decoder, total, skipped or totals.found())


def _as_dataset(table: TableSource, request: Request, result: _Pass, written: dict[str, Any]) -> Dataset:
    selection, decoder, total, summary_rows = result
    if total.summary is None:
        raise InputError(_no_rows(table, decoder, total))
    if request.target is None and len(total.targets) == 1 and total.summary.rows > 1:
        raise no_default_target(table, selection.target, "is constant")
    if not feature_names(total.inputs):
        raise InputError(f"{table.name}: {total.inputs[0].name!r} has only one level, so it is no feature.")
    left_out = {table.label(j): reason for j, reason in selection.left_out.items()}
    left_out |= {column.name: "constant" for column in total.inputs if not column.features}
    origin = Origin(
        table.name,
        table.path,
        left_out | dict.fromkeys(table.unread, "another variable"),
        total.rows["missing"],
        {reason: total.rows[reason] for reason in ("comment", "empty") if total.rows[reason]},
        tuple(table.place(line) + (f" ({label})" if label else "") for line, label in summary_rows.items()),
        None if request.target is not None else selection.target + 1,
        table.has_header,
        loaded=True,
        weights="" if request.weights is None else table.label(request.weights),
        keywords=written | _column_keywords(table, request, result),
    )
    read: Reader = partial(_blocks, table, Decoder(decoder.columns), total.inputs, summary_rows)
    if hasattr(table, "reader"):
        read = table.reader(Decoder(decoder.columns), total)
    name = table.label(selection.target) if table.has_header else "y"
    return Dataset.from_summary(total.summary, read, total.inputs, name, origin)


def _column_keywords(table: TableSource, request: Request, result: _Pass) -> dict[str, Any]:
    """What makes `load` choose the same columns of a file like this one."""

    def key(j: int) -> ColumnKey:
        return table.names[j] if table.has_header and table.names[j] else j + 1

    used = [
        pair for pair in zip(result.selection.features, result.total.inputs, strict=True) if pair[1].features
    ]
    return {
        "target": key(result.selection.target),
        "features": [key(j) for j, _ in used],
        "categorical": [key(j) for j, column in used if column.levels] or None,
        "sample_weight": None if request.weights is None else key(request.weights),
    }


def _blocks(
    table: TableSource,
    decoder: Decoder,
    inputs: Sequence[Input],
    skipped: Mapping[int, str],
) -> Iterator[Block]:
    for chunk in decoder.chunks(table):
        yield from chunk_blocks(chunk, inputs, skipped)


def _no_rows(table: TableSource, decoder: Decoder, total: Accumulator) -> str:
    if not total.rows["missing"]:
        return f"{table.name} has no rows of data."
    fewest = min(total.present[j] for j in decoder.columns)
    sparsest = [table.label(j) for j in decoder.columns if total.present[j] == fewest]
    return (
        f"Every row of {table.name} misses a cell in a used column, most often in: {listed(sparsest)}. "
        "Choose other columns with --target and --features."
    )
