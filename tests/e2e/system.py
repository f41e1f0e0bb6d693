"""What tests of sudo and Docker share: subordinate ids, and a Debian repository in the test network."""

import hashlib
import shutil
from pathlib import Path

import pytest
from harness import machine
from harness.servers import Request, Site
from harness.world import World

REPOSITORY = "packages.example"

needs_ids = pytest.mark.skipif(
    not machine.subordinate_ids(), reason="this user has no subordinate ids, or uidmap is not installed"
)


def take_ids_away(world: World) -> None:
    world.etc("subuid", "")
    world.etc("subgid", "")


def make_package(world: World, name: str, files: dict[str, str], script: str = "true") -> Path:
    """`script` runs after it is unpacked."""
    root = world.home / "debs" / name
    control = f"Package: {name}\nVersion: 1.0\nArchitecture: all\nMaintainer: Tester\nDescription: a test\n"
    world.write(root / "DEBIAN/control", control)
    world.write(root / "DEBIAN/postinst", f"#!/bin/sh -e\n{script}\n", 0o755)
    for path, text in files.items():
        world.write(root / path, text, 0o755)
    world.run("dpkg-deb", "--root-owner-group", "--build", root)
    return root.with_suffix(".deb")


def serve_packages(world: World, packages: list[Path]) -> Site:
    """Makes the repository the machine's only one."""
    by_name = {f"/{number}.deb": path.read_bytes() for number, path in enumerate(packages)}
    index = "".join(
        f"{world.run('dpkg-deb', '--field', path).out}Filename: {name[1:]}\nSize: {len(data)}\n"
        f"SHA256: {hashlib.sha256(data).hexdigest()}\n\n"
        for path, (name, data) in zip(packages, by_name.items())
    )
    files = {**by_name, "/Packages": index.encode()}

    def serve(request: Request) -> None:
        path = request.path.replace("/./", "/")
        request.reply(files.get(path, b""), 200 if path in files else 404)

    shutil.rmtree(world.etc("apt"), ignore_errors=True)
    for folder in ("apt.conf.d", "preferences.d"):
        Path("/etc/apt", folder).mkdir(parents=True)
    world.write("/etc/apt/sources.list", f"deb [trusted=yes] http://{REPOSITORY}/ ./\n")
    return world.net.web(REPOSITORY, serve)
