"""The front ends reach sessions through the service alone, and so also over `weir serve --stdio`."""

import fcntl
import os
import re
import shlex
import signal

import pytest

from dashboard import answer
from harness.network import Network
from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World


@pytest.fixture
def far(world: World) -> World:
    """The client has another home, runtime folder and working folder than the service, and pipes between."""
    theirs = " ".join(f"{name}={world.env[name]}" for name in ("HOME", "XDG_RUNTIME_DIR"))
    serve = f"cd {shlex.quote(str(world.project))} && env {theirs} weir serve --stdio"
    near = world.home / "near"
    near.mkdir()
    script = f"""\
        #!/bin/sh
        cd {near}
        export HOME={near} XDG_RUNTIME_DIR={near} PATH={world.env["PATH"]}
        WEIR_SERVICE="cat | ({serve}) | cat" exec weir "$@"
        """
    world.write(world.home / "bin/weir", script, 0o755)
    world.env["PATH"] = f"{world.home}/bin:{world.env['PATH']}"
    return world


def test_the_main_job_passes_over_a_byte_stream(far: World, net: Network) -> None:
    net.web("docs.example")
    run = far.spawn(
        "weir",
        "run",
        "-n",
        "job",
        "--",
        "sh",
        "-ec",
        "read word; curl -sS https://docs.example/ >$word; echo done",
    )
    run.send("notes\n")
    far.weir("allow", far.question("docs.example")["id"])
    result = run.wait()
    assert (result.status, result.out) == (0, "done\n")

    assert "+hello from docs.example" in far.weir("diff", "job").out
    assert "landed 1 file" in far.weir("land", "job").err
    assert (far.project / "notes").read_text() == "hello from docs.example\n"
    assert {"question", "answer", "land"} <= {event["event"] for event in far.log("job")}
    far.weir("audit", "verify", "job")
    far.weir("rm", "job")
    assert far.sessions() == [] and list((far.home / "near").iterdir()) == []


def test_streams_and_statuses_pass_whole(far: World) -> None:
    data = bytes(range(256)) * 8192
    session = far.start("job")
    result = session.sh("cat; echo oops >&2; exit 7", input=data, status=7)
    assert result.raw == data and result.err == "oops\n"
    assert "no session" in far.weir("stop", "other", status=1).err


def test_output_and_errors_on_one_pipe_keep_their_order(far: World) -> None:
    result = far.sh("weir run -- sh -c 'for i in 1 2 3; do echo o$i; echo e$i >&2; done' 2>&1")
    assert result.out.split() == ["o1", "e1", "o2", "e2", "o3", "e3"]


def test_a_command_that_is_interrupted_does_not_run_later(far: World) -> None:
    far.inside("echo work >work", "-n", "job")
    (path,) = far.state.glob("projects/*/work.lock")
    with path.open("a") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        land = far.spawn("weir", "land", "job")
        land.wait_for("waiting for")
        land.signal(signal.SIGINT)
        wait_until(
            lambda: "weir-writer" not in [each.name for each in running_processes()], "the writer to end"
        )
    assert not (far.project / "work").exists()


@pytest.mark.parametrize(
    "fate, said",
    [(signal.SIGSTOP, "does not answer"), (signal.SIGKILL, "connection to the session has ended")],
)
def test_a_transport_that_stalls_or_dies_is_named(world: World, fate: int, said: str) -> None:
    session = world.start("job")
    command = world.spawn(
        "weir",
        "exec",
        "job",
        "--",
        "sh",
        "-c",
        "echo up; sleep 99",
        env={"WEIR_SERVICE": "cat | weir serve --stdio"},
    )
    command.wait_for("up")
    (cat,) = [each.pid for each in running_processes() if each.name == "cat"]
    os.kill(cat, fate)
    if fate == signal.SIGSTOP:
        command.signal(signal.SIGTERM)
    command.wait_for(said)
    if fate == signal.SIGSTOP:
        os.kill(cat, signal.SIGCONT)
    assert command.wait().status != 0 and session.info()["state"] == "running"


def test_the_dashboard_works_over_a_byte_stream(far: World, net: Network) -> None:
    net.web("docs.example")
    far.start("job", script="echo ready; read host; curl -sS https://$host/ | tee notes; exec sleep 3600")
    terminal = far.terminal("weir")
    terminal.wait_for("job", "ready")
    terminal.press("Enter")
    terminal.type("docs.example\r")
    far.question("docs.example")
    terminal.press("C-]", "Escape")
    answer(terminal, "docs.example:443", "a")
    terminal.wait_for("hello from docs.example")
    terminal.press("2")
    terminal.wait_for("notes", re.compile(r"\+ ?hello from"))
    terminal.press("!")
    terminal.wait_for("1 frozen")
    assert list((far.home / "near").iterdir()) == []


@pytest.mark.parametrize(
    "command", ["true", "echo Welcome to this machine; weir serve --stdio", "no-such-program"]
)
def test_a_transport_that_leads_to_no_service_is_named(world: World, command: str) -> None:
    result = world.weir("ls", env={"WEIR_SERVICE": command}, status=1)
    assert "no `weir serve --stdio` answers" in result.err and command in result.err


def test_the_dashboard_lands_on_a_branch_and_takes_a_land_back(world: World) -> None:
    world.inside("echo new >new", "-n", "job")
    terminal = world.terminal("weir")
    terminal.wait_for("l land")
    terminal.press("W")
    terminal.wait_for("Branch")
    terminal.type("feature\r")
    terminal.wait_for("on the branch feature")
    assert world.git("show", "feature:new") == "new"

    world.weir("land", "job")
    terminal.press("U")
    answer(terminal, "last land", "y")
    wait_until(lambda: not (world.project / "new").exists(), "the land to be taken back")


def test_the_dashboard_opens_and_closes_a_host_port(world: World, net: Network) -> None:
    net.greeter("db.test", 5432, address="127.0.0.1")
    session = world.start("job")
    connect = "python3 -c 'import socket; assert socket.create_connection((\"127.0.0.1\", 5432)).recv(1)'"
    terminal = world.terminal("weir")
    terminal.wait_for("f freeze")
    terminal.press("H")
    terminal.wait_for("[HOSTPORT:]PORT")
    terminal.type("5432\r")
    terminal.wait_for("now reaches")
    session.sh(connect)
    terminal.press_until("B", "Stop forwarding")
    terminal.press("Enter")
    terminal.wait_for("no longer forwarded")
    session.sh(connect, status=1)
