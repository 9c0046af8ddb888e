"""A program whose inline chain is known, and the places where its debug info may be put."""
import http.server
import re
import threading
from contextlib import contextmanager
from pathlib import Path

from .tools import PROGRAMS, need, run

SOURCE = PROGRAMS / "inline_chain.c"


def line_of(comment, source=SOURCE):
    lines = source.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* in {comment} */" in line)


def build(*flags, output="program", compiler="gcc"):
    """In the test's own folder, with an object file, whose name split DWARF takes."""
    run(need(compiler), "-O2", "-g", *flags, "-c", SOURCE, "-o", f"{output}.o")
    run(compiler, *flags, f"{output}.o", "-o", output)
    return Path(output).absolute()


def build_id(binary):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)[1]


def by_build_id(root, binary, suffix):
    path = Path(root, ".build-id", build_id(binary)[:2], build_id(binary)[2:] + suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def split_off_debug_info(binary, link=False):
    debug = Path(f"{binary}.debug")
    run("objcopy", "--only-keep-debug", binary, debug)
    run("objcopy", "--strip-debug", *([f"--add-gnu-debuglink={debug}"] if link else []), binary)
    return debug


def debuginfod_environment(port):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "*",
            "DEBUGINFOD_CACHE_PATH": str(Path("downloads").absolute())}


@contextmanager
def serving_debuginfod(program, **files):
    """Moves the files to a loopback server, and yields the environment that points there."""
    folder = Path("buildid", build_id(program))
    folder.mkdir(parents=True)
    for kind, file in files.items():
        file.rename(folder / kind)
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield debuginfod_environment(server.server_port)
        finally:
            server.shutdown()
