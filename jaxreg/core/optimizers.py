"""An optax optimizer as a function of its hyperparameters, traced so that one compilation serves a grid."""

import difflib
import inspect
import operator
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxreg import limits
from jaxreg.core.objectives import KnownGradient
from jaxreg.core.step import OptimizerFactory, RunState, build_optimizer, call_optimizer, cast_like
from jaxreg.core.tracing import TracedFunction, cache_for_optax, make_signature
from jaxreg.errors import InputError, format_first_line

RATE = "learning_rate"

type Constants = tuple[tuple[str, Any], ...]  # hyperparameters that are Python numbers when tracing


@dataclass(frozen=True)
class TracedOptimizer:
    """An optimizer's `init` and `update` as functions of a dict with the hyperparameters in `names`."""

    names: tuple[str, ...]
    init: TracedFunction
    update: TracedFunction
    # A line search evaluates the objective, so its update is traced again together with each objective.
    calls_objective: bool
    build_untraced: Callable[..., Any] = field(compare=False)

    @property
    def is_replayable(self) -> bool:
        """Whether a later run gives the same steps, even if a value that the factory reads has changed."""
        return not (self.calls_objective or self.update.callbacks)

    @property
    def state_size(self) -> int:
        """The number of scalars in one run's optimizer state."""
        return sum(leaf.size for leaf in jax.tree.leaves(self.init.result_shapes))

    @property
    def reads_theta(self) -> bool:
        """Whether the update depends on theta itself. Weight decay does, and so shifts the fixed point."""
        is_theta = (
            [False] * (len(self.names) + 2) + [True] + [False] * len(jax.tree.leaves(self.init.result_shapes))
        )
        return not self.calls_objective and self.update.find_dependent_outputs(is_theta)[0]

    def get_state_axes(self, run_axis: int) -> Any:
        """Return `vmap` axes for the state: `None` for a leaf that all runs share, such as a step count.

        A bias correction or a schedule is then computed once, not once for each run.
        """
        leaves, structure = jax.tree.flatten(self.init.result_shapes)
        is_per_run = self.init.find_dependent_outputs([True] * len(self.names) + [False])
        is_per_run = [
            own or leaf.ndim > 0 or not self.is_replayable
            for own, leaf in zip(is_per_run, leaves, strict=True)
        ]
        for _ in leaves:  # a dependence can pass through one more leaf at each step
            # The arguments before the state are the hyperparameters, the value, the gradient and theta.
            after = self.update.find_dependent_outputs([True] * (len(self.names) + 3) + is_per_run)[1:]
            is_per_run = list(map(operator.or_, is_per_run, after, strict=True))
        return jax.tree.unflatten(structure, [run_axis if own else None for own in is_per_run])

    def init_run(self, hyperparameters: dict[str, Array], theta: Array) -> RunState:
        """Return the state before the first step, with the dtypes that an update gives it."""
        state = self.init({name: hyperparameters[name] for name in self.names}, theta)
        return RunState(theta, cast_like(state, self.update.result_shapes[1]))

    def build(self, hyperparameters: dict[str, Array]) -> Any:
        """Return the optax transformation for one run. Entries outside `names` are ignored."""
        hyperparameters = {name: hyperparameters[name] for name in self.names}
        if self.calls_objective:
            return self.build_untraced(**hyperparameters)

        def update(gradient: Array, state: Any, theta: Array, value: Array, **_: Any) -> Any:
            return self.update(hyperparameters, KnownGradient(value, gradient), RunState(theta, state))

        return optax.GradientTransformationExtraArgs(partial(self.init, hyperparameters), update)


@dataclass(frozen=True)
class OptimizerVariants:
    """A traced optimizer for each combination of the hyperparameters that cannot be traced."""

    constant_names: tuple[str, ...]
    variants: dict[tuple[Any, ...], TracedOptimizer]


class _ObjectiveCalledError(Exception):
    """The optimizer evaluated the objective at a point of its own."""


def _init_state(build: Callable[..., Any], hyperparameters: dict[str, Array], theta: Array) -> Any:
    return jax.tree.map(jnp.asarray, build(**hyperparameters).init(theta))


def _update_state(
    build: Callable[..., Any],
    allows_calls: bool,
    hyperparameters: dict[str, Array],
    known: KnownGradient,
    run: RunState,
) -> Any:
    def raise_objective_called(_: Array) -> Array:
        raise _ObjectiveCalledError

    return call_optimizer(
        build(**hyperparameters), jnp.sum if allows_calls else raise_objective_called, run, *known
    )


@cache_for_optax
def trace_optimizer(
    factory: OptimizerFactory,
    names: tuple[str, ...],
    constants: Constants,
    parameter_count: int,
    dtype: Any,
    integer_names: tuple[str, ...] = (),
) -> TracedOptimizer:
    """Trace `factory` with the hyperparameters in `names` as traced scalars. Call it with x64 enabled.

    Raises:
        InputError: The optimizer cannot be built, or cannot take a step.
    """
    build = partial(build_optimizer, factory, **dict(constants))
    scalar, theta = make_signature((), (parameter_count,), dtype=dtype)
    hyperparameters = {
        name: jax.ShapeDtypeStruct((), np.int64) if name in integer_names else scalar for name in names
    }

    def trace_update(state: Any, allows_calls: bool) -> TracedFunction:
        signature = hyperparameters, KnownGradient(scalar, theta), RunState(theta, state)
        return TracedFunction(partial(_update_state, build, allows_calls), [signature])

    try:
        init = TracedFunction(partial(_init_state, build), [(hyperparameters, theta)])
        try:
            update, calls_objective = trace_update(init.result_shapes, False), False
        except _ObjectiveCalledError:
            update, calls_objective = trace_update(init.result_shapes, True), True
        before, after = (jax.tree.leaves(state) for state in (init.result_shapes, update.result_shapes[1]))
        if [leaf.dtype for leaf in before] != [leaf.dtype for leaf in after]:
            update = trace_update(update.result_shapes[1], calls_objective)
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(_describe_failure(factory, [*names, *dict(constants)], error)) from error
    return TracedOptimizer(names, init, update, calls_objective, build)


def _describe_failure(factory: OptimizerFactory, names: list[str], error: Exception) -> str:
    modules = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)}
    if optax.masked.__module__ in modules:
        return (
            "An optax mask selects whole arrays, and theta is one array, so it cannot select parameters. "
            "To penalise the weights and not the intercept, pass l2 instead."
        )
    keywords = [name for name in names if name != RATE]
    with_keywords = f" with these values of {', '.join(keywords)}" if keywords else ""
    return (
        f"The optimizer {_get_name(factory)} failed to take a step{with_keywords}: {format_first_line(error)}"
    )


def _get_name(factory: OptimizerFactory) -> str:
    return str(getattr(getattr(factory, "func", factory), "__name__", type(factory).__name__))


def trace_variants(
    factory: OptimizerFactory, arguments: Mapping[str, Any], parameter_count: int, dtype: Any
) -> OptimizerVariants:
    """Trace `factory` for all the runs. `arguments` has its keywords, as arrays that broadcast."""
    _validate_keywords(factory, [name for name in arguments if name != RATE])
    example = {name: values.flat[0].item() for name, values in arguments.items()}
    integer_names = tuple(name for name, values in arguments.items() if values.dtype.kind == "i")

    def trace(names: tuple[str, ...], constants: Mapping[str, Any]) -> TracedOptimizer:
        items = tuple((name, value) for name, value in constants.items() if name not in names)
        return trace_optimizer(factory, names, items, parameter_count, dtype, integer_names)

    first = _trace_with_fewest_constants(trace, example)
    names = tuple(name for name in arguments if name not in first.names)
    columns = (values.ravel().tolist() for values in np.broadcast_arrays(*map(arguments.__getitem__, names)))
    combinations = list(dict.fromkeys(zip(*columns, strict=True))) or [()]
    limits.check_limit(
        len(combinations),
        limits.MAX_COMPILED_VARIANTS,
        f"values of {' and '.join(names)}, for each of which the optimizer must be compiled,",
        "Build the optimizer with a peak rate of 1, and chain optax.scale(rate) after it."
        if RATE in names
        else f"Sweep fewer values of {' or '.join(names)}.",
    )
    variants = {combinations[0]: first}
    for values in combinations[1:]:
        variants[values] = trace(first.names, dict(zip(names, values, strict=True)))
    return OptimizerVariants(names, variants)


def _trace_with_fewest_constants(
    trace: Callable[..., TracedOptimizer], example: Mapping[str, Any]
) -> TracedOptimizer:
    """Return `trace(names, example)` where `names` has every hyperparameter that accepts a traced value.

    `example` has one run's hyperparameters, as Python numbers. A flag, or a number that sets a shape or
    that the factory compares in Python, keeps its value from there, and needs a compilation for each value.
    """
    candidates = tuple(name for name, value in example.items() if not isinstance(value, bool))
    try:
        return trace(candidates, example)
    except InputError:
        optimizer = trace((), example)
    for name in candidates:
        with suppress(InputError):
            optimizer = trace((*optimizer.names, name), example)
    return optimizer


def _validate_keywords(factory: OptimizerFactory, names: list[str]) -> None:
    """Raise `InputError` unless each name is a keyword of `factory`, other than its learning rate."""
    if not names or not callable(factory):
        return
    parameters = list(inspect.signature(factory).parameters.values())
    keywords = [p.name for p in parameters[1:] if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    accepts_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)
    for name in names:
        if name in [parameter.name for parameter in parameters[:1]]:
            raise InputError(f"The learning rate has its own argument. Remove {name!r} from hyperparameters.")
        if name not in keywords and not accepts_any:
            matches = difflib.get_close_matches(name, keywords, n=1)
            suggestion = f" Did you mean {matches[0]!r}?" if matches else ""
            raise InputError(
                f"The optimizer {_get_name(factory)} has no hyperparameter {name!r}.{suggestion} "
                f"Its keywords are: {', '.join(keywords) or 'none'}."
            )
