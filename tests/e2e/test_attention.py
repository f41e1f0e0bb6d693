"""Desktop notifications, and the activity behind them. A script stands where notify-send would."""

from pathlib import Path

import pytest

from harness import machine
from harness.network import Network
from harness.wait import wait_until
from harness.world import World


class Desktop:
    def __init__(self, world: World) -> None:
        self._file = world.write(world.home / "notifications", "")
        script = world.write(
            world.home / "desktop/notify-send", f'#!/bin/sh\nprintf "%s\\n" "$*" >>{self._file}\n', 0o755
        )
        world.env["PATH"] = f"{script.parent}:{world.env['PATH']}"
        self.bus = world.write(machine.RUNTIME / "bus", "")

    def shown(self) -> list[str]:
        return [line.removeprefix("--app-name=weir -- ") for line in self._file.read_text().splitlines()]

    def wait_for(self, *wanted: str) -> None:
        wait_until(lambda: self.shown() == list(wanted), lambda: f"{wanted}, not {self.shown()}")

    def let_the_gap_pass(self) -> None:
        Path(machine.RUNTIME / "weir/notified").write_text("1")


@pytest.fixture
def desktop(world: World) -> Desktop:
    return Desktop(world)


def run_to_its_end(world: World, name: str, script: str) -> None:
    world.start(name, script=f"sleep 1; {script}")
    wait_until(lambda: all(row["state"] == "stopped" for row in world.sessions() if row["name"] == name))


def test_requests_are_announced_with_no_dashboard_and_never_flood(
    world: World, net: Network, desktop: Desktop
) -> None:
    net.web("first.example")
    session = world.start("job")
    session.spawn("curl -s https://first.example")
    desktop.wait_for("weir: job Wants first.example:443. Answer in weir.")

    world.start("other", script="for n in 1 2 3 4 5 6; do curl -s https://more$n.example & done; wait")
    wait_until(lambda: len(world.pending()) == 7)
    assert len(desktop.shown()) <= 3  # one, unless the machine is so slow that a gap has passed


def test_the_end_is_announced_unless_it_was_asked_for_or_turned_off(world: World, desktop: Desktop) -> None:
    stopped = world.start("stopped")
    world.inside("sleep 1")
    stopped.stop()
    run_to_its_end(world, "bad", "exit 3")
    desktop.wait_for("weir: bad Failed, with status 3.")

    desktop.let_the_gap_pass()
    world.config("[attention]\ndesktop = no\n")
    run_to_its_end(world, "silent", "true")
    world.config("")
    run_to_its_end(world, "good", "true")
    desktop.wait_for("weir: bad Failed, with status 3.", "weir: good Done.")


def test_a_programs_own_notification_stays_text(world: World, desktop: Desktop) -> None:
    world.start("job", script=r"printf '\033]9;<a href=x>go</a> \342\200\256\a'; exec cat")
    desktop.wait_for(r"weir: job Waits for you. The program says: &lt;a href=x&gt;go&lt;/a&gt; \\u202e")


def test_a_session_shows_as_working_done_or_blocked(world: World) -> None:
    busy = "while [ ! -e /tmp/calm ]; do printf .; sleep 0.1; done"
    session = world.start(
        "job", script=rf"{busy}; until [ -e /tmp/ring ]; do sleep 0.1; done; printf '\033]9;Done\a'; exec cat"
    )
    dashboard = world.terminal("weir")
    dashboard.wait_for("working")
    session.sh("touch /tmp/calm")
    dashboard.wait_for("done")
    session.sh("touch /tmp/ring")
    dashboard.wait_for("blocked", '"Done"')
    dashboard.press("Enter", "x")
    dashboard.wait_gone("waiting")


def test_nothing_is_announced_to_a_user_who_is_looking(world: World, desktop: Desktop) -> None:
    script = r'while read line; do printf "\033]9;$line\arang $line\n"; done'
    terminal = world.terminal("weir", "run", "-n", "job", "--", "sh", "-c", f"echo ready; {script}")
    terminal.wait_for("ready")
    terminal.type("seen\r")
    terminal.wait_for("rang seen")
    terminal.type("\x1b[Oaway\r")
    desktop.wait_for("weir: job Waits for you. The program says: away")


def test_a_tripwire_is_announced_but_not_without_a_desktop(world: World, desktop: Desktop) -> None:
    desktop.bus.unlink()
    session = world.start("server")
    session.sh("getent hosts unheard.onion", status=None)
    wait_until(lambda: any(event["event"] == "tripwire" for event in world.log("server")))
    session.stop()

    desktop.bus.touch()
    world.start("laptop").sh("getent hosts heard.onion", status=None)
    (shown,) = wait_until(desktop.shown)
    assert shown.startswith("weir: laptop Alert: ") and "heard.onion" in shown
