"""What the reader of a note is told: the fix, the place, the repairs, and what was not checked."""

import random
from pathlib import Path

import pytest

import jaxreg
from jaxreg.core.devices import resolve_devices
from jaxreg.derivations.formulas.note import verify_note
from tests.derivations.note_cases import verdict, wrong

DATA = "x = [1, 2, 3], y = [2, 3, 7], w = 0, b = 0, α = 0.1\n"
FIXES = [
    ("dJ/dw = mean(w*x + b - y)", "∂J/∂w = mean((w·x + b − y)·x)"),
    ("dJ/db = 2/m * sum(w*x + b - y)", "∂J/∂b = (1/m)·Σ[w·x + b − y]"),
    ("dJ/db = mean(w*x - b - y)", "∂J/∂b = mean(w·x + b − y)"),
    ("w := w + α * dJ/dw", "w := w − α·∂J/∂w"),
    (r"$b = \bar y + w\bar x$", "b = mean(y) − w·mean(x)"),
    (r"$\theta = (X^TX)X^Ty$", "θ = (Xᵀ·X)⁻¹·Xᵀ·y"),
    (r"$J = \frac1m\sum(\hat y - y)$", "J = (1/m)·Σ[(ŷ − y)²]"),
    ("x' = (x + μ)/σ", "x_new = (x − mean(x))/std(x)"),
    ("dJ/db = -12/3 = -5", "−12/3 = -4"),
]


@pytest.mark.parametrize(("text", "fix"), FIXES)
def test_the_fix_is_shown(text, fix):
    assert [check.fix for check in wrong(jaxreg.verify(text))] == [fix]


@pytest.mark.parametrize("text", [text for text, _ in FIXES])
def test_the_fix_is_itself_right(text):
    fix = wrong(jaxreg.verify(text))[0].fix
    assert verdict(jaxreg.verify(fix if fix[0] != "−" else f"dJ/db = {fix}")) == "right"


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("x' = (x + μ)/σ", "x_new = "),
        ("w' = w + α * dJ/dw", "w_new := "),
        ("θ' = θ' + α * (X*θ - y)' * X / m", "θᵀ := "),
    ],
)
def test_a_prime_on_a_new_value_is_not_shown_as_a_transpose(text, start):
    assert jaxreg.verify(text).checks[0].reading.startswith(start)


def test_a_sum_of_words_is_unread_and_says_why():
    (check,) = jaxreg.verify("w = w - alpha * sum(my errors * x)").checks
    assert (check.verdict, check.message) == ("unread", "“sum” is not followed by a formula")


def test_a_wrong_step_is_shown_alone_with_its_place_marked():
    text = r"$\frac{dJ}{db} = \frac1m\sum(\hat y_i-y_i) = w\bar x+b+\bar y$"
    (check,) = wrong(jaxreg.verify(text))
    assert check.subject == r"\frac1m\sum(\hat y_i-y_i) = w\bar x+b+\bar y"
    assert check.subject[slice(*check.span)] == "+"
    assert check.subject[check.span[1] :] == r"\bar y"


@pytest.mark.parametrize(
    ("text", "repair"),
    [
        (r"$\frac{\partial J(w,b))}{\partial b} = \frac1m\sum(\hat y-y)$", "bracket"),
        (r"$\frac{\partial J}{b} = \frac1m\sum(\hat y-y)$", "∂ below"),
        (r"$\frac{\partial J}{\partial b} = \frac1N\sum_{i=1}^n(\hat y_i-y_i)$", "N and n"),
        (r"$\frac{\partial J}{\partial b} = \frac1m\sum_{i=1}^m(w_ix+b-y)$", "index i"),
    ],
)
def test_a_typo_is_repaired_and_named(text, repair):
    (check,) = jaxreg.verify(text).checks
    assert check.verdict == "right"
    assert repair in "".join(check.remarks)


@pytest.mark.parametrize(
    "image",
    [
        "![](https://latex.codecogs.com/gif.latex?b%3D%5Cbar%7By%7D{}w%5Cbar%7Bx%7D)",
        '<img src="https://render.githubusercontent.com/render/math?math=b=\\bar{y}{}w\\bar{x}">',
        "![f](https://www.zhihu.com/equation?tex=b+%3D+%5Cbar+y{}w%5Cbar+x)",
    ],
)
def test_a_formula_is_read_from_an_images_address(image):
    assert [verdict(jaxreg.verify(image.replace("{}", sign))) for sign in ("-", "%2B")] == ["right", "wrong"]


def test_only_the_first_wrong_number_is_blamed():
    working = "dJ/dw = (-2 - 3 - 7)/3 = -4\nw := 0 - 0.1*(-4) = 0.4\nb := 0.4\ndJ/db = -2.8"
    verification = jaxreg.verify(DATA + working)
    assert [(check.line, check.fix) for check in wrong(verification)] == [(2, "∂J/∂w = -9.6667")]
    assert verification.checks[-1].line == 5


def test_other_mathematics_is_counted_and_changes_no_verdict():
    text = "$\\frac{d}{dx}x^2 = 2x$\n$p(y|x) = \\prod_i p_i$\n$dJ/db = \\overline{\\hat y-y}$\nm = rows"
    with resolve_devices(None).use_float64():
        checks, not_checked = verify_note(text)
    assert [(check.line, check.verdict) for check in checks] == [(3, "right")]
    assert [entry.partition(":")[0] for entry in not_checked] == ["line 1", "line 2"]


def test_a_command_that_expands_for_ever_is_refused():
    with pytest.raises(jaxreg.InputError, match="past the limit"):
        jaxreg.verify(r"$\newcommand{\a}{\a\a} J = \a$")


@pytest.mark.parametrize(("scale", "expected"), [("1/m", ["right", "right"]), ("1/2m", ["wrong", "right"])])
def test_a_required_scale_blames_the_cost_alone(scale, expected):
    with resolve_devices(None).use_float64():
        checks, _ = verify_note("J = mean((w*x + b - y)^2)\ndJ/db = 2*mean(w*x + b - y)", scale=scale)
    assert [check.verdict for check in checks] == expected


def test_a_damaged_note_gets_verdicts_and_no_error():
    text = Path(__file__).with_name("notes").joinpath("other_notation.notes").read_text("utf-8")
    generator = random.Random(0)
    for line in (line for line in text.splitlines() if not line.startswith("@@")):
        cut = generator.randrange(len(line))
        checks = jaxreg.verify(line[:cut] + line[cut + generator.randint(1, 3) :] + "\n").checks
        assert all(check.counterexample for check in checks if check.verdict == "wrong")
