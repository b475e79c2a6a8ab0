"""Figures, animations and the report page. Importing this package imports matplotlib."""

from jaxreg.plots.animation import animate
from jaxreg.plots.results import draw
lazy from jaxreg.plots.page import write_page

__all__ = ["animate", "draw", "write_page"]
