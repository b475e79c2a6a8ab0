"""A run's results as tables, JSON and a plot."""

import json
import os
import platform
from dataclasses import asdict, dataclass, field
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_info
lazy from matplotlib.figure import Figure

from benchmarks.growth import Curve
from benchmarks.race import Race
from jaxreg.core.devices import resolve_devices
from jaxreg.display import Table, format_count

PACKAGES = ("jax", "optax", "numpy", "polars", "sklearn", "pandas", "numba", "torch", "cupy")


def machine(device: str) -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    processor = next(
        (line.split(":")[1].strip() for line in lines if "model name" in line), platform.processor()
    )
    blas = {
        f"{info['internal_api']} {info.get('architecture', '')}"
        for info in threadpool_info()
        if info["user_api"] == "blas"
    }
    known = packages_distributions()
    return {
        "processor": f"{processor} ({platform.machine()}), {os.process_cpu_count()} cores",
        "device": resolve_devices(device).name,
        "BLAS": ", ".join(sorted(blas)),
        "Python": platform.python_version(),
    } | {name: version(known[name][0]) if name in known else "not installed" for name in PACKAGES}


def duration(seconds: float) -> str:
    value, unit = (seconds, "s") if seconds >= 1 else (seconds * 1e3, "ms")
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def race_table(race: Race) -> Table:
    rows = [
        (
            timing.name,
            duration(timing.seconds),
            f"{timing.seconds / race.timings[0].seconds:,.2f}",
            duration(timing.first_call),
            duration(timing.upload),
            "; ".join(filter(None, ["faster" * (timing.seconds < race.timings[0].seconds), timing.note])),
        )
        for timing in race.timings
    ]
    columns = ("contestant", "median", "x jaxreg's", "first call", "upload", "note")
    return Table(race.title, columns, rows, {name: f"{value:,.0f}" for name, value in race.facts.items()})


def curve_table(curve: Curve) -> Table:
    rows = [
        (format_count(size), *map(duration, times))
        for size, *times in zip(curve.sizes, *curve.seconds.values(), strict=True)
    ]
    facts = (
        {"GPU ahead from": format_count(curve.crossover) if curve.crossover else "never"}
        if "gpu" in curve.seconds
        else {}
    )
    return Table(f"sweep time against {curve.title}", (curve.title, *curve.seconds), rows, facts)


def bandwidth_table(speeds: dict[str, float]) -> Table:
    memory = next(iter(speeds.values()))
    rows = [(name, f"{speed / 1e9:.1f}", f"{speed / memory:.0%}") for name, speed in speeds.items()]
    return Table("bandwidth", ("pass", "GB/s", "share"), rows)


@dataclass
class Results:
    machine: dict[str, str]
    races: list[Race] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    bandwidth: dict[str, float] = field(default_factory=dict)
    features: dict[str, dict[str, float]] = field(default_factory=dict)

    def write(self, folder: Path, tables: str) -> None:
        (folder / "results.txt").write_text(tables, encoding="utf-8")
        (folder / "results.json").write_text(json.dumps(asdict(self), indent=1), encoding="utf-8")
        if self.races or self.curves:
            self._figure().savefig(folder / "results.png", dpi=110)

    def _figure(self) -> Any:
        rows = -(-(len(self.races) + len(self.curves)) // 3)
        figure = Figure(figsize=(18, 2.5 * rows + 0.4), layout="constrained")
        figure.suptitle(f"{self.machine['processor']}; device: {self.machine['device']}")
        items: list[Race | Curve] = [*self.races, *self.curves]
        for position, item in enumerate(items, 1):
            axes = figure.add_subplot(rows, 3, position)
            if isinstance(item, Race):
                names, seconds = zip(
                    *((timing.name, timing.seconds) for timing in item.timings[::-1]), strict=True
                )
                bars = axes.barh(names, seconds, color=["#999999"] * (len(names) - 1) + ["#0072B2"], log=True)
                axes.bar_label(bars, list(map(duration, seconds)), padding=3)
                axes.set(xlim=(min(seconds) / 4, max(seconds) * 12), xlabel="seconds")
                axes.set_title(item.title, fontsize=10, loc="right")
            else:
                for device, times in item.seconds.items():
                    axes.loglog(item.sizes, times, "o-", label=device)
                axes.set(xlabel=item.title, ylabel="seconds per sweep")
                axes.legend()
        return figure
