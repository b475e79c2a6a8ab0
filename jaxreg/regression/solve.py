"""The exact optimum, and the choice of λ by held-out cost."""

from typing import Any

import numpy as np

from jaxreg.arrays import Floats, make_read_only
from jaxreg.core.devices import Devices, resolve_devices
from jaxreg.core.evaluate import evaluate_costs
from jaxreg.data.checks import validate_l2
from jaxreg.data.dataset import Dataset, require_dataset
from jaxreg.data.splits import Split, held_out_notes, splits
from jaxreg.errors import InputError
from jaxreg.regression.model import Model, compute_model_fields
from jaxreg.regression.optimum import compute_optimum, compute_ridge_optima, get_solver_data


def solve(
    data: Dataset,
    intercept: bool = True,
    *,
    l2: Any = 0.0,
    standardize: bool = False,
    validation: Any = None,
    folds: Any = None,
    seed: int = 0,
    device: str | None = None,
) -> Model:
    """Compute the parameters that minimise the cost, and return them as a `Model`.

    If the minimiser is not unique, it returns the one with minimum-norm weights in standardised units.

    With `validation` or `folds`, the model has the `l2` with the least held-out cost, and is fitted to all
    of `data`.

    >>> solve(Dataset([1, 2], [300, 500])).theta.round(9).tolist()
    [100.0, 200.0]
    >>> solve(Dataset([1, 2], [300, 500]), l2=0.5).theta.round(9).tolist()
    [250.0, 100.0]

    Args:
        data: The rows, as a `Dataset`.
        intercept: `False` fits through the origin.
        l2: λ, which adds λ/(2m) Σ θⱼ² over the weights to the cost. Several need `validation` or `folds`.
        standardize: Whether to penalise the standardised weights. Theta is still in the data's units.
        validation: Held-out rows, as a `Dataset` or a file; or the fraction of `data` to hold out.
        folds: A number of folds for cross-validation, or each row's fold as an array.
        seed: The random seed for the validation split or the folds.
        device: "cpu" or "gpu". By default the CPU, since this work is small.
    """
    require_dataset(data)
    devices, l2_values, intercept = resolve_devices(device), validate_l2(l2).ravel(), bool(intercept)
    if len(l2_values) > 1 and validation is None and folds is None:
        raise InputError("Choosing among several values of l2 needs validation or folds, such as folds=5.")
    best_l2 = float(l2_values[0])
    validation_fields: dict[str, Any] = {}
    if data_splits := splits(data, validation, folds, seed, len(l2_values)):
        training, held_out = np.mean(
            [
                _compute_split_costs(split, intercept, l2_values, standardize, devices)
                for split in data_splits
            ],
            0,
        )
        best_l2 = float(l2_values[held_out.argmin()])
        validation_fields = {
            "l2_tried": make_read_only(l2_values),
            "training_cost": make_read_only(training),
            "validation_cost": make_read_only(held_out),
        }
    point = compute_optimum(data, intercept, best_l2, standardize)
    fields = compute_model_fields(data, point, intercept, devices, best_l2, standardize) | validation_fields
    fields["notes"] += held_out_notes(split.held_out for split in data_splits)
    return Model(**fields)


def _compute_split_costs(
    split: Split, intercept: bool, l2: Floats, standardize: bool, devices: Devices
) -> Floats:
    """Return the unpenalised J, (2, k), on the training and the held-out rows at each λ's optimum."""
    solver_data = get_solver_data(split.training, intercept)
    theta = np.empty((len(l2), solver_data.least_squares(intercept).parameter_count))
    if l2.any():
        theta[l2 > 0] = compute_ridge_optima(split.training, intercept, l2[l2 > 0], standardize).solver_theta
    if not l2.all():
        theta[l2 == 0] = solver_data.least_squares(intercept).optimum
    return np.array(
        [
            evaluate_costs(theta, get_solver_data(data, intercept).least_squares(intercept).rows, devices)
            for data in split
        ]
    )
