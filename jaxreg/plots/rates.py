"""A whole sweep at a glance: steps needed against rate, and the map of rate against another setting."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm

from jaxreg.arrays import Floats
from jaxreg.core.optimizers import RATE
from jaxreg.display import format_count
from jaxreg.errors import InputError
from jaxreg.plots.framing import DRAWABLE, drawable, window
from jaxreg.plots.plot_data import PlotData
from jaxreg.plots.slices import SweepSlices, format_value, get_axis_label, get_short_label, get_symbol
from jaxreg.plots.style import (
    COLOURS,
    GREY,
    INK,
    LOG_SCALE,
    RED,
    STAR,
    colour_bar,
    legend,
    rule,
    style_axes,
)
from jaxreg.plots.ticks import brief, plain_ticks
from jaxreg.plots.traces import spaced

DOTTED = 60  # runs; more are a plain line
MOST = 4096  # runs drawn as points or as a line
MARKERS = dict(zip(COLOURS, "so^PvDX", strict=True))
LETTER = 0.017  # its width, as a share of a panel's
DIVERGED = "#f3d9c7"
MAX_TICKS = 12  # labelled rows of a map


class Measure(NamedTuple):
    """What the settings are compared by. Each array is (settings,), with NaN where there is no value."""

    title: str
    quantity: str
    means: Floats
    errors: Floats


def list_map_axes(slices: SweepSlices) -> list[str]:
    """Return the settings that a map can draw against the rate."""
    return [name for name in slices.columns if name != RATE] if RATE in slices.columns else []


def draw_rates(plot_data: PlotData, axes: Axes) -> None:
    sweep, slices = plot_data.sweep, plot_data.slices
    best, line, by_rate = slices.best, slices.line, slices.line_name == RATE
    shown = line[np.isin(line, spaced(line, MOST)) | (line == best)]
    column = slices.all_columns[slices.line_name]
    values, measure = column.astype(float), _compute_measure(slices)
    x, y, statuses = values[shown], measure.means[shown], slices.statuses[shown]
    critical = _find_shared_limit(slices, sweep.critical_rate, shown) if by_rate else None
    mean_square = _find_shared_limit(slices, sweep.mean_square_critical_rate, shown) if by_rate else None

    span = _log_limits(x, critical or mean_square) if by_rate else window(x)
    if critical and critical > span[0]:  # room to name the stretch beyond it
        span = span[0], max(span[1], min(critical**1.24 / span[0] ** 0.24, DRAWABLE))
    axes.set(xscale="log" if by_rate else "linear", xlim=span)
    budget = float(max(sweep.steps, 1)) if measure.quantity == "steps needed" else None
    _scale_heights(axes, np.append(y[np.isfinite(y)], budget or []))
    axes.plot(x, y, color=GREY, lw=1, zorder=2)
    _draw_markers(axes, x, y, statuses, _regions(axes, x, statuses, span, by_rate, critical))
    if slices.replicates.has_several_seeds:
        errors = measure.errors[shown]
        axes.errorbar(x, y, errors, ls="", color=INK, lw=1, capsize=2.5, zorder=3, label="± standard error")
    if budget:
        axes.axhline(budget, color=INK, lw=0.9, ls=":", label=f"{format_count(sweep.steps, 'step')} taken")
    for name, limit in ("critical", critical), ("mean-square limit", mean_square):
        if limit:
            axes.axvline(limit, color=RED, lw=1.3, ls="--", label=f"{name}, {brief(limit, 4)}")
    if by_rate and (safe := sweep.recommended_rate) and span[0] <= safe <= span[1]:
        axes.axvline(safe, ymax=0.92, color=INK, lw=1.1, ls="-.", label=f"recommended, {brief(safe, 4)}")
    if best is not None:
        label = f"best, {format_value(column[best])}"
        axes.plot(values[best], measure.means[best], label=label, **STAR)

    notes = plot_data.slice_notes
    if off_scale := set(statuses[np.isnan(y)].tolist()):
        notes.append(f"along the top: {' or '.join(sorted(off_scale))}")
    title = f"{measure.title} against {get_short_label(slices.line_name)}"
    style_axes(axes, title, get_axis_label(slices.line_name), measure.quantity, "; ".join(notes))
    rule(axes)
    if column.dtype == bool:
        axes.set_xticks([0, 1], ["False", "True"])
    legend(axes, 2)


def _scale_heights(axes: Axes, heights: Floats) -> None:
    if len(heights) and 0 < 4 * heights.min() < heights.max():
        low, high = _log_limits(heights)
        axes.set(yscale="log", ylim=(low, high * (high / low) ** 0.16))
    elif len(heights):
        axes.set(ylim=window(heights, margin=0.22))


def _draw_markers(axes: Axes, x: Floats, y: Floats, statuses: Any, labelled: set[str]) -> None:
    """Mark each point by its status. Statuses in `labelled` are named on the panel, not in the legend."""
    for status in sorted(set(statuses), key=list(COLOURS).index):
        mask = statuses == status
        style: dict[str, Any] = {"color": COLOURS[status], "marker": MARKERS[status], "ls": "", "mew": 0}
        style["ms"] = 6 if len(x) <= DOTTED else 3.5
        axes.plot(x[mask], y[mask], label=None if status in labelled else status, **style)
        # A run with no value to plot is drawn along the top.
        missing = x[mask & np.isnan(y)]
        axes.plot(missing, np.full_like(missing, 0.9), transform=axes.get_xaxis_transform(), **style)


def draw_momentum(plot_data: PlotData, axes: Axes) -> None:
    if "momentum" not in list_map_axes(plot_data.slices):
        raise InputError("The map needs several rates and several momenta: pass momentum=values[:, None].")
    _draw_map(plot_data.slices, "momentum", axes)


def draw_map(plot_data: PlotData, axes: Axes) -> None:
    if not (names := list_map_axes(plot_data.slices)):
        raise InputError(
            "The map needs several rates, and several values of another setting than l2 or seed."
        )
    _draw_map(plot_data.slices, names[0], axes)


def _draw_map(slices: SweepSlices, name: str, axes: Axes) -> None:
    """Colour the slice through the best setting along the rate and `name`."""
    shown, measure, best = slices.find_slice(RATE, name), _compute_measure(slices), slices.best
    levels, level_indices = np.unique(slices.columns[name], return_inverse=True)
    # Other settings are often spaced by ratio and include 0, so their values get equally spaced rows.
    all_y = slices.columns[name] if name == "momentum" else level_indices.astype(float)
    rates, y, heights = slices.columns[RATE][shown], all_y[shown], measure.means[shown]
    diverged, known = slices.statuses[shown] == "diverged", heights[np.isfinite(heights)]
    style: dict[str, Any] = {"cmap": "viridis_r", "rasterized": True}
    if len(known) and known.min() > 0:
        style["norm"] = LogNorm(*_log_limits(known, room=0))

    axes.set_xscale("log")
    colours = _draw_cells(axes, rates, y, heights, diverged, style)
    if diverged.any():
        label = "diverged with a seed" if slices.replicates.has_several_seeds else "diverged"
        axes.plot([], [], "s", color=DIVERGED, ms=9, label=label)
    order, sweep = shown[spaced(y.argsort(), MOST)], slices.sweep
    for label, limit in (
        ("critical rate", sweep.critical_rate),
        ("mean-square limit", sweep.mean_square_critical_rate),
    ):
        if limit is not None:
            axes.plot(
                _get_limits(slices, limit)[order], all_y[order], color=RED, lw=1.5, ls="--", label=label
            )
    if best is not None:
        rate, value = slices.columns[RATE][best], slices.columns[name][best]
        label = f"best, α = {brief(rate, 3)}, {get_symbol(name)} = {format_value(value, 3)}"
        axes.plot(rate, all_y[best], label=label, clip_on=False, **STAR)
    notes = [slices.describe_coverage(shown), *slices.describe_slice(shown, RATE, name)]
    if np.isnan(heights[~diverged]).any():
        notes.append("a blank cell has not converged")
    title = f"{measure.title} by rate and {get_short_label(name)}"
    style_axes(axes, title, get_axis_label(RATE), get_axis_label(name), "; ".join(notes))
    plain_ticks(axes.xaxis, axes.yaxis)
    if name == "momentum":
        axes.set_ylim(*np.clip(axes.get_ylim(), -0.02, 1.02))
    else:
        ticks = spaced(np.arange(len(levels)), MAX_TICKS)
        axes.set_yticks(ticks, list(map(format_value, levels[ticks].tolist())))
    legend(axes, 2)
    if len(known):
        label = measure.quantity + LOG_SCALE if "norm" in style else measure.quantity
        plain_ticks(colour_bar(axes, colours, label).ax.yaxis)


def _draw_cells(
    axes: Axes, x: Floats, y: Floats, heights: Floats, diverged: Any, style: dict[str, Any]
) -> Any:
    """Draw a mesh if the points fill one exactly, and otherwise a marker for each. Return the artist."""
    (xs, columns), (ys, rows) = (np.unique(values, return_inverse=True) for values in (x, y))
    if not len(xs) * len(ys) == len(np.unique(rows * len(xs) + columns)) == len(x):
        colours = axes.scatter(x[~diverged], y[~diverged], c=heights[~diverged], **style)
        axes.plot(x[diverged], y[diverged], "s", color=DIVERGED, rasterized=True)
        axes.set(xlim=_log_limits(x), ylim=window(y))
        return colours
    table, failed = np.full((2, len(ys), len(xs)), np.nan)
    table[rows, columns], failed[rows[diverged], columns[diverged]] = heights, 1
    edges = _edges(xs, log_scale=True), _edges(ys, log_scale=False)
    mesh = axes.pcolormesh(*edges, table, **style)
    axes.pcolormesh(*edges, failed, cmap=ListedColormap([DIVERGED]), rasterized=True)
    axes.set(xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]])
    return mesh


def _compute_measure(slices: SweepSlices) -> Measure:
    """Choose the steps needed, unless there is no theory for them and few runs converged."""
    sweep = slices.sweep
    needed = drawable(sweep.steps_needed)
    if sweep.is_full_batch_sgd or np.isfinite(needed).sum() > np.isnan(sweep.steps_needed).sum():
        return Measure("Steps needed", "steps needed", *slices.compute_means(needed))
    cost = np.where(sweep.status == "diverged", np.nan, drawable(sweep.cost))
    return Measure(
        "Final cost", f"cost J after {format_count(sweep.steps, 'step')}", *slices.compute_means(cost)
    )


def _get_limits(slices: SweepSlices, limit: Any) -> Floats:
    """Return each setting's value of `limit`, which broadcasts to the sweep's shape."""
    return np.asarray(np.broadcast_to(limit, slices.sweep.cost.shape).ravel()[slices.replicates.first_runs])


def _find_shared_limit(slices: SweepSlices, limit: Any, settings: Any) -> float | None:
    """Return the stability limit, if `settings` share a finite one."""
    if limit is None:
        return None
    rates = _get_limits(slices, limit)[settings]
    return float(rates[0]) if np.isfinite(rates[0]) and (rates == rates[0]).all() else None


def _log_limits(values: Floats, also: float | None = None, room: float = 0.05) -> tuple[float, float]:
    """Limits for a logarithmic axis."""
    powers = np.log10(np.append(values, also or [])).clip(-200, 200)
    low, high = window(powers, margin=room) if np.ptp(powers) > 1e-9 else (powers[0] - 0.5, powers[0] + 0.5)
    return 10.0**low, 10.0**high


def _edges(centres: Floats, log_scale: bool) -> Floats:
    values = np.log(centres) if log_scale else centres
    padded = np.pad(values, 1, mode="reflect", reflect_type="odd")
    edges: Floats = (padded[1:] + padded[:-1]) / 2
    return np.exp(edges.clip(np.log(1 / DRAWABLE), np.log(DRAWABLE))) if log_scale else edges


def _regions(
    axes: Axes, x: Floats, statuses: Any, span: tuple[float, float], log_scale: bool, critical: float | None
) -> set[str]:
    """Tints the stretch of each status, and returns those that had room for their names.

    The stretch of diverged runs begins at the critical rate itself.
    """
    changes = np.flatnonzero(statuses[1:] != statuses[:-1])
    if len(changes) > 12:  # noisy runs have no regions
        return set()
    borders = _edges(x, log_scale)[changes + 1]
    if critical:
        borders[statuses[changes + 1] == "diverged"] = critical
    ends = np.array([span[0], *borders, span[1]])
    if critical and statuses[-1] != "diverged":
        ends[-1] = critical
    if critical and statuses[0] == "diverged":
        ends[0] = critical
    scaled, whole = (np.log(values) if log_scale else np.array(values) for values in (ends, span))
    shares, named = (scaled - whole[0]) / np.ptp(whole), set()
    for k, status in enumerate(statuses[[0, *changes + 1]].tolist()):
        axes.axvspan(ends[k], ends[k + 1], color=COLOURS[status], alpha=0.1, lw=0, zorder=0)
        if shares[k + 1] - shares[k] > LETTER * len(status):
            look: dict[str, Any] = {"ha": "center", "va": "top", "fontsize": 9, "color": INK}
            axes.text(shares[k : k + 2].mean(), 0.985, status, transform=axes.transAxes, **look)
            named.add(status)
    return named
