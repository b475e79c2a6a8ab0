"""Polynomial features.

The powers of a year are so nearly collinear that float64 cannot tell them apart. So the rows are
summarised, solved and predicted in powers of x − centre, which span the same curves. The features
that a user sees are the plain powers, and their summary and coefficients follow by the binomial theorem.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.core.least_squares import LeastSquares
from jaxreg.core.summary import Summary
from jaxreg.data.inputs import Input, feature_names
from jaxreg.errors import InputError


def linear_inputs(inputs: Sequence[Input]) -> tuple[Input, ...]:
    return tuple(replace(column, degree=1, centre=0.0) if column.degree > 1 else column for column in inputs)


def with_degree(inputs: Sequence[Input], degree: int, least_squares: LeastSquares) -> tuple[Input, ...]:
    """Each number and date gets a centre near its mean, with few bits, so that subtracting it is exact."""
    steps = np.ldexp(1.0, np.frexp(least_squares.std)[1] - 3)
    centres = np.where(
        least_squares.std > least_squares.rounding_error,
        np.round(least_squares.means / steps) * steps,
        least_squares.means,
    )
    return tuple(
        column if column.levels else replace(column, degree=degree, centre=float(centres[start]))
        for column, start in _starts(inputs)
    )


def _starts(inputs: Sequence[Input]) -> Iterator[tuple[Input, int]]:
    """Each input, and the position of its first feature."""
    start = 0
    for column in inputs:
        yield column, start
        start += len(column.features)


def exponents(inputs: Sequence[Input]) -> Any:
    """(n,): each feature's power, which is 1 for a category's."""
    return np.array(
        [1 if column.levels else k for column in inputs for k in range(1, len(column.features) + 1)]
    )


def powers(inputs: Sequence[Input], centred: bool, X: Floats) -> Floats:
    """All the features (k, n), from X, which has those with an exponent of 1."""
    features = np.empty((len(X), len(feature_names(inputs))), order="F")
    features[:, exponents(inputs) == 1] = X
    with np.errstate(all="ignore"):  # whoever uses the features reports an overflow
        for column, start in _starts(inputs):
            if centred:
                features[:, start] -= column.centre
            for j in range(start + 1, start + column.degree):
                np.multiply(features[:, j - 1], features[:, start], out=features[:, j])
    return features


def without_powers(inputs: Sequence[Input], X: Floats) -> Floats:
    """The inverse of `powers`."""
    linear = X[:, exponents(inputs) == 1]
    if not np.allclose(powers(inputs, False, linear), X, rtol=1e-5, atol=0, equal_nan=True):
        raise InputError("X's further columns are not its powers. Leave them out: the model makes them.")
    return linear


def binomials(inputs: Sequence[Input], sign: int) -> Iterator[tuple[int, int, Fraction]]:
    """Row, column and entry of `shift_matrix`, off its diagonal. Position 0 is the intercept's."""
    for column, start in _starts(inputs):
        for k in range(1, column.degree + 1) if column.degree > 1 else ():
            for i in range(k):
                entry = math.comb(k, i) * Fraction(sign * column.centre) ** (k - i)
                yield start + i if i else 0, start + k, entry


def shift_matrix(inputs: Sequence[Input], sign: int = 1) -> Floats:
    """T, with [1, plain powers] = [1, centred powers] T. A `sign` of −1 gives its inverse."""
    matrix = np.eye(len(feature_names(inputs)) + 1)
    for row, column, entry in binomials(inputs, sign):
        matrix[row, column] = entry
    return matrix


def shifted_theta(inputs: Sequence[Input], sign: int, *terms: Floats) -> Floats:
    """`shift_matrix(inputs, sign) @ sum(terms)`, rounded once, because its terms all but cancel."""
    if not np.abs(terms).max() < 1e150:  # a diverged run
        with np.errstate(all="ignore"):
            return np.asarray(shift_matrix(inputs, sign) @ np.sum(terms, axis=0))
    given = [sum(map(Fraction, values)) for values in zip(*terms, strict=True)]
    theta = list(given)
    for row, column, entry in binomials(inputs, sign):
        theta[row] += entry * given[column]
    return np.array(theta, np.float64)


def plain_summary(centred: Summary, inputs: Sequence[Input]) -> Summary:
    """The summary of the plain powers, from that of the centred ones."""
    matrix, R, centre = shift_matrix(inputs), centred.R.copy(), centred.centre.copy()
    with np.errstate(all="ignore"):
        R[:, 1:-1] = R[:, 1:-1] @ matrix[1:, 1:]
        centre[:-1] = matrix[0, 1:] + centre[:-1] @ matrix[1:, 1:]
    return centred._replace(centre=centre, R=R)
