"""Any keyword of an optimizer as an axis, against plain optax loops."""

import csv
import pickle
from functools import partial

import jax
import numpy as np
import optax
import pytest

import jaxreg
from jaxreg import Dataset, fit, sweep
from tests.oracles import make_design_matrix, make_ill_conditioned_data, run_optax_loop

pytestmark = pytest.mark.usefixtures("default_device")

X, Y = make_ill_conditioned_data("plain", 3)
DATA, A = Dataset(X, Y), make_design_matrix(X)
RATES, GRID = [0.003, 0.01], {"weight_decay": [0, 0.01, 0.1], "b2": [0.9, 0.999]}


def sweep_adamw(steps=12, **options):
    return sweep(DATA, RATES, steps, optimizer=optax.adamw, hyperparameters=GRID, product=True, **options)


def test_product_has_an_axis_for_each_setting_and_matches_optax():
    runs = sweep_adamw(l2=[0, 5], batch_size=[8, None], seed=range(3))
    names = "learning_rate", "l2", "batch_size", "weight_decay", "b2", "seed"
    assert runs.cost.shape == (2, 2, 2, 3, 2, 3)
    assert runs.axis_names == tuple((name,) for name in names)
    for index in (0, 1, 0, 2, 0, 1), (1, 0, 0, 1, 1, 2), (1, 1, 1, 2, 1, 0):
        keywords = {name: values[index] for name, values in runs.hyperparameters.items()}
        assert keywords == {"weight_decay": GRID["weight_decay"][index[3]], "b2": GRID["b2"][index[4]]}
        optimizer = optax.adamw(RATES[index[0]], **keywords)
        expected = run_optax_loop(optimizer, A, Y, 12, [8, None][index[2]], index[5], l2=5 * index[1])
        np.testing.assert_allclose(runs.history.theta[index], expected, rtol=1e-9)
        np.testing.assert_allclose(runs.theta[index], expected[-1], rtol=1e-9)


def test_hyperparameters_broadcast_and_fit_takes_one_value():
    runs = sweep(DATA, RATES, 12, optimizer=optax.adam, hyperparameters={"b1": [0.5, 0.8]})
    assert runs.axis_names == (("learning_rate", "b1"),)
    run = fit(DATA, 0.01, 12, optimizer=optax.adam, hyperparameters={"b1": 0.8})
    np.testing.assert_allclose(run.theta, run_optax_loop(optax.adam(0.01, b1=0.8), A, Y, 12)[-1], rtol=1e-9)
    np.testing.assert_allclose(runs.theta[1], run.theta, rtol=1e-9)
    assert run.hyperparameters == {"b1": 0.8}
    assert sweep(DATA, steps=1, optimizer=optax.adam, hyperparameters={"b1": [0.5, 0.8]}).cost.shape == (
        2,
        16,
    )
    with pytest.raises(jaxreg.InputError, match="fit takes one b1"):
        fit(DATA, 0.01, 12, optimizer=optax.adam, hyperparameters={"b1": [0.5, 0.8]})


def test_new_values_and_history_compile_no_loop(caplog):
    def run_grid(scale):
        grid = {name: scale * np.array(values) for name, values in GRID.items()}
        rates = np.geomspace(0.001, 0.1, 8) * scale
        return sweep(DATA, rates, 12, optimizer=partial(optax.adamw), hyperparameters=grid, product=True)

    run_grid(1)
    with jax.log_compiles():
        runs = run_grid(0.9)
        if runs.device == "cpu":
            assert runs.history.cost.shape == (8, 3, 2, 13)
    assert "run_steps" not in caplog.text


def test_flags_and_sizes_are_compiled_for_each_value():
    def make_optimizer(rate, every=1, nesterov=False, b1=0.9):
        return optax.MultiSteps(optax.adam(rate, b1, nesterov=nesterov), int(every))

    grid = {"every": [1, 3], "nesterov": [False, True], "b1": [0.5, 0.9]}
    runs = sweep(DATA, 0.01, 12, optimizer=make_optimizer, hyperparameters=grid, product=True)
    assert runs._runs.config.optimizer.constant_names == ("every", "nesterov")
    for index in (0, 1, 0), (1, 0, 1):
        keywords = {
            name: values[position] for (name, values), position in zip(grid.items(), index, strict=True)
        }
        expected = run_optax_loop(make_optimizer(0.01, **keywords), A, Y, 12)[-1]
        np.testing.assert_allclose(runs.theta[index], expected, rtol=1e-9)


def test_an_integer_can_seed_the_optimizer():
    runs = sweep(DATA, 0.01, 12, optimizer=optax.noisy_sgd, hyperparameters={"key": [3, 4]})
    np.testing.assert_allclose(
        runs.theta[1], run_optax_loop(optax.noisy_sgd(0.01, key=4), A, Y, 12)[-1], rtol=1e-6
    )


def test_a_large_grid_prints_the_best_rate_for_each_combination():
    runs = sweep(
        DATA, np.geomspace(0.001, 1, 20), 12, optimizer=optax.adamw, hyperparameters=GRID, product=True
    )
    (table,) = runs.tables()
    costs = sorted(float(row[table.columns.index("cost")]) for row in table.rows)
    np.testing.assert_allclose(costs, np.sort(runs.cost.min(axis=0), axis=None))


def test_an_optimizers_own_momentum_is_the_momentum_column():
    runs = sweep(DATA, 0.01, 12, optimizer=optax.rmsprop, hyperparameters={"momentum": [0.1, 0.7]})
    assert list(runs.to_frame()["momentum"]) == [0.1, 0.7]
    expected = run_optax_loop(optax.rmsprop(0.01, momentum=0.7), A, Y, 12)[-1]
    np.testing.assert_allclose(runs.theta[1], expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("hyperparameters", "message"),
    [
        ({"weight_decy": 0.1}, "no hyperparameter 'weight_decy'. Did you mean 'weight_decay'"),
        ({"b1": "0.9"}, "'b1' must be finite numbers"),
        ({"b1": [0.9, None]}, "'b1' must be finite numbers"),
        ({"b1": [[0.9], [0.5, 0.1]]}, "'b1' must be finite numbers"),
        ({"b1": np.nan}, "'b1' must be finite numbers"),
        ({"mask": len}, "functools.partial"),
        ({"b1": []}, "'b1' is empty"),
        ({"mu_dtype": 0.5}, "with these values of mu_dtype"),
        ({"learning_rate": 0.1}, "its own argument"),
        ({"b1": [0.1, 0.2, 0.3]}, "product=True"),
        ({"b1": range(10**10)}, "limit"),
        ([("b1", 0.9)], "must be a dict"),
    ],
)
def test_invalid_hyperparameters(hyperparameters, message):
    with pytest.raises(jaxreg.InputError, match=message):
        sweep(DATA, RATES, 1, optimizer=optax.adamw, hyperparameters=hyperparameters)


def test_every_output_names_each_axis(cli, tmp_path):
    arguments = "sweep --optimizer adamw --rates 0.1,1,3 --steps 12 --hyperparameter weight_decay=0,0.1"
    arguments = [*arguments.split(), "--hyperparameter", "b2=0.5:0.9:4"]
    result = cli(*arguments, "--json", "--output", tmp_path / "runs.csv").json
    assert result["axis_names"] == [["weight_decay"], ["b2"], ["learning_rate"]]
    assert cli(*arguments, "--json", "--product").json["axis_names"][0] == ["learning_rate"]
    with (tmp_path / "runs.csv").open() as file:
        rows = list(csv.DictReader(file))
    for name in "weight_decay", "b2":
        assert [float(row[name]) for row in rows] == np.ravel(result["hyperparameters"][name]).tolist()
        assert f"best {name}" in cli(*arguments).out
    assert result["best_settings"]["weight_decay"] == 0
    assert cli("fit", *arguments[1:3], "--alpha", 1, "--steps", 1, "--hyperparameter", "b1=0.5").status == 0
    assert "NAME=VALUES" in cli("sweep", "--hyperparameter", "b1").err


def test_history_repeats_the_rounding_of_the_sweep(default_device):
    """Near the optimum, Adam amplifies a difference of one rounding until the paths are unrelated."""
    runs = sweep(DATA, np.geomspace(0.05, 1, 700), 1500, optimizer=optax.adam, standardize=True)
    few = runs.select([5, 650])
    np.testing.assert_allclose(few.history.theta[:, -1], few.theta, rtol=1e-13)


def test_a_later_history_uses_the_values_that_the_optimizer_read():
    decay = {"value": 0.5}
    runs = sweep(DATA, np.full(40, 0.01), 12, optimizer=lambda rate: optax.adam(rate, b1=decay["value"]))
    decay["value"] = 0.9
    np.testing.assert_allclose(runs.history.theta[0], run_optax_loop(optax.adam(0.01, 0.5), A, Y, 12), 1e-9)


def test_a_pickled_grid_has_the_same_history():
    runs = sweep_adamw(seed=range(3), batch_size=8)
    assert pickle.loads(pickle.dumps(runs)).history.cost.tolist() == runs.history.cost.tolist()
    assert pickle.loads(pickle.dumps(runs)).advice == sweep_adamw(seed=range(3), batch_size=8).advice


@pytest.mark.parametrize("kind", ["timestamps", "duplicates", "scales"])
def test_ill_conditioned_data_keeps_the_triangle(kind):
    X, y = make_ill_conditioned_data(kind, 0)
    run = fit(Dataset(X, y), 1e-9, 12, optimizer=optax.adam)
    expected = run_optax_loop(optax.adam(1e-9), make_design_matrix(X), y, 12)[-1]
    np.testing.assert_allclose(run.theta, expected, rtol=1e-9)
    (plan,) = run._runs.plans.values()
    assert plan.source.name == ("QUADRATIC" if kind == "scales" else "SUMMARY")


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": optax.adam},
        {"batch_size": 8, "l2": 3},
        {"loss": optax.huber_loss},
        {"cost": lambda theta, X, y: optax.log_cosh(X @ theta, y).mean()},
    ],
    ids=["optimizer", "batches", "loss", "cost"],
)
def test_float32_steps(options):
    single, double = (sweep(DATA, RATES, 12, dtype=dtype, **options) for dtype in (np.float32, "float64"))
    assert (single.dtype, single.theta.dtype, single.cost.dtype) == ("float32", np.float64, np.float64)
    assert (single.theta == single.theta.astype(np.float32)).all()
    np.testing.assert_allclose(single.theta, double.theta, rtol=1e-4)


def test_dtype_is_validated_and_the_leap_stays_float64():
    assert sweep(DATA, dtype="float32").dtype == "float64"
    for dtype in "float16", int, "single precision":
        with pytest.raises(jaxreg.InputError, match="float32 or float64"):
            sweep(DATA, dtype=dtype)
