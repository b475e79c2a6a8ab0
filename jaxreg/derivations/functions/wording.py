"""The verdict on a function, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from jaxreg.derivations.functions.attempts import Attempt, Misshapen
from jaxreg.derivations.functions.failures import Raised
from jaxreg.derivations.functions.signature import Signature
from jaxreg.derivations.judge.compare import Claim
from jaxreg.derivations.judge.diagnosis import Diagnosis
from jaxreg.derivations.judge.samples import Sample, show
from jaxreg.derivations.judge.trials import Trial
from jaxreg.derivations.verification import Check
from jaxreg.display import format_count

WHAT = {
    "cost": "the cost",
    "gradient": "the gradient",
    "step": "one step of descent",
    "descent": "a descent loop",
    "solution": "the closed form",
}
_IS = {
    "cost": "is",
    "gradient": "is the gradient of",
    "step": "is one step of descent on",
    "descent": "is gradient descent on",
    "solution": "gives the minimum of",
}


def right(check: Check, claim: Claim[Attempt], missed: Sequence[Attempt]) -> Check:
    attempt = claim.reading
    remarks = tuple(_conventions(claim))
    # A function that needs columns may run on flat arrays too, and broadcast without a word.
    flat = replace(attempt.caller.layout, vectors="flat")
    if flat != attempt.caller.layout and any(other.caller.layout == flat for other in missed):
        remarks += ("given flat arrays it runs too, but gives a wrong answer",)
    message = f"{attempt.caller.signature.name} {_IS[attempt.kind]} {claim.problem.words()}"
    return replace(check, message=message, remarks=remarks)


def wrong(check: Check, claim: Claim[Attempt], diagnosis: Diagnosis, steps: int) -> Check:
    attempt = claim.reading
    signature, trial = attempt.caller.signature, next(trial for trial in claim.trials if not trial.holds)
    column = diagnosis.column
    if column is None and attempt.kind != "cost":
        column = trial.sample.columns[attempt.entries][int(np.argmax(trial.misses()))]
    parameter = None if column is None else _parameter(signature, column, trial.sample)
    subjects = {"cost": "the cost", "gradient": f"dJ/d{parameter}", "solution": parameter}
    subject = subjects.get(attempt.kind, f"the step in {parameter}") if steps == 1 else "the loop"
    return replace(
        check,
        verdict="wrong",
        message=f"{signature.name}: {subject} {diagnosis.words(attempt.kind != 'cost')}",
        parameter=parameter,
        mistake=diagnosis.mistake,
        counterexample=example(claim, claim.counterexample(), steps),
        remarks=tuple(_conventions(claim)),
    )


def _parameter(signature: Signature, column: int, sample: Sample) -> str:
    """What the function calls the parameter with this number."""
    one = sample.features.shape[1] == 1
    if "b" in signature or (one and not signature.has_parameters):
        w, b = signature.names.get("w", "w"), signature.names.get("b", "b")
        return b if column == 0 else w if one else f"{w}[{column - 1}]"
    name = signature.names.get("theta", signature.names.get("w", "theta"))
    if not sample.intercept:
        return name
    return f"{name}({column + 1})" if signature.columns_only else f"{name}[{column}]"


def example(claim: Claim[Attempt], trial: Trial, steps: int) -> str:
    attempt, sample = claim.reading, trial.sample
    signature = attempt.caller.signature
    names = [_parameter(signature, column, sample) for column in sample.columns]
    values = ", ".join(f"{name} = {show(value)}" for name, value in zip(names, sample.theta, strict=True))
    shown = names[attempt.entries]
    if attempt.kind == "gradient":
        shown = [f"dJ/d{name}" for name in shown]
    subject = shown[0] if len(shown) == 1 else f"[{', '.join(shown)}]"
    if attempt.kind == "cost":
        subject = "the cost"
    elif trial.start is not None:
        subject = f"after {format_count(steps, 'step')}, {subject}"
    penalised = "penalty" in signature and sample.l2 != 0
    return trial.words(None if attempt.kind == "solution" else values, subject, penalised)


def _conventions(claim: Claim[Attempt]) -> Iterator[str]:
    attempt, sample = claim.reading, claim.trials[0].sample
    signature, layout, pick = attempt.caller.signature, attempt.caller.layout, attempt.pick
    yield from layout.remarks(signature)
    if attempt.kind != "cost" and attempt.entries == slice(None) and layout.intercept:
        apart = "b" in signature or len(pick.positions) == 2 or layout.data == "one feature"
        prefix = "d" if attempt.kind == "gradient" else ""
        if apart and "theta" not in signature:
            yield "returns ({0}{1}, {0}{2})".format(prefix, *("bw" if pick.intercept_first else "wb"))
    if attempt.kind in ("step", "descent"):
        extra = [p for i, p in enumerate(attempt.caller(sample, 2)) if i not in pick.positions]
        if pick.last_row:
            yield "returns the parameters of every step"
        if extra:
            history = any(piece.ndim for piece in extra)
            yield f"also returns {'a cost history' if history else 'another value'}, which is not judged"
        if not signature.has_parameters:
            yield "chooses its own start"
    if "gradient_function" in signature:
        yield f"was given a right {signature.names['gradient_function']}"
    if "penalty" in signature and sample.l2 == 0:
        yield f"was called with {signature.names['penalty']} = 0"


def raises(check: Check, name: str, failure: Raised, wrong: bool) -> Check:
    hint = ". The shapes in a matrix product do not fit: a transpose is missing or misplaced"
    check = replace(check, line=failure.line or check.line)
    if not wrong:
        return check.unread(f"{name} {failure}")
    if failure.in_product:
        return replace(check, verdict="wrong", message=f"{name} {failure}{hint}", mistake="missing transpose")
    return replace(check, verdict="wrong", message=f"{name} {failure}", mistake="exception")


def misshapen(check: Check, signature: Signature, failure: Misshapen) -> Check:
    sample, shapes = failure.sample, [piece.shape for piece in failure.pieces]
    if not shapes:
        return check.unread(f"{signature.name} returns no numbers")
    mistake, reason = "shape", ""
    if any(len(shape) == 2 and sample.m in shape and min(shape) > 1 for shape in shapes):
        mistake = "broadcasting"
        reason = ": a column minus a flat array, (m, 1) − (m,), broadcasts to a table"
    elif any(sample.m in shape for shape in shapes):
        mistake, reason = "missing sum", ": it has one value per sample, so a sum is missing"
    needed = "one number" if check.kind == "cost" else f"{len(sample.theta)} numbers, one per parameter"
    return replace(
        check,
        verdict="wrong",
        message=f"{signature.name} returns the wrong shape{reason}",
        mistake=mistake,
        counterexample=f"With {sample.m} samples it returns {', '.join(map(str, shapes))}, not {needed}.",
    )
