"""The cost as a function of theta, on each form of data that a step can read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxreg.core.cost import cost, hypothesis
from jaxreg.core.least_squares import Ridge
from jaxreg.core.step import Objective
from jaxreg.core.tracing import (
    TracedFunction,
    cache_for_optax,
    is_quadratic,
    make_signature,
    trace_function,
)
from jaxreg.core.tuning import MAX_ELEMENTWISE_PARAMETERS
from jaxreg.errors import InputError, format_first_line

type Cost = Callable[[Array, Array, Array], Array]
type Loss = Callable[[Array, Array], Array]


def with_custom_gradient(compute_value_and_gradient: Callable[..., Any], theta: Array, *data: Any) -> Array:
    """Return the value, as a function whose derivative in `theta` is the gradient computed with it."""

    @jax.custom_jvp
    def compute_value(theta: Array) -> Any:
        return compute_value_and_gradient(theta, *data)[0]

    @compute_value.defjvp
    def compute_jvp(primals: Any, tangents: Any) -> Any:
        value, gradient = compute_value_and_gradient(*primals, *data)
        return value, jnp.sum(gradient * tangents[0])

    return jnp.asarray(compute_value(theta))


class KnownGradient(NamedTuple):
    """The cost and its gradient at the current theta, already computed."""

    value: Any
    gradient: Any

    def evaluate(self, theta: Array) -> Array:
        return with_custom_gradient(lambda _: self, theta)


class DesignRows(NamedTuple):
    """The design matrix and targets: any tiles, (tiles, k, p) and (tiles, k), and the remaining rows."""

    X: Any
    y: Any
    tiled_X: Any = None
    tiled_y: Any = None

    def evaluate(self, mean_cost: Cost, theta: Array) -> Array:
        """Return the cost at theta on all the rows. With tiles, `mean_cost` must be a mean over the rows."""
        if self.tiled_y is None:
            return mean_cost(theta, self.X, self.y)
        return with_custom_gradient(self._accumulate_tiles, theta, mean_cost)

    def _accumulate_tiles(self, theta: Array, mean_cost: Cost) -> Any:
        """Differentiate each tile while it is in cache, so that no array of runs x rows is built."""
        differentiate, row_count = jax.value_and_grad(mean_cost), self.tiled_y.size + len(self.y)

        def add_tile(total: Any, tile: tuple[Array, Array]) -> tuple[Any, None]:
            weight = len(tile[1]) / row_count
            return jax.tree.map(lambda old, new: old + weight * new, total, differentiate(theta, *tile)), None

        zeros = jnp.zeros((), theta.dtype), jnp.zeros_like(theta)
        total, _ = jax.lax.scan(add_tile, zeros, (self.tiled_X, self.tiled_y))
        return add_tile(total, (self.X, self.y))[0] if len(self.y) else total


class Quadratic(NamedTuple):
    """The cost ½ zᵀ M z with z = (θ, −1). `matrix` is M, (p + 1, p + 1); its block [:p, :p] is the Hessian.

    A step on it takes p² operations for each run, however many rows it represents.
    """

    matrix: Any

    @classmethod
    def from_rows(cls, joined: Array) -> Quadratic:
        """Return the course's cost on the rows [X y], which is the cost of z on them with targets of zero.

        Its gradient M z is linear, so the gradients at the unit vectors are the rows of M.
        """
        units, zeros = np.eye(joined.shape[1], dtype=joined.dtype), np.zeros(len(joined), joined.dtype)
        return cls(jax.vmap(jax.grad(cost), (0, None, None))(units, joined, zeros))

    def evaluate(self, theta: Array) -> Array:
        return with_custom_gradient(self._compute_value_and_gradient, theta)

    def _compute_value_and_gradient(self, theta: Array) -> tuple[Array, Array]:
        hessian, column = self.matrix[:-1, :-1], self.matrix[:-1, -1]
        if len(theta) <= MAX_ELEMENTWISE_PARAMETERS:
            gradient = sum(map(jax.lax.mul, jnp.unstack(hessian), jnp.unstack(theta), strict=True), -column)
        else:
            gradient = jnp.matmul(hessian, theta, precision="highest") - column
        return (jnp.sum(theta * (gradient - column)) + self.matrix[-1, -1]) / 2, gradient


type StepData = DesignRows | Quadratic | KnownGradient


@dataclass(frozen=True)
class CostFunction:
    """The course's cost, or else a user's `cost` or `loss`, each traced together with its gradient."""

    cost: TracedFunction | None = None
    loss: TracedFunction | None = None
    is_quadratic: bool = True
    weighted: bool = False  # whether X has a last column with the rows' weights, for the loss

    @property
    def is_custom(self) -> bool:
        return self.cost is not None or self.loss is not None

    @property
    def is_replayable(self) -> bool:
        """Whether a later evaluation gives the same values."""
        return not any(function and function.callbacks for function in (self.cost, self.loss))

    def make_objective(self, data: StepData, ridge: Ridge | None = None) -> Objective:
        """Return the cost on `data` as a function of theta. `ridge` is a penalty that `data` lacks."""
        evaluate = partial(data.evaluate, self._evaluate) if isinstance(data, DesignRows) else data.evaluate
        return evaluate if ridge is None else lambda theta: evaluate(theta) + ridge(theta)

    def _evaluate(self, theta: Array, X: Array, y: Array) -> Array:
        if self.cost is not None:
            return with_custom_gradient(self.cost, theta, X, y)
        if self.loss is None:
            return cost(theta, X, y)
        X, weights = (X[:, :-1], X[:, -1]) if self.weighted else (X, 1)
        return with_custom_gradient(partial(_differentiate_mean, self.loss), hypothesis(theta, X), y, weights)


def _differentiate_mean(loss: TracedFunction, predictions: Array, y: Array, weights: Any) -> tuple[Any, Any]:
    values, derivatives = jax.vmap(loss)(predictions, y)
    return jnp.mean(values * weights), derivatives * (weights / len(y))


def _differentiate(function: Callable[..., Array], first: Array, *others: Array) -> tuple[Array, Array]:
    """Return the value and the gradient in `first`, in its dtype, whatever precision `function` uses."""
    value, gradient = jax.value_and_grad(function)(first, *others)
    return value.astype(first.dtype), gradient


def trace_cost(function: Cost, row_counts: set[int], parameter_count: int, dtype: Any) -> CostFunction:
    """Trace a user's cost for each number of rows in `dtype`, and for the largest in float64."""
    p, m = parameter_count, max(row_counts)
    variants = dict.fromkeys([(m, np.dtype(np.float64)), *((rows, dtype) for rows in sorted(row_counts))])
    signatures = [make_signature((p,), (rows, p), (rows,), dtype=dtype) for rows, dtype in variants]
    try:
        traced = TracedFunction(partial(_differentiate, function), signatures)
    except (TypeError, ValueError) as error:
        raise InputError(
            "cost must be a pure JAX function of theta (p,), X (m, p) and y (m,) that returns one number. "
            f"Write it with jax.numpy. Differentiating it raised: {format_first_line(error)}"
        ) from error
    return CostFunction(cost=traced, is_quadratic=is_quadratic(trace_function(function, signatures[0])[0]))


@cache_for_optax
def trace_loss(function: Loss, dtype: Any) -> CostFunction:
    """Trace a user's loss on one row, in float64 and in `dtype`."""
    requirement = (
        "loss must be an elementwise JAX function of (predictions, targets), such as optax.huber_loss, "
        "that returns one value for each row. For anything else, use cost."
    )
    signatures = [make_signature((), (), dtype=each) for each in dict.fromkeys([np.dtype(np.float64), dtype])]
    try:
        shapes = [value.shape for value in trace_function(function, make_signature((2,), (2,)))[0].out_avals]
        traced = TracedFunction(partial(_differentiate, function), signatures)
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(f"{requirement} Differentiating it raised: {format_first_line(error)}") from error
    if shapes != [(2,)]:
        raise InputError(requirement)
    return CostFunction(loss=traced, is_quadratic=is_quadratic(trace_function(function, signatures[0])[0]))


@jax.jit(static_argnames="function")
def compute_value_and_grad(
    function: CostFunction, theta: Array, rows: DesignRows, ridge: Ridge | None = None
) -> tuple[Array, Array]:
    """Return the cost and its gradient on all the rows, at each theta (runs, p)."""
    values, gradients = jax.vmap(jax.value_and_grad(function.make_objective(rows, ridge)))(theta)
    return values, gradients


@jax.jit(static_argnames="function")
def compute_quadratic(function: CostFunction, rows: DesignRows, ridge: Ridge | None = None) -> Quadratic:
    """Return a cost that is known to be quadratic, from its value and its derivatives at zero."""
    objective, zero = function.make_objective(rows, ridge), jnp.zeros(rows.X.shape[1] - function.weighted)
    (value, gradient), differentiate = jax.linearize(jax.value_and_grad(objective), zero)
    hessian = jax.lax.map(lambda direction: differentiate(direction)[1], jnp.eye(len(zero)))
    return Quadratic(jnp.block([[hessian, -gradient[:, None]], [-gradient, 2 * value]]))


@jax.jit(static_argnames=("as_quadratics", "dtype"))
def gather_batches(joined: Array, indices: Array, as_quadratics: bool, dtype: Any) -> DesignRows | Quadratic:
    """Return the mini-batches of the rows [X y] at `indices` (steps, seeds, batch size), for all the runs."""
    batches = joined.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False).astype(dtype)
    if as_quadratics:
        matrices = jax.vmap(Quadratic.from_rows)(batches.reshape(-1, *batches.shape[2:])).matrix
        return Quadratic(matrices.reshape(*indices.shape[:2], *matrices.shape[1:]))
    return DesignRows(batches[..., :-1], batches[..., -1])


def compute_cost_by_row(theta: Array, X: Any, y: Any) -> Array:
    """Compute `cost`, a row at a time if there are few parameters, so that XLA fuses it into one pass."""
    if len(theta) > 3:
        return cost(theta, X, y)
    other_indices = range(1, len(theta))
    row_costs = [
        cost(theta[:1], x[None, :1], (target - sum(x[j] * theta[j] for j in other_indices))[None])
        for x, target in zip(X, y, strict=True)
    ]
    return jnp.asarray(sum(row_costs) / len(row_costs))
