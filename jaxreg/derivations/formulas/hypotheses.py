"""Reads roles off a hypothesis such as `ŷ = a + bx`, or off the error inside a cost."""

import re
from collections.abc import Sequence
from dataclasses import replace

from jaxreg.derivations.formulas.symbols import PARAMETERS, Column, SymbolTable
from jaxreg.derivations.formulas.tree import Node, is_index, symbol
from jaxreg.derivations.judge.samples import MOST_FEATURES

NOISE = ("ε", "e", "u", "E")


def _bare(node: Node) -> Node:
    return node.args[0] if node.op == "function" and node.name == "transpose" else node


def _weight_and_input(
    term: Node, table: SymbolTable, arguments: Sequence[str], follows: bool
) -> tuple[Node, Node] | None:
    """The two factors of a term. If nothing else tells, one that `follows` another has its weight first."""
    term = term.args[0] if term.op == "sum" else term
    factors = [_bare(arg) for arg in term.args]
    if not (term.op == "times" or term.name == "dot") or [f.op for f in factors] != ["symbol"] * 2:
        return None

    def likeness_to_input(node: Node) -> int:
        role = table.of(node)
        if role == "input" or (node.name in arguments and role != "parameter"):
            return 3
        if node.name in table.parameters or node.key in table.unknowns or node.name in tuple("abckm"):
            return -1
        return int(bool(node.index) or any(map(is_index, node.sub))) + (role is None)

    weight, feature = sorted(factors, key=likeness_to_input)
    is_tie = likeness_to_input(weight) == likeness_to_input(feature)
    if (is_tie and not follows) or table.of(weight) in ("input", "target", "prediction", "defined"):
        return None
    if table.of(feature) in ("target", "prediction", "defined") or (
        table.of(feature) == "parameter" and not is_tie
    ):
        return None
    return weight, feature


def _has_samples_across(term: Node) -> bool:
    """Whether each column of X is a sample, as in wᵀX. Many who write so go on to use rows."""
    if term.op != "times":
        return False
    first, second = term.args
    return (
        first.name == "transpose"
        and "X" in (first.args[0].name, second.name)
        and not any(part.sub or part.index for part in term.symbols())
    )


def read_line(
    terms: Sequence[Node], table: SymbolTable, arguments: Sequence[str] = (), matrix: bool = False
) -> SymbolTable | None:
    """In a `matrix` formula, a small x in xθ is the design matrix.

    The roles if `terms` add up to a linear model, and else `None`."""
    intercepts: list[Node] = []
    pairs: list[tuple[Node, Node]] = []
    for term in terms:
        if term.op == "times" and "ones" in (arg.name for arg in term.args):
            term = next(arg for arg in term.args if arg.name != "ones" or arg is term.args[1])
        if term.op == "symbol" and table.of(term) not in ("input", "target", "prediction", "defined"):
            intercepts.append(term)
        elif not (pair := _weight_and_input(term, table, arguments, bool(pairs))):
            return None
        elif pair[1].key == f"{pair[1].name}_0" and pair[0].key == f"{pair[0].name}_0":
            intercepts.append(pair[0])
        else:
            pairs.append(pair)
    keys = [node.key for node in (*intercepts, *(node for pair in pairs for node in pair))]
    if len(intercepts) > 1 or not 0 < len(pairs) <= MOST_FEATURES or len(set(keys)) < len(keys):
        return None

    sums = [term for term in terms if term.op == "sum"]
    vector = any(
        term.has("transpose", "dot")
        or (term.op == "times" and term.args[0].name in ("XΦx" if matrix else "XΦ") and term.args[0].name)
        for term in terms
    )
    vector |= any(
        term.op == "times" and term.name == "·" and not any(p.sub for p in term.symbols()) for term in terms
    ) and pairs[0][0].name in ("θ", "β")
    absorbed = not intercepts and (vector or any(term.sub[0] != "1" for term in sums))
    parameters: dict[str, Column] = {
        key: held for key, held in (PARAMETERS | dict(table.parameters)).items() if key != "w_0"
    }
    inputs: dict[str, int | None] = {name: None for name, number in table.inputs.items() if number is None}
    for number, (weight, feature) in enumerate(pairs, 1):
        if weight.key == weight.name and (len(pairs) == 1 or sums):
            parameters[weight.name] = "all" if absorbed else "weights"
            parameters |= {f"{weight.name}_0": 0} if absorbed else {}
        else:
            parameters[weight.key] = number
        inputs[feature.key if len(pairs) > 1 and not sums else feature.name] = (
            None if len(pairs) == 1 or sums else number
        )
    for node in (*intercepts, *(weight for weight, _ in pairs)):
        if re.fullmatch(r".*_\d", node.key):
            siblings = [n for n in (*intercepts, *(w for w, _ in pairs)) if n.name == node.name]
            whole_vector = vector and len(siblings) > 1  # wᵀx + w₀
            together = not intercepts or intercepts[0].name == node.name
            parameters[node.name] = "all" if together and not whole_vector else "weights"
    parameters |= {node.key: 0 for node in intercepts}
    parameters |= {key.lower(): parameters[key] for key in keys if key[:2] == "W_"}  # w₀ is a value of W₀
    parameters = {key: held for key, held in parameters.items() if key not in inputs}
    for key in keys:  # the latest names are the ones to use in messages
        if key in parameters:
            parameters[key] = parameters.pop(key)
    return replace(
        table.doubting("b", None).doubting("hypothesis", None),
        parameters=parameters,
        inputs=inputs,
        hypothesis=True,
        last_feature=sums[0].sub[1] if sums else table.last_feature,
        either_layout=any(map(_has_samples_across, terms)),
        row_vectors=any(t.op == "times" and _bare(t.args[1]) == symbol("X") for t in terms),
        intercept=bool(intercepts) or absorbed,
        features=len(pairs) if len(pairs) > 1 and not sums else None,
    )


def read_hypothesis(heads: Sequence[Node], side: Node, table: SymbolTable) -> SymbolTable | None:
    """The roles after `heads = side`, if that is a hypothesis."""
    signs, terms = map(list, zip(*side.terms(), strict=True))
    noise = terms.pop() if len(terms) > 1 and terms[-1].op == "symbol" and _is_noise(terms) else None
    arguments = [arg.name for head in heads for arg in head.args[1:]]
    table = table.as_linear()
    found = read_line(terms, table, arguments) if min(signs) > 0 else None
    if found is None:
        return None
    names = {head.head.name for head in heads if head.head} - table.targets
    if noise:
        errors = Node("add", (symbol("y", "i"), Node("neg", (symbol("h", "i"),))))
        return replace(found.defining(noise.key, errors), targets=table.targets | names)
    return replace(found, predictions=table.predictions | names)


def read_noise(head: Node, side: Node, table: SymbolTable) -> SymbolTable | None:
    """The roles after `y = h(x) + ε`."""
    if (
        head.op != "symbol"
        or table.of(head) not in ("target", None)
        or side.op != "add"
        or len(side.args) != 2
    ):
        return None
    model, noise = side.args
    if not model.head or noise.op != "symbol" or noise.name not in NOISE or table.of(noise) is not None:
        return None
    if table.of(model.head) != "prediction" and not (model.op == "call" and table.of(model.head) == "target"):
        return None
    errors = Node("add", (symbol(head.name, "i"), Node("neg", (symbol("h", "i"),))))
    return replace(table.defining(noise.key, errors), targets=table.targets | {head.name})


def _is_noise(terms: Sequence[Node]) -> bool:
    return terms[-1].name in NOISE


def read_errors(head: Node, formula: Node, table: SymbolTable) -> SymbolTable:
    """The roles that the error inside a cost shows: its target, and its model if the note gave none."""
    for part in formula.walk() if table.model is None else ():
        if part.op == "add" and (
            found := _read_error(
                head, [term for _, term in part.terms()], table, formula.has("transpose", "norm")
            )
        ):
            return found
    return table


def _read_error(head: Node, terms: list[Node], table: SymbolTable, matrix: bool) -> SymbolTable | None:
    def is_data(node: Node) -> bool:
        return node.op == "symbol" and table.of(node) in (None, "target", "prediction")

    if len(terms) == 2 and all(is_data(term) or term.op == "call" for term in terms):
        strangers = [term for term in terms if term.op == "symbol" and table.of(term) is None]
        if len(strangers) != 1 or "hat" in strangers[0].marks:
            return None
        other = next(term for term in terms if term is not strangers[0])
        name = other.args[0].name if other.op == "call" else other.name
        if name in table.targets and not table.hypothesis and "hat" not in other.marks:
            return None
        targets = table.targets - {name} | {strangers[0].name}
        return replace(table, targets=targets, predictions=table.predictions | {name})

    def likeness_to_target(node: Node) -> tuple[bool, bool, bool]:
        indexed = bool(node.index) or any(map(is_index, node.sub))
        return table.of(node) == "target", indexed, node.key not in table.unknowns

    target = max(filter(is_data, terms), key=likeness_to_target, default=None)
    found = target and read_line([term for term in terms if term is not target], table, matrix=matrix)
    if not target or not found:
        return None
    # J(w), with no b on either side, starts a passage through the origin. J(w, b) with no b is a mistake.
    reduced = head.op == "call" and not table.names_intercept([head]) and not table.names_intercept(terms)
    renamed = any(table.of(node) != found.of(node) for term in terms for node in term.symbols())
    # In `y − Xb`, b is all the parameters, as statisticians write it.
    renamed |= any(table.column(n) == 0 and found.column(n) == "all" for t in terms for n in t.symbols())
    renamed |= any(n.key not in table.parameters and found.column(n) == 0 for n in terms if n.sub)
    renamed |= (
        bool(table.features) and table.features != found.features
    )  # the note has moved on to other data
    if (table.hypothesis or table.names_intercept([head])) and not reduced and not renamed:
        found = table
    return replace(found, targets=table.targets | {target.name})
