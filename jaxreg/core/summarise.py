"""Reduces rows to a summary: by Gram products where that is accurate, otherwise by Householder QR.

Rows are processed where they are stored: host memory with NumPy, device memory with JAX.
"""

from contextlib import nullcontext
from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Floats
from jaxreg.core import gram
from jaxreg.core.devices import Devices, get_array_devices, map_over_rows
from jaxreg.core.summary import Summary, merge_summaries
from jaxreg.core.tuning import CPU


def summarise_rows(X: Any, y: Any, weights: Any = None) -> Summary:
    """Return the summary of X (m, n) and y (m,), m ≥ 1: both NumPy or both JAX arrays, of any real dtype.

    NaN or infinity in the rows propagates to R, except from a row whose entry of `weights` (m,) is 0.
    """
    (m, n), devices = X.shape, get_array_devices(X)
    if m * (n + 2) <= CPU.qr_values:  # one factorisation on the host is quickest
        devices = None
    with np.errstate(all="ignore"), nullcontext() if devices is None else devices.use_float64():
        arrays = X, y, *([] if weights is None else [weights])
        arrays = tuple(map(np.asarray, arrays)) if devices is None else _reshard_rows(arrays, devices)
        if weights is None:
            return _summarise_positive(*arrays)
        has_weight = arrays[2] > 0
        if (count := int(has_weight.sum())) == 0:
            return Summary(m, np.zeros(n + 1), np.zeros((1, n + 2)), m)
        X, y, weights = arrays if count == m else _select_rows(arrays, has_weight, count)
        return _summarise_positive(X, y, weights**0.5)._replace(rows=m, zero_weight_count=m - count)


def _summarise_positive(X: Any, y: Any, sqrt_weights: Any = None) -> Summary:
    if len(X) * (X.shape[1] + 2) > CPU.qr_values:
        return _summarise_large(X, y, sqrt_weights)
    X, y, sqrt_weights = jax.tree.map(np.asarray, (X, y, sqrt_weights))
    return _summarise_by_qr(X, y, _compute_column_medians(_stack_columns(X, y)), sqrt_weights)


def _select_rows(arrays: tuple[Any, ...], mask: Any, count: int) -> Any:
    """Return the `count` rows of each array for which `mask` is true, where the arrays are stored."""
    if (devices := get_array_devices(arrays[0])) is None:
        return tuple(values[mask] for values in arrays)
    return _reshard_rows(compress_rows(arrays, mask, count), devices)


def summarise_groups_on_device(arrays: tuple[Any, ...], labels: Any) -> dict[int, Summary]:
    """Like `summarise_groups`, for JAX arrays X and y. Only `labels` and any host weights are transferred."""
    devices = cast(Devices, get_array_devices(arrays[0]))
    with devices.use_float64():
        *rows, device_labels = _reshard_rows((*arrays, labels), devices)
        return {
            label: summarise_rows(*_select_rows(tuple(rows), device_labels == label, count))
            for label, count in enumerate(np.bincount(labels).tolist())
            if count
        }


def summarise_groups(block: tuple[Floats, ...], labels: Any) -> dict[int, Summary]:
    """Return one summary per distinct value in `labels`. `block` holds X, y and any weights."""

    def summarise_chunk(rows: slice) -> dict[int, Summary]:
        order, sizes = np.argsort(labels[rows], kind="stable"), np.bincount(labels[rows])
        arrays = [values[rows] for values in block]
        return {
            label: summarise_rows(*(_take_host_rows(values, indices) for values in arrays))
            for label, indices in enumerate(np.split(order, sizes.cumsum()[:-1]))
            if len(indices)
        }

    return merge_groups(*map_over_rows(summarise_chunk, len(labels), 16 * _compute_block_rows(block[0])))


def _take_host_rows(values: Floats, indices: Any) -> Any:
    """Return `values[indices]`. `take` is faster, but first copies an array that is not C-contiguous."""
    return values.take(indices, axis=0) if values.flags.c_contiguous else values[indices]


def merge_groups(*parts: dict[int, Summary]) -> dict[int, Summary]:
    labels = {label for part in parts for label in part}
    return {label: merge_summaries([part[label] for part in parts if label in part]) for label in labels}


def _reshard_rows(arrays: tuple[Any, ...], devices: Devices) -> Any:
    """Shard the rows on jaxreg's mesh if they divide evenly, and otherwise move them to one device."""
    X = arrays[0]
    if len(X.devices()) > 1 and len(X) == devices.round_up_length(len(X)):
        return devices.put(arrays, 0)
    if all(isinstance(values, jax.Array) and len(values.devices() | X.devices()) == 1 for values in arrays):
        return arrays
    return jax.device_put(arrays, min(X.devices(), key=lambda device: device.id))


@jax.jit
def take_rows(X: jax.Array, y: jax.Array, indices: jax.Array) -> jax.Array:
    """Return the rows of [X y] at `indices`, as one array, which is one transfer."""
    return jnp.column_stack([X[indices].astype(np.float64), y[indices].astype(np.float64)])


@jax.jit(static_argnames="count")
def compress_rows(arrays: tuple[jax.Array, ...], mask: jax.Array, count: int) -> tuple[jax.Array, ...]:
    indices = jnp.flatnonzero(mask, size=count)
    return tuple(values[indices] for values in arrays)


def _summarise_large(X: Any, y: Any, sqrt_weights: Any = None) -> Summary:
    """Try Gram products, and fall back to QR. `sqrt_weights` are the square roots of any sample weights."""
    (m, n), on_device = X.shape, isinstance(X, jax.Array)
    # Sample at random, because data is often sorted or periodic. With too few rows for Gram products, the
    # sample only provides the centre.
    sample_size = min(m, max(256, 4 * n) if m >= 4 * n else 15)
    indices = np.sort(np.random.default_rng(0).integers(m, size=sample_size))
    sample = np.asarray(take_rows(X, y, indices)) if on_device else _stack_columns(X[indices], y[indices])
    centre = _compute_column_medians(sample)
    if m >= 4 * n and (summary := gram.summarise_by_cholesky(X, y, sample, centre, sqrt_weights)) is not None:
        return summary
    if on_device:
        return _summarise_by_qr(X, y, centre, sqrt_weights)
    return merge_summaries(
        map_over_rows(
            partial(_summarise_slice_by_qr, X, y, centre, sqrt_weights), m, 4 * _compute_block_rows(X)
        )
    )


def _stack_columns(X: Any, y: Any) -> Any:
    return np.concatenate([np.asarray(X), np.asarray(y)[:, None]], axis=1, dtype=np.float64, casting="unsafe")


def _compute_column_medians(sample: Floats) -> Floats:
    """Return each column's median.

    It is an element of the column, so a constant column centres to exactly 0.
    """
    middle = len(sample) // 2
    return np.array(np.partition(sample, middle, axis=0)[middle])


def _compute_block_rows(X: Any) -> int:
    width, devices = X.shape[1] + 2, get_array_devices(X)
    return int(max((devices.tuning if devices else CPU).qr_values // width, 16 * width))


def _summarise_slice_by_qr(X: Any, y: Any, centre: Floats, sqrt_weights: Any, rows: slice) -> Summary:
    return _summarise_by_qr(X[rows], y[rows], centre, None if sqrt_weights is None else sqrt_weights[rows])


def _summarise_by_qr(X: Any, y: Any, centre: Floats, sqrt_weights: Any = None) -> Summary:
    """Bisect the rows until a block fits in cache. Merging pairwise also limits the rounding error."""
    m = len(X)
    if m > _compute_block_rows(X):
        halves = slice(m // 2), slice(m // 2, m)
        return merge_summaries([_summarise_slice_by_qr(X, y, centre, sqrt_weights, half) for half in halves])
    xp = X.__array_namespace__()
    with np.errstate(all="ignore"):
        columns = [xp.ones((m, 1)), X - centre[:-1], y[:, None] - centre[-1:]]
        block = xp.concatenate(columns, axis=1, dtype=np.float64)
        if sqrt_weights is not None:
            block *= sqrt_weights[:, None]
        return Summary(m, centre, np.asarray(xp.linalg.qr(block, mode="r")))
