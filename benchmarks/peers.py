"""What a skilled user would write without jaxreg. `xp` is NumPy, JAX, PyTorch or CuPy."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import numpy as np
import optax
lazy import numba
lazy from sklearn import config_context
lazy from sklearn.linear_model import LinearRegression


def gram(xp: Any, X: Any, y: Any) -> tuple[Any, Any]:
    """AᵀA/m and Aᵀy/m for A = [1 X], without building A."""
    ones = xp.ones_like(y)
    top = xp.concatenate([ones[:1] * len(y), ones @ X])
    products = xp.concatenate([top[None], xp.concatenate([top[1:, None], X.T @ X], axis=1)])
    return products / len(y), xp.concatenate([y.sum()[None], y @ X]) / len(y)


def normal_equations(xp: Any, X: Any, y: Any) -> Any:
    return xp.linalg.solve(*gram(xp, X, y))


def bare_normal_equations(xp: Any, X: Any, y: Any) -> Any:
    """No intercept, no centring, no check: the least that any solver must do."""
    return xp.linalg.solve(X.T @ X, y @ X)


def gram_loop(xp: Any, X: Any, y: Any, rates: Any, steps: int) -> Any:
    products, targets = gram(xp, X, y)
    targets = targets[:, None]
    theta = xp.zeros_like(targets * rates)

    def update(theta: Any) -> Any:
        change = products @ theta
        change -= targets
        change *= rates
        theta -= change
        return theta

    if xp is jax.numpy:
        return jax.lax.scan(lambda theta, _: (update(theta), None), theta, length=steps)[0].T
    for _ in range(steps):
        theta = update(theta)
    return theta.T


def closed_form(xp: Any, X: Any, y: Any, rates: Any, steps: int) -> Any:
    """The leap's idea at its barest: no momentum, start, cost or status, and well-scaled data only."""
    products, targets = gram(xp, X, y)
    curvatures, axes = xp.linalg.eigh(products)
    return ((1 - xp.abs(1 - rates[:, None] * curvatures) ** steps) * (targets @ axes / curvatures)) @ axes.T


def textbook_cost(theta: Any, X: Any, y: Any) -> Any:
    return ((X @ theta - y) ** 2).mean() / 2


def huber_cost(theta: Any, X: Any, y: Any) -> Any:
    return optax.huber_loss(X @ theta, y).mean()


def _optax_loop(gradient: Any, parameters: int, rates: Any, steps: int, optimizer: Any) -> Any:
    def run(rate: Any) -> Any:
        rule, start = optimizer(rate), jax.numpy.zeros(parameters)

        def update(carry: Any, _: None) -> tuple[Any, None]:
            theta, state = carry
            change, state = rule.update(gradient(theta), state, theta)
            return (theta + change, state), None

        return jax.lax.scan(update, (start, rule.init(start)), length=steps)[0][0]

    return jax.vmap(run)(rates)


def rows_loop(
    xp: Any, X: Any, y: Any, rates: Any, steps: int, cost: Any = textbook_cost, optimizer: Any = optax.sgd
) -> Any:
    """`vmap(scan)` of `jax.grad` on the rows."""
    A = xp.column_stack([xp.ones(len(X)), X])
    return _optax_loop(lambda theta: jax.grad(cost)(theta, A, y), A.shape[1], rates, steps, optimizer)


def optax_gram_loop(xp: Any, X: Any, y: Any, rates: Any, steps: int, optimizer: Any) -> Any:
    products, targets = gram(xp, X, y)
    return _optax_loop(lambda theta: products @ theta - targets, len(targets), rates, steps, optimizer)


def recording_loop(X: Any, y: Any, rates: Any, steps: int) -> tuple[Any, Any]:
    """The Gram loop in NumPy, with theta (steps + 1, p, runs) and the cost (steps + 1, runs) at each step."""
    products, targets = gram(np, X, y)
    targets, level = targets[:, None], y @ y / len(y)
    theta, cost = np.zeros((steps + 1, len(targets), len(rates))), np.empty((steps + 1, len(rates)))
    for step in range(steps + 1):
        gradient = products @ theta[step]
        gradient -= targets
        np.einsum("jr,jr->r", theta[step], gradient - targets, out=cost[step])
        cost[step] += level
        cost[step] /= 2
        if step < steps:
            gradient *= rates
            np.subtract(theta[step], gradient, out=theta[step + 1])
    return theta, cost


def shuffled_batches(m: int, batch_size: int, steps: int, seed: int = 0) -> Any:
    random, wanted = np.random.default_rng(seed), steps * batch_size
    order = np.concatenate([random.permutation(m) for _ in range(-(-wanted // m))])
    return order[:wanted].reshape(steps, batch_size)


def batch_loop(xp: Any, X: Any, y: Any, batches: Any, rates: Any) -> Any:
    """All the runs share each batch, which one gather draws for all the steps."""
    A = xp.column_stack([xp.ones(len(X)), X])
    gradients = jax.vmap(jax.grad(textbook_cost), (0, None, None))

    def update(theta: Any, batch: Any) -> tuple[Any, None]:
        return theta - rates[:, None] * gradients(theta, *batch), None

    return jax.lax.scan(update, xp.zeros((len(rates), A.shape[1])), (A[batches], y[batches]))[0]


def seeds_loop(xp: Any, X: Any, y: Any, batches: Any, rates: Any) -> Any:
    """`batch_loop` for each seed's batches, (seeds, steps, batch size)."""
    return jax.vmap(lambda batches: batch_loop(xp, X, y, batches, rates))(batches)


def _each_cell(at: Callable[[Any, Any], Any], w: Any, b: Any) -> Any:
    return jax.vmap(jax.vmap(at, (None, 0)), (0, None))(b, w)


def rows_grid(xp: Any, X: Any, y: Any, w: Any, b: Any) -> Any:
    A = xp.column_stack([xp.ones(len(X)), X])
    return _each_cell(lambda b, w: textbook_cost(xp.stack([b, w]), A, y), w, b)


def fused_rows_grid(xp: Any, X: Any, y: Any, w: Any, b: Any) -> Any:
    """With no matrix product, XLA never writes out the errors."""
    return _each_cell(lambda b, w: ((w * X[:, 0] + b - y) ** 2).mean() / 2, w, b)


def sums_grid(xp: Any, X: Any, y: Any, w: Any, b: Any) -> Any:
    """The expanded quadratic, in one array that is updated in place."""
    x, b = X[:, 0], b[:, None]
    cost = b * (w * x.mean())
    cost += w * w * (x * x).mean() / 2 - w * (x * y).mean()
    cost += b * b / 2 - b * y.mean() + (y * y).mean() / 2
    return cost


def numba_gram_loop(X: Any, y: Any, rates: Any, steps: int) -> Any:
    return _numba_kernel()(*gram(np, X, y), rates, steps)


@cache
def _numba_kernel() -> Callable[..., Any]:
    """Parallel over groups of runs, with the runs of a group innermost so that they vectorise."""
    lanes = 128

    def kernel(products: Any, targets: Any, rates: Any, steps: int) -> Any:
        p = len(targets)
        result = np.empty((len(rates), p))
        for group in numba.prange(len(rates) // lanes):
            rate = rates[group * lanes : (group + 1) * lanes].copy()
            theta, change = np.zeros((p, lanes)), np.empty((p, lanes))
            for _ in range(steps):
                for j in range(p):
                    for run in range(lanes):
                        change[j, run] = -targets[j]
                    for k in range(p):
                        product = products[j, k]
                        for run in range(lanes):
                            change[j, run] += product * theta[k, run]
                for j in range(p):
                    for run in range(lanes):
                        theta[j, run] -= rate[run] * change[j, run]
            result[group * lanes : (group + 1) * lanes] = theta.T
        return result

    compiled: Callable[..., Any] = numba.njit(parallel=True, fastmath=True)(kernel)
    return compiled


def linear_regression(X: Any, y: Any) -> Any:
    with config_context(assume_finite=True):
        model = LinearRegression().fit(X, y)
    return np.append(model.intercept_, model.coef_)


def least_squares(X: Any, y: Any) -> Any:
    return np.linalg.lstsq(np.column_stack([np.ones(len(X)), X]), y)[0]


def numba_batch_loop(X: Any, y: Any, batches: Any, rates: Any) -> Any:
    return _numba_batch_kernel()(np.column_stack([np.ones(len(X)), X]), y, batches, rates)


@cache
def _numba_batch_kernel() -> Callable[..., Any]:
    """Parallel over groups of runs, with the runs of a group innermost so that they vectorise."""
    lanes = 128

    def kernel(A: Any, y: Any, batches: Any, rates: Any) -> Any:
        p, size = A.shape[1], batches.shape[1]
        result = np.empty((len(rates), p))
        for group in numba.prange(len(rates) // lanes):
            rate = rates[group * lanes : (group + 1) * lanes] / size
            theta, change, error = np.zeros((p, lanes)), np.empty((p, lanes)), np.empty(lanes)
            for batch in batches:
                change[:] = 0
                for row in batch:
                    error[:] = -y[row]
                    for j in range(p):
                        value = A[row, j]
                        for run in range(lanes):
                            error[run] += value * theta[j, run]
                    for j in range(p):
                        value = A[row, j]
                        for run in range(lanes):
                            change[j, run] += value * error[run]
                for j in range(p):
                    for run in range(lanes):
                        theta[j, run] -= rate[run] * change[j, run]
            result[group * lanes : (group + 1) * lanes] = theta.T
        return result

    compiled: Callable[..., Any] = numba.njit(parallel=True, fastmath=True)(kernel)
    return compiled
