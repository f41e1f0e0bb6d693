"""The real agents complete a turn on another machine, with a lent key."""

import shlex

import mocks
import pytest
from harness.machines import Machine
from harness.network import Network
from harness.world import World
from test_turns import AGENTS, KEY, SLOW, questions


@pytest.mark.parametrize("name, gate", [("claude", "anthropic"), ("codex", "openai"), ("gemini", "gemini")])
def test_a_turn_there_lands_here(world: World, net: Network, big: Machine, name: str, gate: str) -> None:
    agent = AGENTS[name]
    api = agent.mock(net, mocks.COMMAND)
    world.env[agent.variable] = KEY
    world.config(big.section(f"gates = {gate}"))
    result = world.weir("run", "--on", "big", "-n", "s", "--", *shlex.split(agent.one_turn), timeout=SLOW)

    assert mocks.ANSWER in result.out and questions(world, "s") == set()
    turns = [request for request in api.requests if request.method == "POST"]
    assert {request.headers[agent.header].removeprefix("Bearer ") for request in turns} == {KEY}
    assert big.files_with(KEY) == []
    assert "+hello" in world.weir("diff", "s").out
    world.weir("land", "s")
    assert world.git("status", "--short")
