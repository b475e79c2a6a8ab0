"""Where panels go: on a new figure, on the user's figure, or on the user's axes."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.layout_engine import ConstrainedLayoutEngine
lazy from matplotlib import pyplot

from jaxreg.display import format_count
from jaxreg.errors import InputError

PANEL = 5.2, 4.9  # inches


class Sheet(Figure):
    """A figure of jaxreg's own, which takes its size from its panels."""

    def __init__(self, **keywords: Any) -> None:
        keywords.update(layout=ConstrainedLayoutEngine(h_pad=0.12, w_pad=0.12), facecolor="white")
        super().__init__(**keywords)

    def _repr_html_(self) -> Any:
        # Jupyter calls this as it shows a cell's value. It then shows every figure that pyplot
        # still holds, which would be this one a second time.
        if "inline" in matplotlib.get_backend():
            pyplot.close(self)
        return super()._repr_html_()


@contextmanager
def laid_out(names: tuple[str, ...], where: Any) -> Iterator[list[Axes]]:
    """Yields an Axes for each panel, or the user's own. After an error, it closes any figure it opened."""
    if where is not None:
        yield _places(names, where)
        return
    figure = pyplot.figure(FigureClass=Sheet)
    try:
        yield _fill(figure, names)
    except BaseException:
        pyplot.close(figure)
        raise


def _places(names: tuple[str, ...], where: Any) -> list[Axes]:
    if isinstance(where, FigureBase):
        return _fill(where, names)
    given = list(np.ravel(np.array(where, object)))
    if not given or not all(isinstance(axes, Axes) for axes in given):
        raise InputError("axes must be a matplotlib Axes, a list of them, or a Figure.")
    if len(given) > len(names):
        raise InputError(
            f"There are {len(given)} axes for {format_count(len(names), 'panel')}: {', '.join(names)}."
        )
    for name, axes in zip(names, given, strict=False):
        if (name == "bowl") != (axes.name == "3d"):
            kind = "made with projection='3d'" if name == "bowl" else "in two dimensions"
            raise InputError(f"The panel {name!r} needs axes {kind}.")
    return given


def _fill(figure: FigureBase, names: tuple[str, ...]) -> list[Axes]:
    rows = math.ceil(len(names) / 3)
    columns = math.ceil(len(names) / rows)
    if isinstance(figure, Sheet):
        figure.set_size_inches(PANEL[0] * columns, PANEL[1] * rows)
    cells = figure.add_gridspec(rows, columns)
    return [
        figure.add_subplot(cells[position], projection="3d" if name == "bowl" else None)
        for position, name in enumerate(names)
    ]
