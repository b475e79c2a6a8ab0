"""One step of descent. Every update in jaxreg is optax's."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxreg.errors import InputError

type Objective = Callable[[Array], Array]
type OptimizerFactory = Callable[..., Any]


class SgdSettings(NamedTuple):
    """The arguments of `optax.sgd`: an array (runs,) each, or one run's scalars.

    θ := θ − α ∇J(θ); with momentum β, v := β v + ∇J(θ) and θ := θ − α v.
    """

    rate: Any
    momentum: Any = None  # None if it is 0 in every run, which halves the state


class RunState(NamedTuple):
    """What one step passes to the next."""

    theta: Any  # where the next gradient is taken
    optimizer_state: Any


def compute_update(optimizer: Any, objective: Objective, run: RunState) -> tuple[Array, Any]:
    """Return the change to add to theta, for all parameters at once, and the optimizer's next state."""
    return call_optimizer(optimizer, objective, run, *jax.value_and_grad(objective)(run.theta))


def call_optimizer(
    optimizer: Any, objective: Objective, run: RunState, value: Array, gradient: Array
) -> tuple[Array, Any]:
    """Return the result of `optimizer.update`, given the objective's value and gradient at `run.theta`."""
    update = optax.with_extra_args_support(optimizer).update
    arguments = gradient, run.optimizer_state, run.theta
    # optax has two conventions for extra arguments, and an optimizer that follows one can reject the other.
    try:
        change, state = update(*arguments, value=value, grad=gradient, value_fn=objective)
    except TypeError as error:
        try:
            change, state = update(*arguments, grad_fn=lambda theta, _: jax.grad(objective)(theta))
        except TypeError:
            raise error from None
    return change, state


def take_step(optimizer: Any, objective: Objective, run: RunState) -> RunState:
    """Return the state after one update. It has the dtypes of `run`, as a compiled loop requires."""
    change, state = compute_update(optimizer, objective, run)
    return RunState(optax.apply_updates(run.theta, change), cast_like(state, run.optimizer_state))


def cast_like(tree: Any, template: Any) -> Any:
    """Convert each leaf of `tree` to the dtype of the same leaf of `template`."""
    return jax.tree.map(lambda leaf, like: jnp.asarray(leaf, like.dtype), tree, template)


def init_run(optimizer: Any, theta: Array) -> RunState:
    """Return the state before the first step.

    Some optimizers start with float32 or integer leaves that their first update widens, so the leaves
    get the dtypes of that update's result.
    """
    state = optimizer.init(theta)
    _, following = jax.eval_shape(lambda: compute_update(optimizer, jnp.sum, RunState(theta, state)))
    return RunState(theta, cast_like(state, following))


def find_schedule_free_state(optimizer_state: Any) -> Any:
    """Return the `ScheduleFreeState` inside `optimizer_state`, or `None`."""

    def is_match(node: Any) -> bool:
        return isinstance(node, optax.contrib.ScheduleFreeState)

    return next(filter(is_match, jax.tree.leaves(optimizer_state, is_leaf=is_match)), None)


def get_evaluation_point(run: RunState) -> Any:
    """Return the theta to report: `run.theta`, or a schedule-free optimizer's average of its iterates."""
    state = find_schedule_free_state(run.optimizer_state)
    if state is None:
        return run.theta
    return cast_like(optax.contrib.schedule_free_eval_params(state, run.theta), run.theta)


def resume_run(theta: Array, optimizer_state: Any) -> RunState:
    """Return the state whose evaluation point is `theta`."""
    if (state := find_schedule_free_state(optimizer_state)) is not None:
        theta = cast_like(state.b1 * theta + (1 - state.b1) * state.z, theta)
    return RunState(theta, optimizer_state)


def build_optimizer(factory: OptimizerFactory, /, learning_rate: Any, **hyperparameters: Any) -> Any:
    """Call `factory`, and adapt `MultiSteps` and `lookahead` to act on a plain array, as others do."""
    if not callable(factory):
        raise InputError(
            "optimizer must be a function from a learning rate to an optimizer: "
            "optax.adam, not optax.adam(0.1) or 'adam'."
        )
    optimizer = factory(learning_rate, **hyperparameters)
    if not (hasattr(optimizer, "init") and hasattr(optimizer, "update")):
        raise InputError(
            f"optimizer must return an optax optimizer, not {type(optimizer).__name__}. "
            "Pass a function from a learning rate to one: optax.adam, not optax.adam(0.1)."
        )
    if isinstance(optimizer, optax.MultiSteps):
        return optax.GradientTransformationExtraArgs(optimizer.init, optimizer.update)
    if getattr(optimizer.init, "__qualname__", "").startswith("lookahead."):
        return _adapt_lookahead(optimizer)
    return optimizer


def _adapt_lookahead(optimizer: Any) -> Any:
    """Make theta the fast weights, at which gradients are taken, and keep the slow ones in the state."""

    def init(theta: Array) -> Any:
        return theta, optimizer.init(optax.LookaheadParams.init_synced(theta))

    def update(gradient: Array, state: Any, theta: Array) -> Any:
        slow_weights, inner_state = state
        parameters = optax.LookaheadParams(theta, slow_weights)
        change, inner_state = optimizer.update(gradient, inner_state, parameters)
        return change.fast, (slow_weights + change.slow, inner_state)

    return optax.GradientTransformation(init, update)
