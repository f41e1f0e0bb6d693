"""`weir edit`, `weir ssh-config` with the real ssh, and `weir acp`. tests/agents has the protocol's SDK."""

import json
from pathlib import Path
from typing import Any

import acp_agent
import pytest
from harness.network import Network
from harness.processes import Process
from harness.wait import wait_until
from harness.world import World


def set_up_ssh(world: World, before: str = "") -> None:
    world.write(world.home / ".ssh/config", before + world.weir("ssh-config").out, 0o600)


def test_ssh_sftp_and_a_forwarded_port_reach_a_session(world: World) -> None:
    world.start("Fix", "--env", "NOTE=it's so", script="exec python3 -m http.server -b 127.0.0.1 8123")
    set_up_ssh(world)
    said = world.run("ssh", "Fix.weir", 'echo "$WEIR_SESSION $NOTE $PWD [$SSH_AUTH_SOCK]"', cwd=world.home)
    assert (said.out, said.err) == (f"Fix it's so {world.project} []\n", "")

    world.write(world.home / "sent.txt", "by sftp\n")
    world.run("sftp", "-b", "-", "Fix.weir", input="put sent.txt\n", cwd=world.home)
    assert "+by sftp" in world.weir("diff", "Fix").out

    world.spawn("ssh", "-N", "-L", "8124:localhost:8123", "Fix.weir")
    fetch = ("curl", "-s", "http://localhost:8124/sent.txt")
    wait_until(lambda: world.run(*fetch, status=None).out == "by sftp\n", "the page")

    terminal = world.terminal("ssh", "Fix.weir")
    terminal.type("echo $((6 * 7)) $(tty)\n")
    terminal.wait_for("42 /dev/pts/")
    assert "no session" in world.run("ssh", "other.weir", "true", status=255).err


@pytest.mark.parametrize("line", ["ForwardAgent yes", "SendEnv *", "RemoteForward 80 localhost:80"])
def test_a_configuration_that_would_forward_something_is_refused(world: World, line: str) -> None:
    world.start("s")
    set_up_ssh(world, f"Host *\n{line}\n")
    assert line.split()[0].lower() in world.weir("ssh-config").err
    assert "something of the host's" in world.run("ssh", "s.weir", "true", status=255).err


def test_the_users_editor_runs_inside(world: World) -> None:
    session = world.start("s")
    world.weir("edit", "s", "--", "README.md", env={"EDITOR": "sed -i s/shop/$WEIR_MODE/"})
    assert "+# sandboxed" in world.weir("diff", "s").out
    session.stop()
    assert "weir resume s" in world.weir("edit", "s", status=1).err


def test_a_desktop_editor_needs_the_stanza_and_a_confirmation(world: World) -> None:
    """The editor is a script that goes where its URL says."""
    world.start("s")
    script = '#!/bin/sh\nurl=${2#*ssh-remote+}\ncd /\nssh "${url%%/*}" "echo $1; head /${url#*/}/README.md"\n'
    world.write(world.home / "bin/code", script, 0o755)
    world.env["PATH"] += f":{world.home}/bin"
    edit = ("edit", "s", "--editor", "code")
    assert "weir ssh-config" in world.weir(*edit, status=1).err
    set_up_ssh(world)
    world.write(".weir.ini", "[editor]\ntrusted = yes\n")
    world.weir("trust", "--yes", status=None)
    assert "could run code on this machine" in world.weir(*edit, status=1).err

    terminal = world.terminal("sh", "-c", f"weir {' '.join(edit)}; cat")
    terminal.wait_for("Open it?")
    terminal.type("y\n")
    terminal.wait_for("# shop")
    world.config("[editor]\ntrusted = yes\n")
    assert world.weir(*edit).out == "--folder-uri\n# shop\n"


def messages(editor: Process) -> list[Any]:
    return [json.loads(line) for line in editor.out.splitlines(keepends=True) if line.endswith("\n")]


def begin_turn(world: World) -> Process:
    world.write("agent.py", Path(acp_agent.__file__).read_bytes())
    editor = world.spawn("weir", "acp", "-n", "s", "--", "python3", "agent.py")
    calls = {
        "initialize": {"protocolVersion": 1, "clientCapabilities": {"terminal": True}},
        "session/new": {"cwd": str(world.project), "mcpServers": [{"name": "a", "env": ["made-up"]}]},
        "session/prompt": {"sessionId": "s", "prompt": [{"type": "text", "text": "hi"}]},
    }
    for method, params in calls.items():
        editor.send(json.dumps({"id": method, "method": method, "params": params}) + "\n")
    return editor


def end_turn(world: World, editor: Process) -> Any:
    wait_until(lambda: "end_turn" in editor.out, lambda: f"the turn's end in {editor}")
    assert "`weir land s`" in editor.wait().err
    world.weir("land", "s")
    return json.loads((world.project / "heard.json").read_text())


def test_an_agent_gets_nothing_through_its_editor(world: World, net: Network) -> None:
    net.web("docs.example")
    editor = begin_turn(world)
    wait_until(lambda: "weir allow 1" in editor.out, lambda: f"word of the question in {editor}")
    outcome = {"outcome": "selected", "optionId": "allow_once"}
    editor.send(json.dumps({"id": "weir-1", "result": {"outcome": outcome}}) + "\n")
    world.weir("deny", world.question("docs.example")["id"])
    inside = end_turn(world, editor)

    assert inside["page"] == "" and "made-up" not in json.dumps(inside) and "MCP servers stay" in editor.err
    assert inside["heard"][0]["params"]["clientCapabilities"] == {}
    assert [each["error"]["code"] for each in inside["heard"][3:]] == [-32601] * 4
    assert {each.get("method") for each in messages(editor)} == {None, "session/update"}
    updates = [each["params"]["update"] for each in messages(editor) if "method" in each]
    text = "".join(each["content"]["text"] for each in updates if "content" in each)
    assert "away.example" in text and "![" not in text and "<img" not in text
    assert [each["locations"] for each in updates if "toolCallId" in each] == [
        [{"path": f"{world.project}/README.md"}]
    ]
    assert "_meta" not in editor.out and messages(editor)[0]["result"]["authMethods"] == []


def test_the_editor_answers_once_where_the_user_allows_that(world: World, net: Network) -> None:
    net.web("docs.example")
    world.config("[editor]\nanswers = yes\n")
    editor = begin_turn(world)
    (asked,) = wait_until(lambda: [each for each in messages(editor) if "options" in each.get("params", {})])
    assert "docs.example" in asked["params"]["toolCall"]["title"]
    outcome = {"outcome": "selected", "optionId": asked["params"]["options"][0]["optionId"]}
    editor.send(json.dumps({"id": asked["id"], "result": {"outcome": outcome}}) + "\n")
    assert end_turn(world, editor)["page"] == "hello from docs.example\n"
    assert [each["scope"] for each in world.log("s") if each["event"] == "answer"] == ["once"]
