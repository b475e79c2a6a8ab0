"""Judges each `=` of a chain: what it claims, and whether everywhere or at the optimum alone."""

from dataclasses import replace
from typing import NamedTuple

from jaxreg.derivations.formulas.chains import Chain, is_number
from jaxreg.derivations.formulas.claims import Equation
from jaxreg.derivations.formulas.symbols import SymbolTable
from jaxreg.derivations.formulas.topics import is_example
from jaxreg.derivations.formulas.tree import Node
from jaxreg.derivations.formulas.verdicts import judge
from jaxreg.derivations.verification import Check


class Step(NamedTuple):
    """The table after a chain, and its verdicts. It may define a model or a cost, or be an aside."""

    table: SymbolTable
    checks: list[Check]
    defines: bool = False
    passed_over: bool = False


def judge_update(chain: Chain, table: SymbolTable, parameter: Node) -> list[Check]:
    moved = replace(parameter, marks=frozenset())
    claim = Equation(moved, chain.sides[1], table, "update", chain.statement.columns)
    return [judge(claim, chain.with_new_value().check(1, "update")), *judge_links(chain, table, 2)]


def judge_links(chain: Chain, table: SymbolTable, first: int) -> list[Check]:
    """The verdicts on the `=` in front of each side from the `first` on."""
    checks: list[Check] = []
    sides = chain.sides
    last_right = max(first - 1, 0)
    for position in range(first, len(sides)):
        left, right = sides[position - 1 : position + 1]
        if (
            left.op == "symbol"
            and right.op == "symbol"
            and {table.of(left), table.of(right)} == {"parameter"}
        ):
            continue  # θ₁ = w, two names for one thing
        if position > 1 and table.uses([right], None) and len([*right.walk()]) <= 3:
            break  # … = Hy gives a name to what came before
        check = _link(chain, table, position - 1, position)
        follows = last_right == position - 1
        if check.verdict != "right" and last_right < position - 1:
            again = _link(
                chain, table if left.op == "unread" else replace(table, quick=True), last_right, position
            )
            if again.verdict == "right" or left.op == "unread":
                remark = "judged against the last side that was right, not the one before it"
                check, follows = replace(again, remarks=(*again.remarks, remark)), True
        if check.verdict == "right":
            check = _under_the_derivative(chain.only(position - 1, position), table) or check
        if check.verdict == "right" and follows:
            last_right = position
        checks.append(check)
    return checks


def _under_the_derivative(link: Chain, table: SymbolTable) -> Check | None:
    """A wrong sign on a term that differentiating removes, as in ∇(… − yᵀy). It may be left out, though."""
    inside = [[p for p in side.walk() if p.op == "derivative"] for side in link.sides]
    if any(len(found) != 1 or found[0].args[0].head for found in inside) or inside[1][0].args[0].op != "add":
        return None
    left, right = (side.rewritten(lambda p: p.args[0] if p.op == "derivative" else p) for side in link.sides)
    terms = [term for _, term in inside[1][0].args[0].terms()]
    if all(table.uses([term], "parameter", "prediction") for term in terms):
        return None
    found = judge(Equation(left, right, replace(table, quick=False)), link.check(1, "gradient"))
    if found.mistake != "sign" or not found.fix:
        return None
    return replace(
        found, message="under the derivative, a term has the wrong sign, though the gradient is the same"
    )


def symbolic_part(chain: Chain, table: SymbolTable) -> tuple[Chain | None, bool]:
    """The chain up to where numbers are put in, if two sides come before that, and whether any are."""
    sides = chain.sides
    if sides[0].op == "call" and any(map(is_number, sides[0].args[1:])):
        return None, True  # J(1) = …
    if not is_number(sides[0]) and sides[0].head and _is_numbered_row(sides[0], table):
        return None, True
    for position in range(1, len(sides)):
        left, right = sides[position - 1 : position + 1]
        if _is_worked(sides[0], left, right, table) or (position > 1 and is_example(sides[0], right, table)):
            return (chain.only(*range(position)) if position > 1 else None), True
    return chain, False


def _is_numbered_row(name: Node, table: SymbolTable) -> bool:
    parts = [part for part in name.symbols() if table.of(replace(part, sub=())) in ("target", "prediction")]
    return any(label.isdigit() for part in parts for label in (*part.sub, part.index))


def _is_worked(first: Node, left: Node, right: Node, table: SymbolTable) -> bool:
    """Whether numbers were put in for the data, as in `∂J/∂w = −3.5`. `∂ŷ/∂b = 1` and `… = 0` are claims."""
    if not is_number(right):
        return False
    if first.head or is_number(left):
        return True
    if _is_zero(right):
        return False
    constant = left.op == "derivative" and (len(left.args) > 2 or not table.uses([left], "cost"))
    return not constant and not (left.op == "over" and not table.uses([left], "input", "target"))


def _is_zero(node: Node) -> bool:
    return all(part.op != "number" or float(part.name) == 0 for part in node.walk()) and is_number(node)


def _is_slope(node: Node, table: SymbolTable) -> bool:
    head = node.args[0].head if node.op == "derivative" else None
    return head is not None and table.of(head) == "cost"


def _link(chain: Chain, table: SymbolTable, start: int, end: int) -> Check:
    sides = chain.sides
    left, right = sides[start], sides[end]
    check = chain.only(start, end).check(1, _kind(sides, table))
    for side in (right, left):
        if side.op == "unread":
            return check.unread(side.name)
    if _lists_partials(left, right):
        return replace(check, message="it lists the partial derivatives")
    if (left.has("dots") or right.has("dots")) and not is_number(right):
        return check.unread("the entries that its dots stand for are not clear")
    claim = Equation(left, right, table, columns=chain.statement.columns)
    if _repeats(left, right, table) and table.uses([right], "rate"):
        return judge(replace(claim, mode="update"), replace(check, kind="update"))
    zero = any(map(_is_zero, (left, right)))
    stationary = any(map(_is_zero, sides)) and _is_slope(left, table) and _is_slope(right, table)
    inner = any(
        side.op == "derivative" and not table.uses([side], "cost", "target") for side in (left, right)
    )
    if stationary or (zero and not inner):
        return judge(replace(claim, mode="optimum"), replace(check, kind="stationary condition"))
    best = any(
        p.marks & {"hat", "star"} and table.of(p) == "parameter" for s in (left, right) for p in s.symbols()
    )
    best |= any(part.marks & {"hat", "star"} for part in table.uses([left, right], "parameter"))
    derived = any(side.has("derivative") for side in sides)
    about_cost = bool(table.uses(sides, "cost")) or any(
        table.of(s.head) == "defined" for s in sides[:1] if s.head and s.head.key in table.definitions
    )
    solved = bool(table.uses([left, right], "parameter", "prediction"))
    solved &= not _repeats(left, right, table)
    if _is_fitted_value(left, right, table):
        solved = best = True
    return judge(claim, check, optimum=solved and not derived and (best or not about_cost))


def _lists_partials(left: Node, right: Node) -> bool:
    """∇J = (∂J/∂w₁, …, ∂J/∂wₙ), which may leave the intercept aside."""
    column = right.args[0] if right.name == "transpose" else right
    entries = [part for part in column.walk() if part.op not in ("matrix", "list")][:1]
    if (
        left.op == "derivative"
        and column.op in ("list", "matrix")
        and (column.has("dots") or any(p.sub in (("p",), ("n",), ("d",)) for p in column.symbols()))
        and entries[0].op == "derivative"
    ):
        return True
    if left.op != "derivative" or column.op != "column" or column.args[0].op != "derivative":
        return False
    whole, entry = left.args[0].head, column.args[0].args[0].head
    return bool(whole and entry and whole.key == entry.key and not left.args[1].sub)


def _is_fitted_value(left: Node, right: Node, table: SymbolTable) -> bool:
    """Whether a quantity that depends on θ is equated with its value at the optimum, as in e = (I − H)y."""
    fixed = [side for side in (left, right) if not table.uses([side], "parameter", "prediction", "cost")]
    if table.uses([left], "defined") and not left.key.islower() and table.uses([right], "defined"):
        return True  # R² = SSR/SST
    if any(part.key not in table.definitions for part in table.uses([right], "defined")):
        return True  # SSE = S_yy − b₁·S_xy
    return len(fixed) == 1 and bool(table.uses(fixed, "defined") or fixed[0].has("inverse"))


def _repeats(left: Node, right: Node, table: SymbolTable) -> bool:
    """Whether the left side recurs on the right. `θ = θ + …` is an update, though it holds at the optimum."""
    return left.op == "symbol" and table.of(left) == "parameter" and any(t == left for _, t in right.terms())


def _kind(sides: tuple[Node, ...], table: SymbolTable) -> str:
    if any(side.has("derivative") for side in sides):
        return "gradient"
    if table.uses(sides, "cost"):
        return "cost"
    return "solution" if sides[0].op == "symbol" and table.of(sides[0]) == "parameter" else "equation"
