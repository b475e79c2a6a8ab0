"""How a run ended, decided from its cost, its gradient and a few checkpoints."""

from enum import IntEnum
from typing import Any

import numpy as np
lazy from scipy.optimize import nnls

from jaxreg.arrays import Floats
from jaxreg.regression.config import DescentConfig
from jaxreg.regression.evaluation import CostEvaluator, Evaluation, compute_norms
from jaxreg.regression.history import Recording

NOISE_CHECKPOINTS = 8  # of a mini-batch run, evenly spaced over its second half
TREND_FACTOR = 100  # a change by this factor in the squared moves between checkpoints is more than noise
NOISE_FACTOR = 4  # noise alone seldom puts the squared mean on an axis past this many times the variance
MIN_STEPS = 8  # fewer do not show whether theta has stopped
MIN_OSCILLATION_STEPS = 100  # fewer do not show whether an oscillation decays


class Status(IntEnum):
    """How a run ended. `STALLED` and the later ones are failures."""

    SLOW = 0
    CONVERGED = 1
    SETTLED = 2
    STOPPED = 3
    STALLED = 4
    ROSE = 5
    DIVERGED = 6


STATUS_NAMES = np.array([status.name.lower() for status in Status])


def list_checkpoint_steps(config: DescentConfig, steps: int) -> Floats:
    """Return the steps, from 0 to `steps`, at which `classify_runs` needs theta."""
    checkpoints = [
        0,
        steps,
        *(_list_noise_steps(steps) if config.batched or config.may_shift_optimum else []),
    ]
    if config.optimizer is not None or not config.cost.is_quadratic:
        checkpoints += _list_late_steps(steps)
    return np.array(sorted(set(checkpoints)), np.float64)


def _list_noise_steps(steps: int) -> list[int]:
    parts = 2 * NOISE_CHECKPOINTS
    return [steps * (part + 1) // parts for part in range(NOISE_CHECKPOINTS, parts)] if steps >= parts else []


def _list_late_steps(steps: int) -> list[int]:
    return [steps * 3 // 4, steps - 1, steps] if steps >= MIN_STEPS else []


def classify_runs(
    evaluator: CostEvaluator, recording: Recording, final: Evaluation, is_unstable: Any, is_batched: Any
) -> Any:
    """Return each run's `Status`. `is_unstable` is the critical rate's verdict, or `None` without one."""
    config, steps, references = evaluator.config, int(recording.steps[-1]), evaluator.references.cost
    cost, stationary = final.cost, evaluator.is_stationary(final.gradient)
    # From a start at the optimum any noise would look like divergence, so the cost at zero counts too.
    max_reference_cost = np.fmax.reduce(references[:2])
    settled = stalled = stopped = np.zeros(len(cost), bool)
    with np.errstate(all="ignore"):
        diverged = cost > max_reference_cost + abs(max_reference_cost) if is_unstable is None else is_unstable
        diverged = diverged | ~np.isfinite(cost)
        rose = cost > references[0] + 1e-9 * abs(references[0])
        if config.batched and (noise_steps := _list_noise_steps(steps)):
            settled, growing = _analyze_noise(evaluator, np.array(recording.get_theta(noise_steps)), final)
            settled, rose = settled & is_batched, rose | (growing & is_batched)
        if config.may_shift_optimum and steps >= MIN_OSCILLATION_STEPS:
            settled = settled | _find_steady(
                evaluator.whiten(np.array(recording.get_theta(_list_noise_steps(steps))))
            )
        if config.cost.is_custom:
            min_cost = np.fmin.reduce(np.append(cost[~diverged], references))
            stalled = stationary & (
                cost > min_cost + config.tolerance * (max_reference_cost - min_cost) + 1e-12 * abs(min_cost)
            )
        if config.optimizer is not None and steps >= MIN_STEPS:
            late_theta = recording.get_theta(_list_late_steps(steps))
            stopped = _find_stopped(evaluator, late_theta, final)
            if not config.cost.is_custom and steps >= MIN_OSCILLATION_STEPS:
                settled = settled | (~is_batched & _find_oscillating(evaluator, late_theta, final))
        if not config.cost.is_quadratic and steps >= MIN_OSCILLATION_STEPS:
            late_theta = recording.get_theta(_list_late_steps(steps))
            undecided = ~(diverged | stationary | rose | settled)
            at_kink = _find_at_kink(evaluator, late_theta, final, undecided)
            settled, stopped = settled | at_kink, stopped & ~at_kink
    return np.select(
        [diverged, stalled, stationary, stopped, rose, settled],
        [Status.DIVERGED, Status.STALLED, Status.CONVERGED, Status.STOPPED, Status.ROSE, Status.SETTLED],
        Status.SLOW,
    )


def _analyze_noise(evaluator: CostEvaluator, checkpoints: Floats, final: Evaluation) -> tuple[Any, Any]:
    """Return which mini-batch runs fluctuate about the optimum, and which oscillate with growing amplitude.

    A run has settled if its mean position is nearer to the optimum than its standard deviation, and that is
    steady. The variance comes from successive differences, so that a smooth drift does not count. The mean
    of so few points is noisy too, so an offset that noise explains on its axis is ignored.
    """
    positions = evaluator.whiten(checkpoints)
    changes = np.diff(positions, axis=0)
    variances = np.square(changes).sum(axis=-1) / 2
    mean_gradient = evaluator.compute_whitened_gradient(np.nan_to_num(checkpoints.mean(axis=0)))
    # The curvature between the mean and the last position converts a gradient to a distance.
    gradient_change, offset = final.gradient - mean_gradient, positions[-1] - positions.mean(axis=0)
    curvature = compute_norms(gradient_change) / compute_norms(offset)
    early, late = (half.mean(axis=0) for half in np.array_split(variances, 2))
    squared_offsets = np.square(mean_gradient / curvature[:, None])
    on_axes = squared_offsets[:, : positions.shape[-1]]
    reverses = (changes > 0).any(axis=0) & (changes < 0).any(axis=0)
    on_axes[reverses & (on_axes <= NOISE_FACTOR * np.square(changes).mean(axis=0) / 2)] = 0
    settled = (squared_offsets.sum(axis=-1) <= variances.mean(axis=0)) & (early <= TREND_FACTOR * late)
    # By the trapezoid rule, this is twice the rise in cost from the mean position to the last.
    rise = np.einsum("ij,ij->i", (final.gradient + mean_gradient)[:, : offset.shape[1]], offset)
    return settled, (late > TREND_FACTOR**2 * early) & (early > 0) & (rise > 0)


def _find_steady(positions: Floats) -> Any:
    """Return which runs fluctuate about some point, from whitened `positions` (checkpoints, runs, k).

    Weight decay moves that point from the optimum, so the only evidence is that each axis has no trend, or
    one that is small and decaying.
    """
    changes = np.diff(positions, axis=0)
    trends = np.subtract(*(half.mean(axis=0) for half in np.array_split(positions, 2)))
    is_noise = np.square(trends) <= NOISE_FACTOR * np.square(changes).mean(axis=0) / 2
    reverses = (changes >= 0).any(axis=0) & (changes <= 0).any(axis=0)
    early, late = (np.square(half).sum(axis=0) for half in np.array_split(changes, 2))
    is_decaying = (late < early / 4) & (np.abs(trends) <= 1e-3 * np.abs(positions[-1]))
    is_moving = early.sum(axis=-1) < TREND_FACTOR**2 * late.sum(axis=-1)
    return ((is_noise & reverses) | is_decaying).all(axis=-1) & is_moving


def _find_stopped(evaluator: CostEvaluator, late_theta: list[Floats], final: Evaluation) -> Any:
    """Return which runs no longer move, although the gradient of the cost is not zero.

    Descent along a flat direction also slows down, but only in proportion to its gradient. A run has stopped
    if its speed has fallen far more than its gradient has.
    """
    config, (earlier, previous, theta) = evaluator.config, late_theta
    singular_values = config.least_squares.eigenbasis.singular_values
    movement = np.maximum(compute_norms(theta - earlier), compute_norms(theta - previous))
    speed_ratio = 4 * movement / compute_norms(theta - config.start)
    if not len(runs := np.flatnonzero(speed_ratio <= np.sqrt(config.tolerance))):
        return np.zeros(len(theta), bool)
    start_norm, final_norm = (
        compute_norms(gradient[..., : len(singular_values)] * singular_values)
        for gradient in (evaluator.references.gradient[0], final.gradient[runs])
    )
    stopped = np.zeros(len(theta), bool)
    stopped[runs] = speed_ratio[runs] <= 1e-3 * final_norm / start_norm
    return stopped


def _find_oscillating(evaluator: CostEvaluator, late_theta: list[Floats], final: Evaluation) -> Any:
    """Return which runs step back and forth across their fixed point, at an amplitude that persists."""
    earlier, previous, theta = late_theta
    step_length, drift = (compute_norms(evaluator.whiten(theta - other)) for other in (previous, earlier))
    offset = 0 if evaluator.config.may_shift_optimum else final.gradient_norm
    is_oscillating = np.maximum(offset, drift) <= 2 * step_length
    runs = np.flatnonzero(is_oscillating)
    before, last, after = (
        compute_norms(evaluator.compute_whitened_gradient(each[runs])) for each in late_theta
    )
    is_oscillating[runs] = np.maximum(last, after) >= (1 - 1e-3) * before
    return is_oscillating


def _find_at_kink(
    evaluator: CostEvaluator, late_theta: list[Floats], final: Evaluation, eligible: Any
) -> Any:
    """Return which runs oscillate about an optimum at which the cost has no derivative, as an L1 loss does.

    The gradient never vanishes there. Instead, some convex combination of the gradients near the run does.
    """
    config, (earlier, previous, theta) = evaluator.config, late_theta
    changes = [evaluator.whiten(theta - other) for other in (previous, earlier, config.start)]
    step_length, drift, displacement = map(compute_norms, changes)
    radius = np.maximum(config.least_squares.compute_atol(np.sqrt(config.tolerance)), 2 * step_length)
    at_kink = np.zeros(len(theta), bool)
    # Each probe is a pass over the rows, so runs that still drift far, or in a straight line, are left out.
    is_straight = np.einsum("ij,ij->i", *changes[:2]) > 0.99 * step_length * drift
    has_small_drift = drift <= np.maximum(2 * radius, np.where(is_straight, 0, displacement / 20))
    if not len(runs := np.flatnonzero(eligible & has_small_drift)):
        return at_kink
    theta, gradient, radius, norm = theta[runs], final.gradient[runs], radius[runs], final.gradient_norm[runs]

    def evaluate_offset(directions: Floats, distances: Floats) -> Evaluation:
        steps = evaluator.unwhiten(directions * (distances / compute_norms(directions))[:, None])
        return evaluator.evaluate(theta - np.nan_to_num(steps))

    # If the local curvature takes the gradient to zero within about the radius, the cost is smooth there.
    distance = np.full(len(runs), config.least_squares.compute_atol(config.tolerance) / 1000)
    change = compute_norms(evaluate_offset(gradient, distance).gradient - gradient) / norm
    is_undecided = (change < distance / (2 * radius)) | (change > 0.1)
    # Wolfe's method: the shortest convex combination is a descent direction, unless it is zero.
    bundle, min_norm_gradient = [gradient], gradient.copy()
    better_cost = final.cost[runs] - config.tolerance * np.abs(
        evaluator.references.cost[1] - final.cost[runs]
    )
    for _ in range(4 * theta.shape[1] + 16):
        if not is_undecided.any():
            break
        probed = evaluate_offset(min_norm_gradient, radius)
        bundle.append(probed.gradient)
        is_decreasing = np.einsum("ij,ij->i", probed.gradient, min_norm_gradient) > 0
        is_undecided &= ~is_decreasing | (probed.cost >= better_cost)
        radius = np.where(is_decreasing, 2 * radius, radius)  # the fall is within the tolerance so far
        for index in np.flatnonzero(is_undecided):
            min_norm_gradient[index] = _find_shortest_combination(np.array([each[index] for each in bundle]))
        at_kink[runs] |= is_undecided & (compute_norms(min_norm_gradient) <= config.tolerance * norm)
        is_undecided &= ~at_kink[runs]
    return at_kink


def _find_shortest_combination(vectors: Floats) -> Floats:
    """Return the point of least norm in the convex hull of `vectors` (count, k)."""
    system = np.vstack([vectors.T / np.abs(vectors).max(), np.ones(len(vectors))])
    weights = nnls(system, np.eye(len(system))[-1])[0]
    return np.asarray(weights @ vectors / weights.sum())
