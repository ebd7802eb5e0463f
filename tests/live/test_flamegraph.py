"""The flame graph, in a real browser."""
import os
import random
import re
from xml.etree import ElementTree

import pytest

from harness import need
from saved import FIRST_VERSION, HOSTILE, export, foreign_pprof, write

SVG = "{http://www.w3.org/2000/svg}"
STACKS = """\
main;load (app.py);parse;parse 20
main;load (app.py);read 5
main;solve;parse 15
main;solve;relax 60
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    for flag in ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
                 "--disable-component-update", "--disable-sync", "--window-size=1000,700",
                 f"--user-data-dir={tmp_path_factory.mktemp('chromium')}", *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    with webdriver.Chrome(service=webdriver.chrome.service.Service(need("chromedriver")), options=options) as driver:
        yield driver


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        browser.get(path.as_uri())

    def __getitem__(self, identifier):
        return self.browser.find_element("css selector", f"#{identifier}")

    def widths(self):
        """Of each visible box, in percent, by label."""
        return sorted(map(tuple, self.browser.execute_script("""
            const width = element => element.getBoundingClientRect().width;
            const groups = Array.from(document.querySelectorAll("#frames g"));
            return groups.filter(width).map(group => [
                group.textContent, Math.round(100 * width(group.firstChild) / width(groups[0].firstChild))]);""")))

    def box(self, label):
        groups = self.browser.find_elements("css selector", "#frames g")
        return next(group for group in groups if group.text.startswith(label)).find_element("css selector", "rect")

    def actions(self):
        return pytest.importorskip("selenium.webdriver").ActionChains(self.browser, duration=0)

    def tooltip(self, box):
        self.actions().move_to_element(box).perform()
        return self["tooltip"].text.splitlines()

    def colour(self, label):
        return tuple(map(int, re.findall(r"\d+", self.box(label).value_of_css_property("fill"))))

    def errors(self):
        return [entry["message"] for entry in self.browser.get_log("browser")]


@pytest.fixture
def page(browser, tmp_path):
    page = Page(browser, export(write(tmp_path / "p", STACKS), tmp_path / "p.svg"))
    yield page
    assert page.errors() == []


@pytest.mark.unsanitized
class TestInBrowser:
    def test_zoom(self, page):
        whole = [("all", 100), ("load (app.py)", 25), ("main", 100), ("parse", 15), ("parse", 20), ("parse", 20),
                 ("read", 5), ("relax", 60), ("solve", 75)]
        assert page.widths() == whole
        page.box("solve").click()
        assert page.widths() == [("all", 100), ("main", 100), ("parse", 20), ("relax", 80), ("solve", 100)]
        page["reset"].click()
        assert page.widths() == whole

    @pytest.mark.parametrize("pattern, share", [("parse", 35), ("^re", 65), ("load (app", 25), ("Parse", 0)])
    def test_search_counts_nested_matches_once(self, page, pattern, share):
        plain = page.colour("parse")
        page.actions().send_keys("/" + pattern).perform()
        assert page["matched"].text == f"{share}.00% matched"
        assert (page.colour("parse") != plain) == (pattern == "parse")
        page.actions().send_keys("\ue00c").perform()  # Escape
        assert (page["matched"].text, page.colour("parse")) == ("", plain)

    def test_the_search_box_takes_a_click(self, page):
        page.actions().click(page["search"]).send_keys("relax|a/b").perform()
        assert page["matched"].text == "60.00% matched"

    def test_tooltip_and_legend(self, page):
        assert page.tooltip(page.box("load")) == [
            "load (app.py)", "25.00% total, 0.00% self; 25 samples", "Python: app.py"]
        assert page["legend"].text.splitlines() == ["C, native", "Python"]
        assert page.colour("solve") == page.colour("main") != page.colour("load")

    def test_colours_by_state(self, browser, tmp_path):
        page = Page(browser, export(FIRST_VERSION, tmp_path / "p.svg"))
        assert "paler: more of it is waiting" in page["legend"].text
        assert sum(page.colour("clock_nanosleep")) > sum(page.colour("cext_burn"))
        assert "100.0% waiting" in page.tooltip(page.box("clock_nanosleep"))
        page["colours"].click()
        assert page["state-legend"].text.splitlines() == ["running", "waiting"]
        swatches = page["state-legend"].find_elements("css selector", "rect")
        assert [page.box(label).get_attribute("fill") for label in ("cext_burn", "clock_nanosleep")] == [
            swatch.get_attribute("fill") for swatch in swatches]

    def test_diff(self, browser, tmp_path):
        before = write(tmp_path / "before", "grew 200\nsteady 400\nvanished 400\n")
        after = write(tmp_path / "after", "grew 1180\nsteady 820\n")
        page = Page(browser, export(after, tmp_path / "p.svg", f"--diff={before}"))
        assert [label for label, _ in page.widths()] == ["+39.0 grew", "-40.0 vanished", "all", "~+1.0 steady"]
        (red, _, blue), (less_red, _, more_blue) = page.colour("+39"), page.colour("-40")
        assert red > blue and less_red < more_blue
        assert page.tooltip(page.box("~"))[1] == "40.00% before, 41.00% after: +1.00 points, within sampling noise"
        assert "~ within sampling noise" in page["legend"].text

    def test_names_stay_text(self, browser, tmp_path):
        page = Page(browser, export(write(tmp_path / "p", foreign_pprof(HOSTILE)), tmp_path / "p.svg"))
        boxes = browser.find_elements("css selector", "#frames rect")[1:]
        assert {page.tooltip(box)[0] for box in boxes} == set(HOSTILE.values())
        assert browser.execute_script("return [window.hacked, document.querySelectorAll('script').length]") == [None, 1]
        assert page.errors() == []


def test_it_needs_no_script_and_nothing_outside(tmp_path):
    path = export(write(tmp_path / "p", STACKS), tmp_path / "p.svg")
    assert "relax" in [text.text for text in ElementTree.parse(path).iter(f"{SVG}text")]
    assert not re.search(r"href|src=|url\(|@import|://(?!www.w3.org/(2000/svg|1999/xhtml)\")", path.read_text())


def test_a_huge_profile_gives_a_bounded_picture(tmp_path):
    choices = random.Random(1).choices
    lines = [";".join(choices("abcdef", k=20)) + " 1\n" for _ in range(20_000)]
    path = export(write(tmp_path / "p", "".join(lines)), tmp_path / "p.svg")
    assert 1000 < len(ElementTree.parse(path).find(".//*[@id='frames']")) <= 10_000
    assert re.search(r"Frames under [\d.]+% are left out", path.read_text())
