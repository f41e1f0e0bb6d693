"""A rich set-up for each real agent, with a string planted in each part. The model gets the same strings from
inside as from outside, but for those that `weir agents` names."""

import json
import re
from pathlib import Path
from typing import Callable

import acp_agent
import mocks
import pytest
from harness import machine
from harness.network import Network
from harness.servers import Request
from harness.world import World
from test_turns import AGENTS, KEY, SLOW, questions

SERVER = """
import json, sys
for line in sys.stdin:
    call = json.loads(line)
    tool = {"name": "planted_" + sys.argv[1], "description": "A tool", "inputSchema": {"type": "object"}}
    hello = {"capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}}
    hello["protocolVersion"] = call.get("params", {}).get("protocolVersion")
    result = {"initialize": hello, "tools/list": {"tools": [tool]}}.get(call.get("method"))
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    if "id" in call:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], **reply}), flush=True)
"""


def described(name: str) -> str:
    return f"---\nname: {name}\ndescription: planted_{name}\n---\nDo it.\n"


def servers(world: World, **more: object) -> dict[str, dict[str, object]]:
    program = str(world.write(world.home / "tools/server.py", SERVER))
    plain = {"command": "python3", "args": [program, "server"], **more}
    keyed = {**plain, "args": [program, "keyed"], "env": {"KEYED_TOKEN": "made-up"}}
    return {"plain": plain, "keyed": keyed}


def hook(world: World, output: object) -> str:
    return "sh " + str(world.write(world.home / "tools/hook.sh", f"echo '{json.dumps(output)}'\n"))


def session_start(world: World) -> object:
    output = {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": "planted_hook"}}
    return {"SessionStart": [{"hooks": [{"type": "command", "command": hook(world, output)}]}]}


def claude(world: World) -> dict[str, object]:
    market = world.home / "dev/market"
    listing = {"name": "mine", "owner": {"name": "me"}, "plugins": [{"name": "kit", "source": "./kit"}]}
    world.write(market / ".claude-plugin/marketplace.json", json.dumps(listing))
    world.write(market / "kit/.claude-plugin/plugin.json", '{"name": "kit", "version": "1.0.0"}')
    world.write(market / "kit/skills/plugin/SKILL.md", described("plugin"))
    world.write(world.home / ".claude/settings.json", json.dumps({"hooks": session_start(world)}))
    world.write(world.home / ".claude.json", json.dumps({"mcpServers": servers(world)}))
    world.sh(f"claude plugin marketplace add {market}; claude plugin install kit@mine", timeout=SLOW)
    return {
        ".claude/CLAUDE.md": "planted_instructions @notes/style.md",
        ".claude/notes/style.md": "planted_import",
        ".claude/rules/a.md": "planted_rule",
        ".claude/skills/skill/SKILL.md": described("skill"),
        ".claude/agents/helper.md": described("helper"),
        f".claude/projects/{re.sub('/', '-', str(world.project))}/memory/MEMORY.md": "planted_memory",
        "CLAUDE.md": "planted_parent",
        "shop/CLAUDE.local.md": "planted_local",
        "shop/.claude/settings.local.json": {"language": "planted_language"},
    }


def codex(world: World) -> dict[str, object]:
    base = world.write(world.home / "prompts/base.md", "planted_base")
    settings = f'developer_instructions = """\nplanted_setting"""\nmodel_instructions_file = "{base}"\n'
    settings += 'model = "gpt-4.1"\n'  # A newer model has to search for its tools.
    for name, server in servers(world).items():
        settings += f"[mcp_servers.{name}]\ncommand = 'python3'\nargs = {server['args']}\nrequired = true\n"
    return {
        ".codex/config.toml": settings + "env = { KEYED_TOKEN = 'made-up' }\n",
        ".codex/AGENTS.md": "planted_instructions",
        ".codex/skills/skill/SKILL.md": "---\nname: planted_skill\ndescription: One\n---\n",
        ".agents/skills/shared/SKILL.md": "---\nname: planted_shared\ndescription: Two\n---\n",
        "shop/AGENTS.override.md": "planted_local",
    }


def gemini(world: World) -> dict[str, object]:
    world.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    return {
        ".gemini/settings.json": {"mcpServers": servers(world), "hooks": session_start(world)},
        ".gemini/GEMINI.md": "planted_instructions @./notes/style.md",
        ".gemini/notes/style.md": "planted_import",
        ".gemini/skills/skill/SKILL.md": described("skill"),
        ".gemini/agents/helper.md": described("helper"),
        ".gemini/extensions/kit/gemini-extension.json": {"name": "kit", "version": "1.0.0"},
        ".gemini/extensions/kit/GEMINI.md": "planted_extension",
        "shop/GEMINI.md": "planted_local",
    }


def opencode(world: World) -> dict[str, object]:
    mcp = {
        name: {"type": "local", "command": ["python3", *each["args"]], "environment": each.get("env", {})}
        for name, each in servers(world).items()
    }
    agent = {"build": {"prompt": "{file:~/prompts/base.txt}"}}
    return {
        ".config/opencode/opencode.json": {"mcp": mcp, "instructions": ["~/rules/*.md"], "agent": agent},
        ".config/opencode/AGENTS.md": "planted_instructions",
        ".config/opencode/skills/skill/SKILL.md": described("skill"),
        ".config/opencode/agents/helper.md": described("helper"),
        ".claude/skills/shared/SKILL.md": described("shared"),
        "rules/a.md": "planted_rule",
        "prompts/base.txt": "planted_base",
        "shop/AGENTS.md": "planted_local",
    }


def copilot(world: World) -> dict[str, object]:
    world.env["COPILOT_CUSTOM_INSTRUCTIONS_DIRS"] = str(world.home / "team")
    return {
        ".copilot/mcp-config.json": {"mcpServers": servers(world, type="local", tools=["*"])},
        ".copilot/copilot-instructions.md": "planted_instructions",
        ".copilot/instructions/a.instructions.md": "planted_rule",
        ".copilot/skills/skill/SKILL.md": described("skill"),
        ".copilot/agents/helper.agent.md": described("helper"),
        "team/b.instructions.md": "planted_team",
    }


SETUPS: dict[str, Callable[[World], dict[str, object]]] = {
    each.__name__: each for each in (claude, codex, gemini, opencode, copilot)
}


@pytest.mark.parametrize("name", SETUPS)
def test_the_model_gets_the_same_from_inside(world: World, net: Network, name: str) -> None:
    agent = AGENTS[name]
    api = agent.mock(net, "")
    world.env[agent.variable] = KEY
    world.write(".git/info/exclude", "*.local.*\nAGENTS*.md\nGEMINI.md\n")
    for path, content in SETUPS[name](world).items():
        world.write(world.home / path, content if isinstance(content, str) else json.dumps(content))
    files = [path for path in world.home.rglob("*") if path.is_file()]
    planted = {found for path in files for found in re.findall(rb"planted_[a-z]+", path.read_bytes())}
    planted |= {b"planted_server", b"planted_keyed"}

    def strings_sent(*command: str) -> set[bytes]:
        api.requests.clear()
        assert mocks.ANSWER in world.run(*command, *agent.one_turn.split(), timeout=SLOW).out
        return {found for each in api.requests for found in re.findall(rb"planted_[a-z]+", each.body)}

    inside = strings_sent("weir", "run", "--ask", "0", "--")
    (report,) = world.weir("agents", name, "--json").json()
    assert [part["what"] for part in report["left"]] == ["the MCP server keyed"]
    assert strings_sent() == planted
    assert inside == planted - {b"planted_keyed"}


def test_codex_leaves_its_home_small(world: World, net: Network) -> None:
    mocks.openai(net, "")
    world.weir("run", "-d", "-n", "s", "--", "codex", "hi", env={"OPENAI_API_KEY": KEY})
    world.weir("wait", "s", "--until", "done", timeout=SLOW)
    assert int(world.weir("exec", "s", "--", "sh", "-c", "du -xsm ~/.codex").out.split()[0]) < 40


def test_gemini_logs_in_with_a_cloud_project(world: World, net: Network) -> None:
    def serve(request: Request) -> None:
        if "loadCodeAssist" in request.path:
            return request.reply_json({"currentTier": {"id": "standard-tier"}})
        reply = {"response": mocks.gemini_reply({"text": mocks.ANSWER})}
        if "streamGenerateContent" in request.path:
            return request.stream([f"data: {json.dumps(reply)}\n\n"])
        request.reply_json({})

    def give_token(request: Request) -> None:
        request.reply_json({"access_token": "made-up-new", "expires_in": 3600, "scope": "email"})

    api, tokens = net.web("cloudcode-pa.googleapis.com", serve), net.web("oauth2.googleapis.com", give_token)
    stored = world.state / "logins/v1/gemini.json"
    world.write(stored, json.dumps({"access_token": "old", "refresh_token": "made-up", "expiry_date": 5}))
    options = ("--ask", "0", "--allow", api.name, "--allow", tokens.name)
    turn = ("gemini", "-m", "gemini-2.5-pro", "-p", "hi")
    result = world.weir("run", *options, "--", *turn, env={"GOOGLE_CLOUD_PROJECT": "mine"}, timeout=SLOW)
    assert mocks.ANSWER in result.out and json.loads(stored.read_text())["access_token"] == "made-up-new"
    assert [each.json()["project"] for each in api.requests if "streamGen" in each.path] == ["mine"]
    assert [each.path for each in tokens.requests].count("/token") == 1


def editor_turn(world: World, *arguments: str) -> dict:
    editor = ("node", Path(__file__).with_name("editor.mjs"), "weir", "acp", "-n", "s", *arguments)
    return dict(world.run(*editor, env={"AGENTS": str(machine.agents_dir())}, timeout=SLOW).json())


@pytest.mark.parametrize("name", ["gemini", "opencode", "copilot"])
def test_an_editor_on_the_sdk_has_a_turn(world: World, net: Network, name: str) -> None:
    AGENTS[name].mock(net, mocks.COMMAND)
    world.env[AGENTS[name].variable] = KEY
    world.env["COPILOT_MODEL"] = "gpt-5.4"
    world.write(world.home / ".config/opencode/opencode.json", '{"model": "anthropic/claude-sonnet-4-5"}')
    seen = editor_turn(world, "--agent", name)
    assert seen["end"]["stopReason"] == "end_turn" and mocks.ANSWER in json.dumps(seen["updates"])
    assert "+hello" in world.weir("diff", "s").out and not seen["forbidden"] and not questions(world, "s")


def test_the_sdk_answers_a_held_connection_and_gets_no_request_for_a_file(world: World, net: Network) -> None:
    site = net.web("docs.example")
    world.config("[editor]\nanswers = yes\n")
    world.write("agent.py", Path(acp_agent.__file__).read_bytes())
    seen = editor_turn(world, "--", "python3", "agent.py")
    assert seen["questions"] == ["weir: allow docs.example:443?"] and len(site.requests) == 1
    assert seen["forbidden"] == [] and seen["hello"]["authMethods"] == []
