"""The other models and costs that a formula may be about, if it fails under the note's current ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from jaxreg.derivations.formulas.chains import Chain
from jaxreg.derivations.formulas.costs import with_weights
from jaxreg.derivations.formulas.hypotheses import read_errors
from jaxreg.derivations.formulas.notations import in_matrices
from jaxreg.derivations.formulas.symbols import LOGISTIC, Cost, SymbolTable
from jaxreg.derivations.formulas.tree import symbol
from jaxreg.derivations.judge.factors import SCALES
from jaxreg.derivations.judge.problem import Penalty, Problem


def alternatives(chain: Chain, table: SymbolTable, earlier: Sequence[SymbolTable]) -> Iterator[SymbolTable]:
    """The tables to try, likeliest first. `earlier` are those of the note's last few problems."""
    yield from _stated(chain, table, earlier)
    yield from _other_models(chain, table)
    yield from _other_costs(chain, table)


def with_cost(table: SymbolTable, problem: Problem) -> SymbolTable:
    return replace(table, cost=Cost(problem), costs={})


def _stated(chain: Chain, table: SymbolTable, earlier: Sequence[SymbolTable]) -> Iterator[SymbolTable]:
    named = {part.key for part in table.uses(chain.sides, "cost")} & set(table.costs)
    for other in [*filter(None, [table.linear]), *earlier]:
        if other.has_problem_of(table):
            continue
        if not other.costs and (table.costs or "cost" in table.doubts) and not table.model:
            # Its cost was the course's, which does not take the place of the note's own.
            yield replace(
                table.with_problem_of(other), cost=table.cost, costs=table.costs, doubts=table.doubts
            )
        elif named <= set(other.costs) or table.model:
            yield table.with_problem_of(other)


def _other_models(chain: Chain, table: SymbolTable) -> Iterator[SymbolTable]:
    """The line in the letters of the chain's own error, or one feature through the origin."""
    first, second = chain.sides[:2]
    renamed = read_errors(symbol(""), chain.sides[-1], table)
    if renamed.parameters != table.parameters:
        yield renamed
    if first.op == "symbol" and table.column(first) == "all" and second.op == "over":
        yield replace(table, intercept=False, parameters={**table.parameters, first.name: "weights"})


def _other_costs(chain: Chain, table: SymbolTable) -> Iterator[SymbolTable]:
    problem, formula = table.cost.problem, table.cost.formula
    if problem.penalty and in_matrices(
        chain.sides, table
    ):  # λI is written for centred data, whatever the cost
        penalty = problem.penalty._replace(intercept=not problem.penalty.intercept)
        yield with_cost(table, replace(problem, penalty=penalty))
    letters = {part.name for part in table.uses(chain.sides, "parameter")}
    if "W" in letters and letters & {"w", "θ", "β"}:
        yield with_weights(table)
    is_lasso = bool(problem.penalty and problem.penalty.lasso)
    if (
        (problem.own or is_lasso)
        and chain.sides[-1].has("inverse")
        and not table.linear
        and not table.weights
    ):
        yield from _penalised(chain, with_cost(table, Problem()))  # only squares have a closed form
        yield with_cost(table, Problem())
    if formula and formula.name == "sqrt":  # RMSE is least where MSE is
        yield from (with_cost(table, Problem(scale)) for scale in SCALES)
    if table.open_scale and not table.costs:
        yield from map(table.with_scale, problem.usual_scales)
    yield from _penalised(chain, table)


def _penalised(chain: Chain, table: SymbolTable) -> Iterator[SymbolTable]:
    """The usual penalties, for a formula with λ whose cost has none, or has one of no usual form."""
    stated, formula = table.cost.problem, table.cost.formula
    is_unusual = formula and table.uses([formula], "penalty") and table.model in (None, LOGISTIC)
    if table.uses(chain.sides, "penalty") and not stated.penalty and (not stated.own or is_unusual):
        for intercept in (True, False) if in_matrices(chain.sides, table) else (False, True):
            for scale in dict.fromkeys([stated.scale, *SCALES]):
                yield with_cost(table, replace(stated, own=None, penalty=Penalty(scale, intercept)))
