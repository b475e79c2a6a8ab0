"""Flat sets of descent runs and their statistics. `fit` has one run, and `sweep` has many."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxreg.arrays import Floats, make_read_only
from jaxreg.core.evaluate import evaluate_cost, evaluate_costs
from jaxreg.core.objectives import CostFunction
from jaxreg.data.dataset import Dataset
from jaxreg.regression.config import DescentConfig
from jaxreg.regression.evaluation import CostEvaluator
from jaxreg.regression.history import History, Recording, select_recorded_steps
from jaxreg.regression.replicates import Replicates
from jaxreg.regression.settings import RunSettings, group_indices
from jaxreg.regression.status import Status, classify_runs, list_checkpoint_steps
from jaxreg.regression.stepping import Plans, run_workloads
from jaxreg.regression.theory import compute_state_at_steps, find_unstable_runs, predict_steps_needed

CHECKED_VALUES = 2**17  # of a history, tested for convergence at once


@dataclass(frozen=True, eq=False)
class Runs:
    """`settings`, `cost` and `status` are (runs,); `theta` (runs, p) is in descent's coordinates."""

    config: DescentConfig
    settings: RunSettings
    steps: int
    theta: Floats
    cost: Floats
    status: Any  # `Status` codes
    recording: Recording | None = None  # if `None`, computing a history repeats the steps
    plans: Plans = field(default_factory=dict)  # how the steps were taken, if one at a time
    folds: tuple[Runs, ...] = ()  # the same runs on each fold's training rows

    @classmethod
    def take_steps(
        cls, config: DescentConfig, settings: RunSettings, steps: int, total_run_count: int = 1
    ) -> Runs:
        """Run descent on the training data, and on each fold.

        `total_run_count` is the number of runs in the whole sweep, whose history must fit in memory.
        """
        total_run_count = max(total_run_count, len(settings)) * (1 + len(config.folds))
        runs = cls._run_descent(config, settings, steps, total_run_count)
        if not config.folds:
            return runs
        return replace(
            runs,
            folds=tuple(cls._run_descent(fold, settings, steps, total_run_count) for fold in config.folds),
        )

    @classmethod
    def _run_descent(
        cls, config: DescentConfig, settings: RunSettings, steps: int, total_run_count: int
    ) -> Runs:
        is_unstable = find_unstable_runs(config, settings.sgd)
        if config.method == "leap":
            final_steps = np.full(len(settings), float(steps))
            theta, cost, distance = compute_state_at_steps(config, settings.sgd, final_steps)
            converged = distance <= config.least_squares.compute_atol(config.tolerance)
            status = np.where(is_unstable, Status.DIVERGED.value, converged)
            return cls(config, settings, steps, theta, np.fmin(cost, np.inf), status)

        snapshot_steps, history_steps = list_checkpoint_steps(config, steps), None
        if total_run_count <= config.devices.tuning.max_recorded_runs or not config.is_cheap_to_repeat:
            history_steps = select_recorded_steps(steps, total_run_count, len(config.start))
            snapshot_steps = np.union1d(snapshot_steps, history_steps)
        recording = Recording.allocate(snapshot_steps, config.start, len(settings), not config.cost.is_custom)
        evaluator, plans = CostEvaluator(config), run_workloads(config, settings, recording, {})
        theta = recording.theta[-1].copy().T
        final = evaluator.evaluate(
            theta, recording.cost[-1] if steps and recording.cost is not None else None
        )
        if config.is_full_batch_sgd:
            status = np.where(is_unstable, Status.DIVERGED.value, evaluator.is_stationary(final.gradient))
        else:
            status = classify_runs(
                evaluator, recording, final, is_unstable, settings.batch_size < config.data.rows
            )
        history = None if history_steps is None else recording.select_steps(history_steps)
        return cls(config, settings, steps, theta, final.cost, status, history, plans)

    def select(self, indices: Any) -> Runs:
        outcomes = self.theta[indices], self.cost[indices], self.status[indices]
        recording = self.recording and self.recording.select_runs(indices)
        folds = tuple(fold.select(indices) for fold in self.folds)
        return Runs(
            self.config, self.settings.take(indices), self.steps, *outcomes, recording, self.plans, folds
        )

    @cached_property
    def replicates(self) -> Replicates:
        return Replicates(self.settings)

    @cached_property
    def validation_cost(self) -> Floats:
        """The unpenalised J on the held-out rows, averaged over any folds. It requires held-out rows."""
        return self._compute_mean_cost(
            [runs.config.least_squares.to_data_units(runs.theta) for runs in self._training_runs]
        )

    def compute_training_cost(self, index: int) -> float:
        """Return the unpenalised J of run `index` on the training rows paired with `validation_cost`."""
        thetas = [
            runs.config.least_squares.to_data_units(runs.theta[[index]]) for runs in self._training_runs
        ]
        return float(self._compute_mean_cost(thetas, [runs.config.data for runs in self._training_runs])[0])

    @property
    def _training_runs(self) -> tuple[Runs, ...]:
        return self.folds or (self,)

    def _compute_mean_cost(self, thetas: Iterable[Floats], datasets: Sequence[Dataset] = ()) -> Floats:
        pairs = zip(thetas, datasets or self.config.held_out, strict=True)
        costs = (
            _compute_unpenalised_cost(self.config, data, theta) / len(self._training_runs)
            for theta, data in pairs
        )
        with np.errstate(over="ignore"):
            return np.asarray(sum(costs))

    @cached_property
    def ranking_cost(self) -> Floats:
        """Each setting's mean held-out cost, but infinite if it diverges with any seed or on any fold."""
        diverged = np.any([runs.status == Status.DIVERGED for runs in (self, *self.folds)], axis=0)
        return self.replicates.compute_mean(np.where(diverged, np.inf, self.validation_cost))

    @cached_property
    def steps_needed(self) -> Floats:
        """Infinite for a diverged run. NaN for an unconverged run whose step count has no closed form."""
        config = self.config
        if config.is_full_batch_sgd:
            return predict_steps_needed(config, self.settings.sgd)
        step_counts: Floats = np.where(self.status == Status.DIVERGED, np.inf, np.nan)
        if len(converged := np.flatnonzero(self.status == Status.CONVERGED)):
            step_counts[converged] = self.select(converged)._find_convergence_steps(len(step_counts))
        return step_counts

    def _find_convergence_steps(self, total_run_count: int) -> Floats:
        """Return the first recorded step from which each run stays converged.

        Every run must have converged.
        """
        run_count, parameter_count = self.theta.shape
        evaluator = CostEvaluator(self.config)
        recording = self.recording or self.record_steps(
            select_recorded_steps(self.steps, total_run_count, parameter_count)
        )
        parts = np.array_split(
            recording.theta, min(len(recording.steps), recording.theta.size // CHECKED_VALUES + 1)
        )
        gradients = (
            evaluator.compute_whitened_gradient(part.mT.reshape(-1, parameter_count)) for part in parts
        )
        is_converged = np.concatenate(list(map(evaluator.is_stationary, gradients))).reshape(-1, run_count)
        return np.asarray(recording.steps[-np.logical_and.accumulate(is_converged[::-1]).sum(axis=0).clip(1)])

    @cached_property
    def best_index(self) -> int | None:
        """The first run of the setting with the lowest held-out cost, or else `fastest_index`."""
        if not self.config.held_out:
            return self.fastest_index
        if np.isinf(min_cost := self.ranking_cost.min()):
            return None
        tied = np.flatnonzero((self.ranking_cost == min_cost)[self.replicates.setting_indices])
        return int(tied[(self.select(tied).fastest_index or 0) if len(tied) > 1 else 0])

    @cached_property
    def fastest_index(self) -> int | None:
        """The first run of the converged setting with the fewest steps; if none converged, the lowest cost.

        Both are means over the seeds, and a setting that diverged or stalled with any seed is excluded.
        """
        replicates = self.replicates
        candidates = replicates.count_true(self.status != Status.CONVERGED) == 0
        if not candidates.any():
            failed = (self.status == Status.DIVERGED) | (self.status == Status.STALLED)
            candidates = replicates.count_true(failed) == 0
        elif candidates.sum() > 1:
            if self.config.is_full_batch_sgd:  # the candidates converged, so `steps` bounds the search
                step_counts = predict_steps_needed(self.config, self.settings.sgd, max_steps=self.steps)
            else:
                step_counts = self.steps_needed
            step_counts = replicates.compute_mean(step_counts)
            candidates &= step_counts == step_counts[candidates].min()
        if not len(indices := np.flatnonzero(candidates)):
            return None
        return int(replicates.first_runs[indices[replicates.compute_mean(self.cost)[indices].argmin()]])

    @cached_property
    def starts_converged(self) -> bool:
        """Whether the start is within the tolerance of the optimum, so that there was nothing to descend."""
        if not (self.status == Status.CONVERGED).any():
            return False
        if self.config.cost.is_custom:
            return bool((self.steps_needed == 0).any())
        least_squares = self.config.least_squares
        return bool(
            least_squares.compute_distance(self.config.start)
            <= least_squares.compute_atol(self.config.tolerance)
        )

    def compute_history(self, shape: tuple[int, ...], total_run_count: int = 1) -> History:
        """Return the runs' history with the leading `shape`. `total_run_count` is as in `take_steps`."""
        parameter_count = self.theta.shape[1]
        total_run_count = max(total_run_count, len(self.theta)) * (1 + len(self.folds))
        steps = (
            self.recording.steps
            if self.recording
            else select_recorded_steps(self.steps, total_run_count, parameter_count)
        )
        theta, cost = self._compute_trajectory(steps)
        held_out, output_shape = None, (*shape, len(steps))
        if self.config.held_out:
            fold_thetas = (
                (fold._compute_trajectory(steps)[0] for fold in self.folds) if self.folds else [theta]
            )
            held_out = self._compute_mean_cost(
                fold_theta.reshape(-1, parameter_count) for fold_theta in fold_thetas
            )
            held_out = make_read_only(held_out.reshape(output_shape))
        return History(
            make_read_only(steps),
            make_read_only(cost.reshape(output_shape)),
            make_read_only(theta.reshape(*output_shape, -1)),
            held_out,
        )

    def _compute_trajectory(self, steps: Floats) -> tuple[Floats, Floats]:
        """Return theta in the data's units and the cost at `steps`, with the run axis first."""
        config, (run_count, parameter_count) = self.config, self.theta.shape
        is_dense = len(steps) == self.steps + 1
        is_small = run_count * len(steps) <= config.devices.tuning.max_leap_points
        if self.recording is None and config.method == "leap" and (not is_dense or is_small):
            sgd = self.settings.take(np.arange(run_count).repeat(len(steps))).sgd
            theta, cost, _ = compute_state_at_steps(config, sgd, np.tile(steps, run_count))
            return config.least_squares.to_data_units(theta), np.fmin(cost, np.inf)
        evaluator, recording = CostEvaluator(config), self.recording or self.record_steps(steps)
        theta = recording.theta.transpose(2, 0, 1)
        if recording.cost is None:
            cost = evaluator.evaluate(theta.reshape(-1, parameter_count)).cost
        else:
            recording.cost[0] = evaluate_cost(config.start, config.least_squares.rows, config.devices.kind)
            cost = recording.cost.T
        return config.least_squares.to_data_units(theta), cost

    def record_steps(self, steps: Floats) -> Recording:
        """Take the steps again, and return theta at `steps`, which ascend from 0."""
        recording = Recording.allocate(
            steps, self.config.start, len(self.theta), not self.config.cost.is_custom
        )
        run_workloads(self.config, self.settings, recording, self.plans)
        return recording


def format_engine(groups: Iterable[Runs]) -> str:
    """Return what took the steps: "pallas" for a GPU kernel, "xla", or "pallas+xla" for some runs each."""
    plans = [plan for runs in groups for plan in runs.plans.values()]
    return "+".join(sorted({"xla" if plan.fallback_reason else "pallas" for plan in plans})) or "xla"


def list_engine_notes(groups: Iterable[Runs]) -> tuple[str, ...]:
    """Return why runs on a GPU took their steps in the XLA loop."""
    plans = (plan for runs in groups if runs.config.devices.kind == "gpu" for plan in runs.plans.values())
    reasons = dict.fromkeys(plan.fallback_reason for plan in plans if plan.fallback_reason)
    return tuple(f"The steps ran in the XLA loop, not in a kernel, because {reason}." for reason in reasons)


def _compute_unpenalised_cost(config: DescentConfig, data: Dataset, theta: Floats) -> Floats:
    """Return the cost on `data` at each row of `theta` (k, p), which is in the data's units.

    It is the mean of a user's loss if there is one, and otherwise the course's cost.
    """
    least_squares = data.least_squares(config.least_squares.intercept)
    if config.cost.loss is None:
        return np.fmin(evaluate_costs(theta, least_squares.rows, config.devices), np.inf)
    data_config = replace(
        config,
        data=data,
        least_squares=least_squares,
        cost=CostFunction(loss=config.cost.loss, weighted=data.weighted),
    )
    return np.asarray(np.fmin(CostEvaluator(data_config).evaluate_on_rows(theta)[0], np.inf))


@dataclass(frozen=True, eq=False)
class RunGroups:
    """A sweep's runs, grouped by λ, because each λ defines a separate least-squares problem.

    `run_indices[k]` holds the ascending flat indices into `settings` of the runs in `groups[k]`.
    """

    settings: RunSettings
    groups: Sequence[Runs]
    run_indices: Sequence[Any]

    @classmethod
    def take_steps(cls, configs: dict[float, DescentConfig], settings: RunSettings, steps: int) -> RunGroups:
        """Run descent for every group. `configs` has one configuration per λ, in ascending order."""
        run_count = len(settings)
        if len(configs) == 1:
            return cls(
                settings,
                [Runs.take_steps(next(iter(configs.values())), settings, steps)],
                [np.arange(run_count)],
            )
        run_indices = group_indices([settings.l2], run_count)
        groups = [
            Runs.take_steps(config, settings.take(indices), steps, total_run_count=run_count)
            for config, indices in zip(configs.values(), run_indices, strict=True)
        ]
        return cls(settings, groups, run_indices)

    @property
    def config(self) -> DescentConfig:
        """The first group's configuration, for the settings that do not depend on λ."""
        return self.groups[0].config

    @property
    def configs(self) -> dict[float, DescentConfig]:
        return {runs.config.least_squares.l2: runs.config for runs in self.groups}

    @cached_property
    def replicates(self) -> Replicates:
        return self.groups[0].replicates if len(self.groups) == 1 else Replicates(self.settings)

    @property
    def setting_columns(self) -> dict[str, Any]:
        """The settings that a table names: the rate, and the others where they are in use."""
        columns, is_batched = self.settings.columns, self.config.batched
        unused = {name for name in ("momentum", "l2") if not columns[name].any()}
        unused |= set() if is_batched else {"batch_size", "seed"} - self.settings.varying_columns.keys()
        unused -= self.settings.hyperparameters.keys() & {"momentum"}
        return {name: values for name, values in columns.items() if name not in unused}

    def gather(self, get_values: Callable[[Runs], Any]) -> Any:
        """Call `get_values` on each group, and merge the arrays in the order of the sweep's runs."""
        return self._merge_arrays(list(map(get_values, self.groups)))

    def _merge_arrays(self, arrays: Sequence[Any]) -> Any:
        if len(arrays) == 1:
            return arrays[0]
        merged = np.empty((len(self.settings), *arrays[0].shape[1:]), arrays[0].dtype)
        for indices, array in zip(self.run_indices, arrays, strict=True):
            merged[indices] = array
        return merged

    @cached_property
    def steps_needed(self) -> Floats:
        return np.asarray(self.gather(lambda runs: runs.steps_needed))

    @cached_property
    def best_group(self) -> Runs:
        """The group that contains the best run. Without held-out rows, the lowest λ that has a best run."""
        if len(self.groups) > 1 and self.config.held_out:
            return min(self.groups, key=lambda runs: runs.ranking_cost.min())
        return next((runs for runs in self.groups[:-1] if runs.best_index is not None), self.groups[-1])

    @property
    def best_index(self) -> int | None:
        best = self.best_group.best_index
        return None if best is None else int(self.run_indices[self.groups.index(self.best_group)][best])

    def select(self, indices: Any) -> RunGroups:
        settings = self.settings.take(indices)
        groups, run_indices = [], []
        for group, own_indices in zip(self.groups, self.run_indices, strict=True):
            if len(selected := np.flatnonzero(settings.l2 == group.config.least_squares.l2)):
                groups.append(group.select(np.searchsorted(own_indices, indices[selected])))
                run_indices.append(selected)
        return RunGroups(settings, groups, run_indices)

    def compute_history(self, shape: tuple[int, ...]) -> History:
        if len(self.groups) == 1:
            return self.groups[0].compute_history(shape)
        histories = [
            runs.compute_history(runs.cost.shape, total_run_count=len(self.settings)).to_dict()
            for runs in self.groups
        ]
        arrays = {
            name: make_read_only(
                self._merge_arrays([history[name] for history in histories]).reshape(
                    *shape, *values.shape[1:]
                )
            )
            for name, values in histories[0].items()
            if name != "steps"
        }
        return History(histories[0]["steps"], **arrays)
