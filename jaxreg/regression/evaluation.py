"""Evaluates the cost that a sweep descends, and its gradient in units that ignore the columns' scales."""

from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.core.devices import compute_block_size, map_over_runs
from jaxreg.core.evaluate import evaluate_costs
from jaxreg.core.objectives import DesignRows, compute_value_and_grad
from jaxreg.regression.config import DescentConfig
from jaxreg.regression.plan import count_runs_on_whole_rows, count_tile_rows


class Evaluation(NamedTuple):
    """The cost (points,), and the whitened gradient (points, k).

    In whitened coordinates, the distance between two thetas is the root mean square difference of their
    predictions. For the course's cost, the whitened gradient is the offset from the optimum.
    """

    cost: Floats
    gradient: Floats

    @property
    def gradient_norm(self) -> Floats:
        return compute_norms(self.gradient)


def compute_norms(vectors: Floats) -> Floats:
    """Return the Euclidean norm along the last axis. It overflows silently, as diverged runs do."""
    with np.errstate(all="ignore"):
        return np.asarray(np.sqrt(np.einsum("...i,...i->...", vectors, vectors)))


class CostEvaluator:
    """Evaluates the course's cost on the summary, or a user's on the rows, in float64."""

    def __init__(self, config: DescentConfig) -> None:
        self.config, self._rows = config, config.open_rows()

    def evaluate(self, theta: Floats, known_cost: Floats | None = None) -> Evaluation:
        """Evaluate at each theta (points, p). A NaN cost becomes infinite."""
        config = self.config
        if not config.cost.is_custom:
            cost = (
                evaluate_costs(theta, config.least_squares.rows, config.devices)
                if known_cost is None
                else known_cost
            )
            return Evaluation(np.fmin(cost, np.inf), self.compute_whitened_gradient(theta))
        singular_values, directions, _ = config.least_squares.eigenbasis
        cost, gradient = self.evaluate_on_rows(theta)
        with np.errstate(all="ignore"):
            projections = gradient @ directions.T
            whitened = projections / np.where(singular_values, singular_values, 1)
            if np.count_nonzero(singular_values) < theta.shape[1]:  # a penalty can slope where data is flat
                remainder = (gradient - projections @ directions) / (singular_values[0] or 1)
                whitened = np.column_stack([whitened, remainder])
        return Evaluation(np.fmin(cost, np.inf), whitened)

    def compute_whitened_gradient(self, theta: Floats) -> Floats:
        if self.config.cost.is_custom:
            return self.evaluate(theta).gradient
        singular_values, directions, minimizer = self.config.least_squares.eigenbasis
        with np.errstate(all="ignore"):
            offsets = directions @ theta.T
            offsets -= minimizer[:, None]
            offsets *= singular_values[:, None]
        return np.asarray(offsets.T)

    def evaluate_on_rows(self, theta: Floats) -> Any:
        """Return a user's cost (points,) and its gradient (points, p)."""
        config, devices = self.config, self.config.devices
        with devices.use_float64():
            if config.cost.cost is None:
                max_runs = devices.tuning.tile_runs * len(devices.devices)
                rows = self._rows.make_tiles(
                    count_tile_rows(config, compute_block_size(len(theta), max_runs, devices))
                )
            else:
                # The value needs as many temporaries again as the gradient alone.
                max_runs = count_runs_on_whole_rows(config, 2 * config.data.rows)
                rows = DesignRows(*self._rows.untiled)
        kernel = partial(compute_value_and_grad, config.cost, rows=rows, ridge=config.least_squares.ridge)
        return map_over_runs(kernel, (theta,), max_runs, devices, devices.thread_count)

    @cached_property
    def references(self) -> Evaluation:
        """The evaluations at the start, at zero, and at the least-squares optimum."""
        start, least_squares = self.config.start, self.config.least_squares
        theta = np.stack([start, np.zeros_like(start), least_squares.from_data_units(least_squares.optimum)])
        if self.config.cost.is_custom:
            return self.evaluate(theta)
        # These are only thresholds, which are not worth a compilation.
        gradient = self.compute_whitened_gradient(theta)
        return Evaluation(least_squares.minimum_cost + compute_norms(gradient) ** 2 / 2, gradient)

    def is_stationary(self, gradient: Floats) -> Any:
        """Whether each whitened gradient (points, k) is within the tolerance."""
        config = self.config
        if not config.cost.is_custom:
            return compute_norms(gradient) <= config.least_squares.compute_atol(config.tolerance)
        return compute_norms(gradient) <= config.tolerance * np.fmax.reduce(self.references.gradient_norm[:2])

    def whiten(self, changes: Floats) -> Floats:
        """Convert differences of theta (..., p) to whitened coordinates (..., k)."""
        singular_values, directions, _ = self.config.least_squares.eigenbasis
        return np.asarray(changes @ (directions.T * singular_values))

    def unwhiten(self, changes: Floats) -> Floats:
        """Invert `whiten`. Coordinates past the eigenbasis, which a user's cost can add, are ignored."""
        singular_values, directions, _ = self.config.least_squares.eigenbasis
        return np.asarray(
            changes[:, : len(directions)] / np.where(singular_values, singular_values, 1) @ directions
        )
