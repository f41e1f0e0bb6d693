"""Starting and steering agents in the dashboard."""

import base64
from pathlib import Path

import pytest
from checkouts import worktree
from dashboard import answer, click, install_agent, start_desktop
from harness.network import Network
from harness.terminal import Terminal
from harness.wait import wait_until
from harness.world import Session, World

PREFIX = "C-]"


def record(world: World, terminal: Terminal) -> Path:
    """All that the dashboard writes from now on."""
    path = world.write(world.home / "raw", "")
    terminal.tmux("pipe-pane", f"cat >>{path}")
    terminal.press("C-l")
    return path


def test_a_task_of_several_lines_starts_the_agent_that_was_last_used(world: World) -> None:
    install_agent(world)
    world.weir("new", "--command", "bot 'echo flag'", "-n", "first", "true")
    terminal = world.terminal("weir", size=(80, 24))
    terminal.wait_for("first")
    terminal.press("n")
    terminal.wait_for("Task", "bot 'echo flag'")
    terminal.type("echo one >notes")
    terminal.press("C-j")
    terminal.paste("echo two >>notes\necho three >>notes")
    terminal.press("Enter")
    terminal.wait_for("echo-one-notes", "task: echo flag", "status 0")
    world.weir("wait", "echo-one-notes")
    wait_until(lambda: "+one\n+two\n+three\n" in world.weir("diff", "echo-one-notes").out)


def test_what_is_typed_after_a_start_goes_to_the_new_session(world: World) -> None:
    world.config("[session]\ncommand = cat >typed\n")
    terminal = world.terminal("weir", "run", "-n", "old")
    terminal.wait_for("for weir's keys")
    terminal.press(PREFIX, "n")
    terminal.wait_for("New session")
    terminal.type("\rfor the new one\r")
    wait_until(lambda: len(world.sessions()) == 2, "a second session")
    new = Session(world, world.sessions()[1]["name"])
    wait_until(lambda: new.sh("cat typed", status=None).out == "for the new one\n")
    assert (worktree(world, "old") / "typed").read_text() == ""


def test_a_project_with_no_sessions_gets_the_new_one(world: World) -> None:
    world.start("elsewhere", cwd=world.new_project(world.home / "other"))
    terminal = world.terminal("weir")
    terminal.wait_for("elsewhere")
    terminal.press("n", "Enter")
    wait_until(lambda: str(world.project) in [row["project"] for row in world.sessions()])


def test_a_task_outlasts_a_start_that_fails(world: World) -> None:
    terminal = world.terminal("weir")
    terminal.wait_for("No sessions yet")
    terminal.type("na long thought\r")
    terminal.wait_for("no agent has been used")
    terminal.press_until("Escape", "no agent has been used", gone=True)
    terminal.press("n")
    terminal.wait_for("New session", "a long thought")


def test_one_key_goes_to_the_blocked_and_then_to_the_done(world: World) -> None:
    install_agent(world)
    world.start("quiet")
    for name, task in [("finished", "true"), ("asking", "ask touch \x1b[31mallowed")]:
        world.weir("new", "--agent", "bot", "-n", name, task)
    world.weir("wait", "finished", "asking")
    terminal = world.terminal("weir", size=(120, 30))
    screen = terminal.wait_for(
        "asking: the agent says that it waits for your permission", "finished new", "1 done"
    )
    assert 'in its own words: "Run touch \\x1b[31mallowed"' in screen and "a allow" not in screen
    raw = record(world, terminal)

    terminal.press(".")
    terminal.wait_for("May I run")
    terminal.wait_gone("in its own words")
    terminal.press("y")
    world.weir("wait", "asking", "--until", "done")
    message = base64.b64encode(b"finished is done")
    wait_until(lambda: b"\x1b]7501;state=done:app=weir:msg=" + message in raw.read_bytes())
    terminal.press(PREFIX, ".")
    terminal.wait_for("task: true")
    terminal.wait_gone("finished new")
    assert [row["activity"] for row in world.sessions()] == ["idle", "done", "done"]


def test_the_shell_has_a_pane_where_its_questions_are_answered(world: World, net: Network) -> None:
    net.web("docs.example")
    world.start("first")
    world.start("second")
    terminal = world.terminal("weir", size=(120, 30))
    terminal.wait_for("second")
    terminal.press("e")
    terminal.wait_for("Shell", "$")
    terminal.type("kept=yes; curl http://docs.example/\r")
    terminal.wait_for("docs.example:80")
    terminal.press(PREFIX)
    answer(terminal, "docs.example:80", "a")
    terminal.wait_for("hello from docs.example")
    terminal.press(PREFIX, "J")
    terminal.wait_gone("Shell")
    terminal.press("K", "e")
    terminal.wait_for("hello from docs.example")
    terminal.type('echo "kept: $kept"\r')
    terminal.wait_for("kept: yes")
    terminal.type("exit\r")
    terminal.wait_gone("Shell")
    terminal.wait_for("enter focus")


class TestFiles:
    @pytest.fixture
    def terminal(self, world: World) -> Terminal:
        script = 'echo ready; while read -r path; do echo "<$path> $(tail -c 7 "$path")"; done'
        world.start("s", script=script)
        return world.terminal("weir", "attach", "s")

    @pytest.mark.parametrize(
        "form", ["{}/my shot.png", "'{}/my shot.png' ", "{}/my\\ shot.png", "file://{}/my%20shot.png"]
    )
    def test_a_dropped_one_is_copied_in_on_a_key(self, world: World, terminal: Terminal, form: str) -> None:
        world.write(world.home / "my shot.png", "picture")
        terminal.wait_for("ready")
        terminal.paste(form.format(world.home))
        terminal.wait_for("Copy this file")
        assert not list(world.state.rglob("my-shot.png"))
        answer(terminal, "Copy this file", "y")
        terminal.wait_for("copied in as")
        terminal.press("Enter")
        terminal.wait_for("</tmp/weir-files/my-shot.png> picture")

    def test_a_path_can_stay_text(self, world: World, terminal: Terminal) -> None:
        path = world.write(world.home / "key", "made-up")
        terminal.wait_for("ready")
        terminal.paste(str(path))
        answer(terminal, "Copy this file", "p")
        terminal.press("Enter")
        assert "made-up" not in terminal.wait_for(f"<{path}>")

    def test_a_key_pastes_the_clipboards_image(self, world: World) -> None:
        start_desktop(world, b"\x89PNG picture")
        script = (
            'printf "\\033]52;c;?\\007ready\\n"; read -r path; echo "$path: $(tail -c 7 "$path")"; sleep 60'
        )
        terminal = world.terminal("weir", "run", "--", "sh", "-c", script)
        terminal.wait_for("ready")
        terminal.press(PREFIX, "v")
        terminal.wait_for("copied in as")
        terminal.press("Enter")
        terminal.wait_for("/tmp/weir-files/clipboard.png: picture")


def test_an_address_reaches_the_terminal_whole(world: World) -> None:
    long = "https://login.example/start?state=" + "1" * 120
    script = rf"""
        echo '(see {long}).'
        printf '\033]8;;%s\007%s\033]8;;\007\n' https://real.example/ https://shown.example/ \
            file:///etc/passwd local; sleep 60
    """
    world.start("s", script=script)
    terminal = world.terminal("weir", size=(80, 24))
    terminal.wait_for("shown.example")
    raw = record(world, terminal)
    wait_until(
        lambda: all(f";{url}\x1b\\".encode() in raw.read_bytes() for url in (long, "https://real.example/"))
    )
    assert b"file://" not in raw.read_bytes() and b";https://shown" not in raw.read_bytes()

    click(terminal, "login.example")
    answer(terminal, "link leads to", "y")
    wait_until(lambda: base64.b64encode(long.encode()) in raw.read_bytes())
    terminal.press(PREFIX, "c")
    terminal.wait_for("link leads to", "https://real.example/")


def test_control_keys_work_on_a_layout_that_is_not_latin(world: World) -> None:
    terminal = world.terminal(
        "weir", "run", "--", "sh", "-c", r"stty raw -echo; printf '\033[>1uready'; cat -v"
    )
    terminal.wait_for("ready")
    terminal.type("\x1b[1089::99;5u")
    terminal.wait_for("^[[99;5u")
    terminal.type("\x1b[1098::93;5u")
    terminal.wait_for("esc back")
