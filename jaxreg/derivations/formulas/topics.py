"""What a chain is about: nothing (notation, prose, a program), other mathematics, or the model."""

from dataclasses import replace
from itertools import pairwise

from jaxreg.derivations.formulas.chains import Chain, is_number
from jaxreg.derivations.formulas.symbols import RESIDUALS, Role, SymbolTable
from jaxreg.derivations.formulas.syntax.statements import Side
from jaxreg.derivations.formulas.syntax.tokens import OPERATORS, SCRIPTS, at, texts
from jaxreg.derivations.formulas.tree import Node, is_index, symbol

_DATA: tuple[Role, ...] = ("input", "target", "prediction", "cost")
_DISTRIBUTIONS = {"p", "P", "N", "Pr", "SE", "se"}
_BY = ("parameter", "prediction", "defined")


def assumes_centred(chain: Chain, table: SymbolTable) -> bool:
    """`x̄ = 0` or `Σx = 0`, which limits the data that later formulas are about."""
    first, last = chain.sides[0], chain.sides[-1]
    total = first.op == "sum" or (first.op == "function" and first.name == "mean")
    of_data = total and first.args[0].op == "symbol" and table.of(first.args[0]) in ("input", "target")
    return of_data and last.op == "number" and float(last.name) == 0


def is_notation(chain: Chain, table: SymbolTable) -> bool:
    """A statement of what a letter stands for, a line of a glossary, or prose with an `=` in it."""
    first, *rest = chain.sides
    name = first.args[0] if first.op == "function" and first.name in ("transpose", "mean") else first
    role = name.head and table.of(name.head)
    if role in ("input", "rate", "count", "penalty", "constant", "weight", "noise") and (
        first.head or (first.name == "transpose" and not table.uses(rest, "parameter", "target"))
    ):
        return not (role == "rate" and first.key in table.unknowns and rest[0].has("mean", "sum"))
    if all(side == first and side.op != "unread" for side in rest) or any(
        _is_prose(chain, k, table) for k in (0, 1)
    ):
        return True
    if all(_is_layout(side, source) for side, source in zip(rest, chain.sources[1:], strict=True)):
        return True
    known = [part for side in chain.sides for part in side.symbols() if table.of(part) not in (None, "count")]
    is_mathematics = any(source.has("PARTIAL", "NABLA", "SUM", "FRACTION") for source in chain.sources)
    may_be_a_model = chain.heads and chain.sides[-1].op in ("add", "times")
    return chain.statement.plain and not (known or is_mathematics or may_be_a_model or role)


def _is_prose(chain: Chain, position: int, table: SymbolTable) -> bool:
    side = chain.sides[position]
    if side.op == "symbol" and position and len(chain.sides) == 2:
        return not table.of(side) and (len(side.name) > 2 or chain.statement.doubt is not None)
    strangers = {part.key for part in side.used_symbols if not table.of(part)} - set(RESIDUALS)
    has_words = any(
        len(name) > 3 or (len(name) > 1 and not name[:2].isascii() and name[1] != "_") for name in strangers
    )
    if (
        position
        and len(chain.sides) == 2
        and has_words
        and not table.uses([side], "parameter", *_DATA)
        and not side.has("add")
    ):
        return True  # words, or a call in a program
    is_bare = not chain.sources[position].has(*OPERATORS, "SUP", "PARTIAL", "NABLA", "FRACTION", "(")
    return bool(position and chain.statement.plain and chain.statement.doubt and is_bare)


def _is_layout(side: Node, source: Side) -> bool:
    """A vector or a matrix that only lists its entries, or has dots for some."""
    if side.op == "unread":
        opening = texts(source.tokens[:2])
        return "⟪" in opening or (opening[0] in "([" and source.has("DOTS") and not source.has("+"))
    if side.has("column", "layout"):
        return not side.has("add", "times", "call", "derivative")
    if not side.has("matrix", "list"):
        return False
    entries = [part for part in side.walk() if part.op not in ("matrix", "list", "function")]
    return side.has("dots") or all(part.op in ("symbol", "number", "neg") for part in entries)


def is_example(left: Node, right: Node, table: SymbolTable) -> bool:
    """A toy function or a fitted line: the left side needs data, and the right has numbers in its place."""
    if right.op == "unread" or table.uses([right], None) or is_number(right) or right.has("derivative"):
        return False
    if left.op == "derivative" and len(left.args) > 2:
        return False
    if left.head and table.of(left.head) in ("prediction", "target"):
        return not table.uses([right], "parameter", "target", "prediction")
    needs_data = table.uses([left], "cost", "target")
    return bool(needs_data) and not table.uses([right], *_DATA, "count") and not right.has("linear")


def is_probability(chain: Chain) -> bool:
    """Whether the chain has an integral, a distribution, a standard error or an increment in it."""
    for side, source in zip(chain.sides, chain.sources, strict=True):
        signs = texts([token for token in source.tokens if token.kind not in SCRIPTS])
        applied = {name for name, bracket in pairwise(signs) if bracket in "(["}
        if side.op != "unread":  # p(y | x) has been read as the density
            applied &= {part.name for part in side.symbols()}
        if applied & _DISTRIBUTIONS or ("E" in applied and source.has("GIVEN")) or source.has("∫", "∞"):
            return True
        if {("Δ", "x"), ("Δ", "y")} & set(pairwise(signs)):
            return True
    return False


def _looks_like_the_model(source: Side) -> bool:
    """Whether a side that was not parsed starts as a gradient, a cost, a parameter or a prediction does."""
    first, *rest = [token.text for token in source.tokens if token.text not in ("⁄", "{")] or [""]
    if first in ("∂", "∇"):
        return bool(set("θwbβ") & set("".join(rest)))
    is_estimate = first == "∧" and rest[:1] in (["y"], ["β"], ["θ"], ["w"])
    return is_estimate or first in ("J", "θ", "Θ") or (first == "h" and at(source.tokens, 1).kind == "SUB")


def is_likelihood(chain: Chain, table: SymbolTable) -> bool:
    """The Gaussian reading of least squares. Its lines often drop constants, so they are judged gently."""
    has_product = any(source.has("∏") for source in chain.sources)
    is_loss = chain.sides[0].head and not any(side.has("log", "exp") for side in chain.sides)  # L may be both
    return has_product or bool(table.uses(chain.sides[bool(is_loss) :], "noise"))


def is_system(first: Node, second: Node, table: SymbolTable) -> bool:
    """Whether this is Xθ = y, the system that least squares approximates, which is no claim."""
    factors = [table.of(arg) for arg in first.args if arg.op == "symbol"]
    is_target = second.op == "symbol" and table.of(second) == "target"
    return is_target and first.op == "times" and factors == ["input", "parameter"]


def is_about_the_model(chain: Chain, table: SymbolTable) -> bool:
    """Whether a chain that was not understood may hide a mistake in the model, its cost or its solution."""
    if is_likelihood(chain, table):
        return False
    first = next((side for side in chain.sides if not is_number(side)), chain.sides[0])
    if any(source.has("`") for source in chain.sources):
        return False  # a template, whose numbers a program puts in
    if first.op == "unread":
        return not is_probability(chain) and _looks_like_the_model(chain.sources[0])
    if first.has("var", "cov", "std") or (
        first.op == "call" and first.args[0].name == "E" and _is_random(chain)
    ):
        return False
    if any(part.key in table.foreign for side in chain.sides for part in side.symbols()):
        return False
    if first.op == "derivative":
        by_parameter = all(not v.name or table.of(v.head or v) in _BY for v in first.args[1:])
        body = [part for part in first.args[0].used_symbols if table.of(part) is None]
        is_lemma = first.args[0].op == "times"
        if is_lemma and not body and not table.uses([first], *_DATA):
            return False
        return by_parameter and (not body or any(part.key in table.doubts for part in body))
    if is_probability(chain) or table.uses([first], None):
        is_other = first.name in ("μ", "σ") or chain.sides[-1].op == "call" or is_probability(chain)
        return first.head is not None and first.head.key in table.unknowns and not is_other
    if first.head:
        of_the_cost = table.of(first.head) == "defined" and bool(table.uses([first], "cost"))
        return (
            of_the_cost
            or table.of(first.head) in ("parameter", "cost", "prediction")
            or (table.of(first.head) == "target" and bool(table.uses(chain.sides, "parameter")))
        )
    has_data = table.uses(chain.sides, "target", "cost")
    return bool(has_data and table.uses(chain.sides, "parameter", "cost")) and not table.uses(
        chain.sides, None
    )


def _is_random(chain: Chain) -> bool:
    return not any(side.has("sum", "norm") for side in chain.sides)


def is_aside(chain: Chain, table: SymbolTable) -> bool:
    """A lemma, a primed letter that is no transpose, or a change from one set of parameters to another."""
    first, second = chain.sides[:2]
    if first.name == "transpose" and first.args[0].name in ("b", "y") and not table.uses([second], "rate"):
        return table.of(first.args[0]) == "target" or not second.has("derivative")
    numbered = [part for part in table.uses([second], "target") if any(map(str.isdigit, part.sub))]
    if numbered or (first.name == "log" and table.uses([first], "target")):
        return True  # the slope through two points, or a model of log y
    if first.op == "derivative" and first != second and first in second.walk():
        return True  # dj_dw += …, as a program has it
    if first.op == "call" and any("new" in part.marks for part in first.args[1:]):
        return True  # the cost after a step
    if _is_line_rearranged(first, second, table):
        return True
    if (
        "hat" in first.marks
        and replace(first, marks=frozenset()) in second.symbols()
        and not table.uses([second], "rate")
    ):
        return table.of(first) == "parameter"  # β̂ = β + …: an estimate beside the true value
    if first.op == "derivative" and first.args[0].op == "symbol" and table.of(first.args[0]) == "input":
        return True  # x is a function of something here
    if first.op == "derivative" and first.args[0] == symbol("f") and not first.args[1].name:
        return "f" not in table.costs  # ∇f of some function or other
    families = {part.name for part in table.uses([first, second], "parameter")}
    return _is_lemma(first, table) or (
        families >= {"θ", "β"} and table.of(first.head or first) == "parameter"
    )


def _is_lemma(first: Node, table: SymbolTable) -> bool:
    """Whether the letters are general ones, as in y(β) for some function or b(i, j) for a matrix's entry."""
    if (
        first.op == "call"
        and first.args[1:]
        and all(is_index(arg.name) and not table.of(arg) for arg in first.args[1:])
    ):
        return True
    is_call = first.op == "call" and table.of(first.args[0]) == "target"
    return is_call and all(table.of(arg) == "parameter" for arg in first.args[1:])


def _is_line_rearranged(first: Node, second: Node, table: SymbolTable) -> bool:
    """Whether this is the line solved for a parameter, as b = y − mx is, which says nothing of the data."""
    if first.op != "symbol" or table.of(first) != "parameter" or first.marks or first in second.symbols():
        return False
    parts = table.uses([second], "input", "target")
    is_pointwise = not any(part.op in ("function", "sum", "derivative") for part in second.walk())
    return (
        is_pointwise
        and set(parts) == {symbol("x"), symbol("y")}
        and not table.uses([second], "rate", "defined")
    )


def has_several_outputs(first: Node, second: Node, table: SymbolTable) -> bool:
    """Whether each output has parameters of its own, as in yₖ = Σⱼ wₖⱼxⱼ + bₖ or yₖ = wₖx + bₖ."""
    output = first.head
    if output is None or len(output.sub) != 1 or table.of(output) not in ("target", "prediction"):
        return False
    if table.uses([second], "target", "prediction", "defined"):
        return False
    inputs = table.uses([second], "input")
    if not inputs or any(output.sub[0] in (*part.sub, part.index) for part in inputs):
        return False  # the subscript numbers the samples
    own = [part for part in table.uses([second], "parameter", None) if output.sub[0] in part.sub]
    return any(len(part.sub) > 1 for part in own) or len({part.name for part in own}) > 1
