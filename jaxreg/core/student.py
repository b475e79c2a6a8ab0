"""Student's t distribution. Importing SciPy's would take longer than reading and solving a small file.

The density is integrated by the exp-sinh rule, which keeps its relative accuracy far out in the tail.
"""

from typing import Any

import numpy as np

from jaxreg.arrays import Floats

_GRID = np.arange(-128, 129) / 32
_NODES = np.exp(np.pi / 2 * np.sinh(_GRID))
_WEIGHTS = _NODES * np.cosh(_GRID) * np.pi / 64


def _compute_density(t: Any, degrees_of_freedom: float) -> Any:
    """Return the unnormalised density of Student's t."""
    return np.exp(-(degrees_of_freedom + 1) / 2 * np.log1p(np.square(t) / degrees_of_freedom))


def _integrate_tail(t: Any, degrees_of_freedom: float) -> Any:
    t = np.asarray(t, np.float64)[..., None]
    # The density's decay length.
    width = (degrees_of_freedom + t**2) / (degrees_of_freedom + 1) / np.maximum(t, 1)
    return (width * _compute_density(t + width * _NODES, degrees_of_freedom)) @ _WEIGHTS


def compute_p_value(t: Any, degrees_of_freedom: float) -> Floats:
    """Return the two-sided tail probability of `t`.

    >>> float(compute_p_value(1.0, degrees_of_freedom=1).round(12))
    0.5
    """
    t = np.minimum(np.abs(t), 1e100)
    with np.errstate(under="ignore"):
        return np.asarray(
            np.where(
                t == 1e100,
                0,
                np.minimum(
                    _integrate_tail(t, degrees_of_freedom) / _integrate_tail(0.0, degrees_of_freedom), 1
                ),
            )
        )


def compute_critical_value(level: float, degrees_of_freedom: float) -> float:
    """Return the t whose p-value is 1 − `level`.

    The tail is convex, so Newton's method converges from below.
    """
    with np.errstate(under="ignore"):
        t, target_tail = 0.0, (1 - level) * _integrate_tail(0.0, degrees_of_freedom)
        while (
            step := float(
                (_integrate_tail(t, degrees_of_freedom) - target_tail)
                / _compute_density(t, degrees_of_freedom)
            )
        ) > 1e-14 * t:
            t += step
    return t
