"""`sonde calls` by uprobes and by arm64's breakpoints, on a device and over --target."""
import pytest

from support.calls import FLAGS, check_server, function_in
from support.tools import PROGRAMS, need, run

pytestmark = [pytest.mark.device, pytest.mark.statistical]

COMPILERS = {"arm64": "aarch64-linux-gnu-g++", "x86-64": "x86_64-linux-gnu-g++"}
PROBES = "/sys/kernel/tracing/uprobe_events"


def timing(name, mode, *flags):
    return f"sonde calls -f {name} {' '.join(flags)} -o calls.json -- ./slow_calls {mode}"


SNIPPETS = {
    "uprobe": timing("handle_request", "serve", "--slower-than 3ms") + f"; cat {PROBES}",
    "breakpoint": timing("handle_request", "serve", "--slower-than 3ms --method breakpoint"),
    "spread": timing("handle_request", "spread"),
    "escape": timing("may_not_return", "escape"),
    "many_returns": timing("many_returns", "shapes"),
    "leave_by_jump": timing("leave_by_jump", "shapes"),
    "pointer": timing("leave_by_jump", "pointer"),
    # Outside the first PID namespace, uprobes make samples.
    "sampled": "unshare -pf --mount-proc " + timing("handle_request", "spread"),
    "copy": timing("memcpy", "copy", "--slowest 1000"),
    "hot": timing("tiny", "hot"),
    "killed": f"""mkfifo input; ./slow_calls wait <input >output & server=$!; exec 3>input
        until [ -s output ]; do usleep 10000; done
        sonde calls -f handle_request -p $server 2>said 3>&- & timer=$!
        until grep -q Ctrl-C said; do usleep 10000; done
        kill -9 $timer; wait $timer || :
        printf x >&3; exec 3>&-; wait $server; grep -c done output
        {timing("recurse", "none")}; cat {PROBES}""",
}


def build(device, arch):
    program = device.folders.mktemp("program") / "slow_calls"
    run(need(COMPILERS[arch]), *FLAGS, "-static", PROGRAMS / "slow_calls.cc", "-o", program)
    return program


@pytest.fixture(scope="module", params=COMPILERS)
def outcomes(request, device):
    # The emulated x86-64 runs by the host's clock, so only its counts mean anything.
    names = SNIPPETS if request.param == "arm64" else ["spread", "escape", "many_returns",
                                                       "leave_by_jump", "pointer"]
    return device.run({name: SNIPPETS[name] for name in names}, put=[build(device, request.param)],
                      fetch=["calls.json", "lengths"], arch=request.param)


def result(outcomes, name):
    return function_in(outcomes[name].check().folder / "calls.json")


only_arm64 = pytest.mark.parametrize("outcomes", ["arm64"], indirect=True)


@only_arm64
@pytest.mark.parametrize("method", ["uprobe", "breakpoint"])
def test_each_slow_call_is_put_down_to_its_cause(outcomes, method):
    folder = outcomes[method].folder
    check_server(result(outcomes, method), folder / "lengths")
    assert f'"{method}"' in (folder / "calls.json").read_text()
    assert outcomes[method].stdout == ""


@pytest.mark.parametrize("name, counts", [
    ("spread", (400, 0)), ("escape", (100, 20)), ("many_returns", (40, 0)),
    ("leave_by_jump", (40, 0))])
def test_uprobes_see_each_call_and_its_end(outcomes, name, counts):
    function = result(outcomes, name)
    assert (function["calls"], function["unfinished"]) == counts


def test_a_caller_through_a_pointer_is_learnt(outcomes):
    function = result(outcomes, "pointer")
    assert function["calls"] == 100 > function["unfinished"]


@only_arm64
def test_uprobes_need_no_bpf(outcomes):
    function = result(outcomes, "sampled")
    assert (function["calls"], function["unfinished"]) == (400, 0)


@only_arm64
def test_a_static_program_is_held_until_it_has_chosen_its_memcpy(outcomes):
    calls = result(outcomes, "copy")["slowest"]
    assert sum(int(call["arguments"][2], 16) == 12345 for call in calls) == 200


@only_arm64
def test_a_hot_function_is_timed_in_bursts(outcomes):
    assert "timed in bursts" in outcomes["hot"].check().stderr
    assert 100 < result(outcomes, "hot")["calls"] < int(outcomes["hot"].stdout) / 5


@only_arm64
def test_a_killed_sonde_leaves_the_process_whole_and_the_next_clears_up(outcomes):
    assert outcomes["killed"].check().stdout == "1\n"


def test_over_a_target(sonde, device):
    with device.bare([build(device, "arm64")]) as bare:
        command = ("calls", "--target", bare.ssh_target, "-o", "calls.json")
        sonde(*command, "-f", "recurse", "--", "/work/slow_calls", "shapes", env=bare.environment)
        function = function_in("calls.json")
        assert (function["calls"], function["unfinished"]) == (120, 0)
        assert "spin" in function["slowest"][0]["stacks"][0]["frames"]
        refusal = sonde(*command, "-f", "recuse", "--", "/work/slow_calls", status=1,
                        env=bare.environment)
        assert "did you mean 'recurse'?" in refusal.stderr
