"""The exporter's profiles of the past, from a generated folder."""
import json
import re
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

from support.history import PERIOD, Minute, utc
from support.page_data import read_page
from support.pprof import pprof, totals_by_function
from support.tools import ROOT

THREE = utc("2024-03-01 03:00:00")
ODD_CGROUP = r"/system.slice/a\x2db&c d.service"
RANGE = f"from={THREE * 1000}&to={(THREE + 120) * 1000}"


@pytest.fixture
def server():
    for minute in 0, 1, 3:
        file = Minute(THREE + 60 * minute).work(ODD_CGROUP, "serve", 6, id=1, user="ada")
        file.work("/b", "pay", 2, 101, namespace="shop", pod="cart").write()
    Minute(THREE, "node2").work(ODD_CGROUP, "elsewhere", 6, id=1).write()
    with subprocess.Popen([ROOT / "build/asan/serve_past", "profiles", "node1"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process.stdout.readline().strip()
    assert process.returncode == 0


def get(url):
    try:
        response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.headers["Content-Type"], response.read()


def test_pprof_of_a_range_and_a_job_of_this_node_alone(server):
    for query, expected in {
        f"{RANGE}&job=1": {"serve": 12},
        f"from={THREE}&to={THREE + 60}&job=1": {"serve": 6},
        "from=2024-03-01T04:01:00+01:00&to=2024-03-01T03:01:30.000Z": {"serve": 3, "pay": 1},
        "from=2024-03-01T03:01:00Z&pod=shop/cart": {"pay": 4},
    }.items():
        Path("past.pprof").write_bytes(get(f"{server}/debug/pprof/profile?{query}")[2])
        assert totals_by_function("past.pprof", "cpu") == {
            name: count * PERIOD for name, count in expected.items()}, query
    assert "node1 has no profiles for 60 of these 180 s" in pprof("-comments", "past.pprof")


def test_refusals_say_why(server):
    for query, status, words in [
        ("job=1", 400, "milliseconds"), ("from=03:00", 400, "milliseconds"),
        ("from=2024-03-01T03:00", 400, "milliseconds"), ("from=5&to=5", 400, "later"),
        (f"{RANGE}&format=svg", 400, "pprof or html"), (f"{RANGE}&seconds=1", 400, "taken now"),
        (f"{RANGE}&id=1", 400, "no parameter 'id'"), (f"{RANGE}&job=1&job=2", 400, "one value"),
        (f"{RANGE}&job", 400, "one value"),
        (f"{RANGE}&label=host=node2", 400, "job's label"),
        (f"{RANGE}&label=user=bob", 404, "user=ada"), ("from=1&to=2", 404, "no profiles of that"),
    ]:
        answer = get(f"{server}/debug/pprof/profile?{query}")
        assert answer[0] == status and words in answer[2].decode(), query


def test_the_dashboard_links_each_graph_of_jobs_to_the_page(server):
    panels = json.loads((ROOT / "packaging/exporter/dashboard.json").read_text())["panels"]
    (link,) = {panel["fieldConfig"]["defaults"]["links"][0]["url"] for panel in panels
               if "{{cgroup}}" in panel["targets"][0]["legendFormat"]}
    values = {"scheme": "http", "__from": THREE * 1000, "__to": (THREE + 120) * 1000,
              "__field.labels.instance:raw": server.removeprefix("http://"),
              "__field.labels.cgroup:percentencode": urllib.parse.quote(ODD_CGROUP, safe="")}
    status, kind, body = get(re.sub(r"\$\{(.*?)\}", lambda match: str(values[match[1]]), link))
    assert (status, kind) == (200, "text/html; charset=utf-8")
    page = read_page(body.decode())
    assert sum(page["sample.period"]) == 12 * PERIOD
    assert "serve" in [function[0] for function in page["document"]["functions"]]
