"""Users' own costs, losses and optimisers."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxreg
from jaxreg import Dataset, fit, solve, sweep
from jaxreg.core.devices import resolve_devices
from tests.oracles import (
    compute_critical_rate,
    make_design_matrix,
    make_ill_conditioned_data,
    run_reference_descent,
)

pytestmark = pytest.mark.usefixtures("default_device")

X, Y = make_ill_conditioned_data("plain", 2)
DATA, A = Dataset(X, Y), make_design_matrix(X)
PENALTY = {"strength": 0.0}


def compute_ridge_cost(theta, X, y):
    return jaxreg.cost(theta, X, y) + jnp.sum(PENALTY["strength"] * theta**2) / 2


def compute_huber_cost(theta, X, y):
    return jnp.mean(optax.huber_loss(X @ theta, y)) + PENALTY["strength"] * theta @ theta


@pytest.mark.parametrize("method", ["auto", "rows"])
def test_cost_is_retraced_when_a_global_changes(method, monkeypatch):
    in_place, results = np.zeros(5), []
    for strength in 0.0, 1.0, 1 + 1e-7, in_place, in_place:
        in_place += 1
        monkeypatch.setitem(PENALTY, "strength", strength)
        expected = np.linalg.solve(A.T @ A / 40 + strength * np.eye(5), A.T @ Y / 40)
        results.append(
            (
                sweep(DATA, [0.03], 12_000, cost=compute_ridge_cost, method=method),
                expected,
                compute_ridge_cost(expected, A, Y),
            )
        )
    for runs, expected, cost in results:
        np.testing.assert_allclose(runs.theta[0], expected, rtol=1e-10)
        assert runs.status[0] == "converged"
        assert runs.history.cost[0, -1] == pytest.approx(float(cost), rel=1e-5)  # asked for after the change


def test_optimiser_and_loss_are_retraced_when_a_global_changes():
    def optimizer(rate):
        return optax.sgd(rate, momentum=beta)

    def loss(predictions, targets):
        return factor * optax.l2_loss(predictions, targets)

    for beta, factor in (0.1, 1.0), (0.5, 1.0), (0.5, 2.0):
        expected = run_reference_descent(A, Y, 0.005 * factor, 20, momentum=beta)[-1]
        np.testing.assert_allclose(fit(DATA, 0.005, 20, optimizer=optimizer, loss=loss).theta, expected)


def test_an_unchanged_function_compiles_once(caplog):
    def work():
        sweep(DATA, [0.01], 5, optimizer=lambda rate: optax.adam(rate), loss=lambda p, t: jnp.abs(p - t))

    work()
    with jax.log_compiles():
        work()
    assert "Compiling" not in caplog.text


def test_pickled_sweep_preserves_precision_and_cost(monkeypatch):
    runs = sweep(DATA, [0.001, 0.01], 20, cost=compute_huber_cost)
    saved = pickle.dumps(runs)
    assert pickle.loads(saved).history.cost.tolist() == runs.history.cost.tolist()
    monkeypatch.setitem(PENALTY, "strength", 1.0)
    with pytest.raises(jaxreg.InputError, match="changed since"):
        _ = pickle.loads(saved).select([0]).history


@pytest.mark.parametrize(
    ("scale", "options"),
    [
        ("1/m", {"cost": lambda theta, X, y: jnp.mean((X @ theta - y) ** 2)}),
        ("1/m", {"loss": optax.squared_error}),
        ("1", {"cost": lambda theta, X, y: (X @ theta - y) @ (X @ theta - y)}),
        ("1/2", {"cost": lambda theta, X, y: jnp.sum((theta[0] + X[:, 1:] @ theta[1:] - y) ** 2.0) / 2}),
    ],
)
def test_critical_rate_for_mean_or_sum_of_squares(scale, options):
    limit = compute_critical_rate(A) / {"1/m": 2, "1/2": 40, "1": 80}[scale]
    assert sweep(DATA).critical_rates[scale] == pytest.approx(limit)
    assert f"{limit:.6g}" in str(sweep(DATA))
    runs = sweep(DATA, limit * np.array([0.999, 1.001]), 10, **options)
    assert (runs.critical_rate, runs.recommended_rate) == pytest.approx((limit, limit / 2))
    assert runs.status.tolist() == ["slow", "diverged"]
    np.testing.assert_allclose(
        runs.theta[1], run_reference_descent(A, Y, 1.001 * compute_critical_rate(A), 10)[-1]
    )


@pytest.mark.parametrize(
    "error",
    [
        lambda r: optax.huber_loss(r, delta=1e9),
        lambda r: r**2 * r**2,
        lambda r: jnp.where(r > 0, 2, 1) * r**2,
        lambda r: r * r.astype(int),
        lambda r: r**2 / (1 + r * r),
    ],
)
def test_other_costs_have_no_critical_rate(error):
    runs = sweep(DATA, [1e-6], 0, cost=lambda theta, X, y: error(X @ theta - y).mean())
    assert (runs.critical_rate, runs.method) == (None, "rows")


@pytest.mark.parametrize(("m", "batch_size"), [(40, None), (40, 8), (5003, None)])
def test_loss_matches_equivalent_mean_cost(m, batch_size):
    data, rates = Dataset(*make_ill_conditioned_data("plain", 0, m)), np.linspace(0.001, 0.02, 130)
    by_loss = sweep(data, rates, 5, loss=optax.huber_loss, batch_size=batch_size)
    by_cost = sweep(data, rates, 5, cost=compute_huber_cost, batch_size=batch_size)
    np.testing.assert_allclose(by_loss.theta, by_cost.theta, rtol=1e-10)
    np.testing.assert_allclose(by_loss.history.cost, by_cost.history.cost, rtol=1e-10)


def test_a_fit_with_a_loss_reports_the_usual_r_squared():
    run = fit(DATA, 0.01, 200, loss=optax.huber_loss)
    assert run.r_squared == pytest.approx(1 - np.mean((run.predict(X) - Y) ** 2) / Y.var())
    assert run.cost == pytest.approx(float(compute_huber_cost(run.theta, A, Y)), rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": lambda p, t: jnp.sum((p - t) ** 2)}, "elementwise"),
        ({"loss": lambda p, t: np.abs(np.asarray(p) - t)}, "elementwise"),
        ({"loss": "huber"}, "elementwise"),
        ({"loss": jaxreg.cost}, "elementwise"),
        ({"loss": optax.huber_loss, "cost": jaxreg.cost}, "not both"),
        ({"optimizer": optax.lookahead}, "lookahead"),
        ({"optimizer": lambda rate: rate}, "must return"),
    ],
)
def test_invalid_functions_are_rejected(options, message):
    with pytest.raises(jaxreg.InputError, match=message):
        sweep(DATA, **options)


def test_a_run_on_a_plateau_is_neither_converged_nor_best():
    def welsch(predictions, targets):
        return 1 - jnp.exp(-(((predictions - targets) / 4) ** 2))

    runs = sweep(DATA, [0.01, 1e5], 50, loss=welsch)
    assert (runs.status.tolist(), runs.best_rate) == (["slow", "stalled"], 0.01)
    assert sweep(DATA, [0.5], 50, loss=welsch, start=[1e4] * 5).status.tolist() == ["stalled"]


def make_warmup_optimizer(rate):
    return optax.adam(optax.warmup_cosine_decay_schedule(0.0, rate, 5, 30))


@pytest.mark.parametrize(
    "factory",
    [
        make_warmup_optimizer,
        lambda rate: optax.MultiSteps(optax.adam(rate), 3),
        lambda rate: optax.lookahead(optax.sgd(rate), 4, 0.5),
    ],
    ids=["warm-up", "MultiSteps", "lookahead"],
)
def test_optimisers_match_direct_optax_loop(factory, request):
    runs, looks_ahead = sweep(DATA, [0.002, 0.01], 13, optimizer=factory), "lookahead" in request.node.name
    with resolve_devices().use_float64():
        optimizer, theta = factory(0.01), jnp.zeros(5)
        theta = optax.LookaheadParams.init_synced(theta) if looks_ahead else theta
        state = optimizer.init(theta)
        for _ in range(13):
            gradient = A.T @ (A @ (theta.fast if looks_ahead else theta) - Y) / 40
            change, state = optimizer.update(gradient, state, theta)
            theta = optax.apply_updates(theta, change)
    np.testing.assert_allclose(runs.theta[1], theta.fast if looks_ahead else theta, rtol=1e-6)


def test_compiled_rate_limit_is_enforced():
    with pytest.raises(jaxreg.InputError, match=r"optax\.scale\(rate\)"):
        sweep(DATA, np.linspace(0.01, 0.1, 300), optimizer=make_warmup_optimizer)


def test_a_full_batch_optimiser_does_not_read_the_rows(monkeypatch):
    data = Dataset(X, Y)
    monkeypatch.setattr(data, "blocks", None)
    runs = sweep(data, [0.1], 500, optimizer=optax.adam, standardize=True)
    assert runs.method == "summary"
    np.testing.assert_allclose(runs.theta[0], solve(data).theta, rtol=1e-4)


@pytest.mark.parametrize("runs", [2, 4])
def test_custom_cost_is_correct_for_large_row_count(runs):
    def root_mean_square(theta, X, y):
        return jnp.sqrt(jnp.mean((X @ theta - y) ** 2))

    table = np.random.default_rng(0).normal(size=(20_003, 5))
    X, y, rates = np.c_[np.ones(len(table)), table[:, :4]], table.sum(axis=1), np.arange(1, runs + 1) / 10
    theta = np.zeros((runs, 5))
    for _ in range(3):
        errors = theta @ X.T - y
        theta -= (rates / np.sqrt(np.mean(errors**2, axis=1)))[:, None] * (errors @ X) / len(y)
    result = jaxreg.sweep(jaxreg.Dataset(X[:, 1:], y), rates, 3, cost=root_mean_square)
    np.testing.assert_allclose(result.theta, theta, rtol=1e-9)
    np.testing.assert_allclose(result.cost, np.sqrt(np.mean((theta @ X.T - y) ** 2, axis=1)), rtol=1e-9)
