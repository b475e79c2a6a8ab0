import io
import json
import sys
from types import ModuleType

import numpy as np
import pytest

import jaxreg
from jaxreg import progress
from jaxreg.display import iter_json_chunks, to_jsonable
from jaxreg.writing import atomic_write


def test_names_stay_text():
    model = jaxreg.solve(jaxreg.Dataset([1, 2], [3, 5], features=["[red]<i>\x1b[2J"]))
    assert "[red]<i>\\x1b[2J" in str(model)
    assert "[red]&lt;i&gt;\\x1b[2J" in model._repr_html_()


@pytest.mark.parametrize("terminal", [True, False])
def test_long_runs_show_progress_on_a_terminal_only(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    jaxreg.fit(jaxreg.example(), 0.1, 10, method="rows")
    assert ("Descending" in stream.getvalue()) == terminal


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_long_runs_show_progress_in_a_notebook(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    jaxreg.fit(jaxreg.example(), 0.1, 10, method="rows")
    assert "\rDescending 100%" in capsys.readouterr().err


@pytest.mark.parametrize("shape", [(3,), (40_000,), (2, 20_000, 2), (5000, 7), (0, 2)])
def test_json_comes_in_small_pieces(shape):
    values = np.random.default_rng(0).choice([0.1, -2e300, np.nan, np.inf, -np.inf], shape)
    pieces = list(iter_json_chunks({"NaN": {"values": values}, "name": "Infinity"}))
    assert "".join(pieces) == json.dumps({"NaN": {"values": to_jsonable(values)}, "name": "Infinity"})
    assert max(map(len, pieces)) < 200_000


@pytest.mark.parametrize("method", [jaxreg.solve, jaxreg.fit, jaxreg.sweep, jaxreg.cost_grid])
def test_a_result_from_a_file_shows_which_rows_it_used(method):
    result = method(jaxreg.load(io.StringIO("size,price\n1,3\n2,\n3,7\n4,8\n")))
    assert "dropped" in str(result)
    assert "dropped" in result._repr_html_()
