"""Axes and rounded numbers, in the form that the page's script reads."""

from typing import Any

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.display import escape_control_characters, format_number
from jaxreg.plots.framing import Window, window
from jaxreg.plots.ticks import even_ticks, labels, ratio_labels, ratio_ticks

type Json = dict[str, Any]


def axis(label: str, ends: Window, log_scale: bool = False) -> Json:
    """Describes an axis from `ends[0]` to `ends[1]`. The browser shortens a `label` that does not fit."""
    ticks = ratio_ticks(*ends, most=4) if log_scale else even_ticks(*ends, most=5)
    return {
        "label": escape_control_characters(" ".join(label.split())),
        "ends": ends,
        "scale": "log" if log_scale else "linear",
        "ticks": list(zip(ticks, (ratio_labels if log_scale else labels)(ticks), strict=True)),
    }


def axis_around(label: str, values: Floats, margin: float = 0.05) -> Json:
    """Describes an axis that holds `values`. If none of them is negative, no tick is either."""
    described = axis(label, window(values, margin=margin))
    if values.min() >= 0:
        described["ticks"] = [tick for tick in described["ticks"] if tick[0] >= 0]
    return described


def log_axis_around(label: str, values: Floats, margin: float = 0.05) -> Json:
    """Describes a logarithmic axis that holds the positive `values`."""
    low, high = window(np.log10(values).clip(-200, 200), margin=margin)
    return axis(label, (10.0 ** max(low, -300), 10.0 ** min(high, 300)), log_scale=True)


def rounded(values: Floats, digits: int) -> list[Any]:
    """Rounds to significant digits. Those that nobody sees would be most of the page's size."""
    flat = [float(format_number(value, digits)) for value in values.ravel().tolist()]
    return list(np.reshape(flat, values.shape).tolist())
