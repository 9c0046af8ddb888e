"""Sets up the device of ./dev managers as an operator would. It may have been used before."""
import shutil
import tempfile
from pathlib import Path

import pytest

import make_packages
import oci_archive
from guest import packages
from guest.architectures import ARCHITECTURES
from support.node import WORK_IMAGE, Node
from support.tools import PROGRAMS

ARCH = ARCHITECTURES["x86-64"]


@pytest.fixture(scope="session")
def node(cc):
    """Has sonde's package, and the user alice, who keeps her programs to herself."""
    node = Node()
    node.run(f"""
        id alice || useradd --create-home alice
        chmod 700 /home/alice
        install -o alice -m 700 -t /home/alice {node.put(PROGRAMS / "gated_split.py")} \\
            {node.put(cc("gated_split.c", "-O2", "-fomit-frame-pointer"))}
        apt-get install -y --reinstall {node.put(newest_package("sonde_*.deb"))}""")
    return node


@pytest.fixture(scope="session")
def podman(node):
    """Has sonde's image, and one whose Python and C library are not the node's."""
    root = packages.unpacked("python", ARCH, ["python3.11"])
    with tempfile.TemporaryDirectory() as scratch:
        image = Path(scratch) / "root"
        make_packages.add_program(ARCH, root, root / "usr/bin/python3.11", (), image)
        for pattern in ("os.py", "encodings/*.py", "lib-dynload/mmap.*"):
            for module in root.glob(f"usr/lib/python3.11/{pattern}"):
                shutil.copy(module, make_packages.made(image / module.parent.relative_to(root)))
        shutil.copy(PROGRAMS / "gated_split.py", image)
        oci_archive.write(Path(scratch) / "work.tar", image, WORK_IMAGE,
                          {"os": "linux", "architecture": ARCH.debian},
                          {"Entrypoint": ["/usr/bin/python3.11", "-S", "/gated_split.py"]})
        node.run(f"podman load -i {node.put(Path(scratch) / 'work.tar')}\n"
                 f"podman load -i {node.put(newest_package(f'*-{ARCH.name}.oci.tar'))}")


def newest_package(pattern):
    return max(make_packages.OUTPUT.glob(pattern), key=lambda path: path.stat().st_mtime)
