import numpy as np
import pytest

from jaxreg import Dataset, fit, solve
from tests.oracles import DATA_KINDS, assert_same_theta, make_design_matrix, make_ill_conditioned_data


def solve_minimum_norm_standardised(X, y, intercept):
    scales = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
    if not intercept:
        return np.linalg.pinv(X / scales, rcond=1e-12) @ y / scales
    weights = np.linalg.pinv((X - X.mean(axis=0)) / scales, rcond=1e-12) @ (y - y.mean()) / scales
    return np.append(y.mean() - X.mean(axis=0) @ weights, weights)


@pytest.mark.parametrize("kind", DATA_KINDS)
@pytest.mark.parametrize("intercept", [True, False])
def test_solve_and_fit_return_minimum_norm_standardised_weights(kind, intercept):
    for seed in range(5):
        X, y = make_ill_conditioned_data(kind, seed)
        data, expected = Dataset(X, y), solve_minimum_norm_standardised(X, y, intercept)
        run = fit(data, intercept=intercept)
        for model in solve(data, intercept), run:
            assert_same_theta(model.theta, expected, make_design_matrix(X, intercept), y)
        assert run.status == "converged"
        assert not any("solve's" in note for note in run.notes)


@pytest.mark.parametrize(
    ("kind", "constant", "collinear"),
    [
        ("plain", (), ()),
        ("scales", (), ()),
        ("constant", ("x3",), ()),
        ("duplicates", (), ("x1", "x4")),
        ("one-hot", (), ("x2", "x3", "x4")),
        ("wide", (), ("x1", "x2", "x3", "x4")),
    ],
)
@pytest.mark.parametrize("m", [40, 40_000])
def test_redundant_columns_are_reported(kind, constant, collinear, m):
    model = solve(Dataset(*make_ill_conditioned_data(kind, 0, m)))
    assert (model.constant, model.collinear) == (constant, collinear)
    assert all(name in str(model.notes) for name in constant + collinear)


def test_columns_that_differ_only_by_rounding():
    random = np.random.default_rng(0)
    start, length = 1.7e9 + random.uniform(0, 1e3, 500), random.uniform(0, 10, 500)
    nearly = np.where(np.arange(500) % 2, 0.1 + 0.2, 0.3)
    model = solve(Dataset(np.column_stack([start, length, start + length, nearly]), 2 * length + 1))
    assert (model.collinear, model.constant) == (("x1", "x2", "x3"), ("x4",))
    assert np.abs(model.weights).max() < 2.1


@pytest.mark.parametrize("method", [solve, fit])
def test_one_row_and_constant_y(method):
    assert method(Dataset([[2, 3]], [5])).theta.tolist() == pytest.approx([5, 0, 0])
    assert method(Dataset([2], [5]), intercept=False).theta.tolist() == pytest.approx([2.5])
    assert method(Dataset([0, 0], [5, 6]), intercept=False).theta.tolist() == [0]
    for level in 0.0, 0.1:
        model = method(Dataset([1, 2, 4], [level] * 3))
        assert model.theta.tolist() == pytest.approx([level, 0], abs=1e-15)
        assert model.r_squared == 1


def test_results_are_read_only_float64():
    model = solve(Dataset(np.float32([1, 2]), [[300], [500]]))
    assert (type(model.theta), model.theta.dtype) == (np.ndarray, np.float64)
    assert (model.intercept, *model.weights) == pytest.approx((100, 200))
    with pytest.raises(ValueError, match="read-only"):
        model.theta[0] = 0
    with pytest.raises(AttributeError):
        model.cost = 0


def test_arrays_instead_of_dataset_are_rejected():
    with pytest.raises(ValueError, match=r"Dataset\(X, y\)"):
        solve(np.ones((3, 1)), np.ones(3))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", ["plain", "repeated rows", "scales", "lone column"])
def test_wide_data_is_not_padded_to_a_square(kind, intercept):
    random = np.random.default_rng(0)
    X, y = random.normal(1, 1, (70, 600)), random.normal(size=70)
    if kind == "repeated rows":
        X[1] = X[0]
    elif kind == "scales":
        X *= np.geomspace(1e-4, 1e4, 600)
    elif kind == "lone column":  # it alone tells two rows apart, so its weight is determined
        X[1, 1:] = X[0, 1:]
    data = Dataset(X, y)
    assert data.summary.R.shape == (70, 602)
    for model in solve(data, intercept), fit(data, intercept=intercept):
        assert_same_theta(
            model.theta, solve_minimum_norm_standardised(X, y, intercept), make_design_matrix(X, intercept), y
        )
        assert model.collinear == data.features[kind == "lone column" :]
