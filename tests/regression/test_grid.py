import numpy as np
import pytest

from jaxreg import Dataset, cost_grid, solve
from tests.oracles import DATA_KINDS, compute_reference_cost, make_design_matrix, make_ill_conditioned_data


@pytest.mark.parametrize(("ws", "bs"), [(7, 4), (40, 1), (1, 40), (700, 300)])
def test_every_cell_matches_reference_cost(ws, bs):
    X, y = make_ill_conditioned_data("plain", 0)
    w, b = np.linspace(-3, 4, ws), np.linspace(1, 9, bs)
    grid = cost_grid(Dataset(X[:, 0], y), w, b)
    theta = np.stack(np.meshgrid(b, w, indexing="ij"), axis=-1)
    np.testing.assert_allclose(
        grid.cost, compute_reference_cost(make_design_matrix(X[:, 0]), y, theta), rtol=1e-12
    )
    assert compute_reference_cost(make_design_matrix(X[:, 0]), y, grid.lowest_theta) == pytest.approx(
        grid.cost.min()
    )


def test_one_parameter_grid_matches_course_example():
    grid = cost_grid(Dataset([1, 2, 3], [1, 2, 3]), [0, 0.5, 1, 1.5, 2], intercept=False)
    assert grid.b is None
    np.testing.assert_allclose(grid.cost, [14 / 6, 3.5 / 6, 0, 3.5 / 6, 14 / 6], atol=1e-14)


def test_other_parameters_stay_at_the_optimum():
    X, y = make_ill_conditioned_data("plain", 1)
    data = Dataset(X, y)
    theta = solve(data).theta.copy()
    theta[[4, 2]] = 7, -1
    assert cost_grid(data, 7, -1, along=["x4", 2]).cost[0, 0] == pytest.approx(
        compute_reference_cost(make_design_matrix(X), y, theta)
    )


@pytest.mark.parametrize("kind", DATA_KINDS)
@pytest.mark.parametrize("intercept", [True, False])
def test_default_axes_contain_the_optimum(kind, intercept):
    X, y = make_ill_conditioned_data(kind, 0)
    grid, least = cost_grid(Dataset(X, y), intercept=intercept), solve(Dataset(X, y), intercept).cost
    assert grid.w[0] < grid.optimum[grid.along[0]] < grid.w[-1]
    assert least * (1 - 1e-7) <= grid.lowest_cost < least + 1e-3 * np.mean(y**2)
    assert min(grid.cost[[0, -1]].min(), grid.cost[:, [0, -1]].min()) > least + y.var() / 4


def test_no_cost_is_negative_on_timestamps():
    x = 1.7e9 + np.arange(50.0)
    grid = cost_grid(Dataset(x, 2 * (x - 1.7e9)), [2.0], -3.4e9 + np.array([-1, 0, 1]))
    np.testing.assert_allclose(grid.cost.ravel(), [0.5, 0, 0.5], atol=1e-5)
    assert grid.cost.min() >= 0


@pytest.mark.parametrize(
    "keywords",
    [
        {"w": []},
        {"w": [np.nan]},
        {"b": [[1], [2]]},
        {"along": ["x", "x"]},
        {"along": "z"},
        {"b": [1], "intercept": False},
    ],
)
def test_invalid_axes_are_rejected(keywords):
    with pytest.raises(ValueError, match=r"\b(w|b|along)\b"):
        cost_grid(Dataset([1, 2], [3, 5]), **keywords)
