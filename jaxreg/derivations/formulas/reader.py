"""Reads chain after chain. A claim is right if it holds under one of the note's models and costs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from jaxreg.derivations.formulas.alternatives import alternatives, with_cost
from jaxreg.derivations.formulas.chains import Chain
from jaxreg.derivations.formulas.edits import WEAK_EDITS
from jaxreg.derivations.formulas.links import Step, symbolic_part
from jaxreg.derivations.formulas.models import as_logistic, with_functions
from jaxreg.derivations.formulas.quantities import judge_fragments
from jaxreg.derivations.formulas.sampling import read_statistic
from jaxreg.derivations.formulas.scaling import read_scaling
from jaxreg.derivations.formulas.steps import read_step
from jaxreg.derivations.formulas.symbols import LOGISTIC, SymbolTable
from jaxreg.derivations.formulas.syntax.sections import Section, Subject
from jaxreg.derivations.formulas.syntax.tables import Points
from jaxreg.derivations.formulas.topics import assumes_centred, is_about_the_model, is_notation
from jaxreg.derivations.formulas.typos import (
    with_brackets_paired,
    with_indices_apart,
    with_indices_mended,
    with_sums_indexed,
    with_values_named,
)
from jaxreg.derivations.formulas.working import Working
from jaxreg.derivations.judge.factors import SCALES
from jaxreg.derivations.judge.problem import Problem
from jaxreg.derivations.verification import Check

LOOK_AHEAD = 8
_PROBLEMS_IN_REACH = 4
_WHERE = 4  # entries within which a "where" may define a name anew
_BRACKETS_EXPLAINED = 3
_PROBLEMS_EXPLAINED = 3
_SHOWN = 60  # characters of a formula that is not checked


class Entry(NamedTuple):
    chain: Chain
    table: SymbolTable
    checks: list[Check]


def _faults(checks: Sequence[Check]) -> int:
    return sum(check.verdict != "right" for check in checks)


def _is_better(new: Sequence[Check], old: Sequence[Check]) -> bool:
    return bool(new) and _faults(new) < _faults(old)


def _is_mended(checks: Sequence[Check]) -> bool:
    """Whether every fault has its fix, which shows that the formula was understood."""
    return all(check.verdict == "right" or check.fix for check in checks)


def _is_aside(table: SymbolTable) -> bool:
    return table.model is not None or "hypothesis" in table.doubts


def _tried(chain: Chain, table: SymbolTable, later: Sequence[Chain]) -> Step:
    step = read_step(chain, replace(table, quick=True), later)
    return step._replace(table=replace(step.table, quick=False))


def _crediting(checks: Sequence[Check], other: SymbolTable) -> list[Check]:
    cost = other.cost
    remark = f"judged against {cost.problem.words()}" + (f", from line {cost.line}" if cost.line else "")
    return [replace(check, remarks=(*check.remarks, remark)) for check in checks]


class Reader:
    def __init__(self, table: SymbolTable) -> None:
        self.table = table
        self.earlier: list[SymbolTable] = []
        self.working = Working()
        self.entries: list[Entry] = []
        self.not_checked: list[str] = []
        self.subject: Subject = "linear"
        self.set_aside = table

    def pass_by(self, landmark: Points | Section) -> None:
        """Takes in a table of data, or a change of subject. What another subject defines stays with it."""
        if isinstance(landmark, Points):
            self.working.give(landmark)
        elif landmark.subject != self.subject:
            self.set_aside = self.table if self.subject == "linear" else self.set_aside
            self.subject, self.table = landmark.subject, self.set_aside
            if self.subject == "logistic" and self.table.model != LOGISTIC:
                self.table = as_logistic(self.table)

    def read(self, chain: Chain, later: Sequence[Chain]) -> None:
        table = self.table
        chain = replace(chain, sides=tuple(with_functions(side, table) for side in chain.sides))
        if self.subject == "other":
            self._read_aside(chain)
            return
        if assumes_centred(chain, table):
            self.table = table.doubting("data", f"line {chain.lines[0]} assumes centred data")
            return
        symbolic, worked = symbolic_part(chain, table)
        step = Step(table, [])
        if apart := read_statistic(chain, table) or read_scaling(chain, table):
            step = apart
            self.entries.append(Entry(chain.only(0), table, step.checks))
        elif symbolic and not is_notation(symbolic, table):
            symbolic, step = self._best_step(
                with_values_named(with_indices_apart(with_sums_indexed(symbolic, table), table), table), later
            )
            checks = step.checks or []
            if any(check.verdict == "unread" for check in checks) and not is_about_the_model(symbolic, table):
                checks = [check for check in checks if check.verdict != "unread"]
                step = step._replace(passed_over=True)
            if step.passed_over and not checks and (checks := judge_fragments(symbolic, table)):
                step = step._replace(passed_over=False)
            self.entries.append(Entry(symbolic, table, checks))
            self._adopt(step.table, checks)
        self.working.follow(step.checks, chain)
        numbers = self.working.read(chain, self.table) if worked else self.working.line(chain, self.table)
        self.entries.append(Entry(chain.only(0), self.table, numbers or []))
        if (step.passed_over and not numbers) or (numbers is None and len(chain.sides) > 2):
            self._pass_over(chain)

    def _read_aside(self, chain: Chain) -> None:
        """Under a heading about another method, a formula counts only if it holds as it stands."""
        symbolic, _ = symbolic_part(chain, self.table)
        if symbolic and not is_notation(symbolic, self.table):
            step = _tried(symbolic, self.table, ())
            self.table = step.table
            if step.checks and not _faults(step.checks):
                self.entries.append(Entry(symbolic, self.table, step.checks))
            else:
                self._pass_over(chain)

    def _pass_over(self, chain: Chain) -> None:
        check = chain.check(1)
        shown = check.subject if len(check.subject) <= _SHOWN else f"{check.subject[:_SHOWN]}…"
        self.not_checked.append(f"{check.place}: {shown}")

    def give_up(self, chain: Chain, error: Exception) -> None:
        """Marks the chain unread, and with it whatever rests on a cost or a hypothesis that it states."""
        deep = isinstance(error, RecursionError)
        reason = "it is nested too deeply" if deep else "its form is not one that is understood"
        check = Check("unread", reason, chain.statement.written, None, chain.lines[1], chain.statement.cell)
        self.entries.append(Entry(chain.only(0), self.table, [check]))
        role = (head := chain.sides[0].head) and self.table.of(head)
        if topic := {"cost": "cost", "prediction": "hypothesis"}.get(role or ""):
            self.table = self.table.doubting(topic, f"the {topic} on line {check.line} was not read")

    def _adopt(self, table: SymbolTable, checks: Sequence[Check]) -> None:
        old = self.table
        is_stated = old.hypothesis or old.costs or table.model or table.doubts.get("hypothesis")
        if is_stated and not old.has_problem_of(table) and not {"hypothesis", "cost"} & set(old.doubts):
            others = [each for each in self.earlier if not each.has_problem_of(old)]
            self.earlier = [old, *others][:_PROBLEMS_IN_REACH]
        solved = any(c.verdict == "right" and c.kind in ("solution", "stationary condition") for c in checks)
        self.table = replace(table, solved=table.solved or solved)

    def _best_step(self, chain: Chain, later: Sequence[Chain]) -> tuple[Chain, Step]:
        """Every way to make the chain hold is tried before any mistake is looked for, which takes longer."""
        table, options = self.table, with_brackets_paired(chain)
        best, other = options[0], table
        step = _tried(best, table, later)
        for option in [*options[1:], *with_indices_mended(best, table)] if _faults(step.checks) else ():
            if _is_better((tried := _tried(option, table, later)).checks, step.checks):
                best, step = option, tried
        is_cost = any(check.kind == "cost" for check in step.checks[:1])
        for each in alternatives(best, self.table, self.earlier) if not (step.defines and is_cost) else ():
            if not _faults(step.checks):
                break
            tried = _tried(best, each, later)
            if _is_better(tried.checks, step.checks) and not tried.defines:
                other, step = each, tried
        if _faults(step.checks) or step.passed_over:
            best, other, step = self._explained(chain, [best, *options[1:]], other, later)
        if other is table:
            return best, step
        # An aside is over once a formula fits the model before it. An open scale is settled by use.
        adopts = _is_aside(table) or table.open_scale or "cost" in table.doubts
        return best, Step(step.table if adopts else table, _crediting(step.checks, other))

    def _explained(
        self, chain: Chain, options: Sequence[Chain], table: SymbolTable, later: Sequence[Chain]
    ) -> tuple[Chain, SymbolTable, Step]:
        """A guess at a bracket, or at the model that is meant, counts only where a fix bears it out."""
        for option in options[:_BRACKETS_EXPLAINED]:
            step = read_step(option, table, later)
            if _is_mended(step.checks):
                return option, table, step
        if len(options) > 1:
            return chain, table, read_step(chain, table, later)
        if not step.defines and (_is_aside(table) or any(check.verdict == "unread" for check in step.checks)):
            others = (each for each in alternatives(option, self.table, self.earlier) if each.model is None)
            for other in islice(
                others, _PROBLEMS_EXPLAINED if option.sides[-1].has("inverse") else _is_aside(table)
            ):
                tried = read_step(option, other, later)
                is_sure = all(check.mistake not in ("factor", *WEAK_EDITS) for check in tried.checks)
                if tried.checks and _is_mended(tried.checks) and is_sure:
                    return option, other, tried
        return option, table, step

    def looking_ahead(self, position: int) -> list[Check]:
        """The checks of an entry. A formula may come before a name in it is defined, or before its cost."""
        chain, table, checks = self.entries[position]
        if len(chain.sides) < 2 or not _faults(checks) or any(check.kind == "cost" for check in checks):
            return checks
        later = [*(each.table for each in self.entries[position : position + 4 * LOOK_AHEAD]), self.table]
        unknown = {part.key for part in table.uses(chain.sides[1:], None)}
        if unknown and (other := next((each for each in later if unknown <= set(each.definitions)), None)):
            table = replace(table, definitions={**other.definitions, **table.definitions})
            tried = read_step(chain, table, ()).checks
            checks = tried if tried and _is_mended(tried) else checks
        meanings = later[min(_WHERE, len(later) - 1)].definitions
        used = {part.key for part in table.uses(chain.sides[1:], "defined")} & set(meanings)
        redefined = replace(table, definitions={**table.definitions, **{key: meanings[key] for key in used}})
        for other in [*([redefined] if used else []), *self._unpenalised(position)]:
            tried = _tried(chain, other, ()).checks
            if _is_better(tried, checks):
                return tried if other.cost is table.cost else _crediting(tried, other)
        other = next((each for each in later if each.cost.line != table.cost.line), None)
        if other is None or (table.costs and not table.uses(chain.sides, "penalty")):
            return checks
        tried = _tried(chain, table.with_problem_of(other), ()).checks
        return _crediting(tried, other) if _is_better(tried, checks) else checks

    def _unpenalised(self, position: int) -> list[SymbolTable]:
        """The plain costs, for a formula without λ that is there to be compared with one that has it."""
        chain, table, checks = self.entries[position]
        problem, formula = table.cost.problem, table.cost.formula
        if table.uses(chain.sides[1:], "penalty") or not (formula and table.uses([formula], "penalty")):
            return []
        kinds = {c.kind for e in self.entries if e.table.uses(e.chain.sides[1:], "penalty") for c in e.checks}
        plain = [Problem(scale) for scale in SCALES] if problem.own else [replace(problem, penalty=None)]
        return [with_cost(table, each) for each in plain if kinds & {check.kind for check in checks}]
