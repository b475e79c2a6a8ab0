"""Finds columns by name, and knows the names that identifiers have."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from jaxreg.data.inputs import listed
from jaxreg.data.table import TableSource
from jaxreg.errors import InputError

type ColumnKey = str | int  # a name, or a number from 1

_COUNTERS = "year|quarter|month|week|day|hour|minute|time|period|step|epoch|cycle|generation|age|atomic"
_IDENTIFIER = re.compile(
    rf"(?!(?:{_COUNTERS}) )(?:.+ )?(?:id|uid|no|nr|nro|idx|serial)|id .+"
    r"|(?:(?:row|serial|s|sl|sr|obs|observation|case|record|sample|roll|order|customer|account|employee"
    r"|patient|subject|student|invoice|item|line|run) ?)(?:number|num|no|id|index|names?|labels?)"
    r"|(?:user|passenger|house|car|product|emp|store|movie|player|listing|p)id"
    r"|obs|observation|index|row|rowid|key|sn|instant|record|number|num|n o|№|#"
    r"|.*(?:序号|编号|編號|番号)|번호"
)
# These name an identifier only over a plain count of the rows.
_UNITS = re.compile(
    r"i|case|subject|person|student|patient|individual|participant|respondent|sample|specimen|item|unit|entry"
    r"|customer|employee|house|home|car|store|run|code|level 0|.+ (?:number|num|code|index)"
)


def is_identifier_name(name: str, counts_rows: bool = False) -> bool:
    """Whether a column with this name is likely to hold identifiers.

    >>> [is_identifier_name(name) for name in ("No", "PassengerId", "Serial No.", "week no", "humid")]
    [True, True, True, False, False]
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    words = " ".join(re.findall(r"[^\W_]+", spaced)) or spaced
    if _IDENTIFIER.fullmatch(words):
        return True
    return counts_rows and _UNITS.fullmatch(words) is not None and not is_counter_name(words)


def is_counter_name(name: str) -> bool:
    return re.match(rf"(?:{_COUNTERS})s?\b", name, re.IGNORECASE) is not None


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).lstrip("# ")


def as_list(values: Any) -> list[Any]:
    """Several values, one, or one text with commas between them, as an option gives it."""
    if isinstance(values, str):
        return next(csv.reader([" ".join(values.split())], skipinitialspace=True))
    return list(values) if isinstance(values, Iterable) else [values]


class Names:
    """Finds a column by its name: exactly, or else whatever the case, spacing and form of accents."""

    def __init__(self, table: TableSource) -> None:
        self.source = table.name
        self.labels = [table.label(j) for j in range(len(table.names))]
        self.exact = {label: j for j, label in enumerate(self.labels)}
        self.folded: dict[str, list[int]] = {}
        for j, label in enumerate(self.labels):
            self.folded.setdefault(folded(label), []).append(j)

    def get(self, name: str) -> int | None:
        matches = self.folded.get(folded(name), [])
        return self.exact.get(name, matches[0] if len(matches) == 1 else None)

    def find(self, column: ColumnKey) -> int:
        text = str(column).strip()
        if (j := self.get(text)) is not None:
            return j
        if text.isdecimal() and len(text) < 10 and 1 <= int(text) <= len(self.labels):
            return int(text) - 1
        raise self.unknown([text], f" They are also numbered from 1 to {len(self.labels)}.")

    def find_all(self, columns: Any) -> list[int]:
        whole = isinstance(columns, str) and self.get(columns) is not None
        return [self.find(column) for column in ([columns] if whole else as_list(columns))]

    def unknown(self, missing: Sequence[str], advice: str = "") -> InputError:
        return InputError(
            f"{self.source} has no column {listed(list(map(repr, missing)))}. "
            f"Its columns are: {listed(self.labels)}.{advice}"
        )
