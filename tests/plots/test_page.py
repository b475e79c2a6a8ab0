"""The report, in a real browser."""

import re
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import jaxreg
from jaxreg.data.dataset import Origin
from jaxreg.plots.explorer import OUTCOMES
from jaxreg.plots.page_answer import advice
from jaxreg.regression.status import STATUS_NAMES

EXAMPLE = jaxreg.example()
LONG_NAME = "面积 " + "of the living area above the ground " * 3 + "(sq ft)"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]


@cache
def example_report():
    """Made on first use, so that collecting the tests starts no JAX back end."""
    return jaxreg.report(EXAMPLE)


@cache
def mixed_report():
    """Badly scaled, with a category and long Chinese names, so that its sweep needs billions of steps."""
    random = np.random.default_rng(0)
    area, rooms = random.uniform(800, 4500, 47).round(), random.integers(1, 6, 47)
    X = pl.DataFrame({LONG_NAME: 100 * area, "rooms": rooms, "pool": ["no", "yes"] * 23 + ["no"]})
    y = 90_000 + 140 * area - 9000 * rooms + random.normal(0, 30_000, 47)
    return jaxreg.report(jaxreg.Dataset(X, y, target="价格"))


def phone(width=360):
    return {"viewport": {"width": width, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    @cache
    def save(report):
        report.save(path := tmp_path_factory.mktemp("page") / "report.html")
        return path

    return save


@pytest.fixture
def visit(browser, saved):
    """Opens a report offline. The test fails if the page logs an error or asks for anything."""
    faults, pages = [], []

    def run(report, **options):
        path = saved(report)
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield run
    for page in pages:
        page.close()
    assert not faults


def readout(page):
    return [float(page.text_content(f"#{name}").replace("−", "-")) for name in ("w", "b", "cost")]


def centre(page, selector):
    page.locator("#land").scroll_into_view_if_needed()
    box = page.locator(selector).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_pointing_shows_a_line_and_its_cost(visit):
    page, (X, y) = visit(example_report()), EXAMPLE.sample(47)
    seen = []
    for position in {"x": 120, "y": 200}, {"x": 280, "y": 90}:
        page.hover("#land", position=position)
        w, b, cost = readout(page)
        assert cost == pytest.approx(np.mean((w * X[:, 0] + b - y) ** 2) / 2, rel=1e-4)
        box = page.locator("#land").bounding_box()
        pointer = box["x"] + position["x"], box["y"] + position["y"]
        assert centre(page, "#land .point") == pytest.approx(pointer, abs=4)
        seen.append((w, b, page.get_attribute("#rows .line", "d")))
    assert seen[0][0] < seen[1][0] and seen[0][1] < seen[1][1] and seen[0][2] != seen[1][2]

    page.mouse.move(*centre(page, "#land .star"))
    assert readout(page) == pytest.approx(
        [*example_report().optimum.theta[::-1], example_report().optimum.cost], rel=1e-5
    )
    assert page.get_attribute("#rows .line", "d") == page.get_attribute("#rows .best", "d")


def drawn_errors(page):
    """The lengths of the error strokes, in the target's units."""
    strokes = re.findall(r"M\S+ (\S+?)L\S+ ([-\d.]+)", page.get_attribute("#rows .errors", "d"))
    scale = page.evaluate("(rows.up.ends[1] - rows.up.ends[0]) / rowChart.height")
    return scale * np.diff(np.array(strokes, float)).ravel()


def equation(page):
    texts = page.locator(".equation b").all_text_contents()
    return [float(re.sub(r"[\s,]", "", text).replace("−", "-")) for text in texts]


def test_with_several_features_the_errors_drawn_make_the_cost_shown(visit):
    page = visit(mixed_report())
    page.fill("#step", "20")
    # The run is outside the slice, so nothing on the contours stands for it.
    assert not any(page.is_visible(part) for part in ("#land .point", "#land .path", "#w", "#b"))
    assert np.mean(drawn_errors(page) ** 2) / 2 == pytest.approx(readout(page)[2], rel=5e-3)
    x, y = centre(page, "#land .star")
    page.mouse.click(x, y - 12)
    assert page.inner_text("#place") == "Your point" and page.is_visible("#w")
    heights = np.array(page.evaluate("predictions(shown)"))
    assert np.mean((heights - mixed_report().data.sample(47)[1]) ** 2) / 2 == pytest.approx(
        readout(page)[2], rel=1e-4
    )
    assert "−" not in "".join(page.locator("#rows text").all_text_contents())
    assert "[pool=yes]" in page.inner_text(".equation")


def test_a_weighted_polynomial_is_a_curve_with_an_equation_that_predicts(visit):
    x = np.linspace(2000, 2020, 21)
    y, weights = (x - 2008) ** 2 + np.cos(x), x - 1999
    page = visit(jaxreg.report(jaxreg.Dataset(x, y, degree=2, sample_weight=weights), standardize=True))
    assert page.get_attribute("#rows .line", "d").count("L") > 50
    expected = np.polyval(np.polyfit(x - 2010, y, 2, w=weights**0.5), x - 2010)
    assert np.polyval(equation(page)[::-1], x) == pytest.approx(expected, abs=0.01)
    page.fill("#step", "20")
    errors = page.evaluate("predictions(shown)")[:21] - y
    assert np.average(errors**2, weights=weights) / 2 == pytest.approx(readout(page)[2], rel=1e-3)
    assert "weighted" in page.inner_text("#answer")


def test_the_equation_and_the_advice_come_first(visit):
    page = visit(mixed_report(), **phone())
    assert equation(page) == pytest.approx(mixed_report().optimum.theta, rel=1e-5)
    assert page.locator(".advice").bounding_box()["y"] < 740
    assert "Give --standardize to jaxreg report" in page.inner_text(".advice")
    assert [page.inner_text(part) for part in ("#status", "#marks")] == ["slow", "recommended"]
    assert page.inner_text("#place") == "The optimum"


def test_a_recommended_rate_that_was_not_swept_is_run(visit):
    report = jaxreg.report(EXAMPLE, [0.001, 0.5], start=[50, 50], momentum=0.3)
    page, rate = visit(report), report.sweep.recommended_rate
    assert rate not in report.sweep.learning_rates
    assert float(page.inner_text("#rate-value")) == pytest.approx(rate, rel=1e-5)
    assert f"--learning-rate {rate:.4g} --momentum 0.3" in page.inner_text(".advice")
    page.fill("#step", "3")
    run = jaxreg.fit(EXAMPLE, rate, 3, start=[50, 50], momentum=0.3)
    assert readout(page) == pytest.approx([*run.theta[::-1], run.cost], rel=1e-5)


def test_the_option_has_the_rate_that_the_advice_names():
    found = advice(jaxreg.sweep(EXAMPLE, [1e-4, 1e-3]))
    assert "A rate of 0.212 would take" in found.text and found.options == ["--learning-rate 0.212"]


def test_every_status_is_named_as_in_the_table(visit):
    assert set(OUTCOMES) == set(STATUS_NAMES)
    runs = jaxreg.sweep(EXAMPLE, [1e-4, 0.1, 5], 600, batch_size=8)
    page = visit(replace(example_report(), sweep=runs))
    assert "settled" in runs.status
    for position, status in enumerate(runs.status):
        page.fill("#rate", str(position))
        assert page.inner_text("#status") == status and "nan" not in page.inner_text("#outcome")


def test_a_clicked_point_stays_until_escape(visit):
    page = visit(example_report())
    opening = readout(page)
    page.hover("#land", position={"x": 120, "y": 60})
    page.mouse.move(0, 0)
    assert readout(page) == opening
    page.click("#land", position={"x": 120, "y": 60})
    clicked = readout(page)
    page.hover("#land", position={"x": 280, "y": 200})
    page.mouse.move(0, 0)
    assert readout(page) == clicked != opening
    page.keyboard.press("Escape")
    assert readout(page) == opening


def test_pointing_at_a_runs_ring_gives_its_cost(visit):
    page = visit(example_report())
    page.fill("#step", "1")
    step = readout(page)
    page.mouse.move(*centre(page, "#land .point"))
    assert readout(page) == step


def test_the_sliders_agree_with_their_labels_after_back(visit):
    page = visit(example_report())
    page.fill("#rate", "2")
    page.fill("#step", "5")
    page.goto("about:blank")
    page.go_back()
    rate = example_report().sweep.learning_rates[int(page.input_value("#rate"))]
    assert float(page.inner_text("#rate-value")) == pytest.approx(rate, rel=1e-5)
    assert page.inner_text("#step-value") == f"{page.evaluate('steps[step.value]'):,.0f}"


def test_the_page_follows_the_dark_theme(visit):
    page = visit(example_report())
    colours = """() => [["section", "backgroundColor"], ["#land .band", "fill"], ["svg .name", "fill"]]
        .map(([part, name]) => getComputedStyle(document.querySelector(part))[name])"""
    light = page.evaluate(colours)
    page.emulate_media(color_scheme="dark")
    dark = page.evaluate(colours)
    assert all(one != other for one, other in zip(light, dark, strict=True))
    background, text = (np.array(re.findall(r"\d+", dark[k]), int) for k in (0, 2))
    assert background.max() < 60 and text.min() > 200


def test_sliding_the_rate_changes_the_path_and_the_curve(visit):
    page, history, drawings = visit(example_report()), example_report().sweep.history, set()
    assert page.inner_text("#marks") == "recommended"
    page.fill("#step", "20")
    for run, status in (0, "slow"), (8, "converged"), (15, "diverged"):
        page.fill("#rate", str(run))
        assert page.inner_text("#status") == status
        assert readout(page) == pytest.approx(
            [*history.theta[run, 20, ::-1], history.cost[run, 20]], rel=1e-5
        )
        drawings |= {page.get_attribute(part, "d") for part in ("#land .path", "#curve .chosen")}
    assert len(drawings) == 6


def test_the_keyboard_does_everything(visit):
    page = visit(example_report())
    page.press("#rate", "End")
    assert page.inner_text("#cost") == "overflow" and "off the chart" in page.text_content("#rows")
    page.press("#to-optimum", "Enter")
    w, b, least = readout(page)
    page.press("#land", "Shift+ArrowRight")
    page.press("#land", "Shift+ArrowDown")
    assert (np.sign(np.subtract(readout(page), [w, b, least])) == [1, -1, 1]).all()
    for key in "ArrowUp", "Shift+ArrowUp", "Shift+ArrowLeft":  # the second stride stops short
        page.press("#land", key)
    assert page.inner_text("#place") == "The optimum"
    page.press("#land", "ArrowLeft")
    page.press("#land", "ArrowRight")
    assert readout(page) == [w, b, least]
    page.press("#play", "Enter")
    page.locator("#step-value").get_by_text("2", exact=True).wait_for()
    page.press("#play", "Enter")
    assert page.inner_text("#play") == "Play"


def test_a_finger_can_tap_the_star_and_scroll_over_the_contours(visit):
    page = visit(example_report(), **phone())
    page.locator("#land").evaluate("(chart) => chart.scrollIntoView({ block: 'center' })")
    x, y = centre(page, "#land .star")
    page.touchscreen.tap(x + 60, y)
    assert page.inner_text("#place") == "Your point"
    page.touchscreen.tap(x + 14, y + 14)
    assert page.inner_text("#place") == "The optimum"

    before, touch = page.evaluate("scrollY"), page.context.new_cdp_session(page)
    for kind, up in ("touchStart", 0), *(("touchMove", up) for up in range(20, 120, 20)):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x + 60, "y": y - up}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert page.evaluate("scrollY") > before + 40 and page.inner_text("#place") == "The optimum"


# Lists the words with a digit that are broken over lines or cut by a box, and any chart's text that is cut.
CUT_TEXT = """() => {
  const cut = [], walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, chart = node.parentElement.closest("figure > svg");
    const box = (chart ?? node.parentElement.closest(".tables, .readout, section"))?.getBoundingClientRect();
    for (const { 0: word, index } of node.data.matchAll(chart ? /.+/g : /\\d[\\d.,e+]*/g)) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      const parts = [...range.getClientRects()];
      const outside = ({ left, right }) => left < box.left - 1 || right > box.right + 1;
      if ((!chart && parts.length > 1) || parts.some(outside)) cut.push(word);
    }
  }
  return cut;
}"""


@pytest.mark.parametrize("width", [360, 390])
def test_everything_fits_whole_on_a_phone(visit, width):
    page = visit(mixed_report(), **phone(width))
    page.click("#parameters summary")
    assert re.search(r"\d{3}(,\d{3}){3}", page.inner_text("#sweep"))
    assert page.evaluate(CUT_TEXT) == []
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_the_browser_draws_names_and_shortens_long_ones(visit):
    page = visit(mixed_report())
    assert page.locator("img").count() == 0 and "\\u9762" not in page.inner_text("main")
    assert page.locator("#residuals .name").first.text_content() == "fitted 价格"
    name = page.locator("#land .name").first.text_content()
    assert name.startswith("w, the weight of 面积") and "…" in name
    assert page.locator("#land title").first.text_content().endswith(LONG_NAME)


def test_the_page_holds_the_tables_and_the_figures(visit):
    page = visit(example_report())
    titles = [table.title for table in example_report().tables()]
    assert page.locator("h4").all_inner_texts() == [titles[0], "Columns", *titles[1:]]
    _, mean, spread, _ = page.locator("#data tr").last.locator("td").all_inner_texts()
    y = EXAMPLE.sample(47)[1]
    assert [float(mean), float(spread)] == pytest.approx([y.mean(), y.std()], rel=1e-4)
    assert page.locator("#rates .run").count() == 18 and page.is_visible("#bowl .star")
    assert page.get_attribute("#residuals .dots", "d").count("M") == 47
    assert page.is_visible("#parabola .parabola")


def test_names_stay_text(visit):
    feature, target, file = "</script><i>面积 $data", "<!--<script>\"'&amp;", "</title><i>$style.csv"
    data = jaxreg.Dataset([1001, 1002, 1004], [2, 3, 7], features=[feature], target=target)
    data.origin = Origin(file)
    page = visit(jaxreg.report(data))
    assert page.locator("i").count() == 0 and page.locator("script").count() == 2
    assert page.inner_text("h1") == file and page.title().endswith(file)
    assert page.locator("#rows .name").all_text_contents() == [feature, target]
    assert feature in page.inner_text(".advice")


def test_awkward_reports_show_every_rate(visit, awkward_report):
    page = visit(awkward_report, **phone())
    assert page.evaluate(CUT_TEXT) == []
    for key in "Home", "ArrowRight", "End":
        page.press("#rate", key)
        assert page.get_attribute("#curve .chosen", "d").startswith("M")
    page.press("#land", "ArrowUp")
    assert np.isfinite(readout(page)).all()
    assert "NaN" not in page.inner_html("main") and page.locator("#land .star").is_visible()
