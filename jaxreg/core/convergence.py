"""The number of steps that a run needs to converge, from the eigenvalues of its step's Jacobian."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxreg.core.leap import BitLoop, DeltaMatrix, compute_step_deltas
from jaxreg.core.least_squares import Eigenbasis
from jaxreg.core.step import SgdSettings
from jaxreg.limits import MAX_STEPS

LOG_ZERO = -700.0  # finite substitute for log 0, so that multiplying by zero gives no NaN

# The search is over the ordinals of the integers that float64 can represent. Up to 2⁵³ an integer is its own
# ordinal. Above that every float is an integer, and consecutive floats have consecutive bit patterns.
MAX_EXACT_INTEGER = 2**53
ORDINAL_TO_BITS_OFFSET = int(np.float64(MAX_EXACT_INTEGER).view(np.int64)) - MAX_EXACT_INTEGER


def steps_to_ordinal(steps: float) -> int:
    """Return the index of `steps` among the non-negative integers that float64 can represent."""
    return (
        int(steps)
        if steps < MAX_EXACT_INTEGER
        else int(np.float64(steps).view(np.int64)) - ORDINAL_TO_BITS_OFFSET
    )


def _ordinals_to_steps(ordinals: Array) -> Array:
    ordinals = jnp.minimum(ordinals, np.uint64(steps_to_ordinal(MAX_STEPS)))
    large_steps = jax.lax.bitcast_convert_type(ordinals + np.uint64(ORDINAL_TO_BITS_OFFSET), jnp.float64)
    return jnp.where(ordinals < MAX_EXACT_INTEGER, ordinals.astype(jnp.float64), large_steps)


@jax.jit
def compute_steps_needed(
    runs: SgdSettings, bit_loop: BitLoop, start: Array, eigenbasis: Eigenbasis, atol: Array
) -> Array:
    """Return the first step from which each stable run stays within `atol`; with momentum, an upper bound.

    The result's ordinal is found by bitwise search. If it overflows `bit_loop`, it saturates at the largest
    value that fits.
    """
    deltas = compute_step_deltas(eigenbasis.singular_values, runs)
    offsets = jnp.matmul(eigenbasis.eigenvectors, start, precision="highest") - eigenbasis.minimizer
    errors = (eigenbasis.singular_values * offsets / atol)[:, None]
    envelope = _make_sgd_envelope(deltas[0][0]) if runs.momentum is None else _make_momentum_envelope(deltas)

    def is_unconverged(steps: Array) -> Array:
        remaining_errors = jnp.where(errors == 0, 0, errors * envelope(steps))
        # The margin far exceeds the error of any device's exp and log, so repeated squaring agrees.
        return ~(jnp.sum(remaining_errors**2, axis=0) <= 1 - 1e-11)

    def find_bits(bit_index: Array, ordinals: Array) -> Array:
        shift = jnp.asarray(bit_index, jnp.uint64)
        candidates = (
            ordinals + (jnp.arange(1, 2**bit_loop.bits_per_iteration, dtype=jnp.uint64) << shift)[:, None] - 1
        )
        return ordinals + (
            jax.vmap(is_unconverged)(_ordinals_to_steps(candidates)).sum(axis=0, dtype=jnp.uint64) << shift
        )

    step_counts = _ordinals_to_steps(bit_loop.run(find_bits, jnp.zeros(len(runs.rate), jnp.uint64)))
    return jnp.where(step_counts < MAX_STEPS, step_counts, jnp.inf)


def _make_sgd_envelope(delta: Array) -> Callable[[Array], Array]:
    """Return the error's magnitude as a function of the step count, if each step scales it by 1 + `delta`."""
    decay = jnp.maximum(jnp.log1p(jnp.maximum(delta, -2 - delta)), LOG_ZERO)
    return lambda steps: jnp.exp(steps * decay)


def _make_momentum_envelope(deltas: DeltaMatrix) -> Callable[[Array], Array]:
    """Return a decreasing bound on the oscillating error c₁μ₁ᵀ + c₂μ₂ᵀ, where μ = 1 + D's eigenvalues."""
    (a, b), (c, d) = deltas
    trace, determinant = a + d, a * d - b * c
    root_gap = jnp.sqrt(trace**2 - 4 * determinant + 0j)
    large_root = (trace - root_gap) / 2
    roots = jnp.stack([determinant / large_root, large_root])  # the small root, without cancellation
    decays = jnp.maximum(jnp.log1p(jnp.maximum(2 * roots.real + jnp.abs(roots) ** 2, -1)) / 2, LOG_ZERO)
    weights = jnp.abs(a - roots[::-1]) / jnp.abs(root_gap)

    # For a repeated root the weights diverge, and ρᵀ(1 + growth·T) is the tighter bound.
    decay = decays.max(axis=0)
    growth = jnp.abs(a - jnp.where(decays[0] >= decays[1], roots[0], roots[1])) * jnp.exp(-decay)
    peak = -1 / decay - 1 / growth

    def envelope(steps: Array) -> Array:
        clamped_steps = jnp.fmax(steps, peak)
        repeated_root_bound = jnp.exp(clamped_steps * decay + jnp.log1p(growth * clamped_steps))
        distinct_root_bound = weights[0] * jnp.exp(steps * decays[0]) + weights[1] * jnp.exp(
            steps * decays[1]
        )
        return jnp.fmin(distinct_root_bound, repeated_root_bound)

    return envelope
