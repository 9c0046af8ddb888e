"""`sonde calls`, on programs that know how many calls they make and how long those take."""
import json
import platform
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.attached import attach, cue, finish, waiting
from support.calls import CALLS, check_server, function_in, need_breakpoints, slow_calls
from support.timelines import load_perfetto_schema
from support.tools import PROGRAMS, need, run

pytestmark = pytest.mark.statistical


@pytest.fixture(scope="module")
def program(cc, sonde_release):
    need_breakpoints(sonde_release)
    return slow_calls(cc)


def timed(sonde, name, *command, flags=()):
    sonde(*CALLS, "-f", name, *flags, "-o", "calls.json", "--", *command)
    return function_in("calls.json")


@pytest.mark.alone
@pytest.mark.parametrize("user", ["ours", "unprivileged"])
def test_each_slow_call_of_a_server_is_put_down_to_its_cause(sonde_release, program, user):
    sonde = sonde_release if user == "ours" else sonde_release.unprivileged()
    function = timed(sonde, "handle_request", program, "serve", flags=("--slower-than", "3ms"))
    check_server(function, Path("lengths"))


@pytest.mark.alone
def test_a_running_server_is_explained_in_text(sonde_release, program):
    with waiting(program, "wait") as process:
        timer = attach(sonde_release, *CALLS, "-f", "handle_request", "-p", process.pid,
                       "-o", "out")
        cue(process)
        finish(timer)
    text = Path("out").read_text()
    assert "handle_request: 5,000 calls\n" in text
    causes = text.split("did not:")[1].split("The slowest")[0]
    assert re.search(r"running +compute_slowly", causes)
    assert re.search(r"blocked +wait_for_disk", causes)
    assert len(text.split("The slowest:")[1].split("Timed by")[0].strip().splitlines()) == 1 + 10


def test_threads_and_children_are_timed(sonde, program):
    function = timed(sonde, "handle_request", program, "spread", flags=("--slowest", 1000))
    assert (function["calls"], function["unfinished"]) == (400, 0)
    assert len({call["tid"] for call in function["slowest"]}) == 4
    assert len({call["pid"] for call in function["slowest"]}) == 2


@pytest.mark.parametrize("name, calls, least_ns", [
    ("recurse", 120, 1e6), ("leave_by_jump", 40, 2e6), ("many_returns", 40, 0)])
def test_each_way_out_of_a_function_ends_its_call(sonde, program, name, calls, least_ns):
    function = timed(sonde, name, program, "shapes", flags=("--slowest", 1000))
    assert (function["calls"], function["unfinished"]) == (calls, 0)
    assert min(call["duration_ns"] for call in function["slowest"]) >= 0.97 * least_ns
    for call in function["slowest"] if name == "recurse" else ():
        assert call["duration_ns"] >= 0.97e6 * (int(call["arguments"][0], 16) + 1)


def test_a_caller_through_a_pointer_is_learnt(sonde, program):
    function = timed(sonde, "leave_by_jump", program, "pointer")
    assert function["calls"] == 100 and function["unfinished"] < 50
    assert function["p50_ns"] >= 1.95e6


def test_a_call_that_never_returns_gets_no_length(sonde, program):
    function = timed(sonde, "may_not_return", program, "escape", flags=("--slowest", 1000))
    assert (function["calls"], function["unfinished"]) == (100, 20)
    numbers = sorted(int(call["arguments"][0], 16) for call in function["slowest"])
    assert numbers == [number for number in range(100) if number % 10 not in (3, 7)]


def test_a_library_is_watched_from_the_start_or_from_when_it_is_loaded(sonde, program, cc):
    assert timed(sonde, "usleep", program, "serve")["calls"] == 7
    library = cc("python_leaves.c", "-O1", "-shared", "-fPIC")
    assert timed(sonde, "leaf_3", program, "load", library)["calls"] == 50


def test_a_program_behind_a_wrapper_is_found(sonde, program):
    result = sonde(*CALLS, "-f", "recurse", "-o", "calls.json", "--", "sh", "-c",
                   f"{program} shapes; true")
    assert 60 < function_in("calls.json")["calls"] <= 120
    assert "first calls may be missing" in result.stderr


def test_goroutines_are_followed_as_their_stacks_move(sonde, program):
    run(need("go"), "build", "-o", "server", PROGRAMS / "slow_calls.go")
    function = timed(sonde, "main.handle", "./server", flags=("--slowest", 1000))
    assert (function["calls"], function["unfinished"]) == (200, 0)
    lengths = {int(call["arguments"][0], 16): call for call in function["slowest"]}
    assert sorted(lengths) == list(range(200))
    assert min(call["duration_ns"] for call in lengths.values()) >= 1.9e6
    assert lengths[199]["duration_ns"] >= 41e6 and lengths[199]["waiting_ns"] >= 35e6


@pytest.mark.alone
def test_a_hot_function_is_timed_in_bursts(sonde_release, program):
    alone = int(run(program, "hot").stdout)
    result = sonde_release(*CALLS, "-f", "tiny", "-o", "calls.json", "--", program, "hot")
    assert "timed in bursts" in result.stderr
    assert int(result.stdout) > 0.6 * alone
    assert 100 < function_in("calls.json")["calls"] < int(result.stdout) / 100


def test_several_functions_and_their_spans(sonde, program):
    sonde(*CALLS, "-f", "many_returns", "-f", "leave_by_jump", "-o", "calls.pftrace", "--",
          program, "shapes")
    schema = load_perfetto_schema(Path.cwd())
    packets = schema.Trace.FromString(Path("calls.pftrace").read_bytes()).packet
    names = {entry.iid: entry.name for packet in packets for entry in packet.interned.names}
    begun = [names[packet.event.name_iid] for packet in packets
             if packet.HasField("event") and packet.event.type == schema.Event.BEGIN]
    assert begun == ["leave_by_jump", "many_returns"] * 40


def test_a_function_that_is_also_inlined_is_pointed_out(sonde, program):
    result = sonde(*CALLS, "-f", "inlined_too", "--", program, "shapes")
    assert "inlined_too is also inlined" in result.stderr and "0 calls" in result.stdout
    assert "inlined" not in sonde(*CALLS, "-f", "recurse", "--", program).stderr


def test_an_indirect_function_is_timed_as_the_process_has_chosen(sonde, program, monkeypatch):
    def chosen():
        result = sonde(*CALLS, "-f", "memcpy", "--slowest", 1000, "-o", "calls.json", "--", program,
                       "copy")
        function = function_in("calls.json")
        assert function["calls"] >= 200
        assert 50 < sum(int(call["arguments"][2], 16) == 12345
                        for call in function["slowest"]) <= 200
        return re.search(r"memcpy is (\S+) here", result.stderr)[1]

    usual = chosen()
    if "avx2" in Path("/proc/cpuinfo").read_text():
        monkeypatch.setenv("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX512VL,-AVX512F,-AVX2,"
                                             "-AVX_Fast_Unaligned_Load")
        assert chosen() != usual


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only there are these two the same")
def test_two_names_for_one_implementation_are_refused(sonde, program):
    with waiting(program, "wait") as process:
        result = sonde(*CALLS, "-f", "memcpy", "-f", "memmove", "-p", process.pid, status=2)
    assert "memcpy and memmove are one function here" in result.stderr


def test_return_addresses_that_no_call_has_give_way(sonde, program):
    sonde(*CALLS, "-f", "first_of_pair", "-f", "second_of_pair", "-o", "calls.json", "--", program,
          "pair")
    functions = json.loads(Path("calls.json").read_text())["functions"]
    assert [(each["calls"], each["unfinished"] < 150) for each in functions] == [(200, True)] * 2


def test_causes_that_part_in_the_middle_show_where(sonde_release, program):
    function = timed(sonde_release, "take_ways", program, "ways", flags=("--slower-than", "9ms"))
    places = [cause["where"] for cause in function["causes"] if cause["state"] == "blocked"]
    assert len(set(places)) == len(places)
    assert all(any(way in place for place in places) for way in ("by_left", "by_right"))


def test_no_wait_has_a_stack_from_outside_its_call(sonde_release, program):
    function = timed(sonde_release.unprivileged(), "recurse", program, "shapes",
                     flags=("--slowest", 1000))
    assert all("recurse" in stack["frames"] for call in function["slowest"]
               for stack in call["stacks"] if stack["frames"][-1].startswith("[blocked"))
    assert all(cause["share"] <= 1 for cause in function["causes"])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it counts on x86's four breakpoints")
def test_too_few_breakpoints_are_pointed_out(sonde, program):
    result = sonde(*CALLS, "-f", "leave_by_jump", "-f", "many_returns", "-f", "recurse", "--",
                   program, "shapes")
    assert "had no end" in result.stdout and "may go untimed" in result.stderr


def test_a_misspelt_name_gets_the_right_one(sonde, program):
    advice = "did you mean 'handle_request'?"
    assert advice in sonde(*CALLS, "-f", "handle_reqest", "--", program, status=1).stderr
    with waiting(program, "wait") as process:
        assert advice in sonde(*CALLS, "-f", "Handle_Requests", "-p", process.pid, status=1).stderr


def test_the_end_of_a_name_is_enough_if_only_one_function_has_it(sonde, program):
    Path("pot.rs").write_text("""
        mod kitchen { pub fn stir() { std::thread::sleep(std::time::Duration::from_millis(3)) }
                      pub fn heat() { stir() } }
        mod cellar { pub fn heat() { std::hint::black_box(1); } }
        fn main() { kitchen::stir(); kitchen::heat(); cellar::heat() }""")
    run(need("rustc"), "pot.rs")
    for short, full, calls in ("stir", "stir", 2), ("kitchen::heat", "heat", 1):
        function = timed(sonde, short, "./pot")
        assert (function["name"], function["calls"]) == (f"pot::kitchen::{full}", calls)
    refusal = sonde(*CALLS, "-f", "heat", "--", "./pot", status=1).stderr
    assert "'pot::kitchen::heat'?" in refusal and "'pot::cellar::heat'?" in refusal


def test_a_name_needs_no_template_arguments_or_abi_tags(sonde, program):
    run("g++", "-xc++", "-", "-o", "pot", input="""
        #include <string>
        template <class T> struct pan { void fry() {} bool operator<(pan) { return true; } };
        template <class T> void season(T) {}
        namespace kitchen { std::string label() { return "soup"; } }
        int main() { pan<pan<int>> p; p.fry(); p.fry(); season(1); season(1.0);
                     kitchen::label(); return !(p < p); }""")
    for short, calls in ("kitchen::label", 1), ("pan::fry", 2), ("pan::operator<", 1):
        assert timed(sonde, short, "./pot")["calls"] == calls
    refusal = sonde(*CALLS, "-f", "season", "--", "./pot", status=1).stderr
    assert "'season<int>'?" in refusal and "'season<double>'?" in refusal


def test_a_name_that_ends_in_operator_is_no_operator(sonde, program):
    run("g++", "-xc++", "-", "-o", "pot", input="""
        namespace ops { struct mash {}; }
        template <class T> void apply_operator() {}
        int main() { apply_operator<ops::mash>(); }""")
    assert timed(sonde, "apply_operator", "./pot")["calls"] == 1
    assert "a function 'mash'" in sonde(*CALLS, "-f", "mash", "--", "./pot", status=1).stderr


@pytest.mark.parametrize("names", [("boil", "::boil"), ("boil", "simmer"),
                                   ("stir", "kitchen::stir"), ("stir", "_ZN7kitchen4stirEv")])
def test_two_spellings_of_one_function_are_refused(sonde, program, names):
    run("g++", "-xc++", "-", "-o", "pot", input="""
        extern "C" { void boil() {} void simmer() __attribute__((alias("boil"))); }
        namespace kitchen { void stir() {} }
        int main() { boil(); kitchen::stir(); }""")
    result = sonde(*CALLS, "-f", names[0], "-f", names[1], "--", "./pot", status=2)
    assert "%s and %s are one function here" % names in result.stderr


def test_a_librarys_function_is_not_taken_for_the_end_of_a_name(sonde, program):
    run("gcc", "-xc", "-", "-shared", "-fPIC", "-o", "libpot.so",
        input="void boil(void) {} void stir(void) { boil(); boil(); boil(); }")
    run("g++", "-xc++", "-", "-L.", "-lpot", "-Wl,-rpath,$ORIGIN", "-o", "pot", input="""
        extern "C" void stir();
        namespace kitchen { void stir() { ::stir(); ::stir(); } void boil() {} }
        int main() { kitchen::stir(); kitchen::boil(); }""")
    result = sonde(*CALLS, "-f", "stir", "--", "./pot")
    assert "stir: 2 calls" in result.stdout and "the program has kitchen::stir" in result.stderr
    assert timed(sonde, "::boil", "./pot")["calls"] == 6
    result = sonde(*CALLS, "-f", "boil", "--", "./pot")
    assert "kitchen::boil: 1 call" in result.stdout and "name ::boil" in result.stderr


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_the_process_runs_on_without_sonde(sonde, program, how):
    with waiting(program, "wait") as process:
        timer = attach(sonde, *CALLS, "-f", "handle_request", "-p", process.pid,
                       stdout=subprocess.DEVNULL)
        timer.send_signal(how)
        cue(process)
        timer.kill()
        timer.communicate()


def test_a_command_is_not_traced_once_it_runs_and_keeps_its_status(sonde, program):
    result = sonde(*CALLS, "-f", "fork", "-o", "out", "--", "sh", "-c",
                   "grep TracerPid /proc/$$/status; exit 7", status=7)
    assert result.stdout.split() == ["TracerPid:", "0"]


def trace_slow_calls(sonde, program, name, limit, *flags, **options):
    return sonde("trace", "--engine", "sample", "--method", "breakpoint", "--trigger", name,
                 "--slower-than", limit, *flags, "-o", "trace.json", "--", program, "shapes",
                 **options)


def test_a_trace_ends_with_the_last_slow_call_that_it_waits_for(sonde_release, program):
    result = trace_slow_calls(sonde_release, program, "recurse", "2900us", "--snapshots", 2)
    lengths = re.findall(r"recurse took ([\d.]+) ms \(\d of 2\)", result.stderr)
    assert len(lengths) == 2 and min(map(float, lengths)) >= 2.9
    thread, = json.loads(Path("trace.json").read_text())["threads"]
    start = min(span["start_ns"] for span in thread["spans"])
    assert len(thread["marks"]) == 2 and thread["marks"][0]["time_ns"] - start > 2e6
    # The program has 40 rounds.
    assert sum(span["name"] == "recurse" for span in thread["spans"]) < 60


def test_a_trace_says_if_no_call_was_slow(sonde, program):
    assert "no call of recurse was seen to take" in trace_slow_calls(
        sonde, program, "recurse", "1000s").stderr
    assert "did you mean 'recurse'?" in trace_slow_calls(
        sonde, program, "recuse", "1ms", status=1).stderr


def test_a_slow_call_makes_the_flight_recorder_dump(sonde, program):
    flags = ("--last", "1s", "--off-cpu", "--method", "breakpoint", "-f", "handle_request")
    sonde("record", *flags, "--slower-than", "1h", "--", program, "serve")
    assert not list(Path().glob("perf.data.2*"))
    sonde("record", *flags, "--slower-than", "7ms", "--", program, "serve")
    dumps = [sonde("report", "--format", "folded", "-i", path).stdout
             for path in Path().glob("perf.data.2*")]
    assert any("handle_request;compute_slowly" in dump for dump in dumps)
    assert "go together" in sonde("record", *flags, "--", program, status=2).stderr


def test_the_end_of_a_recording_does_not_hasten_a_dump(sonde, program):
    sonde("record", "--last", "1h", "--method", "breakpoint", "-f", "recurse", "--slower-than",
          "500us", "--", program, "shapes")
    assert len(list(Path().glob("perf.data.2*"))) == 1 and Path("perf.data").exists()
