"""Small OCI images, made from scratch."""

import gzip
import hashlib
import io
import json
import platform
import subprocess
import tarfile
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from harness.network import Network
from harness.processes import Process
from harness.world import World

BUSYBOX = Path("/bin/busybox")
REGISTRY = "registry.example"
_MEDIA = "application/vnd.oci.image"


class Link(NamedTuple):
    target: str
    hard: bool = False


# A path's bytes, a link, or None for a folder.
Layer = Mapping[str, bytes | Link | None]


def _tar(layer: Layer) -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for path, content in layer.items():
            entry = tarfile.TarInfo(path)
            entry.mode = 0o755
            if isinstance(content, Link):
                entry.type = tarfile.LNKTYPE if content.hard else tarfile.SYMTYPE
                entry.linkname = content.target
            elif content is None:
                entry.type = tarfile.DIRTYPE
            else:
                entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content) if isinstance(content, bytes) else None)
    return out.getvalue()


def _digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _blob(layout: Path, kind: str, data: bytes) -> dict[str, Any]:
    path = layout / "blobs" / _digest(data).replace(":", "/")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return {"mediaType": f"{_MEDIA}.{kind}", "digest": _digest(data), "size": len(data)}


def build_image(
    world: World,
    layers: Sequence[Layer],
    variables: Sequence[str] = ("PATH=/usr/local/bin:/usr/bin:/bin",),
    name: str = "image",
    architecture: str | None = None,
    command: Sequence[str] = (),
) -> str:
    """Writes a layout under the home, and returns its `oci:` reference."""
    layout = world.home / name
    archives = [_tar(layer) for layer in layers]
    configuration = {
        "os": "linux",
        "architecture": architecture or {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "config": {"Env": list(variables), "Cmd": list(command)},
        "rootfs": {"type": "layers", "diff_ids": [_digest(archive) for archive in archives]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{_MEDIA}.manifest.v1+json",
        "config": _blob(layout, "config.v1+json", json.dumps(configuration).encode()),
        "layers": [_blob(layout, "layer.v1.tar+gzip", gzip.compress(each, 1, mtime=0)) for each in archives],
    }
    index = {
        "schemaVersion": 2,
        "manifests": [_blob(layout, "manifest.v1+json", json.dumps(manifest).encode())],
    }
    (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    (layout / "index.json").write_text(json.dumps(index))
    return f"oci:{layout}"


def busybox_layer() -> Layer:
    """A shell and the usual tools, with no C library."""
    applets = subprocess.run([BUSYBOX, "--list"], capture_output=True, text=True, check=True).stdout.split()
    links = {f"bin/{applet}": Link("busybox") for applet in applets if applet != "busybox"}
    return {"bin": None, "etc": None, "bin/busybox": BUSYBOX.read_bytes(), **links}


def busybox_image(world: World, *more: Layer) -> str:
    return build_image(world, [busybox_layer(), *more])


def start_registry(world: World, net: Network) -> Process:
    address, certificate = net.host(REGISTRY), net.authority.issue(REGISTRY)
    settings = f"""
        version: 0.1
        storage: {{filesystem: {{rootdirectory: {world.home}/registry}}}}
        http:
          addr: {address}:443
          tls: {{certificate: {certificate}, key: {certificate}}}
        """
    file = world.write(world.home / "registry.yml", settings)
    return world.daemon("docker-registry", "serve", file, address=address, port=443)


def publish(world: World, name: str, *more: Layer, command: Sequence[str] = ()) -> str:
    """Puts a busybox image into the registry, and returns its name there."""
    image = build_image(world, [busybox_layer(), *more], name=name.replace(":", "-"), command=command)
    world.run("skopeo", "copy", "--quiet", image, f"docker://{REGISTRY}/{name}")
    return f"{REGISTRY}/{name}"
