"""The hypothesis and the cost. Every gradient, grid and descent step in jaxreg is derived from these.

    h(x) = θᵀx                J(θ) = 1/(2m) Σ (h(x⁽ⁱ⁾) − y⁽ⁱ⁾)²

The functions are pure, and work in the precision of their inputs.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxreg.errors import InputError


def design_matrix(x: ArrayLike) -> Array:
    """Prepend x₀ = 1 to the features, and return the design matrix, (m, n + 1).

    Args:
        x: The features, (m, n), or (m,) for one feature.
    """
    x = _to_float_array(x)
    if x.ndim not in (1, 2):
        raise InputError(f"x must have shape (m,) or (m, n), not {x.shape}.")
    return jnp.column_stack([jnp.ones(len(x), x.dtype), x])


def hypothesis(theta: ArrayLike, X: ArrayLike) -> Array:
    """Return the prediction h(x) = θᵀx for every row, (m,).

    Args:
        theta: The parameters, (p,), with the intercept first.
        X: The design matrix, (m, p), which `design_matrix` makes from the features.
    """
    theta, X = _to_float_array(theta), _to_float_array(X)
    if X.ndim != 2 or theta.shape != X.shape[1:] or X.size == 0:
        raise InputError(
            f"X must have shape (m, p) and theta (p,), not {X.shape} and {theta.shape}. "
            "design_matrix(x) adds the column of ones."
        )
    return jnp.matmul(X, theta, precision="highest")


def cost(theta: ArrayLike, X: ArrayLike, y: ArrayLike) -> Array:
    """Return the cost J(θ), which is half the mean squared error.

    >>> X = design_matrix([1.0, 2.0])
    >>> float(cost([0.0, 0.0], X, [300.0, 500.0]))
    85000.0

    Args:
        theta: The parameters, (p,), with the intercept first.
        X: The design matrix, (m, p), which `design_matrix` makes from the features.
        y: The targets, (m,).
    """
    predictions, y = hypothesis(theta, X), _to_float_array(y)
    if y.shape != predictions.shape:  # shape (m, 1) would broadcast to an (m, m) matrix of errors
        raise InputError(f"y must have shape {predictions.shape}, one value per row of X, not {y.shape}.")
    return jnp.mean((predictions - y) ** 2) / 2


def penalty(theta: ArrayLike, l2: ArrayLike, m: ArrayLike, intercept: bool = True) -> Array:
    """Return the ridge penalty, λ/(2m) Σ θⱼ² over the weights.

    >>> float(penalty([100.0, 3.0, 4.0], l2=2.0, m=10))
    2.5

    Args:
        theta: The parameters, (p,).
        l2: λ, the strength of the penalty.
        m: The number of rows.
        intercept: Whether theta starts with an intercept, which is not penalised.
    """
    weights = _to_float_array(theta)[1:] if intercept else _to_float_array(theta)
    return jnp.sum(weights**2) * l2 / (2 * m)


def gradient(theta: ArrayLike, X: ArrayLike, y: ArrayLike) -> Array:
    """Return the partial derivatives ∂J/∂θⱼ, (p,), by automatic differentiation of `cost`.

    >>> gradient([0.0, 0.0], design_matrix([1.0, 2.0]), [300.0, 500.0]).tolist()
    [-400.0, -650.0]

    Args:
        theta: The parameters, (p,), with the intercept first.
        X: The design matrix, (m, p), which `design_matrix` makes from the features.
        y: The targets, (m,).
    """
    derivatives: Array = jax.grad(cost)(_to_float_array(theta), X, y)
    return derivatives


def _to_float_array(values: ArrayLike) -> Array:
    """Convert integers to floats, since integers cannot be differentiated and their squares overflow."""
    array = jnp.asarray(values)
    return array if jnp.issubdtype(array.dtype, jnp.inexact) else array.astype(float)
