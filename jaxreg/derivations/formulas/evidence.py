"""When a formula that does not hold may be called wrong, and when it may only have been misread."""

from jaxreg.derivations.formulas.algebra import ProductError, ShapeError
from jaxreg.derivations.formulas.claims import Equation
from jaxreg.derivations.formulas.notations import in_matrices
from jaxreg.derivations.formulas.symbols import RESIDUALS, STANDARD
from jaxreg.derivations.formulas.tree import symbol
from jaxreg.derivations.judge.problem import Problem
from jaxreg.derivations.verification import Check


def is_a_root(equation: Equation) -> bool:
    """Whether the equation says that something is zero. Any other is not mended by making it 0 = 0."""
    return any(side.op == "number" for side in equation.sides)


def has_fixed_shapes(equation: Equation, clash: ShapeError) -> bool:
    """Whether the note's cost has settled the shapes, and the formula is matrix algebra in X, y and θ."""
    table, sides = equation.table, equation.sides
    cost = table.cost.formula
    if not cost or table.either_layout or table.row_vectors or not isinstance(clash, ProductError):
        return False
    parts = [part for side in sides for part in side.walk()]
    is_settled = any(part.op == "times" and part.args[0] == symbol("X") for part in cost.walk())
    is_algebra = not any(part.op in ("sum", "matrix", "list") or part.name in ("⊙", "*") for part in parts)
    is_whole = not any(part.sub or part.index or part.name == "x" for part in parts)
    others = table.uses(sides, "constant", "defined", "weight")
    is_settled &= bool(equation.left.head) or equation.left.op == "derivative"
    return is_settled and is_algebra and is_whole and not others and bool(table.uses(sides, "target"))


def has_other_ingredients(equation: Equation, problem: Problem) -> bool:
    """Whether it has a function that the cost and its derivatives lack, as a subgradient's sign."""
    table, parts = equation.table, equation.right.walk()
    others = [
        p
        for p in parts
        if p.name in ("sign", "sigmoid", "exp", "log") and table.uses([p], "input", "prediction")
    ]
    return (
        bool(others) and not problem.own and not problem.logistic and not table.uses(equation.sides, "noise")
    )


def has_plain_purpose(equation: Equation) -> bool:
    """Whether it is plain what the formula is for: a gradient, a step, or a claim about the data's fit."""
    table, sides, head = equation.table, equation.sides, equation.left.head
    if equation.left.op == "derivative" or equation.mode == "update":
        return True
    if table.uses([equation.left], "cost") or equation.left.key in STANDARD:
        return bool(table.uses(sides, "target", "prediction"))
    is_prediction = head is not None and table.of(head) == "prediction"
    written = {table.of(part) for side in sides for part in side.used_symbols}
    return "input" in written and ("target" in written) != is_prediction


def concerns_the_fit(equation: Equation) -> bool:
    """Whether the formula has both data and parameters. Other algebra may reuse the same letters."""
    table, sides = equation.table, equation.sides
    if (
        table.sampling
        or any(side.has("derivative") for side in sides)
        or table.uses(sides, "cost", "prediction")
    ):
        return True
    if equation.left.op == "over" and equation.left.args[1].has("std", "max"):  # a scaling
        return True
    if is_a_root(equation) and not table.uses(sides, "target"):
        return False  # Xθ = 0 is about the null space
    has_data = bool(table.uses(sides, "input", "target"))
    has_sums = any(side.has("sum", "mean") for side in table.with_definitions(*sides)) and not in_matrices(
        sides, table
    )
    return has_data and (bool(table.uses(sides, "parameter")) or has_sums)


def is_plain_claim(equation: Equation, check: Check, unlike: bool) -> bool:
    """Whether the formula's purpose is beyond doubt, so that it can be called wrong with no slip to name."""
    if unlike and equation.mode == "optimum":
        return False
    table, sides = equation.table, equation.sides
    if not table.uses([equation.right], "target", "count") and not equation.right.has("derivative"):
        return False
    if not table.uses([equation.right], "target", "cost", "count") or not table.uses(
        sides, "input", "prediction", "cost"
    ):
        return False  # the letters may be those of a toy function
    own_names = [part for part in table.uses(sides, "defined") if part.name not in RESIDUALS]
    if own_names or any(side.has("matrix", "list") for side in sides):
        return False  # a name or a layout may have been misread
    ratios = (p.args[1] for p in equation.right.walk() if p.op == "over")
    is_solved = (
        equation.right.has("inverse", "transpose")
        or table.uses([equation.right], "parameter")
        or table.uses([*ratios], "input")
    )
    is_step = table.uses([equation.right], "rate", "count")
    if equation.right.head or not {"solution": is_solved, "update": is_step}.get(check.kind or "", True):
        return False  # the letter may name something else here
    return check.kind in ("gradient", "update", "cost", "solution", "stationary condition")
