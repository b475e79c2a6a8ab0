import tracemalloc

import numpy as np
import optax
import pytest

import jaxreg
from jaxreg import Dataset, fit, sweep
from tests.oracles import compute_critical_rate, make_design_matrix, make_ill_conditioned_data

pytestmark = pytest.mark.usefixtures("default_device")

X, Y = make_ill_conditioned_data("plain", 0)
DATA, CRITICAL = Dataset(X, Y), compute_critical_rate(make_design_matrix(X))


@pytest.mark.parametrize("method", ["leap", "rows"])
def test_overflow_does_not_affect_status_of_other_runs(method):
    runs = sweep(DATA, CRITICAL * np.array([1e-4, 0.9, 1 - 1e-13, 1e6]), 5000, method=method)
    assert runs.status.tolist() == ["slow", "converged", "diverged", "diverged"]
    assert runs.critical_rate == pytest.approx(CRITICAL, rel=1e-13)
    assert runs.best_rate == runs.learning_rates[1]
    assert runs.steps_needed[0] > 5000 > runs.steps_needed[1]
    assert runs.steps_needed[2] == runs.cost[3] == np.inf
    np.testing.assert_allclose(runs.theta[0], fit(DATA, 1e-4 * CRITICAL, 5000).theta, rtol=1e-10)


def test_default_rates_bracket_the_critical_rate():
    runs = sweep(jaxreg.example())
    assert set(runs.status) == {"slow", "converged", "diverged"}
    assert runs.advice == ()


def test_rates_and_momentum_broadcast():
    momentum = np.array([[0.0], [0.5], [0.9]])
    runs = sweep(DATA, [0.001, 0.01], 20, momentum=momentum)
    assert (runs.theta.shape, runs.history.theta.shape) == ((3, 2, 5), (3, 2, 21, 5))
    np.testing.assert_allclose(runs.critical_rate, CRITICAL * (1 + momentum))
    np.testing.assert_allclose(runs.theta[2, 1], fit(DATA, 0.01, 20, momentum=0.9).theta)
    np.testing.assert_allclose(runs.select([5, 0]).theta, runs.theta[[2, 0], [1, 0]])
    assert sweep(DATA, momentum=[0, 0.9]).cost.shape == (2, 18)
    with pytest.raises(ValueError, match="broadcast"):
        sweep(DATA, [0.001, 0.01], momentum=[0, 0.5, 0.9])


def test_more_runs_than_one_block():
    rates = np.linspace(0.01, 0.9, 30_001) * CRITICAL
    np.testing.assert_allclose(
        sweep(DATA, rates).theta[::15_000], sweep(DATA, rates[::15_000]).theta, rtol=1e-12
    )


def test_all_diverged():
    runs = sweep(DATA, [10, 20])
    assert runs.best_rate is None
    assert "Every rate diverged" in str(runs)


@pytest.mark.parametrize(("scale", "offset"), [(1000, 0), (1e-4, 0), (1, 1e4)])
def test_advice_reports_bad_scaling(scale, offset):
    X = np.random.default_rng(0).normal(size=(50, 3)) * [1, scale, 1] + [0, offset, 0]
    data = Dataset(X, Y[:1] + np.arange(50), features=["rooms", "area", "age"])
    steps = sweep(data, standardize=True).steps_needed.min()
    assert "of area" in sweep(data).advice[-1]
    assert f"would take {steps:.0f} steps" in sweep(data).advice[-1]


def test_advice_omits_scaling_for_small_rates_or_correlation():
    assert "A rate of" in sweep(jaxreg.example(), [1e-6]).advice[-1]
    x, noise = np.random.default_rng(0).normal(size=(2, 50))
    assert "scaling" not in str(sweep(Dataset(np.column_stack([x, x + 1e-3 * noise]), noise)).advice)


def test_requests_over_a_limit_allocate_no_memory():
    wide, huge = Dataset(np.eye(200), np.ones(200)), np.broadcast_to(0.1, 10**10)
    tracemalloc.start()
    for request in (
        lambda: sweep(DATA, huge),
        lambda: sweep(DATA, range(1, 10**10)),
        lambda: sweep(DATA, huge[:5000], momentum=huge[:5000, None]),
        lambda: sweep(wide, huge[:1000], momentum=huge[:1000, None]),
        lambda: jaxreg.cost_grid(DATA, huge[:20_000], huge[:20_000]),
        lambda: jaxreg.cost_grid(DATA, huge),
        lambda: Dataset(huge[None, :100_000], [1]),
    ):
        with pytest.raises(jaxreg.InputError, match="limit"):
            request()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6


@pytest.mark.parametrize("intercept", [True, False])
def test_runs_that_overflow_raise_no_warning(intercept):
    data = jaxreg.Dataset([1e-30, 3e-30, 4e-30], [1, 2, 4])
    runs = jaxreg.sweep(data, [0.01, 30], 500, standardize=True, intercept=intercept)
    assert runs.status[1] == "diverged"
    assert not np.isfinite(runs.history.theta[1, -1]).all()


def test_where_no_run_converged_the_best_has_the_lowest_cost():
    data = Dataset(*make_ill_conditioned_data("scales", 0))
    runs = sweep(data, sweep(data).critical_rate * np.geomspace(1e-3, 1 - 1e-9, 500))
    assert "converged" not in runs.status
    assert runs.cost[runs.best_run] == runs.cost.min() < runs.cost[runs.steps_needed.argmin()]


@pytest.mark.parametrize("momentum", [0.0, 0.7])
@pytest.mark.parametrize("steps", [3000, 1e20])
def test_the_best_converged_run_needs_the_fewest_steps(momentum, steps):
    runs = sweep(DATA, CRITICAL * np.geomspace(0.01, 2, 300), steps, momentum=momentum)
    assert runs.steps_needed[runs.best_run] == runs.steps_needed.min()


def test_recommended_rate_is_stable_on_other_rows(shared):
    rows = np.loadtxt(shared / "data/course/ex1data1.txt", delimiter=",")
    runs = sweep(Dataset(*rows.T), np.geomspace(1e-3, 0.1, 500), 10_000)
    folds = [Dataset(*np.delete(rows, fold, axis=0).T) for fold in np.array_split(np.arange(97), 5)]
    statuses = np.array([sweep(f, [runs.recommended_rate, runs.best_rate], 10_000).status for f in folds])
    assert set(statuses[:, 0]) == {"converged"}
    assert "diverged" in statuses[:, 1]


def test_recommended_rate_has_a_margin_and_is_listed_first():
    runs = sweep(DATA)
    assert runs.recommended_rate == runs.critical_rate / 2 < runs.best_rate
    assert next(iter(runs.tables()[0].facts)) == "recommended rate"
    assert sweep(DATA, [1e-4]).recommended_rate == 1e-4
    assert sweep(DATA, [10, 20]).recommended_rate == runs.recommended_rate
    observed = sweep(DATA, [1e-4, 0.01, 1], 20, batch_size=8)
    assert (observed.best_rate, observed.recommended_rate) == (0.01, 0.005)


@pytest.mark.parametrize("loss", [None, optax.log_cosh])
def test_mini_batch_statuses(loss):
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 3))
    data, seeds = Dataset(X, X @ [1, 2, 3] + random.normal(size=5000)), np.arange(5)[:, None]
    runs = sweep(data, [1e-5, 1e-3, 0.1], 1000, batch_size=4, seed=seeds, loss=loss)
    assert runs.status.tolist() == [["slow", "slow", "settled"]] * 5
    near = jaxreg.solve(data).theta + 0.01
    assert sweep(data, [0.1], 1000, batch_size=4, start=near, loss=loss).status.tolist() == ["rose"]


def test_batch_size_and_seed_are_axes():
    runs = sweep(DATA, [0.001, 0.01], 20, batch_size=[[4], [9], [None]], seed=[[[1]], [[2]]])
    assert runs.theta.shape == (2, 3, 2, 5)
    for run in (0, 0, 1), (1, 1, 0), (1, 2, 1):
        alone = fit(DATA, runs.learning_rates[run], 20, batch_size=runs.batch_size[run], seed=runs.seed[run])
        np.testing.assert_allclose(runs.history.theta[run], alone.history.theta, rtol=1e-10)
    assert sweep(DATA, steps=1, batch_size=[4, 9]).cost.shape == (2, 18)
    assert "batch size" in str(runs)


@pytest.mark.parametrize("options", [{}, {"momentum": 0.5, "standardize": True}, {"batch_size": 7}])
@pytest.mark.parametrize("columns", [1, 4])
def test_sweep_history_matches_individual_runs(options, columns):
    data, rates = Dataset(X[:, :columns], Y), np.geomspace(1e-4, 5, 2501)
    runs = sweep(data, rates, 130, **options)
    for run in 0, 1300:
        alone = fit(data, rates[run], 130, **options).history
        np.testing.assert_allclose(runs.history.theta[run], alone.theta, rtol=1e-9)
        np.testing.assert_allclose(runs.history.cost[run], alone.cost, rtol=1e-9)
    assert not np.isnan(runs.history.cost).any()


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_has_a_row_for_each_run(library):
    runs = sweep(Dataset(X[:, :2], Y, features=["cost", "size"]), [0.001, 0.01], 5, batch_size=[[4], [8]])
    frame = runs.to_frame(library)
    assert list(frame["batch_size"]) == [4, 4, 8, 8]
    assert list(frame["cost"]) == runs.cost.ravel().tolist()
    assert list(frame["theta_cost"]) == runs.theta[..., 1].ravel().tolist()


def test_runs_at_the_noise_floor_are_settled_and_drifting_ones_slow():
    rates, seeds = [0.001, 0.004, 0.085, 0.2, 0.4], np.arange(4)[:, None]
    runs = sweep(jaxreg.example(), rates, 2000, batch_size=8, seed=seeds)
    assert runs.status.tolist() == [["slow", "slow", "settled", "settled", "settled"]] * 4


def test_advice_when_steps_needed_exceeds_limit():
    X, y = jaxreg.example().sample(47)
    assert sweep(Dataset(X * 1e-90, y)).advice[-1].endswith("1 step instead of over 1e+100.")
