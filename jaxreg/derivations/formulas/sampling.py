"""The statistics of the fit: the moments of its estimates, the size of the noise, and F, t and their kin."""

from collections.abc import Iterator
from dataclasses import replace

from jaxreg.derivations.formulas.chains import Chain, is_number
from jaxreg.derivations.formulas.claims import Equation
from jaxreg.derivations.formulas.functions import MOMENTS
from jaxreg.derivations.formulas.links import Step
from jaxreg.derivations.formulas.symbols import RESIDUALS, Cost, SymbolTable
from jaxreg.derivations.formulas.syntax.parsing import parse_text
from jaxreg.derivations.formulas.syntax.subscripts import marked
from jaxreg.derivations.formulas.tree import Node, symbol
from jaxreg.derivations.formulas.verdicts import judge
from jaxreg.derivations.judge.problem import Problem
from jaxreg.derivations.verification import Check

_NOISE_NAMES = ("σ", "s", "S", "RSE", "SE", "se", "SER")
_TESTS = {
    "F": "((TSS − RSS)/(len(θ) − 1))/(RSS/(len(y) − len(θ)))",
    "t": "β̂₁/SE(β̂₁)",
    "adjusted": "1 − (RSS/(len(y) − len(θ)))/(TSS/(len(y) − 1))",
}
# Edits that show a slip. One that swaps a symbol or drops a term may only lead to another true formula.
_SLIPS = (
    "sign",
    "factor",
    "operator",
    "inverted ratio",
    "missing square",
    "extra square",
    "missing root",
    "missing inverse",
    "wrong index",
)


def read_statistic(chain: Chain, table: SymbolTable) -> Step | None:
    """Judges a formula of sampling theory, for least squares with independent noise of one size σ.

    It is wrong only if a small edit mends it, since books differ on what they estimate and by what name.
    """
    sides = _as_statistic(chain, table)
    if sides is None:
        return None
    linear = table.as_linear()
    checks = []
    for position in range(1, len(sides)):
        pair = sides[position - 1 : position + 1]
        if (
            all(side.op != "unread" and not _is_value(side) for side in pair)
            and pair[0] != pair[1]
            and not _has_other_rows(pair)
        ):
            found = _judged(pair[0], pair[1], linear, chain.check(position, "statistic"))
            checks += [_named(check, str(pair[0]), str(chain.sides[position - 1])) for check in found]
    return Step(table, checks, passed_over=not checks)


def _named(check: Check, usual: str, written: str) -> Check:
    """The check with the note's own name for the noise, in place of σ."""
    message, fix = (
        written + text.removeprefix(usual) if text and text.startswith(f"{usual} ") else text
        for text in (check.message, check.fix)
    )
    return replace(check, message=message or "", fix=fix)


def _is_value(side: Node) -> bool:
    return is_number(side) and str(side) != "0"


def _has_other_rows(sides: tuple[Node, ...]) -> bool:
    """Whether it relates two examples, as Cov(εᵢ, εⱼ) does, or has a new one, y*."""
    rows = [part for side in sides for part in side.symbols() if part.name in ("ε", "e", "u", "y", "x", "X")]
    indices = {part.sub for part in rows if part.name not in ("x", "X")}
    return any("star" in part.marks for part in rows) or (len(indices) > 1 and sides[0].has("cov"))


def _as_statistic(chain: Chain, table: SymbolTable) -> tuple[Node, ...] | None:
    """The sides with the estimates marked and the noise called σ, if the chain is about them."""
    moments = [
        part for side in chain.sides for part in side.walk() if part.op == "function" and part.name in MOMENTS
    ]
    if any(_is_random(moment, table) for moment in moments) and not chain.sides[0].has("derivative"):
        return tuple(side.rewritten(lambda part: _with_estimates(part, table)) for side in chain.sides)
    first, *rest = chain.sides
    name = first.args[0] if first.op == "power" else first
    of_the_fit = table.uses(rest, "cost", "prediction") or any(
        part.name in (*RESIDUALS, "Rsquared", "r") for side in rest for part in side.symbols()
    )
    of_the_fit = of_the_fit or (table.uses(rest, "target") and table.uses(rest, "parameter"))
    if name.op != "symbol" or not of_the_fit or name.key in table.differentiated:
        return None
    if name.key == "MSE" and any(p.op == "over" and p.args[1].has("add") for p in rest[0].walk()):
        return parse_text("σ²"), *rest
    if (
        name.name in _NOISE_NAMES
        and (name.name != "S" or name.sub == ("e",))
        and (name.name != "SE" or rest[0].has("sqrt"))
    ):
        names = (name, *map(symbol, _NOISE_NAMES[1:4]))
        return tuple(side.with_symbols(lambda p: symbol("σ") if p in names else p) for side in chain.sides)
    return chain.sides if name.name in _TESTS and first == name and rest[0].has("over") else None


def _is_random(moment: Node, table: SymbolTable) -> bool:
    """Whether it is a moment of an estimate or of the noise. E[(y − wx)²] is a mean over the data."""
    parts = [part for arg in moment.args for part in arg.symbols()]
    if moment.name == "standard error" or any(p.name in ("ε", "u") or table.of(p) == "cost" for p in parts):
        return True
    is_fitted = any(part.marks & {"hat", "star"} for part in parts)
    return bool(table.uses(moment.args, "parameter", "noise")) and (is_fitted or len(parts) == 1)


def _with_estimates(node: Node, table: SymbolTable) -> Node:
    """A parameter on its own inside a moment is its estimate, with or without a hat."""
    if node.op == "symbol" and node.key in _NOISE_NAMES[1:4]:
        return marked(symbol("σ"), "hat")
    if node.op == "function" and node.name in MOMENTS:
        args = (marked(a, "hat") if a.op == "symbol" and table.of(a) == "parameter" else a for a in node.args)
        return replace(node, args=tuple(args))
    return node


def _judged(left: Node, right: Node, table: SymbolTable, check: Check) -> list[Check]:
    tables = list(conventions(left, right, table))
    for each in (*(replace(each, quick=True) for each in tables), *tables[::-1]):
        found = judge(Equation(left, right, each, "optimum"), check)
        if found.verdict == "right":
            return [
                replace(found, kind="statistic", message="it holds for least squares, with noise of size σ")
            ]
        if found.fix and found.mistake in _SLIPS and left.op in ("symbol", "power", "function"):
            return [found]
    return []


def conventions(left: Node, right: Node, table: SymbolTable) -> Iterator[SymbolTable]:
    """The table with the usual meanings. Some books count the parameters with p, and others the features."""
    names = {part.key for side in (left, right) for part in side.symbols()}
    usual = {"ε": "yᵢ − hᵢ", "u": "yᵢ − hᵢ", "e": "yᵢ − ŷᵢ", **_TESTS}
    definitions = {
        **table.definitions,
        **{name: parse_text(text) for name, text in usual.items() if name in names},
    }
    sizes = names & set("pkdDKP") | (names & {"n"} if names & {"m", "N"} else set())
    parameters = {**table.parameters, "b_0": 0, "b_1": 1} if names & {"b_0", "b_1"} else table.parameters
    base = replace(
        table,
        cost=Cost(Problem()),
        doubts={},
        sampling=True,
        intercept=True,
        parameters=parameters,
        foreign=frozenset(),
    )
    base = replace(base, costs={key: cost for key, cost in table.costs.items() if key not in definitions})
    for size in ("len(θ)", "len(θ) − 1")[: 1 + bool(sizes)]:
        yield replace(base, definitions={**definitions, **dict.fromkeys(sizes, parse_text(size))})
