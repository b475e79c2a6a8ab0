"""Finds the data of a worked example: (x, y) pairs, or a table in Markdown, LaTeX, HTML or aligned text."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from typing import NamedTuple

import numpy as np

from jaxreg.arrays import Floats

_NUMBER = r"-?\d+(?:\.\d+)?"
_POINT = rf"\( *({_NUMBER}) *, *({_NUMBER}) *\)"
_RULE = r"\\(?:hline|\w+rule)|\\\\.*|\\begin\{\w+\}(?:\{[^{}]*\})?|^[-\s|:+=%]*$"

type Rows = Sequence[Sequence[str]]


class Points(NamedTuple):
    """The data, and where it stands. It is `named` if the note says which numbers are x and which y."""

    x: Floats
    y: Floats
    cell: int | None
    line: int
    named: bool = True


def find_points(text: str, cell: int | None) -> list[Points]:
    lines = text.replace("−", "-").split("\n")
    found = []
    for line, source in enumerate(lines, 1):
        pairs = re.findall(_POINT, source)
        if len(pairs) > 1 and not re.search(r"[\w}]" + _POINT + r"|dots|\.\.\.|…", source):
            x, y = np.array(pairs, float).T
            found.append(Points(x, y, cell, line))
    for line, rows in _tables(lines):
        across = list(zip(*rows, strict=True))
        if data := _named(rows) or _named(across) or _unnamed(rows):
            found.append(Points(data[0], data[1], cell, line, data[2]))
    return sorted(found, key=lambda points: points.line)


def _tables(lines: Sequence[str]) -> Iterator[tuple[int, Rows]]:
    """Each run of lines that have as many cells as each other, and where it starts."""
    rows = [
        (number, _cells(bare))
        for number, line in enumerate(lines, 1)
        if (bare := re.sub(_RULE, "", line).strip())
    ]
    for width, group in groupby(rows, key=lambda row: len(row[1])):
        numbers, cells = zip(*group, strict=True)
        if width > 1 and len(cells) > 1:
            yield numbers[0], cells


def _cells(line: str) -> list[str]:
    line = re.sub(r"</?t[rdh]\b[^>]*>", "|", line)
    separator = r"\|+" if "|" in line and "&" not in line else "&" if "&" in line else r"\s{2,}|\t"
    return [cell.strip("$* ") for cell in re.split(separator, line.strip("| "))]


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(_NUMBER, _digits(cell)))


def _digits(cell: str) -> str:
    return re.sub(r"[{}]|,(?=\d{3}\b)", "", cell)


def _columns(rows: Rows) -> list[tuple[str, Floats]]:
    """The columns of numbers with their headings, down to a row of totals."""
    headings, first, *_ = rows
    numeric = [k for k, cell in enumerate(first) if _is_number(cell)]
    body = list(takewhile(lambda row: all(_is_number(row[k]) for k in numeric[:2]), rows[1:]))
    if any(re.search(r"dots|\.\.\.|[…⋮]", "".join(row)) for row in rows):
        return []  # some rows are left out
    body = [row for row in body if not re.search(r"(?i)sum|sigma|total|mean|Σ|∑", row[0])]
    whole = [k for k in numeric if len(body) > 1 and all(_is_number(row[k]) for row in body)]
    table = np.array([[_digits(row[k]) for k in whole] for row in body], float)
    if len(body) > 3 and len(whole) > 1 and np.allclose(table[:-1].sum(axis=0), table[-1], rtol=1e-3):
        table = table[:-1]
    return [(headings[k], table[:, position]) for position, k in enumerate(whole)]


def _named(rows: Rows) -> tuple[Floats, Floats, bool] | None:
    columns = {_axis(heading): values for heading, values in reversed(_columns(rows))}
    return (columns["x"], columns["y"], True) if {"x", "y"} <= set(columns) else None


def _unnamed(rows: Rows) -> tuple[Floats, Floats, bool] | None:
    """Two columns under other headings may be x and y. A third may number the rows."""
    columns = [values for _, values in _columns(rows)]
    if len(columns) == 3 and (np.diff(columns[0]) == 1).all():
        columns = columns[1:]
    return (columns[0], columns[1], False) if len(columns) == 2 else None


def _axis(heading: str) -> str:
    """The x or y that a heading names. One that works with them, such as xy or ŷ − y, names neither."""
    letters = re.findall(r"(?<![A-Za-z\\])[xXyY](?![A-Za-z\d])", heading)
    is_derived = re.search(r"hat|bar|pred|\u0302|[-−*²]\s*\S|\^\{?2|_\{?\d|[hf]\w*\(", heading.strip("* "))
    return letters[0].lower() if len(letters) == 1 and not is_derived else ""
