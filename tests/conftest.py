import json
import math
import sys
from dataclasses import dataclass
from pathlib import Path

import jax
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Other people's data and notes, which are not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("the reference data folder ../shared is absent")
    return SHARED


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not strict JSON"))


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the `jaxreg` command in this process: `cli("solve", path, "--json")`."""
    from jaxreg.cli.main import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["jaxreg", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main()
        return Outcome(exit.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def default_device(request, monkeypatch):
    """Runs a test on the CPU, and again on a GPU if there is one, however small its work is."""
    monkeypatch.setattr(
        "jaxreg.core.devices.MIN_GPU_MULTIPLICATIONS", 0 if request.param == "gpu" else math.inf
    )
    return request.param


def pytest_generate_tests(metafunc):
    if "default_device" in metafunc.fixturenames:
        gpu = [pytest.param("gpu", marks=pytest.mark.gpu)] if jax.default_backend() == "gpu" else []
        metafunc.parametrize("default_device", ["cpu", *gpu], indirect=True)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and jax.default_backend() != "gpu":
        pytest.skip("needs a GPU")
