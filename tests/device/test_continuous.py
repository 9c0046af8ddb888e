"""sonde exporter --profile-dir on real cgroups. Its files are read here, where no binary is."""
import calendar
import os
import re
from collections import Counter

import pytest

from support.continuous import files_in, is_finished, jobs_in, stacks_in
from support.metrics import Page
from support.pyroscope import Pyroscope, Request, serving
from support.runtimes import period_of, stacks
from support.tools import ROOT, need, run

pytestmark = [pytest.mark.device, pytest.mark.statistical]

# These would add half as much time again, so they run only when all boots are asked for.
ON_REQUEST = ("failed write", "pruning", "cpus")
BOOTS_ALL = "SONDE_TEST_ALL_BOOTS" in os.environ

HZ = 199
PERIOD_NS = 10**9 // HZ
# On this device, an instruction takes a nanosecond.
SECOND = 10**9
SLURM_JOB = "/system.slice/slurmstepd.scope/job_11"
CONTAINER = f"/system.slice/docker-{'b' * 64}.scope"
WRITTEN = "sonde_profile_written_samples_total"
LOST = "sonde_profile_lost_samples_total"
MAX_RATE = "/proc/sys/kernel/perf_event_max_sample_rate"
CPU = "/sys/devices/system/cpu/cpu1/online"


def snippet(text, flags="", hz=HZ, kernel_names=False):
    """The kernel takes seconds to list its names, so most snippets have it hide them."""
    return f"""
        . ./exporter.sh
        trap remove_cgroups EXIT
        echo {0 if kernel_names else 2} >/proc/sys/kernel/kptr_restrict
        hostname node1
        date -s '2030-01-02 03:04:05' >/dev/null
        make_cgroups /jobs/a
        begin() {{
            start sonde exporter -e task-clock --method cgroup --cgroup '/jobs/*' -F {hz} \\
                --profile-dir profiles {flags}
            await_metric sonde_profile_up 1
        }}
        work() {{ inside ${{2:-/jobs/a}} ./known_split $(($1 * {SECOND} / 10)); }}
        # Returns once all that has run is on the disk.
        settle() {{
            written=$(metric {WRITTEN})
            work 1
            await_metric {WRITTEN} $((written + 1))
        }}
        {text}"""


SNIPPETS = {
    "jobs": snippet(f"""
        make_cgroups {SLURM_JOB}/step_0/user/task_0 /jobs/secret/below /jobs/shy /other {CONTAINER}
        begin
        status=0
        sonde exporter --listen 127.0.0.1:9778 --method cgroup -e task-clock \\
            --profile-dir profiles 2>rival || status=$?
        echo "status $status" >>rival
        work 18 & first=$!
        work 6 {SLURM_JOB}/step_0/user/task_0
        wait $first
        work 1 /jobs/secret/below
        work 1 /other
        SONDE_EXPORTER=off work 10 /jobs/shy
        mkdir /run/image
        inside {CONTAINER} unshare -m sh -c 'mount -t tmpfs tmpfs /run/image
            cp boxed /run/image; exec chroot /run/image /boxed {SECOND // 5}'
        mkdir $root/jobs/brief
        work 1 /jobs/brief
        rmdir $root/jobs/brief
        inside /jobs/a ./known_work faults 3000
        sleep 6
        scrape end
        stop
        stat -c %a profiles $(find profiles -mindepth 1) >modes""",
                    "--exclude /jobs/secret", kernel_names=True),
    "shortfall": snippet(f"""
        make_cgroups /jobs/lost /jobs/a/inner /jobs/a/secret /jobs/shy
        begin
        sleep 6
        kill -STOP $(pidof sonde-sampler)
        work 3 /jobs/lost
        kill -CONT $(pidof sonde-sampler)
        sleep 15
        rate=$(cat {MAX_RATE})
        echo 100 >{MAX_RATE}
        work 2
        work 2 /jobs/a/inner
        work 2 /jobs/a/secret
        SONDE_EXPORTER=off inside /jobs/shy sh -c './known_split {SECOND // 5}; sleep 2; :'
        sleep 10
        mkdir $root/jobs/a/secret2 $root/jobs/new
        work 2 /jobs/a/secret2
        rmdir $root/jobs/a/secret2
        work 2 /jobs/new
        sleep 15
        echo $rate >{MAX_RATE}
        scrape end
        stop
        (cd $root && grep usage_usec $(find jobs -name cpu.stat)) >used""",
                         "--cgroup '/jobs/a/*' --exclude '/jobs/a/secret*'", hz=997),
    "minutes": snippet(f"""
        begin
        date -s '2030-01-02 03:59:59' >/dev/null
        inside /jobs/a ./boxed {SECOND // 5}
        work 15
        stop"""),
    "killed": snippet("""
        begin
        settle
        kill -KILL $(pidof sonde-sampler)
        await_metric sonde_profile_starts_total 2
        await_metric sonde_profile_up 1
        settle
        scrape end
        kill -KILL $exporter
        while pidof sonde-sampler; do sleep 1; done
        begin
        stop"""),
    "full disk": snippet(f"""
        mkdir profiles
        mount -t tmpfs -o size=256k tmpfs profiles
        fill() {{ cat /dev/zero >profiles/filler || :; }}
        fill
        start sonde exporter -e task-clock --method cgroup --profile-dir profiles
        scrape first
        stop
        rm profiles/filler
        begin
        settle
        fill
        work 2
        await_metric '{LOST}.*disk.*}}' 1
        scrape full
        rm profiles/filler
        settle
        scrape end
        stop"""),
    "failed write": snippet(f"""
        begin
        settle
        ./limit_files $(pidof sonde-sampler) $(($(stat -c %s profiles/*/*/*.data) + 20))
        work 1
        await_metric '{LOST}.*disk.*}}' 1
        scrape end
        stop"""),
    "pruning": snippet("""
        plant() {
            mkdir -p profiles/${1%/*}
            { echo PERFILE2; head -c $2 /dev/zero; } >profiles/$1
        }
        plant 2029-12-01/00/0000-node1.data 10
        plant 2029-12-02/00/0000-node2.data 2000000
        plant 2029-12-02/00/notes.txt 10
        for minute in 10 11 12 13; do plant 2030-01-02/02/${minute}00-node1.data 400000; done
        begin
        ls profiles/*/*/* >before
        date -s '2040-01-02 03:04:05' >/dev/null
        sleep 70
        settle
        scrape end
        stop
        ls profiles/*/*/* >after
        rm -r profiles""", "--retention 1d --max-size 1M", hz=19),
    "pushing": snippet(f"""
        mkdir -p www/cgi-bin requests
        cp keep-request www/cgi-bin
        make_cgroups {SLURM_JOB}/step_0/user/task_0
        begin
        work 2
        work 1 {SLURM_JOB}/step_0/user/task_0
        stop
        cp -r profiles early
        date -s '2030-01-02 03:20:05' >/dev/null
        begin
        await_metric sonde_push_failures_total 1
        scrape down
        httpd -f -p 127.0.0.1:4040 -h www & server=$!
        await_metric sonde_push_sent_profiles_total 2
        until [ $(metric sonde_push_waiting_files) = 0 ]; do sleep 1; done
        old=$(pidof sonde-pusher)
        kill -KILL $old
        while kill -0 $old || ! pidof sonde-pusher; do sleep 1; done
        work 1
        scrape end
        stop
        kill $server
        cp -r early/. profiles""",
                       "--push http://127.0.0.1:4040/cgi-bin/keep-request --retention 10m"),
    "cpus": snippet(f"""
        echo 0 >{CPU}
        begin
        work 30 & first=$!
        usleep 100000
        echo 1 >{CPU}
        wait $first
        await_metric sonde_profile_starts_total 2
        while [ $(pidof sonde-sampler | wc -w) != 1 ]; do sleep 1; done
        scrape changed
        make_cgroups /jobs/new /jobs/again
        inside /jobs/new taskset 2 ./known_split {SECOND // 2}
        old=$(pidof sonde-sampler)
        echo 0 >{CPU}; echo 1 >{CPU}
        while kill -0 $old; do sleep 1; done
        inside /jobs/again taskset 2 ./known_split {SECOND // 2}
        scrape end
        stop"""),
}


@pytest.fixture(scope="module")
def outcomes(device):
    programs = [device.cc("known_split.c", "-O1"), device.cc("known_work.c", "-O1"),
                device.cc("known_split.c", "-O1", "-static", name="boxed"),
                device.cc("limit_files.c")]
    chosen = {name: text for name, text in SNIPPETS.items() if BOOTS_ALL or name not in ON_REQUEST}
    scripts = [ROOT / "tests/support" / name for name in ("exporter.sh", "keep-request")]
    return device.run(chosen, put=[*programs, *scripts],
                      fetch=["profiles", "*.page", "rival", "modes", "before", "after", "requests",
                             "used"],
                      limit_seconds=150)


def folder(outcome):
    return outcome.check().folder / "profiles"


def page(outcome, name):
    return Page((outcome.check().folder / f"{name}.page").read_text())


def time_by_cgroup(sonde, outcome):
    totals = Counter()
    for path in files_in(folder(outcome)):
        text = sonde("report", "-i", path, "--stdio", "--no-children", "-g", "none",
                     "-F", "period,cgroup").stdout
        for period, cgroup in re.findall(r"^ *(\d+) +(/\S*)", text, re.MULTILINE):
            totals[cgroup] += int(period)
    return totals


def samples_in(sonde, outcome):
    return round(period_of(stacks_in(sonde, folder(outcome))) / PERIOD_NS)


def counted_ns(outcome, name, cgroup):
    return page(outcome, name).value("sonde_perf_task_clock_total", cgroup=cgroup)


def test_each_jobs_profile_adds_up_to_its_counter(sonde, outcomes):
    totals = time_by_cgroup(sonde, outcomes["jobs"])
    for job, below, work_ns in (("/jobs/a", "", 1.8e9), (SLURM_JOB, "/step_0/user/task_0", 0.6e9)):
        assert counted_ns(outcomes["jobs"], "end", job) == pytest.approx(work_ns, rel=0.1)
        # The two take turns on one CPU, so chance decides which of them a sample hits.
        assert totals[job + below] == pytest.approx(counted_ns(outcomes["jobs"], "end", job),
                                                    abs=20 * PERIOD_NS)


def test_what_was_lost_or_throttled_is_a_row_of_its_own_job(sonde, outcomes):
    outcome = outcomes["shortfall"]
    used = {f"/{cgroup}": 1000 * int(time) for cgroup, time in re.findall(
        r"(\S+)/cpu.stat:usage_usec (\d+)", (outcome.check().folder / "used").read_text())}
    expected = {cgroup: used[cgroup] for cgroup in ("/jobs/lost", "/jobs/a/inner", "/jobs/new")}
    expected["/jobs/a"] = 0.2e9
    for flags in ([], ["--time", "2030-01-02T03:04Z,03:10"]):
        rows = sonde.json("report", "-i", folder(outcome), "--no-children", "--sort", "cgroup,sym",
                          *flags)["events"][0]["rows"]
        totals = Counter()
        for row in rows:
            totals[row["cgroup"]] += row["period"]
        assert totals == pytest.approx(expected, rel=0.1)
        assert {(row["cgroup"], row["sym"]) for row in rows if "not sampled" in row["sym"]} == {
            (cgroup, f"[not sampled: {'lost' if 'lost' in cgroup else 'throttled'}]")
            for cgroup in expected}
    assert time_by_cgroup(sonde, outcome) == totals
    assert "not sampled" not in sonde("report", "-i", folder(outcomes["jobs"]), "--stdio").stdout

    with serving() as server:
        server.clock = lambda: calendar.timegm((2030, 1, 2, 3, 30, 0))
        sonde("push", "--again", folder(outcome), server.url)
        assert {cgroup: sum(each.values())
                for cgroup, each in server.totals("cgroup").items()} == totals


def test_stacks_are_whole_and_split_as_the_program_is(sonde, outcomes):
    profile = stacks_in(sonde, folder(outcomes["jobs"]))
    price, score = (period_of(profile, "known_split", "_start", "main", name)
                    for name in ("price", "score"))
    assert price / (price + score) == pytest.approx(0.75, abs=0.07)
    assert price + score > 0.95 * period_of(profile, "known_split")
    assert period_of(profile, "known_work", "main", "el0t_64_sync") > 0


def test_only_the_selected_jobs_that_have_not_opted_out_are_there(sonde, outcomes):
    assert set(time_by_cgroup(sonde, outcomes["jobs"])) == {
        "/jobs/a", "/jobs/brief", f"{SLURM_JOB}/step_0/user/task_0", CONTAINER}


def test_a_binary_that_went_with_its_container_has_names(sonde, outcomes):
    profile = stacks_in(sonde, folder(outcomes["jobs"]))
    assert period_of(profile, "boxed", "main") == pytest.approx(0.2e9, rel=0.15)


def test_jobs_have_the_labels_of_their_metrics(outcomes):
    path, = files_in(folder(outcomes["jobs"]))
    for cgroup in ("/jobs/a", "/jobs/brief", SLURM_JOB, CONTAINER):
        (labels, _), = page(outcomes["jobs"], "end").select("sonde_perf_task_clock_total",
                                                            cgroup=cgroup)
        assert jobs_in(path)[cgroup] == labels
    assert jobs_in(path)[f"{SLURM_JOB}/step_0"]["step"] == "0"


def test_health_says_what_is_on_the_disk(sonde, outcomes):
    end = page(outcomes["jobs"], "end")
    path, = files_in(folder(outcomes["jobs"]))
    end.check_with_promtool()
    assert end.value(WRITTEN) == samples_in(sonde, outcomes["jobs"])
    assert end.by("reason", LOST) == {"rings": 0, "disk": 0} and not end.errors()
    # The end of the header came later.
    assert 0 < path.stat().st_size - end.value("sonde_profile_written_bytes_total") < 4096
    age = end.value("sonde_profile_last_success_timestamp_seconds") - end.value(
        "process_start_time_seconds")
    assert 5 < age < 60


def test_perf_and_the_ordered_views_read_a_file(sonde, outcomes):
    path, = files_in(folder(outcomes["jobs"]))
    listed = run(need("perf"), "script", "-f", "-i", path, "-F", "comm", "-G").stdout
    assert len(listed.split()) == samples_in(sonde, outcomes["jobs"])
    assert " price" in sonde("script", "-i", path).stdout


def test_a_binary_lies_at_one_place_in_all_processes(outcomes):
    path, = files_in(folder(outcomes["jobs"]))
    listed = run(need("perf"), "script", "-f", "-i", path, "--show-mmap-events").stdout
    mapped = re.findall(r"MMAP2 (\d+)/\d+: \[(0x\w+)\(.*/known_split$", listed, re.MULTILINE)
    pids, starts = map(set, zip(*mapped))
    assert len(pids) >= 3 and len(starts) == 1
    assert "/known_split)" in listed


def test_nobody_else_can_read_the_files(outcomes):
    assert set((outcomes["jobs"].check().folder / "modes").read_text().split()) == {"700", "600"}


def test_a_second_exporter_is_refused(outcomes):
    said = (outcomes["jobs"].check().folder / "rival").read_text()
    assert "another exporter is writing the profiles of node1" in said and "status 1" in said


def test_a_file_has_one_minute_and_only_its_own_names(sonde, outcomes):
    first, second = files_in(folder(outcomes["minutes"]))
    assert (first.parent.name, first.name) == ("03", "5959-node1.data")
    assert (second.parent.name, second.name) == ("04", "0000-node1.data")
    for path, minute in ((first, "03:59"), (second, "04:00")):
        times = run(need("perf"), "script", "-f", "-i", path, "-F", "tod,comm", "-G",
                    env={"TZ": "UTC"}).stdout
        assert set(re.findall(r"2030-01-02 (\d\d:\d\d)", times)) == {minute}
        assert is_finished(path) and period_of(stacks(sonde, "-i", path), "main", "price") > 0
    mapped = [run(need("perf"), "script", "-f", "-i", path, "--show-mmap-events").stdout
              for path in (first, second)]
    assert "boxed" in mapped[0] and "boxed" not in mapped[1] and "busybox" not in mapped[1]
    assert samples_in(sonde, outcomes["minutes"]) == pytest.approx(1.7 * HZ, rel=0.05)


def test_after_sigkill_all_that_was_written_opens_with_names(sonde, outcomes):
    end, files = page(outcomes["killed"], "end"), files_in(folder(outcomes["killed"]))
    assert end.errors() == {"sampling": 1}
    assert counted_ns(outcomes["killed"], "end", "/jobs/a") == pytest.approx(0.2e9, rel=0.2)
    assert len(files) == 2 and not any(map(is_finished, files))
    assert samples_in(sonde, outcomes["killed"]) >= end.value(WRITTEN) > 0
    assert all(period_of(stacks(sonde, "-i", path), "main", "price") for path in files)


def test_a_full_disk_costs_only_the_samples_of_its_time(sonde, outcomes):
    outcome = outcomes["full disk"]
    first, full, end = (page(outcome, name) for name in ("first", "full", "end"))
    assert first.value("sonde_profile_up") == 0 and "writing" in first.errors()
    assert "is full" in outcome.stderr and set(full.errors()) == {"writing"}
    assert counted_ns(outcome, "full", "/jobs/a") == pytest.approx(0.3e9, rel=0.2)
    assert end.value(WRITTEN) > full.value(WRITTEN) > 0
    assert samples_in(sonde, outcome) + end.value(LOST, reason="disk") == pytest.approx(
        0.4 * HZ, rel=0.15)
    assert [period_of(stacks(sonde, "-i", path), "main", "price") > 0
            for path in files_in(folder(outcome))] == [True, True]


def test_a_write_that_fails_halfway_leaves_whole_records(sonde, outcomes):
    outcome = outcomes["failed write"]
    report = sonde("report", "-i", files_in(folder(outcome))[0], "--stdio")
    assert "File too large" in outcome.stderr
    assert "price" in report.stdout and "inside" not in report.stderr


def test_retention_and_the_cap_spare_what_is_not_ours_and_survive_a_step(outcomes):
    before, after = ((outcomes["pruning"].check().folder / name).read_text().split()
                     for name in ("before", "after"))
    assert before == [f"profiles/{name}" for name in (
        "2029-12-02/00/0000-node2.data", "2029-12-02/00/notes.txt",
        "2030-01-02/02/1200-node1.data", "2030-01-02/02/1300-node1.data")]
    assert after[:4] == before and after[4].startswith("profiles/2040-01-02/03/")
    assert page(outcomes["pruning"], "end").value("sonde_profile_removed_files_total") == 3


def test_a_cpu_that_comes_online_is_sampled(sonde, outcomes):
    totals = time_by_cgroup(sonde, outcomes["cpus"])
    assert totals["/jobs/new"] == pytest.approx(0.5e9, rel=0.15)
    assert totals["/jobs/again"] == pytest.approx(0.5e9, rel=0.15)
    assert not page(outcomes["cpus"], "end").errors()


def test_a_changeover_neither_loses_samples_nor_doubles_them(sonde, outcomes):
    assert sum("/jobs/a" in jobs_in(path) for path in files_in(folder(outcomes["cpus"]))) == 2
    assert time_by_cgroup(sonde, outcomes["cpus"])["/jobs/a"] == pytest.approx(
        counted_ns(outcomes["cpus"], "changed", "/jobs/a"), abs=15 * PERIOD_NS)


def test_pushing_outlasts_an_outage_a_restart_and_a_crash(sonde, outcomes):
    outcome, server = outcomes["pushing"], Pyroscope()
    down, end = page(outcome, "down"), page(outcome, "end")
    down.check_with_promtool()
    assert down.value("sonde_push_waiting_files") == 1 and down.value("sonde_profile_up") == 1
    assert down.value("sonde_push_oldest_waiting_seconds") > 900
    assert end.value("sonde_push_oldest_waiting_seconds") == 0
    assert end.errors() == {"pushing": 1}

    server.clock = lambda: calendar.timegm((2030, 1, 2, 3, 30, 0))
    for target in (outcome.folder / "requests").glob("*.target"):
        body = target.with_suffix(".body").read_bytes()
        assert server.ingest(Request(target.read_text().strip(), {}, body)).status == 200
    recorded = time_by_cgroup(sonde, outcome)
    pushed = {manager: sum(each.values()) for manager, each in server.totals("manager").items()}
    assert pushed == {"none": recorded["/jobs/a"],
                      "slurm": recorded[f"{SLURM_JOB}/step_0/user/task_0"]}
    assert len(server.stored) == 3 and not server.repeats
    assert sum(server.read_with_go().values()) == sum(recorded.values())
    assert all(any("main" in stack for stack in each) for each in server.stored.values())


for test in (test_a_write_that_fails_halfway_leaves_whole_records,
             test_retention_and_the_cap_spare_what_is_not_ours_and_survive_a_step,
             test_a_cpu_that_comes_online_is_sampled,
             test_a_changeover_neither_loses_samples_nor_doubles_them):
    test.__test__ = BOOTS_ALL
del test
