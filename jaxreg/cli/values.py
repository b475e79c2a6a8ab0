"""Numbers, lists and ranges as they are typed."""

import math
from typing import Any

lazy import numpy as np

from jaxreg import limits
from jaxreg.errors import InputError


def numbers(text: str | None, option: str, separator: str = ",") -> list[float] | None:
    """
    >>> numbers("-1, 2e3", "--theta")
    [-1.0, 2000.0]
    """
    if text is None:
        return None
    try:
        values = [float(part) for part in text.split(separator)]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        raise InputError(f"{option} needs finite numbers separated by {separator!r}, not {text!r}.")
    return values


def held_out(text: str | None) -> str | float | None:
    """Reads `--validation` as a share of the rows, or else as a file's name.

    >>> held_out("0.2"), held_out("20%"), held_out("test.csv")
    (0.2, 0.2, 'test.csv')
    """
    if text is None:
        return None
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return text


def whole_numbers(text: str | None, option: str) -> list[int] | None:
    """
    >>> whole_numbers("32, 256", "--batch-size")
    [32, 256]
    """
    try:
        return None if text is None else [int(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{option} needs whole numbers separated by ',', not {text!r}.") from None


def parse_seeds(text: str) -> list[int] | range | None:
    """Read a list of seeds, or the inclusive range LOW:HIGH.

    >>> parse_seeds("0:19"), parse_seeds("3,5")
    (range(0, 20), [3, 5])
    """
    if ":" not in text:
        return whole_numbers(text, "--seed")
    try:
        low, high = map(int, text.split(":"))
    except ValueError:
        raise InputError(f"--seed needs integers as A,B,C or LOW:HIGH, not {text!r}.") from None
    limits.check_limit(high - low + 1, limits.MAX_RUNS, "seeds", "Ask for fewer.")
    return range(low, high + 1)


def parse_hyperparameters(options: list[str]) -> dict[str, Any]:
    """Read each NAME=VALUES, where the values are numbers, a range LOW:HIGH:COUNT, or true and false.

    >>> parse_hyperparameters(["weight-decay=0,0.1", "nesterov=true,False", "memory_size=5"])
    {'weight_decay': [0.0, 0.1], 'nesterov': [True, False], 'memory_size': [5]}
    """
    hyperparameters: dict[str, Any] = {}
    for option in options:
        name, _, text = option.partition("=")
        name, words = name.strip().replace("-", "_"), [word.strip().lower() for word in text.split(",")]
        if not name or not text:
            raise InputError(
                f"--hyperparameter needs NAME=VALUES, such as weight_decay=0,0.01, not {option!r}."
            )
        if name in hyperparameters:
            raise InputError(f"--hyperparameter {name} is given twice. List its values once, as {name}=A,B.")
        if set(words) <= {"true", "false"}:
            hyperparameters[name] = [word == "true" for word in words]
        elif all(word.isdecimal() for word in words):
            hyperparameters[name] = list(map(int, words))
        else:
            hyperparameters[name] = series(text, f"--hyperparameter {name}", limits.MAX_RUNS)
    return hyperparameters


def cross_axes(*axes: Any) -> list[Any]:
    """Shape lists so that they broadcast to every combination, in this order, before an axis of rates.

    A single value, or `None`, takes no axis.

    >>> momentum, batch_size, seed = cross_axes([0, 0.5], None, [7])
    >>> momentum.shape, batch_size, seed
    ((2, 1), None, 7)
    """
    shaped: list[Any] = []
    later_axis_count = 1
    for values in reversed(axes):
        if values is None or len(values) == 1:
            shaped.append(None if values is None else values[0])
        else:
            shaped.append(np.reshape(values, (-1, *[1] * later_axis_count)))
            later_axis_count += 1
    return shaped[::-1]


def step_count(text: str, option: str = "--steps") -> float:
    """Takes 1500, 1,500 and 1e9. `fit` and `sweep` check that it is whole."""
    groups = text.split(",")
    try:
        return float("".join(groups) if all(len(group) == 3 for group in groups[1:]) else text)
    except ValueError:
        raise InputError(f"{option} needs a whole number such as 1500 or 1e9, not {text!r}.") from None


def series(text: str | None, option: str, most: int, log_scale: bool = False) -> Any:
    """Reads a list of numbers, or a range LOW:HIGH:COUNT of at most `most` values.

    >>> series("0.01:1:3", "--rates", 10, log_scale=True).round(9).tolist()
    [0.01, 0.1, 1.0]
    """
    if text is None or ":" not in text:
        return numbers(text, option)
    parts = numbers(text, option, ":") or []
    if len(parts) != 3 or parts[2] < 1 or parts[2] % 1:
        raise InputError(f"{option} needs LOW:HIGH:COUNT, with a whole COUNT of 1 or more, not {text!r}.")
    low, high, total = parts
    limits.check_limit(total, most, f"values in {option}", "Ask for fewer.")
    if log_scale and min(low, high) <= 0:
        raise InputError(f"{option} is spaced by ratio, so LOW and HIGH must be above 0, not {text!r}.")
    return np.geomspace(low, high, int(total)) if log_scale else np.linspace(low, high, int(total))
