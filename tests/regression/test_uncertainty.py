"""Standard errors and intervals against statsmodels, and digits against exact fractions."""

import json
import re
import subprocess
import sys
from fractions import Fraction

import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import jaxreg
from jaxreg.core.student import compute_critical_value, compute_p_value

random = np.random.default_rng(1)
X = random.normal(3, 2, (30, 2))
y, WEIGHTS = X @ [1, 0.1] + random.normal(size=30), random.uniform(0.2, 4, 30)
YEARS = np.arange(1990.0, 2020)


@pytest.mark.parametrize("freedom", [1, 2, 5, 45, 1e4, 1e9])
def test_students_t_matches_scipy(freedom):
    t = np.array([0, 1e-6, 0.3, 1, 2, 5, 30, 1e4])
    assert_allclose(compute_p_value(-t, freedom), 2 * stats.t.sf(t, freedom), 1e-9, 1e-300)
    for level in 0.01, 0.5, 0.95, 0.999999:
        assert_allclose(compute_critical_value(level, freedom), stats.t.isf((1 - level) / 2, freedom), 1e-9)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("degree", [1, 3])
def test_a_saved_model_matches_statsmodels(intercept, weights, degree, tmp_path):
    linear_model = pytest.importorskip("statsmodels.regression.linear_model")
    design = np.column_stack([np.ones(30), *(x**k for x in X.T for k in range(1, degree + 1))])[
        :, 1 - intercept :
    ]
    expected = linear_model.WLS(y, design, 1.0 if weights is None else weights).fit()
    data = jaxreg.Dataset(X, y, degree=degree, sample_weight=weights)
    solved = jaxreg.solve(data, intercept)
    solved.save(tmp_path / "model.json")
    loaded, new = jaxreg.load_model(tmp_path / "model.json"), expected.get_prediction(design, weights=2.0)
    assert_array_equal(loaded.predict_interval(X), solved.predict_interval(X))
    for model in loaded, jaxreg.fit(data, intercept=intercept):
        assert_allclose(model.standard_errors, expected.bse, 1e-8)
        assert_allclose(model.p_values, expected.pvalues, 1e-7)
        assert_allclose(model.confidence_intervals(0.9), expected.conf_int(0.1), 1e-7)
        assert_allclose(model.adjusted_r_squared, expected.rsquared_adj)
        assert_allclose(model.rmse**2, np.average(expected.resid**2, weights=weights))
        assert_allclose(model.predict_interval(X, 0.8, sample_weight=2), new.conf_int(True, 0.2), 1e-7)
        assert_allclose(model.predict_interval(X, mean=True), new.conf_int(), 1e-7)


def test_zero_weight_rows_are_ignored():
    weights = np.append(np.zeros(5), WEIGHTS[5:])
    first, second = (jaxreg.solve(jaxreg.Dataset(X[k:], y[k:], sample_weight=weights[k:])) for k in (0, 5))
    assert_allclose(first.confidence_intervals(), second.confidence_intervals())


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda data: jaxreg.solve(data, l2=1), "penalty"),
        (lambda data: jaxreg.fit(data, 0.01, 5), "not reached"),
        (lambda data: jaxreg.fit(data, 0.01, tolerance=0.5), "not reached"),
        (lambda data: jaxreg.fit(data, 0.01, 5, loss=optax.huber_loss), "another loss"),
        (lambda _: jaxreg.solve(jaxreg.Dataset(X[:3], y[:3])), "no more rows"),
    ],
)
def test_standard_errors_are_none_if_ols_formulas_do_not_apply(make, reason):
    model = make(jaxreg.Dataset(X, y))
    assert model.standard_errors is model.p_values is None
    for ask in model.confidence_intervals, lambda: model.predict_interval(X):
        with pytest.raises(jaxreg.InputError, match=reason):
            ask()


def test_only_determined_coefficients_have_standard_errors():
    model = jaxreg.solve(jaxreg.Dataset(np.column_stack([X, 2 * X[:, 1]]), y))
    assert np.isnan(model.standard_errors).tolist() == [True, False, True, True]
    assert_allclose(model.standard_errors[1], jaxreg.solve(jaxreg.Dataset(X, y)).standard_errors[1])
    assert "does not determine" in repr(model)
    with pytest.raises(jaxreg.InputError, match="does not determine"):
        model.predict_interval([1, 2, 4])


def solve_exactly(x, degree, l2=0):
    """Theta and the fitted values, by elimination on the normal equations in fractions."""
    A = np.array([[Fraction(value) ** k for k in range(degree + 1)] for value in x])
    M = A.T @ np.column_stack([A, list(map(Fraction, y))])
    M[range(1, degree + 1), range(1, degree + 1)] += l2
    for k in range(degree + 1):
        row = M[k] / M[k, k]
        M -= np.outer(M[:, k], row)
        M[k] = row
    return M[:, -1].astype(float), (A @ M[:, -1]).astype(float)


@pytest.mark.parametrize("x", [YEARS, 1.7e9 + 60 * np.arange(30)], ids=["years", "timestamps"])
@pytest.mark.parametrize("degree", [2, 5, 8])
def test_powers_of_large_x_are_accurate(x, degree):
    (theta, fitted), data = solve_exactly(x, degree), jaxreg.Dataset(x, y, degree=degree)
    model = jaxreg.solve(data)
    assert_allclose(model.theta, theta, 1e-12)
    assert_allclose(model.predict(x), fitted, 1e-12)
    assert_allclose(jaxreg.fit(data).predict(x), fitted, 1e-8)
    assert model.collinear == ()


@pytest.mark.parametrize("degree", [2, 5, 8])
def test_a_penalty_on_powers_of_years(degree):
    model = jaxreg.solve(jaxreg.Dataset(YEARS, y, degree=degree), l2=1)
    theta, fitted = solve_exactly(YEARS, degree, 1)
    assert_allclose(model.predict(YEARS), fitted, 1e-10)
    assert_allclose(model.theta, theta, 1e-8)


def test_only_ill_conditioned_rows_are_read_again(monkeypatch):
    x = np.arange(30.0)
    columns = x[:, None] ** np.arange(1, 8)
    assert_allclose(jaxreg.solve(jaxreg.Dataset(columns, y)).theta, solve_exactly(x, 7)[0], 1e-15)
    monkeypatch.setattr(jaxreg.Dataset, "reduce", lambda *_: pytest.fail("The rows were read again."))
    for rows in 50, 100_000:
        A = random.normal(size=(rows, 3))
        jaxreg.solve(jaxreg.Dataset(A, A @ [1, 0, 2] + random.normal(size=rows)))


def test_predict_applies_the_degree_and_gives_intervals(cli, tmp_path):
    table, new, saved = tmp_path / "years.csv", tmp_path / "new.csv", tmp_path / "model.json"
    np.savetxt(table, np.c_[YEARS, y], delimiter=",", header="when,sales", comments="")
    new.write_text("when,other\n2001.5,1\n,2\n")
    assert "std error" in cli("solve", table, "--degree", 4, "--save", saved).out
    model = jaxreg.solve(jaxreg.Dataset(YEARS, y, degree=4))
    expected = [*model.predict([2001.5]), *model.predict_interval([2001.5], 0.9)[0]]
    header, first, second = cli("predict", saved, new, "--interval", 0.9).out.splitlines()
    assert (header, second) == ("predicted sales,lower 90%,upper 90%", '"","",""')
    assert_allclose(list(map(float, first.split(","))), expected)
    found = cli("predict", saved, new, "--interval", 0.9, "--json").json
    assert_allclose(np.array(found["intervals"], float), [expected[1:], [np.nan] * 2])
    fields = json.loads(saved.read_text())
    fields["uncertainty"]["factor"].pop()
    saved.write_text(json.dumps(fields))
    assert "damaged" in cli("predict", saved, new).err


def test_the_solve_command_imports_neither_scipy_nor_optax():
    command = [sys.executable, "-X", "importtime", "-m", "jaxreg", "solve"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "std error" in done.stdout
    assert not re.search(r"\| +(scipy\.(stats|special)|optax)$", done.stderr, re.MULTILINE)
