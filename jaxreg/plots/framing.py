"""Choosing what to show of values that span any range: windows, contour levels, and how much of a path."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxreg import limits
from jaxreg.arrays import Floats
from jaxreg.plots.traces import DrawnRun, spaced
from jaxreg.regression.fit import DIVERGING_STEPS
from jaxreg.regression.grid import DEFAULT_AXIS_LENGTH, Grid, cost_grid

LEVELS = 10
ESCAPE = 6  # steps of a diverging run that a frame makes room for
CLOSEST = 0.22  # of the bowl's own frame; a short path zooms in no further
SKEW = 4  # times that one side may be stretched more than the other
NOISE = 1e-13  # of a cost
DRAWABLE = 1e230  # above any cost of allowed data, and leaves matplotlib room to scale

type Window = tuple[float, float]


def drawable(values: Floats) -> Floats:
    """Replaces values that have overflowed, or nearly, with NaN, which matplotlib leaves out."""
    return np.where(np.abs(values) < DRAWABLE, values, np.nan)


def window(core: Floats, extra: Floats | None = None, stretch: float = 1.0, margin: float = 0.05) -> Window:
    """Axis limits that hold all of `core`, and `extra` up to `stretch` widths of the core beyond it.

    >>> window(np.array([0.0, 1.0]), np.array([-0.5, 1e300, np.nan]), margin=0)
    (-0.5, 2.0)
    """
    low, high = float(core.min()), float(core.max())
    if high - low <= 1e-13 * abs(high):  # one value, or one but for rounding
        half = abs(high) / 2 or 1.0
        low, high = low - half, high + half
    if extra is not None:
        reach = stretch * (high - low)
        near = extra[np.isfinite(extra)].clip(low - reach, high + reach)
        low, high = float(near.min(initial=low)), float(near.max(initial=high))
    return low - margin * (high - low), high + margin * (high - low)


def is_surface(grid: Grid) -> bool:
    return grid.b is not None and min(grid.cost.shape) > 1


def framed_grid(grid: Grid, paths: Sequence[DrawnRun], device: str) -> Grid:
    """Fits a grid, about its optimum, to the paths: all of a stable one, and how a diverging one begins."""
    if not paths:
        return grid
    own = np.array([np.ptp(values) / 2 for values in (grid.w, grid.b) if values is not None])
    halves = np.array(
        [_reach(grid, paths, position, half) for position, half in zip(grid.along, own, strict=True)]
    )
    if own.all():  # stretching one side alone would turn the contours into stripes
        halves = np.maximum(halves, own * min((halves / own).max() / SKEW, 1e6))
    if grid.standardized:  # a round bowl must look round
        halves = np.full_like(halves, halves.max())
    sides = []
    for centre, half in zip(grid.optimum[list(grid.along)], halves, strict=True):
        ends = window(centre + half * np.array([-1, 1]), margin=0.08)
        low, high = np.clip(ends, -limits.MAX_MAGNITUDE, limits.MAX_MAGNITUDE)
        sides.append(np.linspace(low, high, DEFAULT_AXIS_LENGTH))
    return cost_grid(
        grid.data,
        *sides,
        along=grid.along,
        intercept=grid.has_intercept,
        standardize=grid.standardized,
        device=device,
    )


def _reach(grid: Grid, paths: Sequence[DrawnRun], position: int, own: float) -> float:
    """How far from the optimum one side must go. `own` is how far it goes with no paths."""
    offsets = [np.abs(drawable(path.theta[:, position]) - grid.optimum[position]) for path in paths]
    held = [offset[: path.held] for offset, path in zip(offsets, paths, strict=True)]
    half = np.nanmax(np.concatenate([[own * CLOSEST], *held]))
    early = np.nanmax(np.concatenate([[half], *(offset[: ESCAPE + 1] for offset in offsets)]))
    return float(min(early, 3 * half))


def thinned(grid: Grid, most: int = 2 * DEFAULT_AXIS_LENGTH) -> Grid:
    """A copy of the grid with sorted axes of at most `most` values, and with costs that can be drawn."""
    columns = spaced(np.unique(grid.w, return_index=True)[1], most)
    if grid.b is None:
        return replace(grid, w=grid.w[columns], cost=grid.cost[columns].clip(max=DRAWABLE))
    rows = spaced(np.unique(grid.b, return_index=True)[1], most)
    return replace(
        grid, w=grid.w[columns], b=grid.b[rows], cost=grid.cost[np.ix_(rows, columns)].clip(max=DRAWABLE)
    )


def levels(grid: Grid) -> Floats:
    """Edges of the contour bands. They rise by equal ratios above the floor, so its shape shows too.

    The lowest contour clears the cells around the lowest point. One narrower than a cell would break
    a thin valley into a string of false pits.
    """
    floor, top = grid.lowest_cost, float(grid.cost.max())
    row, column = np.unravel_index(grid.cost.argmin(), grid.cost.shape)
    beside = grid.cost[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].max()
    height = max(top - floor, 1e-9 * top) or 1.0
    first = np.clip(beside - floor, height * 1e-4, height / 20)
    return np.append(floor, floor + np.geomspace(first, height * (1 + 1e-6), LEVELS))


def visible(trace: DrawnRun, grid: Grid) -> int:
    """How many points of a path to draw: up to the last on the grid, and the step that leaves it."""
    inside = np.ones(len(trace.steps), bool)
    for position, values in zip(grid.along, (grid.w, grid.b), strict=False):
        ends = np.asarray(values)[[0, -1]]
        inside &= (trace.theta[:, position] >= ends[0]) & (trace.theta[:, position] <= ends[1])
    return min(int(np.flatnonzero(inside).max(initial=-1)) + 2, len(inside))


def cost_window(
    traces: Sequence[DrawnRun], base: float = 0.0, least: float | None = None
) -> tuple[Window, bool]:
    """The range of cost less `base` to show, with `least` in it, and whether to show it by ratio.

    A diverging run leaves by the top, and squashes no other. Rounding noise stays below the bottom.
    """
    held = np.concatenate([trace.cost[: trace.held] for trace in traces])
    every = np.concatenate([*(trace.cost for trace in traces), [] if least is None else [least]])
    every, held = (values[np.abs(values) < DRAWABLE] for values in (every, held))
    if not len(held):
        return (0.0, 1.0), False
    size = np.abs(held).max()
    with np.errstate(all="ignore"):
        fall = np.nan_to_num(abs((held.max() - base) / (every.min() - base)))
    headroom = np.clip(fall**0.3, 4, 100) if len(traces) > 1 else 1e6
    early = drawable(traces[0].cost[: DIVERGING_STEPS + 1 if len(traces) == 1 else 0])
    high = min(every.max(), np.nanmax(np.append(early, held.max() + size * headroom))) - base
    if every.min() < 0 or high <= size * NOISE:  # a cost of the user's own may be negative
        return window(np.array([0.0 if base else every.min(), max(high, base)])), False
    low = max(every.min() - base, (size or high) * NOISE)
    room = max(high**0.04 / low**0.04, 1.05)
    return (float(low if low > every.min() - base else low / room), float(high * room)), bool(high > 10 * low)
