"""The data, parameters and hyperparameters at which a claim is tested.

The number of rows never equals the number of features or parameters, so a shape tells its axis.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.display import format_number

MOST_FEATURES = 5


@dataclass(frozen=True, eq=False)
class Sample:
    """The design matrix X (m, p), targets y (m,), parameters theta (p,), a learning rate and λ."""

    X: Floats
    y: Floats
    theta: Floats
    alpha: float
    intercept: bool = True
    l2: float = 0.0

    @property
    def m(self) -> int:
        return len(self.y)

    @property
    def features(self) -> Floats:
        return self.X[:, int(self.intercept) :]

    @property
    def columns(self) -> list[int]:
        """The course's number for each parameter: the intercept is 0, and weights count from 1."""
        return list(range(int(not self.intercept), self.features.shape[1] + 1))

    @property
    def row_weights(self) -> Floats:
        """Positive and unequal weights (m,), for a cost that weighs its rows."""
        return np.resize([1.0, 4.0, 3.0, 2.0], self.m)

    def at(self, theta: Floats) -> Sample:
        return replace(self, theta=theta)

    def rows(self, chosen: slice) -> Sample:
        return replace(self, X=self.X[chosen], y=self.y[chosen])


def _sample(x: Floats, y: Floats, theta: Floats, alpha: float, intercept: bool, l2: float) -> Sample:
    first = int(not intercept)
    X = np.column_stack([np.ones(len(x)), x])
    return Sample(X[:, first:], y, theta[first : X.shape[1]], alpha, intercept, l2)


@cache
def random_samples(features: int | None, intercept: bool = True) -> tuple[Sample, ...]:
    """Samples that hide nothing: x, y, the parameters, the residuals and the partials all take both signs.

    The data is not centred, and the rate and λ differ in each. With `features=None`, so does the number
    of features.
    """
    generator = np.random.default_rng([features or 0, intercept, 47])
    samples = []
    for m, usual, sign in ((7, 2, 1), (11, 3, -1), (9, 4, 1)):
        n = features or usual
        signs = sign * np.resize([-1, 1, 1], n + 1)
        while True:
            x = generator.uniform(-1.4, 2.6, (m, n))
            theta = generator.uniform(0.4, 1.6, n + 1) * signs
            y = generator.uniform(-3.5, 4.5, m) + x[:, 0]
            alpha, l2 = generator.uniform(0.02, 0.06), generator.uniform(0.4, 2.5)
            sample = _sample(x, y, theta, alpha, intercept, l2)
            errors = sample.X @ sample.theta - y
            mixed = all((v.min(axis=0) < -0.2).all() and (v.max(axis=0) > 0.2).all() for v in (x, y, errors))
            partials = errors @ sample.X / m
            if mixed and np.abs(partials).min() > 0.1 and partials[0] * sign < 0:
                break
        samples.append(sample)
    return tuple(samples)


def paper_samples(features: int | None, intercept: bool = True) -> list[Sample]:
    """Small whole numbers, simplest first, for a counterexample that can be redone by hand."""
    x = np.array(
        [
            [1, 2, 3, 1, 2, 4, 1],
            [2, 1, 2, 3, 4, 1, 1],
            [1, 3, 1, 2, 1, 2, 4],
            [3, 1, 1, 1, 2, 2, 1],
            [2, 2, 4, 1, 1, 3, 3],
        ],
        float,
    ).T
    targets = np.array([[4, 3, 8, 5, 2, 6, 1], [2, 9, 4, 1, 7, 3, 5], [3, -4, 2, -1, 6, -2, 1]], float)
    thetas = np.array([[2, 5, 3, 2, 4, 3], [3, 2, 4, 5, 2, 3], [1, -2, 1, -1, 2, 1]], float)
    return [
        _sample(x[: n + 2, :n] - shift, y[: n + 2], theta, alpha, intercept, l2)
        for n in ([min(features, MOST_FEATURES)] if features else [1, 2])
        for y, theta, alpha, l2, shift in zip(targets, thetas, (1, 2, 1), (3, 2, 3), (0, 0, 2), strict=True)
    ]


def agree(actual: object, expected: object, tolerance: float = 1e-8) -> bool:
    """Equal up to rounding. Every sample is of order one, so an absolute floor is meaningful."""
    return bool(np.allclose(np.asarray(actual), np.asarray(expected), rtol=tolerance, atol=tolerance))


def show(values: object) -> str:
    """Numbers as they would be written on paper.

    >>> show([[1.0, 2.5], [20 / 3, 2**0.5]])
    '[[1, 2.5], [20/3, 1.41421]]'
    """
    array = np.asarray(values, float)
    if array.ndim:
        return f"[{', '.join(map(show, array))}]"
    value = float(array)
    if 1e-6 < abs(value) < 1e6 or abs(value) < 1e-13:
        fraction = Fraction(value).limit_denominator(200)
        if agree(float(fraction), value, 1e-11):
            return str(fraction) if 100 % fraction.denominator else format_number(float(fraction))
    return format_number(value, 6)
