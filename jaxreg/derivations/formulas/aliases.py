"""Other people's letters for the course's: Ax = b, a design matrix H, or ȳ and y′ for the prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from jaxreg.derivations.formulas.chains import Chain
from jaxreg.derivations.formulas.syntax.subscripts import marked
from jaxreg.derivations.formulas.tree import Node, function, is_index, symbol


def with_usual_letters(chains: Sequence[Chain]) -> Iterator[Chain]:
    parts = [part for chain in chains for side in chain.sides for part in side.walk()]
    designs = {name for part in parts if (name := _gram_letter(part))} - {"X", "Φ", "Y", "W"}
    is_barred = function("transpose", function("mean", symbol("X"))) in parts and not any(
        part.op == "add" and symbol("X") in part.args for part in parts
    )
    predictions: set[tuple[str, tuple[str, ...]]] = set()
    for chain in chains:
        if _defines_prediction(*chain.sides[:2]) and (label := _label(chain.sides[0])):
            predictions.add(label)
        sides = tuple(
            side.rewritten(lambda part: _as_prediction(part) if _label(part) in predictions else part)
            for side in chain.sides
        )
        sides = tuple(side.rewritten(_with_two_ys).with_symbols(_untrue) for side in sides)
        chain = _with_design(_with_target(replace(chain, sides=sides)), designs)
        yield _with_barred_design(chain) if is_barred else chain


def _with_two_ys(node: Node) -> Node:
    """In y′ − y or y − y_true, the one is the prediction and the other the target."""
    terms = [term for _, term in node.terms()] if node.op == "add" and node.has("neg") else []
    ys = [term.args[0] if term.name == "transpose" else term for term in terms]
    if len(ys) != 2 or any(y.op != "symbol" or y.name not in ("y", "Y") or "hat" in y.marks for y in ys):
        return node
    is_fitted = [
        term is not y or "true" in other.marks for term, y, other in zip(terms, ys, ys[::-1], strict=True)
    ]
    if sum(is_fitted) != 1:
        return node
    fitted = terms[is_fitted[1]]
    return node.rewritten(lambda part: marked(ys[is_fitted[1]], "hat") if part == fitted else part)


def _untrue(node: Node) -> Node:
    return replace(node, marks=node.marks - {"true"})


def _with_barred_design(chain: Chain) -> Chain:
    """Some put a bar on X, and on a row of it, once it has its column of ones."""

    def unbarred(part: Node) -> Node:
        return part.args[0] if part.name == "mean" and part.args[0].name in ("x", "X") else part

    sides = tuple(side.rewritten(unbarred) for side in chain.sides)
    return chain if sides == chain.sides else chain.repaired(sides, "read X̄ as X with its column of ones")


def _with_target(chain: Chain) -> Chain:
    """Renames ŷ to y where a note uses it for the target, as ŷ − (b + wx) shows."""
    ys = [part for side in chain.sides for part in side.symbols() if part.name == "y"]
    sums = ([term for _, term in p.terms()] for side in chain.sides for p in side.walk() if p.op == "add")
    if not ys or not all("hat" in part.marks for part in ys):
        return chain
    if not any(
        set(terms) & set(ys) and any(t.op == "times" and "x" in str(t) for t in terms) for terms in sums
    ):
        return chain
    sides = tuple(
        side.with_symbols(lambda p: replace(p, marks=frozenset()) if p in ys else p) for side in chain.sides
    )
    return chain.repaired(sides, "read ŷ as the target")


def _gram_letter(node: Node) -> str | None:
    """The A of AᵀA."""
    if node.op != "times" or node.args[1].op != "symbol" or not node.args[1].name.isupper():
        return None
    before = node.args[0].args[1] if node.args[0].op == "times" else node.args[0]
    return node.args[1].name if before.name == "transpose" and before.args == node.args[1:] else None


def _with_design(chain: Chain, designs: set[str]) -> Chain:
    names = {part.name for side in chain.sides for part in side.symbols()}
    found = names & designs
    if (
        len(found) != 1
        or "X" in names
        or not (names & set("xybwθβ") or chain.sides[-1].has("inverse"))
        or chain.sides[0].name in found
    ):
        return chain
    letters = {min(found): "X"}
    if "x" in names and not names & set("wθβ"):
        letters |= {"x": "θ"} | ({} if "y" in names else {"b": "y"})
    sides = tuple(
        side.with_symbols(lambda part: replace(part, name=letters.get(part.name, part.name)))
        for side in chain.sides
    )
    chain = replace(chain, statement=replace(chain.statement, renamed=True))
    return chain.repaired(sides, "read " + ", ".join(f"{old} as {new}" for old, new in letters.items()))


def _label(node: Node) -> tuple[str, tuple[str, ...]] | None:
    """What sets a y apart from the target: a bar, a prime or a word below it."""
    inner = node.args[0] if node.op == "function" and node.name in ("mean", "transpose") else node
    if inner.op != "symbol" or inner.name not in ("y", "Y") or inner.marks:
        return None
    words = tuple(part for part in inner.sub if not part.isdigit() and part not in tuple("ijknmN"))
    return (node.name, words) if words or inner is not node else None


def _defines_prediction(first: Node, second: Node) -> bool:
    names = {part.name for part in second.symbols()}
    is_line = second.op == "add" and not second.has("mean", "sum", "transpose", "over")
    return is_line and bool(names & {"x", "X"}) and not names & {"y", "Y"} and first.op != "call"


def _as_prediction(node: Node) -> Node:
    inner = node.args[0] if node.args else node
    indices = tuple(part for part in inner.sub if part.isdigit() or (is_index(part) and part != "p"))
    return marked(replace(inner, sub=indices), "hat")
