"""The program's terminal inside the dashboard, as seen and driven through a real tmux pane."""

import hashlib
import os
import re
import signal
from pathlib import Path

import pytest

from dashboard import answer
from harness.processes import running_processes
from harness.terminal import Terminal
from harness.wait import wait_until
from harness.world import World

PREFIX = "C-]"


def run(world: World, script: str, size: tuple[int, int] = (80, 24)) -> Terminal:
    return world.terminal("weir", "run", "-n", "job", "--", "bash", "-c", script, size=size)


def echoing(world: World, output: str = "") -> Terminal:
    """A program that prints `output`, and then each byte that it reads, visibly."""
    terminal = run(world, f"stty raw -echo; printf '{output}ready:'; exec cat -vT")
    terminal.wait_for("ready:")
    return terminal


def clipboard(terminal: Terminal) -> str:
    return terminal.tmux("list-buffers", "-F", "#{buffer_sample}").strip("\n")


def helper_pid() -> int:
    (pid,) = [process.pid for process in running_processes() if process.name == "weir-term"]
    return pid


def test_resize_interrupt_and_job_control_reach_a_shell(world: World) -> None:
    terminal = run(world, "PS1='$ ' exec bash --norc")
    terminal.type("stty size; echo $TERM\r")
    terminal.wait_for("23 80", "xterm-256color")
    terminal.type("until [ \"$(stty size)\" = '29 100' ]; do sleep 0.02; done; echo re$((1+1))sized\r")
    terminal.resize(100, 30)
    terminal.wait_for("re2sized")

    terminal.type("sh -c 'echo up$((2+2)); exec sed s/in/out/'\r")
    terminal.wait_for("up4")
    terminal.press("C-z")
    terminal.wait_for("Stopped")
    terminal.type("fg\r")
    terminal.wait_for("fg\nsh -c")
    terminal.type("inside\r")
    terminal.wait_for("outside")
    terminal.press("C-c")
    terminal.wait_for(re.compile(r"\^C\n\$"))
    terminal.type("exit\r")
    assert terminal.wait_exit() == 128 + signal.SIGINT


def test_keys_mouse_and_focus_arrive_whole(world: World) -> None:
    terminal = echoing(world, r"\e[?1;1002;1004;1006h")
    for typed, arrives in [
        ("\x1b", "^["),
        ("1\x1bx\x1b\r", "1^[x^[^M"),
        ("2\x1b[13;2u", "2^[[13;2u"),
        ("3\x1b[A\x1b[1~\x1b[1;5C\t", "3^[OA^[OH^[[1;5C^I"),
        ("4\x1b[<64;5;3M", "4^[[<64;5;3M"),
        ("5\x1b[<0;2;2M\x1b[<32;3;2M\x1b[<0;3;2m", "5^[[<0;2;2M^[[<32;3;2M^[[<0;3;2m"),
        ("6\x1b[O\x1b[I", "6^[[O^[[I"),
        ("7\x1d\x1d8", "7^]8"),
    ]:
        terminal.type(typed)
        wait_until(
            lambda: terminal.screen().split("\n\n")[0].replace("\n", "").endswith(arrives), terminal.screen
        )


def test_another_prefix_takes_over_and_leads_to_the_panic_key_and_the_way_out(world: World) -> None:
    world.config("[keys]\nprefix = ctrl-a\n")
    terminal = echoing(world)
    terminal.press(PREFIX, "q", "C-a", "C-a", "!")
    terminal.wait_for("ready:^]q^A!")
    terminal.press("C-a", "!")
    wait_until(lambda: world.sessions()[0]["state"] == "frozen")
    world.weir("thaw", "job")
    terminal.press("C-a", "q")
    assert terminal.wait_exit() == 0
    assert [row["state"] for row in world.sessions()] == ["running"]


def test_the_users_terminal_is_asked_for_the_keys_that_the_program_wants(world: World) -> None:
    terminal = run(world, r"stty raw -echo; printf ready; head -c1; printf '\e[>1u\e[6 qasked:'; exec cat -v")
    terminal.wait_for("ready")
    sent = world.home / "sent"
    terminal.tmux("set", "-s", "extended-keys", "on", ";", "pipe-pane", f"cat >{sent}")
    terminal.press("x")
    terminal.wait_for("asked:")
    wait_until(lambda: sent.exists() and b"\x1b[=5u\x1b[6 q" in sent.read_bytes())

    terminal.press("S-Enter")
    terminal.type("\x1b[27;5;13~")
    terminal.wait_for("asked:^[[13;2u^[[13;5u")
    terminal.type("\x1b[93;5u\x1b[27u")
    terminal.wait_for("Sessions")
    wait_until(lambda: b"\x1b[=0u\x1b[0 q" in sent.read_bytes())


def test_a_large_paste_stays_one_bracketed_paste(world: World) -> None:
    text = "".join(f"line {n} é\x1d a\r" for n in range(7000)).encode()
    whole = b"\x1b[200~" + text + b"\x1b[201~"
    assert len(text) > 100_000
    terminal = run(world, rf"stty raw -echo; printf '\e[?2004hready'; head -c {len(whole)} | sha256sum; cat")
    terminal.wait_for("ready")
    terminal.paste(text)
    terminal.wait_for(hashlib.sha256(whole).hexdigest())


def test_input_past_the_limits_is_refused_with_a_message(world: World) -> None:
    terminal = run(world, "stty raw -echo; printf ready; exec sleep 3600")
    terminal.wait_for("ready")
    terminal.paste(b"x" * (5 << 20))
    terminal.wait_for("none of it was sent")
    for _ in range(3):
        terminal.paste(b"x" * (3 << 20))
    terminal.wait_for("not reading its input")


def test_the_wheel_is_arrow_keys_on_the_alternate_screen(world: World) -> None:
    terminal = echoing(world, r"\e[?1049h")
    terminal.type("\x1b[<65;5;3M")
    terminal.wait_for("ready:^[[B^[[B^[[B")


def test_a_session_on_pipes_says_that_it_has_no_terminal(world: World) -> None:
    world.spawn("weir", "run", "-n", "job", "--", "sh", "-c", "echo ready; cat").wait_for("ready")
    world.terminal("weir").wait_for("This session has no terminal")


def test_text_has_the_cells_and_the_look_of_a_plain_terminal(world: World) -> None:
    lines = [
        "日本語\x1b[10G|",
        "🫠🚀\x1b[10G|",
        "e\u0301a\u0308\x1b[10G|",
        "\x1b[2mdim\x1b[m \x1b[1;3;4mloud\x1b[m \x1b[9mgone\x1b[m \x1b[7mback\x1b[m.",
        "\x1b[38;2;1;2;3;48;2;250;128;7mtrue\x1b[m \x1b[38;5;208mindexed\x1b[m \x1b[31mred\x1b[m end",
    ]
    world.write(world.project / "sample", "\n".join(lines) + "\n")
    world.env["COLORTERM"] = "truecolor"
    plain = world.terminal("sh", "-c", "cat sample -", size=(80, 24))
    terminal = run(world, "cat sample -")
    screens = []
    for each in plain, terminal:
        each.wait_for("red end")
        screens.append([line.rstrip() for line in each.screen(colours=True).splitlines()[: len(lines)]])
    assert screens[1] == screens[0]


def test_lines_that_leave_a_region_can_be_found_and_copied(world: World) -> None:
    terminal = echoing(world, r"\e[10Hfooter\e[1;5r" + "".join(rf"row {n} here\r\n" for n in range(60)))
    terminal.tmux("set", "-s", "set-clipboard", "on")
    assert "row 7 here" not in terminal.wait_for("footer")

    terminal.press(PREFIX, "[", "/")
    terminal.type("ROW")
    terminal.wait_for("no match")
    terminal.type("\x15row 7 \r")
    terminal.wait_for("row 7 here", "n older")
    terminal.press("v", "j", "$", "y")
    wait_until(lambda: clipboard(terminal) == r"row 7 here\nrow 8 here", lambda: clipboard(terminal))
    terminal.press("x")
    terminal.wait_for("ready:x")


def test_the_wheel_scrolls_back_and_a_drag_copies(world: World) -> None:
    terminal = echoing(world, "".join(rf"row {n} here\r\n" for n in range(40)))
    terminal.tmux("set", "-s", "set-clipboard", "on")
    terminal.type("\x1b[<64;5;5M" * 10)
    terminal.wait_for("row 0 here", "Scrollback")
    terminal.type("\x1b[<0;5;2M\x1b[<32;10;2M\x1b[<0;10;2m")
    wait_until(lambda: clipboard(terminal) == "1 here", lambda: clipboard(terminal))
    terminal.press("x")
    terminal.wait_for("ready:x")


def test_a_clipboard_write_a_title_and_a_picture_stay_in_the_pane(world: World) -> None:
    terminal = run(
        world,
        r"stty -echo; echo ready; read;"
        r" printf '\e]2;forged\a\e]52;c;cm0gLXJmG1syMDF+\a\e[99;1Hwants fake.example'"
        "; cat",
    )
    terminal.wait_for("ready")
    terminal.tmux("set", "-s", "set-clipboard", "on")
    terminal.press("Enter")
    rows = terminal.wait_for("wants fake.example", "wants to copy").splitlines()
    assert rows[22] == "wants fake.example" and "fake" not in rows[23]
    assert "forged" not in terminal.show("pane_title")
    assert clipboard(terminal) == ""

    terminal.press(PREFIX, "y")
    terminal.wait_for("to your clipboard?", "rm -rf[201~")
    answer(terminal, "to your clipboard?", "y")
    wait_until(lambda: clipboard(terminal) == "rm -rf[201~", lambda: clipboard(terminal))


def test_the_program_learns_the_users_background(world: World) -> None:
    world.start(
        "job", script=r"stty raw -echo; printf ready; head -c1; printf '\033]11;?\a\033[5n'; exec cat -v"
    )
    terminal = world.terminal("weir", "attach", "job")
    terminal.wait_for("ready")
    terminal.type("\x1b]10;rgb:0000/0000/0000\x1b\\\x1b]11;rgb:fafa/f0f0/e0e0\x1b\\x")
    terminal.wait_for("^[]11;rgb:fafa/f0f0/e0e0^[\\^[[0n")


def test_a_flood_leaves_keys_and_prompts_working_and_memory_flat(world: World) -> None:
    def resident_kb(pid: int) -> int:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4

    terminal = run(world, "seq -f 'flood %.0f' 1e12 & read; kill $!; wait; echo calm; cat")

    def reached(count: int) -> bool:
        return any(int(n) > count for n in re.findall(r"flood (\d+)", terminal.screen()))

    wait_until(lambda: reached(20_000))
    pids = [helper_pid(), terminal.pid]
    before = [resident_kb(pid) for pid in pids]
    wait_until(lambda: reached(200_000))
    if "libasan" not in Path(f"/proc/{terminal.pid}/maps").read_text():  # ASan holds freed memory back
        assert all(resident_kb(pid) < kb + 1024 for pid, kb in zip(pids, before))

    curl = world.spawn("weir", "exec", "job", "--", "curl", "-s", "https://asked.example")
    terminal.wait_for("asked.example")
    terminal.press("Enter")
    terminal.wait_for("calm")
    curl.signal(signal.SIGTERM)


def test_a_session_outlives_its_terminal_and_shows_as_it_is(world: World) -> None:
    terminal = echoing(world, r"\e[?1049h\e[5;10H")
    terminal.type("before")
    first = terminal.wait_for("ready:before").splitlines()[:23]
    terminal.close()

    again = world.terminal("weir", "attach", "job", size=(80, 24))
    assert again.wait_for("ready:before").splitlines()[:23] == first
    again.type(" after")
    again.wait_for("ready:before after")


def test_two_viewers_stay_in_step_and_the_one_in_use_sets_the_size(world: World) -> None:
    small = run(world, "echo ready; while read; do stty size; done")
    small.wait_for("ready")
    small.press("Enter")
    small.wait_for("23 80")
    large = world.terminal("weir", "attach", "job", size=(100, 30))
    large.wait_for("23 80")
    large.press("Enter")
    small.wait_for("29 100")
    small.press("Enter")
    large.wait_for(re.compile(r"29 100\s+23 80"))


def test_the_last_screen_stays_and_the_scrollback_can_be_read_later(world: World) -> None:
    terminal = run(world, r"seq -f 'step %.0f.' 50; echo new >file; printf '\e[31mfailed\e[m\n'; exit 3")
    assert terminal.wait_exit() == 3
    assert "\x1b[31mfailed" in terminal.screen(colours=True, history=True)
    printed = terminal.tmux("capture-pane", "-pJS", "-")
    assert re.search(r"step 50\.\nfailed\n.*weir land job", printed), printed

    dashboard = world.terminal("weir")
    dashboard.wait_for("job")
    dashboard.press("1", "Enter")
    dashboard.wait_for("step 50.")
    dashboard.press("g")
    dashboard.wait_for("step 1.")


def test_a_character_that_the_terminal_draws_wider_stays_in_the_pane(world: World) -> None:
    """tmux 3.3 gives an emoji and its skin tone two columns each."""
    world.start("job", script=r"printf 'first\n'; printf '👍🏽%.0s' $(seq 200); printf '\nlast'; exec cat")
    dashboard = world.terminal("weir", size=(140, 30))
    dashboard.wait_for("last")

    def borders() -> set[str]:
        rows = dashboard.screen().splitlines()
        return {row[-1] for row in rows if "👍" in row or "first" in row}

    wait_until(lambda: len(borders()) == 1, lambda: f"one border, not {borders()}")


def test_a_killed_helper_ends_the_session_and_keeps_its_work(world: World) -> None:
    terminal = run(world, "echo kept >file; echo ready; cat")
    terminal.wait_for("ready")
    assert "Seccomp:\t2" in Path(f"/proc/{helper_pid()}/status").read_text()
    os.kill(helper_pid(), signal.SIGKILL)
    assert terminal.wait_exit() == 125
    assert "terminal helper" in terminal.screen(history=True)
    assert "+kept" in world.weir("diff", "job").out


def test_attach_says_why_it_cannot(world: World) -> None:
    session = world.start("job", script="echo new >file; exec cat")
    assert "needs a terminal" in world.weir("attach", "job", status=1).err
    wait_until(lambda: "file" in world.weir("diff", "job").out)
    session.stop()
    assert "weir resume job" in world.weir("attach", "job", status=1).err


@pytest.mark.parametrize(
    "command, keys, marker",
    [
        (
            "vim -u NONE -N -n -i NONE +'set nu ls=2' +'syntax on' sample.c",
            ":vsp\r40Gdd\x04Oadded 日本\x1b",
            "added",
        ),
        ("less -N sample.c", " /value_70\rkk", "value_69"),
        ("htop -p 1", "h", "Press any key"),
    ],
    ids=["vim", "less", "htop"],
)
def test_full_screen_programs_look_as_in_tmux(world: World, command: str, keys: str, marker: str) -> None:
    source = "".join(f"\tint value_{n} = {n}; /* 日本語 é {'long ' * (n % 23)}*/\n" for n in range(200))
    world.write(world.project / "sample.c", source)
    plain = world.terminal("sh", "-c", command, size=(100, 44))
    terminal = run(world, command, size=(100, 45))
    for each in plain, terminal:
        each.wait_for(re.compile("value_1 |Command"))
        each.type(keys)
        each.wait_for(marker)

    def looks(each: Terminal) -> list[str]:
        return [*each.screen().splitlines()[:44], each.show("cursor_flag")]

    wait_until(
        lambda: looks(terminal) == looks(plain), lambda: f"{terminal.screen()}\nto be\n{plain.screen()}"
    )
