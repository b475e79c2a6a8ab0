"""The grammar of one side of an equation, over its tokens.

A term is parsed as a flat row of factors. How far a Σ or a ∂ reaches along it is settled in `parsing`.
"""

from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import Any

import lark
from lark.lexer import Lexer

from jaxreg.derivations.formulas import limits
from jaxreg.derivations.formulas.syntax.statements import Side
from jaxreg.derivations.formulas.syntax.tokens import Tokens, nesting
from jaxreg.derivations.verification import Unread
from jaxreg.errors import InputError

_GRAMMAR = r"""
    expression: SIGN? term (SIGN term)*
    term: factor (((TIMES | OVER) SIGN?)? factor)*
    factor: (atom | SUM | PARTIAL | NABLA) (SUB | SUP | PRIME | MARK | METHOD)*
    ?atom: NUMBER | NAME | DOTS | brace | bracket | accent
        | _FRACTION atom atom -> fraction
        | _ROOT atom -> root
        | _NORM expression _END_NORM -> norm
        | _SIZE expression _END_SIZE -> size
        | _MATRIX row (_SEMICOLON row)* _END_MATRIX -> matrix
    accent: ACCENT atom
    brace: _BRACE expression _END_BRACE
    bracket: _ROUND _rows _END_ROUND | _SQUARE _rows _END_SQUARE
    _rows: row ((_SEMICOLON | GIVEN) row)*
    row: expression (_COMMA expression)*

    %declare NUMBER NAME DOTS SUB SUP PRIME MARK METHOD SIGN TIMES OVER ACCENT SUM PARTIAL NABLA GIVEN
    %declare _FRACTION _ROOT _COMMA _SEMICOLON _ROUND _SQUARE _BRACE _MATRIX _NORM _SIZE
    %declare _END_ROUND _END_SQUARE _END_BRACE _END_MATRIX _END_NORM _END_SIZE
"""
_BRACKETS = {"ROUND": "()", "SQUARE": "[]", "BRACE": "{}", "MATRIX": "⟪⟫", "NORM": "⦇⦈", "SIZE": "⌊⌋"}
# Terminals that the syntax tree leaves out.
_PUNCTUATION = {
    **{("OPEN", pair[0]): f"_{name}" for name, pair in _BRACKETS.items()},
    **{("CLOSE", pair[1]): f"_END_{name}" for name, pair in _BRACKETS.items()},
    **{
        pair: f"_{pair[0]}" for pair in (("FRACTION", "⁄"), ("ROOT", "√"), ("COMMA", ","), ("SEMICOLON", ";"))
    },
}


class _Scanned(Lexer):
    """Hands tokens to Lark. Each leaf of the syntax tree has the tokens inside it as its `value`."""

    def __init__(self, _: object) -> None:
        pass

    def lex(self, tokens: Tokens) -> Iterator[lark.Token]:  # type: ignore[override]
        for position, token in enumerate(tokens):
            leaf = lark.Token(_PUNCTUATION.get(token[:2], token.kind), token.text, position)
            leaf.value = token.inner
            yield leaf


@cache
def _parser() -> Any:
    return lark.Lark(_GRAMMAR, start="expression", parser="lalr", lexer=_Scanned)


def check_size(side: Side) -> None:
    depth = max(accumulate(map(nesting, side.tokens)), default=0)
    for size, limit, what in (
        (sum(len(token.text) for token in side.tokens), limits.FORMULA, "characters"),
        (depth, limits.DEPTH, "nested brackets"),
    ):
        if size > limit:
            raise InputError(
                f"The formula on line {side.line} is past the limit of {limit:,} {what}. Split it up."
            )


def syntax_tree(tokens: Tokens) -> lark.Tree[lark.Token]:
    try:
        tree: lark.Tree[lark.Token] = _parser().parse(tokens)
    except lark.UnexpectedToken as error:
        if sum(map(nesting, tokens)):
            raise Unread("its brackets do not pair up") from None
        if error.token.type == "$END":
            raise Unread("it ends too soon") from None
        rest = (token for token in tokens[error.token.start_pos :] if token.text not in "⁄∧⊼⟪⟫⦇⦈⌊⌋")
        shown = "".join(" " * token.spaced + token.text for token in rest).strip()
        raise Unread(f"it cannot be parsed from “{shown[:20]}” on") from None
    return tree
