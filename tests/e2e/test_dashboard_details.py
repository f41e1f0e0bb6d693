"""The dashboard's less travelled parts: shipped themes, labels, conflicts, the wheel, logins."""

import re
import shutil
import signal
from pathlib import Path

import pytest
from dashboard import answer, fetch, wheel
from harness.wait import wait_until
from harness.world import World
from images import busybox_image


@pytest.mark.parametrize("theme, accent", [("light", "38;5;25m"), ("high-contrast", "38;5;51m")])
def test_a_shipped_theme_is_used(world: World, theme: str, accent: str) -> None:
    world.config(f"[ui]\ntheme = {theme}\n")
    terminal = world.terminal("weir", size=(80, 24))
    assert "theme" not in terminal.wait_for("No sessions yet")
    assert accent in terminal.screen(colours=True)


def test_a_small_terminal_names_the_image_and_the_way_to_the_tabs(world: World) -> None:
    image = busybox_image(world)
    world.start("one", "--image", image)
    world.terminal("weir", size=(80, 24)).wait_for(re.compile(f"bubblewrap on .*{image[-8:]}"), "tab views")


@pytest.mark.skipif(not shutil.which("runsc"), reason="gVisor (the package runsc) is not installed")
def test_gvisor_is_named_and_its_request_has_no_command(world: World) -> None:
    fetch(world, world.start("one", "--runtime", "gvisor"), "docs.example")
    world.terminal("weir", size=(80, 24)).wait_for(" gvisor ", "wants docs.example", "unknown command")


@pytest.mark.parametrize("key", "mS")
def test_a_conflict_changes_nothing_until_a_side_gets_markers(world: World, key: str) -> None:
    world.inside("echo theirs > README.md", "-n", "one")
    readme = world.write("README.md", "ours\n")
    inside = Path(world.sessions()[0]["worktree"]) / "README.md"
    terminal = world.terminal("weir", size=(80, 24))
    terminal.wait_for("l land")
    terminal.press("l")
    answer(terminal, "Land one", "y")
    assert "--markers" not in terminal.wait_for("one: conflicts", "README.md", "with markers")
    assert [file.read_text() for file in (readme, inside)] == ["ours\n", "theirs\n"]
    answer(terminal, "one: conflicts", key)
    marked, untouched = (readme, inside) if key == "m" else (inside, readme)
    wait_until(lambda: "=======" in marked.read_text())
    assert "=======" not in untouched.read_text()


def test_in_the_changes_tab_with_nothing_marked_all_lands(world: World) -> None:
    world.inside("touch first second", "-n", "one")
    terminal = world.terminal("weir", size=(80, 24))
    terminal.wait_for("l land")
    terminal.press("2", "Enter")
    terminal.wait_for("space mark", "l land")
    terminal.press("l")
    answer(terminal, "Land one", "y")
    wait_until(lambda: (world.project / "first").exists() and (world.project / "second").exists())


def test_the_wheel_moves_through_sessions_diffs_and_requests(world: World) -> None:
    world.start("one", script="echo one is up; exec sleep 3600")
    session = world.start("two", script="seq -f 'line %g.' 200 > lines; echo two is up; exec sleep 3600")
    terminal = world.terminal("weir")
    terminal.wait_for("one is up")
    wheel(terminal, "● one", 1)
    terminal.wait_for("two is up")

    terminal.press("2")
    wheel(terminal, "line 1.", 20)
    assert "line 1." not in terminal.wait_for("line 61.")

    for host in ("first.example", "second.example"):
        fetch(world, session, host)
    terminal.wait_for("Inbox 2")
    wheel(terminal, "wants first.example", 1)
    terminal.wait_for("wants second.example")


def test_the_address_of_a_login_is_copied(world: World) -> None:
    page = "https://login.example/authorize?state=1"
    profile = "[login]\ncommand = bot\nhosts = login.example\nfile = ~/.bot/auth.json\n"
    world.write(world.home / ".config/weir/agents/bot.ini", profile)
    world.write(world.home / "bin/bot", f'#!/bin/sh\n"$BROWSER" "{page}"\nexec sleep 3600\n', 0o755)
    world.env["PATH"] += f":{world.home}/bin"
    login = world.spawn("weir", "login", "bot", env={"BROWSER": "true"})
    login.wait_for(page)

    terminal = world.terminal("weir")
    terminal.tmux("set", "-s", "set-clipboard", "on")
    terminal.wait_for("L copies the login's address")
    terminal.press("L")
    wait_until(lambda: terminal.tmux("list-buffers"))
    assert terminal.tmux("show-buffer") == page
    login.signal(signal.SIGTERM)
    login.wait()
