"""Each notation and each kind of formula, right and wrong. The labels are model-labelled."""

import pytest

import jaxreg
from tests.derivations.note_cases import verdict, wrong

RIGHT = [
    r"$\frac{\partial^2 J}{\partial w^2} = \frac1m\sum x_i^2$, $\frac{\partial^2 J}{\partial b^2} = 1$",
    r"$\frac{\partial^2 J}{\partial w\,\partial b} = \bar x$",
    r"$\frac{\partial^2 J}{\partial\theta_j\partial\theta_k} = \frac1m\sum_i x_j^{(i)}x_k^{(i)}$",
    r"$\nabla^2 J(\theta) = \frac1m X^TX$",
    r"$\frac{dJ}{dw} = \frac1m\sum_i (\hat y_i-y_i)\frac{d}{dw}(wx_i+b-y_i)$",
    r"$\frac{\partial J}{\partial w} = \sum_i\frac{\partial J}{\partial\hat y_i}"
    r"\frac{\partial\hat y_i}{\partial w}$",
    r"$\frac{\partial J}{\partial\hat y_i} = \frac1m(\hat y_i-y_i)$",
    "$e_i = y_i - wx_i - b$\n$L = \\sum e_i^2$\n$\\frac{\\partial L}{\\partial e_i} = 2e_i$",
    r"$\frac{\partial\hat y_i}{\partial b} = 1$",
    r"$X^TX\theta = X^Ty \implies \theta = (X^TX)^{-1}X^Ty$",
    r"$\sum(wx_i+b-y_i)x_i = 0$ and $w\sum x_i + mb = \sum y_i$",
    r"$\theta^{(t+1)} = \theta^{(t)} - \eta\nabla J(\theta^{(t)})$",
    r"$w_{k+1} = w_k - \alpha\frac1m\sum_i(w_kx_i+b_k-y_i)x_i$",
    r"$w_j := w_j - \alpha\frac1m\sum_{i=0}^{m-1}(f_{\vec w,b}(\vec x^{(i)})-y^{(i)})x_j^{(i)}$",
    r"$\theta_j := \theta_j + \alpha(y^{(i)}-h_\theta(x^{(i)}))x_j^{(i)}$",
    r"$\nabla J = \begin{bmatrix}\frac1m\sum(\hat y-y)x\\ \frac1m\sum(\hat y-y)\end{bmatrix}$",
    r"$\begin{pmatrix}n&\sum x\\\sum x&\sum x^2\end{pmatrix}\begin{pmatrix}b\\w\end{pmatrix}"
    r"=\begin{pmatrix}\sum y\\\sum xy\end{pmatrix}$",
    "$h(x) = \\theta_0+\\theta_1x_1+\\dots+\\theta_nx_n = \\theta^Tx$\n"
    r"$\frac{\partial J}{\partial\theta_j} = \frac1m\sum_i(\sum_{k=0}^n\theta_kx_k^{(i)}-y^{(i)})x_j^{(i)}$",
    "$\\hat y = w_1x_1+w_2x_2+b$\n$\\frac{dJ}{dw_2} = \\frac1m\\sum_i(\\hat y_i-y_i)x_{i2}$",
    "$S(a,b) = \\sum(y_i-a-bx_i)^2$\n$\\frac{\\partial S}{\\partial b} = -2\\sum x_i(y_i-a-bx_i) = 0$",
    "$y_i = \\alpha+\\beta x_i+\\varepsilon_i$\n$\\hat\\alpha = \\bar y-\\hat\\beta\\bar x$",
    "guess = rate * area + base\nloss = mean((guess - price)^2)\n"
    "d loss / d rate = 2 * mean((guess - price) * area)",
    "dw = (1/m) * np.dot(X.T, (y_pred - y))\nw = w - lr * dw",
    "dj_db = sum(w*x[i] + b - y[i]) / m",
    "ŷ = wx + b, so ∂J/∂w = 1/m Σ (ŷ⁽ⁱ⁾ − y⁽ⁱ⁾)x⁽ⁱ⁾ and b = ȳ − wx̄.",
    "$J = \\frac12\\|Xw-y\\|^2+\\frac\\lambda2\\|w\\|^2$\n$w = (X^TX+\\lambda I)^{-1}X^Ty$",
    "$J = \\frac1m\\sum(\\hat y-y)^2$. Halved: $J = \\frac1{2m}\\sum(\\hat y-y)^2$\n"
    r"$\frac{dJ}{db} = \frac1m\sum(\hat y-y)$",
    "$h(x) = wx$\n$w = \\frac{\\sum xy}{\\sum x^2}$\n$b = \\bar y-w\\bar x$\n$w = \\frac{Cov(x,y)}{Var(x)}$",
    "\\newcommand{\\pd}[2]{\\frac{\\partial #1}{\\partial #2}}\n$\\pd{J}{b} = \\overline{\\hat y-y}$",
    "\\begin{align}\nb &:= b-\\frac\\alpha m\\sum(\\hat y_i-y_i) \\tag{1} && \\text{(the step)}\\\\\n"
    "&= b-\\alpha(w\\bar x+b \\\\ &\\quad -\\bar y)\n\\end{align}",
    r"$\theta_j := \theta_j-\frac\alpha m\sum(h(x_i)-y_i) \quad\text{for } j=0$",
    "temp0 := θ0 - α ∂J/∂θ0\ntemp1 := θ1 - α ∂J/∂θ1\nθ0 := temp0\nθ1 := temp1",
    r"$\nabla_\theta(\theta^TX^TX\theta) = 2X^TX\theta$, $\frac{\partial}{\partial\theta}X\theta = X$",
    "$L = \\frac12(\\hat y-y)^2$\n$\\frac{dL}{dw} = \\frac{dL}{d\\hat y}\\cdot"
    r"\frac{d\hat y}{dw} = (\hat y-y)x$",
    "$y(x,w) = w_0+w_1x$\n$E(w) = \\frac12\\sum_{n=1}^N\\{y(x_n,w)-t_n\\}^2$\n"
    r"$\frac{\partial E}{\partial w_1} = \sum_n(y(x_n,w)-t_n)x_n$",
    "It costs $300 or $500.\n\n```python\ndw = 3 * x\n```\n<img width=3>\n- **Slope**: `dJ/db = mean(ŷ - y)`",
]

WRONG = [
    ("dJ/db = sum(w*x + b - y)", "b", "factor"),
    ("dJ/db = 1/m^2 * sum(w*x + b - y)", "b", "factor"),
    ("dJ/db = 1/m * sum(y - w*x - b)", "b", "sign"),
    ("dJ/db = 1/m * sum((w*x + b - y) * x)", "b", "extra x"),
    ("dJ/dw = 1/m * sum(w*x + b - y)", "w", "missing x"),
    ("dJ/dw = 1/m * sum(w*x + b - y) * sum(x)", "w", "product of sums"),
    ("dJ/dw = 1//m * sum((w*x + b - y) * x)", "w", "integer division"),
    ("dJ/db = (w*sum(x) + b - sum(y)) / m", "b", "sum of a constant"),
    ("w*sum(x) + b = sum(y)", None, "sum of a constant"),
    (r"$\frac{\partial J}{\partial b} = \frac1m\sum_{i=1}^{m-1}(\hat y_i-y_i)$", "b", "skipped sample"),
    (r"$\frac{\partial J}{\partial b} = \frac1m(\hat y_i-y_i)$", "b", "missing sum"),
    (r"$\nabla J = \frac1m X(X\theta-y)$", None, "missing transpose"),
    (r"$w = \sum\frac{y_i-\bar y}{x_i-\bar x}$", "w", "sum of ratios"),
    (r"$w = \frac{S_{xx}}{S_{xy}}$", "w", "inverted ratio"),
    (r"$J = \frac1{2m}\sum(\hat y_i-y_i)$", None, "missing square"),
    ("temp0 := θ0 - α ∂J/∂θ0\nθ0 := temp0\ntemp1 := θ1 - α ∂J/∂θ1", "θ₁", "non-simultaneous update"),
    (r"$b := b-\frac\alpha m\sum(w_{new}x_i+b-y_i)$", "b", "non-simultaneous update"),
    (r"$\theta_j := \theta_j+\frac\alpha m\sum(h(x^{(i)})-y^{(i)})x_j^{(i)}$", "θ₁", "sign"),
    (r"$\frac{\partial}{\partial w}(wx_i+b-y_i)^2 = 2(wx_i+b-y_i)$", "w", "missing x"),
    (r"$\sum(wx_i+b-y_i) = -w\sum x_i-mb+\sum y_i$", "b", "sign"),
]

UNREAD = [
    (r"$\frac{\partial J}{\partial w} = \frac1m\sum(\hat y_i-y_i)q_i$", "does not say what qᵢ is"),
    (r"$\frac{\partial J}{\partial w} = \frac1m\sum((\hat y_i-y_i x_i$", "brackets"),
    (r"$\frac{\partial J}{\partial w} = \int x$", "∫"),
    ("dJ/dw = 1/m times the sum of the errors", "times"),
    (
        "$J = \\frac1m\\sum q(\\hat y_i,y_i)$\n$\\frac{dJ}{db} = \\frac1m\\sum(\\hat y_i-y_i)$",
        "cost on line 1",
    ),
    ("$b = \\bar y-a\\bar x$\n$a = \\bar y-b\\bar x$\n$b = \\frac{S_{xy}}{S_{xx}}$", "either way round"),
    ("dJ/dw = __import__('os').getcwd()", "parsed"),
]


@pytest.mark.parametrize("text", RIGHT)
def test_right(text):
    assert jaxreg.verify(text)


@pytest.mark.parametrize(("text", "parameter", "mistake"), WRONG)
def test_the_mistake_is_named(text, parameter, mistake):
    (check,) = wrong(jaxreg.verify(text))
    assert (check.parameter, check.mistake) == (parameter, mistake)
    assert check.counterexample


@pytest.mark.parametrize(("text", "reason"), UNREAD)
def test_what_is_not_understood_is_unread(text, reason):
    verification = jaxreg.verify(text)
    assert verdict(verification) == "unread"
    assert reason in verification.checks[-1].message


@pytest.mark.parametrize(
    "text",
    [
        "There are m=47 houses, and $\\alpha = 0.01$. Try w = 0, 0.5, 1.",
        "$a,b = x,y$ and $x_0 = 1$",
        "$X = \\begin{bmatrix}1&x_1\\\\\\vdots&\\vdots\\end{bmatrix}$, where m = number of samples",
        "We minimise $J(w,b)$. See https://example.org/?w=x+b",
    ],
)
def test_notation_and_sample_values_are_no_claims(text):
    assert jaxreg.verify(text).checks == ()


def test_clashing_shapes_are_wrong_only_where_a_repair_works():
    assert jaxreg.verify(r"$\nabla J = \frac1m X(X\theta - y)$").checks[0].fix == "∇J = (1/m)·Xᵀ·(X·θ − y)"
    assert verdict(jaxreg.verify(r"$\nabla J = \frac1m X(X^T\theta - y)$")) == "right"
    assert verdict(jaxreg.verify(r"$\nabla J = \frac1m Xy(yX - \theta)$")) == "unread"


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (r"w(1-\alpha\frac\lambda m)-\alpha\frac1m", "right"),
        (r"w(1+\alpha\frac\lambda m)+\alpha\frac1m", "wrong"),
        (r"w(1-\alpha\lambda)-\alpha", "wrong"),
    ],
)
def test_an_update_in_any_form_is_not_excused_at_the_optimum(step, expected):
    cost = r"$J=\frac{1}{2m}\sum (wx_i+b-y_i)^2+\frac{\lambda}{2m}w^2$"
    assert verdict(jaxreg.verify(rf"{cost}, $w := {step}\sum(wx_i+b-y_i)x_i$")) == expected


@pytest.mark.parametrize(("sign", "expected"), [("-", "right"), ("+", "wrong")])
def test_the_intercept_may_be_substituted_once_it_is_solved_for(sign, expected):
    slope = rf"$\frac{{dJ}}{{dw}} = \frac1m\sum(w(x_i-\bar x){sign}(y_i-\bar y))(x_i-\bar x)$"
    cost = r"$J = \frac1{2m}\sum(w(x_i-\bar x)-(y_i-\bar y))^2$"
    assert verdict(jaxreg.verify(rf"$b = \bar y - w\bar x$, so {cost} and {slope}")) == expected


def test_a_formula_about_centred_data_is_not_refuted_on_other_data():
    assert verdict(jaxreg.verify(r"If $\bar x = 0$, then $b = \bar y$.")) == "unread"


def test_a_penalised_cost_keeps_its_own_scale():
    cost, solution = jaxreg.verify(
        r"$J = \|X\theta-y\|^2 + \lambda\|\theta\|^2$, $\theta = (X^TX)^{-1}X^Ty$"
    ).checks
    assert ("1/(2m)" in cost.message, solution.mistake) == (False, "missing penalty")


def test_a_notation_in_which_both_sides_vanish_does_not_excuse_a_formula():
    checks = jaxreg.verify(r"$\|y - XX^\dagger y\|^2 = \|(I - XX^\dagger)y\|$").checks
    assert "right" not in [check.verdict for check in checks]
