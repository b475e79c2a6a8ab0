"""What a data set refuses, and why."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np

from jaxreg import limits
from jaxreg.arrays import Floats, to_finite_floats, to_real_array, validate_integer
from jaxreg.core.devices import get_array_devices, resolve_devices
from jaxreg.core.summary import Summary
from jaxreg.errors import InputError


def validate_arrays(X: Any, y: Any) -> tuple[Any, Any]:
    """X (m, n) and y (m,), not copied: JAX arrays if X is on an accelerator or sharded, else NumPy."""
    resident = _is_resident(X)
    if not resident:
        X = to_real_array(X, "X")
    if not (resident and _is_resident(y)):
        y = to_real_array(y, "y")
    check_shapes(X, y)
    if not resident:
        return X.reshape(len(X), -1), y.reshape(-1)
    with (get_array_devices(X) or resolve_devices()).use_float64():
        y = jax.numpy.asarray(y)
        return X if X.ndim == 2 else X[:, None], y if y.ndim == 1 else y[:, 0]


def validate_weights(values: Any, rows: int) -> Any:
    """Return the weights (m,) in float64. Valid ones on an accelerator or sharded stay there."""
    if _is_resident(values) and values.shape == (rows,) and (devices := get_array_devices(values)):
        with devices.use_float64():
            if ((values >= 0) & (values < np.inf)).all():
                return values.astype(np.float64)
    weights = to_finite_floats(values, "sample_weight")
    if weights.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"sample_weight needs one value for each of the {rows:,} rows, not shape {weights.shape}."
        )
    if (weights < 0).any():
        raise InputError(f"A sample weight must be 0 or more, not {weights.min():g}.")
    return weights.reshape(-1)


def validate_degree(degree: Any) -> int:
    checked = validate_integer(degree, "degree", 1)
    limits.check_limit(checked, limits.MAX_DEGREE, "powers of a feature", "Ask for a lower degree.")
    return checked


def validate_l2(l2: Any) -> Floats:
    if l2 is None or (isinstance(l2, float) and l2 == 0):
        return np.zeros(())
    if isinstance(l2, range):
        limits.check_limit(len(l2), limits.MAX_L2_VALUES, "values of l2", "Ask for fewer.")
    values = to_finite_floats(l2, "l2")
    if values.size == 0:
        raise InputError("l2 is empty. Give one value or more.")
    if not 0 <= values.min() <= values.max() <= limits.MAX_MAGNITUDE:
        wrong = values.min() if values.min() < 0 else values.max()
        raise InputError(f"l2 must be from 0 to {limits.MAX_MAGNITUDE:g}, not {wrong:g}.")
    if values.size > limits.MAX_L2_VALUES:
        limits.check_limit(len(np.unique(values)), limits.MAX_L2_VALUES, "values of l2", "Ask for fewer.")
    return values + 0.0


def check_shapes(X: Any, y: Any) -> None:
    if X.ndim not in (1, 2):
        raise InputError(f"X must have shape (m,) or (m, n), not {X.shape}.")
    if y.ndim == 0 or y.shape[1:] not in ((), (1,)):
        raise InputError(f"y must have shape (m,) or (m, 1), not {y.shape}. Fit one target at a time.")
    if len(X) != len(y):
        raise InputError(
            f"X has {len(X):,} rows and y has {len(y):,}. Give one row of X for each value of y."
        )
    if X.size == 0:
        raise InputError(f"X is empty: its shape is {X.shape}. At least one row and one feature are needed.")
    check_feature_count(X.size // len(X))


def _is_resident(values: Any) -> bool:
    if not isinstance(values, jax.Array) or values.dtype.kind == "c":
        return False
    return len(values.devices()) > 1 or next(iter(values.devices())).platform != "cpu"


def check_feature_count(features: int) -> None:
    limits.check_limit(
        features, limits.MAX_FEATURES, "features", "Choose fewer, and check that each row is one sample."
    )


def validate_names(features: Sequence[str] | None, n: int) -> tuple[str, ...]:
    if features is None:
        return ("x",) if n == 1 else tuple(f"x{j + 1}" for j in range(n))
    names = (features,) if isinstance(features, str) else tuple(map(str, features))
    if not len(names) == len(set(names)) == n:
        raise InputError(f"X has {n} columns, so it needs {n} different names, not {list(names)}.")
    return names


def check_summary(
    summary: Summary, read: Callable[[], Iterable[tuple[Floats, ...]]], names: Sequence[str]
) -> None:
    """Refuses values that are not finite or are out of range.

    The summary shows them, so the rows are read only to say where they are.
    """
    if summary.zero_weight_count == summary.rows:
        raise InputError("Every sample weight is zero. At least one row must count.")
    if not 1 / limits.MAX_MAGNITUDE <= (root := abs(summary.R[0, 0])) ** 2 <= limits.MAX_MAGNITUDE:
        if np.isfinite(root):
            raise InputError("The sample weights are too large or too small for float64. Rescale them.")
        root = 1.0
    sizes = np.maximum(np.abs(summary.R[:, 1:]).max(axis=0) / root, np.abs(summary.centre))
    usable = (sizes <= limits.MAX_MAGNITUDE) & ((sizes >= 1 / limits.MAX_MAGNITUDE) | (sizes == 0))
    if usable.all():
        return
    start = 0
    for X, y, *_ in read():
        block = np.column_stack([X, y])
        for row, column in np.argwhere(~np.isfinite(block))[:1].tolist():
            if np.isinf(block[row, column]) and "^" in names[column]:
                break  # a power overflowed
            value = "NaN" if np.isnan(block[row, column]) else "infinity"
            raise InputError(
                f"Column {names[column]!r} holds {value} in row {start + row:,} (counting from 0). "
                "Drop or fill such rows first."
            )
        start += len(y)
    raise InputError(
        f"The values in column {names[int(usable.argmin())]!r} are outside the range "
        f"{1 / limits.MAX_MAGNITUDE:g} to {limits.MAX_MAGNITUDE:g}, so their squares would not "
        "fit in float64. "
        "Change that column's unit."
    )


def validate_theta(values: Any, names: Sequence[str], what: str) -> Floats:
    """One finite value per parameter, (p,). A column vector will do."""
    theta = to_finite_floats(values, what)
    if theta.size != len(names) or max(theta.shape, default=1) != len(names):
        listed = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
        raise InputError(
            f"{what} needs one value for each of: {listed}. It has {theta.size}, not {len(names)}."
        )
    return theta.reshape(-1)
