import importlib
import os
import pickle
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from threadpoolctl import threadpool_limits

import jaxreg
from jaxreg.core import convergence, evaluate, gram_pass, leap, loop, objectives
from jaxreg.core.devices import get_thread_count
from jaxreg.core.leap import BitLoop
from jaxreg.core.objectives import CostFunction, DesignRows, Quadratic, trace_cost, trace_loss
from jaxreg.core.optimizers import trace_optimizer
from jaxreg.core.step import SgdSettings
from jaxreg.core.summarise import compress_rows, take_rows
from jaxreg.core.tuning import GPU, TUNINGS
from tests.core.workload import run_workload

ROOT = Path(__file__).parents[2]


def assert_same_workload(actual, expected):
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, rtol=1e-8, err_msg=name)


def run_workload_on_cpus(devices):
    """In a process of its own, since this one may have no CPU back end."""
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-W", "error", "-m", "tests.core.workload"]
    output = subprocess.run(command, env=environment, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    return pickle.loads(output)


def test_four_devices_and_gpu_tuning_match_single_cpu(monkeypatch):
    name, shards, results = run_workload_on_cpus(4)
    assert (name, shards) == ("cpu (4 x cpu)", 4)
    monkeypatch.setitem(TUNINGS, "cpu", GPU)
    assert_same_workload(results, run_workload(None))


@pytest.mark.gpu
def test_gpu_matches_cpu():
    assert jaxreg.solve(jaxreg.example(), device="gpu").device.startswith("gpu")
    assert_same_workload(run_workload("gpu"), run_workload_on_cpus(1)[2])


@pytest.mark.parametrize("function", ["solve", "fit", "sweep", "cost_grid", "report"])
def test_missing_gpu_raises(function):
    if jax.default_backend() == "gpu":
        pytest.skip("this machine has a GPU")
    with pytest.raises(jaxreg.JaxregError, match="no GPU"):
        getattr(jaxreg, function)(jaxreg.example(), device="gpu")


def find_compiled_functions():
    names = [module.name for module in pkgutil.iter_modules(jaxreg.core.__path__, "jaxreg.core.")]
    values = [value for name in names for value in vars(importlib.import_module(name)).values()]
    return {value for value in values if isinstance(value, type(leap.run_by_repeated_squaring))}


def iter_gpu_tuned_calls():
    least_squares, ones, theta = jaxreg.example().least_squares(), np.ones(8), np.ones((8, 2))
    X, y, start, indices = np.ones((64, 2)), np.ones(64), np.ones(2), np.ones((16, 5), int)
    dtype = np.dtype(np.float64)
    whole, tiled = DesignRows(X, y), DesignRows(X, y, X.reshape(4, 16, 2), y.reshape(4, 16))
    preconditioner = gram_pass.Preconditioner(np.ones(3), start, np.eye(2))
    yield from [
        (evaluate.compiled_cost, start, X, y),
        (evaluate.compiled_costs, theta, X, y),
        (evaluate.compiled_gradient, start, X, y),
        (evaluate.compiled_penalty, least_squares.with_l2(1, False).ridge, start),
        (gram_pass.compute_gram_on_device, X, y, y, preconditioner, 2, GPU),
        (compress_rows, (X, y), y > 0, 3),
        (take_rows, X, y, indices[0]),
        (evaluate.compute_grid_costs, ones, ones, least_squares.rows),
        (objectives.gather_batches, np.ones((64, 3)), indices[:, None], True, dtype),
        (objectives.compute_quadratic, trace_cost(jaxreg.cost, {64}, 2, dtype), whole),
    ]
    for runs in SgdSettings(ones), SgdSettings(ones, ones):
        yield (
            leap.run_by_repeated_squaring,
            runs,
            ones,
            BitLoop.from_bit_count(9, GPU),
            start,
            least_squares.eigenbasis,
            least_squares.rows,
        )
        yield (
            convergence.compute_steps_needed,
            runs,
            BitLoop.from_bit_count(10, GPU, GPU.search_bits),
            start,
            least_squares.eigenbasis,
            1.0,
        )
    rates, huber = {"learning_rate": np.ones((1, 8))}, trace_loss(optax.huber_loss, dtype)
    adam = trace_optimizer(optax.adam, tuple(rates), (), 2, dtype)
    for cost, source, data in [
        (CostFunction(), loop.StepSource.BATCH_QUADRATIC, Quadratic(np.ones((16, 1, 3, 3)))),
        (CostFunction(), loop.StepSource.SUMMARY, whole),
        (huber, loop.StepSource.TILES, tiled),
    ]:
        compiled = loop.Loop(adam, cost, source, 16, GPU.unroll)
        yield loop.init_runs, compiled, rates, start
        runs = loop.init_runs(compiled, rates, start)
        yield loop.run_steps, compiled, rates, runs, data, np.arange(3), None, least_squares.rows
    yield objectives.compute_value_and_grad, huber, theta, tiled


def test_every_compiled_function_lowers_for_cuda():
    lowered = {}
    with jax.enable_x64(True):
        for function, *arguments in iter_gpu_tuned_calls():
            lowered[function] = function.trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()
    assert lowered.keys() == find_compiled_functions() - {
        gram_pass.compute_gram_in_kernel
    }  # which needs a card
    # A GPU's pow, exp and log are not exact, so no count of steps may pass through one.
    assert not re.search(r"stablehlo\.(power|exponential|log)", lowered[leap.run_by_repeated_squaring])
    assert (
        "stablehlo.while"
        not in lowered[leap.run_by_repeated_squaring] + lowered[convergence.compute_steps_needed]
    )


def test_a_back_end_without_float64_is_never_the_default(monkeypatch):
    if "cpu" not in os.environ.get("JAX_PLATFORMS", "cpu"):
        pytest.skip("JAX's CPU back end is turned off")
    monkeypatch.setattr(jax, "default_backend", lambda: "METAL")
    assert jaxreg.sweep(jaxreg.example()).device == "cpu"


def test_only_large_work_goes_to_a_gpu_by_default(monkeypatch):
    chosen = []
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr("jaxreg.core.devices._get_local_devices", chosen.append)
    monkeypatch.setattr("jaxreg.regression.config._trace_cost_function", lambda *_: 1 / 0)
    for rate_count, steps in (18, 1e9), (65_536, 1e5):
        with pytest.raises(ZeroDivisionError):
            options = {"batch_size": 8} if rate_count > 18 else {}
            jaxreg.sweep(jaxreg.example(), np.ones(rate_count), steps, **options)
    assert chosen == ["cpu", "gpu"]


@pytest.mark.parametrize("arguments", ["solve", "sweep --optimizer adam --l2 1 --steps 5", "verify"])
def test_short_commands_start_only_the_cpu(arguments):
    program = (
        "import atexit, jax; from jaxreg.cli.main import main; "
        "atexit.register(lambda: print(jax.config.jax_platforms, jax.default_backend())); main()"
    )
    environment = {name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"}
    command = [sys.executable, "-c", program, *arguments.split()]
    assert subprocess.check_output(command, env=environment, text=True).endswith("cpu cpu\n")


def test_thread_count_respects_threadpoolctl():
    before = get_thread_count()
    with threadpool_limits(1):
        assert get_thread_count() == 1
    assert get_thread_count() == before


def test_new_row_and_step_counts_do_not_recompile(caplog):
    def work(m, steps):
        random = np.random.default_rng(m)
        data = jaxreg.Dataset(random.normal(size=(m, 7)), random.normal(size=m))
        jaxreg.solve(data), jaxreg.fit(data), jaxreg.cost_grid(data), str(jaxreg.fit(data, 0.01, steps))
        return str(jaxreg.sweep(data, steps=steps))

    with jax.log_compiles():
        work(30, 10)
        assert "Compiling" in caplog.text
        caplog.clear()
        for m, steps in (31, 11), (3, 1e9), (50_000, 0):
            work(m, steps)
    assert "Compiling" not in caplog.text
