"""The result of `sweep`: every run's outcome, and the best run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import narwhals

from jaxreg.arrays import Floats, make_read_only
from jaxreg.data.dataset import Dataset
from jaxreg.data.splits import held_out_notes
from jaxreg.display import Table
from jaxreg.errors import InputError
from jaxreg.regression.advice import compute_recommended_rate, make_advice
from jaxreg.regression.fit_result import Fit, make_fit
from jaxreg.regression.history import History
from jaxreg.regression.plottable import Plottable
from jaxreg.regression.runs import RunGroups, Runs, format_engine, list_engine_notes
from jaxreg.regression.settings import RunSettings
from jaxreg.regression.status import STATUS_NAMES
from jaxreg.regression.sweep_table import make_sweep_table
from jaxreg.regression.theory import compute_mean_square_rates, scale_critical_rate
from jaxreg.regression.trajectory import attach_gradient


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Sweep(Plottable):
    """The runs of a sweep. Each array has the shape to which the settings broadcast.

    Attributes:
        learning_rates, momentum, batch_size, seed, l2: Each run's settings.
        hyperparameters: Each run's value of each keyword that was passed to the optimizer, by name.
        theta: Each run's final parameters in the data's units, on a last axis.
        cost: Each run's final cost, with any penalty.
        validation_cost: The cost on the held-out rows without the penalty, or `None` if there are none.
        status: "converged", "slow" or "diverged". With mini-batches, another optimiser or another cost,
            it can also be "settled" (it fluctuates about the optimum), "stopped" (at a fixed point of the
            optimizer), "rose" (the cost went up) or "stalled" (on a plateau).
        critical_rate: The rate from which descent diverges. It is `None` with mini-batches, another
            optimiser, or a cost that is not quadratic.
        steps: The number of updates in each run.
        method: What the steps were taken on: "leap", "summary" or "rows".
        dtype: The precision of the steps, "float64" or "float32".
        engine: What took the steps: "pallas" for a GPU kernel, "xla", or "pallas+xla" for some runs each.
        device: Where the runs were computed.
    """

    learning_rates: Floats
    momentum: Floats
    batch_size: NDArray[np.int64]
    seed: NDArray[np.int64]
    l2: Floats
    hyperparameters: dict[str, NDArray[Any]]
    theta: Floats
    cost: Floats
    validation_cost: Floats | None
    status: NDArray[np.str_]
    critical_rate: float | Floats | None
    steps: int
    has_intercept: bool
    standardized: bool
    method: str
    dtype: str
    engine: str
    device: str
    data: Dataset
    _runs: RunGroups
    _layout: RunSettings  # the settings before broadcasting

    @cached_property
    def steps_needed(self) -> Floats:
        """The first step from which each run stays converged.

        It can exceed `steps`; infinite on divergence.
        """
        return make_read_only(self._runs.steps_needed.reshape(self.cost.shape))

    @cached_property
    def history(self) -> History:
        """Each run's cost, theta and gradient at the recorded steps, computed on first access."""
        configs = [group.config for group in self._runs.groups]
        return attach_gradient(self._runs.compute_history(self.cost.shape), configs, self.l2)

    @property
    def best_run(self) -> tuple[int, ...] | None:
        """The index of the converged run that needs the fewest steps; if none converged, the lowest cost.

        With held-out rows, it is the run with the least `validation_cost` among those that do not diverge.
        Without them, costs at different λ cannot be compared, and it is the best run at the least λ.
        With several seeds, settings are compared by their means, one that diverged with any seed is
        excluded, and this is the best setting's first run.
        """
        best = self._runs.best_index
        return None if best is None else tuple(map(int, np.unravel_index(best, self.cost.shape)))

    @property
    def best_rate(self) -> float | None:
        """The best run's rate. It is often close to the critical rate, so prefer `recommended_rate`."""
        return None if self.best_run is None else float(self.learning_rates[self.best_run])

    @property
    def best_settings(self) -> dict[str, Any] | None:
        """The best run's rate and its other settings in use, by their names in `to_frame`."""
        if (best := self._runs.best_index) is None:
            return None
        columns = self._runs.setting_columns
        return {name: values[best].item() for name, values in columns.items() if name != "seed"}

    @property
    def axis_names(self) -> tuple[tuple[str, ...], ...]:
        """For each axis of the arrays, the settings that vary along it, by their names in `to_frame`."""
        columns = {
            name: values.reshape(self.cost.shape)
            for name, values in self._runs.settings.varying_columns.items()
        }
        return tuple(
            tuple(name for name, values in columns.items() if (values != values.take([0], axis)).any())
            for axis in range(self.cost.ndim)
        )

    @cached_property
    def mean_square_critical_rate(self) -> float | Floats | None:
        """The rate from which mini-batch `optax.sgd` diverges in mean square, and otherwise `None`.

        It is shaped like the `batch_size`, `momentum` and `l2` that were passed. It assumes independent
        batches, so for shuffled passes it is a guide, and decides no run's status.
        """
        if not (self._runs.config.batched and self._runs.config.is_sgd_on_squared_error):
            return None
        rates = compute_mean_square_rates(self._runs.configs, self._layout)
        return make_read_only(rates) if rates.ndim else float(rates)

    @property
    def fastest_rate(self) -> float | None:
        """The rate that descends fastest at the best run's λ. Without held-out rows, it is `best_rate`."""
        best_group = self._runs.best_group
        return (
            None
            if best_group.fastest_index is None
            else float(best_group.settings.learning_rates[best_group.fastest_index])
        )

    @cached_property
    def best_model(self) -> Fit | None:
        """The best run as a `Fit`. With folds, that run trained on all the rows."""
        best_group = self._runs.best_group
        return None if best_group.best_index is None else make_fit(best_group.select([best_group.best_index]))

    def validation_curve(self) -> Floats:
        """Return rows (3, k): each λ in ascending order, and its best run's unpenalised training and held-out
        cost.
        """
        if self.validation_cost is None:
            raise InputError("This sweep has no held-out cost. Pass validation or folds to sweep.")
        entries = [
            (
                runs.config.least_squares.l2,
                np.mean([runs.compute_training_cost(index) for index in seeds]),
                runs.validation_cost[seeds].mean(),
            )
            for runs in self._runs.groups
            if runs.best_index is not None
            for seeds in [runs.replicates.find_runs(runs.replicates.setting_indices[runs.best_index])]
        ]
        return np.array(entries).reshape(-1, 3).T

    @cached_property
    def recommended_rate(self) -> float | None:
        """The best rate, capped at half of the stability limit, and of the largest stable rate swept.

        It applies to `best_settings`, and need not be a rate that was swept.
        """
        if (limit := self.mean_square_critical_rate) is not None:
            limit = (
                np.min(limit)
                if self.best_run is None
                else np.broadcast_to(limit, self.cost.shape)[self.best_run]
            )
        return compute_recommended_rate(self._runs.best_group, limit)

    @property
    def critical_rates(self) -> dict[str, Any] | None:
        """The critical rate for each scale factor of the sum of squares: "1/2m", "1/m", "1/2" or "1"."""
        return (
            scale_critical_rate(self.critical_rate, self.data.total_weight)
            if self.is_full_batch_sgd
            else None
        )

    @property
    def has_custom_cost(self) -> bool:
        """Whether the runs minimised a user-supplied loss or cost."""
        return self._runs.config.cost.is_custom

    @property
    def is_full_batch_sgd(self) -> bool:
        """Whether this is full-batch `optax.sgd` on the course's cost, so `steps_needed` is predictable."""
        return self._runs.config.is_full_batch_sgd

    @cached_property
    def advice(self) -> tuple[str, ...]:
        """If no rate converged, the cause and the suggested changes."""
        if len(self._runs.groups) > 1 and self.validation_cost is None:
            l2_advice = "The best run is that of the least l2. To choose l2, give validation or folds."
            return (*make_advice(self._runs.best_group), l2_advice)
        return make_advice(self._runs.best_group)

    @property
    def notes(self) -> tuple[str, ...]:
        """Any rows of a held-out file that were skipped, and why steps on a GPU ran without a kernel."""
        return (*held_out_notes(self._runs.config.held_out), *list_engine_notes(self._runs.groups))

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return self.data.parameter_names(self.has_intercept)

    def select(self, runs: Any) -> Sweep:
        """Return a sweep of the runs at the flat indices `runs`.

        Its history is computed and stored for those runs only.
        """
        try:
            indices = np.arange(self.cost.size)[np.atleast_1d(runs)] if np.size(runs) else np.empty(0)
        except IndexError as error:
            raise InputError(f"runs must be flat indices below {self.cost.size}: {error}") from None
        if not indices.size:
            raise InputError("runs is empty. Pass at least one flat index.")
        selection = self._runs.select(indices.ravel())
        shaped = selection.settings.map_arrays(lambda values: values.reshape(indices.shape))
        names = [name for name in ("momentum", "l2", "batch_size") if not getattr(self._layout, name).ndim]
        return make_sweep(selection, replace(shaped, **{name: getattr(self._layout, name) for name in names}))

    def columns(self) -> list[tuple[str, Any]]:
        """Return a name and a flat array for each setting, outcome and parameter of the runs."""
        settings, in_use = self._runs.settings.columns, self._runs.setting_columns
        # l2 follows the batch size and the seed, so that programs can read the earlier columns by position.
        names = [
            "learning_rate",
            "momentum",
            *(name for name in ("batch_size", "seed", "l2") if name in in_use),
        ]
        outcomes = [
            "status",
            "cost",
            *([] if self.validation_cost is None else ["validation_cost"]),
            "steps_needed",
        ]
        return [
            *((name, settings[name]) for name in dict.fromkeys([*names, *in_use])),
            *((name, getattr(self, name).ravel()) for name in outcomes),
            *zip(self.parameter_names, self.theta.reshape(self.cost.size, -1).T, strict=True),
        ]

    def aggregate_seeds(self, library: str | None = None) -> Any:
        """Return a data frame with one row per setting, over the runs that differ only in their seed.

        After the settings, its columns are `seed_count`, `mean_cost`, `standard_error` and `diverged_count`,
        and with held-out rows `mean_validation_cost` and `validation_standard_error`.

        Args:
            library: As in `to_frame`.
        """
        return _make_frame(self._aggregate_columns(), library)

    def _aggregate_columns(self) -> dict[str, Any]:
        replicates, cost = self._runs.replicates, self.cost.ravel()
        settings = self._runs.setting_columns.items()
        columns = {name: values[replicates.first_runs] for name, values in settings if name != "seed"} | {
            "seed_count": replicates.seed_counts,
            "mean_cost": replicates.compute_mean(cost),
            "standard_error": replicates.compute_standard_error(cost),
            "diverged_count": replicates.count_true(self.status.ravel() == "diverged"),
        }
        if self.validation_cost is not None:
            columns["mean_validation_cost"] = replicates.compute_mean(self.validation_cost.ravel())
            columns["validation_standard_error"] = replicates.compute_standard_error(
                self.validation_cost.ravel()
            )
        return columns

    def to_frame(self, library: str | None = None) -> Any:
        """Return a data frame with one row per run. A conflicting parameter name gets the prefix "theta_".

        Args:
            library: "pandas" or "polars". By default pandas if it is installed, and otherwise Polars.
        """
        columns: dict[str, Any] = {}
        for name, values in self.columns():
            while name in columns:
                name = f"theta_{name}"
            columns[name] = values
        return _make_frame(columns, library)

    def tables(self) -> list[Table]:
        return [make_sweep_table(self, self._runs)]

    def to_dict(self) -> dict[str, Any]:
        names = (
            "recommended_rate best_rate best_run best_settings critical_rate critical_rates "
            "mean_square_critical_rate advice notes axis_names learning_rates momentum batch_size seed l2 "
            "hyperparameters theta cost validation_cost status steps_needed steps standardized method dtype "
            "engine device"
        )
        aggregates = self._aggregate_columns() if self._runs.replicates.has_several_seeds else None
        return {name: getattr(self, name) for name in names.split()} | {"aggregate_seeds": aggregates}


def _make_frame(columns: dict[str, Any], library: str | None) -> Any:
    if library is None:
        library = "pandas" if find_spec("pandas") else "polars"
    if library not in ("pandas", "polars") or not find_spec(library):
        raise InputError(f"library must be 'pandas' or 'polars', and installed, not {library!r}.")
    copies = {name: values.copy() for name, values in columns.items()}
    return narwhals.from_dict(copies, backend=import_module(library)).to_native()


def _compute_critical_rates(runs: RunGroups, momentum: Any, l2: Any) -> float | Floats | None:
    """Return the critical rate, in the shape to which `momentum` and `l2` broadcast."""
    if runs.config.compute_critical_rate(0.0) is None:
        return None
    if np.ndim(l2) == 0:
        critical_rates = runs.config.compute_critical_rate(momentum)
    else:
        l2_values, rates = np.array(
            [
                (group.config.least_squares.l2, group.config.compute_critical_rate(0.0))
                for group in runs.groups
            ]
        ).T
        critical_rates = (1 + momentum) * rates[np.searchsorted(l2_values, l2)]
    return make_read_only(critical_rates) if np.ndim(critical_rates) else float(critical_rates)


def make_sweep(runs: RunGroups, layout: RunSettings) -> Sweep:
    """Build a `Sweep` of `runs`. `layout` has their settings before broadcasting, which give the shapes."""
    config, shape = runs.config, layout.shape

    def gather_array(get_values: Callable[[Runs], Any], *trailing_shape: int) -> Any:
        return make_read_only(runs.gather(get_values).reshape(*shape, *trailing_shape))

    return Sweep(
        **vars(runs.settings.map_arrays(lambda values: make_read_only(values.reshape(shape)))),
        theta=gather_array(lambda group: config.least_squares.to_data_units(group.theta), -1),
        cost=gather_array(lambda group: group.cost),
        validation_cost=gather_array(lambda group: group.validation_cost) if config.held_out else None,
        status=gather_array(lambda group: STATUS_NAMES.take(group.status)),
        critical_rate=_compute_critical_rates(runs, layout.momentum, layout.l2),
        steps=runs.groups[0].steps,
        has_intercept=config.least_squares.intercept,
        standardized=config.least_squares.standardize,
        method=config.method,
        dtype=config.step_dtype,
        engine=format_engine(runs.groups),
        device=config.devices.name,
        data=config.data,
        _runs=runs,
        _layout=layout,
    )
