"""Dask arrays and data frames: each block is summarised where it lies, and only summaries travel."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from dask.delayed import delayed
lazy import dask.array
lazy from pandas.util import hash_pandas_object

from jaxreg.core.summarise import summarise_rows
from jaxreg.core.summary import Summary, merge_summaries
from jaxreg.data.accumulator import Accumulator, chunk_blocks
from jaxreg.data.checks import check_shapes, validate_arrays, validate_weights
from jaxreg.data.decoding import Decoder
from jaxreg.data.frames import FrameTable, from_pandas, numbered
from jaxreg.data.inputs import Input
from jaxreg.data.libraries import DIFFERENT_ORDERS, library
from jaxreg.data.readers import Block, Combine, Work, reduce_in_turn
from jaxreg.data.table import Batch, TableSource, distinct_cells
from jaxreg.errors import InputError

FAN_IN = 8


def _reduced(combine: Callable[..., Any], parts: Sequence[Any]) -> Any:
    """Combines delayed results up a tree, so that no worker holds more than a few."""
    while len(parts) > 1:
        parts = [delayed(combine)(*parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)]
    return parts[0].compute()


class DaskTable(TableSource):
    """A Dask frame as a source. Only its first rows come to this process, to show what the columns hold."""

    def __init__(self, native: Any) -> None:
        if not hasattr(native._meta, "columns"):
            raise InputError("load takes a Dask data frame. For arrays and series, use jaxreg.Dataset(X, y).")
        self.native, self.name = native, "the Dask table"
        empty = FrameTable(native._meta)
        self.names, self.has_header = empty.names, empty.has_header

    def _parts(self, columns: Sequence[int]) -> list[Any]:
        return list(self.native[[self.native.columns[j] for j in columns]].to_delayed())

    def head(self, rows: int) -> pl.DataFrame:
        frames, every = [], range(len(self.names))
        for part in self._parts(every):
            frames.append(_batch(part.head(rows).compute(), every).frame)
            if sum(map(len, frames)) >= rows:
                break
        return pl.concat(frames, how="vertical_relaxed").head(rows)

    def batches(self, columns: Sequence[int], decimals: Mapping[int, str]) -> Iterator[Callable[[], Batch]]:
        return (partial(_batch, part.compute(), columns) for part in self._parts(columns))

    def distinct(self, columns: Sequence[int]) -> Iterator[list[pl.Series]]:
        yield from delayed(list)(
            [delayed(_distinct)(part, columns) for part in self._parts(columns)]
        ).compute()

    def accumulate(self, decoder: Decoder, empty: Accumulator) -> Accumulator:
        # Only the names go to the workers, since this table holds the whole task graph.
        work = partial(_accumulate, self.names, decoder, empty)
        parts = enumerate(self._parts([*decoder.columns, *decoder.watched]))
        total: Accumulator = _reduced(Accumulator.merged, [delayed(work)(part, i) for i, part in parts])
        return total

    def reader(self, decoder: Decoder, total: Accumulator) -> DaskReader:
        decode = partial(_table_blocks, self.names, decoder, total.inputs)
        return DaskReader(self._parts(list(decoder.columns)), total.lengths, decode)


@dataclass(frozen=True, eq=False)
class DaskReader:
    """Delayed parts, how many rows each gives, and the function that makes a computed part into blocks."""

    parts: Sequence[Any]
    lengths: Sequence[int]
    decode: Callable[[Any], Iterator[Block]]

    def __call__(self) -> Iterator[Block]:
        for part in self.parts:
            yield from self.decode(part.compute())

    def reduce(self, work: Work, combine: Combine, labels: Any) -> Any:
        ends = np.cumsum(self.lengths)
        task = delayed(partial(_work_on_part, self.decode, work, combine))
        results = [
            task(part, None if labels is None else labels[end - length : end])
            for part, length, end in zip(self.parts, self.lengths, ends, strict=True)
            if length
        ]
        return _reduced(combine, results) if results else None


def _work_on_part(
    decode: Callable[[Any], Iterator[Block]], work: Work, combine: Combine, part: Any, labels: Any
) -> Any:
    return reduce_in_turn(decode(part), work, combine, labels)


def _table_blocks(names: list[str], decoder: Decoder, inputs: Sequence[Input], part: Any) -> Iterator[Block]:
    table = TableSource()
    table.name, table.names = "the Dask table", names
    return chunk_blocks(decoder.decode(table, _batch(part, list(decoder.columns))), inputs, ())


def _batch(part: Any, columns: Sequence[int]) -> Batch:
    return Batch(numbered([from_pandas(column) for _, column in part.items()], columns), range(len(part)))


def _distinct(part: Any, columns: Sequence[int]) -> list[pl.Series]:
    return distinct_cells(_batch(part, columns).frame, columns)


def _accumulate(
    names: list[str], decoder: Decoder, empty: Accumulator, part: Any, number: int
) -> Accumulator:
    table = TableSource()
    table.name, table.names = f"the Dask table, partition {number}", names
    chunk = decoder.decode(table, _batch(part, [*decoder.columns, *decoder.watched]))
    return empty.of(chunk, list(decoder.columns))


def summarise_arrays(X: Any, y: Any, weights: Any = None) -> tuple[Summary, DaskReader]:
    """The summary of X and y, of which one at least is Dask's, and a way to read their rows again."""
    arrays = _aligned(X, y, weights)
    _check_same_order(X, y)
    if weights is not None:
        _check_same_order(X, weights)
    parts = list(zip(*(array.to_delayed().ravel() for array in arrays), strict=True))
    summary = _reduced(_merged, [delayed(_summarise_block)(*part) for part in parts])
    if summary is None:
        raise InputError("X is empty. At least one row and one feature are needed.")
    return summary, DaskReader(list(map(delayed, parts)), arrays[0].chunks[0], _array_blocks)


def _as_array(values: Any) -> Any:
    if hasattr(values, "to_dask_array"):
        values = values.to_dask_array()
    array = dask.array.asarray(
        values if library(values) == "dask" or hasattr(values, "flat") else np.asarray(values)
    )
    return array.copy().compute_chunk_sizes() if math.isnan(array.size) else array


def _aligned(X: Any, y: Any, weights: Any) -> list[Any]:
    """Dask arrays whose blocks are the same whole rows."""
    X, y = _as_array(X), _as_array(y)
    check_shapes(X, y)
    others = [y] if weights is None else [y, _as_array(weights)]
    if others[-1].shape not in ((len(y),), (len(y), 1)):
        raise InputError(f"sample_weight needs one value for each of the {len(y):,} rows.")
    X = X.rechunk({1: -1}) if X.ndim == 2 else X
    return [X, *(values.rechunk({0: X.chunks[0]}) for values in others)]


def _check_same_order(X: Any, y: Any) -> None:
    """Refuses X and y whose labels are the same but in different orders, comparing them by their hashes."""
    if not all(library(values) in ("dask", "pandas") and hasattr(values, "index") for values in (X, y)):
        return
    first, second = (
        _as_array(
            values.map_partitions(_hashes, meta=(None, "u8"))
            if library(values) == "dask"
            else _hashes(values)
        )
        for values in (X, y)
    )
    if ((first != second).any() & (first.sum() == second.sum())).compute():
        raise InputError(DIFFERENT_ORDERS)


def _hashes(part: Any) -> Any:
    return hash_pandas_object(part.index)


def _checked(X: Any, y: Any, *weights: Any) -> tuple[Any, ...]:
    return *validate_arrays(X, y), *(validate_weights(values, len(y)) for values in weights)


def _summarise_block(*part: Any) -> Summary | None:
    return summarise_rows(*_checked(*part)) if len(part[1]) else None


def _merged(*parts: Summary | None) -> Summary | None:
    summaries = [part for part in parts if part is not None]
    return merge_summaries(summaries) if summaries else None


def _array_blocks(part: Sequence[Any]) -> Iterator[Block]:
    if len(part[1]):
        yield tuple(values.astype(np.float64, copy=False) for values in _checked(*part))
