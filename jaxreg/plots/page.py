"""The report as one HTML file that works offline. The browser draws every chart and all of the text."""

import base64
import hashlib
import html
import json
from dataclasses import replace
from importlib import resources
from pathlib import Path
from string import Template

import numpy as np

from jaxreg.data.dataset import Dataset
from jaxreg.display import Table, escape_control_characters, format_count, to_jsonable
from jaxreg.plots.explorer import Explorer
from jaxreg.plots.page_answer import advice, equation_terms
from jaxreg.plots.page_rows import TITLES
from jaxreg.plots.ticks import brief
from jaxreg.regression.report import Report
from jaxreg.writing import PathLike, atomic_write

COLUMNS = 20  # features listed
EXAMPLES = 3  # rows
SCRIPTS = "page_chart.js", "page_figures.js", "page.js"


def write_page(report: Report, path: PathLike) -> None:
    """Writes `report` to `path`, which may not be the file that the data came from."""
    with atomic_write(path, [report.data.origin.path]) as file:
        file.write(_page(report).encode())


def _page(report: Report) -> str:
    explorer, script = Explorer(report), "\n".join(map(_asset, SCRIPTS))
    origin = report.data.origin
    # The page gets passed on, so it names the file and not the folders above it.
    name = origin.name if origin.path is None else Path(origin.name).name
    texts = _captions(report, explorer) | {
        "name": name,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    # With no "<" in it, no name can end the script element that holds the data.
    data = json.dumps(to_jsonable(explorer.to_dict()), allow_nan=False, separators=(",", ":"))
    return Template(_asset("page.html")).substitute(
        {key: _text(text) for key, text in texts.items()},
        style=_asset("page.css"),
        script=script,
        data=data.replace("<", "\\u003c"),
        equation=_equation(report),
        advice=_advice(report),
        headlines=_headlines(report),
        data_tables=_tables([replace(report.data.tables()[0], title=f"Data: {name}"), _columns(report.data)]),
        formula_tables=_tables(report.verification.tables()),
        sweep_tables=_tables(report.sweep.tables()),
        result_tables=_tables([report.make_comparison_table()]),
    )


def _captions(report: Report, explorer: Explorer) -> dict[str, str]:
    surface, data = explorer.grid.b is not None, report.data
    land = ["A deeper blue is a lower cost."] if surface else []
    land.append("The star is the optimum.")
    if explorer.is_slice:
        land.append("The other weights stay at the optimum here. A run moves them all, so it is not drawn.")
    curves = ["Grey curves are the other rates."]
    if report.sweep.standardized:
        curves.append("The steps are taken on standardised features.")
    notes = ["This is the weighted least-squares fit." if data.weighted else "This is the least-squares fit."]
    if data.categories:
        example = data.features[int(data.indicators.argmax())]
        notes.append(f"A term such as [{example}] is 1 in the rows where that holds, and otherwise 0.")
    if any(column.kind == "date" for column in data.inputs):
        notes.append("Dates count as days since 1970-01-01.")
    parabola = ["This is the cost through the origin, where b = 0."]
    if len(data.features) > 1:
        parabola.append("The other weights stay at their best values for b = 0.")
    return {
        "parabola_caption": " ".join(parabola),
        "equation_note": " ".join([*notes, *report.optimum.notes]),
        "rows_title": TITLES[explorer.rows.kind],
        "rows_caption": explorer.rows.caption(),
        "land_title": ("A slice of the cost" if explorer.is_slice else "The cost")
        + (" J(w, b)" if surface else " J(w)"),
        "land_caption": " ".join(land),
        "run_caption": " ".join(curves),
    }


def _equation(report: Report) -> str:
    data, parts = report.data, []
    indicators = {name for name, is_one in zip(data.features, data.indicators, strict=True) if is_one}
    for coefficient, name in equation_terms(report):
        shown = f"[{name}]" if name in indicators else name
        factor = f" \N{MULTIPLICATION SIGN} <var>{_text(shown)}</var>" if name else ""
        parts.append(f"<span><b>{coefficient}</b>{factor}</span>")
    return f"<var>{_text(data.target)}</var> = {' '.join(parts)}"


def _advice(report: Report) -> str:
    found = advice(report.sweep)
    if not found.command:
        return _text(found.text)
    options = " ".join(f"<code>{_text(option)}</code>" for option in found.options)
    keywords = ", ".join(f"<code>{name}={_text(value)}</code>" for name, value in found.keywords)
    action = f"Give {options} to <code>jaxreg {found.command}</code>, or {keywords} in Python."
    return f'{_text(found.text)} <span class="action">{action}</span>'


def _headlines(report: Report) -> str:
    sweep, checks = report.sweep, report.verification.checks
    facts = {
        "rows": format_count(report.data.rows),
        "R²": brief(report.optimum.r_squared, 3),
        "least cost": brief(report.optimum.cost, 6),
        "recommended rate": "none" if sweep.recommended_rate is None else brief(sweep.recommended_rate, 4),
        "formulas right": f"{sum(check.verdict == 'right' for check in checks)} of {len(checks)}",
    }
    return "".join(f"<div><dt>{label}</dt><dd>{_text(value)}</dd></div>" for label, value in facts.items())


def _columns(data: Dataset) -> Table:
    """Lists each column's scale, because scales that differ widely are what makes descent slow."""
    least_squares, names = data.least_squares(), (*data.features, data.target)
    examples = np.column_stack(data.sample(EXAMPLES))
    shown = [*range(min(len(data.features), COLUMNS)), len(data.features)]
    lines = [
        (
            names[j],
            brief(least_squares.means[j], 5),
            brief(least_squares.std[j], 5),
            "; ".join(brief(value, 10) for value in examples[:, j]),
        )
        for j in shown
    ]
    title = (
        "Columns" if len(shown) == len(names) else f"{len(shown)} of the {format_count(len(names), 'column')}"
    )
    mean = "weighted mean" if data.weighted else "mean"
    return Table(title, ("column", mean, "standard deviation", "for example"), lines)


def _tables(tables: list[Table]) -> str:
    return "".join(table.html() for table in tables)


def _text(text: str) -> str:
    return html.escape(escape_control_characters(text))


def _asset(name: str) -> str:
    return resources.files("jaxreg.plots").joinpath(name).read_text(encoding="utf-8")
