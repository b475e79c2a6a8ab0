"""The tokens that every way of typing a formula comes down to."""

from collections.abc import Sequence
from typing import NamedTuple


class Glyph(NamedTuple):
    """Text that is printed, and the range of the source that prints it."""

    text: str
    start: int
    end: int


class Token(NamedTuple):
    """`start` and `end` are places in the source, and `spaced` says that a space comes first.

    NUMBER, NAME, PROSE       a WORD is one that is not yet known to be a name or prose
    FOREIGN, UNKNOWN          a word in a script that formulas do not use, and a command that is not known
    SUB, SUP                  a script: `inner` holds its tokens, and `text` their texts run together
    ACCENT, MARK, PRIME       ∧ (a hat) or ⊼ (a bar) in front of its letter, the same behind it, and ′
    SIGN, TIMES, OVER         + −, * · ⊙ @ and / //
    FRACTION, ROOT            ⁄{a}{b} and √{a}
    SUM, PARTIAL, NABLA       Σ or ∏, ∂ and ∇
    OPEN, CLOSE               ( [ {, ⟪ for a matrix, ⦇ for a norm and ⌊ for a size, and their partners
    COMMA, SEMICOLON, GIVEN   GIVEN is the bar of p(y | x)
    METHOD, DOTS              `.mean()` or `.sum()`, and …
    EQUALS, RELATION          = ≔ += -=, and any other relation
    ROW, BREAK, GAP, STOP     a new row, a firm break, a wide space and punctuation

    `repair` names the typo that was put right to give this token.
    """

    kind: str
    text: str
    start: int
    end: int
    spaced: bool = False
    inner: tuple[Token, ...] = ()
    repair: str = ""

    def like(self, kind: str, text: str, repair: str = "") -> Token:
        """Another token in this one's place."""
        return Token(kind, text, self.start, self.end, self.spaced, (), repair)


type Tokens = Sequence[Token]
EDGE = Token("BREAK", "", 0, 0, spaced=True)
OPERATORS = ("SIGN", "TIMES", "OVER", "EQUALS", "RELATION")
SCRIPTS = ("SUB", "SUP")
OPERAND_ENDS = ("NUMBER", "NAME", "WORD", "CLOSE", "MARK", "PRIME", "METHOD", "DOTS", *SCRIPTS)


def at(tokens: Tokens, position: int) -> Token:
    """The token there, or `EDGE` beyond either end."""
    return tokens[position] if 0 <= position < len(tokens) else EDGE


def texts(tokens: Tokens) -> list[str]:
    return [token.text for token in tokens]


def nesting(token: Token) -> int:
    return (token.kind == "OPEN") - (token.kind == "CLOSE")


def closing(tokens: Tokens, opened: int) -> int | None:
    """Where the bracket that opens there is closed."""
    depth = 0
    for position in range(opened, len(tokens)):
        depth += nesting(tokens[position])
        if not depth:
            return position
    return None


def split(tokens: Tokens, *kinds: str) -> list[list[Token]]:
    """The stretches between tokens of these kinds."""
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.kind in kinds:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts
