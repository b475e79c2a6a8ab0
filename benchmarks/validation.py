"""Choosing λ by cross-validation: against scikit-learn, and against the price of one plain solve."""

from collections.abc import Iterator
from typing import Any

import numpy as np
lazy from sklearn.linear_model import RidgeCV

import jaxreg
from benchmarks.libraries import installed, ours, regression
from benchmarks.race import Contestant, Race, Settings, race

FOLDS = 5


def ridge(settings: Settings) -> Iterator[Race]:
    """Each contestant splits the rows in its own way and may pick another λ, so the fits agree loosely."""
    m, l2 = settings.size(200_000), np.geomspace(1e-3, 10, settings.size(100))

    def choose(data: jaxreg.Dataset) -> Any:
        return jaxreg.solve(data, l2=l2, folds=FOLDS, device=settings.device).theta

    def ridge_cv(X: Any, y: Any) -> Any:
        fitted = RidgeCV(alphas=l2).fit(X, y)
        return np.append(fitted.intercept_, fitted.coef_)

    contestants = [ours(choose, settings)]
    if installed("sklearn"):
        contestants.append(Contestant("RidgeCV", ridge_cv, note="leave-one-out, far quicker than its cv=5"))
    title = f"ridge: {len(l2)} values of λ, {FOLDS} folds, on {m:,} x 32"
    yield race(title, regression(m, 32), contestants, settings, tolerance=40 / m)


def folds(settings: Settings) -> Iterator[Race]:
    m, l2 = settings.size(1_000_000), np.geomspace(1e-3, 10, 10)[:, None]
    inputs = regression(m, 32)
    rates = np.geomspace(1e-3, 0.95, 1000) * jaxreg.Dataset(*inputs).least_squares().compute_critical_rate()

    def choose(data: jaxreg.Dataset) -> Any:
        runs = jaxreg.sweep(data, rates, l2=l2, folds=FOLDS, device=settings.device)
        return runs.theta[runs.best_run]

    contestants = [
        ours(choose, settings, "jaxreg, the sweep and its best run"),
        ours(
            lambda data: jaxreg.solve(data, device=settings.device).theta, settings, "jaxreg, one plain solve"
        ),
    ]
    title = f"folds: 1,000 rates x 10 values of λ, {FOLDS} folds, on {m:,} x 32"
    yield race(title, inputs, contestants, settings, tolerance=0.02)  # the best run may have stopped early
