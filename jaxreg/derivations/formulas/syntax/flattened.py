"""Puts back the fractions and the powers that a rendered formula loses when it is copied as text."""

from collections.abc import Iterator

from jaxreg.derivations.formulas.syntax.lexer import FLATTENED, lex
from jaxreg.derivations.formulas.syntax.tokens import (
    Glyph,
    Token,
    Tokens,
    at,
    closing,
    texts,
)

_COUNTS = tuple("mnN")


def unflattened(tokens: Tokens) -> Iterator[Token]:
    """A rendered formula that was copied as text has lost its layout: 12mΣi=1m(h−y)2."""
    position = 0
    while position < len(tokens):
        token, before = tokens[position]._replace(repair=FLATTENED), at(tokens, position - 1)
        count = at(tokens, position + 1).text in _COUNTS
        is_factor = at(tokens, position + 1 + count).text in ("Σ", "[") and token.kind == "NUMBER"
        if is_factor and (token.text == "12" or (count and token.text in ("1", "2"))):
            over = before.text in ("λ", "α") and token.text == "2"  # λ2m
            above, below = ("1", "2") if over or token.text == "12" else (token.text, "")
            fraction = f"⁄{{{above}}}{{{below}{tokens[position + 1].text * count}}}"
            yield from lex([Glyph(fraction, token.start, token.end)], plain=False)
            position += count
        elif (token.kind == "PARTIAL" and _lacks_slash(tokens, position)) or (
            token.text in _COUNTS and before.text in ("λ", "α") and at(tokens, position + 1).text == "Σ"
        ):
            yield from [token.like("OVER", "/", FLATTENED), token]
        elif token.text == "2" and before.kind in ("CLOSE", "SUB") and not token.spaced:
            yield token._replace(kind="SUP")
        elif token.text in tuple("j0123") and texts(tokens[max(position - 4, 0) : position]) == list("x(i)"):
            yield token._replace(kind="SUB")
        else:
            yield token
        position += 1


def _lacks_slash(tokens: Tokens, position: int) -> bool:
    """Whether this ∂ follows ∂, ∂J or ∂J(θ) at once."""
    start = next(
        (k for k in range(position - 1, max(position - 20, -1), -1) if tokens[k].kind in ("PARTIAL", "OVER")),
        None,
    )
    if start is None or tokens[start].kind == "OVER" or at(tokens, start - 1).text in ("/", "∂"):
        return False
    between = tokens[start + 1 : position]
    return not between or (between[0].text in tuple("JLE") and (closing(between, 1) or 0) == len(between) - 1)
