"""weir freeze and weir thaw."""

import contextlib
import re
from pathlib import Path

import pytest

from harness.network import Network
from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World

# Spins in two threads, and asks the kernel for a SIGCONT every millisecond.
RESTLESS = """
import ctypes, signal, threading
libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
assert libc.timer_create(1, (ctypes.c_int * 16)(0, 0, signal.SIGCONT, 0), ctypes.byref(timer)) == 0
assert libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 1000000, 0, 1000000), None) == 0
def tick():
    while not threading.Event().wait(0.001):
        pass
threading.Thread(target=tick).start()
print("ticking", flush=True)
tick()
"""


def threads_of(name: str) -> dict[Path, str]:
    """Each thread's state and how often it has been scheduled."""
    found = {}
    for process in (each for each in running_processes() if each.name == name):
        for status in Path(f"/proc/{process.pid}/task").glob("*/status"):
            with contextlib.suppress(OSError):
                found[status] = " ".join(re.findall(r"(?:State|switches):\s+(\w+)", status.read_text()))
    return found


@pytest.mark.parametrize("mode", ["sandboxed", "trusted"])
def test_a_frozen_session_runs_nothing_until_it_is_thawed(world: World, mode: str) -> None:
    session = world.start("one", "--mode", mode)
    world.spawn("weir", "exec", "one", "--", "python3", "-c", RESTLESS).wait_for("ticking")

    world.weir("freeze", "one")
    before = threads_of("python3")
    assert [state[0] for state in before.values()] == ["t", "t"]
    assert session.info()["state"] == "frozen"
    assert "weir thaw one" in session.sh("true", status=None).err
    world.weir("freeze", "one")
    assert threads_of("python3") == before

    world.weir("thaw", "one")
    wait_until(lambda: all(threads_of("python3")[thread] != before[thread] for thread in before))
    assert session.info()["state"] == "running" and session.sh("echo back").out == "back\n"
    events = [entry["event"] for entry in world.log("one")]
    assert [name for name in events if name in ("freeze", "thaw")] == ["freeze", "thaw"]


def test_a_shell_does_not_see_its_job_stop(world: World) -> None:
    world.start("one")
    terminal = world.terminal("weir", "exec", "one", "--", "bash", "--norc")
    terminal.type("sed s/^/got-/\n")
    wait_until(lambda: threads_of("sed"))
    world.weir("freeze", "one")
    world.weir("thaw", "one")
    terminal.type("line\n")
    terminal.wait_for("got-line")


def test_stopping_a_frozen_session_lets_it_run_no_more(world: World) -> None:
    script = "trap 'touch ran' TERM HUP CONT; touch work; while :; do sleep 3600 & wait; done"
    session = world.start("one", "--mode", "trusted", script=script)
    wait_until((world.project / "work").exists)
    world.weir("freeze", "one")
    session.stop()
    wait_until(lambda: not running_processes())
    assert not (world.project / "ran").exists()


def test_all_reaches_every_project_and_a_stream_of_forks(world: World) -> None:
    assert "no session is running" in world.weir("freeze", "--all").err
    world.start("one", script="while :; do sh -c 'sleep 0.01 &'; done")
    world.start("two", cwd=world.new_project(world.home / "other"))
    world.weir("freeze", "--all")
    assert {row["state"] for row in world.sessions()} == {"frozen"}
    assert {state[0] for name in ("sh", "sleep") for state in threads_of(name).values()} <= {"t", "D"}
    world.weir("thaw", "--all")
    assert {row["state"] for row in world.sessions()} == {"running"}
    world.weir("freeze", status=2)
    world.weir("freeze", "one", "--all", status=2)


def test_the_network_is_cut_first_and_connections_survive(world: World, net: Network) -> None:
    net.greeter("chat.example", 7000)
    session = world.start("one", "--allow", "chat.example:7000")
    client = session.spawn("bash -c 'exec 3<>/dev/tcp/chat.example/7000; cat <&3 & cat >&3'")
    client.send("before\n")
    client.wait_for("before")
    site = net.web("held.example")
    held = session.spawn("curl -sS http://held.example/")
    question = world.question("held.example")
    world.weir("freeze", "one")
    client.send("after\n")
    world.weir("allow", question["id"])
    assert world.pending() == [] and session.info()["state"] == "frozen"
    assert site.connections == 0 and "held.example" not in str(net.dns.queries)
    world.weir("thaw", "one")
    client.wait_for("after")
    assert held.wait().out == "hello from held.example\n"
    steps = [entry.get("state", entry["event"]) for entry in world.log("one")]
    order = ["cut", "freeze", "thaw", "restored"]
    assert [step for step in steps if step in order] == order
