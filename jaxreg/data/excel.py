"""A sheet of an Excel or OpenDocument workbook, held whole: it has at most about a million rows."""

import zipfile
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl
import python_calamine as calamine

from jaxreg.data.cells import as_cell, is_number
from jaxreg.data.files import File
from jaxreg.data.frames import SlicedTable
from jaxreg.data.layout import RECORDS, extent, find_layout
from jaxreg.data.records import Record
from jaxreg.data.table import Batch, Options, numbered_names
from jaxreg.errors import InputError


class SheetTable(SlicedTable):
    typed_by_hand = True
    presumed_signs = ""  # these matter only for numbers stored as text, which could come from anywhere

    def __init__(self, name: str, rows: Sequence[Record], options: Options) -> None:
        self.name = name
        layout = find_layout(name, "row", rows[: 4 * RECORDS], options, aligned=False)
        self.has_header = layout.names is not None
        self.names = list(layout.names or numbered_names(layout.width))
        below = rows[layout.first_line - 1 :]
        data = [row for row in below if not layout.is_comment(row.cells)]
        for line, cells in data:
            if extent(cells) > layout.width:
                raise InputError(
                    f"{name}, row {line} has a cell to the right of the table. Move it, or add a header."
                )
        columns = list(zip(*(cells for _, cells in data), strict=True))[: layout.width]
        self.frame = pl.DataFrame([pl.Series(str(j), cells, pl.String) for j, cells in enumerate(columns)])
        self.height, self.lines = len(data), np.array([line for line, _ in data])
        self.comments = len(below) - len(data)

    def read(self, rows: slice, columns: Sequence[int]) -> pl.DataFrame:
        return self.frame[rows]

    def _batch(self, rows: Any, columns: Sequence[int]) -> Batch:
        return super()._batch(rows, columns)._replace(comments=0 if rows.start else self.comments)

    def place(self, line: int) -> str:
        return f"row {line}"


def open_sheet(file: File, options: Options) -> SheetTable:
    """The sheet that was asked for, or else the first visible one with two columns of numbers."""
    try:
        with file.open() as (stream, _), calamine.load_workbook(stream) as book:
            best: tuple[tuple[int, int], str, list[Record]] | None = None
            for title in _titles(file, book, options.sheet):
                # The reader knows no merged cells in OpenDocument.
                rows = _records(
                    book.get_sheet_by_name(title, load_merged_cells=b"opendocument" not in file.start)
                )
                numbers = [sum(map(is_number, cells)) for _, cells in rows[:RECORDS]]
                score = min(2, sum(count > 1 for count in numbers)), sum(map(bool, numbers))
                best = max(best or (score, title, rows), (score, title, rows), key=lambda sheet: sheet[0])
                if score[0] == 2:
                    break
            several = len(book.sheet_names) > 1
    except calamine.CalamineError as error:
        raise InputError(
            f"{file.name} is not a workbook that can be read ({error}). "
            "If it is a zip archive, unpack it first."
        ) from None
    if best is None:
        raise InputError(f"{file.name} has no visible sheet. Name one with --sheet.")
    _, title, rows = best
    margin = min(
        (next(j for j, cell in enumerate(cells) if cell) for _, cells in rows if any(cells)), default=0
    )
    rows = [Record(line, cells[margin:]) for line, cells in rows] if margin else rows
    table = SheetTable(f"{file.name}, sheet {title}" if several else file.name, rows, options)
    table.hidden_columns = {j - margin for j in _hidden_columns(file, title)}
    return table


def _records(sheet: calamine.CalamineSheet) -> list[Record]:
    """The sheet's rows, from cell A1.

    A merged cell is repeated in each of its rows, and a merged number in each of its columns.
    """
    if sheet.start is None:
        return []
    rows = [list(map(_cell, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
    try:
        merged = sheet.merged_cell_ranges
    except calamine.MergedCellsNotLoaded, calamine.MergedCellsNotSupported:
        merged = []
    for (top, left), (bottom, right) in merged:
        if top < len(rows) and left < len(rows[top]):
            value = rows[top][left]
            if right > left and not is_number(value):  # a title, or a name over several columns
                continue
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [value] * len(row[left : right + 1])
    return [Record(line, row) for line, row in enumerate(rows, 1)]


def _cell(value: Any) -> str:
    return value.value if isinstance(value, calamine.CellError) else as_cell(value)


def _hidden_columns(file: File, title: str) -> list[int]:
    """The hidden columns, counting from A. The reader does not report them, so this reads the .xlsx XML."""
    if not file.start.startswith(b"PK"):
        return []
    with file.open() as (stream, _), zipfile.ZipFile(stream) as archive:
        try:
            sheets, links = (
                ElementTree.fromstring(archive.read(f"xl/{part}"))
                for part in ("workbook.xml", "_rels/workbook.xml.rels")
            )
            sheet = next(sheet for sheet in sheets.iterfind(".//{*}sheet") if sheet.get("name") == title)
            key = next(value for name, value in sheet.items() if name.endswith("}id"))
            target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
            part = archive.open(target[1:] if target.startswith("/") else f"xl/{target}")
        except KeyError, StopIteration:
            return []
        hidden: list[int] = []
        with part:
            for _, element in ElementTree.iterparse(part, ["start"]):
                if element.tag.endswith("}sheetData"):
                    break
                if element.tag.endswith("}col") and element.get("hidden") in ("1", "true"):
                    hidden += range(int(element.attrib["min"]) - 1, min(int(element.attrib["max"]), 2**14))
        return hidden


def _titles(file: File, book: calamine.CalamineWorkbook, wanted: str | None) -> list[str]:
    if wanted is None:
        usable = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
        return [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == usable]
    if titles := [title for title in book.sheet_names if title.casefold() == str(wanted).casefold()]:
        return titles
    raise InputError(f"{file.name} has no sheet {wanted!r}. Its sheets are: {', '.join(book.sheet_names)}.")
