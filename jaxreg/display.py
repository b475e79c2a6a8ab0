"""Results described once as tables, and rendered as terminal text, HTML or JSON."""

import html
import io
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table as RichTable
lazy from rich.text import Text

# Control characters and direction overrides, with which a name could rewrite a terminal.
_CONTROL_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

JSON_CHUNK_SIZE = 2**14  # array elements serialised at a time


def escape_control_characters(text: str) -> str:
    """Replace each control character in `text` with its escape sequence."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def format_number(value: float, digits: int = 10) -> str:
    """Format `value` with `digits` significant digits.

    >>> format_number(1 / 3, 4), format_number(float("inf"))
    ('0.3333', 'inf')
    """
    return f"{value + 0.0:.{digits}g}"


def format_count(value: float, noun: str = "") -> str:
    """Format the integer `value` with thousands separators, followed by the pluralised `noun`.

    >>> format_count(1500, "step"), format_count(1, "row"), format_count(2.5e20)
    ('1,500 steps', '1 row', '2.50e+20')
    """
    text = f"{value:,.0f}" if value < 1e15 else f"{Decimal(value):.3g}"  # any size of int
    return f"{text} {noun}{'' if value == 1 else 's'}" if noun else text


@dataclass(frozen=True)
class Table:
    """A title above optional rows of cells, labelled facts and notes. All of them are plain text."""

    title: str
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    facts: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def print(self, console: Console) -> None:
        console.print(Text(escape_control_characters(self.title), style="bold"), soft_wrap=True)
        if self.columns:
            table = RichTable(box=box.SIMPLE_HEAD, show_edge=False)
            for index, name in enumerate(self.columns):
                numeric = all(re.match(r"-?(\d|inf|nan|never|$)", row[index]) for row in self.rows)
                table.add_column(
                    Text(escape_control_characters(name)),
                    justify="right" if numeric else "left",
                    overflow="fold",
                )
            for row in self.rows:
                table.add_row(*(Text(escape_control_characters(cell)) for cell in row))
            console.print(table)
        width = max(map(len, self.facts), default=0)
        for label, value in self.facts.items():
            console.print(Text(escape_control_characters(f" {label:<{width}}  {value}")), soft_wrap=True)
        for note in self.notes:
            console.print(Text(escape_control_characters(note)), soft_wrap=True)

    def html(self) -> str:
        def wrap(tag: str, *texts: str) -> str:
            return "".join(f"<{tag}>{html.escape(escape_control_characters(text))}</{tag}>" for text in texts)

        parts = [wrap("h4", self.title)]
        if self.columns:
            body = "".join(f"<tr>{wrap('td', *row)}</tr>" for row in self.rows)
            parts.append(
                f"<table><thead><tr>{wrap('th', *self.columns)}</tr></thead><tbody>{body}</tbody></table>"
            )
        if self.facts:
            body = "".join(
                f"<tr>{wrap('th', label)}{wrap('td', value)}</tr>" for label, value in self.facts.items()
            )
            parts.append(f'<table class="facts"><tbody>{body}</tbody></table>')
        # The two "ignore" classes keep Jupyter from reading a `$` in a name as mathematics.
        parts.append(wrap("p", *self.notes))
        return f'<div class="jaxreg tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class Result:
    """Gives a class that defines `tables` and `to_dict` its text, and its look in Jupyter."""

    def tables(self) -> list[Table]:
        """The result as tables of text."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """The attributes that `--json` prints."""
        raise NotImplementedError

    def context(self) -> list[Table]:
        """What comes before `tables` where the result is shown alone, as in a notebook."""
        return []

    def print(self, console: Console) -> None:
        """Prints the tables to `console`, a rich Console."""
        _print_tables(self.tables(), console)

    def __repr__(self) -> str:
        text = io.StringIO()
        console = Console(file=text, width=110, color_system=None, force_jupyter=False)
        _print_tables([*self.context(), *self.tables()], console)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in [*self.context(), *self.tables()])


def _print_tables(tables: Sequence[Table], console: Console) -> None:
    for index, table in enumerate(tables):
        if index:
            console.print()
        table.print(console)


def to_jsonable(value: Any) -> Any:
    """Convert `value` to lists, dicts and numbers. A non-finite number becomes `None`."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Result):
        return to_jsonable(value.to_dict())
    if hasattr(value, "tolist"):
        return to_jsonable(value.tolist())
    if isinstance(value, Mapping):
        return {key: to_jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_jsonable(item) for item in value]
    return value


def iter_json_chunks(value: Any) -> Iterator[str]:
    """Yield the JSON of `to_jsonable(value)` in chunks, so that no large array is converted at once.

    >>> "".join(iter_json_chunks({"cost": [1.5, float("inf")]}))
    '{"cost": [1.5, null]}'
    """
    if isinstance(value, Result):
        value = value.to_dict()
    if isinstance(value, Mapping):
        yield "{"
        for index, (key, item) in enumerate(value.items()):
            yield f"{', ' if index else ''}{json.dumps(str(key))}: "
            yield from iter_json_chunks(item)
        yield "}"
    elif getattr(value, "ndim", 0) and value.dtype.kind == "f" and value.size:
        yield from _iter_array_chunks(value)
    else:
        yield json.dumps(to_jsonable(value), allow_nan=False)


def _iter_array_chunks(array: Any) -> Iterator[str]:
    rows_per_chunk = JSON_CHUNK_SIZE // array[0].size
    yield "["
    for start in range(0, len(array), rows_per_chunk or 1):
        if start:
            yield ", "
        if rows_per_chunk:
            text = json.dumps(array[start : start + rows_per_chunk].tolist())[1:-1]
            yield text.replace("-Infinity", "null").replace("Infinity", "null").replace("NaN", "null")
        else:
            yield from _iter_array_chunks(array[start])
    yield "]"
