"""Runs whose end is neither convergence nor divergence, and optimizers and settings with special needs."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.optimize import linprog

import jaxreg
from jaxreg import Dataset, fit, sweep
from tests.oracles import make_design_matrix, make_ill_conditioned_data, run_optax_loop

pytestmark = pytest.mark.usefixtures("default_device")

X, Y = np.array([-2, -1, 0, 1, 2.0]), np.array([1.2, 2.9, 5.1, 7.0, 8.8])
DATA, A = Dataset(X, Y), make_design_matrix(X)


def test_weight_decay_stops_at_its_fixed_point():
    def make_optimizer(rate):
        return optax.chain(optax.add_decayed_weights(0.2), optax.sgd(rate))

    runs = sweep(DATA, [1e-9, 0.05, 0.6], 5000, optimizer=make_optimizer)
    assert runs.status.tolist() == ["slow", "stopped", "stopped"]
    np.testing.assert_allclose(
        runs.theta[1:], [np.linalg.solve(A.T @ A / 5 + 0.2 * np.eye(2), A.T @ Y / 5)] * 2
    )
    assert "fixed point" in runs.advice[0]
    assert "larger" not in str(runs)


@pytest.mark.parametrize(("batch_size", "is_linear"), [(None, False), (2, False), (None, True)])
def test_a_schedule_at_zero_has_stopped(batch_size, is_linear):
    def make_optimizer(rate):
        return optax.sgd(
            optax.linear_schedule(rate, 0, 20) if is_linear else optax.cosine_decay_schedule(rate, 20)
        )

    run = fit(DATA, 0.05, 10_000, optimizer=make_optimizer, batch_size=batch_size)
    assert run.status == "stopped"
    assert "has not moved since step 20," in run.notes[0]


@pytest.mark.parametrize("kind", ["timestamps", "scales"])
def test_descent_along_a_flat_direction_has_not_stopped(kind):
    data = Dataset(*make_ill_conditioned_data(kind, 0))
    runs = sweep(
        data, sweep(data).critical_rate * np.array([0.1, 0.5]), optimizer=lambda rate: optax.sgd(rate)
    )
    assert runs.status.tolist() == ["slow", "slow"]


def test_a_fixed_step_length_oscillates_about_the_optimum():
    runs = sweep(DATA, [1e-4, 0.13], 500, optimizer=optax.sign_sgd)
    assert runs.status.tolist() == ["slow", "settled"]
    assert "smaller or decaying rate" in runs.advice[0]


@pytest.mark.parametrize("steps", [30, 120])
def test_an_oscillation_that_decays_is_slow(steps):
    assert (
        sweep(DATA, [0.98, 0.995], steps, optimizer=lambda rate: optax.sgd(rate)).status.tolist()
        == ["slow"] * 2
    )


@pytest.mark.parametrize("batch_size", [None, 2])
def test_adamw_at_its_equilibrium_is_not_slow(batch_size):
    options = {"optimizer": optax.adamw, "hyperparameters": {"weight_decay": 0.5}, "batch_size": batch_size}
    generator = np.random.default_rng(0)
    X = generator.normal([0.5, 0], [1, 2], (60, 2))
    runs = sweep(Dataset(X, X @ [2, -1] + generator.normal(3, 1, 60)), [1e-6, 0.03], 100_000, **options)
    assert runs.status[0] == "slow" != runs.status[1]
    assert "decay shifts" in " ".join(runs.advice)


def test_float32_advice_names_the_precision():
    assert "float32" in " ".join(sweep(DATA, [0.001], 30_000, loss=optax.huber_loss, dtype="float32").advice)


def test_schedule_free_reports_its_evaluation_point():
    run = fit(DATA, 0.1, 40, optimizer=optax.contrib.schedule_free_sgd)
    np.testing.assert_allclose(run.theta, [4.97124, 2.07682], rtol=1e-6)
    np.testing.assert_allclose(run.history.theta[-1], run.theta)
    assert run.cost == pytest.approx(DATA.cost(run.theta))


def test_a_mask_error_points_to_l2():
    def make_optimizer(rate):
        return optax.adamw(rate, weight_decay=0.1, mask=lambda theta: jnp.arange(theta.size) > 0)

    with pytest.raises(jaxreg.InputError, match="pass l2"):
        fit(DATA, 0.05, 300, optimizer=make_optimizer)


def test_a_start_at_the_optimum_does_not_choose_the_rate():
    optimum = jaxreg.solve(DATA).theta
    runs = sweep(DATA, start=optimum)
    assert runs.recommended_rate == sweep(DATA).recommended_rate == pytest.approx(0.5)
    assert "start is the optimum" in runs.advice[0]
    assert sweep(DATA, [1e-9, 1e-8], 5, start=optimum, optimizer=optax.adam).recommended_rate is None


def test_optimizers_that_differ_only_in_a_callback():
    def make_factory(factor):
        def scale(gradient, _):
            shape = jax.ShapeDtypeStruct(gradient.shape, gradient.dtype)
            return jax.pure_callback(
                lambda g: factor * np.asarray(g), shape, gradient, vmap_method="broadcast_all"
            )

        return lambda rate: optax.chain(optax.stateless(scale), optax.sgd(rate))

    for factor in 1, 2:
        runs = sweep(DATA, np.full(3000, 0.05), 10, optimizer=make_factory(factor))
        np.testing.assert_allclose(runs.theta[-1], fit(DATA, 0.05 * factor, 10).theta, rtol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_a_quantile_loss_at_its_optimum_is_not_slow(seed):
    def compute_pinball(predictions, targets):
        return jnp.maximum(0.8 * (targets - predictions), 0.2 * (predictions - targets))

    def make_optimizer(rate, decay):
        return optax.chain(optax.sgd(optax.exponential_decay(1.0, 4000, decay)), optax.scale(rate))

    generator = np.random.default_rng(seed)
    X = generator.normal(size=(61, 2))
    y = X @ [1, 2] + generator.normal(size=61)
    constraints = np.hstack([make_design_matrix(X), np.eye(61), -np.eye(61)])
    bounds = [(None, None)] * 3 + [(0, None)] * 122
    minimum = linprog(np.repeat([0, 0.8, 0.2], [3, 61, 61]) / 61, A_eq=constraints, b_eq=y, bounds=bounds).fun
    options = {
        "loss": compute_pinball,
        "optimizer": make_optimizer,
        "hyperparameters": {"decay": [1e-6, 1e-6, 1, 1]},
    }
    runs = sweep(Dataset(X, y), [1, 1e-4, 0.05, 1e-6], 4000, **options)
    assert runs.cost[0] - minimum < 2e-7
    assert runs.status.tolist() == ["settled", "stopped", "settled", "slow"]
    assert "No rate converged" not in str(runs)


def test_a_smooth_loss_that_is_nearly_converged_is_slow():
    rates = np.geomspace(0.005, 0.1, 60)
    assert set(sweep(DATA, rates, 1000, loss=optax.log_cosh).status) == {"slow", "converged"}


def test_a_cost_in_float32():
    def compute_cost(theta, X, y):
        return jnp.mean(
            optax.huber_loss(X.astype(jnp.float32) @ theta.astype(jnp.float32), y.astype(jnp.float32))
        )

    expected = run_optax_loop(optax.sgd(0.1), A, Y, 20, loss=optax.huber_loss)[-1]
    np.testing.assert_allclose(sweep(DATA, 0.1, 20, cost=compute_cost).theta[0], expected, rtol=1e-5)
    runs = sweep(DATA, 0.1, 20, loss=lambda *values: optax.huber_loss(*values).astype(jnp.float32))
    np.testing.assert_allclose(runs.theta[0], expected, rtol=1e-5)


@pytest.mark.parametrize("opaque_mode", [False, True])
def test_sharpness_aware_minimization(opaque_mode):
    def make_optimizer(rate):
        ascent = optax.chain(optax.contrib.normalize(), optax.sgd(0.1))
        return optax.contrib.sam(optax.sgd(rate), ascent, opaque_mode=opaque_mode)

    theta = np.zeros(2)
    for _ in range(10 if opaque_mode else 5):
        gradient = A.T @ (A @ theta - Y) / 5
        theta = theta - 0.05 * A.T @ (A @ (theta + 0.1 * gradient / np.linalg.norm(gradient)) - Y) / 5
    np.testing.assert_allclose(fit(DATA, 0.05, 10, optimizer=make_optimizer).theta, theta, rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "value"),
    [("debug_nans", True), ("numpy_rank_promotion", "raise"), ("numpy_dtype_promotion", "strict")],
)
def test_global_debugging_options(name, value):
    previous = getattr(jax.config, f"jax_{name}")
    jax.config.update(f"jax_{name}", value)
    try:
        for options in {}, {"batch_size": 2}, {"loss": optax.squared_error, "optimizer": optax.sgd}:
            runs = sweep(DATA, [0.1, 1e9], 200, momentum=0.5, **options)
            assert runs.status[1] == "diverged" != runs.status[0]
            assert np.isfinite(runs.history.gradient[0]).all()
        assert "converged" in str(jaxreg.report(DATA))
        assert fit(DATA, 0.3, 500, optimizer=optax.adam, l2=1).status == "converged"
    finally:
        jax.config.update(f"jax_{name}", previous)
