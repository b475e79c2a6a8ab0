"""What the dots in a sum or a vector stand for."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

from jaxreg.derivations.formulas.tree import Node, function, symbol
from jaxreg.derivations.verification import Unread

DOTS = Node("dots")
_LAST = "[mnNpPdDkKM](-1)?|[3-9]"


def fill_dots(terms: list[Node]) -> list[Node]:
    """θ₁x₁ + θ₂x₂ + ⋯ + θₙxₙ as a sum. A last term that breaks the pattern is kept as it was written."""
    gap = terms.index(DOTS)
    if terms[gap + 2 : gap + 3] == [DOTS] and terms[gap + 3 :]:  # … + θⱼxⱼ + … + θₙxₙ
        terms = [*terms[:gap], *terms[gap + 2 :]]
    last = terms[gap + 1] if gap + 1 < len(terms) else None
    powers = [p for term in terms[:gap] for p in term.walk() if p.op == "power" and p.args[0].name == "x"]
    if last and powers and any(p.name == "x" and p.index and not p.sub for p in last.symbols()):
        return [*terms[:gap], *terms[gap + 2 :]]  # a polynomial is tried at the degree that it spells out
    if last and {part.sub for part in last.symbols()} in ({("i",)}, {("j",)}):  # … + θᵢxᵢ
        last = last.with_symbols(lambda part: replace(part, sub=("n",)))
    ends = _indices(last, _LAST) if last else []
    last, ends = (last, ends) if ends else (None, ["n"])
    general = [(_renumbered(last, end, "l"), end) for end in ends] if last else []
    numbers = _indices(terms[gap - 1], "[0-9]") if gap else []
    patterns = general + [(_renumbered(terms[gap - 1], k, "l"), end) for k in numbers for end in ends]
    for pattern, end in patterns:
        for low in range(3):
            if (start := _renumbered(pattern, "l", str(low))) not in terms[:gap]:
                continue
            first = terms.index(start)
            if terms[first:gap] != [_renumbered(pattern, "l", str(low + k)) for k in range(gap - first)]:
                continue
            total = [Node("sum", (pattern,), "l", (str(low), end))]
            if last and (pattern, end) not in general:
                change = Node("add", (_renumbered(last, end, "l"), Node("neg", (pattern,))))
                total.append(Node("sum", (change,), "l", (end, end)))
            return [*terms[:first], *total, *terms[gap + 1 + (last is not None) :]]
    raise Unread("the terms that its dots stand for are not clear")


def shortened(terms: list[Node]) -> list[Node]:
    """θ₀ + θ₁x₁ + θ₂x₂ + ⋯ for a line that spells out more features than a sample has."""
    numbers = [_indices(term, "[0-9]+") for term in terms]
    run = [
        k
        for k in range(2, len(terms))
        if len(numbers[k]) == 1
        and _renumbered(terms[k], numbers[k][0], "l") == _renumbered(terms[2], "".join(numbers[2]), "l")
    ]
    is_steady = [int(numbers[k][0]) - k for k in run] == [int(numbers[2][0]) - 2] * len(run) if run else False
    return (
        [*terms[:3], DOTS, *terms[run[-1] + 1 :]]
        if is_steady and len(run) > 3 and run[-1] == len(run) + 1 and DOTS not in terms
        else terms
    )


def as_array(rows: list[list[Node]], is_matrix: bool) -> Node | None:
    """What a vector or a matrix with dots among its entries stands for."""
    entries = [entry for row in rows for entry in row]
    is_vector = 1 in (len(rows), len(entries) // len(rows))
    if is_vector and (column := _as_column(entries)):
        return function("transpose", column) if is_matrix and len(rows) == 1 else column
    shown = [entry.args[0] if entry.name == "transpose" else entry for entry in entries if entry != DOTS]
    numbers = [entry.name for entry in shown if entry.op == "number"]
    letters = [entry.name for entry in shown if entry.op == "symbol"]
    if len(numbers) + len(letters) < len(shown) or set(numbers) - {"0", "1"}:
        return None
    if not letters:
        whole = symbol("ones") if is_vector else symbol("I", *numbers[:1] * (numbers[0] == "0"))
    elif set(letters) <= {"x", "X"}:
        whole = symbol("x" if is_vector and not any(entry.name == "transpose" for entry in entries) else "X")
    elif is_vector and set(letters) in ({"w", "b"}, {"w"}, {"θ"}, {"β"}):
        whole = symbol("θ")
    else:
        return None
    return function("layout", function("transpose", whole) if is_matrix and len(rows) == 1 else whole)


def _as_column(entries: list[Node]) -> Node | None:
    """A vector with dots is written as the sum of its entries would be."""
    with suppress(Unread):
        total, *rest = fill_dots([entry for entry, _ in groupby(entries)])
        return replace(total, op="column") if total.op == "sum" and not rest else None
    return None


def product(first: Node, second: Node, sign: str) -> Node:
    """A row with dots times a column with dots is the sum of their entries' products."""
    is_penalty = (first.args[1] if first.op == "times" else first) == symbol("λ")
    starts_with_zero = second.op == "matrix" and second.args[0].args[0] == Node("number", name="0")
    if is_penalty and (starts_with_zero or second in map(symbol, "LMD")):
        second = symbol("I", "0")  # the identity, less θ₀'s entry
    if first.op == "times" and first.args[1].has("column") and second.has("column"):
        return replace(first, args=(first.args[0], product(first.args[1], second, sign)))
    row, column = (each.args[0] if each.name == "transpose" else each for each in (first, second))
    if row.op == column.op == "column" and row.sub == column.sub:
        return replace(row, op="sum", args=(Node("times", (row.args[0], column.args[0])),))
    return Node("times", (first, second), sign)


def _indices(term: Node, pattern: str) -> list[str]:
    parts = [part for node in term.symbols() for part in (*node.sub, node.index)]
    parts += [node.name for node in term.walk() if node.op == "power" and node.args[0].name == "x"]
    return [part for part in dict.fromkeys(parts) if re.fullmatch(pattern, part)]


def _renumbered(term: Node, old: str, new: str) -> Node:
    def change(node: Node) -> Node:
        sub = tuple(new if part == old else part for part in node.sub)
        return replace(node, sub=sub, index=new if node.index == old else node.index)

    return term.with_symbols(change)
