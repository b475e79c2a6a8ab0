"""Reads and validates a saved model in the current or an earlier format version."""

import json
import math
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from jaxreg import limits
from jaxreg.arrays import make_read_only
from jaxreg.data.files import open_input
from jaxreg.data.inputs import Input, feature_names, special_inputs
from jaxreg.errors import InputError
from jaxreg.regression.model import (
    FORMAT,
    FORMAT_VERSION,
    OPTIONAL_ARRAYS,
    UNCERTAINTY_FIELDS,
    Model,
    Uncertainty,
)
from jaxreg.writing import PathLike

MAX_UNRECOGNISED_BYTES = 2**24  # read limit for a file without FILE_PREFIX, such as a data table
FILE_PREFIX = f'{{\n  "format": "{FORMAT}"'.encode()


def load_model(path: PathLike) -> Model:
    """Load a model that `Model.save` or `--save` wrote, in this release or an earlier one.

    Args:
        path: The model's JSON file.
    """
    with open_input(path) as file:
        content = file.read(MAX_UNRECOGNISED_BYTES)
        if content.startswith(FILE_PREFIX):  # n features have n² covariances
            content += file.read()
    advice = "Write one with `jaxreg solve FILE --save MODEL`."
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a jaxreg model, or is damaged ({error}). {advice}") from None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise InputError(f"{path} is not a jaxreg model: its 'format' is not {FORMAT!r}. {advice}")

    def read_field(name: str, is_valid: Callable[[Any], bool], expected: str) -> Any:
        if name not in fields or not is_valid(fields[name]):
            raise InputError(f"{path} is damaged: {name!r} must be {expected}.")
        return fields[name]

    if (version := read_field("version", _is_positive_integer, "a positive integer")) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this jaxreg reads up to "
            f"{FORMAT_VERSION}. Upgrade jaxreg."
        )
    features = read_field(
        "features",
        lambda names: _is_string_list(names) and 0 < len(names) == len(set(names)),
        "distinct names",
    )
    inputs = [Input(name) for name in features]  # version 1 has only numeric columns
    if version > 1:
        input_fields = read_field(
            "inputs", lambda columns: _are_valid_inputs(columns, features), "the features' columns"
        )
        inputs = list(map(_parse_input, input_fields))
    weights = read_field(
        "weights",
        lambda values: (
            isinstance(values, list) and len(values) == len(features) and all(map(_is_finite, values))
        ),
        "one finite number for each feature",
    )
    intercept, cost, r_squared = (
        read_field(name, lambda value: value is None or _is_finite(value), "a finite number or null")
        for name in ("intercept", "cost", "r_squared")
    )
    constant, collinear, notes = (
        tuple(read_field(name, _is_string_list, "a list of strings"))
        for name in ("constant", "collinear", "notes")
    )
    statistics: dict[str, Any] = {"rmse": math.sqrt(2 * cost) if cost is not None and cost >= 0 else math.nan}
    if version > 1:
        has_powers = any(column.degree > 1 for column in inputs)
        statistics = _read_statistics(read_field, len(features), intercept is not None, has_powers)
    return Model(
        **statistics,
        theta=make_read_only(np.array(weights if intercept is None else [intercept, *weights], np.float64)),
        features=tuple(features),
        inputs=special_inputs(inputs),
        target=read_field("target", lambda name: isinstance(name, str), "a string"),
        rows=read_field("rows", _is_positive_integer, "a positive integer"),
        cost=math.nan if cost is None else float(cost),
        r_squared=math.nan if r_squared is None else float(r_squared),
        constant=constant,
        collinear=collinear,
        notes=notes,
    )


def _read_statistics(
    read_field: Callable[..., Any], n: int, intercept: bool, has_powers: bool
) -> dict[str, Any]:
    """Read the keys that format version 2 added."""

    def read_array(name: str, shape: tuple[int, ...] | None) -> Any:
        """Read the array `name`. If `shape` is `None`, the value must be null."""
        values = read_field(
            name,
            lambda values: values is None if shape is None else _is_array(values, shape),
            "null" if shape is None else f"numbers of shape {shape}",
        )
        return None if values is None else make_read_only(np.array(values, np.float64))

    statistics = {name: read_array(name, ()) for name in ("rmse", "adjusted_r_squared")}
    statistics = {name: math.nan if value is None else float(value) for name, value in statistics.items()}
    l2_tried = read_field(
        "l2_tried", lambda values: values is None or isinstance(values, list), "a list or null"
    )
    uncertainty = read_field(
        "uncertainty",
        lambda uncertainty: uncertainty is None or _is_valid_uncertainty(uncertainty, n, intercept),
        f"null, or an uncertainty object for {n} features",
    )
    if uncertainty is not None:
        values = {name: uncertainty[key] for key, name in UNCERTAINTY_FIELDS.items()}
        arrays: dict[str, Any] = {
            name: make_read_only(np.array(value, np.float64))
            for name, value in values.items()
            if isinstance(value, list)
        }
        uncertainty = Uncertainty(**values | arrays)
    return statistics | {
        "l2": float(read_field("l2", lambda value: _is_finite(value) and value >= 0, "a number, 0 or more")),
        "standardized_l2": read_field(
            "standardized_l2", lambda value: isinstance(value, bool), "true or false"
        ),
        **{name: read_array(name, (len(l2_tried),) if l2_tried else None) for name in OPTIONAL_ARRAYS[:3]},
        "centred_theta": read_array("centred_theta", (n + 1,) if has_powers and intercept else None),
        "no_uncertainty": read_field("no_uncertainty", lambda text: isinstance(text, str), "a string"),
        "saved_uncertainty": uncertainty,
    }


def _is_valid_uncertainty(uncertainty: Any, n: int, intercept: bool) -> bool:
    return (
        isinstance(uncertainty, dict)
        and uncertainty.keys() == UNCERTAINTY_FIELDS.keys()
        and _is_positive_integer(uncertainty["freedom"])
        and all(
            _is_finite(uncertainty[name]) and uncertainty[name] >= 0 for name in ("noise", "total_weight")
        )
        and _is_array(uncertainty["standard_errors"], (n + intercept,))
        and _is_array(uncertainty["means"], (n,))
        and (uncertainty["factor"] is None or _is_array(uncertainty["factor"], (n, n)))
    )


def _is_array(values: Any, shape: tuple[int, ...]) -> bool:
    """Return whether `values` are nested lists of numbers with `shape`. Null encodes a non-finite number."""
    if not shape:
        return values is None or _is_finite(values)
    return (
        isinstance(values, list) and len(values) == shape[0] and all(_is_array(v, shape[1:]) for v in values)
    )


def _parse_input(fields: dict[str, Any]) -> Input:
    return replace(column := Input(**fields), levels=tuple(column.levels))


def _are_valid_inputs(columns: Any, features: list[str]) -> bool:
    try:
        inputs = list(map(_parse_input, columns))
    except TypeError, AttributeError:
        return False
    if not all(
        _is_positive_integer(column.degree)
        and column.degree <= (1 if column.levels else limits.MAX_DEGREE)
        and _is_finite(column.centre)
        for column in inputs
    ):
        return False
    return list(feature_names(inputs)) == features and all(
        _is_string_list([column.name, column.unit, column.date_format, *column.levels])
        and column.kind in ("number", "category", "date")
        and (
            len(set(column.levels)) == len(column.levels) > 1
            if column.kind == "category"
            else not column.levels
        )
        for column in inputs
    )


def _is_finite(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def _is_positive_integer(value: Any) -> bool:
    return type(value) is int and value > 0


def _is_string_list(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) for value in values)
