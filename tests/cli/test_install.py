"""sonde outside its checkout: installed by CMake, and from the Debian package."""
import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from support.named_profile import profile
from support.tools import ROOT, Sonde, need, run

PAGES = 1000

# Its names are also the library's internal ones, and it is both C and C++.
PROGRAM = f"""
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <sonde/counters.h>
#include <sonde/thread.h>

int error_new, vec_grow;

int main(void)
{{
    struct sonde_counters *counters;
    struct sonde_count count;
    long page = sysconf(_SC_PAGESIZE);
    char *memory = (char *)mmap(0, {PAGES} * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise(memory, {PAGES} * page, MADV_NOHUGEPAGE);
    if (sonde_counters_open("page-faults:u", NULL, &counters) || sonde_counters_start(counters))
        return 1;
    for (int i = 0; i < {PAGES}; i++)
        memory[i * page] = 1;
    if (sonde_counters_stop(counters))
        return 1;
    sonde_counters_get(counters, 0, &count);
    sonde_thread_close(NULL);
    printf("%llu", (unsigned long long)count.value);
}}
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after installing, as an unpacked archive would be."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", ROOT / "build", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def check_program(path, prefix):
    faults = int(run(path, env={"LD_LIBRARY_PATH": prefix / "lib"}).stdout)
    assert PAGES <= faults <= PAGES + 5


def check_command(prefix):
    sonde = Sonde(prefix / "bin/sonde")
    sonde("record", "-e", "faults", "-c", "1", "--", "true")
    assert sonde.json("report")["events"][0]["samples"] > 10
    Path("device").mkdir()
    device = {**os.environ, "SONDE_SSH": "exec sh #", "SONDE_REMOTE_DIR": f"{Path.cwd()}/device"}
    counted = sonde("stat", "--target", "ssh://device", "-e", "faults", "--format", "json", "true",
                    env=device)
    assert json.loads(counted.stderr)["counters"][0]["value"] > 10
    for path in ("bash-completion/completions/sonde", "zsh/site-functions/_sonde",
                 "fish/vendor_completions.d/sonde.fish", "man/man1/sonde-record.1"):
        assert (prefix / "share" / path).stat().st_size
    run(sys.executable, "-B", "-c", "from sonde.devlib import SondeCollector",
        env={"PYTHONPATH": prefix / "lib/python3/dist-packages"})


def test_the_command_finds_its_agents(prefix):
    check_command(prefix)


@pytest.mark.parametrize("compiler, source, static", [
    ("gcc", "main.c", False), ("clang", "main.c", True), ("g++", "main.cc", True),
])
def test_a_program_builds_with_pkg_config(prefix, compiler, source, static):
    Path(source).write_text(PROGRAM)
    flags = run("pkg-config", "--cflags", "--libs", *["--static"] * static, "sonde",
                env={**os.environ, "PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}).stdout
    if static:
        flags = flags.replace("-lsonde", "-l:libsonde.a")
    run(need(compiler), "-Wall", "-Wextra", "-pedantic", "-Werror", source, *shlex.split(flags))
    assert ("libsonde" in run("readelf", "-d", "a.out").stdout) != static
    check_program("./a.out", prefix)


@pytest.mark.parametrize("compiler", [("gcc",), ("g++", "-x", "c++")])
def test_the_example_that_reads_recordings_builds_with_pkg_config(prefix, compiler):
    flags = run("pkg-config", "--cflags", "--libs", "sonde-recording",
                env={**os.environ, "PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}).stdout
    run(need(compiler[0]), *compiler[1:], "-Wall", "-Wextra", "-pedantic", "-Werror",
        prefix / "share/doc/sonde/examples/print_samples.c", *shlex.split(flags))
    profile("perf.data", {"main;work": 2}, period=5)
    printed = run("./a.out", env={"LD_LIBRARY_PATH": prefix / "lib"}).stdout
    assert printed == "1 perf.data 1/1 cpu-clock:HG 5 state=running\n\twork\n\tmain\n" * 2


def test_libsonde_needs_only_the_c_library(prefix):
    needed = re.findall(r"NEEDED.*\[(\w+)", run("readelf", "-d", prefix / "lib/libsonde.so").stdout)
    assert set(needed) <= {"libc", "libm", "ld"}


def test_a_program_builds_with_cmake(prefix):
    Path("main.cc").write_text(PROGRAM)
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(outside CXX)
        find_package(sonde 0.1 REQUIRED)
        foreach(kind sonde static)
          add_executable(${kind} main.cc)
          target_link_libraries(${kind} sonde::${kind})
        endforeach()""")
    run("cmake", "-B", "out", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("ninja", "-C", "out")
    check_program("out/sonde", prefix)
    check_program("out/static", prefix)


def test_the_libraries_export_what_the_headers_declare(prefix):
    def declared_in(*headers):
        return {name for header in headers
                for name in re.findall(r"^SONDE_API [^(]*?(\w+)\(", header.read_text(), re.M)}

    for_recordings = declared_in(prefix / "include/sonde/recording.h")
    declared = declared_in(*(prefix / "include/sonde").iterdir()) - for_recordings
    exported = run("nm", "-D", "--defined-only", prefix / "lib/libsonde-recording.so").stdout
    assert set(re.findall(r" [^A] (\w+)@@", exported)) == for_recordings
    shared = run("nm", "-D", "--defined-only", prefix / "lib/libsonde.so").stdout
    static = run("nm", "-g", "--defined-only", prefix / "lib/libsonde.a").stdout
    assert set(re.findall(r" [^A] (\S+)", shared)) == {f"{name}@@SONDE_0.1" for name in declared}
    assert set(re.findall(r" \w (\S+)", static)) == declared


def test_the_packages_know_every_library_that_is_loaded(sonde_release):
    listed = (ROOT / "packaging/loaded-libraries.txt").read_text().split()
    named = re.findall(rb"\0(lib\w+\.so\.\d+)(?=\0)", sonde_release.path.read_bytes())
    linked = run("readelf", "-d", sonde_release.path).stdout
    loaded = {name.decode() for name in named if name.decode() not in linked}
    assert "libpfm.so.4" in loaded
    assert loaded <= set(listed)


def test_the_debian_package(tmp_path):
    need("dpkg-shlibdeps")
    run("cpack", "--config", ROOT / "build/CPackConfig.cmake")
    (package,) = tmp_path.glob("*.deb")
    assert "libdw1" in run("dpkg-deb", "--field", package, "Depends").stdout
    run("dpkg-deb", "--extract", package, "root")
    check_command(tmp_path / "root/usr")
