"""Users' functions, traced at the time of the call.

`jit` identifies a function by its identity, and so misses a change in a global that the function reads.
Here a function is traced again for each sweep, and identified by what it computes.
"""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, wraps
from typing import Any, Concatenate

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.extend.core import Literal

from jaxreg.errors import InputError

type Signature = tuple[Any, ...]  # the arguments, as trees of `jax.ShapeDtypeStruct`


def make_signature(*shapes: tuple[int, ...], dtype: Any = np.float64) -> Signature:
    return tuple(jax.ShapeDtypeStruct(shape, dtype) for shape in shapes)


def trace_function(function: Callable[..., Any], signature: Signature) -> tuple[Any, Any]:
    """Return the jaxpr and the shapes of the result. The new lambda bypasses JAX's cache of traces."""
    return jax.make_jaxpr(lambda *values: function(*values), return_shape=True)(*signature)


def cache_for_optax[**P, R](trace: Callable[Concatenate[Any, P], R]) -> Callable[Concatenate[Any, P], R]:
    """Cache `trace(function, ...)` if `function` is one of optax's own, which read no user's globals."""
    cached: Any = lru_cache(maxsize=256)(trace)

    @wraps(trace)
    def dispatch(function: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        name, modules = str(getattr(function, "__name__", "")), (optax, optax.losses, optax.contrib)
        is_from_optax = any(vars(module).get(name, modules) is function for module in modules)
        return (cached if is_from_optax else trace)(function, *args, **kwargs)

    return dispatch


def _describe_jaxpr(jaxpr: Any, callbacks: list[Any]) -> Iterator[Any]:
    """Yield values that are equal for jaxprs that do the same operations on the same constants.

    Python callbacks have no such description, and are appended to `callbacks` instead.
    """
    variable_indices = {
        variable: index for index, variable in enumerate([*jaxpr.jaxpr.constvars, *jaxpr.jaxpr.invars])
    }
    yield [(variable.aval.shape, variable.aval.dtype.name) for variable in variable_indices]
    yield list(map(_hash_constant, jaxpr.consts))

    def describe(variables: Any) -> list[Any]:
        return [
            _hash_constant(each.val) if isinstance(each, Literal) else variable_indices[each]
            for each in variables
        ]

    for equation in jaxpr.eqns:
        yield equation.primitive.name, describe(equation.invars)
        variable_indices |= {
            variable: len(variable_indices) + index for index, variable in enumerate(equation.outvars)
        }
        for name, parameter in equation.params.items():
            for value in parameter if isinstance(parameter, tuple) else (parameter,):
                if hasattr(value, "eqns"):
                    yield name, list(_describe_jaxpr(value, callbacks))
                elif name == "callback":
                    callbacks.append(value)
                elif not equation.primitive.name.startswith("custom_"):  # a derivative rule is a new closure
                    yield name, value
    yield describe(jaxpr.jaxpr.outvars)


def _hash_constant(constant: Any) -> Any:
    is_key = isinstance(constant, jax.Array) and jnp.issubdtype(constant.dtype, jax.dtypes.prng_key)
    array = np.asarray(jax.random.key_data(constant) if is_key else constant)
    return array.shape, array.dtype.str, hashlib.sha256(array.tobytes()).digest()


def _evaluate_jaxpr(jaxpr: Any, constants: Sequence[Any], arguments: Sequence[Any]) -> list[Any]:
    """Evaluate `jaxpr`, but divide an array by a scalar as a product with its reciprocal.

    That changes one rounding, and saves two of the three divisions that take most of Adam's time.
    """
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))

    def read_variable(variable: Any) -> Any:
        return variable.val if isinstance(variable, Literal) else values[variable]

    for equation in jaxpr.eqns:
        primitive, inputs = equation.primitive, list(map(read_variable, equation.invars))
        avals = [variable.aval for variable in equation.invars]
        if primitive.name == "jit":
            outputs = _evaluate_jaxpr(equation.params["jaxpr"].jaxpr, equation.params["jaxpr"].consts, inputs)
        elif primitive.name == "pure_callback":
            outputs = _call_back_in_float64(equation, inputs)
        elif primitive.name == "div" and avals[0].ndim > avals[1].ndim == 0 and avals[0].dtype.kind == "f":
            outputs = [inputs[0] * jnp.reciprocal(inputs[1])]
        else:
            result = primitive.bind(*inputs, **primitive.get_bind_params(equation.params))
            outputs = result if primitive.multiple_results else [result]
        values.update(zip(equation.outvars, outputs, strict=True))
    return list(map(read_variable, jaxpr.outvars))


def _call_back_in_float64(equation: Any, inputs: Sequence[Any]) -> list[Any]:
    """Bind a `pure_callback` with each float64 passed as two uint32 words.

    XLA can call it on another thread, where x64 is disabled and JAX would round to float32.
    """

    def pack(value: Any) -> Any:
        return jax.lax.bitcast_convert_type(value, np.uint32) if value.dtype == np.float64 else value

    def unpack(variable: Any, value: Any) -> Any:
        return jax.lax.bitcast_convert_type(value, np.float64) if variable.aval.dtype == np.float64 else value

    def call_back(*packed: Any) -> list[Any]:
        arguments = [  # NumPy, since a JAX computation inside a callback can deadlock
            np.ascontiguousarray(value).view(np.float64)[..., 0]
            if variable.aval.dtype == np.float64
            else value
            for variable, value in zip(equation.invars, packed, strict=True)
        ]
        with jax.enable_x64(True):
            results = list(map(np.asarray, equation.params["callback"](*arguments)))
        return [
            each[..., None].copy().view(np.uint32) if each.dtype == np.float64 else each for each in results
        ]

    shapes = [jax.eval_shape(pack, variable.aval) for variable in equation.outvars]
    packed = [pack(jnp.asarray(value)) for value in inputs]
    results = jax.pure_callback(call_back, shapes, *packed, vmap_method=equation.params["vmap_method"])
    return list(map(unpack, equation.outvars, results, strict=True))


def _describe_arguments(arguments: Any) -> tuple[Any, ...]:
    return tuple((leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(arguments))


class TracedFunction:
    """A function's jaxprs for a few signatures. Two instances are equal if they compute the same.

    It keeps the values that the function read, so a history that is computed later still uses them.
    Create and call it with x64 enabled.
    """

    def __init__(self, function: Callable[..., Any], signatures: Sequence[Signature]) -> None:
        self._function, self._signatures = function, tuple(signatures)
        self._digest: bytes | None = None
        self.callbacks: tuple[Any, ...] = ()
        self._traces  # noqa: B018  # traces now, before anything that the function reads can change

    @cached_property
    def _traces(self) -> dict[Any, tuple[Any, list[Any], Any]]:
        with jax.enable_x64(True):  # after unpickling, any attribute access can trace
            traces = [trace_function(self._function, signature) for signature in self._signatures]
        callbacks: list[Any] = []
        digest = hashlib.sha256(
            repr([list(_describe_jaxpr(jaxpr, callbacks)) for jaxpr, _ in traces]).encode()
        ).digest()
        if self._digest not in (None, digest):
            raise InputError(
                "The cost or the optimizer, or a value that it reads, has changed since this result was "
                "pickled. Restore it, or run the sweep again."
            )
        self._digest, self.callbacks = digest, tuple(callbacks)
        return {
            _describe_arguments(signature): (
                jaxpr.jaxpr,
                [value if isinstance(value, jax.Array) else np.array(value) for value in jaxpr.consts],
                result,
            )
            for signature, (jaxpr, result) in zip(self._signatures, traces, strict=True)
        }

    @property
    def result_shapes(self) -> Any:
        """The result for the first signature, as a tree of `jax.ShapeDtypeStruct`."""
        return next(iter(self._traces.values()))[2]

    def find_dependent_outputs(self, is_dependent: Sequence[bool]) -> list[bool]:
        """Return which result leaves can depend on the argument leaves that `is_dependent` marks."""
        jaxpr = next(iter(self._traces.values()))[0]
        dependent = {id(variable) for variable in itertools.compress(jaxpr.invars, is_dependent)}
        for equation in jaxpr.eqns:
            if not dependent.isdisjoint(map(id, equation.invars)):
                dependent.update(map(id, equation.outvars))
        return [id(variable) in dependent for variable in jaxpr.outvars]

    def __call__(self, *arguments: Any) -> Any:
        jaxpr, constants, result = self._traces[_describe_arguments(arguments)]
        leaves = _evaluate_jaxpr(jaxpr, constants, jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(result), leaves)

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, TracedFunction)
            and self._digest == other._digest
            and self.callbacks == other.callbacks
        )

    def __getstate__(self) -> dict[str, Any]:
        """A jaxpr cannot be pickled. The function is traced again when needed, and must be the same."""
        return {name: value for name, value in vars(self).items() if name != "_traces"} | {"callbacks": ()}


_LINEAR_PRIMITIVES = {
    *("add", "sub", "neg", "reduce_sum", "cumsum", "broadcast_in_dim", "reshape", "squeeze", "transpose"),
    *("slice", "concatenate", "stack", "unstack", "split", "pad", "rev", "copy", "scatter", "scatter-add"),
    *("gather", "dynamic_slice", "dynamic_update_slice", "select_n", "convert_element_type"),
    "optimization_barrier",
}


def is_quadratic(jaxpr: Any) -> bool:
    """Whether the operations prove the result a polynomial of degree 2 at most in the first argument."""
    return max(_infer_degrees(jaxpr.jaxpr, [1] + [0] * (len(jaxpr.jaxpr.invars) - 1))) <= 2


def _infer_degrees(jaxpr: Any, input_degrees: Sequence[float]) -> list[float]:
    """Return an upper bound on the polynomial degree of each output."""
    known = dict(zip(jaxpr.invars, input_degrees, strict=True))

    def get_degree(variable: Any) -> float:
        return 0 if hasattr(variable, "val") else known.get(variable, 0)

    for equation in jaxpr.eqns:
        degrees = [get_degree(variable) for variable in equation.invars]
        if equation.primitive.name == "jit":
            results = _infer_degrees(equation.params["jaxpr"].jaxpr, degrees)
        else:
            results = [_infer_degree(equation, degrees) if any(degrees) else 0] * len(equation.outvars)
        known.update(zip(equation.outvars, results, strict=True))
    return [get_degree(variable) for variable in jaxpr.outvars]


def _infer_degree(equation: Any, degrees: list[float]) -> float:
    name = equation.primitive.name
    if name in _LINEAR_PRIMITIVES and equation.outvars[0].aval.dtype.kind == "f":
        return max(degrees)
    if name in ("mul", "dot_general") or (name == "div" and degrees[1] == 0):
        return sum(degrees)
    if name in ("square", "integer_pow", "pow"):
        power = getattr(equation.invars[1], "val", 0) if name == "pow" else equation.params.get("y", 2)
        if np.ndim(power) == 0 and float(power) in (1, 2):
            return float(power) * degrees[0]
    return math.inf
