"""Work that no summary can shortcut, against plain NumPy loops."""

import signal
import subprocess
import sys
import time
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxreg
from jaxreg import Dataset, fit, solve, sweep
from jaxreg.core import loop, tuning
from tests.oracles import make_design_matrix, make_ill_conditioned_data, run_reference_descent

pytestmark = pytest.mark.usefixtures("default_device")

X, Y = make_ill_conditioned_data("plain", 2)
DATA, A = Dataset(X, Y), make_design_matrix(X)


def compute_squared_cost(theta, A, y):
    return A.T @ (A @ theta - y) / len(y)


def run_reference_optimizer(gradient, rate, steps, y=Y, batch_size=None, seed=0, adam=False):
    random = np.random.default_rng(seed)
    order = np.concatenate([random.permutation(len(y)) for _ in range(steps)])
    theta, first, second = np.zeros(5), 0, 0
    for step in range(1, steps + 1):
        batch = order[(step - 1) * batch_size : step * batch_size] if batch_size else slice(None)
        change = gradient(theta, A[batch], y[batch])
        if adam:
            first, second = 0.9 * first + 0.1 * change, 0.999 * second + 0.001 * change**2
            change = first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
        theta = theta - rate * change
    return theta


@pytest.mark.parametrize("batch_size", [1, 7, None])
@pytest.mark.parametrize("adam", [False, True])
def test_batches_and_optimisers(batch_size, adam, monkeypatch):
    monkeypatch.setitem(tuning.TUNINGS, "cpu", replace(tuning.CPU, call_steps=16))  # several calls
    options = {
        "batch_size": batch_size,
        "seed": 4,
        "optimizer": optax.adam if adam else None,
        "method": "rows",
    }
    runs = sweep(DATA, [0.001, 0.003, 0.005], 75, **options)
    expected = [
        run_reference_optimizer(compute_squared_cost, rate, 75, batch_size=batch_size, seed=4, adam=adam)
        for rate in runs.learning_rates
    ]
    np.testing.assert_allclose(runs.theta, expected, rtol=1e-9)
    np.testing.assert_allclose(fit(DATA, 0.003, 75, **options).theta, expected[1], rtol=1e-9)
    assert (runs.critical_rate is None) == bool(batch_size or adam)


COSTS = {
    "ridge": (
        lambda theta, X, y: jaxreg.cost(theta, X, y) + theta @ theta / 2,
        lambda theta, A, y: compute_squared_cost(theta, A, y) + theta,
    ),
    "huber": (
        lambda theta, X, y: jnp.sum(optax.huber_loss(X @ theta, y)) / 40,
        lambda theta, A, y: A.T @ np.clip(A @ theta - y, -1, 1) / 40,
    ),
    "logistic": (
        lambda theta, X, y: jnp.mean(optax.sigmoid_binary_cross_entropy(X @ theta, y)),
        lambda theta, A, y: A.T @ (1 / (1 + np.exp(-A @ theta)) - y) / len(y),
    ),
    "not a mean": (
        lambda theta, X, y: jnp.linalg.norm(X @ theta - y),
        lambda theta, A, y: A.T @ (A @ theta - y) / np.linalg.norm(A @ theta - y),
    ),
}


@pytest.mark.parametrize("name", COSTS)
@pytest.mark.parametrize("batch_size", [None, 8])
def test_custom_costs(name, batch_size):
    cost, gradient = COSTS[name]
    y = 1.0 * (np.median(Y) < Y) if name == "logistic" else Y
    runs = sweep(Dataset(X, y), [0.001, 0.004], 50, cost=cost, batch_size=batch_size)
    expected = [run_reference_optimizer(gradient, rate, 50, y, batch_size) for rate in runs.learning_rates]
    np.testing.assert_allclose(runs.theta, expected, rtol=1e-9)
    with jax.enable_x64(True):
        np.testing.assert_allclose(runs.cost, [cost(theta, A, y) for theta in expected], rtol=1e-9)


def test_status_is_derived_from_measured_cost():
    cost, gradient = COSTS["ridge"]
    runs = sweep(DATA, [1e-5, 0.01, 0.03, 0.2], 1500, cost=cost)
    assert runs.status.tolist() == ["slow", "converged", "converged", "diverged"]
    assert np.isnan(runs.steps_needed[0])
    assert runs.steps_needed[3] == np.inf > runs.steps_needed[1] > 2.5 * runs.steps_needed[2] > 100
    assert np.abs(gradient(runs.history.theta[2, int(runs.steps_needed[2])], A, Y)).max() < 1e-4
    assert runs.best_rate == 0.03
    assert runs.critical_rate == pytest.approx(2 / (np.linalg.eigvalsh(A.T @ A / 40)[-1] + 1))
    with pytest.raises(jaxreg.DivergenceError, match="the cost rose"):
        fit(DATA, 0.2, 100, batch_size=4)


def test_a_flat_cost_curve_is_not_convergence():
    data = Dataset(*make_ill_conditioned_data("timestamps", 0))
    assert sweep(data, [sweep(data).critical_rate / 2], cost=jaxreg.cost).status.tolist() == ["slow"]


def test_an_optimiser_with_a_line_search():
    np.testing.assert_allclose(fit(DATA, 1.0, 40, optimizer=optax.lbfgs).theta, solve(DATA).theta, rtol=1e-6)


@pytest.mark.parametrize(
    "cost", [lambda theta, X, y: X @ theta - y, lambda theta, X, y: np.log(theta).sum(), "huber"]
)
def test_a_cost_that_cannot_be_differentiated(cost):
    with pytest.raises(jaxreg.InputError, match="pure JAX function"):
        sweep(DATA, cost=cost)


@pytest.mark.parametrize("in_memory", [tuning.MAX_IN_MEMORY_VALUES, 0])
def test_tiles_and_blocks_that_do_not_divide(in_memory, monkeypatch):
    monkeypatch.setattr(tuning, "MAX_IN_MEMORY_VALUES", in_memory)
    X, y = make_ill_conditioned_data("plain", 0, m=5003)
    rates = np.linspace(0.001, 0.02, 301)
    runs = sweep(Dataset(X, y), rates, 5, method="rows")
    np.testing.assert_allclose(
        runs.theta[::100],
        [run_reference_descent(make_design_matrix(X), y, rate, 5)[-1] for rate in rates[::100]],
        rtol=1e-10,
    )


@pytest.mark.parametrize(
    "options", [{"method": "rows"}, {"optimizer": optax.adam}, {"cost": COSTS["huber"][0]}]
)
def test_no_runs_by_rows_array_is_allocated(options, monkeypatch):
    """4,096 x 1,000,000 would be 33 GB. The first compiled call is inspected instead of run."""

    class Inspected(Exception):
        pass

    def inspect(*arguments):
        raise Inspected(real.lower(*arguments).compile().memory_analysis().temp_size_in_bytes)

    real = loop.run_steps
    monkeypatch.setattr("jaxreg.regression.blocks.run_steps", inspect)
    with pytest.raises(Inspected) as caught:
        sweep(
            Dataset(*make_ill_conditioned_data("plain", 0, m=1_000_000)), np.full(4096, 0.01), 10, **options
        )
    assert caught.value.args[0] < 600e6


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_a_long_run():
    program = (
        "import signal, jaxreg; from jaxreg.cli.main import main; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); jaxreg.fit; print(flush=True); main()"
    )
    arguments = ["sweep", "--method", "rows", "--rates", "0.01:0.1:4096", "--steps", "1e8"]
    with subprocess.Popen(
        [sys.executable, "-c", program, *arguments], stdout=-1, stderr=-1, text=True
    ) as process:
        try:
            process.stdout.readline()
            time.sleep(2)
            process.send_signal(signal.SIGINT)
            _, error = process.communicate(timeout=20)
        finally:
            process.kill()
    assert (process.returncode, "Traceback" in error) == (130, False)


def test_advice_without_critical_rate():
    runs = jaxreg.sweep(jaxreg.example(), [1e-4, 1e-3], 20, batch_size=8)
    assert "hovers" in runs.advice[1]
    assert runs.advice[2] == "The largest rate did best, so try larger ones too."
