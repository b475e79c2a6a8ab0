import numpy as np
import pytest

import jaxreg
from tests.oracles import compute_critical_rate, make_design_matrix, run_reference_descent


def find_last_unconverged_step(A, y, rate, momentum, tolerance):
    """The step from which a plain loop stays converged."""
    optimum = np.linalg.lstsq(A, y)[0]
    errors = np.sqrt(
        np.mean(((run_reference_descent(A, y, rate, 3000, momentum=momentum) - optimum) @ A.T) ** 2, axis=1)
    )
    assert errors[-1] < tolerance * y.std()
    return np.flatnonzero(errors > tolerance * y.std())[-1] + 1


@pytest.mark.parametrize("momentum", [0.0, 0.3, 0.9])
@pytest.mark.parametrize("seed", range(3))
def test_steps_needed_matches_reference_loop(momentum, seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(0.5, 1, (30, 2)), random.normal(2, 1, 30)
    A = make_design_matrix(X)
    rates = np.array([0.05, 0.3, 0.6, 0.99]) * compute_critical_rate(A, momentum)
    needed = jaxreg.sweep(jaxreg.Dataset(X, y), rates, 1, momentum=momentum, tolerance=1e-5).steps_needed
    seen = np.array([find_last_unconverged_step(A, y, rate, momentum, 1e-5) for rate in rates])
    assert (needed >= seen).all()
    assert (needed <= (1.15 * seen + 2 if momentum else seen)).all()


@pytest.mark.parametrize("sign", [-1, 1])
def test_steps_needed_with_repeated_eigenvalues(sign):
    A, y = np.array([[1.0], [-1.0]]), np.array([3.0, -3.0])
    rate = (1 + sign * 0.5) ** 2
    needed = jaxreg.fit(jaxreg.Dataset(A, y), rate, momentum=0.25, intercept=False).steps
    assert 0 <= needed - find_last_unconverged_step(A, y, rate, 0.25, 1e-6) <= 1


def test_steps_needed_is_exact_for_zero_momentum_in_a_mixed_sweep():
    data = jaxreg.example()
    mixed = jaxreg.sweep(data, [0.01, 0.4], momentum=[[0.0], [0.5]])
    assert mixed.steps_needed[0].tolist() == jaxreg.sweep(data, [0.01, 0.4]).steps_needed.tolist()


def test_a_start_at_the_optimum_needs_no_steps():
    data = jaxreg.example()
    assert jaxreg.fit(data, 0.1, start=jaxreg.solve(data).theta).steps == 0
