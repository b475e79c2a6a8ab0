"""What someone would have typed, at a prompt or on the command line."""

import argparse
import random
import re
from typing import Any

from jaxreg.derivations.code.made_up import Used

_MOST_ANSWERS = 100
_COUNT = 13


class Typist:
    """An `input` that gives a rate, a count or a value, as the prompt asks, and at last gives up."""

    def __init__(self, used: Used) -> None:
        self.used, self.answers = used, 0
        self.numbers = random.Random(47)

    def __call__(self, prompt: Any = "") -> str:
        self.answers += 1
        if self.answers > _MOST_ANSWERS:
            raise EOFError("nobody is there to type")
        self.used.variables.append("input()")
        asked = str(prompt).lower()
        if re.search(r"rate|alpha|\blr\b", asked):
            return "0.01"
        counts = self.answers == 1 or re.search(r"number of|many|iter|epoch|size", asked)
        pair = re.search(r"\bx\b.*\by\b", asked)
        values = [str(self.numbers.randint(1, 9)) for _ in range(2 if pair else _COUNT)]
        return _Line(str(_COUNT) if counts else values[0], values)


class _Line(str):
    """One number, or several if the code splits it."""

    values: list[str]

    def __new__(cls, text: str, values: list[str]) -> _Line:
        line = super().__new__(cls, text)
        line.values = values
        return line

    def split(self, *arguments: Any, **options: Any) -> list[str]:
        return list(self.values)

    def strip(self, *arguments: Any) -> _Line:
        return self


class CommandLine(list[str]):
    """A `sys.argv` that has whatever argument is asked for."""

    def __init__(self, arguments: list[str], used: Used) -> None:
        super().__init__(arguments)
        self.used = used

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int) and index >= len(self):
            self.used.variables.append("sys.argv")
            return str(_COUNT)
        return super().__getitem__(index)


def answer_options(used: Used) -> None:
    """Makes `argparse` give each option that has no default a value of its type."""

    def parse(parser: argparse.ArgumentParser, *arguments: Any) -> argparse.Namespace:
        values = {}
        for action in parser._actions:
            made_up = 0.01 if action.type is float else _COUNT if action.type is int else "data.csv"
            values[action.dest] = made_up if action.default is None else action.default
            used.variables += [f"--{action.dest}"] if action.default is None else []
        return argparse.Namespace(**values)

    argparse.ArgumentParser.parse_args = parse  # type: ignore[method-assign, assignment]
