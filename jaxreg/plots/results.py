"""The panels by name, and the ones that each kind of result draws by default."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxreg.errors import InputError
from jaxreg.plots.curves import draw_cost
from jaxreg.plots.framing import is_surface
from jaxreg.plots.landscape import draw_bowl, draw_contours, draw_parabola, draw_standardized
from jaxreg.plots.line import draw_line, draw_predicted, draw_residuals
from jaxreg.plots.plot_data import Drawable, PlotData
from jaxreg.plots.rates import draw_map, draw_momentum, draw_rates, list_map_axes
from jaxreg.plots.sheet import laid_out
from jaxreg.plots.validation import draw_held_out, draw_l2
from jaxreg.regression.fit_result import Fit
from jaxreg.regression.grid import Grid
from jaxreg.regression.model import Model
from jaxreg.regression.report import Report
from jaxreg.regression.sweep import Sweep

PANELS: dict[str, Callable[[PlotData, Axes], None]] = {
    "line": draw_line,
    "predicted": draw_predicted,
    "parabola": draw_parabola,
    "contours": draw_contours,
    "standardized": draw_standardized,
    "bowl": draw_bowl,
    "cost": draw_cost,
    "rates": draw_rates,
    "momentum": draw_momentum,
    "map": draw_map,
    "residuals": draw_residuals,
    "l2": draw_l2,
    "held-out": draw_held_out,
}


def draw(result: Drawable, *panels: str, axes: Any = None) -> Figure:
    """Draws the named panels of a result, or with no names its usual ones.

    Args:
        result: A `Model`, `Fit`, `Sweep`, `Grid` or `Report`.
        panels: Any of "line", "predicted", "residuals", "parabola", "contours", "standardized", "bowl",
            "cost", "rates", "momentum", "map", "l2" and "held-out".
        axes: One matplotlib Axes, several, or a Figure to fill. Fewer axes than panels get the first
            panels. By default, pyplot makes a new figure.
    """
    return draw_scene(PlotData(result), panels, axes)


def draw_scene(plot_data: PlotData, panels: tuple[str, ...], axes: Any) -> Figure:
    if not all(isinstance(name, str) and name in PANELS for name in panels):
        raise InputError(f"Choose panels out of: {', '.join(PANELS)}. Pass axes by keyword, as axes=.")
    panels = panels or usual_panels(plot_data)
    with laid_out(panels, axes) as places:
        for name, place in zip(panels, places, strict=False):
            PANELS[name](plot_data, place)
    return cast(Figure, places[0].get_figure(root=True))


def usual_panels(plot_data: PlotData) -> tuple[str, ...]:
    result, rows = plot_data.result, "line" if len(plot_data.leading) == 1 else "predicted"
    validated: tuple[str, ...] = ()
    if isinstance(result, Sweep | Model) and result.validation_cost is not None:
        tried = result.l2 if isinstance(result, Sweep) else result.l2_tried
        validated = ("held-out",) if isinstance(result, Sweep | Fit) else ()
        validated += ("l2",) if len(np.unique(np.asarray(tried))) > 1 else ()
    if isinstance(result, Sweep):
        maps = ["momentum" if name == "momentum" else "map" for name in list_map_axes(plot_data.slices)[:1]]
        return "cost", "rates", *maps, *validated
    if not isinstance(result, Fit | Grid | Report):
        return rows, "residuals", *validated
    if isinstance(result, Fit) and not plot_data.has_landscape:
        return rows, "cost", *validated
    land = ("contours", "bowl") if is_surface(plot_data.grid) else ("parabola",)
    if isinstance(result, Grid):
        return land
    if isinstance(result, Fit):
        if result.standardized and len(land) == 2:
            land = "contours", "standardized"
        return rows, "cost", *land, *validated
    return (rows, "cost", "rates", "parabola", *land) if len(land) == 2 else (rows, "cost", "rates", *land)
