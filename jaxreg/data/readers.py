"""Ways to read a data set's rows again. Calling a reader starts its blocks afresh."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.core.devices import resolve_devices
from jaxreg.data.inputs import row_blocks
from jaxreg.errors import InputError

type Block = tuple[Floats, ...]  # X (k, n), y (k,), and the weights (k,) if there are any
type Reader = Callable[[], Iterable[Block]]
type Work = Callable[[Block, Any], Any]  # of a block, and of its rows' labels or `None`
type Combine = Callable[..., Any]  # of any number of results

COPIED = 2**16  # values
WITNESSES = 64  # rows of a larger array, kept to show whether it was changed in place
VIEWED = 2**23  # values of an array that are worked on at once


def reduce_blocks(read: Reader, work: Work, combine: Combine, labels: Any = None) -> Any:
    """`work` on every block, combined. A reader with its own `reduce` does so where the rows lie."""
    if hasattr(read, "reduce"):
        return read.reduce(work, combine, labels)
    return reduce_in_turn(read(), work, combine, labels)


def reduce_in_turn(blocks: Iterable[Block], work: Work, combine: Combine, labels: Any) -> Any:
    """Works on the blocks one after another and combines the results. Returns `None` if there is no row."""
    total, start = None, 0
    for block in blocks:
        rows = slice(start, start := start + len(block[1]))
        if len(block[1]):
            part = work(block, None if labels is None else labels[rows])
            total = part if total is None else combine(total, part)
    return total


class ArrayReader:
    """Reads X, y and any weights again. It copies small ones, and notices most changes to large ones."""

    def __init__(self, *arrays: Any) -> None:
        if isinstance(arrays[0], np.ndarray):  # the weights can be on a device
            arrays = tuple(map(np.asarray, arrays))
        self.arrays, self.witnesses = arrays, b""
        if isinstance(arrays[0], np.ndarray) and arrays[0].size <= COPIED:  # JAX arrays cannot change
            self.arrays = tuple(values.copy() for values in arrays)
        elif isinstance(arrays[0], np.ndarray):
            self.witnesses = self._some_rows()

    def _some_rows(self) -> bytes:
        return b"".join(values[:: -(-len(values) // WITNESSES)].tobytes() for values in self.arrays)

    def __getstate__(self) -> dict[str, Any]:
        """Pickles NumPy arrays, because unpickling a JAX array would round it to float32."""
        return vars(self) | {"arrays": tuple(map(np.asarray, self.arrays))}

    def __call__(self) -> Iterator[Block]:
        return self._blocks(row_blocks(*self.arrays[0].shape))

    def reduce(self, work: Work, combine: Combine, labels: Any) -> Any:
        m, n = self.arrays[0].shape
        size = max(1, VIEWED // n)
        slices = (slice(start, start + size) for start in range(0, m, size))
        return reduce_in_turn(self._blocks(slices), work, combine, labels)

    def _blocks(self, slices: Iterable[slice]) -> Iterator[Block]:
        if self.witnesses and self.witnesses != self._some_rows():
            raise InputError("X or y has changed since the Dataset was made. Make a new one.")
        for rows in slices:
            with (
                resolve_devices().use_float64()
                if not isinstance(self.arrays[0], np.ndarray)
                else nullcontext()
            ):
                block = tuple(np.asarray(values[rows], np.float64) for values in self.arrays)
            yield block


@dataclass(frozen=True)
class MappedReader:
    """Another reader's rows, with `transform(X)`, which has `width` columns, in place of X."""

    source: Reader
    transform: Callable[[Floats], Floats]
    width: int

    def __call__(self) -> Iterator[Block]:
        for block in self.source():
            yield from _mapped(self.transform, self.width, block)

    def reduce(self, work: Work, combine: Combine, labels: Any) -> Any:
        mapped = partial(_work_on_mapped, self.transform, self.width, work, combine)
        return reduce_blocks(self.source, mapped, combine, labels)


def _mapped(transform: Callable[[Floats], Floats], width: int, block: Block) -> Iterator[Block]:
    for rows in row_blocks(len(block[1]), width):
        yield transform(block[0][rows]), *(values[rows] for values in block[1:])


def _work_on_mapped(
    transform: Callable[[Floats], Floats], width: int, work: Work, combine: Combine, block: Block, labels: Any
) -> Any:
    return reduce_in_turn(_mapped(transform, width, block), work, combine, labels)


@dataclass(frozen=True, eq=False)
class FoldReader:
    """Another reader's rows with the label `fold`, or else all its other rows."""

    source: Reader
    labels: Any
    fold: int
    inside: bool

    def __call__(self) -> Iterator[Block]:
        start = 0
        for block in self.source():
            kept = (self.labels[start : (start := start + len(block[1]))] == self.fold) == self.inside
            if len(kept) < len(block[1]):
                raise InputError("The rows have changed since they were split. Load them again.")
            if kept.any():
                yield tuple(values[kept] for values in block)
