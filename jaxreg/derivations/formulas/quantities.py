"""Knows a formula by its values, whatever the note calls it, and judges what it can of a chain."""

from dataclasses import replace

from jaxreg.derivations.formulas.chains import Chain
from jaxreg.derivations.formulas.claims import Equation
from jaxreg.derivations.formulas.edits import WEAK_EDITS
from jaxreg.derivations.formulas.links import judge_links
from jaxreg.derivations.formulas.sampling import conventions
from jaxreg.derivations.formulas.symbols import SymbolTable
from jaxreg.derivations.formulas.syntax.parsing import parse_text
from jaxreg.derivations.formulas.tree import Node, symbol
from jaxreg.derivations.formulas.verdicts import judge
from jaxreg.derivations.verification import Check

# Each has its description, a role or an operation that its formula must have, and its forms.
_QUANTITIES = (
    ("the error", "target", ("y − ŷ", "ŷ − y")),
    ("the prediction", "parameter", ("ŷ",)),
    ("the gradient", "target", ("∂J/∂θ₀", "∂J/∂θ₁", "∂J/∂θⱼ", "∇J")),
    ("a step of gradient descent", "rate", ("α ∂J/∂θ₀", "α ∂J/∂θ₁", "α∇J", "−α ∂J/∂θ₀", "−α ∂J/∂θ₁", "−α∇J")),
    ("the Hessian", "transpose", ("∇²J",)),
    ("a mean", "count", ("x̄", "ȳ")),
    ("the mean relative error", "abs", ("mean(|(y − ŷ)/y|)", "100 mean(|(y − ŷ)/y|)")),
    ("the mean absolute error", "abs", ("(MAE)",)),
    ("the Gaussian density of one error", "exp", ("(density)",)),
    ("the likelihood", "noise", ("(likelihood)", "log(likelihood)", "−log(likelihood)")),
)
# The same for least squares at its best fit.
_FITTED = (
    ("the hat matrix", "inverse", ("X(XᵀX)⁻¹Xᵀ",)),
    ("the best parameters", "inverse", ("θ",)),
    ("the best slope", "over", ("θ₁",)),
    ("the correlation", "over", ("corr(x, y)",)),
    ("R²", "over", ("R²",)),
    ("the adjusted R²", "over", ("(adjusted)",)),
    ("the F statistic", "over", ("F",)),
    ("an estimate of the noise", "over", ("σ²", "σ")),
    ("an example's leverage", "over", ("1/len(y) + (xᵢ − x̄)²/Σ(x − x̄)²",)),
)
_OF_THE_MODEL = {"input", "target", "cost", "noise", "prediction"}


def recognised(formula: Node, table: SymbolTable, check: Check) -> list[Check]:
    """The verdict on a new name for a quantity of the model. There is none if it is not a known one."""
    nodes = table.with_definitions(formula)
    roles = {table.of(part) for node in nodes for part in node.used_symbols}
    if formula.op in ("unread", "symbol", "derivative") or not roles & _OF_THE_MODEL:
        return []
    for fitted, quantities in enumerate((_QUANTITIES, _FITTED)):
        for what, needed, texts in quantities:
            for known in (
                map(parse_text, texts) if needed in roles or any(n.has(needed) for n in nodes) else ()
            ):
                for each in conventions(known, formula, table) if fitted else [table]:
                    claim = Equation(
                        known, formula, replace(each, quick=True), "optimum" if fitted else "identity"
                    )
                    found = judge(claim, replace(check, kind="equation"))
                    if found.verdict == "right":
                        return [replace(found, kind="equation", message=f"defines {what}")]
    return []


def judge_fragments(chain: Chain, table: SymbolTable) -> list[Check]:
    """The verdicts on a chain that is not understood as a whole, from its first side that is.

    That side must be a known quantity, which shows that the chain is about the model.
    """
    if table.of(chain.sides[0].head or symbol("?")) == "parameter":
        return []
    for position, side in enumerate(chain.sides[1:], 1):
        if found := recognised(side, table, chain.check(position)):
            rest = judge_links(chain.only(*range(position, len(chain.sides))), table, 1)
            return found + [
                c for c in rest if c.verdict == "right" or (c.fix and c.mistake not in WEAK_EDITS)
            ]
    return []
