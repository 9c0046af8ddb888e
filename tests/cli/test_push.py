"""sonde push, from generated folders to a stand-in for Pyroscope. The exporter does the same."""
import base64
import fcntl
import itertools
import os
import shutil
import signal
import struct
import subprocess
import threading
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.pushing import PERIOD, Folder, make_program, minutes_ago
from support.pyroscope import Answer, Profile, error, push_error, serving
from support.remote import wait_until
from support.tools import SANITIZER_STATUS, need, run

WORK = {"/a": {"main;parse": 3, "main;solve": 5}, "/b": {"main;write": 2}, "/c": {"main": 1}}
SECRET = "s3cr3t"
ONCE = ("--retry-for", "0")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return make_program(tmp_path_factory.mktemp("program"))


@pytest.fixture
def folder(program, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    return Folder(program)


@pytest.fixture
def server():
    with serving() as pyroscope:
        yield pyroscope
    if pyroscope.requests:
        assert pyroscope.read_with_go()


@pytest.fixture
def push(sonde, folder, server):
    """Returns the log."""
    return lambda *flags, url=server.url, status=0: sonde(
        "push", *flags, folder.path, url, status=status).stderr


@pytest.fixture
def pushing(sonde, folder, server):
    @contextmanager
    def start(*flags):
        with open("log", "a") as log, sonde.start(
                "push", *flags, folder.path, server.url, stderr=log) as process:
            try:
                yield process
            finally:
                process.kill()
        assert process.returncode != SANITIZER_STATUS, Path("log").read_text()
    return start


def answering(*answers):
    """Raises each in turn, and then lets requests through."""
    left = list(answers)

    def hook(request):
        if left:
            raise left.pop(0)
    return hook


@contextmanager
def failing_after_one(server, answer):
    def hook(request):
        if server.stored:
            raise answer
    server.before = hook
    yield
    server.before = answering()


def refusing(cgroup, answer):
    def hook(request):
        if f"cgroup={cgroup}}}" in request.query["name"]:
            raise answer
    return hook


def assert_all_once(server, folder):
    assert server.totals() == folder.expected and not server.repeats


def test_totals_are_those_of_the_report(sonde, folder, server, push):
    files = [folder.add(minutes_ago(3), WORK), folder.add(minutes_ago(3), WORK, host="n2"),
             folder.add(minutes_ago(2) + 17, {"/a": {"main;solve;parse": 4}})]
    assert "7 sent, 0 refused; files: 0 waiting" in push()
    assert_all_once(server, folder)
    reported = Counter()
    for file in files:
        for row in sonde.json("report", "-i", file, "--sort", "sym")["events"][0]["rows"]:
            reported[row["sym"]] += row["period"]
    assert server.read_with_go() == reported and reported["parse"] == 10 * PERIOD
    assert {Profile(request.body).period for request in server.requests} == {PERIOD}
    assert {host: sum(stacks.values()) for host, stacks in server.totals("hostname").items()} == {
        "n1": 15 * PERIOD, "n2": 11 * PERIOD}
    assert "0 sent" in push() and len(server.requests) == 7


def test_a_sample_goes_to_its_innermost_job_only(folder, server, push):
    pod = {"manager": "k8s", "kind": "pod", "id": "u", "pod_uid": "u", "namespace": "shop",
           "pod": "web-1"}
    job = {"manager": "slurm", "kind": "job", "id": "7", "user": "ann", "account": "bio"}
    jobs = {"/pod": pod, "/pod/c": {"kind": "container", "id": "c0ffee", "container": "nginx"},
            "/job": job, "/job/step_0": {"step": "0"}, "/idle": {},
            "/unit": {"manager": "systemd", "id": "getty@tty1.service"}}
    counts = {"/pod": 1, "/pod/c": 2, "/pod/c/inner": 4, "/pod/cc": 8, "/job/step_0/task_0": 16,
              "/job/other": 32, "/unit": 64, "/jobless": 128}
    folder.add(minutes_ago(1), {path: {"main": count} for path, count in counts.items()}, jobs)
    push("--push-label", "cluster=west")
    assert {path: stacks["main"] // PERIOD for path, stacks in server.totals().items()} == {
        "/pod": 9, "/pod/c": 6, "/job/step_0": 16, "/job": 32, "/unit": 64}
    labels, common = server.labels(), {"hostname": "n1", "cluster": "west"}
    assert labels["/pod/c"] == pod | jobs["/pod/c"] | common | {
        "cgroup": "/pod/c", "service_name": "shop.nginx"}
    assert labels["/job/step_0"] == job | common | {
        "cgroup": "/job/step_0", "step": "0", "service_name": "slurm"}
    assert labels["/unit"]["service_name"] == "getty_tty1.service"


def test_names_stay_text(folder, server, push):
    names = ["a,__name__=memory", "a}b", "{", " a", "a ", "a", "\u00a0a", "a=b", "a&name=b%20+#",
             "'\"\\", "größe", "日本", "x" * 300]
    long = "ä" * 1500
    jobs = {f"/{name}": {"user": name, "manager": "libvirt", "guest": name}
            for name in [*names, "a\nb\udcff", long + "1", long + "2"]}
    folder.add(minutes_ago(1), dict.fromkeys(jobs, {"main": 1}), jobs)
    push("--push-label", "site=a,b}")
    labels = server.labels()
    assert len(labels) == len(jobs) and {len(each) for each in labels.values()} == {7}
    assert [labels[f"/{name}"]["user"] for name in names] == names
    assert "/a\ufffd0ab\ufffdff" in labels and set(server.totals("site")) == {"a,b}"}


@pytest.mark.parametrize("depth", [0, 120])
def test_a_large_profile_goes_in_parts(sonde_release, folder, server, depth):
    """There are too many stacks, or fewer that take too many bytes."""
    pairs = itertools.islice(itertools.product(range(130), repeat=2), 12000 if depth else None)
    folder.add(minutes_ago(1), {"/a": {"main;" * depth + f"f{a};f{b}": 1 for a, b in pairs}})
    server.size_limit = 1 << 20
    with failing_after_one(server, Answer(503)):
        sonde_release("push", *ONCE, folder.path, server.url, status=1)
    sonde_release("push", folder.path, server.url)
    assert len(server.stored) == 2
    assert_all_once(server, folder)


def test_a_thousand_jobs_need_few_connections(sonde_release, folder, server):
    folder.add(minutes_ago(1), {f"/job_{number}": {"main;solve": 2} for number in range(1000)})
    sonde_release("push", folder.path, server.url)
    assert_all_once(server, folder)
    assert len({request.client for request in server.requests}) <= 32
    assert server.read_with_go() == {"solve": 2000 * PERIOD}
    server.requests.clear()


def test_a_slow_server_gets_requests_side_by_side(folder, server, push):
    folder.add(minutes_ago(1), {f"/{number}": {"main": 1} for number in range(9)})
    together = threading.Barrier(8, timeout=60)
    server.before = lambda request: server.stored and together.wait()
    push("--push-timeout", "2m")
    assert_all_once(server, folder)


PAGE = {"Content-Type": "text/html"}


@pytest.mark.parametrize("answer, words", [
    (Answer(0), "wait to be pushed"),
    (Answer(503), "answers 503"),
    (Answer(403), "does not accept the credentials"),
    (Answer(400, "<html>No required SSL certificate was sent", PAGE), "answers 400"),
    (Answer(200, "<html>Log in", PAGE), "is not at that URL"),
    (error(400, "no org id", "invalid_argument"), "--push-tenant"),
    (push_error("resource_exhausted", "push rate limit (4.0 MiB) exceeded"), "push rate limit"),
    (push_error("unknown", "labels '{a=\"invalid_argument\"}': \x1b[2J is down"), "is down"),
], ids=lambda value: getattr(value, "status", ""))
def test_what_is_no_fault_of_the_profile_loses_nothing(folder, server, push, answer, words):
    folder.add(minutes_ago(2), WORK)
    folder.add(minutes_ago(1), WORK)
    with failing_after_one(server, answer):
        log = push(*ONCE, status=1)
    assert words in log and "\x1b" not in log and "1 sent, 0 refused; files: 2 waiting" in log
    push()
    assert_all_once(server, folder)


def test_waits_grow_and_honour_retry_after(folder, server, push):
    folder.add(minutes_ago(1), {"/a": {"main": 1}})
    server.before = answering(Answer(429, headers={"Retry-After": "2"}), Answer(502), Answer(502))
    assert "pushing goes on" in push()
    times = [request.arrived for request in server.requests]
    waits = [after - before for before, after in zip(times, times[1:])]
    assert len(waits) == 3 and waits[0] >= 2 and waits[1] >= 0.5 and waits[2] >= 1
    assert_all_once(server, folder)


def test_after_an_unknown_outcome_the_very_same_request_is_sent(folder, server, push):
    folder.add(minutes_ago(1), WORK)
    given_up = threading.Event()
    server.after = lambda request: given_up.wait(60)
    assert "timed out" in push(*ONCE, "--push-timeout", "2s", status=1)
    given_up.set()
    wait_until(lambda: server.stored)
    push()
    first, second = server.requests[:2]
    assert (first.target, first.body) == (second.target, second.body)
    assert server.totals() == folder.expected and server.repeats == 1


@pytest.mark.parametrize("number, repeats", [(signal.SIGTERM, 0), (signal.SIGKILL, 1)])
def test_a_restart_goes_on_within_the_file(folder, server, push, pushing, number, repeats):
    folder.add(minutes_ago(1), WORK)
    with failing_after_one(server, Answer(503)):
        push(*ONCE, status=1)
    stored, signalled = threading.Event(), threading.Event()
    server.after = lambda request: (stored.set(), signalled.wait(60))
    with pushing() as process:
        assert stored.wait(60)
        process.send_signal(number)
        signalled.set()
        process.wait(60)
    before = server.repeats
    push()
    assert server.totals() == folder.expected and server.repeats - before == repeats


@pytest.mark.parametrize("answer", [
    push_error("invalid_argument", "invalid labels '{a=\"' is outside of ingestion window (profile "
               "timestamp: 1, the ingestion window starts at 2\"}' with error: no good"),
    Answer(413)], ids=["invalid", "large"])
def test_a_refused_profile_holds_up_no_other(folder, server, push, answer):
    folder.add(minutes_ago(2), WORK)
    folder.add(minutes_ago(1), WORK)
    server.before = refusing("/a", answer)
    log = push(status=1)
    assert "the profile of /a in" in log and f"refused: the server answers {answer.status}" in log
    assert "4 sent, 2 refused; files: 0 waiting" in log and "0 sent, 0 refused" in push()
    del folder.expected["/a"]
    assert_all_once(server, folder)


@pytest.mark.parametrize("answer", [
    push_error("resource_exhausted", "Maximum active series limit exceeded (5000/5000)"),
    Answer(500)], ids=["series", "fault"])
def test_a_profile_that_keeps_failing_waits_while_the_others_go(folder, server, push, answer):
    folder.add(minutes_ago(2), WORK)
    folder.add(minutes_ago(1), {"/b": {"main": 1}})
    server.before = refusing("/a", answer)
    assert "3 sent, 0 refused; files: 1 waiting" in push("--retry-for", "29s", status=1)
    server.before = answering()
    assert "1 sent" in push()
    assert_all_once(server, folder)


def test_what_is_too_old_can_be_filled_in_later(folder, server, push):
    for start in (old := minutes_ago(200)), old + 60, minutes_ago(1):
        folder.add(start, WORK)
    log = push(status=1)
    assert "reject_older_than" in log and "3 sent, 6 refused; files: 0 waiting" in log
    server.oldest_s = 86400
    assert "6 sent" in push()
    assert_all_once(server, folder)
    assert Path("profiles/pushed-n1/files").read_text().count("done") == 2


def test_what_is_older_than_pushing_itself_is_told_apart(folder, server, pushing):
    def log_of(start):
        folder.add(start, WORK)
        count = len(server.requests)
        with pushing("--follow") as process:
            wait_until(lambda: len(server.requests) > count)
            process.terminate()
            process.wait(60)
        return Path("log").read_text().rpartition("-n1.data")[2]

    began, since = minutes_ago(0), Path("profiles/pushed-n1/since")
    assert log_of(minutes_ago(200)).startswith(", from before pushing began, is too old")
    assert began <= int(since.read_text()) <= minutes_ago(0)
    since.write_text(f"{minutes_ago(150)}\n")
    assert log_of(minutes_ago(100)).startswith(" is too old")


@pytest.mark.parametrize("number, fate", [(signal.SIGSEGV, "0 waiting, 1 damaged"),
                                          (signal.SIGKILL, "1 waiting, 0 damaged"),
                                          (signal.SIGSTOP, "1 waiting, 0 damaged")])
def test_a_file_that_ends_its_reader_holds_up_no_other(sonde_release, cc, folder, server, number,
                                                       fate):
    fatal = folder.add(minutes_ago(2), {"/fatal": {"main": 1}})
    folder.add(minutes_ago(1), WORK)
    environment = os.environ | {"LD_PRELOAD": str(cc("fatal_file.c", "-shared", "-fPIC")),
                                "FATAL_FILE": str(fatal), "FATAL_SIGNAL": str(int(number))}
    log = sonde_release("push", *ONCE, folder.path, server.url, env=environment, status=1).stderr
    assert f"{fatal.name} has {'stalled' if number == signal.SIGSTOP else 'ended'}" in log
    assert f"3 sent, 0 refused; files: {fate}" in log
    del folder.expected["/fatal"]
    assert_all_once(server, folder)


def test_a_file_from_the_future_waits(folder, server, push):
    folder.add(minutes_ago(-30), WORK)
    log = push(*ONCE, status=1)
    assert "outside of ingestion window" in log and "0 refused; files: 1 waiting" in log


def test_a_clock_that_is_set_back_loses_nothing(folder, server, push):
    start = minutes_ago(9)
    for offset in 0, 60, 180:
        folder.add(start + offset, WORK)
    push()
    for offset in -60, 61, 120:
        folder.add(start + offset, WORK)
    push()
    assert_all_once(server, folder)


def test_files_that_grow_or_were_cut_short_or_are_damaged(folder, server, push):
    crashed, held, _ = (folder.add(minutes_ago(age), WORK, finished=False) for age in (9, 8, 7))
    folder.add(minutes_ago(20), WORK).write_text("not a recording, and long enough to tell " * 9)
    for file in crashed, held:
        os.utime(file, (0, 0))
    with held.open("r+b") as writer:
        fcntl.fcntl(writer, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))
        assert "3 sent, 0 refused; files: 0 waiting, 1 damaged" in push(status=1)
    assert "3 sent, 0 refused; files: 0 waiting, 0 damaged" in push()


def test_following_and_a_second_pusher(folder, server, push, pushing):
    folder.add(minutes_ago(1), WORK)
    arrived, released = threading.Event(), threading.Event()
    server.before = lambda request: (arrived.set(), released.wait(60))
    with pushing("--follow", "--push-timeout", "2m") as process:
        assert arrived.wait(60)
        assert "0 sent, 0 refused; files: 1 waiting" in push(*ONCE, status=1)
        released.set()
        folder.add(minutes_ago(0), WORK)
        wait_until(lambda: len(server.stored) == 6)
        process.terminate()
        assert process.wait(60) == 0
    assert_all_once(server, folder)


def test_again_and_last(folder, server, push):
    folder.add(minutes_ago(30), WORK)
    folder.add(minutes_ago(1), WORK)
    assert "6 sent" in push("--again") and not Path("profiles/pushed-n1").exists()
    assert "3 sent" in push("--last", "10m") and "3 sent" in push()


@pytest.mark.parametrize("text, words", [("", "damaged"), ("sonde-pushed 1\n60 x done", "damaged"),
                                         ("sonde-pushed 2\n", "newer sonde")])
def test_nothing_is_sent_on_a_guess(folder, server, push, text, words):
    folder.add(minutes_ago(1), WORK)
    Path("profiles/pushed-n1").mkdir()
    Path("profiles/pushed-n1/files").write_text(text)
    assert words in push(status=1) and not server.requests


def test_the_notes_follow_the_folder_and_its_owner(folder, server, push):
    if os.geteuid():
        pytest.skip("needs root")
    old = folder.add(minutes_ago(200), WORK)
    folder.add(minutes_ago(1), WORK)
    os.chown(folder.path, 1234, 1234)
    push(status=1)
    assert {path.stat().st_uid for path in folder.path.glob("pushed-n1/**/*")} == {1234}
    old.unlink()
    push()
    assert sorted(os.listdir("profiles/pushed-n1")) == ["files", "lock"]
    assert "too-old" not in Path("profiles/pushed-n1/files").read_text()


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


@pytest.mark.parametrize("flag, wrong, right, header", [
    ("--push-basic-auth", f"ann:{SECRET}", "\ufeff# me\r\n ann : pä:ss \r\n", basic("ann:pä:ss")),
    ("--push-token", SECRET, "\ufeffbearer  ab.c-d=\r\n\r\n", "Bearer ab.c-d=")],
    ids=["basic", "token"])
def test_wrong_credentials_can_be_replaced(folder, server, pushing, flag, wrong, right, header):
    folder.add(minutes_ago(1), WORK)
    server.authorization, server.wants_tenant, server.prefix = header, True, "/behind/proxy"
    server.url += "/behind/proxy/"
    Path("secret").write_text(wrong)
    with pushing("-v", flag, "secret", "--push-plain-credentials", "--push-tenant", "a") as process:
        wait_until(lambda: server.requests)
        Path("secret").write_bytes(right.encode())
        assert process.wait(120) == 0
    log = Path("log").read_text()
    assert "credentials" in log and SECRET not in log and basic(wrong)[6:] not in log
    assert server.requests[-1].headers["X-Scope-OrgID"] == "a"
    assert_all_once(server, folder)


def test_credentials_go_nowhere_else(folder, server, push):
    folder.add(minutes_ago(1), WORK)
    Path("token").write_text(SECRET)
    server.authorization = f"Bearer {SECRET}"
    flags = (*ONCE, "-v", "--push-token", "token", "--push-plain-credentials")
    with serving() as other:
        server.before = answering(Answer(307, headers={"Location": f"{other.url}/ingest"}),
                                  error(500, f"cannot check {SECRET}"))
        assert "redirects are not followed" in push(*flags, status=1) and not other.requests
    assert SECRET not in push(*flags, status=1) and len(server.requests) == 2


def make_certificate(name, address):
    run(need("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
        "-nodes", "-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{address}",
        "-keyout", f"{name}.key", "-out", f"{name}.crt")
    Path(name).write_text(Path(f"{name}.crt").read_text() + Path(f"{name}.key").read_text())
    Path(f"{name}.crt").write_bytes(Path(f"{name}.crt").read_bytes().replace(b"\n", b"\r\n"))


def test_tls_is_verified_both_ways(sonde, folder, push):
    folder.add(minutes_ago(1), WORK)
    for name, address in ("server", "127.0.0.1"), ("node", "127.0.0.1"), ("other", "127.0.0.9"):
        make_certificate(name, address)
    node = ("--push-cert", "node.crt", "--push-key", "node.key")
    with serving("other") as misnamed:
        assert "127.0.0.1" in push(*ONCE, "--push-ca", "other.crt", url=misnamed.url, status=1)
        assert not misnamed.requests
    with serving("server", clients="node.crt") as secure:
        assert "certificate" in push(*ONCE, *node, url=secure.url, status=1)
        push(*ONCE, "--push-ca", "server.crt", url=secure.url, status=1)
        shutil.copy("other.crt", "ca")
        with sonde.start("push", "--push-ca", "ca", *node, folder.path, secure.url,
                         stderr=subprocess.PIPE, text=True) as process:
            assert "certificate" in process.stderr.readline() and not secure.requests
            shutil.copy("server.crt", "ca")
            assert process.wait(120) == 0
        assert_all_once(secure, folder)


@pytest.mark.parametrize("words, status, message", [
    ("{address}", 2, "must start with https://"),
    ("http://ann:{secret}@{address}", 2, "--push-basic-auth"),
    ("{url}?key={secret}", 2, "no ? or #"),
    ("{url}99999", 2, "malformed"),
    ("--push-token token {url}", 2, "--push-plain-credentials"),
    ("--push-ca token {url}", 2, "https://"),
    ("--push-token token --push-basic-auth users https://{address}", 2, "exclude each other"),
    ("--push-cert token https://{address}", 2, "go together"),
    ("--push-ca missing https://{address}", 1, "cannot open missing"),
    ("--push-token users https://{address}", 1, "one token"),
    ("--push-basic-auth users https://{address}", 1, "more than one line"),
    ("--push-basic-auth token https://{address}", 1, "NAME:PASSWORD"),
    ("--push-tenant a/b {url}", 2, "Pyroscope allows"),
    ("--push-label a-b=c {url}", 2, "NAME=VALUE"),
    ("--push-label user=c {url}", 2, "sets that label itself"),
    ("--push-label a=b --push-label a=c {url}", 2, "twice"),
    ("", 2, "a folder and a server's URL"),
])
def test_bad_settings(sonde, folder, server, words, status, message):
    folder.add(minutes_ago(1), WORK)
    Path("token").write_text(SECRET)
    Path("users").write_text(f"ann:{SECRET}\nbob:{SECRET}\n")
    words = words.format(url=server.url, address=server.url.partition("//")[2], secret=SECRET)
    log = sonde("push", *ONCE, folder.path, *words.split(), status=status).stderr
    assert message in log and SECRET not in log and not server.requests


def test_the_exporter_checks_its_settings_first(sonde, server):
    assert "need --push" in sonde("exporter", "--push-tenant", "a", status=2).stderr
    assert "Pyroscope allows" in sonde("exporter", "--push", server.url, "--push-tenant", "..",
                                       status=2).stderr
