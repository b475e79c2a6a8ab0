"""Paper working: numbers put in for the data and the parameters, checked to the digits shown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.derivations.formulas import limits
from jaxreg.derivations.formulas.algebra import ShapeError
from jaxreg.derivations.formulas.arithmetic import WorkedNumber, number
from jaxreg.derivations.formulas.chains import Chain
from jaxreg.derivations.formulas.evaluation import Scope
from jaxreg.derivations.formulas.notations import Notation
from jaxreg.derivations.formulas.symbols import RESIDUALS, Role, SymbolTable
from jaxreg.derivations.formulas.syntax.parsing import parse_text
from jaxreg.derivations.formulas.syntax.tables import Points
from jaxreg.derivations.formulas.tree import Node
from jaxreg.derivations.formulas.verdicts import require_known
from jaxreg.derivations.judge.samples import Sample, agree, show
from jaxreg.derivations.verification import Check, Unread
from jaxreg.display import format_number as digits

# How far a result may be off because numbers on the way to it were rounded and not shown.
_DRIFT = 2e-3
_REACH = 40  # lines


@dataclass
class Working:
    """What the student has given and found so far. `theta` holds their own values, by column.

    `stepped` gathers the new values of a step until it is complete. After a wrong number, `astray` is set
    until then: what follows only carries it forward, so its arithmetic alone is judged. `givens` holds the
    last numbers shown for each quantity. Data that is not `trusted` can bear a number out, but not refute it.
    It loses that trust far from where numbers were last `seen`, since another example may have begun.
    """

    x: Floats | None = None
    y: Floats | None = None
    alpha: float | None = None
    l2: float = 0.0
    theta: dict[int, float] = field(default_factory=dict)
    stepped: dict[int, float] = field(default_factory=dict)
    givens: dict[Node, Node] = field(default_factory=dict)
    solved: set[str] = field(default_factory=set)
    trusted: bool = True
    seen: tuple[int, int] | None = None
    astray: bool = False

    def give(self, points: Points) -> None:
        if points.named or self.x is None or not self.trusted:
            self.x, self.y, self.trusted, self.astray = points.x, points.y, points.named, False
            self.seen = points.cell or 0, points.line

    def follow(self, checks: Sequence[Check], chain: Chain) -> None:
        """Notes a closed form, after which a value for its parameter is a result and no longer a choice."""
        if any(check.kind == "solution" and check.verdict == "right" for check in checks):
            self.solved.add(chain.sides[0].key)

    def read(self, chain: Chain, table: SymbolTable) -> list[Check] | None:
        """The checks of a chain's numbers, or `None` if they are about something else."""
        values = {k: found for k, side in enumerate(chain.sides) if (found := number(side)) is not None}
        if not values:
            return []
        first, start = chain.sides[0], min(values)
        is_known = self.x is not None or bool(self.theta) or (start > 0 and not table.uses([first], None))
        is_known |= (
            len(values) > 1
            and chain.sides[start].op == "times"
            and chain.sides[start].has("matrix")
            and table.hypothesis
        )
        if (not is_known and first.key not in RESIDUALS) or first.op == "number":
            return None
        name = _without_step(first, table)
        self._confirm(values[max(values)])
        place = chain.statement.cell or 0, chain.lines[0]
        self.trusted &= self.seen is None or place[0] > self.seen[0] or place[1] - self.seen[1] <= _REACH
        self.seen = place
        if not start or self._note_given(first, values[max(values)], table):
            checks = []
        elif name.op == "symbol" and table.of(name) == "parameter":
            checks = self._parameter(chain, name, values, table)
        else:
            truths = [*self._true_values(first, table), *self._true_values(chain.sides[start - 1], table)]
            truths += self._true_values(replace(first, name="S"), table) if first.name == "s" else []
            checks = self._against(chain, start, values, truths, first)
            is_product = first.op == "times"  # its letters may be those of some other algebra
            if is_product or any(
                part.name in ("s", "σ") for part in first.symbols()
            ):  # books differ on these
                checks, self.astray = [check for check in checks if check.verdict == "right"], False
        checks = checks or self._from_givens(chain, start, values[start])
        for before, after in pairwise(values):
            check = self._arithmetic(chain.only(before, after), values[before], values[after])
            checks += [check] if check.verdict == "right" or chain.sides[before].op != "number" else []
        if start:
            self.givens[_unmarked(first)] = chain.sides[max(values)]
        return checks

    def line(self, chain: Chain, table: SymbolTable) -> list[Check]:
        """Checks `y = 0.6x + 2.2`, if it is the best line or the one found. Any other is an example."""
        first, last = chain.sides[0], chain.sides[-1]
        inputs = [part for part in last.symbols() if table.of(part) in ("input", None)]
        if not first.head or len(set(inputs)) != 1 or last.op != "add" or not last.has("number"):
            return []
        at = [number(_substituted(last, {inputs[0]: parse_text(x)})) for x in "012"]
        if None in at or not agree(np.diff([each.value for each in at if each], 2), 0):
            return []
        sample, lines = (
            self._sample(table, {}),
            {"the one that was found": [self.theta.get(k, np.nan) for k in (0, 1)]},
        )
        if sample is not None and sample.columns == [0, 1]:
            lines = {"the best one": list(table.cost.problem.optimum(sample)), **lines}
        for words, (b, w) in lines.items():
            if all(each and each.is_near(np.asarray(b + w * x), _DRIFT) for x, each in enumerate(at)):
                return [chain.check(len(chain.sides) - 1, "number", f"the line is {words}")]
        return []

    def _confirm(self, shown: WorkedNumber) -> None:
        """Columns that were only guessed to be x and y are so once the note works out y's sum or mean."""
        if self.y is not None and not shown.value.ndim:
            self.trusted |= any(shown.is_near(total, 0.0) for total in (self.y.sum(), self.y.mean()))

    def _from_givens(self, chain: Chain, start: int, shown: WorkedNumber) -> list[Check]:
        """The first numbers of a chain, against what the note's own values make of the side before them.

        That is its formula, or else the working that was last given for its name.
        """
        formula = _unmarked(chain.sides[start - 1]) if start else None
        if formula is None or (
            start == 1 and self.givens.get(formula, formula).op in ("number", "neg", "list", "matrix")
        ):
            return []
        found = number(_substituted(formula, self.givens))
        is_near = (
            found
            and found.value.shape == shown.value.shape
            and shown.is_near(found.value, _DRIFT, found.error)
        )
        return [chain.check(start, "number", "it follows from the values above")] if is_near else []

    def _note_given(self, name: Node, value: WorkedNumber, table: SymbolTable) -> bool:
        name = name.args[0] if name.name == "transpose" else name
        role, given = table.of(name) if name.op == "symbol" else None, value.value
        if role in ("input", "target") and not name.sub and not name.index and given.ndim:
            setattr(self, "x" if role == "input" else "y", given)
            self.trusted = True
        elif role in ("rate", "penalty") and not given.ndim:
            setattr(self, "alpha" if role == "rate" else "l2", float(given))
        return role in ("input", "target", "rate", "penalty", "count", "constant")

    def _sample(self, table: SymbolTable, theta: dict[int, float]) -> Sample | None:
        if self.x is None or self.y is None or self.y.ndim != 1 or len(self.x) != len(self.y):
            return None
        x = self.x.reshape(len(self.y), -1)
        x = x[:, 1:] if x.shape[1] > 1 and (x[:, 0] == 1).all() else x
        X = np.column_stack([np.ones(len(x)), x])[:, int(not table.intercept) :]
        if len(x) > limits.WORKED_ROWS or x.shape[1] != (table.features or x.shape[1]):
            return None
        sample = Sample(X, self.y, np.zeros(X.shape[1]), self.alpha or np.nan, table.intercept, self.l2)
        return sample.at(np.array([theta.get(column, np.nan) for column in sample.columns]))

    def _true_values(self, quantity: Node, table: SymbolTable) -> Iterator[Floats]:
        """What the quantity may stand for. Between the updates of a step, either θ may be meant."""
        for theta in (self.theta, self.theta | self.stepped):
            with suppress(Unread, ShapeError, LookupError):
                yield from self._evaluate(quantity, theta, table)

    def _evaluate(self, quantity: Node, theta: dict[int, float], table: SymbolTable) -> Iterator[Floats]:
        call = quantity.args[0] if quantity.op == "derivative" else quantity
        given = [number(arg) for arg in call.args[1:]] if call.op == "call" else []
        if given and all(each is not None and not each.value.ndim for each in given):
            numbers = [float(each.value) for each in given if each is not None]
            if table.of(call.args[0]) == "prediction" and table.model is None and len(numbers) == 1:
                yield np.asarray(theta.get(0, np.nan if table.intercept else 0) + theta[1] * numbers[0])
                return
            if len(numbers) != 1 + table.intercept:
                return
            slope_first = any(table.parameters.get(name) == 0 for name in "bc") and not table.zero_based
            theta = dict(zip((1, 0) if slope_first or not table.intercept else (0, 1), numbers, strict=False))
            quantity = quantity.rewritten(lambda part: part.args[0] if part == call else part)
        quantity, row = _without_row(quantity, table)
        require_known([quantity], table)
        sample = self._sample(table, theta)
        if sample is None or (np.isnan(sample.theta).any() and table.uses([quantity], *_FITTED)):
            return
        n = sample.features.shape[1]
        for notation in (Notation(n), Notation(n, variant=True), Notation(n, True, True)):
            for scaled in [
                table,
                *(map(table.with_scale, table.cost.problem.usual_scales) if table.open_scale else ()),
            ]:
                with suppress(ShapeError):
                    value = np.squeeze(Scope(sample, scaled, notation)(quantity))
                    yield from [value] if row is None else np.atleast_1d(value)[max(row - 1, 0) : row + 1]

    def _parameter(
        self, chain: Chain, name: Node, values: dict[int, WorkedNumber], table: SymbolTable
    ) -> list[Check]:
        start, held = min(values), table.column(name)
        shown = np.ravel(values[max(values)].value).tolist()
        first = int(held == "weights" or not table.intercept)
        columns = [held] if isinstance(held, int) else list(range(first, first + len(shown)))
        if len(columns) != len(shown):
            return []
        is_worked = start > 1 or chain.sides[start].op == "add" or chain.statement.assigns
        is_descent = self.alpha is not None and "hat" not in chain.sides[0].marks
        is_step = is_descent and all(column in self.theta for column in columns)
        if is_step and any(column in self.stepped for column in columns):
            self._finish_step()
        sample = self._sample(table, self.theta)
        truths = []
        if sample is not None and set(columns) <= set(sample.columns) and not table.doubts.get("cost"):
            chosen, problem = [sample.columns.index(column) for column in columns], table.cost.problem
            if is_step and not np.isnan(sample.theta).any():
                scales = problem.usual_scales if table.open_scale else ()
                problems = [problem, *(table.with_scale(scale).cost.problem for scale in scales)]
                truths = [np.squeeze(each(sample).stepped[chosen]) for each in problems]
            elif not is_descent:
                truths = [np.squeeze(problem.optimum(sample)[chosen])]
                is_result = (
                    name.key in self.solved or "hat" in chain.sides[0].marks or table.solved
                ) and any(value % 1 for value in shown)
                is_worked = (
                    chain.sides[start].has("over")
                    or start > 1
                    or is_result
                    or values[start].is_near(truths[0], 0.0)
                )
        truths += [np.roll(truth, -1) for truth in truths if truth.ndim]  # the intercept may come last
        checks = self._against(chain, start, values, truths, name)
        is_step &= is_worked or chain.sides[0] != name or any(check.verdict == "right" for check in checks)
        if not is_step and not is_worked:  # a start, or any other value that the student chooses
            checks, self.astray = [], False
        (self.stepped if is_step else self.theta).update(zip(columns, shown, strict=True))
        if self.stepped and set(self.stepped) >= set(self.theta):
            self._finish_step()
        return checks

    def _finish_step(self) -> None:
        self.theta, self.stepped, self.astray = self.theta | self.stepped, {}, False

    def _against(
        self, chain: Chain, start: int, values: dict[int, WorkedNumber], truths: Sequence[Floats], name: Node
    ) -> list[Check]:
        """The first numbers of a chain, against the true value of what it names."""
        truths = [t for t in truths if t.shape == values[start].value.shape and np.isfinite(t).all()]
        if not truths or self.astray:
            return []
        check = chain.only(0, start).check(1, "number", "it is the true value, to the digits shown")
        drift = _DRIFT if any(value % 1 for value in self.theta.values()) else 0.0
        if any(each.is_near(t, drift) for t in truths for each in (values[start], values[max(values)])):
            self.trusted = True
            return [check]
        if not self.trusted:
            return []
        self.astray, found = True, _rounded(values[start].value)
        given = ", ".join(
            f"{label} = {show(v)}" for label, v in (("x", self.x), ("y", self.y)) if v is not None
        )
        return [
            replace(
                check,
                verdict="wrong",
                message=f"{name} comes to {found}, and should be {_rounded(truths[0])}",
                mistake="wrong number",
                fix=f"{chain.sides[0]} = {_rounded(truths[0])}",
                counterexample=f"With {given or 'these parameters'}, {name} is {show(truths[0])}.",
            )
        ]

    def _arithmetic(self, step: Chain, left: WorkedNumber, right: WorkedNumber) -> Check:
        check = step.check(1, "number", "the arithmetic is right")
        if left.value.shape != right.value.shape and right.value.any():
            return check.unread("its two sides are of different sizes")
        if right.is_near(left.value, 0.0, left.error):
            return check
        self.astray = True
        return replace(
            check,
            verdict="wrong",
            message=f"the arithmetic gives {_rounded(left.value)}, not {_rounded(right.value)}",
            mistake="arithmetic",
            fix=f"{step.sides[0]} = {_rounded(left.value)}",
            counterexample=f"{step.sides[0]} is {show(left.value)}.",
        )


_FITTED: tuple[Role, ...] = ("parameter", "prediction", "cost")


def _substituted(node: Node, values: Mapping[Node, Node]) -> Node:
    return values.get(node) or replace(node, args=tuple(_substituted(arg, values) for arg in node.args))


def _unmarked(node: Node) -> Node:
    """A parameter is the same with or without its hat."""
    return node.with_symbols(
        lambda part: part if part.name in ("y", "Y") else replace(part, marks=frozenset())
    )


def _rounded(value: Floats) -> str:
    return f"[{', '.join(map(_rounded, value))}]" if value.ndim else digits(float(value), 5)


def _without_step(name: Node, table: SymbolTable) -> Node:
    """Removes the mark of a step from w₁, w⁽¹⁾ or w′, where the model has one weight and an intercept b."""
    name = name.args[0] if name.name == "transpose" else name
    if name.op != "symbol":
        return name
    plain = replace(name, index="", marks=frozenset(), sub=tuple(p for p in name.sub if p.isdigit()))
    is_step = name.name in ("w", "b") and not table.features and not {"w_1", "b_1"} & set(table.parameters)
    return replace(plain, sub=()) if is_step else plain


def _without_row(quantity: Node, table: SymbolTable) -> tuple[Node, int | None]:
    """Separates a row's number from a symbol such as ŷ₂."""
    rows = []

    def general(part: Node) -> Node:
        label = part.index or "".join(part.sub)
        bare = replace(part, sub=(), index="")
        if re.fullmatch("[0-9]+", label) and table.of(bare) in ("input", "target", "prediction", "defined"):
            if table.of(part) == "input" and table.features and not part.index:
                return part
            rows.append(int(label))
            return bare
        return part

    found = quantity.with_symbols(general)
    if len(set(rows)) > 1:
        raise Unread("it mixes rows")
    return found, rows[0] if rows else None
