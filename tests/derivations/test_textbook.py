import inspect

import jax
import pytest

import jaxreg
from jaxreg.derivations import textbook

FORMULAS = [name for name, _ in inspect.getmembers(textbook, inspect.isfunction)]


def test_every_textbook_formula_is_checked_and_right():
    verification = jaxreg.verify()
    assert verification
    assert {getattr(textbook, name).__doc__ for name in FORMULAS} < {c.subject for c in verification.checks}
    assert verification == jaxreg.verify()
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize("factor", [-1, 2, 1 + 1e-6])
@pytest.mark.parametrize("name", FORMULAS)
def test_a_broken_formula_fails(monkeypatch, name, factor):
    formula = getattr(textbook, name)

    def broken(*arguments):
        return factor * formula(*arguments)

    broken.__doc__ = formula.__doc__
    monkeypatch.setattr(textbook, name, broken)
    verification = jaxreg.verify()
    wrong = {check.subject: check.kind for check in verification.checks if check.verdict == "wrong"}
    assert not verification
    assert formula.__doc__ in wrong
    assert ("minimum" in wrong.values()) == name.startswith("best")


def test_an_update_that_is_not_simultaneous_fails(monkeypatch):
    def in_turn(theta, X, y, alpha):
        theta = theta.copy()
        for j in range(len(theta)):
            theta[j] -= alpha * textbook.partial_theta_j(theta, X, y, j)
        return theta

    monkeypatch.setattr(textbook, "update", in_turn)
    assert [check.kind for check in jaxreg.verify().checks if check.verdict == "wrong"] == ["step"]
