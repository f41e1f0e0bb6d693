"""Sessions on another machine, through a real sshd."""

import base64
import json
import re
import signal
import socket
from typing import Any

import pytest
from dashboard import answer, install_agent
from harness.machines import Machine, end_near_processes, machines
from harness.network import Network
from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import Session, World

ON = ("--on", "big")
CALL = 'curl -s -o /dev/null -w "%{http_code}" -H "Authorization: Bearer $TOKEN" https://api.example/'
GATE = '[gate.api]\nhosts = api.example\nenv = TOKEN\nsecret = "{}"\nallow = GET /**\n'


def wait_state(session: Session, state: str) -> dict[str, Any]:
    return wait_until(
        lambda: (row := session.info())["state"] == state and row, lambda: f"{state} in {session.info()}"
    )


def test_the_main_job(world: World, net: Network, big: Machine) -> None:
    net.web("docs.example")
    world.write("draft", "uncommitted\n")
    script = """
        read word; echo "$PWD $HOME"; cat draft; git status --short
        curl -sS https://docs.example/ >$word; git add $word; git commit -qm 'Add notes'
        echo more >>README.md
    """
    run = world.spawn("weir", "run", *ON, "-n", "job", "--", "sh", "-ec", script)
    run.send("notes\n")
    question = world.question("docs.example")
    assert (question["machine"], question["session"]) == ("big", "job")
    run.wait_for(f"`weir allow {question['id']}`")
    world.weir("allow", question["id"])
    result = run.wait()
    assert (result.status, result.out) == (0, f"{world.project} {big.home}\nuncommitted\n?? draft\n")
    assert "weir land job" in result.err
    assert [(row["machine"], row["state"]) for row in world.sessions()] == [("big", "stopped")]

    big.wire.cut()
    assert "+hello from docs.example" in world.weir("diff", "job").out
    assert "landed 2 files and 1 commit" in world.weir("land", "job").err
    assert world.git("log", "-1", "--format=%s by %an") == "Add notes by Tester"
    assert world.git("status", "--short") == " M README.md\n?? draft"
    assert {"question", "answer", "connect", "exit", "land"} <= {each["event"] for each in world.log("job")}
    assert "its machine's log has" in world.weir("audit", "verify", "job").err
    statement = json.loads(base64.b64decode(world.weir("receipt", "job").json()["payload"]))
    (ran,) = statement["predicate"]["session"]["runs"]
    assert ran["machine"] == "big" and "docs.example" in json.dumps(statement)

    assert "cannot be reached" in world.weir("rm", "job", status=1).err
    big.wire.mend()
    (listed,) = world.weir("machines", "--json").json()
    assert listed["key"] == ran["machine_key"] and listed["problem"] is None
    world.weir("rm", "job")
    assert world.sessions() == big.sessions() == [] and not list(big.state.glob("projects/*/sessions/*/work"))


def test_streams_statuses_and_signals_pass(world: World, big: Machine) -> None:
    data = bytes(range(256)) * 8192
    result = world.inside("cat; echo oops >&2; exit 7", *ON, input=data, status=7)
    assert result.raw == data and result.err == "oops\n"
    world.sh(
        "weir run --on big -- head -c 3000000 /dev/zero >zeros; test $(wc -c <zeros) = 3000000; rm zeros"
    )
    assert "no-such-program" in world.weir("run", *ON, "--", "no-such-program", status=127).err
    run = world.spawn("weir", "run", *ON, "--", "sh", "-c", "trap 'exit 9' TERM; echo up; sleep 99 & wait")
    run.wait_for("up")
    run.signal(signal.SIGTERM)
    assert run.wait().status == 9
    assert world.start("job", *ON).sh("cat; exit 3", input=data, status=3).raw == data
    assert [row["name"] for row in world.sessions()] == ["job"] and big.wire.connections == 1
    wait_until(lambda: [row["name"] for row in big.sessions()] == ["job"], "the others to be cleared there")


def test_only_what_it_lacks_and_may_have_is_sent(world: World, big: Machine) -> None:
    world.sh("head -c 2000000 /dev/urandom >large; printf '*.env\\nnode_modules\\n' >.gitignore")
    world.sh("git add . && git commit -qm Large && git tag v1 && git branch other")
    for name in ("private.env", "wanted.env", "node_modules/left", "hidden.txt"):
        world.write(name, f"content of {name}\n")
    world.write(".weir.ini", '[files]\nhide = hidden.txt\n[session]\nsetup = "mkdir node_modules"\n')
    world.weir("trust", "--yes")
    listed = world.inside(
        "ls . node_modules; git tag; git branch -l other", *ON, "--copy", "wanted.env", "-n", "a"
    )
    assert listed.out.split() == [".:", "README.md", "large", "node_modules", "wanted.env"] + [
        "node_modules:",
        "v1",
        "other",
    ]
    assert big.wire.bytes_there > 2000000

    big.wire.bytes_there = 0
    world.sh("echo more >>README.md && git commit -qam More")
    session = world.start("b", *ON)
    assert big.wire.bytes_there < 50000
    blobs = session.sh("git cat-file --batch-all-objects --batch | grep -ac 'content of' || true")
    assert blobs.out == "0\n" and big.files_with("content of") == []
    assert session.sh("git log --format=%s; git status --short").out == "More\nLarge\nStart\n?? .weir.ini\n"


def test_what_a_shallow_or_partial_clone_fetches_later_is_sent_too(world: World, big: Machine) -> None:
    world.sh(
        "mkdir in out; for n in 1 2 3; do echo i$n >in/f; echo o$n >out/f; git add .; git commit -qm $n; done"
    )
    world.git("config", "uploadpack.allowFilter", "true")
    clone = world.home / "clone"
    world.git("clone", "-q", "--depth=1", "--filter=blob:none", "--sparse", f"file://{world.project}", clone)

    def seen_after(change: str) -> list[str]:
        world.sh(change, cwd=clone)
        return world.inside("git rev-list --count HEAD; cat */f", *ON, cwd=clone).out.split()

    assert seen_after("git sparse-checkout set in") == ["1", "i3"]
    assert seen_after("git fetch -q --unshallow") == ["4", "i3"]
    assert seen_after("git checkout -q HEAD~") == ["3", "i2"]
    assert seen_after("git sparse-checkout disable") == ["3", "i2", "o2"]
    assert seen_after("true") == ["3", "i2", "o2"]


def test_sync_rewind_and_a_conflict(world: World, big: Machine) -> None:
    session = world.start("job", *ON)
    session.sh("echo one >agent; git add agent; git commit -qm Agent")
    world.weir("diff", "job")
    first = world.weir("checkpoints", "job", "--json").json()[-1]["n"]
    world.sh("echo user >user; git add user; git commit -qm User")
    assert "brought 1 changed file" in world.weir("sync", "job").err
    assert session.sh("cat user; git log --format=%s; git status --short").out == "user\nAgent\nUser\nStart\n"
    assert "user" not in world.weir("diff", "job").out

    session.sh("echo theirs >README.md")
    world.write("README.md", "mine\n")
    assert "README.md" in world.weir("land", "job", status=1).err
    assert "README.md" in world.weir("sync", "job", status=1).err
    world.weir("sync", "job", "--markers")
    assert "<<<<<<<" in session.sh("cat README.md").out

    world.weir("rewind", "job", first)
    assert (
        session.sh("cat README.md; ls; git log --format=%s").out == "# shop\nREADME.md\nagent\nAgent\nStart\n"
    )
    world.weir("land", "job")
    assert world.git("log", "--format=%s") == "Agent\nUser\nStart"
    world.weir("undo")
    assert world.git("log", "--format=%s") == "User\nStart"


def test_a_stopped_session_is_synced_here_and_resumes_there(world: World, big: Machine) -> None:
    world.write(".git/info/exclude", "built\n")
    world.inside("echo work >work; echo kept >built; echo home >~/note", *ON, "-n", "job")
    big.wire.cut()
    world.sh("echo user >user; git add user; git commit -qm User")
    world.weir("sync", "job")
    assert "cannot be reached" in world.weir("resume", "job", status=1).err
    big.wire.mend()
    resumed = world.weir(
        "resume", "job", "--", "sh", "-c", "cat work built user ~/note; git log -1 --format=%s"
    )
    assert resumed.out == "work\nkept\nuser\nhome\nUser\n"
    assert "user" not in world.weir("diff", "job").out
    world.weir("audit", "verify", "job")

    big.weir("rm", "job", "--force")
    assert world.weir("resume", "job", "--", "cat", "work", "user").out == "work\nuser\n"


def test_a_fork_and_a_check_run_there(world: World, big: Machine) -> None:
    world.config(big.section() + f'[land]\ncheck = "test $HOME = {big.home} && test -e done"\n')
    session = world.start("job", *ON)
    session.sh("echo work >work; git add work; git commit -qm Work")
    assert "check of 'job' failed" in world.weir("land", "job", status=1).err
    assert (
        world.weir("fork", "job", "-n", "copy", "--", "sh", "-c", "touch done; git log -1 --format=%s").out
        == "Work\n"
    )
    world.weir("land", "copy")
    assert (world.project / "done").exists() and world.git("log", "-1", "--format=%s") == "Work"


def test_a_lent_gate_works_and_its_secret_reaches_no_file(world: World, net: Network, big: Machine) -> None:
    api = net.web("api.example")
    world.write(world.home / "token", "first-made-up-secret\n")
    world.config(big.section() + GATE.format("file:~/token"))
    assert "not lent to big" in world.inside("true", *ON, "--gate", "api", status=125).err
    assert world.sessions() == []

    world.config(big.section("gates = api") + GATE.format("file:~/token"))
    session = world.start("job", *ON, "--gate", "api")
    assert session.sh(CALL).out == "200"
    assert api.requests[-1].headers["Authorization"] == "Bearer first-made-up-secret"
    assert "made-up-secret" not in session.sh("env; cat /proc/[0-9]*/environ || true").out
    assert "made-up-secret" not in world.sh("cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ || true").out
    assert big.files_with("made-up-secret") == []

    world.write(world.home / "token", "second-made-up-secret\n")
    api.handler = lambda request: request.reply(
        status=200 if "second" in request.headers["Authorization"] else 401
    )
    wait_until(lambda: session.sh(CALL).out == "200", "the new secret")

    world.config(big.section() + GATE.format("file:~/token") + "[network]\nask = 0\n")
    wait_until(lambda: session.sh(f"{CALL} || true").out == "000", "the gate to close")


def test_the_agents_set_up_travels_and_a_login_does_not(world: World, net: Network, big: Machine) -> None:
    api = net.web("api.anthropic.com")
    ask = 'curl -sS -X POST -d {} -H "x-api-key: $ANTHROPIC_API_KEY" https://api.anthropic.com/v1/messages'
    world.write(
        big.home / ".local/bin/claude",
        f'#!/bin/sh\ncat ~/.claude/CLAUDE.md\n{ask} >answer\necho "$@" >task\n',
        0o755,
    )
    world.write(world.home / ".claude/CLAUDE.md", "Be brief.\n")
    world.write(world.home / ".claude/.credentials.json", '{"token": "made-up-login"}')
    said = world.weir("run", *ON, "--ask", "0", "--", "claude", status=None).err
    assert "no credential on big" in said and "weir login" not in said
    world.env["ANTHROPIC_API_KEY"] = "sk-ant-made-up-key"
    assert "gates = anthropic" in world.weir("run", *ON, "--", "claude", status=125).err

    world.config(big.section("gates = anthropic"))
    name = world.weir("new", *ON, "--agent", "claude", "fix the cart").out.strip()
    world.weir("wait", name, "--until", "ended")
    assert "Be brief." in world.weir("screen", name).out and "fix the cart" in world.weir("diff", name).out
    assert api.requests[-1].headers["x-api-key"] == "sk-ant-made-up-key"
    assert big.files_with("made-up-key") == big.files_with("made-up-login") == []


def test_ssh_gives_the_machine_nothing_of_this_ones(world: World, big: Machine) -> None:
    settings = "ForwardAgent yes\nSendEnv PRIVATE_*\nSetEnv FIXED=1\nRemoteForward 7000 localhost:22\n"
    world.write(world.home / ".ssh/config", settings, 0o600)
    world.spawn("ssh-agent", "-D", "-a", world.home / "agent")
    wait_until((world.home / "agent").exists)
    world.env |= {"PRIVATE_WORD": "made-up", "SSH_AUTH_SOCK": str(world.home / "agent")}
    plain = world.run("ssh", "big.example", "env").out
    assert all(name in plain for name in ("PRIVATE_WORD", "FIXED", "SSH_AUTH_SOCK"))

    world.write(
        big.home / ".profile",
        (big.home / ".profile").read_text() + "env >~/seen; cat /proc/net/tcp >~/ports\n",
    )
    world.inside("true", *ON)
    assert not re.search("PRIVATE_WORD|FIXED|SSH_AUTH_SOCK", (big.home / "seen").read_text())
    assert f":{7000:04X} " not in (big.home / "ports").read_text()


def test_the_policy_here_is_in_force_there(world: World, net: Network, big: Machine) -> None:
    for host in ("user", "project", "untrusted", "theirs", "asked", "again"):
        net.web(f"{host}.example")
    world.config(big.section() + "[hosts]\nuser.example = allow\n[network]\nask = 0\n")
    world.write(big.home / ".config/weir/config.ini", "[hosts]\ntheirs.example = allow\n")
    world.write(".weir.ini", "[hosts]\nproject.example = GET /open\n")
    world.weir("trust", "--yes")
    world.write(".weir.ini", "[hosts]\nproject.example = GET /open\nuntrusted.example = allow\n")
    session = world.start("job", *ON)

    def reaches(place: str) -> bool:
        return session.sh(f"curl -fs https://{place}", status=None).status == 0

    assert reaches("user.example") and reaches("project.example/open")
    assert not any(map(reaches, ("project.example/closed", "untrusted.example", "theirs.example")))
    world.weir("deny", "user.example", "--for", "always")
    wait_until(lambda: not reaches("user.example"), "the new rule")

    assert not reaches("asked.example")
    number = world.question("asked.example")["id"]
    assert "for this project" in world.weir("allow", number, "--for", "project").err
    assert "asked.example = allow" in (world.project / ".weir.ini").read_text() and reaches("asked.example")
    world.weir("revoke", number)
    assert "asked.example" not in (world.project / ".weir.ini").read_text() and not reaches("asked.example")

    assert not reaches("again.example")
    (there,) = [
        each["id"] for each in big.weir("pending", "--json").json() if each["host"] == "again.example"
    ]
    assert "machine that started it" in big.weir("allow", there, "--for", "always", status=1).err
    big.weir("allow", there)
    assert reaches("again.example")
    wait_until(lambda: "again.example" in world.weir("rules").out, "the session's rule to be listed here")
    assert (
        "again"
        not in (world.project / ".weir.ini").read_text()
        + (world.home / ".config/weir/config.ini").read_text()
    )


def test_its_administrators_file_holds_there(world: World, net: Network, big: Machine) -> None:
    """Both machines have one /etc, so the far weir is started with a file of its own there."""
    net.web("docs.example")
    world.etc("weir/policy.ini", "")
    policy = world.write(big.home / "policy.ini", "[hosts]\ndocs.example = deny\n[session]\nforbid = env\n")
    wrapper = f'#!/bin/sh\nexec bwrap --dev-bind / / --bind {policy} /etc/weir/policy.ini weir "$@"\n'
    world.write(big.home / "own weir", wrapper, 0o755)
    world.config(big.section("weir = ~/own weir") + "[hosts]\ndocs.example = allow\n")
    assert world.inside("curl -sS https://docs.example/").out == "hello from docs.example\n"
    assert world.inside("curl -s https://docs.example/ || echo refused", *ON).out == "refused\n"
    assert "forbid rules out 'env'" in world.inside("true", *ON, "--env", "A=b", status=125).err
    world.etc("weir/policy.ini", "[session]\nforbid = machine\n")
    assert "forbid rules out 'machine'" in world.inside("true", *ON, status=125).err


def test_question_numbers_and_names_are_unique_across_machines(world: World, net: Network) -> None:
    net.web("docs.example")
    with machines(world, "big", "small"):
        places = {"here": (), "there": ON, "elsewhere": ("--on", "small")}
        fetches = {
            name: world.start(name, *place).spawn("curl -fsS http://docs.example/")
            for name, place in places.items()
        }
        wait_until(lambda: len(world.pending()) == 3, "three questions")
        asked = {each["machine"]: each["id"] for each in world.pending()}
        assert set(asked) == {None, "big", "small"} and len({int(number) for number in asked.values()}) == 3
        world.weir("allow", asked["small"], "--for", "once")
        assert fetches["elsewhere"].wait().status == 0 and fetches["there"].running
        assert (
            "already has a session named there"
            in world.inside("true", "--on", "small", "-n", "there", status=125).err
        )


def test_ports_lead_to_this_machine(world: World, net: Network, big: Machine) -> None:
    net.web("localhost", address="127.0.0.1", http=8100, https=None)
    net.web("localhost", address="127.0.0.1", http=8101, https=None)
    world.sh("head -c 3000000 /dev/urandom >large")
    session = world.start(
        "job", *ON, "--publish", "8100:8000", "--host-port", "8100", script="python3 -m http.server 8000"
    )
    assert session.sh("curl -sS localhost:8100").out == "hello from localhost\n"
    assert session.sh("curl -sS localhost:8101", status=7)
    (port,) = [each["host_port"] for each in session.info()["ports"] if each["port"] == 8000]
    assert port == 8102
    wait_until(lambda: world.sh(f"curl -fs localhost:{port}/large | cmp - large", status=None).status == 0)

    world.weir("host-port", "job", "8101")
    assert session.sh("curl -sS localhost:8101").out == "hello from localhost\n"
    world.weir("publish", "job", "8000", "--remove")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("localhost", port))
    assert world.weir("publish", "job", "8000").out == "localhost:8000\n"
    assert world.sh("curl -fsS localhost:8000/README.md").out == "# shop\n"


def test_files_are_copied_and_edited(world: World, big: Machine) -> None:
    session = world.start("job", *ON)
    world.write(world.home / "in/deep/note", "note\n")
    assert world.weir("cp", world.home / "in", "job:").out == "/tmp/weir-files/in\n"
    session.sh("cp -r /tmp/weir-files/in out; echo x >out/.envrc")
    assert ".envrc" in world.weir("cp", "job:out", world.home / "out", status=1).err
    world.weir("cp", "job:out", world.home / "out", "--yes")
    assert (world.home / "out/deep/note").read_text() == "note\n"
    terminal = world.terminal("weir", "edit", "job", "--", "README.md", env={"EDITOR": "vim"})
    terminal.wait_for("# shop")
    terminal.type("Aping\x1b:wq\r")
    assert terminal.wait_exit() == 0 and "+# shopping" in world.weir("diff", "job").out

    session.stop()
    assert "resume it first" in world.weir("cp", "README.md", "job:late", status=1).err
    world.weir("cp", "README.md", "job:/tmp/late")
    assert world.weir("resume", "job", "--", "cat", "/tmp/late").out == "# shop\n"


def test_it_is_driven_frozen_and_renamed(world: World, big: Machine) -> None:
    install_agent(world)
    world.write(big.home / ".local/bin/bot", (world.home / ".local/bin/bot").read_bytes(), 0o755)
    session = world.start("job", *ON, script="echo ready; read line; echo got $line; exec sleep 3600")
    world.weir("freeze", "--all")
    assert session.info()["state"] == big.sessions()[0]["state"] == "frozen"
    world.weir("thaw", "job")
    world.weir("rename", "job", "task")
    world.weir("send", "task", "more")
    wait_until(lambda: "got more" in world.weir("screen", "task").out)
    assert big.sessions()[0]["name"] == "task"
    assert "do that there" in big.weir("land", "task", status=1).err
    world.weir("stop", "task")
    assert "got more" in world.weir("screen", "task").out


def test_the_dashboard_shows_it_and_connects_again(world: World, net: Network, big: Machine) -> None:
    net.web("docs.example")
    world.start("job", *ON, script="echo ready; read host; curl -sS https://$host/ | tee notes; exec cat")
    world.start("near", script="exec cat")
    terminal = world.terminal("weir")
    terminal.wait_for("job", "on big", "ready")
    terminal.press("Enter")
    terminal.type("docs.example\r")
    world.question("docs.example")
    terminal.press("C-]", "Escape")
    big.wire.cut()
    terminal.wait_for("unreachable", "big cannot be reached")
    terminal.wait_gone("docs.example:443")
    big.wire.mend()
    answer(terminal, "docs.example:443", "a")
    terminal.wait_for("hello from docs.example")
    terminal.press("2")
    terminal.wait_for("notes", re.compile(r"\+ ?hello from"))

    terminal.press("n")
    terminal.wait_for("Machine")
    terminal.press("Tab")
    terminal.type("printenv HOME")
    terminal.press("Tab")
    terminal.type("other")
    terminal.press("Tab", "Tab", "Tab")
    terminal.type("big\r")
    wait_until(lambda: str(big.home) in world.weir("screen", "other", status=None).out)


def test_a_dropped_link_stops_nothing_and_opens_nothing(world: World, net: Network, big: Machine) -> None:
    docs = net.web("docs.example")
    script = """
        until test -e /tmp/go; do sleep 0.1; done
        curl -fs http://docs.example/ || echo refused >outcome; sleep 3600
    """
    session = world.start("job", *ON, "--ask", "1", script=script)
    big.wire.cut()
    assert "big" in wait_state(session, "unreachable")["problem"]
    folder = next(big.state.glob("projects/*/sessions/*/work")).parent
    (folder / "tmp/go").touch()
    wait_until((folder / "work/tree/outcome").exists)
    assert docs.connections == 0 and "big" in session.sh("true", status=1).err
    assert "as of checkpoint 1" in world.weir("diff", "job").err
    assert "big" in world.weir("sync", "job", status=1).err + world.weir("rm", "job", status=1).err

    big.wire.mend()
    wait_state(session, "running")
    assert world.question("docs.example")["state"] == "queued"
    wait_until(lambda: "timeout" in [each.get("by") for each in world.log("job")], "the log to catch up")
    assert "+refused" in world.weir("diff", "job").out


def test_a_machine_that_stalls_delays_no_local_command(world: World, big: Machine) -> None:
    world.start("job", *ON).sh("echo work >work")
    big.wire.flowing.clear()
    diff = world.spawn("weir", "diff", "job")
    wait_until(lambda: "weir-writer" in [each.name for each in running_processes()])
    world.inside("echo near >near", "-n", "near")
    for command in (
        ("ls",),
        ("pending",),
        ("rules",),
        ("deny", "a.example", "--for", "always"),
        ("land", "near"),
        ("gc",),
    ):
        world.weir(*command)
    assert diff.running
    big.wire.flowing.set()
    assert "+work" in diff.wait().out


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_it_outlives_this_machine(world: World, big: Machine, number: int) -> None:
    world.expect_kills()
    session = world.start("job", *ON)
    ending = world.start("short", *ON)
    end_near_processes("weir-supervisor", "weir-link", "ssh", number=number)
    big.weir("exec", "short", "--", "touch", "late")
    big.weir("stop", "short")
    wait_state(session, "running")
    assert session.sh("echo alive").out == "alive\n"
    wait_state(ending, "stopped")
    big.wire.cut()
    world.weir("land", "short")
    assert (world.project / "late").exists()


def test_a_stop_waits_for_the_machine_across_a_restart_here(world: World, big: Machine) -> None:
    session = world.start("job", *ON)
    session.sh("touch work")
    big.wire.cut()
    wait_state(session, "unreachable")
    world.weir("stop", "job", status=1)
    end_near_processes("weir-supervisor", "weir-link")
    big.wire.mend()
    wait_state(session, "stopped")

    world.weir("resume", "job", "-d", "--", "sleep", "3600")
    end_near_processes("weir-supervisor")
    wait_state(session, "running")
    assert session.sh("sleep 0.3; ls work").out == "work\n"


def test_a_machine_that_is_gone_is_given_up_by_force(world: World, big: Machine) -> None:
    session = world.start("job", *ON)
    big.wire.cut()
    wait_state(session, "unreachable")
    assert "once its machine is back" in world.weir("stop", "job", status=1).err
    assert "may still run" in world.weir("rm", "job", "--force").err
    assert world.sessions() == []
    big.wire.mend()
    assert world.inside("echo $WEIR_SESSION", *ON, "-n", "job").out == "job\n"


def reconnect(world: World, big: Machine) -> None:
    big.wire.mend()
    wait_until(lambda: world.weir("machines", status=None).status == 0)
    wait_until(
        lambda: "unreachable" not in [row["state"] for row in world.sessions()], lambda: str(world.sessions())
    )


def test_a_cut_at_each_step_of_a_start_loses_nothing(world: World, big: Machine) -> None:
    world.inside("true", *ON)
    outcomes = set()
    for step in range(200):
        name = f"s{step}"
        world.write("draft", name)
        big.wire.cut_after = step
        run = world.inside("cp draft copy", *ON, "-n", name, status=None)
        was_cut = big.wire.is_cut
        reconnect(world, big)
        wait_until(lambda: {row["state"] for row in world.sessions() + big.sessions()} <= {"stopped"})
        there = [
            path
            for path in big.state.glob("projects/*/sessions/*/work/tree/copy")
            if path.read_text() == name
        ]
        here = world.weir("diff", name, status=None).out
        assert (f"+{name}" in here) == bool(there), (step, run)
        assert run.status in (0, 125) and (there or run.status), run
        outcomes.add((run.status, bool(there)))
        if not was_cut:
            break
    assert not was_cut and {(125, False), (0, True)} <= outcomes


@pytest.mark.parametrize("command", ["land", "sync"])
def test_a_cut_at_each_step_leaves_nothing_half_done(world: World, big: Machine, command: str) -> None:
    session = world.start("job", *ON)
    for step in range(200):
        make = f"echo {step} >a{step}; echo {step} >b{step}; git add .; git commit -qm {step}"
        (session.sh if command == "land" else world.sh)(make)
        big.wire.cut_after = step
        world.weir(command, "job", status=None)
        was_cut = big.wire.is_cut
        reconnect(world, big)
        look = f"ls | grep -cx '[ab]{step}' || true; git log -1 --format=%s; git status --short"
        seen = (world.sh if command == "land" else session.sh)(look).out
        assert seen in (f"2\n{step}\n", f"0\n{step - 1 if step else 'Start'}\n"), step
        if command == "sync":
            assert world.weir("diff", "job").out == ""
        world.weir(command, "job")
        assert world.sh(look).out == session.sh(look).out == f"2\n{step}\n"
        if not was_cut:
            break
    assert step > 1 and not was_cut


@pytest.mark.parametrize(
    "options, said",
    [
        (("--on", "other"), "no [machine.other]"),
        ((*ON, "--mode", "trusted"), "--on needs the sandbox"),
        ((*ON, "--read", "/usr"), "--read works only on this machine"),
    ],
)
def test_what_cannot_travel_is_refused(
    world: World, big: Machine, options: tuple[str, ...], said: str
) -> None:
    assert said in world.inside("true", *options, status=125).err
    assert big.wire.connections == 0 and world.sessions() == []


def test_a_machine_that_cannot_be_used_says_why(world: World, big: Machine) -> None:
    def problem(section: str) -> str:
        world.config(section)
        assert world.inside("true", *ON, status=125) and world.sessions() == []
        return world.weir("machines", status=1).err

    assert "Could not resolve" in problem("[machine.big]\nssh = nowhere.example\n")
    assert "needs a key" in problem("[machine.big]\nssh = -o PubkeyAuthentication=no big.example\n")
    assert "check its host key" in problem("[machine.big]\nssh = -o UserKnownHostsFile=none big.example\n")
    said = problem(big.section("weir = missing"))
    assert "missing" in said and "install" in said and "Welcome" not in said
    world.config(big.section())
    assert "ready" in world.weir("machines").out
    for key in big.state.glob("*key*"):
        key.unlink()
    wait_until(lambda: world.weir("machines", status=None).status == 1, "the open connection to notice")
    said = problem(big.section())
    assert "not the one that it had before" in said
    (world.state / "machines/big.pem").unlink()
    assert str(world.state / "machines/big.pem") in said and world.weir("machines")
