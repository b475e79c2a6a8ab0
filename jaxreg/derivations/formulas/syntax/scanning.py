"""A formula's tokens, with the signs settled whose meaning depends on their neighbours."""

from itertools import pairwise

from jaxreg.derivations.formulas.syntax.flattened import unflattened
from jaxreg.derivations.formulas.syntax.latex import Macros, printed
from jaxreg.derivations.formulas.syntax.lexer import FLATTENED, lex
from jaxreg.derivations.formulas.syntax.repairs import mended
from jaxreg.derivations.formulas.syntax.tokens import (
    OPERAND_ENDS,
    Glyph,
    Token,
    Tokens,
    at,
)
from jaxreg.derivations.formulas.syntax.words import with_names


def scan(source: str, plain: bool, macros: Macros) -> list[Token]:
    """The tokens of LaTeX, or of `plain` text, which may have prose among its formulas.

    >>> " ".join(token.text for token in scan(r"\\frac1m \\sum_i |\\hat y_i - y{(i)}|", False, {}))
    '⁄ { 1 } { m } Σ i ⌊ ∧ { y } i - y (i) ⌋'
    """
    source = source.replace("⁄", "/")
    is_latex = not plain or "\\" in source
    glyphs = printed(source, macros) if is_latex else [Glyph(c, k, k + 1) for k, c in enumerate(source)]
    tokens = lex(glyphs, plain)
    if any(
        first.repair == FLATTENED or first.text == second.text == "∂" for first, second in pairwise(tokens)
    ):
        tokens = list(unflattened(tokens))
    return _settled(tokens, plain)


def _settled(tokens: Tokens, plain: bool) -> list[Token]:
    tokens = [t._replace(inner=tuple(_settled(t.inner, plain))) if t.inner else t for t in tokens]
    tokens = [_stop(tokens, k, plain) if token.text == "." else token for k, token in enumerate(tokens)]
    return list(mended(_with_bars_paired(with_names(tokens, plain))))


def _stop(tokens: Tokens, position: int, plain: bool) -> Token:
    """A full stop between two operands is a product, unless it looks like the end of a sentence."""
    before, stop, after = (at(tokens, position + k) for k in (-1, 0, 1))
    starts = after.kind in ("FRACTION", "SUM", "PARTIAL", "NABLA", "ACCENT") or after.text == "("
    if plain:
        starts |= after.kind == "WORD" and (len(after.text) <= 2 if stop.spaced else after.text[0] in "xXα")
        starts &= stop.spaced == after.spaced
    else:
        starts |= after.kind == "WORD"
    return stop.like("TIMES", "·") if starts and before.kind in OPERAND_ENDS else stop


def _with_bars_paired(tokens: Tokens) -> list[Token]:
    """A bar after an operand closes one that is open in the same bracket. A bar on its own is GIVEN."""
    found: list[Token] = []
    opened: list[list[int]] = [[]]
    for token in tokens:
        if token.kind == "BAR":
            brackets, bars = "⌊⌋" if token.text == "|" else "⦇⦈", opened[-1]
            if bars and found[bars[-1]].text == token.text and found[-1].kind in OPERAND_ENDS:
                found[bars[-1]] = found[bars[-1]].like("OPEN", brackets[0])
                token = token.like("CLOSE", brackets[1])
                bars.pop()
            else:
                token = token.like("GIVEN", token.text)
                bars.append(len(found))
        elif token.kind == "OPEN":
            opened.append([])
        elif token.kind == "CLOSE":
            opened = opened[:-1] or [[]]
        elif token.kind == "EQUALS" and len(opened) == 1:
            opened = [[]]
        found.append(token)
    return found
