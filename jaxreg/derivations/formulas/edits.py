"""The small edits of a formula, likeliest first. One that makes a wrong formula right is its fix."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations, islice
from typing import NamedTuple

from jaxreg.derivations.formulas.tree import ONE, Node, function, is_index

_TWO = Node("number", name="2")
# So many edits of these kinds are tried that one may hold by chance.
WEAK_EDITS = ("wrong symbol", "extra term", "missing term")


class Edit(NamedTuple):
    """`sentence` says what was wrong, and lacks its subject."""

    formula: Node
    mistake: str
    sentence: str
    on_left: bool = False


class Vocabulary(NamedTuple):
    """What an edit may bring in, spelled as the note spells it."""

    m: Node
    factors: Sequence[Node]
    terms: Sequence[Node]
    symbols: Sequence[Node]
    variables: Sequence[Node]  # that the other side differentiates by


type Editor = Callable[[Node, Vocabulary], Iterator[Edit]]


def edits(formula: Node, vocabulary: Vocabulary) -> Iterator[Edit]:
    if vocabulary.variables and not formula.has("derivative"):
        whole = Node("derivative", (formula, *vocabulary.variables))
        yield Edit(whole, "missing derivative", "has lost its derivative sign")
    for editor in (
        _signs,
        _transposes,
        _numbers,
        _ratios,
        _indices,
        _powers,
        _factors,
        _brackets,
        _symbols,
        _terms,
    ):
        yield from _everywhere(formula, editor, vocabulary)
    yield from _swaps(formula, vocabulary)
    if formula.has("transpose"):  # a misplaced transpose is often misplaced twice
        for first in _everywhere(formula, _turned, vocabulary):
            yield from _everywhere(first.formula, _turned, vocabulary)


def slips(formula: Node, squares: bool) -> Iterator[Edit]:
    """The edits that change the sign of one term, and with `squares`, those that square a summed error."""

    def editor(node: Node, vocabulary: Vocabulary) -> Iterator[Edit]:
        yield from islice(_signs(node, vocabulary), len(node.args) if node.op == "add" else 0)
        if squares and node.op == "sum" and node.args[0].op == "add":
            squared = _with(node, 0, Node("power", node.args, "2"))
            yield Edit(squared, "missing square", "does not square the errors")

    return _everywhere(formula, editor, Vocabulary(ONE, (), (), (), ()))


def rescaled(formula: Node, numerator: int, denominator: int, power: int, count: Node) -> Node:
    """The formula times a fraction and a power of the number of samples."""
    parts = [[Node("number", name=str(abs(k)))] * (abs(k) != 1) for k in (numerator, denominator)]
    parts[power < 0] += [count] * abs(power)
    above, below = (reduce(_times, part) if part else ONE for part in parts)
    factor = above if below == ONE else Node("over", (above, below))
    scaled = formula if factor == ONE else _times(factor, formula)
    return _opposite(scaled) if numerator < 0 else scaled


def _everywhere(node: Node, editor: Editor, vocabulary: Vocabulary) -> Iterator[Edit]:
    yield from editor(node, vocabulary)
    for position, arg in enumerate(node.args if node.op != "call" else ()):
        for edit in _everywhere(arg, editor, vocabulary):
            yield edit._replace(formula=_with(node, position, edit.formula))


def _with(node: Node, position: int, arg: Node) -> Node:
    return replace(node, args=(*node.args[:position], arg, *node.args[position + 1 :]))


def _times(first: Node, second: Node) -> Node:
    return Node("times", (first, second))


def _opposite(node: Node) -> Node:
    if node.op in ("times", "over") and str(node).startswith("−"):
        return _with(node, 0, _opposite(node.args[0]))
    return node.args[0] if node.op == "neg" else Node("neg", (node,))


def _signs(node: Node, _: Vocabulary) -> Iterator[Edit]:
    if node.op == "add":
        for position, term in reversed([*enumerate(node.args)]):
            yield Edit(_with(node, position, _opposite(term)), "sign", "has a term with the wrong sign")
        if len(node.args) == 2 and node.args[1].op == "neg":
            swapped = node.args[1].args[0], _opposite(node.args[0])
            yield Edit(Node("add", swapped), "sign", "has a subtraction the wrong way round")
        if len(node.args) == 2 and node.args[0].name == "inverse":
            second = [*node.terms()][-1][1]
            yield Edit(_times(node.args[0], second), "operator", "adds or subtracts where it should multiply")
    elif node.op in ("neg", "times", "sum", "over"):
        yield Edit(_opposite(node), "sign", "has the wrong sign")
    if node.op == "times" and node.name:
        yield Edit(Node("add", node.args), "operator", "multiplies where it should add")


def _transposes(node: Node, _: Vocabulary) -> Iterator[Edit]:
    misplaced = "missing transpose", "has a transpose missing or misplaced"
    if node.op == "function" and node.name == "transpose":
        yield Edit(node.args[0], *misplaced)
    elif node.op in ("symbol", "add"):
        yield Edit(function("transpose", node), *misplaced)
        if node.has("transpose"):
            yield Edit(function("inverse", node), "missing inverse", f"does not invert {node}")
    elif node.op == "times":
        first, second = node.args
        order = "missing transpose", "has its matrices in the wrong order"
        yield Edit(replace(node, args=(second, first)), *order)
        if first.op == "times" and first.args[1].name == "transpose":  # A·yᵀ·X, for A·Xᵀ·y
            turned = _times(_times(first.args[0], function("transpose", second)), first.args[1].args[0])
            yield Edit(turned, *order)
        if second.name == "transpose":
            yield Edit(_times(second, first), *order)
            yield Edit(_times(function("transpose", first), second.args[0]), *misplaced)
        if node.has("transpose"):
            yield Edit(function("transpose", node), *misplaced)
            yield Edit(function("inverse", node), "missing inverse", f"does not invert {node}")


def _turned(node: Node, _: Vocabulary) -> Iterator[Edit]:
    slip = "missing transpose", "has transposes missing or misplaced"
    if node.op == "times":
        for position, arg in enumerate(node.args):
            if arg.name == "transpose":
                yield Edit(_with(node, position, arg.args[0]), *slip)
            elif arg.op == "symbol":
                yield Edit(_with(node, position, function("transpose", arg)), *slip)


def _numbers(node: Node, _: Vocabulary) -> Iterator[Edit]:
    if node.op == "number":
        for other in ("1", "2"):
            yield Edit(Node("number", name=other), "factor", f"has {node} where {other} belongs")


def _ratios(node: Node, vocabulary: Vocabulary) -> Iterator[Edit]:
    count = vocabulary.m
    if node.op == "over":
        above, below = node.args
        for factor in (_TWO, count):
            yield Edit(Node("over", (above, _times(factor, below))), "factor", f"does not divide by {factor}")
        if below in (_TWO, count) and above != ONE:
            yield Edit(above, "factor", f"should not divide by {below}")
        yield Edit(Node("over", (below, above)), "inverted ratio", "is upside down")
        yield Edit(
            Node("add", (ONE, Node("neg", (node,)))), "complement", "lacks the 1 − in front of a ratio"
        )
    if node.op == "times":
        for kept, dropped in (node.args, node.args[::-1]):
            yield Edit(kept, "factor", f"has a factor {dropped} too many")
        if node.args[1].op == "add":
            yield Edit(Node("over", node.args), "operator", "multiplies where it should divide")


def _indices(node: Node, _: Vocabulary) -> Iterator[Edit]:
    if node.op == "symbol":
        for position, part in enumerate(node.sub):
            for other in "j012" if part.isdigit() or is_index(part) else "":
                new = replace(node, sub=(*node.sub[:position], other, *node.sub[position + 1 :]))
                yield Edit(new, "wrong index", f"has {node} where {new} belongs")
        if node.name == "x" and node.sub in ((), ("i",)):
            yield Edit(
                replace(node, sub=(*node.sub, "j")),
                "unnamed feature",
                "does not say which feature multiplies",
            )
    if node.op == "sum" and any(node.sub):
        low, high = node.sub
        for other in "01":
            yield Edit(replace(node, sub=(other, high)), "limits", f"starts a sum at {low}, not at {other}")
        whole = high.removesuffix("-1") if not high.isdigit() else "n"
        yield Edit(replace(node, sub=(low, whole)), "limits", f"ends a sum at {high}, not at {whole}")


def _powers(node: Node, vocabulary: Vocabulary) -> Iterator[Edit]:
    if node.op == "power":
        yield Edit(node.args[0], "extra square", f"has {node} where {node.args[0]} belongs")
        for factor in vocabulary.factors:
            yield Edit(
                _times(node.args[0], factor), "extra square", "uses the cost where it needs the derivative"
            )
        if node.args[0].op == "sum":
            inside = _with(node.args[0], 0, _with(node, 0, node.args[0].args[0]))
            yield Edit(inside, "square of a sum", "squares the sum, not each term")
    elif node.op in ("add", "symbol") or node.name in ("norm", "mean"):
        yield Edit(Node("power", (node,), "2"), "missing square", f"does not square {node}")
    if node.op == "sum" and node.args[0].op == "add":
        sized = _with(node, 0, function("abs", node.args[0]))
        yield Edit(sized, "missing absolute value", "lacks the absolute value of each term")
    if node.op in ("times", "over") and (node.has("over") or (node.has("sum") and node.has("power"))):
        yield Edit(function("sqrt", node), "missing root", "lacks a square root")
    if node.op == "sum" and node.args[0].op == "power":
        outside = _with(node.args[0], 0, _with(node, 0, node.args[0].args[0]))
        yield Edit(outside, "misplaced bracket", "squares each term, not the sum")


def _factors(node: Node, vocabulary: Vocabulary) -> Iterator[Edit]:
    if node.op in ("sum", "times", "add", "symbol", "power") or node.name == "mean":
        for factor in (_TWO, vocabulary.m, Node("over", (ONE, vocabulary.m))):
            yield Edit(_times(factor, node), "factor", f"lacks the factor {factor}")
    if node.op in ("add", "times", "derivative"):
        for factor in vocabulary.factors:
            yield Edit(_times(node, factor), "factor", f"lacks the factor {factor}")
        yield Edit(Node("sum", (node,), "i", ("", "")), "missing sum", "lacks a sum over the samples")


def _brackets(node: Node, _: Vocabulary) -> Iterator[Edit]:
    slip = "misplaced bracket", "has a bracket in the wrong place"
    if node.op == "add":
        sign, last = [*node.terms()][-1]
        if last.op in ("times", "power", "over"):  # a − b·x, for (a − b)·x
            inner = last.args[0] if sign > 0 else _opposite(last.args[0])
            yield Edit(_with(last, 0, _with(node, len(node.args) - 1, inner)), *slip)
        first, *rest = node.args
        if first.op == "sum" or (first.op == "times" and first.args[1].op == "sum"):  # Σa − b, for Σ(a − b)
            total = first if first.op == "sum" else first.args[1]
            wider = _with(total, 0, Node("add", (total.args[0], *rest)))
            yield Edit(wider if first is total else _with(first, 1, wider), *slip)
    if node.op == "call" and len(node.args) == 2 and node.args[1].op == "add":  # h(x − y), for h(x) − y
        inside, *rest = node.args[1].args
        yield Edit(Node("add", (_with(node, 1, inside), *rest)), *slip)
    if node.op == "times" and node.args[0].op == "over":  # 1/2*m, for 1/(2*m)
        above, below = node.args[0].args
        yield Edit(Node("over", (above, _times(below, node.args[1]))), *slip)


def _symbols(node: Node, vocabulary: Vocabulary) -> Iterator[Edit]:
    for other in vocabulary.symbols if node.op == "symbol" and node.name else ():
        yield Edit(other, "wrong symbol", f"has {node} where {other} belongs")


def _swaps(formula: Node, vocabulary: Vocabulary) -> Iterator[Edit]:
    written = [part for part in formula.used_symbols if part in vocabulary.symbols]
    for first, second in combinations(written, 2):
        other = {first: second, second: first}
        swapped = formula.with_symbols(lambda part, other=other: other.get(part, part))  # type: ignore[misc]
        yield Edit(swapped, "wrong symbol", f"has {first} and {second} in each other's places")


def _terms(node: Node, vocabulary: Vocabulary) -> Iterator[Edit]:
    if node.op == "add":
        for position, term in enumerate(node.args):
            rest = (*node.args[:position], *node.args[position + 1 :])
            shorter = Node("add", rest) if rest[1:] else rest[0]
            yield Edit(shorter, "extra term", f"has the term {term} too many")
    if node.op in ("add", "call"):
        for term in vocabulary.terms:
            longer = Node("add", (*(node.args if node.op == "add" else [node]), term))
            yield Edit(longer, "missing term", f"lacks the term {term}")
