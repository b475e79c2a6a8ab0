"""Finds the mathematics in Markdown, HTML, LaTeX or plain text, from markdown-it's tokens."""

import html
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath.index import math_inline_dollar
from mdit_py_plugins.front_matter import front_matter_plugin

_ENVIRONMENTS = r"(?:equation|align|alignat|aligned|flalign|gather|multline|eqnarray|displaymath|math)\*?"
# Some blog engines need each mark's backslash doubled.
_DELIMITED = re.compile(
    r"\\{1,2}\[(?P<square>(?:(?!(?<!\\)\\\[).)*?)\\{1,2}\]"
    r"|\\{1,2}\((?P<round>(?:(?!\\\().)*?)\\{1,2}\)"
    rf"|(?P<environment>\\begin\s*\{{(?P<name>{_ENVIRONMENTS})\}}"
    r"(?:(?!\\begin\{(?P=name)\}).)*?\\end\s*\{(?P=name)\})"
    r"|\{% *math *%\}(?P<liquid>[^%]*)\{% *endmath *%\}|:math:`(?P<role>[^`]*)`",
    re.DOTALL,
)
_PRICE = re.compile(r"\$[\d,.]+[kKM]?(?:[,.;)]\s|\s+[^\W\d]{2})")
_FENCED_TEXT = ("", "text", "txt", "plain", "plaintext")
_FENCED_MATHEMATICS = ("math", "latex", "tex", "katex", "{math}")
_PROGRAM = re.compile(
    r"^\s*(?:(?:import|def|class|return|function|var|let|const|from \w+ import)\b"
    r"|>>|(?:In |Out)\[\d*\]|(?:print|disp)\w*\()"
    r"|^\s*for \w+ in range\(.*:\s*$"
    r"|\b(?:plt|pd|tf|torch|self)\.\w|\.(?:reshape|append|fit|array|matrix|zeros|ones)\(",
    re.MULTILINE,
)
_HIDDEN_IN_LATEX = re.compile(
    r"(?<!\\)%.*|\\begin\{(verbatim|lstlisting|minted|comment|tikzpicture)\}(?s:.*?)(?:\\end\{\1\}|\Z)"
)
_HIDDEN_IN_HTML = re.compile(r"<(style|script(?![^>]*math/tex))\b.*?</(?:style|script)>", re.DOTALL)
_FUNCTION = re.compile(r"^([ \t]*)def \w+\(.*:\s*?(?:\n(?:\1[ \t]+(?!```).*)?$)*", re.MULTILINE)
_PREFORMATTED = re.compile(r"(?:<div\b[^<>]*>\s*){0,2}<pre\b(?:(?!<pre\b).)*?</pre>", re.DOTALL)
# How Sphinx, Jekyll, Jupyter and pandoc name the language of a block.
_HIGHLIGHTED = re.compile(r'class="[^"]*?\b(?:highlight-|language-|hl-|sourceCode )(?!default|none)(\w+)')
# A directive of reStructuredText, with the lines that are indented below it.
_DIRECTIVE = re.compile(
    r"^( *)\.\. +(math|code(?:-block)?|sourcecode)::(.*(?:\n(?:\1[ \t].*)?$)*)", re.MULTILINE
)
_HEADING = re.compile(
    r"<h(?P<rank>[1-6])\b[^>]*>(?P<tagged>.{0,500}?)</h|\\(?:chapter|(?P<depth>(?:sub)*)section)\*?\{(?P<title>.*)"
)
_SCRIPT_TAGS = {"<sub>": "_{", "<sup>": "^{", "</sub>": "}", "</sup>": "}"}
_STYLE_TAG = r"</?(?:b|i|em|strong|font|span|var|u|mi|mo|mn)\b"
_LINE_START = r"^\s*(?:[>#]+\s*|[-*+•]\s+|\d+[.)]\s+|\(\d+\)\s+)+"
_LINE_END = r"\s(?:\^[a-z\d]{6}$|#(?!\d)|%(?!\*)|//\s+[A-Za-z]{3}).*"
_PROSE = (
    r"[A-Za-zΑ-ω]{3}|\b(?:[aioe][nfrst]|to|so|we|be|by|[dl][ea]|[ye] )\b|[^\x00-\x7fΑ-ω−⋅·×∑∂²]"
    r"|[,.:](?:\s|$)|[;|]"
)
_MOST_JOINED = 30  # spans
_RUN = r"[^\n]+(?:(?:(?<=[-+*/=(])\n|\n(?=[ \t]{2,}[+*/-] [^\n=]*$))[^\n]+)*"


class Span(NamedTuple):
    """Text that may hold formulas. `plain` text has prose among them, and no marks around them."""

    text: str
    line: int
    plain: bool


def find_spans(text: str, latex: bool) -> Iterator[Span]:
    """The spans in order. Of a `latex` document, the plain text is kept only for its `\\newcommand`s."""
    if latex:
        spans = list(_inline(_HIDDEN_IN_LATEX.sub(_line_breaks, text), 1))
        marked = any(not span.plain for span in spans)
        yield from (s for s in spans if not (marked and s.plain) or re.search(r"command|\\def|Decl", s.text))
        return
    text = _PREFORMATTED.sub(_unless_program, _HIDDEN_IN_HTML.sub(_line_breaks, text))
    text = _FUNCTION.sub(lambda body: body[1] + "def" + _line_breaks(body), text)
    lines, start = _DIRECTIVE.sub(_as_markdown, text).split("\n"), 0
    for token in _block_parser().parse("\n".join(lines)):
        if token.type not in ("fence", "front_matter") or not token.map:
            continue
        first, end = token.map
        yield from _inline("\n".join(lines[start:first]), start + 1)
        language = token.info.strip().lower() if token.type == "fence" else "yaml"
        if language in _FENCED_MATHEMATICS and "$" not in token.content:
            yield Span(token.content, first + 2, plain=False)
        elif language in _FENCED_TEXT + _FENCED_MATHEMATICS and not _PROGRAM.search(token.content):
            yield from _inline(token.content, first + 2)
        start = end
    yield from _inline("\n".join(lines[start:]), start + 1)


def find_headings(text: str) -> list[tuple[int, int, str]]:
    """Each heading's line, its rank from 0 and its text."""
    tokens = _block_parser().parse(text) if "#" in text else []
    found = [
        (token.map[0] + 1, int(token.tag[1]), title.content)
        for token, title in pairwise(tokens)
        if token.type == "heading_open" and token.map
    ]
    for match in _HEADING.finditer(text):
        level = int(match["rank"] or 0) or (match["depth"] or "").count("sub") + (match["depth"] is not None)
        found.append((text.count("\n", 0, match.start()) + 1, level, match["tagged"] or match["title"] or ""))
    return sorted(found)


def _line_breaks(match: re.Match[str]) -> str:
    return " " + "\n" * match[0].count("\n")


def _unless_program(block: re.Match[str]) -> str:
    is_code = set(_HIGHLIGHTED.findall(block[0])) - {*_FENCED_TEXT, *_FENCED_MATHEMATICS}
    return _line_breaks(block) if is_code or _PROGRAM.search(re.sub("<[^>]*>", "", block[0])) else block[0]


def _as_markdown(directive: re.Match[str]) -> str:
    """Blank lines part the formulas of `.. math::`. A block of code is dropped."""
    if directive[2] != "math":
        return _line_breaks(directive)
    body = re.sub(r"(?m)^\s*:\w+:.*", _line_breaks, directive[3])
    return re.sub(r"\S.*(?:\n.*\S.*)*", lambda formula: f"$${formula[0]}$$", body)


@cache
def _block_parser() -> MarkdownIt:
    parser = MarkdownIt("zero").enable(["fence", "list", "blockquote", "heading"])
    return parser.use(front_matter_plugin).disable("inline")


@cache
def _inline_parser() -> MarkdownIt:
    """Displayed formulas hold blank lines and lone signs, so they are found before any paragraph is cut."""
    rules = ["escape", "emphasis", "link", "image", "html_inline", "entity", "newline"]
    parser = MarkdownIt("zero", {"html": True}).enable(rules)
    parser.inline.ruler.before("escape", "mathematics", _mathematics)
    parser.inline.ruler.at("newline", _newline)
    return parser


_dollars = math_inline_dollar(allow_space=True, allow_digits=True, allow_double=True)


def _mathematics(state: StateInline, silent: bool) -> bool:
    start, source = state.pos, state.src
    if source[start] == "$" and not source.startswith("$$", start):
        end = source.find("$", start + 1)
        unclosed = end < 0 or re.search(r"\n[ \t]*\n", source[start:end])
        if unclosed or _PRICE.match(source, start) or re.match(r"\d[^$]*\s\$\d", source[start + 1 : end + 2]):
            return False
    if source[start] == "$":
        return _dollars(state, silent)
    match = _DELIMITED.match(source, start, min(start + 20_000, state.posMax))
    if not match or (match["square"] and not re.search(r"[=\\^_]", match["square"])):
        return False
    if not silent:
        state.push("math_inline", "math", 0).content = match[match.lastgroup or 0]
    state.pos = match.end()
    return True


def _newline(state: StateInline, silent: bool) -> bool:
    """Links and tags may hold line breaks, so each token of a break keeps its place in the source."""
    backslash = state.src.startswith("\\\n", state.pos)
    if state.src[state.pos] != "\n" and not backslash:
        return False
    state.pos += 1 + backslash
    if not silent:
        state.push("newline", "", 0).meta["position"] = state.pos
    return True


def _inline(text: str, first: int) -> Iterator[Span]:
    for _, spans in groupby(_fragments(text, first), key=lambda span: span.line):
        yield from _joined(list(spans))


def _joined(spans: list[Span]) -> Iterator[Span]:
    """A formula may go in and out of dollars along its line: `J = $\\frac1m$ $\\sum$ (h − y)<sup>2</sup>`."""
    start = 0
    while start < len(spans):
        rest = spans[start + 1 : start + _MOST_JOINED]
        run = [spans[start], *takewhile(lambda span: not _is_prose(span) and not _states(span), rest)]
        first = run[0]
        is_lead = not _is_prose(first) or first.text.rstrip().endswith(tuple("=+*/"))
        has_relation = _states(first) or any(span.plain and "=" in span.text for span in run)
        if len(run) > 1 and is_lead and has_relation and not re.fullmatch(r"[\s()\[\]\d]*", run[1].text):
            yield Span(" ".join(span.text for span in run), first.line, _is_prose(first))
            start += len(run)
        else:
            yield first
            start += 1


def _is_prose(span: Span) -> bool:
    return span.plain and bool(re.search(_PROSE, re.sub(r"(?<=[)}]) +;$", "", span.text)))


def _states(span: Span) -> bool:
    return not span.plain and bool(re.search(r"=|\\leftarrow", re.sub(r"_\s*\{[^{}]*\}", "", span.text)))


def _fragments(text: str, first: int) -> Iterator[Span]:
    text = re.sub(r"(?<!\$)\$ *(:?=) *\$(?!\$)", r" \1 ", text)  # $a$ = $b$
    text = re.sub(r"(?s)<script[^>]*math/tex[^>]*>(.*?)</script>", r"$$\1$$", text)
    tokens = _inline_parser().parseInline(text)[0].children or []
    prose, prose_line, line = "", first, first
    position, counted, follows = 0, first, False
    emphasis: list[str] = []
    for token in tokens:
        formula = _formula(token)
        if token.type == "newline":
            counted += text.count("\n", position, token.meta["position"])
            position = token.meta["position"]
            prose += "\n" * (counted - line)
            line = counted
            continue
        if formula is None:
            prose += _as_text(token, prose, emphasis)
        else:
            yield from _plain(prose, prose_line, follows)
            yield Span(_unescaped(formula), line, plain=False)
        line += token.content.count("\n")
        if formula is not None:
            prose, prose_line, follows = "", line, True
    yield from _plain(prose, prose_line, follows)


def _formula(token: Token) -> str | None:
    if token.type.startswith("math"):
        return token.content.strip("`")
    if token.type == "image":
        return _in_address(str(token.attrs["src"]))
    if token.type == "html_inline" and (
        source := re.match(r"(?is)<img\b.*?\bsrc\s*=\s*([\"'])(.*?)\1", token.content)
    ):
        return _in_address(source[2])
    return None


def _in_address(address: str) -> str | None:
    """The formula that an image's address asks a server to draw. Nothing is downloaded."""
    address = re.sub(r"&space;|&nbsp;", " ", address).replace("&plus;", "%2B").replace("&hash;", "")
    try:
        parts = urlsplit(address.replace("#", "%23"))
    except ValueError:
        return None
    if not re.search("(?i)tex|math|equation|chart|formula", parts.netloc + parts.path):
        return None
    named = re.search(
        r"(?:^|&(?:amp;)?)(?:math|tex|latex|chl|formula|from|eq)=(.*?)(?:&[a-z;]+=|$)", parts.query
    )
    query = named[1] if named else parts.query
    if named and re.search("(?i)%2B|%3D", query):  # then a bare + is a space
        query = query.replace("+", " ")
    return " ".join(unquote(query).replace("&space;", " ").replace("&plus;", "+").strip("$").split()) or None


def _unescaped(formula: str) -> str:
    """Without what an export to HTML, a quotation or a comment has put in it."""
    formula = re.sub(r"% *<!\[CDATA\[|%\]\]>", " ", formula)
    formula = re.sub(r"<br */?>|</?p>|(?<=\n)[ \t]*>+|(?<!\\)%.*", " ", formula)
    formula = re.sub(r"</?em>", "_", formula)
    formula = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), formula)
    if len(re.findall(r"\\\\(?:frac|sum|theta|partial|alpha)", formula)) > len(
        re.findall(r"(?<!\\)\\[a-z]", formula)
    ):
        formula = formula.replace("\\\\", "\\")
    return formula.replace("\\*", "*").replace("\\_", "_")


def _as_text(token: Token, before: str, emphasis: list[str]) -> str:
    if token.type in ("em_open", "strong_open"):
        is_operator = re.search(r"[\w)\]'.%]$", before[-1:], re.ASCII)  # w*x and x**2 are no emphasis
        emphasis.append(token.markup if is_operator else "")
        return emphasis[-1]
    if token.type in ("em_close", "strong_close"):
        return emphasis.pop()
    breaks = "\n" * token.content.count("\n")
    if token.type == "html_inline":
        if re.match(_STYLE_TAG, token.content):
            return breaks
        return _SCRIPT_TAGS.get(token.content.lower(), " ; ") + breaks
    return " ; " + breaks if token.type == "image" else token.content


def _plain(text: str, first: int, follows: bool) -> Sequence[Span]:
    """A span for each line, or for several where a formula runs on. The first `follows` a formula."""
    spans, position = [], 0
    for run in re.finditer(_RUN, text, re.MULTILINE):
        first, position = first + text.count("\n", position, run.start()), run.start()
        is_between = "=" in re.sub("`+[^`]*`+", "", run[0])  # `RSS` = …, where code is only a font
        line = re.sub(r"`+([^`=]*)`+", r" \1", run[0]) if is_between else run[0]
        line = re.sub(r"(?:https?://|www\.|data:)[^\s)]+|`+|==(?=\S)|(?<=\S)==", " ; ", line)
        if line.lstrip().startswith("|") and line.count(" | "):
            line = re.sub(r"(?<!\S)\|(?!\S)", ";", line)
        line = line if follows and not run.start() else re.sub(_LINE_START, "", line)
        line = re.sub(_LINE_END, " ;", line).replace("%*%", "@")
        if line.strip() in ("=", "-", "-=") or not re.fullmatch(r"[\s=-]*", line):
            spans += [] if _PROGRAM.search(line) else [Span(line, first, plain=True)]
    return spans
