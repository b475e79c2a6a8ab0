"""The benchmarks that take their steps one at a time, with 8 features."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
import optax

import jaxreg
from benchmarks import peers
from benchmarks.cases import our_sweep, stable_rates, sweeper
from benchmarks.libraries import ours, plain_jax, regression
from benchmarks.race import Contestant, Race, Settings, race

RUN_COUNT = 256
ROW_COUNT = 100_000
ADAM_TOLERANCE = 2e-3


def _make_problem(settings: Settings, run_count: int = RUN_COUNT, m: int = ROW_COUNT) -> tuple[Any, Any, str]:
    inputs = regression(settings.size(m), 8)
    return inputs, stable_rates(inputs, run_count), f"on {len(inputs[1]):,} x 8"


def _take_slowest_runs(theta: Any) -> Any:
    """Near the optimum, Adam amplifies rounding to the size of its rate, so only small rates are compared."""
    return theta[: len(theta) // 8]


def optimisers(settings: Settings) -> Iterator[Race]:
    (inputs, _, size), plain = _make_problem(settings), plain_jax(settings.device)
    on_gram = partial(peers.optax_gram_loop, optimizer=optax.adam)
    sizes = [(256, 200), (4096, 1000)]
    if settings.device == "gpu":
        sizes = [(run_count, steps) for run_count in (256, 65_536) for steps in (1000, 10_000)]
    for run_count, steps in sizes:
        rates, steps = np.geomspace(1e-4, 0.1, run_count), settings.size(steps)
        contestants = [
            ours(our_sweep(rates, steps, settings, optimizer=optax.adam), settings),
            sweeper(plain, "jit(vmap(scan)) on the Gram matrix", on_gram, rates, steps, note="theta only"),
        ]
        contestants = [replace(each, answer=_take_slowest_runs) for each in contestants]
        title = f"Adam: {run_count:,} rates x {steps:,} steps {size}"
        yield race(title, inputs, contestants, settings, ADAM_TOLERANCE)


def grids(settings: Settings) -> Iterator[Race]:
    """A grid that is run once, so every call traces and compiles."""
    (inputs, _, size), plain, steps = _make_problem(settings), plain_jax(settings.device), 1000
    rates, grid = np.geomspace(1e-3, 0.1, 8), {"weight_decay": [0.0, 0.01, 0.1], "b2": [0.9, 0.999]}

    def sweep_grid(data: jaxreg.Dataset) -> Any:
        optimizer = partial(optax.adamw)  # jaxreg keeps the traces of optax's own functions
        options: Any = {"optimizer": optimizer, "hyperparameters": grid, "device": settings.device}
        return jaxreg.sweep(data, rates, steps, product=True, **options).theta.reshape(48, -1)

    def run_uncached(run: Any, *inputs: Any) -> Any:
        jax.clear_caches()
        return run(*inputs)

    columns = [values.ravel() for values in np.meshgrid(rates, *grid.values(), indexing="ij")]

    def make_adamw(settings: Any) -> Any:
        return optax.adamw(settings[0], weight_decay=settings[1], b2=settings[2])

    on_gram = partial(peers.optax_gram_loop, optimizer=make_adamw)
    contestants = [
        ours(sweep_grid, settings),
        sweeper(plain, "jit(vmap(scan)) on the Gram matrix", on_gram, np.column_stack(columns), steps),
    ]
    contestants = [
        replace(each, run=partial(run_uncached, each.run), answer=_take_slowest_runs) for each in contestants
    ]
    title = f"AdamW, compilation included: 48 settings x {steps:,} steps {size}"
    yield race(title, inputs, contestants, settings, ADAM_TOLERANCE)


def batches(settings: Settings) -> Iterator[Race]:
    """Every implementation shuffles the rows itself, with the same generator, so all take the same steps."""
    plain, sizes = plain_jax(settings.device), [(256, 32, 1), (256, 256, 3)]
    if settings.device == "gpu":
        sizes = [(run_count, 32, passes) for run_count in (256, 65_536) for passes in (1, 10)]
    for run_count, batch_size, passes in sizes:
        inputs, rates, size = _make_problem(settings, run_count)
        rates, m = rates / 4, len(inputs[1])
        steps = passes * m // batch_size
        draw = partial(peers.shuffled_batches, m, batch_size, steps)
        loop = plain.contestant("scan over batches", partial(peers.batch_loop, rates=plain.upload(rates)))
        contestants = [
            ours(our_sweep(rates, steps, settings, batch_size=batch_size), settings),
            Contestant(loop.name, partial(_run_with_batches, loop.run, draw), loop.upload),
        ]
        if settings.runs_numba:
            run = partial(_run_with_batches, partial(peers.numba_batch_loop, rates=rates), draw)
            contestants.append(Contestant("Numba, parallel loop", run))
        title = f"batches of {batch_size}: {run_count:,} rates x {steps:,} steps {size}"
        yield race(title, inputs, contestants, settings)


def seeds(settings: Settings) -> Iterator[Race]:
    (inputs, rates, size), plain = _make_problem(settings, 16, 10_000), plain_jax(settings.device)
    rates, seed_count, steps = rates / 8, 64, settings.size(2500)

    def draw() -> Any:
        return np.stack(
            [peers.shuffled_batches(len(inputs[1]), 8, steps, seed) for seed in range(seed_count)]
        )

    loop = plain.contestant("vmap over seeds", partial(peers.seeds_loop, rates=plain.upload(rates)))
    contestants = [
        ours(our_sweep(rates, steps, settings, batch_size=8, seed=np.arange(seed_count)[:, None]), settings),
        Contestant(loop.name, partial(_run_with_batches, loop.run, draw), loop.upload),
    ]
    title = f"seeds: 16 rates x {seed_count} seeds x {steps:,} batches of 8 {size}"
    yield race(title, inputs, contestants, settings)


def _run_with_batches(run: Any, draw: Any, X: Any, y: Any) -> Any:
    return run(X, y, draw())


def _on_rows(title: str, settings: Settings, steps: int, peer_cost: Any, **options: Any) -> Iterator[Race]:
    (inputs, rates, size), steps = _make_problem(settings), settings.size(steps)
    loop = partial(peers.rows_loop, cost=peer_cost)
    contestants = [
        ours(our_sweep(rates, steps, settings, **options), settings),
        sweeper(plain_jax(settings.device), "jit(vmap(scan)) on rows", loop, rates, steps, note="theta only"),
    ]
    yield race(f"{title}: {RUN_COUNT} rates x {steps:,} steps {size}", inputs, contestants, settings)


def rows(settings: Settings) -> Iterator[Race]:
    return _on_rows(
        "method='rows'", settings, 100 if settings.device == "gpu" else 10, peers.textbook_cost, method="rows"
    )


def losses(settings: Settings) -> Iterator[Race]:
    return _on_rows(
        "loss=huber",
        settings,
        1000 if settings.device == "gpu" else 10,
        peers.huber_cost,
        loss=optax.huber_loss,
    )


def costs(settings: Settings) -> Iterator[Race]:
    """Huber again: a quadratic cost would not read the rows at each step."""
    return _on_rows("cost=huber", settings, 100, peers.huber_cost, cost=peers.huber_cost)
