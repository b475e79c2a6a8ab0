"""Cuts a formula into tokens with Lark, in one pass, whether it was typed as LaTeX, Unicode or code."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache

from lark import Lark

from jaxreg.derivations.formulas.syntax.tokens import SCRIPTS, Glyph, Token, Tokens, at, closing

FLATTENED = "put back the fractions and powers that copying lost"

_LETTERS = "alpha α beta β gamma γ delta δ epsilon ε eta η theta θ lambda λ mu μ rho ρ sigma σ tau τ phi φ"
_LETTERS += " omega ω Theta Θ Phi Φ Delta Δ pi π chi χ"
GREEK = dict(zip(_LETTERS.split()[::2], _LETTERS.split()[1::2], strict=True))

_SIGNS = {
    character: sign
    for sign, characters in {
        "-": "−–‐",
        "*": "×∗",
        "·": "⋅∙•",
        "'": "′’",
        "§": '⇒⟹⇔⟺→∴∀。、—“”"?✓',
        "≶": "≤≥≠",
        " ": "\u200b\u200c\u200d\u2061\u2062\ufeff\u20d7~",
        "Σ": "∑",
        "+": "†",
        "∏": "Π",
        "/": "÷",
        "≔": "←",
        "=": "≡",
        "‖": "∥",
        "T": "⊤",
        "⋯": "…⋮",
        "∇": "▽",
        "⊙": "∘",
        "⦃ones⦄": "𝟙",
        "(1/2)": "½",
        "⦃dot⦄(": "⟨",
        ")": "⟩",
        "y\u0302": "ŷ",
        "Y\u0302": "Ŷ",
        "w\u0302": "ŵ",
        "y\u0304": "ȳ",
        "Y\u0304": "Ȳ",
    }.items()
    for character in characters
}
_RAISED, _LOWERED = (
    "".join(c for c in map(chr, range(0xA0, 0x2C80)) if unicodedata.decomposition(c).startswith(kind))
    for kind in ("<super>", "<sub>")
)
_SUM = r"(?:Σ|\b[sS]um(?:mation)?|SUM)"
_RANGE = r"(?:(?:from|for|over) +)?[a-z] *(?:= *\d *(?:⋯|\.{2,}|to|:|,|-+>|§)|-+>) *[A-Za-z](?: *- *1)?"
_BRACKETED_RANGE = r"[a-z] *= *\d +[mnN]|[mnN], *[a-z] *= *\d|[01], *[mnN]"
_SCRIPT = r"(?:\.?\*\*|\.?\^|_)\s*"
_SCRIPT_WORDS = (
    r"xx|xy|yy|(?:ij|wb)(?![a-z])|new|old|next|prev|OLS|ols|opt|theta|beta|hat|bar|mean|avg|true|train|test"
    r"|actual|pred(?:icted|ict)?"
)
# Where two match at one place, the higher priority wins.
_TERMINALS = rf"""
    RANGED_SUM.6: /{_SUM}_? *(?:[(\[{{] *(?:{_RANGE}|{_BRACKETED_RANGE}) *[)\]}}]|{_RANGE}\b)(?: of\b| *\*)?/
    FLAT_SUM.5: /Σ ?[ijk] ?= ?[01] ?[mnN](?:-1)?(?![a-z]{{2}})/
    INDEXED_SUM.5: /{_SUM}(?:_[a-z]=\d| *[a-z] *= *\d *(?=\^)| over (?:all )?[ijk](?: of)?\b)/
    SUM.4: /[Σ∏]|\b[sS]um of\b|\b(?:[sS]um|SUM)(?=_| +[^ ]{{call}})/
    COUNT.4: /\b\w+\.(?:shape\[0\]|size\b)|\bsize\(\w+, *1\)/
    PROSE.4: /\b[xyXY]-(?:intercept|axis|values?|coordinates?)\b/
    RATE.4: /\b(?:[Ll]earning|step)[_ ]?(?:[Rr]ate|size)\b/
    PREDICTED.4: /\b[Pp]redicted [yY]\b|\b[yY][- ]hat\b/
    MEAN_OF.4: /\b(?:mean|average|avg)(?: ?_?[oO]f_? ?|_)(?=[xyXY]\b)|\b(?:bar|macron|overline)(?=\()/
    CODE_DERIVATIVE.4: /\b[dD][A-Za-z]+_d(?=[^\W\d])/
    CALLEE.4: /\b[hf] *(?:θ|β|theta|w *,? *b|w) *(?=\()/
    OCTAVE_INDEX.4: /(?<=[Tt]heta)\(\d\)|(?<=X)\(:, *\d\)/
    INDEX.4: /(?<=[^\W\dΣE]|\])\[(?::, *)?[a-z\d](?:, *[a-z\d])?\]|(?<=X)\(:, *[a-z]\)/
    GLUED_SUB.4: /(?<=[θβ])[ijkn](?![a-wz])(?! *[_^])/
    GLUED_SUP.4: /(?<=θ)T(?=[xXyY(])|(?<=\))-1(?=XT)/
    METHOD.4: /\.(?:mean|sum)\(\)/
    MARK.4: /[\u0302\u0304\u0305]|(?<=[ywbθβW\d])\^(?= *[=+)]|\*[A-Za-z]{{2}}| +-|$)/
    HAT.4: /(?:^|(?<=[\s(;=+*-]))\^(?=[βθYy])|\bhat(?=\()/
    SCRIPT_MARK.3: /{_SCRIPT}(?=[({{])/
    SCRIPT.3: /{_SCRIPT}(?:-?{{number}}|{_SCRIPT_WORDS}|{{word}}-z|[^\s\\({{])/
    RAISED.3: /[{_RAISED}]+/
    LOWERED.3: /[{_LOWERED}]+/
    DOTS.3: /(?:⋯|(?<=[-+,] )[cl]?dots\b|\.{{2,}}|(?:\. ){{2,}}\.|·(?: ?·){{2,}})(?: *⋯)*/
    NUMBER.2: /(?:\d+(?:,(?:0\d\d(?!\d)|\d{{3}}(?!\d)(?![^(\[]*[)\]])))*(?:\.\d+)?|\.\d+)(?:e-?\d+)?[%٪]?/
    BREAK.2: /<?=+>|-+>|§/
    FOREIGN.2: /[^\W\d_A-Za-zÀ-ɏΑ-ω{_RAISED}{_LOWERED}]+|[ά-ώ]{{5,}}/
    EQUALS.1: /:\s*=|<-(?=\s)|[-+]=|=+|≔|≈(?=[\s␣]*-? *\.?\d)/
    TIMES.1: /\.?\*|\.dot(?=\()|[·⊙@]/
    OVER.1: /\.?\/\/?/
    PRIME.1: /\.T\b|\.?'/
    RELATION.1: /[<>!]=|[<>≶≈∝∈]/
    BAR.1: /\|\|?|‖/
    GAP.1: /␣{{gap}}/
    WORD.1: /[A-Za-zÀ-ÖØ-öø-ɏ]+|[Α-ΡΤ-ω]|⦃[^⦄]*⦄/
    SPACE: /\s+/
    OTHER: /\S/
    UNSPOKEN.5: /\b(?:np|jnp|numpy|math)\.(?:linalg\.)?|\b(?:[Aa]ctual|[Oo]bserved) (?=[yY]\b)/
        | /\(?\b[Ee]q\.? *\(?\d[\d.-]*\)*/
        | /[$€£](?=\d)|for i in range\(\w\)|, *i *= *1 *(?:⋯|\.{{2,}}) *[mnN](?=\))/
    %ignore SPACE
    %ignore UNSPOKEN
"""
# In plain text a script may be a whole number or word, a long space parts two formulas, and sum( is a call.
_DIALECTS = {
    True: {
        "{number}": r"\d+(?:\.\d+)?",
        "{word}": "[a-z]{3,}|",
        "{gap}": r"|(?<=\S)(?: {3,}|\t+)(?=\S)",
        "{call}": "",
    },
    False: {"{number}": r"\d", "{word}": "", "{gap}": "", "{call}": r"|\("},
}
_KINDS = {
    character: kind
    for kind, characters in {
        "SIGN": "+-",
        "OPEN": "([{⟪",
        "CLOSE": ")]}⟫",
        "COMMA": ",",
        "SEMICOLON": ";",
        "STOP": ".:!",
        "ROW": "¶",
        "UNKNOWN": "¿",
        "ACCENT": "∧⊼",
        "FRACTION": "⁄",
        "ROOT": "√",
        "PARTIAL": "∂",
        "NABLA": "∇",
    }.items()
    for character in characters
}


@cache
def _lexer(plain: bool) -> Lark:
    terminals = _TERMINALS
    for blank, pattern in _DIALECTS[plain].items():
        terminals = terminals.replace(blank, pattern)
    return Lark(terminals, parser=None, lexer="basic")


@cache
def _spelled(character: str) -> str:
    """One spelling for each sign, and the ordinary letter for a bold, italic or wide one."""
    if character in _RAISED + _LOWERED:
        return character
    return _SIGNS.get(character) or "".join(
        _SIGNS.get(c, c) for c in unicodedata.normalize("NFKC", character)
    )


def lex(glyphs: Sequence[Glyph], plain: bool) -> list[Token]:
    """The tokens of what is printed, each script with its own inside it."""
    return _with_scripts(list(_tokens(glyphs, plain)))


def _tokens(glyphs: Sequence[Glyph], plain: bool) -> Iterator[Token]:
    pieces = ["".join(map(_spelled, glyph.text)) for glyph in glyphs]
    places = [glyph for glyph, piece in zip(glyphs, pieces, strict=True) for _ in piece]
    end = -1
    for found in _lexer(plain).lex("".join(pieces)):
        first = found.start_pos or 0
        spaced, end = first > end, first + len(found)
        start, last = places[first].start, places[end - 1].end
        yield from _meaning(Token(found.type, str(found), start, max(start, last), spaced), plain)


def _meaning(token: Token, plain: bool) -> list[Token]:
    """The tokens that an idiom stands for, or the token itself with its usual text."""
    text = token.text

    def script(kind: str, content: str, repair: str = "") -> Token:
        inner = tuple(_tokens([Glyph(content, token.start, token.end)], plain))
        return token._replace(kind=kind, text=_run_together(inner), inner=inner, spaced=False, repair=repair)

    match token.kind:
        case "RANGED_SUM" | "FLAT_SUM" | "INDEXED_SUM":
            bare = re.sub(rf"{_SUM}|from|for|over|all|\bof\b|to", " ", text)
            parts = re.findall(r"[A-Za-z](?: *- *1)?|\d", bare)
            index = next(iter(re.findall(r"([a-z]) *(?:=|-+>|$)", bare.strip())), "i")
            rest = [part for part in parts if part != index]
            low = next((f"={part}" for part in rest if part.isdigit()), "=1" * bool(rest))
            high = [script("SUP", part) for part in rest if not part.isdigit()]
            repair = FLATTENED if token.kind == "FLAT_SUM" else ""
            return [token.like("SUM", "Σ", repair), script("SUB", index + low), *high]
        case "SCRIPT":
            return [script("SUB" if text[0] == "_" else "SUP", re.sub(f"^{_SCRIPT}", "", text))]
        case "RAISED" | "LOWERED" | "GLUED_SUB" | "GLUED_SUP":
            kind = "SUP" if token.kind in ("RAISED", "GLUED_SUP") else "SUB"
            return [script(kind, unicodedata.normalize("NFKC", text))]
        case "INDEX":
            return [script("SUB", text.strip("[]():, "))]
        case "OCTAVE_INDEX":  # theta(1) is θ₀
            return [script("SUB", str(max(int(text[-2]) - 1, 0)))]
        case "CALLEE":
            return [token.like("NAME", text[0]), script("SUB", text[1:])]
        case "CODE_DERIVATIVE":
            partial, name = token.like("PARTIAL", "∂"), "J" if text[1:-2] == "j" else text[1:-2]
            return [partial, token.like("WORD", name), token.like("OVER", "/"), partial]
        case "COUNT":
            return list(_tokens([Glyph("len(y)", token.start, token.end)], plain))
        case "PREDICTED":
            return [token.like("NAME", text[0] if text[0] in "yY" else text[-1]), token.like("MARK", "∧")]
    return [token.like(*_usual(token.kind, text))]


def _usual(kind: str, text: str) -> tuple[str, str]:
    usual = {
        "SUM": ("SUM", "∏" if text == "∏" else "Σ"),
        "RATE": ("NAME", "lr"),
        "HAT": ("ACCENT", "∧"),
        "MEAN_OF": ("ACCENT", "⊼"),
        "METHOD": ("METHOD", text[1:-2]),
        "MARK": ("MARK", "∧" if text in "^\u0302" else "⊼"),
        "DOTS": ("DOTS", "⋯"),
        "NUMBER": ("NUMBER", text.replace(",", "").rstrip("%٪")),
        "EQUALS": ("EQUALS", text if text in ("+=", "-=") else "=" if text[0] in "=≈" else "≔"),
        "TIMES": ("TIMES", {".*": "⊙", ".dot": "@"}.get(text, text)),
        "OVER": ("OVER", text.lstrip(".")),
        "PRIME": ("PRIME", "'"),
        "BAR": ("BAR", "|" if text == "|" else "‖"),
        "OTHER": (_KINDS.get(text, "OTHER"), text),
    }
    return usual.get(kind, (kind, text))


def _with_scripts(tokens: Tokens) -> list[Token]:
    """Folds each bracket that follows _ or ^ into a script. Empty braces are dropped."""
    found, position = [], 0
    while position < len(tokens):
        token = tokens[position]
        end = closing(tokens, position + 1) if token.kind == "SCRIPT_MARK" else None
        if end is not None:
            braces = tokens[position + 1].text == "{"
            inner = tuple(_with_scripts(tokens[position + 1 + braces : end + 1 - braces]))
            kind, text = "SUB" if token.text[0] == "_" else "SUP", _run_together(inner)
            found += [Token(kind, text, token.start, tokens[end].end, inner=inner)] if text else []
            position = end
        elif token.text == "{" and at(tokens, position + 1).text == "}":
            position += 1
        else:
            found.append(token)
        position += 1
    return found


def _run_together(tokens: Tokens) -> str:
    marks = dict(zip(SCRIPTS, "_^", strict=True))
    shown = (token for token in tokens if token.text not in ("{", "}", "§", "␣", "¿"))
    return "".join(
        marks.get(t.kind, "") + GREEK.get(t.text, t.text).strip("⦃⦄").replace(" ", "") for t in shown
    )
