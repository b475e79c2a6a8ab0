"""A look over the whole note, which settles the letters that the course's meanings leave open."""

import re
from collections.abc import Sequence
from dataclasses import replace

from jaxreg.derivations.formulas.symbols import COST_NAMES, PARAMETERS, Column, SymbolTable, statistics
from jaxreg.derivations.formulas.syntax.parsing import parse_text
from jaxreg.derivations.formulas.tree import Node


def first_table(chains: Sequence[Sequence[Node]]) -> SymbolTable:
    """The course's meanings, settled by a look over the whole note where they are open."""
    parts = [part for chain in chains for side in chain for part in side.walk()]
    keys = {part.key for part in parts if part.op == "symbol"}
    unknowns = {
        variable.key
        for part in parts
        if part.op == "derivative" or (part.op == "call" and re.fullmatch(COST_NAMES, part.args[0].name))
        for variable in part.args[1:]
        if variable.op == "symbol"
    }
    unknowns |= {c[0].key for c in chains if c[0].op == "symbol" and any(s.has("sum", "mean") for s in c)}
    parameters = dict(PARAMETERS)
    if "w_1" in keys or not {"b", "b_0"} & keys:
        parameters["w_0"] = 0
    if {"B_0", "B_1"} <= keys:
        parameters["B"] = "all"
    is_slope = any(
        c[0].key in ("b", "c")
        and c[1].has("mean")
        and "m" in [p.key for p in c[1].symbols()]
        and not c[1].has("sum", "over")
        for c in chains
    )
    if is_slope or ("m" in unknowns and {"b", "c"} & keys):
        parameters |= {"m": "weights", "c": 0}
    bodies = [part.args[0].head for part in parts if part.op == "derivative"]
    differentiated = frozenset(body.key for body in bodies if body) | {"objective"}
    zero_based = any(key.endswith("_0") for key in keys) or any(
        part.op == "sum" and part.sub[0] == "0" and part.name != "i" for part in parts
    )
    table = SymbolTable(parameters, frozenset(unknowns), zero_based=zero_based, differentiated=differentiated)
    table = replace(table, predictions=table.predictions | _prediction_names(chains, table))
    table = replace(table, targets=table.targets | _target_names(parts, table))
    if "SSR" in keys and not any((c[0].head or c[0]).key == "SSR" for c in chains):
        # It stands for the regression's sum of squares beside SSE, and else for the residuals'.
        table = table.defining("SSR", statistics()["SS_reg"] if "SSE" in keys else parse_text("Σ(y − ŷ)²"))
    if "a" in unknowns and (letters := _line_letters(chains)):
        return replace(table, parameters={**parameters, **letters})
    if "a" in unknowns:
        return table.doubting("b", "a and b could be either way round: state the hypothesis first")
    return table


def _line_letters(chains: Sequence[Sequence[Node]]) -> dict[str, Column]:
    """Of a and b, the intercept is the one that is worked out from the other: a = ȳ − b·x̄."""
    for first, second, *_ in chains:
        names = {part.key for part in second.symbols()}
        for intercept, slope in ("ab", "ba"):
            uses_slope = first.key == intercept and names & {"a", "b"} == {slope} and names & {"y", "Y"}
            if uses_slope and not any(
                c[0].key == slope and c[1].has("add") and first in c[1].walk() for c in chains
            ):
                return {intercept: 0, slope: "weights"}
    return {}


def _prediction_names(chains: Sequence[Sequence[Node]], table: SymbolTable) -> set[str]:
    """A function of x is the hypothesis if it is given as a line, or if y is subtracted from it."""
    calls = [chain[0] for chain in chains if chain[1].op == "add" and table.uses([chain[1]], "parameter")]
    for part in (part for chain in chains for side in chain for part in side.walk() if part.op == "add"):
        terms = [term for _, term in part.terms()]
        if len(terms) == 2 and any(term.op == "symbol" and table.of(term) == "target" for term in terms):
            calls += terms
    return {
        call.args[0].name
        for call in calls
        if call.op == "call"
        and [table.of(arg.head or arg) for arg in call.args] in ([None, "input"], [None, None])
        if call.args[1].op == "symbol" and (table.of(call.args[1]) or len(call.args[1].name) > 2)
    }


def _target_names(parts: Sequence[Node], table: SymbolTable) -> set[str]:
    """A word that is subtracted from the hypothesis names the target."""
    pairs = [[term for _, term in part.terms()] for part in parts if part.op == "add" and part.has("neg")]
    return {
        word.name
        for pair in pairs
        if len(pair) == 2
        for call, word in (pair, pair[::-1])
        if call.op == "call" and call.args[0].name in table.predictions
        if word.op == "symbol" and len(word.name) > 2 and table.of(word) is None
    }
