"""The Gaussian likelihood, and claims that the fit is where some function is least or greatest."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.derivations.formulas.algebra import ShapeError
from jaxreg.derivations.formulas.chains import Chain
from jaxreg.derivations.formulas.claims import Equation, at_optimum
from jaxreg.derivations.formulas.edits import WEAK_EDITS
from jaxreg.derivations.formulas.links import Step, judge_links
from jaxreg.derivations.formulas.notations import Notation, notations
from jaxreg.derivations.formulas.symbols import LOGISTIC, SymbolTable
from jaxreg.derivations.formulas.tree import Node, function, symbol
from jaxreg.derivations.formulas.verdicts import judge, require_known
from jaxreg.derivations.judge.samples import Sample, agree
from jaxreg.derivations.verification import Check, Unread

_LOG_LIKELIHOOD = function("log", symbol("likelihood"))
_STANDARD = [symbol("likelihood"), _LOG_LIKELIHOOD, Node("neg", (_LOG_LIKELIHOOD,)), symbol("density")]
_CONSTANTS = ("C", "c", "K", "const", "Const", "constant", "cte")


def read_likelihood(chain: Chain, table: SymbolTable) -> Step:
    """Reads a line about the likelihood. It is wrong if a small edit mends it, or by its slope."""
    first, formula = chain.sides[:2]
    name = first.args[0].head if first.name == "log" and first.args else first.head
    is_named = name is not None and table.of(name) in (None, "cost") and name.key not in table.costs
    is_read = formula.op != "unread" and not table.uses([_without_constant(formula)], None)
    if name and name.key in table.costs and is_read and _is_greatest(formula, table):  # L was the loss
        table, is_named = replace(table, costs={k: v for k, v in table.costs.items() if k != name.key}), True
    if name and is_named and not is_read:
        table = replace(table, foreign=table.foreign | {name.key})
    elif name and is_named:
        table = replace(table, foreign=table.foreign - {name.key})
        table = table.defining(name.key, _without_constant(formula) if first.head else symbol("likelihood"))
    if table.linear and table.model != LOGISTIC:
        table = table.with_problem_of(table.linear)
    if table.model is not None or (
        name and table.of(name) in ("parameter", "target", "noise") and not formula.has("inverse")
    ):
        return Step(table, [], passed_over=True)
    start = 2 if name and table.of(name) == "cost" else 1
    checks = judge_links(chain, table, start)
    if len(checks) == len(chain.sides) - start:
        checks = [
            _by_slope(chain.sides[k - 1], chain.sides[k], table, check)
            for k, check in enumerate(checks, start)
        ]
    if is_named and is_read and first.head and not formula.has("derivative"):
        quick, check = replace(table, quick=True), chain.check(1, "cost")
        tried = (judge(Equation(each, formula, quick), check) for each in _STANDARD)
        checks[:1] = [each for each in tried if each.verdict == "right"][:1]
    checks = [
        c
        if c.verdict != "wrong" or (c.fix and c.mistake not in WEAK_EDITS)
        else c.unread("it may leave out a constant")
        for c in checks
    ]
    return Step(table, checks)


def _without_constant(side: Node) -> Node:
    if side.op != "add":
        return side
    kept = tuple(
        term
        for term in side.args
        if next(term.terms())[1].name not in _CONSTANTS or term.op not in ("symbol", "neg")
    )
    return replace(side, args=kept) if kept else side


def _rises(sides: Sequence[Node], table: SymbolTable) -> Floats | None:
    """How much each side rises from the best θ to another, as (sides, samples), if that can be told."""
    try:
        require_known(sides, table)
        candidates = notations(sides, table)
    except Unread:
        return None
    for notation in candidates:
        with suppress(ShapeError, Unread, ValueError):
            return np.array([_rise(Equation(side, side, table, summed=True), notation) for side in sides])
    return None


def _rise(side: Equation, notation: Notation) -> list[float]:
    def value(sample: Sample) -> float:
        return float(side.trial(sample, notation).actual.item())

    return [value(each) - value(at_optimum(side.table.cost.problem, each)) for each in side.samples(notation)]


def _is_greatest(side: Node, table: SymbolTable) -> bool:
    rise = None if table.uses([side], "cost") else _rises([side], table)
    return rise is not None and bool((rise < 0).all())


def _by_slope(left: Node, right: Node, table: SymbolTable, check: Check) -> Check:
    """A second look at sides that may differ by a constant: they must still rise and fall together."""
    if check.verdict == "right" or check.fix or left.has("derivative") or right.has("derivative"):
        return check
    bare = _without_constant(left), _without_constant(right)
    if table.uses(bare, "cost") or not table.uses([left], "noise"):
        return check  # L may be the likelihood or the loss
    rises = _rises(bare, table)
    if rises is None or agree(rises[0], 0):
        return check
    first, second = rises
    if agree(first, second) and bare != (left, right):
        return replace(check, verdict="right", message="the two sides agree, up to the constant")
    if not (first * second < 0).all():
        return check
    relation = "=" if agree(first, -second) and bare != (left, right) else "∝"
    changes = f"the left side changes by {first[0]:.4g}, and the right by {second[0]:.4g}"
    return replace(
        check,
        verdict="wrong",
        message="the right side has the wrong sign: it rises where the left side falls",
        mistake="sign",
        fix=f"{left} {relation} {Node('neg', (right,))}",
        counterexample=f"Away from the best θ, {changes}.",
    )


def read_optimum(chain: Chain, table: SymbolTable) -> Step:
    """Judges `θ̂ = argmin f`: f must be flat at the cost's minimum, and higher elsewhere."""
    claim = chain.sides[1]
    (body,), check = claim.args, chain.check(1, "solution")
    slope = Node("derivative", (body, symbol("")))
    flat = judge(Equation(slope, Node("number", name="0"), replace(table, quick=True), "optimum"), check)
    rise = _rises([body], table) if flat.verdict == "right" else None
    if rise is None or not ((rise > 0).all() or (rise < 0).all()):
        return Step(table, [], passed_over=True)
    found, other = ("least", "argmin") if rise[0, 0] > 0 else ("greatest", "argmax")
    if claim.name == other:
        return Step(table, [replace(check, message=f"it is {found} where the cost is least")])
    if any(part.key not in table.costs for part in table.uses([body], "cost")):
        return Step(table, [], passed_over=True)  # L may be the likelihood
    wrong = replace(
        check,
        verdict="wrong",
        message=f"{body} is {found} at the best fit, so its sign or the {claim.name} is wrong",
        mistake="sign",
        fix=f"{chain.sides[0]} = {function(other, body)}",
        counterexample=f"Away from the best θ, it changes by {rise[0, 0]:.4g}.",
    )
    return Step(table, [wrong])
