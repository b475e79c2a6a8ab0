"""Takes the steps of a set of runs: groups them by compiled loop, and gives each group a plan."""

from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event, Lock
from typing import Any

import numpy as np
import optax

from jaxreg.core.optimizers import trace_optimizer
from jaxreg.errors import warn_of_kernel_fault
from jaxreg.progress import progress
from jaxreg.regression.blocks import BlockRunner
from jaxreg.regression.config import DescentConfig
from jaxreg.regression.history import Recording
from jaxreg.regression.kernel_check import check_kernel
from jaxreg.regression.plan import PlanRecord, Workload, choose_source, find_fallback_reason, make_plan
from jaxreg.regression.settings import RunSettings, group_indices

type Plans = Mapping[
    tuple[Any, ...], PlanRecord
]  # by the batch size and the hyperparameters that are constants


def run_workloads(
    config: DescentConfig, settings: RunSettings, recording: Recording, previous: Plans
) -> Plans:
    """Take every run to the last step of `recording`, fill that in, and return the plans that were used.

    `previous` has the plans with which these runs were first taken, if this call repeats them.
    """
    plans: dict[tuple[Any, ...], PlanRecord] = {}
    if not (steps := int(recording.steps[-1])):
        return plans
    completed, lock, is_cancelled = 0, Lock(), Event()
    with (
        progress("Descending", len(settings) * steps) as report,
        ThreadPoolExecutor(config.devices.thread_count) as pool,
    ):

        def count_steps(step_count: int) -> None:
            nonlocal completed
            if is_cancelled.is_set():
                raise CancelledError
            with lock:
                report(completed := completed + step_count)

        try:
            for key, workload in _group_runs(config, settings, recording):
                runner, fallback_reason = _choose_runner(config, workload, previous.get(key))
                runner.run(recording, pool, count_steps)
                plan = runner.plan
                plans[key] = PlanRecord(
                    plan.loop.source, plan.seed_count, plan.run_count, plan.shards_rows, fallback_reason
                )
        finally:  # after Ctrl-C, the other threads stop at the end of their current call
            is_cancelled.set()
    return plans


def _group_runs(
    config: DescentConfig, settings: RunSettings, recording: Recording
) -> Iterator[tuple[tuple[Any, ...], Workload]]:
    """Yield the key and the workload of each group of runs that can share a compiled loop."""
    arguments = settings.optimizer_arguments
    constant_names = () if config.optimizer is None else config.optimizer.constant_names
    keys = [settings.batch_size, *(arguments[name] for name in constant_names)]
    snapshot_steps = recording.steps[1:].astype(np.int64)
    for runs in group_indices(keys, len(settings)):
        key = tuple(values[runs[0]].item() for values in keys)
        if config.optimizer is None:
            with config.devices.use_float64():
                optimizer = trace_optimizer(optax.sgd, tuple(arguments), (), len(config.start), config.dtype)
        else:
            optimizer = config.optimizer.variants[key[1:]]
        seeds = [settings.seed[runs]] if key[0] < config.data.rows else []
        runs_by_seed = sorted((runs[indices] for indices in group_indices(seeds, len(runs))), key=len)
        yield key, Workload(optimizer, key[0], settings, runs_by_seed, snapshot_steps)


def _choose_runner(
    config: DescentConfig, workload: Workload, previous: PlanRecord | None
) -> tuple[BlockRunner, str]:
    """Return a runner with a GPU kernel if a correct one exists, or else the XLA loop and why."""
    source = choose_source(config, workload) if previous is None else previous.source
    fallback_reason = (
        find_fallback_reason(config, workload, source) if previous is None else previous.fallback_reason
    )
    if not fallback_reason:
        runner = BlockRunner(config, workload, make_plan(config, workload, source, True, previous))
        fallback_reason, is_kernel_error = check_kernel(runner)
        if not fallback_reason:
            return runner, ""
        if is_kernel_error:
            warn_of_kernel_fault(fallback_reason)
    plan = make_plan(config, workload, source, False, previous)
    return BlockRunner(config, workload, plan), fallback_reason
