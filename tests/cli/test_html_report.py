"""The page of `sonde report` in Chromium, against known counts and the JSON report."""
import re
import shutil
from datetime import datetime
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from support.faults import HOSTILE_COMM, read_folded, record_faults
from support.named_profile import profile
from support.perfdata import CONTEXT_USER, Recording

FLAME = ".flame canvas"
LEVEL_PX = 20
SECOND = 10**9
CLOCK_DATA = 29
MARKUP = "</script><img src=x onerror=alert(1)><!--"


@pytest.fixture(scope="module")
def faults(sonde, cc, tmp_path_factory):
    """A folder with perf.data and its page."""
    folder = record_faults(cc, tmp_path_factory.mktemp("faults")).parent
    sonde("report", "-o", "all.html", cwd=folder)
    sonde("report", "-S", "touch", "-o", "touch.html", cwd=folder)
    return folder


def level(depth):
    return depth * LEVEL_PX + LEVEL_PX // 2


def column(page, heading):
    return {row["Function"]: row[heading] for row in page.rows()}


def listed(page, title):
    return {name: figure for figure, _, name in page.cells(f"aside [aria-label='{title}'] .item")}


def test_the_table_agrees_with_the_json_report(sonde, page, faults):
    report = sonde.json("report", "--children", "--sort", "dso,sym", cwd=faults)
    event, = report["events"]
    expected = {(row["sym"], row["dso"]): row for row in event["rows"]}
    page.open(faults / "all.html", "view=functions")
    assert page.find("main .table").get_attribute("aria-rowcount") == str(len(expected))

    seen = set()
    for _ in range(len(expected) // 10 + 1):
        for total, events, _, _, samples, name, library in page.cells("main .rows .row"):
            row = expected[name, library]
            assert (int(samples or 0), int(events)) == (row["samples"], row["children_period"])
            share = 100 * row["children_period"] / event["period"]
            assert float(total[:-1]) == pytest.approx(share, abs=0.006)
            seen.add((name, library))
        page.press(Keys.PAGE_DOWN)
    assert seen == set(expected)
    assert page.texts(".figure")[:2] == [f"{report['quality']['samples']} samples", "0 lost"]


def test_sorting_callers_and_callees(page, faults):
    page.open(faults / "touch.html", "view=functions")
    assert page.rows()[0]["Function"] == "touch"
    page.click(".head button", "Function")
    names = list(column(page, "Total"))
    assert names.index("descend") < names.index("first") < names.index("worker")
    page.click(".head button", "Function")
    assert list(column(page, "Total")) == names[::-1]

    page.click("main .rows .row", "touch")
    assert listed(page, "Callers") == {"first": "50.00%", "descend": "33.33%", "worker": "16.67%"}
    # A stack counts once, however often it recurs.
    page.click("aside .item", "descend")
    assert listed(page, "Callers") == {"main": "33.33%", "descend": "33.33%"}
    assert listed(page, "Callees") == {"touch": "33.33%", "descend": "33.33%"}


def test_the_flame_graph_zooms_and_inverts(page, faults):
    page.open(faults / "touch.html")
    assert page.hover(FLAME, 0.9, level(1))["name"] == "helper"
    page.press("i")
    assert page.hover(FLAME, 0.9, level(1))["Self"] == "100.00% · 600 events · 600 samples"
    names = [page.hover(FLAME, x, level(2))["name"] for x in (0.48, 0.52, 0.81, 0.85)]
    assert names == ["first", "descend", "descend", "worker"]

    page.point(FLAME, 0.6, level(2)).click().perform()
    page.reload()
    assert [page.hover(FLAME, x, level(2))["name"] for x in (0.01, 0.99)] == ["descend"] * 2
    assert page.hover(FLAME, 0.5, level(5))["Total"] == "33.33% · 200 events · 200 samples"
    page.driver.back()
    assert page.hover(FLAME, 0.01, level(2))["name"] == "first"

    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.RIGHT, Keys.ENTER)
    assert page.hover(FLAME, 0.02, level(2))["name"] == "worker"
    page.press(Keys.ESCAPE)
    assert page.hover(FLAME, 0.01, level(2))["name"] == "first"


def test_a_search_reaches_every_view(page, faults):
    page.open(faults / "touch.html", "inverted=1")
    places = [(0.4, level(2)), (0.8, level(2))]
    first, descend = (page.pixel(FLAME, *place) for place in places)
    page.press("/", "DESC")
    assert page.text("nav > .found") == "1 function, 33.33%"
    assert page.pixel(FLAME, *places[0]) != first and page.pixel(FLAME, *places[1]) == descend

    page.press(Keys.ENTER, "2")
    totals = column(page, "Total")
    assert "first" not in totals and set(totals.values()) == {"33.33%"}
    page.press("4", "/", "/^(first|worker)$/")
    assert column(page, "Total") == {"first": "50.00%", "worker": "16.67%"}
    page.press(Keys.ESCAPE, "/", "/(/")
    assert page.text("nav > .found") == "Bad expression /(/: unterminated group"


def test_trees_unfold_by_keyboard(page, faults):
    page.open(faults / "touch.html", "view=bottom-up")
    assert column(page, "Total") == {"touch": "100.00%"}
    page.press(Keys.DOWN, Keys.RIGHT, Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert [(row["Function"], row["Total"]) for row in page.rows()] == [
        ("touch", "100.00%"), ("first", "50.00%"), ("descend", "33.33%"), ("descend", "33.33%"),
        ("worker", "16.67%"),
    ]
    page.press("2")
    assert "descend" in page.text(".row[aria-selected='true']")


@pytest.fixture
def phases(sonde):
    """Thread 10 is at 0x1000 for five seconds and then at 0x2000, while 11 is at 0x3000."""
    recording = Recording().event().event(config=2)
    noon_ns = int(datetime(2024, 5, 6, 12).timestamp()) * SECOND
    recording.features[CLOCK_DATA] = recording.pack("IIQQ", 1, 1, noon_ns, 100 * SECOND)
    recording.comm(10, "main")
    recording.comm(10, "other", tid=11)
    recording.mmap(10, 0, 0x10000, "/no/app")
    # Each thread's samples come in a run of their own, as those of two CPUs do.
    for tid, start in ((10, 100 * SECOND), (11, 100 * SECOND + 1000)):
        for step in range(100):
            ip = 0x3000 if tid == 11 else 0x1000 if step < 50 else 0x2000
            recording.sample(10, ip, start + step * SECOND // 10, tid=tid, chain=(CONTEXT_USER, ip),
                             period=SECOND // (10 if tid == 10 else 40))
    recording.sample(10, 0x4000, 103 * SECOND, period=7, event=1)
    recording.lost(50, 104 * SECOND)
    recording.save()
    sonde("report", "-o", "phases.html")
    return "phases.html"


def test_a_range_and_a_thread_filter_the_rest(sonde, page, phases):
    page.open(phases, "view=functions")
    assert column(page, "Self") == {"app+0x1000": "40.00%", "app+0x2000": "40.00%",
                                    "app+0x3000": "20.00%"}
    assert page.hover(".plot", 0.51, 40)["name"].startswith("5.0")
    assert "12:00:05.0" in page.text(".tooltip")

    page.drag(".plot", 0.3, 0.6, 40)
    page.wait(lambda: int(page.state()["range"].split("-")[1]) > 5_900_000)
    start, end = (int(us) / 1e6 for us in page.state()["range"].split("-"))
    rows = sonde.json("report", "--time", f"+{start},+{end}")["events"][0]["rows"]
    assert column(page, "Samples") == {row["sym"]: str(row["samples"]) for row in rows}
    assert column(page, "Samples") == {"app+0x1000": "20", "app+0x2000": "10", "app+0x3000": "30"}

    page.click(".thread", "main")
    page.reload()
    assert column(page, "Self") == {"app+0x1000": "66.67%", "app+0x2000": "33.33%"}
    assert page.texts(".status > *")[0] == "30 of 200 samples · 3.00 s"
    page.click(".chip", "12:00:02")
    assert column(page, "Samples") == {"app+0x1000": "50", "app+0x2000": "50"}


def test_a_thread_shows_its_process_and_its_track_can_be_clicked(page, phases):
    page.open(phases, "view=functions")
    assert page.cells(".labels button") == [["main", "10"], ["main", "10", "80.00%"],
                                            ["main", "10"], ["other", "11", "20.00%"]]
    page.point(".plot canvas:not(.axis)", 0.5, 36).click().perform()
    assert column(page, "Self") == {"app+0x3000": "100.00%"}
    page.click(".process")
    assert page.state()["threads"] == "10.11"


def test_time_of_no_known_thread_has_no_id_and_can_be_chosen(sonde, page):
    recording = Recording().event()
    for pid, name in (10, "main"), (-1, "[any thread]"):
        recording.comm(pid, name)
        recording.sample(pid, 0x1000, 1, period=abs(pid) * 10)
    sonde("report", "-i", recording.save(), "-o", "page.html")
    page.open("page.html", "view=functions")
    assert page.texts(".thread .name") == ["main", "[any thread]"]
    assert page.texts(".labels .tid") == ["10", "10", "", ""]
    page.click(".thread", "[any thread]")
    assert page.texts(".status > *")[0].startswith("1 of 2 samples")


def test_events_weights_trust_and_themes(page, phases):
    page.open(phases, "view=functions")
    assert "50 lost (19.92%)" in page.texts(".figure.warn")
    assert "were lost" in page.text(".warnings summary")
    page.click("[name=weight] option", "samples")
    assert column(page, "Self")["app+0x3000"] == "50.00%"
    page.click("[name=event] option", "page-faults")
    assert column(page, "Events") == {"app+0x4000": "7"}

    page.click("[role=tab]", "Flame")
    light = sum(page.pixel(FLAME, 0.5, level(1)))
    page.press("t")
    page.wait(lambda: page.state().get("theme") == "dark")
    assert sum(page.pixel(FLAME, 0.5, level(1))) < 0.6 * light


def test_a_line_of_folded_stacks_counts_as_all_its_samples(sonde, page):
    sonde("report", "-i", "-", "--weight", "samples", "-o", "a.html", input="m;a 30\nm;b 10\n")
    page.open("a.html", "view=functions")
    assert (column(page, "Self")["a"], column(page, "Samples")["a"]) == ("75.00%", "30")


def test_waiting_has_colours_of_its_own(sonde, page, cc):
    program = cc("known_waits.c", "-O2", "-pthread")
    sonde("record", "--off-cpu", "-e", "cpu-clock:u", "--", program, 100)
    sonde("report", "-o", "waits.html", "--comms", "known_waits")
    page.open("waits.html", "view=functions")
    assert "wall clock" in page.texts(".figure")

    def colour(selector, text):
        return page.within(selector, text, ".swatch").value_of_css_property("background-color")

    legend = {label: colour(".legend span", label) for label in page.texts(".legend span")}
    assert len(set(legend.values())) == len(legend) and "User" in legend
    assert colour("main .rows .row", "[blocked]") == legend["Blocked"]

    folded = read_folded(sonde("report", "--format", "folded", "--comms", "known_waits").stdout)
    blocked = sum(time for stack, time in folded.items() if stack[-1].startswith("[blocked"))
    page.press("1")
    share = page.hover(FLAME, 0.5, level(1))["Blocked"].split("%")[0]
    assert float(share) == pytest.approx(100 * blocked / sum(folded.values()), abs=0.006)
    running = sum(time for stack, time in folded.items()
                  if not stack[-1].startswith(("[blocked", "[preempted")))
    share = page.hover(FLAME, 0.5, level(1))["Running"].split("%")[0]
    assert float(share) == pytest.approx(100 * running / sum(folded.values()), abs=0.006)
    states = page.texts(".status .state")
    svg = sonde("report", "--format", "svg", "--comms", "known_waits").stdout
    for text in (states[0], svg):
        figure, unit = re.search(r"Running ([\d.]+) (m?s)", text).groups()
        assert float(figure) == pytest.approx(running / (SECOND if unit == "s" else 1e6), abs=0.06)
    stripe = page.pixel(FLAME, 0.01, 2 * LEVEL_PX - 2)
    assert stripe != page.pixel(FLAME, 0.99, 2 * LEVEL_PX - 2) and stripe[2] > stripe[0] > stripe[1]

    page.press("4")
    page.click("main .rows .row", "[blocked]")
    page.press("s")
    page.wait(lambda: "off the CPU" in page.text("main .empty"))
    page.click("aside button", "Merge")
    assert page.texts(".status .state") == states


def test_names_stay_text_and_long_ones_are_shortened(sonde, page, cc, tmp_path):
    name = f"app::table<std::pair<{'long, ' * 30}char> >::find"
    record_faults(cc, tmp_path, rename=name.encode(), thread_name=HOSTILE_COMM)
    sonde("report", "-o", "long.html")
    page.open("long.html", "view=functions")
    assert page.rows()[0]["Function"] == "app::table<…>::find"
    assert page.find("main .rows .name").get_attribute("title") == name
    assert '=a; "b"<i>\\x0a\\x1b[m\\xe6' in page.texts(".labels .name")

    recording = record_faults(cc, tmp_path, rename=MARKUP.replace("=", " ").encode())
    sonde("report", "-i", shutil.copy(recording, "<img src=x>.data"), "-o", "markup.html")
    assert "<img" not in Path("markup.html").read_text()
    page.open("markup.html", "view=functions&search=" + MARKUP[:13])
    page.click("main .rows .row")
    assert page.text("aside h2") == MARKUP.replace("=", " ")
    assert page.text("h1") == "<img src=x>.data" and not page.texts("img")


@pytest.mark.parametrize("state", [
    "view=nothing&zoom=9999.x&function=1e9&range=7-3&threads=a&event=-1",
    "view=source&code=77777&instruction=77777", "view=functions&sort=constructor&range=-",
])
def test_a_mangled_url_still_opens(page, faults, state):
    assert page.open(faults / "touch.html", state).texts("main")


def test_the_svg_says_what_its_search_cannot_see(sonde, page):
    stacks = {"a;leaf": 60, "b;leaf": 3, "b": 35, "a;tiny": 2}
    sonde("report", "-i", profile("small", stacks), "--percent-limit", "5", "-o", "small.svg")
    page.driver.get(Path("small.svg").resolve().as_uri())
    page.answer_prompt("#search", "leaf")
    assert page.text("#matches").startswith("Matches: 60.00%, and up to 5.00% more")


def test_no_samples_and_half_a_file(sonde, page, faults):
    sonde("report", "-i", Recording().event().save(), "-o", "empty.html")
    page.open("empty.html")
    page.press("2", "3", "5", "4")
    assert page.texts(".figure")[0] == "0 samples" and page.texts("main .empty")

    whole = (faults / "all.html").read_text()
    Path("half.html").write_text(whole[:whole.index('<script data-name="code"')])
    assert "the file is incomplete" in page.open("half.html").text(".empty")
    assert len(page.errors()) == 1


def test_the_page_is_the_same_for_any_jobs(sonde, sonde_tsan, faults):
    pages = [tool("report", "--format", "html", "--jobs", jobs, cwd=faults).stdout
             for tool, jobs in ((sonde, 1), (sonde_tsan, 4))]
    assert pages[0] == pages[1] and not re.search(r"https?://|\bsrc=", pages[0])


@pytest.mark.parametrize("command", ["report", "annotate", "timeline"])
def test_open_hands_the_page_to_a_browser(sonde, faults, monkeypatch, tmp_path, command):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("BROWSER", "head -n 1 -v")
    shown = sonde(command, "-i", faults / "perf.data", "--open").stdout
    temporary, = tmp_path.glob("sonde-*.html")
    assert shown == f"==> {temporary} <==\n<!doctype html>\n"
    temporary.unlink()
    assert "missing.data" in sonde(command, "-i", "missing.data", "--open", status=1).stderr
    assert not list(tmp_path.iterdir())


def test_open_passes_a_name_as_it_is_and_says_if_it_fails(sonde, faults, monkeypatch, tmp_path):
    flags = ("report", "-i", faults / "perf.data", "--open", "-o", "a $(b); 'c'.svg")
    monkeypatch.setenv("BROWSER", "echo")
    assert sonde(*flags).stdout == f"{tmp_path / flags[-1]}\n"
    monkeypatch.setenv("BROWSER", "false")
    assert "was written, but no browser opened it" in sonde(*flags, status=1).stderr
