"""The cost over the parameters: its parabola, its contours and its bowl, with the paths of descent."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, PowerNorm

from jaxreg.arrays import Floats
from jaxreg.errors import InputError
from jaxreg.plots.framing import drawable, is_surface, levels, thinned, visible, window
from jaxreg.plots.plot_data import PlotData, parameter_label
from jaxreg.plots.style import (
    BLUE,
    DEPTHS,
    FAINT,
    GREY,
    INK,
    ORANGE,
    RED,
    STAR,
    colour_bar,
    legend,
    rule,
    style_axes,
)
from jaxreg.plots.ticks import brief, labels, plain_ticks
from jaxreg.plots.traces import DrawnRun
from jaxreg.regression.grid import Grid

MESH = 36  # lines each way on the bowl
TANGLE = 12  # times that a path crosses its own width, from which its strokes merge
START: dict[str, Any] = {
    "marker": "o",
    "ms": 7,
    "mfc": "white",
    "mec": INK,
    "mew": 1.4,
    "ls": "",
    "zorder": 7,
}
END: dict[str, Any] = START | {"marker": "s", "ms": 6}


def draw_parabola(plot_data: PlotData, axes: Axes) -> None:
    grid = plot_data.parabola
    side = int(grid.b is not None and len(grid.b) > 1)
    x, cost = np.asarray((grid.w, grid.b)[side]), grid.cost.ravel()
    axes.plot(x, cost, color=BLUE, lw=2, marker="o" if len(x) <= 30 else "", ms=4, label="cost")
    axes.set(xlim=window(x, margin=0.02), ylim=window(np.append(cost, 0.0)))
    notes = [] if grid.has_intercept else ["lines through the origin, b = 0"]
    if grid.b is None:
        own = grid.has_intercept == plot_data.has_intercept
        name = "optimum" if own else "optimum through the origin"
        axes.plot(grid.optimum[grid.along[0]], plot_data.least_cost(grid), label=name, **STAR)
        if own and len(grid.optimum) == 1:  # in a slice, a run's cost is not on the curve
            _paths(axes, plot_data.paths, grid, lambda trace: (trace.theta[:, 0], trace.cost))
    else:
        held = np.asarray((grid.b, grid.w)[side])[0]
        notes.append(f"{_letter(grid, 1 - side)} is held at {brief(held, 6)}")
    notes += _held(grid)
    style_axes(
        axes,
        f"The parabola J({_letter(grid, side)})",
        parameter_label(grid, side),
        "cost J",
        "; ".join(notes),
    )
    rule(axes)
    legend(axes, 2)


def draw_contours(plot_data: PlotData, axes: Axes) -> None:
    _contours(axes, "Contours of the cost", _surface(plot_data), plot_data.paths, plot_data.slice_notes)


def draw_standardized(plot_data: PlotData, axes: Axes) -> None:
    """Draws the contours over the standardised parameters, with one scale on both axes."""
    _surface(plot_data)
    _contours(
        axes,
        "Contours after standardising",
        plot_data.scaled_grid,
        plot_data.scaled_paths,
        plot_data.slice_notes,
    )
    axes.set_aspect("equal", anchor="N")


def _contours(axes: Axes, title: str, grid: Grid, paths: Sequence[DrawnRun], slice_notes: list[str]) -> None:
    w, b, edges = grid.w, np.asarray(grid.b), levels(grid)
    bands = axes.contourf(w, b, grid.cost, edges, cmap=DEPTHS, norm=BoundaryNorm(edges, DEPTHS.N))
    axes.contour(w, b, grid.cost, edges[1:], colors=BLUE, linewidths=0.5, alpha=0.6)
    axes.plot(*grid.optimum[list(grid.along)], label="optimum", **STAR)
    _paths(axes, paths, grid, lambda trace: trace.theta.T[list(grid.along)])
    axes.set(xlim=w[[0, -1]], ylim=b[[0, -1]])
    notes = _held(grid)
    if notes and paths:
        notes.append("paths are projected")
    notes += slice_notes
    style_axes(axes, title, parameter_label(grid, 0), parameter_label(grid, 1), "; ".join(notes))
    plain_ticks(axes.xaxis, axes.yaxis)
    legend(axes, 2)

    bar = colour_bar(axes, bands, "cost J (log scale above its least)")
    bar.set_ticks(edges[::2].tolist(), labels=labels(edges[::2], error=0.2, digits=3, width=7))
    bar.minorticks_off()


def draw_bowl(plot_data: PlotData, axes: Any) -> None:
    grid = thinned(_surface(plot_data), MESH)
    w, b = np.meshgrid(grid.w, np.asarray(grid.b))
    axes.computed_zorder = False  # or the surface hides the path that lies on it
    look: dict[str, Any] = {"cmap": DEPTHS, "norm": PowerNorm(0.4), "edgecolor": (BLUE, 0.35), "lw": 0.3}
    axes.plot_surface(w, b, grid.cost, rstride=1, cstride=1, **look)
    top = window(np.append(grid.cost, 0.0), margin=0)[1]
    axes.set(xlim=w[0, [0, -1]], ylim=b[[0, -1], 0], zlim=(0, top))
    axes.plot(
        *grid.optimum[list(grid.along), None],
        [plot_data.optimum.cost],
        label="optimum",
        axlim_clip=True,
        **STAR,
    )
    if not _held(grid):
        sides = list(grid.along)
        _paths(
            axes, plot_data.paths, grid, lambda trace: (*trace.theta.T[sides], trace.cost), axlim_clip=True
        )
    # From the end of the valley, both of its walls show.
    rises_together = grid.cost[0, 0] + grid.cost[-1, -1] >= grid.cost[0, -1] + grid.cost[-1, 0]
    axes.view_init(elev=30, azim=-62 if rises_together else -118)
    axes.set_box_aspect((1, 1, 0.75), zoom=0.97)

    names = parameter_label(grid, 0, short=True), parameter_label(grid, 1, short=True)
    style_axes(axes, f"The bowl J({_letter(grid, 0)}, {_letter(grid, 1)})", *names, "; ".join(_held(grid)))
    axes.set_zlabel("J", fontsize=10, color=INK, labelpad=8)
    axes.yaxis.labelpad = 10
    plain_ticks(axes.xaxis, axes.yaxis, axes.zaxis, most=4, width=6)
    axes.tick_params(labelsize=8, pad=1)
    axes.yaxis.set_tick_params(pad=4)
    axes.zaxis.set_tick_params(pad=6)
    axes.grid(False)
    axes.set_anchor("NW")
    for axis in axes.xaxis, axes.yaxis, axes.zaxis:
        axis.set_pane_color(FAINT, 0.35)
        axis.line.set_color(GREY)
    legend(axes, 2)


def _surface(plot_data: PlotData) -> Grid:
    if not is_surface(plot_data.grid):
        raise InputError("The cost varies along only one parameter here. Draw the panel 'parabola'.")
    return plot_data.grid


def _letter(grid: Grid, side: int) -> str:
    return parameter_label(grid, side).split(",")[0]


def _held(grid: Grid) -> list[str]:
    """The note that says so, if the grid is a slice through more parameters."""
    return ["other parameters at the optimum"] if len(grid.optimum) > len(grid.along) else []


def _paths(
    axes: Axes,
    traces: Sequence[DrawnRun],
    grid: Grid,
    coordinates: Callable[[DrawnRun], Iterable[Floats]],
    **keywords: Any,
) -> None:
    """Draws the paths. The second is lighter and thicker than the first, so they differ in more than hue."""
    for order, trace in enumerate(traces):
        points = np.array([drawable(values[: visible(trace, grid)]) for values in coordinates(trace)])
        if not order:
            axes.plot(*points[:, :1], label="start", **START, **keywords)
        if not order and trace.status not in ("converged", "diverged"):
            axes.plot(*points[:, -1:], label="end", **END, **keywords)
        colour = ORANGE if order else RED if trace.status == "diverged" else INK
        strokes = (colour, 0.2 if is_tangled(points[0]) else 1.0)
        look: dict[str, Any] = {"marker": "o", "ms": 4 if order else 3, "mew": 0, "lw": 1.8 if order else 0.8}
        axes.plot(
            *points, color=strokes, mfc=(colour, 1.0), label=trace.label, zorder=5 - order, **look, **keywords
        )


def is_tangled(x: Floats) -> bool:
    """Whether a path zigzags so much that its strokes, at full strength, would be one blot."""
    x = x[np.isfinite(x)]
    return len(x) > TANGLE and bool(np.abs(np.diff(x)).sum() > TANGLE * np.ptp(x))
