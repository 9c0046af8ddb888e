"""The HTML page: writing it beside samply, drawing it beside speedscope, and a long timeline."""
import base64
import importlib
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import (ROOT, SCRATCH, SONDE, Command, compare, print_serial_share,
                     reference_recording, verdict)

SPEEDSCOPE = ROOT / "bench/peers/node_modules/speedscope/dist/release/index.html"
# speedscope draws with WebGL, so both pages get Chromium's software GPU.
GRAPHICS = "--enable-unsafe-swiftshader"
LOADS = 3

# Both name the document after the profile just before they first draw it. A second frame begins
# only once the first is done.
WHEN_DRAWN = """
const [name, done] = arguments;
const check = () => document.title.includes(name) && document.querySelector("canvas")
  ? requestAnimationFrame(() => done(performance.now()))
  : requestAnimationFrame(check);
requestAnimationFrame(check);
"""

# Zooms in, pans and zooms out, by one key for each frame, and yields the time that each took.
FRAME_TIMES = """
const done = arguments[0], view = document.querySelector(".canvas-view"), times = [];
const keys = [..."w".repeat(30), ..."d".repeat(30), ..."s".repeat(30)];
const step = () => {
  const start = performance.now();
  view.dispatchEvent(new KeyboardEvent("keydown", { key: keys[times.length] }));
  view.querySelector("canvas").getContext("2d").getImageData(0, 0, 1, 1);
  times.push(performance.now() - start);
  times.length < keys.length ? requestAnimationFrame(step) : done(times);
};
step();
"""


def sonde(*arguments: str | Path) -> bytes:
    return subprocess.run([SONDE, *arguments], check=True, capture_output=True).stdout


def seconds_to_draw(driver: Any, url: str, name: str) -> float:
    times = []
    for _ in range(LOADS):
        driver.get("about:blank")
        driver.get(url)
        times.append(float(driver.execute_async_script(WHEN_DRAWN, name)) / 1000)
    return statistics.median(times)


def compare_drawing(driver: Any, recording: Path, page: Path) -> None:
    """speedscope is given the stacks as its own command gives them: in a script."""
    subprocess.run([ROOT / "scripts/install-npm-tools", "bench/peers"], check=True)
    stacks = base64.b64encode(sonde("report", "-i", recording, "--format", "folded")).decode()
    script = page.with_name("stacks.js")
    script.write_text(f'speedscope.loadFileFromBase64("stacks.txt", "{stacks}")')
    ours = seconds_to_draw(driver, page.as_uri(), recording.name)
    theirs = seconds_to_draw(driver, f"{SPEEDSCOPE.as_uri()}#localProfilePath={script}", "stacks")
    print(f"Opening the page until it is drawn\n  {'sonde':<10} {ours:8.4f} s")
    verdict("speedscope", f"{theirs:8.4f} s  sonde is {theirs / ours:.1f}x", "1x", ours < theirs)


def check_timeline(driver: Any, recording: Path, page: Path) -> None:
    sonde("timeline", "-i", recording, "-o", page)
    driver.get(page.as_uri())
    driver.execute_async_script(WHEN_DRAWN, "Timeline")
    spans = driver.execute_script("return document.body.innerText.match(/[\\d,]+ spans/)[0]")
    tenths_ms = statistics.quantiles(driver.execute_async_script(FRAME_TIMES), n=10)
    print(f"Zooming and panning a timeline of {spans}, with no GPU")
    verdict("a frame", f"median {tenths_ms[4]:.1f} ms, 9 in 10 under {tenths_ms[8]:.1f} ms",
            "a median of 16.7 ms", tenths_ms[4] <= 16.7)


def main() -> None:
    recording = reference_recording("fp.data")
    samply: Command = [
        "samply", "import", recording, "--save-only", "--unstable-presymbolicate", "-o", "out.json"
    ]
    report: Command = ["report", "-i", recording, "-o", "out.html"]
    compare("Writing the page", report, {"samply": (samply, 4)})
    print_serial_share(report)

    sys.path.append(str(ROOT / "tests"))
    chromium = importlib.import_module("support.browser").chromium
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        page = Path(folder).resolve() / "profile.html"
        sonde("report", "-i", recording, "-o", page)
        size_mb = page.stat().st_size / 1e6
        verdict("size", f"{size_mb:.1f} MB", "under 10 MB", size_mb < 10)
        with chromium(GRAPHICS) as driver:
            compare_drawing(driver, recording, page)
        with chromium() as driver:
            check_timeline(driver, recording, page.with_name("timeline.html"))
