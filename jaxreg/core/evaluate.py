"""The cost and its gradient on a summary's rows, at given parameters or over a grid."""

import jax
import numpy as np
from jax import Array

from jaxreg.arrays import Floats
from jaxreg.core.cost import cost, gradient
from jaxreg.core.devices import Devices, map_over_runs, resolve_devices
from jaxreg.core.least_squares import Ridge, SummaryRows

compiled_cost = jax.jit(cost)
compiled_costs = jax.jit(jax.vmap(cost, (0, None, None)))
compiled_gradient = jax.jit(gradient)
compiled_penalty = jax.jit(Ridge.__call__)


def evaluate_cost(theta: Floats, rows: SummaryRows, device: str | None) -> Floats:
    with resolve_devices(device).use_float64():
        return np.asarray(compiled_cost(theta, *rows))


def evaluate_gradient(theta: Floats, rows: SummaryRows, device: str | None) -> Floats:
    with resolve_devices(device).use_float64():
        return np.asarray(compiled_gradient(theta, *rows))


def evaluate_costs(theta: Floats, rows: SummaryRows, devices: Devices) -> Floats:
    """Return the cost at each row of `theta` (runs, p)."""
    max_block_size = devices.block_values // theta.shape[1]
    return np.asarray(
        map_over_runs(lambda block: compiled_costs(block, *rows), (theta,), max_block_size, devices)
    )


@jax.jit
def compute_grid_costs(outer: Array, inner: Array, rows: SummaryRows) -> Array:
    """Return J, (len(outer), len(inner)), on three upper triangular `rows` with the columns (outer, inner).

    Only the first row depends on the outer parameter, so the other two are evaluated once per inner value.
    With the inner parameter's term subtracted from y, XLA fuses the rest into one write of the grid.
    """
    inner_costs = jax.vmap(cost, (0, None, None))(inner[:, None], rows.X[1:, 1:], rows.y[1:]) * 2 / 3
    targets = rows.y[0] - inner * rows.X[0, 1]

    def compute_cell(value: Array, target: Array, inner_cost: Array) -> Array:
        return cost(value[None], rows.X[:1, :1], target[None]) / 3 + inner_cost

    return jax.vmap(jax.vmap(compute_cell, (None, 0, 0)), (0, None, None))(outer, targets, inner_costs)
