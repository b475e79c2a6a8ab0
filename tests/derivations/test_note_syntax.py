"""From text to tokens and trees: each way of typing a formula gives one tree, and keeps its place."""

import random

import pytest

from jaxreg.derivations.formulas.syntax.documents import note_of_text
from jaxreg.derivations.formulas.syntax.parsing import parse
from jaxreg.derivations.formulas.syntax.scanning import scan
from jaxreg.errors import InputError
from tests.derivations.test_note_notations import CASES

SPELLINGS = [
    (r"\sum_{i=1}^{m} x_i^2", ["∑ᵢ₌₁ᵐ xᵢ²", "sum from i=1 to m x[i]**2", "Σ(i=1 to m) xi^2", "Σi=1m x_i^2"]),
    (r"\hat{y}_i - \bar{y}", ["ŷᵢ − ȳ", "y_pred[i] - mean(y)", "yhat_i - y_bar", "^y_i - y.mean()"]),
    (r"(X^\top X)^{-1}", ["(XᵀX)⁻¹", "(X'X)^-1", "inv(X.T X)", "(XTX)^(-1)", "np.linalg.inv(t(X) X)"]),
    (r"\frac{\partial J}{\partial \theta_1}", ["∂J/∂θ₁", "dJ/dtheta1", "dJ_dtheta_1", "∂J/∂theta(2)"]),
    (r"\left\lVert \mathbf{w} \right\rVert_2^2", ["‖w‖²", "||w||^2", "norm(𝐰)**2"]),
]


@pytest.mark.parametrize(("latex", "text"), [(latex, text) for latex, texts in SPELLINGS for text in texts])
def test_each_spelling_gives_the_same_tree(latex, text):
    assert parse(scan(text, True, {})) == parse(scan(latex, False, {}))


def test_a_side_keeps_its_source_and_its_line():
    text = (
        "\\begin{align}\n\\mathbf{w} &= \\left(a + b\\right) \\\\\n\n &= {c \\over d} \\tag{2}\n\\end{align}"
    )
    (statement,) = note_of_text(text).statements
    found = [(side.line, side.written) for side in statement.sides]
    assert found == [(2, r"\mathbf{w}"), (2, r"\left(a + b\right)"), (4, r"{c \over d}")]


def test_damaged_text_is_cut_into_tokens_that_lie_within_it():
    generator = random.Random(0)
    for case in CASES * 4:
        start, end = sorted(generator.randrange(len(case)) for _ in "ab")
        source = case[:start] + case[end:]
        tokens = scan(source, generator.random() < 0.5, {})
        assert all(0 <= token.start <= token.end <= len(source) for token in tokens), source


@pytest.mark.parametrize(
    "text",
    ["$J = " + "{" * 50_000 + "$", "a = 1, " * 20_000, "$$a =$$\n" * 20_000],
    ids=["deep", "row", "chain"],
)
def test_a_note_past_a_limit_is_refused_before_it_is_parsed(text):
    with pytest.raises(InputError, match="past the limit"):
        note_of_text(text)
