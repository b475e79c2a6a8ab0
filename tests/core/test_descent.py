"""`run_descent` as a pure JAX function."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxreg
from jaxreg import run_descent
from tests.oracles import make_design_matrix, make_ill_conditioned_data, run_optax_loop, run_reference_descent

X, Y = make_ill_conditioned_data("plain", 0)
A, START = make_design_matrix(X), np.zeros(5)


@pytest.fixture(autouse=True)
def enable_float64():
    with jax.enable_x64(True):
        yield


def test_vmap_of_a_run_is_the_sweep():
    rates, options = np.array([0.003, 0.01]), {"optimizer": optax.adam, "loss": optax.huber_loss}
    theta, _ = jax.jit(jax.vmap(lambda rate: run_descent(START, A, Y, rate, 20, **options)))(rates)
    np.testing.assert_allclose(
        theta, jaxreg.sweep(jaxreg.Dataset(X, Y), rates, 20, **options).theta, rtol=1e-10
    )
    np.testing.assert_allclose(
        theta[1], run_optax_loop(optax.adam(0.01), A, Y, 20, loss=optax.huber_loss)[-1]
    )


def test_gradient_in_the_learning_rate_matches_finite_differences():
    derivative = jax.grad(lambda rate: run_descent(START, A, Y, rate, 20)[0].sum())(0.01)
    low, high = (run_reference_descent(A, Y, 0.01 + change, 20)[-1].sum() for change in (-1e-7, 1e-7))
    assert derivative == pytest.approx((high - low) / 2e-7, rel=1e-6)


@pytest.mark.parametrize("optimizer", [optax.adam, optax.contrib.schedule_free_sgd])
def test_state_resumes_the_run(optimizer):
    run = jax.jit(partial(run_descent, X=A, y=Y, learning_rate=0.01, optimizer=optimizer))
    theta, state = run(START, steps=7.0)
    expected = jaxreg.fit(jaxreg.Dataset(X, Y), 0.01, 20, optimizer=optimizer).theta
    np.testing.assert_allclose(run(theta, steps=13, state=state)[0], expected, rtol=1e-9)
    assert not np.allclose(run(theta, steps=13)[0], expected, rtol=1e-4)


def test_precision_follows_the_inputs():
    theta, state = run_descent(*(values.astype(np.float32) for values in (START, A, Y)), 0.01, 3, optax.adam)
    assert theta.dtype == state[0].mu.dtype == jnp.float32
    assert run_descent([0, 0], [[1, 1], [1, 2]], [3, 5], 0.1, 1)[0].tolist() == pytest.approx([0.4, 0.65])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": X}, "design_matrix"),
        ({"y": Y[:, None]}, "one value per row"),
        ({"learning_rate": [0.1, 0.2]}, "vmap"),
        ({"loss": "huber"}, "must be a function"),
        ({"state": (1, 2, 3)}, "same optimizer"),
        ({"steps": -1}, "steps"),
        ({"optimizer": optax.adam(0.1)}, "not optax.adam"),
        ({"loss": lambda predictions, targets: predictions @ targets}, "each row"),
    ],
)
def test_invalid_arguments(changes, message):
    with pytest.raises(jaxreg.InputError, match=message):
        run_descent(**{"theta": START, "X": A, "y": Y, "learning_rate": 0.01, "steps": 1} | changes)
