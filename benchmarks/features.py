"""Every other feature, from Python and as a command, at a small, a large and a tenfold size."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jaxreg
from benchmarks.libraries import installed, regression
from benchmarks.processes import python, write_csv
from benchmarks.race import Settings, median_time
from benchmarks.results import duration
from jaxreg.display import Table
lazy from jaxreg.plots.saving import save_plot

DERIVATION = r"""
$$J(w,b)=\frac{1}{2m}\sum_{i=1}^{m}(wx^{(i)}+b-y^{(i)})^{2}$$
$$\frac{\partial J}{\partial w}=\frac{1}{m}\sum_{i=1}^{m}(wx^{(i)}+b-y^{(i)})x^{(i)}$$
$$b:=b-\alpha\frac{1}{m}\sum_{i=1}^{m}(wx^{(i)}+b-y^{(i)})$$
"""
SIZES = {"small": (200, 1), "large": (300_000, 10), "ten times": (3_000_000, 100)}  # rows, derivations


def _tasks(folder: Path, m: int, derivations: int, device: str) -> dict[str, Callable[[], Any]]:
    source, notes, saved = write_csv(folder / "data.csv", m, 5), folder / "notes.md", folder / "model.json"
    notes.write_text(DERIVATION * derivations, encoding="utf-8")
    (X, y), data = regression(m, 5), jaxreg.load(source)
    model = jaxreg.solve(data, device=device)
    model.save(saved)
    command = partial(partial, python, "-m", "jaxreg")
    tasks: dict[str, Callable[[], Any]] = {
        "load": partial(jaxreg.load, source),
        "verify": partial(jaxreg.verify, notes, device=device),
        "predict": partial(model.predict, X),
        "plot a fit": lambda: save_plot(jaxreg.fit(data, 0.1, 500, device=device), folder / "plot.png"),
        "plot a sweep": lambda: save_plot(jaxreg.sweep(data, device=device), folder / "plot.png"),
        "report page": lambda: jaxreg.report(data, device=device).save(folder / "report.html"),
    }
    if installed("sklearn"):
        tasks["estimator fit"] = lambda: jaxreg.sklearn.GradientDescentRegressor().fit(X, y)
    return tasks | {
        "jaxreg --help": command("--help"),
        "jaxreg solve": command("solve", source, "--device", device),
        "jaxreg sweep": command("sweep", source, "--device", device),
        "jaxreg verify": command("verify", notes, "--device", device),
        "jaxreg predict": command("predict", saved, source, "--output", folder / "predictions.csv"),
        "jaxreg fit --plot": command("fit", source, "--plot", folder / "plot.png", "--device", device),
        "jaxreg report --output": command(
            "report", source, "--output", folder / "report.html", "--device", device
        ),
    }


def timings(settings: Settings) -> dict[str, dict[str, float]]:
    found: dict[str, dict[str, float]] = {}
    for size in ["small"] if settings.quick else SIZES:
        with tempfile.TemporaryDirectory() as folder:
            for name, task in _tasks(Path(folder), *SIZES[size], settings.device).items():
                found.setdefault(name, {})[size] = median_time(task, min(3, settings.rounds))
    return found


def table(found: dict[str, dict[str, float]]) -> Table:
    sizes = list(next(iter(found.values())))
    rows = [(name, *map(duration, times.values())) for name, times in found.items()]
    facts = {size: f"{SIZES[size][0]:,} x 5; for verify, {3 * SIZES[size][1]} formulas" for size in sizes}
    return Table("features", ("feature", *sizes), rows, facts)
