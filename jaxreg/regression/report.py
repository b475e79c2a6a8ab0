"""The whole course on one data set: formulas, sweep, fit, optimum and grid."""

from dataclasses import dataclass
from typing import Any

import jaxreg  # `plots` imports this module, so `jaxreg.plots` is resolved at call time
from jaxreg.data.dataset import Dataset
from jaxreg.derivations.verification import Verification
from jaxreg.derivations.verify import verify
from jaxreg.display import Table, format_count, format_number
from jaxreg.regression.fit import fit
from jaxreg.regression.fit_result import Fit
from jaxreg.regression.grid import Grid, cost_grid
from jaxreg.regression.model import Model
from jaxreg.regression.plottable import Plottable
from jaxreg.regression.solve import solve
from jaxreg.regression.sweep import Sweep, sweep
from jaxreg.writing import PathLike


@dataclass(frozen=True, repr=False, eq=False)
class Report(Plottable):
    """The results that `report` gathers for one data set.

    Attributes:
        data: The rows.
        verification: The course's formulas, checked against automatic differentiation.
        sweep: A run of gradient descent at each learning rate.
        fit: Gradient descent on standardised features, run until it converges.
        optimum: The exact least-squares solution.
        grid: The cost over one weight and the intercept, or over the weights if there is no intercept.
    """

    data: Dataset
    verification: Verification
    sweep: Sweep
    fit: Fit
    optimum: Model
    grid: Grid

    def make_comparison_table(self) -> Table:
        """Return a table that compares the fit, the exact optimum and the grid's minimum."""
        fit, grid = self.fit, self.grid
        points = zip(fit.parameter_names, fit.theta, self.optimum.theta, grid.lowest_theta, strict=True)
        entries = [*points, ("cost J", fit.cost, self.optimum.cost, grid.lowest_cost)]
        facts = {
            "descent": (
                f"{format_count(fit.steps, 'step')} at rate {format_number(fit.learning_rate, 6)}, "
                "standardised"
            ),
            "grid": f"{format_count(grid.cost.size, 'point')} along "
            + " and ".join(grid.parameter_names[index] for index in grid.along),
            "R²": format_number(fit.r_squared, 6),
            "device": str(fit.device),
        }
        columns = ("parameter", "gradient descent", "exact optimum", "grid's lowest")
        return Table(
            "Result",
            columns,
            [(name, *map(format_number, values)) for name, *values in entries],
            facts,
            fit.notes,
        )

    def context(self) -> list[Table]:
        return []  # the tables begin with the data

    def tables(self) -> list[Table]:
        return [
            *self.data.tables(),
            *self.verification.tables(),
            *self.sweep.tables(),
            self.make_comparison_table(),
        ]

    def to_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in ("data", "verification", "sweep", "fit", "optimum")}
        lowest = {name: getattr(self.grid, name) for name in ("along", "lowest_theta", "lowest_cost")}
        return parts | {"grid": lowest, "device": self.fit.device}

    def save(self, path: PathLike) -> None:
        """Write a self-contained interactive HTML file.

        Args:
            path: The output file. The data's source file is never replaced.
        """
        jaxreg.plots.write_page(self, path)


def report(
    data: Dataset,
    learning_rates: Any = None,
    steps: float = 1000,
    *,
    intercept: bool = True,
    standardize: bool = False,
    start: Any = None,
    momentum: float = 0.0,
    device: str | None = None,
) -> Report:
    """Check the textbook formulas, sweep the learning rates, and compare a fit with the optimum.

    The rates, steps, start, momentum and `standardize` apply to the sweep only. The fit standardises
    the features and chooses its own rate.

    Args:
        data: The rows, as a `Dataset`.
        learning_rates: The rates to sweep. By default, 18 around the critical rate.
        steps: The number of updates in each run of the sweep.
        intercept: `False` fits through the origin.
        standardize: Whether the sweep descends on standardised features.
        start: The sweep's initial theta, in the data's units. Zeros by default.
        momentum: The sweep's β, from 0 up to 1.
        device: "cpu" or "gpu". By default the CPU, since this work is small.
    """
    shared_options: dict[str, Any] = {"intercept": intercept, "device": device}
    runs = sweep(
        data, learning_rates, steps, standardize=standardize, start=start, momentum=momentum, **shared_options
    )
    return Report(
        data,
        verify(device=device),
        runs,
        fit(data, **shared_options),
        solve(data, **shared_options),
        cost_grid(data, **shared_options),
    )
