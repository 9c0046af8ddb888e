"""The container image, made of the devices' build. ./dev managers runs one under Podman."""
import gzip
import hashlib
import io
import json
import re
import ssl
import tarfile
from pathlib import Path

import pytest

import make_packages
from guest import cross
from guest.architectures import ARCHITECTURES
from support.device import TIMEOUT_SECONDS
from support.tools import ROOT, need, run

pytestmark = [pytest.mark.device, pytest.mark.timeout(TIMEOUT_SECONDS)]

ARCH = ARCHITECTURES["arm64"]


def test_the_image_is_the_daemonsets_and_has_all_that_the_exporter_loads():
    with cross.built(ARCH, "sonde") as build:
        program = Path("sonde")
        program.write_bytes((build / "sonde").read_bytes())
        program.chmod(0o755)
    make_packages.write_image(ARCH, program, Path("image.tar"))

    with tarfile.open("image.tar") as archive:
        def blob(descriptor):
            data = archive.extractfile(f"blobs/{descriptor['digest'].replace(':', '/')}").read()
            assert descriptor["digest"] == f"sha256:{hashlib.sha256(data).hexdigest()}"
            assert descriptor["size"] == len(data)
            return data

        entry, = json.load(archive.extractfile("index.json"))["manifests"]
        manifest = json.loads(blob(entry))
        config, layer = json.loads(blob(manifest["config"])), blob(*manifest["layers"])
    layer = gzip.decompress(layer)
    assert config["rootfs"]["diff_ids"] == [f"sha256:{hashlib.sha256(layer).hexdigest()}"]
    assert (config["os"], config["architecture"]) == ("linux", "arm64")
    daemonset = (ROOT / "packaging/exporter/daemonset.yaml").read_text()
    assert set(entry["annotations"].values()) == set(re.findall(r" image: (.*)", daemonset))

    tarfile.open(fileobj=io.BytesIO(layer)).extractall("root")
    root = Path("root").absolute()
    loaded = "libbpf.so.1:libcurl.so.4:libmicrohttpd.so.12"
    result = run(need("qemu-aarch64"), "-L", root, "-E", f"LD_PRELOAD={loaded}",
                 root / "usr/bin/sonde", "--version")
    assert result.stdout.startswith("sonde ") and result.stderr == ""
    trusted = ssl.create_default_context(cafile=root / "etc/ssl/certs/ca-certificates.crt")
    assert "ISRG Root X1" in str(trusted.get_ca_certs())
