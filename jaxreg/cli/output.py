"""What every command prints: a result on standard output, notices on standard error."""

import sys
from typing import Any

from rich.console import Console

from jaxreg.display import Result, escape_control_characters, iter_json_chunks


def show(*results: Result, as_json: bool, **extra: Any) -> None:
    """Prints the results as tables, or their keys and `extra` together as one JSON object."""
    if as_json:
        merged = {key: value for result in results for key, value in result.to_dict().items()}
        sys.stdout.writelines(iter_json_chunks(merged | extra))
        print()
        return
    console = Console(width=None if sys.stdout.isatty() else 110)
    for position, result in enumerate(results):
        if position:
            console.print()
        result.print(console)


def notice(message: str) -> None:
    print(escape_control_characters(message), file=sys.stderr)
