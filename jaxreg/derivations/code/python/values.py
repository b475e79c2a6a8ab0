"""The numbers in a running program's variables, whatever holds them, and how to put others in their place."""

import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from numbers import Real
from types import FrameType
from typing import Any

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.derivations.code.loops.watch import Values
from jaxreg.derivations.code.outline import FeedbackLoop
from jaxreg.derivations.code.python.stand_ins import StandIn
from jaxreg.derivations.functions.names import role_of

type Setter = Callable[[Any], None]
type Found = tuple[
    str, Floats, Any, Setter
]  # a path, its numbers, the object that holds them, and how to replace it

_MOST_NUMBERS = 2_000_000
_MOST_PARTS = 40
_DEEPEST = 3


def as_numbers(value: Any) -> Floats | None:
    """A copy in float64, or `None` if the value is not a number or a table of them."""
    if isinstance(value, StandIn):
        return np.array(np.nan)
    if isinstance(value, bool | np.bool_) or not (
        isinstance(value, Real | list | tuple) or hasattr(value, "__array__")
    ):
        return None
    try:
        if hasattr(value, "detach"):
            value = value.detach().numpy()
        elif hasattr(value, "select_dtypes"):
            value = (
                value.apply(sys.modules["pandas"].to_numeric, errors="coerce")
                if (value.dtypes == "object").any()
                else value
            )
            value = value.select_dtypes(["number", "bool"])
        elif isinstance(value, list) and value and _is_own(value[0]) and len(value) > 1:
            value = [[n for n in vars(point).values() if isinstance(n, Real)] for point in value]
        array = np.array(value, float)
    except Exception:  # ragged, text, or an object with ideas of its own
        return None
    array = array.squeeze() if array.ndim > 2 else array
    return array if 0 < array.size <= _MOST_NUMBERS else None


def _is_own(value: Any) -> bool:
    """Whether it is an instance of one of the author's classes."""
    module = sys.modules.get(type(value).__module__)
    origin = getattr(module, "__file__", None) or ""
    own = type(value).__module__ == "__main__" or (
        origin and not origin.startswith((sys.prefix, sys.base_prefix)) and "-packages" not in origin
    )
    return bool(own) and hasattr(value, "__dict__") and not isinstance(value, StandIn)


def walk(path: str, value: Any, replace: Setter, depth: int = 0) -> Iterator[Found]:
    array = as_numbers(value)
    if array is not None:
        yield path, array, value, replace
    if depth < _DEEPEST and not isinstance(value, StandIn):
        for key, part, setter in _parts(value, array):
            yield from walk(f"{path}.{key}", part, setter, depth + 1)


def _parts(value: Any, array: Floats | None) -> Iterator[tuple[Any, Any, Setter]]:
    if isinstance(value, list) and value and (array is not None or len(value) > _MOST_PARTS):
        if (
            array is None or array.ndim > 1 or len(value) < _MOST_PARTS
        ):  # it may be the path of the parameters
            yield "last", value[-1], partial(value.__setitem__, -1)
    elif isinstance(value, list | tuple) and array is None:
        setter = getattr(value, "__setitem__", lambda key, part: None)
        yield from ((k, part, partial(setter, k)) for k, part in enumerate(value[:_MOST_PARTS]))
    elif isinstance(value, dict) and len(value) <= _MOST_PARTS:
        yield from ((key, part, partial(value.__setitem__, key)) for key, part in list(value.items()))
    elif hasattr(type(value), "named_parameters"):
        yield from ((name, part, lambda new: None) for name, part in value.named_parameters())
    elif hasattr(type(value), "zero_grad") and len(value.param_groups) == 1:
        yield from ((key, value.param_groups[0].get(key), lambda new: None) for key in ("lr", "momentum"))
    elif _is_own(value):
        yield from ((name, part, partial(setattr, value, name)) for name, part in list(vars(value).items()))


def _put(old: Any, replace: Setter, new: Floats) -> None:
    """Changes a value in place where it can be, so that its other names see the change."""
    if hasattr(old, "detach"):
        old.detach().copy_(old.new_tensor(new))
    elif isinstance(old, np.ndarray) and old.flags.writeable:
        old[...] = new.reshape(old.shape)
    elif isinstance(old, list):
        for k, part in enumerate(old):
            _put(part, partial(old.__setitem__, k), new[k])
    elif isinstance(old, tuple):
        replace(tuple(new))
    elif not isinstance(old, StandIn):
        replace(old * 0 + (new.item() if isinstance(old, Real) else new))


def numbers_of(variables: Mapping[str, Any]) -> Values:
    return {
        path: array for name, v in variables.items() for path, array, _, _ in walk(name, v, lambda new: None)
    }


class FrameVariables:
    """The variables that a loop's frame can see."""

    def __init__(self, frame: FrameType) -> None:
        self.frame = frame
        self._found: dict[str, Found] = {}

    def values(self, loop: FeedbackLoop) -> Values:
        variables = {**self.frame.f_globals, **self.frame.f_locals}
        own = self.frame.f_locals
        self._found = {
            found[0]: found
            for name, value in variables.items()
            if name in loop.names or (name in own and isinstance(value, float) and role_of(name) == "alpha")
            for found in walk(name, value, partial(self._set, name))
        }
        return {path: found[1] for path, found in self._found.items()}

    def assign(self, values: Values) -> None:
        for path, new in values.items():
            _, _, old, replace = self._found[path]
            _put(old, replace, new)

    def numbers(self, name: str, value: Any) -> Values:
        return numbers_of({name: value})

    def _set(self, name: str, value: Any) -> None:
        variables = self.frame.f_locals
        (variables if name in variables else self.frame.f_globals)[name] = value
