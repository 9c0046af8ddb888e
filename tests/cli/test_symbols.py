"""Names for any address of an ELF file, checked against binutils and llvm-objdump."""
import lzma
import random
import re
import shutil
from pathlib import Path

import pytest

from support.tools import ROOT, need, run

ARM64, ARM, X86 = "aarch64-linux-gnu-gcc", "arm-linux-gnueabihf-gcc", "x86_64-linux-gnu-gcc"
FLAGS = ("-O1", "-fno-toplevel-reorder", "-fno-builtin", "-funwind-tables", "-rdynamic")


def offsets_of(binary, addresses):
    loads = [[int(field, 16) for field in fields] for fields in re.findall(
        r"LOAD +(\w+) (\w+) \w+ (\w+)", run("readelf", "-lW", binary).stdout)]
    return [next(offset + address - start for offset, start, size in loads
                 if start <= address < start + size) for address in addresses]


def ask(binary, offsets):
    result = run(ROOT / "build/asan/name_addresses", Path(binary).absolute(),
                 input="".join(f"{offset:x}\n" for offset in offsets))
    return [line.split(" ", 1) for line in result.stdout.splitlines()], result.stderr


def names_at(binary, addresses):
    answers, warnings = ask(binary, offsets_of(binary, addresses))
    assert warnings == ""
    return [name for _, name in answers]


def symbols_of(binary):
    """Each name's first and last address."""
    rows = re.findall(r"^(\w+) (\w+) [tTwWi] (\S+)$", run(need("llvm-nm"), "-S", binary).stdout,
                      re.M)
    return {name: (int(start, 16),
                   int(start, 16) + max(int(size, 16) - 2, 0)) for start, size, name in rows}


def stubs_of(binary, objdump):
    found = re.findall(r"^(\w+) <(\w+@plt)>:", run(need(objdump), "-d", binary).stdout, re.M)
    return {int(address, 16): name for address, name in found}


def call_targets(binary, objdump):
    """Where main's calls go, in order, without relying on any tool's names for stubs."""
    listing = run(need(objdump), "--disassemble=main", binary).stdout
    return [int(target, 16) for target in re.findall(r"\t(?:call|blx?)\s+([0-9a-f]+) ", listing)]


@pytest.mark.parametrize("command", [
    *(f"{X86} -fuse-ld={linker} {flags}" for linker in ("bfd", "gold", "lld", "mold")
      for flags in ("-pie", "-no-pie -Wl,-z,now")),
    f"{X86} -shared -fPIC",
    f"{X86} -fcf-protection -Wl,-z,ibtplt",
    f"{X86} -fuse-ld=lld -fcf-protection -Wl,-z,force-ibt",
    ARM64,
    f"{ARM64} -mbranch-protection=standard -no-pie -Wl,-z,force-bti,-z,pac-plt",
    f"{ARM} -mthumb",
    f"{ARM} -marm -Wl,--long-plt",
])
def test_every_call_of_main_is_named(cc, command):
    compiler, *flags = command.split()
    program = cc("named_code.c", *FLAGS, *flags, compiler=compiler)
    targets = call_targets(program, compiler.replace("gcc", "objdump"))
    own = "@plt" if "-shared" in flags else ""
    assert set(names_at(program, targets)) == {
        "clock@plt", "strcmp@plt", "getenv@plt", "dispatched@plt", "hidden",
        f"aliased{own}", f"exported{own}",
    }


@pytest.mark.parametrize("compiler", [X86, ARM64, ARM])
def test_a_static_program_names_its_ifunc_stubs(cc, compiler):
    program = cc("named_code.c", *FLAGS[:-1], "-static", compiler=compiler)
    targets = call_targets(program, compiler.replace("gcc", "objdump"))
    assert {"dispatched@plt", "getenv", "aliased"} <= set(names_at(program, targets))


@pytest.mark.parametrize("target", ["i386", "riscv64", "aarch64_be", "powerpc64le", "mips"])
def test_other_classes_and_byte_orders(target):
    Path("far.c").write_text("int far(void); int near(void) { return far() + 1; }")
    run(need("clang"), f"--target={target}-linux-gnu", "-O1", "-fPIC", "-shared", "-nostdlib",
        "-mno-relax", "-fuse-ld=lld", "far.c", "-o", "far.so")
    assert names_at("far.so", symbols_of("far.so")["near"]) == ["near", "near"]
    if target in ("i386", "riscv64", "aarch64_be"):
        start, size = (int(field, 16) for field in re.search(
            r" \.plt +\w+ +(\w+) \w+ (\w+)", run("readelf", "-SW", "far.so").stdout).groups())
        assert names_at("far.so", [start + size - 16]) == ["far@plt"]


def test_the_stubs_of_libc_match_objdump():
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    stubs = stubs_of(libc, "objdump")
    assert len(stubs) > 5 and names_at(libc, stubs) == list(stubs.values())


def test_libc_shows_its_public_names_with_or_without_its_debug_file():
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    exported = run("nm", "-D", libc).stdout
    wanted = ["malloc", "free", "read", "write", "getpid", "fork", "pthread_mutex_lock"]
    addresses = [int(re.search(rf"^(\w+) . {name}@@", exported, re.M)[1], 16) for name in wanted]
    assert names_at(libc, addresses) == wanted
    run("objcopy", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", libc, "alone.so")
    assert names_at("alone.so", addresses) == wanted


@pytest.mark.parametrize("compiler", [X86, ARM64, ARM])
@pytest.mark.parametrize("strip", ["--strip-all", "--discard-all"])
def test_stripped_code_never_takes_its_neighbours_name(cc, compiler, strip):
    program = cc("named_code.c", *FLAGS, compiler=compiler)
    symbols = symbols_of(program)
    run(compiler.replace("gcc", "strip"), strip, program, "-o", "bare")
    first, last = names_at("bare", symbols["hidden"])
    assert first == last and re.fullmatch(r"bare\+0x\w+", first)
    if compiler != ARM:  # There, neighbours that unwind alike share one range.
        assert first == f"bare+{symbols['hidden'][0]:#x}"
    assert names_at("bare", [symbols["sizeless"][0], symbols["aliased"][1]]) == [
        "sizeless", "aliased"]


def test_a_symbol_with_no_size_reaches_to_the_next(cc):
    program = cc("named_code.c", *FLAGS)
    symbols = symbols_of(program)
    assert names_at(program, [symbols["sizeless"][0] + 1, symbols["hidden"][0]]) == [
        "sizeless", "hidden"]


def test_thumb_code_and_its_constants_are_told_apart(cc):
    program = cc("named_code.c", *FLAGS, "-mthumb", compiler=ARM)
    listing = run("arm-linux-gnueabihf-objdump", "--disassemble=main", program).stdout
    rows = re.findall(r"^ +(\w+):\t[^\t]+\t(\S+)", listing, re.M)
    answers, _ = ask(program, offsets_of(program, [int(address, 16) for address, _ in rows]))
    assert answers == [["data" if word == ".word" else "thumb", "main"] for _, word in rows]
    assert ["data", "main"] in answers


def test_mini_debug_info_adds_to_the_dynamic_symbols(cc):
    program = cc("named_code.c", *FLAGS)
    run("objcopy", "--only-keep-debug", program, "mini")
    run("objcopy", "--strip-all", "--keep-symbol=hidden", "mini")
    addresses = [symbols_of(program)[name][0] for name in ("hidden", "exported")]

    def pack(content):
        Path("mini.xz").write_bytes(content)
        run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", program, "small")

    pack(lzma.compress(Path("mini").read_bytes()))
    assert names_at("small", addresses) == ["hidden", "exported"]
    pack(Path("mini.xz").read_bytes()[:100])
    answers, warnings = ask("small", offsets_of("small", addresses))
    assert answers[1][1] == "exported" and "cannot read the MiniDebugInfo" in warnings


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_a_file_with_no_section_headers_keeps_its_exported_names(cc, style):
    program = cc("named_code.c", *FLAGS, f"-Wl,--hash-style={style}")
    run(need("llvm-objcopy"), "--strip-sections", program, "headless")
    symbols = symbols_of(program)
    wanted = ["exported", "aliased", "main"]
    assert names_at("headless", [symbols[name][1] for name in wanted]) == wanted


def test_damage_anywhere_costs_only_names(cc):
    program = cc("named_code.c", *FLAGS)
    content, generator = program.read_bytes(), random.Random(1)
    offsets = offsets_of(program, [start for start, _ in symbols_of(program).values()])
    for attempt in range(25):
        damaged = bytearray(content[:generator.randrange(len(content))] if attempt < 5 else content)
        for _ in range(len(damaged) // 100):
            damaged[generator.randrange(len(damaged))] = generator.choice([0, 1, 0x80, 0xff])
        Path("damaged").write_bytes(damaged)
        assert len(ask("damaged", offsets)[0]) == len(offsets)


def test_what_is_not_a_binary_costs_one_warning():
    shutil.copy(__file__, "text")
    answers, warnings = ask("text", [0, 1, 2])
    assert answers == [["native", "-"]] * 3
    assert warnings.count("\n") == 1 and "not ELF" in warnings


def names_of_functions(binary, part):
    return set(names_at(binary, [start for name, (start, _) in symbols_of(binary).items()
                                 if part in name]))


def test_cxx_and_its_cold_parts():
    Path("pot.cc").write_text("""
        #include <cstdlib>
        namespace kitchen { template <class T> struct Pot { T stir(T); }; }
        template <class T> T kitchen::Pot<T>::stir(T x) { if (x < 0) abort(); return 3 * x; }
        template struct kitchen::Pot<long>;
        [[gnu::cold]] void burn();
        int stir_up(int x) { if (x == 5) { burn(); burn(); } return x; }
    """)
    run(need("g++"), "-O2", "-freorder-blocks-and-partition", "-shared", "-fPIC", "pot.cc", "-o",
        "pot.so")
    assert {"kitchen::Pot<long>::stir", "stir_up", "stir_up [clone .cold]"} <= names_of_functions(
        "pot.so", "stir")


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust(flags):
    Path("pot.rs").write_text("mod kitchen { pub fn stir() {} } fn main() { kitchen::stir() }")
    run(need("rustc"), *flags, "pot.rs")
    assert names_of_functions("pot", "4stir") == {"pot::kitchen::stir"}


def test_ocaml():
    Path("pot.ml").write_text("let[@inline never] stir x = x + 1 let () = exit (stir 1)")
    run(need("ocamlopt"), "pot.ml", "-o", "pot")
    assert [re.sub(r"_\d+$", "", name) for name in names_of_functions("pot", "stir")] == [
        "Pot.stir"]


def test_go_with_or_without_its_symbol_table():
    Path("pot.go").write_text("package main\ntype Pot struct{}\n//go:noinline\n"
                              "func (p *Pot) Stir() {}\nfunc main() { new(Pot).Stir() }\n")
    run(need("go"), "build", "-ldflags=-w", "pot.go")
    run("strip", "pot", "-o", "bare")
    wanted = ["main.(*Pot).Stir", "main.main", "runtime.mallocgc"]
    addresses = [symbols_of("pot")[name][1] for name in wanted]
    assert names_at("pot", addresses) == names_at("bare", addresses) == wanted
