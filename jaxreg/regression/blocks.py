"""Calls a compiled loop on blocks of runs and chunks of steps, on several threads."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched, chain, repeat
from typing import Any

import jax
import numpy as np

from jaxreg.core.loop import Snapshots, StepSource, init_runs, run_steps
from jaxreg.core.objectives import DesignRows, StepData, gather_batches
from jaxreg.core.optimizers import RATE
from jaxreg.regression.config import DescentConfig
from jaxreg.regression.history import Recording
from jaxreg.regression.plan import Plan, Workload, count_tile_rows
from jaxreg.regression.rows import iter_batch_indices

PREFETCHED_CHUNKS = 4  # of mini-batches, at most


@dataclass
class Block:
    """A matrix of runs, padded with copies to the plan's shape, and its state on the devices."""

    run_count: int  # without the padding
    indices: Any  # of the real runs, in the workload's settings
    positions: Any  # of the real runs, in the flattened matrix
    hyperparameters: dict[str, Any]
    state: Any = None


class BlockRunner:
    """Takes the steps of `workload` as `plan` says."""

    def __init__(self, config: DescentConfig, workload: Workload, plan: Plan) -> None:
        self.config, self.workload, self.plan = config, workload, plan
        self._rows, least_squares = config.open_rows(), config.least_squares
        self.ridge = None if plan.loop.source.includes_penalty else self._cast(least_squares.ridge)
        self._summary = None if config.cost.is_custom else least_squares.rows
        self.seed_groups = list(batched(workload.runs_by_seed, plan.seed_count, strict=False))

    def _cast(self, tree: Any) -> Any:
        """Convert the floats in `tree` to the precision of the steps."""
        return jax.tree.map(
            lambda values: (
                values.astype(self.config.dtype, copy=False) if values.dtype.kind == "f" else values
            ),
            tree,
        )

    def run(self, recording: Recording, pool: Executor, count_steps: Callable[[int], None]) -> None:
        """Fill in this workload's part of `recording`. `count_steps` receives each call's runs x steps."""
        run_seeds = partial(self._run_seeds, recording, count_steps)
        if len(self.seed_groups) > 1 and self.config.devices.thread_count > 1:
            self._data  # noqa: B018  # reads the rows once, before the threads start
            list(pool.map(partial(run_seeds, None), self.seed_groups))
        else:
            for runs_by_seed in self.seed_groups:
                run_seeds(pool, runs_by_seed)

    def _run_seeds(
        self,
        recording: Recording,
        count_steps: Callable[[int], None],
        pool: Executor | None,
        runs_by_seed: tuple[Any, ...],
    ) -> None:
        """Run all the blocks that share these seeds' mini-batches, a chunk of steps at a time."""
        blocks, snapshot_steps = self.make_blocks(runs_by_seed), self.workload.snapshot_steps

        def run_chunk(start: int, data: StepData, block: Block) -> None:
            stop = min(start + self.plan.chunk_steps, int(snapshot_steps[-1]))
            first, last = np.searchsorted(snapshot_steps, [start + 1, stop + 1]).tolist()
            boundaries = np.union1d([start, stop], snapshot_steps[first:last]) - start
            for offset in range(0, len(boundaries) - 1, self.plan.snapshot_count):
                part = boundaries[offset : offset + self.plan.snapshot_count + 1]
                snapshots = self.call_loop(block, data, part)
                if count := min(len(part) - 1, last - first - offset):
                    point = 1 + first + offset  # the recording's first point is the start
                    recording.write(slice(point, point + count), block.indices, block.positions, *snapshots)
                count_steps(int(part[-1] - part[0]) * block.run_count)

        is_parallel = len(blocks) > 1 and self.config.devices.thread_count > 1
        map_blocks: Any = pool.map if pool is not None and is_parallel else map
        starts = range(0, int(snapshot_steps[-1]), self.plan.chunk_steps)
        for start, data in zip(starts, self.stream_data(runs_by_seed, pool), strict=False):
            list(map_blocks(partial(run_chunk, start, data), blocks))

    def make_blocks(self, runs_by_seed: tuple[Any, ...]) -> list[Block]:
        plan, width = self.plan, len(runs_by_seed[-1])
        matrix = np.full((plan.seed_count, width + -width % plan.run_count), -1)
        for row, runs in zip(matrix, runs_by_seed, strict=False):
            row[: len(runs)] = runs
        arguments, blocks = self.workload.settings.optimizer_arguments, []
        names = {RATE, *plan.loop.optimizer.names}  # the rate gives the block its shape, even as a constant
        for start in range(0, width, plan.run_count):
            indices = matrix[:, start : start + plan.run_count]
            positions = np.flatnonzero(indices >= 0)
            hyperparameters = {name: arguments[name][indices] for name in names}
            blocks.append(
                Block(
                    len(positions),
                    _convert_to_slice(indices.ravel()[positions]),
                    _convert_to_slice(positions),
                    self._cast(hyperparameters),
                )
            )
        return blocks

    def call_loop(self, block: Block, data: StepData, boundaries: Any) -> Snapshots:
        """Advance `block` from the first of `boundaries` to the last, and wait for the result."""
        devices, loop = self.config.devices, self.plan.loop
        padded = np.full(self.plan.snapshot_count + 1, boundaries[-1], np.int32)
        padded[: len(boundaries)] = boundaries
        with devices.use_float64():
            if block.state is None:
                axis = None if self.plan.shards_rows else 1
                block.hyperparameters = devices.shard(block.hyperparameters, axis)
                block.state = init_runs(loop, block.hyperparameters, self._cast(self.config.start))
            block.state, snapshots = run_steps(
                loop, block.hyperparameters, block.state, data, padded, self.ridge, self._summary
            )
        # Waiting keeps the queue empty, so that Ctrl-C is prompt.
        return Snapshots(*jax.block_until_ready(snapshots))

    @cached_property
    def _data(self) -> Any:
        """What every step reads, or with mini-batches the rows [X y] that they are drawn from."""
        config, loop = self.config, self.plan.loop
        with config.devices.use_float64():
            if loop.source.is_batched:
                return self._rows.augmented_matrix
            if loop.source is StepSource.QUADRATIC:
                return config.quadratic or DesignRows(*config.least_squares.rows)
            if loop.source is StepSource.SUMMARY:
                return self._cast(DesignRows(*config.least_squares.rows))
            if loop.source is StepSource.ROWS or loop.uses_kernel:
                return self._cast(DesignRows(*self._rows.untiled))
            tile_rows = count_tile_rows(config, self.plan.run_count)
            return self._cast(self._rows.make_tiles(tile_rows, self.plan.shards_rows))

    def stream_data(self, runs_by_seed: tuple[Any, ...], pool: Executor | None) -> Iterator[StepData]:
        """Yield what each chunk of steps reads. With a `pool`, mini-batches are gathered there in advance."""
        plan, workload, devices = self.plan, self.workload, self.config.devices
        if not plan.loop.source.is_batched:
            yield from repeat(self._data)

        def gather_chunk(indices: Any) -> Any:
            with devices.use_float64():
                as_quadratics = plan.loop.source.is_quadratic
                return gather_batches(self._data, indices, as_quadratics, self.config.dtype)

        seeds = [int(workload.settings.seed[runs[0]]) for runs in runs_by_seed]
        shape = plan.chunk_steps, plan.seed_count, workload.batch_size
        chunks = iter_batch_indices(self.config.data.rows, seeds, shape, int(workload.snapshot_steps[-1]))
        if pool is None or devices.thread_count == 1:
            yield from map(gather_chunk, chunks)
            return
        pending: deque[Future[Any]] = deque()
        first_chunk = pool.submit(next, chunks)
        self._data  # noqa: B018  # reads the rows while the first chunk is shuffled
        for indices in chain([first_chunk.result()], chunks):
            pending.append(pool.submit(lambda indices: jax.block_until_ready(gather_chunk(indices)), indices))
            if len(pending) > min(devices.thread_count, PREFETCHED_CHUNKS):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _convert_to_slice(indices: Any) -> Any:
    """Convert consecutive ascending `indices` to a slice, which NumPy copies much faster."""
    return slice(indices[0], indices[-1] + 1) if (np.diff(indices) == 1).all() else indices
