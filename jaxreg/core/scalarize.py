"""Rewrites a function of small arrays as a graph of scalar operations, for one thread of a GPU kernel.

A kernel's vector axis is the runs, so an array operation inside it would act across runs. After this
rewrite, a sum or a norm over theta is a chain of scalar additions, and no operation can mix two runs.
An array is represented by a NumPy array of node indices, which NumPy reshapes and slices.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Literal


class UnsupportedOperationError(Exception):
    """The function uses a primitive that has no scalar form in a kernel."""


class Node(NamedTuple):
    """A scalar: an "input" or a "constant" identified by `payload`, or an operation on other nodes."""

    operation: str
    operands: tuple[int, ...]
    dtype: np.dtype[Any]
    payload: Any = None


# For each elementwise operation: how NumPy folds it for constants, and how a kernel computes it.
_OPERATIONS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "add": (np.add, lax.add),
    "sub": (np.subtract, lax.sub),
    "mul": (np.multiply, lax.mul),
    "div": (np.divide, lax.div),
    "rem": (np.fmod, lax.rem),
    "max": (np.maximum, lax.max),
    "min": (np.minimum, lax.min),
    "neg": (np.negative, lax.neg),
    "abs": (np.abs, lax.abs),
    "sqrt": (np.sqrt, lax.sqrt),
    "rsqrt": (lambda x: 1 / np.sqrt(x), lax.rsqrt),
    "exp": (np.exp, lax.exp),
    "log": (np.log, lax.log),
    "sin": (np.sin, lax.sin),
    "cos": (np.cos, lax.cos),
    "tanh": (np.tanh, lax.tanh),
    "eq": (np.equal, lax.eq),
    "lt": (np.less, lax.lt),
    "le": (np.less_equal, lax.le),
    "gt": (np.greater, lax.gt),
    "ge": (np.greater_equal, lax.ge),
    "and": (np.bitwise_and, lax.bitwise_and),
    "or": (np.bitwise_or, lax.bitwise_or),
    "not": (np.bitwise_not, lax.bitwise_not),
    "select_n": (
        lambda predicate, *cases: cases[int(predicate)],
        lambda *x: lax.select_n(*jnp.broadcast_arrays(*x)),
    ),
}
_IDENTITY_ELEMENTS = {"add": 0, "mul": 1}
_REDUCTIONS = {f"reduce_{name}": name for name in ("max", "min", "and", "or")} | {"reduce_sum": "add"}
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "closed_call": "call_jaxpr"}


def _expand_pow(base: Any, exponent: Any) -> Any:
    exponent = exponent.astype(base.dtype)
    magnitude = lax.select(
        (exponent == 0) | (base == 1), jnp.ones_like(base), jnp.exp(exponent * jnp.log(jnp.abs(base)))
    )
    # A negative base has a real power only for an integer exponent, whose parity gives the sign.
    integer = exponent.astype(jnp.int32)
    negative = jnp.where(integer == exponent, jnp.where(integer & 1, -magnitude, magnitude), jnp.nan)
    return jnp.where(base < 0, negative, magnitude)


def _expand_integer_pow(x: Any, y: int) -> Any:
    power = functools.reduce(lax.mul, [x] * abs(y), jnp.ones_like(x))
    return power if y >= 0 else 1 / power


def _expand_log1p(x: Any) -> Any:
    """Goldberg's form: the quotient cancels the rounding error of 1 + x."""
    total = 1 + x
    return jnp.where((total == 1) | (x == jnp.inf), x, jnp.log(total) * (x / (total - 1)))


# Primitives without a Mosaic GPU lowering, in terms of those above. Each takes scalars and `params`.
_EXPANSIONS: dict[str, Callable[..., Any]] = {
    "add_any": lambda x, y, **_: x + y,
    "ne": lambda x, y, **_: ~(x == y),
    "square": lambda x, **_: x * x,
    "one_minus_square": lambda x, **_: (1 + x) * (1 - x),
    "sign": lambda x, **_: jnp.where(x > 0, 1, jnp.where(x < 0, -1, x)),
    "clamp": lambda low, x, high, **_: lax.min(lax.max(low, x), high),
    "is_finite": lambda x, **_: jnp.abs(x) < jnp.inf,
    "logistic": lambda x, **_: 1 / (1 + jnp.exp(-x)),
    "log1p": lambda x, **_: _expand_log1p(x),
    "pow": lambda x, y, **_: _expand_pow(x, y),
    "integer_pow": lambda x, y, **_: _expand_integer_pow(x, y),
}


def _broadcast_in_dim(x: Any, shape: Sequence[int], broadcast_dimensions: Sequence[int], **_: Any) -> Any:
    new_axes = tuple(axis for axis in range(len(shape)) if axis not in broadcast_dimensions)
    return np.broadcast_to(np.expand_dims(x, new_axes), shape)


def _slice(x: Any, start_indices: Any, limit_indices: Any, strides: Any) -> Any:
    return x[tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim, strict=True))]


def _pad(x: Any, padding_value: Any, padding_config: Any) -> Any:
    if any(interior or min(low, high) < 0 for low, high, interior in padding_config):
        raise UnsupportedOperationError("pad")
    return np.pad(x, [(low, high) for low, high, _ in padding_config], constant_values=padding_value)


# Primitives that only rearrange values, applied to the node indices.
_REARRANGEMENTS: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast_in_dim,
    "slice": _slice,
    "pad": _pad,
    "reshape": lambda x, new_sizes, dimensions, **_: np.transpose(x, dimensions or range(x.ndim)).reshape(
        new_sizes
    ),
    "squeeze": lambda x, dimensions: np.squeeze(x, dimensions),
    "transpose": lambda x, permutation: np.transpose(x, permutation),
    "concatenate": lambda *x, dimension: np.concatenate(x, dimension),
    "stack": lambda *x, axis: np.stack(x, axis),
    "unstack": lambda x, axis: list(np.moveaxis(x, axis, 0)),
    "split": lambda x, sizes, axis: np.split(x, np.cumsum(sizes)[:-1], axis),
    "copy": lambda x: x,
    "stop_gradient": lambda x: x,
}


class ScalarProgram:
    """The scalar form of `function(*arguments)`, where the arguments are trees of arrays or shapes.

    Equal subexpressions share a node and constants are folded.

    Raises:
        UnsupportedOperationError: The function uses a loop, a gather, a callback, random bits or another
            primitive outside the tables of this module.
    """

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._nodes: list[Node] = []
        self._indices: dict[Node, int] = {}
        jaxpr, positions = jax.make_jaxpr(function)(*arguments), itertools.count()
        inputs = [
            np.reshape(
                [self._intern(Node("input", (), aval.dtype, next(positions))) for _ in range(aval.size)],
                aval.shape,
            )
            for aval in jaxpr.in_avals
        ]
        self._outputs = [int(index) for output in self._convert(jaxpr, inputs) for index in np.ravel(output)]
        live = set(self._outputs)
        for index in reversed(range(len(self._nodes))):
            if index in live:
                live.update(self._nodes[index].operands)
        self._live = sorted(live)

    def __len__(self) -> int:
        return len(self._live)

    def __call__(self, read_input: Callable[[int], Any]) -> list[Any]:
        """Return every scalar of the outputs, in the order of their flattened leaves.

        `read_input(position)` returns that scalar of the flattened arguments: one value for all the
        runs, or a vector with one for each. It is called once for each input that is used, on first use.
        """
        values: dict[int, Any] = {}

        def get_value(index: int) -> Any:
            if index not in values:
                node = self._nodes[index]
                values[index] = read_input(node.payload) if node.operation == "input" else _decode(node)
            return values[index]

        for index in self._live:
            if (node := self._nodes[index]).operands:
                operands = list(map(get_value, node.operands))
                if node.operation == "convert":
                    values[index] = lax.convert_element_type(operands[0], node.dtype)
                else:
                    values[index] = _OPERATIONS[node.operation][1](*operands)
        return list(map(get_value, self._outputs))

    def _intern(self, node: Node) -> int:
        if node not in self._indices:
            self._indices[node] = len(self._nodes)
            self._nodes.append(node)
        return self._indices[node]

    def _add_constants(self, values: Any, dtype: Any) -> Any:
        if not isinstance(dtype, np.dtype) or dtype.kind not in "bif":
            raise UnsupportedOperationError(f"a value of type {dtype}")
        array = np.asarray(values).astype(dtype)
        indices = [self._intern(Node("constant", (), array.dtype, value.tobytes())) for value in array.flat]
        return np.reshape(np.array(indices, int), array.shape)

    def _add_operation(self, operation: str, dtype: Any, *operands: int) -> int:
        operands = tuple(map(int, operands))
        nodes = [self._nodes[index] for index in operands]
        constants = [_decode(node) if node.operation == "constant" else None for node in nodes]
        if operation == "convert" and nodes[0].dtype == dtype:
            return operands[0]
        if all(value is not None for value in constants):
            with np.errstate(all="ignore"):
                fold: Any = np.asarray if operation == "convert" else _OPERATIONS[operation][0]
                return int(self._add_constants(fold(*constants), dtype))
        if operation == "select_n" and constants[0] is not None:
            return operands[1 + int(constants[0])]
        if operation in _IDENTITY_ELEMENTS and _IDENTITY_ELEMENTS[operation] in constants:
            return operands[1 - constants.index(_IDENTITY_ELEMENTS[operation])]
        return self._intern(Node(operation, operands, dtype))

    def _map_operation(self, operation: str, dtype: Any, *operands: Any) -> Any:
        return np.vectorize(functools.partial(self._add_operation, operation, dtype), [int])(*operands)

    def _reduce(self, operation: str, dtype: Any, values: Any, axes: Sequence[int]) -> Any:
        terms = np.moveaxis(values, axes, range(len(axes)))
        terms = terms.reshape(-1, *terms.shape[len(axes) :])
        return functools.reduce(functools.partial(self._map_operation, operation, dtype), terms)

    def _convert(self, jaxpr: Any, inputs: Sequence[Any]) -> list[Any]:
        environment = dict(zip(jaxpr.jaxpr.invars, inputs, strict=True))
        for variable, value in zip(jaxpr.jaxpr.constvars, jaxpr.consts, strict=True):
            environment[variable] = self._add_constants(value, variable.aval.dtype)

        def read_variable(variable: Any) -> Any:
            if isinstance(variable, Literal):
                return self._add_constants(variable.val, cast(Any, variable.aval).dtype)
            return np.asarray(environment[variable])

        for equation in jaxpr.jaxpr.eqns:
            if any(variable.aval.size == 0 for variable in equation.outvars):
                raise UnsupportedOperationError("an empty array")
            outputs = self._convert_equation(equation, list(map(read_variable, equation.invars)))
            outputs = outputs if equation.primitive.multiple_results else [outputs]
            environment.update(zip(equation.outvars, outputs, strict=True))
        return list(map(read_variable, jaxpr.jaxpr.outvars))

    def _convert_equation(self, equation: Any, inputs: list[Any]) -> Any:
        name, params = equation.primitive.name, equation.params
        if name in _CALLS:
            return self._convert(params[_CALLS[name]], inputs)
        if name == "cond" and len(params["branches"]) == 2:  # threads can take different branches
            predicate = self._map_operation(
                "gt", np.dtype(bool), inputs[0], self._add_constants(0, np.dtype("int32"))
            )
            cases = (self._convert(branch, inputs[1:]) for branch in params["branches"])
            outputs = zip(equation.outvars, *cases, strict=True)
            return [
                self._map_operation("select_n", out.aval.dtype, predicate, *pair) for out, *pair in outputs
            ]
        if name in _REARRANGEMENTS:
            return _REARRANGEMENTS[name](*inputs, **params)
        if name in _EXPANSIONS:
            return self._expand(equation, inputs)
        if name not in (*_OPERATIONS, *_REDUCTIONS, "convert_element_type", "iota", "dot_general"):
            raise UnsupportedOperationError(name)
        aval = equation.outvars[0].aval
        if name == "iota":
            return self._add_constants(np.indices(aval.shape)[params["dimension"]], aval.dtype)
        if name == "dot_general":
            return self._contract(aval.dtype, inputs[0], inputs[1], params["dimension_numbers"])
        if name in _REDUCTIONS:
            return self._reduce(_REDUCTIONS[name], aval.dtype, inputs[0], list(params["axes"]))
        return self._map_operation(name.removesuffix("_element_type"), aval.dtype, *inputs)

    def _expand(self, equation: Any, inputs: list[Any]) -> Any:
        expansion = functools.partial(_EXPANSIONS[equation.primitive.name], **equation.params)
        scalars = [jax.ShapeDtypeStruct((), variable.aval.dtype) for variable in equation.invars]
        output = self._convert(jax.make_jaxpr(expansion)(*scalars), inputs)[0]
        return np.broadcast_to(output, equation.outvars[0].aval.shape)

    def _contract(self, dtype: Any, left: Any, right: Any, dimension_numbers: Any) -> Any:
        (left_axes, right_axes), (batch_axes, _) = dimension_numbers
        if batch_axes:
            raise UnsupportedOperationError("a batched dot_general")
        summed = list(range(len(left_axes)))
        left, right = np.moveaxis(left, left_axes, summed), np.moveaxis(right, right_axes, summed)
        left, right = (
            left.reshape((*left.shape, *[1] * (right.ndim - len(summed)))),
            np.expand_dims(right, tuple(range(len(summed), left.ndim))),
        )
        factors = (self._map_operation("convert", dtype, factor) for factor in (left, right))
        return self._reduce("add", dtype, self._map_operation("mul", dtype, *factors), summed)


def _decode(constant: Node) -> Any:
    """Return a constant's value. It is stored as bytes, so that NaN equals itself and -0 differs from 0."""
    return np.frombuffer(constant.payload, constant.dtype)[0]
