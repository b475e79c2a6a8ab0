"""From a syntax tree to a formula: what is called, what multiplies, and how far a Σ or a ∂ reaches."""

import re
from dataclasses import replace
from functools import cache, reduce
from itertools import groupby
from typing import Any

from lark import Token, Tree

from jaxreg.derivations.formulas.syntax.calls import NEVER_CALLED, applied, conditional
from jaxreg.derivations.formulas.syntax.dots import DOTS, as_array, fill_dots, product, shortened
from jaxreg.derivations.formulas.syntax.grammar import syntax_tree
from jaxreg.derivations.formulas.syntax.scanning import scan
from jaxreg.derivations.formulas.syntax.subscripts import attach
from jaxreg.derivations.formulas.syntax.sums import gathered, sum_limits
from jaxreg.derivations.formulas.syntax.tokens import Tokens
from jaxreg.derivations.formulas.syntax.words import FUNCTIONS
from jaxreg.derivations.formulas.tree import ONE, Node, function, symbol
from jaxreg.derivations.judge.samples import MOST_FEATURES
from jaxreg.derivations.verification import Unread

COUNTS = ("m", "n", "N", "M")
_IMPLIED = symbol("")
_SQUARED = Token("SUP", "2")

# A factor is a lark tree; a sign between factors is a token.
type Item = Any


def parse(tokens: Tokens) -> Node:
    """The tree of one side of an equation."""
    return _expression(syntax_tree(tokens))


@cache
def parse_text(text: str) -> Node:
    """The tree of one of jaxreg's own formulas, in plain text or LaTeX.

    >>> print(parse_text("1/2m Σ(wx + b - y)²"), "|", parse_text("1/2*m"))
    (1/(2·m))·Σ[(w·x + b − y)²] | (1/2)·m
    """
    return parse(scan(text, True, {}))


def _expression(tree: Tree[Token]) -> Node:
    terms = _terms(tree)
    if len(terms) > MOST_FEATURES + 2:
        terms = shortened(terms)
    if DOTS in terms and len(terms) > 1:
        terms = fill_dots(terms)
    terms = reduce(gathered, terms[1:], terms[:1])
    return terms[0] if len(terms) == 1 else Node("add", tuple(terms))


def _terms(tree: Tree[Token]) -> list[Node]:
    """Dots are a term of their own, with or without a + beside them. The − of Σ −x does not end the sum."""
    rows: list[list[Item]] = [[]]
    for child in tree.children:
        if isinstance(child, Tree):
            rows[-1] += child.children
        elif not rows[-1] or _kind(rows[-1][-1]) == "SUM":
            rows[-1].append(child)
        else:
            rows.append([child])
    terms = []
    for row in rows:
        sign = row.pop(0) if _kind(row[0]) == "SIGN" else "+"
        for is_dots, items in groupby(row, key=lambda item: _kind(item) == "DOTS"):
            term = DOTS if is_dots else _Row(list(items)).product()
            terms.append(Node("neg", (term,)) if sign == "-" and not is_dots else term)
    return terms


def _entries(row: Tree[Token]) -> list[Node]:
    """The entries between commas. The comma beside dots may be left out."""
    entries = []
    for entry in row.children:
        assert isinstance(entry, Tree)
        entries += _terms(entry) if len(entry.children) == 1 else [_expression(entry)]
    return [part for entry in entries for part in _factors(entry)] if DOTS in entries else entries


def _factors(entry: Node) -> list[Node]:
    """The entries of [θ₀ θ₁ … θₙ] have only spaces between them."""
    parts = [part for part in entry.walk() if part.op != "times"]
    return parts if len({(part.op, part.name) for part in parts}) == 1 and parts[0].sub else [entry]


def _rows(bracket: Item) -> list[list[Node]]:
    return [_entries(row) for row in bracket.children if isinstance(row, Tree)]


def _scripted(node: Node, script: Token) -> Node:
    """A superscript that is no index, transpose or number is an exponent."""
    is_e = node == symbol("e") and script.type == "SUP" and not re.fullmatch(r"[()ijkn2T]*", script)
    if is_e:
        return function("exp", parse(script.value))
    try:
        return attach(node, script.type, str(script))
    except Unread:
        if script.type != "SUP" or not script.value:
            raise
        return function("pow", node, parse(script.value))


def _quotient(above: Node, below: Node) -> Node:
    """Builds a fraction, and recognises 1/(1 + exp(−z)) as the sigmoid of z."""
    terms = [term for sign, term in below.terms() if sign > 0]
    if above == ONE and len(below.args) == len(terms) == 2 and ONE in terms:
        power = terms[terms[0] == ONE]
        if power.name == "exp" and power.args and (exponent := _negated(power.args[0])):
            return function("sigmoid", exponent)
    return Node("over", (above, below))


def _negated(node: Node) -> Node | None:
    terms = list(node.terms())
    if any(sign > 0 for sign, _ in terms):
        return None
    return terms[0][1] if len(terms) == 1 else Node("add", tuple(term for _, term in terms))


def _kind(item: Item) -> str:
    """The type of a sign, or of what a factor starts with."""
    first = item if isinstance(item, Token) else item.children[0]
    return str(first.type if isinstance(first, Token) else first.data)


def _items(atom: Item) -> list[Item]:
    """The factors in one half of a fraction, if it is a single term."""
    while isinstance(atom, Tree) and atom.data in ("brace", "expression") and len(atom.children) == 1:
        atom = atom.children[0]
    return list(atom.children) if isinstance(atom, Tree) and atom.data == "term" else []


class _Row:
    """The factors of one term, consumed from the left."""

    def __init__(self, items: list[Item]) -> None:
        self.items = items
        self.is_alone = len(items) == 2
        self.last = ""  # the kind of the last factor

    def next_is(self, *kinds: str, at: int = 0) -> bool:
        return at < len(self.items) and _kind(self.items[at]) in kinds

    def product(self, within: str = "") -> Node:
        """As many factors as belong together `within` a sum, a derivative or a denominator."""
        node = self.factor()
        while self.items and not self._ends(within, node):
            sign = str(self.items.pop(0)) if self.next_is("TIMES", "OVER") else ""
            if not sign and self.next_is("NUMBER") and self.last == "NUMBER":
                raise Unread("it has two numbers side by side")
            if not sign.startswith("/"):
                node = product(node, self.factor(), sign)
                continue
            below = self.factor("denominator")
            if below.op == "number" and self.next_is("NAME") and self.items[0].children[0] in COUNTS:
                below = Node("times", (below, self.factor()))  # 1/2m
            node = _quotient(node, below)
            node = function("floor", node) if sign == "//" else node
        return node

    def _ends(self, within: str, so_far: Node) -> bool:
        signed = self.next_is("TIMES", "OVER")
        if within == "denominator":
            return signed
        if within == "sum":  # Σx Σy is a product of two sums, unless the second has an index of its own
            scripts = self.items[signed].children[1:] if self.next_is("SUM", at=signed) else None
            return scripts is not None and not any(s.type == "SUB" and s[0] != "i" for s in scripts)
        if within == "derivative":
            return self._derivative_at(signed) or (signed and so_far.op in ("add", "call"))
        return False

    def _derivative_at(self, at: int) -> bool:
        if self.next_is("fraction", at=at):
            return _Row(_items(self.items[at].children[0].children[1])).next_is("PARTIAL")
        return self.next_is("PARTIAL", "NABLA", at=at)

    def factor(self, within: str = "sum") -> Node:
        if not self.items or self.next_is("TIMES", "OVER"):
            raise Unread("an operator has nothing to work on")
        if self.next_is("SIGN"):
            negative = self.items.pop(0) == "-"
            return Node("neg", (self.factor(),)) if negative else self.factor()
        if self.next_is("SUM"):
            sign, *scripts = self.items.pop(0).children
            index, low, high = sum_limits(scripts)
            body = self.product(within)
            total = Node("sum", (body if sign == "Σ" else function("log", body),), index, (low, high))
            return total if sign == "Σ" else function("exp", total)
        if self._derivative_at(0):
            return self._derivative()
        self.last = _kind(self.items[0])
        first, *scripts_after = self.items.pop(0).children
        node = _atom(first)
        if node == symbol("Δ") and self.next_is("NAME") and self.items[0].children[0] in tuple("wbθβmca"):
            first, *scripts_after = self.items.pop(0).children
            node = symbol(f"Δ{first}")
        if node.name in ("log", "ln", "exp", "tr") and node.op == "symbol" and not self.next_is("bracket"):
            argument = self.product() if node.name == "tr" and self.items else self.factor()
            if self.next_is("NAME") and self.items[0].children[0] == "exp":
                argument = Node("times", (argument, self.factor()))
            return function(FUNCTIONS[node.name], argument)
        if node.op != "symbol" and sorted(s.type if s != "'" else "" for s in scripts_after) == ["", "SUB"]:
            return self._primed(node, scripts_after)  # (…)′ₖ
        for position, script in enumerate(scripts_after):
            if script == "'" and node.op == "symbol" and self._is_differentiated(node):
                return self._primed(node, scripts_after[position:])
            node = _scripted(node, script)
        if node.name == "h" and node.sub and self.next_is("NAME") and self.items[0].children[0] == "x":
            return Node("call", (node, self.factor()))  # h_θ x, with no brackets
        return self._call(node) if node.op == "symbol" and self.next_is("bracket") else node

    def _is_differentiated(self, primed: Node) -> bool:
        """Whether a prime is a derivative, as in S′(w), and not a transpose, as in X′(y − Xθ)."""
        called = self.next_is("bracket") and not re.fullmatch(NEVER_CALLED, primed.name)
        return called or primed.name in tuple("JLEC")

    def _primed(self, name: Node, scripts: list[Token]) -> Node:
        """J′(θ), J″(θ) or J′_θ."""
        arguments = self._arguments() if self.next_is("bracket") else []
        variables = [parse(script.value) for script in scripts if script.type == "SUB"] or arguments
        order = sum(script == "'" for script in scripts)
        return _derivative(name, (variables if len(variables) == 1 else [_IMPLIED]) * order)

    def _arguments(self) -> list[Node]:
        return [entry for row in _rows(self.items.pop(0).children[0]) for entry in row]

    def _call(self, callee: Node) -> Node:
        """Tells a call such as h(x) from a product such as w(x − y)."""
        item = self.items[0]
        if "|" in item.children[0].children and (known := conditional(callee, *_rows(item.children[0])[:2])):
            self.items.pop(0)
            return reduce(_scripted, item.children[1:], known)
        arguments = self._arguments()
        if callee.name == "derivative" and arguments[0].op == "call" and len(arguments[0].args) == 2:
            return _derivative(arguments[0], [arguments[0].args[1]])
        node = applied(callee, arguments, self.is_alone)
        rest = {str(leaf) for leaf in Tree("term", self.items).scan_values(bool)}
        if node is None or (
            node.op == "sum" and rest & {"i", "(i)"} and not rest & {"sum", "Sum", "SUM", "Σ"}
        ):
            self.items.insert(0, item)  # a product, or sum(eᵢ) * xᵢ, whose index shows that the sum goes on
            return callee if node is None else replace(node, args=(self.product("sum"),))
        return reduce(_scripted, item.children[1:], node)

    def _derivative(self) -> Node:
        if self.next_is("fraction"):
            fraction, *scripts = self.items.pop(0).children
            above, below = (_Row(_items(half)) for half in fraction.children)
            terms = fraction.children[0].children[0].children if _kind(fraction) == "brace" else []
            if terms[1:] and isinstance(terms[0], Tree) and _Row(terms[0].children).next_is("PARTIAL"):
                whole = Tree("expression", [Tree("term", terms[0].children[1:]), *terms[1:]])  # ∂ a − b
                above.items = [terms[0].children[0], Tree("factor", [Tree("brace", [whole])])]
            if not above.next_is("PARTIAL"):
                raise Unread("a fraction has ∂ below the line but not above it")
            above.items.pop(0)
            variables = below._variables()
            if below.items:
                raise Unread("a derivative's variable is not a single symbol")
            body = above.product() if above.items else self._operand()
            if body.op == "symbol" and self.next_is("bracket") and self._is_a_point(variables):
                self.items.pop(0)  # ∂J/∂w (w, b)
            return reduce(_scripted, scripts, _derivative(body, variables))
        sign, *scripts = self.items.pop(0).children
        lowered = [_variable_below(script) for script in scripts if script.type == "SUB"]
        if sign == "∇" or lowered:
            return _derivative(self._operand(), (lowered or [_IMPLIED]) * (1 + (_SQUARED in scripts)))
        slash = next((k for k in range(min(len(self.items), 4)) if self.next_is("OVER", at=k)), None)
        if slash is None or not self.next_is("PARTIAL", at=slash + 1):
            return _derivative(_IMPLIED, [self._variable()])  # dw, as code has it
        above, self.items = _Row(self.items[:slash]), self.items[slash + 1 :]
        variables = self._variables()
        return _derivative(above.product() if above.items else self._operand(), variables)

    def _is_a_point(self, variables: list[Node]) -> bool:
        entries = _Row(self.items[:1])._arguments()
        names = {entry.name for entry in entries}
        return all(entry.op in ("symbol", "dots") for entry in entries) and variables[0].name in names

    def _operand(self) -> Node:
        return self.product("derivative") if self.items and not self.next_is("TIMES", "OVER") else _IMPLIED

    def _variable(self) -> Node:
        if not self.items or self.next_is("TIMES", "OVER", "SIGN", "SUM", "PARTIAL", "NABLA"):
            raise Unread("a derivative has no variable")
        first, *scripts = self.items.pop(0).children
        node = reduce(_scripted, scripts, _atom(first))
        return self._call(node) if node.name in ("h", "f") and self.next_is("bracket") else node

    def _variables(self) -> list[Node]:
        variables: list[Node] = []
        while self.next_is("PARTIAL") and not (variables and self.next_is("OVER", at=1)):
            if variables and self.next_is("OVER", at=2) and self.next_is("PARTIAL", at=3):
                break  # ∂J/∂ŷ ∂ŷ/∂w
            twice = _SQUARED in self.items.pop(0).children
            node = self._variable()
            if node.op == "power" and node.name == "2" and node.args[0].name != "σ":
                node, twice = node.args[0], True
            variables += [node.args[0] if node.name == "transpose" else node] * (1 + twice)
        return variables


def _variable_below(script: Token) -> Node:
    """The θⱼ of ∇_{θ_j}. Several parameters are all of them."""
    tokens = [token._replace(kind="NAME") if token.kind == "PROSE" else token for token in script.value]
    return _IMPLIED if "," in script else parse(tokens)


def _derivative(body: Node, variables: list[Node]) -> Node:
    variables = [_IMPLIED if variable.op == "list" else variable for variable in variables]
    inner = body.args if body.op == "derivative" else (body,)
    if len(inner) + len(variables) > 3:
        raise Unread("derivatives past the second are not judged")
    return Node("derivative", (*inner, *variables))


def _atom(atom: Item) -> Node:
    if isinstance(atom, Token):
        if atom.type == "NUMBER":
            return Node("number", name=str(atom))
        return DOTS if atom.type == "DOTS" else symbol(str(atom))
    parts = atom.children
    match atom.data:
        case "brace":
            return _expression(parts[0])
        case "fraction":
            return _quotient(*map(_atom, parts))
        case "root":
            return function("sqrt", _atom(parts[0]))
        case "norm" | "size":
            inner = _expression(parts[0])
            is_count = inner.op == "symbol" and inner.name in ("B", "D")  # of a batch
            return symbol("m") if is_count else function("norm" if atom.data == "norm" else "abs", inner)
        case "accent":
            return attach(_atom(parts[1]), "MARK", str(parts[0]))
    rows = _rows(atom)
    if any(DOTS in row for row in rows) and (array := as_array(rows, atom.data == "matrix")):
        return array
    lists = [Node("list", tuple(row)) for row in rows]
    if len(rows) > 1 or atom.data == "matrix":
        return Node("matrix", tuple(lists))
    return lists[0] if len(rows[0]) > 1 else rows[0][0]
