import pickle

import numpy as np
import optax
import pytest

import jaxreg
from jaxreg import Dataset, fit, solve
from tests.oracles import (
    compute_reference_cost,
    make_design_matrix,
    make_ill_conditioned_data,
    run_reference_descent,
)

X, Y = make_ill_conditioned_data("plain", 0)
DATA = Dataset(X, Y)


@pytest.mark.parametrize("method", ["leap", "rows"])
@pytest.mark.parametrize("intercept", [True, False])
def test_standardisation_and_history_match_reference_loop(method, intercept):
    A, start = (
        make_design_matrix((X - intercept * X.mean(axis=0)) / X.std(axis=0), intercept),
        np.arange(4.0 + intercept),
    )
    scaled_start = np.linalg.lstsq(A, make_design_matrix(X, intercept) @ start)[0]
    run = fit(DATA, 0.05, 60, standardize=True, start=start, momentum=0.3, method=method, intercept=intercept)
    expected = run_reference_descent(A, Y, 0.05, 60, scaled_start, 0.3)
    np.testing.assert_allclose(run.scaled_theta, expected[-1], rtol=1e-9)
    assert run.history.steps.tolist() == list(range(61))
    np.testing.assert_allclose(
        run.history.theta @ make_design_matrix(X, intercept).T, expected @ A.T, rtol=1e-9
    )
    np.testing.assert_allclose(run.history.cost, compute_reference_cost(A, Y, expected), rtol=1e-9)


@pytest.mark.parametrize("method", ["leap", "rows"])
def test_a_long_history_is_dense_at_the_start(method):
    history = fit(DATA, 1e-4, 5000, method=method).history
    steps = history.steps.astype(int)
    assert (len(steps), steps[-1], steps[:100].tolist()) == (1000, 5000, list(range(100)))
    assert (np.diff(steps) > 0).all()
    np.testing.assert_allclose(
        history.theta, run_reference_descent(make_design_matrix(X), Y, 1e-4, 5000)[steps], rtol=1e-9
    )


@pytest.mark.parametrize("method", ["leap", "rows"])
def test_without_steps_it_stops_when_converged(method):
    run = fit(DATA, 0.02, method=method)
    assert run.status == "converged"
    assert fit(DATA, 0.02, run.steps - 1, method=method).status == "slow"
    assert np.sqrt(np.mean((run.predict(X) - solve(DATA).predict(X)) ** 2)) == pytest.approx(
        1e-6 * Y.std(), rel=0.02
    )


@pytest.mark.parametrize("kind", ["timestamps", "scales"])
def test_explicit_rate_converges_at_any_step_count(kind):
    data = Dataset(*make_ill_conditioned_data(kind, 1))
    run = fit(data, jaxreg.sweep(data).critical_rate / 3)
    assert run.steps > 1e20
    assert (run.status, run.cost) == ("converged", pytest.approx(solve(data).cost, rel=1e-8))


def test_explicit_step_count_is_respected():
    run = fit(DATA, steps=3)
    A = make_design_matrix((X - X.mean(axis=0)) / X.std(axis=0))
    np.testing.assert_allclose(
        run.scaled_theta, run_reference_descent(A, Y, run.learning_rate, 3)[-1], rtol=1e-9
    )
    assert (run.steps, run.status, run.notes) == (3, "slow", ())


def test_direct_solution_reports_method_solve(monkeypatch):
    monkeypatch.setattr(jaxreg.limits, "MAX_LOOP_STEPS", 2)
    run = fit(DATA, method="rows")
    assert run.theta.tolist() == solve(DATA).theta.tolist()
    assert (run.method, run.steps) == ("solve", 0)
    assert "Direct solution" in str(run)
    assert "converged" not in str(run)
    np.testing.assert_allclose(run.history.theta, [run.theta])


@pytest.mark.parametrize("steps", [None, 3, 1e9])
def test_divergence_error_includes_critical_rate_and_fit(steps):
    with pytest.raises(jaxreg.DivergenceError, match=r"0\.583592135") as caught:
        fit(Dataset([1, 2], [300, 500]), 0.6, steps)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.critical_rate == pytest.approx(0.583592135)
    assert error.fit.status == "diverged"
    assert error.fit.history.cost[3] > error.fit.history.cost[0]
    assert "diverged" in str(error.fit)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        *(({"learning_rate": rate}, "rate") for rate in (0, -1, np.nan, np.inf, "fast", [0.1, 0.2], 1j)),
        *(({"steps": steps}, "steps") for steps in (-1, 2.5, np.nan, np.inf, "many", True, 1e101, 10**400)),
        ({"steps": 1e9, "method": "rows"}, "limit"),
        *(({"momentum": momentum}, "momentum") for momentum in (1, -0.1, np.nan, [0.1, 0.2])),
        *(({"tolerance": tolerance}, "tolerance") for tolerance in (0, -1, np.nan, "x")),
        ({"start": [1, 2]}, "start"),
        ({"start": [np.nan] * 5}, "start"),
        ({"method": "fast"}, "method"),
        ({"device": "tpu"}, "device"),
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": 4, "steps": None}, "steps"),
        ({"batch_size": 4, "method": "leap"}, "leap"),
        ({"seed": -1}, "seed"),
        ({"optimizer": optax.adam(0.1)}, "optax.adam, not"),
        ({"optimizer": optax.adam, "momentum": 0.5}, "momentum"),
    ],
)
def test_invalid_settings_are_rejected(keywords, message):
    with pytest.raises(jaxreg.InputError, match=message):
        fit(DATA, **({"learning_rate": 0.01, "steps": 5} | keywords))
