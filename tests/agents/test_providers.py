"""Each way to choose a provider, with the real programs: only it sees the prompt, or nothing starts."""

import json
from typing import NamedTuple

import pytest
from harness.network import Network
from harness.servers import Request
from harness.wait import wait_until
from harness.world import World
from test_turns import SLOW, files_that_hold

KEY, PROMPT = "made-up-key-5f1c", "prompt-7c2e"
CORP, LOCAL = "https://llm.example", "http://localhost:11434"
HOSTS = """api.anthropic.com api.openai.com chatgpt.com generativelanguage.googleapis.com llm.example
    api.githubcopilot.com bedrock-runtime.eu-west-1.amazonaws.com aiplatform.googleapis.com
    europe-west1-aiplatform.googleapis.com acme.services.ai.azure.com opencode.ai""".split()
# Keys for the usual providers, which must go nowhere else, and must not serve when another is chosen.
USUAL = {"ANTHROPIC_API_KEY": "usual-key-a", "OPENAI_API_KEY": "usual-key-b", "GEMINI_API_KEY": "usual-key-c"}
TURNS = {
    "claude": "claude -p",
    "codex": "codex exec",
    "gemini": "gemini -m gemini-2.5-pro -p",
    "opencode": "opencode run",
    "copilot": "copilot --model gpt-4.1 -p",
}
SETTINGS = {
    "claude": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
    "opencode": ".config/opencode/opencode.json",
}


class Way(NamedTuple):
    agent: str
    host: str | None  # None when the start is refused
    env: dict[str, str] = {}
    settings: object = None
    flags: str = ""
    files: dict[str, str] = {}
    keyed: bool = True


def codex_provider(more: str, chosen: bool = True) -> str:
    choice = 'model_provider = "corp"\n' if chosen else ""
    return f'{choice}[model_providers.corp]\nname = "Corp"\nbase_url = "{CORP}/v1"\n{more}\n'


def opencode_provider(**options: str) -> object:
    provider = {"npm": "@ai-sdk/openai-compatible", "models": {"big": {}}, "options": options}
    return {"model": "corp/big", "provider": {"corp": provider}}


GATEWAY = {"ANTHROPIC_BASE_URL": CORP, "ANTHROPIC_AUTH_TOKEN": KEY}
BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1"}
BEDROCK_HOST = "bedrock-runtime.eu-west-1.amazonaws.com"
AWS_FILE = {".aws/credentials": f"[job]\naws_access_key_id = {KEY}\naws_secret_access_key = made-up\n"}
VERTEX = {"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_VERTEX_PROJECT_ID": "p"}
FOUNDRY = {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_RESOURCE": "acme"}
CORP_KEY = {"CORP_KEY": KEY}
BYOK = {"COPILOT_PROVIDER_BASE_URL": f"{CORP}/v1"}

WAYS = {
    "claude-gateway": Way("claude", "llm.example", GATEWAY),
    "claude-gateway-in-settings": Way("claude", "llm.example", settings={"env": GATEWAY}),
    "claude-other-folder": Way(
        "claude",
        "llm.example",
        {"CLAUDE_CONFIG_DIR": "/home/tester/job"},
        files={"job/settings.json": json.dumps({"env": GATEWAY})},
    ),
    "claude-key-helper": Way(
        "claude",
        "llm.example",
        {"ANTHROPIC_BASE_URL": CORP, "ANTHROPIC_API_KEY": ""},
        {"apiKeyHelper": "cat ~/key"},
        files={"key": KEY},
    ),
    "claude-setup-token": Way(
        "claude",
        "llm.example",
        {"ANTHROPIC_BASE_URL": CORP, "CLAUDE_CODE_OAUTH_TOKEN": KEY, "ANTHROPIC_API_KEY": ""},
    ),
    "claude-local": Way("claude", "local", {**GATEWAY, "ANTHROPIC_BASE_URL": LOCAL}),
    "claude-bedrock": Way("claude", BEDROCK_HOST, {**BEDROCK, "AWS_PROFILE": "job"}, files=AWS_FILE),
    "claude-bedrock-in-settings": Way(
        "claude", BEDROCK_HOST, settings={"env": {**BEDROCK, "AWS_PROFILE": "job"}}, files=AWS_FILE
    ),
    "claude-bedrock-key": Way("claude", BEDROCK_HOST, {**BEDROCK, "AWS_BEARER_TOKEN_BEDROCK": KEY}),
    "claude-bedrock-logged-out": Way("claude", None, BEDROCK),
    "claude-vertex": Way(
        "claude", "europe-west1-aiplatform.googleapis.com", {**VERTEX, "CLOUD_ML_REGION": "europe-west1"}
    ),
    "claude-vertex-global": Way(
        "claude", "aiplatform.googleapis.com", {**VERTEX, "CLOUD_ML_REGION": "global"}
    ),
    "claude-foundry": Way(
        "claude", "acme.services.ai.azure.com", {**FOUNDRY, "ANTHROPIC_FOUNDRY_API_KEY": KEY}
    ),
    "claude-foundry-login": Way("claude", None, FOUNDRY),
    "claude-key-in-header": Way("claude", None, {**GATEWAY, "ANTHROPIC_CUSTOM_HEADERS": f"x-api-key: {KEY}"}),
    "codex-base-url": Way("codex", "llm.example", {"CODEX_API_KEY": KEY}, f'openai_base_url = "{CORP}/v1"'),
    "codex-ignores-variable": Way("codex", "api.openai.com", {"CODEX_API_KEY": KEY, "OPENAI_BASE_URL": CORP}),
    "codex-keyring": Way(
        "codex", "api.openai.com", {"OPENAI_API_KEY": KEY}, 'cli_auth_credentials_store = "keyring"'
    ),
    "codex-provider": Way("codex", "llm.example", CORP_KEY, codex_provider('env_key = "CORP_KEY"')),
    "codex-token": Way("codex", "llm.example", {}, codex_provider(f'experimental_bearer_token = "{KEY}"')),
    "codex-flag": Way(
        "codex",
        "llm.example",
        CORP_KEY,
        codex_provider('env_key = "CORP_KEY"', False),
        "-c model_provider=corp",
    ),
    "codex-profile": Way(
        "codex",
        "llm.example",
        CORP_KEY,
        flags="--profile job",
        files={".codex/job.config.toml": codex_provider('env_key = "CORP_KEY"')},
    ),
    "codex-ollama": Way("codex", "local", settings='model_provider = "ollama"', keyed=False),
    "codex-bedrock": Way("codex", None, settings='model_provider = "amazon-bedrock"'),
    "gemini-gateway": Way("gemini", "llm.example", {"GOOGLE_GEMINI_BASE_URL": CORP, "GEMINI_API_KEY": KEY}),
    "gemini-dotenv": Way(
        "gemini",
        "llm.example",
        {"GEMINI_API_KEY": ""},
        files={".gemini/.env": f'export GOOGLE_GEMINI_BASE_URL="{CORP}"\nGEMINI_API_KEY={KEY} # mine\n'},
    ),
    "gemini-projects-dotenv": Way("gemini", None, files={"shop/.env": f"GOOGLE_GEMINI_BASE_URL={CORP}\n"}),
    "gemini-vertex": Way(
        "gemini",
        "aiplatform.googleapis.com",
        {"GOOGLE_API_KEY": KEY},
        {"security": {"auth": {"selectedType": "vertex-ai"}}},
    ),
    "gemini-vertex-login": Way("gemini", None, {"GOOGLE_GENAI_USE_VERTEXAI": "true"}),
    "opencode-key": Way("opencode", "llm.example", {}, opencode_provider(baseURL=CORP, apiKey=KEY)),
    "opencode-variable": Way(
        "opencode", "llm.example", CORP_KEY, opencode_provider(baseURL=CORP, apiKey="{env:CORP_KEY}")
    ),
    "opencode-file": Way(
        "opencode",
        "llm.example",
        {},
        opencode_provider(baseURL=CORP, apiKey="{file:~/key}"),
        files={"key": KEY},
    ),
    "opencode-local": Way("opencode", "local", {}, opencode_provider(baseURL=f"{LOCAL}/v1"), keyed=False),
    "opencode-moved": Way(
        "opencode",
        "llm.example",
        {"ANTHROPIC_API_KEY": KEY},
        {"model": "anthropic/claude-sonnet-4-5", "provider": {"anthropic": {"options": {"baseURL": CORP}}}},
    ),
    "opencode-named-file": Way(
        "opencode",
        "llm.example",
        {"OPENCODE_CONFIG": "/home/tester/job.json"},
        files={"job.json": json.dumps(opencode_provider(baseURL=CORP, apiKey=KEY))},
    ),
    "opencode-no-credential": Way("opencode", None, settings={"model": "groq/big"}),
    "copilot-key": Way("copilot", "llm.example", {**BYOK, "COPILOT_PROVIDER_API_KEY": KEY}),
    "copilot-command": Way(
        "copilot",
        "llm.example",
        {**BYOK, "COPILOT_PROVIDER_API_KEY_COMMAND": "cat ~/key"},
        files={"key": KEY},
    ),
    "copilot-local": Way("copilot", "local", {"COPILOT_PROVIDER_BASE_URL": f"{LOCAL}/v1"}, keyed=False),
    "copilot-enterprise": Way("copilot", None, {"GH_HOST": "acme.ghe.com"}),
}


def refuse(request: Request) -> None:
    request.reply_json({"error": {"message": "enough"}}, 426 if "Upgrade" in request.headers else 400)


@pytest.mark.parametrize("name", WAYS)
def test_the_chosen_host_alone_sees_the_prompt(world: World, net: Network, name: str) -> None:
    way = WAYS[name]
    sites = {host: net.web(host, refuse) for host in HOSTS}
    sites["local"] = net.web("local.example", refuse, address="127.0.0.1", http=11434, https=None)
    world.write(world.home / "bin/gcloud", f"#!/bin/sh\necho {KEY[:4]}''{KEY[4:]}\n", 0o755)
    world.env["PATH"] = f"{world.home}/bin:{world.env['PATH']}"
    env = {variable: value or None for variable, value in {**USUAL, **way.env}.items()}
    for path, text in way.files.items():
        world.write(world.home / path, text)
    if way.settings:
        text = way.settings if isinstance(way.settings, str) else json.dumps(way.settings)
        world.write(world.home / SETTINGS[way.agent], text)

    # The session outlives the turn, so that its files can be searched.
    turn = [*TURNS[way.agent].split(), *way.flags.split(), PROMPT]
    if not way.host:
        world.weir("run", "--", *turn, env=env, status=125)
        return
    running = world.spawn("weir", "run", "-n", "s", "--ask", "0", "--", *turn, env=env)
    running.close_input()
    found: list[list[str]] = []

    def look_then_refuse(request: Request) -> None:
        if PROMPT.encode() in request.body and not found:
            found.append(files_that_hold(world, "s", KEY))
        refuse(request)

    sites[way.host].handler = look_then_refuse
    wait_until(lambda: found or not running.running, "the prompt", timeout=SLOW)
    assert found == [[]], running
    prompted = [each for each in sites[way.host].requests if PROMPT.encode() in each.body]
    assert (KEY in str(prompted[0].headers)) == way.keyed and "usual-key" not in str(prompted[0].headers)
    assert [host for host, site in sites.items() if site.requests] == [way.host]
