"""Figures of sweeps with several axes or several seeds."""

import numpy as np
import optax
import pytest

import jaxreg

EXAMPLE = jaxreg.example()


def get_note(axes):
    return " ".join(" ".join(text.get_text() for text in axes.texts).split())


def test_each_panel_names_its_slice(drawn):
    grid = {"weight_decay": [0.1, 0, 0.01], "b2": [0.9, 0.999]}
    runs = jaxreg.sweep(
        EXAMPLE, [0.1, 1], 20, optimizer=optax.adamw, hyperparameters=grid, l2=[0, 9], product=True
    )
    cost, rates, heat_map = drawn(runs)
    b2 = runs.best_settings["b2"]
    for axes in cost, rates, *drawn(runs.select(np.flatnonzero(runs.l2 == 0)), "contours"):
        assert f"weight_decay 0, b2 {b2}" in get_note(axes)
    assert "λ 0" in get_note(cost)
    assert f"6 of 24 runs; at λ 0, b2 {b2}" in get_note(heat_map)
    assert heat_map.get_ylabel() == "weight_decay"
    assert [label.get_text() for label in heat_map.get_yticklabels()] == ["0", "0.01", "0.1"]
    expected = runs.cost[:, 0, [1, 2, 0], grid["b2"].index(b2)].T
    np.testing.assert_allclose(heat_map.collections[0].get_array(), expected)


def test_a_map_counts_the_diverged_runs_that_it_omits(drawn):
    runs = jaxreg.sweep(
        EXAMPLE, [0.02, 0.1, 0.3, 0.5], 200, momentum=[0, 0.9], batch_size=[1, 16], product=True
    )
    (axes,) = drawn(runs, "momentum")
    shown, total = (runs.status[..., 1] == "diverged").sum(), (runs.status == "diverged").sum()
    assert 0 < shown < total
    assert f"8 of 16 runs, {shown} of the {total} that diverged; at batch size 16" in get_note(axes)
    assert axes.collections[1].get_array().count() == shown


def test_seeds_are_drawn_as_means_with_error_bars(drawn, lines):
    runs = jaxreg.sweep(EXAMPLE, [0.002, 0.01], 20, batch_size=4, seed=range(9), product=True)
    cost, rates = drawn(runs)
    means, errors = runs.cost.mean(axis=1), runs.cost.std(axis=1, ddof=1) / 3
    bars = np.array(rates.containers[0].lines[2][0].get_segments())[..., 1]
    np.testing.assert_allclose(bars, np.column_stack([means - errors, means + errors]))
    np.testing.assert_allclose(lines(cost)["α = 0.002: slow"].get_ydata(), runs.history.cost[0].mean(axis=0))
    assert len(cost.collections) == 2
    assert "mean of 9 seeds" in get_note(rates)


def test_one_rate_is_drawn_against_the_setting_that_varies(drawn):
    runs = jaxreg.sweep(EXAMPLE, 1, 20, optimizer=optax.adam, hyperparameters={"b1": [0.5, 0.7, 0.9]})
    cost, line = drawn(runs)
    assert line.get_xlabel() == "b1"
    assert cost.get_legend().get_texts()[0].get_text().startswith("α = 1, b1 = 0.5")
    with pytest.raises(jaxreg.InputError, match="several rates"):
        drawn(runs, "map")
