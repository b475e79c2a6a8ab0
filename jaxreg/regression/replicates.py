"""Runs that differ only in their seed are replicates of one setting, and are compared by their mean."""

from typing import Any

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.regression.settings import RunSettings, sort_into_groups
from jaxreg.regression.status import Status


class Replicates:
    """Groups a flat array of runs by setting, in the order of each setting's first run.

    Attributes:
        first_runs: The index of each setting's first run, (settings,).
        setting_indices: Each run's setting, (runs,).
        seed_counts: The number of runs of each setting, (settings,).
    """

    def __init__(self, settings: RunSettings) -> None:
        run_count = len(settings)
        self.first_runs = self.setting_indices = np.arange(run_count)
        if (settings.seed != settings.seed[0]).any():
            keys = [values for name, values in settings.columns.items() if name != "seed"]
            order, starts = sort_into_groups(keys, run_count)
            first_run_of_each = np.empty(run_count, int)
            first_run_of_each[order] = order[starts].repeat(np.diff(starts, append=run_count))
            self.first_runs, self.setting_indices = np.unique(first_run_of_each, return_inverse=True)
        self.seed_counts = np.bincount(self.setting_indices)

    @property
    def has_several_seeds(self) -> bool:
        """Whether any setting was run more than once."""
        return len(self.first_runs) < len(self.setting_indices)

    def find_runs(self, setting: Any) -> Any:
        return np.flatnonzero(self.setting_indices == setting)

    def count_true(self, mask: Any) -> Any:
        """Return the number of each setting's runs for which `mask` (runs,) is true."""
        return np.bincount(self.setting_indices[mask], minlength=len(self.first_runs))

    def compute_mean(self, values: Floats) -> Floats:
        if not self.has_several_seeds:
            return values
        return np.asarray(np.bincount(self.setting_indices, values) / self.seed_counts, np.float64)

    def compute_standard_error(self, values: Floats) -> Floats:
        """Return the standard error of each mean. It is NaN for one seed, or for a mean that is infinite."""
        with np.errstate(all="ignore"):
            deviations = values - self.compute_mean(values)[self.setting_indices]
            return np.sqrt(self.compute_mean(np.square(deviations)) / (self.seed_counts - 1))

    def summarize_statuses(self, statuses: Any) -> Any:
        """Return one `Status` for each setting: the worst failure of any seed, or else the most frequent."""
        if not self.has_several_seeds:
            return statuses
        counts = np.array([self.count_true(statuses == status) for status in Status])
        counts[Status.CONVERGED] *= counts[Status.CONVERGED] == self.seed_counts
        worst = len(Status) - 1 - (counts[::-1] > 0).argmax(axis=0)
        return np.where(worst >= Status.STALLED, worst, counts.argmax(axis=0))
