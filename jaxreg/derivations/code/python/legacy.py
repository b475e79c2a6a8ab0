"""Idioms that were right when students wrote them, and that today's Python, NumPy and pandas reject."""

import functools
import sys
import time
from typing import Any

import numpy as np

PYTHON_2_NAMES: dict[str, Any] = {"xrange": range, "unicode": str, "long": int, "reduce": functools.reduce}
PYTHON_2_LISTS: dict[str, Any] = {
    function.__name__: lambda *arguments, function=function: list(function(*arguments))
    for function in (map, zip, filter, range)
}


def restore_numpy() -> None:
    old = {
        "float": float,
        "int": int,
        "object": object,
        "float_": np.float64,
        "mat": np.asmatrix,
        "product": np.prod,
    }
    old |= {"Inf": np.inf, "infty": np.inf, "NINF": -np.inf, "NaN": np.nan, "row_stack": np.vstack}
    old |= {"asscalar": lambda array: array.item(), "asfarray": lambda array: np.asarray(array, float)}
    vars(np).update(old)
    vars(time).setdefault("clock", time.perf_counter)


class _Mixed:
    """The indexer `ix`: by label, and else by position."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame

    def __getitem__(self, key: Any) -> Any:
        try:
            return self.frame.loc[key]
        except KeyError, TypeError:
            return self.frame.iloc[key]


@functools.cache
def restore_pandas() -> None:
    pandas = sys.modules["pandas"]
    frame, series = pandas.DataFrame, pandas.Series
    drop, get = frame.drop, series.__getitem__

    def by_label_or_position(self: Any, key: Any) -> Any:
        if isinstance(key, tuple):
            return self.to_numpy()[key]
        positional = (
            isinstance(key, int | np.integer) and self.index.dtype.kind not in "iuf" and key not in self.index
        )
        return self.iloc[key] if positional else get(self, key)

    for kind in (frame, series):
        kind.as_matrix = lambda self, columns=None: (self if columns is None else self[columns]).to_numpy(
            copy=True
        )
        kind.ix, kind.iteritems = property(_Mixed), kind.items
        kind.append = lambda self, other, **options: pandas.concat(
            [self, pandas.DataFrame([other]) if isinstance(other, dict) else other], **options
        )
    frame.drop = lambda self, labels=None, axis=0, **options: drop(self, labels, axis=axis, **options)
    series.__getitem__ = by_label_or_position
    series.reshape = lambda self, *shape: self.to_numpy().reshape(*shape)
    series.ravel = lambda self: self.to_numpy()


def divided(left: Any, right: Any) -> Any:
    """Python 2's `/`."""
    whole = isinstance(left, int | np.integer) and isinstance(right, int | np.integer)
    return left // right if whole else left / right


def number(value: Any) -> Any:
    """An array of one entry, which NumPy used to take for a number."""
    return value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
