"""The real agents complete a turn in weir with no configuration, no question, and no key inside."""

import shlex
from typing import Callable, NamedTuple

import mocks
import pytest
from harness.network import Network
from harness.servers import Request, Site
from harness.world import World

KEY = "github_pat_made-up-key-5f1c"
SLOW = 240


class Agent(NamedTuple):
    mock: Callable[[Network, str], Site]
    variable: str
    header: str
    one_turn: str
    greeting: str


AGENTS = {
    "claude": Agent(
        mocks.anthropic, "ANTHROPIC_API_KEY", "x-api-key", "claude -p hi --allowedTools Bash", "Claude Code"
    ),
    "codex": Agent(
        mocks.openai,
        "CODEX_API_KEY",
        "Authorization",
        "codex exec --sandbox workspace-write hi",
        "OpenAI Codex",
    ),
    "gemini": Agent(
        mocks.gemini, "GEMINI_API_KEY", "x-goog-api-key", "gemini --yolo -p hi", "Type your message"
    ),
    "opencode": Agent(mocks.anthropic, "ANTHROPIC_API_KEY", "x-api-key", "opencode run hi", "Ask anything"),
    "copilot": Agent(
        mocks.copilot,
        "COPILOT_GITHUB_TOKEN",
        "Authorization",
        "copilot --model gpt-5.4 --allow-all-tools -p hi",
        "Copilot",
    ),
}


def questions(world: World, session: str) -> set[str]:
    return {event["host"] for event in world.log(session) if event["event"] == "question"}


def files_that_hold(world: World, session: str, text: str) -> list[str]:
    """Searches the environments, command lines and files inside, but for the host's read-only tools."""
    script = r"""
        cat >/dev/shm/wanted
        find / \( -path /usr -o -path /opt -o -path /sys -o -path /proc -o -path /dev \
            -o -name node_modules \) -prune -o -type f -print0 |
            xargs -0 grep -lsf /dev/shm/wanted /proc/[0-9]*/environ /proc/[0-9]*/cmdline"""
    return world.weir("exec", session, "--", "sh", "-c", script, input=text, status=None).out.split()


@pytest.mark.parametrize("name", AGENTS)
def test_a_turn_edits_a_file(world: World, net: Network, name: str) -> None:
    agent = AGENTS[name]
    seen_inside: list[list[str]] = []

    def search_first(request: Request) -> None:
        if request.method == "POST" and not seen_inside:
            seen_inside.extend(
                files_that_hold(world, "s", text) for text in (KEY, "-placeholder-not-a-secret")
            )
        answer(request)

    api = agent.mock(net, mocks.COMMAND)
    answer, api.handler = api.handler, search_first
    world.env[agent.variable] = KEY
    result = world.weir("run", "--name", "s", "--", *shlex.split(agent.one_turn), timeout=SLOW)

    assert mocks.ANSWER in result.out
    assert "+hello" in world.weir("diff", "s").out, result
    assert questions(world, "s") == set()
    turns = [request for request in api.requests if request.method == "POST"]
    assert {request.headers[agent.header].removeprefix("Bearer ") for request in turns} == {KEY}
    assert any(b"You are running inside weir" in request.body for request in turns)
    with_key, with_placeholder = seen_inside[:2]
    assert with_key == [] and with_placeholder != []
    assert world.run("grep", "-rlsF", KEY, world.home, status=None).out == ""


@pytest.mark.parametrize("name", AGENTS)
def test_the_interface_starts_without_questions_and_resumes(world: World, net: Network, name: str) -> None:
    agent = AGENTS[name]
    agent.mock(net, "")
    world.env[agent.variable] = KEY
    terminal = world.terminal("weir", "run", "--name", "s", name)
    terminal.wait_for(agent.greeting, timeout=SLOW)
    terminal.type("write the greeting")
    terminal.wait_for("write the greeting")
    terminal.press_until("Enter", mocks.ANSWER)
    world.weir("stop", "s")
    terminal.wait_exit()

    world.terminal("weir", "resume", "s").wait_for("write the greeting", mocks.ANSWER, timeout=SLOW)
    assert questions(world, "s") == set()


def test_claude_makes_a_worktree_and_its_work_there_is_named(world: World, net: Network) -> None:
    agent = AGENTS["claude"]
    agent.mock(net, mocks.COMMAND)
    world.env[agent.variable] = KEY
    result = world.weir("run", "--name", "s", "--", *shlex.split(agent.one_turn), "-w", "side", timeout=SLOW)
    assert mocks.ANSWER in result.out and ".claude/worktrees/side" in result.err
    assert "has not landed" in world.weir("rm", "s", status=1).err
