"""Chains that give a name to a formula, such as an error, a statistic or the likelihood."""

from dataclasses import replace

from jaxreg.derivations.formulas.chains import Chain
from jaxreg.derivations.formulas.claims import Equation
from jaxreg.derivations.formulas.edits import WEAK_EDITS
from jaxreg.derivations.formulas.hypotheses import read_errors
from jaxreg.derivations.formulas.links import Step, judge_links
from jaxreg.derivations.formulas.quantities import recognised
from jaxreg.derivations.formulas.symbols import RESIDUALS, STANDARD, SymbolTable
from jaxreg.derivations.formulas.syntax.parsing import parse_text
from jaxreg.derivations.formulas.tree import Node
from jaxreg.derivations.formulas.verdicts import judge, require_known
from jaxreg.derivations.verification import Check, Unread


def read_definition(chain: Chain, table: SymbolTable) -> Step | None:
    """A new name for a formula, such as `eᵢ = yᵢ − ŷᵢ`. It is taken as given."""
    first, formula = chain.sides[:2]
    squared = first.op == "power" and first.args[0].op == "symbol" and table.of(first.args[0]) is None
    head = first.args[0] if squared else first.head
    if head is None or table.of(head) not in (None, "defined"):
        return None
    if head.name in RESIDUALS and (line := read_errors(head, formula, table)).parameters != table.parameters:
        table = replace(line, definitions={k: v for k, v in line.definitions.items() if k != head.key})
    if head.key in table.definitions:
        return _restated(chain, table, head)
    if table.of(head) == "defined":
        checks = judge_links(chain, table, 1)
        if checks and (checks[0].verdict == "right" or _is_slip(head, formula, checks[0], table)):
            return Step(table, checks)
    if squared:
        return Step(table, judge_links(chain, table, 2), passed_over=len(chain.sides) == 2)
    if ("hat" in head.marks and head.name not in RESIDUALS) or (
        head.key in table.unknowns and head.key in ("a", "k", "c")
    ):
        return Step(table, [chain.check(1).unread(f"{head} is not a parameter of a stated hypothesis")])
    try:
        if formula.op == "unread":
            raise Unread(formula.name)
        require_known([formula], table)
    except Unread as reason:
        rest = chain.only(0, *range(2, len(chain.sides)))
        step = read_definition(rest, table) if len(rest.sides) > 1 else None
        if step and [check.verdict for check in step.checks[:1]] == ["right"]:
            return step  # it is said in words first
        doubted = table.doubting(head.key, f"the definition of {head} on line {chain.lines[1]} was not read")
        return Step(doubted, [chain.check(1).unread(str(reason))])
    if head in formula.symbols() or (formula.op == "call" and table.of(formula.args[0]) is None):
        return Step(table, [], passed_over=True)
    checks = recognised(formula, table, chain.check(1)) or _as_misstated_error(chain, table)
    table = table.defining(head.key, formula)
    return Step(table, [*checks, *judge_links(chain, table, 2)])


def _as_misstated_error(chain: Chain, table: SymbolTable) -> list[Check]:
    """The verdict on `e = y + ŷ`: an error by name, and a sign away from one."""
    first, formula = chain.sides[:2]
    if first.name not in (*RESIDUALS, "r") or formula.op != "add" or not table.uses([formula], "target"):
        return []
    table = replace(table, quick=False)
    found = (
        judge(Equation(parse_text(error), formula, table), chain.check(1, "equation"))
        for error in ("y − ŷ", "ŷ − y")
    )
    slips = [check for check in found if check.fix and check.mistake == "sign"]
    return [
        replace(
            check,
            message=f"{first} has a term with the wrong sign",
            fix=f"{first} = {(check.fix or '').partition(' = ')[2]}",
        )
        for check in slips[:1]
    ]


def _is_slip(head: Node, formula: Node, check: Check, table: SymbolTable) -> bool:
    """Whether a statistic was misstated. Books differ on the factor in Sₓₓ, and on whether it is centred."""
    if head.key in STANDARD:
        is_chance = check.mistake in WEAK_EDITS and any(
            table.of(part) not in ("target", "prediction", "count") for part in formula.used_symbols
        )
        return (bool(check.fix) and not is_chance) or table.quick
    is_centred = formula.has("sum") and formula.has("mean") and not table.uses([formula], None, "prediction")
    slips = ("missing square", "extra square", "missing root", "sign", "square of a sum")
    return is_centred and (table.quick or (bool(check.fix) and check.mistake in slips))


def _restated(chain: Chain, table: SymbolTable, head: Node) -> Step:
    """Judges a second definition of a name, which may give it a new meaning such as the other sign."""
    checks, formula = judge_links(chain, table, 1), chain.sides[1]
    if checks and checks[0].verdict != "right" and (known := recognised(formula, table, chain.check(1))):
        return Step(table.defining(head.key, formula), [*known, *checks[1:]])
    is_read = formula.op != "unread" and not table.uses([formula], None) and head.name not in RESIDUALS
    if is_read and not table.quick and [check.verdict for check in checks[:1]] == ["unread"]:
        table = table.defining(head.key, formula)
    if not checks or checks[0].verdict != "wrong":
        return Step(table, checks)
    if any(part.key == head.key for part in table.uses([formula], "defined")):
        return Step(table, [], passed_over=True)  # Fₘ = Fₘ₋₁ + h
    if checks[0].mistake in ("missing intercept", "limits"):
        return Step(table, judge_links(chain, table, 2))
    if checks[0].kind == "gradient" or (
        checks[0].mistake in ("sum of a constant", "missing square") and not formula.has("abs")
    ):
        return Step(table, checks)
    table = table.defining(head.key, formula)
    reason = f"{head} was defined otherwise above, so one of the two may be wrong"
    differs = [checks[0].unread(reason)] if table.uses([formula], "cost") else []
    return Step(table, [*differs, *judge_links(chain, table, 2)])
