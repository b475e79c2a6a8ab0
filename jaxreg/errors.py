"""The errors and warnings that jaxreg raises on purpose. Each message names the cause and what to try."""

import warnings
from pathlib import Path
from typing import Any


class JaxregError(Exception):
    """The base of every deliberate error."""


class InputError(JaxregError, ValueError):
    """Data, a file or an argument that cannot be used."""


class DivergenceError(JaxregError):
    """The learning rate is too large. `fit` holds the run as a `Fit`, so it can be printed and plotted."""

    def __init__(self, message: str, fit: Any) -> None:
        super().__init__(message)
        self.fit = fit
        self.critical_rate = fit.critical_rate

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.fit)


def format_first_line(error: Exception) -> str:
    return str(error).strip().split("\n")[0]


def describe_kernel_error(error: Exception) -> str:
    return f"its GPU kernel failed with {type(error).__name__}: {format_first_line(error)}"


def warn_of_kernel_fault(fault: str) -> None:
    message = f"jaxreg used the slower XLA path, because {fault}."
    warnings.warn(message, RuntimeWarning, skip_file_prefixes=(str(Path(__file__).parent),))
