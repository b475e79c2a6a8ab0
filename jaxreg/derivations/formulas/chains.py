"""A statement with its sides parsed, and the small typos that it may hold."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, takewhile

from jaxreg.derivations.formulas import limits
from jaxreg.derivations.formulas.syntax.grammar import check_size
from jaxreg.derivations.formulas.syntax.parsing import parse
from jaxreg.derivations.formulas.syntax.statements import Side, Statement, objective
from jaxreg.derivations.formulas.syntax.subscripts import marked, without_time
from jaxreg.derivations.formulas.syntax.tokens import SCRIPTS, Tokens, nesting, texts
from jaxreg.derivations.formulas.tree import Node, function, symbol
from jaxreg.derivations.verification import Check, Unread


@dataclass(frozen=True)
class Chain:
    """A side that could not be parsed is a node "unread", whose name is the reason."""

    statement: Statement
    sides: tuple[Node, ...]
    sources: tuple[Side, ...]

    @property
    def lines(self) -> tuple[int, ...]:
        return tuple(source.line for source in self.sources)

    @property
    def heads(self) -> tuple[Node, ...]:
        """The names in front of the first real formula: the ŷ and f(x) of `ŷ = f(x) = wx + b`."""
        return tuple(takewhile(_is_name, self.sides))

    def only(self, *positions: int) -> Chain:
        sides, sources = zip(*((self.sides[k], self.sources[k]) for k in positions), strict=True)
        return replace(self, sides=sides, sources=sources)

    def with_new_value(self) -> Chain:
        """The chain with the prime of `w′ = w − …` taken for a new value, and not for a transpose."""
        first, right = self.sides[:2]
        if first.name != "transpose" or first.args[0].op != "symbol" or first in right.walk():
            return self
        return replace(self, sides=(marked(first.args[0], "new"), *self.sides[1:]))

    def repaired(self, sides: tuple[Node, ...], repair: str) -> Chain:
        return Chain(replace(self.statement, repairs=(*self.statement.repairs, repair)), sides, self.sources)

    def check(self, position: int, kind: str | None = None, message: str = "") -> Check:
        """A check of the `=` in front of this side, right until it is judged otherwise."""
        statement, pair = self.statement, self.sides[position - 1 : position + 1]
        sign = " := " if kind == "update" else " = "
        reading = None if any(side.op == "unread" for side in pair) else sign.join(map(str, pair))
        left, right = (source.written for source in self.sources[position - 1 : position + 1])
        first = statement.assigns and self.sources[position - 1] == statement.sides[0]
        subject = f"{left}{' := ' if first else ' = '}{right}" if left and right else statement.written
        span = (len(subject) - len(right), len(subject)) if left and right else None
        place = self.lines[position], statement.cell
        return Check("right", message, subject, kind, *place, reading, remarks=statement.repairs, span=span)


def _is_name(side: Node) -> bool:
    return side.head is not None and all(arg.head or arg.op == "times" for arg in side.args[:2])


def _parsed(side: Side) -> Node:
    try:
        return parse((objective(side) or side).tokens)
    except Unread as reason:
        return Node("unread", name=str(reason))
    except RecursionError:
        return Node("unread", name="it is nested too deeply")
    except LookupError, ValueError, TypeError, AttributeError:
        return Node("unread", name="its form is not one that is understood")


def _is_optimum(side: Side) -> bool:
    return any(token.text.startswith("arg") for token in side.tokens)


def _optimised(statement: Statement, side: Side) -> Iterator[Chain]:
    """What is minimised is the cost, even where it has no name. Anything else is a claim about the best θ."""
    body, sources = _parsed(side), (Side((), side.line), side)
    is_greatest = any("max" in token.text for token in side.tokens[:3])
    is_likelihood = any(part.name in ("σ", "likelihood", "density") for part in body.symbols())
    if body.has("sum", "norm", "transpose") and not is_greatest and not is_likelihood:
        yield Chain(statement, (symbol("objective"), body), sources)
    elif _is_optimum(side) and body.op != "unread":
        best = marked(symbol("θ"), "hat")
        yield Chain(statement, (best, function("argmax" if is_greatest else "argmin", body)), sources)


def read_chains(statement: Statement) -> Iterator[Chain]:
    """One chain, or one for each entry of `(w, b) = (…, …)`."""
    for side in statement.sides:
        check_size(side)
    sources = [
        side for side in statement.sides if not _is_optimum(side) and set(texts(side.tokens)) - {"+", "⋯"}
    ]
    sides = list(map(_parsed, sources))
    for side in statement.sides:
        if objective(side) and (side not in sources or len(statement.sides) == 1):
            yield from _optimised(statement, side)
    if len(sides) < 2:
        return
    chain = Chain(statement, tuple(without_time(sides)), tuple(sources))
    if all(side.op == "list" for side in sides) and len({len(side.args) for side in sides}) == 1:
        if not all(entry.op == "symbol" for side in sides for entry in side.args):
            yield from (replace(chain, sides=row) for row in zip(*(s.args for s in chain.sides), strict=True))
    else:
        yield chain


def bracket_repairs(tokens: Tokens) -> list[Node]:
    """The formulas that one bracket fewer, or one more, makes of tokens whose brackets do not pair up."""
    excess = sum(nesting(token) for token in tokens if token.text in "([])")
    if abs(excess) != 1:
        return []
    stray = [k for k, token in enumerate(tokens) if token.text in ("([" if excess > 0 else ")]")]
    options = [[*tokens[:k], *tokens[k + 1 :]] for k in reversed(stray)]
    places = [
        len(tokens),
        *(k for k, token in enumerate(tokens) if token.kind not in ("SIGN", "PRIME", *SCRIPTS)),
    ]
    missing = tokens[0].like("CLOSE", ")") if excess > 0 else tokens[0].like("OPEN", "(")
    options += [[*tokens[:k], missing, *tokens[k:]] for k in places[::excess]]
    found = []
    for each in islice(options, limits.REPAIRS):
        with suppress(Unread, RecursionError):
            found.append(parse(each))
    return sorted(dict.fromkeys(found), key=_has_odd_call)


def _has_odd_call(formula: Node) -> bool:
    """Whether it has an h(x − y), which is seldom what was meant."""
    return any(part.op == "call" and part.args[-1].op == "add" for part in formula.walk())


def is_number(node: Node) -> bool:
    return node.op != "unread" and not any(node.symbols()) and not node.has("dots", "unread")
