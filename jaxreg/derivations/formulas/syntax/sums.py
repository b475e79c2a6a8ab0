"""A sum's limits, and the later terms that its index shows to be inside it."""

from dataclasses import replace

from lark import Token

from jaxreg.derivations.formulas.tree import Node


def gathered(terms: list[Node], term: Node) -> list[Node]:
    """Extends a sum over later terms that hold its index, as in Σᵢ aᵢ + yᵢ."""

    def extended(node: Node) -> Node | None:
        if node.op == "sum" and node.name in ("i", "n") and not term.has("sum"):
            labels = {label for p in term.symbols() if p.name in "yY" for label in (*p.sub, p.index)}
            inside = node.args[0].args if node.args[0].op == "add" else node.args
            return replace(node, args=(Node("add", (*inside, term)),)) if node.name in labels else None
        if node.op == "derivative" and (body := extended(node.args[0])):
            return replace(node, args=(body, *node.args[1:]))
        last = extended(node.args[-1]) if node.op in ("neg", "times") else None
        return last and replace(node, args=(*node.args[:-1], last))

    longer = extended(terms[-1])
    has_target = any(part.name in "yY" for part in terms[-1].symbols())
    is_features = not has_target and any(p.name in "θwβ" and "i" in p.sub for p in terms[-1].symbols())
    return [*terms[:-1], longer] if longer and not is_features else [*terms, term]


def sum_limits(scripts: list[Token]) -> tuple[str, str, str]:
    """A sum's index, its first value and its last, each of which may be left unsaid."""
    written = {script.type: str(script) for script in scripts}
    below, high = (written.get(kind, "").strip("()") for kind in ("SUB", "SUP"))
    high = high.rpartition("=")[2].partition("_")[0]
    if not below and high in tuple("ijk"):
        return high, "", ""
    if "∈" in below:
        return below[0] * below[0].isalpha() * (below[1] == "∈"), "", ""
    index, _, low = below.rpartition("=")
    return (low, "", high) if not index and not low.isdigit() else (index, low, high)
