"""A sweep's default rates, its recommended rate, and its advice when no rate converges."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from jaxreg import limits
from jaxreg.arrays import EPSILON, Floats
from jaxreg.core.optimizers import RATE
from jaxreg.core.step import SgdSettings
from jaxreg.display import format_count, format_number
from jaxreg.regression.config import DescentConfig
from jaxreg.regression.runs import Runs
from jaxreg.regression.settings import RunSettings
from jaxreg.regression.status import Status
from jaxreg.regression.theory import compute_mean_square_rates, predict_steps_needed

# The default rates of SGD, as fractions of its stability limit: far too small, about right, and too large.
DEFAULT_FRACTIONS = np.array(
    [0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.01, 1.1, 2]
)
DEFAULT_OPTIMIZER_RATES = np.geomspace(1e-4, 10, 16)  # another optimizer has no known limit
SAFE_FRACTION = 0.5  # of the largest stable rate, which other rows of the same distribution can lower
MIN_STANDARDIZING_SPEEDUP = 10
FLOAT32_ADVICE = "In float32, a step under 1e-7 of theta is lost: raise tolerance, or use dtype float64."


def compute_rate_scale(configs: Mapping[float, DescentConfig], settings: RunSettings) -> Floats:
    """Return the stability limit by which `DEFAULT_FRACTIONS` are multiplied. It broadcasts with `settings`.

    Full batches share the limit of the largest momentum, so that their runs form a grid. With a user's
    loss, the limit is that of the squared error.
    """
    if next(iter(configs.values())).batched:
        scale = compute_mean_square_rates(configs, settings)
        return np.where(np.isfinite(scale), scale, 1.0)
    scales = [_compute_full_batch_scale(config, settings.momentum.max()) for config in configs.values()]
    return np.asarray(np.take(scales, np.searchsorted(list(configs), settings.l2)))


def _compute_full_batch_scale(config: DescentConfig, momentum: float) -> float:
    critical = config.compute_critical_rate(momentum) or config.least_squares.compute_critical_rate(momentum)
    return float(critical) if np.isfinite(critical) else 1.0


def compute_recommended_rate(runs: Runs, mean_square_rate: float | None) -> float | None:
    """Return the best rate, lowered to half of the stability limit and of the largest rate seen to work.

    `mean_square_rate` is the limit for the best run's mini-batches, if it is known.
    """
    settings, best = runs.settings, runs.best_index
    critical = runs.config.compute_critical_rate(
        settings.momentum.min() if best is None else settings.momentum[best]
    )
    limit = critical or mean_square_rate or np.inf
    if best is None or runs.starts_converged or not runs.steps:  # then the runs say nothing about the rate
        return float(SAFE_FRACTION * limit) if np.isfinite(limit) else None
    rate = settings.learning_rates[best]
    if critical is None:
        on_line = _find_line(runs, best)
        rates, failed = settings.learning_rates[on_line], runs.status[on_line] >= Status.STALLED
        first_failure = rates[failed & (rates >= rate)].min(initial=np.inf)  # with any seed
        limit = min(limit, rates[rates < first_failure].max(initial=0.0))
    return float(min(rate, SAFE_FRACTION * limit)) or None


def _find_line(runs: Runs, run: int) -> Any:
    """Return a mask of the runs that differ from `run` only in their rate and their seed."""
    others = [values for name, values in runs.settings.columns.items() if name not in (RATE, "seed")]
    return np.all([values == values[run] for values in others], axis=0)


def make_advice(runs: Runs) -> tuple[str, ...]:
    if runs.starts_converged:
        return ("The start is the optimum already, so these runs do not compare the rates.",)
    statuses = runs.replicates.summarize_statuses(runs.status)
    if (statuses == Status.CONVERGED).any():
        return ()
    if (statuses == Status.DIVERGED).all():
        with_seed = "" if (runs.status == Status.DIVERGED).all() else " with at least one seed"
        summary = f"Every rate diverged{with_seed}. Try smaller ones."
    elif runs.best_index is not None and runs.status[runs.best_index] == Status.STOPPED:
        return (describe_stop(runs.select([runs.best_index]), "The best run's theta"),)
    elif (
        runs.best_index is not None
        and runs.status[runs.best_index] == Status.SETTLED
        and not runs.config.batched
    ):
        return (
            "The best run oscillates about its fixed point. "
            "More steps will not help; a smaller or decaying rate will.",
            *_describe_shift(runs),
        )
    else:
        summary = f"No rate converged in {format_count(runs.steps, 'step')}."
    advise = _advise_from_theory if runs.config.is_full_batch_sgd else _advise_from_costs
    return summary, *advise(runs)


def _describe_shift(runs: Runs) -> Iterator[str]:
    if runs.config.may_shift_optimum:
        yield "Weight decay shifts the fixed point away from the optimum, so compare the runs by cost."


def describe_stop(run: Runs, subject: str) -> str:
    """Say since when a single stopped run has not moved, and why an optimizer stops."""
    history = run.compute_history(())
    distances = np.abs(history.theta - history.theta[-1]).max(axis=1)
    late_movement = distances[history.steps >= run.steps * 3 // 4].max()
    rounding = 4 * EPSILON * np.abs(history.theta[-1]).max()
    # A schedule in float32 can end at a residue, not at 0, so a drift at the final speed is no movement.
    step = history.steps[np.flatnonzero(distances > max(8 * late_movement, rounding)).max(initial=-1) + 1]
    return (
        f"{subject} has not moved since step {format_count(step)}, so more steps will not help. "
        "It is at a fixed point of the optimizer, not at the optimum of the cost: weight decay shifts that "
        "point, and a schedule that reaches 0 stops at any point."
        + (f" {FLOAT32_ADVICE}" if run.config.dtype == np.float32 else "")
    )


def _advise_from_theory(runs: Runs) -> Iterator[str]:
    """Yield what would help full-batch SGD: standardising, or a better rate."""
    config, momentum = runs.config, float(runs.settings.momentum.max())
    rates, needed = _predict_default_sweep(config, momentum)
    fewest = needed.min()
    if fewest > runs.steps and not config.least_squares.standardize:
        least_squares = config.data.least_squares(config.least_squares.intercept, standardize=True).with_l2(
            config.least_squares.l2, True
        )
        scaled = replace(
            config, least_squares=least_squares, start=least_squares.from_data_units(config.start)
        )
        standardized = _predict_default_sweep(scaled, momentum)[1].min()
        helps = standardized * MIN_STANDARDIZING_SPEEDUP <= fewest or standardized <= runs.steps
        if helps and np.isfinite(standardized):
            before = format_count(fewest) if np.isfinite(fewest) else f"over {limits.MAX_STEPS:g}"
            j = _find_worst_scaled_feature(config)
            yield (
                f"The cause is scaling, above all of {config.data.features[j]} "
                f"(mean {format_number(least_squares.means[j], 4)}, "
                f"standard deviation {format_number(least_squares.std[j], 4)}). "
                f"Standardising would take {format_count(standardized, 'step')} instead of {before}."
            )
            return
    safe = needed[DEFAULT_FRACTIONS <= SAFE_FRACTION].argmin()
    if needed[safe] < runs.steps_needed.min() / 2:
        yield f"A rate of {format_number(rates[safe], 4)} would take {format_count(needed[safe], 'step')}."


def _advise_from_costs(runs: Runs) -> Iterator[str]:
    """Yield what the final costs show, where there is no theory."""
    if (runs.status == Status.STALLED).any():
        yield "A stalled run has stopped on a plateau, above a lower cost. Try another start."
    if runs.best_index is None:
        return
    yield from _describe_shift(runs)
    if runs.config.dtype == np.float32:
        yield FLOAT32_ADVICE
    if runs.settings.batch_size[runs.best_index] < runs.config.data.rows:
        yield "With mini-batches, a fixed rate hovers above the optimum, so compare the runs by cost."
    rates, best_rate = (
        runs.settings.learning_rates[_find_line(runs, runs.best_index)],
        runs.settings.learning_rates[runs.best_index],
    )
    if runs.status[runs.best_index] == Status.ROSE:
        yield "Even the best run's cost rose. Try smaller rates."
    elif not runs.steps:
        return
    elif rates.min() < best_rate == rates.max():
        yield "The largest rate did best, so try larger ones too."
    elif rates.max() > best_rate == rates.min():
        yield "The smallest rate did best, so try smaller ones too."


def _predict_default_sweep(config: DescentConfig, momentum: float) -> tuple[Floats, Floats]:
    """Return the default rates, and the steps that each needs."""
    rates = DEFAULT_FRACTIONS * _compute_full_batch_scale(config, momentum)
    return rates, predict_steps_needed(
        config, SgdSettings(rates, np.full_like(rates, momentum) if momentum else None)
    )


def _find_worst_scaled_feature(config: DescentConfig) -> int:
    """Return the feature that is too large, too small or too far off centre by the greatest factor."""
    least_squares = config.least_squares
    sizes = np.hypot(least_squares.means[:-1], least_squares.std[:-1])
    with np.errstate(all="ignore"):
        if least_squares.intercept:
            factors = np.maximum(sizes, 1) / np.minimum(least_squares.scales, 1)
            factors = np.maximum(factors, np.where(least_squares.constant, 0, sizes / least_squares.scales))
        else:
            factors = np.abs(np.log(sizes))
    return int(np.where(sizes > 0, factors, -1).argmax())
