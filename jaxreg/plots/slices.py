"""A sweep by setting, with seeds averaged, and the slices of it that a panel can show."""

from functools import cached_property
from typing import Any

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.core.optimizers import RATE
from jaxreg.display import format_count
from jaxreg.plots.ticks import brief
from jaxreg.regression.status import STATUS_NAMES
from jaxreg.regression.sweep import Sweep

_LABELS = {RATE: "learning rate α", "momentum": "momentum β", "l2": "λ", "batch_size": "batch size"}
_SHORT_LABELS = {RATE: "rate", "l2": "λ", "batch_size": "batch size"}
_SYMBOLS = {RATE: "α", "momentum": "β", "l2": "λ", "batch_size": "batch"}


def get_axis_label(name: str) -> str:
    return _LABELS.get(name, name)


def get_short_label(name: str) -> str:
    return _SHORT_LABELS.get(name, name)


def get_symbol(name: str) -> str:
    return _SYMBOLS.get(name, name)


def format_value(value: Any, digits: int = 4) -> str:
    return brief(value, digits) if isinstance(value, float) else str(value)


class SweepSlices:
    """The settings of `sweep`, which is all of `whole` or its runs with one λ. Arrays are (settings,).

    Attributes:
        columns: The settings that vary in `sweep`, by name, without the seed.
        best: The index of the best setting, if there is one.
        line_name: The setting that curves are drawn against: the rate, if it varies.
    """

    def __init__(self, sweep: Sweep, whole: Sweep) -> None:
        self.sweep, self._whole = sweep, whole
        runs = sweep._runs
        self.replicates = replicates = runs.replicates
        self.all_columns = {
            name: values[replicates.first_runs] for name, values in runs.settings.columns.items()
        }
        self.columns = {
            name: self.all_columns[name] for name in runs.settings.varying_columns if name != "seed"
        }
        self.best = None if runs.best_index is None else int(replicates.setting_indices[runs.best_index])
        self.statuses = STATUS_NAMES[replicates.summarize_statuses(runs.gather(lambda group: group.status))]
        self.line_name = next(iter(self.columns), RATE)

    def find_slice(self, *names: str) -> Any:
        """Return the settings that equal the best one except in `names`, ordered by the first of those.

        If the other settings vary together with the first name, no such slice exists, and all are returned.
        """
        mask, x = np.ones(len(self.statuses), bool), self.all_columns[names[0]]
        for name in self.columns.keys() - names:
            mask &= self.columns[name] == self.columns[name][self.best or 0]
        settings = np.flatnonzero(mask) if len(np.unique(x[mask])) > 1 else np.arange(len(x))
        return settings[np.argsort(x[settings], kind="stable")]

    @cached_property
    def line(self) -> Any:
        return self.find_slice(self.line_name)

    def describe_slice(self, settings: Any, *shown: str) -> list[str]:
        """Name each swept setting that is not in `shown`, with its value among `settings`."""
        fixed, varying = [], []
        for name in self._whole._runs.settings.varying_columns:
            if name != "seed" and name not in shown:
                values = np.unique(self.all_columns[name][settings]).tolist()
                if len(values) == 1:
                    fixed.append(f"{get_short_label(name)} {format_value(values[0])}")
                else:
                    varying.append(get_short_label(name))
        notes = [f"at {', '.join(fixed)}"] if fixed else []
        if varying:
            notes.append(f"also varied: {', '.join(varying)}")
        if self.replicates.has_several_seeds:
            counts = np.unique(self.replicates.seed_counts[settings])
            notes.append(f"mean of {'up to ' * (len(counts) > 1)}{format_count(int(counts[-1]), 'seed')}")
        elif "seed" in self._whole._runs.settings.varying_columns:
            notes.append("one seed for each")
        return notes

    def describe_coverage(self, settings: Any) -> str:
        """Say how many of the whole sweep's runs, and of its diverged ones, are among `settings`."""
        total, shown = self._whole.cost.size, self.replicates.seed_counts[settings].sum()
        if shown == total:
            return format_count(total, "run")
        text = f"{format_count(shown)} of {format_count(total, 'run')}"
        if diverged := np.count_nonzero(self._whole.status == "diverged"):
            inside = self.replicates.count_true(self.sweep.status.ravel() == "diverged")[settings].sum()
            text += f", {format_count(int(inside))} of the {format_count(int(diverged))} that diverged"
        return text

    def compute_means(self, values: Floats) -> tuple[Floats, Floats]:
        """Return each setting's mean of the runs' `values`, and its standard error."""
        return self.replicates.compute_mean(values.ravel()), self.replicates.compute_standard_error(
            values.ravel()
        )
