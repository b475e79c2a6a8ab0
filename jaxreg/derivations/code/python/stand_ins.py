"""What takes the place of plotting libraries, and of modules that were not handed in."""

import builtins
from collections.abc import Iterable, Iterator, Sequence
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

# These only show things, or reach outside the process, so they are not loaded even where they are installed.
_UNWANTED = {
    *("matplotlib", "mpl_toolkits", "pylab", "seaborn", "plotly", "bokeh", "altair", "IPython", "ipywidgets"),
    *(
        "tqdm",
        "cv2",
        "tkinter",
        "Tkinter",
        "pygame",
        "turtle",
        "google",
        "wandb",
        "numba",
        "pdb",
        "celluloid",
    ),
}
_MOVED = {"sklearn.cross_validation": "sklearn.model_selection", "cPickle": "pickle"}


class StandIn:
    """Answers every call, attribute and operation with itself. As a number it is NaN.

    It lets through what it wraps, as a progress bar or a decorator does.
    """

    __array_ufunc__ = None
    _wrapped: Iterable[Any]

    def __init__(self, name: str = "", wrapped: Iterable[Any] = ()) -> None:
        vars(self).update(_name=name, _wrapped=wrapped)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _NUMPY_OF_PYLAB.get(name, StandIn(name)) if self._name == "pylab" else StandIn(name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        first = arguments[0] if arguments else None
        if self._name == "sigmoid":  # the course hands it out, so it is seldom handed in
            return 1 / (1 + np.exp(-arguments[0]))
        if self._name in ("trange", "tnrange", "prange"):
            return StandIn(wrapped=range(*arguments))
        if len(arguments) == 1 and isinstance(first, FunctionType):
            return first
        return StandIn(wrapped=first) if "tqdm" in self._name or "progress" in self._name else StandIn()  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._wrapped)

    def __array__(self, *arguments: Any, **keywords: Any) -> Any:
        return np.array(np.nan)

    def __len__(self) -> int:
        return 0

    def __bool__(self) -> bool:
        return True

    def __float__(self) -> float:
        return np.nan

    def __format__(self, specification: str) -> str:
        return "nan"

    def __mro_entries__(self, bases: Any) -> tuple[type, ...]:
        return ()

    def __exit__(self, *error: Any) -> None:
        return None


def _itself(self: StandIn, *others: Any) -> StandIn:
    return self


for _operation in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or"):
    setattr(StandIn, f"__{_operation}__", _itself)
    setattr(StandIn, f"__r{_operation}__", _itself)
for _operation in ("getitem", "setitem", "neg", "abs", "round", "enter"):
    setattr(StandIn, f"__{_operation}__", _itself)
for _operation in ("lt", "le", "gt", "ge"):
    setattr(StandIn, f"__{_operation}__", lambda self, other: False)

_NUMPY_OF_PYLAB = {
    name: getattr(np, name) for name in np.__all__ if name not in ("min", "max", "round", "abs", "bool")
}


class Importer:
    """An `__import__` that never fails. `unbound` are the names that only a `*` import can explain."""

    def __init__(self, absent: list[str], unbound: Sequence[str]) -> None:
        self.absent, self.unbound = absent, unbound

    def __call__(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        root = name.partition(".")[0]
        if root not in _UNWANTED:
            try:
                # A relative import finds a neighbour, as the file is not run as part of a package.
                module = builtins.__import__(_MOVED.get(name, name), {}, {}, fromlist, 0)
            except Exception, SystemExit:
                self.absent.append(root or ", ".join(fromlist))
            else:
                lacking = [each for each in fromlist or () if each != "*" and not _has(module, each)]
                self.absent += lacking
                names = {
                    each: StandIn(each) if each in lacking else getattr(module, each)
                    for each in fromlist or ()
                    if each != "*"
                }
                return SimpleNamespace(**names) if lacking else module
        if "*" in (fromlist or ()):
            stand_in = StandIn(root)
            return SimpleNamespace(
                **{each: getattr(stand_in, each) for each in self.unbound if each not in globals}
            )
        return StandIn(root)


def _has(module: Any, name: str) -> bool:
    try:
        return hasattr(module, name)
    except ImportError:  # as scikit-learn says of a data set that it has withdrawn
        return False
