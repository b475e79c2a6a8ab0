"""Other ways to take a chain that fails as it was typed. Each names what it changed."""

from collections.abc import Iterator
from dataclasses import replace

from jaxreg.derivations.formulas.chains import Chain, bracket_repairs, is_number
from jaxreg.derivations.formulas.symbols import SymbolTable
from jaxreg.derivations.formulas.syntax.subscripts import marked
from jaxreg.derivations.formulas.tree import Node, function, is_index, symbol

_MOST_BRACKETS = 12


def with_brackets_paired(chain: Chain) -> list[Chain]:
    """The chain itself if it has no stray bracket, and else each way to mend it."""
    options = [
        (bracket_repairs(source.tokens) if side.op == "unread" else []) or [side]
        for side, source in zip(chain.sides, chain.sources, strict=True)
    ]
    if all(option == [side] for option, side in zip(options, chain.sides, strict=True)):
        return [chain]
    count = min(max(map(len, options)), _MOST_BRACKETS)
    rows = [tuple(option[min(k, len(option) - 1)] for option in options) for k in range(count)]
    return [chain.repaired(sides, "paired up a stray bracket") for sides in rows]


def with_values_named(chain: Chain, table: SymbolTable) -> Chain:
    """A rate of 0.01, or a sum up to 3, stands for α or m."""
    first, second = chain.sides[:2]
    is_update = (
        first.op == "symbol" and table.of(first) == "parameter" and next(second.terms())[1].key == first.key
    )
    if is_update and not table.uses([second], "rate", None):
        rates = [p for p in second.walk() if p.op == "number" and 0 < float(p.name) < 1 and p.name != "0.5"]
        if len(rates) == 1:
            chain = _with(chain, {rates[0]: symbol(min(table.rates & {"α", "η"}))}, "as the learning rate")
    for ridge in (p.args[1] for side in chain.sides for p in side.walk() if _is_ridge(p, table)):
        strength, identity = ridge.args
        chain = _with(chain, {identity: symbol("I")} if identity.name != "I" else {}, "as the identity")
        if (
            not table.uses([strength], "penalty")
            and not is_number(strength)
            and table.of(first) == "parameter"
        ):
            chain = _with(chain, {strength: symbol("λ")}, "as λ")
    sums = [
        p
        for side in chain.sides
        for p in side.walk()
        if p.op == "sum"
        and (
            table.uses([p], "target")
            or (
                p.name == "i"
                and p.has("power", "add")
                and not any(q.sub for q in table.uses([p], "parameter"))
            )
        )
    ]
    if any(p.sub[1] in ("b", "B") for p in sums):  # the size of a batch
        size, count = [symbol("b"), symbol("B")], function("count", symbol("y"))
        ratios = [p for side in chain.sides for p in side.walk() if p.op == "over" and p.args[1] in size]
        return _with(
            chain, {p: replace(p, args=(p.args[0], count)) for p in ratios}, "as a mean over the batch"
        )
    if (total := next((p for p in sums if p.sub[1].isdigit()), None)) is None:
        return chain
    m, count = int(total.sub[1]) + (total.sub[0] == "0"), function("count", symbol("y"))
    sides = tuple(
        side.rewritten(lambda p: replace(p, sub=("", "")) if p.op == "sum" and p.sub == total.sub else p)
        for side in chain.sides
    )
    twice = Node("times", (Node("number", name="2"), count))
    numbers = {Node("number", name=str(m)): count, Node("number", name=str(2 * m)): twice} if m > 2 else {}
    return _with(replace(chain, sides=sides), numbers, "as a multiple of m")


def _is_ridge(node: Node, table: SymbolTable) -> bool:
    """Whether this is XᵀX plus a multiple of some capital, which is then the identity."""
    if node.op != "add" or len(node.args) != 2 or node.args[1].op != "times":
        return False
    gram, (strength, identity) = node.args[0], node.args[1].args
    is_gram = gram.has("transpose") and [table.of(part) for part in gram.symbols()] == ["input"] * 2
    return (
        is_gram
        and identity.op == "symbol"
        and identity.name in tuple("IEAJ")
        and not table.uses([strength], "input", "target")
    )


def with_sums_indexed(chain: Chain, table: SymbolTable) -> Chain:
    """A sum over the examples whose terms do not have its index: Σₖ yᵢ, or Σᵢ y₁."""

    def indexed(node: Node) -> Node:
        if node.op != "sum" or not node.name or not (targets := table.uses([node], "target")):
            return node
        used = {part for each in node.symbols() for part in (*each.sub, each.index)}
        if node.name in used:
            return node
        if "i" in used:
            return replace(node, name="i")
        ones = [p for p in table.uses([node], "target", "input") if p.sub == targets[0].sub == ("1",)]
        return node.with_symbols(lambda part: replace(part, sub=(node.name,)) if part in ones else part)

    sides = tuple(side.rewritten(indexed) for side in chain.sides)
    return chain if sides == chain.sides else chain.repaired(sides, "gave a sum and its terms one index")


def with_indices_apart(chain: Chain, table: SymbolTable) -> Chain:
    """One letter may number both the features and the examples, and the last weight or a step its own."""
    first, second = chain.sides[:2]
    parts = [part for side in chain.sides for part in side.symbols()]
    if twice := next((p.index for p in parts if table.of(p) == "input" and p.sub == (p.index,)), None):
        letter = "k" if twice == "j" else "j"
        moved = [p for p in parts if p.sub == (twice,) and (p.index or table.of(p) == "parameter")]
        if is_index(twice):
            return _with(chain, {p: replace(p, sub=(letter,)) for p in moved}, f"as feature {letter}")
    numbered = [p for p in parts if table.column(replace(p, sub=())) in ("all", "weights")]
    if last := [p for p in numbered if table.of(p) is None and p.sub in (("N",), ("m",), ("D",), ("M",))]:
        moved = [p for p in parts if p.sub == last[0].sub and (p in last or p.index)]
        return _with(chain, {p: replace(p, sub=("n",)) for p in moved}, "as any one of the weights")
    if _is_of_one_example(first, second, table):
        one = replace(first, args=(first.args[0], replace(first.args[1], sub=())), index="i")
        return _with(chain, {first: one}, "as one example's part of the gradient")
    is_gradient = table.costs and table.uses([second], "target") and second.has("sum")
    if first.args == (symbol("f"), symbol("")) and "f" not in table.costs and is_gradient:
        return _with(chain, {symbol("f"): symbol("J")}, "as the cost")
    start = next(second.terms())[1]
    if (
        first.op == "symbol"
        and not first.sub
        and first.name == start.name
        and start.sub == ("j",)
        and table.uses([second], "rate")
    ):
        return chain.repaired((replace(first, sub=start.sub), *chain.sides[1:]), f"read {first} as {start}")
    slopes = [
        p.args[0]
        for p in second.walk()
        if p.op == "derivative" and p.args[0].head and table.uses([second], "rate")
    ]
    if table.of(first) == "parameter" and (
        names := [
            s.head
            for s in slopes
            if s.head
            and table.of(s.head) in (None, "defined")
            and s.head.key not in table.foreign
            and not any(node.has("log", "exp") for node in table.with_definitions(s))
        ]
    ):
        return _with(chain, dict.fromkeys(names, symbol("J")), "as the cost")
    if first.op == "list" and start == first and all(table.of(p) == "parameter" for p in first.args):
        return _with(chain, {first: symbol("θ")}, "as θ")
    is_whole = any(
        p.op == "derivative" and not p.args[1].name and p.args[0].args[1:] == (start,) for p in second.walk()
    )
    if is_whole and first in numbered and start in numbered and first.key != start.key:
        return _with(
            chain, {p: replace(p, sub=()) for p in (first, start)}, "as all the parameters, after a step"
        )
    return chain


def _is_of_one_example(first: Node, second: Node, table: SymbolTable) -> bool:
    """Whether i numbers the example and not a weight, as in `dj_dw_i = (f − y[i])·x[i]`."""
    if first.op != "derivative" or len(first.args) != 2 or first.args[1].sub != ("i",) or second.has("sum"):
        return False
    is_cost = first.args[0].head is not None and table.of(first.args[0].head) == "cost"
    is_cost &= table.of(first.args[1]) == "parameter"
    return is_cost and any(part.sub == ("i",) for part in table.uses([second], "target"))


def _with(chain: Chain, changes: dict[Node, Node], meaning: str) -> Chain:
    found = [str(old) for old in changes if any(old in side.walk() for side in chain.sides)]
    sides = tuple(side.rewritten(lambda part: changes.get(part, part)) for side in chain.sides)
    return chain.repaired(sides, f"read {found[0]} {meaning}") if found else chain


def with_indices_mended(chain: Chain, table: SymbolTable) -> Iterator[Chain]:
    """`wᵢx` for `wxᵢ`, and `xᵢ` in a sum whose index is another letter."""

    def on_the_sample(node: Node) -> Node:
        if node.op != "sum" or not table.uses([node], "target") or node.name not in ("", "i"):
            return node
        return node.with_symbols(lambda p: replace(p, sub=()) if p.sub == ("i",) and table.column(p) else p)

    def barred(node: Node) -> Node:
        inner = node.args[0] if node.op == "function" and node.name == "mean" else node
        is_fitted = inner is not node and table.of(inner) == "target" and (inner.sub or inner.index)
        return marked(inner, "hat") if is_fitted else node

    def by_the_entry(node: Node) -> Node:
        entry = chain.sides[0]
        is_whole = node.op == "derivative" and node.args[1:] in ((symbol(""),), (symbol(entry.name),))
        is_entry = entry.op == "symbol" and table.of(entry) == "parameter"
        return (
            replace(node, args=(node.args[0], symbol(entry.name, *entry.sub)))
            if is_whole and is_entry
            else node
        )

    def of_one_entry(node: Node) -> Node:
        indices = {
            k
            for side in chain.sides[1:]
            for p in side.symbols()
            if table.of(p) in ("input", "parameter")
            for k in p.sub
        }
        is_whole = (
            node == chain.sides[0]
            and node.op == "derivative"
            and node.args[-1].name
            and not node.args[-1].sub
        )
        return (
            replace(node, args=(node.args[0], replace(node.args[1], sub=("j",))))
            if is_whole and "j" in indices
            else node
        )

    def by_another_index(node: Node) -> Node:
        is_parameter = node.op == "symbol" and node.sub == ("i",) and table.of(node) == "parameter"
        return replace(node, sub=("j",)) if is_parameter else node

    repairs = {
        "read the parameter's i as j": by_another_index,
        "took the derivative by one entry": of_one_entry,
        "moved the index i off the parameter": on_the_sample,
        "read ȳᵢ as the prediction": barred,
        "took the derivative by the parameter that is updated": by_the_entry,
    }
    if not any(side.has("sum", "derivative", "transpose") for side in chain.sides):
        first = chain.sides[0]
        fitted = tuple(marked(t, "hat") if t == symbol("y") else t for t in first.args)
        if first.op == "add" and fitted != first.args:  # y − ȳ = w(x − x̄)
            yield chain.repaired(
                (replace(first, args=fitted), *chain.sides[1:]), "read y as the line's value"
            )
    if table.row_vectors and not chain.sides[0].sub:
        yield from _as_rows(chain, table)
    for repair, change in repairs.items():
        sides = tuple(side.rewritten(change) for side in chain.sides)
        if sides != chain.sides:
            yield chain.repaired(sides, repair)


def _as_rows(chain: Chain, table: SymbolTable) -> Iterator[Chain]:
    """After ŷ = θX or θᵀX, the targets are a row, and θ may be one too."""
    vectors = ("target", "prediction", "defined")
    for roles, what in ((vectors, "y"), ((*vectors, "parameter"), "y and θ")):

        def turned(node: Node, roles: tuple[str, ...] = roles) -> Node:
            if node.op == "symbol" and table.of(node) in roles and not node.sub and not node.index:
                return function("transpose", node)
            return (
                node
                if node.op in ("derivative", "call")
                else replace(node, args=tuple(map(turned, node.args)))
            )

        first, *rest = chain.sides
        if not first.head:
            yield chain.repaired(tuple(map(turned, chain.sides)), f"read {what} as a row")
        else:  # the whole answer is turned, so that an update keeps its θ in front
            sides = [turned(side) for side in rest]
            if "parameter" in roles and table.of(first) == "parameter":
                sides = [_transposed(side) for side in sides]
            yield chain.repaired((first, *sides), f"read {what} as a row")


def _transposed(node: Node) -> Node:
    if node.op in ("add", "neg"):
        return replace(node, args=tuple(map(_transposed, node.args)))
    return node.args[0] if node.name == "transpose" else function("transpose", node)
