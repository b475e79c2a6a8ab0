"""`--predict`: the predictions for rows that are typed on the command line."""

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jaxreg.display import Result, Table, format_count, format_number
from jaxreg.errors import InputError
lazy from jaxreg.data.dataset import Dataset
lazy from jaxreg.data.inputs import Input
lazy from jaxreg.regression.model import Model

type Row = list[float | str]


@dataclass(frozen=True, repr=False, eq=False)
class Predictions(Result):
    columns: Sequence[str]
    target: str
    rows: Sequence[Row]
    predictions: Sequence[float]

    def tables(self) -> list[Table]:
        lines = [
            (
                *(cell if isinstance(cell, str) else format_number(cell, 15) for cell in row),
                format_number(prediction),
            )
            for row, prediction in zip(self.rows, self.predictions, strict=True)
        ]
        return [Table("Prediction", (*self.columns, f"predicted {self.target}"), lines)]

    def to_dict(self) -> dict[str, Any]:
        return {"predictions": self.predictions}


def typed_rows(texts: Sequence[str] | None, data: Dataset) -> list[Row]:
    """Reads each use of `--predict` as one row, with a cell for each of the data's feature columns."""
    rows = []
    for text in texts or ():
        cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), [])
        if len(cells) != len(data.inputs):
            names = ", ".join(column.name for column in data.inputs)
            raise InputError(
                f"--predict needs {format_count(len(data.inputs), 'value')}, for {names}, and {text!r} has "
                f"{len(cells)}. Commas go between a row's values; repeat --predict for another row."
            )
        rows.append([_cell(cell.strip(), column) for cell, column in zip(cells, data.inputs, strict=True)])
    return rows


def _cell(text: str, column: Input) -> float | str:
    if column.kind != "number":
        return text
    try:
        value = float(text.removesuffix(column.unit))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"--predict needs a number for {column.name}, not {text!r}.")
    return value


def predicted(model: Model, rows: Sequence[Row]) -> list[Result]:
    """The result to print for these rows, or none if there are no rows."""
    if not rows:
        return []
    names = [column.name for column in model.columns]
    predictions = model.predict(dict(zip(names, zip(*rows, strict=True), strict=True))).tolist()
    if any(map(math.isnan, predictions)):
        raise InputError(f"--predict needs a value for each of: {', '.join(names)}. One is missing.")
    return [Predictions(names, model.target, rows, predictions)]
