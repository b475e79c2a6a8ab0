"""Notations met in real notes. Each line of notations.txt is a verdict and a model-written note."""

from pathlib import Path

import pytest

import jaxreg
from jaxreg.derivations.formulas import reader

CASES = (Path(__file__).with_name("notes") / "notations.txt").read_text("utf-8").splitlines()


@pytest.mark.parametrize(("label", "text"), [case.split(" ", 1) for case in CASES])
def test_the_last_formula_gets_its_verdict(label, text):
    formulas = text.split(" ¶ ")
    checks = jaxreg.verify("\n\n".join(formulas)).checks
    assert all(check.verdict == "right" for check in checks[:-1]), checks
    assert (checks[-1].line, checks[-1].verdict) == (2 * len(formulas) - 1, label), checks


@pytest.mark.parametrize(
    "aside",
    [
        r"$\theta := \theta - H^{-1}\nabla J(\theta)$",
        "$b = y - wx$",
        "$h = ab + c$",
        r"$\nabla f = [2x, 2y]$",
    ],
)
def test_an_aside_is_not_accused_and_blocks_nothing(aside):
    checks = jaxreg.verify(f"{aside}\n\ndJ/db = mean(w*x + b - y)").checks
    assert [(check.line, check.verdict) for check in checks] == [(3, "right")]


def test_a_formula_that_breaks_the_reader_is_unread_and_the_rest_is_judged(monkeypatch):
    read_step = reader.read_step

    def failing(chain, table, later):
        if chain.lines[0] == 1:
            raise IndexError
        return read_step(chain, table, later)

    monkeypatch.setattr(reader, "read_step", failing)
    checks = jaxreg.verify("dJ/dw = mean((w*x + b - y)*x)\ndJ/db = mean(y - w*x - b)").checks
    assert [check.verdict for check in checks] == ["unread", "wrong"]
