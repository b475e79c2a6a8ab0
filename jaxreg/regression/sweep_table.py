"""A sweep as a table: some of its settings, and what follows from them."""

from collections import Counter
from typing import Any

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.core.optimizers import RATE
from jaxreg.display import Table, format_count, format_number
from jaxreg.regression.runs import RunGroups
from jaxreg.regression.settings import sort_into_groups
from jaxreg.regression.theory import format_critical_rate_facts, format_rate_range

MAX_ROWS = 30
_LABELS = {RATE: "rate", "batch_size": "batch size"}


def make_sweep_table(sweep: Any, runs: RunGroups) -> Table:
    """Return the table that prints a `Sweep`, with a row for each setting. `runs` are that sweep's own."""
    replicates = runs.replicates
    setting_count, has_seeds = len(replicates.first_runs), replicates.has_several_seeds
    best = None if runs.best_index is None else int(replicates.setting_indices[runs.best_index])
    columns = {
        _LABELS.get(name, name): values[replicates.first_runs]
        for name, values in runs.setting_columns.items()
        if name != "seed" or (not has_seeds and name in runs.settings.varying_columns)
    }
    costs = {"cost": sweep.cost, "held-out cost": sweep.validation_cost}
    costs = {name: values.ravel() for name, values in costs.items() if values is not None}
    shown, rule = _choose_rows(runs, replicates.compute_mean([*costs.values()][-1]), best)
    members = [replicates.find_runs(setting) if has_seeds else [setting] for setting in shown]
    if sweep.cost.size < runs.config.devices.tuning.partial_table_runs:
        steps_needed = runs.steps_needed[np.concatenate(members)]
    else:
        steps_needed = runs.select(np.concatenate(members)).steps_needed

    cells: dict[str, Any] = {
        name: list(map(format_setting, values[shown])) for name, values in columns.items()
    }
    cells["status"] = [
        _format_statuses(sweep.status.flat[indices].tolist()) + " (best)" * (setting == best)
        for setting, indices in zip(shown.tolist(), members, strict=True)
    ]
    for name, values in costs.items():
        means = replicates.compute_mean(values)[shown]
        if has_seeds:
            errors = replicates.compute_standard_error(values)[shown]
            cells[f"mean {name}"] = list(map(_format_mean, means, errors, strict=True))
        else:
            cells[name] = list(map(format_number, means))
    parts = np.split(steps_needed, np.cumsum([len(indices) for indices in members])[:-1])
    cells["steps needed"] = [_format_steps(np.inf if np.isinf(part).any() else part.mean()) for part in parts]

    notes = []
    if len(shown) < setting_count:
        noun = "settings" if has_seeds else "runs"
        notes.append(f"{len(shown)} of the {format_count(setting_count)} {noun} are shown{rule}.")
    if has_seeds:
        seed_counts = " to ".join(
            map(
                str,
                np.unique(
                    replicates.seed_counts[[replicates.seed_counts.argmin(), replicates.seed_counts.argmax()]]
                ),
            )
        )
        notes.append(f"Each row is the mean of {seed_counts} seeds, ± its standard error.")
    best_facts = (
        {}
        if best is None
        else {f"best {name}": format_setting(values[best]) for name, values in columns.items()}
    )
    rows = list(zip(*cells.values(), strict=True))
    return Table(
        _format_title(sweep, runs),
        tuple(cells),
        rows,
        _list_facts(sweep, best_facts),
        (*notes, *sweep.notes, *sweep.advice),
    )


def _choose_rows(runs: RunGroups, costs: Floats, best: int | None) -> tuple[Any, str]:
    """Return the indices of the settings to show, and how they were chosen. `costs` is (settings,).

    A small grid is shown whole, and a larger one by the best rate for each combination of the others.
    """
    columns, first_runs = runs.settings.varying_columns, runs.replicates.first_runs
    others = [values[first_runs] for name, values in columns.items() if name not in (RATE, "seed")]
    if others and len(costs) <= 2 * MAX_ROWS:
        return np.arange(len(costs)), ""
    shown, rule = np.linspace(0, len(costs) - 1, min(len(costs), MAX_ROWS)).round().astype(int), ""
    if others:
        order, starts = sort_into_groups(others, len(costs))
        if 4 < len(starts) <= 2 * MAX_ROWS:
            shown = np.array([group[costs[group].argmin()] for group in np.split(order, starts[1:])])
            rule = ": the best, and the rate with the lowest cost for each combination of the other settings"
    return np.unique(shown if best is None else np.append(shown, best)), rule


def _format_title(sweep: Any, runs: RunGroups) -> str:
    title = f"Sweep: {format_count(sweep.cost.size, 'run')} of {format_count(sweep.steps, 'step')}"
    if fold_count := len(runs.config.folds):
        title += f", in {fold_count} folds"
    return title + (", on standardised features" if sweep.standardized else "")


def _list_facts(sweep: Any, best_facts: dict[str, str]) -> dict[str, str]:
    facts = {}
    if sweep.recommended_rate is not None:
        facts["recommended rate"] = format_number(sweep.recommended_rate, 6)
    facts |= best_facts | format_critical_rate_facts(sweep.critical_rate, sweep.critical_rates)
    if sweep.mean_square_critical_rate is not None:
        facts["mean-square critical rate"] = format_rate_range(sweep.mean_square_critical_rate, 6)
    return facts | format_device_facts(sweep)


def format_device_facts(result: Any) -> dict[str, str]:
    """Return the table entries that say where and how a `Sweep` or a `Fit` was computed."""
    facts = {"device": str(result.device)}
    if result.engine != "xla":
        facts["engine"] = result.engine
    if result.dtype != "float64":
        facts["dtype"] = result.dtype
    return facts


def format_setting(value: Any) -> str:
    return format_number(value, 6) if isinstance(value, float) else str(value)


def _format_statuses(statuses: list[str]) -> str:
    counts = Counter(statuses).most_common()
    return statuses[0] if len(counts) == 1 else ", ".join(f"{status} x{count}" for status, count in counts)


def _format_mean(mean: float, error: float) -> str:
    return format_number(mean, 7) + (f" ± {format_number(error, 2)}" if np.isfinite(error) else "")


def _format_steps(needed: float) -> str:
    return "" if np.isnan(needed) else "never" if np.isinf(needed) else format_count(needed)
