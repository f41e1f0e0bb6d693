"""What the last release made is used from this build. `make test-upgrade` builds that release."""

import os
import shutil
import signal

import pytest

from checkouts import assert_sound, checkpoints, killed_at_each_step
from dashboard import answer, fetch
from harness import machine
from harness.machines import Machine
from harness.network import Network
from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World


class Installation:
    """The release, installed in the user's home and first on the path."""

    def __init__(self, world: World) -> None:
        self._world, self.root = world, world.home / "root"
        shutil.copytree(os.environ["WEIR_TEST_RELEASED"], self.root)
        world.env["PATH"] = f"{self.root}/usr/local/bin:/usr/bin:/bin"
        assert world.weir("serve", "--help", status=None).status != 0

    def upgrade(self) -> None:
        variant = machine.build_dir().name
        self._world.run(
            "make", "-s", "install", f"VARIANT={variant}", f"DESTDIR={self.root}", cwd=machine.SOURCE
        )
        self._world.weir("serve", "--help")


@pytest.fixture
def installed(world: World) -> Installation:
    return Installation(world)


def test_a_stopped_session_keeps_its_work_answers_and_log(
    world: World, net: Network, installed: Installation
) -> None:
    net.web("docs.example")
    session = world.start("job")
    request = fetch(world, session, "docs.example")
    world.weir("allow", world.question("docs.example")["id"], "--for", "session")
    assert request.wait().status == 0
    session.sh("echo one >committed; git add .; git commit -qm One; echo two >loose")
    session.stop()
    views = [("diff", "job"), ("log", "job", "--json"), ("checkpoints", "job", "--json")]
    before, row = [world.weir(*view).out for view in views], session.info()

    installed.upgrade()
    assert [world.weir(*view).out for view in views] == before
    assert row.items() <= session.info().items()
    world.weir("resume", "-d", "job")
    assert (
        session.sh("cat loose; curl -fsS -m 20 http://docs.example/").out == "two\nhello from docs.example\n"
    )
    session.stop()
    world.weir("land", "job")
    assert world.git("log", "-1", "--format=%s") == "One" and (world.project / "loose").read_text() == "two\n"
    world.weir("audit", "verify", "job")
    world.weir("rm", "job")
    world.git("fsck", "--strict")


def test_a_land_can_be_taken_back_and_made_again(world: World, installed: Installation) -> None:
    world.inside("echo one >one; git add .; git commit -qm One", "-n", "job")
    world.weir("land", "job")
    installed.upgrade()
    assert "nothing new" in world.weir("land", "job").err
    world.weir("undo")
    assert not (world.project / "one").exists()
    world.weir("land", "job")
    assert world.git("log", "-1", "--format=%s") == "One"
    world.weir("receipt", "job")


def test_the_mode_and_the_trust_stay(world: World, installed: Installation) -> None:
    world.write(".weir.ini", "[session]\nenv = WISH=granted\n")
    world.weir("trust", "--yes")
    world.weir("mode", "trusted", "--why", "a test", "--yes")
    session = world.start("job")
    session.sh("echo mine >note")

    installed.upgrade()
    assert session.sh("echo $WEIR_MODE").out == world.inside("echo $WEIR_MODE").out == "trusted\n"
    assert "+mine" in world.weir("diff", "job").out
    session.stop()
    world.weir("mode", "sandboxed")
    world.weir("resume", "-d", "job")
    assert session.sh('echo "$WEIR_MODE $WISH"; cat note').out == "sandboxed granted\nmine\n"


def test_a_running_session_obeys_this_build(world: World, net: Network, installed: Installation) -> None:
    net.web("docs.example")
    net.web("more.example")
    session = world.start("job", script="echo still here; exec sleep 3600")
    request = fetch(world, session, "docs.example")

    installed.upgrade()
    terminal = world.terminal("weir")
    terminal.wait_for("still here")
    answer(terminal, "docs.example:80", "a")
    assert request.wait().status == 0
    world.weir("allow", "more.example", "--session", "job")
    session.sh("curl -fsS http://more.example/ >fetched")
    assert "more.example" in world.weir("rules", "--session", "job").out
    world.weir("freeze", "--all")
    terminal.wait_for("1 frozen")
    world.weir("thaw", "job")
    world.write("yours", "from the checkout\n")
    world.weir("sync", "job")
    assert session.sh("cat yours").out == "from the checkout\n"
    world.weir("rename", "job", "renamed")
    world.weir("land", "renamed")
    assert (world.project / "fetched").read_text() == "hello from more.example\n"
    world.weir("stop", "renamed")
    world.weir("audit", "verify", "renamed")


def pid_of(name: str) -> int:
    return wait_until(
        lambda: next((each.pid for each in running_processes() if each.name == name), None), name
    )


@pytest.mark.parametrize("early", [[], ["gateway", "secret"]], ids=["old gateway", "new gateway"])
def test_an_old_supervisor_starts_the_helpers_of_this_build(
    world: World, net: Network, installed: Installation, early: list[str]
) -> None:
    """A gateway starts just after its session, too soon to install in between. So one is put there first."""
    api, site = net.web("api.example"), net.web("docs.example")
    net.greeter("db.test", 5432, address="127.0.0.1")
    world.write(world.home / "token", "made-up-secret\n")
    world.config("[gate.api]\nhosts = api.example\nenv = TOKEN\nsecret = file:~/token\nallow = GET /**\n")
    for name in early:
        shutil.copy(
            machine.build_dir() / f"libexec/weir/weir-{name}", installed.root / "usr/local/libexec/weir"
        )
    session = world.start("job", "--gate", "api", "--ask", "0", "--allow", "docs.example")
    supervisor, reader = session.info()["pid"], pid_of("weir-reader")

    installed.upgrade()
    os.kill(reader, signal.SIGKILL)
    wait_until(lambda: pid_of("weir-reader") != reader, "a new reader")
    world.write(world.home / "token", "newer-secret\n")
    world.weir("host-port", "job", "5432")
    session.sh(
        """
        curl -fsS https://docs.example/ >fetched
        curl -fsS -H "Authorization: Bearer $TOKEN" https://api.example/
        python3 -c 'import socket; assert socket.create_connection(("127.0.0.1", 5432)).recv(1)'
        ! curl -s http://other.example/ -f
        """
    )
    assert len(site.requests) == 1 and api.requests[0].headers["Authorization"] == "Bearer newer-secret"
    wait_until(lambda: "checkpoint" in [event["event"] for event in world.log("job")], "a checkpoint")
    session.sh("echo last >last")
    assert session.info()["pid"] == supervisor
    session.stop()
    assert "failure" not in [event["event"] for event in world.log("job")]
    world.weir("audit", "verify", "job")
    world.weir("land", "job")
    assert (world.project / "last").read_text() == "last\n" and (world.project / "fetched").exists()


def snapshots_in_git(world: World) -> bool:
    return "draft" in world.git("log", "--all", "-m", "--format=", "--name-only")


def test_snapshots_move_out_of_the_repository_whenever_that_is_killed(
    world: World, installed: Installation
) -> None:
    world.write("mine", "uncommitted\n")
    world.inside("echo one >one; git add one; git commit -qm One; echo draft >draft", "-n", "job")
    patch, listed = world.weir("diff", "job").out, checkpoints(world, "job")
    installed.upgrade()
    world.sh("mkdir ~/released; cp -a ~/shop ~/.local/state/weir ~/released")
    assert snapshots_in_git(world)

    for step in killed_at_each_step(world, "diff", "job"):
        world.git("gc", "-q", "--prune=now")
        assert world.weir("diff", "job").out == patch, step
        assert not snapshots_in_git(world)
        world.git("gc", "-q", "--prune=now")
        assert checkpoints(world, "job") == listed, step
        assert_sound(world)
        world.sh(
            "for to in ~/shop ~/.local/state/weir; do rm -rf $to/* $to/.git; "
            "cp -a ~/released/${to##*/}/. $to; done"
        )
    world.weir("land", "job")
    assert (world.project / "draft").exists()


def test_a_project_with_a_released_session_can_be_renamed(world: World, installed: Installation) -> None:
    world.inside("echo draft >draft", "-n", "job")
    installed.upgrade()
    world.weir("ls")
    world.project = world.project.rename(world.home / "store")
    world.sh("git branch; git log --all; git fetch -q . main:copy; git gc -q")
    world.weir("land", "job")
    assert (world.project / "draft").exists()


def test_a_rename_before_the_upgrade_is_mended(world: World, installed: Installation) -> None:
    world.inside("echo draft >draft", "-n", "job")
    world.project = world.project.rename(world.home / "store")
    assert world.run("git", "branch", status=None).status
    installed.upgrade()
    assert [row["name"] for row in world.weir("ls", "--json").json()] == ["job"]
    world.sh("git branch; git log --all; git fetch -q . main:copy; git gc -q")
    world.weir("land", "job")
    assert (world.project / "draft").exists()


def test_a_running_session_keeps_its_format_until_it_stops(world: World, installed: Installation) -> None:
    session = world.start("job")
    installed.upgrade()
    session.sh("echo draft >draft")
    assert "+draft" in world.weir("diff", "job").out and snapshots_in_git(world)
    session.stop()
    assert "+draft" in world.weir("diff", "job").out and not snapshots_in_git(world)


def test_a_machine_with_the_release_says_to_upgrade_it(world: World, big: Machine) -> None:
    world.config(big.section(f"weir = {os.environ['WEIR_TEST_RELEASED']}/usr/local/bin/weir"))
    assert "upgrade weir" in world.inside("true", "--on", "big", status=125).err
    assert world.sessions() == []
