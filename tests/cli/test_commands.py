import csv
import subprocess
import sys

import numpy as np
import optax
import pytest

import jaxreg

COMMANDS = ["report", "cost --theta 1,2", "solve", "fit", "sweep", "grid"]


@pytest.fixture
def points(tmp_path):
    path = tmp_path / "points.csv"
    path.write_text("=size [bold],price\n1,300\n2,500\n")
    return path


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_names_the_example_and_its_device(cli, command):
    tables, data = (
        cli(*command.split(), "--device", "cpu"),
        cli(*command.split(), "--device", "cpu", "--json"),
    )
    assert (tables.status, data.status, data.json["device"]) == (0, 0, "cpu")
    assert "made-up" in tables.out
    assert ["device", "cpu"] in [line.split() for line in tables.out.splitlines()]


def test_report_on_the_course_file(cli, shared):
    report = cli("report", shared / "data/course/ex1data1.txt", "--json").json
    assert report["verification"]["ok"]
    assert report["sweep"]["critical_rate"] == pytest.approx(0.0243238921098)
    assert report["fit"]["theta"] == pytest.approx([-3.89578087831, 1.19303364419], rel=1e-10)
    assert report["grid"]["lowest_cost"] == pytest.approx(report["optimum"]["cost"], rel=1e-3)


def test_values_as_typed(cli, points):
    assert cli("cost", points, "--theta", "-100,200", "--json").json["gradient"] == pytest.approx(
        [-200, -300]
    )
    run = cli("fit", points, "--learning-rate", "0.01", "--steps", "1e9", "--json", "--history").json
    assert (run["steps"], run["theta"], len(run["history"]["cost"])) == (
        10**9,
        pytest.approx([100, 200]),
        1000,
    )
    assert "history" not in cli("fit", points, "--json").json
    grid = cli("grid", points, "--w", "-5:5:100", "--b", "0:1:3", "--json").json
    assert (np.shape(grid["cost"]), grid["w"][0]) == ((3, 100), -5)
    runs = cli("sweep", points, "--rates", "0.01:100:5", "--json").json
    assert runs["learning_rates"] == pytest.approx([0.01, 0.1, 1, 10, 100])
    assert runs["cost"][-1] is runs["steps_needed"][-1] is None


def test_options_reach_the_run(cli):
    arguments = (
        "--learning-rate 0.1 --steps 9 --start 1,2 --momentum 0.5 --standardize --batch-size 5 --seed 3"
    )
    expected = jaxreg.fit(
        jaxreg.example(), 0.1, 9, start=[1, 2], momentum=0.5, standardize=True, batch_size=5, seed=3
    )
    assert cli("fit", *arguments.split(), "--json").json["theta"] == expected.theta.tolist()
    assert len(cli("solve", "--no-intercept", "--json").json["theta"]) == 1
    assert cli("sweep", "--optimizer", "adam", "--json").json["critical_rate"] is None


def test_a_diverged_fit_is_printed_but_not_saved(cli, points, tmp_path):
    outcome = cli(
        "fit", points, "--learning-rate", "0.8", "--steps", "10", "--save", tmp_path / "model.json", "--json"
    )
    assert (outcome.status, outcome.json["cost"]) == (1, pytest.approx(5604224211.96))
    assert "0.583592135" in outcome.err
    assert not (tmp_path / "model.json").exists()


def test_output_files(cli, points, tmp_path):
    outcome = cli(
        "sweep", points, "--rates", "0.1,5", "--momentum", "0,0.5", "--output", tmp_path / "runs.csv"
    )
    header, *rows = csv.reader((tmp_path / "runs.csv").read_text().splitlines())
    assert "=size [bold]" in outcome.out
    assert header[-1] == "'=size [bold]"
    assert [row[:3] for row in rows[1:3]] == [["5.0", "0.0", "diverged"], ["0.1", "0.5", "converged"]]
    cli("grid", points, "--w", "200", "--b", "100,101", "--output", tmp_path / "grid.npz")
    with np.load(tmp_path / "grid.npz") as saved:
        assert saved["cost"].ravel().tolist() == pytest.approx([0, 0.5])


@pytest.mark.parametrize(
    "arguments", ["solve --save", "fit --save", "sweep --output", "grid --output", "fit --plot"]
)
def test_no_output_overwrites_the_input(cli, points, arguments):
    before = points.read_bytes()
    outcome = cli(*arguments.split(), points, points)
    assert (outcome.status, points.read_bytes()) == (2, before)
    assert "is an input" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("solve missing.csv", "missing.csv"),
        ("solve --save missing/model.json", "folder"),
        ("solve --device tpu", "device"),
        ("solve --plot figure.gif", ".png"),
        ("cost --theta 1", "intercept"),
        ("cost --theta a,b", "--theta"),
        ("fit --learning-rate -1", "above 0"),
        ("fit --learning-rate nan", "finite"),
        ("fit --steps 1.5", "an integer"),
        ("fit --steps 1,5", "whole"),
        ("fit --optimizer best", "adam"),
        ("sweep --rates 0:1:5", "above 0"),
        ("sweep --rates 1:2", "LOW:HIGH:COUNT"),
        ("sweep --rates 1:2:1e12", "limit"),
        ("grid --w 0:1:1e5 --b 0:1:1e5", "limit"),
        ("grid --along nothing", "intercept"),
    ],
)
def test_bad_input_gets_a_message(cli, arguments, message):
    outcome = cli(*arguments.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_help_does_not_import_jax():
    command = [sys.executable, "-X", "importtime", "-m", "jaxreg", "fit", "--help"]
    outcome = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in outcome.stderr.splitlines()}
    assert "--learning-rate" in outcome.stdout
    assert imported & {"typer", "jax", "numpy"} == {"typer"}


def test_batch_sizes_seeds_and_momenta_are_crossed_with_the_rates(cli, tmp_path):
    arguments = "sweep --rates 0.01,0.1 --steps 5 --batch-size 4,8,16 --seed 1,2 --loss huber --json --output"
    runs = cli(*arguments.split(), tmp_path / "runs.csv").json
    expected = jaxreg.fit(jaxreg.example(), 0.1, 5, batch_size=8, seed=2, loss=optax.huber_loss)
    assert runs["theta"][1][1][1] == pytest.approx(expected.theta)
    rows = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))
    assert (len(rows), rows[-1]["batch_size"], rows[-1]["seed"]) == (12, "16", "2")


@pytest.mark.parametrize("arguments", ["solve --save", "fit --save", "sweep --output"])
def test_a_forgotten_file_argument_costs_no_data(cli, points, arguments):
    before = points.read_bytes()
    assert (cli(*arguments.split(), points).status, points.read_bytes()) == (2, before)
