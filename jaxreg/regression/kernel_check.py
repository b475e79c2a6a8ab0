"""Compares a GPU kernel's first steps with the XLA loop's, before any result depends on it.

Mosaic GPU is experimental, and a kernel is compiled for a GPU on which it may never have been tested.
"""

from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Floats
from jaxreg.core.devices import Devices
from jaxreg.core.loop import StepSource
from jaxreg.core.scalarize import UnsupportedOperationError
from jaxreg.core.tuning import KERNEL_LANES
from jaxreg.errors import describe_kernel_error
from jaxreg.regression.blocks import BlockRunner
from jaxreg.regression.config import DescentConfig
from jaxreg.regression.plan import Plan, Workload
lazy from jaxreg.core import kernels

# Two calls, so that the state is also written and read back. Each is a list of snapshot boundaries.
CHECKED_CALLS = ([0, 1, 3], [3, 4, 8])
SENSITIVITY_FACTOR = 100


class KernelCheck(NamedTuple):
    fallback_reason: str = ""  # why the kernel must not be used; empty if it is correct
    is_kernel_error: bool = False  # whether the kernel should have worked


_completed_checks: dict[Any, KernelCheck] = {}  # by everything that a compiled kernel depends on


def check_kernel(runner: BlockRunner) -> KernelCheck:
    """Run the kernel that `runner` would use on its first block, once for each compilation."""
    config, plan = runner.config, runner.plan
    row_count = (
        runner.workload.batch_size if plan.loop.source.is_batched else len(config.least_squares.rows.y)
    )
    if not (plan.loop.source.is_batched or plan.loop.source.includes_penalty):
        row_count = config.data.rows
    key = (
        plan if plan.loop.source.is_batched else replace(plan, chunk_steps=0),
        row_count,
        config.least_squares.intercept,
        runner.ridge is None,
        config.devices,
    )
    if key not in _completed_checks:
        if (check := _compare_with_xla(runner)) is None:
            return KernelCheck("its first steps overflow or amplify rounding, so they cannot check a kernel")
        _completed_checks[key] = check
    return _completed_checks[key]


def _compare_with_xla(runner: BlockRunner) -> KernelCheck | None:
    """Return `None` if no run's first steps are reproducible enough to show an error."""
    config, plan = runner.config, runner.plan
    try:
        actual = _take_first_steps(runner)
        if not _has_correct_operations(config.devices, config.dtype):
            return KernelCheck(f"a kernel's arithmetic differs from XLA's on {config.devices.name}", True)
    except UnsupportedOperationError as error:
        return KernelCheck(f"the optimizer or the loss uses {error}, which a kernel cannot compute")
    except Exception as error:  # Mosaic GPU raises many types, from tracing to launch
        return KernelCheck(describe_kernel_error(error), True)
    xla_plan = replace(plan, loop=replace(plan.loop, uses_kernel=False, static_length=None, mesh=None))
    expected = _take_first_steps(BlockRunner(config, runner.workload, xla_plan))
    with np.errstate(all="ignore"):
        magnitudes, errors = np.abs(expected).max(axis=1), np.abs(actual - expected).max(axis=1)
        tolerances = np.finfo(config.dtype).eps ** 0.6 * magnitudes
        if (np.isfinite(magnitudes) & ~(errors <= tolerances)).any():
            tolerances += SENSITIVITY_FACTOR * _measure_sensitivity(
                config, runner.workload, xla_plan, expected
            )
        is_comparable = tolerances < 0.01 * magnitudes
    if (is_comparable & ~(errors <= tolerances)).any():
        return KernelCheck(
            f"its GPU kernel's first steps differ from the XLA loop's on {config.devices.name}", True
        )
    return KernelCheck() if is_comparable[-1].any() else None


def _apply_each_operation(x: Any, y: Any) -> list[Any]:
    count = (8 * y).astype(np.int32)
    conditions = x < y, x <= y, x > y, x >= y, x == y, (x < 0) & (y > 1), (x < 0) | (y > 1), count % 3 != 0
    return [
        *(x + y, x - y, x * y, x / y, -x, y**count, jnp.maximum(x, y), jnp.minimum(x, y)),
        *(function(x) for function in (jnp.abs, jnp.exp, jnp.sin, jnp.cos, jnp.tanh)),
        *(function(y) for function in (jnp.sqrt, jax.lax.rsqrt, jnp.log)),
        *(jnp.where(condition, x + 1, y) for condition in conditions),
    ]


@cache
def _has_correct_operations(devices: Devices, dtype: Any) -> bool:
    """Test every operation on its own. After a warm-up, a run can use some that its first steps did not."""
    x, y = (np.linspace(low, high, KERNEL_LANES, dtype=dtype) for low, high in ((-3, 2), (0.1, 2)))
    with devices.use_float64():
        actual = jax.jit(partial(kernels.map_scalars, _apply_each_operation))(x, y)
        expected = jax.jit(_apply_each_operation)(x, y)
        tolerance = np.finfo(dtype).eps ** 0.6
        return bool(np.allclose(actual, expected, rtol=tolerance, atol=tolerance))


def _measure_sensitivity(config: DescentConfig, workload: Workload, plan: Plan, expected: Floats) -> Floats:
    """Return how far each run's snapshots move, (snapshots, runs), if the start moves by a few ULPs.

    Adam divides a gradient by its own size, so a gradient that is only rounding separates two correct loops.
    """
    optimum = config.least_squares.from_data_units(config.least_squares.optimum)
    size = max(np.abs(optimum).max(), np.abs(config.start).max())
    shift = 4 * np.finfo(config.dtype).eps * size * np.cos(np.arange(len(optimum)))
    shifted = _take_first_steps(BlockRunner(replace(config, start=config.start + shift), workload, plan))
    return np.asarray(np.abs(shifted - shift[:, None] - expected).max(axis=1))


def _take_first_steps(runner: BlockRunner) -> Floats:
    """Return the snapshots of theta, (snapshots, p, runs), of the first block's first steps."""
    runs_by_seed, plan = runner.seed_groups[0], runner.plan
    block, data = runner.make_blocks(runs_by_seed)[0], next(runner.stream_data(runs_by_seed, None))
    snapshots, is_bounded = [], plan.loop.source.is_batched or plan.loop.source is StepSource.TILES
    for call in CHECKED_CALLS:
        boundaries = np.unique(np.minimum(call, plan.chunk_steps if is_bounded else np.inf)).astype(int)
        for offset in range(0, len(boundaries) - 1, plan.snapshot_count):
            part = boundaries[offset : offset + plan.snapshot_count + 1]
            snapshots.append(np.asarray(runner.call_loop(block, data, part).theta)[: len(part) - 1])
    return np.concatenate(np.unstack(np.concatenate(snapshots), axis=1), axis=-1).astype(np.float64)
