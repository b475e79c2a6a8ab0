"""Linear regression by gradient descent, on JAX.

The imports are lazy, so that `import jaxreg` and `jaxreg --help` do not load JAX.
"""

from jaxreg.errors import DivergenceError, InputError, JaxregError
lazy from jaxreg import plots as plots
lazy from jaxreg import sklearn as sklearn
lazy from jaxreg.core.cost import cost, design_matrix, gradient, hypothesis, penalty
lazy from jaxreg.core.descent import run_descent
lazy from jaxreg.data.dataset import Dataset
lazy from jaxreg.data.example import example
lazy from jaxreg.data.load import load
lazy from jaxreg.derivations.grades import Grades
lazy from jaxreg.derivations.verification import Check, Verification
lazy from jaxreg.derivations.verify import verify
lazy from jaxreg.regression.fit import fit
lazy from jaxreg.regression.fit_result import Fit
lazy from jaxreg.regression.grid import Grid, cost_grid
lazy from jaxreg.regression.history import History
lazy from jaxreg.regression.model import Model
lazy from jaxreg.regression.model_file import load_model
lazy from jaxreg.regression.report import Report, report
lazy from jaxreg.regression.solve import solve
lazy from jaxreg.regression.sweep import Sweep, sweep

__all__ = [
    "Check",
    "Dataset",
    "DivergenceError",
    "Fit",
    "Grades",
    "Grid",
    "History",
    "InputError",
    "JaxregError",
    "Model",
    "Report",
    "Sweep",
    "Verification",
    "cost",
    "cost_grid",
    "design_matrix",
    "example",
    "fit",
    "gradient",
    "hypothesis",
    "load",
    "load_model",
    "penalty",
    "report",
    "run_descent",
    "solve",
    "sweep",
    "verify",
]
