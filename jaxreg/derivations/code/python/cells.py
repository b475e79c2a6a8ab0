"""A Python file or a notebook's code cells as one syntax tree, whose lines can be traced back."""

import ast
import json
import re
import warnings
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

lazy from fissix.refactor import RefactoringTool

from jaxreg import limits
from jaxreg.derivations.code.outline import Outline, Position
from jaxreg.errors import InputError

_PYTHON_2_FIXES = (
    "print",
    "except",
    "raise",
    "exec",
    "ne",
    "repr",
    "numliterals",
    "has_key",
    "dict",
    "tuple_params",
)
MOST_BYTES = 50_000_000

_OF_A_FIT = r"(?i)grad|theta|cost|loss|learn|alpha|descent"
_MAGIC = re.compile(
    r"(\s*)(?:%time(?:it)?\s+(?:-\w\s*\d*\s+)*(.+)"  # a timed statement
    r"|(?:\w+\s*=\s*)?(!)(?!=)"  # a shell line
    r"|%%?[a-z]|\?|[\w.]+\?+$|pip |cd |ls\b)"
)
_PYTHON_CELL_MAGICS = ("time", "timeit", "capture", "prun", "writefile")


@dataclass
class PythonSource:
    """Lines are numbered straight through the cells. `starts` has each cell's number and lines before it."""

    tree: ast.Module = field(default_factory=lambda: ast.Module([], []))
    lines: list[str] = field(default_factory=list)
    starts: list[tuple[int, int | None]] = field(default_factory=list)
    python_2: bool = False

    def locate(self, line: int) -> Position:
        before, cell = self.starts[
            max(bisect_right(self.starts, line - 1, key=lambda start: start[0]) - 1, 0)
        ]
        return Position(cell, line - before)

    def text(self, position: Position) -> str:
        before = next((before for before, cell in self.starts if cell == position.cell), 0)
        return "".join(self.lines[before + position.line - 1 :][:1]).strip() if position.line else ""


def read_source(path: Path, encoding: str | None, outline: Outline) -> PythonSource:
    """Whatever does not parse, or is not Python, is entered in `outline`."""
    source = PythonSource()
    cells, language = code_cells(path, encoding)
    source.python_2 = language.startswith("python 2")
    for cell, written in cells:
        before, lines = len(source.lines), written.replace("\r\n", "\n").split("\n")
        source.starts.append((before, cell))
        source.lines += lines
        try:
            tree = _parse(lines, cell, source, outline)
        except (SyntaxError, ValueError, RecursionError) as error:
            position = Position(cell, getattr(error, "lineno", None) or 1)
            outline.unparsed.append((position, getattr(error, "msg", str(error)), written))
        else:
            source.tree.body += ast.increment_lineno(tree, before).body
    source.starts = source.starts or [(0, None)]
    return source


def code_cells(path: Path, encoding: str | None) -> tuple[list[tuple[int | None, str]], str]:
    """The code of each cell by its number, or of the whole file, and the language with any version."""
    limits.check_limit(
        path.stat().st_size, MOST_BYTES, f"bytes in {path.name}", "Clear its outputs or its data."
    )
    try:
        # Bytes of another encoding can only be in comments and strings, which no verdict depends on.
        text = path.read_text(encoding or "utf-8-sig", errors="replace")
    except LookupError:
        raise InputError(f"{encoding!r} is not a known encoding.") from None
    if "\0" in text:
        raise InputError(f"{path.name} is not UTF-8 text. If it is UTF-16, say so with --encoding.")
    if path.suffix.lower() != ".ipynb":
        return [(None, text)], "python"
    try:
        notebook = json.loads(text)
        cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
        language = notebook.get("metadata", {}).get("language_info", {})
        code: list[tuple[int | None, str]] = [
            (number, "".join(cell.get("source", cell.get("input", ""))))
            for number, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code"
        ]
        return code, f"{language.get('name', 'python').lower()} {language.get('version', '')}".strip()
    except ValueError, LookupError, TypeError, AttributeError:
        raise InputError(f"{path.name} is not a Jupyter notebook.") from None


def is_regression_code(text: str) -> bool:
    """Whether text that cannot be run has a function or a loop, and speaks of a fit."""
    return bool(
        re.search(r"\b(?:def|class|function|for|while)\b.*[:(=]", text) and re.search(_OF_A_FIT, text)
    )


def _parse(lines: list[str], cell: int | None, source: PythonSource, outline: Outline) -> ast.Module:
    try:
        return _tree("\n".join(lines))
    except SyntaxError:
        text = _without_magics(lines, cell, outline)
    try:
        return _tree(text)
    except SyntaxError as error:
        try:
            tree = _tree(_from_python_2(text))
        except Exception:
            raise error from None
        source.python_2 = source.python_2 or (cell is None and not isinstance(error, IndentationError))
        return tree


def _tree(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
        compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)  # finds a misplaced return or break
    return tree


def _without_magics(lines: list[str], cell: int | None, outline: Outline) -> str:
    """IPython's own lines become `pass`, and a timed statement stays."""
    first = next((line.split()[0] for line in lines if line.strip()), "")
    if first.startswith("%%") and first[2:] not in _PYTHON_CELL_MAGICS:
        outline.skipped.append(f"cell {cell}: {first} is not Python, and was not run")
        return ""
    kept = []
    for number, line in enumerate(lines, 1):
        magic = _MAGIC.match(line)
        if magic and magic[3]:
            outline.skipped.append(f"{Position(cell, number)}: a shell line, which was not run")
        kept.append(magic[1] + (magic[2] or "pass") if magic else line)
    text = "\n".join(kept)
    # IPython lets a whole cell be indented.
    indent = re.match(r"(?:\s*\n)?([ \t]*)", text)
    return re.sub(rf"(?m)^{indent[1]}", "", text) if cell and indent and indent[1] else text


def _from_python_2(text: str) -> str:
    return str(_converter().refactor_string(text.expandtabs(8) + "\n", "source"))


@cache
def _converter() -> Any:
    return RefactoringTool([f"fissix.fixes.fix_{name}" for name in _PYTHON_2_FIXES])
