"""The documented size limits. A request that exceeds one is rejected before any memory is allocated."""

from jaxreg.display import format_count
from jaxreg.errors import InputError

MAX_FEATURES = 4096
MAX_RUNS = 1_000_000
MAX_COEFFICIENTS = 100_000_000  # runs x parameters
MAX_DEGREE = 30
MAX_L2_VALUES = 10_000  # distinct values
MAX_FOLDS = 1000
MAX_FOLD_FITS = 100_000  # folds x distinct values of l2
MAX_GRID_CELLS = 100_000_000
MAX_GRID_SIDE = 1_000_000
MAX_STEPS = 1e100
MAX_LOOP_STEPS = 100_000_000  # steps executed sequentially
MAX_COMPILED_VARIANTS = 256  # of an optimizer that is compiled for each value of a hyperparameter
MAX_MAGNITUDE = 1e100  # and at least its reciprocal, so that products of squares fit in float64


def check_limit(size: float, limit: float, description: str, advice: str) -> None:
    """Raise `InputError` if `size`, a count of `description`, exceeds `limit`."""
    if size > limit:
        raise InputError(
            f"{format_count(size)} {description} are past the limit of {format_count(limit)}. {advice}"
        )
