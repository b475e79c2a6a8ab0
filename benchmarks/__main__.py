"""Runs the benchmarks, and writes results.txt, results.json and results.png."""

import os
from argparse import ArgumentParser
from pathlib import Path

import jax
from rich.console import Console

from benchmarks import cases, features, growth, loops, processes, results, validation
from benchmarks.race import Settings
from jaxreg.core.devices import resolve_devices
from jaxreg.display import Table
from jaxreg.errors import JaxregError

RACES = {
    "sweep": cases.sweeps,
    "solve": cases.solves,
    "grid": cases.grids,
    "wide": cases.wide_solves,
    "best": cases.best_rates,
    "history": cases.histories,
    "optimizer": loops.optimisers,
    "hyperparameters": loops.grids,
    "batches": loops.batches,
    "seeds": loops.seeds,
    "rows": loops.rows,
    "loss": loops.losses,
    "cost": loops.costs,
    "ridge": validation.ridge,
    "folds": validation.folds,
    "processes": processes.races,
}
USUAL = [name for name in (*RACES, "growth", "bandwidth") if name != "processes"]


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument(
        "--quick", action="store_true", help="small inputs and one round: a check, not a measurement"
    )
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*RACES, "growth", "bandwidth", "features"],
        default=USUAL,
        help=f"default: {' '.join(USUAL)}",
    )
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"), metavar="FOLDER")
    arguments = parser.parse_args()

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the peers need the GPU too
    platforms = os.environ.get("JAX_PLATFORMS")
    if platforms and "cpu" not in platforms.split(","):  # a GPU's times are shown beside the CPU's
        jax.config.update("jax_platforms", f"{platforms},cpu")
    try:
        where = resolve_devices(arguments.device)
        arguments.output.mkdir(parents=True, exist_ok=True)
    except (JaxregError, OSError) as error:
        parser.error(str(error))
    settings, found = (
        Settings(arguments.device, arguments.quick),
        results.Results(results.machine(arguments.device)),
    )
    console = Console(record=True, width=130)

    def show(table: Table) -> None:
        table.print(console)
        console.print()

    show(Table("machine", facts=found.machine))
    with jax.enable_x64(True), jax.default_device(where.devices[0]):  # the peers work in float64 too
        for name in filter(arguments.only.__contains__, RACES):
            for race in RACES[name](settings):
                found.races.append(race)
                show(results.race_table(race))
        if "growth" in arguments.only:
            for curve in growth.curves(settings):
                found.curves.append(curve)
                show(results.curve_table(curve))
        if "bandwidth" in arguments.only:
            found.bandwidth = growth.bandwidth(settings)
            show(results.bandwidth_table(found.bandwidth))
    if "features" in arguments.only:
        found.features = features.timings(settings)
        show(features.table(found.features))
    found.write(arguments.output, console.export_text())
    print(f"Written to {arguments.output}")


if __name__ == "__main__":
    main()
