"""The design matrix that a loop reads: its device layout, and mini-batch sampling."""

import math
import tempfile
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Floats
from jaxreg.core import tuning
from jaxreg.core.devices import Devices, get_array_devices
from jaxreg.core.least_squares import LeastSquares
from jaxreg.core.objectives import DesignRows
from jaxreg.data.dataset import Dataset


class RowStore:
    """The design matrix in descent's coordinates, loaded on first use. Use it in a float64 context.

    Sample weights are normalised to a mean of 1. With `weight_column` they are X's last column. Otherwise
    each row is multiplied by the square root of its weight, which weights its squared error.
    """

    def __init__(
        self, data: Dataset, least_squares: LeastSquares, devices: Devices, weight_column: bool = False
    ) -> None:
        self._data, self._least_squares, self._devices = data, least_squares, devices
        self._weight_column, self._width = weight_column, least_squares.parameter_count + weight_column

    @property
    def is_loaded(self) -> bool:
        return bool(vars(self).keys() & {"augmented_matrix", "_design_arrays"})

    def get_host_matrix(self) -> Floats:
        """Return X in host memory, from whichever copy is loaded already."""
        if "_design_arrays" in vars(self):
            return np.asarray(self._design_arrays[0])
        return np.asarray(self.augmented_matrix)[:, :-1]

    @cached_property
    def augmented_matrix(self) -> Any:
        """[X y] replicated on every device, so that one gather selects a mini-batch."""
        if self._device_arrays is not None:
            return self._devices.put(jnp.column_stack(self._device_arrays))
        matrix = _allocate_aligned((self._data.rows, self._width + 1))
        self._fill_arrays(matrix[:, :-1], matrix[:, -1])
        return self._devices.put(matrix)

    @cached_property
    def untiled(self) -> tuple[Any, Any]:
        """X and y, replicated on every device."""
        X, y = self._devices.put(self._design_arrays)
        return X, y

    def make_tiles(self, tile_rows: int, sharded: bool = False) -> DesignRows:
        """Return the rows in tiles of `tile_rows`. With `sharded`, every tile is sharded over the devices."""
        (X, y), devices = self._design_arrays, self._devices
        if sharded:
            tile_rows = devices.round_up_length(max(1, min(tile_rows, len(y) - len(devices.devices) + 1)))
        if len(y) < (tile_rows if sharded else 2 * tile_rows):
            return DesignRows(*self.untiled)
        tiled_row_count = len(y) - len(y) % tile_rows
        tiles = (
            X[:tiled_row_count].reshape(-1, tile_rows, X.shape[1]),
            y[:tiled_row_count].reshape(-1, tile_rows),
        )
        return DesignRows(
            *devices.put((X[tiled_row_count:], y[tiled_row_count:])),
            *devices.put(tiles, 1 if sharded else None),
        )

    @cached_property
    def _design_arrays(self) -> tuple[Any, Any]:
        if self._device_arrays is not None:
            return self._device_arrays
        X, y = _allocate_aligned((self._data.rows, self._width)), _allocate_aligned((self._data.rows,))
        self._fill_arrays(X, y)
        return X, y

    @cached_property
    def _device_arrays(self) -> tuple[Any, Any] | None:
        """X and y built on the devices, or `None` if the data is not already stored there."""
        resident = self._data.device_arrays
        if resident is None or self._data.weighted or get_array_devices(resident[0]) != self._devices:
            return None
        X, y = (values.astype(np.float64) for values in self._devices.put(resident))
        X = self._least_squares.transform_features(X)
        return jnp.column_stack([jnp.ones_like(y), X]) if self._least_squares.intercept else X, y

    def _fill_arrays(self, X: Floats, y: Floats) -> None:
        start, intercept_count = 0, int(self._least_squares.intercept)
        for features, targets, *weights in self._data.weighted_blocks():
            rows = slice(start, start := start + len(targets))
            X[rows, intercept_count : self._least_squares.parameter_count] = (
                self._least_squares.transform_features(features)
            )
            y[rows] = targets
            X[rows, :intercept_count] = 1
            if weights:
                normalised_weights = weights[0] * (self._data.rows / self._data.total_weight)
                if self._weight_column:
                    X[rows, -1] = normalised_weights
                else:
                    X[rows] *= np.sqrt(normalised_weights)[:, None]
                    y[rows] *= np.sqrt(normalised_weights)


_open_stores: WeakValueDictionary[Any, RowStore] = WeakValueDictionary()


def open_row_store(
    data: Dataset, least_squares: LeastSquares, devices: Devices, weight_column: bool
) -> RowStore:
    """Return a store that is shared while any caller holds it, so that nested calls read the rows once."""
    key = id(data), least_squares.intercept, least_squares.standardize, devices, weight_column
    return _open_stores.setdefault(key, RowStore(data, least_squares, devices, weight_column))


def _allocate_aligned(shape: tuple[int, ...]) -> Floats:
    """Return an array that JAX's CPU back end reads without a copy: 64-byte aligned, or memory-mapped."""
    size = math.prod(shape)
    if size > tuning.MAX_IN_MEMORY_VALUES:
        with tempfile.TemporaryFile() as file:
            return np.asarray(np.memmap(file, np.float64, "w+", shape=shape))
    buffer = np.empty(size + 8)
    return buffer[-buffer.ctypes.data % 64 // 8 :][:size].reshape(shape)


def iter_batch_indices(
    row_count: int, seeds: list[int], shape: tuple[int, int, int], steps: int
) -> Iterator[Any]:
    """Yield row indices in chunks of `shape`, (steps, seeds, batch size), padded with zeros.

    Each seed's batches are cut in order from one `default_rng(seed).permutation(row_count)` after another.
    """
    chunk_steps, _, batch_size = shape
    generators, rows = list(map(np.random.default_rng, seeds)), np.arange(row_count)
    unused = [rows[:0]] * len(seeds)
    for start in range(0, steps, chunk_steps):
        chunk = np.zeros(shape, np.int32 if row_count < 2**31 else np.int64)
        step_count = min(chunk_steps, steps - start)
        index_count = step_count * batch_size
        for column, (generator, order) in enumerate(zip(generators, unused, strict=True)):
            if (epoch_count := math.ceil((index_count - len(order)) / row_count)) > 0:
                epochs = generator.permuted(np.broadcast_to(rows, (epoch_count, row_count)), axis=1)
                order = np.append(order, epochs) if len(order) else epochs.ravel()
            chunk[:step_count, column] = order[:index_count].reshape(step_count, batch_size)
            unused[column] = order[index_count:]
        yield chunk
