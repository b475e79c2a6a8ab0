"""The fast path to a summary: one pass of Gram products, and a Cholesky factorisation.

Gram products square the condition number, and lose a small residual to cancellation. A preconditioner
estimated from a sample of the rows prevents both. Correlated features are rotated to the sample's principal
axes, along which they are nearly independent. A pilot fit is subtracted from y, so that the products are
those of a residual, as in a step of iterative refinement. The result is then checked, in case the sample was
unrepresentative. Well-conditioned, noisy data near the origin needs no preconditioner, and is read in place.
"""

from typing import Any

import numpy as np

from jaxreg.arrays import EPSILON, Floats
from jaxreg.core.gram_pass import Preconditioner, compute_gram
from jaxreg.core.summary import Summary, compute_r_factor

MAX_CONDITION = 3e3  # of the scaled products; R then keeps 12 digits in its smallest singular value
MAX_CANCELLATION = 1e4  # roundings of the residual's sum of squares that its error may reach
UNDERFLOW_THRESHOLD = 1e-250


def summarise_by_cholesky(
    X: Any, y: Any, sample: Floats, centre: Floats, sqrt_weights: Any = None
) -> Summary | None:
    """Return the summary of X and y, or `None` if Gram products would lose precision.

    `sample` is a subset of the rows of [X y], and `sqrt_weights` are the square roots of any sample weights.
    """
    centre = centre + (sample - centre).mean(axis=0)  # a constant column still shifts to exactly zero
    sample = sample - centre
    gram, is_varying = sample.T @ sample, sample[:, :-1].any(axis=0)
    if _is_out_of_range(gram, is_varying):
        return None
    try_in_place = is_varying.all() and _needs_no_preconditioner(gram, centre, len(sample))
    if try_in_place and (summary := _summarise_in_place(X, y, sqrt_weights)) is not None:
        return summary
    if (
        is_varying.sum() < 2
        or _compute_condition_number(_normalise_gram(gram[:-1, :-1], is_varying)[0]) < MAX_CONDITION / 3
    ):
        return _factorise_gram(
            X, y, Preconditioner(centre, _fit_pilot_weights(gram), None), is_varying, 0.0, sqrt_weights
        )

    # The columns are scaled equally before the rotation, so inverting it loses no precision.
    scales = np.sqrt(gram.diagonal()[:-1][is_varying] / len(sample))
    _, singular_values, principal_axes = np.linalg.svd(
        compute_r_factor(sample[:, :-1][:, is_varying] / scales)
    )
    rotation = np.eye(len(is_varying))
    inverse = np.eye(len(is_varying))
    block = np.ix_(is_varying, is_varying)
    rotation[block], inverse[block] = principal_axes.T / scales[:, None], principal_axes * scales
    # Along an axis in which the features are collinear, only the rotation's rounding error remains.
    noise_floor = is_varying * 8 * EPSILON * np.sqrt(len(is_varying))
    is_varying[is_varying] = singular_values > noise_floor[is_varying] * np.sqrt(len(sample))
    sample[:, :-1] = sample[:, :-1] @ rotation * is_varying
    summary = _factorise_gram(
        X,
        y,
        Preconditioner(centre, _fit_pilot_weights(sample.T @ sample), rotation),
        is_varying,
        noise_floor,
        sqrt_weights,
    )
    if summary is None:
        return None
    summary.R[:, 1:-1] = summary.R[:, 1:-1] @ inverse
    return summary._replace(R=compute_r_factor(summary.R))


def _factorise_centred(
    gram: Floats, centre: Floats, total_weight: float
) -> tuple[Floats, Floats, float] | None:
    """Factorise the Gram matrix of [X y] about its mean `centre`, if it is positive definite.

    Return the lower Cholesky factor for columns of unit norm, their norms, and the factor by which centring
    after the products are summed magnifies their rounding errors.
    """
    norms = np.sqrt(gram.diagonal())
    if not (np.isfinite(gram).all() and norms.min() ** 2 > UNDERFLOW_THRESHOLD):
        return None
    try:
        factor = np.linalg.cholesky(gram / norms / norms[:, None])
    except np.linalg.LinAlgError:
        return None
    return factor, norms, 1 + total_weight * float(np.square(centre / norms).max())


def _is_accurate(factor: Floats, feature_error: float, margin: float = 1) -> bool:
    """Whether the features and the residual keep their digits, at `feature_error` roundings in the former."""
    is_residual_accurate = margin * feature_error <= MAX_CANCELLATION * factor[-1, -1] ** 2
    return bool(margin * feature_error <= MAX_CONDITION and is_residual_accurate)


def _needs_no_preconditioner(sample_gram: Floats, centre: Floats, sample_size: int) -> bool:
    """Predict from the sample whether `_summarise_in_place` will succeed."""
    if (factorisation := _factorise_centred(sample_gram, centre, sample_size)) is None:
        return False
    factor, _, magnification = factorisation
    # The smallest pivot gives a lower bound on the condition number, with no further factorisation.
    return _is_accurate(factor, magnification / factor.diagonal()[:-1].min() ** 2, margin=8)


def _summarise_in_place(X: Any, y: Any, sqrt_weights: Any) -> Summary | None:
    """Return the summary from the products of the rows as they are, or `None` if that loses precision."""
    gram = compute_gram(X, y, None, sqrt_weights)
    total_weight, centre = gram[0, 0], gram[0, 1:] / gram[0, 0]
    centred = gram[1:, 1:] - np.outer(gram[0, 1:], centre)
    if (factorisation := _factorise_centred(centred, centre, total_weight)) is None:
        return None
    factor, norms, magnification = factorisation
    if not _is_accurate(
        factor, magnification * _compute_condition_number(_normalise_gram(centred[:-1, :-1], slice(None))[0])
    ):
        return None
    R = np.zeros_like(gram)
    R[0, 0], R[1:, 1:] = np.sqrt(total_weight), factor.T * norms
    return Summary(len(X), centre, R)


def _factorise_gram(
    X: Any,
    y: Any,
    preconditioner: Preconditioner,
    is_varying: Any,
    noise_floor: Floats | float,
    sqrt_weights: Any,
) -> Summary | None:
    """Return the summary in the rotated basis. A column whose RMS is within `noise_floor` is set to zero."""
    for _ in range(2):  # the second pass corrects a pilot fit from an unrepresentative sample
        gram = compute_gram(X, y, preconditioner, sqrt_weights)
        retained = np.append(True, is_varying | (gram.diagonal()[1:-1] > gram[0, 0] * noise_floor**2))
        if _is_out_of_range(gram, retained):
            return None
        scaled, norms = _normalise_gram(gram[:-1, :-1], retained)
        if (condition := _compute_condition_number(scaled)) > MAX_CONDITION:
            return None

        factor, retained = np.linalg.cholesky(scaled).T * norms, np.flatnonzero(retained)
        explained = np.linalg.solve(factor.T / norms[:, None], gram[retained, -1] / norms)
        unexplained = max(gram[-1, -1] - explained @ explained, 0.0)
        R = np.zeros_like(gram)
        R[np.ix_(retained, retained)] = factor
        R[retained, -1], R[-1, -1] = explained, np.sqrt(unexplained)
        R[:, -1] += R[:, 1:-1] @ preconditioner.pilot  # convert the residual column back to y
        # The error in `unexplained`, in units of EPSILON, relative to its value and to y's rounding error.
        error = condition * (explained @ explained)
        if error <= MAX_CANCELLATION * unexplained + EPSILON * (R[:, -1] @ R[:, -1]):
            return Summary(len(X), preconditioner.centre, R)
        correction = np.zeros(len(preconditioner.centre))
        correction[retained] = np.linalg.solve(factor, explained)
        centre = np.append(preconditioner.centre[:-1], preconditioner.centre[-1] + correction[0])
        preconditioner = Preconditioner(
            centre, preconditioner.pilot + correction[1:], preconditioner.rotation
        )
    return None


def _is_out_of_range(gram: Floats, retained: Any) -> bool:
    return not np.isfinite(gram).all() or bool((gram.diagonal()[:-1][retained] < UNDERFLOW_THRESHOLD).any())


def _normalise_gram(gram: Floats, retained: Any) -> tuple[Floats, Floats]:
    """Return the Gram matrix of the `retained` columns scaled to unit norm, and their original norms."""
    norms = np.sqrt(gram.diagonal()[retained])
    return gram[retained][:, retained] / norms / norms[:, None], norms


def _compute_condition_number(scaled: Floats) -> float:
    eigenvalues = np.linalg.eigvalsh(scaled)
    return float(eigenvalues[-1] / eigenvalues[0]) if eigenvalues[0] > 0 else np.inf


def _fit_pilot_weights(gram: Floats) -> Floats:
    """Return approximate regression weights. Any values give the correct summary; good ones need one pass."""
    norms = np.sqrt(gram.diagonal()[:-1]) + UNDERFLOW_THRESHOLD
    scaled = gram[:-1, :-1] / norms / norms[:, None] + 64 * EPSILON * np.eye(len(norms))
    return np.asarray(np.linalg.solve(scaled, gram[:-1, -1] / norms) / norms)
