"""The learning rate from which mini-batch SGD diverges in mean square.

With independent batches of B rows out of m, the second moment of theta stays bounded exactly for
α < 2/λmax(C⁺D) (Mulayoff and Michaeli, COLT 2024, theorems 5 and 11). C and D act on symmetric matrices S.
In the eigenbasis of the Hessian, whose eigenvalues are λᵢ:

    C(S)ᵢⱼ = (λᵢ + λⱼ)/2 · Sᵢⱼ
    D(S)ᵢⱼ = (λᵢλⱼ − β (λᵢ − λⱼ)²/(1 − β)²)/(1 + β) · Sᵢⱼ + q/(1 − β) · N(S)ᵢⱼ

where q = (m − B)/(B (m − 1)), and N(S) = mean(aaᵀ S aaᵀ) − G S G is the covariance of the gradient's noise
for rows a with G = mean(aaᵀ). The paper has β = 0. With momentum β, each coordinate is a second-order
autoregression, and the terms in β come from the stationary cross-covariance of two of them.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse.linalg import LinearOperator, eigsh

from jaxreg.arrays import Floats
from jaxreg.core.devices import map_over_rows
from jaxreg.core.least_squares import Eigenbasis

DENSE_RANK = 24  # up to this rank, one pass forms N as a matrix; above it, each product with N is a pass
BLOCK_ROWS = 1024


class MeanSquareStability:
    """The stability limits for the design matrix `X` (m, p). `eigenbasis` includes any penalty."""

    def __init__(self, X: Floats, eigenbasis: Eigenbasis) -> None:
        rank = np.count_nonzero(eigenbasis.singular_values)
        self._X, self._directions = X, eigenbasis.eigenvectors[:rank]
        # In units of the largest curvature, fourth powers do not overflow.
        self._scale = float(eigenbasis.singular_values[0])
        self._curvatures = np.square(eigenbasis.singular_values[:rank] / self._scale) if rank else np.empty(0)
        # S is a vector of its upper triangle, with the off-diagonal entries times √2, which keeps its norm.
        self._upper = np.triu_indices(rank)
        self._weights = np.where(np.equal(*self._upper), 1, np.sqrt(2))

    def compute_critical_rate(self, batch_size: int, momentum: float) -> float:
        if not len(self._curvatures):
            return np.inf
        m, (left, right) = len(self._X), (self._curvatures[indices] for indices in self._upper)
        scaling = np.sqrt(2 / (left + right))  # C^(-1/2), which makes the problem symmetric
        diagonal = (left * right - momentum * ((left - right) / (1 - momentum)) ** 2) / (1 + momentum)
        diagonal *= scaling**2
        noise_factor = (m - batch_size) / (batch_size * max(m - 1, 1)) / (1 - momentum)
        if len(self._curvatures) <= DENSE_RANK:
            matrix = np.diag(diagonal) + noise_factor * self._noise_matrix * np.outer(scaling, scaling)
            largest = np.linalg.eigvalsh(matrix)[-1]
        else:

            def multiply(vector: Floats) -> Floats:
                return np.asarray(
                    diagonal * vector + noise_factor * scaling * self._apply_noise(scaling * vector)
                )

            operator = LinearOperator((len(scaling),) * 2, multiply, dtype=np.float64)
            identity = np.equal(*self._upper) / scaling
            largest = eigsh(operator, 1, which="LA", v0=identity, ncv=10, tol=1e-6)[0][0]
        return float(2 / largest / self._scale**2)

    def _average_over_blocks(self, compute_sum: Callable[[Floats], Floats]) -> Floats:
        """Return the sum of `compute_sum(A)` over blocks A (rank, k) of the rotated rows, divided by m."""
        rotation = self._directions / self._scale

        def sum_chunk(rows: slice) -> Any:
            X = self._X[rows]
            return sum(compute_sum(rotation @ X[i : i + BLOCK_ROWS].T) for i in range(0, len(X), BLOCK_ROWS))

        return np.asarray(sum(map_over_rows(sum_chunk, len(self._X), 8 * BLOCK_ROWS)) / len(self._X))

    @cached_property
    def _gram(self) -> Floats:
        return self._average_over_blocks(lambda A: A @ A.T)

    @cached_property
    def _noise_matrix(self) -> Floats:
        (i, j), G = self._upper, self._gram

        def sum_fourth_moments(A: Floats) -> Floats:
            products = np.concatenate([row * A[index:] for index, row in enumerate(A)])
            return np.asarray(products @ products.T)

        squared_gram = (G[np.ix_(i, i)] * G[np.ix_(j, j)] + G[np.ix_(i, j)] * G[np.ix_(j, i)]) / 2
        noise = self._average_over_blocks(sum_fourth_moments) - squared_gram
        return np.asarray(noise * np.outer(self._weights, self._weights))

    def _apply_noise(self, vector: Floats) -> Floats:
        S = np.empty_like(self._gram)
        S[self._upper] = S.T[self._upper] = vector / self._weights
        moment = self._average_over_blocks(lambda A: (A * np.einsum("ik,ik->k", A, S @ A)) @ A.T)
        return np.asarray((moment - self._gram @ S @ self._gram)[self._upper] * self._weights)
