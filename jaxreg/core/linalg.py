"""Linear algebra beyond LAPACK's accuracy: an SVD of badly scaled matrices, and compensated sums."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.core.tuning import EXACT_TILE_VALUES

ACCURATE_RATIO = 1e-3  # singular values above this fraction of the largest have 13 correct digits
MAX_GRAM_CONDITION = 1e3  # up to this condition number, the eigenvalues of A Aᵀ have 13 correct digits

SLICE_BITS = 20
EXACT_TILE_ROWS = 4096  # a sum of this many slice products, or of one per parameter, is still exact

type DoubleDouble = tuple[Any, Any]  # (high, low): the unevaluated sum of two floats


def compute_thin_svd(A: Floats) -> tuple[Floats, Floats, Floats]:
    """Return U, s and V with A = U diag(s) Vᵀ.

    A wide, well-conditioned A is decomposed through A Aᵀ, which is faster.
    """
    if 0 < 2 * len(A) <= A.shape[1]:
        eigenvalues, U = np.linalg.eigh(A @ A.T)
        if eigenvalues[0] * MAX_GRAM_CONDITION > eigenvalues[-1]:
            U, s = U[:, ::-1].copy(), np.sqrt(eigenvalues[::-1])
            return U, s, ((U / s).T @ A).T
    U, s, V = np.linalg.svd(A, full_matrices=False)
    return U, s, V.T


def solve_minimum_norm(A: Floats, b: Floats) -> Floats:
    """Return the minimum-norm x with A x = b, for A (r, p) of rank r."""
    if len(A):
        eigenvalues, U = np.linalg.eigh(A @ A.T)
        if eigenvalues[0] * MAX_GRAM_CONDITION > eigenvalues[-1]:
            return np.asarray(U @ (b @ U / eigenvalues) @ A)
    Q, R = np.linalg.qr(A.T)
    return np.asarray(Q @ np.linalg.solve(R.T, b))


def compute_accurate_svd(A: Floats) -> tuple[Floats, Floats, Floats]:
    """Return U (r, r), s (r,) and V (p, r) with A = U diag(s) Vᵀ, for A (r, p) of rank r.

    The result stays accurate when the column scales differ greatly. LAPACK's SVD is accurate only relative to
    the largest singular value, but descent on timestamps, or on square feet and bedroom counts, depends on
    the smallest singular values and on the small entries of V.
    """
    U, s, V = compute_thin_svd(A)
    if s[-1] >= ACCURATE_RATIO * s[0]:
        return U, s, V
    accurate_count = 0
    while (
        accurate_count := accurate_count
        + max(1, int((s[accurate_count:] >= ACCURATE_RATIO * s[accurate_count]).sum()))
    ) < len(s):
        leading, trailing = slice(accurate_count), slice(accurate_count, None)
        # Project the rounding error along the leading singular vectors out of the trailing ones, then
        # decompose the trailing subspace again.
        for _ in range(2):
            V[:, trailing] -= V[:, leading] @ (U[:, leading].T @ (A @ V[:, trailing]) / s[leading, None])
        left, s[trailing], right = np.linalg.svd(U[:, trailing].T @ (A @ V[:, trailing]))
        U[:, trailing], V[:, trailing] = U[:, trailing] @ left, V[:, trailing] @ right.T
    # A small column's component in a leading singular vector is below V's rounding error, but Aᵀ U / s
    # recovers it.
    is_small_column = np.sqrt(np.square(A).sum(axis=0))[:, None] <= s
    return U, s, np.where(is_small_column, A.T @ U / s, V)


def sum_compensated(terms: Iterable[Any]) -> DoubleDouble:
    """Sum the arrays in `terms`, keeping the rounding error of each addition (Knuth's two-sum)."""
    high, low = 0.0, 0.0
    for term in terms:
        total = high + term
        rounded_term = total - high
        high, low = total, low + ((high - (total - rounded_term)) + (term - rounded_term))
    total = high + low
    return total, low - (total - high)


def _next_power_of_two(magnitudes: Any) -> Any:
    return np.ldexp(1.0, np.frexp(magnitudes)[1])


def _split_mantissa(values: Floats, scale: float = 1.0) -> list[Floats]:
    """Split `values` into integer multiples of scale/2²⁰ and of scale/2⁴⁰, and the remainder."""
    slices = []
    for bits in SLICE_BITS, 2 * SLICE_BITS:
        shift = 1.5 * scale * 2.0 ** (52 - bits)
        slices.append(values + shift)
        slices[-1] -= shift
        values = values - slices[-1]
    return [*slices, values]


def _compute_product_terms(matrix: list[Floats], high: Floats, low: Floats) -> list[Floats]:
    """Return terms that sum to matrix @ (high + low). The first three are exact, and the last is tiny."""
    vector = np.array(_split_mantissa(high, _next_power_of_two(np.abs(high).max())))
    vector[2] += low
    first, second = vector @ matrix[0].T, vector @ matrix[1].T
    return [first[0], first[1], second[0], first[2] + second[1] + second[2] + matrix[2] @ high]


def compute_residual_sums(
    theta: DoubleDouble, X: Floats, y: Floats, weights: Floats | None = None
) -> DoubleDouble:
    """Return Σ w r and Σ w r xⱼ, (n + 1,), to about 28 digits. r is the residual of `theta` (n + 1,).

    Near the optimum these sums cancel almost completely, so `gradient` returns only rounding error. Each
    factor is therefore split into 20-bit slices, whose float64 products BLAS sums exactly (Ozaki's scheme). A
    long double would not be portable.
    """
    tile_rows, total = min(EXACT_TILE_ROWS, max(64, EXACT_TILE_VALUES // X.shape[1])), (0.0, 0.0)
    for start in range(0, len(y), tile_rows):
        rows = slice(start, start + tile_rows)
        design = np.ones((len(y[rows]), X.shape[1] + 1), order="F")
        design[:, 1:] = X[rows]
        if weights is not None:  # or a zero-weight outlier would set the column scales
            design[weights[rows] == 0] = 0
        scales = _next_power_of_two(np.abs(design).max(axis=0))
        slices = _split_mantissa(design / scales)
        high, low = sum_compensated(
            [y[rows], *_compute_product_terms(slices, -theta[0] * scales, -theta[1] * scales)]
        )
        if weights is not None:
            high, low = high * weights[rows], low * weights[rows]
        sums = _compute_product_terms([matrix.T for matrix in slices], high, low)
        total = sum_compensated([*total, *(term * scales for term in sums)])
    return total
