"""A fitted linear model: its predictions, uncertainty, tables and JSON file."""

import json
import numbers
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxreg.arrays import Floats, make_read_only, to_finite_floats
from jaxreg.core.devices import Devices
from jaxreg.core.evaluate import compiled_penalty, evaluate_cost
from jaxreg.core.student import compute_critical_value, compute_p_value
from jaxreg.data.dataset import Dataset
from jaxreg.data.inputs import Input, categories, row_blocks, special_inputs
from jaxreg.data.matrices import feature_matrix
from jaxreg.data.powers import linear_inputs, powers, without_powers
from jaxreg.display import Table, format_count, format_number, to_jsonable
from jaxreg.errors import InputError
from jaxreg.regression.optimum import Coefficients, compute_sensitivities, get_solver_data
from jaxreg.regression.plottable import Plottable
from jaxreg.writing import PathLike, atomic_write, check_output, check_replaceable

REASON_PENALISED = "a penalty shrinks the weights, so the usual formulas do not hold"
REASON_UNCONVERGED = "descent has not reached the optimum"
REASON_CUSTOM_LOSS = "the usual formulas are for squared errors, and this fit has another loss"
REASON_NO_DEGREES_OF_FREEDOM = "there are no more rows than parameters, so none is left to measure the noise"
REASON_NOT_SAVED = "this model was saved without them"

MAX_DISPLAYED_L2_VALUES = 20

FORMAT = "jaxreg model"
FORMAT_VERSION = 2  # increment when a field changes meaning, and keep reading earlier versions
OPTIONAL_ARRAYS = ("l2_tried", "training_cost", "validation_cost", "centred_theta")
# The `Uncertainty` field for each key of the file's "uncertainty" object.
UNCERTAINTY_FIELDS = {"freedom": "degrees_of_freedom", "noise": "residual_standard_error"} | {
    key: key for key in ("total_weight", "standard_errors", "means", "factor")
}


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The sampling uncertainty of a least-squares fit, assuming independent, homoscedastic errors.

    The fitted value at x has the variance σ² / total_weight · (1 + |(x − means) factor|²), where σ is
    `residual_standard_error`. Without an intercept the 1 is absent and `means` is zero. With powers, x holds
    the centred powers.
    """

    degrees_of_freedom: int  # rows with a positive weight, minus the rank
    residual_standard_error: float  # the standard deviation of the error in a row of weight 1
    total_weight: float
    standard_errors: Floats  # (p,); NaN for a parameter that the data does not determine
    means: Floats  # (n,)
    factor: Floats | None  # (n, n); `None` unless every parameter is determined

    def compute_multiplier(self, level: Any) -> float:
        """Return the half-width of an interval at confidence `level`, in standard errors."""
        if not (isinstance(level, numbers.Real) and 0 < float(level) < 1):
            raise InputError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
        return compute_critical_value(float(level), self.degrees_of_freedom)

    def compute_prediction_std(self, X: Floats, intercept: bool, inverse_weights: Any) -> Floats:
        """Return the standard deviation of the prediction at each row of X, including observation noise.

        `inverse_weights` is the reciprocal of the new rows' weights, or 0 for the mean response.
        """
        if self.factor is None:
            raise InputError(
                "Prediction intervals are unavailable: the data does not determine every weight."
            )
        leverage = intercept + np.square((X - self.means) @ self.factor).sum(axis=1)
        return np.asarray(
            self.residual_standard_error * np.sqrt(leverage / self.total_weight + inverse_weights)
        )


def count_degrees_of_freedom(data: Dataset, intercept: bool) -> int:
    return (
        data.rows
        - data.summary.zero_weight_count
        - get_solver_data(data, intercept).least_squares(intercept).rank
    )


def estimate_uncertainty(data: Dataset, intercept: bool, cost: float) -> Uncertainty:
    """Return the uncertainty of the unpenalised optimum with `cost`. It requires a degree of freedom."""
    least_squares = get_solver_data(data, intercept).least_squares(intercept)
    degrees_of_freedom = count_degrees_of_freedom(data, intercept)
    errors = compute_sensitivities(data, intercept) * np.sqrt(2 * cost / degrees_of_freedom)
    is_full_rank = least_squares.rank == least_squares.parameter_count
    if not is_full_rank:
        is_unidentified = least_squares.collinear | (
            least_squares.constant if intercept else least_squares.rounding_error[:-1] == 0
        )
        # Each raw power's weight depends on all the centred powers of its column.
        if data.centred is not None:
            feature_counts = [len(column.features) for column in data.inputs]
            is_unidentified = np.logical_or.reduceat(
                is_unidentified, np.cumsum([0, *feature_counts[:-1]])
            ).repeat(feature_counts)
        errors[np.append(is_unidentified.any(), is_unidentified) if intercept else is_unidentified] = np.nan
    return Uncertainty(
        degrees_of_freedom,
        float(np.sqrt(2 * cost * data.total_weight / degrees_of_freedom)),
        float(data.total_weight),
        make_read_only(errors),
        make_read_only(least_squares.means[:-1] * intercept),
        make_read_only(least_squares.inverse_factor) if is_full_rank else None,
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Model(Plottable):
    """A fitted linear model. `theta` starts with the intercept, if there is one.

    `cost` includes any penalty, and `rmse` and R² do not. With held-out rows, `validation_cost` and
    `training_cost` hold J without the penalty for each of `l2_tried`. If the OLS formulas for standard errors
    do not apply, the standard errors and derived statistics are `None`, and `no_uncertainty` gives the
    reason.
    """

    theta: Floats
    features: tuple[str, ...]
    target: str
    rows: int
    cost: float
    r_squared: float
    rmse: float = np.nan
    adjusted_r_squared: float = np.nan
    l2: float = 0.0
    standardized_l2: bool = False  # whether the penalty is on the standardised weights
    l2_tried: Floats | None = None
    training_cost: Floats | None = None
    validation_cost: Floats | None = None
    saved_uncertainty: Uncertainty | None = None  # for a model without its data
    no_uncertainty: str = REASON_NOT_SAVED
    centred_theta: Floats | None = None  # the equivalent theta for powers of x − centre, used to predict
    constant: tuple[str, ...] = ()
    collinear: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    inputs: tuple[Input, ...] = ()  # empty if every feature is a numeric column
    device: str | None = None
    data: Dataset | None = None  # a model read from a file has none

    @property
    def has_intercept(self) -> bool:
        return len(self.theta) > len(self.features)

    @property
    def intercept(self) -> float:
        """θ₀, or b. It is 0 through the origin."""
        return float(self.theta[0]) if self.has_intercept else 0.0

    @property
    def weights(self) -> Floats:
        return self.theta[int(self.has_intercept) :]

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return ("intercept", *self.features) if self.has_intercept else self.features

    @property
    def columns(self) -> tuple[Input, ...]:
        """The columns that `predict` reads from a table."""
        return linear_inputs(self.inputs) or tuple(map(Input, self.features))

    @property
    def categories(self) -> dict[str, tuple[str, ...]]:
        """Each category's levels. The first is the baseline, and has no feature."""
        return categories(self.inputs)

    @cached_property
    def uncertainty(self) -> Uncertainty | None:
        if self.no_uncertainty:
            return None
        if self.data is None or self.saved_uncertainty is not None:
            return self.saved_uncertainty
        return estimate_uncertainty(self.data, self.has_intercept, self.rmse**2 / 2)

    @property
    def standard_errors(self) -> Floats | None:
        """Each parameter's standard error, (p,). NaN for a parameter that is not identifiable."""
        return None if self.uncertainty is None else self.uncertainty.standard_errors

    @property
    def t_values(self) -> Floats | None:
        with np.errstate(all="ignore"):  # a perfect fit
            return (
                None
                if self.uncertainty is None
                else make_read_only(self.theta / self.uncertainty.standard_errors)
            )

    @cached_property
    def p_values(self) -> Floats | None:
        """The p-value of the two-sided test that each parameter is zero, (p,)."""
        return (
            None
            if self.uncertainty is None
            else make_read_only(compute_p_value(self.t_values, self.uncertainty.degrees_of_freedom))
        )

    def confidence_intervals(self, level: float = 0.95) -> Floats:
        """Return each parameter's lower and upper bound, (p, 2). Raise `InputError` if there are none.

        Args:
            level: The confidence level, between 0 and 1.
        """
        uncertainty = self._require_uncertainty()
        return self.theta[:, None] + np.outer(
            uncertainty.standard_errors * uncertainty.compute_multiplier(level), [-1, 1]
        )

    def _require_uncertainty(self) -> Uncertainty:
        if self.uncertainty is None:
            raise InputError(f"Intervals are unavailable: {self.no_uncertainty}.")
        return self.uncertainty

    def validation_curve(self) -> Floats:
        """Return rows (3, k): each λ in ascending order, and its unpenalised training and held-out cost."""
        if self.l2_tried is None:
            raise InputError("This model has no held-out cost. Fit it with validation or folds.")
        return np.array([self.l2_tried, self.training_cost, self.validation_cost])[:, self.l2_tried.argsort()]

    def predict(self, X: Any) -> Floats:
        """Return one prediction per row of X, (m,). An unseen category level raises `InputError`.

        Args:
            X: A table or a dict, whose columns are matched by name; an array of numbers, with a column for
                each feature; or rows of cells such as `[1650, "yes"]`, with one for each column. The
                model makes any powers itself.
        """
        X = self._read_linear_features(X)
        predictions = np.empty(len(X))
        for rows, _, fitted in self._iter_prediction_blocks(X):
            predictions[rows] = fitted
        return predictions

    def predict_interval(
        self, X: Any, level: float = 0.95, *, mean: bool = False, sample_weight: Any = 1.0
    ) -> Floats:
        """Return the lower and upper bound, (m, 2), of the prediction interval for each row of X.

        Args:
            X: As for `predict`.
            level: The coverage probability, between 0 and 1.
            mean: `True` gives the confidence interval of the mean response, without observation noise.
            sample_weight: The new rows' weights, a scalar or (m,). A row's variance is inversely
                proportional to its weight.
        """
        uncertainty = self._require_uncertainty()
        multiplier, X = uncertainty.compute_multiplier(level), self._read_linear_features(X)
        weights = to_finite_floats(sample_weight, "sample_weight")
        if weights.shape not in ((), (len(X),)) or (weights <= 0).any():
            raise InputError("sample_weight must be positive, and a scalar or one value per row of X.")
        inverse_weights, bounds = np.broadcast_to(0.0 if mean else 1 / weights, len(X)), np.empty((len(X), 2))
        for rows, features, fitted in self._iter_prediction_blocks(X):
            half_width = multiplier * uncertainty.compute_prediction_std(
                features, self.has_intercept, inverse_weights[rows]
            )
            bounds[rows, 0], bounds[rows, 1] = fitted - half_width, fitted + half_width
        return bounds

    @property
    def _has_powers(self) -> bool:
        return any(column.degree > 1 for column in self.inputs)

    def _read_linear_features(self, X: Any) -> Floats:
        if self._has_powers and isinstance(X, np.ndarray) and X.shape[1:] == (len(self.features),):
            return without_powers(self.inputs, feature_matrix(X, list(map(Input, self.features))))
        return feature_matrix(X, self.columns)

    def _iter_prediction_blocks(self, X: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """Yield predictions one block of rows at a time, so that a float32 X is never fully copied to
        float64.
        """
        theta = Coefficients(self.theta, self.centred_theta).solver_theta
        centred = self.centred_theta is not None
        intercept = theta[0] if self.has_intercept else 0.0
        for rows in row_blocks(len(X), len(self.features)):
            features = powers(self.inputs, centred, X[rows]) if self._has_powers else X[rows]
            yield rows, features, features @ theta[int(self.has_intercept) :] + intercept

    def save(self, path: PathLike) -> None:
        """Write a JSON file from which `load_model` restores the model bit for bit.

        Args:
            path: A new file, or one that holds a model. No other file is replaced.
        """
        save_model(self, path)

    def tables(self) -> list[Table]:
        return make_model_tables(self)

    def to_dict(self) -> dict[str, Any]:
        names = (
            "theta intercept weights features target rows cost r_squared adjusted_r_squared rmse constant "
            "collinear notes device categories l2 standardized_l2 l2_tried training_cost validation_cost "
            "standard_errors t_values p_values"
        )
        uncertainty = self.uncertainty
        return {name: getattr(self, name) for name in names.split()} | {
            "confidence_intervals": uncertainty and self.confidence_intervals(),
            "degrees_of_freedom": uncertainty and uncertainty.degrees_of_freedom,
            "residual_standard_error": uncertainty and uncertainty.residual_standard_error,
            "no_uncertainty": self.no_uncertainty or None,
        }


def compute_model_fields(
    data: Dataset,
    point: Coefficients,
    intercept: bool,
    devices: Devices,
    l2: float = 0.0,
    standardized_l2: bool = False,
    no_uncertainty: str = "",
) -> dict[str, Any]:
    """Return the fields of the `Model` at `point`. A non-empty `no_uncertainty` disables standard errors."""
    least_squares = get_solver_data(data, intercept).least_squares(intercept)
    cost = min(
        np.inf, float(evaluate_cost(point.solver_theta, least_squares.rows, devices.kind))
    )  # unpenalised; NaN is infinite
    penalty = 0.0
    if l2:
        ridge = data.least_squares(intercept).with_l2(l2, standardized_l2).ridge
        with devices.use_float64():
            penalty = float(compiled_penalty(ridge, point.theta))
    degrees_of_freedom = count_degrees_of_freedom(data, intercept)
    no_uncertainty = (
        REASON_PENALISED
        if l2
        else no_uncertainty or ("" if degrees_of_freedom > 0 else REASON_NO_DEGREES_OF_FREEDOM)
    )
    constant = tuple(data.features[j] for j in least_squares.constant.nonzero()[0])
    collinear = tuple(data.features[j] for j in least_squares.collinear.nonzero()[0])
    notes = []
    if constant and intercept:
        notes.append(f"Constant, so no different from the intercept: {', '.join(constant)}.")
    if collinear and not l2:
        notes.append(f"Collinear, so other weights would predict the same: {', '.join(collinear)}.")
    # Through the origin the baseline is zero, not the mean, as in R and NIST's certified values.
    baseline = float(least_squares.std[-1] ** 2 + (0 if intercept else least_squares.means[-1] ** 2))
    if baseline > least_squares.rounding_error[-1] ** 2:
        r_squared = 1 - 2 * cost / baseline
    else:  # y is constant, so R² is 1 for an exact fit and 0 otherwise
        r_squared = float(2 * cost <= least_squares.compute_atol(0) ** 2)
    return {
        "theta": make_read_only(point.theta),
        "centred_theta": None if point.centred is None else make_read_only(point.centred),
        "features": data.features,
        "inputs": special_inputs(data.inputs),
        "target": data.target,
        "rows": data.rows,
        "cost": cost + penalty,
        "rmse": (2 * cost) ** 0.5,
        "adjusted_r_squared": (
            1 - (1 - r_squared) * (degrees_of_freedom + least_squares.rank - intercept) / degrees_of_freedom
            if degrees_of_freedom > 0 and not l2
            else np.nan
        ),
        "l2": l2,
        "standardized_l2": bool(l2 and standardized_l2),
        "no_uncertainty": no_uncertainty,
        "r_squared": r_squared,
        "constant": constant,
        "collinear": collinear,
        "notes": tuple(notes),
        "device": devices.name,
        "data": data,
    }


def make_model_tables(model: Model) -> list[Table]:
    """Return the tables for `model`: its parameters, and the held-out costs if several λ were compared."""
    uncertainty, notes = model.uncertainty, list(model.notes)
    facts = {
        **format_penalty_facts(model),
        "cost": format_number(model.cost, 12),
        **format_held_out_facts(model),
        "RMSE": format_number(model.rmse, 6),
        "R²": format_number(model.r_squared, 6),
    }
    if np.isfinite(model.adjusted_r_squared):
        facts["adjusted R²"] = format_number(model.adjusted_r_squared, 6)
    columns: tuple[str, ...] = ("parameter", "theta")
    if uncertainty is None:
        rows = format_theta_rows(model, 6 if model.l2 else 12)
        notes.append(f"No standard errors: {model.no_uncertainty}.")
    else:
        columns += ("std error", "t", "p", "95% from", "to")
        assert model.t_values is not None and model.p_values is not None
        arrays = model.theta, uncertainty.standard_errors, model.t_values, model.p_values
        entries = zip(model.parameter_names, *arrays, model.confidence_intervals(), strict=True)
        rows = [_format_parameter_row(*entry) for entry in entries]
        facts["residual std error"] = (
            f"{format_number(uncertainty.residual_standard_error, 6)}, on "
            f"{format_count(uncertainty.degrees_of_freedom, 'degree')} of freedom"
        )
        if uncertainty.factor is None:
            notes.append("A parameter that the data does not determine has no standard error.")
    if model.device:
        facts["device"] = model.device
    table = Table("Ridge regression" if model.l2 else "Least squares", columns, rows, facts, notes)
    has_l2_search = model.l2_tried is not None and len(model.l2_tried) > 1
    return [_make_l2_table(model), table] if has_l2_search else [table]


def format_theta_rows(model: Model, digits: int = 12) -> list[tuple[str, ...]]:
    return [
        (name, format_number(value, digits))
        for name, value in zip(model.parameter_names, model.theta, strict=True)
    ]


def format_penalty_facts(model: Model) -> dict[str, str]:
    suffix = ", on the standardised weights" if model.standardized_l2 else ""
    return {"l2": format_number(model.l2, 6) + suffix} if model.l2 else {}


def format_held_out_facts(model: Model) -> dict[str, str]:
    return (
        {}
        if model.validation_cost is None
        else {"held-out cost": format_number(model.validation_cost.min(), 6)}
    )


def _format_parameter_row(
    name: str, theta: float, error: float, t: float, p: float, bounds: Any
) -> tuple[str, ...]:
    if np.isnan(error):
        return name, format_number(theta, 6), *[""] * 5
    # Enough digits to resolve the standard error.
    digits = int(np.clip(np.log10(max(abs(t), 1)) + 3, 6, 12)) if np.isfinite(t) else 12
    test_cells = ("", "") if np.isnan(t) else (format_number(t, 4), format_number(p, 3))
    return (
        name,
        format_number(theta, digits),
        format_number(error, 4),
        *test_cells,
        *(format_number(bound, digits) for bound in bounds),
    )


def _make_l2_table(model: Model) -> Table:
    l2, training, held_out = model.validation_curve()
    best_index = int(np.flatnonzero(l2 == model.l2)[0])
    displayed_indices = np.union1d(
        np.linspace(0, len(l2) - 1, min(len(l2), MAX_DISPLAYED_L2_VALUES)).round().astype(int), [best_index]
    )
    rows = [
        (
            *(format_number(values[k], 6) for values in (l2, training, held_out)),
            "best" if k == best_index else "",
        )
        for k in displayed_indices
    ]
    notes = [f"{len(rows)} of the {format_count(len(l2))} values are shown."] if len(rows) < len(l2) else []
    if model.l2 == l2[-1] > l2[0]:
        notes.append("The largest l2 did best, so try larger ones too.")
    return Table("Choice of l2", ("l2", "training cost", "held-out cost", ""), rows, notes=notes)


def save_model(model: Model, path: PathLike) -> None:
    """Write `model` to `path` atomically. An existing file is replaced only if it is a saved model.

    Python writes each float with the fewest digits that round-trip exactly.
    """
    if not np.isfinite(model.theta).all():
        raise InputError("Cannot save the model: theta overflowed. Use a smaller learning_rate.")
    fields = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "target": model.target,
        "inputs": [
            {key: value for key, value in asdict(column).items() if value and (key, value) != ("degree", 1)}
            for column in model.inputs or model.columns
        ],
        "features": model.features,
        "intercept": model.intercept if model.has_intercept else None,
        "weights": model.weights,
        **{
            name: getattr(model, name)
            for name in ("rows", "cost", "r_squared", "constant", "collinear", "notes")
        },
        **{
            name: getattr(model, name)
            for name in ("rmse", "adjusted_r_squared", "l2", "standardized_l2", *OPTIONAL_ARRAYS)
        },
        "no_uncertainty": model.no_uncertainty,
        "uncertainty": model.uncertainty
        and {key: getattr(model.uncertainty, name) for key, name in UNCERTAINTY_FIELDS.items()},
    }
    text = json.dumps(to_jsonable(fields), indent=2, ensure_ascii=False, allow_nan=False)
    check_output(path, [model.data.origin.path if model.data else None])
    check_replaceable(path, "model")
    with atomic_write(path) as file:
        file.write(f"{text}\n".encode(errors="backslashreplace"))
