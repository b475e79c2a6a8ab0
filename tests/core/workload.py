"""A workload that covers every compiled function, with sizes that no device count divides evenly."""

import pickle
import sys
from contextlib import nullcontext

import jax
import numpy as np
import optax
from jax.sharding import NamedSharding, PartitionSpec

import jaxreg
from jaxreg.core.devices import resolve_devices
from tests.oracles import make_ill_conditioned_data


def run_workload(device):
    X, y = make_ill_conditioned_data("plain", 0, m=20_003)
    data, rates, results = jaxreg.Dataset(X, y), np.linspace(0.001, 0.02, 7), {}
    for name, options in {
        "leap": {"momentum": 0.5},
        "ridge": {"l2": 3, "folds": 2},
        "rows": {"method": "rows"},
        "batches": {"batch_size": 9, "optimizer": optax.adam},
        "cost": {"cost": jaxreg.cost},
        "loss": {"loss": optax.huber_loss},
    }.items():
        runs = jaxreg.sweep(data, rates, 6, device=device, **options)
        results |= {name: runs.history.theta, f"{name} cost": runs.cost, f"{name} needs": runs.steps_needed}
    for m in 3, 20_003:
        results[f"one run on {m}"] = jaxreg.fit(
            jaxreg.Dataset(X[:m], y[:m]), 0.01, 6, method="rows", device=device
        ).theta
    results["ridge solve"] = jaxreg.solve(data, l2=[1, 2], folds=2, device=device).theta
    results["grid"] = jaxreg.cost_grid(data, np.arange(5), np.arange(19), device=device).cost

    devices = resolve_devices(device)
    for kind, m, axis in (
        ("plain", 20_000, 0),
        ("plain", 20_003, None),
        ("duplicates", 20_000, 0),
        ("plain", 8, 0),
    ):
        with devices.use_float64():
            resident = jax.device_put(devices.shard(make_ill_conditioned_data(kind, 0, m), axis))
        results[f"resident {kind} {m}"] = jaxreg.solve(jaxreg.Dataset(*resident), device=device).theta

    # Weights and folds of rows that are on the devices are summarised there, without reading them back.
    X, y = make_ill_conditioned_data("plain", 0, 20_000)
    weights = np.arange(20_000) % 4 / 2
    with devices.use_float64():
        resident = jax.device_put(devices.shard((X, y, weights)))
    for name, sample_weight in (
        ("no weights", None),
        ("host weights", weights),
        ("device weights", resident[2]),
    ):
        data = jaxreg.Dataset(*resident[:2], sample_weight=sample_weight)
        if data.device_arrays is not None:
            data.reduce = None
        model = jaxreg.solve(data, l2=[1, 2], folds=3, device=device)
        results |= {name: model.theta, f"{name} folds": model.validation_cost}
    results["seeds"] = jaxreg.sweep(data, rates, 6, batch_size=9, seed=[[1], [2], [3]], device=device).theta

    # A user's own mesh has explicit axes, and need not be the one that jaxreg would make.
    mesh = jax.make_mesh((len(devices.devices),), ("rows",), devices=devices.devices)
    with jax.enable_x64(True):
        sharded = jax.device_put(
            make_ill_conditioned_data("plain", 0, 20_000), NamedSharding(mesh, PartitionSpec("rows"))
        )
    for name, context in ("own mesh", nullcontext), ("set_mesh", lambda: jax.set_mesh(mesh)):
        with context():
            data = jaxreg.Dataset(*sharded)
            if data.device_arrays is not None:
                data.blocks = None  # rows on the devices are not fetched to the host
            results[name] = jaxreg.sweep(data, rates, 6, batch_size=9, standardize=True, device=device).theta
            results[f"{name} rows"] = jaxreg.fit(data, 0.01, 6, method="rows", device=device).theta
            results[f"{name} fit"] = jaxreg.fit(data, device=device).theta
    return results


if __name__ == "__main__":
    shards = len(resolve_devices().shard(np.ones(8)).addressable_shards)
    pickle.dump((jaxreg.sweep(jaxreg.example()).device, shards, run_workload("cpu")), sys.stdout.buffer)
