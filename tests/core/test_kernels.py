"""The GPU kernels against a plain optax loop: in interpret mode on a CPU, and on a GPU if there is one."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.experimental.pallas import mosaic_gpu as plgpu

from jaxreg import Dataset, fit, sweep
from jaxreg.core import gram_pass, kernels, scalarize, tuning
from jaxreg.core.devices import Devices
from jaxreg.regression import kernel_check
from tests.oracles import make_design_matrix, make_ill_conditioned_data, run_optax_loop

X, Y = make_ill_conditioned_data("plain", 1, m=300)
X = X[:, :1]
DATA, A, RATES = Dataset(X, Y), make_design_matrix(X), [0.003, 0.01]


@pytest.fixture
def interpreter(monkeypatch):
    """Makes the CPU take a GPU's path, with its kernels interpreted."""
    monkeypatch.setitem(tuning.TUNINGS, "cpu", tuning.GPU)
    monkeypatch.setattr(Devices, "kernel_fallback_reason", "")
    monkeypatch.setattr(Devices, "thread_count", 1)  # interpret mode is set for one thread
    monkeypatch.setattr(kernels, "MIN_RANGE_ROWS", 160)
    monkeypatch.setattr(kernel_check, "_completed_checks", {})
    jax.config.update("jax_enable_x64", True)  # the interpreter's callbacks can run on another thread
    with plgpu.force_gpu_interpret_mode():
        yield "cpu"
    jax.config.update("jax_enable_x64", False)


@pytest.fixture(params=["interpret", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return "gpu" if request.param == "gpu" else request.getfixturevalue("interpreter")


def test_hyperparameter_grid_and_history(device):
    grid = {"weight_decay": [0.0, 0.3], "b1": [0.0, 0.9]}
    runs = sweep(DATA, RATES, 5, optimizer=optax.adamw, hyperparameters=grid, product=True, device=device)
    assert runs.engine == "pallas"
    for index in (0, 1, 0), (1, 1, 1):
        optimizer = optax.adamw(RATES[index[0]], weight_decay=0.3, b1=grid["b1"][index[2]])
        expected = run_optax_loop(optimizer, A, Y, 5)
        np.testing.assert_allclose(runs.theta[index], expected[-1], rtol=1e-10)
        np.testing.assert_allclose(runs.history.theta[index], expected, rtol=1e-10)
        np.testing.assert_allclose(runs.history.cost[index], ((expected @ A.T - Y) ** 2).mean(axis=1) / 2)


@pytest.mark.parametrize("loss", [None, optax.huber_loss])
def test_mini_batches_with_seeds_and_penalty(device, loss):
    runs = sweep(DATA, RATES, 4, batch_size=2, seed=[[3], [7]], momentum=0.5, l2=90, loss=loss, device=device)
    assert runs.engine == "pallas"
    for row, seed in enumerate([3, 7]):
        expected = run_optax_loop(optax.sgd(0.01, 0.5), A, Y, 4, 2, seed, loss or optax.l2_loss, l2=90)
        np.testing.assert_allclose(runs.theta[row, 1], expected[-1], rtol=1e-10)


def test_float32(device):
    runs = sweep(DATA, RATES, 3, optimizer=optax.adam, dtype="float32", device=device)
    assert (runs.engine, runs.dtype) == ("pallas", "float32")
    assert (runs.theta == runs.theta.astype(np.float32)).all()
    np.testing.assert_allclose(runs.theta[1], run_optax_loop(optax.adam(0.01), A, Y, 3)[-1], rtol=1e-4)


def test_loss_on_all_rows(device, monkeypatch):
    monkeypatch.setattr("jaxreg.regression.plan.MAX_KERNEL_ROWS", 4)
    monkeypatch.setattr(kernels, "MIN_RANGE_ROWS", 3)  # the last range is shorter
    runs = sweep(Dataset(X[:7], Y[:7]), RATES, 2, loss=optax.log_cosh, device=device)
    assert runs.engine == "pallas"
    expected = run_optax_loop(optax.sgd(0.01), A[:7], Y[:7], 2, loss=optax.log_cosh)
    np.testing.assert_allclose(runs.history.theta[1], expected, rtol=1e-10)
    assert runs.cost[1] == pytest.approx(np.log(np.cosh(A[:7] @ expected[-1] - Y[:7])).mean())


def test_norm_is_taken_within_each_run(device):
    runs = sweep(DATA, RATES, 3, optimizer=optax.lamb, device=device)
    assert runs.engine == "pallas"
    np.testing.assert_allclose(runs.theta[0], run_optax_loop(optax.lamb(0.003), A, Y, 3)[-1], rtol=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": optax.lbfgs},
        {"optimizer": partial(optax.noisy_sgd, key=0)},
        {"cost": lambda theta, X, y: jnp.linalg.norm(X @ theta - y)},
    ],
    ids=["line search", "random bits", "cost"],
)
def test_unsupported_work_uses_xla_without_warning(device, options):
    runs = sweep(DATA, RATES, 2, device=device, **options)
    assert runs.engine == "xla"
    assert device == "cpu" or "XLA loop" in runs.notes[0]


def test_each_of_two_devices_launches_its_own_kernel():
    program = """
from tests.core.test_kernels import *
tuning.TUNINGS["cpu"], Devices.kernel_fallback_reason = tuning.GPU, ""
with plgpu.force_gpu_interpret_mode():
    runs = sweep(DATA, np.linspace(0.001, 0.01, 200), 2, batch_size=2)
assert (runs.engine, runs.device) == ("pallas", "cpu (2 x cpu)")
np.testing.assert_allclose(runs.theta[-1], run_optax_loop(optax.sgd(0.01), A, Y, 2, 2)[-1])
"""
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_ENABLE_X64": "1", "JAX_PLATFORMS": "cpu"}
    subprocess.run(
        [sys.executable, "-c", program], env=environment, cwd=Path(__file__).parents[2], check=True
    )


def test_many_parameters_use_xla(device):
    wide = Dataset(np.random.default_rng(0).normal(size=(300, tuning.MAX_KERNEL_PARAMETERS)), Y)
    assert sweep(wide, RATES, 2, optimizer=optax.adam, device=device).engine == "xla"


@pytest.mark.parametrize("fault", ["wrong values", "lost state", "exception"])
def test_faulty_kernel_falls_back_with_warning(interpreter, monkeypatch, fault):
    real = kernels.run_persistent_loop

    def run_faulty(*arguments):
        if fault == "exception":
            raise NotImplementedError("no lowering")
        runs, snapshots = real(*arguments)
        return (arguments[3], snapshots) if fault == "lost state" else (runs, snapshots * (1 + 1e-7))

    monkeypatch.setattr(kernels, "run_persistent_loop", run_faulty)
    # An optimizer of its own, so that no other test reuses this compilation.
    optimizer = partial(optax.sgd, momentum=len(fault) / 100)
    with pytest.warns(RuntimeWarning, match="no lowering" if fault == "exception" else "differ from"):
        run = fit(DATA, 0.01, 5, optimizer=optimizer, device=interpreter)
    assert run.engine == "xla"
    np.testing.assert_allclose(run.theta, run_optax_loop(optimizer(0.01), A, Y, 5)[-1], rtol=1e-10)


def test_faulty_operation_is_found_before_a_late_step_uses_it(interpreter, monkeypatch):
    monkeypatch.setitem(scalarize._OPERATIONS, "cos", (np.cos, jax.lax.sin))
    monkeypatch.setattr(
        kernel_check, "_has_correct_operations", kernel_check._has_correct_operations.__wrapped__
    )

    def make_optimizer(rate):
        return optax.sgd(optax.warmup_cosine_decay_schedule(0.001, rate, 10, 20))

    with pytest.warns(RuntimeWarning, match="arithmetic differs"):
        run = fit(DATA, 0.05, 20, optimizer=make_optimizer, device=interpreter)
    np.testing.assert_allclose(run.theta, run_optax_loop(make_optimizer(0.05), A, Y, 20)[-1], rtol=1e-6)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_gram_matrix(device, is_weighted, monkeypatch):
    monkeypatch.setattr(gram_pass, "MIN_KERNEL_VALUES", 0)
    monkeypatch.setattr(gram_pass, "_is_kernel_correct", {})
    if device == "cpu":
        monkeypatch.setattr(kernels, "VALUES_IN_FLIGHT", 1000)  # two blocks, with unequal numbers of rows
    generator, m = np.random.default_rng(0), 400 if device == "cpu" else 1_000_003
    X, y, scales = generator.normal(size=(m, 2)), generator.normal(size=m), generator.uniform(size=m)
    rows, preconditioner = np.column_stack([np.ones(m), X, y]), None
    if is_weighted:
        preconditioner = gram_pass.Preconditioner(np.array([1.0, 2, 3]), np.array([4.0, 5]), np.tri(2))
        Z = (X - [1, 2]) @ np.tri(2)
        rows = np.column_stack([np.ones(m), Z, y - 3 - Z @ [4, 5]]) * scales[:, None]
    with Devices(device).use_float64():
        X, y, scales = map(jnp.asarray, (X, y, scales))
    for _ in range(2):  # the first call checks the kernel, and the second returns its result
        gram = gram_pass.compute_gram(X, y, preconditioner, scales if is_weighted else None)
    assert list(gram_pass._is_kernel_correct.values()) == [True]
    np.testing.assert_allclose(gram, rows.T @ rows, rtol=1e-9)


@pytest.mark.parametrize(
    ("capability", "is_supported"), [("7.5", False), ("8.0", True), ("12.0", True), ("gfx90a", False)]
)
def test_kernels_need_ampere(monkeypatch, capability, is_supported):
    monkeypatch.setattr(Devices, "devices", [type("Card", (), {"compute_capability": capability})])
    assert (Devices("gpu").kernel_fallback_reason == "") == is_supported


@pytest.mark.gpu
@pytest.mark.parametrize(
    "name",
    [
        "adam",
        "adamax",
        "adabelief",
        "adadelta",
        "adagrad",
        "amsgrad",
        "fromage",
        "lion",
        "nadamw",
        "novograd",
        "radam",
        "rmsprop",
        "yogi",
    ],
)
def test_optimizers_over_several_launches(name, monkeypatch):
    monkeypatch.setattr("jaxreg.regression.plan.MAX_KERNEL_STEPS", 16)
    X, y = make_ill_conditioned_data("plain", 1)
    rates, factory = np.geomspace(1e-3, 0.02, 300), getattr(optax, name)
    runs = sweep(Dataset(X, y), rates, 40, optimizer=factory, device="gpu")
    assert runs.engine == "pallas", runs.notes
    for run in 0, 299:
        expected = run_optax_loop(factory(rates[run]), make_design_matrix(X), y, 40)[-1]
        np.testing.assert_allclose(runs.theta[run], expected, rtol=1e-6 if name == "novograd" else 1e-9)


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["timestamps", "duplicates", "constant", "wide"])
def test_ill_conditioned_data_matches_cpu(kind):
    data = Dataset(*make_ill_conditioned_data(kind, 0))
    options = {"optimizer": optax.adam, "standardize": kind != "timestamps"}
    actual, expected = (sweep(data, [1e-12, 0.01], 12, device=name, **options) for name in ("gpu", "cpu"))
    assert actual.engine == "pallas", actual.notes
    np.testing.assert_allclose(actual.cost, expected.cost, rtol=1e-7)
