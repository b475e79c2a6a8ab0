"""A data set: its summary, its names, and a way to read its rows again."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxreg import limits
from jaxreg.arrays import Floats, make_read_only
from jaxreg.core.evaluate import evaluate_cost, evaluate_gradient
from jaxreg.core.least_squares import LeastSquares
from jaxreg.core.summarise import summarise_rows
from jaxreg.core.summary import Summary, merge_summaries
from jaxreg.data.checks import (
    check_feature_count,
    check_summary,
    validate_arrays,
    validate_degree,
    validate_names,
    validate_theta,
    validate_weights,
)
from jaxreg.data.inputs import Input, categories, feature_names, listed
from jaxreg.data.libraries import check_same_order, library
from jaxreg.data.matrices import unpacked
from jaxreg.data.origin import Origin, column_facts
from jaxreg.data.powers import plain_summary, powers, with_degree
from jaxreg.data.readers import ArrayReader, Block, Combine, MappedReader, Reader, Work, reduce_blocks
from jaxreg.display import Result, Table, format_count
from jaxreg.errors import InputError
lazy from jaxreg.data.cluster import summarise_arrays


class Dataset(Result):
    """The features and targets that `solve`, `fit` and `sweep` work on. For a file, use `load`.

    The rows are read once, here, into a summary. Large arrays are not copied: plots and work on the
    rows read them again, so leave them unchanged while the data set is in use. A pandas, Polars,
    Arrow or Dask table gives its column names, and in memory its text columns become categories. NaN is
    an error here; `load` drops such rows instead.

    Args:
        X: The features, (m, n) or (m,), with a row for each sample and no column of ones.
        y: The targets, (m,) or (m, 1), paired with X's rows by position.
        features: A name for each of X's columns. The default is a table's own, or x1, x2, ...
        target: A name for y. The default is a series' own, or y.
        degree: Adds x^2 and so on, up to this power, after each feature that is not a category's.
        sample_weight: How much each row counts in the cost, (m,). None may be negative.

    >>> data = Dataset([1, 2], [300, 500])
    >>> round(data.cost([0, 0]))
    85000
    """

    features: tuple[str, ...]
    inputs: tuple[Input, ...]  # the columns that the features come from
    target: str
    summary: Summary
    origin: Origin
    weighted: bool
    all_inputs: tuple[Input, ...]  # also the categories with one level, which make no feature
    linear: Dataset | None = None  # with powers: the same rows without them
    centred: Dataset | None = None  # with powers: those of x − centre, which keep their digits

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        features: Sequence[str] | None = None,
        target: str | None = None,
        degree: int = 1,
        sample_weight: Any = None,
    ) -> None:
        degree = validate_degree(degree)
        self.weighted = sample_weight is not None
        if self.weighted:
            check_same_order(X, sample_weight)
            check_same_order(y, sample_weight)
        self._read_arrays(X, y, features, target, sample_weight)
        if degree > 1:
            vars(self).update(vars(copy.copy(self).of_degree(degree)))

    def _read_arrays(
        self, X: Any, y: Any, features: Sequence[str] | None, target: str | None, weights: Any
    ) -> None:
        inputs = None
        if type(X) is not np.ndarray or type(y) is not np.ndarray:
            check_same_order(X, y)
            labelled = X, y
            (X, inputs), (y, own_target) = unpacked(X, "X", features), unpacked(y, "y")
            target = own_target[0].name if target is None and own_target else target
            if own_target and own_target[0].kind == "category":
                raise InputError("y holds text. It must be numbers.")
            if "dask" in (library(X), library(y)):
                summary, read = summarise_arrays(*labelled, weights)
                inputs = inputs or _numbers(features, len(summary.centre) - 1)
                self._keep(summary, read, inputs, str(target or "y"), Origin("Dask arrays"))
                return
        X, y = validate_arrays(X, y)
        inputs = inputs or _numbers(features, X.shape[1])
        arrays = (X, y) if weights is None else (X, y, validate_weights(weights, len(y)))
        self._keep(summarise_rows(*arrays), ArrayReader(*arrays), inputs, str(target or "y"), Origin())

    @classmethod
    def from_summary(
        cls,
        summary: Summary,
        read: Reader,
        inputs: Sequence[Input],
        target: str,
        origin: Origin,
    ) -> Dataset:
        """Makes a data set from rows that a reader has summarised already.

        Args:
            summary: The summary of the rows.
            read: A function that yields the rows in blocks, from the start at each call.
            inputs: The columns that the features come from.
            target: The target's name.
            origin: Where the rows came from.
        """
        data = cls.__new__(cls)
        data.weighted = bool(origin.weights)
        data._keep(summary, read, inputs, target, origin)
        return data

    def _keep(
        self,
        summary: Summary,
        read: Reader,
        inputs: Sequence[Input],
        target: str,
        origin: Origin,
    ) -> None:
        self.all_inputs = tuple(inputs)
        self.inputs = tuple(column for column in inputs if column.features)
        self.features = validate_names(feature_names(inputs), len(summary.centre) - 1)
        check_summary(summary, read, (*self.features, target))
        self.summary, self.target, self.origin, self._read = summary, target, origin, read
        self._least_squares: dict[tuple[bool, bool], LeastSquares] = {}
        self.optima: dict[bool, tuple[Floats, Floats]] = {}  # refined ones, by whether they have an intercept

    def _derived(self, summary: Summary, read: Reader, inputs: Sequence[Input]) -> Dataset:
        data = Dataset.__new__(Dataset)
        data.weighted = self.weighted
        data._keep(summary, read, inputs, self.target, self.origin)
        return data

    def mapped(self, transform: Callable[[Floats], Floats], inputs: Sequence[Input]) -> Dataset:
        """A data set with the features `transform`(X), which `inputs` describes. It reads the rows once."""
        read = MappedReader(self._read, transform, len(feature_names(inputs)))
        return self._derived(self._reduce(read, _summarise_block, _merged, None), read, inputs)

    def of_degree(self, degree: int) -> Dataset:
        """A data set with the powers of each number and date, up to `degree`."""
        return (
            self if degree == 1 else self.with_powers(with_degree(self.inputs, degree, self.least_squares()))
        )

    def with_powers(self, inputs: Sequence[Input]) -> Dataset:
        """A data set with the powers and centres that `inputs` gives to this one's columns."""
        if (names := feature_names(inputs)) == self.features:
            return self
        check_feature_count(len(names))
        if len(set(names)) < len(names):
            taken = [name for name in self.features if names.count(name) > 1]
            raise InputError(f"A power would have the name of the column {listed(taken)}. Leave that out.")
        for column in inputs:
            if abs(column.centre) > limits.MAX_MAGNITUDE ** (1 / column.degree):
                raise InputError(
                    f"{column.features[-1]!r} would be past {limits.MAX_MAGNITUDE:g}. "
                    "Ask for a lower degree, or change that column's unit."
                )
        centred = self.mapped(partial(powers, inputs, True), list(map(Input, names)))
        read = MappedReader(self._read, partial(powers, inputs, False), len(names))
        data = self._derived(plain_summary(centred.summary, inputs), read, inputs)
        data.linear, data.centred = self, centred
        return data

    def subset(self, summary: Summary, select: Callable[[Reader], Reader]) -> Dataset:
        """A data set of the rows that `select` keeps.

        `summary` is those rows' summary, which is of the centred powers if there are any.
        """
        centred = self.centred and self.centred.subset(summary, select)
        summary = plain_summary(summary, self.inputs) if centred else summary
        data = self._derived(summary, select(self._read), self.inputs)
        data.centred = centred
        data.origin = replace(self.origin, name=f"part of {self.origin.name}", is_part=True)
        return data

    def reduce(self, work: Work, combine: Combine, labels: Any = None) -> Any:
        """Calls `work` on each block of rows and its `labels`, and joins the results with `combine`.

        Dask does so on its workers.
        """
        return self._reduce(self._read, work, combine, labels)

    def _reduce(self, read: Reader, work: Work, combine: Combine, labels: Any) -> Any:
        changed = InputError(f"{self.origin.name} has changed since it was loaded. Load it again.")
        counted = reduce_blocks(read, partial(_count, work, changed), partial(_add_counts, combine), labels)
        if counted is None or counted[0] != self.rows:
            raise changed
        return counted[1]

    @property
    def categories(self) -> dict[str, tuple[str, ...]]:
        """Each category's levels. The first is the baseline, and has no feature."""
        return categories(self.inputs)

    @property
    def indicators(self) -> NDArray[np.bool_]:
        """(n,): which features are a category's zeros and ones."""
        return np.array([bool(column.levels) for column in self.inputs for _ in column.features])

    @property
    def device_arrays(self) -> tuple[Any, ...] | None:
        """X, y and any weights, if X and y are JAX arrays on an accelerator or sharded."""
        read = self._read
        return (
            read.arrays
            if isinstance(read, ArrayReader) and not isinstance(read.arrays[0], np.ndarray)
            else None
        )

    @property
    def rows(self) -> int:
        return self.summary.rows

    @property
    def total_weight(self) -> float:
        """The m of the cost: the sum of the sample weights, or else the number of rows."""
        return self.summary.total_weight if self.weighted else self.rows

    def blocks(self) -> Iterator[tuple[Floats, Floats]]:
        """The rows in order, as float64 blocks X (k, n) and y (k,)."""
        return ((block[0], block[1]) for block in self.weighted_blocks())

    def weighted_blocks(self) -> Iterator[Block]:
        """As `blocks`, with the sample weights (k,) third if there are any."""
        seen = 0
        for block in self._read():
            if (seen := seen + len(block[1])) > self.rows:
                break
            yield block
        if seen != self.rows:
            raise InputError(f"{self.origin.name} has changed since it was loaded. Load it again.")

    def sample(self, size: int) -> tuple[Floats, Floats]:
        """Returns X and y for at most `size` rows, in order. They are the same rows each time."""
        chosen = np.sort(np.random.default_rng(0).choice(self.rows, min(size, self.rows), replace=False))
        parts, start = [], 0
        for X, y in self.blocks():
            here = chosen[slice(*np.searchsorted(chosen, [start, start + len(y)]))] - start
            parts.append((X[here], y[here]))
            start += len(y)
        return np.concatenate([X for X, _ in parts]), np.concatenate([y for _, y in parts])

    def least_squares(self, intercept: bool = True, standardize: bool = False) -> LeastSquares:
        """The least-squares problem on these rows. `intercept` and `standardize` are as in `sweep`."""
        key = bool(intercept), bool(standardize)
        if key not in self._least_squares:
            self._least_squares[key] = LeastSquares(self.summary, *key)
        return self._least_squares[key]

    def parameter_names(self, intercept: bool = True) -> tuple[str, ...]:
        """The name of each entry of theta. With `intercept`, the first is "intercept"."""
        return ("intercept", *self.features) if intercept else self.features

    def cost(self, theta: Any, *, intercept: bool = True, device: str | None = None) -> float:
        """The cost J(θ) on these rows, in float64.

        Args:
            theta: The intercept, and then a weight for each feature.
            intercept: With `False`, the line goes through the origin and theta has only the weights.
            device: "cpu" or "gpu". By default the CPU, since this work is small.
        """
        theta = validate_theta(theta, self.parameter_names(intercept), "theta")
        return float(evaluate_cost(theta, self.least_squares(intercept).rows, device))

    def gradient(self, theta: Any, *, intercept: bool = True, device: str | None = None) -> Floats:
        """The partials ∂J/∂θⱼ on these rows, in float64.

        Args:
            theta: The intercept, and then a weight for each feature.
            intercept: With `False`, the line goes through the origin and theta has only the weights.
            device: "cpu" or "gpu". By default the CPU, since this work is small.
        """
        theta = validate_theta(theta, self.parameter_names(intercept), "theta")
        return make_read_only(evaluate_gradient(theta, self.least_squares(intercept).rows, device))

    def tables(self) -> list[Table]:
        origin = self.origin
        facts = {"rows": format_count(self.rows), "target": self.target, "features": ", ".join(self.features)}
        facts["target"] += origin.target_remark
        if origin.weights:
            facts["weights"] = origin.weights
        facts |= column_facts(self.inputs) | origin.omissions()
        return [Table(f"Data: {origin.name}", facts=facts)]

    def provenance(self) -> list[Table]:
        """The tables that a result prints about its data. There are none unless `load` chose the columns."""
        return self.tables() if self.origin.loaded else []

    def to_dict(self) -> dict[str, Any]:
        return {
            "source": self.origin.name,
            "rows": self.rows,
            "features": self.features,
            "categories": self.categories,
            "target": self.target,
            "sample_weight": self.origin.weights or None,
            **{
                name: getattr(self.origin, name)
                for name in ("default_target", "left_out", "dropped_rows", "skipped_rows", "summary_rows")
            },
        }


def require_dataset(data: object) -> None:
    if not isinstance(data, Dataset):
        raise InputError(
            f"Expected a Dataset, not {type(data).__name__}. Use jaxreg.Dataset(X, y) or jaxreg.load(source)."
        )


def _numbers(names: Sequence[str] | None, n: int) -> list[Input]:
    return [Input(name) for name in validate_names(names, n)]


def _summarise_block(block: Block, _: None) -> Summary:
    return summarise_rows(*block)


def _merged(*parts: Summary) -> Summary:
    return merge_summaries(parts)


def _count(work: Work, changed: InputError, block: Block, labels: Any) -> tuple[int, Any]:
    if labels is not None and len(labels) != len(block[1]):
        raise changed
    return len(block[1]), work(block, labels)


def _add_counts(combine: Combine, *parts: tuple[int, Any]) -> tuple[int, Any]:
    return sum(rows for rows, _ in parts), combine(*(result for _, result in parts))
