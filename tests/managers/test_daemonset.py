"""The shipped DaemonSet and image under Podman. The test does what only a kubelet would."""
import time

import pytest
import yaml

from support.node import WORK_IMAGE, Exporter, check_counts, check_split, stacks_in
from support.tools import ROOT

NODE_NAME = "node-7"
CONTAINER = "sonde-exporter-pod-exporter"
POD = "2fc932ce-fdcc-454b-97bd-aadfdeb4c340"
POD_SLICE = f"kubepods-besteffort-pod{POD.replace('-', '_')}.slice"
PROFILES = "/var/lib/sonde-daemonset/profiles"


def manifest_for_podman():
    daemonset = yaml.safe_load((ROOT / "packaging/exporter/daemonset.yaml").read_text())
    template = daemonset["spec"]["template"]
    container, = template["spec"]["containers"]
    # Podman knows no node, and would probe with a curl inside the container.
    container["env"].remove({"name": "NODE_NAME",
                             "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}})
    container["command"] = [word.replace("$(NODE_NAME)", NODE_NAME)
                            for word in [*container["command"], "--pprof"]]
    del container["livenessProbe"]
    # It reads only the older spelling of this.
    template["metadata"]["annotations"]["seccomp.security.alpha.kubernetes.io/pod"] = {
        "Unconfined": "unconfined", "RuntimeDefault": "runtime/default",
    }[container["securityContext"]["seccompProfile"]["type"]]
    return yaml.safe_dump(daemonset)


@pytest.fixture(scope="module")
def exporter(node, podman):
    (node.folder / "daemonset.yaml").write_text(manifest_for_podman())
    pid = node.run(f"""
        sysctl -q kernel.perf_event_paranoid=2
        rm -rf {PROFILES}
        podman kube play --replace --network none /host/daemonset.yaml >&2
        podman inspect --format '{{{{.State.Pid}}}}' {CONTAINER}""").strip()
    exporter = Exporter(node, f"nsenter --net --target {pid}")
    exporter.await_health()
    yield exporter
    node.run("podman kube down /host/daemonset.yaml")


def test_a_pod(node, exporter, sonde_release):
    node.run(f"""
        mkdir -p /var/log/pods/shop_cart-0_{POD}
        podman run --detach --network none --user 1234 --cgroup-parent {POD_SLICE} \\
            -v /run/gates:/run/gates {WORK_IMAGE} {node.gates("pod")}""")
    before, after = exporter.watch("pod", kind="pod", id=POD)
    assert before.labels == {"cgroup": f"/kubepods.slice/kubepods-besteffort.slice/{POD_SLICE}",
                             "manager": "k8s", "kind": "pod", "id": POD, "pod_uid": POD,
                             "namespace": "shop", "pod": "cart-0"}
    check_counts(before, after)

    # The newest file lags a few seconds behind.
    time.sleep(15)
    functions = exporter.functions(f"from={int(time.time() - 3600) * 1000}&pod=shop/cart-0")
    assert functions["three_quarters"] > 2 * functions["one_quarter"] > 0
    check_split(stacks_in(sonde_release, node.get(PROFILES), "--pod", "shop/cart-0",
                          "--label", f"host={NODE_NAME}"))


def test_a_live_profile_of_the_nodes_own_service(exporter):
    assert exporter.sample_busy_service()["three_quarters"]


def test_nothing_has_gone_wrong(node, exporter):
    page = exporter.page()
    assert page.errors() == {}, node.run(f"podman logs {CONTAINER} 2>&1")
    assert page.value("sonde_exporter_method", method="shared")
