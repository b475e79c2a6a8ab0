"""The value of a function in a formula: of a number or a matrix, over the samples, or over the noise."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from jaxreg.derivations.formulas import algebra
from jaxreg.derivations.formulas.algebra import ShapeError, Value, scalar
from jaxreg.derivations.formulas.symbols import SymbolTable
from jaxreg.derivations.formulas.tree import Node
from jaxreg.derivations.verification import Unread

# An `evaluation.Scope`, which calls this module for its functions.
type Scope = Any
MOMENTS = ("expectation", "var", "std", "cov", "standard error")
_STATISTICS = ("mean", "corr", "min", "max", *MOMENTS)


def function_value(scope: Scope, node: Node) -> Value:
    m, name = scope.sample.m, node.name
    if name == "count":
        whole = node.args[0].op == "symbol" and scope.table.of(node.args[0]) != "parameter"
        return scalar(m if whole else len(scope.sample.theta))
    if is_over_the_noise(node, scope.table):
        return _moment(scope, node)
    if name in _STATISTICS:
        return _statistic(scope, name, [replace(scope, summing="")(arg) for arg in node.args])
    values = [scope(arg) for arg in node.args]
    if name == "dot" and len(values) == 2:
        return algebra.multiply(values[0], values[1], "@", m, in_sum=False)
    if name == "pow" and all(map(algebra.is_scalar, values)):
        return values[0] ** values[1]
    if (
        name == "diagonal"
        and scope.bound.get("j", -1) in scope.sample.columns
        and values[0].shape[1:] == (len(scope.sample.theta),) * 2
        and not scope.notation.variant
    ):
        j = scope.sample.columns.index(scope.bound["j"])
        return values[0][:, j : j + 1, j : j + 1]
    if name == "diagonal":
        raise ShapeError("it is not clear which entry it takes", certain=False)
    unary: dict[str, Callable[[Value], Value]] = {
        "transpose": lambda value: value.mT,
        "layout": lambda value: value,
        "entry": lambda value: algebra.by_sample(value, m),
        "inverse": algebra.inverse,
        "pseudoinverse": np.linalg.pinv,
        "norm": lambda value: algebra.squared_length(_whole(scope, node, value)) ** 0.5,
        "abs": lambda value: (
            algebra.sign(value) * value
            if algebra.is_scalar(value) or scope.summing is not None
            else algebra.squared_length(value) ** 0.5
        ),
        "norm1": lambda value: (algebra.sign(value) * value).sum(axis=(1, 2), keepdims=True),
        "sign": algebra.sign,
        "sigmoid": algebra.sigmoid,
        "log": algebra.library(*values).log,
        "exp": algebra.library(*values).exp,
        "sqrt": lambda value: value**0.5,
        "square": lambda value: value**2,
        "floor": np.floor,
        "trace": lambda value: value.trace(axis1=1, axis2=2).reshape(-1, 1, 1),
    }
    is_untraceable = scope.traced and name in ("inverse", "pseudoinverse", "floor")
    if name not in unary or len(values) > 1 or is_untraceable:
        raise Unread(f"{node} is not understood")
    return unary[name](values[0])


def _whole(scope: Scope, node: Node, value: Value) -> Value:
    """The vector that a norm is taken of: all the samples in ‖ŷ − y‖, and one sample in ‖ŷᵢ − yᵢ‖."""
    indexed = scope.summing is not None or any(part.index or "i" in part.sub for part in node.symbols())
    return value if indexed else algebra.as_column(value)


def _statistic(scope: Scope, name: str, values: list[Value]) -> Value:
    m = scope.sample.m
    values = [algebra.by_sample(value, m) for value in values]
    if any(len(value) != m for value in values) or len(values) != 1 + (name in ("cov", "corr")):
        raise Unread(f"it takes the {name} of something other than the samples")
    if name in ("min", "max"):
        return getattr(values[0], name)(axis=0, keepdims=True)
    means = [value.mean(axis=0, keepdims=True) for value in values]
    if name in ("mean", "expectation"):
        return means[0]
    if not all(map(algebra.is_scalar, values)):
        raise ShapeError(f"it takes a {name} of several features", certain=False)

    def moment(j: int, k: int) -> Value:
        products = (values[j] - means[j]) * (values[k] - means[k])
        return products.sum(axis=0, keepdims=True) / (m - (not scope.notation.variant))

    if name == "corr":
        return moment(0, 1) / (moment(0, 0) * moment(1, 1)) ** 0.5
    return moment(0, -1) ** (0.5 if name == "std" else 1)


def is_over_the_noise(node: Node, table: SymbolTable) -> bool:
    """Whether this is a moment of an estimate, and not of the data as Var(x) is."""
    if node.op != "function" or node.name not in MOMENTS or not table.sampling:
        return False
    return (
        node.name == "standard error"
        or not table.uses(node.args, "input")
        or bool(table.uses(node.args, "parameter", "target"))
    )


def _moment(scope: Scope, node: Node) -> Value:
    if scope.traced or scope.estimate is not None:
        raise Unread("it has one expectation inside another")
    draws = list(_draws(scope))
    values = [np.stack([each(arg) for each in draws]) for arg in node.args]
    if node.name == "expectation":
        return values[0].mean(axis=0)
    first, second = (value - value.mean(axis=0) for value in (values[0], values[-1]))
    if first.shape[3] > 1 or second.shape[3] > 1:
        raise ShapeError("it takes the variance of a matrix", certain=False)
    covariance = (first @ second.mT).mean(axis=0)
    if node.name in ("var", "cov"):
        return covariance
    return np.diagonal(covariance, axis1=1, axis2=2)[..., None] ** 0.5


def _draws(scope: Scope) -> Iterator[Scope]:
    """The line plus noise of ±σ√m on one row at a time, each with its own estimate.

    These have the mean and the covariance of Gaussian noise, so they give the mean of a quadratic and the
    variance of a linear estimate exactly.
    """
    sample, m = scope.sample, scope.sample.m
    if (key := ("draws", sample, float(scope.noise))) not in scope.known:
        targets = sample.X @ sample.theta + scope.noise * m**0.5 * np.vstack([np.eye(m), -np.eye(m)])
        estimates = targets @ np.linalg.pinv(sample.X).T
        scope.known[key] = [
            (replace(sample, y=y), theta) for y, theta in zip(targets, estimates, strict=True)
        ]
    return (replace(scope, sample=drawn, estimate=theta) for drawn, theta in scope.known[key])
