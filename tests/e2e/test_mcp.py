"""MCP gates, for programs and for servers at a URL."""

import json
from pathlib import Path
from typing import Any

import mcp_server
import pytest
from clients import events
from harness.network import Network
from harness.servers import Request
from harness.wait import wait_until
from harness.world import Session, World

LISTED = "secret = command:echo made-up-token\nallow = list_*, get_*\n"


def message(number: int, method: str, **parameters: object) -> str:
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": parameters}) + "\n"


def tool(number: int, name: str, **arguments: object) -> str:
    return message(number, "tools/call", name=name, arguments=arguments)


def talk(session: Session, *lines: str) -> dict[Any, Any]:
    """By id, each call's text or error."""
    replies = map(json.loads, session.sh("weir-mcp tracker", input="".join(lines)).out.splitlines())
    return {
        reply["id"]: reply["error"]
        if "error" in reply
        else reply["result"].get("content", [{}])[0].get("text")
        for reply in replies
    }


def configure_local(world: World, more: str = "") -> None:
    program = world.write(world.home / "tools/tracker.py", Path(mcp_server.__file__).read_bytes())
    world.config(f"[mcp.tracker]\ncommand = /usr/bin/python3 {program}\nenv = TRACKER_TOKEN\n{LISTED}{more}")


def configure_remote(world: World) -> None:
    def serve(request: Request) -> None:
        sent = request.json()
        assert request.headers["Authorization"] == "Bearer made-up-token"
        assert request.headers["Mcp-Method"] == sent["method"]
        reply = mcp_server.answer(sent)
        if sent["method"] == "initialize":
            request.reply(json.dumps(reply, indent=2), headers={"Mcp-Session-Id": "one"})
        else:
            assert request.headers["Mcp-Session-Id"] == "one"
            request.stream([": hello\r\n\r\nevent: message\r\n", f"data: {json.dumps(reply)}\r\n\r\n"])

    world.net.web("mcp.example", serve)
    world.config(f"[mcp.tracker]\nurl = https://mcp.example/mcp\n{LISTED}")


@pytest.mark.parametrize("configure", [configure_local, configure_remote])
def test_an_unlisted_tool_waits_and_holds_up_no_other(world: World, configure: Any) -> None:
    configure(world)
    client = world.start("s", "--mcp", "tracker").spawn("weir-mcp tracker")
    client.send(message(1, "initialize") + tool(2, "delete_issue", id=7) + tool(3, "list_issues"))
    client.wait_for("list_issues done")
    question = wait_until(world.pending)[0]
    assert question["action"] == 'tracker: delete_issue {"id":7}' and "delete_issue" not in client.out
    world.weir("allow", question["id"], "--for", "once")
    assert "delete_issue done" in client.wait().out
    assert [each["by"] for each in events(world, "s", "call", gate="tracker")] == ["rule", "rule", "user"]


def test_nothing_else_passes_unasked(world: World) -> None:
    configure_local(world)
    twice = '{"id": 4, "method": "tools/call", "params": {"name": "list_issues", "name": "delete_issue"}}\n'
    replies = talk(
        world.start("s", "--mcp", "tracker", "--ask", "0"),
        tool(1, "delete_issue"),
        message(2, "resources/read", uri="file:///etc/passwd"),
        f"[{tool(3, 'delete_issue').strip()}]\n",
        twice,
    )
    assert all("code" in reply for reply in replies.values()) and set(replies) == {1, 2, None}
    assert "Question" in replies[1]["message"] and len(world.pending()) == 2


def test_a_program_has_its_secret_and_no_path_into_the_project(world: World) -> None:
    configure_local(world)
    world.env["PATH"] += f":{world.project}/bin:."
    session = world.start("s", "--mcp", "tracker")
    token, length, sees_project, path = json.loads(talk(session, tool(1, "get_facts", path="README.md"))[1])
    assert (token, length, sees_project) == ("*" * 13, 13, False)
    assert path == world.env["PATH"].rsplit(":", 2)[0] and "made-up" not in session.sh("env").out


def test_with_hosts_it_runs_in_a_sandbox_of_its_own(world: World, net: Network) -> None:
    for name in ("api", "agents"):
        net.web(f"{name}.example")
    more = (
        "hosts = api.example\n[files]\nread = ~/tools\n[hosts]\nagents.example = allow\n[network]\nask = 0\n"
    )
    configure_local(world, more)
    replies = talk(
        world.start("s", "--mcp", "tracker"),
        *(
            tool(number, "get_page", url=f"https://{name}.example")
            for number, name in enumerate(["api", "agents"])
        ),
        tool(2, "get_facts", path=str(world.project / "README.md")),
    )
    assert (replies[0], replies[1]) == ("hello from api.example\n", "not reached")
    assert json.loads(replies[2])[1:3] == [13, False]
    wait_until(lambda: [row["name"] for row in world.sessions()] == ["s"])


def test_an_edit_applies_at_once_and_failures_say_why(world: World) -> None:
    assert "there is no [mcp.tracker]" in world.inside("true", "--mcp", "tracker", status=125).err
    configure_local(world)
    session = world.start("s", "--mcp", "tracker", "--ask", "0")
    assert "no MCP gate 'other'" in session.sh("weir-mcp other", status=1).err
    path = world.home / ".config/weir/config.ini"
    world.config(path.read_text().replace("list_*", "delete_*"))
    wait_until(lambda: "code" in talk(session, tool(1, "list_issues"))[1])
    world.config("[mcp.tracker]\ncommand = sh -c 'echo no database >&2; exit 3'\n")
    wait_until(lambda: "status 3: no database" in session.sh("weir-mcp tracker").err)


def test_an_answer_about_a_tool_lasts_across_a_resume(world: World) -> None:
    configure_local(world)
    session = world.start("s", "--mcp", "tracker", "--ask", "0")
    talk(session, tool(1, "delete_issue", id=7))
    assert "mcp:" not in world.weir("pending").out
    world.weir("allow", world.question("mcp")["id"])
    assert "delete_issue" in world.weir("rules").out
    session.stop()
    world.weir("resume", "s", "--detach")
    assert isinstance(talk(session, tool(1, "delete_issue", id=7))[1], str)
