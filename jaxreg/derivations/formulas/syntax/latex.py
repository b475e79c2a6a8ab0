"""What pylatexenc's tokens print, as Unicode. Whatever only affects the look is dropped.

Structure that Unicode lacks has signs of its own: ⁄{a}{b} is a fraction, ∧ a hat, ⊼ a bar, ⟪a,b;c,d⟫ a
matrix, ⦃words⦄ a name, ¶ a new row, § a firm break, ␣ a wide space and ¿ a command that is not known.
"""

import re
from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, islice

from pylatexenc.latex2text import get_default_latex_context_db

from jaxreg.derivations.formulas import limits
from jaxreg.derivations.formulas.syntax.markup import (
    FONTS,
    Markup,
    Queue,
    next_is,
    peek,
    read_markup,
    take_argument,
    take_option,
    take_until,
    text_of,
    unbraced,
)
from jaxreg.derivations.formulas.syntax.tokens import Glyph
from jaxreg.errors import InputError

_SIGNS = {
    name: sign
    for sign, names in {
        "Σ": "sum Sigma",
        "∇": "nabla triangledown bigtriangledown grad",
        "∂": "partial part",
        "·": "cdot bullet centerdot cdotp sdot",
        "*": "times ast star",
        "⊙": "odot circ",
        "T": "top intercal T",
        "'": "prime",
        "+": "dagger",
        "l": "ell",
        "ε": "varepsilon epsilon",
        "θ": "vartheta theta",
        "φ": "varphi phi",
        "‖": "| Vert lVert rVert parallel",
        "|": "vert lvert rvert mid",
        "(": "{ lbrace lbrack lgroup lp lparen",
        ")": "} rbrace rbrack rgroup rp rparen",
        "⋯": "dots ldots cdots vdots ddots dotsb dotsc dotsm",
        "=": "equiv triangleq doteq",
        "≔": "leftarrow gets coloneqq coloneq longleftarrow larr Leftarrow",
        "≶": "le leq ge geq leqslant geqslant lt gt ne neq sim simeq succ succeq ll gg",
        "§": "Rightarrow implies iff Leftrightarrow Longrightarrow Longleftrightarrow rightarrow rarr rArr "
        "longrightarrow leftrightarrow to therefore because forall exists colon checkmark square qed",
        "¶": "\\ newline cr",
        "␣": "quad qquad hfill nonumber notag",
        "_": "_",
        " E ": "E Ex",
        "⦃var⦄": "Var var",
        "⦃cov⦄": "Cov cov",
        "": "limits nolimits",
        " ": ", ; : ! > left right middle space enspace thinspace",
    }.items()
    for name in names.split()
}
_WORDS = "min|max|arg|argmin|argmax|log|ln|exp|det|lim|sin|cos|tanh|tr"
_FRACTIONS = "[dtcs]?frac|nicefrac"
_ACCENTS = {"hat": "∧", "widehat": "∧", "bar": "⊼", "overline": "⊼", "sqrt": "√"}
_TEXT = r"text(?:rm|bf|it|sf|tt|up|normal)?|math(?:rm|it|tt)|operatorname|mbox"
_LABELS = "tag|label|intertext|ref|eqref"
_HIDES_ARGUMENT = "color|textcolor|colorbox|[hv]space|[hv]?phantom|overset|stackrel"
_DEFINES = "(?:re)?newcommand|providecommand|def|DeclareMathOperator"
# Commands that take no argument and only change the look.
_STYLES = (
    r"[bB]igg?[lrm]?|\w*(?:style|size|skip|indent|line)|(?i:large|huge)|small|tiny|bf|it|rm|sf|tt|cal|\W"
)
_MATRICES = "[pbB]matrix|(?:small)?matrix|array"


# The note's own commands, each with its number of arguments and its body.
type Macros = dict[str, tuple[int, list[Markup]]]


def printed(source: str, macros: Macros) -> list[Glyph]:
    """The formula without its markup. Its `\\newcommand`s join `macros`.

    >>> text_of(printed(r"\\frac1m {\\sum_i} \\bold{x}_i", {})).replace(" ", "")
    '⁄{1}{m}Σ_ix_i'
    """
    queue = deque(read_markup(source))
    depths = accumulate((token.kind == "brace_open") - (token.kind == "brace_close") for token in queue)
    if max(depths, default=0) > limits.DEPTH:
        raise InputError(f"A formula is past the limit of {limits.DEPTH} nested brackets. Split it up.")
    return _Printer(macros).convert(queue)


@cache
def _symbol(name: str) -> str:
    """The character that a command prints. A font, a size or an unknown command prints none."""
    symbol = getattr(get_default_latex_context_db().get_macro_spec(name), "simplify_repl", None)
    return symbol if isinstance(symbol, str) and len(symbol) == 1 else ""


def _outer_signs(glyphs: list[Glyph]) -> str:
    """The glyphs that stand outside every bracket."""
    depth, found = 0, ""
    for character in text_of(glyphs).strip():
        found += character * (depth <= 0)
        depth += (character in "([{⟪") - (character in ")]}⟫")
    return found


def _is_sum(glyphs: list[Glyph]) -> bool:
    """Whether braces around these group terms, as brackets would."""
    signs = set(_outer_signs(glyphs)[1:])
    text = text_of(glyphs)
    is_balanced = sum(map(text.count, "([")) == sum(map(text.count, ")]"))
    return bool(signs & set("+-")) and not signs & set("=≔¶") and is_balanced


def _as_matrix(glyphs: list[Glyph]) -> Iterator[Glyph]:
    """The entries, with commas and semicolons between them. One that is left blank is 0."""
    entry: list[Glyph] = []
    is_first, row_is_empty = True, True
    for glyph in [*glyphs, *(last._replace(text="¶") for last in glyphs[-1:])]:
        if glyph.text not in ("¶", "␣"):
            entry.append(glyph)
            continue
        while entry and entry[-1].text in (" ", ","):
            entry.pop()
        if entry or glyph.text == "␣" or not row_is_empty:
            yield glyph._replace(text=" " if is_first else ";" if row_is_empty else ",")
            yield from entry or [glyph._replace(text="0")]
            is_first = False
        entry, row_is_empty = [], glyph.text == "¶"


class _Printer:
    def __init__(self, macros: Macros) -> None:
        self.macros = macros
        self.expanded = 0

    def convert(self, queue: Queue) -> list[Glyph]:
        glyphs: list[Glyph] = []
        while queue:
            token = queue.popleft()
            if token[:2] == ("macro", "over"):
                first = token._replace(start=glyphs[0].start) if glyphs else token
                return first.prints("⁄{", glyphs, token.prints("}{", self.convert(queue), "}"))
            if token.kind == "macro":
                glyphs += self._macro(token, queue)
            elif token.kind == "brace_open":
                queue.appendleft(token)
                group = self._group(queue)
                glyphs += group if _is_sum(group[1:-1]) else token.prints(" ", group[1:-1], " ")
            elif token.kind == "begin_environment":
                glyphs += self._environment(token, queue, text_of(glyphs[-6:]))
            elif token.kind == "char":
                glyphs += self._character(token, queue)
        return glyphs

    def _group(self, queue: Queue) -> list[Glyph]:
        """The next argument, in braces."""
        argument = take_argument(queue)
        if not argument:
            return []
        first, last = argument[0], argument[-1]
        return [*first.prints("{"), *self.convert(deque(unbraced(argument))), *last.prints("}")]

    def _character(self, token: Markup, queue: Queue) -> list[Glyph]:
        if token.text in ("_", "^") and next_is(queue, "limits"):
            take_argument(queue)
        following = peek(queue)
        if token.text in ("_", "^") and following and following.kind != "char":
            return token.prints(token.text, self._group(queue))
        return token.prints("␣" if token.text == "&" else token.text)

    def _environment(self, token: Markup, queue: Queue, before: str) -> list[Glyph]:
        inside, end = take_until(queue, "begin_environment", "end_environment")
        if re.match("array|alignat|alignedat", token.text):
            token = token._replace(end=max([token.end, *(each.end for each in take_argument(inside))]))
        glyphs, end = self.convert(inside), end or token
        if token.text.endswith("cases") and before.rstrip("␣ ").endswith("="):  # each holds for some data
            return token.prints("§", glyphs, end.prints("§"))
        is_bare = token.text == "array" and not before.rstrip().endswith(("(", "["))
        if is_bare or "=" in _outer_signs(glyphs) or not re.fullmatch(_MATRICES, token.text):
            return token.prints("␣", glyphs, end.prints("␣"))
        return token.prints("⟪", [*_as_matrix(glyphs)], end.prints("⟫"))

    def _macro(self, token: Markup, queue: Queue) -> list[Glyph]:
        name = token.text
        if queue and queue[0].text == "*" and re.fullmatch(f"tag|operatorname|hspace|{_DEFINES}", name):
            queue.popleft()
        if re.fullmatch(_DEFINES, name):
            return self._define(token, queue)
        if name in self.macros:
            return self._expand(token, queue)
        if name in ("left", "right") and next_is(queue, "."):
            take_argument(queue)
        if name == "\\" and re.match(r"\[[\d.]+[a-z]{2}\]", text_of(islice(queue, 9))):
            take_option(queue)
        if name in _SIGNS or not name.strip():
            return token.prints(_SIGNS.get(name, name))
        return self._with_arguments(token, queue)

    def _with_arguments(self, token: Markup, queue: Queue) -> list[Glyph]:
        name = token.text

        def content() -> list[Glyph]:
            return self._group(queue)[1:-1]

        if re.fullmatch(_FRACTIONS, name):
            return token.prints("⁄", self._group(queue), self._group(queue))
        if name == "sqrt" and next_is(queue, "("):
            return token.prints("√")
        if name in _ACCENTS:
            return token.prints(_ACCENTS[name], self._group(queue))
        if re.fullmatch(f"{_LABELS}|{_HIDES_ARGUMENT}", name):
            whole = token._replace(end=max([token.end, *(each.end for each in take_argument(queue))]))
            return whole.prints("␣" if re.fullmatch(_LABELS, name) and not peek(queue) else " ")
        if re.fullmatch(_TEXT, name):
            return _upright(token, self._group(queue))
        if name in ("underbrace", "overbrace"):
            group = self._group(queue)
            for _ in range(2 * next_is(queue, "_", "^")):
                take_argument(queue)
            return group if _is_sum(group[1:-1]) else group[1:-1]
        if name == "underset":
            below = self._group(queue)
            return token.prints(content(), "_", below)
        if name in ("pdv", "dv", "pd", "pderiv", "partialderivative"):
            above, below = self._group(queue), self._group(queue)
            return token.prints("⁄{∂", above[1:], "{∂", below[1:])
        if name == "norm":
            return token.prints("‖", content(), "‖")
        if re.fullmatch("mathb[fb]|boldsymbol|bm|vec", name):
            inside = content()
            return (
                token.prints("⦃ones⦄") if text_of(inside).strip() == "1" else token.prints(" ", inside, " ")
            )
        if name in ("tilde", "widetilde"):
            group = self._group(queue)
            return token.prints("∧", group) if text_of(group).strip("{ ")[:1] in ("y", "Y") else group[1:-1]
        if re.fullmatch(_WORDS, name):
            return token.prints(f" {name} ")
        is_style = re.fullmatch(_STYLES, name) or re.fullmatch(FONTS, name) or next_is(queue, "{")
        return token.prints(_symbol(name) or (" " if is_style else "¿"))

    def _define(self, command: Markup, queue: Queue) -> list[Glyph]:
        name = text_of(unbraced(take_argument(queue))).strip()
        count = take_option(queue)
        while queue and queue[0].text == "#":  # \def\f#1#2
            queue.popleft()
            count = text_of(take_argument(queue))
        body = take_argument(queue)
        is_operator = command.text == "DeclareMathOperator"
        tokens = [command._replace(text="text"), *body] if is_operator else unbraced(body)
        self.macros[name] = int(count) if re.fullmatch("[0-9]", count) else 0, tokens
        return command._replace(end=body[-1].end if body else command.end).prints("␣")

    def _expand(self, call: Markup, queue: Queue) -> list[Glyph]:
        count, body = self.macros[call.text]
        arguments = {str(number + 1): unbraced(take_argument(queue)) for number in range(count)}
        space = call._replace(kind="char", text=" ")
        expansion, rest = [space], iter(body)
        for token in rest:
            if token.text == "#":
                expansion += [*arguments.get(next(rest, token).text, ()), space]
            else:
                expansion.append(token._replace(start=call.start, end=call.end))
        self.expanded += len(expansion)
        if self.expanded > limits.EXPANSION:
            raise InputError(f"\\{call.text} expands past the limit of {limits.EXPANSION:,} tokens.")
        queue.extendleft(reversed([*expansion, space]))
        return []


def _upright(command: Markup, group: list[Glyph]) -> list[Glyph]:
    """Upright text is a name, or else a remark that breaks the formula."""
    whole = command._replace(end=group[-1].end if group else command.end)
    content = " ".join(text_of(group[1:-1]).split())
    if re.fullmatch(r"[A-Za-z]{2,}(?: [A-Za-z]+)+", content):
        return whole.prints(f"⦃{content}⦄")
    if re.fullmatch(r"[\w{}^∧]*|[-+=]", content):
        return whole.prints(f" {content} ")
    return command.prints("§", group[1:-1], [last._replace(text="§") for last in group[-1:]])
