"""The real agents' turns, as `weir wait` and `weir send` see them."""

import base64
import zlib

import mocks
import pytest
from dashboard import start_desktop
from harness.network import Network
from harness.wait import wait_until
from harness.world import World
from test_turns import AGENTS, KEY, SLOW

# It asks before each command.
ASKING = {
    "claude": "claude --permission-mode default",
    "codex": "codex --sandbox read-only --ask-for-approval on-request",
    "gemini": "gemini",
    "copilot": "copilot",
    "opencode": """OPENCODE_PERMISSION='{"bash":"ask"}' opencode""",
}
SILENT_BUILD = "sleep 7; echo hello > greeting.txt"


def wait(world: World, *flags: str) -> str:
    result = world.weir("wait", "s", "--timeout", "100", *flags, timeout=SLOW, status=None)
    assert result.status == 0, world.weir("screen", "s").out
    return result.out.split()[1]


@pytest.mark.parametrize("name", ASKING)
def test_a_turn_is_blocked_working_and_done_and_a_follow_up_makes_another(
    world: World, net: Network, name: str
) -> None:
    api = AGENTS[name].mock(net, SILENT_BUILD)
    world.env[AGENTS[name].variable] = KEY
    world.weir("new", "-n", "s", "--command", ASKING[name], "--", "-write the greeting")
    assert wait(world) == "blocked", world.weir("screen", "s").out
    assert any(b"-write the greeting" in request.body for request in api.requests)

    terminal = world.terminal("weir", size=(80, 24))
    terminal.wait_for("the agent says")
    terminal.press(".")
    terminal.wait_gone("the agent says")
    terminal.wait_for("sleep 7")
    assert "blocked" in world.weir("send", "s", "yes", status=1).err
    assert wait(world) == "blocked"
    terminal.press("Enter")
    assert wait(world, "--until", "working") == "working"
    assert wait(world) == "done" and "+hello" in world.weir("diff", "s").out, terminal.screen()

    world.weir("send", "s", "and then\nthe farewell")
    assert wait(world) == "done", terminal.screen()
    assert any(b"the farewell" in request.body for request in api.requests), terminal.screen()

    world.weir("stop", "s")
    world.weir("resume", "-d", "s")
    wait_until(lambda: "the farewell" in world.weir("screen", "s", "--history").out, "the conversation", SLOW)


def picture() -> bytes:
    def chunk(content: bytes) -> bytes:
        return (len(content) - 4).to_bytes(4, "big") + content + zlib.crc32(content).to_bytes(4, "big")

    header = b"IHDR" + (16).to_bytes(4, "big") * 2 + bytes([8, 0, 0, 0, 0])
    parts = (header, b"IDAT" + zlib.compress(bytes(17 * 16)), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts))


# Gemini CLI reads no image from outside its project.
@pytest.mark.parametrize("name", [name for name in AGENTS if name != "gemini"])
def test_a_pasted_image_reaches_the_model(world: World, net: Network, name: str) -> None:
    api = AGENTS[name].mock(net, "")
    world.env[AGENTS[name].variable] = KEY
    start_desktop(world, picture())
    world.weir("new", "-n", "s", "--agent", name, "hello")
    assert wait(world) == "done"
    terminal = world.terminal("weir", "attach", "s")
    terminal.wait_for(mocks.ANSWER)
    terminal.press("C-]", "v")
    terminal.wait_for("copied in as")
    world.weir("send", "s", "what is this")
    assert wait(world) == "done", terminal.screen()
    start = base64.b64encode(picture()[:6]).decode()
    wait_until(lambda: any(start.encode() in request.body for request in api.requests), terminal.screen)


def test_claude_goes_on_after_ctrl_z(world: World, net: Network) -> None:
    AGENTS["claude"].mock(net, "")
    world.env[AGENTS["claude"].variable] = KEY
    terminal = world.terminal("weir", "run", "--", "claude")
    terminal.wait_for(AGENTS["claude"].greeting, timeout=SLOW)
    terminal.press("C-z")
    terminal.type("still there")
    terminal.press_until("Enter", mocks.ANSWER)
