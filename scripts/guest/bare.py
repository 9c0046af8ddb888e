"""The device of ./dev guest with, which has only BusyBox and servers for ssh and adb."""
import os
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from . import HERE, GuestError, equipped, kernels, machine, output_of, packages, userland
from .architectures import Architecture

PACKAGES = ("adbd", "busybox", "dropbear-bin")
CONTENTS = ("adbd", "busybox", "dropbear", "dropbearkey")

SSH_SETTINGS = """\
BatchMode yes
GlobalKnownHostsFile /dev/null
IdentitiesOnly yes
IdentityAgent none
IdentityFile {folder}/key
LogLevel ERROR
StrictHostKeyChecking yes
UserKnownHostsFile {folder}/known_hosts
"""


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0)))
                   for _ in range(count)]
        ports = [server.getsockname()[1] for server in servers]
    return ports


def trust_host_key(device: machine.Machine, port: int) -> str:
    """Waits for the key, which `serve` prints once it is ready, and returns the ssh command."""
    device.wait_until(lambda: device.read("stdout").endswith("\n") or device.read("status") != "")
    if device.read("status"):
        raise GuestError(f"the device's servers did not start:\n{device.read('stderr')}")
    (device.folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {device.read('stdout')}")
    (device.folder / "ssh_config").write_text(SSH_SETTINGS.format(folder=device.folder))
    return f"ssh -F {device.folder}/ssh_config"


@contextmanager
def adb_server(device: machine.Machine, port: int, serial: str) -> Iterator[None]:
    """A server that knows this device alone: it seeks no others, and has a key of its own."""
    command = ["env", f"HOME={device.folder}", "ADB_EMU=0", "ADB_MDNS=0", "ADB_USB=0",
               "adb", "-P", str(port), "server", "nodaemon"]
    with machine.background(command, device.folder / "adb") as server:
        def listening() -> bool:
            if server.poll() is not None:
                raise GuestError(f"the adb server did not start:\n{device.read('adb')}")
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        device.wait_until(listening)
        answer = output_of("adb", "-P", str(port), "connect", serial)
        if serial not in output_of("adb", "-P", str(port), "devices"):
            raise GuestError(f"adb cannot reach the device: {answer}")
        output_of("adb", "-P", str(port), "-s", serial, "wait-for-device")
        yield


def run_beside(arch: Architecture, kernel: kernels.Choice, put: Sequence[Path],
               command: Sequence[str]) -> int:
    with machine.prepared(arch, kernel) as device:
        unpacked = packages.unpacked("servers", arch, PACKAGES, packages.BACKPORTS)
        image = userland.image("bare", unpacked, arch, CONTENTS)
        output_of("ssh-keygen", "-t", "ed25519", "-N", "", "-f", device.folder / "key")
        with device.filling_root(image, put, ["sh", "/etc/serve"]) as root:
            root.copy("/opt/su", equipped.su(arch))
            root.copy("/etc/serve", HERE / "serve")
            root.copy("/etc/authorized_keys", device.folder / "key.pub")

        ssh_port, adbd_port, server_port = free_ports(3)
        serial = f"127.0.0.1:{adbd_port}"
        forwards = f"hostfwd=tcp:127.0.0.1:{ssh_port}-:22,hostfwd=tcp:{serial}-:5555"
        with device.running("-netdev", f"user,id=cable,restrict=on,ipv6=off,{forwards}",
                            "-device", "virtio-net-pci,netdev=cable,romfile=",
                            "-monitor", f"unix:{device.folder}/monitor,server=on,wait=off",
                            skip_idle_time=False):
            ssh = trust_host_key(device, ssh_port)
            with adb_server(device, server_port, serial):
                status = subprocess.call(command, env=os.environ | {
                    "SSH_TARGET": f"ssh://root@127.0.0.1:{ssh_port}",
                    "SSH_USER_TARGET": f"ssh://user@127.0.0.1:{ssh_port}",
                    "SONDE_SSH": ssh,
                    "ADB_TARGET": f"adb://{serial}",
                    "ANDROID_ADB_SERVER_PORT": str(server_port),
                    "ADB_EMU": "0",
                    "ADB_MDNS": "0",
                    "GUEST_MONITOR": f"{device.folder}/monitor",
                })
    return status if status >= 0 else 128 - status
