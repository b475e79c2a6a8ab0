"""One `=` as numbers: its two sides at a sample, for every value of its free indices."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import product
from typing import Any, Literal

import numpy as np

from jaxreg.derivations.formulas import algebra
from jaxreg.derivations.formulas.algebra import ShapeError, Value
from jaxreg.derivations.formulas.evaluation import Scope, residual_spread
from jaxreg.derivations.formulas.notations import Notation
from jaxreg.derivations.formulas.symbols import SymbolTable
from jaxreg.derivations.formulas.tree import Node, is_index
from jaxreg.derivations.judge.compare import Claim
from jaxreg.derivations.judge.problem import Problem
from jaxreg.derivations.judge.samples import Sample, random_samples
from jaxreg.derivations.judge.trials import Trial
from jaxreg.derivations.verification import Unread

type Mode = Literal["identity", "optimum", "substituted", "update"]


# Every formula of a note is tried on the same few samples.
@lru_cache(maxsize=256)
def at_optimum(problem: Problem, sample: Sample) -> Sample:
    return sample.at(problem.optimum(sample))


@lru_cache(maxsize=256)
def _suited(sample: Sample, positive: bool, logistic: bool) -> Sample:
    return Problem(logistic=logistic).suited(replace(sample, X=np.abs(sample.X)) if positive else sample)


class UnlikeSides(ShapeError):
    """Each side can be worked out, but their shapes differ."""


@dataclass(frozen=True)
class Equation:
    """`right` equals `left`: everywhere, at the optimum, with the best intercept for the weights
    substituted, or once `left` has taken a step.

    With `summed`, a side that has a value for each sample is added up first. `is_guess` says that a likelier
    layout has failed.
    """

    left: Node
    right: Node
    table: SymbolTable
    mode: Mode = "identity"
    columns: slice | None = None
    summed: bool = False
    is_guess: bool = False
    known: dict[Any, Value] = field(default_factory=dict)

    @property
    def sides(self) -> tuple[Node, Node]:
        return self.left, self.right

    def samples(self, notation: Notation) -> tuple[Sample, ...]:
        return tuple(map(self.suited, random_samples(notation.features, self.table.intercept)))

    def suited(self, sample: Sample) -> Sample:
        """The sample, in the domain of the note's model: labels for a classifier, and x > 0 for √x."""
        model = self.table.model
        return _suited(sample, bool(model and model.has("sqrt", "log")), self.table.cost.problem.logistic)

    @cached_property
    def free(self) -> dict[str, int]:
        """The indices that stand for any parameter, each with its least value."""
        found: dict[str, int] = {}
        penalty = self.table.cost.problem.penalty
        skips_intercept = bool(penalty and not penalty.intercept and self.table.uses(self.sides, "penalty"))
        skips_intercept |= not self.table.zero_based and bool(penalty)

        def visit(node: Node, summed: frozenset[str]) -> None:
            if node.op == "symbol" and self.table.of(node) == "parameter":
                for letter in set(filter(is_index, node.sub)) - summed:
                    least = self.table.column(node) == "weights" or skips_intercept
                    found[letter] = max(found.get(letter, 0), least)
            elif node.op in ("sum", "column") and node.name:
                visit(node.args[0], summed | {node.name})
            elif node.op == "sum":
                for part in (part for part in node.walk() if part.op == "derivative"):
                    visit(part.args[-1], summed)
            else:
                for arg in node.args[: 1 if node.op == "call" else None]:
                    visit(arg, summed)

        for node in self.table.with_definitions(*self.sides):
            if any(part.sub and self.table.of(part) == "parameter" for part in node.used_symbols):
                visit(node, frozenset())
        if not found and self._has_free_feature():
            found["j"] = 0
        if self.columns and not found:
            found["j"] = 0
        if len(found) > 2:
            raise Unread("it has more than two free indices")
        return dict(sorted(found.items()))

    def _has_free_feature(self) -> bool:
        """Whether xⱼ stands for any feature, though no θⱼ says so."""
        roles = {self.table.of(part) for side in self.sides for part in side.used_symbols if "j" in part.sub}
        sums = (part.name for side in self.sides for part in side.walk() if part.op == "sum")
        return "input" in roles and "target" not in roles and "j" not in sums

    def values(self, sample: Sample, notation: Notation) -> tuple[Sample, list[tuple[Value, Value, Value]]]:
        """The sample used, and for each value of the indices: the right side, what it should be, the left."""
        table = self.table
        if self.mode == "optimum":
            sample = at_optimum(table.cost.problem, sample)
        elif self.mode == "substituted":
            weights = sample.theta[1:]
            sample = sample.at(np.append(np.mean(sample.y - sample.features @ weights), weights))
        allowed = range(10)[self.columns or slice(None)]
        ranges = [[j for j in sample.columns if j >= least and j in allowed] for least in self.free.values()]
        if not all(ranges):
            raise ShapeError("the model has no such parameter", certain=False)
        sigma = residual_spread(sample, notation) if self.mode == "optimum" else None
        scope, found = Scope(sample, table, notation, sigma=sigma, known=self.known), []
        for numbers in product(*ranges):
            scope = replace(scope, bound=dict(zip(self.free, numbers, strict=True)))
            expected = start = scope(self.left)
            used = scope
            if self.mode == "update":
                stepped = scope.stepped()
                expected = replace(scope, sample=sample.at(stepped))(self.left)
                early = np.isin(sample.columns, list(table.moved))
                if early.any():
                    used = replace(scope, sample=sample.at(np.where(early, stepped, sample.theta)))
            found.append((used(self.right), expected, start))
        return sample, found

    def trial(self, sample: Sample, notation: Notation) -> Trial:
        sample, values = self.values(sample, notation)
        triples = []
        for actual, expected, start in values:
            if self.summed:
                base = start if self.mode == "update" else 0
                actual, expected = (base + (v - base).sum(axis=0, keepdims=True) for v in (actual, expected))
            actual, expected = self._aligned(actual, expected, sample.m)
            triples.append(
                (
                    actual,
                    expected,
                    np.broadcast_to(start.squeeze(), actual.shape) if self.mode == "update" else actual,
                )
            )
        actual, expected, start = (np.array(part, float) for part in zip(*triples, strict=True))
        return Trial(sample, actual, expected, start if self.mode == "update" else None)

    def claim(self, notation: Notation, vacuous: bool = True) -> Claim[Reading]:
        """The equation in one notation, for `compare`. Its trials end with the first that misses."""
        trials = []
        for sample in self.samples(notation):
            trials.append(self.trial(sample, notation))
            if not trials[-1].holds:
                break
        return Claim((self, notation), self.table.cost.problem, trials, vacuous=vacuous)

    def per_sample(self, notation: Notation) -> tuple[bool, bool]:
        """Whether the left side, and the right, have a value for each sample."""
        actual, expected, _ = self.values(self.samples(notation)[0], notation)[1][0]
        return len(expected) > 1, len(actual) > 1

    def _aligned(self, actual: Value, expected: Value, m: int) -> tuple[Value, Value]:
        """Gives the values one orientation, since a row and a column with the same entries are one answer."""
        first, second = actual.squeeze(), expected.squeeze()
        if first.shape == second.shape:
            return first, second
        constant = any(side.op == "number" for side in self.sides) and 1 in (first.size, second.size)
        if constant or (
            len(actual) != len(expected) and actual[0].squeeze().shape == expected[0].squeeze().shape
        ):
            first, second = np.broadcast_arrays(first, second)
            return first, second
        raise UnlikeSides(
            f"one side is {algebra.size(expected)} and the other {algebra.size(actual)}",
            certain=m in (*actual.shape[1:], *expected.shape[1:]) or min(first.ndim, second.ndim) > 0,
        )


type Reading = tuple[Equation, Notation]
