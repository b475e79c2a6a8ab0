"""One run of gradient descent."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from jaxreg import limits
from jaxreg.arrays import EPSILON, make_read_only
from jaxreg.core.objectives import Loss
from jaxreg.core.step import OptimizerFactory
from jaxreg.data.dataset import Dataset
from jaxreg.data.splits import held_out_notes
from jaxreg.display import format_number
from jaxreg.errors import DivergenceError, InputError
from jaxreg.regression.config import (
    DescentConfig,
    DescentOptions,
    configure,
    validate_settings,
    validate_steps,
)
from jaxreg.regression.fit_result import Fit, make_fit
from jaxreg.regression.model import compute_model_fields
from jaxreg.regression.optimum import compute_optimum, get_solver_data, make_coefficients
from jaxreg.regression.runs import Runs
from jaxreg.regression.settings import RunSettings, validate_rates
from jaxreg.regression.status import Status
from jaxreg.regression.theory import find_unstable_runs, predict_steps_needed

SOLVE_RTOL = 1e-9  # relative tolerance between `solve` and a fit with no learning_rate
DIVERGING_STEPS = 20  # steps to run if `steps` is None and the rate is unstable


def fit(
    data: Dataset,
    learning_rate: float | None = None,
    steps: float | None = None,
    *,
    start: Any = None,
    momentum: float = 0.0,
    l2: float = 0.0,
    validation: Any = None,
    intercept: bool = True,
    standardize: bool = False,
    tolerance: float = 1e-6,
    method: str = "auto",
    batch_size: int | None = None,
    seed: int = 0,
    optimizer: OptimizerFactory | None = None,
    hyperparameters: Mapping[str, Any] | None = None,
    loss: Loss | None = None,
    dtype: Any = "float64",
    device: str | None = None,
) -> Fit:
    """Run gradient descent at `learning_rate` for exactly `steps` updates, or until convergence.

    Without `learning_rate`, it standardises and chooses a rate. Without `steps` too, it returns the optimum.

    >>> fit(Dataset([1, 2], [300, 500]), learning_rate=0.01, steps=10_000).theta.round(4).tolist()
    [100.0116, 199.9929]

    Args:
        data: The rows, as a `Dataset`.
        learning_rate: α in θ := θ − α ∇J.
        steps: The number of updates; a float such as 1e9 is accepted. By default, until convergence.
        start: The initial theta, in the data's units. Zeros by default.
        momentum: β in v := βv + ∇J, θ := θ − αv; from 0 up to 1.
        l2: λ, which adds λ/(2m) Σ θⱼ² over the weights; with `standardize`, the standardised ones.
        validation: Held-out rows, as a `Dataset` or a file; or the fraction of `data` to hold out and
            exclude from training.
        intercept: `False` fits through the origin.
        standardize: Whether to descend on standardised features. Theta is still in the data's units.
        tolerance: The RMS distance from the optimum's predictions that counts as converged, as a
            fraction of y's standard deviation.
        method: "rows" reads the rows at every step, "leap" requires repeated squaring, and "auto"
            selects the fastest method.
        batch_size: The number of rows per step. By default, all of them.
        seed: The random seed for mini-batch shuffling and for the validation split.
        optimizer: A function from a rate to an optax optimiser, such as `optax.adam`.
        hyperparameters: Keyword arguments of `optimizer`, such as `{"weight_decay": 0.01}`.
        loss: An elementwise JAX function of (predictions, targets), such as `optax.huber_loss`.
            The cost is its mean.
        dtype: "float32" for steps that are taken one at a time. The summary, the leap and the reported
            cost stay float64.
        device: "cpu" or "gpu". By default large work goes to a GPU, if JAX has one.

    Raises:
        DivergenceError: The rate is too large. The error carries the run.
    """
    options = DescentOptions(
        start=start,
        momentum=momentum,
        intercept=intercept,
        standardize=standardize or learning_rate is None,
        tolerance=tolerance,
        method=method,
        batch_size=batch_size,
        seed=seed,
        optimizer=optimizer,
        hyperparameters=hyperparameters,
        loss=loss,
        dtype=dtype,
        l2=l2,
        standardized_l2=standardize,
        validation=validation,
        device=device,
    )
    settings = validate_settings(
        data, options, validate_rates(1.0 if learning_rate is None else learning_rate)
    )
    if several := [name for name, values in settings.columns.items() if values.size != 1]:
        raise InputError(f"fit takes one {several[0]}. Use sweep for several.")
    settings = settings.map_arrays(np.ravel)
    configs, settings = configure(data, options, settings, validate_steps(0 if steps is None else steps))
    config = next(iter(configs.values()))
    if not config.is_full_batch_sgd and (learning_rate is None or steps is None):
        raise InputError("With batch_size, optimizer or loss, both learning_rate and steps are required.")
    if learning_rate is None:
        settings = replace(settings, learning_rates=np.array([_compute_default_rate(config)]))

    if steps is None and learning_rate is None:
        return _fit_to_optimum(config, settings)
    if steps is None and find_unstable_runs(config, settings.sgd)[0]:
        steps = DIVERGING_STEPS
    elif steps is None:
        steps = min(predict_steps_needed(config, settings.sgd)[0], limits.MAX_STEPS)
    result = make_fit(Runs.take_steps(config, settings, validate_steps(steps, config)))
    if result.status == "diverged":
        raise _make_divergence_error(result)
    return result


def refit_at_rate(result: Fit, learning_rate: float) -> Fit:
    """Rerun the full-batch SGD fit `result` from its start at the stable `learning_rate`, to convergence."""
    config = replace(result._runs.config, force_row_loop=False)
    settings = replace(result._runs.settings, learning_rates=np.array([learning_rate]))
    return make_fit(Runs.take_steps(config, settings, int(predict_steps_needed(config, settings.sgd)[0])))


def _compute_default_rate(config: DescentConfig) -> float:
    """Return 1/L, the largest rate at which no eigendirection overshoots."""
    critical_rate = config.least_squares.compute_critical_rate()
    return float(critical_rate / 2) if np.isfinite(critical_rate) else 1.0


def _make_divergence_error(result: Fit) -> DivergenceError:
    if result.critical_rate is None:
        cause = f"the cost rose to {format_number(result.cost, 4)}. Try a smaller rate"
    else:
        cause = (
            f"it must be below the critical rate, {format_number(result.critical_rate, 12)}. Try a "
            "smaller one"
        )
    advice = ", or standardise the features." if result.scaled_theta is None else "."
    message = f"The learning rate {format_number(result.learning_rate)} diverges: {cause}{advice}"
    return DivergenceError(message, result)


def _fit_to_optimum(config: DescentConfig, settings: RunSettings) -> Fit:
    """Descend until only rounding error remains. If the result differs from the optimum, solve directly."""
    least_squares, singular_values = config.least_squares, config.least_squares.eigenbasis.singular_values
    target_rms = float(np.hypot(least_squares.means[-1], least_squares.std[-1]))
    # The coefficients amplify an error in the predictions by up to the condition number.
    condition = singular_values[0] / singular_values[singular_values > 0].min() if singular_values[0] else 1.0
    atol = EPSILON * (least_squares.std[-1] or target_rms or EPSILON) / condition
    steps_needed = predict_steps_needed(config, settings.sgd, atol)[0]
    steps = (
        int(steps_needed)
        if steps_needed <= (limits.MAX_STEPS if config.method == "leap" else limits.MAX_LOOP_STEPS)
        else 0
    )
    runs = Runs.take_steps(config, settings, steps)

    column_rms = np.hypot(least_squares.means[:-1], least_squares.std[:-1])
    column_rms = np.append(1.0, column_rms) if least_squares.intercept else column_rms
    exact = compute_optimum(
        config.data, least_squares.intercept, least_squares.l2, least_squares.standardized_l2
    )
    final = make_coefficients(
        config.data, least_squares.to_data_units(runs.theta[0]), least_squares.intercept
    )
    theta_error = np.abs(final.theta - exact.theta)
    matches = (theta_error <= SOLVE_RTOL * np.abs(exact.theta)) | (
        (theta_error * column_rms <= 16 * EPSILON * target_rms) & (column_rms > 0)
    )
    if exact.centred is not None:  # powers of a large x cancel, so close weights can predict differently
        rows = get_solver_data(config.data, True).least_squares().rows.X
        matches &= np.abs(rows @ (final.solver_theta - exact.centred)).max() <= SOLVE_RTOL * target_rms
    if matches.all():
        return make_fit(replace(runs, status=np.array([Status.CONVERGED])))

    result = make_fit(
        Runs.take_steps(replace(config, start=least_squares.from_data_units(exact.theta)), settings, 0)
    )
    fields = compute_model_fields(
        config.data,
        exact,
        least_squares.intercept,
        config.devices,
        least_squares.l2,
        least_squares.standardized_l2,
    )
    fields["notes"] += ("Descent does not reach the optimum on this data, so theta is solve's.",)
    if config.held_out:  # evaluated in centred powers, because raw powers lose precision
        fields["notes"] += held_out_notes(config.held_out)
        held_out = get_solver_data(config.held_out[0], least_squares.intercept)
        cost = held_out.cost(
            exact.solver_theta, intercept=least_squares.intercept, device=config.devices.kind
        )
        fields |= {
            "validation_cost": make_read_only([cost]),
            "training_cost": make_read_only([fields["rmse"] ** 2 / 2]),
        }
    return replace(result, status="converged", method="solve", **fields)
