"""The verdicts on a whole class, as a table, as `grades.csv`, and as feedback to send back."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxreg.derivations.verification import VERDICTS, Verdict, Verification, one_line, worst
from jaxreg.display import Result, Table, escape_control_characters, format_count
from jaxreg.errors import InputError
from jaxreg.writing import PathLike, atomic_write, spreadsheet_text

_COLUMNS = ("submission", "verdict", "right", "wrong", "unread", "mistakes", "first_problem", "feedback")
_SIGNATURE = "<!-- Written by jaxreg verify. -->"
_COMMONEST = 5


@dataclass(frozen=True, repr=False)
class Grades(Result):
    """A `Verification` for each submission. True if there is one, and all are right.

    `not_checked` names the files of a folder that are neither code nor notes.
    """

    submissions: tuple[Verification, ...]
    not_checked: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict:
        return worst(submission.verdict for submission in self.submissions)

    @property
    def ok(self) -> bool:
        return self.verdict == "right"

    def __bool__(self) -> bool:
        return self.ok

    @property
    def commonest_mistakes(self) -> dict[str, int]:
        """How many submissions have each named mistake, commonest first."""
        return dict(Counter(name for each in self.submissions for name in _mistakes(each)).most_common())

    def tables(self) -> list[Table]:
        rows = [
            (name, each.verdict, _first_problem(each) or each.tally())
            for name, each in zip(self._names(), self.submissions, strict=True)
        ]
        verdicts = Counter(each.verdict for each in self.submissions)
        tally = ", ".join(
            f"{verdicts[verdict]} {verdict}" for verdict in reversed(VERDICTS) if verdicts[verdict]
        )
        facts = {"submissions": tally or "none was found"}
        if self.not_checked:
            facts["not checked"] = ", ".join(self.not_checked)
        tables = [Table("Submissions", ("submission", "verdict", "first problem, or checks"), rows, facts)]
        if mistakes := list(self.commonest_mistakes.items())[:_COMMONEST]:
            counts = {name: format_count(number, "submission") for name, number in mistakes}
            tables.append(Table("Commonest mistakes", facts=counts))
        return tables

    def to_dict(self) -> dict[str, Any]:
        names = ("ok", "verdict", "submissions", "commonest_mistakes", "not_checked")
        return {name: getattr(self, name) for name in names}

    def _names(self) -> list[str]:
        """Each submission's own name, or its whole path where two share one."""
        paths = [Path(each.path or "formula") for each in self.submissions]
        uses = Counter(path.name.casefold() for path in paths)
        return [path.name if uses[path.name.casefold()] == 1 else path.as_posix() for path in paths]

    def save(self, folder: PathLike) -> None:
        """Writes grades.csv and each submission's feedback into `folder`. It replaces only its own files."""
        target = check_folder(folder)
        names = self._names()
        files: list[str] = []
        for name in names:
            plain = re.sub(r'[\\/:*?"<>|\x00-\x1f]+', "_", name).lstrip("._")[-150:]
            clashes = sum(file.casefold().startswith(f"{plain}.".casefold()) for file in files)
            files.append(
                f"{plain}.{clashes + 1}.md"
                if f"{plain}.md".casefold() in map(str.casefold, files)
                else f"{plain}.md"
            )
        for file in files:
            _require_own(target / file, _SIGNATURE)
        target.mkdir(parents=True, exist_ok=True)
        table = io.StringIO()
        writer = csv.writer(table)
        writer.writerow(_COLUMNS)
        for name, file, each in zip(names, files, self.submissions, strict=True):
            counts = [len(each.with_verdict(verdict)) for verdict in ("right", "wrong", "unread")]
            texts = "; ".join(_mistakes(each)), _first_problem(each), file
            cells = [spreadsheet_text(escape_control_characters(text)) for text in (name, *texts)]
            writer.writerow([cells[0], each.verdict, *counts, *cells[1:]])
            with atomic_write(target / file) as stream:
                stream.write("\n".join(_feedback(name, each)).encode())
        with atomic_write(target / "grades.csv") as stream:
            stream.write(table.getvalue().encode("utf-8-sig"))  # by the mark, Excel knows it for UTF-8


def check_folder(folder: PathLike) -> Path:
    """Refuses a place for the feedback that would cost someone a file."""
    target = Path(folder).expanduser()
    if target.exists() and not target.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the feedback.")
    _require_own(target / "grades.csv", ",".join(_COLUMNS))
    return target


def holds_feedback(folder: Path) -> bool:
    return _starts_with(folder / "grades.csv", ",".join(_COLUMNS))


def _starts_with(path: Path, first_line: str) -> bool:
    return path.is_file() and path.read_text("utf-8-sig", errors="replace").partition("\n")[0] == first_line


def _require_own(path: Path, first_line: str) -> None:
    if path.exists() and not _starts_with(path, first_line):
        raise InputError(f"{path} is not as jaxreg wrote it, and would be replaced. Name another folder.")


def _mistakes(verification: Verification) -> list[str]:
    return list(dict.fromkeys(check.mistake for check in verification.with_verdict("wrong") if check.mistake))


def _first_problem(verification: Verification) -> str:
    for check in [*verification.with_verdict("wrong"), *verification.with_verdict("unread")]:
        return ": ".join(filter(None, [check.place, check.message]))
    return "" if verification.checks else "nothing to check was found"


def _text(words: str) -> str:
    """Markdown that shows as these very words."""
    return re.sub(r"[\\`*_\[\]<>&$#|~!@]", r"\\\g<0>", " ".join(escape_control_characters(words).split()))


def _feedback(name: str, verification: Verification) -> Iterator[str]:
    yield from (
        _SIGNATURE,
        f"# {_text(name)}: {verification.verdict}",
        "",
        f"Checks: {verification.tally()}.",
        "",
    )
    for check in [*verification.with_verdict("wrong"), *verification.with_verdict("unread")]:
        yield from (f"## {_text(', '.join(filter(None, [check.verdict.capitalize(), check.place])))}", "")
        yield from (_text(check.message), "")
        yield from (f"- **{label.capitalize()}:** {_text(text)}" for label, text in check.details().items())
        yield ""
    right = [one_line(check) for check in verification.with_verdict("right")]
    for title, entries in (("Right", right), ("Not checked", verification.not_checked)):
        if entries:
            yield from (f"## {title}", "", *(f"- {_text(entry)}" for entry in entries), "")
