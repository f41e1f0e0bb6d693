"""A session's life, from the command line: run, ls, exec, stop, resume and rename."""

import fcntl
import json
import os
import signal
from pathlib import Path

import pytest
from harness.wait import wait_until
from harness.world import World

MODES = ["sandboxed", "trusted"]


@pytest.mark.parametrize("mode", MODES)
def test_run_exits_as_its_command_does(world: World, mode: str) -> None:
    world.write("data.txt", "not a program\n")
    world.inside("exit 7", "--mode", mode, status=7)
    world.inside("kill -SEGV $$", "--mode", mode, status=128 + signal.SIGSEGV)
    assert "absent" in world.weir("run", "--mode", mode, "absent", status=127).err
    assert "data.txt" in world.weir("run", "--mode", mode, "./data.txt", status=126).err
    assert world.sessions() == []


@pytest.mark.parametrize(
    "options, complaint",
    [
        (["--name", "../up"], "cannot name a session"),
        (["--name", "x.lock"], "git does not allow"),
        (["--name", "x" * 65], "64 characters"),
        (["--ask", "soon"], "--ask takes"),
        (["--mode", "open"], "sandboxed|trusted"),
        (["--alow", "a.example"], "did you mean --allow?"),
        (["--det"], "did you mean --detach?"),
        (["--publish", "70000"], "--publish"),
        (["--mode", "trusted", "--deny", "a.example"], "--deny needs the sandbox"),
    ],
)
def test_run_refuses_bad_options(world: World, options: list[str], complaint: str) -> None:
    result = world.inside("echo ran", *options, status=125)
    assert result.err.startswith("weir: ") and complaint in result.err and result.out == ""


def test_run_needs_a_repository(world: World) -> None:
    assert "not in a git repository" in world.inside("true", cwd=world.home, status=125).err


def test_usage_errors_and_help(world: World) -> None:
    assert "did you mean `weir resume`?" in world.weir("resuem", status=2).err
    assert "usage: weir stop NAME" in world.weir("stop", status=2).err
    assert "one argument too many" in world.weir("ls", "extra", status=2).err
    assert "needs a terminal" in world.weir(status=1).err
    assert world.weir("--version").out.startswith("weir 0.")
    assert "cannot write" in world.sh("weir help >/dev/full", status=1).err

    names = [line.split("\t")[0] for line in world.weir("complete").out.splitlines()]
    overview = world.weir("help", "--all").out
    assert {"run", "ls", "land", "allow"} <= set(names)
    assert world.weir("help", "land").out == world.weir("land", "--help").out
    for name in names:
        text = world.weir(name, "--help").out
        assert f"\n  {name} " in overview
        assert text.startswith(f"weir {name}") and max(map(len, text.splitlines()[1:])) <= 80, name


def test_streams_pass_byte_for_byte(world: World) -> None:
    data = bytes(range(256)) * 4096
    piped = world.inside("cat; printf 'e\\033]0;x\\007' >&2", input=data)
    assert piped.raw == data and piped.err == "e\x1b]0;x\x07"

    source = world.write(world.home / "in", data)
    world.sh("weir run -- sh -c 'cat; echo a >&2; echo b; echo x >/proc/self/fd/0' <~/in >~/out 2>&1")
    assert (world.home / "out").read_bytes() == data + b"a\nb\n"
    assert source.read_bytes() == data


def test_arguments_arrive_exactly(world: World) -> None:
    words = ["", "two words", "--rm", "\n", os.fsdecode(b"\xff\xfe"), "\U0010ff80"]
    result = world.weir("run", "printf", "%s|", *words)
    assert result.raw == b"".join(os.fsencode(word) + b"|" for word in words)


def test_a_closed_reader_ends_the_command(world: World) -> None:
    assert world.sh("weir run -- yes | head -n 1").out == "y\n"


def test_the_default_command_is_the_configured_one_or_the_shell(world: World) -> None:
    assert world.weir("run", input="echo $0").out == "/bin/bash\n"
    world.config('[session]\ncommand = "echo one && echo two"\n')
    assert world.weir("run").out == "one\ntwo\n"


def test_signals_are_forwarded(world: World) -> None:
    run = world.spawn("weir", "run", "--", "sh", "-c", "trap 'exit 42' TERM; echo ready; sleep 600 & wait")
    run.wait_for("ready")
    run.signal(signal.SIGTERM)
    assert run.wait().status == 42


def test_a_session_on_pipes_ends_with_its_client(world: World) -> None:
    run = world.spawn(
        "weir", "run", "-n", "tied", "--", "sh", "-c", "echo x >new; echo ready; exec sleep 600"
    )
    run.wait_for("ready")
    run.signal(signal.SIGKILL)
    wait_until(lambda: world.sessions()[0]["state"] == "stopped")
    assert "+x" in world.weir("diff", "tied").out


def test_ls_describes_sessions(world: World) -> None:
    session = world.start("one")
    other = world.new_project(world.home / "other")
    world.inside("echo x >new; exit 3", "-n", "two", cwd=other, status=3)

    running, stopped = world.sessions()
    assert running == running | {
        "name": "one",
        "project": str(world.project),
        "state": "running",
        "mode": "sandboxed",
        "command": "sh -ec 'exec sleep 3600'",
        "branch": "weir/one",
        "pending": 0,
        "exit": None,
    }
    assert Path(f"/proc/{running['pid']}/comm").read_text() == "weir-supervisor\n"
    assert (stopped["state"], stopped["exit"], stopped["pid"]) == ("stopped", 3, None)
    assert (Path(stopped["worktree"]) / "new").read_text() == "x\n"
    assert [row["name"] for row in world.weir("ls", "--json").json()] == [session.name]
    assert [row["name"] for row in world.weir("ls", "--all", "--json").json()] == ["one", "two"]
    assert "stopped (3)" in world.weir("ls", cwd=world.home).out


def test_colour_is_for_a_terminal_that_wants_it(world: World) -> None:
    world.inside("touch new", "-n", "one")
    script = "weir ls; weir diff one --stat; weir log one -n 3"
    assert "\x1b" not in world.sh(script).out
    for variables, coloured in [({}, True), ({"NO_COLOR": "1"}, False)]:
        terminal = world.terminal("sh", "-ec", script, env=variables)
        assert terminal.wait_exit() == 0
        assert ("\x1b" in terminal.screen(colours=True, history=True)) == coloured


def test_names_are_unique_until_a_session_is_retired(world: World) -> None:
    session = world.start("job")
    assert "already has a session named job" in world.inside("true", "-n", "job", status=125).err
    assert "did you mean job?" in world.weir("stop", "jbo", status=1).err
    session.stop()
    assert world.sessions() == [] and world.log("job")
    world.inside("true", "-n", "job")

    starting = [world.spawn("weir", "run", "-d", "--", "sleep", "600") for _ in range(4)]
    assert sorted(each.wait().out for each in starting) == [f"sleep-{n}\n" for n in range(1, 5)]


def test_a_name_in_two_other_projects_is_ambiguous(world: World) -> None:
    world.start("job")
    world.weir("exec", "job", "true", cwd=world.home)
    world.start("job", cwd=world.new_project(world.home / "other"))
    assert "both" in world.weir("stop", "job", cwd=world.home, status=1).err


@pytest.mark.parametrize("mode", MODES)
def test_exec_runs_beside_the_command(world: World, mode: str) -> None:
    session = world.start("job", "--mode", mode)
    assert session.sh("cat; exit 5", input="in", status=5).out == "in"
    world.weir("exec", "job", "--", "absent", status=127)
    world.weir("exec", "job", "-d", "--", "touch", "made")
    wait_until(lambda: session.sh("test -e made", status=None).status == 0)

    lingering = session.spawn("echo ready; exec sleep 600")
    lingering.wait_for("ready")
    session.stop()
    assert lingering.wait().status == 128 + signal.SIGKILL
    assert "not running" in session.sh("true", status=1).err


def test_exec_on_a_terminal_follows_its_size_and_keeps_its_title(world: World) -> None:
    world.start("job")
    terminal = world.terminal("weir", "exec", "job", "--", "sh", size=(90, 20))
    terminal.type("printf '\\033]2;taken\\007'; stty size\n")
    terminal.wait_for("20 90")
    terminal.resize(70, 15)
    terminal.type("until [ \"$(stty size)\" = '15 70' ]; do sleep 0.1; done; exit 9\n")
    assert terminal.wait_exit() == 9
    assert "taken" not in terminal.tmux("display-message", "-p", "#{pane_title}")


def test_stop_ends_a_command_that_ignores_signals(world: World) -> None:
    session = world.start("deaf", script="trap '' TERM HUP; echo x >new; exec sleep 600")
    wait_until(lambda: session.sh("test -e new", status=None).status == 0)
    assert "weir land deaf" in world.weir("stop", "deaf").err
    assert session.info()["exit"] == 128 + signal.SIGKILL


def test_resume_has_the_files_home_and_options_that_it_had(world: World) -> None:
    world.net.web("a.example")
    script = "echo x >>count; echo y >>~/count; cat count ~/count; curl -sS http://a.example"
    world.inside(script, "-n", "job", "--allow", "a.example", "--ask", "0")
    assert world.weir("resume", "job").out == "x\nx\ny\ny\nhello from a.example\n"
    assert world.weir("resume", "job", "--", "wc", "-l", "count").out == "2 count\n"
    assert world.weir("resume", "--all", "--", "sleep", "600").out == "job\n"
    assert "is running" in world.weir("resume", "job", status=1).err


def test_a_session_that_leaves_nothing_frees_its_disk_and_what_a_kill_has_left(world: World) -> None:
    world.inside("true")
    (project,) = world.state.glob("projects/*")
    world.wait_for_empty_trash()
    world.write(project / "trash/earlier/file", "")
    world.inside("mkdir ~/cache; touch ~/cache/file /tmp/file; chmod 0 ~/cache")
    world.wait_for_empty_trash()
    assert not [*project.rglob("file"), *project.rglob("README.md")]
    left = world.write(project / "trash/later", "")
    world.weir("gc")
    assert not left.exists()


def test_no_command_waits_for_the_trash(world: World) -> None:
    world.inside("true")
    world.inside("touch work", "-n", "taken")
    (lock,) = wait_until(lambda: list(world.state.glob("projects/*/trash.lock")))
    with open(lock, "w") as held:
        fcntl.lockf(held, fcntl.LOCK_EX)
        assert world.inside("echo ran").out == "ran\n"
        assert "already has" in world.inside("true", "-n", "taken", status=125).err


def test_a_retired_session_can_be_resumed(world: World) -> None:
    world.inside("cat README.md", "-n", "job")
    assert world.weir("resume", "job").out == "# shop\n"


def test_a_session_trusted_by_its_project_resumes_sandboxed_after_a_switch(world: World) -> None:
    world.weir("mode", "trusted", "--yes")
    first = world.inside("echo $WEIR_MODE", "-n", "job")
    assert first.out == "trusted\n" and "job has no sandbox" in first.err
    world.weir("mode", "sandboxed")
    assert world.weir("resume", "job").out == "sandboxed\n"
    world.weir("mode", "trusted", "--yes")
    assert world.weir("resume", "job").out == "sandboxed\n"


def test_setup_runs_once_and_stops_the_start_when_it_fails(world: World) -> None:
    world.config('[session]\nsetup = "echo preparing; echo x >>prepared"\n')
    first = world.inside("cat prepared", "-n", "job")
    assert first.out == "x\n" and "preparing" in first.err
    assert world.weir("resume", "job").out == "x\n"
    assert not (world.project / "prepared").exists()

    world.config('[session]\nsetup = "exit 4"\n')
    failed = world.inside("echo ran", status=125)
    assert failed.out == "" and "setup ended with status 4" in failed.err


def test_rename_moves_the_name_and_the_branch(world: World) -> None:
    session = world.start("first")
    world.start("taken")
    session.sh("git commit -q --allow-empty -m Work")
    assert "already has" in world.weir("rename", "first", "taken", status=1).err
    world.weir("rename", "first", "second")
    world.weir("stop", "second")
    world.weir("rename", "second", "third")
    assert [(row["name"], row["branch"]) for row in world.sessions()][0] == ("third", "weir/third")
    assert world.git("log", "-1", "--format=%s", "weir/third") == "Work"
    assert world.git("branch", "--list", "weir/first", "weir/second") == ""


def test_it_works_without_xdg_variables_and_with_long_ones(world: World) -> None:
    deep = world.home / ("d" * 150)
    deep.mkdir()
    for env in ({"XDG_RUNTIME_DIR": None}, {"XDG_RUNTIME_DIR": str(deep)}):
        session = world.start("job", env=env)
        assert session.sh("echo reached").out == "reached\n"
        session.stop()


def test_the_xdg_variables_move_the_configuration_and_the_state(world: World) -> None:
    world.env |= {"XDG_CONFIG_HOME": f"{world.home}/settings", "XDG_STATE_HOME": f"{world.home}/state"}
    world.config("[session]\nenv = PLACE=usual\n")
    world.write(world.home / "settings/weir/config.ini", "[session]\nenv = PLACE=moved\n")
    assert world.inside("echo $PLACE", "-n", "job").out == "moved\n"
    assert world.weir("log", "job", "--path").out.startswith(f"{world.home}/state/weir/")
    assert not world.state.exists()


def test_a_runtime_folder_that_others_can_enter_is_refused(world: World) -> None:
    (Path(world.env["XDG_RUNTIME_DIR"]) / "weir").mkdir(0o755)
    assert "open to other users" in world.inside("true", status=125).err


def test_a_client_in_another_user_namespace_is_refused(world: World) -> None:
    world.start("job")
    refused = world.run("unshare", "--map-current-user", "weir", "exec", "job", "true", status=1)
    assert "another user namespace" in refused.err
    world.weir("exec", "job", "true")


def test_a_record_from_a_newer_release_is_named_and_left_alone(world: World) -> None:
    world.inside("touch new", "-n", "job")
    (path,) = world.state.glob("projects/*/sessions/*/session.json")
    newer = json.dumps(json.loads(path.read_text()) | {"version": 99})
    path.write_text(newer)
    assert "newer weir" in world.weir("ls").err
    assert "newer weir" in world.weir("resume", "job", status=1).err
    assert path.read_text() == newer


def test_numbers_go_on_from_those_that_an_earlier_release_gave(world: World) -> None:
    world.inside("echo a >a")
    (description,) = world.state.glob("projects/*/project.json")
    description.write_text(json.dumps({**json.loads(description.read_text()), "count": 41}))
    world.inside("echo b >b")
    world.inside("echo c >c")
    assert [row["name"] for row in world.sessions()] == ["sh-1", "sh-42", "sh-43"]
