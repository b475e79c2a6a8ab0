"""The settings that can differ between the runs of a sweep, and their layout on its axes."""

import math
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxreg.arrays import Floats, to_finite_floats, validate_integer
from jaxreg.core.optimizers import RATE
from jaxreg.core.step import SgdSettings
from jaxreg.errors import InputError

# A hyperparameter with one of these names gets a prefix in tables, where a column has that name already.
_RESERVED_NAMES = ("l2", "batch_size", "seed", "status", "cost", "validation_cost", "steps_needed")


@dataclass(frozen=True)
class RunSettings:
    """Arrays that broadcast against each other, in the order of a product's axes.

    A full batch has the size m.
    """

    learning_rates: Any
    momentum: Any
    l2: Any
    batch_size: Any
    hyperparameters: dict[str, Any]
    seed: Any

    def __len__(self) -> int:
        return len(self.learning_rates)

    def map_arrays(self, function: Callable[[Any], Any]) -> RunSettings:
        """Apply `function` to each array, in order."""
        return RunSettings(
            function(self.learning_rates),
            function(self.momentum),
            function(self.l2),
            function(self.batch_size),
            {name: function(values) for name, values in self.hyperparameters.items()},
            function(self.seed),
        )

    def flatten(self, shape: tuple[int, ...]) -> RunSettings:
        return self.map_arrays(lambda values: np.full(shape, values).ravel())

    def take(self, indices: Any) -> RunSettings:
        return self.map_arrays(lambda values: values[indices])

    @property
    def columns(self) -> dict[str, Any]:
        """Each array by its name in a table. An optimizer's own `momentum` replaces the unused one."""
        return {
            RATE: self.learning_rates,
            "momentum": self.momentum,
            "l2": self.l2,
            "batch_size": self.batch_size,
            **{get_column_name(name): values for name, values in self.hyperparameters.items()},
            "seed": self.seed,
        }

    @property
    def varying_columns(self) -> dict[str, Any]:
        """The columns that have more than one value."""
        return {name: values for name, values in self.columns.items() if (values != values.flat[0]).any()}

    @property
    def sgd(self) -> SgdSettings:
        return SgdSettings(self.learning_rates, self.momentum if self.momentum.any() else None)

    @property
    def optimizer_arguments(self) -> dict[str, Any]:
        """The arrays that the optimizer's factory receives, by keyword."""
        momentum = {"momentum": self.momentum} if self.momentum.any() else {}
        return {RATE: self.learning_rates, **momentum, **self.hyperparameters}

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape to which the arrays broadcast, which has at least one axis."""
        shapes = {name: values.shape for name, values in self.columns.items() if values.ndim}
        try:
            return np.broadcast_shapes((1,), *shapes.values())
        except ValueError:
            raise InputError(
                f"{' and '.join(f'{name} {shape}' for name, shape in shapes.items())} do not broadcast. "
                "To run every combination, pass product=True."
            ) from None

    def make_product(self) -> RunSettings:
        """Give each array with several values an axis of its own."""
        remaining_axes = sum(values.size > 1 for values in self.columns.values())

        def move_to_own_axis(values: Any) -> Any:
            nonlocal remaining_axes
            if values.size == 1:
                return values.reshape(())
            remaining_axes -= 1
            return values.reshape(-1, *[1] * remaining_axes)

        return self.map_arrays(move_to_own_axis)

    def free_last_axis(self) -> RunSettings:
        """Leave the last axis to the learning rates, by adding one to the others if any of them uses it."""
        others = replace(self, learning_rates=np.zeros(()))
        if others.shape[-1] > 1:
            others = others.map_arrays(lambda values: values[..., None] if values.ndim else values)
        return replace(others, learning_rates=self.learning_rates)

    def count_runs(self) -> int:
        return math.prod(self.shape)


def get_column_name(hyperparameter: str) -> str:
    return f"optimizer_{hyperparameter}" if hyperparameter in _RESERVED_NAMES else hyperparameter


def group_indices(keys: list[Any], count: int) -> list[Any]:
    """Split `range(count)` into increasing arrays of the indices at which all `keys` (count,) are equal."""
    order, starts = sort_into_groups(keys, count)
    return np.split(order, starts[1:])


def sort_into_groups(keys: list[Any], count: int) -> tuple[Any, Any]:
    """Return a stable order in which equal `keys` are adjacent, and where each group starts in it."""
    keys = [key for key in keys if (key != key[0]).any()]
    if not keys:
        return np.arange(count), np.zeros(1, int)
    order = np.lexsort(
        [np.unique(key, return_inverse=True)[1] if key.dtype == object else key for key in keys]
    )
    changes = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    return order, np.flatnonzero(np.append(True, changes))


def validate_rates(rates: Any) -> Floats:
    values = to_finite_floats(rates, "The learning rate")
    if values.size == 0:
        raise InputError("No learning rates were given. Pass one or more, or None for the default ones.")
    if values.min() <= 0:
        raise InputError(f"A learning rate must be above 0, not {values.min():g}.")
    return values


def validate_momentum(momentum: Any) -> Floats:
    values = to_finite_floats(0.0 if momentum is None else momentum, "momentum")
    if values.size == 0 or values.min() < 0 or values.max() >= 1:
        raise InputError("momentum must be at least 0 and below 1. A usual value is 0.9.")
    return values


def validate_batch_sizes(batch_sizes: Any, row_count: int) -> Any:
    def validate(value: Any) -> int:
        return row_count if value is None else min(row_count, validate_integer(value, "batch_size", 1))

    return _validate_integers(validate, batch_sizes, "batch_size")


def validate_seeds(seeds: Any) -> Any:
    return _validate_integers(lambda value: validate_integer(value, "seed", 0), seeds, "seed")


def _validate_integers(validate: Callable[[Any], int], values: Any, name: str) -> Any:
    given = np.asarray(values, object)
    if given.size == 0:
        raise InputError(f"{name} is empty. Pass one value or more.")
    integers = [validate(value) for value in given.flat]
    return np.array(integers, np.int64 if max(integers) < 2**63 else object).reshape(given.shape)


def validate_hyperparameters(hyperparameters: Any) -> dict[str, Any]:
    """Return each hyperparameter's values as an array of booleans, integers or floats."""
    if hyperparameters is None:
        return {}
    if not isinstance(hyperparameters, Mapping) or not all(isinstance(name, str) for name in hyperparameters):
        raise InputError(
            "hyperparameters must be a dict from the optimizer's keywords to numbers, "
            "such as {'weight_decay': [0, 0.01]}."
        )
    if RATE in hyperparameters:
        raise InputError(f"The learning rate has its own argument. Remove {RATE!r} from hyperparameters.")
    return {name: _validate_hyperparameter(name, values) for name, values in hyperparameters.items()}


def _validate_hyperparameter(name: str, values: Any) -> Any:
    try:
        array = np.array(values)
    except ValueError:  # rows of unequal length
        array = np.array(None)
    if array.size == 0:
        raise InputError(f"The hyperparameter {name!r} is empty. Pass one value or more.")
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise InputError(
            f"The hyperparameter {name!r} must be finite numbers or booleans, not {reprlib.repr(values)}. "
            f"Set any other value in the optimizer itself: functools.partial(optimizer, {name}=...)."
        )
    return array.astype({"f": np.float64, "b": np.bool_}.get(array.dtype.kind, np.int64))
