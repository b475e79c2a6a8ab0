import tracemalloc

import jax.numpy as jnp
import numpy as np
import pytest

import jaxreg
from jaxreg import Dataset, InputError, limits


@pytest.mark.parametrize("convert", [list, np.array, jnp.array, np.float32, lambda values: np.c_[values]])
def test_any_kind_of_array(convert):
    model = jaxreg.solve(Dataset(convert([1, 2, 4]), convert([300, 500, 900])))
    assert model.theta == pytest.approx([100, 200])
    assert model.predict(convert([3, 5])) == pytest.approx([700, 1100])


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([1, np.nan, 3], [1, 2, 3], "'x' holds NaN in row 1"),
        ([1, 2, 3], [1, 2, -np.inf], "'y' holds infinity in row 2"),
        ([1, None], [1, 2], "NaN in row 1"),
        ([], [], "empty"),
        (np.empty((3, 0)), [1, 2, 3], "empty"),
        ([1, 2, 3], [1, 2], "3 rows and y has 2"),
        ([1, 2], [[1, 2], [3, 4]], "one target"),
        (np.ones((2, 2, 2)), [1, 2], "shape"),
        (1, 2, "shape"),
        ([[1, 2], [3]], [1, 2], "equal length"),
        (["a", "b"], [1, 2], "real numbers"),
        ([1j, 2], [1, 2], "real numbers"),
        (np.ma.masked_equal([1, 2], 2), [1, 2], "masked"),
        ([1e200, 2e200], [1, 2], "unit"),
        (
            np.broadcast_to(1.0, (10**6, limits.MAX_FEATURES + 1)),
            np.broadcast_to(1.0, 10**6),
            "past the limit",
        ),
    ],
)
def test_bad_arrays(X, y, message):
    with pytest.raises(InputError, match=message):
        Dataset(X, y)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_bad_value_among_many_rows(value):
    X = np.random.default_rng(0).normal(size=(400_000, 3))
    X[390_001, 1] = value
    with pytest.raises(InputError, match=r"'x2' holds .* in row 390,001"):
        Dataset(X, X[:, 0])


def test_names_must_fit():
    with pytest.raises(InputError, match="2 different names"):
        Dataset([[1, 2]], [3], features=["a", "a"])


def test_a_memory_map_is_not_copied_whole(tmp_path):
    random = np.random.default_rng(0)
    np.save(tmp_path / "X.npy", random.standard_normal((1_000_000, 16), np.float32))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    y = X[:, 0] * 2 + random.standard_normal(len(X), np.float32)
    tracemalloc.start()
    try:
        data = Dataset(X, y)
        model = jaxreg.solve(data)
        assert len(data.sample(100)[1]) == 100
        assert model.predict(X)[-1] == pytest.approx(X[-1] @ model.weights + model.intercept)
        assert tracemalloc.get_traced_memory()[1] < X.nbytes
    finally:
        tracemalloc.stop()
    assert model.weights[0] == pytest.approx(2, abs=0.01)


def test_arrays_changed_in_place_never_disagree_with_their_summary():
    small, large = np.arange(9.0), np.arange(99_000.0)
    kept, refused = Dataset(small, 2 * small), Dataset(large, 2 * large)
    small /= 8
    large /= 8
    assert kept.sample(9)[0].max() == 8
    with pytest.raises(InputError, match="has changed"):
        refused.sample(9)
