import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

RIGHT, WRONG = "dJ/db = mean(w*x + b - y)", "dJ/dw = mean(w*x + b - y)"
CODE = """
def predict(X, theta):
    return X @ theta

def cost(X, y, theta):
    return ((predict(X, theta) - y) ** 2).mean() / 2

def gradient(X, y, theta):
    return X.T @ (predict(X, theta) - y)

def step(X, y, theta, alpha):
    return theta - alpha * gradient(X, y, theta) / 0 ** -1
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def found(outcome, *keys):
    return [tuple(check[key] for key in keys) for check in outcome.json["checks"]]


@pytest.mark.parametrize(
    ("formula", "status"), [(RIGHT, 0), (WRONG, 1), ("dJ/dw = q(x", 2), ("m = 47", 2), (f"{WRONG}; J = (", 1)]
)
def test_exit_status(cli, formula, status):
    assert cli("verify", "--formula", formula).status == status


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_note_however_it_was_saved(cli, encoding, end):
    Path("note.md").write_bytes(end.join([RIGHT, "梯度", WRONG]).encode(encoding))
    assert found(cli("verify", "note.md", "--json"), "line", "mistake") == [(1, None), (3, "missing x")]


def test_another_encoding_must_be_named(cli):
    Path("note.md").write_bytes(f"梯度：{RIGHT}".encode("gbk"))
    assert "--encoding" in cli("verify", "note.md").err
    assert cli("verify", "note.md", "--encoding", "gbk").status == 0


def test_a_notebooks_prose_and_code_are_both_judged(cli):
    cells = [{"cell_type": "code", "source": CODE.partition("def gradient")[0]}]
    cells.append({"cell_type": "markdown", "source": ["Next:\n", WRONG]})
    Path("lab.ipynb").write_text(json.dumps({"cells": cells}))
    expected = [(1, 5, "code", "right"), (2, 2, "note", "wrong")]
    assert found(cli("verify", "lab.ipynb", "--json"), "cell", "line", "source", "verdict") == expected


def test_a_class_gets_grades_and_feedback(cli):
    Path("class").mkdir()
    notes = {
        "=ana.md": RIGHT,
        "ben.md": f"<b>bold</b>: {WRONG}",
        "chi.txt": WRONG,
        "data.txt": "1,2",
        "dee.md": "Hello",
    }
    for name, text in notes.items():
        Path("class", name).write_text(text)
    for _ in range(2):  # the second time, the feedback is not taken for a submission
        outcome = cli("verify", "class", "--output", "class/feedback", "--json")
    assert (outcome.status, outcome.json["not_checked"]) == (1, ["data.txt"])
    assert outcome.json["commonest_mistakes"] == {"missing x": 2}
    rows = list(csv.DictReader(Path("class/feedback/grades.csv").read_text("utf-8-sig").splitlines()))
    expected = [("'=ana.md", "right"), ("ben.md", "wrong"), ("chi.txt", "wrong"), ("dee.md", "unread")]
    assert [(row["submission"], row["verdict"]) for row in rows] == expected
    feedback = Path("class/feedback", rows[1]["feedback"]).read_text("utf-8")
    assert "lacks the factor x" in feedback
    assert "<b>" not in feedback.replace("\\<b", "")
    assert "missing x  2 submissions" in cli("verify", "class").out
    assert cli("verify", "class/=ana.md", "class/dee.md").status == 2


def test_feedback_replaces_nobodys_file(cli):
    Path("ana.md").write_text(RIGHT)
    Path("out").mkdir()
    for name in ("grades.csv", "ana.md.md"):
        Path("out", name).write_text("the teacher's own")
        assert "would be replaced" in cli("verify", "ana.md", "--output", "out").err
        assert Path("out", name).read_text() == "the teacher's own"
        Path("out", name).unlink()


@pytest.mark.parametrize("option", [("--scale", "2"), ("--timeout", "0"), ("--kind", "loss")])
def test_a_bad_option_is_named(cli, option):
    outcome = cli("verify", "--formula", RIGHT, *option)
    assert (outcome.status, f"{option[0][2:]} must be" in outcome.err) == (2, True)


def test_a_python_file_and_one_function_of_it(cli):
    Path("work.py").write_text(CODE)
    expected = [("cost", "right", 5), ("gradient", "wrong", 8), ("step", "wrong", 12)]
    assert found(cli("verify", "work.py", "--json"), "kind", "verdict", "line") == expected
    assert cli("verify", "work.py:cost").status == 0
    assert "It has: predict, cost, gradient, step" in cli("verify", "work.py:loss").err


@pytest.mark.parametrize(
    "text",
    ["x" * 200_001, "J = " + "(" * 31 + "w" + ")" * 31, "J = " + "w + " * 1001 + "w", f"{RIGHT}\n" * 1001],
    ids=["length", "depth", "formula", "equations"],
)
def test_text_past_a_limit_is_refused(cli, text):
    outcome = cli("verify", "--formula", text)
    assert (outcome.status, "past the limit" in outcome.err) == (2, True)


def test_a_notes_text_stays_text(cli):
    out = cli("verify", "--formula", "dJ/dw = mean([b]w[/b] \x1b[2J x)").out
    assert r"[b]w[/b] \x1b[2J" in out
    assert "\x1b" not in out


def test_an_output_that_lacks_a_sign_escapes_it():
    command = [sys.executable, "-m", "jaxreg", "verify", "--formula", RIGHT]
    environment = os.environ | {"PYTHONIOENCODING": "ascii", "PYTHONPATH": str(Path(__file__).parents[2])}
    assert rb"\u2202J" in subprocess.run(command, env=environment, capture_output=True, check=True).stdout
