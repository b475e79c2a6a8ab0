import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import jaxreg
from jaxreg.sklearn import GradientDescentRegressor

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(90, 2)) * [1, 50]
Y = X @ [3, 0.1] + 7 + RANDOM.normal(size=90)


def test_check_estimator():
    results = check_estimator(GradientDescentRegressor(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("intercept", [True, False])
def test_pipeline_agrees_with_linear_regression(intercept):
    ours, theirs = (
        make_pipeline(PolynomialFeatures(include_bias=False), StandardScaler(), last(fit_intercept=intercept))
        for last in (GradientDescentRegressor, LinearRegression)
    )
    assert ours.fit(X, Y).predict(X) == pytest.approx(theirs.fit(X, Y).predict(X), rel=1e-7)
    assert ours[-1].coef_ == pytest.approx(theirs[-1].coef_, rel=1e-7)


def test_grid_search_finds_the_rate_that_converges():
    estimator = GradientDescentRegressor(steps=50, standardize=True)
    with pytest.warns(ConvergenceWarning, match="after 50 steps"):
        search = GridSearchCV(estimator, {"learning_rate": [1e-4, 1e-2, 0.5]}, cv=3).fit(X, Y)
    assert (search.best_params_, search.best_estimator_.n_iter_) == ({"learning_rate": 0.5}, 50)


def test_divergence_is_an_error():
    with pytest.raises(jaxreg.DivergenceError):
        GradientDescentRegressor(learning_rate=1, steps=5).fit(X, Y)


def test_the_model_has_the_names_and_no_rows(tmp_path):
    fitted = GradientDescentRegressor().fit(pd.DataFrame(X, columns=["a", "b"]), pd.Series(Y, name="c"))
    assert len(pickle.dumps(fitted)) < X.nbytes
    fitted.model_.save(tmp_path / "model.json")
    model = jaxreg.load_model(tmp_path / "model.json")
    assert (model.features, model.target, model.weights.tolist()) == (("a", "b"), "c", fitted.coef_.tolist())
