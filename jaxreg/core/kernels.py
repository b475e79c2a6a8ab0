"""Pallas kernels for NVIDIA GPUs: a whole descent, a loss's gradient over many rows, and a Gram matrix.

XLA launches several kernels for each step of a loop, at some microseconds each however small the step is.
In a descent here, a thread owns one run and keeps its theta and optimizer state in registers. The step
is the function that the XLA loop takes, with optax's own update, in the form that `ScalarProgram` gives it.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from jaxreg.core.least_squares import Ridge
from jaxreg.core.objectives import CostFunction, DesignRows, KnownGradient, Quadratic
from jaxreg.core.scalarize import ScalarProgram
from jaxreg.core.step import RunState, get_evaluation_point
from jaxreg.core.tuning import KERNEL_LANES

RESIDENT_BLOCKS = 1024  # thread blocks that fill a large card several times
VALUES_IN_FLIGHT = 2**19  # that the threads load at once: enough to hide the latency of the memory
MIN_RANGE_ROWS = 32  # rows of one thread block, so that its partial sums are a small part of the traffic


def _launch(body: Callable[..., None], outputs: Any, grid: tuple[int, int], *inputs: Any) -> Any:
    """Run `body(row, lanes, *input_refs, output_refs)` in a thread block for each cell of `grid`.

    `row` is the block's index on the first axis, and `lanes` is its slice of the runs.
    """
    leaves, structure = jax.tree.flatten((*inputs, outputs))
    input_count = len(jax.tree.leaves(inputs))

    def run_block(*refs: Any) -> None:
        lanes = pl.ds(jax.lax.axis_index("lanes") * KERNEL_LANES, KERNEL_LANES)
        body(jax.lax.axis_index("row"), lanes, *jax.tree.unflatten(structure, refs))

    results = plgpu.kernel(
        run_block,
        out_type=tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves[input_count:]),
        grid=grid,
        grid_names=("row", "lanes"),
        compiler_params=plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Lane),
    )(*leaves[:input_count])
    return jax.tree.unflatten(jax.tree.structure(outputs), results)


def _to_lanes(value: Any) -> Array:
    """Give each thread its own copy, in the register layout that a loop's carry must keep."""
    layout = plgpu.Layout.WG_STRIDED((KERNEL_LANES,), vec_size=1)
    return jnp.asarray(plgpu.layout_cast(jnp.broadcast_to(value, (KERNEL_LANES,)), layout))


def _list_elements(refs: Any, before: tuple[Any, ...] = (), after: tuple[Any, ...] = ()) -> list[Any]:
    """Return (ref, index) for each scalar of each ref, between the indices `before` and `after`."""
    return [
        (ref, (*before, *index, *after))
        for ref in jax.tree.leaves(refs)
        for index in np.ndindex(ref.shape[len(before) : len(ref.shape) - len(after)])
    ]


def _load(elements: Sequence[Any]) -> list[Any]:
    return [ref[index] for ref, index in elements]


def _store(elements: Sequence[Any], values: Sequence[Any]) -> None:
    for (ref, index), value in zip(elements, values, strict=True):
        ref[index] = _to_lanes(value)


def _evaluate(program: ScalarProgram, values: Sequence[Any], elements: Sequence[Any] = ()) -> list[Any]:
    """Run `program` on the scalars `values` followed by `elements`, which are loaded only where needed."""

    def read_input(position: int) -> Any:
        return values[position] if position < len(values) else _load([elements[position - len(values)]])[0]

    return program(read_input)


def _strip_axes(tree: Any, start: int = 0, stop: int | None = None) -> Any:
    return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[start:stop], leaf.dtype), tree)


def _scalarize_row(function: CostFunction, theta: Any, rows: Any) -> ScalarProgram:
    """Return the cost and its gradient on one of `rows`, from the scalars of theta and of that row."""

    def differentiate(theta: Array, row: DesignRows) -> Any:
        return jax.value_and_grad(function.make_objective(DesignRows(row.X[None], row.y[None])))(theta)

    return ScalarProgram(differentiate, theta, _strip_axes(rows, rows.y.ndim))


def _sum_rows(
    program: ScalarProgram, theta: Sequence[Any], rows: Any, prefix: tuple[Any, ...], start: Any, stop: Any
) -> list[Any]:
    """Return the sums of the cost and of each partial over `rows[prefix][start:stop]`."""

    def add_row(row: Array, totals: list[Any]) -> list[Any]:
        terms = _evaluate(program, theta, _list_elements(rows, (*prefix, row)))
        return [total + term for total, term in zip(totals, terms, strict=True)]

    zeros = [_to_lanes(jnp.zeros((), theta[0].dtype))] * (len(theta) + 1)
    return list(jax.lax.fori_loop(jnp.int32(start), jnp.int32(stop), add_row, zeros))


def run_persistent_loop(
    take_step: Callable[..., RunState],
    function: CostFunction,
    hyperparameters: dict[str, Array],
    runs: RunState,
    data: Any,
    is_batched: bool,
    boundaries: Array,
    ridge: Ridge | None,
) -> tuple[RunState, Array]:
    """Take all the steps of `loop.run_steps` in one kernel, and return the state and theta's snapshots.

    Raises:
        UnsupportedOperationError: The optimizer or the loss has no scalar form.
    """
    seed_count, parameter_count, run_count = runs.theta.shape
    one_run, reads_rows = _strip_axes(runs, 1, -1), isinstance(data, DesignRows)
    if reads_rows:
        row_program, row_count = _scalarize_row(function, one_run.theta, data), data.y.shape[-1]
        step_data: Any = KnownGradient(_strip_axes(one_run.theta, 1), one_run.theta)
    else:
        step_data = _strip_axes(data, -2)

    def step(hyperparameters: dict[str, Array], run: RunState, data: Any, ridge: Ridge | None) -> RunState:
        if reads_rows:
            data = KnownGradient(data.value * (1 / row_count), data.gradient * (1 / row_count))
        else:  # the matrix is symmetric, so half of the loads are enough
            data = Quadratic(jnp.triu(data.matrix) + jnp.triu(data.matrix, 1).T)
        return take_step(hyperparameters, run, data, ridge)

    step_program = ScalarProgram(step, _strip_axes(hyperparameters, 2), one_run, step_data, ridge)
    theta_program = ScalarProgram(get_evaluation_point, one_run)

    def run_block(seed: Array, lanes: Any, *refs: Any) -> None:
        hyperparameters, runs, data, boundaries, ridge, (final_runs, snapshots) = refs
        hyperparameter_values = _load(_list_elements(hyperparameters, (seed,), (lanes,)))
        ridge_elements = _list_elements(ridge, after=(0,))

        def run_step(index: Array, state: list[Any]) -> list[Any]:
            prefix = (index, seed) if is_batched else ()
            if reads_rows:
                sums = _sum_rows(row_program, state[:parameter_count], data, prefix, 0, row_count)
                state = _evaluate(step_program, [*hyperparameter_values, *state, *sums], ridge_elements)
            else:
                state = _evaluate(
                    step_program,
                    [*hyperparameter_values, *state],
                    _list_elements(data, prefix) + ridge_elements,
                )
            return list(map(_to_lanes, state))

        def run_segment(slot: Array, state: list[Any]) -> list[Any]:
            state = jax.lax.fori_loop(boundaries[slot], boundaries[slot + 1], run_step, state)
            _store(_list_elements(snapshots, (slot, seed), (lanes,)), _evaluate(theta_program, state))
            return state

        state = list(map(_to_lanes, _load(_list_elements(runs, (seed,), (lanes,)))))
        state = jax.lax.fori_loop(jnp.int32(0), jnp.int32(snapshots.shape[0]), run_segment, state)
        _store(_list_elements(final_runs, (seed,), (lanes,)), state)

    outputs = runs, jax.ShapeDtypeStruct((len(boundaries) - 1, *runs.theta.shape), runs.theta.dtype)
    inputs = hyperparameters, runs, data, boundaries, jax.tree.map(partial(jnp.expand_dims, axis=-1), ridge)
    final_runs, snapshots = _launch(run_block, outputs, (seed_count, run_count // KERNEL_LANES), *inputs)
    return final_runs, snapshots


def differentiate_rows(function: CostFunction, theta: Array, rows: Any) -> KnownGradient:
    """Return the mean loss (runs,) and its gradient (p, runs) at theta (p, runs).

    A thread takes one run and a range of the rows, so the only temporary is one partial sum per range.
    """
    row_count, lane_blocks = len(rows.y), theta.shape[1] // KERNEL_LANES
    range_size = max(MIN_RANGE_ROWS, math.ceil(row_count * lane_blocks / RESIDENT_BLOCKS))
    range_count = math.ceil(row_count / range_size)
    program = _scalarize_row(function, _strip_axes(theta, 0, 1), rows)

    def run_block(range_index: Array, lanes: Any, theta: Any, rows: Any, sums: Any) -> None:
        start, parameters = range_index * range_size, _load(_list_elements(theta, after=(lanes,)))
        totals = _sum_rows(program, parameters, rows, (), start, jnp.minimum(start + range_size, row_count))
        _store(_list_elements(sums, (range_index,), (lanes,)), totals)

    sums = jax.ShapeDtypeStruct((range_count, len(theta) + 1, theta.shape[1]), theta.dtype)
    means = _launch(run_block, sums, (range_count, lane_blocks), theta, rows).sum(axis=0) / row_count
    return KnownGradient(means[0], means[1:])


def sum_outer_products(transform: Callable[..., Array], rows: Any, constants: Any) -> Array:
    """Return AᵀA for A = `transform(*rows, constants)`, which must act on each row separately.

    A thread reads rows at a fixed stride, and keeps its sum of each product of two columns in a register.
    """
    row_count, width = len(rows[0]), jax.eval_shape(transform, *rows, constants).shape[1]
    window_count, upper = row_count // KERNEL_LANES, np.triu_indices(width)
    block_count = min(window_count, math.ceil(VALUES_IN_FLIGHT / (KERNEL_LANES * width)))

    def multiply_columns(is_counted: Array, row: Any, constants: Any) -> list[Array]:
        values = jnp.unstack(transform(*jax.tree.map(lambda leaf: leaf[None], row), constants)[0])
        return [values[i] * values[j] * is_counted for i, j in zip(*upper, strict=True)]

    # The last rows fill no window, so the first block reads a window that ends with them, under a mask.
    masks = np.zeros((2, KERNEL_LANES))
    masks[0, KERNEL_LANES - row_count % KERNEL_LANES :] = 1
    program = ScalarProgram(multiply_columns, masks[0, 0], _strip_axes(rows, 1), constants)

    def run_block(block: Array, lanes: Any, rows: Any, constants: Any, masks: Any, sums: Any) -> None:
        def multiply_window(start: Any, mask: Any) -> list[Any]:
            return _evaluate(
                program,
                [mask],
                _list_elements(rows, (pl.ds(start, KERNEL_LANES),)) + _list_elements(constants),
            )

        def add_window(index: Array, totals: list[Any]) -> list[Any]:
            terms = multiply_window((index * block_count + block) * KERNEL_LANES, np.float64(1))
            return [total + term for total, term in zip(totals, terms, strict=True)]

        totals = multiply_window(row_count - KERNEL_LANES, masks[jnp.minimum(block, 1), lanes])
        block_window_count = jax.lax.div(window_count - 1 - block, jnp.int32(block_count)) + 1
        totals = jax.lax.fori_loop(jnp.int32(0), block_window_count, add_window, list(map(_to_lanes, totals)))
        _store(_list_elements(sums, (block,), (lanes,)), totals)

    sums = jax.ShapeDtypeStruct((block_count, len(upper[0]), KERNEL_LANES), np.float64)
    totals = _launch(run_block, sums, (block_count, 1), rows, constants, masks).sum(axis=(0, 2))
    positions = np.empty((width, width), int)
    positions[upper] = positions.T[upper] = np.arange(len(upper[0]))
    return jnp.asarray(totals[positions])


def map_scalars(function: Callable[..., Any], *vectors: Array) -> list[Array]:
    """Apply `function`, from scalars to a list of scalars, to vectors (KERNEL_LANES,) in a kernel."""
    program = ScalarProgram(function, *_strip_axes(vectors, 1))

    def run_block(_: Array, lanes: Any, vectors: Any, outputs: Any) -> None:
        _store(
            _list_elements(outputs, after=(lanes,)),
            _evaluate(program, [], _list_elements(vectors, after=(lanes,))),
        )

    return list(_launch(run_block, jax.eval_shape(jax.vmap(function), *vectors), (1, 1), vectors))
