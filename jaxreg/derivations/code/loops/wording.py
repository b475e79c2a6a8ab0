"""The verdict on a loop in words, with the line to blame and a counterexample."""

from dataclasses import dataclass, replace

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.derivations.code.loops.bindings import Binding
from jaxreg.derivations.code.loops.candidates import Entry
from jaxreg.derivations.code.loops.steps import StepReading
from jaxreg.derivations.code.loops.watch import Trace, last_name
from jaxreg.derivations.code.outline import Position, Site
from jaxreg.derivations.judge.compare import Claim
from jaxreg.derivations.judge.diagnosis import Diagnosis
from jaxreg.derivations.judge.problem import Problem
from jaxreg.derivations.judge.samples import MOST_FEATURES, Sample, paper_samples, show
from jaxreg.derivations.judge.trials import Trial
from jaxreg.derivations.verification import Check, Verdict
from jaxreg.display import format_count

_IN_THE_UPDATE = ("non-simultaneous update", "never updated", "update in the sum", "update per sample")


def check_at(position: Position, verdict: Verdict, message: str, kind: str | None) -> Check:
    """A check on code. Its subject, the line's text, is filled in by whoever holds the source."""
    return Check(verdict, message, "", kind, position.line, position.cell, source="code")


@dataclass(frozen=True)
class Wording:
    """`first_index` is 1 for a language that writes theta(1) for theta[0]."""

    trace: Trace
    first_index: int

    def unread(self, reason: str) -> Check:
        loop = self.trace.loop
        return check_at(loop.position, "unread", f"{loop.title} was not judged: {reason}", "descent")

    def broadcast(self, name: str, before: tuple[int, ...], after: tuple[int, ...]) -> Check:
        loop = self.trace.loop
        sites = (
            site
            for site in self.trace.turns[0].seen
            if site.kind == "stored" and site.name == last_name(name)
        )
        position = next((site.position for site in sites), loop.position)
        message = f"{loop.title}: the step turns {name} into a table, as a column minus a row broadcasts"
        return replace(
            check_at(position, "wrong", message, "descent"),
            parameter=name,
            mistake="broadcasting",
            counterexample=f"{name} starts with shape {before}, and after one step has shape {after}.",
        )

    def right(self, claim: Claim[StepReading]) -> Check:
        reading, loop = claim.reading, self.trace.loop
        binding, m = reading.binding, reading.binding.pool.m
        remarks = []
        if not claim.problem.stated:
            remarks.append("no cost is stated, so any usual scale is right")
        if not reading.rate_known:
            remarks.append("its learning rate could not be told from the cost's scale")
        if binding.pool.drawn:
            remarks.append(f"each step is on {format_count(m, 'row')}")
        if reading.carried:
            remarks.append(f"with momentum {show(reading.carried)}")
        if not binding.intercept:
            remarks.append("has no intercept: the line goes through the origin")
        message = f"{loop.title} is gradient descent on {claim.problem.words()}"
        check = check_at(loop.position, "right", message, "descent")
        return replace(check, reading=self._reading(binding), remarks=tuple(remarks))

    def wrong(self, claim: Claim[StepReading], diagnosis: Diagnosis) -> Check:
        binding = claim.reading.binding
        columns = claim.trials[0].sample.columns
        index = len(columns) - 1 if diagnosis.column is None else columns.index(diagnosis.column)
        parameter = self._name(binding.entries[index])
        if claim.reading.carried:  # the counterexample is the step as taken
            observed = zip(claim.trials, binding.after, strict=True)
            claim = replace(claim, trials=[trial._replace(actual=after) for trial, after in observed])
        trial = _on_paper(claim, diagnosis, index) or claim.counterexample()
        names = [self._name(entry) for entry in binding.entries]
        trial = trial._replace(actual=trial.actual[index], expected=trial.expected[index])
        example = trial.words(
            _values(names, trial.sample), f"after one step, {parameter}", bool(trial.sample.l2)
        )
        site = self._blame(claim, diagnosis, index)
        title = site.function if site and site.function else self.trace.loop.title
        message = f"{title}: the step in {parameter} {diagnosis.words(descends=True)}"
        return replace(
            check_at(site.position if site else self.trace.loop.position, "wrong", message, "descent"),
            reading=f"{self._reading(binding)}, on {claim.problem.words()}",
            parameter=parameter,
            mistake=diagnosis.mistake,
            counterexample=example,
        )

    def right_cost(self, site: Site, problem: Problem) -> Check:
        check = check_at(site.position, "right", f"{self._cost_name(site)} is {problem.words()}", "cost")
        return replace(check, reading="the cost")

    def unread_cost(self, site: Site) -> Check:
        message = (
            f"{self._cost_name(site)} was not judged: its values are not those of any cost that is known"
        )
        return check_at(site.position, "unread", message, "cost")

    def wrong_cost(self, site: Site, claim: Claim[Site], diagnosis: Diagnosis) -> Check:
        trial = _on_paper(claim, diagnosis, None) or claim.counterexample()
        check = check_at(site.position, "wrong", f"{self._cost_name(site)} {diagnosis.sentence}", "cost")
        example = trial.words(f"theta = {show(trial.sample.theta)}", "the cost")
        return replace(check, reading="the cost", mistake=diagnosis.mistake, counterexample=example)

    def _cost_name(self, site: Site) -> str:
        if site.function and site.function != self.trace.loop.function:
            return site.function
        return "the cost in the loop" if site.kind == "shown" else site.name

    def _name(self, entry: Entry) -> str:
        if entry.size == 1:
            return entry.name
        return (
            f"{entry.name}({entry.position + 1})" if self.first_index else f"{entry.name}[{entry.position}]"
        )

    def _reading(self, binding: Binding) -> str:
        names = " and ".join(dict.fromkeys(entry.name for entry in binding.entries))
        return f"descent in {names}, with {format_count(len(binding.entries) - binding.intercept, 'feature')}"

    def _blame(self, claim: Claim[StepReading], diagnosis: Diagnosis, index: int) -> Site | None:
        """The line where the faulty partial is worked out, or else where the parameter is updated."""
        binding = claim.reading.binding
        after, steps = binding.after[:, index], (binding.before - binding.after)[:, index]
        held = {site: _held(binding, site) for site in binding.turns[-1].seen if site.kind != "input"}
        updates = [
            site for site, values in held.items() if np.isclose(values, after, 1e-6, 0).all(axis=1).any()
        ]
        named = [site for site in held if site.name == last_name(binding.entries[index].name)]
        update = next(iter([*(updates if steps.any() else []), *named, None]))
        if diagnosis.mistake in _IN_THE_UPDATE or not steps.all():
            return update
        partials = {
            site: ratio[0]
            for site, values in held.items()
            for ratio in values / steps
            if ratio[0] and np.isclose(ratio, ratio[0], 1e-3, 0).all() and site.kind != "shown"
        }
        if diagnosis.mistake == "sign" and not diagnosis.slip:
            # The step is backwards. So is the partial, unless the update adds it.
            return next((site for site, ratio in reversed(partials.items()) if ratio > 0), update)
        if diagnosis.mistake == "factor":
            worked_out = {round(np.log(abs(ratio)), 3): site for site, ratio in reversed(partials.items())}
            return next(iter(worked_out.values()), update)
        return next(iter(partials), update)


def _held(binding: Binding, site: Site) -> Floats:
    """The few numbers that a site holds, each (turns,)."""
    rows = [
        np.concatenate(
            [[], *(v.ravel() for v in turn.seen.get(site, {}).values() if v.size <= len(binding.entries))]
        )
        for turn in binding.turns
    ]
    return np.array(rows).T if len({len(row) for row in rows}) == 1 else np.empty((0, len(rows)))


def _values(names: list[str], sample: Sample) -> str:
    if len(names) > MOST_FEATURES + 1:
        return f"{names[0]} = {show(sample.theta[0])} and so on"
    return ", ".join(f"{name} = {show(value)}" for name, value in zip(names, sample.theta, strict=False))


def _on_paper(
    claim: Claim[StepReading] | Claim[Site], diagnosis: Diagnosis, index: int | None
) -> Trial | None:
    """The slip worked on small whole numbers. It gave the code's own values on every turn that was seen."""
    seen, problem = claim.trials[0].sample, claim.problem
    factor = diagnosis.factor
    if (factor is None and diagnosis.mistake != "never updated") or len(
        seen.theta
    ) > MOST_FEATURES + seen.intercept:
        return None
    for sample in map(problem.suited, paper_samples(seen.features.shape[1], seen.intercept)):
        sample = sample if problem.penalty else replace(sample, l2=0.0)
        true = problem(sample)
        slipped = np.asarray(diagnosis.slip.values(problem, sample)) if diagnosis.slip else None
        size = factor.at(sample.m) if factor else 0.0
        if index is None:
            trial = Trial(sample, size * (true.cost if slipped is None else slipped), true.cost)
        else:
            stepped = sample.theta - sample.alpha * size * (true.gradient if slipped is None else slipped)
            trial = Trial(sample, stepped, true.stepped, sample.theta)
        if trial.misses()[index or 0]:
            return trial
    return None
