"""Finds which variables of a loop are the parameters, the features and the targets, by their values.

Under the right binding, each parameter's steps are proportional to Σ error·x on every turn, whatever the
rate and the cost's scale. This search only proposes bindings; the verdict comes from autodiff.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.derivations.code.loops.candidates import Candidate, Entry, candidates, coverage
from jaxreg.derivations.code.loops.tables import Pool
from jaxreg.derivations.code.loops.watch import Trace, Turn, last_name, moved
from jaxreg.derivations.functions.names import may_be_logistic, role_of
from jaxreg.derivations.judge.problem import predicted

type Extra = Literal["none", "ridge", "lasso", "carried"]

_TRIES = 1200  # for each trace, and a third as many with extra terms
_LEAST_TRIES = 60  # for each pool
_KEPT = 4


class Precision(NamedTuple):
    tolerance: float
    epsilon: float


@dataclass(frozen=True, eq=False)
class Binding:
    """Roles for a loop's variables, with the intercept first, and how its steps fit them.

    Each parameter's step is −(`gains` × Σ error·x + `extra_gains` × the `extra` term), where `fits`.
    Arrays have a row for each turn: X (t, m, p), y (t, m), and the rest (t, p).
    """

    entries: Sequence[Entry]
    intercept: bool
    logistic: bool
    pool: Pool
    turns: Sequence[Turn]
    X: Floats
    y: Floats
    before: Floats
    after: Floats
    noise: Floats
    extra: Extra
    term: Floats
    gains: Floats
    extra_gains: Floats
    fits: np.ndarray
    prior: float
    named: float  # 2 if the features and the targets both have the usual names

    @property
    def frozen(self) -> np.ndarray:
        return np.asarray((self.before == self.after).all(axis=0))

    @property
    def scores(self) -> Floats:
        """θᵀx for each row before each turn, (t, m)."""
        return np.asarray(np.einsum("tmp,tp->tm", self.X, self.before))

    @property
    def explained(self) -> int:
        return int(np.sum(self.fits & ~self.frozen))

    @property
    def exact(self) -> bool:
        same = np.allclose(self.gains, self.gains[0], rtol=1e-2, atol=0)
        return self.explained == len(self.entries) and bool(same)


def bindings(
    trace: Trace, turns: Sequence[Turn], state: Sequence[str], pools: Sequence[Pool], precision: Precision
) -> list[Binding]:
    """The likeliest bindings, best first."""
    extras: list[Extra] = ["none", "ridge", "carried", "lasso"] if len(turns) >= 5 else ["none"]
    links = (False, True) if may_be_logistic(trace.loop.names) else (False,)
    searches = [_Search(pool, [turns[turn] for turn in pool.turns], precision) for pool in pools]
    found: list[Binding] = []
    for tried, tries in ((extras[:1], _TRIES), (extras[1:], _TRIES // 3)):
        for search in searches if tried else ():
            possible = (
                c for c in candidates(trace, state, search.pool) if not _drops_intercept(trace, state, c)
            )
            chosen = list(islice(possible, max(tries * 2 // 3, _LEAST_TRIES)))
            tries -= len(chosen)
            for binding in (b for each in chosen for link in links for b in search.fit(each, link, tried)):
                if binding.exact:
                    return [binding]
                found.append(binding)
            found = _best(found)
    return found


def _best(found: list[Binding]) -> list[Binding]:
    """The few that explain the most. Where none explains anything, each pool keeps its likeliest."""
    ranked = sorted(found, key=lambda each: (each.explained, each.extra == "none", each.prior), reverse=True)
    firsts = list({id(each.pool): each for each in reversed(ranked)}.values())
    best = list(dict.fromkeys([*ranked[:2], *(each for each in ranked if each in firsts), *ranked[:_KEPT]]))
    return [each for each in best if each.explained == best[0].explained]


def _drops_intercept(trace: Trace, state: Sequence[str], candidate: Candidate) -> bool:
    """Whether a line through the origin would leave out a moving variable that is named as an intercept."""
    others = set() if candidate.intercept else set(state) - {entry.name for entry in candidate.entries}
    return any(role_of(last_name(name)) == "b" and moved(trace.turns[-1], name) for name in others)


class _Search:
    """Fits candidates to the steps on one pool. Arrays are (turns, parameters, choices of targets)."""

    def __init__(self, pool: Pool, turns: Sequence[Turn], precision: Precision) -> None:
        self.pool, self.turns, self.precision = pool, turns, precision
        self.schedule = _schedule(turns)[:, None, None]
        self.columns = np.stack(pool.columns, axis=2)
        self.roles = [pool.roles(column) for column in range(len(pool.columns))]
        self.path = cache(self._path)

    def _path(self, entries: Sequence[Entry]) -> Floats:
        """The parameters a turn earlier, before each turn, and after it."""
        moments = [(turn.previous or turn.before, turn.before, turn.after) for turn in self.turns]
        return np.array(
            [[[entry.of(values) for entry in entries] for values in each] for each in moments]
        ).swapaxes(0, 1)

    def fit(self, candidate: Candidate, logistic: bool, extras: Sequence[Extra]) -> Iterator[Binding]:
        """The best choice of targets for this candidate, with each kind of extra term."""
        (entries, intercept, design), pool = candidate, self.pool
        targets = [c for c, roles in enumerate(self.roles) if c not in design or {"X", "y"} <= roles]
        if not targets:
            return
        columns = [pool.columns[c] if c >= 0 else pool.columns[max(design)] ** -c for c in design]
        X = np.stack([np.ones_like(columns[0]), *columns] if intercept else columns, axis=2)
        Y, (earlier, before, after) = self.columns[:, :, targets], self.path(entries)
        predictions = predicted(X @ before[:, :, None], logistic)
        pull, steps = X.mT @ Y, (before - after)[:, :, None]
        sums = X.mT @ predictions - pull
        allowed = self._allowed(before, after, sums, np.abs(X).mT @ (np.abs(predictions) + np.abs(Y)))
        names = self._naming(design, targets)
        prior = coverage(entries) + intercept - 2 * (min(design) < 0) - pool.drawn
        prior += (
            intercept and role_of(last_name(entries[0].name)) in ("b", "theta") and not entries[0].position
        )
        terms = {"none": 0 * before, "ridge": before, "lasso": np.sign(before), "carried": earlier - before}
        for extra in extras:
            gains, extra_gains, fits = _fitted(
                steps, sums * self.schedule, pull, terms[extra][:, :, None], allowed
            )
            best = int(np.argmax(10 * fits.sum(axis=0) + names))
            if extra == "none" or fits[:, best].any():
                yield Binding(
                    entries=entries,
                    intercept=intercept,
                    logistic=logistic,
                    pool=pool,
                    turns=self.turns,
                    X=X,
                    y=pool.columns[targets[best]],
                    before=before,
                    after=after,
                    noise=allowed[:, :, best],
                    extra=extra,
                    term=terms[extra],
                    gains=gains[:, best],
                    extra_gains=extra_gains[:, best],
                    fits=fits[:, best],
                    prior=prior + names[best],
                    named=names[best],
                )

    def _allowed(self, before: Floats, after: Floats, sums: Floats, sizes: Floats) -> Floats:
        """A step loses the digits of the parameter that it is added to, and of the terms that cancel."""
        tolerance, epsilon = self.precision
        steps = np.abs(before - after)[:, :, None]
        largest = steps.max(axis=1, keepdims=True)
        gain = largest / (np.abs(sums).max(axis=1, keepdims=True) + 1e-200)
        rounding = 4 * epsilon * np.maximum(np.abs(before), np.abs(after))[:, :, None] + 1e-200
        return np.asarray(
            rounding + np.minimum(8 * epsilon * sizes * gain, 1e-3 * largest) + tolerance * steps
        )

    def _naming(self, design: Sequence[int], targets: Sequence[int]) -> Floats:
        """How well the names agree with each choice. The last column of a table is its usual target."""
        used = [self.roles[c] for c in design if c >= 0]
        features = sum(("X" in roles) - (roles == {"y"}) for roles in used) / len(used)
        tables = self.pool.tables.values()
        whole = list(design) in tables or all([c] in tables for c in design)
        named = [("y" in self.roles[target]) + 0.1 * (target > max(design)) for target in targets]
        return np.asarray(np.array(named) + features - 0.2 * (not whole))


def _fitted(
    steps: Floats, sums: Floats, pull: Floats, term: Floats, allowed: Floats
) -> tuple[Floats, Floats, Any]:
    """The gains of the sums and of the extra term, and which parameters' steps they account for."""
    gains, extra_gains = _least_squares(steps, sums, term, allowed)
    fits = (np.abs(steps - gains * sums - extra_gains * term) <= allowed).all(axis=0)
    # Steps that are lost in rounding, or too few to test a fit, are no evidence.
    fits &= (np.abs(gains * sums) > 30 * allowed).sum(axis=0) > (3 if term.any() else 1)
    # Nor are steps that the targets play no part in: a gradient's own changes look like that.
    fits &= (np.abs(gains * pull) > 10 * allowed).any(axis=(0, 1), where=fits[None])
    if term.any() and len(gains) > 1:  # two terms fit much by chance, but not with one gain twice
        fits &= ((np.abs(np.abs(gains[:, None] / gains) - 1) < 1e-3) & fits).sum(axis=1) > 1
    return gains, extra_gains, fits


def _schedule(turns: Sequence[Turn]) -> Floats:
    """The learning rate on each turn as a share of the first, where a variable named as one changes."""
    for name in (name for name, value in turns[0].after.items() if value.size == 1 and _is_rate(name)):
        rates = np.array([np.ravel(turn.after.get(name, 0))[0] for turn in turns])
        if np.ptp(rates) and rates.min() > 0 and rates.max() <= 1:
            return np.asarray(rates / rates[0])
    return np.ones(len(turns))


def _is_rate(name: str) -> bool:
    return role_of(last_name(name)) == "alpha"


def _least_squares(steps: Floats, first: Floats, second: Floats, allowed: Floats) -> tuple[Floats, Floats]:
    """The gains of two terms that best give the steps, along the turns, each weighed by its precision."""
    steps, first, second = steps / allowed, first / allowed, second / allowed

    def projected(values: Floats, onto: Floats) -> Floats:
        return np.asarray(np.nan_to_num((values * onto).sum(axis=0) / (onto * onto).sum(axis=0)))

    overlap = projected(second, first)
    second_gain = projected(steps - projected(steps, first) * first, second - overlap * first)
    return projected(steps - second_gain * second, first), second_gain
