"""Records a few turns of each loop that feeds back, moves its parameters about, and cuts it short.

A student's own start is usually zero, where every residual has one sign. So after some turns the
parameters are thrown far to one side, and later to the other. The turn after each throw is dropped, since
a prediction or gradient kept from before it is stale through no fault of the author's.
"""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.derivations.code.outline import FeedbackLoop, Site
from jaxreg.derivations.functions.names import may_be_logistic, role_of

type Values = dict[str, Floats]

MOST_PARAMETERS = 128
_TURNS = 8
_THROWS = {4: 1.0, 6: -1.0}  # after so many turns, to this side
_TRACES_OF_A_LOOP = 3
_SLOW_SECONDS = 1.0  # of processor time, after which three turns will do
_PENALTY = 0.7


class Variables(Protocol):
    """The variables of a running loop."""

    def values(self, loop: FeedbackLoop) -> Values:
        """Copies of the numbers in reach. A variable that is a stand-in is NaN."""

    def assign(self, values: Values) -> None: ...

    def numbers(self, name: str, value: Any) -> Values:
        """A recorded value as numbers."""


class Turn(NamedTuple):
    """`seen` has the last value of each site, in the order in which they ran.

    `previous` is the `before` of the turn that came just before this one, if there was one.
    """

    before: Values
    after: Values
    seen: dict[Site, Values]
    previous: Values | None


@dataclass(eq=False)
class Trace:
    """The turns of a loop during one top-level statement, or one trial call. `outer` encloses it."""

    loop: FeedbackLoop
    occasion: object
    outer: Trace | None
    start: Values = field(default_factory=dict)
    turns: list[Turn] = field(default_factory=list)
    functions: set[str] = field(default_factory=set)
    attempts: int = 0
    throws: set[int] = field(default_factory=set)

    @property
    def loops(self) -> list[FeedbackLoop]:
        """This loop and those around it."""
        return [self.loop, *(self.outer.loops if self.outer else [])]

    def is_fed_back(self, name: str) -> bool:
        return not self.loop.fed_back.isdisjoint(re.findall(r"\w+", name))

    def state(self) -> list[str]:
        """The small vectors and numbers that were there from the start, and move or are fed back."""
        return [
            name
            for name, value in self.start.items()
            if 0 < value.size == max(value.shape, default=1) <= MOST_PARAMETERS
            and name not in self.loop.targets
            and all(_size(t.before, name) == _size(t.after, name) == value.size for t in self.turns[1:])
            and all(name in turn.before and name in turn.after for turn in self.turns)
            and (self.is_fed_back(name) or any(moved(turn, name) for turn in self.turns))
        ]

    @property
    def one_entry_at_a_time(self) -> bool:
        """Whether this is a loop over the parameters, within a step."""
        state = [name for name in self.state() if self.is_fed_back(name)]
        pairs = [[(t.before[name].ravel(), t.after[name].ravel()) for name in state] for t in self.turns]
        changed = [np.concatenate([[], *(np.resize(a, b.size) != b for a, b in turn)]) for turn in pairs]
        in_turn = all(each.sum() <= 1 for each in changed) and len({each.tobytes() for each in changed}) > 1
        return self.outer is not None and (in_turn or len(changed) < 2)


def _size(values: Values, name: str) -> int | None:
    return values[name].size if name in values else None


def moved(turn: Turn, name: str) -> int:
    """How many entries of the variable the turn changed."""
    before, after = turn.before[name].ravel(), turn.after[name].ravel()
    return int(np.sum(before != after)) if before.size == after.size else after.size


@dataclass
class _Run:
    """One execution of a loop statement."""

    loop: FeedbackLoop
    trace: Trace | None
    started: float = field(default_factory=time.process_time)
    turns: int = 0
    before: Values | None = None
    previous: Values | None = None
    stale: int = 0  # turns to drop


class Watch:
    """Call `enter`, `turn` and `leave` from a loop's hooks, and put values in `seen` while `recording`."""

    def __init__(self) -> None:
        self.traces: list[Trace] = []
        self.occasion: object = None
        self.enabled = True
        self.recording = False
        self.seen: dict[Site, tuple[int, Any]] = {}
        self.clock = 0
        self._runs: list[_Run] = []
        self._opened: dict[FeedbackLoop, int] = {}
        self._generator = np.random.default_rng(47)

    @property
    def active(self) -> bool:
        return bool(self._runs)

    def begin(self, occasion: object) -> None:
        self.occasion, self._runs, self.recording = occasion, [], False

    def note(self, site: Site, value: Any) -> None:
        self.clock += 1
        self.seen[site] = self.clock, value

    def take(self) -> list[Trace]:
        traces, self.traces = self.traces, []
        return traces

    def enter(self, loop: FeedbackLoop) -> None:
        if not self.enabled or (self._runs and not loop.like_descent):  # such as a line search
            return
        known = [trace for trace in self.traces if trace.loop is loop]
        trace = next((trace for trace in known if trace.occasion == self.occasion), None)
        if trace is None and len(known) < _TRACES_OF_A_LOOP:
            trace = Trace(loop, self.occasion, self._runs[-1].trace if self._runs else None)
            self.traces.append(trace)
        self._runs.append(_Run(loop, trace))

    def turn(self, loop: FeedbackLoop, scope: Variables) -> bool:
        """Called at the top of the loop's body. It is true if the loop should stop here."""
        run = next((run for run in reversed(self._runs) if run.loop is loop), None)
        if run is None:
            return False
        run.turns += 1
        trace, slow = run.trace, time.process_time() - run.started > _SLOW_SECONDS
        if trace is None:
            return self._stop(run, run.turns > (MOST_PARAMETERS if self._runs[0] is not run else 2) or slow)
        values = self._close(run, scope)
        if len(trace.turns) >= (3 if slow else _TURNS) or trace.attempts >= 2 * _TURNS:
            return self._stop(run, not trace.one_entry_at_a_time and (run.turns > 3 or slow))
        values = values or scope.values(loop)
        changes = self._throw(trace, values) if trace.start else _penalties(values)
        if changes:
            scope.assign(changes)
            values = scope.values(loop)
            if trace.start:
                self._spoil(self._runs, 2)
                run.stale = 1
        trace.start = trace.start or values
        trace.attempts += 1
        run.before, self.recording = values, True
        self._opened[loop] = self.clock
        return False

    def leave(self, loop: FeedbackLoop, scope: Variables | None) -> None:
        """`scope` is `None` if the loop ended with an error."""
        for run in [run for run in self._runs if run.loop is loop][-1:]:
            if scope is not None:
                self._close(run, scope)
                self._drop_idle_turn(run)
            del self._runs[self._runs.index(run) :]
        self.recording = any(run.before is not None for run in self._runs)

    @staticmethod
    def _drop_idle_turn(run: _Run) -> None:
        """A loop may break off, as converged, before it takes the step."""
        trace = run.trace
        if trace and trace.turns and trace.turns[-1].before is run.previous:
            last = trace.turns[-1]
            if not any(moved(last, name) for name in trace.state() if trace.is_fed_back(name)):
                trace.turns.pop()

    def _stop(self, run: _Run, stop: bool) -> bool:
        if stop:
            self._spoil([other for other in self._runs if other is not run], 1)
        return stop

    @staticmethod
    def _spoil(runs: Iterable[_Run], turns: int) -> None:
        for run in runs:
            run.stale = max(run.stale, turns)

    def _close(self, run: _Run, scope: Variables) -> Values | None:
        if run.before is None or run.trace is None:
            return None
        after = scope.values(run.loop)
        recent = [(at, site, value) for site, (at, value) in self.seen.items() if at > self._opened[run.loop]]
        run.trace.functions |= {site.function for _, site, _ in recent}
        if run.stale:
            run.stale -= 1
        else:
            recent.sort(key=lambda entry: entry[0])
            seen = {site: scope.numbers(site.name, value) for _, site, value in recent}
            # By now the loop's own variables hold the next turn's batch.
            batch = {name: v for name, v in run.before.items() if name.partition(".")[0] in run.loop.targets}
            run.trace.turns.append(Turn(run.before, after | batch, seen, run.previous))
        run.previous, run.before = run.before, None
        self.recording = any(other.before is not None for other in self._runs)
        return after

    def _throw(self, trace: Trace, values: Values) -> Values:
        count = len(trace.turns)
        if count not in _THROWS or count in trace.throws or trace.one_entry_at_a_time:
            return {}
        trace.throws.add(count)
        state = [name for name in trace.state() if trace.is_fed_back(name) and name in values]
        sizes = [float(np.abs(v).mean()) for name, v in values.items() if v.size > 1 and name not in state]
        sizes = [size for size in sizes if 1e-3 < size < 1e9] or [1.0]
        # Far enough to overshoot every target, or near enough for a sigmoid to keep its digits.
        distance = 0.5 / max(sizes) if may_be_logistic(trace.loop.names) else 2 * max(sizes) / min(sizes)
        draw: Callable[..., Floats] = self._generator.uniform
        return {name: _THROWS[count] * distance * draw(0.5, 1.5, values[name].shape) for name in state}


def last_name(path: str) -> str:
    """
    >>> last_name("self.weights")
    'weights'
    """
    return path.rpartition(".")[2]


def _penalties(values: Values) -> Values:
    """A λ of zero would hide whatever is wrong with the penalty."""
    zeros = (name for name, value in values.items() if value.size == 1 and not value.any())
    return {name: values[name] + _PENALTY for name in zeros if role_of(last_name(name)) == "penalty"}
