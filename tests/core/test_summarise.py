import numpy as np
import pytest

import jaxreg
from jaxreg.core import gram
from jaxreg.core.least_squares import LeastSquares
from jaxreg.core.summarise import summarise_rows
from jaxreg.core.summary import merge_summaries
from tests.oracles import make_design_matrix


def solve_reference(X, y):
    """Least squares on centred, scaled columns, refined in extended precision."""
    means, scales = X.mean(axis=0), np.where(np.ptp(X, axis=0), X.std(axis=0), np.inf)
    A, theta = make_design_matrix((X - means) / scales), np.zeros(X.shape[1] + 1, np.longdouble)
    for _ in range(2):
        theta += np.linalg.lstsq(A, np.float64(y - A @ theta))[0]
    return np.float64(theta[1:] / scales), float(np.mean((y - A @ theta) ** 2) / 2)


def make_large_data(kind):
    random = np.random.default_rng(5)
    X = random.normal(2, 1, (150_001, 5))
    if kind == "sorted":
        X = X[np.argsort(X[:, 0])]
    elif kind == "constant":
        X[:, 1] = 0.1
    elif kind == "rare":
        X[:, 1] = np.arange(len(X)) == 777
    elif kind == "correlated":
        X[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
    y = (
        X @ [1, -2, 3, 0.5, 4]
        + 7
        + {"noiseless": 0, "quiet": 1e-7, "rare": 1e-7}.get(kind, 1) * random.normal(size=len(X))
    )
    if kind == "timestamps":
        X[:, 0] = 1.7e9 + 100 * X[:, 0]
    return (np.asfortranarray(X) if kind == "columns" else X), y


@pytest.mark.parametrize(
    "kind",
    ["noisy", "noiseless", "quiet", "sorted", "constant", "rare", "timestamps", "columns", "correlated"],
)
def test_large_data_is_accurate_and_uses_gram_products(kind, monkeypatch):
    X, y = make_large_data(kind)
    outcomes, real = [], gram.summarise_by_cholesky
    monkeypatch.setattr(
        gram, "summarise_by_cholesky", lambda *rows: outcomes.append(real(*rows)) or outcomes[-1]
    )
    model, (weights, cost) = jaxreg.solve(jaxreg.Dataset(X, y)), solve_reference(X, y)
    np.testing.assert_allclose(model.weights, weights, rtol=1e-9 if kind == "correlated" else 1e-11)
    assert model.cost == pytest.approx(cost, rel=1e-8, abs=1e-28)
    assert outcomes[0] is not None


@pytest.mark.parametrize("seed", range(24))
def test_dependent_columns_match_householder_qr(seed, monkeypatch):
    random = np.random.default_rng(seed)
    m, levels = 20_000, random.integers(2, 12)
    x = random.normal(size=(m, 3)) * 10.0 ** random.integers(-5, 6, 3) + random.choice([0, 1, 1e3], 3)
    extra = [
        np.eye(levels)[random.integers(levels, size=m)],
        np.eye(levels)[random.geometric(0.8, m).clip(max=levels) - 1],  # some too rare for the sample
        x[:, :1] * [1, -3],
        x[:, :1] + x[:, 1:2],
        random.uniform(1, 2, (m, 1)) ** np.arange(1, 6),
        np.column_stack([x[:, 0] + (np.arange(m) == 7) * x[:, 0].std(), np.full(m, 0.1)]),
    ][seed % 6]
    X = np.column_stack([x, extra])
    y = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-9) @ random.normal(size=X.shape[1])
    y += 5 + random.choice([1e-6, 1]) * random.normal(size=m)
    fast = jaxreg.solve(jaxreg.Dataset(X, y))
    monkeypatch.setattr(gram, "summarise_by_cholesky", lambda *_: None)
    slow = jaxreg.solve(jaxreg.Dataset(X, y))
    assert (fast.collinear, fast.constant) == (slow.collinear, slow.constant)
    np.testing.assert_allclose(fast.weights * X.std(axis=0), slow.weights * X.std(axis=0), 1e-7, 1e-7)
    assert fast.cost == pytest.approx(slow.cost, rel=1e-3 if slow.cost < 1e-9 else 1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint8, np.int64])
@pytest.mark.parametrize("m", [50, 50_000])
def test_narrow_dtypes_match_float64(dtype, m):
    values = np.random.default_rng(0).uniform(0, 250, (m, 4)).astype(dtype)
    narrow = jaxreg.solve(jaxreg.Dataset(values[:, :3], values[:, 3:]))
    np.testing.assert_allclose(
        narrow.weights, solve_reference(np.float64(values[:, :3]), np.float64(values[:, 3]))[0], rtol=1e-10
    )


@pytest.mark.parametrize("seed", range(5))
def test_merged_summaries_match_full_summary(seed):
    random = np.random.default_rng(seed)
    X = np.sort(random.normal(1e6, 3, (200, 3)), axis=0) + random.normal(size=(200, 3))
    y = random.normal(size=200)
    pieces = np.split(np.arange(200), np.sort(random.choice(np.arange(2, 200), 4, replace=False)).tolist())
    merged = merge_summaries(
        [summarise_rows(X[piece], y[piece]) for piece in [pieces[0][:1], pieces[0][1:], *pieces[1:]]]
    )
    assert merged.rows == 200
    np.testing.assert_allclose(LeastSquares(merged).optimum[1:], solve_reference(X, y)[0], rtol=1e-10)


@pytest.mark.parametrize("m", [30, 30_000])
@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_extreme_column_scales(m, scale):
    x = np.random.default_rng(0).normal(3, 1, m)
    np.testing.assert_allclose(
        jaxreg.solve(jaxreg.Dataset(x * scale, 2 * x + 1)).theta, [1, 2 / scale], rtol=1e-12
    )


@pytest.mark.parametrize("seed", range(12))
def test_rows_read_in_place_match_householder_qr(seed, monkeypatch):
    generator = np.random.default_rng(seed)
    m, n = 30_000, [1, 3, 8, 20][seed % 4]
    X = generator.normal(generator.uniform(-2, 2, n), 1, (m, n)) * 10.0 ** generator.integers(-4, 5, n)
    y = (X / X.std(axis=0)) @ generator.normal(size=n) / n + generator.normal(size=m)
    weights = generator.uniform(size=m) if seed % 3 == 0 else None
    is_misleading = seed % 3 == 1
    if is_misleading:  # a row outside the sample makes the columns collinear
        X[12_345], y[12_345] = 1e7 * X.std(axis=0), 1e7
    outcomes, real = [], gram._summarise_in_place
    monkeypatch.setattr(
        gram, "_summarise_in_place", lambda *rows: outcomes.append(real(*rows)) or outcomes[-1]
    )
    actual = jaxreg.solve(jaxreg.Dataset(X, y, sample_weight=weights))
    assert [outcome is None for outcome in outcomes] == [is_misleading]
    monkeypatch.setattr(gram, "summarise_by_cholesky", lambda *_: None)
    expected = jaxreg.solve(jaxreg.Dataset(X, y, sample_weight=weights))
    np.testing.assert_allclose(actual.theta, expected.theta, rtol=1e-7 if is_misleading else 1e-10)
    assert actual.cost == pytest.approx(expected.cost, rel=1e-9 if is_misleading else 1e-11)
