"""Arrays and names, out of what `Dataset` and `predict` were given. Plain arrays need no table library."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxreg.arrays import Floats, to_real_array
from jaxreg.data.checks import validate_names
from jaxreg.data.inputs import Input, feature_names, listed
from jaxreg.data.libraries import is_frame, library
from jaxreg.errors import InputError
lazy from jaxreg.data.predictions import frame_features, whole_frame


def unpacked(values: Any, what: str, names: Sequence[str] | None = None) -> tuple[Any, list[Input] | None]:
    """A table's or a series' numbers and columns. Anything else, and Dask's numbers, stay as they are."""
    if not library(values):
        return values, None
    if library(values) != "dask" and hasattr(values, "to_frame") and not _holds_numbers(values):
        values = values.to_frame()
    if is_frame(values):
        return whole_frame(values, what, names)
    if hasattr(type(values), "columns") and values.ndim == 2:
        if not all(dtype.kind in "biuf" for dtype in values.dtypes):
            raise InputError(f"{what} has columns that are not numbers. Give the whole table to jaxreg.load.")
        own = list(map(str, values.columns))
        return values, [Input(name) for name in validate_names(own if names is None else names, len(own))]
    # A Dask array's `name` is a key in its task graph.
    name = None if hasattr(type(values), "chunks") else getattr(values, "name", None)
    named = names is None and isinstance(name, str) and name.strip()
    return values, [Input(" ".join(str(name).split()))] if named else None


def _holds_numbers(series: Any) -> bool:
    return bool(series.dtype.kind in "biuf" if hasattr(series.dtype, "kind") else series.dtype.is_numeric())


def feature_matrix(X: Any, inputs: Sequence[Input]) -> Floats:
    """(m, n). A table is matched by name. A flat X is many rows of one column, or one row of several.

    An array of numbers has one column for each feature. Rows with text in them have one for each input.
    """
    features, names = feature_names(inputs), [column.name for column in inputs]
    if library(X) == "dask" and hasattr(type(X), "columns"):
        raise InputError("Predict on a Dask table with table.map_partitions(model.predict).")
    if library(X) == "pandas" and not is_frame(X) and _is_named_row(X, names):
        X = X.to_dict()
    if isinstance(X, Mapping):
        return _from_cells(_named_values(X, names), inputs)
    if is_frame(X):
        return _from_cells(X, inputs)
    as_cells = _has_cells(X, inputs)
    array = np.asarray(X, object) if as_cells else to_real_array(X, "X")
    expected = names if as_cells else features
    if array.ndim < 2:
        array = array.reshape(-1, 1) if len(expected) == 1 else array.reshape(1, -1)
    if array.shape[1:] != (len(expected),):
        raise InputError(f"X needs one column for each of: {listed(expected)}. Its shape is {array.shape}.")
    return _from_cells(dict(zip(names, array.T, strict=True)), inputs) if as_cells else array


def _has_cells(X: Any, inputs: Sequence[Input]) -> bool:
    """Whether X holds text or dates, or is as wide as the table and not the features."""
    try:
        array = np.asarray(X)
    except ValueError:
        return False
    if array.dtype.kind in "USM":
        return True
    widths = len(inputs), len(feature_names(inputs))
    narrow = widths[0] < widths[1] and array.shape[-1:] == widths[:1]
    return narrow or (array.dtype.kind == "O" and any(column.kind != "number" for column in inputs))


def _from_cells(table: Any, inputs: Sequence[Input]) -> Floats:
    if isinstance(table, dict) and all(
        column.kind == "number" and table[column.name].dtype.kind in "biuf" for column in inputs
    ):
        return np.column_stack(list(table.values()))
    return frame_features(table, inputs)


def _is_named_row(series: Any, names: Sequence[str]) -> bool:
    """Whether this is one row such as `frame.iloc[0]`, a series whose index holds the column names."""
    index = getattr(series, "index", None)
    if index is None or index.inferred_type != "string":
        return False
    return len(names) > 1 or names[0] in index


def _named_values(values: Mapping[Any, Any], names: Sequence[str]) -> dict[str, Any]:
    if missing := [name for name in names if name not in values]:
        raise InputError(f"X lacks {listed(missing)}. It has: {listed(list(map(str, values)))}.")
    columns = {name: np.atleast_1d(np.asarray(values[name])) for name in names}
    if any(column.shape != (len(columns[names[0]]),) for column in columns.values()):
        raise InputError("X needs one value, or one flat list of the same length, for each column.")
    return columns
