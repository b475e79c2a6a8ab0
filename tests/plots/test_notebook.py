"""Results as tables in Jupyter."""

from xml.etree import ElementTree

import pytest

import jaxreg

NAME = "<b>size</b> & $x$"


@pytest.mark.parametrize(
    "make", [lambda data: data, jaxreg.solve, jaxreg.fit, jaxreg.cost_grid, jaxreg.report]
)
def test_results_are_tables_with_names_as_text(make):
    result = make(jaxreg.Dataset([1, 2, 4], [2, 3, 7], features=[NAME]))
    page = ElementTree.fromstring(f"<page>{result._repr_html_()}</page>")
    assert NAME in [cell.text for cell in page.iter("td")] and page.find(".//b") is None
    assert all("mathjax_ignore" in part.get("class") for part in page)


def test_a_sweep_has_a_row_for_each_run():
    sweep = jaxreg.sweep(jaxreg.Dataset([1, 2], [300, 500]), [0.01, 0.5, 0.8])
    rows = ElementTree.fromstring(sweep._repr_html_()).find("table/tbody")
    expected = [["0.01", "slow"], ["0.5", "converged (best)"], ["0.8", "diverged"]]
    assert [[cell.text for cell in row[:2]] for row in rows] == expected
