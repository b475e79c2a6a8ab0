"""Parquet, Feather, JSON, NumPy and MATLAB files, each read by one call to a library."""

import json
import pickle
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
lazy from scipy.io import loadmat
lazy from scipy.io.matlab import MatReadError

from jaxreg.data.files import File
from jaxreg.data.frames import FrameTable, SlicedTable, numbered
from jaxreg.data.table import TableSource
from jaxreg.errors import InputError

_FAILURES = (
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException, pickle.UnpicklingError, zipfile.BadZipFile),
    *(zlib.error, ValueError, TypeError, EOFError, OSError),
)


@contextmanager
def _reading(name: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _FAILURES as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{name} is damaged or cut off, or holds no plain table: {reason}{advice}") from None


class ScannedTable(SlicedTable):
    """A Parquet or Feather source. It is read in slices, since Polars' own batches hold whole row groups."""

    blocks = 3  # since each slice opens its row group afresh

    def __init__(
        self, name: str, files: Sequence[File], scan: pl.LazyFrame, metadata: Mapping[str, str]
    ) -> None:
        self.name, self.files, self.scan = name, files, scan
        self.height = int(scan.select(pl.len()).collect().item())
        self.name_columns(scan.collect_schema().names(), json.loads(metadata.get("pandas", "{}")))

    def read(self, rows: slice, columns: Sequence[int]) -> pl.DataFrame:
        try:
            with _reading(self.name):
                return numbered(
                    self.scan.select(pl.nth(list(columns)))[rows].collect().get_columns(), columns
                )
        finally:
            for file in self.files:
                file.check_unchanged()


def open_parquet(file: File) -> TableSource:
    with _reading(file.name):
        scan = pl.scan_parquet(file.whole(), glob=False, hive_partitioning=False)
        return ScannedTable(file.name, [file], scan, pl.read_parquet_metadata(file.whole()))


def open_parquet_folder(name: str, folder: Path) -> TableSource:
    """Opens a folder as one table.

    Columns from folders such as `year=2020` go first, so that none is the default target.
    """
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix in (".parquet", ".parq", ".pq")
        and path.is_file()
        and not any(part.startswith(("_", ".")) for part in path.relative_to(folder).parts)
    )
    if not paths:
        raise InputError(f"Cannot read {name}: it is a folder with no Parquet files. Name a file in it.")
    with _reading(name):
        keys = [part.partition("=")[0] for part in paths[0].relative_to(folder).parent.parts if "=" in part]
        scan = pl.scan_parquet(paths, glob=False, hive_partitioning=bool(keys))
        scan = scan.select(
            *keys, *map(pl.selectors.by_name, (c for c in pl.read_parquet_schema(paths[0]) if c not in keys))
        )
        table = ScannedTable(name, list(map(File, paths)), scan, pl.read_parquet_metadata(paths[0]))
    table.path = folder
    return table


def open_feather(file: File) -> TableSource:
    with _reading(file.name):
        table = ScannedTable(file.name, [file], pl.scan_ipc(file.whole(), glob=False), {})
    # Polars does not give a Feather file's metadata, where pandas notes its index. It is plain JSON.
    with file.open() as (stream, _):
        start = stream.read(2**20).decode("latin-1")
    if (at := start.find('"index_columns": ')) >= 0:
        index = json.JSONDecoder().raw_decode(start, at + len('"index_columns": '))[0]
        table.name_columns(table.scan.collect_schema().names(), {"index_columns": index})
    return table


def open_json(file: File) -> TableSource:
    read: Callable[..., pl.DataFrame] = (
        pl.read_json if file.start.lstrip().startswith(b"[") else pl.read_ndjson
    )
    advice = ". JSON has no NaN or Infinity; write null for a missing value."
    with _reading(file.name, advice), file.open() as (stream, _):
        return FrameTable(
            read(stream.read().removeprefix(b"\xef\xbb\xbf"), infer_schema_length=None), file.name
        )


class ArrayTable(SlicedTable):
    """Arrays side by side. One array alone is a table without a header."""

    def __init__(self, file: File, arrays: Mapping[str, Any]) -> None:
        self.name, self.file, self.columns, labels = file.name, file, [], []
        for name, array in arrays.items():
            if array.dtype.names:
                self.columns += [array[field] for field in array.dtype.names]
                labels += array.dtype.names
            else:
                self.columns += list(array.T)
                labels += [name] if array.shape[1] == 1 else [f"{name}{j + 1}" for j in range(array.shape[1])]
        self.height = len(array)
        self.name_columns(labels if len(arrays) > 1 or array.dtype.names else range(len(labels)))

    def read(self, rows: slice, columns: Sequence[int]) -> pl.DataFrame:
        self.file.check_unchanged()
        parts = (self.columns[j][rows] for j in columns)
        return numbered(
            [pl.Series(part.astype(float if part.dtype.kind in "biuf" else str)) for part in parts], columns
        )


def open_numpy(file: File) -> TableSource:
    with _reading(file.name):
        if file.start.startswith(b"PK"):
            with file.open() as (stream, _), np.load(stream) as archive:
                return _from_variables(file, dict(archive))
        return _from_variables(file, {"x": np.load(file.whole(), mmap_mode=None if file.compressed else "r")})


def open_matlab(file: File) -> TableSource:
    with _reading(file.name), file.open() as (stream, _):
        try:
            variables = loadmat(stream)
        except MatReadError as error:
            raise ValueError(error) from None
    return _from_variables(file, {name: value for name, value in variables.items() if name[:2] != "__"})


def _from_variables(file: File, variables: Mapping[str, Any]) -> TableSource:
    """Chooses X and y if the file has them, or else all the arrays of the commonest length."""
    arrays = {name: _as_columns(value) for name, value in variables.items() if _is_table(value)}
    if not arrays:
        raise InputError(f"{file.name} holds no array of real numbers with one or two dimensions.")
    x, y = (next((name for name in arrays if name.lower() == letter), None) for letter in "xy")
    lengths = Counter(map(len, arrays.values()))
    length = len(arrays[y]) if y else max(lengths, key=lambda rows: (lengths[rows] * (rows > 1), rows))
    used = (
        [x, y] if x and y else sorted((n for n in arrays if len(arrays[n]) == length), key=lambda n: n == y)
    )
    if len({len(arrays[name]) for name in used}) > 1:
        shapes = " and ".join(f"{name} is {variables[name].shape}" for name in used)
        raise InputError(f"{file.name}: {shapes}. Both need one row for each sample.")
    table = ArrayTable(file, {name: arrays[name] for name in used})
    table.unread = [name for name in variables if name not in used]
    return table


def _is_table(value: Any) -> bool:
    if not isinstance(value, np.ndarray) or not value.size:
        return False
    if value.dtype.names:
        return value.ndim == 1 and all(value.dtype[name].kind in "biufUSM" for name in value.dtype.names)
    return value.ndim in (1, 2) and value.dtype.kind in "biufU"


def _as_columns(array: Any) -> Any:
    """Turns a row vector into a column, since MATLAB and Octave often keep a vector as a row."""
    flat = array.ndim == 1 or len(array) == 1
    return array.reshape(-1, 1) if flat and not array.dtype.names else array
