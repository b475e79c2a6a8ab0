"""Seeds as replicates, and the stability limit of mini-batches."""

import itertools

import numpy as np
import optax
import pytest

import jaxreg
from jaxreg import Dataset, fit, sweep
from jaxreg.core import stability
from tests.oracles import compute_critical_rate, make_design_matrix, make_ill_conditioned_data, run_optax_loop

pytestmark = pytest.mark.usefixtures("default_device")

EXAMPLE = jaxreg.example()
X, Y = make_ill_conditioned_data("plain", 0)


def test_best_setting_has_the_lowest_mean_and_not_the_lowest_cost():
    runs = sweep(EXAMPLE, [0.001, 0.004, 0.1], 3000, batch_size=2, seed=range(64), product=True)
    assert np.unravel_index(runs.cost.argmin(), runs.cost.shape)[0] == 2
    assert runs.best_run == (runs.cost.mean(axis=1).argmin(), 0) == (1, 0)
    frame = runs.aggregate_seeds()
    assert list(frame["learning_rate"]) == [0.001, 0.004, 0.1]
    np.testing.assert_allclose(frame["mean_cost"], runs.cost.mean(axis=1))
    np.testing.assert_allclose(frame["standard_error"], runs.cost.std(axis=1, ddof=1) / 8)
    (table,) = runs.tables()
    assert len(table.rows) == 3
    assert table.rows[0][table.columns.index("mean cost")] == (
        f"{frame['mean_cost'][0]:.7g} ± {frame['standard_error'][0]:.2g}"
    )


def test_a_setting_that_diverged_with_any_seed_is_excluded():
    # One row of twenty makes the larger rate diverge, and only some seeds reach it.
    x = np.append(np.ones(19), 30)
    data = Dataset(x, 2 * x)
    runs = sweep(data, [1e-4, 0.3], 3, batch_size=1, seed=range(20), product=True, intercept=False)
    diverged_counts = (runs.status == "diverged").sum(axis=1)
    assert diverged_counts[0] == 0 < diverged_counts[1] < 10
    assert np.median(runs.cost[1]) < runs.cost[0].min()
    assert runs.best_rate == 1e-4
    assert list(runs.aggregate_seeds("polars")["diverged_count"]) == diverged_counts.tolist()


def test_held_out_cost_is_averaged_over_seeds():
    runs = sweep(EXAMPLE, [0.02, 0.1], 500, batch_size=2, l2=[0, 3], seed=range(16), product=True, folds=2)
    means = runs.validation_cost.mean(axis=-1)
    assert runs.best_run == (*np.unravel_index(means.argmin(), means.shape), 0)
    np.testing.assert_allclose(runs.aggregate_seeds()["mean_validation_cost"], means.ravel())
    np.testing.assert_allclose(runs.validation_curve()[2], means.min(axis=0))


@pytest.mark.parametrize("run_count", [1, 40])
def test_held_out_cost_of_folds_at_chosen_steps(run_count):
    model = sweep(EXAMPLE, np.linspace(0.01, 0.1, run_count), 30, batch_size=8, folds=2).best_model
    for steps in [30, 0, 10], [15]:
        np.testing.assert_allclose(model.at(steps).validation_cost, model.history.validation_cost[steps])


def test_seeds_with_unequal_numbers_of_runs():
    seeds, rates = [5, 2, 5, 9, 5, 2], np.linspace(0.001, 0.006, 6)
    runs = sweep(Dataset(X, Y), rates, 30, batch_size=7, seed=seeds)
    for theta, seed, rate in zip(runs.theta, seeds, rates, strict=True):
        expected = run_optax_loop(optax.sgd(rate), make_design_matrix(X), Y, 30, 7, seed)[-1]
        np.testing.assert_allclose(theta, expected, rtol=1e-9)
    assert np.isnan(runs.aggregate_seeds()["standard_error"]).all()


def test_many_seeds_in_several_blocks():
    runs = sweep(Dataset(X, Y), np.linspace(0.001, 0.005, 70), 30, batch_size=7, seed=range(37), product=True)
    for index in (0, 0), (69, 36), (33, 17):
        alone = fit(Dataset(X, Y), runs.learning_rates[index], 30, batch_size=7, seed=index[1])
        np.testing.assert_allclose(runs.theta[index], alone.theta, rtol=1e-9)


def test_the_command_takes_a_range_of_seeds(cli):
    result = cli(
        "sweep", "--rates", "0.01,0.1", "--batch-size", 4, "--seed", "3:7", "--steps", 20, "--json"
    ).json
    assert np.array(result["seed"])[:, 0].tolist() == [3, 4, 5, 6, 7]
    np.testing.assert_allclose(result["aggregate_seeds"]["mean_cost"], np.mean(result["cost"], axis=0))


def compute_moment_growth(A, rate, batch_size, momentum, penalty):
    """The spectral radius of one step's map of the second moment, averaged over every possible batch."""
    identity, total = np.eye(A.shape[1]), 0
    batches = list(itertools.combinations(A, batch_size))
    for batch in map(np.array, batches):
        hessian = batch.T @ batch / batch_size + penalty
        step = np.block(
            [[identity - rate * hessian, -rate * momentum * identity], [hessian, momentum * identity]]
        )
        total = total + np.kron(step, step) / len(batches)
    return np.abs(np.linalg.eigvals(total)).max()


@pytest.mark.parametrize("dense_rank", [stability.DENSE_RANK, 0])
@pytest.mark.parametrize(("momentum", "l2"), [(0, 0), (0.9, 0), (0.5, 20)])
def test_mean_square_limit_is_where_the_second_moment_grows(momentum, l2, dense_rank, monkeypatch):
    monkeypatch.setattr(stability, "DENSE_RANK", dense_rank)
    runs = sweep(Dataset(X[:8], Y[:8]), 0.001, 0, batch_size=[1, 3], momentum=momentum, l2=l2)
    A, penalty = make_design_matrix(X[:8]), np.diag([0, *[l2 / 8] * 4])
    assert runs.mean_square_critical_rate.shape == (2,)
    for batch_size, limit in zip([1, 3], runs.mean_square_critical_rate, strict=True):
        below, above = (
            compute_moment_growth(A, limit * f, batch_size, momentum, penalty) for f in (0.999, 1.001)
        )
        assert below < 1 < above


@pytest.mark.parametrize("kind", ["timestamps", "scales", "duplicates", "wide", "constant"])
def test_mean_square_limit_rises_to_the_critical_rate(kind):
    X, y = make_ill_conditioned_data(kind, 0)
    limits = sweep(Dataset(X, y), 1e-30, 0, batch_size=[1, 2, None]).mean_square_critical_rate
    assert 0 < limits[0] <= limits[1] <= limits[2] * (1 + 1e-9)
    assert limits[2] == pytest.approx(compute_critical_rate(make_design_matrix(X)))


def test_mean_square_limit_of_the_course_data(shared):
    runs = sweep(jaxreg.load(shared / "data/course/ex1data1.txt"), 0.001, 0, batch_size=[1, 4, 16])
    np.testing.assert_allclose(runs.mean_square_critical_rate, [0.0103132, 0.0183334, 0.022714], rtol=1e-5)


def test_limit_sets_the_default_rates_and_caps_the_recommendation():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(200, 20))
    data = Dataset(X, X.sum(axis=1))
    runs = sweep(data, batch_size=1, steps=2000)
    limit = runs.mean_square_critical_rate
    assert limit < compute_critical_rate(make_design_matrix(X)) / 10
    assert runs.learning_rates[-1] == pytest.approx(2 * limit)
    assert "diverged" not in runs.status[runs.learning_rates < 0.8 * limit]
    assert runs.status[-1] == "diverged"
    brief = sweep(data, [0.9 * limit], 1, batch_size=1, optimizer=optax.sgd)
    assert brief.recommended_rate == pytest.approx(0.45 * limit)
    beyond = sweep(data, limit * np.array([1.1, 1.2]), 1, batch_size=1)
    assert (beyond.status == "slow").all()
    assert beyond.recommended_rate == pytest.approx(limit / 2)
    assert sweep(data, 100, 50, batch_size=1).recommended_rate == pytest.approx(limit / 2)
    for options in {}, {"batch_size": 1, "optimizer": optax.adam}:
        assert sweep(data, 0.01, 0, **options).mean_square_critical_rate is None


def test_a_sweep_prints_after_its_file_is_gone(tmp_path):
    np.savetxt(path := tmp_path / "rows.csv", np.column_stack([X, Y]), delimiter=",")
    runs = sweep(jaxreg.load(path), 0.001, 5, batch_size=4)
    path.unlink()
    assert "mean-square critical rate" in str(runs)
