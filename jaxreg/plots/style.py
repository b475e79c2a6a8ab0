"""The look of a panel. It is set on each axes, so the user's rcParams are never touched."""

import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import LinearSegmentedColormap

from jaxreg.plots.lettering import lettered
from jaxreg.plots.ticks import plain_ticks

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, GREEN, ORANGE, RED, PURPLE = "#0072b2", "#009e73", "#e69f00", "#d55e00", "#cc79a7"
SKY = "#56b4e9"
INK, GREY, FAINT = "#1f2933", "#66727f", "#e4e8ec"
DEPTHS = LinearSegmentedColormap.from_list("depths", ["#7fb0d6", "#c5dcee", "#f7fafd"])

# Figures name a run by its `status`, as the tables do.
COLOURS = {
    "slow": BLUE,
    "converged": GREEN,
    "settled": ORANGE,
    "stopped": SKY,
    "stalled": GREY,
    "rose": PURPLE,
    "diverged": RED,
}

LOG_SCALE = " (log scale)"
NOTE = 62  # characters that fit under a title at full size
NOTE_LINE = 80  # characters that fit on one line at the smallest size
STAR: dict[str, Any] = {
    "marker": "*",
    "ms": 14,
    "mfc": "#f0e442",
    "mec": INK,
    "mew": 0.9,
    "ls": "",
    "zorder": 8,
}


def style_axes(axes: Axes, title: str, x: str, y: str, note: str = "") -> None:
    """Names the panel and its axes, once their scales are set. `note` goes in small type under the title."""
    text, keywords = lettered(note)
    size = min(8.5, max(7, 8.5 * NOTE / max(len(text), 1)))
    text = textwrap.fill(text, NOTE_LINE)
    padding = 20 + 9 * text.count("\n")
    axes.set_title(title, loc="left", fontsize=11.5, fontweight="bold", color=INK, y=1, pad=padding)
    placement: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    # A long note may overhang, but must not squeeze the panel.
    axes.annotate(text, (0, 1), (0, 6), fontsize=size, color=GREY, in_layout=False, **placement, **keywords)
    for axis, name in (axes.xaxis, x), (axes.yaxis, y):
        text, keywords = lettered(name if axis.get_scale() == "linear" else name + LOG_SCALE)
        axis.set_label_text(text, fontsize=10, color=INK, **keywords)
    axes.tick_params(which="both", color=GREY, labelcolor=GREY, labelsize=8.5)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)


def rule(axes: Axes) -> None:
    """Adds the ticks and the grid lines."""
    axes.grid(True, color=FAINT, linewidth=0.7)
    axes.set_axisbelow(True)
    plain_ticks(*(side for side in (axes.xaxis, axes.yaxis) if side.get_scale() != "symlog"))


def legend(axes: Axes, columns: int = 3) -> None:
    """Puts the legend under the panel, where it covers nothing."""
    if not axes.get_legend_handles_labels()[0]:
        return
    axes.legend(
        ncols=columns,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4.6,
        fontsize=8.5,
        frameon=False,
        labelcolor=INK,
        columnspacing=1.2,
        handlelength=1.8,
        handletextpad=0.5,
    )


def colour_bar(axes: Axes, colours: Any, label: str) -> Colorbar:
    """Adds a colour bar within the panel's own box, so that it takes no room from a user's other axes."""
    bar = axes.figure.colorbar(colours, axes.inset_axes((1.03, 0, 0.035, 1)))
    bar.set_label(label, fontsize=9, color=INK)
    bar.ax.tick_params(which="both", labelsize=8, color=GREY, labelcolor=GREY)
    bar.ax.spines["outline"].set_color(FAINT)
    return bar
