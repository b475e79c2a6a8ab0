"""What one chain does: it defines a hypothesis, a cost or a name, or it makes a claim that is judged."""

import math
from collections.abc import Sequence
from dataclasses import replace

from jaxreg.derivations.formulas.chains import Chain
from jaxreg.derivations.formulas.claims import Equation
from jaxreg.derivations.formulas.cost_chains import is_objective, read_cost
from jaxreg.derivations.formulas.definitions import read_definition
from jaxreg.derivations.formulas.hypotheses import read_hypothesis, read_noise
from jaxreg.derivations.formulas.likelihoods import read_likelihood, read_optimum
from jaxreg.derivations.formulas.links import Step, judge_links, symbolic_part
from jaxreg.derivations.formulas.models import read_function, read_model
from jaxreg.derivations.formulas.symbols import SymbolTable
from jaxreg.derivations.formulas.topics import (
    has_several_outputs,
    is_aside,
    is_example,
    is_likelihood,
    is_notation,
    is_probability,
    is_system,
)
from jaxreg.derivations.formulas.tree import ONE, Node, function, symbol
from jaxreg.derivations.formulas.updates import read_update
from jaxreg.derivations.formulas.verdicts import judge
from jaxreg.derivations.verification import Check


def read_step(chain: Chain, table: SymbolTable, later: Sequence[Chain]) -> Step:
    """Reads one chain. The `later` ones settle whether a cost with a new scale is a definition or a slip."""
    first, second = chain.sides[:2]
    if second.name in ("argmin", "argmax") and second.op == "function":
        return read_optimum(chain, table)
    if mended := _as_sigmoid(first, second, table):
        step = read_step(replace(chain, sides=(first, mended)), table, later)
        return step._replace(checks=[_wrong_sigmoid(chain, mended)], passed_over=False)
    if found := read_function(first, second, table):
        return Step(found, [])
    if is_probability(chain) and (head := first.head) and table.of(head) in (None, "cost"):
        foreign = table.foreign if head.key in table.costs else table.foreign | {head.key}
        return Step(replace(table, foreign=foreign), [], passed_over=True)
    if found := read_noise(first, second, table):
        rest = chain.only(0, *range(2, len(chain.sides)))
        return read_step(rest, table, later) if len(rest.sides) > 1 else Step(found, [])
    if (
        first.op == "symbol"
        and first.name == "w"
        and second.has("exp")
        and not table.uses([second], "target")
    ):
        return Step(table, [], passed_over=True)  # the weights of locally weighted regression
    if is_likelihood(chain, table):
        return read_likelihood(chain, table)
    if is_system(first, second, table) or is_example(first, second, table) or is_aside(chain, table):
        return Step(table, [], passed_over=True)
    if has_several_outputs(first, second, table):
        return Step(table, [], passed_over=True)
    limits = {p.sub[1] for side in chain.sides for p in side.walk() if p.op == "sum" and p.name == "i"}
    if table.of(symbol("m")) == "parameter" and _counts_with_m(chain):  # m was the slope
        table = replace(table, parameters={key: held for key, held in table.parameters.items() if key != "m"})
    table = replace(
        table, counts=table.counts | {n for n in limits if n.isalpha() and not table.of(symbol(n))}
    )
    if not table.intercept and (table.names_intercept(chain.sides) or chain.statement.columns == slice(0, 1)):
        table = replace(table, intercept=True)
    return (
        read_update(chain, table)
        or _hypothesis(chain, table)
        or read_cost(chain, table, later, _faults)
        or read_definition(chain, table)
        or Step(table, judge_links(chain, table, 1))
    )


def _counts_with_m(chain: Chain) -> bool:
    """Whether every m in the chain is a divisor, as in 1/(2m), beside a sum."""
    parts = [part for side in chain.sides for part in side.walk()]
    below = [
        p
        for part in parts
        if part.op == "over" and not part.args[1].has("add")
        for p in part.args[1].symbols()
    ]
    return 0 < parts.count(symbol("m")) == below.count(symbol("m")) and any(
        part.op == "sum" for part in parts
    )


def _as_sigmoid(first: Node, second: Node, table: SymbolTable) -> Node | None:
    """The sigmoid that `h(x) = 1/(1 + e^z)` or `1/(1 − e^−z)` was meant to be."""
    name = first.head or first
    is_named = name.name in ("g", "sigmoid") or (first.head and table.of(name) == "prediction")
    if not is_named or second.op != "over" or second.args[0] != ONE or second.args[1].op != "add":
        return None
    (_, one), (sign, power), *rest = second.args[1].terms()
    if (
        rest
        or one != ONE
        or power.op != "function"
        or power.name != "exp"
        or power.has("log")
        or first.has("neg")
    ):
        return None
    (inner_sign, score), *others = power.args[0].terms()
    if sign < 0 and inner_sign < 0 and not others:
        return function("sigmoid", score)
    if power.has("neg") or (first.name == "sigmoid" and first.args != power.args):
        return None  # σ(−z)
    return function("sigmoid", power.args[0])


def _wrong_sigmoid(chain: Chain, sigmoid: Node) -> Check:
    _, (sign, power) = chain.sides[1].args[1].terms()
    found, true = 1 / (1 + sign * math.exp(-2 if power.has("neg") else 2)), 1 / (1 + math.exp(-2))
    return replace(
        chain.check(1, "hypothesis", "the sigmoid has a wrong sign below the line"),
        verdict="wrong",
        mistake="sign",
        fix=f"{chain.sides[0]} = 1/(1 + exp({Node('neg', sigmoid.args)}))",
        counterexample=f"Where {sigmoid.args[0]} is 2, it comes to {found:.2f}, and should be {true:.2f}.",
    )


def _hypothesis(chain: Chain, table: SymbolTable) -> Step | None:
    """Reads a chain that defines or restates the hypothesis, and returns `None` for any other."""
    heads = chain.heads
    kinds = {table.of(side.head) for side in heads if side.head}
    if not heads or not kinds <= {"prediction", "target", None} or is_objective(chain, table):
        return None
    if len(heads) == len(chain.sides):  # ŷ = f(x)
        is_named = table.of(heads[0].head or symbol("")) is not None
        names = {
            head.args[0].name for head in heads if head.op == "call" and table.uses([*head.args[1:]], "input")
        }
        return (
            Step(replace(table, predictions=table.predictions | names - table.targets), [])
            if is_named
            else None
        )
    position, side = len(heads), chain.sides[len(heads)]
    if kinds == {None} and table.hypothesis and not table.uses([side], None) and side.name != "sigmoid":
        return None  # z = wx + b, a name for part of the working
    if kinds == {None} and side.op != "add" and not table.uses([side], "input", "parameter"):
        return None
    found = read_hypothesis(heads, side, table)
    if not found and (kinds != {None} or side.name == "sigmoid" or heads[-1].op == "call"):
        found = read_model(heads, side, table)
    if found:
        rest = range(position + 1, len(chain.sides))
        others = [k for k in rest if not _restates(heads, chain.sides[k], found)]
        check = chain.check(position, "hypothesis", "defines the hypothesis")
        end = others[0] if others else len(chain.sides)
        restated = judge_links(chain.only(*range(end)), replace(found, quick=True), position + 1)
        checks = [check, *(each for each in restated if each.verdict == "right")]
        return Step(found, checks + judge_links(chain, found, end), defines=True)
    if kinds == {None} or (
        side.op != "unread" and not table.uses([side], "parameter", "input", "defined", None)
    ):
        return None
    fitted = replace(heads[-1], marks=frozenset({"hat"})) if heads[-1].op == "symbol" else heads[-1]
    is_observed = table.uses([side], "target", "prediction", "defined") and "target" in kinds
    check = chain.check(position, "hypothesis")
    if side.op == "unread":
        check = check.unread(side.name)
    else:
        check = judge(Equation(heads[-1] if is_observed else fitted, side, table), check, optimum=True)
    if check.verdict != "right" and side.op != "unread" and table.uses([side], "defined"):
        return Step(table, [], passed_over=True)  # the line in other units, say
    if check.verdict == "right" or (check.fix and table.hypothesis and not table.uses([side], "target")):
        return Step(table, [check, *judge_links(chain, table, position + 1)])
    if (
        "prediction" not in kinds
        or is_probability(chain)
        or (side.op != "unread" and not table.uses([side], "parameter"))
        or (table.uses([side], None) and not table.uses([side], "input") and heads[-1].op == "symbol")
    ):
        return Step(table, [], passed_over=True)
    reason = check.message if check.verdict == "unread" else "its form is not one that is understood"
    doubted = table.doubting("hypothesis", f"the hypothesis on line {check.line} was not read")
    return Step(doubted, [check.unread(reason)], defines=True)


def _restates(heads: Sequence[Node], side: Node, table: SymbolTable) -> bool:
    return bool(read_hypothesis(heads, side, table) or read_model(heads, side, table))


def _faults(chains: Sequence[Chain], table: SymbolTable) -> int:
    """How many of these do not hold, up to the next that states a cost."""
    faults = 0
    for whole in chains:
        head, (chain, _) = whole.sides[0].head, symbolic_part(whole, table)
        if head and table.of(head) == "cost":
            break
        if chain and not is_notation(chain, table):
            table, checks, *_ = read_step(chain, replace(table, quick=True), ())
            faults += sum(check.verdict != "right" for check in checks)
    return faults
