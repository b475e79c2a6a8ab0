"""Splits Octave source into statements and blocks. Octave itself decides what they mean."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""(?P<comment>(?m:^[ \t]*[%\#]\{[ \t]*$)(?s:.*?)(?m:^[ \t]*[%\#]\}[ \t]*$)|[%\#].*)
      | (?P<continuation>\.\.\..*\n)
      | (?P<string>(?<![\w)\]}.'])'(?:[^'\n]|'')*'|"(?:[^"\\\n]|\\.)*")
      | (?P<old>\.[-+](?!\d)|\*\*)
      | \d+\.?\d*(?:[eE][-+]?\d+)?|\w+|(?s:.)""",
    re.VERBOSE,
)
_TODAY = {".-": "-", ".+": "+", "**": "^"}  # operators that later Octaves have dropped
_OPENERS = ("for", "parfor", "while", "do", "if", "switch", "try", "unwind_protect", "function")
_ALONE = r"(?:else|try|do|otherwise|end(?:for|while|if|function|switch)?)\b"
KEYWORDS = {
    *_OPENERS,
    "end",
    "else",
    "elseif",
    "case",
    "otherwise",
    "catch",
    "break",
    "continue",
    "return",
    "until",
    "global",
}


@dataclass(eq=False)
class OctaveStatement:
    """`code` is `text` with its strings emptied. A block has a `body`, and a `closer` unless it lacks one."""

    line: int
    text: str
    code: str
    body: list[OctaveStatement] = field(default_factory=list)
    closer: OctaveStatement | None = None

    @property
    def keyword(self) -> str:
        return "".join(re.findall(r"^\w+", self.code))

    @property
    def closes(self) -> bool:
        return bool(
            re.fullmatch(
                r"end(?:for|parfor|while|if|function|switch|_try_catch|_unwind_protect)?|until", self.keyword
            )
        )

    def walk(self) -> Iterator[OctaveStatement]:
        yield self
        for statement in self.body:
            yield from statement.walk()

    def assignment(self) -> tuple[str, str] | None:
        """The two sides of an assignment. The right one of `a += b` is `a + b`."""
        match = re.fullmatch(
            r"(?s)(\[.*?\]|[\w.]+\s*(?:[({][^=]*[)}])?)\s*(\.?[-+*/^])?=(?!=)(.*)", self.code
        )
        if not match or self.keyword in KEYWORDS:
            return None
        return match[1].strip(), f"{match[1]} + {match[3]}" if match[2] else match[3]


def names_of(code: str) -> list[str]:
    return [name for name in re.findall(r"(?<![\w.])[A-Za-z]\w*", code) if name not in KEYWORDS]


def read_statements(source: str) -> list[OctaveStatement]:
    """The top-level statements, with those of each block inside it."""
    top: list[OctaveStatement] = []
    open_blocks: list[OctaveStatement] = []
    for statement in _split(source):
        if statement.keyword == "function" and len(open_blocks) == 1 and open_blocks[0].keyword == "function":
            open_blocks.pop()  # a file's functions may all do without an end
        if statement.closes and open_blocks:
            open_blocks.pop().closer = statement
            continue
        (open_blocks[-1].body if open_blocks else top).append(statement)
        if statement.keyword in _OPENERS:
            open_blocks.append(statement)
    return top


def _split(source: str) -> Iterator[OctaveStatement]:
    line, start, depth, text, code = 1, 1, 0, "", ""
    for token in _TOKEN.finditer(source + "\n"):
        piece, kind = token[0], token.lastgroup
        if not text.strip():
            start = line
        line += piece.count("\n")
        if kind is None:
            depth = max(depth + (piece in "([{") - (piece in ")]}"), 0)
        ends = kind is None and depth == 0 and piece in ";,\n"
        if not ends and kind != "comment":
            piece = " " if kind == "continuation" else _TODAY[piece] if kind == "old" else piece
            text, code = text + piece, code + ("''" if kind == "string" else piece)
        if (ends or re.fullmatch(_ALONE, code.strip())) and text.strip():
            yield OctaveStatement(start, text.strip(), code.strip())
            text = code = ""
    if text.strip():
        yield OctaveStatement(start, text.strip(), code.strip())
