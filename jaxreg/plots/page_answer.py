"""What the page says first: the fitted equation, and the advice with the options that act on it."""

import re
from typing import NamedTuple

import numpy as np

from jaxreg.display import format_count, format_number
from jaxreg.plots.ticks import brief
from jaxreg.regression.report import Report
from jaxreg.regression.sweep import Sweep

TERMS = 12
ROUNDING = 1e-4  # of the target's standard deviation: how far rounding may move the predictions


class Advice(NamedTuple):
    """Sentences, then the command that follows them, and that command's keywords with their values."""

    text: str
    command: str = ""
    keywords: tuple[tuple[str, str], ...] = ()

    @property
    def options(self) -> list[str]:
        """The keywords as they are typed on the command line."""
        flags = {"True": "--{name}", "False": "--no-{name}"}
        return [
            flags.get(value, "--{name} {value}").format(name=name.replace("_", "-"), value=value)
            for name, value in self.keywords
        ]


def equation_terms(report: Report) -> list[tuple[str, str]]:
    """Returns the optimum's terms, each as a signed coefficient and a name. The intercept has no name."""
    optimum, digits = report.optimum, _digits(report)
    pairs = [*zip(optimum.weights[:TERMS], optimum.features, strict=False)]
    if optimum.has_intercept:
        pairs.insert(0, (optimum.intercept, ""))
    terms: list[tuple[str, str]] = []
    for value, name in pairs:
        signs = ("+\N{NO-BREAK SPACE}", "−\N{NO-BREAK SPACE}") if terms else ("", "−")
        terms.append((signs[int(value < 0)] + brief(abs(value), digits), name))
    if len(optimum.features) > TERMS:
        terms.append((f"+ {format_count(len(optimum.features) - TERMS, 'more term')}", ""))
    return terms


def _digits(report: Report) -> int:
    """Finds how many digits the coefficients need. With dates or powers, large terms nearly cancel."""
    theta, least_squares = report.optimum.theta, report.data.least_squares()
    sizes = np.append(1, np.hypot(least_squares.means, least_squares.std)[:-1])[-len(theta) :]
    allowed = ROUNDING * (least_squares.std[-1] or abs(least_squares.means[-1]))
    for digits in range(6, 15):
        if np.abs([float(format_number(value, digits)) for value in theta] - theta) @ sizes <= allowed:
            return digits
    return 15


def advice(runs: Sweep) -> Advice:
    """Returns the next thing to do after the sweep `runs`."""
    text, rate = " ".join(runs.advice), runs.recommended_rate
    if "Standardising would take" in text:
        return Advice(text, "report", (("standardize", "True"),))
    if rate is None or not runs.is_full_batch_sgd:
        return Advice(text)
    if better := re.search(r"A rate of (\S+) would take", text):  # than any that was swept
        rate = float(better[1])
    else:
        text += f" The recommended learning rate is {brief(rate, 4)}."
    keywords = [("learning_rate", format_number(rate, 4))]
    momentum = runs.momentum.min() if runs.best_run is None else runs.momentum[runs.best_run]
    if momentum:
        keywords.append(("momentum", format_number(momentum)))
    if runs.standardized:
        keywords.append(("standardize", "True"))
    if not runs.has_intercept:
        keywords.append(("intercept", "False"))
    if isinstance(runs.critical_rate, float) and np.isfinite(runs.critical_rate):
        text += f" Descent diverges from {brief(runs.critical_rate, 4)} up."
    return Advice(text.strip(), "fit", tuple(keywords))
