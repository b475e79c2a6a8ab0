"""The value of a derivative that a formula leaves unworked.

A cost's derivatives come from JAX, as do second and nested ones. The first derivative of a line of working
is taken by the complex step, which is as exact and needs no compilation.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, reduce
from typing import Any

import jax
import numpy as np

from jaxreg.derivations.formulas import algebra
from jaxreg.derivations.formulas.algebra import ShapeError, Value
from jaxreg.derivations.formulas.syntax.parsing import parse_text
from jaxreg.derivations.formulas.tree import Node
from jaxreg.derivations.judge.problem import Derivatives, Problem, quick_jit
from jaxreg.derivations.judge.samples import Sample
from jaxreg.derivations.verification import Unread

# An `evaluation.Scope`, which calls this module for its derivatives.
type Scope = Any
_STEP = 1e-30


@lru_cache(maxsize=256)
def derivatives_at(problem: Problem, sample: Sample) -> Derivatives:
    """Every formula of a note is tried on the same few samples."""
    return problem(sample)


def derivative(scope: Scope, node: Node) -> Value:
    body, *variables = node.args
    if (
        body.op == "symbol" and scope.table.of(body) == "target" and not scope.notation.variant
    ):  # y = wx + b, so ∂y/∂w
        body = replace(body, marks=frozenset({"hat"}))
    if node.index:
        body = _one_loss(scope, body)
    if len(variables) == 1 and [part.key for part in variables[0].symbols()] == ["σ"]:
        return _by_noise(scope, body, variables[0])
    if any(v.op != "symbol" or (v.name and scope.table.of(v) != "parameter") for v in variables):
        return _by_intermediate(scope, body, variables)
    slopes = _slopes(scope, body, len(variables))
    for axis, variable in enumerate(variables, 3):
        slopes = slopes.take(np.array(scope.positions(variable)), axis=axis)
    sizes = [length for length in slopes.shape[1:] if length > 1]
    if len(sizes) > 2:
        raise ShapeError("it takes the derivative of a matrix by a vector", certain=False)
    value = slopes.reshape(len(slopes), *[*sizes, 1, 1][:2])
    by_number = slopes.shape[1:3] == (1, value.shape[1]) and value.shape[1] > 1
    return value.mT if (len(sizes) == 2 and scope.notation.variant) or by_number else value


def _by_noise(scope: Scope, body: Node, variable: Node) -> Value:
    """The derivative by σ or σ²."""
    if scope.traced:
        raise Unread("a second derivative by σ is not judged")
    moved = replace(scope, sigma=scope.noise + 1j * _STEP, traced=True)
    return moved(body).imag / moved(variable).imag


def _one_loss(scope: Scope, cost: Node) -> Node:
    """∂J/∂w⁽ⁱ⁾ is the part of the gradient that comes from one example."""
    table = scope.table
    problem = table.cost_of(cost.head).problem if cost.head and table.of(cost.head) == "cost" else None
    if problem is None or problem.own or problem.logistic or problem.penalty:
        raise Unread("the index on its derivative is not understood")
    return parse_text(f"{problem.scale.constant / 2}(ŷᵢ − yᵢ)²")


def _slopes(scope: Scope, body: Node, order: int) -> Value:
    """The derivatives of `body` by all of theta: (samples, rows, columns, p) or (…, p, p)."""
    sample = scope.sample
    if body.head and scope.table.of(body.head) == "cost" and not scope.traced:
        scope(body)  # for its arguments
        known = derivatives_at(scope.table.cost_of(body.head).problem, sample)
        return (known.gradient, known.hessian)[order - 1][None, None, None]

    def value(theta: Value) -> Value:
        return replace(scope, sample=sample.at(theta), traced=True)(body)

    return _jacobian(scope, value, sample.theta, body, order)


def _by_intermediate(scope: Scope, body: Node, variables: list[Node]) -> Value:
    """The outer factor of the chain rule, such as ∂J/∂ŷᵢ."""
    table, variable = scope.table, variables[0]
    head = variable.head
    if len(variables) == 1 and not head and any(part == variable for part in body.walk()):
        name = Node("symbol", name="inner")  # ∂(…)²/∂(…)
        body = body.rewritten(lambda part: name if part == variable else part)
        return _by_intermediate(replace(scope, table=table.defining(name.key, variable)), body, [name])
    if len(variables) > 1 or not head or scope.nudge or table.of(head) not in ("prediction", "defined"):
        raise Unread(f"a derivative by {variables[-1]} is not judged: it is not a parameter")
    key, start = scope.variable_name(head), np.zeros(scope(variable).shape)
    formulas = [table.cost_of(part).formula for part in table.uses([body], "cost")]
    expanded = table.with_definitions(body, *filter(None, formulas))
    if not (formulas and key == "ŷ") and all(
        scope.variable_name(part) != key for node in expanded for part in node.used_symbols
    ):
        raise Unread(f"{body} is not written in terms of {variable}")
    if not algebra.is_scalar(scope(body)):
        raise ShapeError("it takes the derivative of a vector by a vector", certain=False)

    def total(change: Value) -> Value:
        return replace(scope, nudge=(key, change.reshape(start.shape)), traced=True)(body).sum()

    return _jacobian(scope, total, start.ravel(), body, 1, variable).reshape(start.shape)


def _jacobian(
    scope: Scope, function: Callable[[Value], Value], at: Value, body: Node, order: int, by: object = None
) -> Value:
    slope = reduce(lambda inner, _: jax.jacfwd(inner), range(order), function)
    if scope.traced:
        return slope(at)
    expanded, sample = scope.table.with_definitions(body), scope.sample
    used = {part: scope.bound.get(part) for node in expanded for each in node.symbols() for part in each.sub}
    key = (
        body,
        order,
        by,
        scope.notation[:3],
        sample.X.tobytes(),
        sample.theta.tobytes(),
        scope.sigma,
        *used.items(),
    )
    if key not in scope.known:
        scope(body)  # clashing shapes show before anything is compiled
        if order > 1 or any(node.has("derivative") for node in expanded):
            scope.known[key] = np.asarray(quick_jit(slope)(at))
        else:
            steps = [function(at + 1j * _STEP * unit).imag / _STEP for unit in np.eye(len(at))]
            scope.known[key] = np.stack(steps, axis=-1)
    return scope.known[key]
