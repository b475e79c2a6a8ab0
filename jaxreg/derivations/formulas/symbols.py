"""What each symbol of a note stands for: the course's meanings, until the note gives its own."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

from jaxreg.derivations.formulas.syntax.parsing import COUNTS, parse_text
from jaxreg.derivations.formulas.tree import Node, function, is_index, symbol
from jaxreg.derivations.judge.factors import MEAN, PLAIN_SUM, Factor
from jaxreg.derivations.judge.problem import Problem
from jaxreg.derivations.judge.samples import Sample

type Role = Literal[
    "parameter",
    "input",
    "target",
    "prediction",
    "rate",
    "count",
    "cost",
    "defined",
    "penalty",
    "constant",
    "weight",
    "noise",
]
# A parameter's number (0 is the intercept), or the part of theta that a vector holds.
type Column = int | Literal["all", "weights"]

PARAMETERS: dict[str, Column] = {
    **dict.fromkeys(("θ", "Θ", "β"), "all"),
    **dict.fromkeys(("w", "W", "ω", "slope", "weight", "weights"), "weights"),
    **dict.fromkeys(("b", "intercept", "bias"), 0),
}
_SCALES = {"mse": MEAN, "sse": PLAIN_SUM, "rss": PLAIN_SUM, "ss_res": PLAIN_SUM, "ss_e": PLAIN_SUM}
COST_NAMES = r"[JLEC]|(?i:cost|loss)|objective"
_STATISTICS = {
    "S_xy SS_xy SSXY SXY S_XY L_xy l_xy": "Σ(x − x̄)(y − ȳ)",
    "S_xx SS_xx SS_x SSX SSXX SXX S_XX L_xx l_xx": "Σ(x − x̄)²",
    "S_yy SS_yy SS_y SYY SST TSS SS_tot SS_total SS_T SSTO": "Σ(y − ȳ)²",
    "SS_reg SS_regression SSreg ESS": "Σ(ŷ − ȳ)²",
    "s_x σ_x S_x SD_x": "std(x)",
    "s_y σ_y S_y SD_y": "std(y)",
    "r ρ r_xy ρ_xy r_x_y": "corr(x, y)",
    "μ_x": "x̄",
    "μ_y": "ȳ",
    "RMSE": "sqrt(mean((y − ŷ)²))",
    "MAE": "mean(|y − ŷ|)",
    "Rsquared": "1 − Σ(y − ŷ)²/Σ(y − ȳ)²",
    "density": "exp(−(yᵢ − ŷᵢ)²/(2σ²))/sqrt(2πσ²)",
    "likelihood": "∏ᵢ(density)",
}
# Names whose formula is settled, so that a note which gives another has made a mistake.
STANDARD = ("RMSE", "MAE", "Rsquared", "density", "likelihood")
OF_THE_DATA: tuple[Role, ...] = ("target", "prediction", "defined", "input")
RESIDUALS = ("e", "ε", "error", "errors", "err", "residual", "residuals", "Residual")


class Cost(NamedTuple):
    """A problem, with the note's `formula` for it, its `line`, and the formula's `value` at a sample."""

    problem: Problem
    formula: Node | None = None
    line: int | None = None
    value: Callable[[Sample], Any] | None = None
    features: int | None = None


# What belongs to a model and its cost, and so changes when the note turns to another.
_OF_THE_PROBLEM = (
    "parameters inputs targets predictions rates penalties weights costs cost hypothesis intercept features "
    "model linear last_feature samples_across either_layout row_vectors omits_intercept open_scale"
)
LINEAR = Node("linear")
LOGISTIC = Node("function", (LINEAR,), "sigmoid")


@cache
def statistics() -> dict[str, Node]:
    return {name: parse_text(text) for names, text in _STATISTICS.items() for name in names.split()}


@dataclass(frozen=True)
class SymbolTable:
    """A note's meanings at one place in it. Tables are keyed by `Node.key`.

    `inputs` gives a feature's number, or `None` for all the features. `features` is their count, if fixed.
    `unknowns` are names that the note differentiates by. `doubts` says why a role cannot be relied on.
    `moved` are the parameters that have been assigned since the step began. `solved` says that the note has
    reached a fact about the optimum, and so may go on to substitute the intercept.

    `model` is the hypothesis where it is not linear in x, and `linear` the table that it set aside. With
    `open_scale`, the note has left it open which multiple of the squared error it means. `foreign` names
    belong to other mathematics. A `quick` table only asks whether a claim holds, and
    looks for no mistake. `zero_based` says that the note counts θ from 0 somewhere. With
    `row_vectors`, the hypothesis has θ in front of X, so y and θ may be rows. With `omits_intercept`,
    the cost was written with the intercept left inside w. With `sampling`,
    an expectation is over the noise.
    """

    parameters: Mapping[str, Column]
    unknowns: frozenset[str]
    inputs: Mapping[str, int | None] = field(default_factory=lambda: dict.fromkeys("xXΦ"))
    targets: frozenset[str] = frozenset(
        ("y", "Y", "actual", "observed", "target", "targets", "Actual", "Observed")
    )
    predictions: frozenset[str] = frozenset(
        ("h", "f", "prediction", "predictions", "pred", "predicted", "Predicted", "Prediction")
    )
    rates: frozenset[str] = frozenset(("α", "η", "γ", "lr", "rate", "step"))
    counts: frozenset[str] = frozenset(COUNTS)
    definitions: Mapping[str, Node] = field(default_factory=dict)
    costs: Mapping[str, Cost] = field(default_factory=dict)
    cost: Cost = field(default_factory=lambda: Cost(Problem(stated=False)))
    doubts: Mapping[str, str] = field(default_factory=dict)
    hypothesis: bool = False
    intercept: bool = True
    features: int | None = None
    samples_across: bool = False
    either_layout: bool = False
    row_vectors: bool = False
    omits_intercept: bool = False
    solved: bool = False
    moved: frozenset[int] = frozenset()
    model: Node | None = None
    linear: SymbolTable | None = None
    penalties: frozenset[str] = frozenset("λ")
    weights: frozenset[str] = frozenset()
    functions: Mapping[str, tuple[str, Node]] = field(default_factory=dict)
    foreign: frozenset[str] = frozenset()
    last_feature: str = ""
    open_scale: bool = False
    zero_based: bool = False
    stochastic: bool = False
    absorbs: bool = False
    quick: bool = False
    sampling: bool = False
    required: Problem | None = None
    differentiated: frozenset[str] = frozenset()

    def with_problem_of(self, other: SymbolTable) -> SymbolTable:
        """These definitions, with the model and the cost of `other`."""
        doubts = {key: text for key, text in self.doubts.items() if key not in ("hypothesis", "cost")}
        doubts |= {key: text for key, text in other.doubts.items() if key in ("hypothesis", "cost")}
        return replace(
            self, doubts=doubts, **{name: getattr(other, name) for name in _OF_THE_PROBLEM.split()}
        )

    def as_linear(self) -> SymbolTable:
        """The table with the line that came before its curve or its classifier, if there was one."""
        return self.with_problem_of(self.linear) if self.linear else self

    def has_problem_of(self, other: SymbolTable) -> bool:
        mine, theirs = (
            (t.cost.problem, t.model, t.intercept, t.features, t.parameters) for t in (self, other)
        )
        return mine == theirs and all(
            self.doubts.get(k) == other.doubts.get(k) for k in ("hypothesis", "cost")
        )

    def with_scale(self, scale: Factor) -> SymbolTable:
        problem = Problem(scale, self.model == LOGISTIC)
        return replace(self, cost=Cost(problem), open_scale=False)

    @cached_property
    def _roles(self) -> dict[Node, Role | None]:
        return {}

    def of(self, node: Node) -> Role | None:
        try:
            return self._roles[node]
        except KeyError:
            return self._roles.setdefault(node, self._role(node))

    def _role(self, node: Node) -> Role | None:
        name, key = node.name, node.key
        if key in self.foreign:
            return None
        if "hat" in node.marks and (name in self.targets or name in self.predictions):
            return "prediction"
        tests: dict[Role, object] = {
            "defined": key in self.definitions and (key not in self.costs or bool(node.index or node.sub)),
            "cost": key in self.costs,
            "weight": name in self.weights,
            "input": key in self.inputs or name in self.inputs,
            "parameter": self.column(node) is not None,
            "target": name in self.targets,
            "prediction": name in self.predictions,
            "rate": name in self.rates,
            "count": name in self.counts and not node.sub,
            "penalty": name in self.penalties,
            "constant": name in ("I", "ones", "π"),
            "noise": key == "σ",
        }
        for role, applies in tests.items():
            if applies:
                return role
        if self._scale(node) or not name or (re.fullmatch(COST_NAMES, name) and self._is_cost_label(node)):
            return "cost"
        is_whole = not any(map(is_index, node.sub)) and not node.index
        return "defined" if is_whole and self._statistic(key) else None

    def _statistic(self, key: str) -> Node | None:
        """The usual meaning of a name. σ_ab and s_ab are the covariance of any two columns a and b."""
        letters = re.fullmatch(r"[σs]_([a-z])([a-z]?)", key)
        key = key[:3] + key[3:].lower() if re.fullmatch("SS_[A-Z][A-Za-z]{2,}", key) else key
        if key in statistics() or not letters:
            return statistics().get(key)
        if key[0] == "s" and any(re.fullmatch("s_[xy]{2}", name) for name in self.definitions):
            return statistics().get(f"S{key[1:]}")  # the note's are sums
        columns = [symbol(letter) for letter in letters.groups() if letter]
        is_data = all(self.of(column) in ("input", "target") for column in columns)
        return function("cov" if columns[1:] else "std", *columns) if is_data else None

    def _is_cost_label(self, node: Node) -> bool:
        """Whether a subscript only labels the cost, as in J_θ and J_train but not in C₁ or Eᵢ."""
        return all(part in self.parameters or part in ("train", "MSE", "mse") for part in node.sub)

    def column(self, node: Node) -> Column | None:
        """For θⱼ, what the whole of θ is."""
        if node.key in self.parameters:
            return self.parameters[node.key]
        whole = self.parameters.get(node.name)
        number = node.key.removeprefix(f"{node.name}_")
        if whole is None or not re.fullmatch("[0-9]", number):
            return None
        return whole if number == "0" and whole != "all" else int(number)  # w₀ is a particular w

    def definition(self, node: Node) -> Node:
        found = self.definitions.get(node.key) or self._statistic(node.key)
        assert found is not None
        return found

    def cost_of(self, node: Node) -> Cost:
        if node.key in self.costs:
            return self.costs[node.key]
        return Cost(Problem(scale)) if (scale := self._scale(node)) else self.cost

    def _scale(self, node: Node) -> Factor | None:
        """The factor that a name such as MSE or RSS implies. MSE_D is that of the data set D."""
        return _SCALES.get(node.key.lower().removesuffix("_d").removesuffix("_train"))

    def with_definitions(self, *nodes: Node) -> list[Node]:
        """The nodes, and the definitions that they rest on."""
        found, seen = list(nodes), set()
        for node in found:
            for part in node.used_symbols:
                if part.key not in seen and self.of(part) == "defined":
                    seen.add(part.key)
                    found.append(self.definition(part))
        return found

    def uses(self, nodes: Sequence[Node], *roles: Role | None) -> list[Node]:
        return [
            part
            for node in self.with_definitions(*nodes)
            for part in node.used_symbols
            if self.of(part) in roles
        ]

    def names_intercept(self, nodes: Sequence[Node]) -> bool:
        parts = [part for node in nodes for part in node.symbols()]
        parts += [Node("symbol", name=name) for part in parts for name in part.sub]  # f_{w,b}
        return any(self.of(part) == "parameter" and self.column(part) == 0 for part in parts)

    def name_of(self, column: int, written: Sequence[Node], one_feature: bool) -> str:
        """What the note calls this parameter, going first by the symbols `written` in the formula."""
        known = [node for node in written if self.of(node) == "parameter"]
        for key in reversed([*self.parameters] if self.hypothesis else ["b", "w"]):
            name, *sub = key.split("_")
            known.append(Node("symbol", name=name, sub=tuple(sub)))
        for node in known:
            held = self.column(node)
            if held == column or (held == "weights" and column and one_feature):
                return str(replace(node, marks=frozenset()))
            numbered = held == "all" or (held == "weights" and column) or re.fullmatch(r".*_1", node.key)
            if (
                numbered
                and self.column(sibling := Node("symbol", name=node.name, sub=(str(column),))) == column
            ):
                return str(sibling)
        return str(Node("symbol", name="θ", sub=(str(column),)))

    def defining(self, key: str, formula: Node) -> SymbolTable:
        if any(part.key == key for part in self.uses([formula], "defined", None, "cost")):
            return self  # J := J + … would have no end
        return replace(self.doubting(key, None), definitions={**self.definitions, key: formula})

    def doubting(self, what: str, reason: str | None) -> SymbolTable:
        doubts = {key: text for key, text in {**self.doubts, what: reason}.items() if text}
        return replace(self, doubts=doubts)
