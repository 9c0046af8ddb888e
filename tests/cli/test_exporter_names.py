"""The names that sonde exporter finds for pods, containers and Slurm jobs."""
import json
import os
import pwd
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.exporter import (FAULTS, cgroup, enter, exporters, imitate_machine, rounds, running,
                              until, workers)

A, B, C = (letter * 64 for letter in "abc")
POD_UID = "2fc932ce-fdcc-454b-97bd-aadfdeb4c340"
POD = f"/kubepods/burstable/pod{POD_UID}"
JOB = "/hpc.slice/slurmstepd.scope/sEKNKTV3WPV500"
AWAITING = "sonde_exporter_cgroups_awaiting_names"
NAMES = {"namespace", "pod", "container", "user", "account", "step"}
NOBODY = pwd.getpwnam("nobody").pw_uid


@pytest.fixture
def start(sonde, scratch_directory, monkeypatch):
    imitate_machine(monkeypatch)
    yield from exporters(sonde)


@pytest.fixture
def worker(cc):
    yield from workers(cc)


@pytest.fixture
def member():
    """Starts an idle process in a cgroup, under a title and as a user."""
    if os.geteuid():
        pytest.skip("acting as two users takes root")
    with ExitStack() as stack:
        def start_member(path, title="cat", user=0, **variables):
            process = stack.enter_context(running(subprocess.Popen(
                [title], executable=shutil.which("cat"), stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, bufsize=0, user=user, env=variables, cwd="/")))
            process.stdin.write(b"\n")
            process.stdout.readline()
            enter(path, process)
            return process
        yield start_member


def write(path, text=""):
    file = Path(f"machine{path}")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def names(page):
    return {labels["cgroup"]: {name: labels[name] for name in labels.keys() & NAMES}
            for labels, _ in page.select(FAULTS)}


def test_a_pod_whose_names_come_late_has_one_series_with_all_its_counts(start, worker):
    write("/var/log/pods/other_web_0/x")
    write(f"/var/log/containers/web_other_nginx-{B}.log")
    # Both are watched before the process enters, or the pod would find it only at its next look.
    cgroup(f"{POD}/{A}")
    exporter = start("--ceems-names")
    first = exporter.page()
    assert POD_UID not in first.text and first.value(AWAITING) == 2

    write(f"/var/log/pods/shop_web-5d_{POD_UID}/x")
    process = worker(f"{POD}/{A}")
    until(lambda: exporter.page().value(AWAITING) == 1)
    process.work()
    second = exporter.page()
    write(f"/var/log/containers/web-5d_shop_cart-api-{A}.log")
    process.work()
    last = exporter.page()

    pod = {"namespace": "shop", "pod": "web-5d"}
    assert names(second) == {POD: pod}
    assert names(last) == {POD: pod, f"{POD}/{A}": pod | {"container": "cart-api"}}
    assert last.by("kind", FAULTS) == {"pod": rounds(2), "container": rounds(2)}
    assert last.value("ceems_perf_page_faults_total", uuid=POD_UID) == rounds(2)
    assert last.value(AWAITING) == 0 and not last.errors()
    last.check_with_promtool()


def test_names_that_never_come_or_come_too_late_lose_and_double_nothing(start, worker):
    write(f"/var/log/pods/shop_web_{POD_UID}/x")
    write("/var/log/containers/other")
    slow, brief = worker(f"{POD}/{A}"), worker(f"{POD}/{B}")
    exporter = start()
    slow.work()
    brief.work()
    shutil.rmtree(cgroup(f"{POD}/{B}"))
    assert exporter.page().value(FAULTS, id=B, pod="web") == rounds(1)
    assert until(lambda: exporter.page().select(FAULTS, id=A, pod="web"))[0][1] == rounds(1)

    write(f"/var/log/containers/web_shop_app-{A}.log")
    enter(f"{POD}/{A}", slow)
    until(lambda: exporter.page().select(FAULTS, container="app"))
    slow.work()
    assert {labels.get("container"): value
            for labels, value in exporter.page().select(FAULTS, id=A)} == {
        None: rounds(1), "app": rounds(1)}


def test_a_link_that_was_cut_short_and_a_pod_that_a_user_has_made(start):
    long, mimic = "w" * 200, f"/user.slice/user@7.service{POD}"
    write(f"/var/log/pods/shop_{long}_{POD_UID}/x")
    write(f"/var/log/containers/{f'{long}_shop_app-{A}'[:251]}.log")
    write(f"/var/log/containers/{long}_shop_short-{A[:12]}.log")
    cgroup(f"{POD}/{A}")
    cgroup(mimic)
    pod = {"namespace": "shop", "pod": long}
    assert names(start("--manager", "k8s").page()) == {
        POD: pod, f"{POD}/{A}": pod | {"container": "app"}, mimic: {}}


def test_containers_by_their_managers_files(start):
    write("/etc/docker/daemon.json", '{\r\n  "data-root" : "/srv/docker"\r\n}\r\n')
    write(f"/srv/docker/containers/{A}/config.v2.json", json.dumps(
        {"Args": ['"Name": "/}', "\\"], "Config": {"Labels": {"Name": "/label"}}, "Name": "/web"}))
    lists = "/var/lib/containers/storage/overlay-containers"
    write(f"{lists}/containers.json", json.dumps(
        [{"id": C}, {"id": "9" * 64, "names": ["stopped"]}, {"id": B, "names": ["db", "alias"]}]))
    write(f"{lists}/volatile-containers.json", json.dumps([{"id": C, "names": ["once"]}]))
    expected = {f"/docker/{A}": "web", f"/libpod-{B}.scope": "db", f"/libpod-{C}.scope": "once"}
    for path in expected:
        cgroup(path)
    assert names(start().page()) == {path: {"container": name} for path, name in expected.items()}


def test_a_rootless_container_is_named_by_conmon_and_not_by_itself(start):
    Path("conmon").write_text('sh ./inside -c "$2" -n forged; :')
    Path("inside").write_text("sh -c 'echo $$; echo $PPID; echo; exec cat'; :")
    with running(subprocess.Popen(["sh", "./conmon", "-c", A, "-n", "web"], text=True,
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)) as conmon:
        pids = "".join(iter(conmon.stdout.readline, "\n"))
        for container in (A, B):
            (cgroup(f"/libpod-{container}.scope") / "cgroup.procs").write_text(pids)
        assert names(start().page()) == {f"/libpod-{A}.scope": {"container": "web"},
                                         f"/libpod-{B}.scope": {}}


def test_a_slurm_job_gets_its_names_with_its_first_task(start, member):
    member(f"{JOB}/step_extern/slurm", "slurmstepd: [3385.extern]")
    member(f"{JOB}/step_extern/user/task_0", SLURM_JOB_ACCOUNT="root")
    exporter = start("--ceems-names")
    assert names(exporter.page()) == {}

    member(f"{JOB}/step_0/slurm", "slurmstepd: [3385.0]")
    member(f"{JOB}/step_0/user/task_0", "slurmstepd: [3385.0]", NOBODY)
    assert names(exporter.page()) == {}

    member(f"{JOB}/step_0/user/task_0", user=NOBODY, SLURM_JOB_ACCOUNT='a"b', SLURM_JOB_ID="1",
           SLURM_JOB_USER="root")
    page = exporter.page()
    assert names(page) == {JOB: {"user": "nobody", "account": 'a"b'}}
    assert list(page.by("id", FAULTS)) == ["3385"]
    assert list(page.by("uuid", "ceems_perf_page_faults_total")) == ["3385"]


def test_a_slow_directory_of_users_holds_up_no_scrape(sonde_release, cc, scratch_directory,
                                                      monkeypatch):
    library = cc("slow_users.c", "-shared", "-fPIC")
    imitate_machine(monkeypatch)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    write("/run/sonde-accounts/7", "physics")
    for start in exporters(sonde_release):
        cgroup("/slurm/uid_54321/job_7")
        exporter = start()
        assert exporter.page().value(AWAITING) == 1
        Path("answer").touch()
        assert until(lambda page=exporter.page: [
            labels["user"] for labels, _ in page().select("sonde_cgroup_state")]) == ["ada"]


def test_a_task_cannot_give_its_job_another_number(start, member):
    member(f"{JOB}/step_0/user/task_0", user=NOBODY, SLURM_JOB_ID="7")
    member(f"{JOB}/step_0/slurm", "slurmstepd: [7.0]", NOBODY)
    assert list(start().page().by("id", FAULTS)) == ["sEKNKTV3WPV500"]


def test_a_prologues_account_is_believed_over_the_jobs_own(start, member):
    job = "/slurm/uid_54321/job_7"
    write("/run/sonde-accounts/7", "physics\r\n")
    member(f"{job}/step_batch", user=NOBODY, SLURM_JOB_ACCOUNT="chemistry")
    assert names(start().page_with(job)) == {job: {"user": "54321", "account": "physics"}}


def test_steps_are_counted_only_by_a_glob_and_as_a_kind_of_their_own(start, worker):
    job = "/system.slice/slurmstepd.scope/job_7"
    tasks = [worker(f"{job}/step_{step}/user/task_0", SLURM_JOB_ACCOUNT="physics")
             for step in ("batch", "0")]
    plain, with_steps = start(), start("--cgroup", "/*/*/*/step_*", "--ceems-names")
    for task in tasks:
        task.work()
    page = with_steps.page()
    assert plain.page().by("kind", FAULTS, account="physics") == {"job": rounds(2)}
    assert page.by("step", FAULTS, kind="step", id="7", account="physics") == {
        "batch": rounds(1), "0": rounds(1)}
    assert page.by("uuid", "ceems_perf_page_faults_total") == {"7": rounds(2)}
