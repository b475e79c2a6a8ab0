"""Where one formula ends and the next begins, along the rows of an alignment or a line of prose."""

from collections.abc import Iterator

from jaxreg.derivations.formulas.syntax.tokens import (
    EDGE,
    OPERATORS,
    Token,
    Tokens,
    at,
    closing,
    nesting,
    split,
    texts,
)

_SEPARATORS = ("GAP", "COMMA", "SEMICOLON", "STOP")
_BREAKS = ("BREAK", "PROSE")


def rows(tokens: Tokens) -> list[list[Token]]:
    """The rows of an alignment. One that starts or ends with an operator runs on."""
    found: list[list[Token]] = []
    for row in filter(None, map(_without_gaps, split(tokens, "ROW"))):
        last, first = at(found[-1], len(found[-1]) - 1) if found else EDGE, row[0]
        is_term = first.text in ("+", "*", "·") or (first.text == "-" and "=" not in texts(row))
        if last.text == first.text == "=":  # the sign is repeated
            found[-1] += row[1:]
        elif found and (last.kind in OPERATORS or is_term):
            found[-1] += row
        else:
            found.append(row)
    return found


def _without_gaps(row: Tokens) -> list[Token]:
    """A wide space only parts two operands."""
    kept: list[Token] = []
    for token in row:
        if token.kind in OPERATORS and kept and kept[-1].kind == "GAP":
            kept.pop()
        if token.kind != "GAP" or (kept and kept[-1].kind not in (*OPERATORS, "GAP")):
            kept.append(token)
    return kept[:-1] if kept and kept[-1].kind == "GAP" else kept


def pieces(row: Tokens) -> list[list[Token] | Token]:
    """The row's pieces of mathematics, and the words and punctuation between them."""
    found: list[list[Token] | Token] = []
    piece: list[Token] = []
    depth = 0
    for token in [*_with_tuples(_with_asides_opened(_without_number(row))), EDGE]:
        if token.kind in _BREAKS or (not depth and token.kind in _SEPARATORS):
            found += [_trimmed(piece)] if piece else []
            if token.kind == "PROSE" or (found and token.text and token.kind != "GAP"):
                found.append(token)
            piece, depth = [], 0
        elif token.kind != "GAP":
            piece.append(token)
            depth = max(depth + nesting(token), 0)
    return found


def _without_number(row: Tokens) -> Tokens:
    """The row without the (3) or the (3a) that numbers it."""
    end = len(row)
    while at(row, end - 1).kind in _SEPARATORS:
        end -= 1
    for start in (end - 3, end - 4):
        opener, number, last = at(row, start), at(row, start + 1), at(row, end - 2)
        is_label = opener.text == "(" and number.kind == "NUMBER" and last.kind in ("NUMBER", "NAME")
        is_apart = opener.spaced or at(row, start - 1).kind == "GAP"
        if (
            is_label
            and is_apart
            and at(row, end - 1).text == ")"
            and at(row, start - 1).kind not in OPERATORS
        ):
            return row[:start]
    return row


def _with_asides_opened(row: Tokens) -> list[Token]:
    """Brackets around an equation or around prose are only punctuation, but not those of P(y = 1 | x)."""
    found, opened, asides = list(row), [], set()
    for position, token in enumerate(row):
        if token.kind == "OPEN":
            opened.append(position)
        elif token.kind == "CLOSE" and opened:
            if (start := opened.pop()) in asides and row[start].text in "([{":
                found[start], found[position] = (row[k].like("BREAK", "§") for k in (start, position))
        elif opened and token.kind in ("EQUALS", "RELATION") and _is_event(row, opened[-1]):
            found[position] = token.like("COMMA", ",")
        elif opened and (
            token.kind in ("EQUALS", "RELATION")
            or (token.kind == "PROSE" and _is_remark(row, opened[-1], position))
        ):
            asides.add(opened[-1])
    for start in asides.intersection(opened):
        if "=" not in texts(row[:start]) or at(row, start + 1).kind not in ("NAME", "NUMBER"):
            found[start] = row[start].like("BREAK", "§")
    return found


def _is_remark(row: Tokens, opened: int, word: int) -> bool:
    """Whether a bracket starts with a word of prose, or has one and stands apart from a number."""
    return opened == word - 1 or (row[opened].spaced and at(row, opened - 1).kind == "NUMBER")


def _is_event(row: Tokens, opened: int) -> bool:
    is_conditional = any(token.kind == "GIVEN" for token in row[opened : closing(row, opened) or opened])
    return is_conditional or at(row, opened - 1).text in ("P", "p", "Pr")


def _with_tuples(row: Tokens) -> Iterator[Token]:
    """Puts brackets around each side of `w, b = 0, 1`."""
    stretch: list[Token] = []
    for token in [*row, EDGE]:
        if token.kind not in (*_BREAKS, "SEMICOLON") and token.text != ":":
            stretch.append(token)
            continue
        names, *values = split(stretch, "EQUALS")
        entries = split(names, "COMMA")
        are_names = all([t.kind for t in entry] in (["NAME"], ["NAME", "SUB"]) for entry in entries)
        if len(values) == 1 and len(entries) > 1 and are_names and "," in texts(values[0]):
            stretch = [*_bracketed(names), stretch[len(names)], *_bracketed(values[0])]
        yield from [*stretch, token]
        stretch = []


def _bracketed(tokens: Tokens) -> list[Token]:
    return [tokens[0].like("OPEN", "("), *tokens, tokens[-1].like("CLOSE", ")")]


def _trimmed(piece: list[Token]) -> list[Token]:
    """Removes the bracket of a `repeat {` or of a remark, whose partner is elsewhere."""
    excess, last = sum(map(nesting, split(piece, "EQUALS")[-1])), piece[-1]
    is_stray = (excess > 0 and last.text in "({") or (excess < 0 and last.text in ")}" and last.spaced)
    return piece[:-1] if is_stray and len(piece) > 1 else piece
