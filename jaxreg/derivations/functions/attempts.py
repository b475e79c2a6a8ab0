"""Tries a function in each convention, and measures it against a problem."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.derivations.functions.calling import Caller
from jaxreg.derivations.functions.conventions import Convention, Pick, layouts, picks
from jaxreg.derivations.functions.failures import Raised
from jaxreg.derivations.functions.names import role_of
from jaxreg.derivations.functions.signature import Signature
from jaxreg.derivations.judge.compare import Claim
from jaxreg.derivations.judge.problem import Problem
from jaxreg.derivations.judge.samples import Sample, agree, random_samples
from jaxreg.derivations.judge.trials import Trial
from jaxreg.derivations.verification import Unread

# Loose enough for a finite difference or a float32 detour; every known slip is far larger.
TOLERANCE = 1e-5


class Misshapen(Exception):
    """The result holds no answer of the size needed."""

    def __init__(self, pieces: list[Floats], sample: Sample) -> None:
        self.pieces, self.sample = pieces, sample


@dataclass(frozen=True)
class Attempt:
    """One way to call a function and to read its result. `entries` are the parameters it answers for."""

    caller: Caller
    kind: str
    pick: Pick
    entries: slice

    def answer(self, sample: Sample, steps: int = 1) -> Floats:
        pieces = self.caller(sample, steps)
        size = 1 if self.kind == "cost" else len(sample.theta[self.entries])
        if max(self.pick.positions) >= len(pieces) or self.pick.take(pieces).size != size:
            raise Misshapen(pieces, sample)
        return self.pick.take(pieces)

    def trial(self, problem: Problem, sample: Sample, steps: int = 1) -> Trial:
        sample = problem.suited(sample)
        if not problem.penalty and not problem.stated:
            sample = replace(sample, l2=0.0)  # the course's cost has none, so the function's is turned off
        moves = self.kind in ("step", "descent")
        if moves and not self.caller.signature.has_parameters:
            sample = sample.at(self.answer(replace(sample, alpha=0.0)).astype(float))  # its own start
        actual = self.answer(sample, steps)
        expected = problem.descend(sample, steps) if moves else self.true_value(problem, sample)
        tolerance = 1e-3 if actual.dtype == np.float32 else TOLERANCE
        expected = np.ravel(expected)[self.entries]
        return Trial(
            sample, actual.astype(float), expected, sample.theta[self.entries] if moves else None, tolerance
        )

    def true_value(self, problem: Problem, sample: Sample) -> Floats:
        if self.kind == "solution":
            return problem.optimum(sample)
        return problem(sample).cost if self.kind == "cost" else problem(sample).gradient

    def claim(self, problem: Problem, steps: int = 1) -> Claim[Attempt]:
        def on_paper(sample: Sample) -> Trial | None:
            try:
                return self.trial(problem, sample, steps)
            except Raised, Misshapen:
                return None

        layout = self.caller.layout
        trials = [self.trial(problem, sample, steps) for sample in layout.samples]
        return Claim(self, problem, trials, on_paper, layout.paper)


type Outcome = Attempt | Raised | Misshapen


def outcomes(signature: Signature, kind: str, problem: Problem, features: int | None) -> Iterator[Outcome]:
    """What happens in each convention, likeliest first. `features` is 1 if the problem takes no more."""
    wide, narrow = layouts(signature)
    # On np.matrix, * and ** are other operations. That must not excuse a function that runs on arrays.
    if isinstance(next(_try(signature, kind, problem, wide[0] if wide else narrow[0])), Attempt):
        wide = [layout for layout in wide if layout.array != "matrix"]
    if features == 1 or signature.names.get("X", "x").startswith("x"):
        for layout in narrow + (wide if features is None else []):
            if (
                layout in wide
                or layout.data != "design"
                or features == 1
                or _suits_one(signature, kind, problem, wide[0], layout)
            ):
                yield from _try(signature, kind, problem, layout)
        return
    for layout in wide:
        yield from _try(signature, kind, problem, layout)
    for layout in narrow:
        if not wide or _suits_one(signature, kind, problem, wide[0], layout):
            yield from _try(signature, kind, problem, layout)


def _try(signature: Signature, kind: str, problem: Problem, layout: Convention) -> Iterator[Outcome]:
    sample = problem.suited(layout.samples[0])
    for db_first in (False, True) if "gradient_function" in signature and "b" in signature else (False,):
        caller = Caller(signature, layout, problem, db_first)
        try:
            pieces = caller(sample)
        except Raised as failure:
            yield failure
            continue
        entries = _entries(signature, kind, pieces, sample)
        size = 1 if kind == "cost" else len(sample.theta[entries])
        found = list(picks(pieces, size, layout, signature))
        if not found:
            yield Misshapen(pieces, sample)
        yield from (Attempt(caller, kind, pick, entries) for pick in found)


def attempts_in(
    chosen: Iterable[Convention], signature: Signature, kind: str, problem: Problem
) -> Iterator[Attempt]:
    """The attempts that give an answer in less usual layouts, where a failure says nothing."""
    for layout in chosen:
        yield from (each for each in _try(signature, kind, problem, layout) if isinstance(each, Attempt))


def _entries(signature: Signature, kind: str, pieces: list[Floats], sample: Sample) -> slice:
    """All the parameters, unless the function answers for the one in its name, as `dj_dw` does."""
    if signature.entries:
        too_many = len(pieces) > 1 or sum(piece.size for piece in pieces) >= len(sample.theta)
        return slice(0) if too_many and kind == "gradient" else signature.entries
    if (
        kind in ("gradient", "solution")
        and sample.intercept
        and sum(p.size for p in pieces) < len(sample.theta)
    ):
        role = role_of(re.sub(r"^.*[_.]d?(?=[a-z])|^d(?=[a-z]$)", "", signature.name.lower()))
        if role == "b" or re.search(r"theta_?0$|intercept|bias", signature.name.lower()):
            return slice(1)
        if role in ("w", "m") or re.search(r"theta_?1$|slope|weight", signature.name.lower()):
            return slice(1, None)
    return slice(None)


def _suits_one(
    signature: Signature, kind: str, problem: Problem, wide: Convention, narrow: Convention
) -> bool:
    """Whether a function that may take a matrix was written for one feature alone.

    One feature hides a missing transpose and a wrong column, so it must not excuse either.
    """
    caller, sample = Caller(signature, wide, problem), random_samples(None)[0]
    try:
        pieces = caller(sample)
    except Raised as failure:
        return not failure.in_product or narrow.data == "design"
    if not narrow.intercept:
        return False
    pick = next(picks(pieces, 1 if kind == "cost" else len(sample.theta), wide, signature), None)
    if pick is None:
        return True
    # Written out for θ₀ and θ₁, it ignores the other columns.
    if kind == "cost":
        other = replace(sample, X=np.column_stack([sample.X[:, :2], sample.X[:, 2:] + 1]))
        return agree(pick.take(pieces), pick.take(caller(other)))
    return agree(pick.take(pieces)[2:], 0) or agree(pick.take(pieces)[2:], sample.theta[2:])


def infer_kinds(signature: Signature, named: list[str], problem: Problem) -> list[str]:
    """From the parameters, then the name, then the result. A function may return a cost and its gradient."""
    if "alpha" in signature:
        return ["descent" if "steps" in signature else "step"]
    if "steps" in signature or {"descent", "step"} & set(named):
        raise Unread("it takes no learning rate. Make the rate a parameter named alpha")
    if not signature.has_parameters:
        return ["solution"]
    wide, narrow = layouts(signature)
    for layout in narrow[:1] + wide + narrow if "b" in signature else wide + narrow:
        sample = layout.samples[0]
        try:
            pieces = Caller(signature, layout, problem)(sample)
        except Raised:
            continue
        sizes = [piece.size for piece in pieces]
        if len(sizes) > 1 and 1 in sizes and sum(sizes) == len(sample.theta) + 1:
            return ["cost", "gradient"]
        if not {"cost", "gradient"} & set(named):
            return ["cost" if sum(sizes) == 1 else "gradient"]
        break
    return ["gradient" if "gradient" in named else "cost"]
