"""Decides what a run of letters is: a product such as wx, a name such as slope, or prose."""

import re
import unicodedata
from collections.abc import Iterator

from jaxreg.derivations.formulas.syntax.lexer import GREEK
from jaxreg.derivations.formulas.syntax.tokens import OPERATORS, SCRIPTS, Token, Tokens, at

# By their usual names, in lower case.
FUNCTIONS = {
    name: function
    for function, names in {
        "sum": "sum",
        "mean": "mean avg average",
        "count": "len length numel",
        "inverse": "inv inverse solve",
        "pseudoinverse": "pinv",
        "transpose": "transpose",
        "dot": "dot matmul",
        "norm": "norm",
        "abs": "abs",
        "sqrt": "sqrt",
        "square": "square",
        "var": "var",
        "cov": "cov",
        "std": "std sd",
        "standard error": "se",
        "min": "min",
        "max": "max",
        "corr": "corr cor",
        "trace": "tr trace",
        "log": "log ln",
        "exp": "exp",
        "sigmoid": "sigmoid σ",
        "sign": "sign sgn",
    }.items()
    for name in names.split()
}
_GRADIENTS = ("grad", "gradient", "nabla")
_COST_NAMES = {"mse", "sse", "rss", "ssr", "cost", "loss"}
_ALWAYS_NAMES = {"ones", "min", "max", "arg", "argmin", "argmax", "log", "ln", "tr"}
_SHORT_NAMES = {
    *_COST_NAMES,
    "sst",
    "tss",
    "mae",
    "rse",
    "lr",
    "ss",
    "err",
    "res",
    "tmp",
    "age",
    "new",
    "old",
    "tv",
}
_SHORT_NAMES |= {"min", "max", "arg", "log", "ln", "exp", "det", "lim", "sin", "cos", *FUNCTIONS}
_SHORT_PROSE = {"for", "and", "if", "or", "all", "let", "so", "set", "is", "the", "to", "of", "by", "we"}
_SHORT_PROSE |= {"my", "bin", "win"}
_DIFFERENTIATED = (
    "[JLECSQRFWwbmcafyh]|theta|beta|alpha|MSE|SSE|RSS|[Ll]oss|[Cc]ost|[Ee]rror|[Ww]eights?|[Bb]ias|[Ss]lope"
    "|[Ii]ntercept"
)
_PRODUCT = r"[abcdkmnwNMW]?[wxyXY]{1,3}|X[wbB]|[mnN][abc]|d[A-Za-z]|[A-Z]d"
# A letter with its subscript or its transpose typed on the line, as in wixi or XTX.
_GLUED = r"([wbxyXY])(i[jnp]|[ijknp])?((?<!b)T(?=[xXyY]|$))?"
_LABELLED = r"(SS?|s)(xx|xy|yy|x|y)|([xyXY])(bar|mean|avg)|(\w+?)(hat|pred(?:icted|ict)?)"


def with_names(tokens: Tokens, plain: bool) -> list[Token]:
    """Makes each WORD one or more names, or prose. A number that touches a word is its subscript."""
    found: list[Token] = []
    for position, token in enumerate(tokens):
        if token.kind == "WORD":
            found += _word(tokens, position, _neighbour(found, len(found), -1), plain)
        elif token.kind == "FOREIGN":
            is_defined = _neighbour(tokens, position, 1).kind == "EQUALS"
            found.append(token._replace(kind="NAME" if is_defined else "BREAK"))
        else:
            found.append(token._replace(kind="SUB") if _is_label(tokens, position) else token)
    return found


def _is_label(tokens: Tokens, position: int) -> bool:
    token = at(tokens, position)
    touches = not token.spaced and at(tokens, position - 1).kind == "WORD"
    return touches and token.kind == "NUMBER" and token.text.isdigit()


def _neighbour(tokens: Tokens, position: int, step: int) -> Token:
    position += step
    while at(tokens, position).kind == "GAP":
        position += step
    return at(tokens, position)


def _word(tokens: Tokens, position: int, before: Token, plain: bool) -> list[Token]:
    token, is_numbered = tokens[position], _is_label(tokens, position + 1)
    word, after = token.text, _neighbour(tokens, position, 1)
    if not is_numbered and (operator := _operator(tokens, position)):
        return [operator]
    is_term = after.kind == "SUB" or before.kind in ("NUMBER", "SIGN")
    if not plain and word in ("by", "my", "to") and is_term:
        return [token.like("NAME", letter) for letter in word]
    if re.fullmatch("[abmwB][nkp]", word) and any(
        t.kind == "DOTS" for t in tokens[max(position - 2, 0) : position]
    ):
        return [token.like("NAME", word[0]), token.like("SUB", word[1])]
    if word[0] != "⦃" and (symbols := list(_symbols(token, plain))):
        return symbols
    word = word.strip("⦃⦄")
    joined = before.kind in (*OPERATORS, "PARTIAL", "NABLA", "SUM", "ACCENT", "PRIME")
    joined |= after.kind in (*OPERATORS, *SCRIPTS, "PRIME")
    called = after.text == "(" and (not after.spaced or (not plain and word not in _SHORT_PROSE))
    called |= word.lower() in FUNCTIONS and after.text in ("[", "{") and not (plain and after.spaced)
    if word.lower() in _GRADIENTS and (joined or called or after.text in tuple("JLE")):
        return [token.like("NABLA", "∇")]
    enclosed = (before.text in ("(", "{", ",") or before.kind in SCRIPTS) and after.text in (")", "}", ",")
    is_factor = before.kind == "NUMBER" or (before.kind == "SUB" and word.istitle())  # 2errors, w₃ News
    joined |= not plain and is_factor and word not in _SHORT_PROSE
    is_name = joined or called or is_numbered or word in _ALWAYS_NAMES
    is_name |= (enclosed and word.lower() not in _SHORT_PROSE) or (not plain and word.lower() in _COST_NAMES)
    return [token.like("NAME" if is_name else "PROSE", word)]


def _operator(tokens: Tokens, position: int) -> Token | None:
    """The ∂ or the ∇ that a d, a δ or a D stands for."""
    token, after, beyond = (at(tokens, position + k) for k in range(3))
    if token.text == "D" and after.kind == "SUB" and after.text[0] not in "ijk":
        return token.like("NABLA", "∇")
    is_second = after[:2] == ("SUP", "2") and beyond.kind not in ("SIGN", "CLOSE", "BREAK")
    is_alone = after.kind == "OVER" or (after.text, beyond.text) == ("}", "{")
    applies = after.kind in ("WORD", "NAME", "ACCENT") or after.text == "{" or is_alone or is_second
    applies |= after.text == "(" and (token.text == "d" or at(tokens, position - 1).text == "{")
    if token.text == "δ" and applies:
        return token.like("PARTIAL", "∂", r"read \delta as \partial")
    return token.like("PARTIAL", "∂") if token.text == "d" and applies else None


def _symbols(token: Token, plain: bool) -> Iterator[Token]:
    """The word as single symbols and their scripts. It has none if it is a whole name or prose."""
    word = token.text
    if (greek := GREEK.get(word) or GREEK.get(word.lower())) or len(word) == 1:
        letter, *accent = list(unicodedata.normalize("NFD", greek or word))
        if accent in ([], ["\u0302"]) and not re.fullmatch("[À-ɏ]", letter):
            yield from [token.like("NAME", letter), *(token.like("MARK", "∧") for _ in accent)]
    elif (
        word.lower() in _SHORT_NAMES
        or word in _SHORT_PROSE
        or re.fullmatch("S[XY]{2}|SS[XY]|EQM|ECM|[A-Z][aeiou][lnrst]", word)
    ):
        return
    elif (parts := re.fullmatch(_LABELLED, word)) and word not in ("that", "what", "That", "What"):
        name, label = filter(None, parts.groups())
        yield from [token.like("NAME", GREEK.get(name, name)), token.like("SUB", label)]
    elif re.fullmatch(f"d(?:j|{_DIFFERENTIATED})", word):
        name = "J" if word == "dj" else word[1:]
        yield from [token.like("PARTIAL", "∂"), token.like("NAME", GREEK.get(name, name))]
    elif parts := re.fullmatch("(log|ln)([LpP])" + "|(tr)([yXA])" * (not plain), word):
        yield from (token.like("NAME", name) for name in filter(None, parts.groups()))
    elif re.fullmatch("[acmk]x[ij]", word):
        yield from [token.like("NAME", word[0]), token.like("NAME", "x"), token.like("SUB", word[2])]
    elif re.fullmatch(f"(?:{_GLUED})+", word) and re.search("[ijT]|[xX][nkp]" if plain else "[ijT]", word):
        for letter, index, transposed in re.findall(_GLUED, word):
            yield token.like("NAME", letter)
            yield from (token.like(*pair) for pair in (("SUB", index), ("SUP", transposed)) if pair[1])
    elif _is_product(word, plain):
        for position, letter in enumerate(word, 1):
            is_differential = letter == "d" and position < len(word)
            yield token.like("PARTIAL", "∂") if is_differential else token.like("NAME", letter)


def _is_product(word: str, plain: bool) -> bool:
    if re.fullmatch("[SRM][A-VZ]{1,2}", word):  # SQ, SCE: a sum of squares in another language
        return False
    if plain and word in ("da", "de", "do", "du", "di"):
        return False
    is_short = not plain and len(word) <= 3 and word.isascii()
    return is_short or word in ("dwdb", "dbdw") or bool(re.fullmatch(_PRODUCT, word))
