"""The value of a formula made of numbers alone, and how far rounding may have moved it."""

from collections.abc import Callable
from decimal import Decimal
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.derivations.formulas.algebra import sigmoid
from jaxreg.derivations.formulas.chains import is_number
from jaxreg.derivations.formulas.tree import Node

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": np.sqrt,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "sigmoid": sigmoid,
    "mean": np.mean,
    "transpose": np.transpose,
    "inverse": lambda value: np.linalg.inv(value) if np.ndim(value) else 1 / value,
}


class WorkedNumber(NamedTuple):
    """`error` is what the rounding of the numbers in a formula allows, and `last_digit` that of a result."""

    value: Floats
    error: Floats
    last_digit: Floats

    def is_near(self, truth: Floats | float, drift: float, error: Floats | float = 0.0) -> bool:
        allowed = np.maximum(self.error, self.last_digit) + error + (drift + 1e-9) * np.abs(truth) + 1e-12
        return bool(np.all(np.abs(self.value - truth) <= allowed))


def number(formula: Node) -> WorkedNumber | None:
    """
    >>> from jaxreg.derivations.formulas.syntax.parsing import parse_text
    >>> [number(parse_text(shown)).is_near(np.array(-29 / 3), 0.0) for shown in ("-9.67", "-9.5")]
    [True, False]
    """
    if not is_number(formula):
        return None
    try:
        value = np.squeeze(_value(formula, None, 0.0))
        error, last_digit = np.zeros_like(value), np.zeros_like(value)
        is_result = all(part.op in ("number", "neg", "list", "matrix") for part in formula.walk())
        if formula.op == "times" and formula.args[1].op == "power" and formula.args[1].args[0].name == "10":
            mantissa = number(formula.args[0])  # 6.5 × 10¹²
            size = np.squeeze(_value(formula.args[1], None, 0.0))
            return mantissa and WorkedNumber(*(size * part for part in mantissa))
        for part in (part for part in formula.walk() if part.op == "number"):
            _, figures, exponent = Decimal(part.name).as_tuple()
            unit = 10.0 ** int(exponent)
            # A result may be cut short, not rounded. Numbers such as 2, 0.1 and 2.5 are taken as exact.
            if is_result:
                shift = unit * (0.999 if unit < 1 else 0.5 * (abs(float(part.name)) >= 20))
                last_digit = last_digit + np.abs(np.squeeze(_value(formula, part, shift)) - value)
            elif unit < 1 and (len(figures) > 2 or (len(figures) == 2 and unit < 0.1)):
                error = error + np.abs(np.squeeze(_value(formula, part, unit / 2)) - value)
    except ValueError, LookupError, TypeError, ArithmeticError, np.linalg.LinAlgError:
        return None
    return WorkedNumber(value, error, last_digit) if np.isfinite(value).all() else None


def _value(node: Node, moved: Node | None, shift: float) -> Any:
    values = [_value(arg, moved, shift) for arg in node.args]
    match node.op:
        case "number":
            return np.float64(node.name) + (shift if node is moved else 0.0)
        case "add":
            return reduce(np.add, map(np.squeeze, values))
        case "neg":
            return -values[0]
        case "times":
            is_product = np.ndim(values[0]) and np.ndim(values[1]) and node.name != "⊙"
            return values[0] @ values[1] if is_product else values[0] * values[1]
        case "over":
            return values[0] / values[1]
        case "power":
            return values[0] ** float(node.name)
        case "list" | "matrix":
            return np.array(values, float)
        case "sum" if np.ndim(values[0]):
            return np.sum(values[0])
    return _FUNCTIONS[node.name](*values)
