"""Chooses what a group of runs reads at each step, which loop takes the steps, and the sizes of its calls."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jaxreg.core.devices import compute_block_size
from jaxreg.core.loop import Loop, StepSource
from jaxreg.core.optimizers import TracedOptimizer
from jaxreg.core.tuning import (
    KERNEL_LANES,
    MAX_ELEMENTWISE_PARAMETERS,
    MAX_KERNEL_PARAMETERS,
    MAX_KERNEL_ROWS,
    MAX_KERNEL_STEPS,
)
from jaxreg.regression.config import DescentConfig
from jaxreg.regression.settings import RunSettings

# The Hessian loses as many digits as its condition number has. Up to these, 12 and 5 digits remain.
MAX_CONDITION = {np.dtype(np.float64): 1e4, np.dtype(np.float32): 1e2}
MIN_SNAPSHOTS, MAX_SNAPSHOTS = 8, 2048  # in one call


class Workload(NamedTuple):
    """A group of runs with one batch size and one compiled optimizer."""

    optimizer: TracedOptimizer
    batch_size: int
    settings: RunSettings  # of the runs of all groups
    runs_by_seed: list[Any]  # this group's indices in `settings`, shortest first; one array for full batches
    snapshot_steps: Any  # increasing integers above 0, up to the last step

    @property
    def seed_count(self) -> int:
        return len(self.runs_by_seed)

    @property
    def runs_per_seed(self) -> int:
        return len(self.runs_by_seed[-1])


@dataclass(frozen=True)
class Plan:
    """A block of `seed_count` x `run_count` runs takes up to `chunk_steps` steps in one call of `loop`."""

    loop: Loop
    seed_count: int
    run_count: int
    chunk_steps: int
    snapshot_count: int
    shards_rows: bool  # with fewer runs than devices, the devices divide the rows instead


class PlanRecord(NamedTuple):
    """What a result keeps of a `Plan`, to report it and to repeat its rounding."""

    source: StepSource
    seed_count: int
    run_count: int
    shards_rows: bool
    fallback_reason: str  # why the loop used no GPU kernel; empty if it did


def choose_source(config: DescentConfig, workload: Workload) -> StepSource:
    p, batch_size, run_count = len(config.start), workload.batch_size, workload.runs_per_seed
    must_read_rows = config.force_row_loop or config.cost.is_custom
    if batch_size < config.data.rows:
        is_small = p <= MAX_ELEMENTWISE_PARAMETERS and batch_size <= 256
        is_cheaper = p * (2 * batch_size + run_count) < 2 * run_count * batch_size
        use_quadratic = not must_read_rows and (is_small or is_cheaper)
        return StepSource.BATCH_QUADRATIC if use_quadratic else StepSource.BATCH_ROWS
    if config.quadratic is not None and not config.force_row_loop:
        return StepSource.QUADRATIC
    if must_read_rows:
        is_mean = config.cost.cost is None
        return StepSource.TILES if is_mean and batch_size > MAX_KERNEL_ROWS else StepSource.ROWS
    if config.optimizer is None:  # SGD does not amplify rounding in the Hessian's null space
        return StepSource.QUADRATIC if p <= MAX_ELEMENTWISE_PARAMETERS else StepSource.SUMMARY
    is_accurate = p <= MAX_KERNEL_PARAMETERS and _compute_condition(config) <= MAX_CONDITION[config.dtype]
    return StepSource.QUADRATIC if is_accurate else StepSource.SUMMARY


def _compute_condition(config: DescentConfig) -> float:
    """Return the condition number of the Hessian, after scaling its diagonal to ones."""
    X = config.least_squares.rows.X
    norms = np.linalg.norm(X, axis=0)
    eigenvalues = np.linalg.eigvalsh((unit := X / np.where(norms, norms, 1)).T @ unit)
    return float(eigenvalues[-1] / eigenvalues[0]) if eigenvalues[0] > 0 else math.inf


def find_fallback_reason(config: DescentConfig, workload: Workload, source: StepSource) -> str:
    """Return why these runs cannot use a GPU kernel, or an empty string if they can try."""
    if fallback_reason := config.devices.kernel_fallback_reason:
        return fallback_reason
    if len(config.start) > MAX_KERNEL_PARAMETERS:
        return f"a thread holds at most {MAX_KERNEL_PARAMETERS} parameters"
    if workload.optimizer.calls_objective:
        return "the optimizer evaluates the cost through value_fn or grad_fn"
    if config.cost.cost is not None and not source.is_quadratic:
        return "a cost of (theta, X, y) cannot be split by rows"
    if source is StepSource.BATCH_ROWS and workload.batch_size > MAX_KERNEL_ROWS:
        return f"a thread reads at most {MAX_KERNEL_ROWS} rows at each step"
    return ""


def make_plan(
    config: DescentConfig,
    workload: Workload,
    source: StepSource,
    uses_kernel: bool,
    previous: PlanRecord | None,
) -> Plan:
    """Size the blocks and the calls.

    `previous` is the plan with which these runs were first taken, among others. Keeping its block shape
    repeats their rounding, which an optimizer such as Adam amplifies until the paths differ.
    """
    tuning, p, steps = config.devices.tuning, len(config.start), int(workload.snapshot_steps[-1])
    shards_rows = (
        source is StepSource.TILES
        and not uses_kernel
        and workload.runs_per_seed < len(config.devices.devices)
    )
    if previous is not None and not tuning.static_loops:
        seed_count, run_count, shards_rows = previous.seed_count, previous.run_count, previous.shards_rows
    elif shards_rows:
        seed_count, run_count = 1, workload.runs_per_seed
    else:
        seed_count, run_count = _choose_block_shape(config, workload, source, uses_kernel)

    is_persistent = uses_kernel and source is not StepSource.TILES
    block_values = seed_count * run_count * p
    rows_read = p if source.is_quadratic or source is StepSource.SUMMARY else workload.batch_size
    max_steps = min(
        MAX_KERNEL_STEPS if is_persistent else tuning.call_steps,
        tuning.call_multiplications // (seed_count * run_count * rows_read * (p + 4)),
    )
    if source.is_batched:
        step_values = seed_count * max(workload.batch_size, p) * (p + 1)
        max_steps = min(max_steps, tuning.call_values // step_values)
    snapshot_count = min(max(MIN_SNAPSHOTS, tuning.snapshot_values // block_values), MAX_SNAPSHOTS)
    is_static = tuning.static_loops and not is_persistent
    if is_static and len(workload.snapshot_steps) > snapshot_count:
        max_steps = min(max_steps, snapshot_count)  # so that no chunk needs a second, mostly masked call
    # Equal chunks, so that the last one has little padding.
    chunk_steps = math.ceil(steps / math.ceil(steps / max(1, max_steps)))
    if tuning.static_loops:  # a GPU writes and transfers every snapshot, used or not
        needed = min(len(workload.snapshot_steps) + (chunk_steps < steps), chunk_steps)
        snapshot_count = min(snapshot_count, needed)

    unroll = tuning.unroll if is_static and source.is_quadratic else 1
    loop = Loop(workload.optimizer, config.cost, source, chunk_steps if is_static else None, unroll)
    if uses_kernel:
        loop = replace(loop, uses_kernel=True, mesh=config.devices.mesh)
    return Plan(loop, seed_count, run_count, chunk_steps, snapshot_count, shards_rows)


def _choose_block_shape(
    config: DescentConfig, workload: Workload, source: StepSource, uses_kernel: bool
) -> tuple[int, int]:
    devices, tuning, p = config.devices, config.devices.tuning, len(config.start)
    total_runs, thread_count = workload.seed_count * workload.runs_per_seed, devices.thread_count
    max_runs = tuning.tile_runs
    if source.is_quadratic or source is StepSource.SUMMARY:
        state_values = p + workload.optimizer.state_size
        max_runs = max(max_runs, _round_down_to_power_of_two(tuning.state_values // state_values))
        updated_values = total_runs * state_values * int(workload.snapshot_steps[-1])
        thread_count = min(thread_count, math.ceil(updated_values / tuning.thread_values))
    elif source is not StepSource.TILES and not uses_kernel:
        max_runs = min(max_runs, count_runs_on_whole_rows(config, workload.batch_size))
    max_runs = min(max_runs * len(devices.devices), math.ceil(total_runs / thread_count))
    run_count = compute_block_size(workload.runs_per_seed, max_runs, devices)
    if uses_kernel:
        run_count += -run_count % (KERNEL_LANES * len(devices.devices))
        max_runs = max(max_runs, tuning.state_values // (p + workload.optimizer.state_size))
    block_count = math.ceil(workload.seed_count / max(1, max_runs // run_count))
    return math.ceil(workload.seed_count / block_count), run_count


def count_tile_rows(config: DescentConfig, run_count: int) -> int:
    devices = config.devices
    return max(64, devices.tuning.tile_errors * len(devices.devices) // max(run_count, len(config.start)))


def count_runs_on_whole_rows(config: DescentConfig, row_count: int) -> int:
    """Return how many runs' errors on `row_count` rows a device holds: a power of two, which vectorises."""
    return _round_down_to_power_of_two(max(config.devices.tuning.untiled_errors // row_count, 4))


def _round_down_to_power_of_two(count: int) -> int:
    return 1 << max(count.bit_length() - 1, 0)
