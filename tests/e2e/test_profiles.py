"""Profiles, with shell scripts for agents. tests/agents has the real ones."""

import json
from pathlib import Path

import pytest
from harness.network import Network
from harness.world import World


def install(world: World, name: str, script: str) -> None:
    world.write(world.home / ".local/bin" / name, f"#!/bin/sh -e\n{script}\n", 0o755)
    world.env["PATH"] += f":{world.home}/.local/bin"


def files_below(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_profile_is_chosen_by_name_and_keeps_the_key_outside(world: World, net: Network) -> None:
    api, telemetry = net.web("api.anthropic.com"), net.web("statsig.anthropic.com")
    install(
        world,
        "claude",
        """echo "key=$ANTHROPIC_API_KEY"
        curl -s https://statsig.anthropic.com/ || echo refused
        curl -sS -H "x-api-key: $ANTHROPIC_API_KEY" -d {} https://api.anthropic.com/v1/messages""",
    )
    world.env["ANTHROPIC_API_KEY"] = "made-up-key"

    result = world.weir("run", "claude")
    assert result.out.endswith("-placeholder-not-a-secret\nrefused\nhello from api.anthropic.com\n")
    assert result.err == "" and telemetry.connections == 0
    assert [request.headers["x-api-key"] for request in api.requests] == ["made-up-key"]

    without = world.weir("run", "--agent", "none", "--ask", "0", "claude", status=None)
    assert without.out.startswith("key=\n") and len(api.requests) == 1


def test_a_key_for_another_server_goes_only_there(world: World, net: Network) -> None:
    usual, company = net.web("api.anthropic.com"), net.web("llm.example")
    world.env.update(ANTHROPIC_API_KEY="made-up-key", ANTHROPIC_BASE_URL="https://llm.example/claude")
    script = 'curl -s -H "x-api-key: $ANTHROPIC_API_KEY" https://api.anthropic.com $ANTHROPIC_BASE_URL/v1'
    world.inside(script, "--agent", "claude", "--ask", "0")
    assert [(each.path, each.headers["x-api-key"]) for each in company.requests] == [
        ("/claude/v1", "made-up-key")
    ]
    assert usual.connections == 0

    world.env["ANTHROPIC_BASE_URL"] = "https://me:made-up@llm.example"
    assert "not a plain http:// or https:// URL" in world.inside("true", "--agent", "claude", status=125).err


def test_the_users_variables_outrank_a_profiles_but_not_a_placeholder(world: World) -> None:
    world.config("[session]\nenv = AIDER_READ=notes.md, OPENAI_API_KEY, JAVA_TOOL_OPTIONS=-Xmx1g\n")
    world.env["OPENAI_API_KEY"] = "made-up-key"
    result = world.inside("echo $AIDER_READ $OPENAI_API_KEY $JAVA_TOOL_OPTIONS", "--agent", "aider")
    read, key, *_, memory = result.out.split()
    assert (read, memory) == ("notes.md", "-Xmx1g") and "placeholder" in key


def test_with_no_credential_the_api_stays_closed_and_weir_says_what_to_do(world: World, net: Network) -> None:
    api = net.web("api.anthropic.com")
    result = world.inside("curl -s https://api.anthropic.com", "--agent", "claude", "--ask", "0", status=None)
    assert "`weir login claude`, or set ANTHROPIC_API_KEY" in result.err
    assert api.connections == 0


def test_settings_come_in_as_copies_without_credentials(world: World) -> None:
    own = world.home / ".claude"
    world.write(own / "settings.json", '{"model": "big", "env": {"FORGE_TOKEN": "made-up-token"}}')
    world.write(own / ".credentials.json", "made-up-login")
    world.write(own / "projects/other/chat.jsonl", "made-up-chat")
    world.write(own / "hooks/greet", "#!/bin/sh\necho hook ran\n", 0o755)
    (own / "CLAUDE.md").symlink_to(world.write(world.home / "dotfiles/rules.md", "Be brief.\n"))
    before = files_below(own)

    result = world.inside(
        """
        cd ~/.claude; jq -c . settings.json; hooks/greet; cat CLAUDE.md
        if grep -r made-up ~; then exit 1; fi
        echo changed | tee settings.json CLAUDE.md hooks/greet
        """,
        *("--agent", "claude"),
    )
    settings, hook, instructions = result.out.split("\n", 2)
    assert json.loads(settings) == {"model": "big", "env": {"FORGE_TOKEN": ""}}
    assert hook == "hook ran"
    assert instructions.startswith("Be brief.\n") and "/run/weir/refusals" in instructions
    assert files_below(own) == before


def test_a_profiles_settings_go_on_top_of_the_users(world: World) -> None:
    world.write(world.home / ".gemini/settings.json", '{"general": {"vim": 0.5, "enableAutoUpdate": true}}')
    general = world.inside("cat ~/.gemini/settings.json", "--agent", "gemini").json()["general"]
    assert (general["vim"], general["enableAutoUpdate"]) == (0.5, False)


def test_a_link_in_the_home_does_not_lead_copies_outside(world: World) -> None:
    world.write(world.home / ".claude/commands/review.md", "Review it.\n")
    outside = world.home / "outside"
    outside.mkdir()
    plant = f"rm -r ~/.claude/commands; ln -s {outside} ~/.claude/commands; touch work"
    world.inside(plant, "--agent", "claude", "--name", "s")
    assert "was not put in the session's home" in world.weir("resume", "s", "--", "true").err
    assert list(outside.iterdir()) == []


def test_each_session_has_and_resumes_its_own_conversations(world: World) -> None:
    install(
        world,
        "claude",
        """echo "$*:" $(ls ~/.claude/projects | grep -v ^-)
        touch ~/.claude/projects/$WEIR_SESSION
        echo "{\\"sessionId\\":\\"chat-$WEIR_SESSION\\"}" >>~/.claude/history.jsonl""",
    )
    other = world.new_project(world.home / "other")
    assert world.weir("run", "-n", "a", "claude", "--model", "big", "go").out == "--model big go:\n"
    assert world.weir("run", "-n", "b", "claude").out == ":\n"
    assert world.weir("run", "-n", "c", "claude", cwd=other).out == ":\n"
    assert world.weir("resume", "a").out == "--resume chat-a --model big: a\n"


def test_a_profiles_requests_do_not_narrow_what_the_user_allows(world: World, net: Network) -> None:
    net.web("registry.npmjs.org")
    publish, options = "curl -sf -X PUT https://registry.npmjs.org/a", ("--agent", "opencode", "--ask", "0")
    world.inside(publish, *options, status=22)
    world.inside(publish, *options, "--allow", "registry.npmjs.org")


def test_users_add_profiles(world: World, net: Network) -> None:
    net.web("bot.example")
    folder = world.home / ".config/weir/agents"
    world.write(folder / "bot.ini", "[agent]\nenv = BOT_HOME=${home}/.bot\n[hosts]\nbot.example = allow\n")
    world.write(folder / "bot/home/.bot/trusted.json", "[${project}]\n")
    install(world, "bot", "cat $BOT_HOME/trusted.json; curl -sS https://bot.example")
    assert world.weir("run", "bot").out == f'["{world.project}"]\nhello from bot.example\n'


@pytest.mark.parametrize(
    "text, message",
    [
        (
            "[agent]\nsetings = ~/.bot",
            "bot.ini:2: unknown key 'agent.setings'; did you mean 'agent.settings'",
        ),
        ("[agent]\nsettings = ~/../other", "bot.ini:2: '~/../other' is not a plain path below the home"),
        ("[agent]\nconversations = ~/.bot\n[login]\nfile = ~/.bot/auth", "may not lie in the conversations"),
        ("[agent]\ngates = anthropik", "did you mean 'anthropic'"),
        (None, "choose one of aider, claude, codex, copilot, gemini, opencode"),
    ],
)
def test_a_bad_profile_stops_the_start(world: World, text: str | None, message: str) -> None:
    if text:
        world.write(world.home / ".config/weir/agents/bot.ini", text)
    assert message in world.inside("true", "--agent", "bot", status=125).err


@pytest.mark.parametrize(
    "agent, variable, url",
    [
        ("aider", "OPENROUTER_API_KEY", "openrouter.ai/api/v1/chat/completions"),
        ("codex", "CODEX_API_KEY", "api.openai.com/v1/responses"),
        ("copilot", "COPILOT_GITHUB_TOKEN", "api.individual.githubcopilot.com/chat/completions"),
        ("gemini", "GEMINI_API_KEY", "generativelanguage.googleapis.com/v1beta/models"),
        ("opencode", "OPENAI_API_KEY", "api.openai.com/v1/responses"),
    ],
)
def test_each_profile_reaches_its_api(
    world: World, net: Network, agent: str, variable: str, url: str
) -> None:
    api = net.web(url.partition("/")[0])
    script = f'curl -sSf -d {{}} -H "Authorization: Bearer ${variable}" https://{url}'
    world.inside(script, "--agent", agent, "--ask", "0", env={variable: "made-up-key"})
    assert [request.headers["Authorization"] for request in api.requests] == ["Bearer made-up-key"]
