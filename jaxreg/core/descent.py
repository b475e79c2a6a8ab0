"""One run of gradient descent as a pure JAX function."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxreg.arrays import validate_integer
from jaxreg.core.cost import cost, hypothesis
from jaxreg.core.objectives import Loss
from jaxreg.core.step import (
    OptimizerFactory,
    build_optimizer,
    get_evaluation_point,
    init_run,
    resume_run,
    take_step,
)
from jaxreg.errors import InputError


def run_descent(
    theta: ArrayLike,
    X: ArrayLike,
    y: ArrayLike,
    learning_rate: ArrayLike,
    steps: ArrayLike,
    optimizer: OptimizerFactory = optax.sgd,
    loss: Loss | None = None,
    state: Any = None,
) -> tuple[Array, Any]:
    """Take `steps` full-batch updates from `theta`, and return the final theta and optimizer state.

    It works under `jit`, `grad` and `vmap`, in the precision of its inputs, and takes the same step as
    `fit` and `sweep`.

    >>> from jaxreg import design_matrix
    >>> X, y = design_matrix([1.0, 2.0]), [300.0, 500.0]
    >>> theta, state = run_descent([0.0, 0.0], X, y, 0.125, steps=1)
    >>> theta.tolist(), run_descent(theta, X, y, 0.125, steps=1, state=state)[0].tolist()
    ([50.0, 81.25], [78.515625, 127.734375])

    Args:
        theta: The first parameters, (p,).
        X: The design matrix, (m, p), which `design_matrix` makes from the features.
        y: The targets, (m,).
        learning_rate: α in θ := θ − α ∇J.
        steps: The number of updates. Under `grad` it must be a Python number, not a traced value.
        optimizer: A function from a learning rate to an optax optimizer, such as `optax.adam`.
        loss: An elementwise function of (predictions, targets), whose mean replaces the course's cost.
        state: The state that an earlier call returned with `theta`, to resume that run.
    """
    theta, X, y = map(jnp.asarray, (theta, X, y))
    dtype = jnp.result_type(theta, X, y, float)
    theta, X, y = (values.astype(dtype) for values in (theta, X, y))
    jax.eval_shape(cost, theta, X, y)  # validates the shapes
    if not callable(learning_rate) and jnp.asarray(learning_rate).ndim:
        raise InputError("learning_rate must be one number. For several, use jax.vmap or jaxreg.sweep.")
    steps = steps.astype(int) if isinstance(steps, jax.core.Tracer) else validate_integer(steps, "steps", 0)
    if loss is not None and not callable(loss):
        raise InputError(f"loss must be a function such as optax.huber_loss, not {loss!r}.")
    objective = partial(cost if loss is None else partial(_compute_mean_loss, loss), X=X, y=y)
    transformation = build_optimizer(optimizer, learning_rate)
    run = init_run(transformation, theta)
    if state is not None:
        if len({jax.tree.structure(each) for each in (state, run.optimizer_state)}) > 1:
            raise InputError("state must come from an earlier call with the same optimizer.")
        run = resume_run(theta, state)
    run = jax.lax.fori_loop(0, steps, lambda _, run: take_step(transformation, objective, run), run)
    return get_evaluation_point(run), run.optimizer_state


def _compute_mean_loss(loss: Loss, theta: Array, X: Array, y: Array) -> Array:
    values = loss(hypothesis(theta, X), y)
    if jnp.shape(values) != y.shape:
        raise InputError(f"loss must return one value for each row, {y.shape}, not {jnp.shape(values)}.")
    return jnp.mean(values)
