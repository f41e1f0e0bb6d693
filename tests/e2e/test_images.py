"""Pulling, caching and pruning images, and sessions on them."""

import base64
import json
import signal
import threading
import urllib.request
from pathlib import Path

import pytest
from harness.network import Network
from harness.processes import running_processes
from harness.servers import Request
from harness.wait import DEADLINE, wait_until
from harness.world import World
from images import BUSYBOX, REGISTRY, Link, build_image, busybox_image, busybox_layer, start_registry


def cached(world: World) -> list[str]:
    return [image["digest"] for image in world.weir("images", "--json").json()]


def drafts(world: World) -> list[Path]:
    return list(world.home.glob(".cache/weir/images/drafts/*"))


def push(world: World, marker: str) -> str:
    """Pushes in Docker's own format, and returns the registry's digest."""
    image = build_image(world, [busybox_layer(), {"marker": marker.encode()}], ["PATH=/bin", "FLAVOUR=mint"])
    file = world.home / "pushed"
    world.run("skopeo", "copy", "-f", "v2s2", "--digestfile", file, image, f"docker://{REGISTRY}/tools:1")
    return file.read_text()


def test_a_registry_image_is_pulled_once_and_kept_by_digest(world: World, net: Network) -> None:
    registry = start_registry(world, net)
    name, first = f"{REGISTRY}/tools:1", push(world, "one")
    script = "cat /marker; echo -n , $FLAVOUR; test ! -e /usr/bin/git; touch new"
    assert world.inside(script, "--image", name, "-n", "job").out == "one, mint"
    assert [entry["digest"] for entry in world.log("job") if entry["event"] == "image"] == [first]
    assert (world.sessions()[0]["image"], world.sessions()[0]["digest"]) == (name, first)
    assert f"(bubblewrap, {name})" in world.weir("ls").out and name in world.weir("images").out
    statement = json.loads(base64.b64decode(world.weir("receipt", "job").json()["payload"]))
    (run,) = statement["predicate"]["session"]["runs"]
    assert (run["runtime"], run["image"], run["digest"]) == ("bubblewrap", name, first)
    assert f"image `{name}`" in world.weir("receipt", "job", "--format", "markdown").out

    second = push(world, "two")
    assert world.inside("cat /marker", "--image", name).out == "one"
    assert world.weir("images", "pull", name).out == f"{second}\n"
    assert world.inside("cat /marker", "--image", f"{name}@{first}").out == "one"
    assert "manifest unknown" in world.inside("true", "--image", f"{REGISTRY}/tools:9", status=125).err

    registry.end()
    assert world.inside("cat /marker", "--image", name).out == "two"
    assert world.weir("resume", "job").out == "one, mint"

    assert second in world.weir("images", "prune", "--dry-run").out and len(cached(world)) == 2
    world.weir("images", "prune")
    assert cached(world) == [first]
    world.weir("rm", "job", "--force")
    world.weir("images", "prune")
    assert cached(world) == [] and drafts(world) == []


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_pull_shows_progress_and_leaves_no_bad_cache(
    world: World, net: Network, interrupt: signal.Signals
) -> None:
    world.expect_kills()
    start_registry(world, net)
    digest = push(world, "one")
    stalled, may_go_on = threading.Event(), threading.Event()

    def stalling_mirror(request: Request) -> None:
        accept = {"Accept": "application/vnd.docker.distribution.manifest.v2+json"}
        upstream = urllib.request.Request(f"https://{REGISTRY}{request.path}", headers=accept)
        with urllib.request.urlopen(upstream) as response:
            body, kind = response.read(), response.headers["Content-Type"]
        if len(body) > 100_000 and not may_go_on.is_set():
            stalled.set()
            may_go_on.wait(DEADLINE)
        else:
            request.reply(body, headers={"Content-Type": kind})

    net.web("mirror.example", stalling_mirror)
    name = "mirror.example/tools:1"
    terminal = world.terminal("weir", "run", "--image", name, "--", "true")
    assert stalled.wait(DEADLINE)
    terminal.wait_for(f"pulling {name}")
    if interrupt == signal.SIGINT:
        terminal.press("C-c")
    else:
        world.run("kill", "-KILL", str(world.sessions()[0]["pid"]))
    wait_until(lambda: not any("skopeo" in str(each) for each in running_processes()))
    may_go_on.set()
    assert cached(world) == []

    assert world.inside("cat /marker", "--image", name).out == "one"
    assert cached(world) == [digest] and drafts(world) == []


def test_archives_work_and_a_changed_one_is_read_again(world: World) -> None:
    for marker, transport in [("a", "oci-archive"), ("b", "docker-archive"), ("c", "docker-archive")]:
        (world.home / "image.tar").unlink(missing_ok=True)
        image = busybox_image(world, {"marker": marker.encode()})
        world.run("skopeo", "--tmpdir", world.home, "copy", image, f"{transport}:{world.home}/image.tar")
        assert world.inside("cat /marker", "--image", f"{transport}:../image.tar").out == marker


def test_each_session_has_a_writable_layer_of_its_own(world: World) -> None:
    image = busybox_image(world, {"marker": b"base", "gone": b""}, {".wh.gone": b""})
    world.inside("test ! -e /gone; echo changed >/marker; touch new", "--image", image, "-n", "job")
    assert world.inside("cat /marker", "--image", image).out == "base"
    assert world.weir("resume", "job", "--", "cat", "/marker").out == "changed\n"


def test_an_image_with_no_shell_runs_its_program(world: World) -> None:
    image = build_image(world, [{"echo": BUSYBOX.read_bytes()}], variables=[])
    assert world.weir("run", "--image", image, "--", "/echo", "alone").out == "alone\n"


def test_a_layer_writes_nothing_outside(world: World) -> None:
    outside = world.write(world.home / "outside/file", "untouched").parent
    climb = "../" * 20 + str(outside).lstrip("/")
    layers: list[dict[str, bytes | Link | None]] = [
        {f"{climb}/file": b"x", f"{climb}/new": b"x"},
        {"absolute": Link(str(outside)), "absolute/file": b"x", "up": Link(climb), "up/new": b"x"},
        {"hard": Link(f"{climb}/file", hard=True)},
        {"away": Link(str(outside)), "away/.wh.file": b""},
    ]
    for layer in layers:
        result = world.inside("echo x >>/hard", "--image", busybox_image(world, layer), status=None)
        assert result.status == 0 or "unpacking" in result.err
        assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("file", "untouched")]
    assert cached(world) and drafts(world) == []


def test_what_cannot_be_an_image_is_refused_by_name(world: World) -> None:
    foreign = build_image(world, [{"file": b""}], architecture="s390x")
    for reference, complaint in [
        (foreign, "linux/s390x"),
        ("oci:absent", "No such file"),
        ("absent.example/image", 'name "docker://absent.example/image'),
        ("--help", "give a registry's name"),
        ("x" * 2000, "longer than 1024 bytes"),
    ]:
        assert complaint in world.inside("true", f"--image={reference}", status=125).err


def test_an_image_named_by_the_repository_needs_trust(world: World) -> None:
    world.write(".weir.ini", f"[session]\nimage = {busybox_image(world, {'marker': b'image'})}\n")
    untrusted = world.inside("cat /marker", status=1)
    assert "weir trust" in untrusted.err and cached(world) == []
    world.weir("trust", "--yes")
    assert world.inside("cat /marker").out == "image"
