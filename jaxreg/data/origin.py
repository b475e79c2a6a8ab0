"""Where a data set came from, and how its rows and columns are described to the user."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jaxreg.data.inputs import Input, categories, listed
from jaxreg.display import format_count


@dataclass(frozen=True)
class Origin:
    """Where the rows came from, and what was left out on the way."""

    name: str = "arrays"
    path: Path | None = None  # no output may overwrite it
    left_out: Mapping[str, str] = field(default_factory=dict)  # column: reason
    dropped_rows: int = 0  # with a missing cell
    skipped_rows: Mapping[str, int] = field(default_factory=dict)  # how many are "comment" or "empty"
    summary_rows: tuple[str, ...] = ()  # where totals, means and the like were left out
    default_target: int | None = None  # the target's column number, unless the user chose it
    has_header: bool = True
    loaded: bool = False  # whether `load` chose the rows and columns
    is_part: bool = False  # whether these are some of the source's rows, as a fold is
    weights: str = ""  # the column of sample weights
    keywords: Mapping[str, Any] = field(default_factory=dict)  # with which `load` reads a file like this one

    @property
    def target_remark(self) -> str:
        """What follows the target's name if jaxreg chose it."""
        if not self.default_target:
            return ""
        if self.has_header:
            return " (by default; choose another with --target NAME or target=)"
        return f" (column {self.default_target}, by default; choose another with --target NUMBER or target=)"

    def omissions(self) -> dict[str, str]:
        """The rows and columns that were left out, as facts for a table."""
        facts = {}
        if self.dropped_rows:
            facts["dropped"] = f"{format_count(self.dropped_rows, 'row')} with a missing cell"
        if self.skipped_rows:
            facts["skipped"] = ", ".join(
                format_count(n, f"{kind} line") for kind, n in self.skipped_rows.items()
            )
        if self.summary_rows:
            facts["totals left out"] = listed(self.summary_rows)
        if self.left_out:
            facts["left out"] = ", ".join(f"{name} ({reason})" for name, reason in self.left_out.items())
        return facts


def column_facts(inputs: Sequence[Input]) -> dict[str, str]:
    """The categories' baselines and the columns' units, as facts for a table."""
    facts = {}
    if found := categories(inputs):
        facts["baseline"] = ", ".join(f"{name}={levels[0]}" for name, levels in found.items())
    units = {
        column.name: "days since 1970-01-01" if column.kind == "date" else column.unit for column in inputs
    }
    if any(units.values()):
        facts["units"] = ", ".join(f"{name} in {unit}" for name, unit in units.items() if unit)
    return facts
