"""Whole commands, from the shell's point of view, beside a pandas and scikit-learn script."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
lazy import polars

from benchmarks.libraries import installed, regression
from benchmarks.race import Contestant, Race, Settings, race

SCRIPT = """
import json, sys
import pandas
from sklearn.linear_model import LinearRegression
dtype = {"region": "category"} if sys.argv[3] else None
table = pandas.read_csv(sys.argv[1], engine=sys.argv[2], dtype=dtype)
X = table.iloc[:, :-1]
if "region" in X:
    X = pandas.get_dummies(X, columns=["region"], drop_first=True, dtype=float)
model = LinearRegression().fit(X, table.iloc[:, -1])
print(json.dumps({"theta": [model.intercept_, *model.coef_]}))
"""
REGIONS = ["north", "south", "east", "west"]
# A child's peak starts at its parent's size, so a small process in between does the measuring.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def python(*arguments: Any) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, check=True, capture_output=True, text=True, cwd=Path(__file__).parents[1]
    ).stdout


def write_csv(path: Path, m: int, n: int, category: bool = False) -> Path:
    names = [*(f"x{j + 1}" for j in range(n)), "y"]
    table = polars.DataFrame(np.column_stack(regression(m, n)), names, orient="row")
    if category:
        region = np.random.default_rng(0).integers(len(REGIONS), size=m)
        table = table.with_columns(table["y"] + region)
        table.insert_column(n, polars.Series("region", REGIONS).gather(region))
    table.write_csv(path, float_precision=4)
    return path


def races(settings: Settings) -> Iterator[Race]:
    """The targets: a course file no slower than the script, a long one twice as fast in flat memory."""
    rows = settings.size(10_000_000)
    with tempfile.TemporaryDirectory() as folder:
        for command, m, n, category in (
            ("fit", 97, 1, False),
            ("solve", rows, 8, False),
            ("solve", rows, 8, True),
        ):
            path = write_csv(Path(folder) / "data.csv", m, n, category)
            commands = {"jaxreg": ["-m", "jaxreg", command, path, "--json", "--device", settings.device]}
            if installed("pandas") and installed("sklearn"):
                # On a long file pandas' own engine is much the slower, and racing it would take minutes.
                engines = ["c", "pyarrow"][: 1 + installed("pyarrow")]
                for engine in engines[-1:] if m == rows else engines:
                    arguments = ["-c", SCRIPT, path, engine, "category" if category else ""]
                    commands[f"pandas ({engine} engine) and scikit-learn"] = arguments
            peaks: dict[str, float] = {}
            contestants = [
                Contestant(name, partial(_theta, line, name, peaks)) for name, line in commands.items()
            ]
            size = f"{path.stat().st_size / 1e6:,.0f} MB" + (", with a category" if category else "")
            title = f"process: jaxreg {command} on a {m:,} x {n + 1 + category} CSV ({size})"
            result = race(title, [], contestants, settings)
            if peaks and m == rows:
                write_csv(path, m // 4, n, category)
                _theta(commands["jaxreg"], "jaxreg on a quarter of the rows", peaks)
            result.facts.update(peaks)
            yield result


def _theta(line: list[Any], name: str, peaks: dict[str, float]) -> Any:
    """Runs a command. Its first call, which is not among the timed ones, also measures its memory."""
    if os.name != "posix" or (key := f"peak MB, {name}") in peaks:
        return json.loads(python(*line))["theta"]
    answer, peak = python("-c", PEAK, sys.executable, *line).splitlines()
    peaks[key] = int(peak) / 1e6
    return json.loads(answer)["theta"]
