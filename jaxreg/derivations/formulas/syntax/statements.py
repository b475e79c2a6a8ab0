"""Cuts a note into statements: chains of sides joined by `=`, each side with its line."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from jaxreg.derivations.formulas import limits
from jaxreg.derivations.formulas.syntax.latex import Macros
from jaxreg.derivations.formulas.syntax.markdown import Span
from jaxreg.derivations.formulas.syntax.pieces import pieces, rows
from jaxreg.derivations.formulas.syntax.scanning import scan
from jaxreg.derivations.formulas.syntax.tokens import (
    OPERAND_ENDS,
    SCRIPTS,
    Token,
    Tokens,
    at,
    closing,
    split,
    texts,
)
from jaxreg.errors import InputError

# Text without any of these is not worth scanning.
_RELATION = re.compile(
    r"[=←≔≡≈]|<-|\\(?:gets|l(?:eft)?arr|coloneq|equiv|triangleq|longleft|approx|propto|(?:arg)?min|argmax)|argm"
)
_DEFINITION = re.compile(r"\\(?:(?:re)?newcommand|providecommand|def|DeclareMath)")
_OPTIMUM = "arg|arg ?(?:min|max)|min(?:imi[sz]e)?"
_SHORT = 12  # characters of a symbol that is merely mentioned
# Prose that is known to end a formula, and prose that may be part of one.
_CONNECTORS = (
    "where|for|and|with|which|so|then|is|as|because|since|gives?|when|while|if|or|but|in|at|to|we|that|"
    "until|repeat|hence|thus|therefore|here|using|from|simultaneously|yields?|respectively"
)
_IN_WORDS = "of|times|plus|minus|over|by|to|wrt|twice|half"


class Side(NamedTuple):
    """`written` is the side as the author typed it, where that can be told."""

    tokens: tuple[Token, ...]
    line: int
    written: str = ""

    def has(self, *signs: str) -> bool:
        """Whether a token has one of these kinds or texts."""
        return any(token.kind in signs or token.text in signs for token in self.tokens)


@dataclass(frozen=True)
class Statement:
    """`columns` are the values of j that a label or a "for j = 0" allows. `doubt` is a word it touches."""

    sides: tuple[Side, ...]
    written: str
    cell: int | None = None
    repairs: tuple[str, ...] = ()
    columns: slice | None = None
    doubt: str | None = None
    plain: bool = False
    assigns: bool = False  # its first sign is := or ←
    renamed: bool = False  # its letters were taken for others


def find_statements(spans: Iterable[Span], cell: int | None, macros: Macros) -> list[Statement]:
    chains = _Chains(partial(_guarded, cell=cell, macros=macros))
    for span in spans:
        chains.take(span)
    whole = (replace(each, sides=tuple(side for side in each.sides if side.tokens)) for each in chains.found)
    return [each for each in whole if len(each.sides) > 1 or (each.sides and objective(each.sides[0]))]


class _Chains:
    """Gathers the statements of span after span. One that starts with `=` goes on from an earlier one."""

    def __init__(self, cut: Callable[[Span], list[tuple[Statement, bool]]]) -> None:
        self.cut = cut
        self.found: list[Statement] = []
        self.signs = 0
        self.before = Span("", 0, plain=True)
        self.lone: tuple[Span, bool] | None = (
            None  # the last span if it has no `=`, and if it starts its line
        )
        self.continued: int | None = None  # the last chain that went on
        self.is_remark = False  # the last statement stood in a line of prose

    def take(self, span: Span) -> None:
        before, self.before = self.before, span
        is_open = self.found and not self.found[-1].sides[-1].tokens and not span.plain and not before.plain
        if is_open and not span.text.lstrip().startswith("="):  # the last one ended with =
            span = span._replace(text=f"={span.text}")
        if not _RELATION.search(span.text):
            if _DEFINITION.search(span.text):
                self.cut(span)
            self.lone = span, before.line < span.line
            return
        starts_line = before.line < span.line or not re.search(r"\w\w", before.text)
        for statement, is_alone in self.cut(span):
            if statement.sides[0].tokens:
                self.found += [statement] * (is_alone or len(statement.sides) > 1)
            elif len(statement.sides) > 1:
                self._go_on(statement, span.line, starts_line)
            self.is_remark, self.lone = not starts_line, None
            self.signs += len(statement.sides) - 1
        check_count(self.signs)

    def _go_on(self, statement: Statement, line: int, starts_line: bool) -> None:
        """Joins it to an expression on its own, or to the last chain that no remark merely mentions."""
        found, lone, last = self.found, self.lone, self.continued
        if lone and (lone[0].line == line or (lone[1] and len(lone[0].text) > _SHORT)):
            found += [each for each, is_alone in self.cut(lone[0]) if is_alone]
        is_resumed = starts_line and self.is_remark and last in range(len(found) - 3, len(found) - 1)
        if last is None or not is_resumed or line - found[last].sides[-1].line > 2:
            last = len(found) - 1
        if found:
            found[last], self.continued = _joined(found[last], statement), last


def check_count(equations: int) -> None:
    if equations > limits.EQUATIONS:
        raise InputError(f"The note is past the limit of {limits.EQUATIONS:,} equations. Verify it in parts.")


def objective(side: Side) -> Side | None:
    """What follows `min`, `arg min` or `arg max`, if the side starts so."""
    names = _OPTIMUM + "|max" * side.has("arg")
    lead = list(takewhile(lambda t: re.fullmatch(names, t.text) or t.kind == "SUB", side.tokens))
    rest = side.tokens[len(lead) :]
    end = closing(rest, 0) if texts(rest[:1]) == ["("] else None
    if end and rest[end + 1 :] and not {"SIGN", "NUMBER"} & {token.kind for token in rest[:end]}:
        rest = rest[end + 1 :]  # argmin(w) f(w)
    is_call = len(lead) == 1 and texts(rest[:1]) == ["("] and "arg" not in lead[0].text  # min(x)
    return side._replace(tokens=rest) if lead and rest and not is_call else None


def _guarded(span: Span, cell: int | None, macros: Macros) -> list[tuple[Statement, bool]]:
    """A span that cannot be cut up is taken to be about the model, so that it is reported as unread."""
    try:
        return list(_statements(span, cell, macros))
    except InputError:
        raise
    except RecursionError, LookupError, ValueError:
        sides = (Side(tuple(scan(text, True, {})), span.line) for text in ("∂$θ", "$"))
        return [(Statement(tuple(sides), " ".join(span.text.split()), cell), True)]


class _Source:
    """Finds the text that tokens were typed as, with the markup that reaches up to their neighbours."""

    def __init__(self, span: Span, tokens: Tokens) -> None:
        self.span = span
        self.starts = sorted([*(token.start for token in tokens), len(span.text)])
        self.ends = sorted([0, *(token.end for token in tokens)])

    def side(self, tokens: Tokens) -> Side:
        if not tokens:
            return Side((), self.span.line)
        first, last = tokens[0].start, max(token.end for token in tokens)
        start, end = (
            self.ends[bisect_right(self.ends, first) - 1],
            self.starts[bisect_left(self.starts, last)],
        )
        written = " ".join(self.span.text[start:end].split()).lstrip("} ")
        return Side(tuple(tokens), self.span.line + self.span.text.count("\n", 0, first), written)


def _statements(span: Span, cell: int | None, macros: Macros) -> Iterator[tuple[Statement, bool]]:
    """Each piece of mathematics, and whether it has its row to itself."""
    tokens = scan(span.text, span.plain, macros)
    unknown = [token for token in tokens if token.kind == "UNKNOWN"]
    tokens = [token for token in tokens if token.kind != "UNKNOWN"]
    check_count(sum(token.kind == "EQUALS" for token in tokens))
    source = _Source(span, tokens)
    for row in rows(_with_line_breaks(tokens, span.text)):
        found, columns = pieces(row), _columns(row)
        alone = sum(not isinstance(piece, Token) or piece.kind == "PROSE" for piece in found) == 1
        for before, piece, after in zip([None, *found], found, [*found[1:], None], strict=False):
            for chain in () if isinstance(piece, Token) else _equalities(piece):
                signs = [token.text for token in chain if token.kind == "EQUALS"]
                commands = [
                    span.text[t.start : t.end] for t in unknown if chain[0].start < t.end <= chain[-1].end
                ]
                statement = Statement(
                    _sides(chain, source),
                    source.side(chain).written,
                    cell,
                    tuple(dict.fromkeys(token.repair for token in chain if token.repair)),
                    columns,
                    _doubt(before, after) or next(iter(commands), None),
                    span.plain,
                    assigns=signs[:1] not in ([], ["="]),
                )
                yield statement, alone


def _with_line_breaks(tokens: Tokens, source: str) -> list[Token]:
    """A line that starts with `name =` is a new row, though its \\\\ was left out."""
    found: list[Token] = []
    has_sign = False
    for position, token in enumerate(tokens):
        before = at(tokens, position - 1)
        ahead = [each.kind for each in tokens[position : position + 4] if each.kind not in (*SCRIPTS, "GAP")]
        starts_line = before.kind in OPERAND_ENDS and "\n" in source[before.end : token.start]
        if has_sign and starts_line and ahead[:2] == ["NAME", "EQUALS"]:
            found.append(token._replace(kind="ROW", text="¶", end=token.start))
        has_sign = token.kind == "EQUALS" or (has_sign and token.kind != "ROW")
        found.append(token)
    return found


def _equalities(piece: Tokens) -> list[list[Token]]:
    """The stretches between relations that are not equalities. `min … ∝ cost` gives the cost a name."""
    first, *rest = split(piece, "RELATION")
    if rest and (sign := piece[len(first)]).text == "∝" and objective(Side(tuple(first), 0)):
        return [[sign.like("NAME", "proportional"), sign.like("EQUALS", "="), *rest[0]]]
    later = [part for part in rest if any(token.kind == "EQUALS" for token in part[1:])]
    return list(filter(None, [first, *later]))


def _joined(first: Statement, second: Statement) -> Statement:
    return replace(
        first,
        sides=tuple(side for side in first.sides if side.tokens) + second.sides[1:],
        written=f"{first.written} {second.written}",
        repairs=tuple(dict.fromkeys(first.repairs + second.repairs)),
        doubt=first.doubt or second.doubt,
    )


def _sides(chain: Tokens, source: _Source) -> tuple[Side, ...]:
    sides = [source.side(_starred(part)) for part in split(chain, "EQUALS")]
    sign = next((token for token in chain if token.kind == "EQUALS"), None)
    if sign and sign.text in ("+=", "-=") and sides[0].tokens:
        step = [sign.like("SIGN", sign.text[0]), sign.like("OPEN", "("), *sides[1].tokens]
        sides[1] = Side((*sides[0].tokens, *step, sign.like("CLOSE", ")")), sides[1].line)
    return tuple(sides)


def _starred(side: list[Token]) -> list[Token]:
    """The star of w* is no product."""
    return [side[0], side[1].like("SUP", "*")] if texts(side[1:]) == ["*"] else side


def _columns(row: Tokens) -> slice | None:
    row = [token for token in row if token.kind != "GAP" and token.text not in ("{", "}")]
    label = at(row, 1)
    if label.kind == "SUB" and re.fullmatch("[0-9]", label.text) and at(row, 2).text == ":":
        return slice(int(label.text), int(label.text) + 1)
    conditions = [
        row[k + 1 : k + 5]
        for k, token in enumerate(row)
        if token[:2] == ("NAME", "j")
        and at(row, k + 1).kind in ("EQUALS", "RELATION")
        and re.fullmatch("[0-9]", at(row, k + 2).text)
    ]
    if len(conditions) != 1:
        return None
    relation, number, *rest = conditions[0]
    if relation.kind == "RELATION":
        return slice(1, None) if number.text in "01" else None
    goes_on = at(rest, 0).text in (",", "⋯") and at(rest, 1).kind in ("NUMBER", "DOTS", "NAME")
    return slice(int(number.text), None if goes_on or at(rest, 0).text == "to" else int(number.text) + 1)


def _doubt(before: Tokens | Token | None, after: Tokens | Token | None) -> str | None:
    if isinstance(before, Token) and re.fullmatch(_IN_WORDS, before.text):
        return before.text
    is_word = isinstance(after, Token) and after.kind == "PROSE"
    if isinstance(after, Token) and is_word and not re.match(rf"(?:{_CONNECTORS})\b", after.text.lower()):
        return after.text
    return None
