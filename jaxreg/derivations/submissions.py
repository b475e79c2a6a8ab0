"""Finds the submissions in a folder, and the files in each."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from jaxreg import limits
from jaxreg.derivations.code.sandbox.neighbours import CODE_SUFFIXES
from jaxreg.derivations.grades import holds_feedback
from jaxreg.errors import InputError

NOTE_SUFFIXES = (".md", ".markdown", ".txt", ".tex", ".rst", ".html", ".htm", ".rmd", ".qmd", ".ipynb")
ZIP_BYTES = 200_000_000  # unpacked
ZIP_ENTRIES = 5000
MOST_FILES = 200  # of code and notes, in one submission

_NOT_THE_WORK = ("__MACOSX", "__pycache__", "node_modules", "site-packages", "venv")


class Submission(NamedTuple):
    """A file, a `.zip` or a folder. `alone` is false for a file that lies among other students'."""

    path: Path
    alone: bool = True


def is_readable(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".txt" and path.is_file():  # with no equals sign near its top, it is a table of data
        with path.open("rb") as file:
            return b"=" in file.read(100_000)
    return suffix in (*CODE_SUFFIXES, *NOTE_SUFFIXES)


def _entries(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if not p.name.startswith(".") and p.name not in _NOT_THE_WORK)


def submissions_in(folder: Path) -> tuple[list[Submission], list[Path]]:
    """The folder's submissions, and its other files. The feedback of an earlier run is neither."""
    entries = [path for path in _entries(folder) if not holds_feedback(path)]
    chosen = [path for path in entries if path.is_dir() or path.suffix.lower() == ".zip" or is_readable(path)]
    return [Submission(path, alone=False) for path in chosen], [
        path for path in entries if path not in chosen
    ]


def files_of(submission: Submission, stack: ExitStack) -> tuple[Path | None, list[Path]]:
    """The folder that is the submission's own, if it has one, and its code and notes.

    A `.zip` is unpacked into a folder that lasts as long as `stack`.
    """
    root = submission.path
    if root.suffix.lower() == ".zip" and not root.is_dir():
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jaxreg-")))
        _unpack(submission.path, root)
    if not root.is_dir():
        return None, [root]
    files = list(_walk(root))
    limits.check_limit(
        len(files), MOST_FILES, f"files of code and notes in {submission.path.name}", "Hand in fewer."
    )
    return root, files


def _walk(folder: Path) -> Iterator[Path]:
    for path in _entries(folder):
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        elif path.is_file() and is_readable(path):
            yield path


def _unpack(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            entries, advice = archive.infolist(), "Leave out the data."
            limits.check_limit(len(entries), ZIP_ENTRIES, f"files in {path.name}", advice)
            limits.check_limit(
                sum(entry.file_size for entry in entries), ZIP_BYTES, f"bytes in {path.name}", advice
            )
            archive.extractall(folder)  # it keeps every name inside the folder, and to its stated size
    except (zipfile.BadZipFile, RuntimeError, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} cannot be unpacked: {error}.") from None
