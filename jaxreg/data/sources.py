"""Which reader a source needs. A file's content decides, not its name."""

import os
import re
from pathlib import Path
from typing import Any

from jaxreg.data import binary
from jaxreg.data.cells import shown
from jaxreg.data.files import File
from jaxreg.data.frames import FrameTable
from jaxreg.data.libraries import is_frame, library
from jaxreg.data.names import as_list
from jaxreg.data.table import Options, TableSource
from jaxreg.data.text import TextTable
from jaxreg.errors import InputError
lazy from jaxreg.data.cluster import DaskTable
lazy from jaxreg.data.excel import open_sheet

_READERS = {
    rb"PAR1[\x15\x19]": binary.open_parquet,
    rb"ARROW1\0": binary.open_feather,
    rb"\x93NUMPY": binary.open_numpy,
    rb"MATLAB 5.0": binary.open_matlab,
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"]*"\s*:': binary.open_json,
}
_UNREAD_FORMATS = {
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0": "a Stata file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*": "a SAS file",
    rb"\$FL[23]": "an SPSS file",
    rb"RD[XAB][23]\n|X\n\0\0\0[\x02\x03]": "an R data file",
    rb"MATLAB 7": "a MATLAB 7.3 file (save it with -v7)",
    rb"Octave-1-|# Created by Octave.*# name: .*# name: ": "an Octave file (save it with -v7)",
    rb"\x89HDF": "an HDF5 file",
    rb"SQLite format": "an SQLite database",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"%PDF": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar": "an archive",
    rb"(?i:\s*<(!doctype html|html))": "a web page",
    rb"version https://git-lfs": "a Git LFS pointer, without the data",
}


def reading_options(missing: Any = None, names: Any = None, **options: Any) -> Options:
    """Checks the options for reading a file. `missing` and `names` are lists, or texts with commas."""
    marks = () if missing is None else tuple(shown(str(mark)) for mark in as_list(missing))
    return Options(missing=marks, names=None if names is None else tuple(map(str, as_list(names))), **options)


def open_table(source: Any, options: Options) -> TableSource:
    table = _open(source, options)
    if options.names is not None:
        table.rename(options.names)
    return table


def _open(source: Any, options: Options) -> TableSource:
    if library(source) == "dask":
        return DaskTable(source)
    if is_frame(source):
        return FrameTable(source)
    if not (isinstance(source, str | os.PathLike) or hasattr(source, "read")):
        raise InputError(
            f"Expected a path or a pandas, Polars, Arrow or Dask table, not {type(source).__name__}. "
            "For arrays, use jaxreg.Dataset(X, y)."
        )
    if not hasattr(source, "read") and source not in ("", "-"):
        folder = Path(os.path.expanduser(os.fsdecode(source)))  # noqa: PTH111
        if os.path.isdir(folder):  # noqa: PTH112
            return binary.open_parquet_folder(os.fsdecode(source), folder.absolute())
    file = File(source)
    table = _open_file(file, options)
    table.path = file.path
    return table


def _open_file(file: File, options: Options) -> TableSource:
    for signature, reader in _READERS.items():
        if re.match(signature, file.start):
            return reader(file)
    if file.start.startswith(b"PK\x03\x04") and _first_member(file.start).endswith(b".npy"):
        return binary.open_numpy(file)
    if file.start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return open_sheet(file, options)
    kinds = [
        kind for signature, kind in _UNREAD_FORMATS.items() if re.match(signature, file.start, re.DOTALL)
    ]
    if kinds or _is_binary(file.start):
        raise InputError(
            f"{file.name} is {kinds[0] if kinds else 'a binary file'}, which jaxreg does not read. "
            "Save the table as CSV, Parquet or a workbook."
        )
    return TextTable(file, options)


def _first_member(start: bytes) -> bytes:
    return start[30 : 30 + int.from_bytes(start[26:28], "little")]


def _is_binary(start: bytes) -> bool:
    """Whether the bytes hold too many control characters to be text in any width of encoding."""
    readings = (
        start.decode(encoding, "ignore") for encoding in ("latin-1", "utf-16-le", "utf-16-be", "utf-32")
    )
    return not any(
        text
        and len(re.findall("[\0-\x08\x0e-\x19]", text)) <= 1 + len(text) // 50
        and (not wide or re.search("[0-9][,;\t \r\n]", text))
        for wide, text in enumerate(readings)
    ) and bool(start)
