"""One pass over the rows for their Gram matrix: with NumPy in host memory, with JAX on a device."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Floats
from jaxreg.core.devices import get_array_devices, map_over_rows
from jaxreg.core.tuning import CPU, MAX_KERNEL_FEATURES, MIN_KERNEL_VALUES, Tuning
from jaxreg.errors import describe_kernel_error, warn_of_kernel_fault
from jaxreg.progress import progress
lazy from jaxreg.core import kernels

_is_kernel_correct: dict[Any, bool] = {}  # by the shapes and dtypes of its arguments


class Preconditioner(NamedTuple):
    """The row transform Z = (X − centre[:-1]) @ rotation, residual = y − centre[-1] − Z @ pilot."""

    centre: Floats  # (n + 1,)
    pilot: Floats  # (n,)
    rotation: Floats | None  # (n, n); None is the identity


def compute_gram(X: Any, y: Any, preconditioner: Preconditioner | None, sqrt_weights: Any = None) -> Floats:
    """Return the Gram matrix of [1 Z residual], (n + 2, n + 2), with each row times its `sqrt_weights`.

    Without a `preconditioner` it is that of [1 X y], for which the rows need not be copied.
    """
    if (devices := get_array_devices(X)) is None:
        return _compute_gram_on_host(X, y, preconditioner, sqrt_weights)
    arguments, shard_count = (X, y, sqrt_weights, preconditioner), len(X.devices())

    def run_xla() -> Floats:
        return np.asarray(compute_gram_on_device(*arguments, shard_count, devices.tuning))

    is_narrow = X.shape[1] <= MAX_KERNEL_FEATURES and X.dtype in (np.float32, np.float64)
    with devices.use_float64():
        if not is_narrow or X.size < MIN_KERNEL_VALUES or shard_count > 1 or devices.kernel_fallback_reason:
            return run_xla()
        return _run_checked_kernel(arguments, run_xla)


def _run_checked_kernel(arguments: Any, run_xla: Callable[[], Floats]) -> Floats:
    """Use the kernel, once its result for these shapes has matched that of `run_xla`."""
    leaves, structure = jax.tree.flatten(arguments)
    key = structure, *((leaf.shape, leaf.dtype) for leaf in leaves)
    if key in _is_kernel_correct:
        return np.asarray(compute_gram_in_kernel(*arguments)) if _is_kernel_correct[key] else run_xla()
    if not np.isfinite(expected := run_xla()).all():
        return expected
    try:
        norms = np.sqrt(expected.diagonal())
        errors = np.abs(np.asarray(compute_gram_in_kernel(*arguments)) - expected)
        # A rotated or residual column can be rounding alone, which two correct passes do not reproduce.
        is_reproducible = norms > 1e-6 * norms.max() if arguments[-1] is not None else norms >= 0
        is_close = (errors <= 1e-9 * np.outer(norms, norms))[np.ix_(is_reproducible, is_reproducible)].all()
        if is_close and not is_reproducible.all():
            return expected
        fault = "" if is_close else "its GPU kernel's summary differs from XLA's"
    except Exception as error:  # Mosaic GPU raises many types, from tracing to launch
        fault = describe_kernel_error(error)
    if fault:
        warn_of_kernel_fault(fault)
    _is_kernel_correct[key] = not fault
    return expected


def _assemble_gram(xp: Any, sums: Any) -> Any:
    """Arrange the sums of 1, Z, r, ZᵀZ, Zᵀr and r², where r is the residual, as a symmetric matrix."""
    weight, z, r, zz, zr, rr = sums
    middle = xp.concatenate([z[:, None], zz, zr[:, None]], axis=1)
    return xp.vstack([xp.hstack([weight, z, r]), middle, xp.hstack([r, zr, rr])])


def _multiply_by_transpose(Z: Floats) -> Floats:
    """Return ZᵀZ. For a few columns, BLAS's general product is up to twice as fast as its symmetric one."""
    if not 2 <= Z.shape[1] <= 8 or not Z.flags.c_contiguous:
        return np.asarray(Z.T.dot(Z))
    product = np.empty((Z.shape[1], Z.shape[1]))
    product[:, 1:] = Z.T @ Z[:, 1:]  # NumPy chooses the symmetric routine if both operands are whole
    product[0, 0], product[1:, 0] = Z[:, 0] @ Z[:, 0], product[0, 1:]
    return product


def _compute_gram_on_host(X: Any, y: Any, preconditioner: Preconditioner | None, sqrt_weights: Any) -> Floats:
    m, n = X.shape
    # Rows that are read in place need no buffers, so twice as many fit in the cache.
    block_rows = min(m, max(CPU.gram_values // (n + 1), 4 * n) * (2 if preconditioner is None else 1))
    ones = np.ones(block_rows)
    if preconditioner is not None:
        # Subtracting a block of centres with X's memory layout is one long inner loop. Broadcasting would
        # run `block_rows` short ones.
        centres = np.full_like(X[:block_rows], preconditioner.centre[:-1], np.float64, subok=False)

    def compute_products(rows: slice, buffer: Any) -> tuple[Any, ...]:
        length = rows.stop - rows.start
        if preconditioner is None:
            Z, residual = np.asarray(X[rows], np.float64), np.asarray(y[rows], np.float64)
        else:
            Z = np.subtract(X[rows], centres[:length], out=buffer[:length])
            Z = Z if preconditioner.rotation is None else Z.dot(preconditioner.rotation)
            residual = np.subtract(y[rows], preconditioner.centre[-1], dtype=np.float64)
            residual -= Z.dot(preconditioner.pilot)
        first, weight = ones[:length], length
        if sqrt_weights is not None:
            first = sqrt_weights[rows]
            Z = np.multiply(Z, first[:, None], out=None if preconditioner is None else Z)
            residual, weight = residual * first, first.dot(first)
        return (
            weight,
            first.dot(Z),
            first.dot(residual),
            _multiply_by_transpose(Z),
            residual.dot(Z),
            residual.dot(residual),
        )

    def compute_chunk(chunk: slice) -> Any:
        buffer, sums = None if preconditioner is None else np.empty_like(centres), [0.0] * 6
        with np.errstate(all="ignore"):
            for start in range(chunk.start, chunk.stop, block_rows):
                rows = slice(start, min(start + block_rows, chunk.stop))
                sums = list(map(operator.iadd, sums, compute_products(rows, buffer), strict=True))
                if chunk.start == 0:  # only the first thread reports progress
                    report_progress(rows.stop / chunk.stop)
        return _assemble_gram(np, sums)

    with progress("Summarising", 1) as report_progress:
        return np.asarray(sum(map_over_rows(compute_chunk, m, 8 * block_rows, is_thin=n <= 32)))


@jax.jit(static_argnames=("shard_count", "tuning"))
def compute_gram_on_device(
    X: jax.Array,
    y: jax.Array,
    sqrt_weights: jax.Array | None,
    preconditioner: Preconditioner | None,
    shard_count: int,
    tuning: Tuning,
) -> jax.Array:
    """Reduce each of `shard_count` shards on its own device. Only the sums are transferred."""

    def compute_shard(X: jax.Array, y: jax.Array, sqrt_weights: jax.Array | None) -> jax.Array:
        slab_rows = next((size for size in _list_slab_sizes(X, tuning) if len(X) % size == 0), None)
        if slab_rows and preconditioner is None and sqrt_weights is None and X.dtype == np.float64:
            return _multiply_in_place(X, y.astype(np.float64), slab_rows)
        return _multiply_chunks(X, y, sqrt_weights, preconditioner, tuning)

    if shard_count == 1:
        return compute_shard(X, y, sqrt_weights)
    shards = jax.tree.map(
        lambda array: array.reshape(shard_count, -1, *array.shape[1:]), (X, y, sqrt_weights)
    )
    return jax.vmap(compute_shard)(*shards).sum(axis=0)


def _transform_rows(X: Any, y: Any, sqrt_weights: Any, preconditioner: Preconditioner | None) -> jax.Array:
    """Return [1 Z residual] in float64, with each row times its `sqrt_weights`."""
    Z, residual = X.astype(np.float64), y.astype(np.float64)
    if preconditioner is not None:
        centre, pilot, rotation = preconditioner
        Z = Z - centre[:-1] if rotation is None else (Z - centre[:-1]) @ rotation
        residual = residual - centre[-1] - (Z * pilot).sum(axis=1)
    rows = jnp.concatenate([jnp.ones((len(y), 1)), Z, residual[:, None]], axis=1)
    return rows if sqrt_weights is None else rows * sqrt_weights[:, None]


@jax.jit
def compute_gram_in_kernel(X: Any, y: Any, sqrt_weights: Any, preconditioner: Preconditioner | None) -> Any:
    """Read the rows once, and keep every product's sum in registers. XLA would first copy the columns."""
    return kernels.sum_outer_products(_transform_rows, (X, y, sqrt_weights), preconditioner)


def _list_slab_sizes(X: jax.Array, tuning: Tuning) -> list[int]:
    """Return the efficient numbers of rows in a slab, the best first."""
    best = max(tuning.slab_rows, 8 * X.shape[1])
    return [*range(best, 16 * best), *range(best, best // 4, -1)]


def _multiply_slabs(rows: jax.Array, slab_rows: int) -> jax.Array:
    """Return rowsᵀ rows. One tall product would underuse a GPU, so it is a batched product of slabs."""
    slabs = rows.reshape(-1, slab_rows, rows.shape[1])
    return jnp.einsum("sri,srj->sij", slabs, slabs).sum(axis=0)


def _multiply_in_place(X: jax.Array, y: jax.Array, slab_rows: int) -> jax.Array:
    """Read the rows twice, for XᵀX and for the other sums, and write no copy."""
    xx, xy = _multiply_slabs(X, slab_rows), (X * y[:, None]).sum(axis=0)
    return jnp.asarray(_assemble_gram(jnp, (float(len(X)), X.sum(axis=0), y.sum(), xx, xy, y @ y)))


def _multiply_chunks(
    X: Any, y: Any, sqrt_weights: Any, preconditioner: Preconditioner | None, tuning: Tuning
) -> jax.Array:
    """Write the transformed rows a chunk at a time, and multiply those."""
    m, n = X.shape
    chunk_count = -(-m * (n + 2) // tuning.gram_values)
    chunk_rows, slab_rows = -(-m // chunk_count), _list_slab_sizes(X, tuning)[0]

    def add_chunk(index: Any, total: jax.Array) -> jax.Array:
        # The last chunk overlaps the previous one, and masks the rows that were already counted.
        start = jnp.minimum(index * chunk_rows, m - chunk_rows)
        take_chunk = partial(jax.lax.dynamic_slice_in_dim, start_index=start, slice_size=chunk_rows)
        rows, targets, scales = jax.tree.map(take_chunk, (X, y, sqrt_weights))
        block = _transform_rows(rows, targets, scales, preconditioner)
        is_new_row = start + jnp.arange(chunk_rows) >= index * chunk_rows
        block = jnp.where(is_new_row[:, None], block, 0)
        return total + _multiply_slabs(jnp.pad(block, ((0, -chunk_rows % slab_rows), (0, 0))), slab_rows)

    return jnp.asarray(jax.lax.fori_loop(0, chunk_count, add_chunk, jnp.zeros((n + 2, n + 2))))
