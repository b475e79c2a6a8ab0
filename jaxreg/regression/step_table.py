"""The table of a run's steps as the course prints it: step, cost, gradient and parameters."""

from dataclasses import dataclass
from typing import Any

from jaxreg.arrays import Floats
from jaxreg.display import Result, Table, format_count, format_number
from jaxreg.errors import InputError
from jaxreg.regression.fit_result import Fit
from jaxreg.regression.history import History
from jaxreg.regression.trajectory import compute_scaled_gradient

MAX_TABLE_VALUES = 20_000  # steps x parameters in one table
MAX_INLINE_PARAMETERS = 2  # with more, each parameter has its own row, so that no number is truncated


@dataclass(frozen=True, repr=False, eq=False)
class StepTable(Result):
    """`theta` and `gradient` (points, p) are in the run's coordinates: standardised, if the run was."""

    fit: Fit
    history: History
    theta: Floats
    gradient: Floats

    def tables(self) -> list[Table]:
        fit, history = self.fit, self.history
        costs = {"cost": history.cost}
        if history.validation_cost is not None:
            costs["held-out cost"] = history.validation_cost
        row_prefixes = [
            (format_count(step), *(format_number(cost, 7) for cost in values))
            for step, *values in zip(history.steps, *costs.values(), strict=True)
        ]
        symbols = _get_parameter_symbols(fit)
        points = zip(row_prefixes, self.gradient, self.theta, strict=True)
        rows: list[tuple[str, ...]]
        if len(symbols) <= MAX_INLINE_PARAMETERS:
            columns = (*(f"∂J/∂{symbol}" for symbol in symbols), *symbols)
            rows = [
                (*prefix, *(format_number(v, 6) for v in (*gradient, *theta)))
                for prefix, gradient, theta in points
            ]
        else:
            columns, blank = ("parameter", "partial", "value"), ("",) * len(row_prefixes[0])
            rows = [
                (*(blank if j else prefix), name, format_number(gradient[j], 6), format_number(theta[j], 6))
                for prefix, gradient, theta in points
                for j, name in enumerate(fit.parameter_names)
            ]
        notes = ["Step 0 is the start. Each step's partials are taken at the parameters beside them."]
        if fit._runs.config.batched:
            notes.append("The cost and the partials are those of all the rows, not of one batch.")
        title = "Steps, on standardised features" if fit.standardized else "Steps"
        return [Table(title, ("step", *costs, *columns), rows, notes=notes)]

    def to_dict(self) -> dict[str, Any]:
        scaled = {"scaled_theta": self.theta, "scaled_gradient": self.gradient}
        return {"every": self.history.to_dict() | (scaled if self.fit.standardized else {})}


def make_step_table(fit: Fit, every: int) -> StepTable:
    """Return the table of step 0, each multiple of `every`, and the last step."""
    max_points = MAX_TABLE_VALUES // len(fit.theta)
    if fit.steps > every * max_points:
        raise InputError(
            f"This run has {format_count(fit.steps, 'step')}, too many to print one in every "
            f"{format_count(every)}. "
            f"Give --every {-(-fit.steps // max_points)} or more, or fewer --steps."
        )
    history, config = fit.at([*range(0, fit.steps, every), fit.steps]), fit._runs.config
    theta = config.least_squares.from_data_units(history.theta)
    return StepTable(fit, history, theta, compute_scaled_gradient(config, theta))


def _get_parameter_symbols(fit: Fit) -> list[str]:
    """Return the course's symbols for the parameters, in theta's order."""
    weights = ["w"] if len(fit.features) == 1 else [f"w{j + 1}" for j in range(len(fit.features))]
    return ["b", *weights] if fit.has_intercept else weights
