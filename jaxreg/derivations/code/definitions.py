"""Judges a file's functions by calling them on the samples, against the file's own costs."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.derivations.code.loops.costs import is_cost_name
from jaxreg.derivations.code.outline import Definition
from jaxreg.derivations.code.program import Program
from jaxreg.derivations.functions.attempts import Attempt, attempts_in, infer_kinds, outcomes
from jaxreg.derivations.functions.conventions import fixed_size_layouts, layouts, one_sample_layouts
from jaxreg.derivations.functions.failures import Raised
from jaxreg.derivations.functions.judge import Judged, judge
from jaxreg.derivations.functions.names import may_be_logistic, named_kinds
from jaxreg.derivations.functions.signature import Signature
from jaxreg.derivations.judge.problem import Penalty, Problem, identify
from jaxreg.derivations.judge.samples import Sample
from jaxreg.derivations.verification import Check, Unread

type Costs = Callable[[], Sequence[Problem]]

_GUESSING_SECONDS = 2.0
_ACCUSING_SECONDS = 10.0  # a later signature can clear a function, so a slow machine must reach it
_SHAPE_MISTAKES = ("shape", "missing sum", "exception", "missing transpose", "broadcasting")


def expected_kinds(definition: Definition) -> list[str]:
    """What the function's name says that it is. `fit` and `train` say too little."""
    name = definition.short_name.lower()
    kinds = named_kinds(name)
    if any(word in name for word in ("plot", "draw", "print", "show", "test", "visual", "check", "surface")):
        return []
    vague = "solution" in kinds and not any(word in name for word in ("normal", "closed", "least", "ols"))
    ruled_out = {"solution"} if vague else set()
    if not re.search("cen[dt]|gd", name):  # to train may be to solve
        ruled_out.add("descent")
    if "gradient" in kinds and not any(word in name for word in ("and", "with")):  # as in cost_derivative
        ruled_out.add("cost")
    return [kind for kind in kinds if kind not in ruled_out]


def judge_definition(
    program: Program, definition: Definition, costs: Costs, required: Problem | None, only: str | None = None
) -> list[Judged]:
    """The verdicts on a function, or none if it is no part of a regression. `only` limits it to one kind."""
    expected = expected_kinds(definition)
    best: list[Judged] = []
    started = time.process_time()
    for signature, by_name in program.signatures(definition):
        is_accused = any(judged.check.verdict == "wrong" for judged in best)
        is_late = time.process_time() - started > (_ACCUSING_SECONDS if is_accused else _GUESSING_SECONDS)
        if is_late or not (by_name or _hinted(definition)):
            break
        try:
            signature.require_data()
            kinds = infer_kinds(signature, expected, Problem(stated=False))
        except Unread:
            continue
        found = [
            _credible(_judge(signature, kind, costs, required), definition, kind in expected and by_name)
            for kind in kinds
            if only in (None, kind)
        ]
        verdicts = [_located(program, judged) for judged in found if judged]
        best = max(best, verdicts, key=_merit)
        if best and all(judged.check.verdict == "right" for judged in best):
            break
    return best


def _hinted(definition: Definition) -> bool:
    return bool(named_kinds(definition.short_name)) or "error" in definition.short_name.lower()


def _merit(verdicts: list[Judged]) -> tuple[int, ...]:
    checks = [judged.check for judged in verdicts]
    named = any(check.mistake not in (None, *_SHAPE_MISTAKES) for check in checks)
    return bool(checks), all(check.verdict == "right" for check in checks), named


def _located(program: Program, judged: Judged) -> Judged:
    position = program.locate(judged.check.line or 1)
    return judged._replace(check=replace(judged.check, cell=position.cell, line=position.line))


def _judge(signature: Signature, kind: str, costs: Costs, required: Problem | None) -> Judged:
    logistic = may_be_logistic(signature.operations) or (kind == "cost" and "log" in signature.operations)
    course = replace(required or Problem(stated=False), logistic=logistic)

    def references(attempt: Attempt) -> Sequence[Problem]:
        stated = [] if kind == "cost" else list(costs())
        if kind == "solution":  # the scale does not move a minimum, and a penalty is the function's own
            return [course, *_penalised(course)] if "penalty" in signature else [course]
        found = stated or _identified(attempt)
        if required:
            return [replace(each, scale=required.scale, required=True) for each in found] or [course]
        return found or [course]

    others = fixed_size_layouts(signature)
    if kind != "solution" and signature.operations.isdisjoint(
        ("sum", "mean", "len", "shape", "dot", "range")
    ):
        others += one_sample_layouts(signature)
    tried = chain(outcomes(signature, kind, course, None), attempts_in(others, signature, kind, course))
    if kind == "gradient" and signature.entries is None:  # it may be one partial, whatever its name
        parts = [replace(signature, entries=entries) for entries in (slice(1), slice(1, None))]
        wide, narrow = layouts(signature)
        tried = chain(tried, *(attempts_in([*wide[:4], *narrow[:2]], part, kind, course) for part in parts))
    return judge(signature, kind, tried, references)._replace(roles=tuple(signature.names))


def _penalised(course: Problem) -> Iterator[Problem]:
    for intercept in (False, True):
        for power in (0, 1):
            yield replace(course, penalty=Penalty(course.scale._replace(power=power), intercept))


def _identified(attempt: Attempt) -> list[Problem]:
    """The usual cost whose value or gradient the function gives, if there is one."""

    def values(sample: Sample) -> Floats:
        answer = attempt.answer(sample).astype(float)
        return (
            answer
            if attempt.kind in ("cost", "gradient")
            else (sample.theta[attempt.entries] - answer) / sample.alpha
        )

    def quantity(problem: Problem, sample: Sample) -> Floats:
        return np.ravel(attempt.true_value(problem, sample))[attempt.entries]

    found = None
    with suppress(ValueError), np.errstate(all="ignore"):
        found = identify(values, attempt.caller.layout.samples, quantity, 1e-4)
    if found is None or found.scale not in found.usual_scales:
        return []
    if found.penalty and found.penalty.factor.constant < 0:
        return [
            replace(
                found,
                penalty=found.penalty._replace(
                    factor=found.penalty.factor._replace(constant=-found.penalty.factor.constant)
                ),
            )
        ]
    return [found]


def _credible(judged: Judged, definition: Definition, announced: bool) -> Judged | None:
    """Keeps an accusation only if the function sets out to be what it was judged as.

    A score or a scaler takes the same arguments as a cost or a closed form. So either its values show a
    known slip, or its name and its parameters' names say what it is.
    """
    check: Check = judged.check
    if check.verdict == "right":
        return judged
    if check.mistake == "missing sum" and check.kind == "cost" and "predictions" in judged.roles:
        return None  # a loss for each row, which its caller adds up
    if judged.metric and not is_cost_name(definition.short_name):
        return None
    if (isinstance(judged.failure, Raised) and not judged.failure.fault_on_any_data) or judged.metric:
        # A score such as `mse` may need a fitted model, and is no part of the derivation.
        needed = announced and (check.kind != "cost" or is_cost_name(definition.short_name))
        return judged._replace(check=check.unread(check.message)) if needed else None
    hinted = _hinted(definition) and (check.kind != "cost" or "gradient" not in expected_kinds(definition))
    slip = check.mistake not in (None, "integer division", *_SHAPE_MISTAKES)
    return judged if announced or (slip and (hinted or check.kind != "cost")) else None
