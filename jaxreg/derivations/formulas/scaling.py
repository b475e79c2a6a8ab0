"""Feature scaling: a feature less its centre, over its spread, and the formulas for those two."""

from dataclasses import replace

from jaxreg.derivations.formulas.chains import Chain
from jaxreg.derivations.formulas.claims import Equation
from jaxreg.derivations.formulas.links import Step
from jaxreg.derivations.formulas.survey import first_table
from jaxreg.derivations.formulas.symbols import SymbolTable
from jaxreg.derivations.formulas.syntax.parsing import parse_text
from jaxreg.derivations.formulas.tree import Node, function, symbol
from jaxreg.derivations.formulas.verdicts import judge

_X = symbol("x")
_SCALINGS = {
    "(x − x̄)/std(x)": "it gives a mean of 0 and a spread of 1",
    "(x − x̄)/(max(x) − min(x))": "it gives a mean of 0 and a range of 1",
    "(x − min(x))/(max(x) − min(x))": "it gives values from 0 to 1",
    "(x − min(x))/std(x)": "it gives a least value of 0",
    "x/max(x)": "it gives a greatest value of 1",
    "x/std(x)": "it gives a spread of 1",
    "x/(max(x) − min(x))": "it gives a range of 1",
}
_SLIPS = ("sign", "misplaced bracket", "extra square", "missing square", "missing root")
_MEANINGS = {
    "mean": ("μ", "u", "mean", "avg", "average"),
    "std": ("σ", "s", "std", "sd", "stddev", "range", "standard deviation"),
    "min": ("min",),
    "max": ("max",),
}


def read_scaling(chain: Chain, table: SymbolTable) -> Step | None:
    """Judges `x′ = (x − μ)/σ`, `μ = …` or `σ = …`, for one column of data and whichever letters name it."""
    claims = _claims(chain, table)
    if not claims:
        return None
    chain = chain.with_new_value()
    right, line = _of_one_column(chain.sides[-1], table), first_table([])
    check = chain.check(len(chain.sides) - 1, "scaling")
    for standard, words in claims.items():
        if judge(Equation(standard, right, replace(line, quick=True)), check).verdict == "right":
            return Step(table, [replace(check, message=words)])
    for standard in list(claims)[:3]:
        found = judge(Equation(standard, right, line), check)
        kept, _, mended = (found.fix or "").partition(" = ")
        if kept == str(standard) and found.mistake in _SLIPS:
            return Step(table, [replace(found, fix=f"{chain.sides[0]} = {mended}", reading=check.reading)])
    return Step(table, [], passed_over=True)


def _claims(chain: Chain, table: SymbolTable) -> dict[Node, str]:
    """What the last side may be meant to equal, each with what that shows."""
    first, last = chain.sides[0], chain.sides[-1]
    columns = {table.of(part) for part in last.symbols()} & {"input", "target"}
    if len(columns) != 1 or last.has("derivative") or table.uses([last], "parameter", "prediction", "cost"):
        return {}
    name = first.args[0] if first.op == "power" or first.name == "transpose" else first
    if last.has("sum"):
        is_moment = name.op == "symbol" and name.name in ("μ", "σ", "s") and len(chain.sides) == 2
        what = "mean" if name.name == "μ" else "spread"
        return {_of_one_column(first, table): f"it is the feature's {what}"} if is_moment else {}
    is_scaled = last.has("over") and _of_one_column(last, table).has(*_MEANINGS)
    if is_scaled and name.head and table.of(name.head) in (None, *columns):
        return {parse_text(text): words for text, words in _SCALINGS.items()}
    return {}


def _of_one_column(formula: Node, table: SymbolTable) -> Node:
    """The formula with every feature called x, and μ, σ, x_min and their like spelled out."""

    def spelled(part: Node) -> Node:
        words = [word.lower() for word in (part.name, *part.sub)]
        meaning = next((name for name, names in _MEANINGS.items() if set(names) & set(words)), None)
        if meaning:
            return function(meaning, _X)
        if part.name in ("x", "X") and "star" in part.marks:  # x_min
            return function("min", _X)
        return _X if table.of(replace(part, sub=())) in ("input", "target") else part

    return formula.with_symbols(spelled)
