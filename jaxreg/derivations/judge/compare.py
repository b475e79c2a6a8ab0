"""The one comparison: a claim is right if any of its readings holds at every sample."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxreg.derivations.judge.diagnosis import Diagnosis, diagnose
from jaxreg.derivations.judge.problem import Problem
from jaxreg.derivations.judge.samples import Sample, agree
from jaxreg.derivations.judge.trials import Trial


@dataclass(frozen=True)
class Claim[Reading]:
    """One reading of what an author claims, with its trials against `problem`.

    `attempt` tries it on one of the `paper` samples, and gives `None` where it cannot be worked out.
    Holding only as 0 = 0, as anything does at the optimum if it multiplies the gradient, counts if `vacuous`.
    """

    reading: Reading
    problem: Problem
    trials: Sequence[Trial]
    attempt: Callable[[Sample], Trial | None] = lambda sample: None
    paper: Sequence[Sample] = ()
    vacuous: bool = True

    @property
    def holds(self) -> bool:
        return all(trial.holds and (self.vacuous or not agree(trial.expected, 0)) for trial in self.trials)

    def counterexample(self) -> Trial:
        """A failing trial in small whole numbers if there is one, and else the first that failed."""
        for sample in self.paper:
            trial = self.attempt(self.problem.suited(sample))
            if (
                trial
                and not trial.holds
                and np.isfinite(trial.actual).all()
                and np.isfinite(trial.expected).all()
            ):
                return trial
        return next(trial for trial in self.trials if not trial.holds)


@dataclass(frozen=True)
class Finding[Reading]:
    """The reading that holds if it is `right`, and otherwise all that were `tried`, likeliest first."""

    right: bool
    tried: Sequence[Claim[Reading]]
    floors: bool

    @property
    def claim(self) -> Claim[Reading]:
        """The reading that the author most likely meant."""
        return self._explained[0]

    @property
    def diagnosis(self) -> Diagnosis | None:
        """What is wrong with that reading. It is worked out only when it is asked for."""
        return self._explained[1]

    @cached_property
    def _explained(self) -> tuple[Claim[Reading], Diagnosis | None]:
        if self.right:
            return self.tried[0], None
        # The author meant the reading that explains the most. Broadcasting may come from the reading itself.
        found = []
        for claim in sorted(self.tried, key=lambda each: np.mean([t.misses().mean() for t in each.trials])):
            diagnosis = diagnose(claim.trials, claim.problem, self.floors)
            if diagnosis.mistake not in (None, "broadcasting"):
                return claim, diagnosis
            found.append((claim, diagnosis))
        return next((pair for pair in found if pair[1].mistake), found[0])


def compare[Reading](claims: Iterable[Claim[Reading]], floors: bool = True) -> Finding[Reading] | None:
    """Judges the readings of one claim, likeliest first. It is `None` if there are none.

    `floors` says that integer division is possible, as it is in code.
    """
    failed = []
    for claim in claims:
        if claim.holds:
            return Finding(True, [claim], floors)
        failed.append(claim)
    return Finding(False, failed, floors) if failed else None
