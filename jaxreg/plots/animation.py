"""A run of descent as an animated GIF: the model on the data, beside its path on the contours."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
lazy from PIL import Image

from jaxreg.arrays import Floats
from jaxreg.display import format_count
from jaxreg.errors import InputError
from jaxreg.plots.curves import cost_axis
from jaxreg.plots.framing import ESCAPE, drawable, window
from jaxreg.plots.line import error_strokes, line_points, predictions
from jaxreg.plots.plot_data import PlotData
from jaxreg.plots.results import draw_scene, usual_panels
from jaxreg.plots.sheet import Sheet
from jaxreg.plots.style import INK, ORANGE
from jaxreg.plots.ticks import brief
from jaxreg.plots.traces import early_then_sparse
from jaxreg.regression.fit import DIVERGING_STEPS
from jaxreg.regression.fit_result import Fit
from jaxreg.writing import PathLike, atomic_write

FRAMES = 60
MILLISECONDS, PAUSE = 160, 1500  # for each frame, and for the first and the last
DOTS_PER_INCH = 90
FAR = 1e4  # heights of the panel beyond which a line is clipped, since the renderer cannot reach it

type Update = Callable[
    [int], list[Artist]
]  # moves a panel's artists to a point of the history, and returns them


def animate(fit: Fit, path: PathLike) -> None:
    """Writes a GIF of a run: the line moves over the data as the run moves over the contours.

    With a penalty or a loss of your own, the cost curve takes the place of the contours. A standardised
    fit that converges at once is shown at a smaller rate, which the animation names.

    Args:
        fit: The run, from `jaxreg.fit` or a sweep's `best_model`.
        path: The file to write. Its name must end with .gif.
    """
    if not isinstance(fit, Fit):
        raise InputError(f"An animation follows one run, so it needs a Fit, not {type(fit).__name__}.")
    if Path(path).suffix.lower() != ".gif":
        raise InputError(f"An animation is a GIF, so {path} needs the ending .gif.")
    plot_data, note = PlotData(fit), ""
    if plot_data.slower_fit is not None:
        plot_data, note = PlotData(plot_data.slower_fit), f", slowed from {brief(fit.learning_rate, 3)}"
    usual, run = usual_panels(plot_data), plot_data.traces[0]
    panels = usual[0], usual[2] if plot_data.has_landscape else "cost"
    figure = draw_scene(plot_data, panels, Sheet(dpi=DOTS_PER_INCH))
    left, right = figure.axes[:2]
    updates, caption = (
        (_model(plot_data, left, panels[0]), _path(plot_data, right, panels[1])),
        left.texts[-1],
    )
    caption.set(color=INK, fontsize=9.5)

    def moved(point: int) -> list[Artist]:
        cost = brief(run.cost[point], 6)
        caption.set_text(f"{run.setting}{note}; step {format_count(run.steps[point])}; J = {cost}")
        return [caption, *(artist for update in updates for artist in update(point))]

    # The panels are drawn once, and each frame adds only what moves.
    canvas: Any = FigureCanvasAgg(figure)
    for artist in moved(0):
        artist.set_animated(True)
    canvas.draw()
    background, frames = canvas.copy_from_bbox(figure.bbox), []
    for point in _frame_points(run.steps, run.status == "diverged"):
        canvas.restore_region(background)
        for artist in moved(point):
            figure.draw_artist(artist)
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    durations = [PAUSE if k in (0, len(frames) - 1) else MILLISECONDS for k in range(len(frames))]
    with atomic_write(path, [plot_data.data.origin.path]) as file:
        frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)


def _frame_points(steps: Floats, diverged: bool) -> list[int]:
    """The positions in a history to show: every early step, and then steps spaced by ratio."""
    if diverged or len(steps) <= FRAMES:
        return list(range(min(len(steps), DIVERGING_STEPS + 1 if diverged else FRAMES)))
    return [int(point) for point in early_then_sparse(steps, FRAMES // 3, FRAMES - FRAMES // 3)]


def _model(plot_data: PlotData, axes: Axes, panel: str) -> Update:
    """Moves the line and its errors. With several features, it moves each row's prediction instead."""
    (X, y), theta = plot_data.sample, plot_data.traces[0].theta
    lines, ends = {line.get_label(): line for line in axes.lines}, line_points(plot_data)[1]

    def predicted(point: int, rows: Floats) -> Floats:
        return predictions(replace(plot_data.model, theta=theta[point], centred_theta=None), rows)

    early = np.concatenate([predicted(point, X) for point in range(min(len(theta), ESCAPE))])
    low, high = window(y if plot_data.has_intercept else np.append(y, 0.0), early, stretch=2)
    axes.set_ylim(low, high)
    far = low - FAR * (high - low), high + FAR * (high - low)

    def update(point: int) -> list[Artist]:
        fitted = predicted(point, X).clip(*far)
        lines["errors"].set_ydata(error_strokes(y, fitted))
        if panel == "predicted":
            lines["rows"].set_ydata(fitted)
            return [lines["errors"], lines["rows"]]
        lines["model"].set_ydata(predicted(point, ends).clip(*far))
        return [lines["errors"], lines["rows"], lines["model"]]

    return update


def _path(plot_data: PlotData, axes: Axes, panel: str) -> Update:
    """Moves a dot along the run. On the contours or the parabola, the path grows behind it."""
    run = plot_data.traces[0]
    path = next(line for line in axes.lines if line.get_label() == run.label)
    (dot,) = axes.plot([], [], "o", ms=9, mfc=ORANGE, mec=INK, zorder=9)
    x, y = (
        (run.steps, drawable(cost_axis(plot_data).heights(run.cost))) if panel == "cost" else path.get_data()
    )
    x, y = np.asarray(x), np.asarray(y)

    def update(point: int) -> list[Artist]:
        dot.set_data(x[point : point + 1], y[point : point + 1])
        if panel == "cost":
            return [dot]
        path.set_data(x[: point + 1], y[: point + 1])
        return [path, dot]

    return update
