"""The verdict on one function, from its answers on the samples."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.derivations.functions import wording
from jaxreg.derivations.functions.attempts import (
    TOLERANCE,
    Attempt,
    Misshapen,
    Outcome,
    infer_kinds,
    outcomes,
)
from jaxreg.derivations.functions.calling import own_problem
from jaxreg.derivations.functions.failures import Raised
from jaxreg.derivations.functions.names import named_kinds, nonlinear
from jaxreg.derivations.functions.signature import Function, Signature, code_of, name_of, read_signature
from jaxreg.derivations.judge.compare import Claim, Finding, compare
from jaxreg.derivations.judge.diagnosis import Diagnosis
from jaxreg.derivations.judge.factors import MEAN, PLAIN_SUM
from jaxreg.derivations.judge.problem import Problem
from jaxreg.derivations.judge.samples import agree, show
from jaxreg.derivations.judge.slips import UNCLEARED
from jaxreg.derivations.verification import Check, Unread

type References = Callable[[Attempt], Sequence[Problem]]

_LONGER_RUNS = (2, 3, 12)
_NAMED_SCALES = {"mse|mean_?squared": MEAN, "sse|rss|sum_?(of_?)?squared?s?": PLAIN_SUM}


class Judged(NamedTuple):
    """A check, with what it rests on: the problem that it was held to, or how the function failed.

    `roles` are those of its inputs. `metric` says that it is a usual score of a fit, but not the cost.
    """

    check: Check
    problem: Problem | None = None
    failure: Raised | Misshapen | None = None
    roles: tuple[str, ...] = ()
    metric: bool = False


def check_function(
    function: Function, kind: str | None, cost: Function | None, required: Problem | None = None
) -> list[Check]:
    """Judges a lone function against `cost`, or the `required` problem, or else the course's."""
    problem, features = (required or Problem(stated=False), None) if cost is None else own_problem(cost)
    try:
        signature = read_signature(function, penalised=cost is not None)
        kinds = [kind] if kind else infer_kinds(signature, named_kinds(signature.name), problem)
        if kind in ("step", "descent") and "alpha" not in signature:
            raise Unread("it takes no learning rate. Make the rate a parameter named alpha")
        if kind in ("cost", "gradient") and not signature.has_parameters:
            raise Unread("it takes no parameters. Name them theta, or w and b")
    except Unread as reason:
        code, name = code_of(function), name_of(function)
        line = code.co_firstlineno if code else None
        return [Check("unread", f"{name}: {reason}", name, kind, line, source="code")]
    problems = [problem]
    for pattern, scale in _NAMED_SCALES.items() if cost is None and required is None else ():
        if re.search(rf"(?<![a-z])({pattern})", signature.name.lower()):
            problems.append(replace(problem, scale=scale))
    return [
        judge(signature, each, outcomes(signature, each, problem, features), lambda attempt: problems).check
        for each in kinds
    ]


def judge(signature: Signature, kind: str, tried: Iterable[Outcome], references: References) -> Judged:
    """Right if it holds in any of the conventions `tried`, for any of the problems that it may answer to."""
    subject = f"{signature.name}({', '.join(signature.names.values())})"
    check = Check("right", "", subject, kind, signature.line, reading=wording.WHAT[kind], source="code")
    failures: list[Raised | Misshapen] = []
    missed: list[Attempt] = []
    drifting: list[tuple[Claim[Attempt], int]] = []  # right for one step, but not for more

    def claims() -> Iterator[Claim[Attempt]]:
        for outcome in tried:
            if not isinstance(outcome, Attempt):
                failures.append(outcome)
                continue
            try:
                for problem in references(outcome):
                    claim = outcome.claim(problem)
                    if claim.holds and (drift := _drift(outcome, problem)):
                        drifting.append(drift)
                    else:
                        yield claim
                missed.append(outcome)
            except (Raised, Misshapen) as failure:
                failures.append(failure)

    finding = compare(claims())
    if finding and finding.right:
        return Judged(wording.right(check, finding.claim, missed), finding.claim.problem)
    if drifting:
        claim, steps = drifting[0]
        return Judged(wording.wrong(check, claim, _loop_slip(claim, steps), steps), claim.problem)
    if finding is None:
        return _failed(check, signature, failures)
    slip = finding.diagnosis.slip if finding.diagnosis else None
    return Judged(_wrong(check, finding), finding.claim.problem, metric=bool(slip and slip.metric))


def _drift(attempt: Attempt, problem: Problem) -> tuple[Claim[Attempt], int] | None:
    longer = ((attempt.claim(problem, steps), steps) for steps in _LONGER_RUNS if attempt.kind == "descent")
    return next((pair for pair in longer if not pair[0].holds), None)


def _wrong(check: Check, finding: Finding[Attempt]) -> Check:
    """An accusation needs a named slip, or code that can only be plain descent on the problem."""
    claim, diagnosis = finding.claim, finding.diagnosis
    assert diagnosis is not None
    attempt, sample = claim.reading, claim.trials[0].sample
    signature, moves = attempt.caller.signature, attempt.kind in ("step", "descent")
    if np.isnan(claim.trials[0].actual).any():
        return check.unread(f"{signature.name} gives NaN")
    if not agree(attempt.answer(sample), attempt.answer(sample), TOLERANCE):
        if moves and not signature.has_parameters:
            return check.unread(f"{signature.name}: its start varies. Make it a parameter")
        return _remembers(check, claim)
    operation = None if claim.problem.own or claim.problem.logistic else nonlinear(signature.operations)
    if diagnosis.mistake is None and operation:
        return check.unread(f"{signature.name} uses {operation}, so it may not be plain least squares")
    if moves and diagnosis.mistake in (None, "update per sample"):
        hidden = attempt.kind == "step" and "descent" in named_kinds(signature.name)
        if hidden or re.search("sgd|stochastic|mini_?batch|momentum|adam", signature.name.lower()):
            return check.unread(f"{signature.name}: its single steps cannot be seen. Verify the whole file")
    if diagnosis.mistake == "integer division" and attempt.kind == "descent" and _lags(claim):
        diagnosis = Diagnosis("missing step", "takes one step fewer than asked", diagnosis.column)
    return wording.wrong(check, claim, diagnosis, steps=1)


def _loop_slip(claim: Claim[Attempt], steps: int) -> Diagnosis:
    trial, problem = claim.trials[0], claim.problem
    sample = trial.sample

    def carrying(share: float) -> Floats:
        theta, total = sample.theta, np.zeros_like(sample.theta)
        for _ in range(steps):
            total = share * total + problem(sample.at(theta)).gradient
            theta = theta - sample.alpha * total
        return theta

    first = problem.descend(sample, 1)
    stale = "reuses the first step's gradient: the errors must be worked out again inside the loop"
    for mistake, sentence, theta in (
        ("uncleared accumulator", UNCLEARED, carrying(1)),
        ("uncleared accumulator", UNCLEARED, carrying(1 / sample.m)),
        ("stale predictions", stale, sample.theta + steps * (first - sample.theta)),
        ("single step", "takes one step however many are asked for", first),
    ):
        if agree(trial.actual, theta, trial.tolerance):
            return Diagnosis(mistake, sentence)
    return Diagnosis(None, f"is right for one step but not for {steps}")


def _remembers(check: Check, claim: Claim[Attempt]) -> Check:
    attempt, trial = claim.reading, claim.counterexample()
    again = show(np.squeeze(attempt.answer(trial.sample)))
    return replace(
        check,
        verdict="wrong",
        message=f"{attempt.caller.signature.name} gives a new answer on each call: "
        "something is kept from the call before",
        mistake="uncleared accumulator",
        counterexample=f"{wording.example(claim, trial, 1)} Called again, it gives {again}.",
    )


def _lags(claim: Claim[Attempt]) -> bool:
    trial = claim.trials[0]
    try:
        return agree(claim.reading.answer(trial.sample, 2), trial.expected, TOLERANCE)
    except Raised, Misshapen:
        return False


def _failed(check: Check, signature: Signature, failures: list[Raised | Misshapen]) -> Judged:
    """The verdict on a function that gives no answer in any convention."""
    raised = [failure for failure in failures if isinstance(failure, Raised)]
    # The call that got furthest is the one in the author's convention.
    furthest = max(raised, key=lambda failure: failure.line or 0, default=None)
    shapes = [failure for failure in failures if isinstance(failure, Misshapen)]
    mostly_raises = furthest is not None and (furthest.in_product or len(raised) > 2 * len(shapes))
    if shapes and not (isinstance(failures[0], Raised) and mostly_raises):
        return Judged(wording.misshapen(check, signature, shapes[0]), failure=shapes[0])
    assert furthest is not None
    if "steps" in signature and isinstance(furthest.__cause__, ZeroDivisionError):
        reason = f"it divides by zero with {signature.names['steps']} = 1. Verify the whole file"
        return Judged(check.unread(f"{signature.name}: {reason}"), failure=furthest)
    # Without a name or a package that it needs, the code was never put to the test.
    lacks = isinstance(furthest.__cause__, NameError | ImportError | AttributeError | NotImplementedError)
    untested = lacks and not furthest.own_fault
    return Judged(wording.raises(check, signature.name, furthest, wrong=not untested), failure=furthest)
