"""The core of the page and the SVG, in Firefox as well as Chromium."""
import pytest
from selenium.webdriver import Keys

from support.browser import Page, firefox
from support.faults import record_faults
from support.named_profile import profile
from support.timelines import branch

FLAME = ".flame canvas"
SOURCE, ASSEMBLY = ".table[aria-label=Source]", ".table[aria-label=Assembly]"
DEEP = [f"level_{depth}" for depth in range(120)]
STACKS = {"main;parse;[blocked]": 37, "main;parse;Lex": 23, "main;run": 40}


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def driver(request, tmp_path_factory):
    if request.param == "chromium":
        yield request.getfixturevalue("browser")
        return
    with firefox(tmp_path_factory.mktemp("firefox")) as started:
        yield started


@pytest.fixture
def page(driver):
    """In a window that is half of a usual screen."""
    page, size = Page(driver), driver.get_window_size()
    driver.set_window_size(960, 900)
    yield page
    driver.set_window_size(**size)
    assert page.errors() == []


@pytest.fixture(scope="module")
def pages(sonde, cc, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    record_faults(cc, folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        sonde("report", "-o", "faults.html")
        deep = profile("deep", {";".join(DEEP): 9, ";".join(DEEP[:60]) + ";aside": 1})
        sonde("report", "-i", deep, "-o", "deep.html")
        for name in ("small.html", "small.svg"):
            sonde("report", "-i", profile("small", STACKS), "-o", name)
        branches = [(0, "call", "main+1", "parse"), (400, "return", "parse+9", "main+6"),
                    (500, "call", "main+1", "run"), (1000, "return", "run+9", "main+6")]
        sonde("timeline", "-i", "-", "-o", "trace.html",
              input="".join(branch(10**9 + ns, *rest) for ns, *rest in branches))
    return folder


def test_code_can_be_read_and_its_panes_arranged(page, pages):
    page.open(pages / "faults.html", "view=source")
    page.wait(lambda: page.texts(f"{ASSEMBLY} [aria-selected=true]"))
    for pane in (SOURCE, ASSEMBLY):
        code, box = page.box(f"{pane} [aria-selected=true] > :last-child"), page.box(pane)
        assert box["right"] - code["left"] > 300
        assert box["top"] < code["top"] and code["bottom"] <= box["bottom"]
    assert not any(page.each(".panes .code", "e.scrollWidth > e.clientWidth"))

    height = page.box(SOURCE)["height"]
    page.drag_by(".panes .splitter", 0, 80)
    assert page.box(SOURCE)["height"] == pytest.approx(height + 80, abs=3)
    page.drag_by("main > .splitter", -300, 0)
    assert page.each(SOURCE, "e.scrollWidth > e.clientWidth") == [True]

    page.click(".code-bar button", "Assembly")
    page.press("b")
    page.wait(lambda: "pane-sidebar-hidden" in page.state())
    page.reload()
    page.wait(lambda: page.texts(f"{SOURCE} .rows .row"))
    assert page.box(SOURCE)["width"] == page.box("main")["width"]
    assert page.box(ASSEMBLY)["height"] == 0


def test_deep_rows_keep_their_names(page, pages):
    page.open(pages / "deep.html", "view=top-down")
    for key in (Keys.HOME, Keys.PAGE_DOWN, Keys.END):
        page.press(key)
        names = page.each(".rows .name",
                          "[e.getBoundingClientRect().right, e.scrollWidth - e.clientWidth]")
        assert len(names) > 15 and not any(cut for _, cut in names)
        assert max(right for right, _ in names) < page.box(".table")["right"]


def test_a_link_opens_at_its_zoomed_frame(page, pages):
    page.open(pages / "deep.html")
    page.press(*[Keys.DOWN] * 32, Keys.ENTER)
    page.reload()
    assert page.hover(FLAME, 0.5, 3 * 20 + 10)["name"] == page.text("aside h2") == DEEP[30]


def test_back_undoes_a_search_and_leaves_the_theme(page, pages):
    page.open(pages / "small.html", "theme=light")
    page.press("4", "/", "parse", Keys.ENTER, "t")
    assert page.cells("aside .item") == [["60.00%", "", "parse"]]
    page.back(lambda: page.text("nav > .found") == "")
    assert page.text("[role=tab][aria-selected=true]") == "Functions"
    page.back(lambda: page.texts(FLAME))
    assert page.each("html", "e.dataset.theme") == ["dark"]


def test_a_timeline_keeps_its_keys_and_back_undoes_its_zoom(page, pages):
    page.open(pages / "trace.html")
    page.press("www", "d")
    assert page.texts(".chip")
    page.back(lambda: page.texts(".status > *") == ["1.00 µs"])

    page.press(Keys.DOWN, Keys.DOWN)
    page.click("aside button", "Zoom to it")
    page.press(Keys.RIGHT)
    assert page.text("aside h2") == "run"


def test_a_right_click_transforms(page, pages):
    page.open(pages / "small.html")
    page.point(FLAME, 0.3, 3 * 20 + 10).context_click().perform()
    page.click(".menu button", "Focus")
    facts = page.hover(FLAME, 0.99, 2 * 20 + 10)
    assert facts["name"] == "Lex" and facts["Total"].startswith("38.33%")
    assert page.text(".transforms .more").endswith("60.00% of all")


def test_the_svg_and_the_page_search_alike(page, pages):
    shares = {"[blocked]": "37.00%", "lex": "23.00%", "/^(run|Lex)$/": "63.00%", "/lex/": None,
              "r.n": None, "/(/": "Bad expression /(/: unterminated"}
    page.open(pages / "small.html")
    for query, share in shares.items():
        page.press("/", query, Keys.ENTER)
        assert (share or "No match") in page.text("nav > .found")
    page.driver.get((pages / "small.svg").as_uri())
    for query, share in shares.items():
        page.answer_prompt("#search", query)
        page.wait(lambda: (share or " 0.00%") in page.text("#matches"))
