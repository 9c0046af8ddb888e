"""The shipped unit under systemd, beside a service, a Slurm job and a Podman container."""
import time
from pathlib import Path

import pytest

from support.node import WORK_IMAGE, Exporter, check_counts, check_split, stacks_in

UNIT = "sonde-exporter.service"
PROFILES = "/var/lib/sonde-exporter/profiles"
AS_ALICE = "setpriv --reuid alice --regid alice --init-groups"


def log_of(node):
    return node.run(f"journalctl -o cat _SYSTEMD_INVOCATION_ID="
                    f"$(systemctl show --value -p InvocationID {UNIT})")


@pytest.fixture(scope="module")
def exporter(node):
    node.run(f"""
        sysctl kernel.perf_event_paranoid=2
        echo 'ARGS="--pprof"' >/etc/default/sonde-exporter
        systemctl enable /usr/share/sonde/exporter/{UNIT}
        systemctl stop {UNIT}
        systemctl clean --what=all {UNIT}
        systemctl start {UNIT}""")
    exporter = Exporter(node)
    exporter.await_health()
    yield exporter
    node.run(f"systemctl stop {UNIT}")


@pytest.fixture
def profile_of(node, sonde_release):
    def profile_of(*choice):
        # The newest file lags a few seconds behind.
        time.sleep(15)
        return stacks_in(sonde_release, node.get(PROFILES), *choice)
    return profile_of


def test_a_service(node, exporter, profile_of):
    node.run("systemd-run --collect --unit known --uid alice -p PrivateTmp=yes "
             f"/home/alice/gated_split {node.gates('service')}")
    before, after = exporter.watch("service", id="known.service")
    assert before.labels == {"cgroup": "/system.slice/known.service", "manager": "systemd",
                             "kind": "service", "id": "known.service"}
    check_counts(before, after)
    check_split(profile_of("--job", "known.service"))


def test_a_slurm_job_with_two_steps(node, exporter, profile_of):
    job = node.run(f"""
        cp {node.put(Path(__file__).with_name("slurm.conf"))} /etc/slurm
        systemctl restart slurmctld slurmd
        cd /home/alice
        {AS_ALICE} sbatch --parsable --account physics --wrap '
            srun ./gated_split {node.gates("step0")}
            srun python3 gated_split.py {node.gates("step1")}'""").strip()
    for step in "01":
        before, after = exporter.watch(f"step{step}", manager="slurm", id=job)
        check_counts(before, after)
        assert "slurmstepd.scope/" in before.labels.pop("cgroup")
        assert before.labels == {"manager": "slurm", "kind": "job", "id": job, "user": "alice",
                                 "account": "physics"}

    for step, command in ("0", "gated_split"), ("1", "python3"):
        stacks = profile_of("--job", job, "--label", f"step={step}", "--label", "account=physics")
        check_split(stacks)
        assert {stack[0] for stack in stacks if "three_quarters" in stack} == {command}
    table = node.run(f"sonde report -i {PROFILES} --job {job} --sort user,sym")
    assert any({"alice", "three_quarters"} <= set(row.split()) for row in table.splitlines())


def test_a_podman_container(node, podman, exporter, profile_of):
    container = node.run("podman run --detach --replace --name web --network none --user 1234 "
                         f"-v /run/gates:/run/gates {WORK_IMAGE} {node.gates('web')}").strip()
    before, after = exporter.watch("web", id=container)
    assert before.labels == {"cgroup": f"/machine.slice/libpod-{container}.scope",
                             "manager": "podman", "kind": "container", "id": container,
                             "container": "web"}
    check_counts(before, after)
    check_split(profile_of("--job", container))
    functions = exporter.functions(f"from={int(time.time() - 3600) * 1000}&job={container}")
    assert functions["three_quarters"] > 2 * functions["one_quarter"] > 0


def test_a_live_profile(exporter):
    assert exporter.sample_busy_service()["three_quarters"]


def test_nothing_has_gone_wrong(node, exporter):
    page = exporter.page()
    page.check_with_promtool()
    assert page.errors() == {}, log_of(node)
    assert page.value("sonde_exporter_method", method="shared")
    node.run(f"systemctl stop {UNIT}")
    assert node.run(f"systemctl show --value -p Result -p NRestarts {UNIT}").split() == [
        "success", "0"]
    assert node.run(f"{AS_ALICE} ls {PROFILES} 2>&1", status=2).endswith("Permission denied\n")


def test_debians_own_setting_is_named_as_the_obstacle(node, exporter):
    node.run(f"""
        sysctl kernel.perf_event_paranoid=3
        systemctl restart {UNIT}
        until [ $(systemctl show --value -p ExecMainStatus {UNIT}) != 0 ]; do sleep 1; done""")
    assert "sysctl kernel.perf_event_paranoid=2" in node.run(f"journalctl -o cat -u {UNIT} -n 20")
