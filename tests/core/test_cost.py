import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxreg


def test_cost_and_gradient_match_known_values():
    X, y = jaxreg.design_matrix([1, 2, 4]), [2, 3, 1]  # errors at (1, 2): 1, 2, 8
    assert jaxreg.hypothesis([1, 2], X).tolist() == [3, 5, 9]
    assert jaxreg.cost([1, 2], X, y) == pytest.approx(69 / 6)
    np.testing.assert_allclose(jaxreg.gradient([1, 2], X, y), [11 / 3, 37 / 3], rtol=1e-6)


def test_integers_do_not_overflow():
    assert jaxreg.cost(np.int32([0]), np.int32([[1]]), np.int32([100_000])) == pytest.approx(5e9)


@pytest.mark.parametrize(
    ("theta", "X", "y"),
    [((2,), (3, 2), (3, 1)), ((2, 1), (3, 2), (3,)), ((2,), (3,), (3,)), ((2,), (0, 2), (0,))],
)
def test_broadcastable_shape_mismatch_is_rejected(theta, X, y):
    with pytest.raises(ValueError, match="shape"):
        jaxreg.cost(np.ones(theta), np.ones(X), np.ones(y))


def test_output_dtype_matches_input_dtype():
    arguments = np.ones(2), np.ones((3, 2)), np.ones(3)
    assert jax.jit(jaxreg.cost)(*arguments).dtype == np.float32
    with jax.enable_x64(True):
        assert jaxreg.gradient(*arguments).dtype == np.float64
        assert jaxreg.gradient(*map(np.float32, arguments)).dtype == np.float32


def test_using_jaxreg_changes_no_jax_setting():
    program = (
        "import jax; before = dict(jax.config.values); import jaxreg; jaxreg.solve(jaxreg.example()); "
        "assert before == {name: jax.config.values[name] for name in before}"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("runs", [2, 4])
def test_vmapped_cost_is_correct_for_large_row_count(runs):
    generator = np.random.default_rng(0)
    X, y, theta = (generator.normal(size=shape) for shape in ((20_003, 5), 20_003, (runs, 5)))
    with jax.enable_x64(True):
        costs = jax.jit(jax.vmap(jaxreg.cost, (0, None, None)))(theta, X, y)
    np.testing.assert_allclose(costs, np.mean((theta @ X.T - y) ** 2, axis=1) / 2, rtol=1e-12)
