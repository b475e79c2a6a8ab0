"""Tick labels that stand by themselves, with no offset or factor in a corner."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, cast

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullLocator

from jaxreg.display import format_number

ROOM = 42  # characters of labels along one axis
EVEN_STEPS = 100  # a longer run is drawn by ratio, since most of the fall comes early
WIDTH = 9  # characters of one label, beyond which it takes a power of ten


def labels(values: Any, error: float = 1e-3, digits: int = 0, width: int = WIDTH) -> list[str]:
    """Writes each value in the fewest digits that are off by at most `error` of the gap to the nearest other.

    `digits` is the least number of digits. If it is 0, a value that is 0 but for rounding is written as 0.

    >>> labels([0, 2.5e10, 5e10]), labels([1.7e9, 1.7e9 + 500]), labels([0.1 + 0.2, 0.4])
    (['0', '2.5e10', '5e10'], ['1,700,000,000', '1,700,000,500'], ['0.3', '0.4'])
    """
    values = np.asarray(values, np.float64)
    gaps = np.abs(values[:, None] - values)
    slack = error * np.where(gaps > 0, gaps, np.abs(values).max(initial=0)).min(axis=1, initial=np.inf)
    rounded = [_rounded(value, allowed, digits) for value, allowed in zip(values, slack, strict=True)]
    whole = [f"{value:,.15g}" for value in rounded]
    powers = [
        np.format_float_scientific(value, trim="-", exp_digits=1).removesuffix("e+0") for value in rounded
    ]
    longest = [max(map(len, texts), default=0) for texts in (whole, powers)]
    plain = longest[0] <= max(width, 1.2 * longest[1]) and not any("e" in text for text in whole)
    return [text.replace("+", "").replace("-", "−") for text in (whole if plain else powers)]


def brief(value: float, digits: int) -> str:
    """One number, written as the ticks are.

    >>> brief(114727.49, 5), brief(2043280050.6, 4), brief(4.2849e-7, 3), brief(float("inf"), 3)
    ('114,730', '2.043e9', '4.28e−7', 'overflow')
    """
    rounded = float(format_number(value, digits))
    return labels([rounded], error=0, digits=1)[0] if np.isfinite(rounded) else "overflow"


def _rounded(value: float, slack: float, least: int) -> float:
    candidates = (float(format_number(value, digits)) if digits else 0.0 for digits in range(least, 18))
    return 0.0 + next(candidate for candidate in candidates if abs(candidate - value) <= slack)


def even_ticks(low: float, high: float, most: int = 6) -> list[float]:
    """Round values between the limits; fewer where their labels are long."""
    for bins in range(most, 1, -1):
        ticks = [float(tick) for tick in MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)]
        ticks = [tick for tick in ticks if low <= tick <= high]
        if sum(map(len, labels(ticks))) <= ROOM:
            break
    return ticks


def ratio_ticks(low: float, high: float, most: int = 6) -> list[float]:
    """For a logarithmic axis: powers of ten, and values between them only where those are few.

    >>> ratio_ticks(0.5, 2e4), ratio_ticks(3, 60), ratio_ticks(1e-9, 1e9, most=2)
    ([1.0, 10.0, 100.0, 1000.0, 10000.0], [5.0, 10.0, 20.0, 50.0], [1e-05, 1.0, 100000.0])
    """
    if high < 8 * low:
        return even_ticks(low, high, most)
    first, last = int(np.floor(np.log10(low))), int(np.log10(high))
    decades = np.log10(high) - np.log10(low)
    stride = next((each for each in (1, 2, 3, 5, 10, 20, 50) if decades < each * (most + 2)), 100)
    for multiples in (1,), (1, 3), (1, 2, 5):
        powers = (power for power in range(first, last + 1) if power % stride == 0)
        ticks = [float(f"{multiple}e{power}") for power in powers for multiple in multiples]
        ticks = [tick for tick in ticks if low <= tick <= high]
        if len(ticks) >= 3 + len(multiples) // 2 or stride > 1:
            break
    return ticks


def ratio_labels(values: Any) -> list[str]:
    return labels(values, digits=1, width=7)


def step_ticks(last: float) -> tuple[list[float], list[str]]:
    """Whole numbers for a short run. For a long one, 0 and then powers of ten.

    >>> step_ticks(2)[1], step_ticks(1500)[1], step_ticks(1e9)[1]
    (['0', '1', '2'], ['0', '1', '10', '100', '1,000'], ['0', '10', '1,000', '1e5', '1e7', '1e9'])
    """
    if last <= EVEN_STEPS:
        ticks = [tick for tick in even_ticks(0, max(last, 1)) if tick % 1 == 0]
        return ticks, labels(ticks)
    top = int(np.log10(last))
    powers = range(top, -1, -(top // 6 + 1))[::-1]
    names = [f"{10**power:,}" if power < 5 else f"1e{power}" for power in powers]
    return [0.0, *(10.0**power for power in powers)], ["0", *names]


class _Locator(Locator):
    def __init__(self, ticks: Callable[[float, float], list[float]]) -> None:
        self._ticks = lru_cache(maxsize=1)(ticks)  # matplotlib asks dozens of times for one drawing

    def __call__(self) -> Sequence[float]:
        return self._ticks(*sorted(cast(Axis, self.axis).get_view_interval()))


class _Formatter(Formatter):
    def __init__(self, names: Callable[[Any], list[str]]) -> None:
        self._names = lru_cache(maxsize=1)(names)

    def __call__(self, x: float, pos: int | None = None) -> str:
        return format_number(x, 6)

    def format_ticks(self, values: list[float]) -> list[str]:
        return self._names(tuple(values))


def plain_ticks(*sides: Axis, most: int = 6, width: int = WIDTH) -> None:
    """Gives the axes plain ticks, which follow a zoom. Call it once their scales are set."""
    for side in sides:
        log_scale = side.get_scale() == "log"
        side.set_major_locator(_Locator(partial(ratio_ticks if log_scale else even_ticks, most=most)))
        side.set_major_formatter(_Formatter(ratio_labels if log_scale else partial(labels, width=width)))
        side.set_minor_locator(NullLocator())
