"""The value of a formula at a sample."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from jaxreg.derivations.formulas import algebra, limits
from jaxreg.derivations.formulas.algebra import ShapeError, Value, scalar
from jaxreg.derivations.formulas.derivatives import derivative, derivatives_at
from jaxreg.derivations.formulas.functions import function_value
from jaxreg.derivations.formulas.notations import Notation
from jaxreg.derivations.formulas.symbols import LOGISTIC, Role, SymbolTable
from jaxreg.derivations.formulas.syntax.parsing import parse_text
from jaxreg.derivations.formulas.tree import Node, is_index
from jaxreg.derivations.judge.samples import Sample
from jaxreg.derivations.verification import Unread

_INNER: tuple[Role, ...] = ("prediction", "defined")
SQUARED_ERROR = parse_text("Σ(ŷ − y)²/(2 len(y))")
_CROSS_ENTROPY = parse_text("−mean(y log(ŷ) + (1 − y) log(1 − ŷ))")


@dataclass(frozen=True)
class Scope:
    """`bound` holds the values of feature indices, and `summing` the letter of the enclosing Σ.

    `nudge` is added to the symbol that it names, to differentiate by it. `known` keeps what was worked out.
    `sigma` is the size of the noise, where it is not arbitrary. Inside an expectation, the sample's theta is
    the true one, and `estimate` is what θ̂, ŷ and the cost are worked from.
    """

    sample: Sample
    table: SymbolTable
    notation: Notation
    bound: Mapping[str, int] = field(default_factory=dict)
    summing: str | None = None
    traced: bool = False
    nudge: tuple[str, Value] | None = None
    sigma: Any = None
    estimate: Value | None = None
    known: dict[Any, Value] = field(default_factory=dict)
    work: Iterator[int] = field(default_factory=itertools.count)

    @property
    def noise(self) -> Any:
        return 0.7 + 10 * self.sample.alpha if self.sigma is None else self.sigma

    def __call__(self, node: Node) -> Value:
        """Evaluates a node, with a cache, since an edited formula shares most parts with the original."""
        if self.traced:
            return self._value(node)
        key = id(node), id(self.sample), self.notation, self.summing, self.sigma, *self.bound.items()
        if key not in self.known:
            self.known[key] = self._value(node), node, self.sample
        return self.known[key][0]

    def _value(self, node: Node) -> Value:
        if next(self.work) > limits.OPERATIONS:
            raise Unread(f"it takes more than {limits.OPERATIONS:,} operations to work out")
        if node.op not in _OPERATIONS:
            raise Unread("the terms that its dots stand for are not clear")
        return _OPERATIONS[node.op](self, node)

    def _product(self, node: Node) -> Value:
        left, right = self(node.args[0]), self(node.args[1])
        return algebra.multiply(left, right, node.name, self.sample.m, self.summing is not None)

    def _power(self, node: Node) -> Value:
        return algebra.power(self(node.args[0]), float(node.name), self.summing is not None)

    def _linear(self, node: Node) -> Value:
        return self._oriented(node, (self.sample.X @ self.sample.theta).reshape(-1, 1, 1))

    def _added(self, terms: tuple[Node, ...]) -> Value:
        values = [self(term) for term in terms]
        m = self.sample.m
        if any(value.shape[1:] == (m, m) for value in values):  # I takes its size from H, or from XXᵀ
            for k, term in enumerate(terms):
                if values[k].shape[1] != m and any(part.key == "I" for part in term.used_symbols):
                    values[k] = values[k][:, :1, :1] * np.eye(m)
        return reduce(algebra.add, values)

    def positions(self, node: Node) -> list[int]:
        """The entries of theta that a parameter's symbol stands for."""
        columns = self.sample.columns
        held = self.table.column(node) if node.name else "all"
        if len(node.sub) > 1 and node.key not in self.table.parameters:
            raise Unread(f"the subscripts of {node} are not understood")
        if letters := [part for part in node.sub if is_index(part)]:
            if letters[0] not in self.bound:
                raise Unread(f"the index of {node} is not that of a parameter")
            held = self.bound[letters[0]]
        if held == "all" or (held == "weights" and self.notation.ones):
            order = list(range(len(columns)))
            return order[1:] + order[:1] if self.notation.variant and self.sample.intercept else order
        found = [k for k, column in enumerate(columns) if column == held or (held == "weights" and column)]
        if not found:
            raise ShapeError(f"the model has no {node}", certain=False)
        return found

    def _symbol(self, node: Node) -> Value:
        sample, role = self.sample, self.table.of(node)
        is_estimate = role == "cost" or bool(node.marks & {"hat", "star"})
        if self.estimate is not None and is_estimate:
            fitted = sample.at(self.estimate)
            sigma = residual_spread(fitted, self.notation)
            return replace(self, sample=fitted, estimate=None, sigma=sigma, known={})._symbol(node)
        match role:
            case "parameter":
                theta = self.stepped() if "new" in node.marks else sample.theta
                return theta[np.array(self.positions(node))].reshape(1, -1, 1)
            case "input":
                return self._input(node)
            case "target":
                return self._oriented(node, sample.y.reshape(-1, 1, 1))
            case "prediction":
                return self._oriented(node, self._predictions())
            case "weight":
                square = self.notation.matrix and not node.sub and not node.index
                return np.diag(sample.row_weights)[None] if square else sample.row_weights.reshape(-1, 1, 1)
            case "defined":
                value = replace(self, summing=None)(self.table.definition(node))
                return (
                    self._oriented(node, value)
                    if sample.m in value.shape[:2] and value.shape[2] == 1
                    else value
                )
            case "cost":
                return self._cost(node)
            case "noise":
                return scalar(self.noise)
            case "constant":
                return self._constant(node)
            case "rate" | "count" | "penalty":
                return scalar({"rate": sample.alpha, "count": sample.m, "penalty": sample.l2}[role])
        raise Unread(f"the note does not say what {node} is")

    def _constant(self, node: Node) -> Value:
        """π, the identity matrix, or a column of ones."""
        if node.name == "π":
            return scalar(np.pi)
        sample = self.sample
        diagonal = np.ones(len(sample.theta) if self.notation.ones else sample.features.shape[1])
        diagonal[0] = not (node.sub == ("0",) and self.notation.ones and sample.intercept)
        return np.diag(diagonal)[None] if node.name == "I" else np.ones((1, sample.m, 1))

    def stepped(self) -> Value:
        """Theta after one step of optax on the note's cost."""
        problem = self.table.cost.problem
        stepped = derivatives_at(problem, self.sample).stepped
        # A likelihood is maximised, so its step goes the other way.
        return stepped if problem.scale.constant > 0 else 2 * self.sample.theta - stepped

    def _predictions(self) -> Value:
        if self.table.model is None:
            return (self.sample.X @ self.sample.theta).reshape(-1, 1, 1)
        notation = self.notation._replace(matrix=False)
        return replace(self, notation=notation, summing=None, bound={})(self.table.model)

    def _sample_index(self, node: Node) -> str:
        letters = [part for part in node.sub if is_index(part) and part not in self.bound] + [*node.index]
        if len(letters) > 1 or (
            letters and (letters[0].isdigit() or self.summing not in (None, "", *letters))
        ):
            raise Unread(f"the index of {node} is not the one that runs over the samples")
        return "".join(letters)

    def _oriented(self, node: Node, value: Value) -> Value:
        if self.table.of(node) == "target" and node.key != node.name:
            raise Unread(f"the note does not say what {node} is")
        if self.notation.matrix and not self._sample_index(node):
            column = algebra.as_column(value)
            return column.mT if self.table.samples_across and node.name in ("Y", "Z") else column
        self._sample_index(node)
        return algebra.by_sample(value, self.sample.m)

    def _input(self, node: Node) -> Value:
        sample = self.sample
        if node.index in self.bound:  # xᵢʲ, with the feature above the line
            node = replace(node, sub=(*node.sub, node.index), index="")
        numbers = [
            self.bound.get(part, part) for part in node.sub if part in self.bound or not is_index(part)
        ]
        is_curve = self.table.model not in (None, LOGISTIC) and self.table.inputs.get("x") == 1
        if is_curve and (numbers or node.name == "X"):
            raise Unread(f"the hypothesis does not say what {node} is")
        if (named := self.table.inputs.get(node.key)) is not None:
            numbers = [named]
        if not numbers:
            # Beside the matrix X of a line, the x in Σxᵢ is the feature alone.
            alone = self.notation[:2] == (1, True) and node.name == "x" and self.summing is not None
            X = sample.X if self.notation.ones and not alone else sample.features
            if X is sample.X and self.notation.variant and sample.intercept:
                X = X[:, np.roll(np.arange(X.shape[1]), -1)]
            if self.notation.matrix and not self._sample_index(node):
                return X.T[None] if self.table.samples_across else X[None]
            self._sample_index(node)
            return X[:, :, None]
        if len(numbers) > 1 or not re.fullmatch("[0-9]", str(numbers[0])):
            raise Unread(f"the subscript of {node} is not a feature's number")
        if int(numbers[0]) not in sample.columns:
            raise ShapeError(f"the model has no feature {node}", certain=False)
        return self._oriented(node, sample.X[:, sample.columns.index(int(numbers[0]))].reshape(-1, 1, 1))

    def _call(self, node: Node) -> Value:
        callee, *arguments = node.args
        role = self.table.of(callee)
        if role in ("prediction", "target"):
            given = [arg for arg in arguments if not arg.head or self.table.of(arg.head) != "parameter"]
            if all(arg.op == "symbol" and self.table.of(arg) == "input" for arg in given):
                where = given[0] if given else callee
                sub = tuple(part for part in where.sub if is_index(part))
                return self._symbol(Node("symbol", (), "h", sub, where.index, frozenset({"hat"})))
            if len(given) == 1 and self.table.model is None:
                return self._predict(self(given[0]))
        elif all(
            (arg.head or arg.op == "list") and not (role == "cost" and "new" in arg.marks)
            for arg in arguments
        ):
            return self._symbol(callee)
        raise Unread(f"{node} is not understood with these arguments")

    def _predict(self, x: Value) -> Value:
        theta, x = self.sample.theta, algebra.by_sample(x, self.sample.m)
        apart = int(self.sample.intercept and not self.notation.ones)
        if x.shape[1:] != (len(theta) - apart, 1):
            raise ShapeError("the hypothesis is given something that is not an input", certain=False)
        return (x * theta[apart:].reshape(1, -1, 1)).sum(axis=1, keepdims=True) + apart * theta[0]

    def _cost(self, node: Node) -> Value:
        known = self.table.cost_of(node)
        if not self.traced:
            own = known.problem.own  # its value needs no compilation
            return scalar(own(self.sample) if own else derivatives_at(known.problem, self.sample).cost)
        written_with = {
            self.variable_name(part) for part in self.table.uses([known.formula or node], *_INNER)
        }
        if known.formula and self.nudge and self.nudge[0] in written_with:
            return replace(self, summing=None)(known.formula).sum(axis=0, keepdims=True)
        if known.value and not self.nudge:
            return scalar(known.value(self.sample))
        usual = _CROSS_ENTROPY if known.problem.logistic else SQUARED_ERROR
        return replace(self, summing=None)(usual) * known.problem.scale.at(self.sample.m)

    def _sum(self, node: Node) -> Value:
        (body,), (low, high), m = node.args, node.sub, self.sample.m
        if index := feature_index(node, self.table, self.bound):
            terms = [replace(self, bound={**self.bound, index: j})(body) for j in self._columns(node, index)]
            return reduce(algebra.add, terms, scalar(0.0))
        if low not in ("", "0", "1", "2", high) or not re.fullmatch("([A-Za-z](-1)?)?", high):
            raise Unread(f"the limits of {node} are not understood")
        if node.name in self.bound:
            raise Unread(f"{node.name} numbers both the parameters and the samples")
        value = algebra.by_sample(replace(self, summing=node.name[:1])(body), m)
        if len(value) == 1 and not algebra.is_scalar(value) and not node.name:
            raise ShapeError("it is not clear what its sum runs over", certain=False)
        first = m - 1 if low == high != "" else int(low == "2")
        rows = slice(first, m - (high.endswith("-1") and low != "0"))
        return (value * np.ones((m, 1, 1)))[rows].sum(axis=0, keepdims=True)

    def _column(self, node: Node) -> Value:
        if index := feature_index(node, self.table, self.bound):
            entries = [
                replace(self, bound={**self.bound, index: j})(node.args[0])
                for j in self._columns(node, index)
            ]
            return algebra.library(*entries).concatenate(entries, axis=1)
        entries = replace(self, summing=node.name)(node.args[0])
        return (entries * np.ones((self.sample.m, 1, 1))).reshape(1, self.sample.m, -1)

    def _columns(self, total: Node, index: str) -> list[int]:
        """The parameters that a sum over features takes in."""
        (body,), (low, high), table = total.args, total.sub, self.table
        if low == high != "" and not low.isdigit():
            return self.sample.columns[-1:]
        if not re.fullmatch("[012]?", low) or not re.fullmatch("([A-Za-z]([-+]1)?|[1-9])?", high):
            raise Unread(f"the limits of {total} are not understood")
        weights = any(table.column(part) == "weights" for part in body.symbols() if index in part.sub)
        counts_from_one = low == "1" and not table.zero_based and bool(table.uses([body], "input"))
        first = max(int(low or 0) - counts_from_one, weights)
        last = self.sample.columns[-1]
        if high.isdigit():
            last = int(high) + (weights and low == "0")
        elif high.endswith("-1") and high != table.last_feature:
            last -= low == "1" or (table.last_feature == high[0] and not weights)
        return [j for j in self.sample.columns if first <= j <= last]

    def _matrix(self, node: Node) -> Value:
        rows = [[self(entry) for entry in row.args] for row in (node.args if node.op == "matrix" else [node])]
        entries = [entry for row in rows for entry in row]
        if len(set(map(len, rows))) > 1 or not all(map(algebra.is_scalar, entries)):
            raise ShapeError("the entries of a matrix are not single numbers", certain=False)
        xp = algebra.library(*entries)
        return xp.concatenate(xp.broadcast_arrays(*entries), axis=2).reshape(-1, len(rows), len(rows[0]))

    def _nudged(self, node: Node, value: Value) -> Value:
        if self.nudge and self.nudge[0] == self.variable_name(node):
            change = self.nudge[1]
            return value + change.reshape(value.shape if value.size == change.size else change.shape)
        return value

    def variable_name(self, node: Node) -> str:
        return "ŷ" if self.table.of(node) == "prediction" else node.key


# How each kind of node is evaluated; `Node` describes the kinds.
_OPERATIONS: dict[str, Callable[[Scope, Node], Value]] = {
    "number": lambda scope, node: scalar(float(node.name)),
    "symbol": lambda scope, node: scope._nudged(node, scope._symbol(node)),
    "call": lambda scope, node: scope._nudged(node.args[0], scope._call(node)),
    "add": lambda scope, node: scope._added(node.args),
    "neg": lambda scope, node: -scope(node.args[0]),
    "times": Scope._product,
    "over": lambda scope, node: algebra.divide(*map(scope, node.args)),
    "power": Scope._power,
    "function": function_value,
    "sum": Scope._sum,
    "derivative": derivative,
    "column": Scope._column,
    "linear": Scope._linear,
    "list": Scope._matrix,
    "matrix": Scope._matrix,
}


def residual_spread(sample: Sample, notation: Notation) -> float:
    """The estimate of σ from the residuals: the unbiased one, or in the variant the likeliest."""
    errors = sample.X @ sample.theta - sample.y
    freedom = sample.m if notation.variant else max(sample.m - len(sample.theta), 1)
    return float(np.sqrt(errors @ errors / freedom))


def feature_index(total: Node, table: SymbolTable, bound: Mapping[str, int]) -> str | None:
    """The index of a sum that runs over the parameters, not the samples."""
    inner = {part.name for part in total.args[0].walk() if part.op == "sum"}
    variables = [variable for part in total.walk() if part.op == "derivative" for variable in part.args[1:]]
    for node in (part for part in total.args[0].used_symbols if part not in variables):
        for letter in filter(is_index, node.sub) if table.of(node) == "parameter" else ():
            if letter == total.name or not (total.name or letter in bound or letter in inner):
                return letter
    return None
