"""The base class that gives a result its `plot` method. matplotlib is imported on the first call."""

from typing import Any

lazy from matplotlib.figure import Figure

import jaxreg  # `plots` imports this module, so `jaxreg.plots` is resolved at call time
from jaxreg.display import Result, Table


class Plottable(Result):
    """A result that was computed from its `data`."""

    def context(self: Any) -> list[Table]:
        return [] if self.data is None else list(self.data.provenance())

    def plot(self: Any, axes: Any = None) -> Figure:
        """Draw the result's default panels, and return their figure.

        Args:
            axes: One matplotlib Axes, several, or a Figure to fill. By default, pyplot makes a new figure.
        """
        return jaxreg.plots.draw(self, axes=axes)
