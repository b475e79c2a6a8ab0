"""A function as the judge sees it: something that takes values by role, whatever its language or form."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from jaxreg.derivations.functions.names import role_of, roles_of
from jaxreg.derivations.verification import Unread

type Function = Callable[..., Any]
type Arguments = Mapping[str, Any]  # by role

_AFFIXES = r"^(?:d[jl]?_?d|grad(?:ient)?|new|temp|d)|(?:grad(?:ient)?|deriv|new)$"
_DATA_ROLES = ("X", "y", "m")


@dataclass(frozen=True)
class Signature:
    """`names` maps each role to the name that has it, and `operations` are the other names that it uses.

    `intercept_first` is the order of its result, if the names there say. `columns_only` is for a language
    in which every vector is a matrix. `entries` are the parameters that it answers for, if not all.
    """

    call: Callable[[Arguments], Any]
    name: str
    names: dict[str, str]
    line: int | None = None
    filename: str | None = None
    operations: frozenset[str] = frozenset()
    intercept_first: bool | None = None
    columns_only: bool = False
    entries: slice | None = None

    def __contains__(self, role: str) -> bool:
        return role in self.names

    @property
    def has_parameters(self) -> bool:
        return any(role in self for role in ("theta", "w", "predictions"))

    def require_data(self) -> None:
        if "pairs" not in self and ("y" not in self or not ("X" in self or "predictions" in self)):
            raise Unread("it takes no data. Name the inputs X or x, and the targets y")
        if "b" in self and "w" not in self:
            raise Unread(f"it takes the intercept {self.names['b']!r} but no weight")


def name_of(function: Function) -> str:
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))


def code_of(function: Function) -> CodeType | None:
    """The code object under any `jit` or `partial`."""
    return getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)


def parameters_of(function: Function) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except TypeError, ValueError:
        raise Unread("its parameters cannot be inspected") from None
    return [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def call_with(function: Function, arguments: Mapping[str, Any]) -> Any:
    """Passes arguments by position where they can be, since `jax.grad` and `jit` count on it."""
    bound = inspect.signature(function).bind_partial()
    bound.arguments.update(arguments)
    bound.apply_defaults()
    return function(*bound.args, **bound.kwargs)


def read_signature(function: Function, penalised: bool) -> Signature:
    """A lone function, going by its names. With `penalised`, a penalty keeps its default."""
    parameters = parameters_of(function)
    if parameters and parameters[0].name == "self":
        raise Unread("a method needs its class. Verify the whole file")
    roles = roles_of(parameter.name for parameter in parameters)
    passed: dict[str, str] = {}
    optional = ("tolerance", "predictions", "penalty") if penalised else ("tolerance", "predictions")
    for parameter in parameters:
        role, required = roles[parameter.name], parameter.default is parameter.empty
        if role and role != "file" and role not in passed and (required or role not in optional):
            passed[role] = parameter.name
        elif required:
            raise Unread(
                f"its parameter {parameter.name!r} is not a usual name. "
                "Use X, y, theta or x, y, w, b, with alpha and num_iters, or give it a default"
            )
    function, namespace, used = _isolated(function)
    outside = {
        name: role
        for name in used
        if (role := role_of(name)) in _DATA_ROLES and isinstance(namespace.get(name), int | np.ndarray)
    }

    def call(values: Arguments) -> Any:
        namespace.update({name: values[role] for name, role in outside.items()})
        return call_with(function, {name: values[role] for role, name in passed.items()})

    code = code_of(function)
    signature = Signature(
        call,
        name_of(function),
        passed | {role: name for name, role in outside.items() if role not in passed},
        code.co_firstlineno if code else None,
        code.co_filename if code else None,
        frozenset(used),
        _order_in_source(function),
    )
    signature.require_data()
    return signature


def _isolated(function: Function) -> tuple[Function, dict[str, Any], list[str]]:
    """A copy of the function and its helpers with globals of their own, and the names that they use.

    Data can then be put in those globals, and `print` silenced, with no effect on the caller's program.
    """
    if not isinstance(function, FunctionType):
        code = code_of(function)
        return function, {}, list(code.co_names) if code else []
    namespace = function.__globals__ | {"print": lambda *arguments, **keywords: None}
    used: list[str] = []

    def copy(original: FunctionType) -> FunctionType:
        twin = FunctionType(original.__code__, namespace, None, original.__defaults__, original.__closure__)
        twin.__kwdefaults__, twin.__dict__ = original.__kwdefaults__, original.__dict__
        twin.__name__ = original.__name__
        for name in _names_in(original.__code__):
            if name not in used:
                used.append(name)
                helper = namespace.get(name)
                if isinstance(helper, FunctionType) and helper.__globals__ is original.__globals__:
                    namespace[name] = copy(helper)
        return twin

    return copy(function), namespace, used


def _names_in(code: CodeType) -> list[str]:
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in _names_in(part))
    return [*code.co_names, *inner]


def _order_in_source(function: Function) -> bool | None:
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except OSError, TypeError, SyntaxError:
        return None
    return returned_order(definition, keeps_key_order=inspect.isfunction(function))  # `jit` sorts keys


def returned_order(definition: ast.AST, keeps_key_order: bool = True) -> bool | None:
    """Whether a function returns the intercept first, if its names say.

    Either order is a convention, but `return dw, db` must not pass with the two values exchanged.
    """
    last = definition.body[-1] if isinstance(definition, ast.FunctionDef) else None
    for node in ast.walk(last) if isinstance(last, ast.Return) else ():
        if isinstance(node, ast.Dict) and keeps_key_order:
            return _order_of(str(getattr(key, "value", "")) for key in node.keys)
        if isinstance(node, ast.Tuple | ast.List):
            return _order_of(getattr(entry, "id", "") for entry in node.elts)
    return None


def _order_of(labels: Iterable[str]) -> bool | None:
    found = (role_of(re.sub(_AFFIXES, "", label.lower())) for label in labels)
    order = [role == "b" for role in found if role in ("b", "w", "m")]
    return order[0] if sorted(order) == [False, True] else None
