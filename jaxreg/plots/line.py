"""The data with a model's line and errors, or predicted against actual."""

import numpy as np
from matplotlib.axes import Axes

from jaxreg.arrays import Floats
from jaxreg.data.dataset import Dataset
from jaxreg.data.powers import exponents
from jaxreg.display import format_count
from jaxreg.plots.framing import Window, drawable, window
from jaxreg.plots.lettering import shortened
from jaxreg.plots.plot_data import SAMPLE, PlotData
from jaxreg.plots.style import BLUE, GREY, INK, ORANGE, legend, rule, style_axes
from jaxreg.plots.ticks import brief
from jaxreg.regression.fit_result import Fit
from jaxreg.regression.model import Model

CROWD = 300  # rows; more are drawn small and faint
CURVE = 400  # points


def sample_note(data: Dataset, most: int = SAMPLE) -> str:
    drawn, rows = min(most, data.rows), data.rows
    return (
        format_count(rows, "row")
        if drawn == rows
        else f"a random {format_count(drawn)} of {format_count(rows, 'row')}"
    )


def line_points(plot_data: PlotData) -> tuple[Floats, Floats]:
    """The leading feature's values along the line, and whole rows there with the others at their means."""
    X, feature = plot_data.sample[0], plot_data.leading[0]
    span = window(X[:, feature] if plot_data.has_intercept else np.append(X[:, feature], 0.0))
    along = np.linspace(*span, 2 if plot_data.data.centred is None else CURVE)
    rows = np.tile(X.mean(axis=0), (len(along), 1))
    rows[:, feature] = along
    return along, rows[:, exponents(plot_data.data.inputs) == 1]


def draw_line(plot_data: PlotData, axes: Axes) -> None:
    """Draws the rows and the model against the leading feature."""
    (X, y), feature = plot_data.sample, plot_data.leading[0]
    x, (along, ends) = X[:, feature], line_points(plot_data)
    span, curved = (along[0], along[-1]), plot_data.data.centred is not None
    fitted = predictions(plot_data.model, X)
    _rows(axes, x, y, fitted)
    axes.plot(along, predictions(plot_data.model, ends), color=INK, lw=1.8, label="model", zorder=4)
    unfinished = isinstance(plot_data.model, Fit) and plot_data.model.status != "converged"
    if unfinished and not plot_data.has_own_cost:
        axes.plot(
            along,
            predictions(plot_data.optimum, ends),
            color=GREY,
            lw=1.2,
            ls="--",
            label="optimum",
            zorder=3,
        )
    axes.set(xlim=span, ylim=_heights(y if plot_data.has_intercept else np.append(y, 0.0), fitted))
    names = shortened(plot_data.data.features[feature]), shortened(plot_data.data.target)
    _finish(plot_data, axes, f"The {'curve' if curved else 'line'} and its errors", *names, fitted)


def draw_predicted(plot_data: PlotData, axes: Axes) -> None:
    X, y = plot_data.sample
    fitted, span = predictions(plot_data.model, X), window(y)
    _rows(axes, y, fitted, y)
    axes.plot(span, span, color=INK, lw=1.4, label="predicted = actual", zorder=4)
    axes.set(xlim=span, ylim=window(np.append(y, fitted[np.isfinite(fitted)])))
    target = shortened(plot_data.data.target)
    _finish(plot_data, axes, "Predicted against actual", f"actual {target}", f"predicted {target}", fitted)


def draw_residuals(plot_data: PlotData, axes: Axes) -> None:
    """Draws the residuals. A bend in them suggests a higher degree, and a funnel suggests sample weights."""
    X, y = plot_data.sample
    fitted = predictions(plot_data.model, X)
    _dots(axes, fitted, y - fitted)
    axes.axhline(0, color=INK, lw=1.4, zorder=4)
    axes.set(xlim=window(fitted), ylim=window(np.append(y - fitted, 0.0)))
    target, note = (
        shortened(plot_data.data.target),
        f"{sample_note(plot_data.data)}; RMSE = {brief(plot_data.model.rmse, 4)}",
    )
    style_axes(axes, "Residuals against fitted values", f"fitted {target}", "actual − fitted", note)
    rule(axes)


def predictions(model: Model, X: Floats) -> Floats:
    with np.errstate(all="ignore"):  # a diverged run
        return drawable(model.predict(X))


def _heights(y: Floats, fitted: Floats) -> Window:
    """Limits for y that stretch to hold the predictions, unless none of them would then be in view."""
    low, high = window(y, fitted)
    return (low, high) if ((fitted >= low) & (fitted <= high)).any() else window(y)


def _dots(axes: Axes, x: Floats, y: Floats) -> None:
    few = len(x) <= CROWD
    axes.plot(x, y, "o", ms=4.5 if few else 2.2, mew=0, color=BLUE, alpha=0.9 if few else 0.5, label="rows")


def error_strokes(y: Floats, on_line: Floats) -> Floats:
    """The heights of one broken line that joins each y to its point on the line."""
    return np.column_stack([y, on_line, np.full_like(y, np.nan)]).ravel()


def _rows(axes: Axes, x: Floats, y: Floats, on_line: Floats) -> None:
    """Draws a dot for each row, and its error as a stroke to the line."""
    _dots(axes, x, y)
    width, alpha = (1.0, 0.7) if len(x) <= CROWD else (0.5, 0.35)
    axes.plot(
        x.repeat(3),
        error_strokes(y, on_line),
        color=ORANGE,
        lw=width,
        alpha=alpha,
        label="errors",
        zorder=1.5,
    )


def _finish(plot_data: PlotData, axes: Axes, title: str, x: str, y: str, fitted: Floats) -> None:
    model, (low, high) = plot_data.model, axes.get_ylim()
    seen = ((fitted >= low) & (fitted <= high)).any()
    quality = f"R² = {brief(model.r_squared, 3)}" if seen else "the predictions are off the chart"
    style_axes(axes, title, x, y, f"{sample_note(plot_data.data)}; J = {brief(model.cost, 5)}; {quality}")
    rule(axes)
    legend(axes, 4)
