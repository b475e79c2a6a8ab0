"""Device selection, float64 contexts, and parallelism over devices and threads."""

import itertools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from threadpoolctl import ThreadpoolController

from jaxreg.core.tuning import MIN_GPU_MULTIPLICATIONS, TUNINGS, Tuning
from jaxreg.errors import InputError
from jaxreg.progress import progress

_blas_limit_lock = threading.Lock()  # the BLAS thread limit is process-wide
_disables_unused_gpu = threading.Event()


@cache
def _get_blas_controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


def get_thread_count() -> int:
    """Return BLAS's thread count, which respects CPU affinity, OMP_NUM_THREADS and threadpoolctl."""
    return int(
        max(
            (library.num_threads for library in _get_blas_controller().lib_controllers),
            default=os.process_cpu_count() or 1,
        )
    )


def map_over_rows[T](
    function: Callable[[slice], T], row_count: int, min_chunk_size: int, is_thin: bool = False
) -> list[T]:
    """Apply `function` to one slice of at least `min_chunk_size` rows per thread.

    On tall, thin blocks, one thread per chunk with single-threaded BLAS is faster than BLAS's own threading.
    With `is_thin`, BLAS gets one thread even for one chunk: idle ones would spin, and slow what follows.
    """
    chunk_count = (
        min(get_thread_count(), row_count // min_chunk_size) if row_count >= 2 * min_chunk_size else 1
    )
    if chunk_count <= 1 and is_thin and get_thread_count() > 1:
        with _blas_limit_lock, _get_blas_controller().limit(limits=1):
            return [function(slice(0, row_count))]
    if chunk_count <= 1:
        return [function(slice(0, row_count))]
    chunks = itertools.starmap(
        slice, itertools.pairwise(row_count * index // chunk_count for index in range(chunk_count + 1))
    )
    with _blas_limit_lock, _get_blas_controller().limit(limits=1), ThreadPoolExecutor(chunk_count) as pool:
        return list(pool.map(function, chunks))


@dataclass(frozen=True)
class Devices:
    """All the local devices of one kind, "cpu" or "gpu"."""

    kind: str

    @property
    def devices(self) -> list[Any]:
        return _get_local_devices(self.kind)

    @property
    def name(self) -> str:
        """The name that results report, such as "cpu" or "gpu (4 x NVIDIA H100)"."""
        device, device_count = self.devices[0], len(self.devices)
        if device_count > 1:
            return f"{self.kind} ({device_count} x {device.device_kind})"
        return self.kind if self.kind == "cpu" else f"{self.kind} ({device.device_kind})"

    @property
    def thread_count(self) -> int:
        """The number of blocks of runs to compute concurrently.

        Only a single CPU device benefits from several.
        """
        return get_thread_count() if self.kind == "cpu" and len(self.devices) == 1 else 1

    @property
    def tuning(self) -> Tuning:
        return TUNINGS[self.kind]

    @property
    def block_values(self) -> int:
        """The number of array elements that all the devices together process in one call."""
        return self.tuning.block_values * len(self.devices)

    @property
    def mesh(self) -> Any:
        """A mesh with one axis over the devices, or `None` for a single device."""
        if len(self.devices) == 1:
            return None
        return jax.make_mesh((len(self.devices),), ("work",), (AxisType.Auto,), devices=self.devices)

    @property
    def kernel_fallback_reason(self) -> str:
        """Why these devices cannot run a Mosaic GPU kernel, or an empty string if they can."""
        if self.kind != "gpu":
            return "the device is not a GPU"
        capability = str(getattr(self.devices[0], "compute_capability", "")).partition(".")[0]
        is_supported = capability.isdigit() and int(capability) >= 8
        return "" if is_supported else "a kernel needs an NVIDIA card of the Ampere generation or newer"

    @contextmanager
    def use_float64(self) -> Iterator[None]:
        """Compute on these devices in float64, on the current thread. Convert results to NumPy before
        exiting.

        The caller's mesh is unset, because it would otherwise apply to every array created in the context.
        So are the caller's debugging checks, because a run may overflow, and optax promotes ranks.
        """
        mesh_context = nullcontext() if jax.sharding.get_abstract_mesh().empty else jax.set_mesh(None)
        with (
            mesh_context,
            jax.enable_x64(True),
            jax.default_device(self.devices[0]),
            jax.debug_nans(False),
            jax.debug_infs(False),
            jax.numpy_rank_promotion("allow"),
            jax.numpy_dtype_promotion("standard"),
        ):
            yield

    def shard(self, arrays: Any, axis: int | None = 0) -> Any:
        """Shard `axis` of each array over the devices, whose count must divide it. `None` replicates.

        With one device the arrays are returned unchanged: `jit` transfers them faster than `device_put`.
        """
        return arrays if len(self.devices) == 1 else self.put(arrays, axis)

    def put(self, arrays: Any, axis: int | None = None) -> Any:
        """Like `shard`, but always transfer the arrays to the devices, for reuse across calls."""
        if len(self.devices) == 1:
            return jax.device_put(arrays, self.devices[0])
        spec = PartitionSpec() if axis is None else PartitionSpec(*[None] * axis, "work")
        return jax.device_put(arrays, NamedSharding(self.mesh, spec))

    def round_up_length(self, length: int) -> int:
        """Round `length` up to a multiple of the device count, as `shard` requires."""
        return length + -length % len(self.devices)


def disable_unused_gpu() -> None:
    """Turn off JAX's GPU back end if the next call of `resolve_devices` chooses the CPU.

    JAX otherwise starts every back end at once, which takes seconds for CUDA. It is for a process that runs
    one command, because it changes a JAX setting.
    """
    _disables_unused_gpu.set()


def resolve_devices(device: str | None = None, multiplication_count: float = 0) -> Devices:
    """Return the devices that `device` names: "cpu", "gpu", or `None` to choose by the size of the work.

    Other back ends, such as Metal and TPUs, lack float64.
    """
    if device not in (None, *TUNINGS):
        raise InputError(f"device must be 'cpu' or 'gpu', not {device!r}.")
    is_small = multiplication_count < MIN_GPU_MULTIPLICATIONS
    if _disables_unused_gpu.is_set():
        _disables_unused_gpu.clear()
        if (device == "cpu" or (device is None and is_small)) and not jax.config.jax_platforms:
            jax.config.update("jax_platforms", "cpu")
    if device is None:
        platforms = jax.config.jax_platforms
        prefers_cpu = is_small and (not platforms or "cpu" in platforms.split(","))
        device = "gpu" if not prefers_cpu and jax.default_backend() == "gpu" else "cpu"
    try:
        _get_local_devices(device)
    except RuntimeError:
        if device == "cpu":
            raise InputError("JAX's CPU back end is disabled. Add cpu to JAX_PLATFORMS.") from None
        raise InputError(
            "JAX finds no GPU on this machine. Omit device to use the default. "
            "An NVIDIA card needs jaxreg's cuda12 or cuda13 extra."
        ) from None
    return Devices(device)


def get_array_devices(array: Any) -> Devices | None:
    """Return the devices of a JAX array's platform. `None` for other arrays, or without float64."""
    if not isinstance(array, jax.Array):
        return None
    kind = next(iter(array.devices())).platform
    return Devices(kind) if kind in TUNINGS else None


@cache
def _get_local_devices(kind: str) -> list[Any]:
    return list(jax.local_devices(backend=kind))


def compute_block_size(run_count: int, max_block_size: int, devices: Devices) -> int:
    """Return the number of runs per call: a power of two where possible, so that few shapes are compiled."""
    return devices.round_up_length(max(1, min(max_block_size, 1 << (run_count - 1).bit_length())))


def iter_run_blocks(runs: Any, block_size: int) -> Iterator[tuple[slice, Any]]:
    """Yield the slice and the arrays of each block of `runs`, padded to `block_size` with the last run."""
    run_count = len(jax.tree.leaves(runs)[0])
    if run_count == block_size:
        yield slice(0, run_count), runs
        return
    for start in range(0, run_count, block_size):
        indices = np.minimum(np.arange(start, start + block_size), run_count - 1)
        yield (
            slice(start, min(start + block_size, run_count)),
            jax.tree.map(lambda values, indices=indices: values[indices], runs),
        )


def map_over_runs(
    kernel: Callable[..., Any],
    runs: tuple[Any, ...],
    max_block_size: int,
    devices: Devices,
    thread_count: int = 1,
) -> Any:
    """Evaluate `kernel(*runs)` in float64 on at most `max_block_size` runs at a time, and return NumPy
    arrays.

    Each block is sharded over `devices`, and `thread_count` blocks are computed concurrently.
    """
    run_count, results = len(jax.tree.leaves(runs)[0]), None
    block_size = compute_block_size(run_count, max_block_size, devices)

    def compute_block(sliced_block: tuple[slice, Any]) -> tuple[slice, Any]:
        run_slice, block = sliced_block
        with devices.use_float64():
            outputs = kernel(*devices.shard(block))
            return run_slice, jax.tree.map(
                lambda values: np.asarray(values)[: run_slice.stop - run_slice.start], outputs
            )

    if run_count <= block_size:
        return compute_block(next(iter_run_blocks(runs, block_size)))[1]
    with progress("Computing", run_count) as report_progress, ThreadPoolExecutor(thread_count) as pool:
        map_blocks: Callable[..., Iterator[tuple[slice, Any]]] = pool.map if thread_count > 1 else map
        for run_slice, outputs in map_blocks(compute_block, iter_run_blocks(runs, block_size)):
            if results is None:
                results = jax.tree.map(lambda output: np.empty((run_count, *output.shape[1:])), outputs)
            for result, output in zip(jax.tree.leaves(results), jax.tree.leaves(outputs), strict=True):
                result[run_slice] = output
            report_progress(run_slice.stop)
    return results
