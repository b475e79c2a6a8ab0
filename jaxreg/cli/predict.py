"""`jaxreg predict`."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial, reduce
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Annotated

from typer import Argument, Option
lazy import numpy as np
lazy import polars as pl

from jaxreg.cli.files import check_csv
from jaxreg.cli.options import Json
from jaxreg.cli.output import notice
from jaxreg.cli.source import FILE_HELP, ReadOptions
from jaxreg.display import format_count
from jaxreg.writing import atomic_write, check_output, spreadsheet_text
lazy from jaxreg.arrays import Floats
lazy from jaxreg.data.predictions import predictions
lazy from jaxreg.data.sources import open_table, reading_options
lazy from jaxreg.regression.model_file import load_model


def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A model that --save wrote.")],
    file: Annotated[str, Argument(metavar="FILE", help=FILE_HELP)],
    *,
    output: Annotated[str | None, Option(metavar="FILE.csv", help="Default: standard output.")] = None,
    interval: Annotated[
        float | None, Option(metavar="LEVEL", help="Add each prediction's interval, at a level such as 0.95.")
    ] = None,
    reading: ReadOptions,
    as_json: Json = False,
) -> None:
    """Write one prediction per row of FILE, as CSV. Columns are matched by name."""
    fitted = load_model(model)
    if interval is not None:  # refuses a model that has none before any row is read
        fitted.predict_interval(np.zeros((1, len(fitted.features))), interval)

    def predicted(X: Floats) -> Floats:
        ends = [] if interval is None else [fitted.predict_interval(X, interval)]
        return np.column_stack([fitted.predict(X), *ends])

    options = reading_options(**asdict(reading), expected=[column.name for column in fitted.columns])
    table = open_table(file, options)
    if output is not None:
        check_output(output, [model, table.path])
        check_csv(Path(output))
    rows = missing = 0

    def counted() -> Iterator[Floats]:
        nonlocal rows, missing
        # A bar would tear predictions that go to the same terminal.
        show_progress = output is not None or not sys.stdout.isatty()
        for block in predictions(predicted, fitted.columns, table, options, show_progress):
            rows, missing = rows + len(block), missing + int(np.isnan(block[:, 0]).sum())
            yield block

    blocks = filter(len, counted())
    first = next(blocks, np.empty(0))  # a fault in a small file then leaves no output at all
    texts = (_json if as_json and output is None else _csv)(fitted.target, chain([first], blocks), interval)
    with nullcontext(sys.stdout.buffer) if output is None else atomic_write(output) as stream:
        for text in texts:
            stream.write(text.encode(errors="backslashreplace"))
        stream.flush()
    if missing:
        notice(
            f"No prediction for {format_count(missing, 'row')} of {format_count(rows)}: a feature is missing."
        )
    if output is not None:
        notice(f"Wrote {format_count(rows, 'row')} to {output}.")
        if as_json:
            print(json.dumps({"target": fitted.target, "rows": rows, "output": output}))


def _joined(block: Floats, separator: str, missing: str) -> str:
    """The rows, with commas between their cells, in the shortest digits that read back exactly."""
    columns = (pl.Series(column, nan_to_null=True).cast(pl.String).fill_null(missing) for column in block.T)
    return str(reduce(lambda left, right: left + "," + right, columns).str.join(separator)[0])


def _csv(target: str, blocks: Iterable[Floats], level: float | None) -> Iterator[str]:
    header, ends = (
        io.StringIO(),
        [] if level is None else [f"{end} {100 * level:g}%" for end in ("lower", "upper")],
    )
    csv.writer(header, lineterminator="\n").writerow([spreadsheet_text(f"predicted {target}"), *ends])
    yield header.getvalue()
    for block in filter(len, blocks):
        # Readers skip a blank line, which would move every later prediction up a row.
        yield _joined(block, "\n", '""') + "\n"


def _json(target: str, blocks: Iterable[Floats], level: float | None) -> Iterator[str]:
    yield f'{{"target": {json.dumps(target)}, "predictions": ['
    rows = 0
    with SpooledTemporaryFile(2**24, "w+") as intervals:  # they follow all of the predictions
        for block in filter(len, blocks):
            comma = ", " if rows else ""
            yield comma + _joined(block[:, :1], ", ", "null")
            if level is not None:
                intervals.write(f"{comma}[{_joined(block[:, 1:], '], [', 'null')}]")
            rows += len(block)
        if level is not None:
            yield f'], "level": {level}, "intervals": ['
            intervals.seek(0)
            yield from iter(partial(intervals.read, 2**20), "")
    yield f'], "rows": {rows}}}\n'
