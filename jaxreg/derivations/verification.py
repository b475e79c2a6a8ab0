"""What `verify` returns."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from jaxreg.display import Result, Table

type Verdict = Literal["right", "wrong", "unread"]
SCALE_NAMES = ("1/2m", "1/m", "1/2", "1")  # of the costs that can be required
VERDICTS: tuple[Verdict, ...] = ("wrong", "unread", "right")


class Unread(Exception):
    """Something was not understood, for the reason given. It ends as a verdict, never as an error."""


@dataclass(frozen=True)
class Check:
    """The verdict on one `=` of a formula, or on one function.

    `subject` is what was written and `reading` how it was understood. A wrong verdict has a
    `counterexample`, and where a known slip explains the values, its name in `mistake`.
    `remarks` name the typos repaired and the conventions seen. `fix` is the corrected formula or line,
    where one small edit makes it right, and `span` is the part of `subject` that is at fault.
    """

    verdict: Verdict
    message: str
    subject: str
    kind: str | None = None
    line: int | None = None
    cell: int | None = None
    reading: str | None = None
    parameter: str | None = None
    mistake: str | None = None
    counterexample: str | None = None
    remarks: tuple[str, ...] = ()
    source: Literal["code", "note"] = "note"
    fix: str | None = None
    span: tuple[int, int] | None = None
    file: str | None = None

    def unread(self, reason: str) -> Check:
        """This check with its verdict withdrawn, and `reason` as its message."""
        blank: dict[str, Any] = dict.fromkeys(("parameter", "mistake", "counterexample", "fix", "span"))
        return replace(self, verdict="unread", message=reason, **blank)

    @property
    def place(self) -> str:
        numbers = (("cell", self.cell), ("line", self.line))
        return ", ".join(filter(None, [self.file, *(f"{name} {value}" for name, value in numbers if value)]))

    @property
    def headline(self) -> str:
        return f"{', '.join(filter(None, [self.verdict, self.place]))}: {self.message}"

    def details(self) -> dict[str, str]:
        """What is shown under the headline. The part at fault is marked »thus«."""
        written = self.subject
        if self.span and written[slice(*self.span)].strip() not in ("", written.strip()):
            start, end = self.span
            written = f"{written[:start]}»{written[start:end]}«{written[end:]}"
        facts = {
            "written": written,
            "read as": self.reading,
            "fix": self.fix,
            "example": self.counterexample,
            "note": "; ".join(self.remarks),
        }
        return {label: text for label, text in facts.items() if text}


@dataclass(frozen=True, repr=False)
class Verification(Result):
    """True if something was checked and every check is right, so `assert verify(f)` works.

    `not_checked` lists what was passed over. With `show_all`, right checks are printed in full.
    """

    checks: tuple[Check, ...]
    device: str
    title: str = "Verification"
    not_checked: tuple[str, ...] = ()
    path: str | None = None
    show_all: bool = False

    @property
    def verdict(self) -> Verdict:
        return worst(check.verdict for check in self.checks)

    @property
    def ok(self) -> bool:
        return self.verdict == "right"

    def __bool__(self) -> bool:
        return self.ok

    def with_verdict(self, verdict: Verdict) -> list[Check]:
        """The checks that have this `verdict`."""
        return [check for check in self.checks if check.verdict == verdict]

    def tally(self) -> str:
        counts = {verdict: len(self.with_verdict(verdict)) for verdict in reversed(VERDICTS)}
        tally = ", ".join(f"{number} {verdict}" for verdict, number in counts.items() if number)
        return tally or "none: nothing to check was found"

    def tables(self) -> list[Table]:
        facts = {"checks": self.tally(), "device": self.device}
        if self.checks and all(check.line is None and check.reading is None for check in self.checks):
            rows = [(check.subject, check.verdict, check.message) for check in self.checks]
            return [Table(self.title, ("formula", "verdict", "evidence"), rows, facts)]
        right = self.with_verdict("right")
        in_full = [
            *self.with_verdict("wrong"),
            *self.with_verdict("unread"),
            *(right if self.show_all else []),
        ]
        tables = [Table(check.headline, facts=check.details()) for check in in_full]
        if right and not self.show_all:
            tables.append(Table("Right", notes=[f" {one_line(check)}" for check in right]))
        if self.not_checked:
            tables.append(Table("Not checked", notes=[f" {entry}" for entry in self.not_checked]))
        return [*tables, Table(self.title, facts=facts)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "ok": self.ok,
            "verdict": self.verdict,
            "checks": [asdict(check) for check in self.checks],
            "not_checked": self.not_checked,
            "device": self.device,
        }


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Wrong if any is, else unread if any is or there is none, else right."""
    return min(verdicts, key=VERDICTS.index, default="unread")


def one_line(check: Check) -> str:
    remarks = f" ({'; '.join(check.remarks)})" if check.remarks else ""
    reading = f"{check.reading}: " if check.reading and check.source == "note" else ""
    return f"{check.place or check.subject}: {reading}{check.message}{remarks}"
