"""A note's own cost: one of the usual ones, known by its values, or else compiled to JAX as it stands."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxreg.derivations.formulas import algebra
from jaxreg.derivations.formulas.evaluation import SQUARED_ERROR, Scope
from jaxreg.derivations.formulas.notations import Notation, notations
from jaxreg.derivations.formulas.symbols import LOGISTIC, Cost, SymbolTable
from jaxreg.derivations.formulas.syntax.parsing import parse_text
from jaxreg.derivations.formulas.tree import Node
from jaxreg.derivations.formulas.verdicts import require_known
from jaxreg.derivations.judge.problem import Problem, identify
from jaxreg.derivations.judge.samples import Sample, random_samples
from jaxreg.derivations.verification import Unread

_WEIGHTED = parse_text("ΣWᵢ(ŷᵢ − yᵢ)²/2")


class Found(NamedTuple):
    """A cost, and the table in which it is one. `single` is a loss on one example."""

    cost: Cost
    table: SymbolTable
    single: bool

    @property
    def is_usual(self) -> bool:
        """Whether it is one of the usual costs. A penalty that rewards large weights is none."""
        problem = self.cost.problem
        rewards = problem.penalty and problem.penalty.factor.constant * problem.scale.constant < 0
        return not problem.own and not rewards

    def words(self) -> str:
        if self.cost.problem.own:
            return "defines a cost of its own, which later formulas are judged against"
        what = "the loss on one example, whose sum is " if self.single else ""
        return f"defines {what}{self.cost.problem.words()}"


def find_cost(formula: Node, table: SymbolTable, line: int) -> Found | None:
    """Matches a formula to a cost. Returns `None` if it is not understood or has a slip in it."""
    for guess in _guesses(formula, table):
        try:
            require_known([formula], guess)
            candidates = notations([formula], guess)
        except Unread:
            continue
        own = None
        for across in (guess.samples_across, not guess.samples_across):
            for notation in candidates:
                found = _cost(formula, replace(guess, samples_across=across), notation, line)
                if found and not found.cost.problem.own:
                    return found
                own = own or found
        if own and _is_another_kind(formula, guess):
            return own
    return None


def _guesses(formula: Node, table: SymbolTable) -> Iterator[SymbolTable]:
    """The table, with a role for the one letter that it lacks: a weight, a penalty's strength or a count."""
    strangers = table.uses([formula], None, "rate")
    parameters = table.uses([formula], "parameter")
    if table.uses([formula], "prediction") or {part.name for part in parameters} - {"w", "W", "b"}:
        strangers += [
            p
            for p in parameters
            if p.name == "w"
            and (p.index or p.sub == ("i",))
            and (table.hypothesis or table.uses([formula], "prediction"))
        ]
    if {part.name for part in parameters} > {"W"} and {part.name for part in parameters} & {"θ", "β", "w"}:
        strangers += [part for part in parameters if part.name == "W"]
    names = frozenset(part.name for part in strangers)
    if len(names) == 1:
        if strangers[0].sub or strangers[0].index or names == {"W"}:
            yield replace(table, weights=table.weights | names | {"W"})
        elif _has_penalty(formula, table):
            yield replace(table, penalties=table.penalties | names, rates=table.rates - names)
        elif not table.uses([formula], "count") and any(
            part.op == "over" and strangers[0] in part.args[1].walk() for part in formula.walk()
        ):
            yield replace(table, counts=table.counts | names)  # 1/ℓ
    yield table


def _value(formula: Node, table: SymbolTable, notation: Notation) -> Callable[[Sample], Any]:
    return lambda sample: Scope(sample, table, notation, traced=True)(formula).sum()


def _cost(formula: Node, table: SymbolTable, notation: Notation, line: int) -> Found | None:
    samples, value = random_samples(notation.features, table.intercept), _value(formula, table, notation)
    try:
        first = Scope(samples[0], table, notation)(formula)
        if not algebra.is_scalar(first) or (len(first) > 1 and table.uses([formula], "count")):
            return None  # one example's loss has no m in it: this lacks its sum
        problem = identify(lambda sample: np.asarray(value(sample)), samples)
    except algebra.ShapeError, Unread:
        return None
    if problem and (
        problem.scale.power not in (0, 1) or (problem.scale.constant < 0 and not problem.logistic)
    ):
        return None
    features = notation.features if problem is None else None
    problem = problem or Problem(logistic=table.model == LOGISTIC, own=value)
    return Found(Cost(problem, formula, line, value, features), table, len(first) > 1)


def with_weights(table: SymbolTable) -> SymbolTable:
    """The table of weighted least squares, for a note that gives XᵀWX without its cost."""
    weighted = replace(table, weights=frozenset("W"), costs={})
    value = _value(_WEIGHTED, weighted, Notation(None))
    return replace(weighted, cost=Cost(Problem(own=value, stated=False), _WEIGHTED, None, value))


def under_model(table: SymbolTable) -> SymbolTable:
    """The table with its cost applied to a new hypothesis, which is not linear."""
    if table.model == LOGISTIC:
        return replace(table, cost=Cost(Problem(logistic=True, stated=False)), costs={}, open_scale=True)
    formula = table.cost.formula
    if formula is None or table.uses([formula], "input") or not table.uses([formula], "prediction"):
        formula = SQUARED_ERROR
    value = _value(formula, table, notations([], table)[0])
    cost = Cost(Problem(own=value), formula, table.cost.line, value)
    return replace(table, cost=cost, costs=dict.fromkeys(table.costs, cost))


def _is_another_kind(formula: Node, table: SymbolTable) -> bool:
    """Whether the author plainly meant something other than least squares on a line."""
    parts = [part for node in table.with_definitions(formula) for part in node.walk()]
    curved = any(
        part.op == "power" and part.args[0].op == "symbol" and table.of(part.args[0]) == "input"
        for part in parts
    ) and any(part.op == "power" and part.args[0].op == "add" for part in parts)
    curved |= any(part.op == "power" and part.name in ("4", "6", "8") for part in parts)
    degrees_of_freedom = any(
        part.op == "over" and part.args[1].has("add") and table.uses([part.args[1]], "count")
        for part in parts
    )
    return bool(table.uses([formula], "target", "cost")) and (
        curved
        or degrees_of_freedom
        or table.model not in (None, LOGISTIC)
        or (table.model == LOGISTIC and not any(part.name == "log" for part in parts))
        or any(part.op == "function" and part.name in ("abs", "norm1", "sqrt", "exp") for part in parts)
        or (table.model is None and any(part.name in ("log", "sigmoid") for part in parts))
        or bool(table.uses([formula], "penalty", "weight"))
        or _has_penalty(formula, table)
    )


def _has_penalty(formula: Node, table: SymbolTable) -> bool:
    """Whether a term is a size of the parameters alone, beside one that holds the data."""
    terms = [term for part in formula.walk() if part.op == "add" for _, term in part.terms()]
    return any(
        table.uses([term], "parameter")
        and term.has("sum", "norm", "norm1", "transpose", "abs", "power")
        and not table.uses(
            [term], "input", "target", "prediction", "count" if term.op != "times" else "input"
        )
        for term in terms
    ) and not any(
        part.op == "sum" and table.uses([part], "target") and not part.has("add") for part in formula.walk()
    )
