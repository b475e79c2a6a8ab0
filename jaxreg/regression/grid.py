"""The cost over a grid of one or two parameters, or at a single point."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from jaxreg import limits
from jaxreg.arrays import EPSILON, Floats, make_read_only, to_finite_floats, to_real_array
from jaxreg.core.devices import map_over_runs, resolve_devices
from jaxreg.core.evaluate import compute_grid_costs
from jaxreg.core.least_squares import LeastSquares, SummaryRows
from jaxreg.core.summary import compute_r_factor
from jaxreg.data.dataset import Dataset, require_dataset
from jaxreg.display import Result, Table, format_count, format_number
from jaxreg.errors import InputError
from jaxreg.regression.plottable import Plottable

DEFAULT_AXIS_LENGTH = 200


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Grid(Plottable):
    """`cost[i, j]` is J at `b[i]` and `w[j]`. For one parameter, `b` is `None` and `cost` is 1-D.

    `along` holds the indices in theta of w, then b. The other parameters are fixed at `optimum`. If
    `standardized`, all the parameters are those of the standardised features.
    """

    w: Floats
    b: Floats | None
    cost: Floats
    along: tuple[int, ...]
    optimum: Floats
    has_intercept: bool
    standardized: bool
    device: str
    data: Dataset

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return self.data.parameter_names(self.has_intercept)

    @cached_property
    def lowest_theta(self) -> Floats:
        """The full parameter vector at the grid cell with the minimum cost."""
        cell, theta = np.unravel_index(self.cost.argmin(), self.cost.shape), self.optimum.copy()
        for parameter_index, values, index in zip(self.along, (self.w, self.b), cell[::-1], strict=False):
            theta[parameter_index] = np.asarray(values)[index]
        return make_read_only(theta)

    @cached_property
    def lowest_cost(self) -> float:
        return float(self.cost.min())

    def tables(self) -> list[Table]:
        rows = [
            (
                letter,
                self.parameter_names[parameter_index],
                *(format_number(value, 6) for value in (values.min(), values.max())),
                format_count(len(values)),
                *(format_number(theta[parameter_index], 6) for theta in (self.lowest_theta, self.optimum)),
            )
            for letter, parameter_index, values in zip("wb", self.along, (self.w, self.b), strict=False)
            if values is not None
        ]
        columns = ("axis", "parameter", "from", "to", "points", "lowest point", "optimum")
        facts = {"lowest cost": format_number(self.lowest_cost, 12), "device": self.device}
        notes = (
            ["The other parameters are held at the optimum."] if len(self.optimum) > len(self.along) else []
        )
        if self.standardized:
            notes.append("The parameters are those of the standardised features.")
        return [Table(f"Cost grid: {format_count(self.cost.size, 'point')}", columns, rows, facts, notes)]

    def to_dict(self) -> dict[str, Any]:
        names = (
            "w",
            "b",
            "cost",
            "along",
            "lowest_theta",
            "lowest_cost",
            "optimum",
            "standardized",
            "device",
        )
        return {name: getattr(self, name) for name in names}


def cost_grid(
    data: Dataset,
    w: Any = None,
    b: Any = None,
    *,
    along: Sequence[str | int] | str | int | None = None,
    intercept: bool = True,
    standardize: bool = False,
    device: str | None = None,
) -> Grid:
    """Evaluate the cost at every pair of values in `w` and `b`. An omitted axis is centred on the optimum.

    >>> cost_grid(Dataset([1, 2, 3], [1, 2, 3]), w=[0, 1, 2], intercept=False).cost.round(3).tolist()
    [2.333, 0.0, 2.333]

    Args:
        data: The rows, as a `Dataset`.
        w: Values of the first parameter in `along`.
        b: Values of the second.
        along: The parameters that w and b represent, by name or by index in theta. The default is the
            first weight and the intercept; through the origin, the first two weights. One gives a parabola.
        intercept: `False` goes through the origin.
        standardize: Whether w and b are the parameters of the standardised features, whose cost is better
            conditioned.
        device: "cpu" or "gpu". By default the CPU, since this work is small.
    """
    require_dataset(data)
    devices, least_squares = resolve_devices(device), data.least_squares(intercept, standardize)
    optimum = least_squares.from_data_units(least_squares.optimum)
    indices = _resolve_parameter_indices(along, data, intercept)
    if b is not None and len(indices) == 1:
        raise InputError("b was given, but this grid has the single parameter w. Omit b.")
    axis_values = {"w": w, "b": b} if len(indices) == 2 else {"w": w}
    axis_lengths = [_get_axis_length(values, name) for name, values in axis_values.items()]
    limits.check_limit(
        math.prod(axis_lengths), limits.MAX_GRID_CELLS, "grid cells", "Use fewer values of w and b."
    )
    limits.check_limit(max(axis_lengths), limits.MAX_GRID_SIDE, "values on one axis", "Use fewer.")

    rows = _make_slice_rows(least_squares, indices)
    axes = [
        optimum[indices[axis]] + _compute_default_offsets(least_squares, rows, axis)
        if values is None
        else _validate_axis(values, name)
        for axis, (name, values) in enumerate(axis_values.items())
    ]
    # A narrow grid is split into blocks along its longer axis. A 1-D grid has a single value of b.
    w, b = axes[0], axes[1] if len(axes) == 2 else np.zeros(1)
    is_transposed = len(b) < 16 < len(w)
    outer, inner, rows = (w, b, _triangularise(rows.X[:, ::-1], rows.y)) if is_transposed else (b, w, rows)
    kernel = partial(compute_grid_costs, inner=inner, rows=rows)
    cost = map_over_runs(
        kernel, (outer,), devices.tuning.grid_cells // len(inner), devices, devices.thread_count
    )
    return Grid(
        w=make_read_only(w),
        b=make_read_only(b) if len(axes) == 2 else None,
        cost=make_read_only(
            (cost.T if is_transposed else cost).reshape([len(values) for values in axes[::-1]])
        ),
        along=indices,
        optimum=make_read_only(optimum),
        standardized=least_squares.standardize,
        has_intercept=least_squares.intercept,
        device=devices.name,
        data=data,
    )


def _resolve_parameter_indices(along: Any, data: Dataset, intercept: bool) -> tuple[int, ...]:
    names = data.parameter_names(intercept)
    if along is None:
        features = np.argsort(data.indicators, kind="stable").tolist()  # numeric features before indicators
        return (features[0] + 1, 0) if intercept else tuple(features[:2])
    index_by_key: dict[Any, int] = {key: j for j, name in enumerate(names) for key in (j, name)}
    keys = [along] if np.ndim(along) == 0 else list(along)
    indices = tuple(index_by_key[key] for key in keys if key in index_by_key)
    if not 1 <= len(set(indices)) == len(keys) <= 2:
        raise InputError(f"along must be one or two distinct parameters from: {', '.join(names)}.")
    return indices


def _get_axis_length(values: Any, name: str) -> int:
    if values is None:
        return DEFAULT_AXIS_LENGTH
    return len(values) if isinstance(values, range) else to_real_array(values, name).size


def _validate_axis(values: Any, name: str) -> Floats:
    axis = np.atleast_1d(to_finite_floats(values, name))
    if axis.ndim != 1 or axis.size == 0:
        raise InputError(
            f"{name} must be a 1-D list of values, such as np.linspace(-5, 5, 100), not shape {axis.shape}."
        )
    if np.abs(axis).max() > limits.MAX_MAGNITUDE:
        raise InputError(f"The values of {name} must be at most {limits.MAX_MAGNITUDE:g} in magnitude.")
    return axis


def _make_slice_rows(least_squares: LeastSquares, indices: tuple[int, ...]) -> SummaryRows:
    """Return three rows, with columns b and w, whose cost is that of the slice through the optimum."""
    X, y = least_squares.rows
    fixed_theta = least_squares.from_data_units(least_squares.optimum).copy()
    fixed_theta[list(indices)] = 0
    b = X[:, indices[1]] if len(indices) == 2 else np.zeros(len(y))
    return _triangularise(np.column_stack([b, X[:, indices[0]]]), y - X @ fixed_theta)


def _triangularise(X: Floats, y: Floats) -> SummaryRows:
    """Return three upper triangular rows with the same cost as X (k, 2) and y."""
    R = compute_r_factor(np.column_stack([X, y])) * np.sqrt(3 / len(y))
    return SummaryRows(R[:, :2], R[:, 2])


def _compute_default_offsets(least_squares: LeastSquares, rows: SummaryRows, axis: int) -> Floats:
    """Return offsets from the optimum that span the contour where predictions differ by 2 std(y)."""
    norms = np.linalg.norm(rows.X, axis=0)
    target_rms = np.hypot(least_squares.means[-1], least_squares.std[-1])
    target_varies = least_squares.intercept and least_squares.std[-1] > least_squares.rounding_error[-1]
    radius = 2 * least_squares.std[-1] if target_varies else target_rms or 1.0
    sine = abs(rows.X[1, 1]) / norms[1] if norms.all() else 1.0  # of the angle between the columns
    slope = norms[1 - axis] / np.sqrt(3) * (sine if sine > 8 * EPSILON else 1.0)
    return np.asarray(radius / (slope or 1.0) * np.linspace(-1, 1, DEFAULT_AXIS_LENGTH))


@dataclass(frozen=True, repr=False, eq=False)
class CostAtPoint(Result):
    """The cost and its gradient at one `theta`, as a printable result."""

    names: tuple[str, ...]
    theta: Floats
    cost: float
    gradient: Floats
    device: str

    def tables(self) -> list[Table]:
        entries = zip(self.names, self.theta, self.gradient, strict=True)
        rows = [
            (name, format_number(value, 12), format_number(derivative, 12))
            for name, value, derivative in entries
        ]
        facts = {"cost": format_number(self.cost, 12), "device": self.device}
        return [Table("Cost", ("parameter", "theta", "partial"), rows, facts)]

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("theta", "cost", "gradient", "device")}


def evaluate_point(data: Dataset, theta: Any, intercept: bool, device: str | None) -> CostAtPoint:
    cost = data.cost(theta, intercept=intercept, device=device)
    gradient = data.gradient(theta, intercept=intercept, device=device)
    return CostAtPoint(
        data.parameter_names(intercept),
        to_finite_floats(theta, "theta"),
        cost,
        gradient,
        resolve_devices(device).name,
    )
