"""The page, in a real Chromium."""

import runpy
import subprocess
import sys

import pytest
import view_traces as traces
from paths import ROOT
from playwright.sync_api import expect, sync_playwright

from gov.viewer import load_trace, to_html

SCRIPT = ROOT / "scripts" / "screenshot.py"
screenshot = runpy.run_path(str(SCRIPT))
pytestmark = pytest.mark.skipif(not screenshot["find_chromium"](), reason="no Chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield screenshot["launch"](playwright)


@pytest.fixture(scope="module")
def tab(browser):
    page = browser.new_page()
    page.clock.install()
    return page


@pytest.fixture
def show(tab, tmp_path):
    """Opens a trace. Every test also checks that the page asks for nothing and logs no error."""
    file, requests, errors = tmp_path / "page.html", [], []
    listeners = {
        "request": lambda request: requests.append(request.url),
        "console": lambda message: errors.append(message.text),
        "pageerror": lambda error: errors.append(error.message),
    }

    def open_page(trace, width=1280):
        file.write_text(to_html(trace), "utf-8")
        tab.set_viewport_size({"width": width, "height": 900})
        tab.goto(file.as_uri())
        return tab

    open_page.errors = errors
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert (set(requests), errors) == ({file.as_uri()}, [])


def steps(page):
    return page.locator(".row:not([hidden]) .words bdi").all_text_contents()


def selected(page):
    return page.locator("[aria-selected] .words bdi").text_content()


ALL = ["root", "apples", "red (ripe)", "a few apples", "pears", "green", "plums"]


@pytest.mark.parametrize(
    "text",
    [
        "</script><img src=x.png onerror=window.ran=1>",
        "\"'></title></style><!--<script> {{ 7 * 7 }} &lt;",
    ],
)
def test_model_text_stays_text(show, text):
    page = show(traces.saying(text))
    assert steps(page) == [text] * 4
    for where in ("h1", ".reply", ".verdict strong", ".votes bdi", ".token", "#inspector .lead"):
        assert page.text_content(where) == text
    page.fill("#search", text[:12])
    for row in page.locator(".row").all():
        row.click()
        assert text in page.text_content("#inspector")
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.evaluate("window.ran") is None


def test_the_policy_would_stop_markup_that_got_in(show):
    page = show(traces.small())
    assert page.evaluate("() => { try { document.body.innerHTML = 'x' } catch { return true } }")
    blocked = """() => new Promise(done => {
        addEventListener('securitypolicyviolation', event => {
            if (event.effectiveDirective == 'style-src-elem') done(true)
        })
        document.head.append(Object.assign(document.createElement('style'), {textContent: 'a{}'}))
    })"""
    assert page.evaluate(blocked)
    show.errors.clear()


def test_the_page_shows_the_run(show):
    page = show(traces.small())
    assert steps(page) == ALL
    assert page.locator(".row.won .words bdi").all_text_contents() == ALL[:3]
    assert page.locator(".figure.low").all_text_contents() == ["0.10", "0.20"]
    assert page.locator(".votes b").all_text_contents() == ["61%", "20%"]
    assert "1,234" in page.text_content("#cost")
    shade = "tokens => tokens.map(token => getComputedStyle(token).backgroundColor)"
    sure, unsure = page.locator(".token").evaluate_all(shade)
    assert sure.endswith("/ 0)")
    assert not unsure.endswith("/ 0)")
    page.click(".group >> text=merged")
    assert page.locator(".candidates .quiet").all_text_contents() == [
        "repeats a sibling · #1 · cosine 0.91",
        "repeats a sibling · #1 · cosine 0.83",
    ]
    page.click(".group >> text=dropped")
    assert "below the value floor" in page.text_content("#inspector")


def test_the_keyboard_reaches_everything(show):
    page = show(traces.small())
    reached = []
    for _ in range(9):
        page.keyboard.press("Tab")
        reached.append(page.evaluate("document.activeElement.id"))
    assert " ".join(reached) == "theme search expand collapse winning play time tree inspector"
    page.keyboard.press("Shift+Tab")
    for key, step, rows in [
        ("ArrowDown", "apples", 7),
        ("ArrowLeft", "apples", 5),
        ("ArrowDown", "pears", 5),
        ("Enter", "pears", 3),
        ("ArrowRight", "pears", 5),
        ("ArrowRight", "green", 5),
        ("End", "plums", 5),
        ("ArrowLeft", "pears", 5),
        ("Home", "root", 5),
        ("ArrowUp", "root", 5),
    ]:
        page.keyboard.press(key)
        assert (selected(page), len(steps(page))) == (step, rows)
    page.keyboard.type("/apples")
    assert (selected(page), page.text_content("#found")) == ("apples", "2 found")
    page.keyboard.press("Enter")
    assert selected(page) == "some apples"
    page.keyboard.press("Escape")
    assert (steps(page), page.evaluate("document.activeElement.id")) == (ALL, "tree")


def test_search_finds_steps_plans_and_candidates_also_in_collapsed_branches(show):
    page = show(traces.small())
    for words, found in [
        ("(RIPE", ["root", "apples", "red (ripe)"]),
        ("then quinces", ["root", "pears", "green"]),
        ("plum", ["root", "pears", "plums"]),
        (".*", []),
    ]:
        page.click("#collapse")
        page.fill("#search", words)
        assert steps(page) == found
        assert page.locator(".row:not([hidden]) mark").count() == bool(found)


def test_branches_collapse(show):
    page = show(traces.small())
    page.click("#collapse")
    assert steps(page) == ["root", "apples", "pears"]
    page.click(".row:has-text('pears') .knob")
    assert steps(page) == ["root", "apples", "pears", "green", "plums"]
    page.click("#winning")
    assert (steps(page), selected(page)) == (ALL[:5], "red (ripe)")
    page.click("#expand")
    assert steps(page) == ALL


def test_the_replay_follows_the_order_of_growth(show):
    page = show(traces.small())
    grown = []
    for time in range(8):
        page.fill("#time", str(time))
        grown.append((selected(page), len(steps(page))))
    order = ["root", "apples", "pears", "some apples", "red (ripe)", "green", "plums"]
    assert grown == [*zip(order, range(1, 8), strict=True), ("a few apples", 7)]
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Pause")
    page.clock.run_for(5000)
    assert (steps(page), page.text_content("#play")) == (ALL, "Replay")


def test_the_theme_follows_the_system_and_the_button(show, tab):
    def brightness():
        colour = tab.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    tab.emulate_media(color_scheme="dark")
    show(traces.small())
    dark = brightness()
    tab.click("#theme")
    assert dark < 50 < 200 < brightness()


def test_every_task_opens_and_fits_a_phone(show):
    for trace in (
        load_trace(traces.SAVED),
        traces.custom(),
        traces.failed(),
        traces.saying("W" * 999),
    ):
        page = show(trace, width=360)
        assert page.locator(".node").count() == len(trace.nodes)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_part_shows_its_result_and_what_it_needed(show):
    page = show(traces.decomposed())
    page.click(".row:has-text('Pack')")
    assert page.locator("[aria-selected] .note").all_text_contents() == ["needs #1", "→ Bread"]
    page.click("#inspector .jump")
    assert selected(page) == "Choose a place"


@pytest.mark.parametrize("breadth", [3, 1])
def test_2000_nodes(show, breadth):
    page = show(traces.large(2000, breadth))
    assert page.locator(".node:not([hidden])").count() == 2000
    page.press("#tree", "End")
    page.locator("#tree").scroll_into_view_if_needed()
    expect(page.locator(".row").last).to_be_in_viewport()
    page.fill("#search", "step 1999 ")
    assert selected(page).startswith("Step 1999 ")
    assert len(steps(page)) == {3: 8, 1: 2000}[breadth]
    page.press("#search", "Escape")
    expect(page.locator("[aria-selected]")).to_be_in_viewport()


def test_the_screenshot_script_writes_a_picture(tmp_path):
    subprocess.run([sys.executable, SCRIPT, traces.SAVED, tmp_path / "a.png"], check=True)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
