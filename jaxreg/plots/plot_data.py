"""What the panels of one figure share. Each part is asked of jaxreg once, and only if a panel needs it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.data.dataset import Dataset
from jaxreg.data.powers import exponents
from jaxreg.errors import InputError
from jaxreg.plots.framing import framed_grid, is_surface, thinned
from jaxreg.plots.lettering import shortened
from jaxreg.plots.slices import SweepSlices
from jaxreg.plots.traces import DrawnRun, choose_drawn_settings, fit_trace, make_sweep_traces
from jaxreg.regression.fit import refit_at_rate
from jaxreg.regression.fit_result import Fit
from jaxreg.regression.grid import Grid, cost_grid
from jaxreg.regression.model import Model
from jaxreg.regression.report import Report
from jaxreg.regression.solve import solve
from jaxreg.regression.sweep import Sweep

Drawable = Model | Sweep | Grid | Report  # not a `type` alias, which `isinstance` rejects

CURVES = 6
SAMPLE = 2000  # rows
FEW_STEPS = 3  # a fit that converges in so few shows no descent by itself
SLOWER = 0.2  # the share of such a fit's rate at which a second run is drawn


class PlotData:
    """The parts of `result` that its panels draw. A sweep shows at most `curves` of its runs."""

    def __init__(self, result: Drawable, curves: int = CURVES) -> None:
        if not isinstance(result, Drawable):
            raise InputError(f"Expected a Model, Fit, Sweep, Grid or Report, not {type(result).__name__}.")
        if result.data is None:
            raise InputError(
                "A model loaded from a file holds no data to draw. Plot the result of solve or fit instead."
            )
        self.result, self._curves = result, curves
        self.data: Dataset = result.data
        self._source = result.sweep if isinstance(result, Report) else result
        if isinstance(result, Sweep) and np.ptp(result.l2):  # rates compare at one λ: the best run's
            l2 = result.l2.min() if result.best_run is None else result.l2[result.best_run]
            self._source = result.select(np.flatnonzero(result.l2 == l2))
        self.has_intercept = self._source.has_intercept
        # A result names its device in full, as "gpu (its model)"; a keyword takes the kind alone.
        self._device = str(self._source.device).split()[0]

    @property
    def has_own_cost(self) -> bool:
        """Whether the result descended a user's loss or cost, whose optimum is not that of least squares."""
        return isinstance(self._source, Fit | Sweep) and self._source.has_custom_cost

    @property
    def has_landscape(self) -> bool:
        """Whether the result's cost is the one that a grid shows: least squares with no penalty."""
        return isinstance(self._source, Grid) or not (self.has_own_cost or np.any(self._source.l2))

    @cached_property
    def optimum(self) -> Model:
        """The least-squares optimum, with the result's own penalty."""
        source, l2, standardize = self._source, 0.0, False
        if isinstance(source, Sweep):
            l2, standardize = source.l2.flat[0], source.standardized
        elif isinstance(source, Model):
            l2, standardize = source.l2, source.standardized_l2
        return solve(self.data, self.has_intercept, l2=l2, standardize=standardize, device=self._device)

    @property
    def model(self) -> Model:
        """The result's own model, or else the optimum. With a user's cost, it is the sweep's best run."""
        if isinstance(self.result, Model):
            return self.result
        if not self.has_own_cost:
            return self.optimum
        if self.sweep.best_model is None:
            raise InputError("Every run diverged or stalled, so there is no model to draw.")
        return self.sweep.best_model

    @property
    def sweep(self) -> Sweep:
        if not isinstance(self._source, Sweep):
            raise InputError("This panel compares learning rates. Draw it from a Sweep or a Report.")
        return self._source

    @cached_property
    def slices(self) -> SweepSlices:
        return SweepSlices(self.sweep, self.result if isinstance(self.result, Sweep) else self.sweep)

    @property
    def slice_notes(self) -> list[str]:
        """Which slice of a sweep the `traces` come from."""
        if not isinstance(self._source, Sweep):
            return []
        return self.slices.describe_slice(self.slices.line, self.slices.line_name)

    @property
    def descent(self) -> Fit | Sweep:
        if not isinstance(self._source, Fit | Sweep):
            raise InputError("This panel follows gradient descent. Draw it from a Fit, a Sweep or a Report.")
        return self._source

    @cached_property
    def sample(self) -> tuple[Floats, Floats]:
        return self.data.sample(SAMPLE)

    @cached_property
    def varying(self) -> list[int]:
        """The features worth an axis, by how far they move the best predictions, with categories last."""
        least_squares = self.data.least_squares(self.has_intercept)
        order = np.lexsort((-np.abs(self.optimum.weights * least_squares.std[:-1]), self.data.indicators))
        return [feature for feature in order.tolist() if not least_squares.constant[feature]] or [0]

    @cached_property
    def leading(self) -> list[int]:
        """The features in `varying` that are not a higher power of another feature."""
        linear = exponents(self.data.inputs) == 1
        return [feature for feature in self.varying if linear[feature]] or [0]

    @cached_property
    def traces(self) -> list[DrawnRun]:
        if isinstance(self._source, Sweep):
            return make_sweep_traces(self.slices, choose_drawn_settings(self.slices, self._curves))
        return [fit_trace(fit) for fit in (self._source, self.slower_fit) if isinstance(fit, Fit)]

    @cached_property
    def slower_fit(self) -> Fit | None:
        """The same fit at a smaller rate, if standardising let it converge too soon to show a descent."""
        fit = self._source
        if not (
            isinstance(fit, Fit) and fit.is_full_batch_sgd and fit.standardized and fit.status == "converged"
        ):
            return None
        return refit_at_rate(fit, SLOWER * fit.learning_rate) if 0 < fit.steps_needed <= FEW_STEPS else None

    @cached_property
    def paths(self) -> list[DrawnRun]:
        """The runs to draw on the bowl: the best, and one too gentle to zigzag. More would hide it."""
        if not self.traces:
            return []
        best = next((trace for trace in self.traces if trace.best), self.traces[0])
        return [best, *[trace for trace in self.traces if trace.rate <= best.rate / 2][-1:]]

    @cached_property
    def slice(self) -> tuple[int, ...]:
        """The positions in theta of w and b: a feature's weight, and the intercept if there is one."""
        return (self.varying[0] + 1, 0) if self.has_intercept else (self.varying[0],)

    @cached_property
    def grid(self) -> Grid:
        if isinstance(self.result, Grid):
            return thinned(self.result)
        if not self.has_landscape:
            raise InputError(
                "This panel shows the least-squares cost, and this result has a penalty or a cost of its "
                "own. Draw the panel 'cost', or draw cost_grid(data) by itself."
            )
        along = self.slice if self.has_intercept else tuple(self.varying[:2])
        return self.grid_along(along, self.paths)

    @cached_property
    def scaled_paths(self) -> list[DrawnRun]:
        """`paths` in the standardised parameters."""
        least_squares = self.data.least_squares(self.has_intercept, standardize=True)
        return [replace(path, theta=least_squares.from_data_units(path.theta)) for path in self.paths]

    @cached_property
    def scaled_grid(self) -> Grid:
        """`grid` in the standardised parameters."""
        return self.grid_along(self.grid.along, self.scaled_paths, standardize=True)

    @cached_property
    def parabola(self) -> Grid:
        """The grid if it has one axis, and otherwise the course's J(w) for lines through the origin."""
        if not is_surface(self.grid):
            return self.grid
        weights = [position - self.has_intercept for position in self.grid.along]
        feature = next(weight for weight in weights if weight >= 0)
        return thinned(cost_grid(self.data, along=feature, intercept=False, device=self._device))

    def least_cost(self, grid: Grid) -> float:
        return self.data.cost(grid.optimum, intercept=grid.has_intercept, device=self._device)

    def grid_along(
        self, along: tuple[int, ...], paths: Sequence[DrawnRun], standardize: bool = False
    ) -> Grid:
        """The grid over the parameters at the positions `along`, framed to hold `paths`."""
        natural = cost_grid(
            self.data, along=along, intercept=self.has_intercept, standardize=standardize, device=self._device
        )
        return thinned(framed_grid(natural, paths, self._device))


def parameter_label(grid: Grid, side: int, short: bool = False) -> str:
    """What the grid's first or second axis stands for. Two weights are told apart by number."""
    position = grid.along[side]
    if grid.has_intercept and position == 0:
        return "b" if short else "b, the intercept"
    numbered = len(grid.along) == 2 and not (grid.has_intercept and 0 in grid.along)
    letter = f"w{position + (not grid.has_intercept)}" if numbered else "w"
    name = grid.parameter_names[position]
    if grid.standardized:
        name = f"standardised {name}"
    return (
        f"{letter} for {shortened(name, 22)}" if short else f"{letter}, the weight of {shortened(name, 30)}"
    )
