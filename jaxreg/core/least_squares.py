"""The least-squares problem that a summary defines: coordinates, ridge penalty, optimum and eigenbasis.

The size of these factorisations is independent of the row count. They run in NumPy, which needs no
compilation.
"""

import copy
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxreg.arrays import EPSILON, Floats, make_read_only
from jaxreg.core.cost import penalty
from jaxreg.core.devices import resolve_devices
from jaxreg.core.linalg import compute_accurate_svd, compute_thin_svd, solve_minimum_norm
from jaxreg.core.summary import Summary, compute_padded_length, compute_r_factor, pad_rows


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Ridge:
    """The penalty as a function of theta. `scales` (p,) converts theta to the penalised units."""

    l2: Any
    m: Any
    scales: Any
    intercept: bool = field(metadata={"static": True})

    def __call__(self, theta: Any) -> Array:
        return penalty(jnp.asarray(theta) * self.scales, self.l2, self.m, self.intercept)


@cache
def compute_unit_curvatures(weight_count: int) -> Floats:
    """Return the penalty's second derivative in each weight at λ = m, which equals its gradient at ones."""
    with resolve_devices().use_float64():
        curvatures = jax.jit(jax.grad(lambda w: penalty(w, 1.0, 1.0, intercept=False)))(np.ones(weight_count))
        return make_read_only(curvatures)


class SummaryRows(NamedTuple):
    """Rows X (k, p) and y (k,), with small k, on which `cost` has the same value as on the data."""

    X: Floats
    y: Floats


class Eigenbasis(NamedTuple):
    """The cost as a sum of independent parabolas, one per eigenvector of the Hessian.

    Parabola k is the regression of one parameter, `eigenvectors[k] @ theta`, on the single row x =
    `singular_values[k]`. Its minimum is at `minimizer[k]`. Entries beyond the rank are zero.
    """

    singular_values: Floats  # (k,), largest first; their squares are the curvatures
    eigenvectors: Floats  # (k, p); k is p, or less for wide data
    minimizer: Floats  # (k,)


class _ReducedSystem(NamedTuple):
    """The feature block of R, without the directions that contain only rounding error."""

    X: Floats  # (rank, n)
    y: Floats  # (rank,)
    collinear: Any  # (n,) booleans
    inverse: Floats | None = None  # of X, if X is clearly of full rank


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The cost as a function of the parameters that descent updates, standardised if `standardize`.

    A penalty adds one row per weight, so `rows`, `optimum` and `eigenbasis` all include it.
    """

    summary: Summary
    intercept: bool = True
    standardize: bool = False
    l2: float = 0.0
    standardized_l2: bool = False  # whether the penalty is on the standardised weights
    # Per column of [X y], (n + 1,) each. `std` is the population standard deviation.
    means: Floats = field(init=False)
    std: Floats = field(init=False)
    rounding_error: Floats = field(init=False)
    _R: Floats = field(init=False)

    def __post_init__(self) -> None:
        # Dividing by R[0, 0] = ±√m converts sums to means, and puts the column means in the first row.
        R = pad_rows(self.summary.recentre(0.0) / self.summary.R[0, 0])
        means, std = R[0, 1:], np.sqrt(np.square(R[1:, 1:]).sum(axis=0))
        # The rounding error of each column, from storage and from factorisation.
        rounding_error = EPSILON * (2 * np.abs(means) + 16 * np.sqrt(len(means)) * std)
        vars(self).update(_R=R, means=means, std=std, rounding_error=rounding_error)

    @property
    def parameter_count(self) -> int:
        return len(self.means) - 1 + self.intercept

    @cached_property
    def constant(self) -> Any:
        """The mask of constant features, (n,)."""
        return self.std[:-1] <= self.rounding_error[:-1]

    @property
    def collinear(self) -> Any:
        """The mask of features that are linear combinations of the others, (n,)."""
        return self._reduced_system.collinear

    @cached_property
    def scales(self) -> Floats:
        """The divisor of each feature under standardisation, (n,)."""
        return np.where(self.constant, 1.0, self.std[:-1])

    def with_l2(self, l2: float, standardized: bool) -> LeastSquares:
        """Return a copy with the penalty `l2`. It shares the factorisations that are independent of `l2`."""
        if not l2 and not self.l2:
            return self
        least_squares = copy.copy(self)
        for name in "rows", "optimum", "eigenbasis":
            vars(least_squares).pop(name, None)
        vars(least_squares).update(
            l2=float(l2), standardized_l2=bool(standardized), _reduced_system=self._reduced_system
        )
        return least_squares

    @property
    def ridge(self) -> Ridge | None:
        """The penalty as a function of theta in these coordinates."""
        if not self.l2:
            return None
        scales = self._penalty_scales / (self.scales if self.standardize else 1)
        scales = np.append(1.0, scales) if self.intercept else scales
        return Ridge(np.float64(self.l2), np.float64(self.summary.total_weight), scales, self.intercept)

    @property
    def _penalty_scales(self) -> Floats:
        return self.scales if self.standardized_l2 else np.ones_like(self.scales)

    @property
    def sqrt_penalty_curvatures(self) -> Floats:
        """The square root of the penalty's curvature in each weight, in the data's units, at λ = 1."""
        return (
            np.sqrt(compute_unit_curvatures(len(self.scales)) / self.summary.total_weight)
            * self._penalty_scales
        )

    def transform_features(self, X: Any) -> Any:
        """Convert float64 rows X (m, n), in NumPy or on a device, to these coordinates."""
        if self.standardize and self.intercept:
            centre, mean_offsets = self.summary.centre[:-1], self.summary.R[0] / self.summary.R[0, 0]
            X = (X - centre - mean_offsets[1:-1]) * ~self.constant
        return X / self.scales if self.standardize else X

    def to_data_units(self, theta: Floats) -> Floats:
        """Convert parameters (..., p) from these coordinates to the data's units."""
        if not self.standardize:
            return theta
        with np.errstate(all="ignore"):  # diverged runs
            if not self.intercept:
                return theta / self.scales
            weights = theta[..., 1:] / self.scales
            return np.concatenate([theta[..., :1] - (weights @ self.means[:-1])[..., None], weights], axis=-1)

    def from_data_units(self, theta: Floats) -> Floats:
        """Convert parameters (..., p) from the data's units to these coordinates."""
        if not self.standardize:
            return theta
        with np.errstate(all="ignore"):  # diverged runs
            if not self.intercept:
                return theta * self.scales
            shift = (theta[..., 1:] @ self.means[:-1])[..., None]
            return np.concatenate([theta[..., :1] + shift, theta[..., 1:] * self.scales], axis=-1)

    @cached_property
    def rows(self) -> SummaryRows:
        """The summary's rows, scaled so that their mean squared error equals the data's."""
        R = self._append_penalty_rows(self._R) if self.l2 else self._R
        R = R * np.sqrt(len(R))
        X, y = R[:, 1:-1], R[:, -1].copy()
        if not self.intercept:
            return SummaryRows(X / self.scales if self.standardize else X.copy(), y)
        X[1 : len(self._R)] *= ~self.constant
        return SummaryRows(self._add_intercept(X[1:], R[0, 0]), y)

    def _append_penalty_rows(self, rows: Floats) -> Floats:
        """Append rows whose squared errors sum to the penalty. The last columns of `rows` are [X y]."""
        penalty_rows = np.diag(np.sqrt(self.l2) * self.sqrt_penalty_curvatures)
        return np.vstack([rows, np.pad(penalty_rows, ((0, 0), (rows.shape[1] - len(penalty_rows) - 1, 1)))])

    @cached_property
    def optimum(self) -> Floats:
        """The optimum in the data's units, (p,).

        If not unique, the one with minimum-norm standardised weights.
        """
        if self.l2:
            return np.asarray(self.compute_ridge_optima(np.array([self.l2]))[0])
        X, y = self._reduced_system[:2]
        if len(X) == X.shape[1]:
            weights = np.linalg.solve(X, y)
        else:
            weights = np.where(X.any(axis=0), solve_minimum_norm(X / self.scales, y) / self.scales, 0.0)
        return self._prepend_optimal_intercept(weights)

    def compute_ridge_optima(self, l2: Floats) -> Floats:
        """Return the optimum for each λ > 0 in `l2`, (k, p), in the data's units, from one decomposition."""
        (X, y), penalty_sqrt = self._reduced_system[:2], self.sqrt_penalty_curvatures
        if not len(X):
            return self._prepend_optimal_intercept(np.zeros((len(l2), len(penalty_sqrt))))
        U, singular_values, V = compute_accurate_svd(X / penalty_sqrt)
        weights = (y @ U / (singular_values + l2[:, None] / singular_values)) @ V.T / penalty_sqrt
        return self._prepend_optimal_intercept(np.where(X.any(axis=0), weights, 0.0))

    def _prepend_optimal_intercept(self, weights: Any) -> Floats:
        if not self.intercept:
            return np.asarray(weights, np.float64)
        return np.concatenate([self.means[-1:] - weights.dot(self.means[:-1, None]), weights], axis=-1)

    @cached_property
    def inverse_factor(self) -> Floats:
        """F (n, rank), where F Fᵀ is the inverse of the unpenalised cost's Hessian in the weights.

        The intercept is eliminated. If the Hessian is singular, F Fᵀ is a generalised inverse.
        """
        X, _, _, inverse = self._reduced_system
        if inverse is not None:
            return inverse
        if not len(X):
            return X.T
        norms = np.where(X.any(axis=0), np.linalg.norm(X, axis=0), 1)
        _, singular_values, V = compute_thin_svd(X / norms)
        return np.asarray(V / singular_values / norms[:, None])

    @property
    def rank(self) -> int:
        """The rank of the design matrix."""
        return len(self._reduced_system.X) + self.intercept

    @cached_property
    def eigenbasis(self) -> Eigenbasis:
        X, y = self._reduced_system[:2]
        if self.l2:
            R = compute_r_factor(self._append_penalty_rows(np.column_stack([X, y])))[: X.shape[1]]
            X, y = R[:, :-1], R[:, -1]
        if self.intercept:
            X, y = self._add_intercept(X, 1.0), np.append(self.means[-1], y)
        elif self.standardize:
            X = X / self.scales
        rank, p = X.shape
        k = compute_padded_length(rank, p)
        basis = Eigenbasis(np.zeros(k), np.zeros((k, p)), np.zeros(k))
        if rank:
            U, basis.singular_values[:rank], V = compute_accurate_svd(X)
            basis.eigenvectors[:rank], basis.minimizer[:rank] = V.T, y @ U / basis.singular_values[:rank]
        return basis

    def compute_critical_rate(self, momentum: Any = 0.0) -> Any:
        """Return 2(1 + β)/L, the rate below which descent is stable. L is the largest curvature."""
        max_curvature = float(self.eigenbasis.singular_values[0]) ** 2
        return (1 + momentum) * (2 / max_curvature if max_curvature else np.inf)

    def compute_distance(self, theta: Floats) -> Floats:
        """Return the RMS distance between the predictions of each `theta` (..., p) and of the optimum."""
        singular_values, eigenvectors, minimizer = self.eigenbasis
        with np.errstate(all="ignore"):  # diverged runs
            return np.asarray(np.linalg.norm((theta @ eigenvectors.T - minimizer) * singular_values, axis=-1))

    @property
    def minimum_cost(self) -> float:
        """The cost at the optimum, from the length of its residual."""
        X, y = self.rows
        return float(np.square(X @ self.from_data_units(self.optimum) - y).mean() / 2)

    def compute_atol(self, tolerance: float) -> float:
        """Return the absolute tolerance: a run has converged if `compute_distance` is at most this value."""
        rounding_floor = 8 * (
            self.rounding_error[-1] + self.rounding_error[:-1] @ np.abs(self.optimum[int(self.intercept) :])
        )
        # If y is all zeros, the data provides no scale.
        return float(max(tolerance * self.std[-1], rounding_floor)) or EPSILON

    def _add_intercept(self, centred: Floats, intercept_value: float) -> Floats:
        """Prepend the row of means and the intercept column to the `centred` rows."""
        X = np.zeros((len(centred) + 1, centred.shape[1] + 1))
        X[0, 0] = intercept_value
        if self.standardize:
            X[1:, 1:] = centred / self.scales
        else:
            X[0, 1:], X[1:, 1:] = intercept_value * self.means[:-1], centred
        return X

    @cached_property
    def _reduced_system(self) -> _ReducedSystem:
        n, row_count = len(self.scales), len(self.summary.R)
        if self.intercept:
            R, is_dropped = self._R[1:row_count, 1:], self.constant
        else:
            R, is_dropped = compute_r_factor(self._R[:row_count, 1:]), self.rounding_error[:-1] == 0
        X, y = R[:n, :-1], R[:n, -1]
        # In units of each column's rounding error, a singular value below 1 is noise. Unscaled singular
        # values would reflect the columns' units more than their linear independence.
        scaled = X / np.where(is_dropped, np.inf, self.rounding_error[:-1])
        if len(X) == n and np.abs(scaled.diagonal()).min() > 1:
            inverse = np.linalg.inv(scaled)
            if np.square(inverse).sum() < 1:
                return _ReducedSystem(X, y, np.zeros(n, bool), inverse / self.rounding_error[:-1, None])
        U, singular_values, V = compute_thin_svd(scaled)
        # The SVD can return a zero singular value as 16 ε times the largest, which is up to 1 here.
        rank = int((singular_values > max(1, 64 * EPSILON * singular_values.max(initial=0))).sum())
        noise_floor = min(max(1e-9, 1 / singular_values[rank - 1]), 0.1) if rank else 0.0
        collinear = (_compute_null_space_norms(V[:, :rank]) > noise_floor) & ~is_dropped
        return _ReducedSystem(U[:, :rank].T @ X * ~is_dropped, y @ U[:, :rank], collinear)


def _compute_null_space_norms(V: Floats) -> Floats:
    """Return the norm of each unit vector's component orthogonal to the orthonormal columns of V, (n,)."""
    norms = np.sqrt(np.maximum(1 - np.einsum("ij,ij->i", V, V), 0))
    inexact_indices = np.flatnonzero(norms < 0.2)  # these suffer cancellation
    projections = V[inexact_indices] @ V.T
    projections[np.arange(len(inexact_indices)), inexact_indices] -= 1
    norms[inexact_indices] = np.linalg.norm(projections, axis=1)
    return np.asarray(norms)
