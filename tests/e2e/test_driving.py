"""Starting, steering and waiting for agents from a script."""

import os
import re
import signal
from pathlib import Path
from typing import Any

import pytest
from checkouts import changed_paths, files_in, worktree
from dashboard import install_agent
from harness import machine
from harness.network import Network
from harness.wait import wait_until
from harness.world import Session, World

SILENT = "until [ -e /tmp/go ]; do sleep .1; done"


def new(world: World, *arguments: str, **options: Any) -> Session:
    return Session(world, world.weir("new", "--agent", "bot", *arguments, **options).out.strip())


def wait(world: World, session: Session, *flags: str) -> str:
    return world.weir("wait", session.name, *flags).out.split()[1]


@pytest.mark.parametrize("signs", ["reports", "rules"])
def test_a_turn_works_in_silence_blocks_and_ends(world: World, signs: str) -> None:
    install_agent(world, signs)
    session = new(world, SILENT)
    assert wait(world, session, "--until", "working") == "working"
    world.weir("wait", session.name, "--timeout", "3", status=124)
    session.sh("touch /tmp/go")
    assert wait(world, session) == "done"

    world.weir("send", session.name, "-", input="sleep 1\necho second >file\n")
    assert wait(world, session) == "done" and changed_paths(world, session.name) == ["file"]

    world.weir("send", session.name, "ask", "touch", "allowed")
    assert wait(world, session) == "blocked"
    assert "blocked" in world.weir("send", session.name, "yes", status=1).err
    assert session.info()["activity"] == "blocked" and changed_paths(world, session.name) == ["file"]
    assert "May I run touch allowed?" in world.weir("screen", session.name).out


LINE_AGENT = r"""
    say() { printf '\033]7501;state=%s\a' $1; }
    while say working; do
        case $task in *ask*) sleep 2; say blocked; read -r answer; touch answered ;; esac
        say done; read -r task
    done
    """


def test_a_follow_up_is_not_left_waiting_for_the_next_dialog(world: World) -> None:
    session = world.start("lines", script=LINE_AGENT)
    assert wait(world, session) == "done"
    assert "send one line" in world.weir("send", "lines", "-", input="ask\nyes\n", status=1).err
    world.weir("send", "lines", "ask")
    assert "blocked" in world.weir("send", "lines", "and more", status=1).err
    session.sh("! test -e answered")


def test_the_list_has_the_task_the_message_and_the_ports(world: World) -> None:
    install_agent(world)
    task = "python3 -m http.server 8000 >/dev/null 2>&1 & exit 3"
    session = new(world, "--", task)
    assert wait(world, session) == "done" and session.name == "python3-m-http"
    row = wait_until(lambda: session.info() if session.info()["ports"] else None, "a port")
    assert (row["task"], row["message"], row["command"]) == (task, "status 3", "bot")
    assert row["ports"] == [{"port": 8000, "host_port": None}] and row["activity_since"] >= row["created"]
    assert new(world, task).name != session.name


def test_a_dialog_that_opens_on_the_paste_gets_no_enter(world: World) -> None:
    script = r"""
        stty raw -echo; printf '\033]7501;state=idle\007'
        head -c 1 >/dev/null; printf '\033]7501;state=blocked\007'; exec cat >typed
    """
    session = world.start("s", script=script)
    assert wait(world, session, "--until", "idle")
    assert "Enter was not pressed" in world.weir("send", "s", "xyz", status=1).err
    assert session.sh("cat typed").out == "yz"


def test_a_follow_up_has_no_control_characters(world: World) -> None:
    session = world.start("s", script=r"stty raw -echo; printf '\033[?2004h'; exec cat >typed")
    wait_until(lambda: (worktree(world, "s") / "typed").exists())
    world.weir("send", "s", "one\x1b[201~\r\x03\ntwo")
    wait_until(lambda: session.sh("cat typed").raw == b"\x1b[200~one[201~\ntwo\x1b[201~\r")
    assert "empty" in world.weir("send", "s", " ", status=1).err
    assert "1 MB" in world.weir("send", "s", "-", input="x" * (2 << 20), status=1).err.replace(".0", "")


def test_a_program_that_reports_nothing_is_done_when_it_goes_quiet(world: World) -> None:
    world.start("s", script='while read -r line; do echo "got $line"; done')
    assert world.weir("wait", "s", "--until", "idle").out == "s idle\n"
    world.weir("send", "s", "one")
    assert world.weir("wait", "s").out == "s done\n" and "got one" in world.weir("screen", "s").out


def test_a_held_question_blocks(world: World, net: Network) -> None:
    net.web("docs.example")
    install_agent(world)
    session = new(world, "curl http://docs.example/")
    assert wait(world, session) == "blocked"
    world.weir("allow", world.question("docs.example")["id"])
    assert wait(world, session, "--until", "done") == "done"


def test_waiting_for_several(world: World) -> None:
    install_agent(world)
    slow, quick = new(world, SILENT), new(world, "true")
    assert world.weir("wait", "--any", slow.name, quick.name).out == "true done\n"
    both = world.spawn("weir", "wait", slow.name, quick.name, "--until", "done")
    both.wait_for("true done")
    slow.stop()
    assert (both.wait().status, both.out) == (1, f"true done\n{slow.name} ended with an error\n")
    assert wait(world, slow) == "ended"
    world.weir("wait", "true", "--until", "asleep", status=2)


def test_a_task_that_ends_with_no_work_is_listed_until_it_is_seen(world: World) -> None:
    install_agent(world)
    session = new(world, "seq 100; kill $PPID")
    assert wait(world, session, "--until", "ended") and session.info()["activity"] == "ended"
    assert "\n1\n" not in world.weir("screen", session.name).out
    assert world.sessions() == []
    assert "\n1\n2\n" in world.weir("screen", session.name, "--history").out


def test_the_agent_is_named_configured_or_the_last_used(world: World) -> None:
    install_agent(world)
    assert "--agent" in world.weir("new", "true", status=1).err
    assert "no agent profile" in world.weir("new", "--agent", "nobody", "true", status=1).err
    world.config("[session]\nagent = bot\n")
    world.weir("new", "-n", "configured", "true")
    world.config("")
    other = world.new_project(world.home / "other")
    world.weir("new", "-n", "last", "true", cwd=other)
    assert world.weir("wait", "configured", "last").out.count("done") == 2


def test_a_resume_does_not_give_the_task_again(world: World) -> None:
    install_agent(world)
    session = new(world, "echo ran >>ran")
    wait(world, session)
    session.stop()
    world.weir("resume", "-d", session.name)
    assert wait(world, session, "--until", "idle") and session.sh("cat ran").out == "ran\n"


@pytest.mark.parametrize("line", ['bot "echo $SIGNS >signs"', "A=1 bot 'echo $SIGNS >signs; true'"])
def test_a_quoted_task_in_a_command_line_keeps_the_profile(world: World, line: str) -> None:
    install_agent(world, "rules")
    escaped = line.replace('"', '\\"')
    world.config(f'[session]\ncommand = "{escaped}"\n')
    world.weir("run", "-d", "-n", "s")
    wait_until(lambda: "+rules" in world.weir("diff", "s").out, "the profile's variable")


def test_the_manuals_loop_runs_ten_tasks(world: World) -> None:
    install_agent(world)
    world.config("[session]\nagent = bot\n")
    loop = re.search(r"```sh\n(names=.*?)```", (machine.SOURCE / "docs/driving.md").read_text(), re.S)
    assert loop
    tasks = [f"echo {number} >file" for number in range(9)] + ["ask true", "touch file; false"]
    world.write("tasks.txt", "".join(f"{task}\n" for task in tasks))
    result = world.sh(loop[1], timeout=300)
    assert "ask-true needs you:" in result.out and "May I run true?" in result.out
    assert [world.git("show", f"task/echo-{number}-file:file") for number in range(9)] == list("012345678")
    assert [row["name"] for row in world.sessions()] == ["ask-true", "touch-file-false"]


def test_resume_all_skips_what_ended_by_itself(world: World) -> None:
    world.expect_kills()
    world.inside("echo ran >>ran", "-n", "finished")
    for name in ("stopped", "killed"):
        world.start(name, script="trap 'exit 0' TERM; echo >work; sleep 3600 & wait").sh("echo >work")
    world.weir("stop", "stopped")
    os.kill(Session(world, "killed").info()["pid"], signal.SIGKILL)
    world.weir("wait", "killed", "--until", "ended")
    result = world.weir("resume", "--all")
    assert result.out.split() == ["stopped", "killed"] and "finished is skipped" in result.err


def test_a_program_that_suspends_itself_goes_on(world: World) -> None:
    code = "import os, signal; signal.pthread_sigmask(0, [signal.SIGCONT]); os.kill(0, signal.SIGTSTP)"
    world.start("s", script=f"exec python3 -c '{code}; signal.sigwait([signal.SIGCONT]); print(\"woke\")'")
    world.weir("wait", "s", "--until", "ended", "--timeout", "50")
    assert "woke" in world.weir("screen", "s").out


class TestCopying:
    @pytest.fixture(params=["here", "through a stream"])
    def session(self, world: World, request: pytest.FixtureRequest) -> Session:
        if request.param != "here":
            world.env["WEIR_SERVICE"] = "env -u WEIR_SERVICE weir serve --stdio"
        return world.start("s")

    def test_in_and_out(self, world: World, session: Session) -> None:
        data = os.urandom(3 << 20)
        source = world.write(world.home / "in/deep/data", data).parents[1]
        world.write(source / "run", "#!/bin/sh\n", 0o755)
        paths = [world.weir("cp", source / "run", "s:").out.strip() for _ in range(2)]
        assert paths == ["/tmp/weir-files/run", "/tmp/weir-files/2/run"]
        session.sh(f"test -x {paths[1]}")
        assert world.weir("cp", source, "s:~/").out == f"{world.home}/in\n"
        assert changed_paths(world, "s") == []
        world.weir("cp", source / "run", "s:tools/go")
        session.stop()
        assert changed_paths(world, "s") == ["tools/go"]
        world.weir("cp", "s:~/in", world.home / "out")
        assert files_in(world.home / "out") == files_in(source)
        assert sum(event["event"] == "copy" for event in world.log("s")) == 7

    def test_no_link_of_the_agents_is_followed(self, world: World, session: Session) -> None:
        secret = world.write(world.home / "private/key", "made-up\n")
        session.sh(f"mkdir out; ln -s {secret} out/file; ln -s {secret.parent} out/folder; mkfifo out/pipe")
        for source in ("out/file", "out/folder/key", "out/folder", "../private/key", "/etc/passwd"):
            world.weir("cp", f"s:{source}", world.home / "got", status=1)
        assert world.weir("cp", "s:out", world.home / "got").err.count("left out") == 3
        assert files_in(world.home / "got") == {}

        world.weir("cp", "README.md", "s:out/folder/key", status=1)
        world.weir("cp", "README.md", "s:out/file")
        session.sh(f"test ! -L out/file; ln -s {secret.parent} /tmp/weir-files")
        assert "link" in world.weir("cp", "README.md", "s:", status=1).err
        assert files_in(secret.parent) == {"key": ("file", b"made-up\n")}

    def test_out_confirms_and_writes_no_git(self, world: World, session: Session) -> None:
        session.sh(
            "mkdir -p /tmp/x/.git /tmp/y; echo new | tee /tmp/x/.git/config /tmp/x/README.md /tmp/y/.envrc"
        )
        assert "would be replaced" in world.weir("cp", "s:/tmp/x/README.md", ".", status=1).err
        assert ".envrc" in world.weir("cp", "s:/tmp/y", ".", status=1).err
        world.weir("cp", "s:/tmp/x/README.md", ".git/config", "--yes", status=1)
        assert world.git("status", "-s") == ""
        world.weir("cp", "s:/tmp/x", ".")
        world.weir("cp", "s:/tmp/x/README.md", ".", "--yes")
        assert os.listdir(world.project / "x") == ["README.md"]
        assert Path(world.project / "README.md").read_text() == "new\n"


def test_a_new_task_gets_the_command_that_was_last_used(world: World) -> None:
    install_agent(world)
    new(world, "--command", "bot 'touch flagged'", "true")
    second = Session(world, world.weir("new", "true").out.strip())
    wait_until(lambda: changed_paths(world, second.name) == ["flagged"], "the first one's flag")
