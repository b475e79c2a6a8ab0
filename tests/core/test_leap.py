from fractions import Fraction

import numpy as np
import pytest

import jaxreg
from jaxreg.core.linalg import compute_accurate_svd
from jaxreg.core.tuning import GPU, TUNINGS
from tests.oracles import (
    DATA_KINDS,
    assert_same_theta,
    compute_critical_rate,
    compute_reference_cost,
    make_design_matrix,
    make_ill_conditioned_data,
    run_reference_descent,
)

# Not 0.5: one step at exactly 1/L cancels the start, and no float64 loop keeps nine digits of what is left.
SHARES = np.array([1e-6, 0.05, 0.45, 0.97])


@pytest.mark.parametrize("kind", DATA_KINDS)
@pytest.mark.parametrize("momentum", [0.0, 0.9])
@pytest.mark.parametrize("intercept", [True, False])
def test_repeated_squaring_matches_reference_loop(kind, momentum, intercept):
    for seed in range(6):
        X, y = make_ill_conditioned_data(kind, seed)
        A, random = make_design_matrix(X, intercept), np.random.default_rng(seed)
        start = [None, np.ones(A.shape[1]), random.normal(0, 100, A.shape[1])][seed % 3]
        rates, steps = SHARES * compute_critical_rate(A, momentum), int(random.choice([0, 1, 2, 7, 300, 901]))
        result = jaxreg.sweep(
            jaxreg.Dataset(X, y), rates, steps, start=start, momentum=momentum, intercept=intercept
        )
        for rate, theta in zip(rates, result.theta, strict=True):
            assert_same_theta(
                theta, run_reference_descent(A, y, rate, steps, start, momentum, np.longdouble)[-1], A, y
            )


@pytest.mark.parametrize("kind", DATA_KINDS)
@pytest.mark.parametrize("momentum", [0.0, 0.6])
@pytest.mark.parametrize("standardize", [False, True])
def test_repeated_squaring_matches_row_loop(kind, momentum, standardize):
    X, y = make_ill_conditioned_data(kind, 11)
    data, options = (
        jaxreg.Dataset(X, y),
        {"momentum": momentum, "standardize": standardize, "start": np.ones(5)},
    )
    rates = SHARES * jaxreg.sweep(data, **options).critical_rate
    if standardize:
        options["start"] = None
    leap, rows = (jaxreg.sweep(data, rates, 400, method=method, **options) for method in ("leap", "rows"))
    assert (leap.method, rows.method) == ("leap", "rows")
    assert_same_theta(leap.theta, rows.theta, make_design_matrix(X), y)
    np.testing.assert_allclose(leap.cost, rows.cost, rtol=1e-7, atol=1e-18)
    assert leap.status.tolist() == rows.status.tolist()


def compute_exact_theta(A, y, rate, doublings, start):
    """2**doublings steps, in 1,000-bit fixed point."""
    one = 2**1000
    A, y = (np.vectorize(Fraction, otypes=[object])(values) for values in (A, y))
    step = np.eye(A.shape[1] + 1, dtype=int).astype(object)
    step[:-1] -= Fraction(rate) / len(y) * (A.T @ np.column_stack([A, -y]))
    step = np.vectorize(lambda value: int(value * one), otypes=[object])(step)
    for _ in range(doublings):
        step = (step @ step) // one
    return np.array([float(value / one) for value in step[:-1] @ [*map(Fraction, start), Fraction(1)]])


@pytest.mark.parametrize("kind", ["plain", "timestamps", "scales"])
@pytest.mark.parametrize("doublings", [20, 30, 45, 60, 75, 90, 120])
def test_large_step_counts_match_exact_arithmetic(kind, doublings):
    for seed in range(4):
        X, y = make_ill_conditioned_data(kind, seed, m=12)
        A, start = make_design_matrix(X), np.full(5, seed % 2)
        rate = 0.4 * compute_critical_rate(A)
        theta = jaxreg.fit(jaxreg.Dataset(X, y), rate, 2**doublings, start=start).theta
        assert_same_theta(theta, compute_exact_theta(A, y, rate, doublings, start.tolist()), A, y)


def test_many_badly_scaled_columns():
    random = np.random.default_rng(0)
    X = random.normal(1, 1, (200, 40)) * random.permutation(np.geomspace(1e-6, 1e6, 40))
    y = random.normal(3, 1, 200)
    data, A = jaxreg.Dataset(X, y), make_design_matrix(X)
    rate = 0.4 * compute_critical_rate(A)
    assert_same_theta(
        jaxreg.fit(data, rate, 500).theta,
        run_reference_descent(A, y, rate, 500, dtype=np.longdouble)[-1],
        A,
        y,
    )
    assert_same_theta(jaxreg.fit(data, rate, 1e40).theta, jaxreg.solve(data).theta, A, y)


def test_small_singular_values_are_accurate():
    B = np.random.default_rng(1).normal(size=(30, 30))
    scales = np.random.default_rng(2).permutation(np.geomspace(1e-9, 1e9, 30))
    _, s, _ = compute_accurate_svd(B * scales)
    assert np.log(s).sum() == pytest.approx(np.linalg.slogdet(B)[1] + np.log(scales).sum(), abs=1e-9)


def test_diverging_run_matches_reference_loop():
    X, y = make_ill_conditioned_data("plain", 0)
    A = make_design_matrix(X)
    result = jaxreg.sweep(jaxreg.Dataset(X, y), [1.3 * compute_critical_rate(A)], 60)
    expected = run_reference_descent(A, y, 1.3 * compute_critical_rate(A), 60)[-1]
    assert_same_theta(result.theta[0], expected, A, y)
    assert result.cost[0] == pytest.approx(compute_reference_cost(A, y, expected), rel=1e-9)


@pytest.mark.parametrize("momentum", [0.0, 0.5])
def test_an_unstable_run_that_starts_at_the_optimum_stays_there(momentum):
    result = jaxreg.sweep(jaxreg.Dataset([1, 2, 3], [0, 0, 0]), [100.0], 1e9, momentum=momentum)
    assert result.theta.tolist() == [[0, 0]]
    assert result.status.tolist() == ["diverged"]


@pytest.mark.parametrize("kind", ["duplicates", "one-hot", "wide", "constant"])
def test_null_directions_do_not_drift(kind):
    X, y = make_ill_conditioned_data(kind, 3)
    A = make_design_matrix(X)
    result = jaxreg.fit(jaxreg.Dataset(X, y), 0.5 * compute_critical_rate(A), 1e30)
    assert result.status == "converged"
    assert_same_theta(result.theta, np.linalg.pinv(A, rcond=1e-12) @ y, A, y)


@pytest.mark.parametrize(
    "device", ["cpu", "cpu with fixed loops", pytest.param("gpu", marks=pytest.mark.gpu)]
)
def test_every_bit_length_of_the_step_count(device, monkeypatch):
    """On the one row x = y = 1, theta after T steps is 1 − (1 − α)ᵀ. A rate near 1/T keeps that telling."""
    data, lengths = jaxreg.Dataset([1.0], [1.0]), range(1, 333)
    if device == "cpu with fixed loops":  # each multiple of 16 digits compiles
        monkeypatch.setitem(TUNINGS, "cpu", GPU)
        lengths = [*range(1, 34), 332]
    for length in lengths:
        for steps in {2 ** (length - 1), int(float(2**length - 1 - (2**length >> 40)))}:
            rate = 0.5 / steps
            run = jaxreg.fit(data, rate, steps, intercept=False, device=device[:3])
            assert run.theta[0] == pytest.approx(-np.expm1(steps * np.log1p(-rate)), rel=1e-13), steps
        if length < 320:
            assert run.steps_needed == pytest.approx(
                np.ceil(np.log(data.least_squares(False).compute_atol(1e-6)) / np.log1p(-rate)), rel=1e-11
            )
