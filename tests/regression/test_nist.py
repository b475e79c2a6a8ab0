import re

import numpy as np
import pytest

import jaxreg

DIGITS = {
    "Norris": 12, "Pontius": 12, "NoInt1": 14, "NoInt2": 14, "Filip": 7, "Longley": 12,
    "Wampler1": 8.5, "Wampler2": 12, "Wampler3": 8.5, "Wampler4": 7, "Wampler5": 5,
}  # fmt: skip


def load_problem(shared, name):
    lines = (shared / "data" / "nist" / f"{name}.dat").read_text().splitlines()
    certified = np.array([float(line.split()[1]) for line in lines[:60] if re.match(r"\s*B\d+\s", line)])
    table, intercept = np.loadtxt(lines[60:]), not name.startswith("NoInt")
    X = table[:, 1:] if name == "Longley" or not intercept else table[:, 1:] ** np.arange(1, len(certified))
    r_squared = float(next(line for line in lines if "R-Squared" in line).split()[-1])
    return X, table[:, 0], intercept, certified, r_squared


def count_correct_digits(theta, certified):
    return -np.log10(max(np.abs(theta / certified - 1).max(), 1e-16))


@pytest.mark.parametrize("name", DIGITS)
def test_certified_values(shared, name):
    X, y, intercept, certified, r_squared = load_problem(shared, name)
    data = jaxreg.Dataset(X, y)
    model, fit = jaxreg.solve(data, intercept), jaxreg.fit(data, intercept=intercept)
    assert count_correct_digits(model.theta, certified) >= (7.5 if name == "Filip" else 13)
    assert model.r_squared == pytest.approx(r_squared, rel=1e-8)
    assert model.collinear == ()
    assert count_correct_digits(fit.theta, model.theta) >= 8


@pytest.mark.parametrize("name", DIGITS)
def test_certified_standard_deviations_with_degree(shared, name):
    X, y, intercept, certified, _ = load_problem(shared, name)
    lines = (shared / "data" / "nist" / f"{name}.dat").read_text().splitlines()
    deviations = [float(line.split()[2]) for line in lines[:60] if re.match(r"\s*B\d+\s", line)]
    data = jaxreg.Dataset(X, y) if name == "Longley" else jaxreg.Dataset(X[:, 0], y, degree=X.shape[1])
    model = jaxreg.solve(data, intercept)
    assert count_correct_digits(model.theta, certified) >= (12 if name == "Filip" else 13)
    np.testing.assert_allclose(model.standard_errors, deviations, 1e-9, 0 if any(deviations) else 1e-8)


@pytest.mark.parametrize("name", DIGITS)
@pytest.mark.parametrize("order", ["shuffled", "tiled", "repeated"])
def test_permutations_lose_at_most_one_digit(shared, name, order):
    X, y, intercept, certified, _ = load_problem(shared, name)
    tiled, random = np.tile(np.arange(len(y)), -(-1_000_000 // len(y))), np.random.default_rng(0)
    orders = {
        "shuffled": [random.permutation(len(y)) for _ in range(20)],
        "tiled": [tiled],
        "repeated": [np.sort(tiled)],
    }
    for rows in orders[order]:
        assert (
            count_correct_digits(jaxreg.solve(jaxreg.Dataset(X[rows], y[rows]), intercept).theta, certified)
            >= DIGITS[name] - 1
        )
