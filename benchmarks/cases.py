"""The races on the summary: plain sweeps, their histories, solves and grids."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import jaxreg
from benchmarks import peers
from benchmarks.libraries import NUMPY, Library, compiled, eager, installed, ours, plain_jax, regression
from benchmarks.race import Contestant, Race, Settings, race


def stable_rates(inputs: Any, runs: int) -> Any:
    return np.geomspace(1e-3, 0.95, runs) * jaxreg.Dataset(*inputs).least_squares().compute_critical_rate()


def sweeper(
    library: Library, method: str, function: Callable[..., Any], rates: Any, steps: int, **details: Any
) -> Contestant:
    return library.contestant(method, partial(function, rates=library.upload(rates), steps=steps), **details)


def our_sweep(
    rates: Any, steps: float, settings: Settings, **options: Any
) -> Callable[[jaxreg.Dataset], Any]:
    return lambda data: jaxreg.sweep(data, rates, steps, device=settings.device, **options).theta


def _numba_gram_loop(rates: Any, steps: int, settings: Settings) -> list[Contestant]:
    run = partial(peers.numba_gram_loop, rates=rates, steps=steps)
    return [Contestant("Numba, Gram loop", run, note="theta only")] if settings.runs_numba else []


def sweeps(settings: Settings) -> Iterator[Race]:
    for runs, steps, m, n, few in (1024, 1000, settings.size(100_000), 32, 2), (4096, 1500, 47, 1, 1500):
        inputs, plain = regression(m, n), plain_jax(settings.device)
        rates = stable_rates(inputs, runs)
        few = min(steps, few * (1 if settings.device == "cpu" else 25))
        shortened = {
            "scale": steps / few,
            "expected": our_sweep(rates, few, settings)(jaxreg.Dataset(*inputs)),
            "note": f"timed on {few} steps" if few < steps else "",
        }
        contestants = [
            ours(our_sweep(rates, steps, settings), settings),
            sweeper(plain, "jit(vmap(scan)) on rows", peers.rows_loop, rates, few, **shortened),
        ]
        for library in [plain, *eager(settings.device)]:
            contestants.append(sweeper(library, "Gram loop", peers.gram_loop, rates, steps))
        contestants += _numba_gram_loop(rates, steps, settings)
        for library in [*eager(settings.device)[:1], *compiled(settings.device)]:
            contestants.append(
                sweeper(library, "closed form", peers.closed_form, rates, steps, note="theta only")
            )
        yield race(f"sweep: {runs:,} rates x {steps:,} steps on {m:,} x {n}", inputs, contestants, settings)

    optimum = np.tile(jaxreg.solve(jaxreg.Dataset(*inputs)).theta, (len(rates), 1))
    contestants = [
        ours(our_sweep(rates, 1000, settings), settings, "jaxreg, 1,000 steps"),
        ours(our_sweep(rates, 1e9, settings), settings, "jaxreg, 1,000,000,000 steps", expected=optimum),
    ]
    yield race(f"sweep: a billion steps, {runs:,} rates on {m} x {n}", inputs, contestants, settings)


def best_rates(settings: Settings) -> Iterator[Race]:
    """A sweep with what users ask of it next."""
    inputs, steps = regression(47, 1), 1500
    rates = stable_rates(inputs, 4096)

    def then(ask: Callable[[jaxreg.Sweep], Any], data: jaxreg.Dataset) -> Any:
        runs = jaxreg.sweep(data, rates, steps, device=settings.device)
        ask(runs)
        return runs.theta

    contestants = [
        ours(partial(then, lambda runs: runs.best_rate), settings, "jaxreg, with best_rate"),
        *_numba_gram_loop(rates, steps, settings),
        sweeper(plain_jax(settings.device), "Gram loop", peers.gram_loop, rates, steps, note="theta only"),
        ours(partial(then, str), settings, "jaxreg, printed"),
    ]
    yield race(f"best rate: 4,096 rates x {steps:,} steps on 47 x 1", inputs, contestants, settings)


def histories(settings: Settings) -> Iterator[Race]:
    inputs, runs, steps = regression(47, 1), settings.size(4096), 1500
    rates = stable_rates(inputs, runs)

    def history(data: jaxreg.Dataset) -> Any:
        recorded = jaxreg.sweep(data, rates, steps, device=settings.device).history
        return recorded.theta.transpose(1, 2, 0), recorded.cost.T

    def some(recorded: Any) -> Any:
        """Every 37th run, so that checking the answers is quick."""
        theta, cost = (values[..., ::37] for values in recorded)
        return np.concatenate([theta, cost[:, None]], axis=1)

    contestants = [
        ours(history, settings, answer=some),
        Contestant(
            "NumPy, Gram loop that records",
            partial(peers.recording_loop, rates=rates, steps=steps),
            answer=some,
        ),
    ]
    yield race(f"history: {runs:,} rates x {steps:,} steps on 47 x 1", inputs, contestants, settings)


def solves(settings: Settings) -> Iterator[Race]:
    problems = [(1_000_000, 32, kind) for kind in ("noisy", "noiseless", "sorted", "correlated")]
    problems += [
        (16_000_000, 1, "noisy"),
        (3_500_000, 8, "noisy"),
        (125_000, 256, "noisy"),
        (100, 3, "noisy"),
    ]
    for m, n, kind in problems:
        inputs = regression(m := max(100, settings.size(m)), n, kind)
        contestants = [ours(lambda data: jaxreg.solve(data, device=settings.device).theta, settings)]
        if installed("sklearn"):
            contestants.append(Contestant("scikit-learn, LinearRegression", peers.linear_regression))
        if kind == "noisy":
            origin = jaxreg.solve(jaxreg.Dataset(*inputs), intercept=False).theta
            bare = {"expected": origin, "note": "no intercept, unchecked"}
            contestants.append(NUMPY.contestant("bare X.T @ X", peers.bare_normal_equations, **bare))
            for library in [*compiled(settings.device), *eager(settings.device)]:
                contestants.append(library.contestant("normal equations", peers.normal_equations))
        yield race(f"solve: {m:,} x {n}, {kind}", inputs, contestants, settings)


def wide_solves(settings: Settings) -> Iterator[Race]:
    """Many thetas fit exactly, and `lstsq` picks another, so their predictions are compared."""
    inputs = regression(100, 2000)

    def predictions(theta: Any) -> Any:
        return inputs[0] @ theta[1:] + theta[0]

    for name, method in ("solve", jaxreg.solve), ("fit", jaxreg.fit):
        work = partial(lambda method, data: method(data, device=settings.device).theta, method)
        contestants = [
            ours(work, settings, answer=predictions),
            Contestant("NumPy, lstsq", peers.least_squares, answer=predictions),
        ]
        yield race(f"{name}: 100 x 2,000", inputs, contestants, settings)


def grids(settings: Settings) -> Iterator[Race]:
    side, inputs, plain = 256 if settings.quick else 2048, regression(47, 1), plain_jax(settings.device)
    w, b = np.linspace(-5, 5, side), np.linspace(-10, 10, side)

    def gridder(library: Library, method: str, function: Callable[..., Any]) -> Contestant:
        return library.contestant(method, partial(function, w=library.upload(w), b=library.upload(b)))

    contestants = [
        ours(lambda data: jaxreg.cost_grid(data, w, b, device=settings.device).cost, settings),
        gridder(plain, "vmap of X @ theta on rows", peers.rows_grid),
        gridder(plain, "vmap of w * x + b on rows", peers.fused_rows_grid),
        *(
            gridder(library, "broadcast sums", peers.sums_grid)
            for library in [*compiled(settings.device), *eager(settings.device)]
        ),
    ]
    yield race(f"grid: {side} x {side} on 47 x 1", inputs, contestants, settings)
