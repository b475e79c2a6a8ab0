"""What instrumented code calls as it runs."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np

from jaxreg.derivations.code.loops.watch import Watch
from jaxreg.derivations.code.made_up import data_roles
from jaxreg.derivations.code.outline import FeedbackLoop, Site
from jaxreg.derivations.code.python import legacy
from jaxreg.derivations.code.python.readers import Readers
from jaxreg.derivations.code.python.stand_ins import StandIn
from jaxreg.derivations.code.python.values import FrameVariables

_IDLE_SECONDS = 1.5  # of processor time, for one statement's loops that are not descent
_TICKS = 64  # between looks at the clock


class TooSlow(BaseException):
    """Not an `Exception`, so that the author's own handlers let it pass."""

    def __str__(self) -> str:
        return "stopped, as it takes too long"


@dataclass
class Hooks:
    """`seconds` is the time allowed for one statement. `broken` are the loops that an error has ended."""

    watch: Watch
    readers: Readers
    sites: Sequence[Site]
    loops: Sequence[FeedbackLoop]
    seconds: float
    functions: set[str] = field(default_factory=set)
    broken: set[FeedbackLoop] = field(default_factory=set)
    _ticks: int = 0
    _started: float = 0.0
    _idle_since: float | None = None

    divided = staticmethod(legacy.divided)
    number = staticmethod(legacy.number)

    def begin(self) -> None:
        self._started, self._idle_since = time.process_time(), None
        self.broken = set()

    def tick(self) -> None:
        self._ticks += 1
        if self._ticks % _TICKS == 0:
            now = time.process_time()
            self._idle_since = None if self.watch.active else self._idle_since or now
            if now - self._started > self.seconds or now - (self._idle_since or now) > _IDLE_SECONDS:
                raise TooSlow

    def called(self, function: str) -> None:
        self.functions.add(function)

    def watching(self, number: int) -> _Watching:
        return _Watching(self, self.loops[number], sys._getframe(1))

    def turn(self, number: int) -> bool:
        self.tick()
        with np.errstate(all="ignore"):
            return self.watch.turn(self.loops[number], FrameVariables(sys._getframe(1)))

    def passed(self, site: int, value: Any) -> Any:
        if self.watch.recording:
            self.watch.note(self.sites[site], value)
        return value

    def entry(self, holder: Any, value: Any) -> Any:
        """A value on its way into an entry of an array, or into a column of a table."""
        if (
            self.readers.used.files
            and hasattr(holder, "columns")
            and hasattr(value, "nunique")
            and value.ndim == 1
        ):
            # Made-up numbers match none of the words that the code looks for, so its answers are made up too.
            return value if value.nunique() > 1 else np.random.permutation(np.arange(len(value)) % 2)
        return legacy.number(value) if isinstance(holder, np.ndarray) else value

    def supplied(self, names: Any, value: Any) -> Any:
        """A value on its way into a variable. Data that comes from a stand-in is made up instead."""
        if type(value) is np.ndarray and not value.flags.writeable:  # pandas used to hand out writable arrays
            return value.copy()
        lost = isinstance(value, StandIn) or (
            type(value) is np.ndarray and value.size == 1 and np.all(value != value)
        )
        if not lost:
            return value
        if self.watch.active:
            return tuple(self.supplied(name, value) for name in names) if isinstance(names, tuple) else value
        return self.made_up(names, sys._getframe(1).f_locals, value)

    def made_up(self, names: Any, variables: Any, otherwise: Any) -> Any:
        """Data for each name that has the role of data, unless it already holds some."""
        flat = [
            name if isinstance(name, str) else "" for name in (names if isinstance(names, tuple) else [names])
        ]
        values = []
        for name, role in zip(flat, data_roles(flat), strict=True):
            held = variables.get(name)
            if hasattr(held, "shape") and not isinstance(held, StandIn):
                values.append(held)
            elif role:
                self.readers.used.variables.append(name)
                values.append(self.readers.by_role(role))
            else:
                values.append(otherwise)
        if not isinstance(names, tuple):
            return values[0]
        return tuple(
            self.made_up(n, {}, v) if isinstance(n, tuple) else v for n, v in zip(names, values, strict=True)
        )


@dataclass
class _Watching:
    hooks: Hooks
    loop: FeedbackLoop
    frame: FrameType

    def __enter__(self) -> None:
        self.hooks.watch.enter(self.loop)

    def __exit__(self, kind: type | None, *error: Any) -> None:
        if kind is not None:
            self.hooks.broken.add(self.loop)
        with np.errstate(all="ignore"):
            self.hooks.watch.leave(self.loop, None if kind else FrameVariables(self.frame))
