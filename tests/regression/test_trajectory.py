"""`Fit.at` and `History.gradient`, against a loop written by hand."""

import pickle

import numpy as np
import optax
import pytest

import jaxreg

RANDOM = np.random.default_rng(3)
X = RANDOM.normal([1, -2], [1, 0.5], (40, 2))
Y = 3 + X @ [2, -1] + RANDOM.normal(0, 2, 40)
DATA, DESIGN = jaxreg.Dataset(X, Y), np.column_stack([np.ones(40), X])


def compute_reference_gradient(theta, l2=0.0, clip=np.inf):
    return (np.clip(theta @ DESIGN.T - Y, -clip, clip) @ DESIGN + l2 * theta * [0, 1, 1]) / 40


def run_reference_loop(rate, steps, momentum=0.0, **keywords):
    path, velocity = [np.zeros(3)], np.zeros(3)
    for _ in range(steps):
        velocity = momentum * velocity + compute_reference_gradient(path[-1], **keywords)
        path.append(path[-1] - rate * velocity)
    return np.array(path)


@pytest.mark.parametrize(
    ("keywords", "own"),
    [
        ({}, {}),
        ({"method": "rows"}, {}),
        ({"momentum": 0.5, "l2": 7}, {"l2": 7}),
        ({"loss": optax.huber_loss}, {"clip": 1}),
    ],
)
def test_any_step_matches_reference_loop(keywords, own):
    steps = [2777, 0, 3, 3, 3100]  # a history of 3,000 steps lacks the first and the last
    history = jaxreg.fit(DATA, 0.002, 3000, **keywords).at(steps)
    expected = run_reference_loop(0.002, 3100, keywords.get("momentum", 0), **own)[steps]
    assert history.steps.tolist() == steps
    np.testing.assert_allclose(history.theta, expected, rtol=1e-10)
    np.testing.assert_allclose(
        history.gradient, compute_reference_gradient(expected, **own), rtol=1e-8, atol=1e-12
    )


def test_mini_batch_step_matches_shorter_run():
    keywords = {"batch_size": 7, "seed": 2, "validation": 0.25}
    history, shorter = (
        jaxreg.fit(DATA, 0.01, 2500, **keywords).at(2345),
        jaxreg.fit(DATA, 0.01, 2345, **keywords),
    )
    np.testing.assert_allclose(history.theta[0], shorter.theta, rtol=1e-12)
    np.testing.assert_allclose(
        [history.cost, history.validation_cost], [[shorter.cost], shorter.validation_cost]
    )


@pytest.mark.parametrize("intercept", [True, False])
def test_a_standardised_runs_gradient_is_in_the_datas_units(intercept):
    fit = jaxreg.fit(DATA, 0.01, 9, standardize=True, intercept=intercept)
    history = pickle.loads(pickle.dumps(fit.history))
    expected = [DATA.gradient(theta, intercept=intercept) for theta in history.theta]
    np.testing.assert_allclose(history.gradient, expected, rtol=1e-10)
    np.testing.assert_allclose(fit.feature_means, X.mean(axis=0) if intercept else 0)
    np.testing.assert_allclose(fit.feature_deviations, X.std(axis=0))


@pytest.mark.parametrize("steps", [-1, 1.5, [], [[1]], "5", None, np.nan, 1e200, range(10**12)])
def test_invalid_steps_are_rejected(steps):
    with pytest.raises(jaxreg.InputError, match="steps"):
        jaxreg.fit(DATA, 0.01, 10).at(steps)


def test_standardised_grid_matches_grid_of_standardised_data():
    scaled = jaxreg.Dataset((X - X.mean(axis=0)) / X.std(axis=0), Y)
    grid, expected = jaxreg.cost_grid(DATA, standardize=True), jaxreg.cost_grid(scaled)
    for name in "w", "b", "cost", "optimum":
        np.testing.assert_allclose(getattr(grid, name), getattr(expected, name))


def test_each_run_of_a_sweep_has_the_gradient_of_its_own_penalty():
    history = jaxreg.sweep(DATA, [0.01, 0.1], 5, l2=[[9], [0]]).history
    for k, l2 in enumerate([9, 0]):
        np.testing.assert_allclose(
            history.gradient[k], compute_reference_gradient(history.theta[k], l2), rtol=1e-10
        )
