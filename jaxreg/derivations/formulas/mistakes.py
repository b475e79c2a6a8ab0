"""Says what is wrong with an equation that does not hold, and looks for its fix."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxreg.derivations.formulas.algebra import ShapeError
from jaxreg.derivations.formulas.claims import Equation, UnlikeSides
from jaxreg.derivations.formulas.edits import WEAK_EDITS, Edit
from jaxreg.derivations.formulas.evidence import (
    concerns_the_fit,
    has_fixed_shapes,
    has_other_ingredients,
    has_plain_purpose,
    is_plain_claim,
)
from jaxreg.derivations.formulas.fixes import find_fix
from jaxreg.derivations.formulas.notations import Notation, in_matrices, notations
from jaxreg.derivations.judge.compare import Claim, compare
from jaxreg.derivations.judge.diagnosis import Diagnosis
from jaxreg.derivations.judge.factors import Factor, find_factor
from jaxreg.derivations.judge.problem import Problem
from jaxreg.derivations.judge.samples import Sample, agree, paper_samples, show
from jaxreg.derivations.judge.trials import Trial
from jaxreg.derivations.verification import Check, Unread


def explain_shapes(cases: Sequence[Equation], check: Check, clash: ShapeError) -> Check:
    """Explains shapes that clash. A misread notation also does that, so a verdict needs a fix that works."""
    equation = cases[0]
    if not concerns_the_fit(equation) or any(side.has("column", "layout") for side in equation.sides):
        raise Unread(f"its shapes are not clear: {clash}")
    is_matrix = clash.certain and in_matrices(equation.sides, equation.table)
    found = next(filter(None, map(find_fix, cases)), None)
    is_own = equation.left.op == "derivative" and bool(equation.table.uses([equation.left], "defined"))
    has_targets = bool(equation.table.uses(equation.sides, "target"))
    found = found if found and (has_targets or found[0].mistake not in WEAK_EDITS) else None
    if not found and not (
        is_matrix
        and (
            (isinstance(clash, UnlikeSides) and has_targets and not is_own)
            or has_fixed_shapes(equation, clash)
        )
    ):
        raise Unread(f"its shapes are not clear: {clash}")
    edit = found[0] if found else Edit(equation.right, "missing transpose", "lacks a transpose or a factor")
    sample = equation.samples(notations(equation.sides, equation.table)[0])[0]
    return replace(
        check,
        verdict="wrong",
        message=f"the shapes do not fit: it {edit.sentence}",
        mistake=edit.mistake,
        fix=found[1] if found else None,
        counterexample=f"With {sample.m} samples and {len(sample.theta)} parameters, {clash}.",
    )


def _trials(equation: Equation, notation: Notation) -> list[Trial]:
    try:
        return [equation.trial(sample, notation) for sample in equation.samples(notation)]
    except ShapeError as clash:
        raise Unread(f"its shapes are not clear: {clash}") from None


def _factor(trials: Sequence[Trial]) -> Factor | None:
    actual, expected = zip(*(trial.compared() for trial in trials), strict=True)
    return find_factor(actual, expected, [trial.sample for trial in trials])


def explain(equation: Equation, original: Equation, notation: Notation, check: Check) -> Check:
    """The verdict on `equation`, which is `original` or the same at the optimum, and does not hold."""
    table = equation.table
    if equation.mode != original.mode and equation.left.op != "symbol":
        nearly = _trials(original, notation)
        if agree(_trials(equation, notation)[0].expected, 0) or _factor(nearly):
            equation = original  # it was meant as an identity
    left_each, right_each = equation.per_sample(notation)
    trials = _trials(replace(equation, summed=left_each or right_each), notation)
    if not all(np.isfinite(trial.expected).all() for trial in trials):
        raise Unread("it has no finite value")
    if all(trial.holds for trial in _trials(equation, notation)):
        raise Unread("it holds only because both sides are zero at the minimum")
    costs = [table.cost_of(part) for part in table.uses([equation.left], "cost")]
    problem = (costs[0] if costs else table.cost).problem

    factor = _factor(trials)
    if excuse := _excuse(equation, factor, problem, left_each, right_each):
        return replace(check, message=excuse)
    if table.quick or not concerns_the_fit(equation):
        raise Unread("it does not hold as it was read")
    if left_each != right_each and factor and factor.constant > 0:
        diagnosis = Diagnosis(
            "missing sum", "has a value for each sample: a sum is missing, or ends too soon"
        )
    else:
        floors = any(side.has("floor") for side in equation.sides)
        # The known slips change the data's shape, and a cost of the note's own is compiled again for each.
        usual = replace(problem, own=None, stated=False) if problem.own else problem
        finding = compare([Claim(notation, usual, trials)], floors)
        diagnosis = (finding and finding.diagnosis) or Diagnosis(None, "differs from the true value")
    found = find_fix(equation, [notation]) or (
        find_fix(original, [notation]) if equation is not original else None
    )
    if found and (not diagnosis.mistake or found[0].mistake == "unnamed feature"):
        diagnosis = diagnosis._replace(mistake=found[0].mistake, sentence=found[0].sentence)
    if not diagnosis.mistake and not is_plain_claim(equation, check, left_each != right_each):
        raise Unread("it does not hold as it was read, and no small change mends it")
    if not found and table.of(equation.left) == "target":
        raise Unread("it may be another model of y")
    if not found and has_other_ingredients(equation, problem):
        raise Unread("it seems to belong to another cost than the one in reach")
    if found and found[0].mistake in WEAK_EDITS and not has_plain_purpose(equation):
        raise Unread("it does not hold as it was read")
    check = replace(check, verdict="wrong", mistake=diagnosis.mistake, fix=found[1] if found else None)
    check = _with_example(equation, notation, check, diagnosis, problem)
    if found and found[0].on_left and diagnosis.sentence == found[0].sentence:
        span = check.span and (0, len(check.subject[: check.span[0]].rstrip(" :=")))
        return replace(check, message=f"the left side {diagnosis.sentence}", span=span)
    return check


def _excuse(
    equation: Equation, factor: Factor | None, problem: Problem, left_each: bool, right_each: bool
) -> str | None:
    """The usual convention under which the equation is right, though it is out by this factor."""
    table, moves = equation.table, equation.mode == "update"
    if factor is None or factor.constant < 0:
        return None
    if _is_loose_chain_rule(equation, factor, problem):
        return "it holds, with the sum over the examples left unsaid"
    if table.absorbs and moves and left_each == right_each and table.uses([equation.right], "rate"):
        return "it is one step of gradient descent, with a constant taken into the rate"
    if right_each and not left_each and _is_one_example(equation, factor, problem):
        return (
            "it is one step of stochastic gradient descent, on one example"
            if moves
            else "it holds for one example"
        )
    return None


def _is_loose_chain_rule(equation: Equation, factor: Factor, problem: Problem) -> bool:
    """Whether ∂J/∂ŷ has no index, so that it may mean one example, their sum or their mean."""
    table = equation.table
    derivatives = [part for side in equation.sides for part in side.walk() if part.op == "derivative"]
    inner = [part.args[1].head for part in derivatives if table.uses(part.args[:1], "cost")]
    if not any(each and table.of(each) in ("prediction", "defined") for each in inner):
        return False
    powers = (
        (0, 1 - problem.scale.power) if equation.left.args[1:] and equation.left.args[1] in inner else (0,)
    )
    return factor.constant == 1 and factor.power in powers


def _is_one_example(equation: Equation, factor: Factor, problem: Problem) -> bool:
    """Whether the formula is right for a single example, which courses derive before they sum."""
    table = equation.table
    if equation.mode == "update" and equation.right.has("derivative"):
        return True  # the gradient of one example's loss
    if factor.constant != 1 or factor.power + problem.scale.power != 1:
        return False
    if any(table.of(part) == "count" for part in equation.right.used_symbols):
        return False
    indexed = any(part.index or "i" in part.sub for part in table.uses([equation.right], "target"))
    is_named = bool(table.uses([equation.left], "cost"))
    return equation.mode == "update" or (is_named and (table.stochastic or not indexed))


def _with_example(
    equation: Equation, notation: Notation, check: Check, diagnosis: Diagnosis, problem: Problem
) -> Check:
    table, left = equation.table, equation.left

    def on_paper(sample: Sample) -> Trial | None:
        try:
            return equation.trial(equation.suited(sample), notation)
        except ShapeError:
            return None

    paper = paper_samples(notation.features, table.intercept)
    trial = Claim(notation, problem, _trials(equation, notation), on_paper, paper).counterexample()
    written = [part for side in equation.sides for part in side.symbols()]

    def name(column: int) -> str:
        return table.name_of(column, written, trial.sample.features.shape[1] == 1)

    own = [part for part in left.used_symbols if table.of(part) == "parameter"]
    named = left.head or (left.op == "derivative" and left.args[0].head)
    parameter = None if diagnosis.column is None else name(diagnosis.column)
    if named and own and not equation.free and (parameter is None or table.column(own[0]) != "all"):
        parameter = str(own[0])
    subject = str(left) if named else "the right side"
    subject = f"the step in {subject}" if equation.mode == "update" else subject
    values = zip(trial.sample.columns, trial.sample.theta, strict=True)
    given = ", ".join(f"{name(j)} = {show(value)}" for j, value in values)
    given += " (the optimum)" if equation.mode == "optimum" else ""
    penalised = bool(problem.penalty or table.uses(equation.sides, "penalty"))
    return replace(
        check,
        message=f"{subject} {diagnosis.sentence}",
        parameter=parameter,
        counterexample=trial.words(given, "the right side", penalised),
    )
