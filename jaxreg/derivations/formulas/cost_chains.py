"""Chains that define a cost, restate one, or get one wrong."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

from jaxreg.derivations.formulas.chains import Chain
from jaxreg.derivations.formulas.claims import Equation
from jaxreg.derivations.formulas.costs import Found, find_cost
from jaxreg.derivations.formulas.edits import slips
from jaxreg.derivations.formulas.hypotheses import read_errors
from jaxreg.derivations.formulas.links import Step, judge_links
from jaxreg.derivations.formulas.symbols import LOGISTIC, OF_THE_DATA, RESIDUALS, Cost, SymbolTable
from jaxreg.derivations.formulas.tree import Node
from jaxreg.derivations.formulas.verdicts import judge
from jaxreg.derivations.judge.factors import SCALES

_NEAR = 4  # lines
_MOST_SLIPS = 12
# How many of some chains fail under a table.
type Faults = Callable[[Sequence[Chain], SymbolTable], int]


def is_objective(chain: Chain, table: SymbolTable) -> bool:
    """Whether the chain is a cost with the hypothesis's usual letter, as in `f(w) = ‖Xw − y‖²`."""
    head, side = chain.sides[:2]
    return (
        head.op == "call"
        and table.of(head.args[0]) == "prediction"
        and all(table.of(arg) != "input" for arg in head.args[1:])
        and bool(table.uses([side], "target"))
    )


def read_cost(chain: Chain, table: SymbolTable, later: Sequence[Chain], faults: Faults) -> Step | None:
    """Reads a chain that defines a cost, and returns `None` for any other."""
    heads = chain.heads[: len(chain.sides) - 1]
    names = [side.head for side in heads if side.head]
    if not names or not (all(_may_name_a_cost(head, table) for head in heads) or is_objective(chain, table)):
        return None
    if names[0].name == "proportional":
        read = read_errors(names[0], chain.sides[1], table.doubting("cost", None))
        return Step(replace(read, open_scale=True), [], passed_over=True)
    meant = any(table.of(name) == "cost" for name in names)
    first = len(heads)
    if (located := _locate_cost(chain, heads, table)) is None:
        return None
    position, side, found = located
    if not found and table.linear and not table.uses([side], "prediction"):  # it spells out the line again
        step = read_cost(chain, table.with_problem_of(table.linear), later, faults)
        if step and step.defines and step.checks and step.checks[0].verdict == "right":
            return step
    is_usual = found is not None and found.is_usual
    if not is_usual and (found or not meant) and (slip := _mended(chain, position, side, heads, table)):
        return slip
    if found is None:
        if names[0].name == "objective":
            return _unrecognised_objective(chain, table, first)
        return _unrecognised_cost(chain, table, first) if meant else None
    if _is_other_quantity(found, names, table, meant):
        return None

    defined = _with_cost(found, names)
    spelled = [each for each in chain.sides[position + 1 :] if defined.uses([each], "input")]
    omits = not defined.uses([side], "input") and bool(spelled) and not defined.names_intercept(spelled)
    defined = replace(defined, omits_intercept=omits)
    if table.linear and (linear := read_cost(chain, table.linear, (), faults)) and linear.defines:
        defined = replace(defined, linear=linear.table)
    if earlier := _same_but_for_scale(found, names[0], table):
        kept = replace(found.table, costs=table.costs, cost=table.cost)
        if _keeps_first_scale(found, names[0], later, kept, defined, faults) or _is_rewritten(found, earlier):
            remark = f"{names[0]} was defined on line {earlier.line}"
            checks = judge_links(chain, kept, first)
            return Step(kept, [replace(c, remarks=(*c.remarks, remark)) for c in checks], defines=True)
    check = chain.check(position, "cost", found.words())
    if meant and (asked := _with_required_scale(found, names[0], table)):
        check = judge(Equation(names[0], side, asked), check)
    return Step(defined, [check, *judge_links(chain, defined, first + 1)], defines=True)


def _locate_cost(
    chain: Chain, heads: Sequence[Node], table: SymbolTable
) -> tuple[int, Node, Found | None] | None:
    """The position of the side that states the cost, that side, and its cost if it is understood.

    Sides with unknown letters are passed over. The result is `None` if a derivative comes first.
    """
    for position in range(len(heads), len(chain.sides)):
        if any(node.has("derivative") for node in table.with_definitions(chain.sides[position])):
            return None
        side = _with_errors(chain.sides[position], table)
        read = read_errors(heads[-1], side, table.doubting("cost", None))
        found = find_cost(side, read, chain.lines[position])
        if found or not table.uses([side], None):
            break
    return position, side, found


def _mended(
    chain: Chain, position: int, side: Node, heads: Sequence[Node], table: SymbolTable
) -> Step | None:
    """The verdict on a cost that is a sign or a square away from a usual one, which then takes its place."""
    names = [head.head for head in heads if head.head]
    is_named = (
        any(head.op == "call" or table.of(head) == "cost" for head in heads)
        and names[0].name[0] in "JLlECRSQMo"
    )
    if not table.uses([side], "target") or table.model not in (None, LOGISTIC):
        return None
    for edit in islice(slips(side, squares=is_named), _MOST_SLIPS):
        read = read_errors(heads[-1], edit.formula, table.doubting("cost", None))
        found = find_cost(edit.formula, read, chain.lines[position])
        if found and found.is_usual and found.cost.problem.scale in found.cost.problem.usual_scales:
            defined = _with_cost(found, names)
            check = judge(
                Equation(edit.formula, side, replace(defined, quick=False)), chain.check(position, "cost")
            )
            fix = f"{chain.sides[0]} = {edit.formula}"
            check = replace(check, message=f"{chain.sides[0]} {edit.sentence}", mistake=edit.mistake, fix=fix)
            return Step(defined, [check], defines=True) if check.verdict == "wrong" else None
    return None


def _unrecognised_objective(chain: Chain, table: SymbolTable, first: int) -> Step:
    """An unnamed objective that is no known cost is reported only if a small edit corrects it."""
    step = _unrecognised_cost(chain, table, first)
    is_slip = table.quick or any(check.fix for check in step.checks)
    return step._replace(table=table, defines=False) if is_slip else Step(table, [], passed_over=True)


def _is_other_quantity(found: Found, names: Sequence[Node], table: SymbolTable, meant: bool) -> bool:
    """Whether a formula that could be a cost is something else here, such as a variance."""
    problem = found.cost.problem
    if problem.own and any(name.key in table.definitions for name in names):
        return True
    is_used = any(name.key in table.differentiated for name in names)
    return not meant and not is_used and bool(problem.own or problem.scale not in problem.usual_scales)


def _same_but_for_scale(found: Found, name: Node, table: SymbolTable) -> Cost | None:
    """The earlier cost of this name, if it differs from the new one only in its constant factor."""
    earlier, problem = table.costs.get(name.key), found.cost.problem
    if earlier is None or name.name == "objective" or found.single:
        return None
    return earlier if earlier.problem == replace(problem, scale=earlier.problem.scale) != problem else None


def _is_rewritten(found: Found, earlier: Cost) -> bool:
    """Whether a sum has just been put into matrices, which should have left its factor as it was."""
    before, after = earlier.formula, found.cost.formula
    is_near = earlier.line is not None and 0 <= (found.cost.line or 0) - earlier.line <= _NEAR
    return bool(before and after and is_near and before.has("sum") and not after.has("sum", "mean"))


def _keeps_first_scale(
    found: Found, name: Node, later: Sequence[Chain], kept: SymbolTable, defined: SymbolTable, faults: Faults
) -> bool:
    """Whether the note goes on to use the first scale, so that the second is a slip and no definition."""
    gain = faults(later, kept) - faults(later, defined)
    scale = found.cost.problem.scale
    is_usual = scale._replace(constant=abs(scale.constant)) in SCALES
    return gain < 0 or (gain == 0 and _comes_back(later, name, kept)) or not is_usual


def _with_required_scale(found: Found, name: Node, table: SymbolTable) -> SymbolTable | None:
    """The table with the scale that `--scale` requires, if this cost has another."""
    problem, required = found.cost.problem, table.required
    if not required or problem.own or problem.logistic or found.single:
        return None
    cost = Cost(replace(required, penalty=problem.penalty))
    asked = replace(found.table, cost=cost, costs={}, quick=False)
    return asked if problem.scale != required.scale and asked.cost_of(name) is cost else None


def _with_errors(cost: Node, table: SymbolTable) -> Node:
    """Replaces an error e that the note has yet to define by y − ŷ. Its sign does not matter in a cost."""

    def spelled(part: Node) -> Node:
        if part.key not in RESIDUALS or table.of(part) is not None or part.key in table.doubts:
            return part
        target = replace(part, name="y", marks=frozenset())
        return Node("add", (target, Node("neg", (replace(target, marks=frozenset({"hat"})),))))

    return cost.with_symbols(spelled)


def _may_name_a_cost(head: Node, table: SymbolTable) -> bool:
    name = head.head
    assert name is not None
    role = table.of(name)
    of_parameters = head.op == "call" and not any(
        table.of(arg.head or arg) == "input" for arg in head.args[1:]
    )
    if role == "defined" and name.key in table.definitions:
        named = any(table.of(arg) == "parameter" for arg in head.args[1:] if arg.op == "symbol")
        return of_parameters or named or name.key in table.differentiated
    return role in ("cost", None) or (role == "prediction" and of_parameters)


def _with_cost(found: Found, names: Sequence[Node]) -> SymbolTable:
    table, cost = found.table, found.cost
    assert cost.formula is not None
    table = replace(table, foreign=table.foreign - {name.key for name in names})
    if found.single:
        for name in names:
            table = table.defining(name.key, cost.formula)
        return table if table.costs else replace(table, cost=cost._replace(formula=None))
    costs = {**table.costs, **{name.key: cost for name in names}}
    used = {part.key for part in cost.formula.used_symbols}  # ℓ = Σ ℓ⁽ⁱ⁾ keeps both meanings
    definitions = {key: each for key, each in table.definitions.items() if key not in costs or key in used}
    return replace(table, cost=cost, costs=costs, definitions=definitions)


def _comes_back(chains: Sequence[Chain], name: Node, table: SymbolTable) -> bool:
    """Whether the next statement of this cost has the scale that it has in `table`."""
    for chain in chains:
        head, side = chain.sides[:2]
        if (
            head.head
            and head.head.key == name.key
            and (found := find_cost(side, read_errors(head, side, table), 0))
        ):
            return found.cost.problem == table.costs[name.key].problem
    return False


def _unrecognised_cost(chain: Chain, table: SymbolTable, first: int) -> Step:
    """Judges a `J = …` that matches no known cost. It is either a slip or cannot be read."""
    side, name = chain.sides[first], chain.sides[0].head
    assert name is not None
    read = read_errors(chain.sides[0], side, table)
    checks = judge_links(chain, read, first)
    is_stated = name.key in table.costs
    if checks and checks[0].verdict == "wrong" and not is_stated:
        scaled = (
            judge_links(chain, read.with_scale(scale), first) for scale in read.cost.problem.usual_scales
        )
        checks = min(
            (each for each in scaled if each[0].fix), key=lambda each: len(each[0].fix or ""), default=checks
        )
    if not checks or checks[0].verdict == "right":
        return Step(read, checks)
    if checks[0].verdict == "wrong" and (checks[0].mistake or is_stated):
        return Step(read if is_stated else replace(read, open_scale=True), checks)
    if side.op != "unread" and not any(table.of(part) in OF_THE_DATA for part in side.symbols()):
        return Step(
            table if is_stated else replace(table, foreign=table.foreign | {name.key}), [], passed_over=True
        )
    reason = checks[0].message if checks[0].verdict == "unread" else "its form is not one that is understood"
    doubted = table.doubting("cost", f"the cost on line {checks[0].line} was not read")
    return Step(doubted, [checks[0].unread(reason), *checks[1:]], defines=True)
