"""The ways to lay out a formula's x, y and θ. A formula is right if it is right in one that it allows."""

from collections.abc import Sequence
from typing import NamedTuple

from jaxreg.derivations.formulas.symbols import LOGISTIC, SymbolTable
from jaxreg.derivations.formulas.tree import Node, is_index
from jaxreg.derivations.judge.samples import MOST_FEATURES
from jaxreg.derivations.verification import Unread


class Notation(NamedTuple):
    """`features` is their number, or `None` for any. With `matrix`, a bare x or y holds all the samples.

    With `ones`, x starts with x₀ = 1 and w with the intercept. `variant` takes the other side of a
    convention: the divisor of a variance, the layout of a Jacobian, the intercept first or last.
    """

    features: int | None
    matrix: bool = False
    ones: bool = False
    variant: bool = False

    def words(self) -> str:
        if self.matrix:
            return "in matrices" + ", X with its column of ones" * self.ones
        return "for one feature" if self.features == 1 else "for several features"


def in_matrices(nodes: Sequence[Node], table: SymbolTable) -> bool:
    """Whether the formula is plainly about the whole data at once."""
    expanded = table.with_definitions(*nodes)
    bare = [
        node for node in table.uses(nodes, "input", "target", "prediction") if not node.sub and not node.index
    ]
    if any(node.has("transpose", "inverse", "norm", "pseudoinverse") for node in expanded):
        return any(node.name.isupper() for node in bare) or (
            bool(bare) and not any(node.has("sum") for node in expanded) and not _per_sample(nodes, table)
        )
    outside = (part for node in expanded for part in _outside_sums(node))
    return any(node.name.isupper() and table.of(node) == "input" and node in bare for node in outside)


def _is_design(nodes: Sequence[Node], table: SymbolTable) -> bool:
    """Whether a small x is the design matrix, as it is where xᵀx is inverted."""
    return any(node.has("inverse") for node in nodes) and not _per_sample(nodes, table)


def _per_sample(nodes: Sequence[Node], table: SymbolTable) -> bool:
    return any(node.index or node.sub for node in table.uses(nodes, "input"))


def _outside_sums(node: Node) -> list[Node]:
    if node.op in ("sum", "call") or (node.op == "function" and node.name != "dot"):
        return []
    return [node] if node.op == "symbol" else [part for arg in node.args for part in _outside_sums(arg)]


def notations(nodes: Sequence[Node], table: SymbolTable, moves: bool = False) -> list[Notation]:
    """The notations that the formula may be in, likeliest first. `moves` says that it is an update."""
    expanded = table.with_definitions(*nodes)
    parameters = table.uses(nodes, "parameter")
    numbers = [held for node in parameters if isinstance(held := table.column(node), int)]
    if max(numbers, default=0) > (table.features or MOST_FEATURES):
        raise Unread(f"it has a parameter past number {table.features or MOST_FEATURES}")
    if table.model not in (None, LOGISTIC):
        return [Notation(table.features or 1)]
    several = table.features or (max(numbers) if max(numbers, default=0) > 2 else None)
    indexed = [node for node in parameters if any(map(is_index, node.sub))]
    vectors = {table.column(node) for node in parameters if node not in indexed}
    derives = moves or any(node.has("derivative") for node in expanded)

    # A bare w may have taken the intercept in, unless the formula or the hypothesis keeps it apart.
    ones = [True]
    if "weights" in vectors:
        apart = table.names_intercept(parameters) or (
            table.hypothesis and derives and not in_matrices(nodes, table)
        )
        ones = [False] if apart and not table.omits_intercept else [True, False]
    wide = [Notation(several, False, each) for each in ones]
    matrices = [Notation(several, True, each) for each in ones]

    line = [Notation(1), Notation(1, matrix=True), *[Notation(1, True, True)] * ones[0]]
    inputs = table.uses(nodes, "input")
    general = any(node.has("transpose", "inverse") for node in expanded) and any(
        n.name.isupper() or (table.of(n) == "input" and _is_design(nodes, table)) for n in inputs
    )
    if table.features or max(numbers, default=0) > 1 or any(table.column(n) == "weights" for n in indexed):
        line = []
    elif general and table.intercept:
        line = line[2:] * (1 in numbers or any(node.has("matrix") for node in expanded))
    if in_matrices(nodes, table):
        found = matrices + line[1:] + wide + line[:1]
    elif any(node.has("transpose", "dot") for node in expanded) or (indexed and any(n.sub for n in inputs)):
        found = wide + line + matrices
    elif "all" in vectors:
        found = wide + matrices + line
    else:
        found = line[:1] + wide + line[1:] + matrices
    if several is None and max(numbers, default=0) == 2:  # w₁ and w₂ may be all that there are
        found += [Notation(2, False, each) for each in ones]
    costs = [table.cost_of(node) for node in table.uses(nodes, "cost")] + [table.cost] * moves
    if any(cost.features == 1 for cost in costs):
        found = [notation for notation in found if notation.features == 1]
    if any(_has_variants(part) for node in expanded for part in node.walk()):
        found += [notation._replace(variant=True) for notation in found]
    return found


def _has_variants(node: Node) -> bool:
    inner = node.op == "derivative" and any(
        part.name in ("X", "e", "y") for part in node.args[0].used_symbols
    )
    return (
        inner
        or node.key == "σ"
        or node.op in ("matrix", "list")
        or (node.op == "function" and node.name in ("var", "cov", "std"))
    )
