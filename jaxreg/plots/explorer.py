"""The values behind the page's charts. The script looks each cost up here, and never computes one."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxreg.arrays import Floats
from jaxreg.display import escape_control_characters, format_count
from jaxreg.plots.curves import cost_axis
from jaxreg.plots.framing import ESCAPE, drawable, levels, thinned, visible
from jaxreg.plots.landscape import is_tangled
from jaxreg.plots.page_axes import Json, axis, axis_around, log_axis_around, rounded
from jaxreg.plots.page_rows import RowChart
from jaxreg.plots.plot_data import PlotData
from jaxreg.plots.ticks import EVEN_STEPS, brief, step_ticks
from jaxreg.plots.traces import DrawnRun, early_then_sparse
from jaxreg.regression.grid import Grid, cost_grid
from jaxreg.regression.report import Report
from jaxreg.regression.sweep import sweep

RUNS = 32  # on the slider, with the recommended rate
SIDE = 101  # values of w and of b that can be pointed at; it is odd so that the optimum is one of them
EARLY, LATE = 80, 80  # points of a run: its first steps, then others on a logarithmic scale
CANVAS = 1000  # contours are drawn on a square of this many units
LISTED = 12  # parameters whose values are shown at each step

OUTCOMES = {
    "slow": "It has not converged after {steps}.",
    "converged": "It converges within {steps}.",
    "settled": "It hovers near the optimum, as close as its mini-batches allow.",
    "stopped": "It has stopped at a fixed point of its optimizer.",
    "stalled": "It has stopped on a plateau, above a lower cost.",
    "rose": "Its cost has risen, so try a smaller rate.",
    "diverged": "It overshoots by more and more, and never converges.",
}


class Explorer:
    """The runs on the page's slider, the grid that can be pointed at, and the rows.

    With more parameters than the grid has axes, the grid is a slice through the optimum. A run does not
    stay in that slice, so its path is not drawn there: the contours under it would not be its cost.
    """

    def __init__(self, report: Report) -> None:
        self._report = report
        self._plot_data = plot_data = _with_recommended_run(report)
        self.rows, self._cost_axis = RowChart(plot_data), cost_axis(plot_data)
        self.is_slice = len(report.optimum.theta) > len(plot_data.slice)
        self.grid = self._grid()
        others = [j for j in range(len(report.optimum.theta)) if j not in self.grid.along]
        self._listed = sorted([*self.grid.along, *others][:LISTED])

    def _grid(self) -> Grid:
        """Frames every stable run and the first steps of the mildest diverging one, about the optimum."""
        plot_data = self._plot_data
        stable = [trace for trace in plot_data.traces if trace.status != "diverged"]
        diverged = [trace for trace in plot_data.traces if trace.status == "diverged"]
        frame = plot_data.grid_along(plot_data.slice, [] if self.is_slice else stable + diverged[:1])
        sides = []
        for values, position in zip((frame.w, np.asarray(frame.b)), frame.along, strict=False):
            side, best = np.linspace(values[0], values[-1], SIDE), frame.optimum[position]
            side[np.abs(side - best).argmin()] = np.clip(best, side[0], side[-1])
            sides.append(side)
        device = frame.device.split()[0]
        return thinned(
            cost_grid(frame.data, *sides, along=frame.along, intercept=frame.has_intercept, device=device)
        )

    def to_dict(self) -> Json:
        plot_data, grid, optimum = self._plot_data, self.grid, self._report.optimum
        traces, recommended = plot_data.traces, self._report.sweep.recommended_rate
        points = early_then_sparse(traces[0].steps, EARLY, LATE)
        rates = np.array([trace.rate for trace in traces])
        return {
            "rows": self.rows.to_dict(),
            "isSlice": self.is_slice,
            "w": grid.w,
            "b": grid.b,
            "cost": rounded(grid.cost.ravel(), 7),
            "directions": self.rows.R.T[list(grid.along)],
            "land": _land(grid),
            "parabola": None if grid.b is None else _parabola(plot_data.parabola),
            "names": [escape_control_characters(optimum.parameter_names[j]) for j in self._listed],
            "along": [self._listed.index(j) for j in grid.along],
            "optimum": {"theta": optimum.theta[self._listed], "cost": optimum.cost},
            "steps": traces[0].steps[points],
            "curve": self._cost_axes(),
            "rates": self._rate_axes(rates),
            "runs": [self._run(trace, points) for trace in traces],
            "opening": int(np.abs(rates - (recommended or 0)).argmin()),
        }

    def _cost_axes(self) -> Json:
        side, last = self._cost_axis, float(max(self._plot_data.sweep.steps, 1))
        across = axis("step", (0, last)) | {
            "scale": "log1p" if last > EVEN_STEPS else "linear",
            "ticks": list(zip(*step_ticks(last), strict=True)),
        }
        return {"across": across, "up": axis(side.label, side.window, side.log_scale)}

    def _rate_axes(self, rates: Floats) -> Json:
        runs = self._plot_data.sweep
        critical = runs.critical_rate if isinstance(runs.critical_rate, float) else np.inf
        needed = np.append(drawable(runs.steps_needed.ravel()), runs.steps)
        return {
            "across": log_axis_around(
                "learning rate α", np.append(rates, critical if critical < np.inf else [])
            ),
            "up": log_axis_around("steps needed", needed[np.isfinite(needed)].clip(1), margin=0.15),
            "critical": critical,
            "taken": runs.steps,
        }

    def _run(self, trace: DrawnRun, points: Any) -> Json:
        runs, status = self._plot_data.sweep, trace.status
        needed, theta = runs.steps_needed.flat[trace.run], trace.theta[points]
        outcome = OUTCOMES[status].format(steps=format_count(runs.steps, "step"))
        if status == "converged" and np.isfinite(needed):
            outcome = f"It converges in {format_count(needed, 'step')}."
        elif status == "slow" and np.isfinite(needed):
            outcome += f" It needs {format_count(needed)}."
        inside = points[points < max(visible(trace, self.grid), ESCAPE + 1)]
        swept = self._report.sweep
        marks = {"recommended": swept.recommended_rate, "best": swept.best_rate}
        return {
            "rate": trace.rate,
            "label": brief(trace.rate, 6),
            "status": status,
            "marks": [name for name, rate in marks.items() if rate == trace.rate],
            "outcome": outcome,
            "needed": needed,
            "inside": len(inside),
            "tangled": is_tangled(trace.theta[inside, self.grid.along[0]]),
            "theta": rounded(drawable(theta[:, self._listed]), 6 if self.is_slice else 10),
            "coordinates": self.rows.coordinates(theta),
            "cost": rounded(trace.cost[points], 7),
            "height": rounded(self._cost_axis.heights(trace.cost[points]), 4),
        }


def _with_recommended_run(report: Report) -> PlotData:
    """Chooses the runs for the slider. The recommended rate need not have been swept, and is then run."""
    plot_data, runs = PlotData(report, curves=RUNS - 1), report.sweep
    rates, first = [trace.rate for trace in plot_data.traces], plot_data.traces[0]
    if not runs.is_full_batch_sgd or runs.recommended_rate in (None, *rates):
        return plot_data
    extended = sweep(
        report.data,
        [*rates, runs.recommended_rate],
        runs.steps,
        start=first.theta[0],
        momentum=first.momentum,
        intercept=runs.has_intercept,
        standardize=runs.standardized,
        device=runs.device.split()[0],
    )
    return PlotData(extended, curves=RUNS)


def _weight_label(grid: Grid) -> str:
    return f"w, the weight of {grid.parameter_names[grid.along[0]]}"


def _parabola(grid: Grid) -> Json:
    across = axis(_weight_label(grid), (grid.w[0], grid.w[-1]))
    up = axis_around("cost J", np.append(grid.cost, 0.0))
    return {"across": across, "up": up, "w": grid.w, "cost": rounded(grid.cost, 5)}


def _land(grid: Grid) -> Json:
    """Describes the contour bands, from the lowest up; or the parabola, if the grid has one axis."""
    if grid.b is None:
        return _parabola(grid) | {"bands": []}
    xs, ys = (CANVAS * (side - side[0]) / np.ptp(side) for side in (grid.w, grid.b))
    shapes: Any = Figure().add_subplot().contourf(xs, CANVAS - ys, grid.cost, levels(grid)).get_paths()
    bands = [
        "".join("M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in ring) + "Z" for ring in shape.to_polygons())
        for shape in shapes
    ]
    across, up = axis(_weight_label(grid), (grid.w[0], grid.w[-1])), (grid.b[0], grid.b[-1])
    return {"across": across, "up": axis("b, the intercept", up), "bands": bands}
