"""The penalty, sample weights and held-out cost, against scikit-learn and a plain loop."""

import pickle

import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import jaxreg
from jaxreg.sklearn import GradientDescentRegressor

random = np.random.default_rng(0)
X = random.normal(1, [1, 2, 0.5], (60, 3))
y = X @ [1, -2, 0.5] + 4 + random.normal(0, 2, 60)
WEIGHTS, LABELS = random.uniform(0.1, 3, 60), random.integers(4, size=60)
DATA, DESIGN = jaxreg.Dataset(X, y), np.column_stack([np.ones(60), X])


def get_theta(estimator):
    return np.append(estimator.intercept_, estimator.coef_)


def run_reference_loop(rate, steps, l2, rows=slice(None), weights=None, clip=np.inf):
    A, b, theta = DESIGN[rows], y[rows], np.zeros(4)
    weights = np.ones(len(b)) if weights is None else weights
    for _ in range(steps):
        errors = (A @ theta - b).clip(-clip, clip)
        theta = theta - rate * (A.T @ (weights * errors) + l2 * theta * [0, 1, 1, 1]) / weights.sum()
    return theta


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_solve_fit_and_the_estimator_match_ridge(intercept, weights):
    expected = Ridge(7, fit_intercept=intercept).fit(X, y, weights)
    data = jaxreg.Dataset(X, y, sample_weight=weights)
    estimator = GradientDescentRegressor(l2=7, fit_intercept=intercept).fit(X, y, weights)
    solved, fitted = jaxreg.solve(data, intercept, l2=7), jaxreg.fit(data, l2=7, intercept=intercept)
    for model in solved, fitted, estimator:
        assert_allclose(model.predict(X), expected.predict(X), 1e-9)
    w = np.ones(60) if weights is None else weights
    cost = (w @ (expected.predict(X) - y) ** 2 + 7 * expected.coef_ @ expected.coef_) / (2 * w.sum())
    assert_allclose([solved.cost, fitted.cost], cost)
    assert fitted.method == "leap"


@pytest.mark.parametrize("shape", [(5, 40), (30_000, 4)])
def test_wide_and_long_weighted_data(shape):
    A, b, w = random.normal(size=shape), random.normal(size=shape[0]), random.integers(1, 4, shape[0])
    w[0] = 0
    model = jaxreg.solve(jaxreg.Dataset(A, b, sample_weight=w), l2=0.3)
    assert_allclose(model.theta, get_theta(Ridge(0.3).fit(A, b, w)), 1e-8)


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "rows"}, {"optimizer": optax.sgd}, {"loss": optax.l2_loss}, {"loss": optax.huber_loss}],
)
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_rate_by_l2_sweep_matches_reference_loop(options, weights):
    runs = jaxreg.sweep(
        jaxreg.Dataset(X, y, sample_weight=weights), [0.01, 0.1], 25, l2=[[30], [0]], **options
    )
    clip = 1 if options.get("loss") is optax.huber_loss else np.inf
    expected = [
        [run_reference_loop(rate, 25, l2, weights=weights, clip=clip) for rate in (0.01, 0.1)]
        for l2 in (30, 0)
    ]
    assert_allclose(runs.theta, expected, 1e-10)
    assert_allclose(runs.history.theta[:, :, -1], expected, 1e-10)
    assert_allclose(runs.history.cost[..., -1], runs.cost)
    assert_allclose(runs.select([3, 0]).theta, runs.theta.reshape(4, 4)[[3, 0]])


def test_sweep_rejects_l2_count_over_memory_limit():
    with pytest.raises(jaxreg.InputError, match="values of l2 x parameters²"):
        jaxreg.sweep(jaxreg.Dataset(np.eye(3, 2000), y[:3]), 0.1, l2=np.arange(100))


def test_mini_batches_fluctuate_around_penalised_optimum():
    data = jaxreg.Dataset(X, y, sample_weight=WEIGHTS)
    run = jaxreg.fit(data, 0.005, 8000, l2=200, batch_size=20)
    assert_allclose(run.theta, jaxreg.solve(data, l2=200).theta, atol=0.03)


def test_the_critical_rate_and_steps_needed_include_the_penalty():
    runs = jaxreg.sweep(DATA, l2=[0, 500])
    hessians = [(DESIGN.T @ DESIGN + l2 * np.diag([0, 1, 1, 1])) / 60 for l2 in (0, 500)]
    assert_allclose(runs.critical_rate.ravel(), [2 / np.linalg.eigvalsh(H)[-1] for H in hessians])
    rate, needed = runs.learning_rates[1, 8], int(runs.steps_needed[1, 8])
    best = get_theta(Ridge(500).fit(X, y))
    gaps = [run_reference_loop(rate, steps, 500) - best for steps in (needed - 1, needed)]
    assert [np.sqrt(gap @ hessians[1] @ gap) <= 1e-6 * y.std() for gap in gaps] == [False, True]


@pytest.mark.parametrize("degree", [1, 3])
def test_folds_match_scikit_learn_and_standardise_on_training_rows(degree):
    l2, data = [0, 0.1, 3, 100], jaxreg.Dataset(X[:, 1], y, degree=degree)
    pipelines = [
        make_pipeline(PolynomialFeatures(degree), StandardScaler(), Ridge(value, solver="svd"))
        for value in l2
    ]
    options = {"cv": PredefinedSplit(LABELS), "scoring": "neg_mean_squared_error"}
    expected = [-cross_val_score(pipeline, X[:, 1:2], y, **options).mean() / 2 for pipeline in pipelines]
    model = jaxreg.solve(data, l2=l2, folds=LABELS, standardize=True)
    runs = jaxreg.sweep(data, [0.3, 5], 1e9, l2=np.c_[l2], folds=LABELS, standardize=True)
    assert_allclose([model.validation_cost, runs.validation_cost[:, 0]], [expected] * 2, 1e-9)
    best = int(np.argmin(expected))
    assert (model.l2, runs.best_run) == (l2[best], (best, 0))
    for chosen in model, runs.best_model, pickle.loads(pickle.dumps(runs)).best_model:
        assert_allclose(chosen.predict(X[:, 1]), pipelines[best].fit(X[:, 1:2], y).predict(X[:, 1:2]), 1e-8)


@pytest.mark.parametrize("loss", [None, optax.huber_loss])
def test_the_history_shows_the_held_out_cost(loss):
    runs = jaxreg.sweep(DATA, [0.05], 6, l2=2, folds=LABELS, loss=loss)
    clip, each = (np.inf, optax.l2_loss) if loss is None else (1, loss)

    def held_out(steps, k):
        return np.mean(
            each(
                DESIGN[k == LABELS] @ run_reference_loop(0.05, steps, 2, k != LABELS, clip=clip),
                y[k == LABELS],
            )
        )

    expected = [np.mean([held_out(steps, k) for k in range(4)]) for steps in range(7)]
    assert_allclose(runs.history.validation_cost[0], expected, 1e-5)
    assert_allclose(runs.validation_cost, expected[-1], 1e-5)


def test_validation_fraction_is_excluded_from_training():
    run = jaxreg.fit(DATA, validation=0.25, seed=3)
    trained = np.isin(y, run.data.sample(60)[1])
    assert trained.sum() == run.rows == 45
    assert_allclose(run.theta, np.linalg.lstsq(DESIGN[trained], y[trained])[0])
    assert_allclose(run.validation_cost, np.mean((run.predict(X) - y)[~trained] ** 2) / 2)
    solved = jaxreg.solve(DATA, validation=0.25, seed=3)
    assert_allclose(solved.validation_cost, run.validation_cost)
    assert solved.rows == 60


@pytest.mark.parametrize("kind", ["file", "dask table", "dask arrays"])
def test_streamed_and_dask_rows_match_in_memory_rows(kind, tmp_path):
    import dask.array
    import dask.dataframe
    import pandas as pd

    table = pd.DataFrame({"a": X[:, 0] + 2000, "y": y, "w": WEIGHTS})
    gappy = pd.concat([table[:7], table[:1].assign(a=np.nan), table[7:]], ignore_index=True)
    if kind == "dask arrays":
        a, b, w = (
            dask.array.from_array(table[name].to_numpy(), size)
            for name, size in zip("ayw", (7, 9, 60), strict=True)
        )
        data = jaxreg.Dataset(a, b, sample_weight=w, degree=3)
    else:
        gappy.to_csv(tmp_path / "rows.csv", index=False)
        source = (
            tmp_path / "rows.csv" if kind == "file" else dask.dataframe.from_pandas(gappy, npartitions=11)
        )
        data = jaxreg.load(source, sample_weight="w", degree=3)
    arrays = jaxreg.Dataset(table.a, y, sample_weight=WEIGHTS, degree=3)
    assert_allclose(jaxreg.solve(data).theta, jaxreg.solve(arrays).theta, 1e-12)
    first, second = (jaxreg.solve(rows, l2=[0, 1], folds=5, standardize=True) for rows in (data, arrays))
    assert_allclose(first.validation_cost, second.validation_cost, 1e-9)


def test_validation_file_uses_training_read_options(tmp_path, cli):
    levels = np.array(list("abc"))[np.arange(60) % 3]
    held = (np.arange(60) >= 40) & (
        levels != "a"
    )  # it lacks the baseline, and has its columns in another order
    lines = [
        [f"{x},{level},{target}", f"{target},{level},{x}"]
        for x, level, target in zip(X[:, 0], levels, y, strict=True)
    ]
    (tmp_path / "train.csv").write_text("\n".join(["x,kind,y", *np.array(lines)[:40, 0]]))
    (tmp_path / "test.csv").write_text("\n".join(["Y,Kind,X", *np.array(lines)[held, 1]]))
    options = "--degree", 2, "--l2", "0.1:10:3", "--validation", tmp_path / "test.csv", "--json"
    for command in "solve", "sweep":
        found = cli(command, tmp_path / "train.csv", *options, "--save", tmp_path / "model.json").json
        predicted = jaxreg.load_model(tmp_path / "model.json").predict(
            {"x": X[held, 0], "kind": levels[held]}
        )
        least = np.nanmin(np.array(found["validation_cost"], float))
        assert_allclose(least, np.mean((predicted - y[held]) ** 2) / 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l2": -1}, "l2 must be from 0"),
        ({"l2": np.nan}, "finite"),
        ({"l2": []}, "empty"),
        ({"l2": [1, 2]}, "needs validation or folds"),
        ({"l2": np.arange(20_000), "folds": 2}, "past the limit"),
        ({"l2": range(10**12), "folds": 2}, "past the limit"),
        ({"folds": 1}, "2 or more"),
        ({"folds": 2.5}, "an integer"),
        ({"folds": 61}, "as many rows"),
        ({"folds": 10**9}, "past the limit"),
        ({"folds": [0, 1]}, "each of the 60 rows"),
        ({"folds": np.zeros(60)}, "two or more"),
        ({"folds": 3, "validation": 0.2}, "not both"),
        ({"validation": 5}, "between 0 and 1"),
        ({"validation": 0.999}, "none to train on"),
        ({"validation": (X, y)}, "a Dataset or a file"),
        ({"validation": jaxreg.Dataset(X[:, :2], y)}, "need a column 'x3'"),
    ],
)
def test_invalid_l2_and_validation_options_are_rejected(options, message):
    with pytest.raises(jaxreg.InputError, match=message):
        jaxreg.solve(DATA, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": -WEIGHTS}, "0 or more"),
        ({"sample_weight": 0 * WEIGHTS}, "Every sample weight is zero"),
        ({"sample_weight": WEIGHTS * np.nan}, "finite"),
        ({"sample_weight": WEIGHTS * 1e200}, "too large"),
        ({"sample_weight": WEIGHTS[1:]}, "each of the 60 rows"),
        ({"degree": 0}, "1 or more"),
        ({"degree": 1.5}, "an integer"),
        ({"degree": 10**9}, "past the limit"),
        ({"degree": 2, "features": ["a", "a^2", "b"]}, "name of the column a\\^2"),
    ],
)
def test_invalid_weights_and_degrees_are_rejected(options, message):
    with pytest.raises(jaxreg.InputError, match=message):
        jaxreg.Dataset(X, y, **options)


@pytest.mark.parametrize("function", [jaxreg.solve, jaxreg.fit, jaxreg.sweep])
def test_incomplete_held_out_rows_are_counted(function, tmp_path):
    (training := tmp_path / "train.csv").write_text("x,y\n1,2\n2,5\n3,5\n4,\n5,9\n6,14\n")
    (test := tmp_path / "test.csv").write_text("x,y\n1,3\n,5\n3,NA\n4,8\n7,12\n")
    data = jaxreg.load(training)
    result = function(data, validation=test)
    (note,) = result.to_dict()["notes"]
    assert "on 3 rows of" in note and "dropping 2 rows with a missing cell" in note
    assert "dropping 2 rows" in " ".join(str(result).split())
    assert function(data, validation=0.4).notes == ()
