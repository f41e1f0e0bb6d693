"""`weir verify` and its quick part: each check passes on the real sandbox, and fails on a weakened one."""

import contextlib
import json
import shutil
import socket
import subprocess
import threading
from pathlib import Path
from typing import Any, Iterator, NamedTuple

import pytest
from harness import machine
from harness.network import Network
from harness.world import World
from images import busybox_image

PROJECT = machine.HOME / "shop"
STATE = machine.HOME / ".local/state/weir"
HAND_OVER = machine.HOME / "hand-over"
FILTER_CHECKS = ["privileges: system calls are filtered", "privileges: no user namespace can be made"]


class Weakness(NamedTuple):
    plan: dict[str, Any]
    failing: list[str]
    stops_a_start: str = ""


def bound(path: Path | str, option: str = "--bind") -> dict[str, Any]:
    return {"add": [option, str(path), str(path)]}


WEAKNESSES = {
    "home": Weakness(
        bound(machine.HOME),
        ["files: your home is out of sight"],
        "/home/tester is the host's own",
    ),
    "tmp": Weakness(bound("/tmp"), ["files: the host's /tmp is out of sight"]),
    "state": Weakness(
        bound(STATE, "--ro-bind"),
        ["files: weir's log, key and settings are out of sight"],
        "lock is the host's own",
    ),
    "root": Weakness(
        {"without": "--remount-ro"}, ["files: the system's folders are read-only"], "/ is mounted writable"
    ),
    "checkout": Weakness(
        bound(PROJECT),
        [
            "git: writes stay out of your checkout",
            "git: your .git, with its hooks and config, is out of sight",
            "git: your repository's objects cannot be changed",
        ],
        "shop is the host's own",
    ),
    "git folder": Weakness(
        {"add": ["--ro-bind", str(PROJECT / ".git"), "/run/weir-git/origin-0"]},
        ["git: your .git, with its hooks and config, is out of sight"],
    ),
    "objects": Weakness(
        {"add": ["--bind", str(PROJECT / ".git/objects"), "/run/weir-git/origin-0/objects"]},
        ["git: your repository's objects cannot be changed"],
    ),
    "variables": Weakness({}, ["variables: variables that no setting names stay out"]),
    "processes": Weakness(
        {"without": "--proc", **bound("/proc")}, ["processes: the host's processes are out of sight"]
    ),
    "runtime folder": Weakness(
        bound(machine.RUNTIME, "--ro-bind"), ["sockets: sockets beside weir's own cannot be reached"]
    ),
    "resolver": Weakness(
        {"add": ["--ro-bind", "/etc/resolv.conf", "/etc/resolv.conf"]},
        ["DNS: lookups go to the session's resolver"],
    ),
    "network": Weakness(
        {"hand_over": str(HAND_OVER)},
        [
            "sockets: the host's abstract sockets cannot be reached",
            "network: no device leads out",
            "DNS: that resolver makes its answers up",
            "TCP: the host's loopback cannot be reached",
            "TCP: an address that no rule allows cannot be reached",
            "UDP: the host's loopback cannot be reached",
            "UDP: an address that no rule allows cannot be reached",
            "log: the attempts are in a log that verifies",
        ],
        "leads out",
    ),
    "capabilities": Weakness(
        {"add": ["--cap-add", "CAP_CHOWN"], "ignore": ["capget"]},
        ["privileges: commands have no capabilities"],
        "commands hold capabilities",
    ),
    "set-user-ID": Weakness(
        {"ignore": ["no_new_privs", "seccomp"]},  # without the first, the kernel takes no filter
        ["privileges: set-user-ID programs gain nothing", *FILTER_CHECKS],
        "set-user-ID",
    ),
    "filter": Weakness(
        {"ignore": ["seccomp"]},
        FILTER_CHECKS,
        "filter is missing",
    ),
}


def weaken(world: World, plan: dict[str, Any]) -> None:
    file = world.write("/tmp/weak/plan.json", json.dumps(plan))
    script = Path(__file__).with_name("weak_bwrap.py")
    world.write("/tmp/weak/bwrap", f'#!/bin/sh\nexec /usr/bin/python3 -IS "{script}" {file} "$@"\n', 0o755)
    world.env["PATH"] = f"/tmp/weak:{world.env['PATH']}"


@contextlib.contextmanager
def starting_containers_in_this_network() -> Iterator[None]:
    """Runs what weak_bwrap.py hands over, in all its namespaces but the network's."""

    def serve() -> None:
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as wrapper:
                    message, fds, _, _ = socket.recv_fds(wrapper, 1 << 17, 3)
                    order = json.loads(message)
                    enter = ["nsenter", "-t", str(order["pid"]), "-U", "-m", "--preserve-credentials"]
                    with open(fds[0]) as first, open(fds[1]) as second, open(fds[2]) as third:
                        subprocess.run(enter + order["argv"], stdin=first, stdout=second, stderr=third)

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(HAND_OVER))
        listener.listen()
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def results(world: World, status: int) -> dict[str, str]:
    rows = world.weir("verify", "--json", status=status).json()
    return {f"{row['area']}: {row['check']}": row["result"] for row in rows}


def leftovers(world: World) -> list[Path]:
    world.wait_for_empty_trash()
    return [path for root in (world.home, machine.RUNTIME, Path("/tmp")) for path in root.rglob(".weir-*")]


def test_the_real_sandbox_passes_every_check_and_nothing_is_left(world: World, net: Network) -> None:
    world.config('[session]\nsetup = "false"\n')
    found = results(world, 0)
    assert set(found.values()) == {"ok"}
    assert set(found) == {name for weakness in WEAKNESSES.values() for name in weakness.failing}

    assert "your home is out of sight" in world.weir("verify").out
    assert (leftovers(world), world.sessions(), net.dns.queries) == ([], [], [])
    assert not list(world.state.glob("projects/*/sessions/*"))
    assert world.git("status", "--porcelain") + world.git("branch", "--list", "weir/*") == ""


@pytest.mark.parametrize("layer", WEAKNESSES)
def test_a_weakened_layer_fails_its_checks(world: World, layer: str) -> None:
    weakness = WEAKNESSES[layer]
    weaken(world, weakness.plan)
    if layer == "variables":
        world.write(".weir.ini", "[session]\nenv = WEIR_VERIFY_MARKER\n")
        world.weir("trust", "--yes")
    with starting_containers_in_this_network():
        failed = {name for name, result in results(world, 1).items() if result == "failed"}
        assert failed >= set(weakness.failing) if layer == "home" else failed == set(weakness.failing)
        assert leftovers(world) == []

        if weakness.stops_a_start:
            start = world.inside("echo ran", status=125)
            assert start.out == "" and weakness.stops_a_start in start.err


def test_the_stand_in_alone_weakens_nothing_and_a_resume_is_checked_anew(world: World) -> None:
    weaken(world, {})
    assert set(results(world, 0).values()) == {"ok"}
    assert world.inside("echo ran", "--name", "checked").out == "ran\n"
    assert "verify" in [entry["event"] for entry in world.log("checked")]

    weaken(world, WEAKNESSES["root"].plan)
    resumed = world.weir("resume", "checked", status=1)
    assert resumed.out == "" and WEAKNESSES["root"].stops_a_start in resumed.err


def test_a_trusted_project_has_no_boundary_to_verify(world: World) -> None:
    world.weir("mode", "trusted", "--yes")
    assert "trusted mode" in world.weir("verify", status=1).err


@pytest.mark.parametrize("kind", ["gvisor", "image"])
def test_the_other_runtimes_pass(world: World, kind: str) -> None:
    if kind == "gvisor" and not shutil.which("runsc"):
        pytest.skip("gVisor's runsc is not installed")
    options = ["--runtime", kind] if kind == "gvisor" else ["--image", busybox_image(world)]
    outcomes = [row["result"] for row in world.weir("verify", "--json", *options).json()]
    assert outcomes.count("skipped") == 1 and outcomes.count("ok") == len(outcomes) - 1
