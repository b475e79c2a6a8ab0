"""How jaxreg's time grows, how near it comes to the memory's speed, and where a GPU overtakes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np

import jaxreg
from benchmarks.libraries import ours, regression
from benchmarks.race import Settings, median_time
from jaxreg.core.devices import map_over_rows


@dataclass(frozen=True)
class Curve:
    """`seconds` has one time per size for each device."""

    title: str
    sizes: list[int]
    seconds: dict[str, list[float]]

    @property
    def crossover(self) -> int | None:
        """The size from which the GPU stays ahead."""
        size_reached = None
        for size, cpu, gpu in zip(self.sizes, self.seconds["cpu"], self.seconds.get("gpu", []), strict=False):
            size_reached = (size_reached or size) if gpu < cpu else None
        return size_reached


def _seconds(settings: Settings, work: Callable[[jaxreg.Dataset], Any], m: int, n: int) -> float:
    contestant = ours(work, settings)
    return median_time(
        partial(contestant.run, *map(contestant.upload, regression(m, n))), min(3, settings.rounds)
    )


def _sweep_seconds(
    settings: Settings, rows: int = 1000, features: int = 8, runs: int = 1024, steps: int = 1000
) -> float:
    rates = np.geomspace(1e-5, 1e-2, runs)
    return _seconds(
        settings, lambda data: jaxreg.sweep(data, rates, steps, device=settings.device), rows, features
    )


def curves(settings: Settings) -> Iterator[Curve]:
    """A sweep of 1,024 runs x 1,000 steps on 1,000 x 8, with one of the four changed."""
    for name, sizes in {
        "rows": [10**power for power in range(2, 8)],
        "features": [1, 4, 16, 64, 256],
        "runs": [16**power for power in range(5)] + [1_000_000],
        "steps": [1000**power for power in range(6)],
    }.items():
        sizes = sizes[:2] if settings.quick else sizes
        seconds = {
            device: [_sweep_seconds(Settings(device, settings.quick), **{name: size}) for size in sizes]
            for device in dict.fromkeys(["cpu", settings.device])
        }
        yield Curve(name, sizes, seconds)


def bandwidth(settings: Settings) -> dict[str, float]:
    """Bytes per second: of the memory itself, and of the summary for several widths."""
    if settings.device == "gpu":
        return _measure_gpu_bandwidth(settings)
    values = settings.size(2**25)
    array = np.ones(values)
    read: Callable[[], Any] = lambda: map_over_rows(lambda part: array[part] @ array[part], values, 1)  # noqa: E731
    speeds = {"memory (one read)": 8 * values / median_time(read, settings.rounds)}
    for n in 1, 8, 32:
        m = values // (n + 1)
        speeds[f"summary, n = {n}"] = 8 * m * (n + 1) / _seconds(settings, lambda data: data, m, n)
    return speeds


def _measure_gpu_bandwidth(settings: Settings) -> dict[str, float]:
    """The rows are made on the card, and take a tenth of its memory, so that a launch's latency is small."""
    value_count = settings.size(jax.devices("gpu")[0].memory_stats()["bytes_limit"] // 80)
    speeds: dict[str, float] = {}
    read = jax.jit(lambda X, y: X.sum() + y.sum())
    for n, mean in (1, 0.5), (8, 0.5), (8, 100), (32, 0.5), (32, 100):
        m = value_count // (n + 1) // 10_000 * 10_000
        X, y = (mean + jax.random.normal(jax.random.key(len(shape)), shape) for shape in ((m, n), (m,)))
        if not speeds:
            seconds = median_time(lambda X=X, y=y: float(read(X, y)), settings.rounds)  # type: ignore[misc]
            speeds["memory (one read)"] = (X.nbytes + y.nbytes) / seconds
        seconds = median_time(partial(jaxreg.Dataset, X, y), settings.rounds)
        speeds[f"summary, n = {n}, mean {mean}"] = (X.nbytes + y.nbytes) / seconds
    return speeds
