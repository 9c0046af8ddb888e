"""Source and assembly in the page, against known counts and the JSON of `sonde annotate`."""
import shutil
from pathlib import Path
from urllib.parse import urlencode

import pytest
from selenium.webdriver import Keys

from support.faults import EVERY_FAULT, record_faults
from support.tools import PROGRAMS, need, run

SOURCE, ASSEMBLY = "[aria-label=Source]", "[aria-label=Assembly]"


@pytest.fixture(scope="module")
def faults(sonde, cc, tmp_path_factory):
    folder = record_faults(cc, tmp_path_factory.mktemp("faults")).parent
    sonde("report", "-o", "all.html", cwd=folder)
    return folder


def cursor(page, pane):
    headings, cells = page.wait(lambda: (
        rows := page.cells(f"{pane} :is(.head, [aria-selected=true])"))[1:] and rows)
    return dict(zip(headings, cells))


def open_function(page, path, name):
    page.open(path, f"view=functions&search=/^{name}$/")
    page.press(Keys.DOWN, Keys.ENTER)
    page.wait(lambda: page.texts(".panes"))


def test_a_function_opens_at_its_hottest_line(sonde, page, faults):
    function, = sonde.json("annotate", "touch", cwd=faults)["functions"]
    hot = max(function["instructions"], key=lambda instruction: instruction["samples"])
    open_function(page, faults / "all.html", "touch")
    assert cursor(page, ASSEMBLY) == {"Self": "100.00%", "Samples": "600", "": "",
                                      "Address": hot["address"][2:], "Instruction": hot["text"]}
    line = cursor(page, SOURCE)
    assert (line["Line"], line["Self"]) == (str(hot["line"]), "100.00%")
    assert line["Source"] == " " * 8 + "pages[i * page_bytes] = 1; /* the line in touch */"
    expected = {each["address"][2:]: each["text"] for each in function["instructions"]}
    shown = {row["Address"]: row["Instruction"] for row in page.rows(ASSEMBLY)}
    assert len(shown) > 10 and shown.items() <= expected.items()

    page.click(".thread", "helper")
    assert cursor(page, ASSEMBLY)["Samples"] == "100"

    page.open(faults / "all.html", "view=functions&search=descend")
    page.press(Keys.DOWN, "f")
    page.click("aside .item", "touch")
    page.press("s")
    assert cursor(page, ASSEMBLY)["Samples"] == "200"


def test_inlined_code_counts_at_its_line_and_at_its_call(page, faults):
    open_function(page, faults / "all.html", "store")
    assert page.texts("[name=code] option") == ["holder · faults"]
    assert "the line in store" in cursor(page, SOURCE)["Source"]
    call, = (row for row in page.rows(SOURCE) if "store(pages" in row.get("Source", ""))
    assert (call["Total"], call["Self"]) == ("100.00%", "")

    page.click(f"{SOURCE} .row", "fresh_pages(50)")
    assert any("fresh_pages" in text for text in page.texts(f"{ASSEMBLY} .linked"))
    page.press("h")
    assert cursor(page, ASSEMBLY)["Samples"] == "50"


def test_the_page_says_why_it_has_no_code(sonde, page, cc, tmp_path, faults, monkeypatch):
    open_function(page, faults / "all.html", "first")
    assert "No sample fell in its own code" in page.text("main .empty")

    record_faults(cc, tmp_path)
    Path("faults").unlink()
    monkeypatch.setenv("SONDE_CACHE", str(tmp_path))
    sonde("report", "-o", "gone.html", "--dsos", "faults")
    page.open("gone.html", "view=source")
    page.wait(lambda: "cannot annotate" in page.text("main .empty"))


def test_source_stays_text_and_can_be_left_out(sonde, page):
    markup = "</script><img src=x>"
    text = (PROGRAMS / "known_faults.c").read_text().replace("the line in touch", markup)
    Path("old").mkdir()
    Path("old/app.c").write_bytes(text.replace("\n", "\r\n").encode())
    run(need("gcc"), "-g", "-pthread", "app.c", "-o", "../app", cwd="old")
    sonde("record", "-e", "page-faults:u", "-c", "1", "--", "./app")
    shutil.move("old", "new")

    sonde("report", "-o", "moved.html")
    assert cursor(page.open("moved.html", "view=source"), SOURCE)["Source"] == ""
    assert "--source-map" in page.text("main .warnings")
    found = ("--source-map", f"{Path.cwd()}/old=new")
    sonde("report", "-o", "found.html", *found)
    assert cursor(page.open("found.html", "view=source"), SOURCE)["Source"].endswith(f"{markup} */")
    assert not page.texts("img")
    sonde("report", "-o", "bare.html", "--no-source", *found)
    assert cursor(page.open("bare.html", "view=source"), ASSEMBLY)["Samples"] == "600"
    assert not page.rows(SOURCE)


def test_annotate_opens_on_the_code_that_was_asked_for(sonde, page, faults):
    sonde("annotate", "-i", faults / "perf.data", "holder", "-o", "holder.html")
    assert cursor(page.open("holder.html"), ASSEMBLY)["Samples"] == "50"
    page.click("[role=tab]", "Functions")
    assert (page.rows()[0]["Function"], page.rows()[0]["Samples"]) == ("touch", "600")


def test_calls_and_jumps_are_followed_in_a_binary(sonde, page, faults):
    sonde("annotate", "--binary", faults / "faults", "-o", "binary.html")
    page.open("binary.html")
    page.press("/", "descend", Keys.ENTER)
    page.click(f"{ASSEMBLY} .row", " .L1")
    page.press(Keys.ENTER)
    assert cursor(page, ASSEMBLY)[""] == ".L1"

    page.click(f"{ASSEMBLY} .row", " touch")
    page.press(Keys.ENTER)
    assert "touch(long count)" in "".join(page.texts(f"{SOURCE} .row"))
    page.driver.back()
    assert cursor(page, ASSEMBLY)["Instruction"].endswith(" touch")


@pytest.mark.parametrize("linking", ["-fplt", "-fno-plt"])
def test_a_call_is_followed_or_the_page_says_why_not(sonde, page, cc, linking):
    library = cc("linked_calls.c", "-DLIBRARY", "-shared", "-fPIC", "-g")
    shutil.copy(cc("linked_calls.c", "-g", linking, "-Wl,--no-as-needed", library), "app")
    run(need("perf"), "record", "-q", "-N", *EVERY_FAULT, "-o", "perf.data", "./app")
    sonde("report", "-o", "app.html")
    calls = [(index, each["text"]) for index, each in enumerate(
        sonde.json("annotate", "main")["functions"][0]["instructions"]) if each["kind"] == "call"]
    if "@" not in calls[0][1]:
        pytest.skip("with -fno-plt, this architecture calls through a register")
    open_function(page, "app.html", "main")
    page.press(Keys.HOME)
    start = page.wait(lambda: "instruction" in page.state() and page.state())

    def follow(call):
        page.open("app.html", urlencode(start | {"instruction": calls[call][0]}))
        cursor(page, ASSEMBLY)
        page.press(Keys.ENTER)
        return page.text(".notice") or page.text("aside h2")

    direct, chosen, pointer, never, sync = range(2, 7)
    assert follow(direct) == "direct" and "*page = 1" in cursor(page, SOURCE)["Source"]
    assert follow(chosen) == "__chosen_fast"
    assert follow(never).startswith("never is not in this page")
    assert follow(sync).startswith("sync is linked at run time")
    assert "worked out as the program runs" in follow(pointer)


def test_a_missing_source_is_noted_only_above_its_own_functions(sonde, page):
    Path("gone.c").write_text("char a[1 << 20];\nvoid gone(void) { a[1 << 19] = 1; }\n")
    Path("here.c").write_text("char b[1 << 20];\nvoid gone(void);\n"
                              "int main(void) { b[1 << 19] = 1; gone(); }\n")
    run(need("gcc"), "-g", "gone.c", "here.c", "-o", "app")
    sonde("record", "-e", "page-faults:u", "-c", "1", "--", "./app")
    Path("gone.c").unlink()
    sonde("report", "-o", "app.html")
    open_function(page, "app.html", "main")
    assert "gone();" in cursor(page, SOURCE)["Source"] and not page.texts("main .warnings")
    open_function(page, "app.html", "gone")
    assert "gone.c" in page.text("main .warnings")
