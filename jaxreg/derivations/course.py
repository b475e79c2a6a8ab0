"""Checks each textbook formula against autodiff and optax."""

from collections.abc import Callable, Iterator

import numpy as np

from jaxreg.derivations import textbook
from jaxreg.derivations.judge.problem import Problem
from jaxreg.derivations.judge.samples import Sample, agree, random_samples, show
from jaxreg.derivations.verification import Check

type Pair = tuple[object, object]


def check_textbook() -> Iterator[Check]:
    problem = Problem()
    line, plane, origin = random_samples(1), random_samples(None), random_samples(1, intercept=False)

    def in_w_b(formula: Callable[..., float], sample: Sample) -> float:
        return formula(sample.theta[1], sample.theta[0], sample.X[:, 1], sample.y)

    def compare(formula: Callable[..., object], kind: str, oracle: str, pairs: list[Pair]) -> Check:
        text = str(formula.__doc__)
        for actual, expected in pairs:
            if not agree(actual, expected):
                return Check("wrong", f"gives {show(actual)}, but {oracle} is {show(expected)}", text, kind)
        gap = np.ptp(np.array(pairs, float), axis=1).max()
        return Check("right", f"within {gap:.0e} of {oracle}", text, kind)

    pairs: list[Pair] = [(in_w_b(textbook.cost, s), problem(s).cost) for s in line]
    yield compare(textbook.cost, "cost", "jaxreg.cost", pairs)
    pairs = [(textbook.cost_through_origin(s.theta[0], s.X[:, 0], s.y), problem(s).cost) for s in origin]
    yield compare(textbook.cost_through_origin, "cost", "jaxreg.cost", pairs)

    for j, by_sample in enumerate((textbook.partial_theta_0, textbook.partial_theta_1)):
        pairs = [(by_sample(s.theta, s.X[:, 1], s.y), problem(s).gradient[j]) for s in line]
        yield compare(by_sample, "gradient", "jax.grad", pairs)
    pairs = [
        (textbook.partial_theta_j(s.theta, s.X, s.y, j), partial)
        for s in plane
        for j, partial in enumerate(problem(s).gradient)
    ]
    yield compare(textbook.partial_theta_j, "gradient", "jax.grad", pairs)
    for j, in_sums in ((1, textbook.partial_w_in_sums), (0, textbook.partial_b_in_sums)):
        yield compare(
            in_sums, "gradient", "jax.grad", [(in_w_b(in_sums, s), problem(s).gradient[j]) for s in line]
        )

    pairs = [
        pair
        for s in plane
        for pair in zip(textbook.update(s.theta, s.X, s.y, s.alpha), problem(s).stepped, strict=True)
    ]
    yield compare(textbook.update, "step", "optax.sgd", pairs)

    for j, best in ((1, textbook.best_w), (0, textbook.best_b)):
        pairs = [(best(s.X[:, 1], s.y), problem.optimum(s)[j]) for s in line]
        yield compare(best, "solution", "the zero of jax.grad", pairs)
    yield _minimum(problem, line)


def _minimum(problem: Problem, samples: tuple[Sample, ...]) -> Check:
    """The second-derivative test: no slope at (w₀, b₀), and the bowl curves up in every direction."""
    there = [
        problem(s.at(np.array([textbook.best_b(s.X[:, 1], s.y), textbook.best_w(s.X[:, 1], s.y)])))
        for s in samples
    ]
    slope = max(np.abs(local.gradient).max() for local in there)
    curvature = min(np.linalg.eigvalsh(local.hessian)[0] for local in there)
    return Check(
        "right" if agree(slope, 0) and curvature > 0 else "wrong",
        f"slope {slope:.0e}, least curvature {curvature:.2g}",
        "(w₀, b₀) is a minimum: ∇J = 0, curvature > 0",
        "minimum",
    )
