"""The real agents complete a turn in a microVM, under emulation."""

import shlex

import mocks
import pytest
from harness.network import Network
from harness.world import World
from microvms import RUNTIME, SETTINGS, emulate, needs_microvm
from test_turns import AGENTS, KEY, questions

SLOW = 900


@needs_microvm
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_turn_in_a_guest_lands(world: World, net: Network, name: str) -> None:
    agent = AGENTS[name]
    api = agent.mock(net, mocks.COMMAND)
    world.env[agent.variable] = KEY
    emulate(world, SETTINGS.replace("1G", "2G"))
    result = world.weir("run", *RUNTIME, "-n", "s", "--", *shlex.split(agent.one_turn), timeout=SLOW)

    assert mocks.ANSWER in result.out and questions(world, "s") == set()
    turns = [request for request in api.requests if request.method == "POST"]
    assert {request.headers[agent.header].removeprefix("Bearer ") for request in turns} == {KEY}
    assert "+hello" in world.weir("diff", "s").out
    world.weir("land", "s")
    assert world.git("status", "--short")
