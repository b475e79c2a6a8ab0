"""Closed-form results for full-batch descent on a quadratic cost, computed without a step loop."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from jaxreg import limits
from jaxreg.arrays import Floats
from jaxreg.core import convergence
from jaxreg.core.devices import map_over_runs
from jaxreg.core.leap import BitLoop, run_by_repeated_squaring
from jaxreg.core.stability import MeanSquareStability
from jaxreg.core.step import SgdSettings
from jaxreg.display import format_number
from jaxreg.regression.config import DescentConfig
from jaxreg.regression.rows import open_row_store
from jaxreg.regression.settings import RunSettings


def find_unstable_runs(config: DescentConfig, runs: SgdSettings) -> Any:
    """Return the mask of runs at or above the critical rate, or `None` if there is no critical rate."""
    critical_rate = config.compute_critical_rate(0.0 if runs.momentum is None else runs.momentum)
    return None if critical_rate is None else runs.rate >= critical_rate * (1 - 1e-12)


def compute_state_at_steps(
    config: DescentConfig, runs: SgdSettings, steps: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return theta (runs, p), the cost and the distance from the optimum after each run's `steps`."""
    bit_loop = BitLoop.from_bit_count((int(steps.max()) // 2).bit_length(), config.devices.tuning)
    kernel = partial(
        run_by_repeated_squaring,
        bit_loop=bit_loop,
        start=config.start,
        eigenbasis=config.least_squares.eigenbasis,
        rows=config.least_squares.rows,
    )
    theta, cost, distance = map_over_runs(
        kernel, (runs, steps), _compute_max_block_size(config), config.devices
    )
    return theta, cost, distance


def predict_steps_needed(
    config: DescentConfig,
    runs: SgdSettings,
    atol: float | None = None,
    max_steps: float = limits.MAX_STEPS,
) -> Floats:
    """Return the steps that each run needs to converge, capped at `max_steps`. A lower cap is faster."""
    tuning = config.devices.tuning
    if atol is None:
        atol = config.least_squares.compute_atol(config.tolerance)
    bit_loop = BitLoop.from_bit_count(
        convergence.steps_to_ordinal(max_steps).bit_length(), tuning, tuning.search_bits
    )
    # `jit` treats a Python float as a different type, which would trigger a second compilation.
    kernel = partial(
        convergence.compute_steps_needed,
        bit_loop=bit_loop,
        start=config.start,
        eigenbasis=config.least_squares.eigenbasis,
        atol=np.float64(atol),
    )
    step_counts = map_over_runs(kernel, (runs,), _compute_max_block_size(config), config.devices)
    step_counts = np.minimum(step_counts, float(max_steps)) if max_steps < limits.MAX_STEPS else step_counts
    return np.asarray(np.where(find_unstable_runs(config, runs), np.inf, step_counts))


def _compute_max_block_size(config: DescentConfig) -> int:
    return max(256, config.devices.block_values // config.least_squares.parameter_count)


def compute_mean_square_rates(configs: Mapping[float, DescentConfig], settings: RunSettings) -> Floats:
    """Return the mean-square stability limit of SGD on the squared error, from a pass over the rows.

    It has the shape to which `l2`, `batch_size` and `momentum` broadcast. `configs` has one entry per λ.
    """
    first = next(iter(configs.values()))
    rows = open_row_store(first.data, first.least_squares, first.devices, weight_column=False)
    with first.devices.use_float64():
        X = rows.get_host_matrix()

    @cache
    def analyze_noise(l2: float) -> MeanSquareStability:
        return MeanSquareStability(X, configs[l2].least_squares.eigenbasis)

    @cache
    def compute_rate(l2: float, batch_size: int, momentum: float) -> float:
        return analyze_noise(l2).compute_critical_rate(batch_size, momentum)

    grid = np.broadcast(settings.l2, settings.batch_size, settings.momentum)
    return np.reshape([compute_rate(*values) for values in grid], grid.shape)


def scale_critical_rate(critical_rate: Any, total_weight: float) -> dict[str, Any]:
    """Convert the critical rate for the scale factor 1/(2m) to the rates for each common factor."""
    return {
        "1/2m": critical_rate,
        "1/m": critical_rate / 2,
        "1/2": critical_rate / total_weight,
        "1": critical_rate / (2 * total_weight),
    }


def format_rate_range(rates: Any, digits: int) -> str:
    return " to ".join(format_number(rate, digits) for rate in dict.fromkeys([np.min(rates), np.max(rates)]))


def format_critical_rate_facts(critical_rate: Any, scaled_rates: dict[str, Any] | None) -> dict[str, str]:
    """Return the table entries for `critical_rate`, and for `scaled_rates` of the other scale factors."""
    facts = {} if critical_rate is None else {"critical rate": format_rate_range(critical_rate, 12)}
    if scaled_rates is not None:
        facts["  mean of squares"] = (
            f"{format_rate_range(scaled_rates['1/m'], 6)}, if your cost has 1/m in place of 1/(2m)"
        )
        facts["  sum of squares"] = (
            f"{format_rate_range(scaled_rates['1'], 6)}, or "
            f"{format_rate_range(scaled_rates['1/2'], 6)} for half the sum"
        )
    return facts
