"""Writes a folder as a container image of one layer, in the OCI's image layout, inside a tar file.

The same files give the same bytes.
"""
import gzip
import hashlib
import io
import json
import tarfile
from collections.abc import Mapping
from pathlib import Path

MEDIA_TYPE = "application/vnd.oci.image."


def digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def as_json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True).encode()


def layer_of(root: Path) -> bytes:
    """Everything is root's and open to all, whoever made it and with whatever umask."""
    def normalised(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = member.mtime = 0
        member.uname = member.gname = ""
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        if member.name == "tmp":
            member.mode = 0o1777
        return member

    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        for child in sorted(root.iterdir()):
            archive.add(child, child.name, filter=normalised)
    return layer.getvalue()


def write(path: Path, root: Path, name: str, platform: Mapping[str, str],
          settings: Mapping[str, object]) -> None:
    """`name` has a tag, and `settings` are the defaults of a container, such as its Entrypoint."""
    files = {"oci-layout": as_json({"imageLayoutVersion": "1.0.0"})}

    def add_blob(kind: str, data: bytes) -> dict[str, object]:
        files[f"blobs/{digest(data).replace(':', '/')}"] = data
        return {"mediaType": MEDIA_TYPE + kind, "digest": digest(data), "size": len(data)}

    layer = layer_of(root)
    config: dict[str, object] = dict(platform, config=settings,
                                     rootfs={"type": "layers", "diff_ids": [digest(layer)]})
    manifest = add_blob("manifest.v1+json", as_json({
        "schemaVersion": 2,
        "mediaType": MEDIA_TYPE + "manifest.v1+json",
        "config": add_blob("config.v1+json", as_json(config)),
        "layers": [add_blob("layer.v1.tar+gzip", gzip.compress(layer, compresslevel=6, mtime=0))],
    }))
    # Podman takes the image's name from the first, and containerd from the second.
    names = {"org.opencontainers.image.ref.name": name, "io.containerd.image.name": name}
    files["index.json"] = as_json({
        "schemaVersion": 2,
        "mediaType": MEDIA_TYPE + "index.v1+json",
        "manifests": [manifest | {"platform": platform, "annotations": names}],
    })

    with tarfile.open(path, "w") as archive:
        for file_name, data in files.items():
            member = tarfile.TarInfo(file_name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
