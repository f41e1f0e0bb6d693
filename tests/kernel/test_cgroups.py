"""[limits] where the user has a cgroup v2. tests/kernel/run provides one."""

import os
import signal
from pathlib import Path

import pytest
from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World
from test_limits import FORKS

DELEGATED = Path("/sys/fs/cgroup/user")

# Each child fills 40 MB and keeps it. Prints how many are left once all have tried.
HOLDERS = """
import os, signal, sys
children = []
for _ in range(int(sys.argv[1])):
    filled, tell = os.pipe()
    if (child := os.fork()) == 0:
        held = b"x" * (40 << 20)
        os.close(tell)
        signal.pause()
    os.close(tell)
    os.read(filled, 1)
    children.append(child)
print(sum(os.waitpid(child, os.WNOHANG)[0] == 0 for child in children))
"""


def cgroups() -> list[Path]:
    return list(DELEGATED.glob("weir-session-*"))


@pytest.mark.parametrize("mode", ["sandboxed", "trusted"])
def test_memory_is_limited_for_all_processes_together(world: World, mode: str) -> None:
    command = ("run", "--mode", mode, "-n", "one", "--", "python3", "-c", HOLDERS, 4)
    assert world.weir(*command).out == "4\n"
    world.config("[limits]\nmemory = 100M\n")
    result = world.weir(*command)
    assert 1 <= int(result.out) <= 2 and "for each process" not in result.err
    (event,) = [entry for entry in world.log("one") if entry["event"] == "limits"]
    assert (event["memory"], event["memory_by"]) == (100 << 20, "cgroup")
    assert cgroups() == []


def test_processes_are_limited(world: World) -> None:
    command = ("run", "-n", "one", "--", "python3", "-c", FORKS)
    assert world.weir(*command).out == "100\n"
    world.config("[limits]\nprocesses = 30\n")
    assert 20 <= int(world.weir(*command).out) < 30
    (event,) = [entry for entry in world.log("one") if entry["event"] == "limits"]
    assert event["processes_by"] == "cgroup"


def test_the_agent_cannot_lift_its_limits(world: World) -> None:
    world.config("[session]\nnested_namespaces = yes\n[limits]\nprocesses = 30\n")
    session = world.start("one")
    (cgroup,) = cgroups()
    lift = "mount -t cgroup2 none /tmp && echo mounted && echo max >/tmp/pids.max"
    assert session.sh(f"! unshare -UrmC sh -c '{lift}'").out == "mounted\n"
    assert (cgroup / "pids.max").read_text() == "30\n"


def test_the_cgroup_of_a_killed_keeper_goes_with_the_next_start(world: World) -> None:
    world.config("[limits]\nprocesses = 30\n")
    world.start("one")
    (keeper,) = [process for process in running_processes() if process.name == "weir-sandbox"]
    os.kill(keeper.pid, signal.SIGKILL)
    wait_until(lambda: not world.sessions())
    assert len(cgroups()) == 1
    world.inside("true")
    assert cgroups() == []


def test_the_boundary_holds_on_this_kernel(world: World) -> None:
    assert {row["result"] for row in world.weir("verify", "--json").json()} == {"ok"}
