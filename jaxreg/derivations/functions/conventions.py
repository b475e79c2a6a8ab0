"""The ways in which courses lay out arguments and results. A function is right if it is right in one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np

from jaxreg.arrays import Floats
from jaxreg.derivations.functions.signature import Signature
from jaxreg.derivations.judge.samples import Sample, paper_samples, random_samples

type Vectors = Literal[
    "flat", "columns", "theta row", "theta column", "y column", "samples across", "flat across"
]

_VECTORS: dict[Vectors, tuple[tuple[int, ...], tuple[int, ...], str]] = {  # shapes of theta and of y
    "flat": ((-1,), (-1,), ""),
    "columns": ((-1, 1), (-1, 1), "takes column vectors"),
    "theta row": ((1, -1), (-1, 1), "takes the parameters as a row and y as a column"),
    "theta column": ((-1, 1), (-1,), "takes the parameters as a column"),
    "y column": ((-1,), (-1, 1), "takes y as a column"),
    "samples across": ((-1, 1), (1, -1), "takes one sample per column"),
    "flat across": ((-1,), (-1,), "takes one sample per column"),
}


_CONTAINERS: dict[str, Callable[[Any], Any]] = {
    "numpy": lambda array: array.copy(),
    "jax": jnp.asarray,
    "matrix": np.matrix,
    "list": lambda array: array.tolist(),
}


@dataclass(frozen=True)
class Convention:
    """How a sample becomes arguments."""

    data: Literal["design", "features", "one feature", "one sample"]
    vectors: Vectors = "flat"
    features: int | None = None
    intercept: bool = True
    packing: Literal["intercept first", "intercept last", "pair", "dict"] = "intercept first"
    array: Literal["numpy", "jax", "matrix", "list"] = "numpy"

    @property
    def samples(self) -> list[Sample]:
        return self._fitted(random_samples(self.features, self.intercept))

    @property
    def paper(self) -> list[Sample]:
        return self._fitted(paper_samples(self.features, self.intercept))

    def _fitted(self, samples: Sequence[Sample]) -> list[Sample]:
        return [sample.rows(slice(1)) if self.data == "one sample" else sample for sample in samples]

    def remarks(self, signature: Signature) -> list[str]:
        seen = {
            _VECTORS[self.vectors][2]: True,
            "adds the column of ones itself": self.data == "features" and "b" not in signature,
            "is written for one feature": self.data == "design" and self.features == 1,
            "has no intercept: the line goes through the origin": not self.intercept,
            "keeps the parameters as (w, b)": self.packing in ("intercept last", "pair"),
            "takes one sample": self.data == "one sample",
            "takes np.matrix arguments": self.array == "matrix",
        }
        return [remark for remark, applies in seen.items() if remark and applies]

    def arguments(self, sample: Sample, signature: Signature) -> dict[str, Any]:
        """Fresh arrays for each call, since a function may write to them. They may be JAX tracers."""
        theta_shape, y_shape, _ = _VECTORS[self.vectors]
        convert = _CONTAINERS[self.array]
        X = sample.X if self.data == "design" else sample.features
        weights = sample.theta[int(sample.intercept) :]
        if self.data == "one feature":
            X, w = X.reshape(y_shape), weights[0]
        elif self.data == "one sample":
            X, w, y_shape = X[0, 0], weights[0], ()
        else:
            X = X.T if self.vectors in ("samples across", "flat across") else X
            w = convert(weights.reshape(theta_shape))
        b = sample.theta[0]
        if self.packing in ("pair", "dict"):
            theta: Any = (w, b) if self.packing == "pair" else {"w": w, "b": b}
        elif not sample.intercept:
            theta = w
        else:
            order = np.roll(np.arange(len(sample.theta)), -(self.packing == "intercept last"))
            theta = convert(sample.theta[order].reshape(theta_shape))
        values = {"X": convert(X), "y": convert(sample.y.reshape(y_shape)[()]), "theta": theta, "b": b}
        values["w"] = w if "b" in signature else theta
        values["predictions"] = convert((sample.X @ sample.theta).reshape(y_shape))
        if "pairs" in signature:
            values["pairs"] = np.column_stack([sample.features, sample.y])
        return values


def layouts(signature: Signature) -> tuple[list[Convention], list[Convention]]:
    """The layouts with several features, plainest first, and those with one."""
    if "pairs" in signature:
        return [], [Convention("one feature", features=1)]
    apart = "b" in signature
    data: list[Literal["design", "features"]] = ["features"] if apart else ["design", "features"]
    wide = [Convention(form, vectors) for vectors in _VECTORS for form in data]
    wide += [Convention(data[0], array="jax"), Convention(data[0], "theta row", array="matrix")]
    narrow = [Convention("one feature", vectors, 1) for vectors in ("flat", "columns")]
    if not apart:
        packed = signature.has_parameters
        packings = ("intercept last", "pair", "dict") if packed else ()
        wide += [Convention("features", packing=packing) for packing in packings]  # type: ignore[arg-type]
        narrow += [Convention("one feature", features=1, packing=packing) for packing in packings]  # type: ignore[arg-type]
        narrow += [Convention("design", vectors, 1) for vectors in ("flat", "columns")]
        narrow.append(Convention("one feature", features=1, intercept=False))
    wide.append(Convention(data[0], array="list"))
    narrow.append(Convention("one feature", features=1, array="list"))
    if signature.columns_only:
        wide, narrow = ([each for each in group if _in_columns(each)] for group in (wide, narrow))
    return wide, narrow


def _in_columns(layout: Convention) -> bool:
    plain = layout.array == "numpy" and layout.packing in ("intercept first", "intercept last")
    return plain and layout.vectors in ("columns", "theta row")


def fixed_size_layouts(signature: Signature) -> list[Convention]:
    """For a function that is written out for two features, or for four."""
    vectors: list[Vectors] = ["columns"] if signature.columns_only else ["flat", "columns"]
    data: list[Literal["design", "features"]] = ["features"] if "b" in signature else ["design", "features"]
    sized = [Convention(form, each, features) for features in (2, 4) for form in data for each in vectors]
    return [] if "pairs" in signature else sized


def one_sample_layouts(signature: Signature) -> list[Convention]:
    """For a function that takes the numbers x and y of a single row."""
    packed = signature.has_parameters and "b" not in signature
    layout = Convention("one sample", features=1)
    return [layout, replace(layout, packing="intercept last")] if packed else [layout]


def pieces_of(result: object) -> list[Floats]:
    """The arrays in a function's result, in order. Whatever is not numbers is left out."""
    if isinstance(result, Mapping):
        result = tuple(result.values())
    if isinstance(result, tuple):
        return [piece for part in result for piece in pieces_of(part)]
    if result is None or isinstance(result, str):
        return []
    try:
        array = np.asarray(result.detach() if hasattr(result, "detach") else result)
    except ValueError:  # a ragged list, such as [w, b] or a history of such pairs
        return pieces_of(tuple(result))[:2] if isinstance(result, list) else []
    return [array] if array.dtype.kind in "iuf" else []


@dataclass(frozen=True)
class Pick:
    """Where in a result the answer is: one piece, or the intercept's piece and then the weights'."""

    positions: tuple[int, ...]
    intercept_last: bool = False
    last_row: bool = False

    def take(self, pieces: list[Floats]) -> Floats:
        chosen = [pieces[i][-1] if self.last_row else pieces[i] for i in self.positions]
        return np.roll(np.concatenate([np.ravel(piece) for piece in chosen]), int(self.intercept_last))

    @property
    def intercept_first(self) -> bool:
        return not self.intercept_last and self.positions == tuple(sorted(self.positions))


def picks(pieces: list[Floats], size: int, layout: Convention, signature: Signature) -> Iterator[Pick]:
    """Every place where an answer of `size` numbers could be."""
    fixed = layout.data == "design" or (signature.has_parameters and "b" not in signature)
    orders = [layout.packing == "intercept last"] if fixed or size == 1 else [True, False]
    found = [Pick((i,), last) for i, piece in enumerate(pieces) if piece.size == size for last in orders]
    if layout.intercept and size > 1:
        found += [
            Pick((i, k))
            for k, i in permutations(range(min(len(pieces), 4)), 2)
            if (pieces[i].size, pieces[k].size) == (1, size - 1) and abs(i - k) == 1
        ]
    if len(pieces) == size > 2 and all(piece.size == 1 for piece in pieces):
        found.append(Pick(tuple(range(size))))
    paths = [i for i, piece in enumerate(pieces) if piece.ndim > 1 and len(piece) and piece[-1].size == size]
    if "steps" in signature and not any(pieces[pick.positions[-1]].ndim < 2 for pick in found):
        found += [Pick((i,), last, last_row=True) for i in paths for last in orders]
    free = (pick for pick in found if signature.intercept_first in (None, pick.intercept_first))
    yield from free if not fixed and layout.intercept and size > 1 else found
