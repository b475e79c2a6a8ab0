"""The verdict on one `=`: it is right if it holds in any notation that it allows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from jaxreg.derivations.formulas.algebra import ShapeError
from jaxreg.derivations.formulas.claims import Equation, Reading
from jaxreg.derivations.formulas.evidence import is_a_root
from jaxreg.derivations.formulas.mistakes import explain, explain_shapes
from jaxreg.derivations.formulas.notations import Notation, in_matrices, notations
from jaxreg.derivations.formulas.symbols import RESIDUALS, SymbolTable
from jaxreg.derivations.formulas.syntax.words import FUNCTIONS
from jaxreg.derivations.formulas.tree import Node, symbol
from jaxreg.derivations.judge.compare import Claim, compare
from jaxreg.derivations.verification import Check, Unread

_RIGHT = {
    "identity": "the two sides agree",
    "optimum": "it holds at the minimum of the cost",
    "substituted": "it holds once the best intercept is substituted",
    "update": "it is one step of gradient descent",
}


def require_known(nodes: Sequence[Node], table: SymbolTable) -> None:
    """Raises `Unread` unless every symbol has a role that can be relied on."""
    for part in (part for node in table.with_definitions(*nodes) for part in node.used_symbols):
        role = table.of(part)
        topic = {"prediction": "hypothesis", "parameter": "hypothesis", "cost": "cost"}.get(role or "", "")
        if doubt := table.doubts.get(part.key) or table.doubts.get(topic):
            raise Unread(doubt)
        if role is None and part.name in FUNCTIONS and len(part.name) > 2:  # σ and sd are also values
            raise Unread(f"“{part}” is not followed by a formula")
        if role is None:
            raise Unread(f"the note does not say what {part} is")


def judge(equation: Equation, check: Check, optimum: bool = False) -> Check:
    """`check` with its verdict. With `optimum`, an equation that is no identity may hold there alone."""
    if _is_about_any_cost(equation):
        equation = replace(equation, table=replace(equation.table, doubts={}))
    table = equation.table
    verdict = _with_residuals(equation, check, optimum)
    formula = table.cost.formula
    is_open = not formula or not any(
        part.op == "times" and part.args[0].name in ("X", "Φ") for part in formula.walk()
    )
    if verdict.verdict != "right" and (
        table.either_layout or (is_open and in_matrices(equation.sides, table))
    ):
        is_unclear = table.either_layout and verdict.verdict == "unread"
        turned = replace(table, samples_across=not table.samples_across, quick=table.quick or not is_unclear)
        other = _with_residuals(replace(equation, table=turned, is_guess=True, known={}), check, optimum)
        if other.verdict == "right" or is_unclear:
            layout = "column" if turned.samples_across else "row"
            verdict = replace(other, remarks=(*other.remarks, f"took each {layout} of X to be an example"))
    if len(counts := _counts(equation)) > 1:
        return replace(verdict, remarks=(*verdict.remarks, f"read {' and '.join(counts)} as the same count"))
    return verdict


def _is_about_any_cost(equation: Equation) -> bool:
    """Whether it only names the cost, as θ := θ − α∇J does, and so stands or falls with any."""
    table, sides = equation.table, equation.sides
    roles = {table.of(part) for side in sides for part in side.used_symbols}
    is_named = "cost" in roles and all(part.name not in table.doubts for part in table.uses(sides, "cost"))
    return is_named and roles <= {"cost", "parameter", "rate"} and (equation.mode != "identity")


def _counts(equation: Equation) -> list[str]:
    table = equation.table
    used = {part.name for side in equation.sides for part in side.used_symbols if table.of(part) == "count"}
    limits = {n.sub[1][:1] for side in equation.sides for n in side.walk() if n.op == "sum" and n.name == "i"}
    return sorted(used | (limits & table.counts) - set(table.parameters)) if used else []


def _with_residuals(equation: Equation, check: Check, optimum: bool) -> Check:
    table = equation.table
    try:
        open_sign = {part.key for part in table.uses(equation.sides, None) if part.key in RESIDUALS}
        if not open_sign:
            return _judge(equation, check, optimum)
        # An error that was never defined is y − ŷ to some and ŷ − y to others.
        verdicts = []
        for first, second in ("yh", "hy"):
            error = Node("add", (symbol(first, "i"), Node("neg", (symbol(second, "i"),))))
            guessed = replace(table, definitions={**table.definitions, **dict.fromkeys(open_sign, error)})
            verdicts.append(_judge(replace(equation, table=guessed, known={}), check, optimum))
            if verdicts[-1].verdict == "right":
                remark = f"took {min(open_sign)} to be {error}".replace("h", "ŷ")
                return replace(verdicts[-1], remarks=(*check.remarks, remark))
        if verdicts[0].verdict == "wrong" and not table.uses(equation.sides, "input", "count"):
            raise Unread(f"the note does not say what {min(open_sign)} is")
        return verdicts[0]
    except Unread as reason:
        return check.unread(str(reason))
    except RecursionError:
        return check.unread("a name in it is defined in terms of itself")


def _judge(equation: Equation, check: Check, optimum: bool) -> Check:
    table = equation.table
    require_known(equation.sides, table)
    cases = [equation]
    if optimum and equation.mode == "identity":
        cases.append(replace(equation, mode="optimum"))
    doubt = table.doubts.get("cost") if cases[-1].mode != "identity" else None
    if doubt:
        cases = [case for case in cases if case.mode == "identity"]
    if _may_substitute(equation):
        cases[:0] = [equation, replace(equation, mode="substituted")]
    missed: list[Reading | ShapeError] = []  # of the last case, which is the one to explain
    doubts = [doubt] if doubt else []

    def claims() -> Iterator[Claim[Reading]]:
        for case in cases:
            missed.clear()
            for notation in notations(equation.sides, table, equation.mode == "update"):
                try:
                    # 0 = 0 is no evidence once a likelier notation has failed, unless a zero is claimed.
                    is_first = not equation.is_guess and all(
                        isinstance(outcome, ShapeError) for outcome in missed
                    )
                    yield case.claim(notation, case is equation and (is_first or is_a_root(equation)))
                    missed.append((case, notation))
                except ShapeError as clash:
                    missed.append(clash)
                except Unread as reason:
                    doubts.append(str(reason))

    finding = compare(claims())
    if finding and finding.right:
        return _right(*finding.claim.reading, check)
    if doubts or not missed:
        raise Unread(doubts[0] if doubts else "its notation does not fit the note's cost")
    failed = [outcome for outcome in missed if not isinstance(outcome, ShapeError)]
    first = missed[0]
    if table.quick and (isinstance(first, ShapeError) or not any(first[0].per_sample(first[1]))):
        raise Unread("it does not hold")
    if isinstance(first, ShapeError) and (
        not failed or (first.certain and in_matrices(equation.sides, table))
    ):
        return explain_shapes(cases, check, first)
    case, notation = failed[0]
    return explain(case, equation, notation, replace(check, reading=f"{check.reading}, {notation.words()}"))


def _right(equation: Equation, notation: Notation, check: Check) -> Check:
    solves = equation.mode == "optimum" and check.kind != "stationary condition"
    return replace(
        check,
        message=_RIGHT[equation.mode],
        reading=f"{check.reading}, {notation.words()}",
        kind="solution" if solves else check.kind,
    )


def _may_substitute(equation: Equation) -> bool:
    table = equation.table
    if not (equation.mode == "identity" and table.solved and table.intercept):
        return False
    weights_only = all(table.column(p) not in (0, "all") for p in table.uses(equation.sides, "parameter"))
    return weights_only and any(side.has("mean") for side in table.with_definitions(*equation.sides))
