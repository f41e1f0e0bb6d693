"""The real agents find an MCP gate by themselves."""

import json
import shlex

import mocks
import pytest
from harness.network import Network
from harness.servers import Request
from harness.wait import wait_until
from harness.world import World
from test_mcp import configure_local
from test_turns import AGENTS, KEY, SLOW


def test_claude_calls_a_listed_tool_and_an_unlisted_one_after_a_key(world: World, net: Network) -> None:
    tools = ["mcp__tracker__list_issues", "mcp__tracker__delete_issue", None]

    def answer(request: Request) -> None:
        if not request.path.startswith("/v1/messages?"):
            return request.reply_json({}, 404)
        turn = json.dumps(request.json()["messages"]).count(" done with ")
        events = mocks.anthropic_events(request.json()["model"], tools[turn], "")
        mocks.send_events(request, json.loads(json.dumps(events).replace("toolu_1", f"toolu_{turn}")))

    api = net.web("api.anthropic.com", answer)
    configure_local(world)
    world.env["ANTHROPIC_API_KEY"] = KEY
    command = ("claude", "-p", "hi", "--allowedTools", "mcp__tracker")
    run = world.spawn("weir", "run", "-n", "s", "--mcp", "tracker", "--", *command)
    run.close_input()
    assert wait_until(world.pending, timeout=SLOW)[0]["action"].startswith("tracker: delete_issue {")
    dashboard = world.terminal("weir")
    dashboard.wait_for("tracker: delete_issue")
    dashboard.press_until("o", "tracker: delete_issue", gone=True)
    assert mocks.ANSWER in run.wait(SLOW).out
    turns = sum(request.path.startswith("/v1/messages?") for request in api.requests)
    assert f"| {turns} in, {turns} out" in world.weir("receipt", "s", "--format", "markdown").out


@pytest.mark.parametrize("name", ["codex", "gemini", "opencode"])
def test_the_others_offer_its_tools_to_their_model(world: World, net: Network, name: str) -> None:
    agent = AGENTS[name]
    api = agent.mock(net, "")
    configure_local(world)
    world.env[agent.variable] = KEY
    world.weir("run", "--mcp", "tracker", "--", *shlex.split(agent.one_turn), timeout=SLOW)
    assert any(b"tracker" in request.body for request in api.requests)
