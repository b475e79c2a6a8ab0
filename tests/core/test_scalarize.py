"""The scalar form of a function against the function itself."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxreg.core.scalarize import ScalarProgram, UnsupportedOperationError

EDGE_VALUES = np.array([-np.inf, -3.0, -1.0, -0.5, -1e-20, 0.0, 1e-20, 0.5, 1.0, 2.0, np.inf, np.nan])


def assert_same_scalars(function, *arguments):
    with jax.enable_x64(True):
        arguments = jax.tree.map(jnp.asarray, arguments)
        scalars = [scalar for leaf in jax.tree.leaves(arguments) for scalar in np.ravel(leaf)]
        actual = ScalarProgram(function, *arguments)(scalars.__getitem__)
        expected = np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(function(*arguments))])
        np.testing.assert_allclose(np.array(actual, float), expected, rtol=1e-12)


@pytest.mark.parametrize(
    "function",
    [
        jnp.sign,
        jnp.isfinite,
        jnp.log1p,
        jax.nn.sigmoid,
        lambda x: x != 0,
        lambda x: (x**0, x**1, x**3, x**-2, jnp.square(x)),
        lambda x: [x[1:-2] ** power for power in (0.0, 2.0, 3.0, -1.0, 0.5)],
        lambda x: jax.lax.clamp(-1.0, x, 1.0),
        lambda x: jnp.where(jnp.arange(12) > 3, x, 0 * x),
    ],
)
def test_expanded_primitives_on_edge_values(function):
    assert_same_scalars(function, EDGE_VALUES)


@pytest.mark.parametrize(
    "function",
    [
        lambda A, v: (A @ v, A.T @ A, v @ v, jnp.outer(v, v)),
        lambda A, v: (A.sum(axis=0), A.max(axis=1), jnp.linalg.norm(v), (v > 0).any()),
        lambda A, v: (jnp.pad(v, (1, 2)), jnp.concatenate([v[::2], A[1]]), jnp.stack(jnp.unstack(A, axis=1))),
        lambda A, v: (jnp.split(v, [1]), A.reshape(3, 2), jnp.triu(A)),
        lambda A, v: [jax.lax.cond(v[0] > limit, jnp.sin, jnp.cos, A) for limit in (-9, 9)],
    ],
)
def test_array_operations(function):
    generator = np.random.default_rng(0)
    assert_same_scalars(function, generator.normal(size=(2, 3)), generator.normal(size=3))


@pytest.mark.parametrize(
    "name", ["adabelief", "adadelta", "amsgrad", "fromage", "lion", "novograd", "radam", "rprop", "yogi"]
)
def test_optax_updates(name):
    optimizer, gradients = getattr(optax, name)(0.01), np.random.default_rng(0).normal(size=(3, 3))
    with jax.enable_x64(True):
        state = optimizer.update(gradients[0], optimizer.init(gradients[2]), gradients[2])[1]
    assert_same_scalars(optimizer.update, gradients[1], state, gradients[2])


@pytest.mark.parametrize("function", [jnp.sort, jnp.cumsum, lambda x: x[x.argmax()], lambda x: x[:0].sum()])
def test_unsupported_operations_are_refused(function):
    with pytest.raises(UnsupportedOperationError):
        ScalarProgram(function, np.ones(3, np.float32))
