"""The dashboard's sessions, views, looks and manners."""

import os
import re
import signal
import time

import pytest
from dashboard import answer, click, fetch
from harness.network import Network
from harness.processes import running_processes, wake_ups
from harness.terminal import Terminal
from harness.wait import wait_until
from harness.world import World


def states(world: World) -> dict[str, str]:
    return {row["name"]: row["state"] for row in world.sessions()}


def fill(terminal: Terminal, title: str, *values: str) -> None:
    terminal.wait_for(title)
    for value in values:
        terminal.press("C-u")
        if value:
            terminal.paste(value)
        terminal.press("Tab")
    terminal.press("Enter")


def leave_terminal(terminal: Terminal) -> None:
    terminal.wait_for("all other keys are the agent's")
    terminal.press("C-]", "Escape")
    terminal.wait_for("n new")


def test_a_sessions_whole_life_from_the_keyboard(world: World) -> None:
    terminal = world.terminal("weir", size=(110, 30))
    terminal.wait_for("No sessions yet", "shop · sandboxed")
    terminal.press("n")
    fill(terminal, "New session", "", "echo line >> notes.txt; echo started; exec sleep 3600", "no good")
    terminal.wait_for("'no good'")
    terminal.press("Up")
    fill(terminal, "New session", "first")
    terminal.wait_for("started", "+1 −0")
    leave_terminal(terminal)

    terminal.press("e")
    terminal.wait_for("Shell", "$")
    terminal.type("wc -l notes.txt\r")
    terminal.wait_for("1 notes.txt")
    terminal.type("exit\r")
    terminal.wait_gone("Shell")

    terminal.press("R")
    fill(terminal, "Rename first", "second")
    terminal.wait_for("first is now second")
    terminal.press("s")
    answer(terminal, "Stop second", "y")
    terminal.wait_for("r resume")
    assert states(world) == {"second": "stopped"}

    terminal.press("r")
    terminal.wait_for("+2 −0")
    leave_terminal(terminal)
    terminal.press("l")
    answer(terminal, "Land second", "y")
    terminal.wait_gone("+2 −0")
    assert (world.project / "notes.txt").read_text() == "line\nline\n"

    terminal.press("x")
    answer(terminal, "Remove second", "y")
    terminal.wait_for("No sessions yet")
    terminal.press("q")
    assert (terminal.wait_exit(), states(world)) == (0, {})


def test_flagged_and_unlanded_work_need_their_own_consent(world: World) -> None:
    world.inside("echo hi > .envrc; exit 3", "-n", "one", status=3)
    terminal = world.terminal("weir")
    terminal.wait_for("failed 3", "l land")
    terminal.press("x")
    terminal.wait_for("lost for good", "X remove it")
    terminal.press("n")
    terminal.wait_gone("lost for good")
    terminal.press("l")
    answer(terminal, "Land one", "y")
    terminal.wait_for("flagged files", ".envrc")
    assert not (world.project / ".envrc").exists()
    answer(terminal, "flagged files", "y")
    wait_until((world.project / ".envrc").exists)


def test_the_list_tells_of_projects_overlaps_and_being_behind(world: World) -> None:
    for name in ("one", "two"):
        world.start(name, script=f"echo {name} is up | tee -a README.md; exec sleep 3600")
    world.inside("touch file; echo far is done", "-n", "far", cwd=world.new_project(world.home / "blog"))
    terminal = world.terminal("weir", size=(130, 30))
    terminal.wait_for("blog", "done", "2 running", "two also changed README.md", "on disk", "one is up")

    world.sh("echo new > new.txt; git add new.txt; git commit -qm New")
    terminal.wait_for("1 commit behind")
    terminal.press("S")
    answer(terminal, "Sync one", "y")
    terminal.wait_gone("behind")

    click(terminal, " two ")
    terminal.wait_for("two is up")
    terminal.press("/")
    terminal.type("blog")
    assert "● one" not in terminal.wait_for("Sessions /blog", "blog · sandboxed")


def test_network_timeline_and_policy_views(world: World, net: Network) -> None:
    net.web("docs.example")
    world.write(".weir.ini", "[hosts]\npaste.example = deny\nnew.example = allow\n")
    session = world.start("one", "--allow", "*.docs.example", "--allow", "docs.example")
    terminal = world.terminal("weir", size=(120, 30))
    click(terminal, "Network")
    terminal.wait_for("No connections yet")
    session.sh("curl -s http://docs.example/; curl -s http://paste.example/")
    fetch(world, session, "other.example")
    terminal.wait_for(
        re.compile(r"allowed +docs.example:80 +.*docs.example.* \d+ B +\d+ B"),
        re.compile(r"denied +paste.example:80 +.*paste.example"),
        re.compile(r"asking +other.example:80"),
        "› held",
    )
    terminal.press("4")
    terminal.wait_for(re.compile(r"\d\d:\d\d:\d\d .*docs.example.*\n(.*\n)*.*\d\d .*paste.example"))

    terminal.press("5")
    terminal.wait_for(re.compile(r"waits +\[hosts\] new.example = allow"), re.compile("deny +paste.example"))
    terminal.press("T")
    answer(terminal, "Trust .weir.ini?", "y")
    terminal.wait_for(re.compile("allow +new.example"))
    terminal.press("-")
    fill(terminal, "Rule", "*.ads.example")
    terminal.wait_for(re.compile(r"deny +\*.ads.example"))
    terminal.press("/")
    terminal.type("ads\r")
    terminal.wait_gone("new.example")
    terminal.press("x")
    answer(terminal, "Revoke this rule?", "y")
    terminal.wait_for("No rule matches")
    assert "ads.example" not in world.weir("rules").out

    terminal.press("O")
    fill(terminal, "Open the network of one", "10m", "reading docs")
    terminal.wait_for("OPEN NETWORK for 10m")
    terminal.press("O")
    terminal.wait_gone("OPEN NETWORK")


def test_trusted_mode_is_confirmed_shown_and_left(world: World) -> None:
    terminal = world.terminal("weir")
    terminal.wait_for("m mode")
    terminal.press("m")
    fill(terminal, "Trusted mode", "2h", "debugging")
    answer(terminal, "NO sandbox", "y")
    terminal.wait_for("TRUSTED for 2h", "debugging")

    world.start("loose")
    terminal.wait_for(re.compile("loose .*trusted"))
    terminal.press("m")
    answer(terminal, "Switch to sandboxed mode?", "y")
    answer(terminal, "Trusted sessions still run", "r")
    terminal.wait_for("loose goes on in a sandbox")
    assert [(row["mode"], row["state"]) for row in world.sessions()] == [("sandboxed", "running")]


def test_the_panic_key_freezes_all_and_an_alert_says_why(world: World) -> None:
    session = world.start("one")
    world.start("two")
    terminal = world.terminal("weir")
    session.sh("getent hosts hidden.onion", status=None)
    answer(terminal, "alert: tor", "d")
    terminal.wait_gone("Inbox")

    terminal.press("!")
    terminal.wait_for("0 running · 2 frozen", "t thaw")
    terminal.press("t")
    answer(terminal, "Thaw one", "y")
    terminal.wait_for("1 frozen")
    assert states(world) == {"one": "running", "two": "frozen"}
    world.terminal("weir", "attach", "two", size=(80, 24)).wait_for("frozen: ctrl-] t thaws")


def test_a_server_inside_is_offered_for_publishing(world: World) -> None:
    world.start("one", script="exec python3 -m http.server 8123")
    terminal = world.terminal("weir")
    terminal.wait_for("port 8123 is listening")
    terminal.press("b")
    terminal.wait_for("Publish a port of one")
    terminal.press("Enter")
    terminal.wait_for("http://localhost:8123")
    assert world.run("curl", "-fsS", "http://localhost:8123/README.md").out == "# shop\n"


def test_a_waiting_request_rings_and_sets_the_title(world: World) -> None:
    session = world.start("one")
    loud = world.terminal("weir")
    loud.wait_for("one")
    world.config("[attention]\nbell = no\ntitle = no\n")
    quiet = world.terminal("weir")
    quiet.wait_for("one")
    assert loud.show("window_bell_flag") == "0"
    fetch(world, session, "docs.example")
    for terminal in (loud, quiet):
        terminal.wait_for("wants docs.example")
    assert (loud.show("window_bell_flag"), loud.show("pane_title")) == ("1", "(1 waiting) weir")
    assert quiet.show("window_bell_flag") == "0" and "weir" not in quiet.show("pane_title")


def test_keys_and_themes_are_the_users(world: World) -> None:
    world.write(world.home / ".config/weir/themes/mine.ini", "[roles]\nkey = bold 0x123456 | bold 201\n")
    world.config("[ui]\ntheme = mine\n[keys]\nhelp = h\nquit = ctrl-x\n")
    terminal = world.terminal("weir", env={"COLORTERM": "truecolor"})
    terminal.wait_for("h help", "ctrl-x quit")
    assert "38;2;18;52;86m" in terminal.screen(colours=True)
    terminal.press("q", "h")
    terminal.wait_for("allow, for this session")
    terminal.press("q", "C-x")
    assert terminal.wait_exit() == 0

    world.config("[ui]\ntheme = drak\n[keys]\nalow = y\n")
    terminal = world.terminal("weir")
    terminal.wait_for("config.ini:4", "'allow'?")
    terminal.press("Enter")
    terminal.wait_for("no theme 'drak'")


@pytest.mark.parametrize(
    "variables, forbidden",
    [
        ({"NO_COLOR": "1"}, r"\x1b\[(3[0-8]|4[0-8]|9\d)"),
        ({"TERM": "xterm"}, r"\x1b\[([34]8;|9\d)"),
        ({"LANG": "C"}, r"[^\x00-\x7f]"),
    ],
    ids=["no-colour", "8-colours", "ascii"],
)
def test_a_plain_small_terminal_shows_everything(
    world: World, variables: dict[str, str], forbidden: str
) -> None:
    fetch(world, world.start("one"), "files.shop.example")
    terminal = world.terminal("weir", size=(80, 24), env=variables)
    terminal.wait_for("one wants files.shop.example:80", "waiting", "a allow", "D never", "? help", "Policy")
    assert not re.search(forbidden, terminal.screen(colours=True))
    for size in ((40, 8), (10, 2), (200, 60), (80, 24)):
        terminal.resize(*size)
        terminal.wait_for("files.shop.example:80" if size[0] > 10 else "weir needs")


def test_the_terminal_is_restored_after_any_end(world: World) -> None:
    world.expect_kills()
    loop = 'stty -g; while read -r line; do weir; echo "status $? modes $(stty -g)"; done'
    terminal = world.terminal("sh", "-c", loop, size=(200, 24), env={"ASAN_OPTIONS": "handle_segv=0"})
    modes = terminal.wait_for(":").split()[0]
    for number in (0, signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGSEGV, signal.SIGKILL):
        terminal.press("Enter")
        terminal.wait_for("No sessions yet")
        assert terminal.show("mouse_any_flag") == "1"
        both = {each.pid: each.parent for each in running_processes() if each.name == "weir-dashboard"}
        (drawing,) = [pid for pid, parent in both.items() if parent in both]
        if number:
            os.kill(drawing if number == signal.SIGKILL else both[drawing], number)
        else:
            terminal.press("q")
        terminal.wait_for(f"status {number and 128 + number} modes {modes}")
        assert [terminal.show(flag) for flag in ("alternate_on", "mouse_any_flag", "cursor_flag")] == list(
            "001"
        )


def test_suspending_hands_the_terminal_back(world: World) -> None:
    terminal = world.terminal("bash", "--norc")
    terminal.type("weir\r")
    terminal.wait_for("No sessions yet")
    terminal.press("C-z")
    terminal.wait_for("Stopped")
    terminal.type("fg\r")
    terminal.wait_for("No sessions yet")
    terminal.press("?")
    terminal.wait_for("Keys")


def test_nothing_wakes_up_while_twenty_sessions_are_idle(world: World) -> None:
    for number in range(20):
        world.start(f"s{number}")
    terminal = world.terminal("weir")
    terminal.wait_for("20 running", "idle", "on disk")

    def quiet_for_three_seconds() -> bool:
        try:
            before = wake_ups()
            time.sleep(3)
            return len(before) > 60 and wake_ups() == before
        except (FileNotFoundError, ProcessLookupError):
            return False

    wait_until(quiet_for_three_seconds)


def test_a_session_that_does_not_answer_blocks_nothing(world: World) -> None:
    supervisor = world.start("one").info()["pid"]
    terminal = world.terminal("weir")
    terminal.wait_for("f freeze")
    os.kill(supervisor, signal.SIGSTOP)
    try:
        terminal.press("3", "f")
        terminal.wait_for("one is frozen")
        terminal.press("?")
        terminal.wait_for("Keys")
    finally:
        os.kill(supervisor, signal.SIGCONT)
    terminal.wait_for("1 frozen")


def test_a_session_that_fails_and_leaves_the_list_says_why(world: World) -> None:
    terminal = world.terminal("weir")
    terminal.wait_for("No sessions yet")
    terminal.press("n")
    fill(terminal, "New session", "", "echo no $((40 + 2)) keys; exit 7")
    if "failed with" not in terminal.wait_for(re.compile("failed with status|the session has ended")):
        terminal.press("Escape")  # it lived long enough to get the focus
    terminal.wait_for("failed with status 7", "no 42 keys")


def test_work_that_only_checkpoints_hold_can_be_removed_on_purpose(world: World) -> None:
    world.inside("echo precious >p", "-n", "one")
    world.weir("rewind", "one", 1)
    terminal = world.terminal("weir")
    terminal.wait_for("x remove")
    terminal.press("x")
    answer(terminal, "lost for good", "X")
    terminal.wait_for("No sessions yet")
