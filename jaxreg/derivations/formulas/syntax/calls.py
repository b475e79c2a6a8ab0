"""What a name means with a bracket behind it: a function, a probability, a call or a product."""

import re
from dataclasses import replace

from jaxreg.derivations.formulas.syntax.dots import DOTS
from jaxreg.derivations.formulas.syntax.subscripts import marked
from jaxreg.derivations.formulas.syntax.words import FUNCTIONS
from jaxreg.derivations.formulas.tree import ONE, Node, function, symbol

_CALLED = r"[hfgJLEC]|(?i:cost|loss|mse|sse|rss|det)"
NEVER_CALLED = r"[a-eijkm-or-zα-ωXYWNM]|lr"


def applied(callee: Node, arguments: list[Node], is_alone: bool) -> Node | None:
    """The call, or `None` if the bracket is a factor. `is_alone` says that nothing else is in the term."""
    name, first = _function_name(callee, arguments), arguments[0]
    if name == "sum" and len(arguments) == 1:
        return Node("sum", (first,), "", ("", ""))
    if name:
        return function(name, *arguments)
    if callee.name in ("p", "P") and arguments == [first] and first.name == "ε":
        return symbol("density")
    are_names = all(argument.head for argument in arguments)
    is_called = (
        len(arguments) > 1
        or re.fullmatch(_CALLED, callee.name)
        or (are_names and (callee.name == "φ" or not re.fullmatch(NEVER_CALLED, callee.name)))
        or (are_names and callee.name == "y" and first.name in ("x", "β"))
        or (callee == symbol("a") and arguments == [symbol("x")] and is_alone)
    )
    return _called(callee, [argument for argument in arguments if argument != DOTS]) if is_called else None


def _function_name(callee: Node, arguments: list[Node]) -> str | None:
    """The known function, for the letters that name one only with some arguments."""
    first = arguments[0]
    if callee == symbol("t"):
        return "transpose" if first.name in tuple("XYxy") else None
    if callee == symbol("E") and len(arguments) == 1:
        is_random = not first.head or "hat" in first.marks or first.name in (*"εxXyY", "RSS", "SSE")
        return "expectation" if is_random else None
    if callee.name == "σ" and (callee.sub or first.name in ("x", "y")):
        return "std" if first.op == "symbol" else None
    if callee.name == "σ" and {part.name for part in first.symbols()} == {"X"}:
        return None  # σ(XᵀX)⁻¹
    return FUNCTIONS.get(callee.name.lower())


def _called(callee: Node, arguments: list[Node]) -> Node:
    """φ(xᵢ) is the sample's features, whatever they are. The arguments of J(θ₀, …, θₙ) are all of θ."""
    if callee.name in ("φ", "Φ") and len(arguments) == 1 and arguments[0].name == "x":
        return replace(arguments[0], sub=arguments[0].sub + callee.sub)
    if arguments == [Node("times", (symbol("w"), symbol("b")))]:
        arguments = list(arguments[0].args)
    return Node("call", (callee, *arguments))


def conditional(callee: Node, event: list[Node], given: list[Node]) -> Node | None:
    """E[y | x] and P(y = 1 | x) are the prediction, and p(y | x) is the noise's density."""
    target = event[0]
    moment = {"e": "expectation", "var": "var", "cov": "cov"}.get(callee.name.lower())
    if moment and target.name not in ("y", "Y"):
        return function(moment, *event)  # the features are fixed anyway
    if target.op != "symbol" or target.name not in ("y", "Y") or callee.name not in ("E", "p", "P", "Pr"):
        return None
    if callee.name == "E" or event[1:] == [ONE]:
        return marked(replace(target, name="y"), "hat")
    if event[1:] == [Node("number", name="0")]:
        return Node("add", (ONE, Node("neg", (marked(replace(target, name="y"), "hat"),))))
    is_whole = not target.sub and not target.index and "X" in (part.name for part in given)
    return symbol("likelihood" if is_whole or target == symbol("Y") or DOTS in event else "density")
