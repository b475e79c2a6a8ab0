"""pylatexenc's tokens in a queue, from which a command takes its arguments."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pylatexenc.latexwalker import LatexWalker, LatexWalkerError

from jaxreg.derivations.formulas.syntax.tokens import Glyph

FONTS = r"math\w+|text\w*|bold\w*|bm|pmb|vec|\w+arrow"


class Markup(NamedTuple):
    """`kind` is char, macro, brace_open, brace_close, begin_environment or end_environment."""

    kind: str
    text: str
    start: int
    end: int

    @property
    def is_space(self) -> bool:
        return self.kind == "char" and self.text.isspace()

    def prints(self, *parts: str | list[Glyph]) -> list[Glyph]:
        """The parts in a row. Text among them is placed at this token."""
        rows = ([Glyph(part, self.start, self.end)] if isinstance(part, str) else part for part in parts)
        return [glyph for row in rows for glyph in row]


type Queue = deque[Markup]


def read_markup(source: str) -> Iterator[Markup]:
    walker, position = LatexWalker(source.replace("%", "٪")), 0
    while True:
        try:
            token = walker.get_token(position)
        except LatexWalkerError:
            return
        if token.pre_space:
            yield Markup("char", " ", position, token.pos)
        position = token.pos + token.len
        written = source[token.pos : position]
        if token.tok == "macro" and (name := re.match("[A-Za-z]+(?=[^\x00-\x7f])", token.arg)):  # \partialθ
            position = token.pos + 1 + name.end()
            yield Markup("macro", name[0], token.pos, position)
        elif token.tok.startswith("mathmode") or written.rstrip() == "\\$":  # a delimiter too many
            yield Markup("char", "&", token.pos, position)
        elif token.tok in ("macro", "begin_environment", "end_environment"):
            end = token.pos + len(written.rstrip())
            yield Markup(token.tok, token.arg.strip() or " ", token.pos, end)
            if end < position and source[position : position + 1].isalnum():
                yield Markup("char", " ", end, position)
        else:
            yield Markup(token.tok if token.tok.startswith("brace") else "char", written, token.pos, position)


def text_of(glyphs: Iterable[Glyph | Markup]) -> str:
    return "".join(glyph.text for glyph in glyphs)


def peek(queue: Queue) -> Markup | None:
    return next((token for token in queue if not token.is_space), None)


def next_is(queue: Queue, *texts: str) -> bool:
    token = peek(queue)
    return token is not None and token.text in texts


def take_until(queue: Queue, opens: str, closes: str) -> tuple[Queue, Markup | None]:
    """What comes before the token that closes a group, and that token."""
    inside: Queue = deque()
    depth = 1
    while queue:
        token = queue.popleft()
        depth += (token.kind == opens) - (token.kind == closes)
        if not depth:
            return inside, token
        inside.append(token)
    return inside, None


def take_argument(queue: Queue) -> Queue:
    """The next token, or the next group with its braces."""
    while queue and queue[0].is_space:
        queue.popleft()
    if not queue:
        return deque()
    first = queue.popleft()
    if first.kind == "brace_open":
        inside, close = take_until(queue, "brace_open", "brace_close")
        return deque([first, *inside, close or first._replace(kind="brace_close", text="}")])
    if first.kind == "macro" and re.fullmatch(f"{FONTS}|(?:wide)?(?:hat|tilde)|bar", first.text):
        return deque([first, *take_argument(queue)])
    return deque([first])


def unbraced(argument: Queue) -> list[Markup]:
    tokens = list(argument)
    return tokens[1:-1] if tokens and tokens[0].kind == "brace_open" else tokens


def take_option(queue: Queue) -> str:
    """The text of a `[…]` that follows at once."""
    text = ""
    while queue and (text or queue[0].text == "[") and not text.endswith("]"):
        text += queue.popleft().text
    return text[1:-1]
