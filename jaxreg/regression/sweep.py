"""Many runs of gradient descent at once."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from jaxreg import limits
from jaxreg.core.objectives import Cost, Loss
from jaxreg.core.step import OptimizerFactory
from jaxreg.data.dataset import Dataset
from jaxreg.regression.advice import DEFAULT_FRACTIONS, DEFAULT_OPTIMIZER_RATES, compute_rate_scale
from jaxreg.regression.config import DescentOptions, configure, validate_settings, validate_steps
from jaxreg.regression.runs import RunGroups
from jaxreg.regression.settings import validate_rates
from jaxreg.regression.sweep_result import Sweep, make_sweep

__all__ = ["Sweep", "sweep"]


def sweep(
    data: Dataset,
    learning_rates: Any = None,
    steps: float = 1000,
    *,
    start: Any = None,
    momentum: Any = 0.0,
    l2: Any = 0.0,
    validation: Any = None,
    folds: Any = None,
    intercept: bool = True,
    standardize: bool = False,
    tolerance: float = 1e-6,
    method: str = "auto",
    batch_size: Any = None,
    seed: Any = 0,
    optimizer: OptimizerFactory | None = None,
    hyperparameters: Mapping[str, Any] | None = None,
    product: bool = False,
    loss: Loss | None = None,
    cost: Cost | None = None,
    dtype: Any = "float64",
    device: str | None = None,
) -> Sweep:
    """Run gradient descent at many learning rates at once, and return the runs as a `Sweep`.

    A run that diverges is reported in `status`, and raises no error. `learning_rates`, `momentum`, `l2`,
    `batch_size`, each of `hyperparameters` and `seed` broadcast against each other.

    >>> sweep(Dataset([1, 2], [300, 500]), [0.01, 0.5, 0.8]).status.tolist()
    ['slow', 'converged', 'diverged']

    Args:
        data: The rows, as a `Dataset`.
        learning_rates: α in θ := θ − α ∇J. By default, 18 around the stability limit, on a last axis.
        steps: How many updates each run takes; 1e9 works.
        start: The first theta, in the data's units. Zeros by default.
        momentum: β in v := βv + ∇J, θ := θ − αv; from 0 up to 1.
        l2: λ, which adds λ/(2m) Σ θⱼ² over the weights; with `standardize`, the standardised ones.
        validation: Held-out rows, as a `Dataset` or a file; or the fraction of `data` to hold out, which the
            runs then do not train on. The best run is the one with the least held-out cost.
        folds: A number of folds for cross-validation, or each row's fold as an array. The runs are taken
            on all the rows, and again on each fold's training rows for their held-out cost.
        intercept: `False` fits through the origin.
        standardize: Whether to descend on standardised features. Theta is still in the data's units.
        tolerance: A run has converged when its predictions are this near the optimum's, in root mean
            square and as a fraction of y's standard deviation.
        method: "rows" reads the rows at every step. "leap" takes T steps in log T work, and is for plain
            full-batch descent only. "auto" takes the fastest method that gives the same answer.
        batch_size: How many rows each step uses. The default is all of them.
        seed: The random seed that shuffles mini-batches. Runs that differ only in it are replicates, and
            are compared by their mean. The first seed also draws the held-out rows or the folds.
        optimizer: A function from a learning rate to an optax optimizer, such as `optax.adam`.
        hyperparameters: Keyword arguments of `optimizer`, each a number or an array of numbers, such as
            `{"weight_decay": [0, 0.01]}`.
        product: Whether to run every combination instead of broadcasting. Each setting with several values
            gets an axis, in the order `learning_rates`, `momentum`, `l2`, `batch_size`, `hyperparameters`,
            `seed`.
        loss: An elementwise JAX function of (predictions, targets), such as `optax.huber_loss`.
            The cost is its mean.
        cost: A pure JAX function of theta (p,), the design matrix (m, p) and y (m,), for a cost that
            is not a mean over the rows. A `loss` is faster.
        dtype: "float32" for steps that are taken one at a time. The summary, the leap and the reported
            costs stay float64.
        device: "cpu" or "gpu". By default large work goes to a GPU, if JAX has one.
    """
    named = hyperparameters.values() if isinstance(hyperparameters, Mapping) else ()
    for values in (learning_rates, momentum, l2, batch_size, seed, *named):  # before any is copied
        _check_run_count(len(values) if isinstance(values, range) else int(getattr(values, "size", 1)))
    options = DescentOptions(
        start=start,
        momentum=momentum,
        intercept=intercept,
        standardize=standardize,
        tolerance=tolerance,
        method=method,
        batch_size=batch_size,
        seed=seed,
        optimizer=optimizer,
        hyperparameters=hyperparameters,
        loss=loss,
        cost=cost,
        dtype=dtype,
        l2=l2,
        standardized_l2=standardize,
        validation=validation,
        folds=folds,
        device=device,
    )
    default_rates = DEFAULT_FRACTIONS if options.custom_optimizer is None else DEFAULT_OPTIMIZER_RATES
    rates = default_rates if learning_rates is None else validate_rates(learning_rates)
    settings = validate_settings(data, options, rates)
    if product:
        settings = settings.make_product()
    elif learning_rates is None:
        settings = settings.free_last_axis()
    _check_run_count(settings.count_runs())
    configs, settings = configure(data, options, settings, validate_steps(steps))
    config = next(iter(configs.values()))
    _check_run_count(settings.count_runs(), len(config.start), len(config.folds))
    rows = config.open_rows()  # shared by everything below, so that the data is read at most once
    if learning_rates is None and config.optimizer is None:
        rates = settings.learning_rates * compute_rate_scale(configs, settings)
        settings = replace(settings, learning_rates=rates)
    flat_settings = settings.flatten(settings.shape)
    result = make_sweep(RunGroups.take_steps(configs, flat_settings, validate_steps(steps, config)), settings)
    if rows.is_loaded and data.origin.loaded:  # the file may be gone, or slow to read, when this is needed
        result.mean_square_critical_rate  # noqa: B018
    return result


def _check_run_count(run_count: int, parameter_count: int = 1, fold_count: int = 0) -> None:
    limits.check_limit(run_count, limits.MAX_RUNS, "runs", "Sweep fewer settings at once.")
    quantity = "runs x parameters x (folds + 1)" if fold_count else "runs x parameters"
    value_count = run_count * parameter_count * (fold_count + 1)
    limits.check_limit(value_count, limits.MAX_COEFFICIENTS, quantity, "Sweep fewer settings at once.")
