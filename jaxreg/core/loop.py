"""The compiled loop: one run's step, vectorised over a block of runs and repeated.

A block is a matrix of runs, (seeds, runs per seed). Runs with one seed share their mini-batches. The loop is
outside the `vmap`, because `vmap` of a loop would put the runs on the first axis of the carried arrays,
where elementwise work on a few parameters does not vectorise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array
from jax.experimental.layout import Layout, with_layout_constraint

from jaxreg.core.least_squares import Ridge, SummaryRows
from jaxreg.core.objectives import (
    CostFunction,
    DesignRows,
    KnownGradient,
    Quadratic,
    StepData,
    compute_cost_by_row,
)
from jaxreg.core.optimizers import TracedOptimizer
from jaxreg.core.step import RunState, get_evaluation_point, take_step
lazy from jaxreg.core import kernels


class StepSource(Enum):
    """What a step reads."""

    QUADRATIC = auto()  # the Hessian and the gradient at zero, computed once
    SUMMARY = auto()  # the summary's triangle, where the Hessian would lose digits
    TILES = auto()  # every row, a tile at a time
    ROWS = auto()  # every row at once
    BATCH_QUADRATIC = auto()  # the quadratic of a mini-batch, computed once for all the runs
    BATCH_ROWS = auto()  # the rows of a mini-batch

    @property
    def is_batched(self) -> bool:
        return self in (StepSource.BATCH_QUADRATIC, StepSource.BATCH_ROWS)

    @property
    def includes_penalty(self) -> bool:
        return self in (StepSource.QUADRATIC, StepSource.SUMMARY)

    @property
    def is_quadratic(self) -> bool:
        return self in (StepSource.QUADRATIC, StepSource.BATCH_QUADRATIC)


@dataclass(frozen=True)
class Loop:
    """What a loop is compiled for."""

    optimizer: TracedOptimizer
    cost: CostFunction
    source: StepSource
    # The iterations of a loop that must not wait for the host between steps. None for a traced count.
    static_length: int | None = None
    unroll: int = 1
    uses_kernel: bool = False
    mesh: Any = None  # of several devices. XLA cannot partition a kernel, so each device launches its own.

    @property
    def run_axis(self) -> int:
        """The axis of one seed's runs in the state: last for elementwise work, and first for products."""
        return -1 if self.source.is_quadratic or self.uses_kernel else 0

    @property
    def state_axes(self) -> Any:
        """The `vmap` axes of a `RunState`. A kernel's thread holds all of its own state."""
        if self.uses_kernel:
            return self.run_axis
        return RunState(self.run_axis, self.optimizer.get_state_axes(self.run_axis))

    def take_step(
        self, hyperparameters: dict[str, Array], run: RunState, data: StepData, ridge: Ridge | None
    ) -> RunState:
        """Take one step of one run. Every path below computes this function."""
        return take_step(self.optimizer.build(hyperparameters), self.cost.make_objective(data, ridge), run)


class Snapshots(NamedTuple):
    theta: Array  # (snapshots, seeds, p, runs)
    cost: Array | None  # (snapshots, seeds, runs)


# Keeping `hyperparameters` commits the result to their devices, or `run_steps` would compile a second time.
@jax.jit(static_argnames="loop", keep_unused=True)
def init_runs(loop: Loop, hyperparameters: dict[str, Array], start: Array) -> RunState:
    """Return each run's state before the first step. Each hyperparameter is (seeds, runs)."""
    init_run = partial(loop.optimizer.init_run, theta=start)
    runs: RunState = jax.vmap(jax.vmap(init_run, out_axes=loop.state_axes))(hyperparameters)
    return runs


@jax.jit(static_argnames="loop")
def run_steps(
    loop: Loop,
    hyperparameters: dict[str, Array],
    runs: RunState,
    data: StepData,
    boundaries: Array,
    ridge: Ridge | None,
    summary: SummaryRows | None,
) -> tuple[RunState, Snapshots]:
    """Take the steps from `boundaries[0]` to `boundaries[-1]`, with a snapshot at each later boundary.

    Args:
        boundaries: Increasing step indices, padded with copies of the last. Snapshots at the padding are
            undefined.
        data: With mini-batches, it has two leading axes: the step index and the seed. For the source
            `QUADRATIC`, it can be the summary's rows.
        ridge: A penalty that `data` does not include.
        summary: The rows on which to compute each snapshot's cost, in float64.
    """
    arguments = hyperparameters, runs, data, boundaries, ridge, summary
    if loop.mesh is None:
        return _run_steps(loop, *arguments)

    def shard_last_axis(ndim: int) -> Any:
        return jax.P(*[None] * (ndim - 1), *loop.mesh.axis_names)

    run_specs = jax.tree.map(lambda leaf: shard_last_axis(leaf.ndim), runs)
    snapshot_specs = Snapshots(shard_last_axis(4), None if summary is None else shard_last_axis(3))
    runs, snapshots = jax.shard_map(
        partial(_run_steps, loop),
        mesh=loop.mesh,
        in_specs=(shard_last_axis(2), run_specs, *[jax.P()] * 4),
        out_specs=(run_specs, snapshot_specs),
        check_vma=False,
    )(*arguments)
    return runs, snapshots


def _run_steps(
    loop: Loop,
    hyperparameters: dict[str, Array],
    runs: RunState,
    data: StepData,
    boundaries: Array,
    ridge: Ridge | None,
    summary: SummaryRows | None,
) -> tuple[RunState, Snapshots]:
    def add_cost(theta: Array) -> Snapshots:
        if summary is None:
            return Snapshots(theta, None)
        compute_cost = jax.vmap(partial(compute_cost_by_row, X=summary.X, y=summary.y), 1)
        return Snapshots(theta, jnp.vectorize(compute_cost, signature="(p,r)->(r)")(theta.astype(float)))

    if loop.source is StepSource.QUADRATIC:
        quadratic = Quadratic.from_rows(jnp.column_stack(data[:2])) if isinstance(data, DesignRows) else data
        data = Quadratic(quadratic[0].astype(runs.theta.dtype))
    if loop.uses_kernel and loop.source is not StepSource.TILES:
        is_batched = loop.source.is_batched
        arguments = loop.take_step, loop.cost, hyperparameters, runs, data, is_batched, boundaries, ridge
        runs, theta = kernels.run_persistent_loop(*arguments)
        return runs, add_cost(theta)

    def step_block(index: Array, runs: RunState) -> Any:
        if loop.source.is_batched:
            batches = jax.tree.map(lambda batches: batches[index], data)
            runs = _map_seeds(partial(_step_runs, loop, ridge=ridge), hyperparameters, runs, batches)
        else:
            runs = _map_seeds(partial(_step_runs, loop, data=data, ridge=ridge), hyperparameters, runs)
        return _keep_row_major(runs) if loop.source.is_quadratic else runs

    get_theta = partial(_map_seeds, jax.vmap(get_evaluation_point, (loop.state_axes,), -1))
    if loop.static_length is None:
        return _run_segments(step_block, lambda runs: add_cost(get_theta(runs)), runs, boundaries)
    runs, theta = _run_masked_steps(loop, step_block, get_theta, runs, boundaries)
    return runs, add_cost(theta)


def _step_runs(
    loop: Loop, hyperparameters: dict[str, Array], runs: RunState, data: StepData, ridge: Ridge | None
) -> RunState:
    """Take one step of all the runs that read `data`."""
    if loop.uses_kernel:
        data = kernels.differentiate_rows(loop.cost, runs.theta, data)
    elif loop.source.is_quadratic and loop.optimizer.state_size and not loop.optimizer.calls_objective:
        # The barrier makes XLA write the gradient out, and not recompute it for each leaf of the state.
        value, gradient = jax.vmap(jax.value_and_grad(loop.cost.make_objective(data)), -1, -1)(runs.theta)
        data = KnownGradient(value, jax.lax.optimization_barrier(_keep_row_major(gradient)))
    axes = 0, loop.state_axes, -1 if isinstance(data, KnownGradient) else None, None
    return RunState(*jax.vmap(loop.take_step, axes, loop.state_axes)(hyperparameters, runs, data, ridge))


def _map_seeds(function: Callable[..., Any], *arguments: Any) -> Any:
    """Map `function` over the first axis. One seed skips `vmap`, under which matrix products are slower."""
    if len(jax.tree.leaves(arguments)[0]) > 1:
        return jax.vmap(function)(*arguments)
    result = function(*jax.tree.map(lambda leaf: jax.lax.squeeze(leaf, [0]), arguments))
    return jax.tree.map(lambda leaf: jax.lax.expand_dims(leaf, [0]), result)


def _keep_row_major[T](tree: T) -> T:
    """Stop XLA from absorbing the transposes that `vmap` inserts into the layout, which undoes `run_axis`."""

    def constrain(leaf: Array) -> Any:
        is_float = jnp.issubdtype(leaf.dtype, jnp.floating)  # a PRNG key has a hidden axis
        return with_layout_constraint(leaf, Layout(tuple(range(leaf.ndim)))) if is_float else leaf

    return cast(T, jax.tree.map(constrain, tree))


def _allocate_snapshots(take_snapshot: Callable[[RunState], Any], runs: RunState, count: int) -> Any:
    shapes = jax.eval_shape(take_snapshot, runs)
    return jax.tree.map(lambda shape: jnp.empty((count, *shape.shape), shape.dtype), shapes)


def _run_segments(
    step: Callable[[Array, RunState], RunState],
    take_snapshot: Callable[[RunState], Any],
    runs: RunState,
    boundaries: Array,
) -> tuple[RunState, Any]:
    """Loop over the steps between each pair of boundaries. Any step count reuses the compilation."""

    def run_segment(index: Array, carry: Any) -> Any:
        runs = jax.lax.fori_loop(boundaries[index], boundaries[index + 1], step, carry[0])
        write = partial(jax.lax.dynamic_update_index_in_dim, index=index, axis=0)
        return runs, jax.tree.map(write, carry[1], take_snapshot(runs))

    snapshots = _allocate_snapshots(take_snapshot, runs, len(boundaries) - 1)
    runs, snapshots = jax.lax.fori_loop(0, jnp.argmax(boundaries), run_segment, (runs, snapshots))
    return runs, snapshots


def _run_masked_steps(
    loop: Loop,
    step: Callable[[Array, RunState], RunState],
    take_snapshot: Callable[[RunState], Array],
    runs: RunState,
    boundaries: Array,
) -> tuple[RunState, Array]:
    """Loop `loop.static_length` times, and discard the steps outside the boundaries."""

    def run_step(carry: Any, position: tuple[Array, Array]) -> Any:
        (runs, snapshots), (index, slot) = carry, position
        is_active = (boundaries[0] <= index) & (index < boundaries[-1])
        runs = jax.tree.map(partial(jnp.where, is_active), step(index, runs), runs)
        # Each step overwrites the slot of the next boundary, so the step that reaches it writes last.
        return (runs, jax.lax.dynamic_update_index_in_dim(snapshots, take_snapshot(runs), slot, 0)), None

    indices = jnp.arange(loop.static_length or 0)
    slots = jnp.sum(boundaries[1:-1] <= indices[:, None], axis=1)
    snapshots = _allocate_snapshots(take_snapshot, runs, len(boundaries) - 1)
    (runs, snapshots), _ = jax.lax.scan(run_step, (runs, snapshots), (indices, slots), unroll=loop.unroll)
    return runs, snapshots
