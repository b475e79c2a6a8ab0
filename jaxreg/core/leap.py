"""T steps of `optax.sgd` in O(log T) work, by repeated squaring (`method="leap"`).

In the Hessian's eigenbasis, descent separates into one-parameter problems. In each, a step is a linear map A
of the state: the offset from the optimum and, with momentum, the velocity. Autodiff computes A as the
Jacobian of the real step, and repeated squaring raises it to the power T.

A is stored as D = A − I, because an entry of A such as 1 − 1e-20 would round to 1. The entries of D are
separate arrays, (eigenvectors, runs), so that XLA fuses all operations on them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxreg.core.cost import cost
from jaxreg.core.least_squares import Eigenbasis, SummaryRows
from jaxreg.core.step import RunState, SgdSettings, compute_update
from jaxreg.core.tuning import UNROLLED_BITS, Tuning

type DeltaMatrix = list[list[Any]]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class BitLoop:
    """A loop over an integer's bit indices, most significant first, `bits_per_iteration` at a time.

    It compiles once on a CPU, and never synchronises with the host on a GPU.
    """

    iteration_count: Any  # traced
    static_iteration_count: int | None = field(metadata={"static": True})
    bits_per_iteration: int = field(metadata={"static": True})

    @classmethod
    def from_bit_count(cls, bit_count: int, tuning: Tuning, bits_per_iteration: int = 1) -> BitLoop:
        static_count = (
            max(1, -(-bit_count // UNROLLED_BITS)) * UNROLLED_BITS // bits_per_iteration
            if tuning.static_loops
            else None
        )
        return cls(np.int64(-(-bit_count // bits_per_iteration)), static_count, bits_per_iteration)

    def run(self, body: Callable[[Any, Any], Any], carry: Any) -> Any:
        """Repeat `carry = body(bit_index, carry)`. A static-length loop may start in the leading zeros."""
        iteration_count = (
            self.iteration_count if self.static_iteration_count is None else self.static_iteration_count
        )
        unroll = None if self.static_iteration_count is None else UNROLLED_BITS // self.bits_per_iteration

        def iterate(index: Any, carry: Any) -> Any:
            return body((iteration_count - 1 - index) * self.bits_per_iteration, carry)

        return jax.lax.fori_loop(0, iteration_count, iterate, carry, unroll=unroll)


def compute_step_deltas(singular_values: Any, runs: SgdSettings) -> DeltaMatrix:
    """Return D = A − I, where A is the Jacobian of one `optax.sgd` step.

    Each entry has shape (len(singular_values), run_count).
    """

    def compute_delta(singular_value: Array, run: SgdSettings) -> DeltaMatrix:
        optimizer, zero = optax.sgd(run.rate, run.momentum), jnp.zeros(1, singular_value.dtype)
        zero_state, unravel = ravel_pytree((zero, optimizer.init(zero)))

        def compute_state_change(flat_state: Array) -> Array:
            offset, state = unravel(flat_state)
            row = singular_value[None, None]
            update, next_state = compute_update(
                optimizer, lambda z: cost(z, row, zero), RunState(offset, state)
            )
            return ravel_pytree((update, jax.tree.map(jnp.subtract, next_state, state)))[0]

        return [list(row) for row in jax.jacfwd(compute_state_change)(zero_state)]

    return jax.vmap(jax.vmap(compute_delta, (None, 0)), (0, None))(singular_values, runs)


def _compose_deltas(first: DeltaMatrix, second: DeltaMatrix) -> DeltaMatrix:
    """Return (I + first)(I + second) − I."""
    indices = range(len(first))
    return [
        [first[i][j] + second[i][j] + sum(first[i][k] * second[k][j] for k in indices) for j in indices]
        for i in indices
    ]


def _get_bit(value: Array, bit_index: Any) -> Array:
    """Return bit `bit_index` of the integral float `value`.

    The power of two is built from its bit pattern, because a GPU's `pow` is not exact.
    """
    scale = jax.lax.bitcast_convert_type((1023 - jnp.asarray(bit_index, jnp.int64)) << 52, jnp.float64)
    shifted = jnp.floor(value * scale)
    return shifted > 2 * jnp.floor(shifted / 2)


def _append_step(deltas: DeltaMatrix, step_deltas: DeltaMatrix, mask: Array) -> DeltaMatrix:
    """Compose `deltas` with one more step where `mask` is true."""
    result: DeltaMatrix = jax.tree.map(
        lambda new, old: jnp.where(mask, new, old), _compose_deltas(step_deltas, deltas), deltas
    )
    return result


def _apply_deltas(deltas: DeltaMatrix, state: list[Array]) -> list[Any]:
    """Return D @ state, with 0 × ∞ = 0, so that an unstable run that starts at the optimum stays there."""
    return [
        sum(jnp.where(value == 0, 0, entry * value) for entry, value in zip(row, state, strict=True))
        for row in deltas
    ]


@jax.jit
def run_by_repeated_squaring(
    runs: SgdSettings,
    steps: Array,
    bit_loop: BitLoop,
    start: Array,
    eigenbasis: Eigenbasis,
    rows: SummaryRows,
) -> tuple[Array, Array, Array]:
    """Return each run's theta (runs, p), cost and RMS distance from the optimum's predictions after `steps`.

    `steps` is a float array, so that it can exceed 2⁶³. `bit_loop` covers the bits of max(steps) / 2.
    """
    step_deltas = compute_step_deltas(eigenbasis.singular_values, runs)

    def square_and_multiply(bit_index: Array, deltas: DeltaMatrix) -> DeltaMatrix:
        return _append_step(_compose_deltas(deltas, deltas), step_deltas, _get_bit(steps, bit_index + 1))

    first_half = bit_loop.run(square_and_multiply, jax.tree.map(jnp.zeros_like, step_deltas))
    second_half = _append_step(first_half, step_deltas, _get_bit(steps, 0))

    def compute_offsets(theta: Array) -> Array:
        return jnp.matmul(eigenbasis.eigenvectors, theta, precision="highest") - eigenbasis.minimizer[:, None]

    def apply_update(theta: Array, update: Array) -> Array:
        return theta + jnp.matmul(eigenbasis.eigenvectors.T, update, precision="highest")

    # Apply the steps in two halves and recompute the offsets between them. As in the loop, later steps then
    # correct the rounding error of a large early update.
    offset = compute_offsets(start[:, None])
    first_update, *velocity = _apply_deltas(
        first_half, [offset, *[jnp.zeros_like(offset)] * (len(step_deltas) - 1)]
    )
    theta = apply_update(start[:, None], first_update)
    theta = apply_update(theta, _apply_deltas(second_half, [compute_offsets(theta), *velocity])[0])

    final_offset = (offset + first_update) + _apply_deltas(second_half, [offset + first_update, *velocity])[0]
    distance = jnp.linalg.norm(eigenbasis.singular_values[:, None] * final_offset, axis=0)
    return theta.T, jax.vmap(cost, (1, None, None))(theta, *rows), distance
