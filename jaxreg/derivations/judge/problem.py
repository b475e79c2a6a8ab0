"""The reference for every verdict: autodiff of the author's cost, and optax's step on it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxreg.arrays import Floats
from jaxreg.core.cost import cost, hypothesis, penalty
from jaxreg.core.step import RunState, compute_update
from jaxreg.derivations.judge.factors import COURSE, HALF_SUM, SCALES, Factor, find_factor
from jaxreg.derivations.judge.samples import Sample
from jaxreg.derivations.verification import SCALE_NAMES

# These programs run a few times on a few numbers, so compiling is all of their cost.
quick_jit = partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})

_LOGISTIC_SCALES = {COURSE: "1/m", HALF_SUM: "a plain sum"}


class Derivatives(NamedTuple):
    """The cost at a sample, its gradient (p,) and Hessian (p, p), and theta (p,) after one step."""

    cost: Floats
    gradient: Floats
    hessian: Floats
    stepped: Floats


class Penalty(NamedTuple):
    """`factor` times the course's λ/(2m) Σθⱼ², or with `lasso` times λ/m Σ|θⱼ|."""

    factor: Factor = COURSE
    intercept: bool = False  # whether it covers θ₀ too
    lasso: bool = False


PENALTIES = [Penalty(COURSE, intercept, lasso) for lasso in (False, True) for intercept in (False, True)]


@dataclass(frozen=True)
class Problem:
    """A cost as its author defined it. Call it inside `float64()`.

    It is `scale` times the course's squared error or, if `logistic`, cross-entropy, plus any `penalty`.
    All of those share one compilation. Any other cost is `own`, a JAX function of a `Sample` whose
    numbers are traced. `stated` is false where the author gave no cost and this one stands in, and
    `required` is true where a teacher chose its scale.
    """

    scale: Factor = COURSE
    logistic: bool = False
    penalty: Penalty | None = None
    own: Callable[[Sample], Any] | None = None
    stated: bool = True
    required: bool = False

    @property
    def usual_scales(self) -> dict[Factor, str]:
        return {} if self.own else _LOGISTIC_SCALES if self.logistic else SCALES

    def words(self) -> str:
        """
        >>> Problem(penalty=Penalty()).words()
        'the cost with 1/(2m) and a penalty'
        """
        if self.own:
            return "your cost"
        size = self.usual_scales.get(self.scale, f"{self.scale.words()} the course's size")
        name = "the cross-entropy" if self.logistic else "the cost"
        return f"{name} with {size}{' and a penalty' if self.penalty else ''}"

    def suited(self, sample: Sample) -> Sample:
        """The sample, with labels 0 and 1 if this problem classifies."""
        if not self.logistic or np.isin(sample.y, (0, 1)).all():
            return sample
        return replace(sample, y=(sample.y > np.median(sample.y)).astype(float))

    def errors(self, sample: Sample) -> Floats:
        """h(x) − y for each row, from which the slips are modelled."""
        return np.asarray(predicted(sample.X @ sample.theta, self.logistic) - sample.y)

    def __call__(self, sample: Sample) -> Derivatives:
        if self.own is not None:
            numbers = sample.theta, sample.X, sample.y, float(sample.alpha), float(sample.l2)
            return Derivatives(*map(np.asarray, self._own(*numbers, sample.intercept)))
        # Rows and columns of zeros add nothing, and let one compilation serve many sizes.
        m, p = sample.X.shape
        rows, columns = _padded_size(m, 128), _padded_size(p, 16)
        X, y, theta = np.zeros((rows, columns)), np.zeros(rows), np.zeros(columns)
        X[:m, :p], y[:m], theta[:p] = sample.X, sample.y, sample.theta
        penalised, strengths = np.zeros(columns), np.zeros(2)
        if self.penalty:
            penalised[int(sample.intercept and not self.penalty.intercept) : p] = 1
            strengths[int(self.penalty.lasso)] = self.penalty.factor.at(m) * sample.l2
        settings = np.array([m, self.scale.at(m), self.logistic, sample.alpha, *strengths], float)
        value, gradient, hessian, stepped = map(np.asarray, _usual(theta, X, y, penalised, settings))
        return Derivatives(value, gradient[:p], hessian[:p, :p], stepped[:p])

    def descend(self, sample: Sample, steps: int) -> Floats:
        for _ in range(steps):
            sample = sample.at(self(sample).stepped)
        return sample.theta

    def optimum(self, sample: Sample) -> Floats:
        """By Newton's method, which is exact for a quadratic; later turns win back rounding."""
        sample = sample.at(np.zeros_like(sample.theta))
        for _ in range(30):
            local = self(sample)
            if not np.isfinite(local.hessian).all():
                break
            change = np.linalg.lstsq(local.hessian, local.gradient)[0]
            sample = sample.at(sample.theta - change)
            if np.abs(change).max() <= 1e-10 * np.abs(sample.theta).max():
                break
        return sample.theta

    @cached_property
    def _own(self) -> Callable[..., tuple[Array, ...]]:
        own = self.own
        assert own is not None

        def derivatives(theta: Any, X: Any, y: Any, alpha: Any, l2: Any, intercept: bool) -> Any:
            sample = Sample(X, y, theta, alpha, intercept, l2)
            return _derivatives(lambda theta: own(sample.at(theta)), theta, alpha)

        return quick_jit(derivatives, static_argnums=5)


def predicted(scores: Floats, logistic: bool) -> Floats:
    """h(x) from θᵀx: itself, or its sigmoid, in a form that cannot overflow."""
    return (1 + np.tanh(scores / 2)) / 2 if logistic else scores


def required_problem(scale: str | None) -> Problem | None:
    """The cost that a teacher asks for with `scale`."""
    factors = dict(zip(SCALE_NAMES, SCALES, strict=True))
    return None if scale is None else Problem(factors[scale], required=True)


def _padded_size(size: int, smallest: int) -> int:
    return smallest if size <= smallest else _padded_size(size, 8 * smallest)


def _derivatives(objective: Callable[[Any], Any], theta: Array, alpha: Array) -> tuple[Array, ...]:
    optimizer = optax.sgd(alpha)
    change, _ = compute_update(optimizer, objective, RunState(theta, optimizer.init(theta)))
    return *jax.value_and_grad(objective)(theta), jax.hessian(objective)(theta), theta + change


@quick_jit
def _usual(theta: Array, X: Array, y: Array, penalised: Array, settings: Array) -> tuple[Array, ...]:
    m, scale, logistic, alpha, l2, l1 = settings

    def objective(theta: Array) -> Any:
        losses = optax.sigmoid_binary_cross_entropy(hypothesis(theta, X), y)
        entropy = jnp.sum(losses, where=jnp.arange(len(y)) < m)
        fit = jnp.where(logistic, entropy, cost(theta, X, y) * len(y)) / m
        weights = penalised * theta
        return scale * fit + penalty(weights, l2, m, intercept=False) + l1 * jnp.sign(weights) @ weights / m

    return _derivatives(objective, theta, alpha)


def identify(
    values: Callable[[Sample], Floats],
    samples: Sequence[Sample],
    quantity: Callable[[Problem, Sample], Floats] = lambda problem, sample: problem(sample).cost,
    tolerance: float = 1e-5,
) -> Problem | None:
    """The usual problem, of any scale and sign, whose `quantity` has these values.

    `quantity` must be linear in the cost, as the cost itself and its gradient are.
    """
    for plain in (Problem(), Problem(logistic=True)):
        suited = [plain.suited(sample) for sample in samples]
        bare = [np.ravel(values(replace(sample, l2=0.0))) for sample in suited]
        known = [np.ravel(quantity(plain, sample)) for sample in suited]
        scale = find_factor(bare, known, suited, tolerance) if bare[0].shape == known[0].shape else None
        if scale is None:
            continue
        extra = [np.ravel(values(sample)) - base for sample, base in zip(suited, bare, strict=True)]
        if not any(np.any(part) for part in extra):
            return replace(plain, scale=scale)
        for kind, terms in _penalty_terms(plain, suited, quantity):
            if factor := find_factor(extra, terms, suited, tolerance):
                return replace(plain, scale=scale, penalty=kind._replace(factor=factor))
    return None


def _penalty_terms(
    plain: Problem, samples: Sequence[Sample], quantity: Callable[[Problem, Sample], Floats]
) -> Iterator[tuple[Penalty, list[Floats]]]:
    for kind in PENALTIES:
        penalised = replace(plain, penalty=kind)
        yield kind, [np.ravel(quantity(penalised, s) - quantity(plain, s)) for s in samples]
