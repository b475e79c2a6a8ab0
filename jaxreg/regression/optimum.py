"""The least-squares optimum, to the precision that the data determines.

A factorisation loses precision in proportion to the condition number. Iterative refinement recovers it:
compute the residual's exact products with the features, and solve for a correction with the same factor.
"""

from contextlib import suppress
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxreg.arrays import EPSILON, Floats
from jaxreg.core.devices import map_over_rows
from jaxreg.core.least_squares import LeastSquares
from jaxreg.core.linalg import EXACT_TILE_ROWS, DoubleDouble, compute_residual_sums, sum_compensated
from jaxreg.data.dataset import Dataset
from jaxreg.data.powers import binomials, shift_matrix, shifted_theta
from jaxreg.data.readers import Block
from jaxreg.errors import InputError

MAX_REFINEMENT_ITERATIONS = 5
MAX_DECIMAL_PARAMETERS = 64  # with more, the decimal solver takes seconds per λ
SMALL_DATA_VALUES = 2**16  # up to this size, refine to gain a digit or two; above it, only to gain six


class Coefficients(NamedTuple):
    """`centred` is the equivalent of `theta` for centred powers, or `None` if those are not used."""

    theta: Floats
    centred: Floats | None = None

    @property
    def solver_theta(self) -> Floats:
        """The parameters for the data set that `get_solver_data` returns."""
        return self.theta if self.centred is None else self.centred


def get_solver_data(data: Dataset, intercept: bool) -> Dataset:
    """Return the data set to solve on: the one with centred powers, if an intercept can absorb the shift."""
    return data.centred if data.centred is not None and intercept else data


def make_coefficients(data: Dataset, theta: Floats, intercept: bool) -> Coefficients:
    is_uncentred = get_solver_data(data, intercept) is data
    return Coefficients(theta, None if is_uncentred else shifted_theta(data.inputs, 1, theta))


def compute_optimum(
    data: Dataset, intercept: bool, l2: float = 0.0, standardized_l2: bool = False
) -> Coefficients:
    if l2:
        theta, centred = compute_ridge_optima(data, intercept, np.array([l2]), standardized_l2)
        return Coefficients(theta[0], None if centred is None else centred[0])
    solver_data = get_solver_data(data, intercept)
    if intercept not in solver_data.optima:
        least_squares = solver_data.least_squares(intercept)
        solver_data.optima[intercept] = least_squares.optimum, np.zeros(len(least_squares.optimum))
        if least_squares.rank == least_squares.parameter_count and _needs_refinement(data, intercept):
            # If the rows are changed or missing, keep the unrefined optimum.
            with suppress(InputError, OSError):
                solver_data.optima[intercept] = _refine_optimum(solver_data, least_squares)
    high, low = solver_data.optima[intercept]
    return (
        Coefficients(high)
        if solver_data is data
        else Coefficients(shifted_theta(data.inputs, -1, high, low), high)
    )


def compute_ridge_optima(data: Dataset, intercept: bool, l2: Floats, standardized_l2: bool) -> Coefficients:
    """Return the optimum for each λ > 0 in `l2`, as arrays (k, p)."""
    least_squares = data.least_squares(intercept).with_l2(l2.max(), standardized_l2)
    theta = least_squares.compute_ridge_optima(l2)
    if get_solver_data(data, intercept) is data:
        return Coefficients(theta)
    centred = theta @ shift_matrix(data.inputs).T
    has_cancellation = (
        np.abs(theta[:, 1:]) @ np.hypot(least_squares.means, least_squares.std)[:-1]
        > 1e5 * least_squares.std[-1]
    )
    if has_cancellation.any() and least_squares.parameter_count <= MAX_DECIMAL_PARAMETERS:
        theta[has_cancellation], centred[has_cancellation] = _solve_ridge_in_decimal(
            data, l2[has_cancellation], least_squares.sqrt_penalty_curvatures
        )
    return Coefficients(theta, centred)


def _solve_ridge_in_decimal(data: Dataset, l2: Floats, sqrt_curvatures: Floats) -> tuple[Any, Any]:
    """Solve ridge regression in 250-digit decimals, because the penalised raw powers cancel in float64."""
    to_decimal: Any = np.frompyfunc(Decimal, 1, 1)
    with localcontext(Context(prec=250)):
        X, y = map(to_decimal, get_solver_data(data, True).least_squares().rows)
        shift = to_decimal(np.eye(X.shape[1]))
        for row, column, entry in binomials(data.inputs, 1):
            shift[row, column] = Decimal(entry.numerator) / entry.denominator
        X = X @ shift
        normal_equations, solutions = X.T @ np.column_stack([X, y]) / len(y), []
        for strength in l2:
            system = normal_equations.copy()
            system[1:, 1:-1] += np.diag(to_decimal(strength * sqrt_curvatures**2))
            for k in range(len(system)):  # Gauss-Jordan elimination; the matrix is positive definite
                pivot = system[k, k:] / system[k, k]
                system[:, k:] -= np.outer(system[:, k], pivot)
                system[k, k:] = pivot
            solutions.append(system[:, -1])
        return np.array(solutions, np.float64), (np.array(solutions) @ shift.T).astype(np.float64)


def compute_sensitivities(data: Dataset, intercept: bool) -> Floats:
    """Return the maximum change in each parameter, (p,), for a perturbation of y with an RMS of 1."""
    solver_data = get_solver_data(data, intercept)
    least_squares = solver_data.least_squares(intercept)
    factor = least_squares.inverse_factor
    if intercept:
        factor = np.zeros((least_squares.parameter_count, least_squares.rank))
        factor[0, 0] = 1
        factor[0, 1:] = -least_squares.means[:-1] @ least_squares.inverse_factor
        factor[1:, 1:] = least_squares.inverse_factor
    if solver_data is not data:
        factor = shift_matrix(data.inputs, -1) @ factor
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", factor, factor)))


def _compute_column_rms(least_squares: LeastSquares) -> Floats:
    """Return the RMS of each column of [X y], after centring if there is an intercept."""
    return least_squares.std if least_squares.intercept else np.hypot(least_squares.means, least_squares.std)


def _estimate_condition(least_squares: LeastSquares) -> float:
    """Return the square root of the largest variance inflation factor."""
    if len(least_squares.inverse_factor) == 1:
        return 1.0
    return float(
        np.sqrt(
            (
                np.einsum("ij,ij->i", least_squares.inverse_factor, least_squares.inverse_factor)
                * _compute_column_rms(least_squares)[:-1] ** 2
            ).max()
        )
    )


def _needs_refinement(data: Dataset, intercept: bool) -> bool:
    """Return whether features are nearly collinear, or a parameter suffers from cancellation."""
    solver_data = get_solver_data(data, intercept)
    least_squares = solver_data.least_squares(intercept)
    is_small = data.rows * len(data.features) <= SMALL_DATA_VALUES
    condition, theta = _estimate_condition(least_squares), least_squares.optimum
    if is_small and condition > 10:
        return True
    if not is_small and condition < 100 and solver_data is data:
        return False
    column_rms, R = _compute_column_rms(least_squares), least_squares.summary.R
    # Of the terms subject to rounding.
    term_magnitude = column_rms[-1] + column_rms[:-1].dot(abs(theta[int(intercept) :]))
    # The residual is of a similar magnitude.
    if is_small and term_magnitude <= 200 * abs(R[-1, -1] / R[0, 0]):
        return False
    theta = theta if solver_data is data else shifted_theta(data.inputs, -1, theta)
    return bool(
        (
            term_magnitude * compute_sensitivities(data, intercept) > (200 if is_small else 1e6) * abs(theta)
        ).any()
    )


def _refine_optimum(data: Dataset, least_squares: LeastSquares) -> DoubleDouble:
    intercept_count, condition = int(least_squares.intercept), _estimate_condition(least_squares)
    theta = (
        np.append(np.zeros(1 - intercept_count), least_squares.optimum),
        np.zeros(len(least_squares.means)),
    )
    term_magnitude = np.hypot(least_squares.means, least_squares.std) @ np.append(
        np.abs(least_squares.optimum[intercept_count:]), 1
    )
    # A shift in the predictions beyond the rounding error means that the rows have changed.
    max_shift = 1e4 * EPSILON * condition * term_magnitude
    for _ in range(MAX_REFINEMENT_ITERATIONS):
        high, low = data.reduce(partial(_compute_block_residual_sums, theta), _sum_pairs)
        # The intercept absorbs the residual's mean, and the weights fit the centred residual.
        sums = [Fraction(a) + Fraction(b) for a, b in zip(high, low, strict=True)]
        centred_sums = [
            total - intercept_count * Fraction(mean) * sums[0]
            for total, mean in zip(sums[1:], least_squares.means, strict=False)
        ]
        whitened_sums = np.array(centred_sums, np.float64) @ least_squares.inverse_factor / data.total_weight
        weights = least_squares.inverse_factor @ whitened_sums
        mean_residual = intercept_count * high[0] / data.total_weight
        if not (shift := float(np.hypot(mean_residual, np.linalg.norm(whitened_sums)))) <= max_shift:
            break
        correction = np.append(mean_residual - intercept_count * least_squares.means[:-1] @ weights, weights)
        theta, max_shift = sum_compensated([*theta, correction]), shift / 2
        # The next correction would be smaller by about the factor's own relative error.
        if (1e4 * condition * np.abs(correction) <= np.abs(theta[0])).all():
            break
    # A parameter below the precision of the sums is set to zero.
    is_significant = (
        np.abs(theta[0]) * np.append(1, np.hypot(least_squares.means, least_squares.std)[:-1])
        > 1e-26 * term_magnitude
    )
    return np.where(is_significant, theta[0], 0.0)[1 - intercept_count :], np.where(
        is_significant, theta[1], 0.0
    )[1 - intercept_count :]


def _compute_block_residual_sums(theta: DoubleDouble, block: Block, _: Any) -> DoubleDouble:
    def compute_chunk(rows: slice) -> DoubleDouble:
        return compute_residual_sums(theta, *(values[rows] for values in block))

    return _sum_pairs(*map_over_rows(compute_chunk, len(block[1]), 4 * EXACT_TILE_ROWS))


def _sum_pairs(*pairs: DoubleDouble) -> DoubleDouble:
    return sum_compensated(term for pair in pairs for term in pair)
