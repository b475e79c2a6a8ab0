"""`verify`: judges the course's formulas, a note, code, or a whole class's work against autodiff."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxreg.derivations.code.sandbox.job import DEFAULT_SECONDS
from jaxreg.derivations.functions.names import KINDS
from jaxreg.derivations.grades import Grades, check_folder
from jaxreg.derivations.grading import Settings, grade
from jaxreg.derivations.submissions import Submission, submissions_in
from jaxreg.derivations.verification import SCALE_NAMES, Verification
from jaxreg.errors import InputError
from jaxreg.writing import PathLike
lazy from jaxreg.core.devices import resolve_devices
lazy from jaxreg.derivations.course import check_textbook
lazy from jaxreg.derivations.formulas.note import verify_note
lazy from jaxreg.derivations.functions.judge import check_function
lazy from jaxreg.derivations.judge.problem import required_problem

type Function = Callable[..., Any]
type Subject = PathLike | Sequence[PathLike] | Function | None

_FILE_NAME = r"(?i)[^=\n]*\.(?:md|markdown|txt|tex|html?|rst|zip|m|(?:py|ipynb)(?::\w+)?)"


def verify(
    subject: Subject = None,
    kind: str | None = None,
    *,
    cost: Function | None = None,
    scale: str | None = None,
    run: bool = True,
    timeout: float = DEFAULT_SECONDS,
    output: PathLike | None = None,
    device: str | None = None,
    encoding: str | None = None,
) -> Any:
    """Judges a derivation against autodiff, and names the mistake in a wrong one.

    Args:
        subject: A note's text; a function; the path of a note, of a `.py`, `.ipynb` or `.m` file, of a
            `.zip`, or of one function as `code.py:name`; or a folder or list of submissions. With none,
            the course's own formulas are checked. Code is run, in a child process.
        kind: What a lone function is, where the guess from its signature will not do: "cost",
            "gradient", "step", "descent" or "solution".
        cost: A JAX cost to judge lone functions against, in place of the course's.
        scale: The form of the cost that is required: "1/2m", "1/m", "1/2" or "1". By default the author's
            own stands.
        run: If false, no file is run, and only prose is read.
        timeout: The seconds allowed for each file of code.
        output: A folder in which to write `grades.csv` and feedback for each submission.
        device: "cpu" or "gpu", for notes and lone functions. Files of code are judged on the CPU.
        encoding: Of the files. The default is UTF-8.

    Returns:
        A `Verification`, or for a folder or a list, `Grades`. Either is true if everything is right.

    >>> verify().ok
    True
    >>> verify("dJ/dw = 2/m * sum((w*x + b - y) * x)").checks[0].mistake
    'factor'
    """
    settings = Settings(
        None if scale is None else str(scale), run, timeout, encoding, device, None, kind, cost
    )
    _check(settings)
    folder = None if output is None else check_folder(output)
    if isinstance(subject, os.PathLike) or (isinstance(subject, str) and _is_path(subject)):
        result = _verify_path(Path(subject).expanduser(), settings, folder)
    elif isinstance(subject, list | tuple):
        result = _verify_class([Path(path).expanduser() for path in subject], settings, folder)
    else:
        result = _verify_here(subject, settings)
    if folder is not None:
        (result if isinstance(result, Grades) else Grades((result,))).save(folder)
    return result


def _check(settings: Settings) -> None:
    for name, value, allowed in (
        ("kind", settings.kind, KINDS),
        ("scale", settings.scale, SCALE_NAMES),
        ("device", settings.device, ("cpu", "gpu")),
    ):
        if value not in (None, *allowed):
            raise InputError(f"{name} must be one of {', '.join(allowed)}; not {value!r}.")
    if settings.cost is not None and not callable(settings.cost):
        raise InputError("cost must be a JAX function of (theta, X, y).")
    if settings.cost is not None and settings.scale is not None:
        raise InputError("Give cost or scale, not both: a cost has a scale of its own.")
    if not (isinstance(settings.timeout, int | float) and 0 < settings.timeout <= 1e6):
        raise InputError(f"timeout must be a positive number of seconds, not {settings.timeout!r}.")


def _is_path(text: str) -> bool:
    plain = re.fullmatch(r"[^=\n\0]{1,250}", text)
    return bool(re.fullmatch(_FILE_NAME, text) or (plain and Path(text).expanduser().is_dir()))


def _verify_path(path: Path, settings: Settings, output: Path | None) -> Verification | Grades:
    if path.is_dir():
        return _verify_class([path], settings, output)
    if named := re.fullmatch(r"(?i)(.*\.(?:py|ipynb)):([^/\\]*)", str(path)):
        path, settings = Path(named[1]), replace(settings, function=named[2] or None)
    if settings.lone and path.suffix.lower() not in (".py", ".ipynb"):
        raise InputError("kind and cost apply to Python functions. A note states its own cost.")
    return grade([Submission(path)], settings, strict=True)[0]


def _verify_class(paths: Sequence[Path], settings: Settings, output: Path | None) -> Grades:
    if settings.lone:
        raise InputError("kind and cost apply to one Python file or function. To require a cost, give scale.")
    submissions: list[Submission] = []
    others: list[Path] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no file or folder named {path}.")
        if output is not None and output.resolve() == path.resolve():
            raise InputError(f"The feedback would be mixed with the work in {path}. Name another folder.")
        found, rest = submissions_in(path) if path.is_dir() else ([], [])
        # Files named together from one folder are other students' to each other.
        alone = sum(other.resolve().parent == path.resolve().parent for other in paths) == 1
        submissions += found if path.is_dir() else [Submission(path, alone)]
        others += rest
    return Grades(tuple(grade(submissions, settings, strict=False)), tuple(path.name for path in others))


def _verify_here(subject: object, settings: Settings) -> Verification:
    """Text and functions are judged in this process. Each loads only what it needs."""
    if settings.lone and not callable(subject):
        raise InputError("kind and cost apply to Python functions. A note states its own cost.")
    devices = resolve_devices(settings.device)
    with devices.use_float64():
        if subject is None:
            return Verification(tuple(check_textbook()), devices.name, "Textbook formulas against autodiff")
        if callable(subject):
            checks = check_function(subject, settings.kind, settings.cost, required_problem(settings.scale))
            return Verification(tuple(checks), devices.name)
        if isinstance(subject, str):
            checks, not_checked = verify_note(subject, None, settings.scale)
            return Verification(tuple(checks), devices.name, not_checked=tuple(not_checked))
    raise InputError(f"verify takes text, a path or a function, not {type(subject).__name__}.")
