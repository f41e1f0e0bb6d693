"""sudo, packages, Docker and builders in a microVM."""

import urllib.request

import pytest
from harness import machine
from harness.network import Network
from harness.wait import wait_until
from harness.world import World
from images import REGISTRY, publish, start_registry
from microvms import RUNTIME, SETTINGS, emulate
from system import needs_ids, take_ids_away

DOCKER = machine.SOURCE / "build/room/docker"
SLOW = 600


@pytest.fixture(autouse=True)
def docker_on_path(world: World) -> None:
    world.env["PATH"] = f"{DOCKER}/usr/bin:{DOCKER}/usr/sbin:{world.env['PATH']}"
    emulate(world, SETTINGS.replace("cpus = 1", "cpus = 2"))


@pytest.mark.parametrize("flag", ["--sudo", pytest.param("--docker", marks=needs_ids)])
def test_every_row_of_verify_holds_for_root(world: World, flag: str) -> None:
    rows = world.weir("verify", *RUNTIME, flag, "--json", status=None, timeout=SLOW).json()
    assert [row for row in rows if row["result"] != "ok"] == []
    assert any("root cannot change" in str(row) for row in rows)


@needs_ids
def test_root_changes_the_system_and_has_other_accounts(world: World) -> None:
    session = world.start("one", *RUNTIME, "--sudo", timeout=SLOW)
    script = """
        sudo install -d -o 33 -m 700 /usr/share/theirs
        sudo -u '#33' touch /usr/share/theirs/file
        ! ls /usr/share/theirs
        sudo touch by-root
    """
    session.sh(script)
    session.stop()
    resumed = world.weir("resume", "one", "--", "sudo", "stat", "-c", "%u", "/usr/share/theirs/file")
    assert resumed.out == "33\n"
    world.weir("land", "one")
    assert (world.project / "by-root").exists()


def test_root_with_one_id(world: World) -> None:
    take_ids_away(world)
    script = "sudo sh -c 'id -u; echo a >/usr/share/new; chown 33 /usr/share/new'; cat /usr/share/new"
    assert world.inside(script, *RUNTIME, "--sudo", timeout=SLOW).out == "0\na\n"


@needs_ids
def test_a_containers_request_is_held(world: World, net: Network) -> None:
    site = net.web("new.example")
    start_registry(world, net)
    image = publish(world, "tools:1")
    session = world.start("one", *RUNTIME, "--docker", "--allow", REGISTRY, "--publish", "8080")
    session.sh(f"docker pull {image}", timeout=SLOW)
    inside = "httpd -p 80 -h /w; wget -qO /w/fetched http://new.example/"
    job = session.spawn(f"docker run --name the-job -p 8080:80 -v $PWD:/w {image} sh -c '{inside}'")
    (held,) = wait_until(world.pending, lambda: f"a question from {job}", SLOW)
    assert (held["host"], held["command"]) == ("new.example", "container the-job") and not site.requests
    assert urllib.request.urlopen("http://localhost:8080/README.md").read() == b"# shop\n"
    world.weir("allow", held["id"])
    assert job.wait(SLOW).status == 0
    session.stop()
    assert world.weir("resume", "one", "--", "docker", "images", "-q", timeout=SLOW).out
    world.weir("land", "one")
    assert (world.project / "fetched").read_text() == "hello from new.example\n"


@needs_ids
def test_docker_waits_for_a_slow_containerd(world: World) -> None:
    script = f'#!/bin/sh\nsleep 20\necho slept >&2\nexec {DOCKER}/usr/bin/containerd "$@"\n'
    world.write(world.home / "slow/bin/containerd", script, 0o755)
    world.env["PATH"] = f"{world.home}/slow/bin:{world.env['PATH']}"
    out = world.inside("docker ps; cat /.weir/docker/log", *RUNTIME, "--docker", timeout=SLOW).out
    assert "CONTAINER ID" in out and "slept" in out


@needs_ids
def test_a_dockerfile_is_built_in_a_guest(world: World, net: Network) -> None:
    start_registry(world, net)
    base = publish(world, "base:1", {"etc/passwd": b"root:x:0:0::/root:/bin/sh\n", "tmp": None})
    world.write("Dockerfile", f"FROM {base}\nRUN uname -r >/built-on\n")
    world.config(
        f"[session]\nruntime = microvm\nimage = dockerfile:Dockerfile\n[hosts]\n{REGISTRY} = allow\n"
    )
    assert "cloud" in world.inside("cat /built-on", timeout=SLOW).out
