"""A note from its text to its verdicts."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxreg.derivations.formulas.aliases import with_usual_letters
from jaxreg.derivations.formulas.chains import read_chains
from jaxreg.derivations.formulas.marks import narrowed
from jaxreg.derivations.formulas.reader import LOOK_AHEAD, Entry, Reader
from jaxreg.derivations.formulas.survey import first_table
from jaxreg.derivations.formulas.symbols import LOGISTIC, Cost
from jaxreg.derivations.formulas.syntax.documents import Note, note_of_file, note_of_text
from jaxreg.derivations.formulas.syntax.lexer import FLATTENED
from jaxreg.derivations.formulas.syntax.sections import Section
from jaxreg.derivations.formulas.syntax.statements import check_count
from jaxreg.derivations.formulas.syntax.tables import Points
from jaxreg.derivations.judge.problem import Problem, required_problem
from jaxreg.derivations.verification import Check
from jaxreg.errors import InputError


class Checked(NamedTuple):
    """The verdicts in the note's order, and a line for each formula that is about something else."""

    checks: list[Check]
    not_checked: list[str]


def verify_note(source: Path | str, encoding: str | None = None, scale: str | None = None) -> Checked:
    """Judges the note in the file `source`, or with that text. Call it inside `float64()`.

    `encoding` is the file's. Of a notebook, only the Markdown cells are read. `scale` names the factor
    that the squared error must have, where a teacher requires one.
    """
    note = note_of_file(source, encoding) if isinstance(source, Path) else note_of_text(source)
    return _check(note, required_problem(scale))


def _check(note: Note, required: Problem | None) -> Checked:
    check_count(sum(len(statement.sides) - 1 for statement in note.statements))
    chains = list(with_usual_letters([chain for each in note.statements for chain in read_chains(each)]))
    table = first_table([chain.sides for chain in chains])
    table = replace(
        table,
        stochastic=note.stochastic,
        absorbs=note.absorbs,
        open_scale=note.cost_elsewhere and not required,
    )
    reader = Reader(replace(table, cost=Cost(required), required=required) if required else table)
    landmarks: list[Points | Section] = [*note.points, *note.sections]
    landmarks.sort(key=lambda each: (each.cell or 0, each.line))
    with np.errstate(all="ignore"):
        for position, chain in enumerate(chains):
            place = chain.statement.cell or 0, chain.lines[0]
            while landmarks and (landmarks[0].cell or 0, landmarks[0].line) <= place:
                reader.pass_by(landmarks.pop(0))
            try:
                reader.read(chain, chains[position + 1 : position + 1 + LOOK_AHEAD])
            except InputError:
                raise
            except Exception as error:  # one formula must not cost the reader the rest of the note
                reader.give_up(chain, error)
        checks = []
        for position, entry in enumerate(reader.entries):
            found = entry.checks
            with suppress(Exception):  # a second look that fails leaves the first verdict
                found = reader.looking_ahead(position)
            checks += [_hedged(check, entry) for check in found]
    return Checked(checks, reader.not_checked)


def _hedged(check: Check, entry: Entry) -> Check:
    if check.verdict != "wrong":
        return replace(check, span=None)
    reason = _doubt(check, entry)
    return check.unread(reason) if reason else narrowed(check, entry.chain.statement.plain)


def _doubt(check: Check, entry: Entry) -> str | None:
    """Why a formula that does not hold may have been misread."""
    chain, table, _ = entry
    statement = chain.statement
    if statement.doubt:
        return f"the word “{statement.doubt}” may be part of it. Set the formula off with punctuation or $…$"
    if FLATTENED in statement.repairs:
        return "it was copied without its layout, and does not hold as it was read"
    if statement.renamed and not check.fix:
        return "its letters are not the course's, and it does not hold as they were read"
    has_classes = table.model == LOGISTIC and any(s.has("P", "Pr") and s.has("GIVEN") for s in chain.sources)
    if has_classes and check.mistake != "sign":
        return "the probability in it may be of either class"
    assumption = table.doubts.get("data")
    return assumption and f"it does not hold for all data, but {assumption}"
