"""What a subscript, a superscript or a prime does to what it is attached to."""

import re
from dataclasses import replace

from jaxreg.derivations.formulas.tree import ONE, Node, function, symbol
from jaxreg.derivations.verification import Unread

_NEW = r"\(?(?:new|next[a-z]*|updated|[a-z]\+1)\)?"
_OLD = r"\(?(?:old|prev[a-z]*|curr[a-z]*|[ikt]-1)\)?"
_BEST = r"\*|opt|best|min|OLS|ols|LS|LSE|ML|MLE|mle|MAP|map|(?i:ridge|lasso)\w*"
_HAT = "∧|hat|pred(?:icted|ict)?"
_BAR = "⊼|bar|mean|avg"
# Words below a letter that say which data it belongs to, and leave its role as it is.
_LABEL = "norm[a-z]*|scaled|std|train[a-z]*|test|cv|val|samples|aug[a-z]*|design|bias|batch|B(?:_?[tk])?"
_RAISED = {"T": "transpose", "t": "transpose", "'": "transpose", "-1": "inverse", "+": "pseudoinverse"}
_SQUARES = {symbol("R"): symbol("Rsquared"), symbol("χ"): symbol("chisq")}


def marked(node: Node, mark: str) -> Node:
    return replace(node, marks=node.marks | {mark})


def attach(node: Node, kind: str, text: str) -> Node:
    """The node with a token of this `kind` behind it: a script, a prime, an accent or a method."""
    if kind == "PRIME":
        return function("transpose", node)
    if kind == "METHOD":
        return function("mean", node) if text == "mean" else Node("sum", (node,), "", ("", ""))
    if kind == "MARK" or (kind == "SUB" and re.fullmatch(f"{_HAT}|{_BAR}", text)):
        return _with_hat(node) if re.fullmatch(_HAT, text) else function("mean", node)
    if node.op == "symbol":
        if re.fullmatch(_NEW, text):
            return marked(marked(node, "new"), f"time {text.strip('()')[:-2]}")
        if re.fullmatch(_OLD, text):
            return marked(node, f"time {text.strip('()')[:-2]}")
        if re.fullmatch(_BEST, text):
            return marked(node, "star")
    return _lowered(node, text) if kind == "SUB" else _raised(node, text)


def _with_hat(node: Node) -> Node:
    if node.op == "call" or (node.op == "function" and node.name == "transpose"):
        return replace(node, args=(_with_hat(node.args[0]), *node.args[1:]))
    if node.op != "symbol":
        raise Unread(f"the hat over {node} is not understood")
    return marked(node, "hat")


def _lowered(node: Node, text: str) -> Node:
    if node.op == "symbol":
        text = re.sub(r"(?<=\w)_(?=\w$)", ",", text.strip("()_"))
        text = "0" if text == "o" and node.name in tuple("βθwbBa") else text
        if node.name == "Rsquared" and text.lower().startswith("a"):
            return symbol("adjusted")
        if node.name in ("new", "old"):  # new_w
            return attach(symbol(text), "SUB", node.name)
        if node.name == "ones" or (node.name, text) == ("X", "b"):
            return node
        if node.name in ("y", "Y") and text in ("true", "actual"):
            return marked(node, "true")
        if node.name in tuple("xXyYmnNJ") and re.fullmatch(_LABEL, text):
            return node
        text = re.sub(r"(?<=[in]),?[*·:.]$|(?<=^[\dijk])[(_]?(?=new|old|prev|next)", ",", text).rstrip(",")
        parts = (
            list(text)
            if re.fullmatch(r"[ijkn\d][ijknpd\d]", text) and not text.isdigit()
            else text.split(",")
        )
        for part in parts:
            timed = re.fullmatch(f"{_NEW}|{_OLD}", part)
            node = attach(node, "SUB", part) if timed else replace(node, sub=(*node.sub, part))
        return node
    if node.op == "function" and node.name in ("norm", "abs") and text in ("2", "F"):
        return node
    if node.op == "function" and node.name == "norm" and text == "1":
        return replace(node, name="norm1")
    if node.op == "power" or (node.op == "function" and node.name in ("transpose", "mean")):
        return replace(node, args=(_lowered(node.args[0], text),))  # x^2_i
    if node == ONE and text in tuple("mnN"):
        return symbol("ones")
    if text.replace(",", "") == "jj":
        return function("diagonal", node)
    if node.op in ("times", "add") and text == "i":
        return function("entry", node)  # (Xθ)ᵢ
    raise Unread(f"the subscript {text} of {node} is not understood")


def _raised(node: Node, text: str) -> Node:
    if text == "2" and node.name == "R" and "".join(node.sub).lower().startswith("a"):
        return symbol("adjusted")
    if text == "2" and node in _SQUARES:
        return _SQUARES[node]
    if text in ("0", "1") and node.op == "symbol" and node.name in tuple("wbθ"):  # the number of a step
        return node
    index = re.fullmatch(r"[(\[]([a-zN])[)\]](.*)|([ijknmNdp])()", text)
    if index and node.op in ("symbol", "derivative"):
        is_named = node.name == "x" and re.fullmatch("(?![ijkn]|.[ijkn]$)[a-z]{2,}", "".join(node.sub))
        node, rest = replace(node, index=index[1] or index[3], sub=() if is_named else node.sub), index[2]
        return _raised(node, rest.lstrip("^")) if rest else node
    if index and node.op == "power" and node.args[0].op == "symbol":
        return replace(node, args=(_raised(node.args[0], text),))
    if index and node.op == "call" and len(node.args) == 2 and node.args[1].op == "symbol":  # h(x)⁽ⁱ⁾
        return replace(node, args=(node.args[0], _raised(node.args[1], text)))
    if index and node.name in ("transpose", "mean"):
        return replace(node, args=(_raised(node.args[0], text),))
    if re.fullmatch(r"\(\d+\)", text) and node.op == "symbol":
        return replace(node, index=text[1:-1])
    text = text.removeprefix("(").removesuffix(")")
    if text in _RAISED and node.name == "diagonal":  # (XᵀX)ⱼⱼ⁻¹
        return function("diagonal", _raised(node.args[0], text))
    if text in _RAISED:
        return function(_RAISED[text], node)
    if text in ("1/2", "⁄12", "0.5"):
        return function("sqrt", node)
    if re.fullmatch(r"-?[0-9]{1,2}(\.[0-9]+)?", text):
        return Node("power", (node,), text)
    if text == "2-1":
        return node
    raise Unread(f"the superscript {text} of {node} is not understood")


def without_time(sides: list[Node]) -> list[Node]:
    """Removes a subscript that counts steps, as k does in θ_{k+1} = θ_k − …."""
    times = {
        mark[5:] for side in sides for node in side.symbols() for mark in node.marks if mark[:5] == "time "
    }

    def untimed(node: Node) -> Node:
        if node.name.lower() in ("x", "y"):
            return node
        return replace(node, sub=tuple(part for part in node.sub if part not in times))

    return [side.with_symbols(untimed) for side in sides] if times else sides
