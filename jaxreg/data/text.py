"""Delimited or aligned text. Its dialect is decided from its first lines, and then Polars reads every row.

Text goes to Polars in chunks of whole lines, tidied so that each line is one row or is blank.
"""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any, cast

import numpy as np
import polars as pl

from jaxreg.data.cells import is_number
from jaxreg.data.dialect import Dialect, find_dialect
from jaxreg.data.files import File
from jaxreg.data.layout import extent
from jaxreg.data.records import (
    COMMENT_SIGNS,
    SPACES,
    OpenQuote,
    bad_quote,
    read_record,
    split,
    starts_comment,
)
from jaxreg.data.table import Batch, Options, TableSource, numbered_names
from jaxreg.display import format_count
from jaxreg.errors import InputError

# All in bytes.
HEAD = 2**16
FIRST_CHUNK, CHUNK = 2**18, 2**22
LINE = 2**22  # the limit

HEAD_LINES = 12
QUOTE, NEWLINE = b'"\n'
NO_ROW = "\x1e"  # keeps the place of a comment, or of a row's further lines


class TextTable(TableSource):
    typed_by_hand = True

    def __init__(self, file: File, options: Options) -> None:
        self.file, self.name, self.path = file, file.name, file.path
        self.encoding = "utf-8" if file.decoded else options.encoding or "utf-8"
        self.dialect: Dialect = find_dialect(self.name, self._first_lines(), options)
        layout = self.dialect.layout
        self.has_header = layout.names is not None
        self.names = list(layout.names or numbered_names(layout.width))
        self.presumed_signs = self.dialect.presumed_signs

    def place(self, line: int) -> str:
        return f"line {line}"

    def batches(self, columns: Sequence[int], decimals: Mapping[int, str]) -> Iterator[Callable[[], Batch]]:
        line, unfinished = 1, b""
        for text, done in self._chunks():
            text = unfinished + text
            if line < (first := self.dialect.layout.first_line):
                *above, text = text.split(b"\n", first - line)
                line += len(above)
            text, unfinished, comments = self._one_row_a_line(text, line)
            if rows := int(np.count_nonzero(np.frombuffer(text, np.uint8) == NEWLINE)):
                yield partial(self._parse, text, range(line, line + rows), decimals, done, comments)
                line += rows
        if unfinished:
            raise bad_quote(self.name, line, "the file ends first")

    def _first_lines(self) -> list[str]:
        text = b""
        with closing(cast(Any, self._chunks())) as chunks:
            for chunk, _ in chunks:
                text += chunk
                if len(text) >= HEAD and (text.count(b"\n") >= HEAD_LINES or len(text) > LINE):
                    break
        lines = io.StringIO(text.decode())
        return lines.readlines(HEAD) + [line for _ in range(HEAD_LINES) if (line := lines.readline())]

    def _chunks(self) -> Iterator[tuple[bytes, float]]:
        """Whole lines of UTF-8, each ended by a line feed, and the share of the file that has been read."""
        with self.file.open() as (stream, done):
            size, rest = min(FIRST_CHUNK, CHUNK), b""
            # See `block_rows` on why a wide table needs long chunks.
            most = max(CHUNK, min(32 * CHUNK, 128 * len(getattr(self, "names", ())) ** 2))
            try:
                pieces = self._utf8(iter(lambda: stream.read(size), b""))
                for number, piece in enumerate(pieces):
                    piece = piece if number else piece.removeprefix(codecs.BOM_UTF8)
                    # A carriage return at the very end may be half of a line end.
                    end = max(piece.rfind(b"\n"), piece.rfind(b"\r", 0, -1)) + 1
                    if len(rest) + (piece.find(b"\n") if end else len(piece)) >= LINE:
                        raise InputError(f"{self.name} has a line past the limit of {LINE:,} bytes.")
                    if end:
                        yield _unified(rest + memoryview(piece)[:end]), done()
                    size, rest = min(4 * size, most), piece[end:] if end else rest + piece
                if rest:
                    yield _unified(rest + b"\n"), 1
            except UnicodeError:
                raise InputError(
                    f"{self.name} is not {self.encoding} text. Name its encoding with --encoding, such as "
                    "cp1252 (Western Windows), gbk (Chinese) or utf-16, or save it as UTF-8."
                ) from None

    def _utf8(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"{self.encoding!r} is not a known text encoding.") from None
        if codecs.lookup(self.encoding).name == "utf-8":
            return pieces
        return map(str.encode, codecs.iterdecode(pieces, self.encoding))

    def _one_row_a_line(self, text: bytes, line: int) -> tuple[bytes, bytes, int]:
        """Takes out comments, and rewrites the rows whose quotes are irregular or span lines.

        Also returns the lines of a last row that is unfinished, and the number of comments.
        """
        delimiter, layout = self.dialect.delimiter, self.dialect.layout
        regular = b'"' not in text or _regular_quotes(text, delimiter)
        if regular and not any(_starts_a_line(sign.encode(), text) for sign in COMMENT_SIGNS):
            return text, b"", 0
        lines, i, comments = text.decode().split("\n")[:-1], 0, 0
        while i < len(lines):
            taken = 1
            if starts_comment(lines[i]) and layout.is_comment(split(lines[i], delimiter)):
                lines[i], comments = NO_ROW, comments + 1
            elif not regular and '"' in lines[i]:
                try:
                    cells, taken = read_record(lines, i, delimiter)
                except OpenQuote:
                    break
                except csv.Error as error:
                    raise bad_quote(self.name, line + i, error) from None
                if taken > 1:
                    self._check_not_rows(lines[i : i + taken], line + i)
                quoted = ('"' + cell.replace('"', '""').replace("\n", " ") + '"' for cell in cells)
                lines[i : i + taken] = [delimiter.join(quoted), *[NO_ROW] * (taken - 1)]
            i += taken
        return "\n".join([*lines[:i], ""]).encode(), "\n".join([*lines[i:], ""]).encode(), comments

    def _check_not_rows(self, lines: Sequence[str], line: int) -> None:
        """Refuses a quoted cell that holds whole rows, as two ditto marks or stray quotes make."""
        rows = [split(text.replace('"', "'"), self.dialect.delimiter) for text in lines if text.strip()]
        full = [len(cells) >= len(self.names) > 1 and any(map(is_number, cells)) for cells in rows]
        if sum(full) > 1:
            raise InputError(
                f"{self.name}, line {line}: a quoted cell starts here and swallows the rows down to line "
                f"{line + len(lines) - 1}. Remove the quote, or write out what it stands for."
            )

    def _parse(
        self, text: bytes, lines: range, decimals: Mapping[int, str], done: float, comments: int
    ) -> Batch:
        width = len(self.names)
        if self.dialect.delimiter == SPACES:
            text = _single_spaced(text)
        elif self.dialect.aligned:
            text = re.sub(rb"(?m)^\t+|(?<=\t)[\t ]+", b"", text)
        frame = self._as_numbers(text, decimals)
        converted = frame is not None
        if frame is None:
            try:
                frame = self._read(text, {})
            except pl.exceptions.PolarsError:
                if (mended := self._without_doubled_tabs(text)) != text:
                    return self._parse(mended, lines, decimals, done, comments)
                self._check_widths(text, lines, range(len(lines)))
                frame = self._read(text, {}, truncate=True)
        assert len(frame) == len(lines)
        for extra in frame[:, width:]:
            self._check_widths(text, lines, (extra.str.strip_chars() != "").arg_true())
        if self.dialect.aligned:
            self._check_widths(text, lines, frame.to_series(width - 1).is_null().arg_true())
        frame = frame[:, :width]
        if converted or not _may_be_blank(frame.to_series()):
            return Batch(frame, lines, done, comments)
        # In a table of one column, a blank line is a missing value.
        rows = [
            row != NO_ROW.encode() and (width == 1 or bool(row.strip(b" \x1a")))
            for row in text.split(b"\n")[:-1]
        ]
        return Batch(frame.filter(pl.Series(rows)), np.array(lines)[rows], done, comments)

    def _without_doubled_tabs(self, text: bytes) -> bytes:
        """Closes the gaps in a row that is too long and has exactly one value for each column.

        Such a row fits the table in one way only. Where rows usually run past the last column, as a
        spreadsheet's do beside a margin note, the gap is an empty cell and stays.
        """
        width = len(self.names)
        if self.dialect.delimiter != "\t" or self.dialect.span > width or b"\t\t" not in text:
            return text

        def mended(row: bytes) -> bytes:
            cells = row.rstrip(b"\t ").split(b"\t")
            values = [cell for cell in cells if cell.strip()]
            fits = len(cells) > width == len(values) > 1 and cells[0].strip()
            whole_quotes = all(cell.count(b'"') % 2 == 0 for cell in values)  # no tab is inside a cell
            return b"\t".join(values) if fits and whole_quotes else row

        return b"\n".join(mended(row) if b"\t\t" in row else row for row in text.split(b"\n"))

    def _as_numbers(self, text: bytes, decimals: Mapping[int, str]) -> pl.DataFrame | None:
        """Lets Polars convert numbers as it parses. Returns `None` for any other cell or a blank row."""
        comma = "," in decimals.values() and self.dialect.delimiter != "," and b"." not in text
        safe = (",",) if comma else (".",) if b"." in text else (".", "")
        plain = {j: pl.Float64 for j, mark in decimals.items() if mark in safe}
        if not plain or NO_ROW.encode() in text:
            return None
        marks = [mark for mark in ("NA", "?") if mark[:1].encode() in text]
        with suppress(pl.exceptions.PolarsError):
            frame = self._read(text, plain, null_values=marks or None, decimal_comma=comma)
            blank = pl.all_horizontal(pl.nth(list(plain)).is_null()).any()
            if not frame.to_series(min(plain)).has_nulls() or not frame.select(blank).item():
                return frame
        return None

    def _read(
        self, text: bytes, types: Mapping[int, Any], truncate: bool = False, **options: Any
    ) -> pl.DataFrame:
        """Parses every column, since only then does Polars notice a row that is too long."""
        delimiter = self.dialect.delimiter
        if not delimiter.isascii():
            text, delimiter = text.replace(delimiter.encode(), b"\x1f"), "\x1f"
        names = [str(j) for j in range(self.dialect.span)]
        return pl.read_csv(
            delimiter.join(names).encode() + b"\n" + text,
            separator=delimiter,
            quote_char='"' if b'"' in text else None,
            schema={name: types.get(j, pl.String) for j, name in enumerate(names)},
            truncate_ragged_lines=truncate,
            **options,
        )

    def _check_widths(self, text: bytes, lines: range, rows: Any) -> None:
        """Refuses a row that is too long. In aligned text, it refuses one that is too short as well.

        Spreadsheets leave off empty cells at the end, but between spaces any cell could be the missing
        one.
        """
        texts, width = text.split(b"\n") if len(rows) else [], len(self.names)
        for i in rows:
            cells = split(texts[i].decode().strip("\x1a" + NO_ROW), self.dialect.delimiter)
            if extent(cells) > width or (self.dialect.aligned and 0 < extent(cells) < width):
                raise InputError(
                    f"{self.name}, line {lines[i]} has {format_count(extent(cells), 'cell')}, but the "
                    "table has "
                    f"{width} {'names' if self.has_header else 'columns'}. Correct that line, quote any "
                    "cell that holds the delimiter, or check --delimiter. If a name is missing, use --names."
                )


def _unified(text: bytes) -> bytes:
    if not text.isascii():
        text.decode()  # which refuses what is not UTF-8
    if b"\0" in text and text.count(b"\0") > len(text) // 4:  # UTF-16 can pass for UTF-8
        raise UnicodeError
    if b"\r" not in text:
        return text
    text = text.replace(b"\r\n", b"\n")
    return text.replace(b"\r", b"\n")


def _starts_a_line(sign: bytes, text: bytes) -> bool:
    return sign[:1] in text and (
        text.startswith(sign) or any(gap + sign in text for gap in (b"\n", b" ", b"\t"))
    )


def _single_spaced(text: bytes) -> bytes:
    text = text if text.isascii() else text.replace("\u3000".encode(), b" ")
    if not (text.startswith(b" ") or any(gap in text for gap in (b"  ", b"\t", b"\n ", b" \n"))):
        return text
    return b"\n".join(b" ".join(line.split()) for line in text.split(b"\n"))


def _may_be_blank(cells: pl.Series) -> bool:
    return cells.has_nulls() or cells.str.contains(f"^[ \x1a{NO_ROW}]*$").any()


def _regular_quotes(text: bytes, delimiter: str) -> bool:
    """Whether quotes come in pairs within a line, around whole cells or doubled inside them."""
    characters = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(characters == QUOTE)
    if len(quotes) % 2 or (np.searchsorted(quotes, np.flatnonzero(characters == NEWLINE)) % 2).any():
        return False
    allowed = np.zeros(256, bool)
    allowed[[QUOTE, NEWLINE, *(b" \t" if delimiter == SPACES else delimiter.encode()[:1])]] = True
    # The text ends with a line feed, which so also comes before a quote at the very start.
    return bool(allowed[characters[quotes[::2] - 1]].all() and allowed[characters[quotes[1::2] + 1]].all())
