"""Hypotheses that are not linear in x: polynomials, other curves and the logistic model."""

from collections.abc import Sequence
from dataclasses import replace

from jaxreg.derivations.formulas.costs import under_model
from jaxreg.derivations.formulas.hypotheses import NOISE, read_line
from jaxreg.derivations.formulas.symbols import LINEAR, LOGISTIC, Column, SymbolTable
from jaxreg.derivations.formulas.tree import Node, function, is_index, symbol
from jaxreg.derivations.judge.samples import MOST_FEATURES


def with_functions(side: Node, table: SymbolTable) -> Node:
    """The side with the note's own functions written out. An undefined g of θᵀx is the course's sigmoid.

    An undefined f of θ is the cost.
    """

    def expand(node: Node) -> Node:
        if node.op != "call" or len(node.args) != 2:
            return node
        callee, argument = node.args
        if callee.key == "f" and argument.op == "symbol" and table.of(argument) == "parameter":
            return (
                node
                if "f" in {*table.costs, *table.definitions} or side == node
                else replace(node, args=(symbol("J"), argument))
            )
        if callee.key in table.functions and table.of(argument.head or symbol("")) != "input":
            name, body = table.functions[callee.key]
            return body.with_symbols(lambda part: argument if part.key == name else part)
        is_score = argument.name == "z" or (argument.op != "symbol" and table.uses([argument], "parameter"))
        return function("sigmoid", argument) if callee.key == "g" and is_score else node

    return side.rewritten(expand)


def read_function(head: Node, body: Node, table: SymbolTable) -> SymbolTable | None:
    """`g(z) = 1/(1 + e^−z)`: a function of one variable that holds nothing of the model."""
    if head.op != "call" or len(head.args) != 2 or not body.has("sigmoid", "exp"):
        return None
    if {part.key for part in body.symbols()} != {head.args[1].key}:
        return None
    return replace(table, functions={**table.functions, head.args[0].key: (head.args[1].key, body)})


def read_model(heads: Sequence[Node], side: Node, table: SymbolTable) -> SymbolTable | None:
    """The table after `heads = side`, if that is such a hypothesis."""
    base = table.as_linear()
    found = _logistic(side.args[0], base) if side.name == "sigmoid" else _curve(side, base)
    if found is None:
        return None
    names = {head.head.name for head in heads if head.head} - table.targets
    found = replace(found, linear=base, hypothesis=True, predictions=found.predictions | names)
    return under_model(found.doubting("hypothesis", None).doubting("cost", None))


def as_logistic(table: SymbolTable) -> SymbolTable:
    """The table of the course's logistic regression, for a note that has yet to state it."""
    linear = table.as_linear()
    return under_model(
        replace(linear, model=LOGISTIC, linear=linear).doubting("hypothesis", None).doubting("cost", None)
    )


def _logistic(score: Node, table: SymbolTable) -> SymbolTable | None:
    if score.op == "symbol" and table.of(score) in (None, "prediction", "defined"):
        named = replace(table.defining(score.key, LINEAR), predictions=table.predictions - {score.name})
        return replace(named, model=LOGISTIC)
    signs, terms = zip(*score.terms(), strict=True)
    found = read_line(terms, table) if min(signs) > 0 else None
    return found and replace(found, model=LOGISTIC)


def _curve(side: Node, table: SymbolTable) -> SymbolTable | None:
    terms = [(sign, term) for sign, term in side.terms() if not (term.op == "symbol" and term.name in NOISE)]
    formula = Node("add", tuple(term if sign > 0 else Node("neg", (term,)) for sign, term in terms))
    parts = list(dict.fromkeys(formula.used_symbols))
    if side.has("sum", "derivative", "call", "transpose", "mean", "dots", "list", "matrix", "unread"):
        return None
    if table.uses([formula], "target", "prediction", "cost", "defined"):
        return None
    inputs = [part for part in parts if table.of(part) == "input" or len(part.name) > 2]
    letters = list(dict.fromkeys(part.key for part in parts if part not in inputs))
    if not inputs or not 0 < len(letters) <= MOST_FEATURES + 1 or not _is_curved(formula, inputs, table):
        return None
    if any(term.op == "times" and term.args[0].op == "number" for _, term in terms):
        return None  # an example, with numbers for its coefficients
    if any(is_index(index) for part in parts if part not in inputs for index in part.sub):
        return None
    numbers = [key[-1] for key in letters]
    if not all(map(str.isdigit, numbers)) or len(set(numbers)) < len(numbers):
        alone = [term.key for _, term in terms if term.op == "symbol" and term not in inputs][:1]
        letters = alone + [key for key in letters if key not in alone]
        numbers = [str(k + (not alone)) for k in range(len(letters))]
    parameters: dict[str, Column] = {key: int(number) for key, number in zip(letters, numbers, strict=True)}
    parameters |= {key[0]: "all" for key in letters if key[1:2] == "_"}
    names = list(dict.fromkeys(part.key for part in inputs))
    features = max(*map(int, numbers), len(names))
    if features > MOST_FEATURES:
        return None
    return replace(
        table,
        model=formula,
        parameters={**table.parameters, **parameters},
        inputs={**table.inputs, **{name: number for number, name in enumerate(names, 1)}},
        features=features,
        intercept="0" in numbers,
    )


def _is_curved(formula: Node, inputs: Sequence[Node], table: SymbolTable) -> bool:
    """Whether the model is not the course's. After a line, one with a minus sign is a slip."""
    if (
        formula.has("neg")
        and not table.hypothesis
        and table.uses([formula], "parameter")
        and len(formula.args) == 2
    ):
        return True
    return formula.has("power", "sqrt", "exp", "log") or any(
        sum(part in inputs for part in term.symbols()) > 1 for _, term in formula.terms()
    )
