"""sonde exporter, following this test's own processes through folders that stand in for cgroups."""
import base64
import gzip
import http.client
import json
import os
import re
import signal
import socket
import ssl
import subprocess
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from support import debug_info
from support.exporter import (FAULTS, FAULTS_EACH, THREADS, cgroup, enter, exporters,
                              imitate_machine, rounds, running, until, workers)
from support.metrics import Page, prometheus_program
from support.pprof import totals_by_function
from support.tools import ROOT, need, run

ID, POD = "0123456789abcdef" * 4, "2fc932ce-fdcc-454b-97bd-aadfdeb4c340"
PACKAGING = ROOT / "packaging/exporter"


@pytest.fixture(autouse=True)
def machine(scratch_directory, monkeypatch):
    imitate_machine(monkeypatch)


@pytest.fixture
def start(sonde, machine):
    yield from exporters(sonde)


@pytest.fixture
def worker(cc):
    yield from workers(cc)


def test_a_metric_is_served_without_its_own_events(start, worker):
    process = worker("/a")
    before = time.monotonic()
    exporter = start("--cgroup", "/a", "-M", "page_faults_per_second")
    started = time.monotonic()
    process.work()
    time.sleep(0.5)
    asked = time.monotonic()
    page = exporter.page()
    rate = page.value("sonde_perf_metric", cgroup="/a", name="page_faults_per_second")
    seconds = THREADS * FAULTS_EACH / rate
    assert 0.98 * (asked - started) < seconds < 1.02 * (time.monotonic() - before)
    assert list(page.by("event", "sonde_perf_running_ratio")) == ["page-faults:u"]
    page.check_with_promtool()


def test_layouts_of_the_managers(start, worker):
    systemd_pod = f"/kubepods.slice/kubepods-pod{POD.replace('-', '_')}.slice"
    known = {
        "/slurm/uid_1000/job_1": ("slurm", "job", "1"),
        "/slurm_node1/uid_0/job_2": ("slurm", "job", "2"),
        "/system.slice/node1_slurmstepd.scope/job_3": ("slurm", "job", "3"),
        "/hpc.slice/hpc-slurm.slice/slurmstepd.scope/job_4": ("slurm", "job", "4"),
        "/system.slice/slurmstepd.scope/sEKNKTV3WPV500": ("slurm", "job", "sEKNKTV3WPV500"),
        f"/kubepods/besteffort/pod{POD}": ("k8s", "pod", POD),
        f"/kubepods/besteffort/pod{POD}/{ID}": ("k8s", "container", ID),
        f"/kubepods/pod{ID[:32]}": ("k8s", "pod", ID[:32]),
        systemd_pod: ("k8s", "pod", POD),
        f"{systemd_pod}/crio-{ID}.scope": ("k8s", "container", ID),
        f"{systemd_pod}/docker-{ID}.scope": ("k8s", "container", ID),
        "/machine/qemu-1-web-1.libvirt-qemu": ("libvirt", "guest", "web-1"),
        f"/docker/{ID}": ("docker", "container", ID),
        f"/libpod_parent/libpod-{ID}": ("podman", "container", ID),
        f"/user.slice/user@7.service/web.service/libpod-payload-{ID}": ("podman", "container", ID),
        "/user.slice/user@7.service": ("systemd", "service", "user@7.service"),
        f"/user.slice/user@7.service/user.slice/libpod-{ID}.scope": ("podman", "container", ID),
        r"/system.slice/a\x2db.service": ("systemd", "service", r"a\x2db.service"),
    }
    others = ["/slurm/uid_1000/job_1/step_0", "/slurm/uid_1000/job_x", "/docker/buildkit",
              f"{systemd_pod}/crio-conmon-{ID}.scope", f"/machine.slice/libpod-conmon-{ID}.scope",
              f"/docker/{ID}/system.slice/cron.service", "/machine.slice/machine-debian.scope",
              "/system.slice/noisy.service", "/system.slice/slurmstepd.scope/system",
              "/system.slice/slurmstepd.scope/sEKNKTV3WPV5U0",
              "/user.slice/user@7.service/slurmstepd.scope/job_5"]
    process = worker("/")
    for path in (*known, *others):
        enter(path, process)
    page = start("--exclude", "/*/noisy.*").page_with("/slurm/uid_1000/job_1")
    assert {labels["cgroup"]: (labels["manager"], labels["kind"], labels["id"])
            for labels, _ in page.select(FAULTS)} == known
    assert set(start("--manager", "Docker", "--collector.libvirt").page().states()) == {
        f"/docker/{ID}", "/machine/qemu-1-web-1.libvirt-qemu"}


@pytest.mark.parametrize("glob", ["/jobs/*", "jobs/*/", "//jobs//?", "{}/jobs/*"])
def test_globs_as_typed(start, glob):
    cgroup("/jobs/a/below")
    exporter = start("--manager", "none", "--cgroup", glob.format(cgroup("").absolute()))
    assert list(exporter.page().states()) == ["/jobs/a"]


def test_any_name_is_one_label_value(start):
    names = {b'a"} 1': 'a"} 1', b"\\": "\\", b"\xff": "\ufffdff", b"\\xff": "\\xff",
             "\ufffdff".encode(): "\ufffdef\ufffdbf\ufffdbdff", b"\n": "\ufffd0a",
             b"\\n": "\\n", "é,b=".encode(): "é,b=", b"x" * 255: "x" * 255}
    exporter = start("--cgroup", "/*")
    for name in names:
        cgroup("/" + os.fsdecode(name))
    page = exporter.page()
    assert set(page.states()) == {f"/{label}" for label in names.values()}
    page.check_with_promtool()


def test_a_lost_queue_of_news_is_made_up_for(start):
    exporter = start("--cgroup", "/*")
    cgroup("/old")
    exporter.page()
    exporter.process.send_signal(signal.SIGSTOP)
    with open("cgroups/a", "wb", buffering=0) as a, open("cgroups/b", "wb", buffering=0) as b:
        for index in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
            (a, b)[index % 2].write(b".")
    cgroup("/new")
    cgroup("/old").rmdir()
    exporter.process.send_signal(signal.SIGCONT)
    until(lambda: exporter.page().states() == {"/old": "ended", "/new": "processes"})


def test_scrapers_at_once_see_rising_totals(start, worker):
    process = worker("/a")
    exporter = start("--cgroup", "/a")
    with ThreadPoolExecutor() as pool:
        scrapers = [pool.submit(lambda: [exporter.page().value(FAULTS) for _ in range(20)])
                    for _ in range(4)]
        for _ in range(10):
            process.work()
    assert all(totals == sorted(totals) for totals in (each.result() for each in scrapers))
    assert exporter.page().value(FAULTS) == rounds(10)


def test_ceems_names_and_flags(start, worker):
    guest = "/machine/qemu-{}-instance-0000002a.libvirt-qemu"
    Path("machine/etc/libvirt/qemu").mkdir(parents=True)
    Path("machine/etc/libvirt/qemu/instance-0000002a.xml").write_text(f"<uuid>{POD}</uuid>")
    processes = [worker(guest.format(1), PROFILE="1"), worker(guest.format(2), PROFILE=""),
                 worker("/slurm/uid_0/job_5", PROFILED="1")]
    exporter = start("--ceems-names", "--collector.slurm", "--collector.libvirt",
                     "--collector.perf.env-var=PROFILE")
    for process in processes:
        process.work()
    page = exporter.page()
    assert page.select("ceems_perf_page_faults_total") == [
        ({"hostname": socket.gethostname(), "manager": "libvirt", "uuid": POD}, rounds(2))]
    assert page.states()["/slurm/uid_0/job_5"] == "lacks_variable"


def test_a_container_is_told_its_nodes_name(start, worker):
    worker("/slurm/uid_0/job_5")
    page = start("--ceems-names", "--hostname", "node-7").page()
    assert page.by("hostname", "ceems_perf_page_faults_total").keys() == {"node-7"}


def test_ceems_flags_choose_events(start):
    if os.geteuid():
        pytest.skip("CEEMS's events include the kernel, which needs root")
    page = start("--collector.perf.hardware-events", "--collector.perf.hardware-cache-events",
                 "--collector.perf.software-events",
                 "--collector.perf.software-profilers=MinorFault,pagefault",
                 events=("-e", "page-faults")).page()
    events = list(page.by("event", "sonde_exporter_event_supported"))
    assert len(events) == 7 + 12 + 2 and {"minor-faults", "ref-cycles", "LLC-stores"} < set(events)


def test_a_guest_whose_file_comes_late_gets_its_uuid(start):
    cgroup("/machine/qemu-1-web.libvirt-qemu")
    exporter = start()
    assert "for want of its UUID" in exporter.log
    Path("machine/run/libvirt/qemu").mkdir(parents=True)
    Path("machine/run/libvirt/qemu/web.xml").write_text(f"<uuid>{POD}</uuid>")
    until(lambda: exporter.page().select("sonde_cgroup_state", id=POD, state="processes"))


def test_pages_and_refusals(start):
    exporter = start()
    assert exporter.get("/healthz").body == b"ok\n"
    assert b'href="metrics"' in exporter.get("/").body
    packed = exporter.get("/metrics", headers={"Accept-Encoding": "br, GZIP;q=0.5"})
    assert packed.getheader("Content-Encoding") == "gzip"
    assert packed.getheader("Content-Type").startswith("text/plain; version=0.0.4")
    assert Page(gzip.decompress(packed.body).decode()).value("process_resident_memory_bytes") > 1e6
    assert exporter.get("/metrics", headers={"Accept-Encoding": "gzip;q=0"}).body.startswith(b"#")
    assert [exporter.get(path, **options).status for path, options in [
        ("/metrics", {"method": "HEAD"}), ("/other", {}), ("/debug/pprof/profile", {}),
        ("/metrics", {"method": "POST"}), ("/metrics", {"headers": {"Content-Length": "9" * 12}}),
        ("/metrics", {"headers": {"Cookie": "x" * 33000}}),
    ]] == [200, 404, 404, 405, 413, 431]


def test_slow_clients_do_not_keep_a_scraper_out(start):
    exporter = start()
    before = exporter.page().value("process_open_fds")
    with ExitStack() as stack:
        clients = [stack.enter_context(exporter.connect()) for _ in range(300)]
        clients[-1].sendall(b"GET /metrics HTTP/1.1\r\nHo")
        page = exporter.page()
        assert page.value("process_open_fds") <= before + 160 and page.errors()["http"] >= 172
        assert clients[0].recv(1) == b""
        # A byte now and then buys no time.
        started = time.monotonic()
        time.sleep(5)
        clients[-1].sendall(b"s")
        assert clients[-1].recv(1) == b"" and time.monotonic() - started < 14


def test_tls_and_passwords(start):
    run(need("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
        "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
        "-keyout", "key.pem", "-out", "cert.pem")
    Path("users").write_bytes("\ufeffann:a:b#c \r\n\r\n# note\r\n bob : pä ss".encode())
    exporter = start("--tls-cert", "cert.pem", "--tls-key", "key.pem", "--basic-auth", "users")
    tls = ssl.create_default_context(cafile="cert.pem")

    def status(login):
        header = {"Authorization": "Basic " + base64.b64encode(login.encode()).decode()}
        return exporter.get("/metrics", tls=tls, headers=header).status

    assert [status(login) for login in ("ann:a:b#c", "bob:pä ss")] == [200, 200]
    assert {status(login) for login in ("ann:", "ann:a:b", "ann:a:b#ca:b#c", "ann:pä ss", ":",
                                        "ann")} == {401}
    assert exporter.get("/", tls=tls).getheader("WWW-Authenticate").startswith("Basic")
    assert exporter.get("/healthz", tls=tls).status == 200
    with pytest.raises((OSError, http.client.HTTPException)):
        exporter.get("/healthz")


@pytest.mark.parametrize("flags, status, message", [
    ("--listen 9777", 2, "an address and a port"),
    ("--listen 127.0.0.1:65536", 2, "an address and a port"),
    ("--listen 127.0.0.1:{taken}", 1, "already in use"),
    ("--tls-key hashed", 2, "go together"),
    ("--tls-key hashed --tls-cert hashed", 1, "must be PEM"),
    ("--tls-key empty --tls-cert empty", 1, "must be PEM"),
    ("--basic-auth hashed", 1, "line 2: expected the password itself"),
    ("--basic-auth empty", 1, "no line of NAME:PASSWORD"),
    ("--manager lxc", 2, "not one of slurm"),
    ("--cgroup=", 2, "empty"),
    ("--profile-dir=", 2, "empty"),
    ("--retention 1d", 2, "need --profile-dir"),
    ("--retention 7", 2, "at least 1m"),
    ("--max-size 100", 2, "at least 1M"),
    ("-F 0", 2, "from 1 to 1000"),
    ("--method cgroup", 1, "needs cgroup v2"),
    ("-e faults,faults", 2, "would both be sonde_perf_faults_total"),
    ("--collector.perf.cache-profilers=CpuCycles", 2, "not one of L1DataReadHit"),
])
def test_bad_settings(sonde, flags, status, message):
    Path("hashed").write_text("\nann:$2y$10$abc\n")
    Path("empty").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = flags.format(taken=taken.getsockname()[1]).split()
        result = sonde("exporter", "--listen", "127.0.0.1:0", *flags, status=status, timeout=30)
    assert message in result.stderr


def test_profiles(start):
    if os.geteuid():
        pytest.skip("profiles include the kernel, which needs root")
    exporter = start("--pprof")
    path = "/debug/pprof/profile?"
    command = ["sh", "-c", f"while {debug_info.build()}; do :; done"]
    with running(subprocess.Popen(command)) as shell, ThreadPoolExecutor(8) as pool:
        enter("/a", shell)
        cgroup("/empty")
        assert [exporter.get(path + query).status for query in (
            "seconds=0", "seconds=301", "seconds=x", "cgroup=/b", "cgroup=/a/..", "cgroup=/empty",
        )] == [400, 400, 400, 404, 404, 500]
        Path("cpu.pprof").write_bytes(exporter.get(path + "seconds=2&cgroup=/a").body)
        totals = totals_by_function("cpu.pprof", "cpu")
        assert max(totals, key=totals.get) == "inner"

        long = [pool.submit(exporter.get, path + "seconds=200&cgroup=/a") for _ in range(5)]
        until(lambda: any(each.done() for each in long))
        assert exporter.page().errors() == {"profile": 1}
        exporter.stop()
        assert sorted(each.result().status for each in long) == [429, 503, 503, 503, 503]


def test_prometheus_scrapes_it(start, worker):
    process = worker("/system.slice/slurmstepd.scope/job_42/step_0")
    exporter = start()
    process.work()
    Path("prometheus.yml").write_text(json.dumps({"scrape_configs": [{
        "job_name": "sonde", "scrape_interval": "200ms",
        "static_configs": [{"targets": [f"127.0.0.1:{exporter.port}"]}]}]}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def query(expression):
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            try:
                connection.request("GET", f"/api/v1/query?query={urllib.parse.quote(expression)}")
            except ConnectionRefusedError:
                return []
            response = connection.getresponse()
            assert response.status in (200, 503), response.read()
            return json.load(response)["data"]["result"] if response.status == 200 else []

    prometheus = prometheus_program("prometheus")
    with running(subprocess.Popen([prometheus, "--config.file=prometheus.yml",
                                   "--storage.tsdb.path=data",
                                   f"--web.listen-address=127.0.0.1:{port}"])):
        answer, = until(lambda: query(f'sum({FAULTS}{{manager="slurm", id="42"}})'), seconds=120)
        assert float(answer["value"][1]) == rounds(1)

        for panel in json.loads((PACKAGING / "dashboard.json").read_text())["panels"]:
            expression = panel["targets"][0]["expr"].replace("$__rate_interval", "1m")
            answers = query(re.sub(r"\$\w+", ".*", expression))
            assert answers or "rate(" in expression


def test_packaging(sonde):
    promtool = prometheus_program("promtool")
    run(promtool, "check", "rules", PACKAGING / "rules.yaml")
    run(promtool, "test", "rules", Path(__file__).with_name("exporter_rules.yaml"))

    defaults = re.search(r"what to count \(default: (.*?)\)",
                         " ".join(sonde("help", "exporter").stdout.split()))[1]
    for name in ("rules.yaml", "dashboard.json"):
        used = set(re.findall(r"sonde_perf_(\w+)_total", (PACKAGING / name).read_text()))
        assert used and used <= set(defaults.replace("-", "_").split(", "))

    unit = Path("sonde-exporter.service")
    unit.write_text((PACKAGING / unit).read_text().replace("=sonde ", f"={sonde.path} "))
    assert run(need("systemd-analyze"), "verify", "--man=no", unit.absolute()).stderr == ""
