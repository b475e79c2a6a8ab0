"""The cost against the step."""

from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from jaxreg.arrays import Floats
from jaxreg.display import format_count
from jaxreg.plots.framing import Window, cost_window
from jaxreg.plots.plot_data import PlotData
from jaxreg.plots.style import COLOURS, GREY, INK, ORANGE, legend, rule, style_axes
from jaxreg.plots.ticks import EVEN_STEPS, brief, step_ticks
from jaxreg.plots.traces import DrawnRun
from jaxreg.regression.fit_result import Fit
from jaxreg.regression.sweep import Sweep

OSCILLATIONS = 20  # rises of a cost, beyond which its curve would be a blot
DASHES = ((0, (5, 2)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)), (0, (9, 3)), (0, (1, 3)))


class CostAxis(NamedTuple):
    label: str
    base: float
    window: Window
    log_scale: bool

    def heights(self, cost: Floats) -> Floats:
        """The costs as drawn. They are clipped far outside the panel, so that a line keeps its slope."""
        low, high = self.window
        return (cost - self.base).clip(
            low / 1e3 if self.log_scale else 2 * low - high, high + 1e6 * (high - low)
        )


def cost_axis(plot_data: PlotData) -> CostAxis:
    """Chooses the vertical axis: J for one run, as in the course, and J less its minimum for a sweep.

    On a plot of J itself, a run that stalls in the valley looks the same as one that has arrived.
    """
    descent, traces = plot_data.descent, plot_data.traces
    if not isinstance(descent, Sweep) and not plot_data.has_own_cost:
        return CostAxis("cost J", 0.0, *cost_window(traces, least=plot_data.optimum.cost))
    if not (isinstance(descent, Sweep) and descent.is_full_batch_sgd):
        return CostAxis("cost J", 0.0, *cost_window(traces))
    least = plot_data.optimum.cost
    return CostAxis(f"cost J above its least of {brief(least, 4)}", least, *cost_window(traces, base=least))


def draw_cost(plot_data: PlotData, axes: Axes) -> None:
    descent, traces, side = plot_data.descent, plot_data.traces, cost_axis(plot_data)
    last = max(float(trace.steps[-1]) for trace in traces)
    if side.log_scale:
        axes.set_yscale("log")
    if last > EVEN_STEPS:
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
    rule(axes)
    axes.set_xticks(*step_ticks(last))
    axes.minorticks_off()
    axes.set(xlim=(0, max(last, 1)), ylim=side.window)

    # A colour's first curve is solid. The rest all differ, since two runs can have the same costs.
    seen, dashes = set(), cycle(DASHES)
    for trace in traces:
        own = isinstance(descent, Fit) and trace is traces[0] and trace.status != "diverged"
        colour = INK if trace.best or own else COLOURS[trace.status]
        if isinstance(descent, Fit) and trace is not traces[0]:
            colour = ORANGE  # as on the contours
        steps, heights = trace.steps, side.heights(trace.cost)
        if trace.cost_error is not None and trace.status != "diverged":
            low, high = (side.heights(trace.cost + sign * trace.cost_error) for sign in (-1, 1))
            axes.fill_between(steps, low, high, color=colour, alpha=0.15, lw=0, zorder=1.5)
        if _oscillates(trace, side):
            axes.plot(steps, heights, color=colour, lw=0.6, alpha=0.2, zorder=1.6)
            steps, heights = _running_median(steps, heights)
        axes.plot(
            steps,
            heights,
            color=colour,
            ls=next(dashes) if colour in seen else "-",
            lw=2.4 if trace.best else 1.7,
            marker="o" if trace.steps[-1] <= 30 else "",
            ms=4,
            zorder=3 if trace.best else 1.8 if trace.status == "diverged" else 2,
            label=trace.label,
        )
        seen.add(colour)

    if isinstance(descent, Fit) and not plot_data.has_own_cost:
        axes.axhline(plot_data.optimum.cost, color=GREY, lw=0.8, label="least cost", zorder=1)
    style_axes(axes, "Cost against step", "step", side.label, "; ".join(_notes(plot_data, side)))
    legend(axes, 2)


def _notes(plot_data: PlotData, side: CostAxis) -> list[str]:
    descent, traces = plot_data.descent, plot_data.traces
    notes = [format_count(descent.steps, "step")]
    if isinstance(descent, Sweep):
        if len(traces) < len(plot_data.slices.statuses):
            noun = "setting" if plot_data.slices.replicates.has_several_seeds else "run"
            notes.append(f"{len(traces)} of {format_count(len(plot_data.slices.statuses), noun)}")
        notes += plot_data.slice_notes
        if plot_data.slices.replicates.has_several_seeds:
            notes.append("bands are ± standard error")
        if not (descent.status == "converged").any():
            notes.append("none converged")
    else:
        notes.append(descent.status)
    if any(_oscillates(trace, side) for trace in traces):
        notes.append("medians in bold")
    if traces[0].momentum and not np.ptp(descent.momentum):
        notes.append(f"momentum {brief(traces[0].momentum, 3)}")
    if descent.standardized:
        notes.append("standardised")
    if plot_data.slower_fit is not None:
        notes.append("a smaller rate for comparison")
    return notes


def _oscillates(trace: DrawnRun, side: CostAxis) -> bool:
    """Whether a stable run's cost rises again and again, as it can with momentum or mini-batches."""
    if trace.status == "diverged":
        return False
    heights = side.heights(trace.cost).clip(*side.window)
    return bool((np.diff(heights) > 0.01 * np.abs(heights[:-1])).sum() > OSCILLATIONS)


def _running_median(steps: Floats, heights: Floats) -> tuple[Floats, Floats]:
    """Smooths a curve, over a window that grows with the step. A curve that only falls is unchanged."""
    last = len(steps) - 1
    kept = np.unique(np.geomspace(1, last + 1, 60).round().astype(int) - 1)
    halves = np.minimum(kept // 2, last - kept)
    return steps[kept], np.array(
        [np.median(heights[k - half : k + half + 1]) for k, half in zip(kept, halves, strict=True)]
    )
