"""[limits], and [commands] allow. Here rlimits keep the former; tests/kernel has the cgroup."""

import pytest

from harness.world import World

FORKS = """
import os, signal
count = 0
while count < 100:
    try:
        if os.fork() == 0:
            signal.pause()
    except BlockingIOError:
        break
    count += 1
print(count)
"""


def test_memory_is_limited_and_weir_says_how(world: World) -> None:
    script = "python3 -c 'bytearray(20 << 20)'; python3 -c 'bytearray(200 << 20)' 2>/dev/null || echo refused"
    assert world.inside(script).out == ""
    world.config("[limits]\nmemory = 100M\n")
    result = world.inside(script, "--name", "one")
    assert result.out == "refused\n" and "for each process" in result.err
    (event,) = [entry for entry in world.log("one") if entry["event"] == "limits"]
    assert (event["memory"], event["memory_by"]) == (100 << 20, "rlimit")


@pytest.mark.parametrize("mode", ["sandboxed", "trusted"])
def test_processes_are_limited(world: World, mode: str) -> None:
    command = ("run", "--mode", mode, "--", "python3", "-c", FORKS)
    assert world.weir(*command).out == "100\n"
    world.config("[limits]\nprocesses = 30\n")
    assert 20 <= int(world.weir(*command).out) <= 40


def test_time_stops_the_session_and_keeps_its_work(world: World) -> None:
    world.inside("touch work", "--name", "one")
    world.config("[limits]\ntime = 1s\n")
    result = world.weir("resume", "one", "--", "sleep", "3600", status=143)
    assert "[limits] time" in result.err
    world.config("")
    assert world.weir("resume", "one", "--", "ls", "work").out == "work\n"


def test_the_allowlist_binds_every_descendant_of_a_trusted_session(world: World) -> None:
    world.write(world.home / "scripts/hello", "#!/usr/bin/env perl\nprint qq(hello\\n)\n", 0o755)
    world.sh("cp /usr/bin/id ~/git")
    world.config("[commands]\nallow = git, mv, ~/scripts/hello, not-installed\n")
    script = """
        git -c alias.who='!id -un' who || echo no-alias
        id -un || echo no-id
        ~/git -un || echo no-namesake
        ~/scripts/hello
        echo >~/moved; mv ~/moved ~/scripts/
    """
    refused = ["no-alias", "no-id", "no-namesake", "hello"]
    assert world.inside(script, "--mode", "trusted").out.split() == refused
    assert world.inside("id -un").out == "tester\n"

    session = world.start("one", "--mode", "trusted", script="read line")
    assert "cannot run id" in world.weir("exec", session.name, "--", "id", status=126).err
    world.config("")
    assert world.inside(script, "--mode", "trusted").out.split() == ["tester"] * 3 + ["hello"]
