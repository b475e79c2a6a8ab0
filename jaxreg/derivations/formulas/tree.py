"""A formula as a tree, and as text that shows how it was read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

_SUBSCRIPTS = str.maketrans("0123456789ijkln", "₀₁₂₃₄₅₆₇₈₉ᵢⱼₖₗₙ")
_POSTFIXES = {"transpose": "ᵀ", "inverse": "⁻¹", "layout": "", "entry": "ᵢ", "diagonal": "ⱼⱼ"}
_SHORT_NAMES = {"expectation": "E", "standard error": "SE"}
_FIXED_TEXTS = {"linear": "θᵀx", "dots": "…"}


@dataclass(frozen=True)
class Node:
    """What `name` and `args` hold depends on `op`.

    number, symbol    its text; a symbol has subscripts `sub`, a raised `index` and `marks` (hat, star, new)
    call              args: the symbol called, then its arguments
    add, neg, over    args: the operands
    times             name: the sign as written, if any
    power             name: the exponent
    function          name: one of `words.FUNCTIONS`, floor or pow
    sum               name: the index, if any; sub: its limits; args: the body
    derivative        args: the body, then the variables. The symbol "" is the note's cost, or all parameters
    column            as a sum, but its terms are the entries of a vector
    linear            the linear part of a logistic model
    list, matrix      args: the entries; a matrix's are lists, one per row
    """

    op: str
    args: tuple[Node, ...] = ()
    name: str = ""
    sub: tuple[str, ...] = ()
    index: str = ""
    marks: frozenset[str] = frozenset()

    def walk(self) -> Iterator[Node]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += node.args[::-1]

    def symbols(self) -> Iterator[Node]:
        return (node for node in self.walk() if node.op == "symbol")

    @cached_property
    def used_symbols(self) -> tuple[Node, ...]:
        """Its symbols, except the plain arguments in `J(w, b)` or `h(x)`, which only say what matters."""
        if self.op == "symbol":
            return (self,)
        args = [
            arg for k, arg in enumerate(self.args) if not (self.op == "call" and k and arg.op == "symbol")
        ]
        return tuple(dict.fromkeys(part for arg in args for part in arg.used_symbols))

    @cached_property
    def _hash(self) -> int:
        return hash((self.op, self.args, self.name, self.sub, self.index, self.marks))

    def __hash__(self) -> int:
        return self._hash

    def has(self, *kinds: str) -> bool:
        """Whether any part is one of these operations or functions."""
        return not self._kinds.isdisjoint(kinds)

    @cached_property
    def _kinds(self) -> frozenset[str]:
        own = self.name if self.op == "function" else self.op
        return frozenset({own}).union(*(arg._kinds for arg in self.args))

    def rewritten(self, change: Callable[[Node], Node]) -> Node:
        """The tree with `change` applied to every part, from the leaves up."""
        return change(replace(self, args=tuple(arg.rewritten(change) for arg in self.args)))

    def with_symbols(self, change: Callable[[Node], Node]) -> Node:
        if self.op == "symbol":
            return change(self)
        return replace(self, args=tuple(arg.with_symbols(change) for arg in self.args))

    @property
    def head(self) -> Node | None:
        """The symbol of `J` or of `J(w, b)`."""
        return self if self.op == "symbol" else self.args[0] if self.op == "call" else None

    @cached_property
    def key(self) -> str:
        """A symbol's name with the subscripts that are part of it: θ_0 and S_xy, but e for eᵢ."""
        return "_".join([self.name, *(part for part in self.sub if not is_index(part))])

    def terms(self, sign: int = 1) -> Iterator[tuple[int, Node]]:
        """What is added up, each with its sign."""
        if self.op in ("add", "neg"):
            for arg in self.args:
                yield from arg.terms(-sign if self.op == "neg" else sign)
        else:
            yield sign, self

    def __str__(self) -> str:
        match self.op:
            case "number":
                return self.name
            case "symbol":
                return self._symbol()
            case "add" | "neg" | "times" | "over" | "power":
                return self._arithmetic()
            case "call" | "function":
                return self._application()
            case "sum":
                return self._sum()
            case "derivative":
                return self._derivative()
            case "column":
                return f"[{self.args[0]} for l = {self.sub[0]}…{self.sub[1]}]"
        return _FIXED_TEXTS.get(self.op) or f"[{', '.join(map(str, self.args))}]"

    def _arithmetic(self) -> str:
        first, *others = self.args
        match self.op:
            case "add":
                return str(first) + "".join(term._with_sign() for term in others)
            case "neg":
                return f"−{first._in('add')}"
            case "times":
                return f"{first._in('add', 'over', 'sum')}·{others[0]._in('add', 'over', 'neg')}"
            case "over":
                return f"{first._in('add', 'sum')}/{others[0]._in('add', 'over', 'neg', 'times', 'sum')}"
        return first._tight() + {"2": "²", "3": "³"}.get(self.name, f"^({self.name})")

    def _with_sign(self) -> str:
        return f" − {self.args[0]._in('add')}" if self.op == "neg" else f" + {self._in('add')}"

    def _application(self) -> str:
        if self.op == "call":
            return f"{self.args[0]}({', '.join(map(str, self.args[1:]))})"
        if self.name == "pow":
            return f"{self.args[0]._tight()}^({self.args[1]})"
        if self.name in _POSTFIXES:
            return self.args[0]._tight() + _POSTFIXES[self.name]
        return f"{_SHORT_NAMES.get(self.name, self.name)}({', '.join(map(str, self.args))})"

    def _sum(self) -> str:
        low, high = self.sub
        if low and high and (self.name, low) != ("i", "1"):
            return f"Σ({self.name}={low}…{high})[{self.args[0]}]"
        return f"Σ{self.name.translate(_SUBSCRIPTS)}[{self.args[0]}]"

    def _derivative(self) -> str:
        operand, *variables = self.args
        order = "²" if len(variables) > 1 else ""
        if not any(variable.name or variable.args for variable in variables):
            return f"∇{order}{operand._tight() or 'J'}"
        body, below = str(operand) or "J", "".join(f"∂{variable}" for variable in variables)
        if self.index:
            below += f"⁽{self.index}⁾".replace("i", "ⁱ")
        return f"∂{order}{body}/{below}" if operand.head else f"∂{order}/{below}[{body}]"

    def _in(self, *loose: str) -> str:
        """The text, in brackets if this node is one of the `loose` operations."""
        return f"({self})" if self.op in loose else str(self)

    def _tight(self) -> str:
        return self._in("add", "neg", "times", "over", "sum", "derivative", "power")

    def _symbol(self) -> str:
        text = self.name + "\u0302" if "hat" in self.marks else self.name
        parts = [*self.sub, *self.index]
        if all(len(part) == 1 and part.translate(_SUBSCRIPTS) != part for part in parts):
            text += "".join(parts).translate(_SUBSCRIPTS)
        else:
            text += f"_{','.join(parts)}"
        suffixes = [suffix for mark, suffix in (("star", "*"), ("new", "_new")) if mark in self.marks]
        return text.replace("y\u0302", "ŷ") + "".join(suffixes)


def is_index(part: str) -> bool:
    return part in ("i", "j", "k", "l", "n", "p", "d", "t")


def symbol(name: str, *sub: str) -> Node:
    return Node("symbol", name=name, sub=sub)


def function(name: str, *args: Node) -> Node:
    return Node("function", args, name)


ONE = Node("number", name="1")
