"""Training and held-out cost, against λ and against the step."""

import numpy as np
from matplotlib.axes import Axes

from jaxreg.arrays import Floats
from jaxreg.display import format_count
from jaxreg.errors import InputError
from jaxreg.plots.framing import drawable
from jaxreg.plots.plot_data import PlotData
from jaxreg.plots.style import BLUE, RED, STAR, legend, rule, style_axes
from jaxreg.plots.ticks import EVEN_STEPS, brief, step_ticks
from jaxreg.regression.model import Model
from jaxreg.regression.sweep import Sweep

DOTTED = 30  # points; more are a plain line
NO_VALIDATION = "This panel shows held-out cost. Draw it from a result with validation or folds."


def draw_l2(plot_data: PlotData, axes: Axes) -> None:
    """Draws the training and held-out cost against λ. A sweep shows each λ's best run."""
    result = plot_data.result
    if not isinstance(result, Model | Sweep) or result.validation_cost is None:
        raise InputError(NO_VALIDATION)
    l2, training, held_out = result.validation_curve()
    if not len(l2):
        style_axes(axes, "Cost against λ", "λ", "cost J, without the penalty", "every run diverged")
        return
    if l2.max() > 0 and l2.min() == 0:  # zero has no logarithm, so the axis is even below the next λ
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(l2[l2 > 0].min())), linscale=0.5)
        axes.xaxis.set_major_formatter(lambda value, _: brief(value, 3))
    elif l2.max() > 0:
        axes.set_xscale("log")
    best = _curves(axes, l2, training, held_out)
    style_axes(
        axes, "Cost against λ", "λ", "cost J, without the penalty", f"least at λ = {brief(l2[best], 4)}"
    )
    rule(axes)
    legend(axes)


def draw_held_out(plot_data: PlotData, axes: Axes) -> None:
    """Draws both costs against the step, for a fit or for a sweep's best setting, over its seeds."""
    descent = plot_data.descent
    if isinstance(descent, Sweep):
        replicates = plot_data.slices.replicates
        history = descent.select(
            replicates.find_runs(replicates.setting_indices[plot_data.paths[0].run])
        ).history
    else:
        history = descent.history
    if history.validation_cost is None:
        raise InputError(NO_VALIDATION)
    if descent.steps > EVEN_STEPS:
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
    with np.errstate(over="ignore"):
        means = [np.atleast_2d(cost).mean(axis=0) for cost in (history.cost, history.validation_cost)]
    best = _curves(axes, history.steps, *means)
    rule(axes)
    axes.set_xticks(*step_ticks(float(descent.steps)))
    axes.minorticks_off()
    axes.set_xlim(0, max(float(descent.steps), 1))
    note = f"{plot_data.paths[0].setting}; least after {format_count(history.steps[best], 'step')}"
    style_axes(
        axes, "Held-out cost against step", "step", "cost J", "; ".join([note, *plot_data.slice_notes])
    )
    legend(axes)


def _curves(axes: Axes, x: Floats, training: Floats, held_out: Floats) -> int:
    """Draws both curves, and returns the position of the least held-out cost."""
    best, marker = int(held_out.argmin()), "o" if len(x) <= DOTTED else ""
    both = drawable(np.array([training, held_out]))
    if 0 < 10 * both.min() < both.max():
        axes.set_yscale("log")
    for heights, colour, label in zip(both, (BLUE, RED), ("training", "held out"), strict=True):
        axes.plot(x, heights, color=colour, lw=1.8, marker=marker, ms=4, label=label)
    axes.plot(x[best], both[1, best], label="least held-out cost", clip_on=False, **STAR)
    return best
