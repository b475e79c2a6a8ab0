"""Conversion of array and integer arguments to NumPy, with validation."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxreg.errors import InputError

type Floats = NDArray[np.float64]

EPSILON = float(np.finfo(np.float64).eps)


def to_real_array(values: object, name: str) -> NDArray[Any]:
    """Convert `values` to a NumPy array of any real dtype. An existing array is not copied."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries. Drop or fill them first.")
    if hasattr(values, "toarray"):
        raise InputError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "OV":
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be numbers, in rows of equal length: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be real numbers, not {array.dtype.name} values.")
    return array


def to_finite_floats(values: object, name: str) -> Floats:
    """Return a float64 copy of the small argument `values`. Raise `InputError` on NaN or infinity."""
    array = to_real_array(values, name).astype(np.float64)
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but holds NaN or infinity.")
    return array


def validate_integer(value: Any, name: str, minimum: int) -> int:
    """Return `value` as an int of at least `minimum`.

    Integral floats such as 1e9 and 0-d arrays are accepted.
    """
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value % 1 != 0 or value < minimum:
        raise InputError(f"{name} must be an integer, {minimum} or more, not {value!r}.")
    return int(value)  # type: ignore[call-overload,no-any-return]


def make_read_only(values: object) -> NDArray[Any]:
    """Return a read-only NumPy view of `values`, for storing in a result."""
    array = np.asarray(values).view()
    array.flags.writeable = False
    return array
