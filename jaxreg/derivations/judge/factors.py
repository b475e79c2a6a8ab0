"""Factors of the form c·mᵏ: the scale of a cost, and the commonest slip."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.derivations.judge.samples import Sample, show


class Factor(NamedTuple):
    constant: Fraction
    power: int = 0

    def at(self, m: int) -> float:
        return float(self.constant) * float(m) ** self.power

    def times(self, other: Factor) -> Factor:
        return Factor(self.constant * other.constant, self.power + other.power)

    def over(self, other: Factor) -> Factor:
        return Factor(self.constant / other.constant, self.power - other.power)

    def words(self) -> str:
        """
        >>> Factor(Fraction(2)).words(), Factor(Fraction(1, 2), -1).words(), Factor(Fraction(1), 2).words()
        ('twice', '1/(2m) times', 'm² times')
        """
        if not self.power:
            named = {Fraction(2): "twice", Fraction(1, 2): "half"}
            return named.get(self.constant, f"{show(self.constant)} times")
        letter = "m" if abs(self.power) == 1 else "m²"
        above, below = ("" if part == 1 else str(part) for part in self.constant.as_integer_ratio())
        if self.power > 0:
            return f"{above}{letter}/{below} times" if below else f"{above}{letter} times"
        return f"{above or 1}/{f'({below}{letter})' if below else letter} times"


COURSE = Factor(Fraction(1))
MEAN = Factor(Fraction(2))
HALF_SUM = Factor(Fraction(1), 1)
PLAIN_SUM = Factor(Fraction(2), 1)

# The usual costs, as multiples of the course's.
SCALES = {COURSE: "1/(2m)", MEAN: "1/m", HALF_SUM: "1/2", PLAIN_SUM: "a plain sum"}


def simple_factors(ratio: float, m: int, tolerance: float = 1e-5) -> list[Factor]:
    """The ways to write `ratio` as c·mᵏ with a small fraction c, simplest first.

    >>> simple_factors(94.0, 47)[0]
    Factor(constant=Fraction(2, 1), power=1)
    """
    if not 1e-12 < abs(ratio) < 1e12:
        return []
    found = [Factor(Fraction(ratio / m**k).limit_denominator(100), k) for k in (0, 1, -1, 2, -2)]
    close = [f for f in found if abs(f.at(m) - ratio) <= tolerance * abs(ratio) and _size(f) <= 200]
    return sorted(close, key=lambda factor: _size(factor) + abs(factor.power))


def _size(factor: Factor) -> int:
    return abs(factor.constant.numerator) * factor.constant.denominator


def find_factor(
    actual: Sequence[Floats], expected: Sequence[Floats], samples: Sequence[Sample], tolerance: float = 1e-5
) -> Factor | None:
    """The simple factor, if there is one, with actual = factor × expected at every sample."""
    first = np.argmax(np.abs(expected[0]))
    with np.errstate(all="ignore"):
        ratio = float(np.ravel(actual[0])[first] / np.ravel(expected[0])[first])
    for factor in simple_factors(ratio, samples[0].m, tolerance):
        if all(
            close(a, factor.at(sample.m) * e, tolerance)
            for a, e, sample in zip(actual, expected, samples, strict=True)
        ):
            return factor
    return None


def close(actual: Floats, expected: Floats, tolerance: float = 1e-5) -> bool:
    """Equal up to rounding, in any units. A small entry is allowed a little of the largest one's error."""
    size = np.abs(expected)
    return bool(np.all(np.abs(actual - expected) <= tolerance * (size + 1e-3 * np.max(size))))
