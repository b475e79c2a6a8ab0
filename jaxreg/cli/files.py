"""The files that commands write."""

import csv
import io
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

lazy import numpy as np

from jaxreg.cli.output import notice
from jaxreg.errors import InputError
from jaxreg.writing import atomic_write, check_output, spreadsheet_text
lazy from jaxreg.plots.animation import animate
lazy from jaxreg.plots.saving import save_plot
lazy from jaxreg.regression.grid import Grid
lazy from jaxreg.regression.sweep import Sweep

FIGURES = (".png", ".svg", ".pdf")
LINES = 1024  # of a CSV file, turned into text at once


def check_outputs(
    source: str | None,
    plot: Path | None,
    *others: Path | None,
    validation: str | None = None,
    figures: tuple[str, ...] = FIGURES,
) -> None:
    """Checks the outputs' names before any work, so that a mistake in one costs no time and no file."""
    targets = [
        check_output(path, [source, validation]).resolve() for path in (plot, *others) if path is not None
    ]
    if len(set(targets)) < len(targets):
        raise InputError(
            f"Two outputs are both named {max(targets, key=targets.count).name}. Give each its own file."
        )
    check_suffix(plot, "--plot", figures)


def check_suffix(path: Path | None, option: str, suffixes: tuple[str, ...]) -> None:
    if path is not None and path.suffix.lower() not in suffixes:
        raise InputError(f"{option} writes {' or '.join(suffixes)}, so {path} needs that ending.")


def check_csv(path: Path | None) -> None:
    """Refuses an ending of another format. A name with no ending, such as /dev/stdout, is allowed."""
    if path is not None and path.suffix:
        check_suffix(path, "--output", (".csv", ".txt"))


def write(path: Path | None, what: str, writer: Callable[[Path], None]) -> None:
    """Writes a file if one was asked for, and says so.

    Commands write before they print, because a reader such as `head` can end them while they print.
    """
    if path is not None:
        writer(path)
        notice(f"Wrote the {what} to {path}.")


def write_plot(result: Any, path: Path | None) -> None:
    if path is None:
        return
    if path.suffix.lower() == ".gif":
        write(path, "animation", partial(animate, result))
    else:
        write(path, "figure", partial(save_plot, result))


def write_runs(sweep: Sweep, path: Path) -> None:
    """Writes one line per run. A number that is not finite leaves its cell empty."""
    header, columns = zip(*sweep.columns(), strict=True)
    with atomic_write(path) as file, io.TextIOWrapper(file, encoding="utf-8", newline="") as text:
        writer = csv.writer(text)
        writer.writerow(map(spreadsheet_text, header))
        for start in range(0, sweep.cost.size, LINES):
            for row in zip(*(column[start : start + LINES].tolist() for column in columns), strict=True):
                writer.writerow(cell if isinstance(cell, str) or math.isfinite(cell) else "" for cell in row)


def write_grid(grid: Grid, path: Path) -> None:
    arrays: dict[str, Any] = {"w": grid.w, "cost": grid.cost} | ({} if grid.b is None else {"b": grid.b})
    with atomic_write(path) as file:
        np.savez(file, **arrays)
