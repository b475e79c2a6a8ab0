"""Which of a table's columns are the target and the features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from jaxreg.data.checks import check_feature_count
from jaxreg.data.columns import Column
from jaxreg.data.inputs import Input, listed
from jaxreg.data.names import Names, is_identifier_name
from jaxreg.data.table import TableSource
from jaxreg.errors import InputError

MOSTLY_EMPTY = "mostly empty"
LAST_RESORTS = (
    "date",
    "identifier",
    "often empty",
    MOSTLY_EMPTY,
)  # each is used where there is no other feature
LONG_COUNT = 10  # rows; a count of fewer could be measurements


class Request(NamedTuple):
    """The columns that the user named, by position."""

    target: int | None
    features: list[int] | None
    categorical: list[int]
    weights: int | None

    @classmethod
    def of(cls, table: TableSource, target: Any, features: Any, categorical: Any, weights: Any) -> Request:
        names = Names(table)
        request = cls(
            None if target is None else names.find(target),
            None if features is None else names.find_all(features),
            [] if categorical is None else names.find_all(categorical),
            None if weights is None else names.find(weights),
        )
        if request.features is not None and not 0 < len(request.features) == len(set(request.features)):
            raise InputError("Name at least one feature, and each only once.")
        if request.target is not None and request.target in (*(request.features or ()), *request.categorical):
            raise InputError(f"{table.label(request.target)!r} cannot be both the target and a feature.")
        if request.weights is not None and request.weights in (
            request.target,
            *(request.features or ()),
            *request.categorical,
        ):
            raise InputError(f"{table.label(request.weights)!r} holds the weights, so it has no other use.")
        return request


@dataclass(frozen=True)
class Selection:
    features: list[int]
    target: int
    left_out: dict[int, str]  # with the reason


def select(table: TableSource, columns: Sequence[Column], request: Request) -> Selection:
    """By default the target is the last numeric column, and the features are the meaningful others."""
    target = _default_target(table, columns, request) if request.target is None else request.target
    if columns[target].kind in ("category", "text", "other") and not columns[target].amounts:
        raise InputError(
            f"{table.name}: the target, {table.label(target)!r}, holds text. Choose a column of numbers."
        )
    if request.weights is not None and columns[request.weights].kind != "number":
        raise InputError(f"{table.name}: the weights, {table.label(request.weights)!r}, must be numbers.")
    reasons = {
        j: _reason(table, columns, j) for j in range(len(columns)) if j not in (target, request.weights)
    }
    reasons |= dict.fromkeys(request.categorical, "")
    features = request.features or [j for j, reason in reasons.items() if not reason]
    for resort in LAST_RESORTS:
        features = features or [j for j, reason in reasons.items() if reason == resort][:1]
    if not features:
        raise InputError(_too_few(table, columns))
    check_feature_count(len(features))
    used = set(features)
    left_out = {
        j: reason or "not chosen"
        for j, reason in reasons.items()
        if j not in used and (table.names[j] or columns[j].kind != "empty")
    }
    return Selection(features, target, left_out)


def as_feature(table: TableSource, j: int, column: Column, categorical: bool = False) -> tuple[Column, Input]:
    """How a column is read once it has been chosen, whatever it would be by default."""
    name = table.label(j)
    if column.kind == "other":
        raise InputError(f"{table.name}: column {name!r} holds neither numbers, text nor dates.")
    if categorical or column.kind in ("category", "text", "constant"):
        numeric = column.kind == "number" and not column.boolean
        return replace(column, kind="category", numeric_levels=numeric), Input(name, "category")
    if column.kind == "date":
        return column, Input(name, "date", date_format="".join(column.date_formats[:1]))
    return replace(column, kind="number"), Input(name, unit=column.unit)


def _reason(table: TableSource, columns: Sequence[Column], j: int) -> str:
    """Why a column is no feature by default, or nothing."""
    column = columns[j]
    if not table.names[j]:
        return "no name"
    if j in table.index_columns:
        return "index"
    if column.kind not in ("number", "category"):
        return column.kind
    if _is_identifier(table, column, j):
        return "identifier"
    if column.filled < 0.5:
        return MOSTLY_EMPTY
    return "often empty" if column.costly else ""


def _is_identifier(table: TableSource, column: Column, j: int) -> bool:
    # R's read.csv calls the row names X, and write.csv then saves them under that name.
    from_r = j == 0 and table.names[j] == "X" and len(table.names) > 3 and column.counts >= LONG_COUNT
    return from_r or (column.unique and is_identifier_name(table.names[j], column.counts > 0))


def _default_target(table: TableSource, columns: Sequence[Column], request: Request) -> int:
    named = [
        j for j, name in enumerate(table.names) if name and j not in (*table.index_columns, request.weights)
    ]
    numeric = [j for j in named if columns[j].kind == "number" and j not in request.categorical]
    last = max(numeric, default=-1)
    for j in named:
        if j > last >= 0 and j not in (*(request.features or ()), *request.categorical):
            if columns[j].kind == "empty":
                raise no_default_target(table, j, "has no values")
            if columns[j].amounts:
                raise no_default_target(table, j, "has letters or signs beside its numbers, and not one unit")
    if not numeric:
        raise InputError(_too_few(table, columns))
    if last in (request.features or ()):
        raise no_default_target(table, last, "is among the features")
    if last in table.hidden_columns:
        raise no_default_target(table, last, "is hidden in the workbook")
    counts = columns[last].counts >= LONG_COUNT and table.names[last].casefold() != "y"
    if counts or _is_identifier(table, columns[last], last):
        raise no_default_target(table, last, "is a row number or an identifier")
    return last


def no_default_target(table: TableSource, j: int, fault: str) -> InputError:
    name = repr(table.label(j)) if table.has_header else f"number {j + 1}"
    how = "NAME" if table.has_header else f"NUMBER, from 1 to {len(table.names)}"
    return InputError(
        f"{table.name}: the last column, {name}, {fault}, so it cannot be the default target. "
        f"Choose the target with --target {how}."
    )


def _too_few(table: TableSource, columns: Sequence[Column]) -> str:
    kinds = [
        f"{table.label(j)} ({_reason(table, columns, j) or held.kind})" for j, held in enumerate(columns)
    ]
    return (
        f"{table.name} needs two columns, a feature and a target of numbers. "
        f"Its columns are: {listed(kinds)}. If they were split wrongly, see --delimiter."
    )
