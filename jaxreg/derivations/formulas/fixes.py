"""The search for the small edit that makes a wrong equation hold."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from jaxreg.derivations.formulas import limits
from jaxreg.derivations.formulas.algebra import ShapeError
from jaxreg.derivations.formulas.claims import Equation
from jaxreg.derivations.formulas.edits import Edit, Vocabulary, edits, rescaled
from jaxreg.derivations.formulas.evidence import (
    is_a_root,
)
from jaxreg.derivations.formulas.notations import Notation, notations
from jaxreg.derivations.formulas.syntax.subscripts import marked
from jaxreg.derivations.formulas.tree import Node, symbol
from jaxreg.derivations.judge.factors import simple_factors
from jaxreg.derivations.judge.trials import Trial
from jaxreg.derivations.verification import Unread


def find_fix(equation: Equation, preferred: Sequence[Notation] = ()) -> tuple[Edit, str] | None:
    """The first small edit with which the equation holds, and the whole equation once it is made.

    Failing that, it is the first after which only a constant factor is wrong, with that put right too.
    """
    table, moves = equation.table, equation.mode == "update"
    tried = list(dict.fromkeys([*preferred, *notations(equation.sides, table, moves)[:2]]))
    vocabulary, vacuous = _vocabulary(equation), is_a_root(equation)
    is_named = moves or equation.left.head or equation.left.op == "derivative"
    most = limits.EDITS // 4 if table.uses(equation.sides, "noise") else limits.EDITS  # a likelihood is long
    second_best = None
    for side in ("right",) if is_named else ("right", "left"):
        formula = getattr(equation, side)
        unchanged = Edit(formula, "factor", "has the wrong constant factor")
        for edit in [unchanged, *islice(edits(formula, vocabulary), most)]:
            if edit.mistake == "wrong symbol" and (formula.op == "symbol" or _cancels(edit.formula)):
                continue
            if (
                edit.formula.op == "symbol"
                and table.of(edit.formula) == table.of(equation.left) == "parameter"
            ):
                continue
            edited = replace(equation, **{side: edit.formula})  # type: ignore[arg-type]
            for notation in (
                tried if edited.left != edited.right or edit.mistake in ("sign", "misplaced bracket") else ()
            ):
                with suppress(ShapeError, Unread):
                    claim = edited.claim(notation, vacuous)
                    # A root is not mended by making it zero everywhere.
                    is_root = vacuous and edited.mode == "optimum"
                    if claim.holds and not (
                        is_root and replace(edited, mode="identity").claim(notation).holds
                    ):
                        return edit._replace(on_left=side == "left"), _written(edited)
                    if (
                        not second_best
                        and is_named
                        and (scaled := _scaled(edited, claim.trials[0], notation, vocabulary))
                    ):
                        also = "" if edit is unchanged else ", and its sign or its factor is wrong too"
                        second_best = edit._replace(sentence=edit.sentence + also), _written(scaled)
    return second_best


def _cancels(formula: Node) -> bool:
    sums = ([term for _, term in part.terms()] for part in formula.walk() if part.op == "add")
    return any(len(set(terms)) < len(terms) for terms in sums)


def _written(equation: Equation) -> str:
    left, right = (side.rewritten(_without_double_minus) for side in equation.sides)
    return f"{left} {':=' if equation.mode == 'update' else '='} {right}"


def _without_double_minus(node: Node) -> Node:
    return node.args[0].args[0] if node.op == "neg" and node.args[0].op == "neg" else node


def _scaled(equation: Equation, trial: Trial, notation: Notation, vocabulary: Vocabulary) -> Equation | None:
    """The equation with a constant factor that makes it hold. That of an update goes on its step."""
    actual, expected = trial.compared()
    right, moves = equation.right, equation.mode == "update"
    if moves and (right.op != "add" or len(right.args) != 2):
        return None
    for factor in simple_factors(float(expected[0] / actual[0]), trial.sample.m, 1e-9)[:1]:
        sign, term = [*right.terms()][-1] if moves else (1, right)
        above, below = factor.constant.as_integer_ratio()
        term = rescaled(term, sign * above, below, factor.power, vocabulary.m)
        scaled = replace(equation, right=Node("add", (right.args[0], term)) if moves else term)
        if max(abs(above), below) <= 4 and scaled.claim(notation, vacuous=False).holds:
            return scaled
    return None


def _vocabulary(equation: Equation) -> Vocabulary:
    table = equation.table
    written = [part for side in equation.sides for part in side.symbols()]
    count = next(
        (p for p in written if table.of(p) == "count"), symbol("n" if "m" in table.parameters else "m")
    )
    target = next((p for p in written if table.of(p) == "target"), symbol("y", "i"))
    x = next((p for p in written if table.of(p) == "input"), replace(target, name="x", marks=frozenset()))
    numbers = [part for p in written if table.of(p) == "parameter" for part in p.sub][:1]
    inputs = [x, *(replace(x, sub=(*x.sub, number)) for number in numbers if number not in x.sub)]
    roles = ("parameter", "input", "target", "prediction")
    callees = [part.args[0] for side in equation.sides for part in side.walk() if part.op == "call"]
    known = [part for part in written if table.of(part) in roles and part not in callees]
    known += (
        [] if table.uses([equation.left], "prediction") and equation.left.head else [marked(target, "hat")]
    )
    rates = [symbol("α")] if equation.mode == "update" else []
    intercept = symbol(*table.name_of(0, written, False).replace("₀", " 0").split())
    terms = [Node("neg", (target,)), *([intercept] if table.of(intercept) else [])]
    variables = equation.left.args[1:] if equation.left.op == "derivative" else ()
    return Vocabulary(
        count, [*inputs, *rates], terms, list(dict.fromkeys([*known, x, *terms[1:]])), variables
    )
