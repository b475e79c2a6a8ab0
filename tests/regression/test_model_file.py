import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import jaxreg
from jaxreg import InputError

# Users have files like this one. It must open in every later release.
VERSION_1 = """{
  "format": "jaxreg model",
  "version": 1,
  "target": "价格",
  "features": ["size", "rooms"],
  "intercept": 100.5,
  "weights": [200.0, -0.30000000000000004],
  "rows": 47,
  "cost": 12.5,
  "r_squared": 0.75,
  "constant": [],
  "collinear": [],
  "notes": []
}
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_format_version_1_loads(path, encoding):
    path.write_text(VERSION_1, encoding)
    model = jaxreg.load_model(path)
    assert model.theta.tolist() == [100.5, 200, -(0.1 + 0.2)]
    assert (model.features, model.target) == (("size", "rooms"), "价格")
    assert (model.rows, model.cost, model.r_squared) == (47, 12.5, 0.75)
    assert model.predict([1, 0]).tolist() == [300.5]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("method", [jaxreg.solve, jaxreg.fit])
def test_saved_model_round_trips(path, method, intercept):
    model = method(jaxreg.example(), intercept=intercept)
    model.save(path)
    assert repr(jaxreg.load_model(path).to_dict()) == repr(jaxreg.Model.to_dict(model) | {"device": None})


def test_round_trip_is_bit_exact(path):
    theta = np.frombuffer(np.random.default_rng(0).bytes(8000))
    theta = np.r_[-0.0, 5e-324, np.finfo(float).max, theta[np.isfinite(theta)]]
    names = tuple(f'"x\n{j}' for j in range(len(theta) - 1))
    replace(jaxreg.solve(jaxreg.example()), theta=theta, features=names, no_uncertainty="made up").save(path)
    loaded = jaxreg.load_model(path)
    assert (loaded.theta.tobytes(), loaded.features) == (theta.tobytes(), names)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "not a jaxreg model"),
        ({"version": 3}, "Upgrade"),
        ({"version": 2}, "'inputs'"),
        ({"version": 2, "inputs": [{"name": "size"}, {"name": "other"}]}, "'inputs'"),
        ({"version": 2, "inputs": [{"name": "size"}, {"name": "rooms", "kind": "colour"}]}, "'inputs'"),
        ({"version": 2, "inputs": [7, 8]}, "'inputs'"),
        ({"weights": [1]}, "'weights'"),
        ({"weights": [1, float("nan")]}, "'weights'"),
        ({"weights": [1, 10**400]}, "'weights'"),
        ({"intercept": "1"}, "'intercept'"),
        ({"features": ["a", "a"]}, "'features'"),
        ({"rows": None}, "'rows'"),
    ],
)
def test_error_names_invalid_field(path, change, message):
    path.write_text(json.dumps(json.loads(VERSION_1) | change))
    with pytest.raises(InputError, match=message):
        jaxreg.load_model(path)


@pytest.mark.parametrize("content", [b"", b"[]", b"a,b\n1,2\n", b"\x80\x04", VERSION_1.encode()[:90]])
def test_non_model_files_are_rejected(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match="not a jaxreg model"):
        jaxreg.load_model(path)


def test_rejected_save_preserves_existing_file(path):
    path.write_text("1,3\n2,5\n")
    model = jaxreg.solve(jaxreg.load(path))
    with pytest.raises(InputError, match="is an input"):
        model.save(path)
    with pytest.raises(InputError, match="overflowed"):
        replace(model, theta=np.array([np.inf, 1]), data=None).save(path)
    assert path.read_text() == "1,3\n2,5\n"


@pytest.mark.parametrize(("steps", "notes"), [(5, ("Descent had not converged after 5 steps.",)), (1e6, ())])
def test_unconverged_fit_is_saved_with_a_note(tmp_path, steps, notes):
    jaxreg.fit(jaxreg.example(), 0.01, steps).save(tmp_path / "model.json")
    assert jaxreg.load_model(tmp_path / "model.json").notes == notes


def test_file_from_0_1_0_loads_and_round_trips(path):
    written = Path(__file__).with_name("model-0.1.0.json")
    fields = json.loads(written.read_text("utf-8"))
    jaxreg.load_model(written).save(path)
    saved = json.loads(path.read_text("utf-8"))
    assert (fields["version"], bool(fields["notes"] and fields["collinear"])) == (1, True)
    assert {key: saved[key] for key in fields} == fields | {"version": 2}
    # In version 1 a name with an equals sign is an ordinary column.
    assert jaxreg.load_model(written).predict(dict.fromkeys(fields["features"], 0)) == [fields["intercept"]]


def test_categories_are_saved(path):
    jaxreg.solve(jaxreg.load(io.StringIO("lift,price\nno,1\nyes,3\nno,1\nyes,5\n"))).save(path)
    model = jaxreg.load_model(path)
    assert model.categories == {"lift": ("no", "yes")}
    assert model.predict({"lift": ["yes", "no", None]}) == pytest.approx([4, 1, np.nan], nan_ok=True)
