"""The keywords that `fit` and `sweep` share, validated, and what all the runs of a call have in common."""

import numbers
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import optax

from jaxreg import limits
from jaxreg.arrays import Floats, validate_integer
from jaxreg.core.devices import Devices, get_array_devices, resolve_devices
from jaxreg.core.least_squares import LeastSquares
from jaxreg.core.objectives import (
    Cost,
    CostFunction,
    DesignRows,
    Loss,
    Quadratic,
    compute_quadratic,
    trace_cost,
    trace_loss,
)
from jaxreg.core.optimizers import OptimizerVariants, trace_variants
from jaxreg.core.step import OptimizerFactory
from jaxreg.data.checks import validate_l2, validate_theta
from jaxreg.data.dataset import Dataset, require_dataset
from jaxreg.data.splits import splits
from jaxreg.errors import InputError
from jaxreg.regression.rows import RowStore, open_row_store
from jaxreg.regression.settings import (
    RunSettings,
    validate_batch_sizes,
    validate_hyperparameters,
    validate_momentum,
    validate_seeds,
)


@dataclass(frozen=True, kw_only=True)
class DescentOptions:
    """The keywords as the caller passed them, before validation. `sweep` documents each."""

    start: Any
    momentum: Any
    intercept: bool
    standardize: bool
    tolerance: float
    method: str
    batch_size: Any
    seed: Any
    optimizer: OptimizerFactory | None
    hyperparameters: Any
    loss: Loss | None
    dtype: Any
    device: str | None
    l2: Any
    standardized_l2: bool
    validation: Any
    folds: Any = None
    cost: Cost | None = None

    @property
    def custom_optimizer(self) -> OptimizerFactory | None:
        """The optimizer, unless it is `optax.sgd` with no hyperparameters, for which there is a theory."""
        if self.optimizer is None or self.optimizer is optax.sgd:
            return optax.sgd if self.hyperparameters else None
        return self.optimizer


@dataclass(frozen=True, kw_only=True)
class DescentConfig:
    """What all the runs with one λ share."""

    data: Dataset
    least_squares: LeastSquares
    start: Floats  # in the coordinates of `least_squares`
    tolerance: float
    force_row_loop: bool
    batched: bool  # whether any run takes mini-batches
    cost: CostFunction
    optimizer: OptimizerVariants | None  # None for `optax.sgd`
    dtype: np.dtype[Any]  # of the steps that are taken one at a time
    devices: Devices
    quadratic: Quadratic | None = None  # a user's cost on all the rows, if it is quadratic
    held_out: tuple[Dataset, ...] = ()  # one set of rows, or one for each of `folds`
    folds: tuple[DescentConfig, ...] = ()  # on each fold's training rows

    @property
    def is_sgd_on_squared_error(self) -> bool:
        return self.optimizer is None and not self.cost.is_custom

    @property
    def is_full_batch_sgd(self) -> bool:
        """Whether this is full-batch `optax.sgd` on the course's cost, whose steps needed are predictable."""
        return self.is_sgd_on_squared_error and not self.batched

    @property
    def method(self) -> str:
        """What the steps are taken on: "leap", "summary" or "rows"."""
        if self.force_row_loop or self.batched or not self.cost.is_quadratic:
            return "rows"
        return "leap" if self.is_full_batch_sgd else "summary"

    @property
    def may_shift_optimum(self) -> bool:
        """Whether the optimizer's update depends on theta, as weight decay does."""
        return self.optimizer is not None and any(
            each.reads_theta for each in self.optimizer.variants.values()
        )

    @property
    def step_dtype(self) -> str:
        return "float64" if self.method == "leap" else self.dtype.name

    @property
    def is_cheap_to_repeat(self) -> bool:
        """Whether taking the steps again gives the same path, without a pass over the rows for each step."""
        optimizers = () if self.optimizer is None else self.optimizer.variants.values()
        is_replayable = self.cost.is_replayable and all(optimizer.is_replayable for optimizer in optimizers)
        return is_replayable and not self.force_row_loop and self.cost.is_quadratic

    def compute_critical_rate(self, momentum: Any) -> Any:
        """Return 2(1 + β)/L for full-batch `optax.sgd` on a quadratic cost, and otherwise `None`."""
        if self.is_full_batch_sgd:
            return self.least_squares.compute_critical_rate(momentum)
        if self.quadratic is None or self.optimizer is not None:
            return None
        largest = np.linalg.eigvalsh(self.quadratic.matrix[:-1, :-1])[-1]
        return (1 + momentum) * (2 / float(largest) if largest > 0 else np.inf)

    def open_rows(self) -> RowStore:
        return open_row_store(self.data, self.least_squares, self.devices, self.cost.weighted)


def validate_settings(data: Dataset, options: DescentOptions, learning_rates: Floats) -> RunSettings:
    require_dataset(data)
    hyperparameters = validate_hyperparameters(options.hyperparameters)
    momentum = validate_momentum(options.momentum)
    if options.custom_optimizer is not None and momentum.any():
        raise InputError(
            "momentum applies only to the default optimizer, without hyperparameters. If the optimizer has "
            "that keyword, pass hyperparameters={'momentum': 0.9}, or --hyperparameter momentum=0.9."
        )
    batch_sizes, seeds = validate_batch_sizes(options.batch_size, data.rows), validate_seeds(options.seed)
    l2 = np.asarray(validate_l2(options.l2))
    return RunSettings(learning_rates, momentum, l2, batch_sizes, hyperparameters, seeds)


def configure(
    data: Dataset, options: DescentOptions, settings: RunSettings, steps: int
) -> tuple[dict[float, DescentConfig], RunSettings]:
    """Return a configuration for each distinct λ, in increasing order, and `settings` for the training rows.

    `steps` only decides the default device.
    """
    _validate_options(data, options)
    l2_values = np.unique(settings.l2).tolist() if settings.l2.ndim else [float(settings.l2)]
    parts = splits(data, options.validation, options.folds, settings.seed.flat[0], len(l2_values))
    if len(l2_values) > 1:  # each has its own eigenbasis, on each training set
        value_count = len(l2_values) * (len(parts) + 1) * (len(data.features) + 1) ** 2
        quantity = "values of l2 x parameters² x (folds + 1)"
        advice = "Sweep fewer values of l2, or choose one with solve."
        limits.check_limit(value_count, limits.MAX_COEFFICIENTS, quantity, advice)
    if parts and options.folds is None:
        data = parts[0].training
        settings = replace(settings, batch_size=np.asarray(np.minimum(settings.batch_size, data.rows)))
    devices = resolve_devices(options.device, _estimate_work(data, options, settings, steps))
    dtype, optimizer = _validate_dtype(options.dtype), None
    if (factory := options.custom_optimizer) is not None:
        with devices.use_float64():
            parameter_count = len(data.parameter_names(options.intercept))
            optimizer = trace_variants(factory, settings.optimizer_arguments, parameter_count, dtype)

    def make_config(data: Dataset) -> DescentConfig:
        least_squares = data.least_squares(options.intercept, options.standardize)
        return DescentConfig(
            data=data,
            least_squares=least_squares,
            start=_validate_start(data, options, least_squares),
            tolerance=float(options.tolerance),
            force_row_loop=options.method == "rows",
            batched=bool((settings.batch_size < data.rows).any()),
            cost=_trace_cost_function(data, options, settings, devices, dtype),
            optimizer=optimizer,
            dtype=dtype,
            devices=devices,
        )

    config = make_config(data)
    if options.method == "leap" and not config.is_full_batch_sgd:
        raise InputError(
            "method='leap' is exact only without batch_size, optimizer, loss and cost. Use method='auto'."
        )
    if parts:
        folds = () if options.folds is None else tuple(make_config(part.training) for part in parts)
        config = replace(config, held_out=tuple(part.held_out for part in parts), folds=folds)
    return {l2: _add_penalty(config, l2, options.standardized_l2) for l2 in l2_values}, settings


def _validate_options(data: Dataset, options: DescentOptions) -> None:
    if not (isinstance(options.tolerance, numbers.Real) and 0 < float(options.tolerance) < 1):
        raise InputError(f"tolerance must be a number between 0 and 1, not {options.tolerance!r}.")
    if options.method not in ("auto", "leap", "rows"):
        raise InputError(f"method must be 'auto', 'leap' or 'rows', not {options.method!r}.")
    if options.cost is not None and options.loss is not None:
        raise InputError("Pass a loss or a cost, not both. The cost of a loss is its mean over the rows.")
    if options.cost is not None and data.weighted:
        raise InputError("A cost of (theta, X, y) cannot see the sample weights. Pass a loss instead.")


def _validate_dtype(dtype: Any) -> np.dtype[Any]:
    with suppress(TypeError, ValueError):
        if (precision := np.dtype(dtype)) in (np.float32, np.float64):
            return cast(np.dtype[Any], precision)
    raise InputError(f"dtype must be float32 or float64, not {dtype!r}.")


def _validate_start(data: Dataset, options: DescentOptions, least_squares: LeastSquares) -> Floats:
    if options.start is None:
        return np.zeros(least_squares.parameter_count)
    names = data.parameter_names(options.intercept)
    return least_squares.from_data_units(validate_theta(options.start, names, "start"))


def _estimate_work(data: Dataset, options: DescentOptions, settings: RunSettings, steps: int) -> float:
    """Return about how many multiplications the runs need. Reading rows that are on a GPU is infinite."""
    p, batch_size = len(data.features) + 1, float(settings.batch_size.mean())
    reads_rows = options.method == "rows" or options.loss is not None or options.cost is not None
    if not reads_rows and batch_size == data.rows:
        step_count = steps if options.custom_optimizer else steps.bit_length()
        return float(settings.count_runs() * step_count * p * (p + 4))
    if data.device_arrays is not None and get_array_devices(data.device_arrays[0]) == Devices("gpu"):
        return np.inf
    return float(settings.count_runs() * steps * (batch_size if reads_rows else p) * (p + 4))


def _trace_cost_function(
    data: Dataset, options: DescentOptions, settings: RunSettings, devices: Devices, dtype: Any
) -> CostFunction:
    if options.cost is None and options.loss is None:
        return CostFunction()
    with devices.use_float64():
        if options.cost is None:
            return replace(trace_loss(options.loss, dtype), weighted=data.weighted)
        row_counts = {data.rows, *np.minimum(settings.batch_size, data.rows).ravel().tolist()}
        return trace_cost(options.cost, row_counts, len(data.parameter_names(options.intercept)), dtype)


def _add_penalty(config: DescentConfig, l2: float, standardized: bool) -> DescentConfig:
    if l2 or config.folds:
        folds = tuple(_add_penalty(fold, l2, standardized) for fold in config.folds)
        config = replace(config, least_squares=config.least_squares.with_l2(l2, standardized), folds=folds)
    return _add_quadratic(config)


def _add_quadratic(config: DescentConfig) -> DescentConfig:
    """Expand a user's quadratic cost once, so that steps need no rows and there is a critical rate."""
    if config.batched or not (config.cost.is_custom and config.cost.is_quadratic):
        return config
    with config.devices.use_float64():
        rows = DesignRows(*config.open_rows().untiled)
        matrix = np.asarray(compute_quadratic(config.cost, rows, config.least_squares.ridge).matrix)
    if not np.isfinite(matrix).all():
        return replace(config, cost=replace(config.cost, is_quadratic=False))
    return replace(config, quadratic=Quadratic(matrix))


def validate_steps(steps: Any, config: DescentConfig | None = None) -> int:
    """Return `steps` as an integer. With `config`, also apply the limit on steps taken one at a time."""
    step_count = validate_integer(steps, "steps", 0)
    if config is not None and config.method != "leap":
        advice = "Ask for fewer; only the leap takes more."
        limits.check_limit(step_count, limits.MAX_LOOP_STEPS, "steps taken one at a time", advice)
    limits.check_limit(step_count, limits.MAX_STEPS, "steps", "Ask for fewer.")
    return step_count
