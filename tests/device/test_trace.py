"""Stepping on arm64, where calls use a link register and atomics are exclusive loads and stores."""
import pytest

from support.traced import COUNTED_INSTRUCTIONS, FLAGS, REQUEST, SCENARIOS, own_calls

pytestmark = pytest.mark.device

STEP = "sonde trace --engine step -o trace.json"

ATTACH = f"""
mkfifo requests notices
./traced_calls serve <requests >answers &
server=$!
exec 3>requests
printf 1 >&3
until [ -s answers ]; do sleep 0.01; done
{STEP} --trigger handle_request -p $server 2>notices 3>&- &
exec 4<notices
read -r notice <&4
printf 2 >&3
wait $!
printf 3 >&3
exec 3>&-
wait $server
cat answers
"""
WATCH = ATTACH.replace("--engine step", "--engine sample -F 100").replace(
    "read -r notice <&4", """until read -r notice <&4; echo "$notice" | grep -q Ctrl-C; do
    echo "$notice" >&2
done
grep TracerPid /proc/$server/status""")


@pytest.fixture(scope="module")
def outcomes(device):
    program = device.cc("traced_calls.c", *FLAGS, "-march=armv8-a", "-mno-outline-atomics")
    snippets = {name: f"{STEP} --trigger {name} -- ./traced_calls {name}"
                for name in (*SCENARIOS, "exclusive")}
    return device.run(snippets | {"attach": ATTACH, "watch": WATCH}, put=[program],
                      fetch=["trace.json"])


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_stepped_call_has_its_exact_shape(outcomes, scenario):
    total, calls = SCENARIOS[scenario]
    assert own_calls(outcomes[scenario].json("trace.json")) == calls
    assert outcomes[scenario].stdout == f"total {total}\n"


def test_time_is_instructions(outcomes):
    (span,) = outcomes["counted"].json("trace.json")["threads"][0]["spans"]
    assert span["end_ns"] - span["start_ns"] == COUNTED_INSTRUCTIONS


def test_an_exclusive_sequence_is_passed_whole_and_counted(outcomes):
    (span,) = outcomes["exclusive"].json("trace.json")["threads"][0]["spans"]
    assert span["end_ns"] - span["start_ns"] == 11


def test_an_attached_process_goes_on_after_its_call(outcomes):
    assert own_calls(outcomes["attach"].json("trace.json")) == [REQUEST]
    assert outcomes["attach"].stdout == "123total 3\n"


def test_a_hardware_breakpoint_is_the_trigger_of_a_running_process(outcomes):
    threads = outcomes["watch"].json("trace.json")["threads"]
    assert [mark["message"] for thread in threads for mark in thread["marks"]] == ["handle_request"]
    assert outcomes["watch"].stdout == "TracerPid:\t0\n123total 3\n"
