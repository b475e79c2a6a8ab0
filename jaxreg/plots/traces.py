"""Which runs of a sweep to draw, and what to call them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxreg.arrays import Floats
from jaxreg.core.optimizers import RATE
from jaxreg.plots.slices import SweepSlices, format_value, get_symbol
from jaxreg.regression.fit_result import Fit

type Indices = NDArray[np.intp]


@dataclass(frozen=True)
class DrawnRun:
    """One run's history: `steps` and `cost` (points,), and `theta` (points, p)."""

    setting: str
    run: int  # the flat index in its sweep
    rate: float
    momentum: float
    status: str
    best: bool
    steps: Floats
    cost: Floats
    theta: Floats
    cost_error: Floats | None = None  # with several seeds, the standard error; `cost` and `theta` are means

    @property
    def held(self) -> int:
        """How many points the axis limits must hold: all of them, or only the start if the run diverges."""
        return 1 if self.status == "diverged" else len(self.steps)

    @property
    def status_label(self) -> str:
        """The status as the sweep's table writes it."""
        return f"{self.status} (best)" if self.best else self.status

    @property
    def label(self) -> str:
        return f"{self.setting}: {self.status_label}"


def spaced(runs: Indices, most: int) -> Indices:
    """Keeps at most `most` of the runs: the first, the last, and others evenly between them.

    >>> spaced(np.arange(9), 3).tolist()
    [0, 4, 8]
    """
    return runs.take(np.linspace(0, len(runs) - 1, min(most, len(runs))).round().astype(int))


def early_then_sparse(steps: Floats, early: int, late: int) -> Indices:
    """Positions in a history: the first `early`, so that a zigzag shows, then `late` more by ratio."""
    later = np.searchsorted(steps, np.geomspace(early, max(steps[-1], early), late)).clip(max=len(steps) - 1)
    return np.union1d(np.arange(min(early, len(steps))), later)


def choose_drawn_settings(slices: SweepSlices, max_count: int) -> Indices:
    """Choose at most `max_count` settings on the best one's line: that, and an equal part of each status."""
    line: Indices = slices.line
    if len(line) <= max_count:
        return line
    chosen, statuses = line == slices.best, slices.statuses[line]
    groups = [np.flatnonzero((statuses == status) & ~chosen) for status in np.unique(statuses)]
    groups.sort(key=len)
    for position, group in enumerate(groups):
        count = min(len(group), (max_count - int(chosen.sum())) // (len(groups) - position))
        # From the middle of equal parts: runs on either side of a change of status would look alike.
        chosen[[part[len(part) // 2] for part in np.array_split(group, count or 1)[:count]]] = True
    return line.compress(chosen)


def make_sweep_traces(slices: SweepSlices, settings: Indices) -> list[DrawnRun]:
    """Take the history of these settings alone, since that of thousands would be slow and fill memory."""
    members = [slices.replicates.find_runs(setting) for setting in settings]
    history = slices.sweep.select(np.concatenate(members)).history
    ends = np.cumsum([len(runs) for runs in members])[:-1]
    columns = {name: values[settings].tolist() for name, values in slices.all_columns.items()}
    labels = _format_labels({name: values for name, values in columns.items() if name != "seed"})
    parts = zip(np.split(history.cost, ends), np.split(history.theta, ends), strict=True)
    with np.errstate(all="ignore"):  # diverged runs
        return [
            DrawnRun(
                labels[index],
                int(members[index][0]),
                columns[RATE][index],
                float(slices.sweep.momentum.flat[members[index][0]]),
                str(slices.statuses[settings[index]]),
                bool(settings[index] == slices.best),
                history.steps,
                cost.mean(axis=0),
                theta.mean(axis=0),
                cost.std(axis=0, ddof=1) / np.sqrt(len(cost)) if len(cost) > 1 else None,
            )
            for index, (cost, theta) in enumerate(parts)
        ]


def fit_trace(fit: Fit) -> DrawnRun:
    history, (label,) = fit.history, _format_labels({RATE: [fit.learning_rate]})
    identity = label, 0, fit.learning_rate, fit.momentum, fit.status
    return DrawnRun(*identity, False, history.steps, history.cost, history.theta)


def _format_labels(columns: dict[str, list[Any]]) -> list[str]:
    """Name each run by its rate and the settings that differ, with enough digits to tell them apart."""
    cells = []
    for name, values in columns.items():
        if name == RATE or len(set(values)) > 1:
            digits = next(
                d for d in range(3, 18) if len({format_value(v, d) for v in values}) == len(set(values))
            )
            cells.append([f"{get_symbol(name)} = {format_value(value, digits)}" for value in values])
    return [", ".join(row) for row in zip(*cells, strict=True)]
