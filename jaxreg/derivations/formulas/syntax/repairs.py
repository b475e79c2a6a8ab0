"""The idioms and the small typos that show in a few tokens."""

import re
from collections.abc import Iterator

from jaxreg.derivations.formulas.syntax.tokens import (
    SCRIPTS,
    Token,
    Tokens,
    at,
    closing,
    texts,
)

_PARAMETERS = tuple("θwbβ")
_NEAR = 8  # tokens
# Tokens, and how many they take the place of.
type Mended = tuple[list[Token], int]


def mended(tokens: Tokens) -> Iterator[Token]:
    """The tokens with each idiom spelled out, and each small typo put right and named."""
    counts_steps = any(t.kind == "SUP" and t.text.strip("()") in ("t+1", "t-1") for t in tokens)
    position = 0
    while position < len(tokens):
        token, before = tokens[position], _base(tokens, position)
        found = (
            _script(tokens, position, before, counts_steps)
            or _stray(tokens, position, before)
            or (token.text == "<" and _inner_product(tokens, position))
            or (token.kind == "FRACTION" and _as_derivative(tokens, position))
        )
        replacement, taken = found or ([token], 1)
        yield from replacement
        position += taken


def _base(tokens: Tokens, position: int) -> Token:
    """The token in front of this one, not counting its scripts and accents."""
    behind = range(position - 1, position - _NEAR, -1)
    position = next((k for k in behind if at(tokens, k).kind not in (*SCRIPTS, "MARK")), -1)
    is_accented = at(tokens, position).text == "}" and at(tokens, position - 3).kind == "ACCENT"
    return at(tokens, position - is_accented)


def _script(tokens: Tokens, position: int, before: Token, counts_steps: bool) -> Mended | None:
    """A script that was typed on the line, or that means something else behind this token."""
    token = tokens[position]
    ahead = "".join(texts(tokens[position : position + 5])) if token.kind == "OPEN" else ""
    if before.text in ("x", "y") and (index := re.match(r"\([ik]\)", ahead)):
        return [token.like("SUP", index[0], "read (i) as ^{(i)}")], 3
    if before.text in _PARAMETERS and (step := re.match(r"\([tk](?:[-+]1)?\)", ahead)):
        return [token.like("SUP", step[0])], len(step[0])
    if before.text in _PARAMETERS and token[:2] == ("SUP", "t") and counts_steps:
        return [token.like("SUP", "(t)")], 1
    is_bare = before.text in tuple("xyθ") and at(tokens, position - 1).kind not in SCRIPTS
    if is_bare and token[:2] in (("NAME", "i"), ("NAME", "j")):
        return [token.like("SUB", token.text, "supplied a lost _")], 1
    if (before.kind, token.kind) == ("SUM", "SUB") and re.fullmatch("[a-z](-|=[a-z])[01]|1=1", token.text):
        limit = f"{token.text[0].replace('1', 'i')}={token.text[-1]}"
        return [token.like("SUB", limit, "repaired the lower limit of a sum")], 1
    if token.text == "exp" and at(tokens, position + 1).kind == "SUP":
        return [token.like("NAME", "e")], 1
    return None


def _stray(tokens: Tokens, position: int, before: Token) -> Mended | None:
    """A dot that multiplies nothing, or the "at w = ŵ" behind a derivative."""
    token, after = tokens[position], at(tokens, position + 1)
    if token.text == "·" and (before.kind in ("SUM", "EQUALS", "SIGN", "TIMES") or before.text == "("):
        return [after._replace(repair=r"dropped a stray \cdot")] if after.text else [], 2
    if token.kind == "SUB" and before.kind == "CLOSE" and "=" in token.text:
        return [], 1
    return ([], 2) if (token.kind, after.kind) == ("GIVEN", "SUB") else None


def _inner_product(tokens: Tokens, position: int) -> Mended | None:
    """The <x, w> that starts here."""
    token, ahead = tokens[position], tokens[position + 1 : position + _NEAR]
    kinds = [each.kind for each in ahead if each.kind not in SCRIPTS]
    if kinds[:4] != ["NAME", "COMMA", "NAME", "RELATION"] or ">" not in texts(ahead):
        return None
    end = texts(ahead).index(">")
    return [
        token.like("NAME", "dot"),
        token.like("OPEN", "("),
        *ahead[:end],
        ahead[end].like("CLOSE", ")"),
    ], end + 2


def _as_derivative(tokens: Tokens, position: int) -> Mended | None:
    """A fraction that means ∂J/∂w and lacks a ∂."""
    middle = closing(tokens, position + 1)
    end = middle and closing(tokens, middle + 1)
    if not middle or not end:
        return None
    above, below = list(tokens[position + 2 : middle]), list(tokens[middle + 2 : end])
    first, second, follows = at(above, 0), at(below, 0), at(tokens, end + 1)
    is_primed = first.text in tuple("JLE") and follows.text == "'"
    if first.text == second.text == "Δ" and texts(above[1:]) in ([], ["J"], ["L"], ["E"]):
        above, below, repair = above[1:], below[1:], ""
    elif first.kind == "PARTIAL" and second.text in _PARAMETERS:
        above, repair = above[1:], "supplied the ∂ below the line"
    elif first.kind == second.kind == "PARTIAL" and at(below, 1).kind == "SUB":
        above, below, repair = above[1:], [*below[1].inner, *below[2:]], "raised the variable onto the line"
    elif is_primed:
        repair = "read ′ as ∂"
    else:
        return None
    partial = first.like("PARTIAL", "∂", repair)
    halves = [partial, *mended(above), *tokens[middle : middle + 2], partial, *below, tokens[end]]
    return [*tokens[position : position + 2], *halves], end + 1 + is_primed - position
