"""A progress bar for long work: on standard error if that is a terminal, or in a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic

lazy from rich.console import Console
lazy from rich.progress import Progress

QUIET_SECONDS = 0.5
NOTEBOOK_SECONDS = 0.2  # between updates

type Report = Callable[[float], None]


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Report]:
    """Yields `report(completed)`. Work that ends within `QUIET_SECONDS` of its first report shows no bar.

    The wait starts at the first report, because compiling comes before it.
    """
    started: float | None = None
    update: Report | None = None
    with ExitStack() as stack:

        def report(completed: float) -> None:
            nonlocal started, update
            started = monotonic() if started is None else started
            if update is None and monotonic() - started >= QUIET_SECONDS:
                if sys.stderr is not None and sys.stderr.isatty():
                    update = stack.enter_context(_terminal_bar(description, total))
                elif "ipykernel" in sys.modules:
                    update = stack.enter_context(_notebook_line(description, total))
            if update is not None:
                update(completed)

        yield report


@contextmanager
def _terminal_bar(description: str, total: float | None) -> Iterator[Report]:
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda completed: bar.update(task, completed=completed)


@contextmanager
def _notebook_line(description: str, total: float | None) -> Iterator[Report]:
    """A line that rewrites itself. Rich's bar would need ipywidgets there."""
    shown = -NOTEBOOK_SECONDS

    def update(completed: float) -> None:
        nonlocal shown
        if monotonic() - shown >= NOTEBOOK_SECONDS:
            shown, share = monotonic(), f"{completed / total:.0%}" if total else "..."
            print(f"\r{description} {share}", end="", file=sys.stderr, flush=True)

    try:
        yield update
    finally:
        print("\r" + " " * (len(description) + 5), end="\r", file=sys.stderr, flush=True)
