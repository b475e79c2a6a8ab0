"""Writing a file whole or not at all, and never over an input."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from jaxreg.display import escape_control_characters
from jaxreg.errors import InputError

type PathLike = str | os.PathLike[str]

# What each kind of output is called, and how such a file starts.
_KINDS = {
    "model": ("a jaxreg model", rb'(?s)\W*\{.*"format"\s*:\s*"jaxreg model"'),
    "runs": ("a sweep's runs", rb"\W*learning_rate\b"),
    "grid": ("a cost grid", rb"(?s)PK.{28}w\.npy"),
}


def check_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Path:
    """Refuses a path that cannot be written, or that is one of `inputs` under any name."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if not target.resolve().parent.is_dir():
        raise InputError(f"Cannot write {path}: its folder does not exist.")
    for source in (Path(source).expanduser() for source in inputs if source is not None):
        if target.exists() and source.exists() and target.samefile(source):
            raise InputError(f"{path} is an input, and would be overwritten. Choose another name.")
    # Replacing a file needs only its folder's permission, and root needs none.
    if target.is_file() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise InputError(f"{path} is read-only. Choose another name, or make it writable.")
    return target


def check_replaceable(path: PathLike | None, kind: str) -> None:
    """Refuses to replace a file of another kind, as `--save houses.csv` with FILE forgotten would.

    `kind` is "model", "runs" or "grid".
    """
    if path is None or not (target := check_output(path)).is_file():
        return
    with _naming(path), target.open("rb") as file:
        start = file.read(2**20)
    what, signature = _KINDS[kind]
    if start and not re.match(signature, start):
        raise InputError(f"{path} exists and is not {what}, so it is left as it is. Choose another name.")


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    """An error names the user's path, and not the draft's."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None


@contextmanager
def atomic_write(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error."""
    target = check_output(path, inputs)
    if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
        with target.open("wb") as file:
            yield file
        return
    target = target.resolve()
    draft = target.with_name(f".jaxreg-{secrets.token_hex(6)}.tmp")
    try:
        with _naming(path):
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
            draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def spreadsheet_text(text: str) -> str:
    """A CSV cell of one line that a spreadsheet shows as text, even if it splits the line at semicolons.

    >>> spreadsheet_text("=A1"), spreadsheet_text("price;@A1")
    ("'=A1", "price;'@A1")
    """
    return re.sub(
        r"(^|;)(?=[\s\"]*[-=+@＝＋－＠])", r"\1'", escape_control_characters(" ".join(text.split()))
    )
