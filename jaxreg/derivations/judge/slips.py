"""The slips that fill bug reports, each as the values that it would produce.

A slip is recognised by those values, up to a constant factor, so it does not matter whether it was
made in a formula or in code. Most are mutations of the sample, the problem or the step, and so serve
every model.
"""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxreg.arrays import Floats
from jaxreg.derivations.judge.factors import COURSE, Factor
from jaxreg.derivations.judge.problem import Penalty, Problem
from jaxreg.derivations.judge.samples import Sample

type Quantity = Callable[[Problem, Sample], Floats]

_MOST_ROWS = 1000  # for the slips that take a step for each row, or a number for each pair of rows


class Slip(NamedTuple):
    """A `metric` is no cost for this descent, but is a usual way to report a fit."""

    name: str
    sentence: str
    values: Callable[[Problem, Sample], ArrayLike]
    metric: bool = False


def _bias(s: Sample) -> float:
    return float(s.theta[0]) if s.intercept else 0.0


def _in_the_problem(quantity: Quantity) -> list[Slip]:
    """Slips in the penalty, or in the choice of cost."""

    def penalised(change: Callable[[Penalty], Penalty | None]) -> Quantity:
        return lambda J, s: quantity(replace(J, penalty=change(J.penalty) if J.penalty else None), s)

    def scaled(constant: float, power: int = 0) -> Quantity:
        factor = Factor(Fraction(constant), power)
        return penalised(lambda penalty: penalty._replace(factor=penalty.factor.times(factor)))

    return [
        Slip("sign", "has the wrong sign on the penalty", lambda J, s: quantity(J, replace(s, l2=-s.l2))),
        Slip("missing penalty", "leaves out the penalty", lambda J, s: quantity(J, replace(s, l2=0.0))),
        Slip("penalty factor", "has twice the cost's penalty", scaled(2)),
        Slip("penalty factor", "has half the cost's penalty", scaled(0.5)),
        Slip("penalty factor", "has m times the cost's penalty", scaled(1, 1)),
        Slip("penalty factor", "has 1/m times the cost's penalty", scaled(1, -1)),
        Slip(
            "penalised intercept",
            "does not treat the intercept as the cost's penalty does",
            penalised(lambda penalty: penalty._replace(intercept=not penalty.intercept)),
        ),
        Slip(
            "other cost",
            "belongs to plain least squares, not to this cost",
            lambda J, s: quantity(Problem(), s),
        ),
    ]


def _in_the_sum(quantity: Quantity, total: Callable[[Floats, Floats], Any]) -> list[Slip]:
    """Slips that a cost and a gradient share. `total` adds up the errors (k,) of the rows (k, p)."""

    def over(rows: slice) -> Quantity:
        return lambda J, s: total(J.errors(s)[rows], s.X[rows]) / s.m

    def targets(y: Callable[[Sample], Floats]) -> Quantity:
        return lambda J, s: quantity(J, replace(s, y=y(s)))

    def parameters(intercept: float, weights: float) -> Quantity:
        return lambda J, s: quantity(J, s.at(s.theta * np.where(s.columns, weights, intercept)))

    def crossed(transposed: bool) -> Quantity:
        def values(J: Problem, s: Sample) -> Floats:
            if s.m > _MOST_ROWS:
                return np.full_like(quantity(J, s), np.nan)
            table = (J.errors(s) + s.y)[:, None] - s.y
            return np.asarray(total((table.T if transposed else table).ravel(), s.X.repeat(s.m, axis=0)))

        return values

    def divided_each_time(J: Problem, s: Sample) -> Floats:
        terms = [total(error[None], row[None]) for error, row in zip(J.errors(s), s.X, strict=True)]
        return np.asarray(float(s.m) ** np.arange(-s.m, 0) @ np.array(terms))

    broadcast = "subtracts every target from every prediction: (m, 1) minus (m,) broadcasts to (m, m)"
    return [
        Slip("skipped sample", "skips the first sample", over(slice(1, None))),
        Slip("skipped sample", "skips the last sample", over(slice(-1))),
        Slip("one sample", "uses only the last sample: the sum is overwritten", over(slice(-1, None))),
        Slip("one sample", "uses only the first sample: the loop ends too soon", over(slice(1))),
        Slip("broadcasting", broadcast, crossed(False)),
        Slip("broadcasting", broadcast, crossed(True)),
        Slip("sign", "adds y where it should subtract it", targets(lambda s: -s.y)),
        Slip("missing y", "never subtracts y", targets(lambda s: 0 * s.y)),
        Slip("sign", "has the wrong sign on the intercept", parameters(-1, 1)),
        Slip("sign", "has the wrong sign on the weights", parameters(1, -1)),
        Slip("missing intercept", "leaves the intercept out of the prediction", parameters(0, 1)),
        Slip("missing x", "leaves x out of the prediction", lambda J, s: total(s.theta.sum() - s.y, s.X)),
        Slip(
            "misplaced bracket",
            "has y inside the hypothesis: h(x − y) in place of h(x) − y",
            targets(lambda s: (s.theta.sum() - _bias(s)) * s.y),
        ),
        Slip(
            "swapped parameters",
            "has the parameters the wrong way round in the prediction",
            lambda J, s: quantity(J, s.at(s.theta[::-1])),
        ),
        Slip("division in the loop", "divides by m inside the loop over samples", divided_each_time),
    ]


def _cost(J: Problem, s: Sample) -> Floats:
    return J(s).cost


def _gradient(J: Problem, s: Sample) -> Floats:
    return J(s).gradient


def _in_turn(order: Callable[[list[slice]], list[slice]], scale: Factor) -> Quantity:
    """The partials that a step uses if each group of parameters is updated before the next is worked out."""

    def partials(J: Problem, s: Sample) -> Floats:
        used = np.zeros_like(s.theta)
        for group in order([slice(j, j + 1) for j in range(len(used))]):
            used[group] = scale.at(s.m) * J(s.at(s.theta - s.alpha * used)).gradient[group]
        return used

    return partials


def _sample_by_sample(power: int, running: bool = False) -> Quantity:
    """The gradient implied by a pass that updates after each row, with its own term or the sum so far."""

    def implied(J: Problem, s: Sample) -> Floats:
        if s.m > _MOST_ROWS:
            return np.full_like(s.theta, np.nan)
        theta, total = s.theta, np.zeros_like(s.theta)
        for i in range(s.m):
            total = running * total + J.errors(s.rows(slice(i, i + 1)).at(theta)) * s.X[i]
            theta = theta - s.alpha * J.scale.at(s.m) * float(s.m) ** power * total
        return (s.theta - theta) / s.alpha

    return implied


def _from_another(shift: int) -> Quantity:
    return lambda J, s: J(s).gradient + (s.theta - np.roll(s.theta, shift)) / s.alpha


def _alike(value: Callable[[Floats, Sample], Any]) -> Quantity:
    """One number, made from the errors, for every parameter."""
    return lambda J, s: value(J.errors(s), s) * np.ones_like(s.theta)


def _line(slope: Callable[[Floats, Floats], Any]) -> Quantity:
    """The parameters that follow from a formula for one feature's slope."""

    def theta(J: Problem, s: Sample) -> Floats:
        x = s.features[:, 0]
        w = slope(x, s.y)
        return np.resize([s.y.mean() - w * x.mean(), w][int(not s.intercept) :], len(s.theta))

    return theta


def _intercept(formula: Callable[[Floats, Floats, float], float]) -> Quantity:
    def theta(J: Problem, s: Sample) -> Floats:
        best = J.optimum(s)
        return np.array([formula(s.features[:, 0], s.y, best[-1]), *best[1:]])

    return theta


def _centred(values: Floats) -> Floats:
    return values - float(values.mean())


def _moment(first: Floats, second: Floats) -> Floats:
    return np.asarray(_centred(first) @ _centred(second))


UNCLEARED = "adds to the sums of the step before: they are never set back to zero"
_EARLY = "uses a parameter that was already updated: work out every partial first, then update them all"
_ORDERS: list[Callable[[list[slice]], list[slice]]] = [
    lambda each: each,
    lambda each: each[::-1],
    lambda each: [slice(1, None), slice(1)],
    lambda each: [slice(1), slice(1, None)],
    lambda each: [*each[1:], slice(1)],
]
_SCALES = [COURSE, Factor(Fraction(2)), Factor(Fraction(1, 2))]
_OTHER_START = "starts from the value of another parameter, not from its own"
_RATIOS = "is a sum of ratios, where it needs a ratio of sums"
_PER_SAMPLE = "updates after every sample, which is stochastic descent, not the batch step"

SLIPS: dict[str, list[Slip]] = {
    "cost": [
        *_in_the_problem(_cost),
        *_in_the_sum(_cost, lambda errors, rows: errors @ errors),
        Slip("missing square", "does not square the errors", lambda J, s: J.errors(s).sum()),
        Slip("missing square", "sums absolute errors, not squares", lambda J, s: sum(abs(J.errors(s))), True),
        Slip("missing square", "is the root of the mean square", lambda J, s: (2 * J(s).cost) ** 0.5, True),
        Slip(
            "missing square", "is a norm, not a squared norm", lambda J, s: np.linalg.norm(J.errors(s)), True
        ),
        Slip("square of a sum", "squares the sum, not each error", lambda J, s: J.errors(s).sum() ** 2),
        Slip(
            "misplaced bracket",
            "subtracts the squares, where it should square the difference",
            lambda J, s: np.sum((s.X @ s.theta) ** 2 - s.y**2),
        ),
        Slip("misplaced bracket", "squares y alone", lambda J, s: np.sum(s.X @ s.theta - s.y**2)),
        Slip("misplaced bracket", "squares h(x) alone", lambda J, s: np.sum((s.X @ s.theta) ** 2 - s.y)),
    ],
    "gradient": [
        *_in_the_problem(_gradient),
        Slip("missing x", "lacks the factor x", _alike(lambda errors, s: errors.sum())),
        Slip("extra x", "has a factor x too many", lambda J, s: (J.errors(s) * s.features[:, 0]) @ s.X),
        Slip("extra x", "has a factor x too many", lambda J, s: J.errors(s) @ s.X**2),
        Slip(
            "product of sums",
            "is a product of sums, Σ(error)·Σx, where it needs the sum of products, Σ(error·x)",
            lambda J, s: J.errors(s).sum() * s.X.sum(axis=0),
        ),
        *_in_the_sum(_gradient, lambda errors, rows: errors @ rows),
        Slip(
            "extra square",
            "keeps the square, which differentiating removes",
            lambda J, s: J.errors(s) ** 2 @ s.X,
        ),
        Slip("absolute error", "drops the sign of each error", lambda J, s: np.abs(J.errors(s)) @ s.X),
        Slip("absolute error", "drops the sign of x", lambda J, s: J.errors(s) @ np.abs(s.X)),
        Slip(
            "wrong feature",
            "multiplies by the first feature, not by its own",
            _alike(lambda errors, s: errors @ s.features[:, 0]),
        ),
        Slip(
            "wrong feature",
            "multiplies by one entry of X, not by the feature's whole column",
            _alike(lambda errors, s: errors.sum() * s.features[-1, 0]),
        ),
        Slip(
            "one sample",
            "uses the last sample's error for every sample: it is worked out in an earlier loop",
            lambda J, s: J.errors(s)[-1] * s.X.sum(axis=0),
        ),
        Slip("wrong factor", "multiplies by y, not by x", _alike(lambda errors, s: errors @ s.y)),
        Slip("wrong factor", "multiplies by the parameter, not by x", _alike(lambda e, s: e.sum() * s.theta)),
        Slip("swapped partials", "is another parameter's partial", lambda J, s: J(s).gradient[::-1]),
        Slip("summed partials", "adds all the partials into one number", _alike(lambda e, s: sum(e @ s.X))),
        Slip(
            "summed partials",
            "adds all the weights' partials into one number: the sum lacks an axis",
            _alike(lambda errors, s: sum(errors @ s.features)),
        ),
        Slip(
            "uncleared accumulator",
            "carries the sum over from the parameter before: it is never set back to zero",
            lambda J, s: np.cumsum(J(s).gradient),
        ),
        *(Slip("non-simultaneous update", _EARLY, _in_turn(o, scale)) for scale in _SCALES for o in _ORDERS),
        *(Slip("wrong parameter", _OTHER_START, _from_another(shift)) for shift in (1, -1, 2)),
        Slip("update per sample", _PER_SAMPLE, _sample_by_sample(0)),
        Slip("update per sample", _PER_SAMPLE, _sample_by_sample(-1)),
        Slip(
            "update in the sum",
            "is taken inside the loop over samples, with the sum so far: finish the sum first",
            _sample_by_sample(-1, running=True),
        ),
    ],
    "solution": [
        *_in_the_problem(lambda J, s: J.optimum(s)),
        Slip("sum of ratios", _RATIOS, _line(lambda x, y: np.sum(y / x))),
        Slip("sum of ratios", _RATIOS, _line(lambda x, y: np.mean(y / x))),
        Slip("sum of ratios", _RATIOS, _line(lambda x, y: np.sum(_centred(y) / _centred(x)))),
        Slip("sum of ratios", _RATIOS, _line(lambda x, y: np.mean(_centred(y) / _centred(x)))),
        Slip(
            "missing intercept",
            "is the slope of a line through the origin, but this model has an intercept",
            _line(lambda x, y: np.asarray(x @ y / (x @ x))),
        ),
        Slip(
            "sum of a constant",
            "lacks the factor m that comes from Σb = m·b",
            _line(lambda x, y: (x @ y - x.sum() * y.sum()) / (x @ x - x.sum() ** 2)),
        ),
        Slip(
            "product of sums",
            "has products of sums, where it needs sums of products",
            _line(lambda x, y: y.sum() / x.sum()),
        ),
        Slip(
            "sum of a constant",
            "lacks the factor m in front of the products of means",
            _line(lambda x, y: (x @ y - x.mean() * y.mean()) / (x @ x - x.mean() ** 2)),
        ),
        Slip("inverted ratio", "is upside down", _line(lambda x, y: _moment(x, x) / _moment(x, y))),
        Slip(
            "swapped x and y",
            "divides by the spread of y, not that of x",
            _line(lambda x, y: _moment(x, y) / _moment(y, y)),
        ),
        Slip("sign", "adds w·mean(x), not subtracts it", _intercept(lambda x, y, w: y.mean() + w * x.mean())),
        Slip("swapped x and y", "swaps the two means", _intercept(lambda x, y, w: x.mean() - w * y.mean())),
        Slip(
            "elementwise inverse",
            "inverts each entry of XᵀX, not the matrix",
            lambda J, s: 1 / (s.X.T @ s.X) @ s.X.T @ s.y,
        ),
        Slip("missing inverse", "does not invert XᵀX", lambda J, s: s.X.T @ s.X @ s.X.T @ s.y),
    ],
}
