"""Chains that update a parameter, at once or by way of a temporary."""

from dataclasses import replace

from jaxreg.derivations.formulas.chains import Chain
from jaxreg.derivations.formulas.links import Step, judge_update
from jaxreg.derivations.formulas.symbols import OF_THE_DATA, SymbolTable
from jaxreg.derivations.formulas.tree import Node, symbol


def read_update(chain: Chain, table: SymbolTable) -> Step | None:
    """`θ := θ − …`, or the same by way of a temporary."""
    first, right = chain.sides[:2]
    head = first.args[0] if first.op == "function" and first.name == "transpose" else first  # w′
    start = next(right.terms())[1]
    if head.op != "symbol":
        return None
    if table.of(head) == "parameter" and (step := _of_a_parameter(chain, table, head)):
        return step
    if right.op != "add" or start.op != "symbol":
        return None
    if table.of(head) is None and start.key == head.key and table.uses([right], "input"):
        table = replace(table, parameters={**table.parameters, head.name: "all"})
    if table.of(start) != "parameter":
        return None
    rated = _with_unknown_rate(right, table)
    if table.of(head) == "parameter" and (rated or table.uses([right], "rate") or start.key == head.key):
        checks = judge_update(chain, replace(rated or table, moved=frozenset()), head)
        return Step(rated if rated and checks[0].verdict != "unread" else table, checks)
    table = rated or table
    if table.of(head) in (None, "defined") and table.uses([right], "rate"):
        return Step(table.defining(head.key, right), judge_update(chain, table, start))
    return None


def _of_a_parameter(chain: Chain, table: SymbolTable, head: Node) -> Step | None:
    """The step for a known parameter, if the chain has a known rate or is no descent at all."""
    right = chain.sides[1]
    is_newton = next(right.terms())[1].key == head.key and _is_newton(right, table)
    is_bare = not table.uses([right], None, "cost", *OF_THE_DATA) and not right.has("derivative")
    if is_newton or (is_bare and right.op not in ("unread", "symbol")):  # θ := θ − 0, or a change of units
        return Step(table, [], passed_over=True)
    if _climbs_a_likelihood(right, table):  # whose scale is the author's to choose
        checks = judge_update(chain, replace(table, quick=True), head)
        held = [check for check in checks if check.verdict == "right"]
        return Step(table, held, passed_over=checks[0].verdict != "right")
    if not table.uses([right], "rate") and symbol("a") in table.uses([right], None):
        table = replace(table, rates=table.rates | {"a"})
    if not table.uses([right], "rate"):
        return None
    if right.op == "symbol" and table.of(right) == "defined":
        return _assignment(chain, table)
    return Step(table, judge_update(chain, replace(table, moved=frozenset()), head))


def _climbs_a_likelihood(right: Node, table: SymbolTable) -> bool:
    """Whether it differentiates a logarithm, or a name that stands for one or for a formula in σ."""
    functions = [part.args[0] for part in right.walk() if part.op == "derivative"]
    return any(
        any(node.has("log") for node in table.with_definitions(function))
        or (table.uses([function], "defined") and table.uses([function], "noise"))
        for function in functions
    )


def _with_unknown_rate(right: Node, table: SymbolTable) -> SymbolTable | None:
    """The table in which the step's one unknown letter is the rate, if it has no other."""
    if table.uses([right], "rate") or not table.uses([right], "cost", "input", "target"):
        return None
    letters = {part.name for part in table.uses([right], None, "penalty") if not part.sub}
    letters |= {part.name for part in right.symbols() if part.name == "L" and not right.has("call")}
    if len(letters) != 1:
        return None
    return replace(table, rates=table.rates | letters, penalties=table.penalties - letters)


def _assignment(chain: Chain, table: SymbolTable) -> Step:
    """`θ₀ := temp0`. The temporary has been judged; any that follows it now sees the new θ₀."""
    head, temporary = chain.sides[:2]
    held = table.column(head)
    if next(table.definition(temporary).terms())[1].key != head.key:
        return Step(table, judge_update(chain, table, head))
    moved = table.moved | {held if isinstance(held, int) else 1}
    return Step(replace(table, moved=moved if len(moved) == 1 and held != "all" else frozenset()), [])


def _is_newton(right: Node, table: SymbolTable) -> bool:
    """Whether the step is divided by a curvature, which makes it Newton's method and not descent."""
    below = [part.args[-1] for part in right.walk() if part.op == "over" or part.name == "inverse"]
    return right.op == "add" and any(
        part.has("derivative", "sqrt", "transpose") or (part.head or part).name == "H" for part in below
    )
