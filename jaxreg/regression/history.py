"""The recorded trajectories of descent runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxreg.arrays import Floats, make_read_only
from jaxreg.display import Result, Table, format_count

MAX_DENSE_STEPS = 2000  # a run of up to this many steps is recorded at every step
MAX_HISTORY_POINTS = 1000  # for a longer run
MAX_HISTORY_VALUES = 50_000_000  # runs x points x (parameters + 1); a larger sweep keeps fewer points


@dataclass(frozen=True, repr=False, eq=False)
class History(Result):
    """The state of one or more runs at some of their steps. Step 0 is the start.

    Attributes:
        steps: The number of updates taken at each point, (points,).
        cost: J at each point, (points,). A sweep has its runs' shape in front, here and below.
        theta: The parameters in the data's units, (points, p).
        validation_cost: J on the held-out rows, shaped like `cost`, or `None` if there are none.
    """

    steps: Floats
    cost: Floats
    theta: Floats
    validation_cost: Floats | None = None
    _gradient_function: Any = None  # of theta; set by `attach_gradient` before a user sees this

    @cached_property
    def gradient(self) -> Floats:
        """The gradient of the run's cost on all its rows with respect to `theta`, shaped like `theta`."""
        assert self._gradient_function is not None
        return make_read_only(self._gradient_function(self.theta))

    def tables(self) -> list[Table]:
        shapes = {name: f"shape {values.shape}" for name, values in self.to_dict().items()}
        return [
            Table(
                (
                    f"History: {format_count(len(self.steps), 'point')} of "
                    f"{format_count(self.steps[-1], 'step')}"
                ),
                facts=shapes,
            )
        ]

    def to_dict(self) -> dict[str, Any]:
        names = [
            "steps",
            "cost",
            "theta",
            "validation_cost",
            *(["gradient"] if self._gradient_function else []),
        ]
        return {name: values for name in names if (values := getattr(self, name)) is not None}


def select_recorded_steps(steps: int, run_count: int, parameter_count: int) -> Floats:
    """Return the steps to record: all of them, or every early step and then a geometric series."""
    max_points = max(2, MAX_HISTORY_VALUES // (run_count * (parameter_count + 1)))
    if steps <= min(MAX_DENSE_STEPS, max_points - 1):
        return np.arange(steps + 1.0)
    point_count = min(MAX_HISTORY_POINTS, max_points)
    selected = [0.0]
    for remaining in range(point_count - 1, 1, -1):
        selected.append(
            max(selected[-1] + 1, np.floor(selected[-1] * (steps / max(selected[-1], 1)) ** (1 / remaining)))
        )
    return np.array([*selected, float(steps)])


@dataclass(frozen=True, eq=False)
class Recording:
    """Theta (points, p, runs) at `steps`, which a loop fills in, and with the course's cost also that.

    `cost` is (points, runs). Its first row, for the start, is not filled in.
    """

    steps: Floats
    theta: Floats
    cost: Floats | None = None

    @classmethod
    def allocate(cls, steps: Floats, start: Floats, run_count: int, has_cost: bool) -> Recording:
        theta = np.empty((len(steps), len(start), run_count))
        theta[0] = start[:, None]
        return cls(steps, theta, np.empty((len(steps), run_count)) if has_cost else None)

    def write(self, points: slice, run_indices: Any, positions: Any, theta: Any, cost: Any) -> None:
        """Store a loop's snapshots. `positions` are those of `run_indices` in its flattened seeds x runs."""
        count = points.stop - points.start
        theta = np.asarray(theta)[:count].swapaxes(1, 2)
        self.theta[points, :, run_indices] = theta.reshape(*theta.shape[:2], -1)[:, :, positions]
        if self.cost is not None:
            self.cost[points, run_indices] = np.fmin(
                np.asarray(cost)[:count].reshape(count, -1)[:, positions], np.inf
            )

    def get_theta(self, steps: Any) -> list[Floats]:
        """Return a view (runs, p) for each of `steps`, which must have been recorded."""
        return [self.theta[point].T for point in np.searchsorted(self.steps, steps)]

    def select_steps(self, steps: Floats) -> Recording:
        if len(steps) == len(self.steps):
            return self
        points = np.searchsorted(self.steps, steps)
        return Recording(steps, self.theta[points], None if self.cost is None else self.cost[points])

    def select_runs(self, indices: Any) -> Recording:
        return Recording(
            self.steps, self.theta[..., indices], None if self.cost is None else self.cost[:, indices]
        )
