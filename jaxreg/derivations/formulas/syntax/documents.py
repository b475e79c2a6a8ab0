"""Reads a note from text or from a file, and cuts it into statements."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxreg.data.files import open_input
from jaxreg.derivations.formulas import limits
from jaxreg.derivations.formulas.syntax.latex import Macros
from jaxreg.derivations.formulas.syntax.markdown import find_spans
from jaxreg.derivations.formulas.syntax.sections import Section, find_sections
from jaxreg.derivations.formulas.syntax.statements import Statement, find_statements
from jaxreg.derivations.formulas.syntax.tables import Points, find_points
from jaxreg.errors import InputError
from jaxreg.limits import check_limit

_SHORT = 1000  # characters of a note that can be expected to state its cost, if it has its own
_ONE_EXAMPLE = (
    r"(?i)stochastic|\bSGD\b|(?:one|single) (?:training |data )?(?:example|sample|point)"
    r"|随机|单个|一个(?:训练)?样本"
)
_ABSORBS = r"(?i)\b(?:absorb|fold|lump|merg|incorporat)\w*\b[^.\n]{0,80}(?:rate|alpha|eta|α|η|step)|吸收|并入"
_COST_ELSEWHERE = r"(?i)!\[|<img|\\includegraphics|squared? (?:error|residual|loss)|\bMSE\b|均方|平方[和误损]"


class Note(NamedTuple):
    """`stochastic` says that its prose speaks of one example at a time. With `cost_elsewhere`, the cost may
    be in a picture or in words. With `absorbs`, it speaks of taking a constant into the learning rate.
    """

    statements: list[Statement]
    points: list[Points]
    sections: list[Section]
    stochastic: bool
    cost_elsewhere: bool
    absorbs: bool


def note_of_text(text: str) -> Note:
    return note_of_cells([(None, text)])


def note_of_file(path: Path, encoding: str | None) -> Note:
    with open_input(path) as file:
        data = file.read(limits.FILE + 1)
    if len(data) > limits.FILE:
        raise InputError(f"{path} is past the limit of {limits.FILE:,} bytes for a note.")
    advice = "Name its encoding with --encoding, such as gbk, cp1252 or utf-16."
    try:
        text = data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"{encoding!r} is not a known text encoding.") from None
    except UnicodeError:
        raise InputError(f"{path} is not {encoding or 'utf-8'} text. {advice}") from None
    if "\x00" in text:
        raise InputError(f"{path} is not {encoding or 'utf-8'} text. {advice}")
    suffix = path.suffix.lower()
    return note_of_cells(_cells(text, path) if suffix == ".ipynb" else [(None, text)], suffix == ".tex")


def _cells(text: str, path: Path) -> list[tuple[int | None, str]]:
    """The Markdown cells, numbered among all the cells."""
    try:
        cells = enumerate(json.loads(text)["cells"], 1)
        return [
            (number, "".join(cell["source"])) for number, cell in cells if cell["cell_type"] == "markdown"
        ]
    except ValueError, LookupError, TypeError, RecursionError:
        raise InputError(
            f"{path} is not a notebook in format 4. Open it in Jupyter and save it again."
        ) from None


def note_of_cells(cells: Sequence[tuple[int | None, str]], latex: bool = False) -> Note:
    """`cells` are texts, each with its number in a notebook or `None`."""
    cells = [(cell, re.sub(r"\r\n?", "\n", re.sub(r"base64,[\w+/=]+", "", text))) for cell, text in cells]
    whole = "\n".join(text for _, text in cells)
    check_limit(len(whole) - len(cells) + 1, limits.NOTE, "characters", "Verify the note in parts.")
    latex = latex or "\\begin{document}" in whole
    macros: Macros = {}
    return Note(
        [each for cell, text in cells for each in find_statements(find_spans(text, latex), cell, macros)],
        [each for cell, text in cells for each in find_points(text, cell)],
        list(find_sections(cells)),
        bool(re.search(_ONE_EXAMPLE, whole)),
        len(whole) > _SHORT or bool(re.search(_COST_ELSEWHERE, whole)),
        bool(re.search(_ABSORBS, whole)),
    )
