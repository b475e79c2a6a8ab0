"""Imports point down through the layers and form no cycle, wherever in a file they stand."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["core", "data", "derivations", "regression", "plots", "cli"]  # the loose modules are below them all
# `plot` and `save` call `jaxreg.plots`, a lazy attribute of the top-level package.
UPWARD_IMPORTS = {"jaxreg.regression.plottable": {"jaxreg"}, "jaxreg.regression.report": {"jaxreg"}}


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(path): path for path in (ROOT / "jaxreg").rglob("*.py")}


def imported(node, module):
    """The project's modules that are imported at any depth, lazy imports included."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names if alias.name in MODULES)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, f"{module} has a relative import"
        for alias in node.names:
            yield from [name for name in (f"{node.module}.{alias.name}", node.module) if name in MODULES][:1]
    for child in ast.iter_child_nodes(node):
        yield from imported(child, module)


def layer(module):
    folder = module.partition(".")[2].partition(".")[0]
    heights = {name: height for height, name in enumerate(LAYERS)}
    # The package's own names and the estimator build on every layer but the command line.
    heights |= {"": heights["plots"], "sklearn": heights["plots"], "__main__": heights["cli"]}
    return heights.get(folder, -1)


@pytest.fixture(scope="module")
def graph():
    trees = {name: ast.parse(path.read_text("utf-8")) for name, path in MODULES.items()}
    return {name: set(imported(tree, name)) - UPWARD_IMPORTS.get(name, set()) for name, tree in trees.items()}


def test_lazy_and_function_level_imports_are_found():
    source = "lazy import jaxreg.cli\ndef f():\n from jaxreg.core import cost"
    assert list(imported(ast.parse(source), "jaxreg.errors")) == ["jaxreg.cli", "jaxreg.core.cost"]


def test_imports_point_down(graph):
    assert [(name, other) for name in graph for other in graph[name] if layer(other) > layer(name)] == []


def test_no_import_cycle(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        pytest.fail(" <- ".join(error.args[1]))


LAZY_IMPORT_SCRIPT = """
import sys, jaxreg
from jaxreg.cli.main import app
for arguments in ["--help"], ["solve", "--help"]:
    app(arguments, standalone_mode=False)
assert not {"jax", "numpy", "polars", "matplotlib", "sklearn"} & sys.modules.keys()
assert jaxreg.sklearn.GradientDescentRegressor and jaxreg.plots.draw
"""


def test_help_loads_no_numerical_library_and_submodules_resolve_lazily():
    subprocess.run([sys.executable, "-c", LAZY_IMPORT_SCRIPT], check=True, capture_output=True)
