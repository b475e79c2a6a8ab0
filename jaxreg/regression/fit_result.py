"""The result of `fit`: a model and the descent run that produced it."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxreg.arrays import Floats, make_read_only
from jaxreg.data.dataset import Dataset
from jaxreg.data.splits import held_out_notes
from jaxreg.display import Table, format_count, format_number
from jaxreg.regression.advice import describe_stop
from jaxreg.regression.history import History
from jaxreg.regression.model import (
    REASON_CUSTOM_LOSS,
    REASON_UNCONVERGED,
    Model,
    compute_model_fields,
    format_held_out_facts,
    format_penalty_facts,
    format_theta_rows,
)
from jaxreg.regression.optimum import get_solver_data, make_coefficients
from jaxreg.regression.runs import Runs, format_engine, list_engine_notes
from jaxreg.regression.settings import get_column_name
from jaxreg.regression.status import STATUS_NAMES, Status
from jaxreg.regression.sweep_table import format_device_facts, format_setting
from jaxreg.regression.theory import format_critical_rate_facts, scale_critical_rate
from jaxreg.regression.trajectory import attach_gradient, compute_history_at
from jaxreg.writing import PathLike


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fit(Model):
    """A model and the descent run that produced it.

    `critical_rate` is `None` if it has no closed form; `critical_rates`, `dtype` and `engine` are as
    in `Sweep`. `method` is "leap",
    "summary" or "rows", or "solve" for a direct solution with no steps.
    """

    learning_rate: float
    momentum: float
    hyperparameters: dict[str, Any]
    steps: int
    status: str
    critical_rate: float | None
    critical_rates: dict[str, float] | None
    scaled_theta: Floats | None  # in standardised units, if the run used them
    method: str
    dtype: str
    engine: str
    _runs: Runs = field(compare=False)

    @cached_property
    def history(self) -> History:
        """Every step of a short run, or a subsample of a long one. `at` computes any other step."""
        return attach_gradient(self._runs.compute_history(()), [self._runs.config], self.l2)

    def at(self, steps: Any) -> History:
        """Return the cost, the parameters and the gradient after each number of updates in `steps`.

        >>> from jaxreg import fit
        >>> fit(Dataset([1, 2], [300, 500]), 0.01, 10_000).at([0, 1]).theta.round(6).tolist()
        [[0.0, 0.0], [4.0, 6.5]]

        Args:
            steps: An integer or a 1-D list of integers, in any order. Step 0 is the start. Beyond the
                fit's last step, the same run is continued.
        """
        return compute_history_at(self._runs, steps)

    @property
    def standardized(self) -> bool:
        """Whether the run descended on standardised features."""
        return self.scaled_theta is not None

    @property
    def feature_means(self) -> Floats | None:
        """The mean that standardisation subtracted from each feature, (n,). Zero without an intercept."""
        means = self._runs.config.least_squares.means[:-1]
        return (
            make_read_only(means if self.has_intercept else np.zeros_like(means))
            if self.standardized
            else None
        )

    @property
    def feature_deviations(self) -> Floats | None:
        """The divisor of each feature, (n,): its population standard deviation, or 1 if it is constant."""
        return make_read_only(self._runs.config.least_squares.scales) if self.standardized else None

    @property
    def is_full_batch_sgd(self) -> bool:
        """Whether this is full-batch `optax.sgd` on the course's cost."""
        return self._runs.config.is_full_batch_sgd

    @property
    def has_custom_cost(self) -> bool:
        """Whether the run minimised a user-supplied loss."""
        return self._runs.config.cost.is_custom

    @property
    def steps_needed(self) -> float:
        """The first step from which this run stays converged. It can exceed `steps`."""
        return float(self._runs.steps_needed[0])

    def tables(self) -> list[Table]:
        if self.method == "solve":
            return [self._make_table("Direct solution", {})]
        rate = format_number(self.learning_rate) + (
            "" if self.scaled_theta is None else ", on standardised features"
        )
        facts = {"learning rate": rate} | (
            {"momentum": format_number(self.momentum)} if self.momentum else {}
        )
        facts |= {
            get_column_name(name): format_setting(value) for name, value in self.hyperparameters.items()
        }
        facts |= {"steps": format_count(self.steps), "status": self.status}
        if self.status == "slow" and np.isfinite(self.steps_needed):
            facts["status"] += f": this rate needs {format_count(self.steps_needed, 'step')} to converge"
        if self.status == "slow":  # with another scale factor in the cost, this rate might diverge
            facts |= format_critical_rate_facts(self.critical_rate, self.critical_rates)
        table = self._make_table("Gradient descent", facts)
        return [self._add_scaling_columns(table)]

    def _add_scaling_columns(self, table: Table) -> Table:
        """Add the standardised parameters, and each feature's mean and standard deviation, to `table`."""
        if self.scaled_theta is None or self.feature_means is None or self.feature_deviations is None:
            return table
        pairs = zip(self.feature_means, self.feature_deviations, strict=True)
        scaling = [(format_number(mean, 6), format_number(deviation, 6)) for mean, deviation in pairs]
        if self.has_intercept:
            scaling.insert(0, ("", ""))
        entries = zip(table.rows, self.scaled_theta, scaling, strict=True)
        rows = [(*row, format_number(value, 12), *cells) for row, value, cells in entries]
        if not self.has_intercept:  # no mean is subtracted
            rows = [(*row[:-2], row[-1]) for row in rows]
        added_columns = (
            ("standardised", "mean", "deviation") if self.has_intercept else ("standardised", "deviation")
        )
        return replace(table, columns=(*table.columns, *added_columns), rows=rows)

    def _make_table(self, title: str, facts: dict[str, str]) -> Table:
        facts = (
            facts
            | format_penalty_facts(self)
            | {"cost": format_number(self.cost, 12)}
            | format_held_out_facts(self)
        )
        facts |= {"R²": format_number(self.r_squared, 6)} | format_device_facts(self)
        return Table(title, ("parameter", "theta"), format_theta_rows(self), facts, self.notes)

    def to_dict(self) -> dict[str, Any]:
        names = (
            "learning_rate momentum steps status steps_needed critical_rate critical_rates scaled_theta "
            "feature_means feature_deviations method hyperparameters dtype engine"
        )
        return super().to_dict() | {name: getattr(self, name) for name in names.split()}

    def as_model(self) -> Model:
        """Return the `Model` without the run and the data. A note is added if the run did not converge."""
        values = {field.name: getattr(self, field.name) for field in fields(Model) if field.name != "data"}
        if self.status != "converged":
            values["notes"] += (f"Descent had not converged after {format_count(self.steps, 'step')}.",)
        values["saved_uncertainty"] = self.uncertainty
        return Model(**values)

    def save(self, path: PathLike) -> None:
        """Write the model, without the run, as a JSON file that `load_model` reads.

        Args:
            path: A new file, or one that holds a model. No other file is replaced.
        """
        replace(self.as_model(), data=self.data).save(path)


def _is_near_optimum(data: Dataset, intercept: bool, rmse: float) -> bool:
    """Return whether `rmse` is well within a standard error of the optimum. A loose tolerance may not be."""
    least_squares = get_solver_data(data, intercept).least_squares(intercept)
    min_rmse = np.sqrt(2 * least_squares.minimum_cost)
    return bool(rmse <= min_rmse * (1 + max(0.01 / data.rows, 1e-12)) + least_squares.compute_atol(0))


def make_fit(runs: Runs) -> Fit:
    """Build the `Fit` of the first run in `runs`."""
    config, data, least_squares = runs.config, runs.config.data, runs.config.least_squares
    point = make_coefficients(data, least_squares.to_data_units(runs.theta[0]), least_squares.intercept)
    reason = "" if runs.status[0] == Status.CONVERGED else REASON_UNCONVERGED
    reason = REASON_CUSTOM_LOSS if config.cost.is_custom else reason
    # R² is always computed from the squared errors, even with a user-supplied loss.
    model_fields = compute_model_fields(
        data,
        point,
        least_squares.intercept,
        config.devices,
        least_squares.l2,
        least_squares.standardized_l2,
        reason,
    )
    if not model_fields["no_uncertainty"] and not _is_near_optimum(
        data, least_squares.intercept, model_fields["rmse"]
    ):
        model_fields["no_uncertainty"] = REASON_UNCONVERGED
    model_fields["cost"] = float(runs.cost[0])
    if config.cost.is_custom:
        model_fields["notes"] += (
            "The cost is the mean of the loss that was given, not of the squared errors.",
        )
    if runs.status[0] == Status.STOPPED:
        model_fields["notes"] += (describe_stop(runs, "Theta"),)
    model_fields["notes"] += list_engine_notes([runs])
    if config.held_out:
        model_fields["notes"] += held_out_notes(config.held_out)
        model_fields["l2_tried"] = make_read_only([least_squares.l2])
        model_fields["validation_cost"] = make_read_only(runs.validation_cost[:1])
        model_fields["training_cost"] = make_read_only([runs.compute_training_cost(0)])
    critical_rate = config.compute_critical_rate(float(runs.settings.momentum[0]))
    return Fit(
        **model_fields,
        learning_rate=float(runs.settings.learning_rates[0]),
        momentum=float(runs.settings.momentum[0]),
        hyperparameters={name: values[0].item() for name, values in runs.settings.hyperparameters.items()},
        steps=runs.steps,
        status=str(STATUS_NAMES[runs.status[0]]),
        critical_rate=critical_rate,
        critical_rates=scale_critical_rate(critical_rate, data.total_weight)
        if config.is_full_batch_sgd
        else None,
        scaled_theta=make_read_only(runs.theta[0]) if least_squares.standardize else None,
        method=config.method,
        dtype=config.step_dtype,
        engine=format_engine([runs]),
        _runs=runs,
    )
