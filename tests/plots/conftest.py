import matplotlib
import numpy as np
import optax
import pytest

import jaxreg
from jaxreg.plots import draw
from jaxreg.plots.sheet import Sheet

matplotlib.use("agg")


@pytest.fixture
def drawn():
    """Draws and renders panels, and gives their axes."""

    def run(result, *panels):
        figure = draw(result, *panels, axes=Sheet(dpi=40))
        figure.draw_without_rendering()
        return figure.axes

    return run


@pytest.fixture
def lines():
    """The labelled lines of an axes, by label."""
    return lambda axes: {line.get_label(): line for line in axes.lines if line.get_label()[0] != "_"}


def _houses():
    """Made up, with the thin valley of square feet beside bedrooms."""
    random = np.random.default_rng(0)
    X = np.column_stack([random.uniform(800, 4500, 47).round(), random.integers(1, 6, 47)])
    y = 90_000 + X @ [140, -9000] + random.normal(0, 60_000, 47)
    return jaxreg.Dataset(X, y, features=["area", "bedrooms"], target="price")


@pytest.fixture(scope="session")
def houses():
    return _houses()


def _diverged(*arguments, **keywords):
    with pytest.raises(jaxreg.DivergenceError) as failure:
        jaxreg.fit(*arguments, **keywords)
    return failure.value.fit


def _scaled(x, y):
    return jaxreg.Dataset(x * np.array([1, 2, 3, 5]), y * np.array([2, 1, 4, 5]))


EXAMPLE = jaxreg.example()
TIMES = 1.7e9 + 60 * np.arange(47.0)
AWKWARD_REPORTS = {
    "thin valley": lambda: jaxreg.report(_houses()),
    "origin": lambda: jaxreg.report(EXAMPLE, intercept=False),
    "origin, two features": lambda: jaxreg.report(_houses(), intercept=False, standardize=True),
    "billion steps": lambda: jaxreg.report(_houses(), np.geomspace(1e-10, 1e-6, 4096), 1e9),
    "all diverge": lambda: jaxreg.report(EXAMPLE, [5, 1e200]),
    "zero steps": lambda: jaxreg.report(EXAMPLE, [0.1], 0),
    "one row": lambda: jaxreg.report(jaxreg.Dataset([2], [3])),
    "zeros": lambda: jaxreg.report(jaxreg.Dataset([0, 0, 0], [0, 0, 0])),
    "constant y": lambda: jaxreg.report(jaxreg.Dataset([1, 2, 3], [0.1, 0.1, 0.1]), momentum=0.5),
    "timestamps": lambda: jaxreg.report(jaxreg.Dataset(TIMES, np.arange(47) % 7), start=[1, 1]),
    "huge": lambda: jaxreg.report(_scaled(1, 1e99)),
    "tiny": lambda: jaxreg.report(_scaled(1e-90, 1e-90)),
}
AWKWARD_RESULTS = AWKWARD_REPORTS | {
    "overflowed fit": lambda: _diverged(EXAMPLE, 5, 1e9),
    "nearly overflowed fit": lambda: _diverged(_houses(), 1, 20),
    "overflowed parabola": lambda: _diverged(EXAMPLE, 5, 1000, intercept=False),
    "fit of no steps": lambda: jaxreg.fit(EXAMPLE, 0.1, 0),
    "exact fit": lambda: jaxreg.fit(jaxreg.Dataset([1, 2], [300, 500])),
    "start at the optimum": lambda: jaxreg.sweep(EXAMPLE, start=jaxreg.solve(EXAMPLE).theta),
    "mini-batches": lambda: jaxreg.sweep(EXAMPLE, steps=50, batch_size=8),
    "adam": lambda: jaxreg.sweep(EXAMPLE, optimizer=optax.adam),
    "negative cost": lambda: jaxreg.sweep(EXAMPLE, [0.01, 0.3], cost=lambda *row: jaxreg.cost(*row) - 1e6),
    "momenta alone": lambda: jaxreg.sweep(EXAMPLE, 0.5, momentum=[0, 0.5, 0.9]),
    "pairs": lambda: jaxreg.sweep(EXAMPLE, [0.01, 0.1, 5], momentum=[0, 0.5, 0.9]),
    "diverged map": lambda: jaxreg.sweep(EXAMPLE, [5, 6], momentum=[[0], [0.5]]),
    "extreme rates": lambda: jaxreg.sweep(EXAMPLE, [1e-300, 1], momentum=[[0], [0.5]]),
    "one cell": lambda: jaxreg.cost_grid(EXAMPLE, [1], [2]),
    "one column": lambda: jaxreg.cost_grid(EXAMPLE, [100]),
    "shuffled grid": lambda: jaxreg.cost_grid(EXAMPLE, [3, 1, 2, 1], [9, -9]),
    "overflowed grid": lambda: jaxreg.cost_grid(_scaled(1e99, 1), [-1e100, 0, 1e100], [0, 1]),
}


@pytest.fixture(
    params=["origin", "billion steps", "all diverge", "zero steps", "zeros", "timestamps", "huge"]
)
def awkward_report(request):
    return AWKWARD_REPORTS[request.param]()


@pytest.fixture(params=AWKWARD_RESULTS)
def awkward_result(request):
    return AWKWARD_RESULTS[request.param]()
