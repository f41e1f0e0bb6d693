"""Whatever stalls in one session, the dashboard takes keys, and every session can be frozen and stopped."""

import contextlib
import fcntl
import os
import shutil
import signal
import socket
import threading
from pathlib import Path
from typing import Iterator

import pytest

from dashboard import answer, fetch
from harness.network import Network
from harness.processes import Process, Running, running_processes
from harness.wait import wait_until
from harness.world import Session, World

# Below every deadline after which weir gives up on a helper, so that passing cannot come of waiting one out.
PROMPTLY = 15


def family(pid: int) -> list[Running]:
    everyone = running_processes()
    members = [each for each in everyone if each.pid == pid]
    for member in members:
        members += [each for each in everyone if each.parent == member.pid]
    return members


def helper_of(pid: int, name: str) -> int:
    return wait_until(lambda: next((each.pid for each in family(pid) if each.name == name), None), name)


def helper(session: Session, name: str) -> int:
    return helper_of(session.info()["pid"], name)


def is_stopped(pid: int) -> bool:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] in "Tt"


@contextlib.contextmanager
def stopped(*pids: int) -> Iterator[None]:
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: all(map(is_stopped, pids)), "the signal to take effect")
    try:
        yield
    finally:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize(
    "which",
    [
        "weir-gateway",
        "weir-term",
        "weir-reader",
        "weir-writer",
        "weir-sandbox",
        "init",
        "weir-supervisor",
        "everything",
    ],
)
def test_a_stopped_process_holds_up_nothing(world: World, net: Network, which: str) -> None:
    net.web("docs.example")
    other = world.start("other")
    stuck = world.start("stuck", "--allow", "docs.example")
    stuck.sh("curl -sS http://docs.example/ >saved")
    terminal = world.terminal("weir")
    terminal.wait_for("stuck", "other")
    helper(stuck, "weir-reader")

    with contextlib.ExitStack() as stack:
        if which == "weir-writer":
            stack.enter_context(writer_caught(world, stuck))
        elif which == "everything":
            wait_until(
                lambda: "saved" in world.weir("diff", "stuck").out and "weir-writer" not in names(stuck)
            )
            stack.enter_context(stopped(*(each.pid for each in family(stuck.info()["pid"]))))
        else:
            stack.enter_context(stopped(helper(stuck, which)))

        for session_key in "JK":
            terminal.press(session_key, "1", "2", "3", "4", "5", "?")
            terminal.wait_for("rebinds them", timeout=PROMPTLY)
            terminal.press_until("Escape", "rebinds them", gone=True)
        request = fetch(world, other, "docs.example")
        answer(terminal, "docs.example:80", "o")
        assert request.wait(PROMPTLY).status == 0
        terminal.press("!")
        terminal.wait_for("2 frozen", timeout=PROMPTLY)
        assert is_stopped(helper(other, "sleep")) and is_stopped(helper(stuck, "sleep"))
        world.weir("stop", "stuck", timeout=PROMPTLY)
    assert "+hello from docs.example" in world.weir("diff", "stuck").out


def names(session: Session) -> list[str]:
    return [each.name for each in family(session.info()["pid"])]


@contextlib.contextmanager
def writer_caught(world: World, session: Session) -> Iterator[None]:
    """A writer lives for one checkpoint. Behind the session's lock, one waits long enough to be stopped."""
    with contextlib.ExitStack() as stack:
        with locked_work(world, session):
            session.sh("echo more >more")
            stack.enter_context(stopped(helper(session, "weir-writer")))
        yield


@contextlib.contextmanager
def locked_work(world: World, session: Session) -> Iterator[None]:
    (path,) = world.state.glob(f"projects/*/sessions/{session.info()['id']}/work.lock")
    with path.open("a") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        yield


def waiting_script(asked: Path, go: Path) -> str:
    return f"#!/bin/sh\ntouch {asked}\nuntil [ -e {go} ]; do sleep 0.1; done\n"


@contextlib.contextmanager
def land_waiting_for_a_passphrase(world: World) -> Iterator[Process]:
    world.inside("echo s >s; git add s; git commit -qm s", "-n", "signed")
    asked, go = world.home / "asked", world.home / "go"
    gpg = world.write(world.home / "gpg", f"{waiting_script(asked, go)}exit 1\n", 0o755)
    world.git("config", "commit.gpgsign", "true")
    world.git("config", "gpg.program", gpg)
    land = world.spawn("weir", "land", "signed")
    wait_until(asked.exists, "the land to ask for a signature")
    try:
        yield land
    finally:
        go.touch()
        land.wait()


def test_a_start_behind_a_land_says_so_and_can_be_frozen_or_stopped(world: World) -> None:
    healthy = world.start("healthy")
    world.inside("echo o >o", "-n", "older")
    with land_waiting_for_a_passphrase(world):
        start = world.spawn("weir", "run", "-d", "-n", "late", "--", "sleep", "3600")
        start.wait_for("waiting for")
        resume = world.spawn("weir", "resume", "-d", "older", "--", "sleep", "3600")
        resume.wait_for("waiting for")
        assert "starting" in world.weir("ls").out
        world.weir("freeze", "--all", timeout=PROMPTLY)
        assert healthy.info()["state"] == "frozen"
        world.weir("stop", "late", timeout=PROMPTLY)
        world.weir("stop", "healthy", timeout=PROMPTLY)
    assert "frozen" in resume.wait().err and Session(world, "older").info()["state"] == "frozen"
    assert "sleep" not in names(Session(world, "older"))
    world.weir("thaw", "older")
    helper(Session(world, "older"), "sleep")


def test_a_session_is_reached_when_the_runtime_folder_has_gone(world: World) -> None:
    session = world.start("job")
    shutil.rmtree(Path(world.env["XDG_RUNTIME_DIR"]) / "weir")
    assert session.sh("echo here | tee note").out == "here\n"
    session.stop()
    assert session.info()["state"] == "stopped"


def test_a_full_log_refuses_at_once_tells_everyone_and_recovers(world: World, net: Network) -> None:
    site = net.web("docs.example")
    world.config("[audit]\nmax_size = 8K\n")
    session = world.start("job", "--allow", "docs.example")
    call = "curl -fsS -m 30 http://docs.example/"
    refused = session.sh(f"while {call} >/dev/null; do :; done; {call} || echo $?")
    assert refused.out.strip() not in ("", "28")
    reached = len(site.requests)
    assert "log" in session.sh("cat /run/weir/refusals").out
    for command in ("ls", "pending"):
        result = world.weir(command)
        assert "log" in result.out + result.err
    world.terminal("weir").wait_for("log")
    assert len(site.requests) == reached

    world.config("[audit]\nmax_size = 1M\n")
    wait_until(lambda: session.sh(call, status=None).status == 0, "the network to come back")
    assert "problem" not in session.info()
    session.stop()
    world.weir("audit", "verify", "job")


ABANDON = """
import socket
held = [socket.create_connection(("stalled.example", 7000)) for _ in range(130)]
for each in held:
    try:
        each.send(b"\\0hello")
    except OSError:
        pass
input()
"""


def test_connections_whose_clients_have_left_make_room(world: World, net: Network) -> None:
    over = threading.Event()

    def stall(_: socket.socket) -> None:
        over.wait()

    net.tcp("stalled.example", 7000, stall)
    net.web("docs.example")
    net.greeter("quiet.example", 7000)
    rules = "--allow stalled.example:7000 --allow quiet.example:7000 --allow docs.example"
    world.sh(f"ulimit -n 400; weir run -d -n job {rules} -- sleep 3600")
    session = Session(world, "job")
    try:
        quiet = session.spawn(
            """python3 -uc 'import socket
server = socket.create_connection(("quiet.example", 7000))
print(len(server.recv(99)) and "greeted")
input(); server.shutdown(socket.SHUT_WR); print(server.recv(99))'"""
        )
        quiet.wait_for("greeted")
        crowd = world.spawn("weir", "exec", "job", "--", "python3", "-c", ABANDON)
        wait_until(lambda: "overflow" in [event["event"] for event in world.log("job")], "the limit")
        assert "its limit" in session.sh("cat /run/weir/refusals").out
        crowd.send("\n")
        assert crowd.wait().status == 0
        wait_until(lambda: session.sh("curl -fsS http://docs.example/", status=None).status == 0, "room")
        quiet.send("\n")
        assert "bye" in quiet.wait().out
    finally:
        over.set()


def test_a_session_stays_paused_until_the_sync_of_a_killed_client_is_done(world: World) -> None:
    session = world.start("job")
    sleeper = helper(session, "sleep")
    world.sh("echo from the checkout >yours; git add yours; git commit -qm Yours")
    asked, go = world.home / "asked", world.home / "go"
    world.write(world.home / "slow/git", f'{waiting_script(asked, go)}exec /usr/bin/git "$@"\n', 0o755)
    sync = world.spawn("weir", "sync", "job", env={"PATH": f"{world.home}/slow:{world.env['PATH']}"})
    try:
        wait_until(asked.exists, "the writer to run git")
        sync.signal(signal.SIGKILL)
        wait_until(lambda: not sync.running)
        session.info()  # the supervisor has had its turn since
        assert is_stopped(sleeper)
    finally:
        go.touch()
    wait_until(lambda: not is_stopped(sleeper), "the session to go on")
    assert session.sh("cat yours").out == "from the checkout\n"


@pytest.mark.parametrize("key, shown", [("?", "rebinds them"), ("s", "stop it")])
def test_the_panic_key_works_over_the_help_and_a_dialog(world: World, key: str, shown: str) -> None:
    session = world.start("job")
    terminal = world.terminal("weir")
    terminal.wait_for("f freeze")
    terminal.press(key)
    terminal.wait_for(shown)
    terminal.press("!")
    wait_until(lambda: session.info()["state"] == "frozen", "the freeze")
