"""A start is several helpers at work at once. None may trip over another, or hide its failure."""

import resource
import shutil
from pathlib import Path

import pytest
from clients import events
from harness import machine
from harness.network import Network
from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World


def keep_the_writer_busy(world: World, root: Path) -> None:
    for number in range(900):
        world.write(root / f"a{number}/file", f"{number}\n")
    world.sh("git add -A; git commit -qm More", cwd=root)


def test_a_mount_among_the_files_waits_for_them(world: World) -> None:
    root = world.new_project(world.home / ".claude")
    world.write(root / "projects/x/memory.md", "m\n")
    keep_the_writer_busy(world, root)
    world.env["ANTHROPIC_API_KEY"] = "made-up"
    assert world.inside("cat a899/file", "--agent", "claude", "--rm", cwd=root).out == "899\n"


def test_a_folder_with_borrowed_objects_is_still_copied(world: World) -> None:
    world.write(".gitignore", "zcache/\n")
    keep_the_writer_busy(world, world.project)
    world.sh("git init -q --bare zcache/base.git; echo hi > zcache/note")
    world.write(".git/objects/info/alternates", f"{world.project}/zcache/base.git/objects\n")
    world.config("[files]\ncopy = zcache\n")
    assert world.inside("cat zcache/note").out == "hi\n"


@pytest.mark.parametrize("keep", ["git add data; git commit -qm Link", "echo /data >> .git/info/exclude"])
def test_a_link_in_the_project_can_be_read_and_is_no_change(world: World, keep: str) -> None:
    world.write(world.home / "datasets/one", "1\n")
    world.sh(f"ln -s ~/datasets data; {keep}")
    world.inside("cat data/one", status=1)
    world.config(f"[files]\nread = {world.project}/data\n")
    assert world.inside("cat data/one; git status --short").out == "1\n"
    assert world.sessions() == []


def test_the_writers_failure_is_the_one_told(world: World) -> None:
    world.write("lost.txt", "lost\n")
    world.sh("touch -d '1 hour ago' lost.txt; git add -A; git commit -qm More")
    blob = world.git("rev-parse", "HEAD:lost.txt").strip()
    world.sh(f"f=.git/objects/{blob[:2]}/{blob[2:]}; rm -f $f; echo junk > $f")
    for _ in range(3):
        assert "lost.txt" in world.inside("true", status=125).err
    assert world.sessions() == []


def test_the_time_limit_starts_with_the_command(world: World) -> None:
    slow = 'case "$GIT_INDEX_FILE $*" in */work/git*ls-files*) touch ~/slowed; sleep 2;; esac'
    world.write(world.home / "slow/git", f'#!/bin/sh\n{slow}\nexec /usr/bin/git "$@"\n', 0o755)
    world.env["PATH"] = f"{world.home}/slow:{world.env['PATH']}"
    world.config("[files]\nhide = secret\n[limits]\ntime = 2s\n")
    assert world.inside("sleep 0.1; echo ran").out == "ran\n"
    assert (world.home / "slowed").exists()


def test_resuming_leaves_no_scratch_folders(world: World) -> None:
    world.inside("echo x > new", "--name", "one")
    world.weir("resume", "one", "--", "true")
    (cache,) = world.home.rglob("work/cache")
    assert not list(cache.glob("objects-*"))


def test_a_connection_made_as_the_command_ends_is_logged(world: World, net: Network) -> None:
    address = net.host("a.example")
    world.weir("run", "-n", "s", "--", "bash", "-c", f"exec 3<>/dev/tcp/{address}/80")
    assert events(world, "s", "connect", host=address, port=80)
    world.weir("run", "-n", "t", "--allow", address, "--", "bash", "-c", f"exec 3<>/dev/tcp/{address}/80")
    decisions = [entry.get("decision") for entry in world.log("t") if entry.get("host") == address]
    assert decisions and "deny" not in decisions


def test_a_failed_start_with_a_failing_log_still_names_its_cause(world: World) -> None:
    world.write(
        world.home / "breaks/bwrap",
        f"#!/bin/sh\nrm {world.home}/.local/state/weir/projects/*/sessions/*/audit.jsonl\n",
        0o755,
    )
    world.env["PATH"] = f"{world.home}/breaks:{world.env['PATH']}"
    assert "bubblewrap did not start" in world.inside("true", status=125).err


def test_a_gateway_that_cannot_start_ends_the_session(world: World) -> None:
    copy = world.home / "installed"
    for folder in ("bin", "libexec", "share"):
        shutil.copytree(machine.build_dir() / folder, copy / folder)
    (copy / "libexec/weir/weir-gateway").unlink()
    result = world.run(copy / "bin/weir", "run", "--", "sleep", "3600", status=125)
    assert "weir-gateway" in result.err


def test_a_gateway_with_no_descriptor_to_spare_still_obeys(world: World, net: Network) -> None:
    net.web("a.example")
    session = world.start("s", "--allow", "a.example")
    session.sh("curl -sSf http://a.example/")
    (gateway,) = [each.pid for each in running_processes() if each.name == "weir-gateway"]
    limits = resource.prlimit(gateway, resource.RLIMIT_NOFILE)
    resource.prlimit(gateway, resource.RLIMIT_NOFILE, (3, limits[1]))
    world.weir("freeze", "s")
    world.weir("thaw", "s")
    resource.prlimit(gateway, resource.RLIMIT_NOFILE, limits)
    wait_until(lambda: session.info()["state"] == "running")
    assert session.sh("curl -sSf http://a.example/").out == "hello from a.example\n"
