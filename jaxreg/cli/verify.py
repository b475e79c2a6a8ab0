"""`jaxreg verify`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from jaxreg.cli.options import Device, Json
from jaxreg.cli.output import notice, show
from jaxreg.errors import InputError
lazy from jaxreg.core.devices import disable_unused_gpu
lazy from jaxreg.derivations.grades import Grades
lazy from jaxreg.derivations.verify import verify as check

_STATUS = {"right": 0, "wrong": 1, "unread": 2}


def verify(
    paths: Annotated[
        list[Path] | None,
        Argument(
            metavar="[PATH]...",
            help="A note; a .py, .ipynb or .m file (which is run); CODE.py:FUNCTION; a .zip; or a folder "
            "of submissions. Default: the course's own formulas.",
        ),
    ] = None,
    formula: Annotated[str | None, Option(metavar="TEXT", help="A formula, in place of a file.")] = None,
    output: Annotated[
        Path | None, Option(metavar="DIR", help="Write grades.csv, and feedback for each submission.")
    ] = None,
    scale: Annotated[
        str | None, Option(metavar="1/2m|1/m|1/2|1", help="Require this cost. Default: the author's own.")
    ] = None,
    run: Annotated[bool, Option(help="--no-run reads prose and runs nothing.")] = True,
    timeout: Annotated[float, Option(metavar="SECONDS", help="For each file of code.")] = 60,
    show_all: Annotated[bool, Option("--all", help="Show right checks in full.")] = False,
    kind: Annotated[
        str | None,
        Option(metavar="cost|gradient|step|descent|solution", help="What a function is. Default: inferred."),
    ] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Of the files. Default: UTF-8.")] = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Check notes and code against autodiff, and name the mistake."""
    if paths and formula is not None:
        raise InputError("Give a file or --formula, not both.")
    subject: Any = paths[0] if paths and len(paths) == 1 else paths or None
    if formula is not None:
        subject = f"{formula}\n"  # with a line break, it is never taken for the name of a file
    disable_unused_gpu()
    result = check(
        subject, kind, scale=scale, run=run, timeout=timeout, output=output, device=device, encoding=encoding
    )
    if output is not None:
        notice(f"Wrote grades.csv and the feedback to {output}")
    if not isinstance(result, Grades):
        show(replace(result, show_all=show_all), as_json=as_json)
    elif show_all and not as_json:
        show(
            *(replace(each, title=each.path or "", show_all=True) for each in result.submissions),
            result,
            as_json=False,
        )
    else:
        show(result, as_json=as_json)
    raise Exit(_STATUS[result.verdict])
