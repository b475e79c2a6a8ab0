"""`fit` as a scikit-learn estimator."""

import numbers
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from jaxreg.arrays import Floats
from jaxreg.core.objectives import Loss
from jaxreg.core.step import OptimizerFactory
from jaxreg.data.dataset import Dataset
from jaxreg.regression.fit import fit

ADVICE = {
    "slow": "Raise steps or the learning rate, or standardize.",
    "rose": "The cost rose. Lower the learning rate, or standardize.",
    "stopped": "Its weight decay or its schedule stopped it short of the optimum.",
    "stalled": "It stopped on a plateau. Try another start.",
}


class GradientDescentRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Linear regression by gradient descent. With no `learning_rate`, it reaches the least-squares optimum.

    Args:
        learning_rate: α in θ := θ − α ∇J. By default, jaxreg standardises and chooses a rate itself.
        steps: How many updates to take. By default, as many as convergence needs.
        start: The first theta, with the intercept first, in the data's units. Zeros by default.
        momentum: β in v := βv + ∇J, θ := θ − αv; from 0 up to 1.
        l2: The strength of the ridge penalty, which is `Ridge`'s `alpha`.
        degree: Adds x^2 and so on, up to this power, after each feature.
        validation_fraction: The share of the rows to hold out of training, for `validation_cost_`.
        fit_intercept: `False` fits through the origin.
        standardize: Whether to descend on standardised features. `coef_` is still in the data's units.
        tolerance: A run has converged when its predictions are this near the optimum's, in root mean
            square and as a share of y's standard deviation.
        method: "rows" reads the rows at every step. "leap" takes T steps in log T work, and is for plain
            full-batch descent only. "auto" takes the quickest way to the same answer.
        batch_size: How many rows each step uses. The default is all of them.
        random_state: The seed or `RandomState` that shuffles mini-batches and draws the held-out rows.
        optimizer: A function from a rate to an optax optimiser, such as `optax.adam`.
        loss: An elementwise JAX function of (predictions, targets), such as `optax.huber_loss`.
        device: "cpu" or "gpu". By default large work goes to a GPU, if JAX has one.

    Attributes:
        coef_, intercept_: The weights and the intercept.
        n_iter_, learning_rate_, status_: The run's steps, its rate and how it ended.
        validation_cost_: The cost on the held-out rows, or `None` if there are none.
        model_: The fit as a `jaxreg.Model`, which can be saved and has the standard errors.

    >>> GradientDescentRegressor().fit([[1], [2]], [300, 500]).predict([[3]]).round(6).tolist()
    [700.0]
    """

    def __init__(
        self,
        learning_rate: float | None = None,
        steps: float | None = None,
        *,
        start: Any = None,
        momentum: float = 0.0,
        l2: float = 0.0,
        degree: int = 1,
        validation_fraction: float | None = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        tolerance: float = 1e-6,
        method: str = "auto",
        batch_size: int | None = None,
        random_state: Any = 0,
        optimizer: OptimizerFactory | None = None,
        loss: Loss | None = None,
        device: str | None = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.steps = steps
        self.start = start
        self.momentum = momentum
        self.l2 = l2
        self.degree = degree
        self.validation_fraction = validation_fraction
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.tolerance = tolerance
        self.method = method
        self.batch_size = batch_size
        self.random_state = random_state
        self.optimizer = optimizer
        self.loss = loss
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Runs gradient descent. Raises `jaxreg.DivergenceError` if the learning rate is too large.

        Args:
            X: The features, (m, n).
            y: The targets, (m,).
            sample_weight: How much each row counts in the cost, (m,).
        """
        target = getattr(y, "name", None)
        # The summary shows NaN and infinity without a pass of its own over X.
        X, y = validate_data(self, X, y, y_numeric=True, ensure_all_finite=False)
        names = getattr(self, "feature_names_in_", None)
        options = self.get_params(deep=False)
        options["validation"] = options.pop("validation_fraction")
        if isinstance(sample_weight, numbers.Real):
            sample_weight = np.full(len(y), sample_weight)
        data = Dataset(
            X,
            y,
            features=names,
            target=target if isinstance(target, str) else None,
            degree=options.pop("degree"),
            sample_weight=sample_weight,
        )
        intercept, seed = options.pop("fit_intercept"), options.pop("random_state")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        result = fit(data, intercept=intercept, seed=int(seed), **options)
        self.model_ = result.as_model()  # so that a pickled estimator holds no rows
        advice = ADVICE.get(result.status)
        if advice and (result.status != "slow" or self.batch_size is None):  # mini-batches never quite arrive
            warnings.warn(f"{self.model_.notes[-1]} {advice}", ConvergenceWarning, stacklevel=2)
        self.coef_, self.intercept_ = result.weights.copy(), result.intercept
        self.n_iter_, self.learning_rate_, self.status_ = result.steps, result.learning_rate, result.status
        self.validation_cost_ = None if result.validation_cost is None else float(result.validation_cost[0])
        return self

    def predict(self, X: Any) -> Floats:
        """Predicts the target for each row of `X`, which has the columns that `fit` was given."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        return (
            np.asarray(X @ self.coef_ + self.intercept_)
            if X.shape[1] == len(self.coef_)
            else self.model_.predict(X)
        )
