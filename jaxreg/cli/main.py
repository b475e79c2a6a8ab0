"""The `jaxreg` command: its subcommands, and the exit status for each way of ending."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated
lazy from importlib.metadata import version

import typer

from jaxreg.cli.commands import cost, fit, grid, report, solve, sweep
from jaxreg.cli.groups import expand_groups
from jaxreg.cli.output import notice
from jaxreg.cli.predict import predict
from jaxreg.cli.verify import verify
from jaxreg.errors import JaxregError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"jaxreg {version('jaxreg')}")
        raise typer.Exit


@app.callback()
def jaxreg(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Linear regression by gradient descent, on JAX."""


for command in (report, cost, solve, fit, sweep, grid, verify, predict):
    app.command()(expand_groups(command))


def main() -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # else JAX takes 75% of a GPU
    # Searching JAX's modules for garbage, as they load and again at exit, takes a third of a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # it may lack ∂ or R²
    # Unwinding, where the default would end the process at once, removes drafts and copies of standard input.
    for name in "SIGTERM", "SIGHUP":
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="jaxreg")
    except (JaxregError, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            notice(f"error: {error.filename}: {error.strerror}.")
        else:
            notice(f"error: {error}")
        sys.exit(2)
    except MemoryError:
        notice("error: There is not enough memory. Ask for fewer runs, features or grid cells.")
        sys.exit(2)
