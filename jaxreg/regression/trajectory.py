"""A run's state and gradient at requested steps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxreg import limits
from jaxreg.arrays import Floats, make_read_only
from jaxreg.core.cost import gradient
from jaxreg.core.devices import map_over_runs
from jaxreg.core.least_squares import LeastSquares
from jaxreg.errors import InputError
from jaxreg.regression.config import DescentConfig, validate_steps
from jaxreg.regression.evaluation import CostEvaluator
from jaxreg.regression.history import MAX_HISTORY_VALUES, History, Recording
from jaxreg.regression.runs import Runs
from jaxreg.regression.theory import compute_state_at_steps

_compute_gradients = jax.jit(jax.vmap(gradient, (0, None, None)))


def compute_history_at(runs: Runs, steps: Any) -> History:
    """Return the history of a single run at `steps`, in the given order."""
    config, max_points = runs.config, MAX_HISTORY_VALUES // (runs.theta.shape[1] + 1)
    limits.check_limit(
        len(steps) if isinstance(steps, range) else 0,
        max_points,
        "steps in a history",
        "Request fewer steps.",
    )
    raw_steps = np.atleast_1d(np.asarray(steps, object))
    if raw_steps.ndim != 1 or not raw_steps.size:
        raise InputError("steps must be an integer or a non-empty 1-D list, such as [0, 10, 100].")
    limits.check_limit(raw_steps.size, max_points, "steps in a history", "Request fewer steps.")
    requested_steps = np.array([float(validate_steps(step, config)) for step in raw_steps])
    unique_steps = np.union1d([0.0], requested_steps)

    def attach_recording(runs: Runs) -> Runs:
        theta = _compute_theta_at(runs, unique_steps)[np.searchsorted(unique_steps, requested_steps)]
        recording = Recording(make_read_only(requested_steps), theta[:, :, None])
        return replace(runs, recording=recording, folds=tuple(map(attach_recording, runs.folds)))

    history = attach_recording(runs).compute_history(())
    return attach_gradient(history, [config], config.least_squares.l2)


def _compute_theta_at(runs: Runs, steps: Floats) -> Floats:
    """Return theta (points, p) in the run's coordinates. `steps` is ascending and starts at 0."""
    config, recording = runs.config, runs.recording
    if config.method == "leap":
        return compute_state_at_steps(config, runs.settings.take(np.zeros(len(steps), int)).sgd, steps)[0]
    if recording is None or not np.isin(steps, recording.steps).all():
        recording = runs.record_steps(steps)
    return recording.select_steps(steps).theta[:, :, 0]


def attach_gradient(history: History, configs: Sequence[DescentConfig], l2: Any) -> History:
    """Return `history` with `gradient` enabled. `l2` is each run's λ, and `configs` has one entry per λ."""
    return replace(history, _gradient_function=partial(_compute_run_gradients, configs, l2))


def _compute_run_gradients(configs: Sequence[DescentConfig], l2: Any, theta: Floats) -> Floats:
    gradients = np.empty(theta.shape)
    for config in configs:
        mask = np.broadcast_to(np.expand_dims(l2 == config.least_squares.l2, -1), theta.shape[:-1])
        least_squares = config.least_squares
        scaled_gradients = compute_scaled_gradient(config, least_squares.from_data_units(theta[mask]))
        gradients[mask] = _convert_gradient_to_data_units(least_squares, scaled_gradients)
    return gradients


def compute_scaled_gradient(config: DescentConfig, theta: Floats) -> Floats:
    """Return the gradient of the run's cost at each row of `theta` (points, p), in the run's coordinates."""
    if config.cost.is_custom:
        return np.asarray(CostEvaluator(config).evaluate_on_rows(theta)[1])
    X, y = config.least_squares.rows
    max_block_size = max(256, config.devices.block_values // len(y))
    return np.asarray(
        map_over_runs(lambda block: _compute_gradients(block, X, y), (theta,), max_block_size, config.devices)
    )


def _convert_gradient_to_data_units(least_squares: LeastSquares, gradients: Floats) -> Floats:
    """Apply the chain rule through `from_data_units`."""
    if not least_squares.standardize:
        return gradients
    with np.errstate(all="ignore"):  # a diverged run
        if not least_squares.intercept:
            return gradients * least_squares.scales
        weights = gradients[:, 1:] * least_squares.scales + gradients[:, :1] * least_squares.means[:-1]
        return np.column_stack([gradients[:, 0], weights])
