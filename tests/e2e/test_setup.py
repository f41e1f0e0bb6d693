"""What of the user's set-up comes in, with shell scripts for agents. tests/agents has the real ones."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

import pytest
from harness.network import Network
from harness.world import World
from test_profiles import install

TOKEN = "ghp_" + "a1B2c3D4e5" * 4


def report(world: World, agent: str) -> dict[str, Any]:
    (row,) = world.weir("agents", agent, "--json").json()
    return dict(row)


def left(world: World, agent: str) -> dict[str, str]:
    return {part["what"]: part["remedy"] or part["why"] for part in report(world, agent)["left"]}


@pytest.mark.parametrize("folder", [".claude", ".claude-job"])
def test_what_the_settings_refer_to_comes_in(world: World, folder: str) -> None:
    own = world.home / folder
    if folder != ".claude":
        world.env["CLAUDE_CONFIG_DIR"] = str(own)
    hooks = [{"command": f"sh {own}/scripts/a.sh"}, {"command": 'python3 "$HOME/my tools/b.py" --fast'}]
    world.write(own / "settings.json", "\ufeff" + json.dumps({"hooks": hooks}))
    world.write(own / "scripts/a.sh", ". ${0%/*}/library\n")
    world.write(own / "scripts/library", "echo from a\n")
    world.write(world.home / "my tools/b.py", "print('from b')\n")
    world.write(own / "CLAUDE.md", "See @notes/style.md.\n```\n@notes/code.md\n```\n")
    world.write(own / "notes/style.md", "@~/deeper.txt\n")
    world.write(own / "notes/code.md", "")
    world.write(world.home / "deeper.txt", "deep\n")
    world.write(world.home / "CLAUDE.md", "parent\n")
    world.write(".git/info/exclude", "CLAUDE.local.md\n.claude/\n")
    world.write("CLAUDE.local.md", "local\n")
    world.write(".claude/settings.local.json", '{"deny": ["make deploy"], "env": {"A_TOKEN": "made-up"}}')

    script = """
        sed '1s/^[^{]*//' ~/.claude/settings.json | jq -r '.hooks[].command' | sh
        cat ~/deeper.txt ../CLAUDE.md CLAUDE.local.md; ls ~/.claude/notes
        jq -c . .claude/settings.local.json"""
    result = world.inside(script, "--agent", "claude", env={"ANTHROPIC_API_KEY": "made-up-key"})
    assert result.out.splitlines() == [
        *("from a", "from b", "deep", "parent", "local", "style.md"),
        '{"deny":["make deploy"],"env":{"A_TOKEN":""}}',
    ]
    assert "without its secrets: /env/A_TOKEN" in result.err and world.sessions() == []
    assert "~/my tools/b.py" in report(world, "claude")["brought"] and left(world, "claude") == {}


def test_nothing_private_is_followed_and_each_part_is_named_once(world: World) -> None:
    skill = world.home / ".claude/skills/pdf"
    for path in (".ssh/id", "taxes/2025.md", "data/cloud.json", "elsewhere.md"):
        world.write(world.home / path, "made-up")
    world.write(skill / "SKILL.md", "Read PDFs.\n")
    (skill / "keys").symlink_to("../../../.ssh")
    (skill / "examples").symlink_to("../../../taxes")
    (skill / "stowed.md").symlink_to(
        world.write(world.home / "dots/.claude/skills/pdf/stowed.md", "stowed\n")
    )
    (skill.parent / "mine").symlink_to(world.write(world.home / "dev/mine/SKILL.md", "mine\n").parent)
    world.write(skill / "config.json.bak", "made-up")
    world.write(world.home / ".claude/CLAUDE.md", "@~/.ssh/id\n")
    world.write(world.home / ".claude/settings.json", '{"a": {"command": "upload ~/data/cloud.json"}}')
    world.write("CLAUDE.md", "@~/elsewhere.md\n")

    script = "if grep -r made-up ~; then exit 1; fi; cd ~/.claude/skills; cat pdf/stowed.md mine/SKILL.md"
    first, second = (world.inside(script, "--agent", "claude") for _ in range(2))
    assert first.out == "stowed\nmine\n"
    assert "weir agents claude" in first.err and "weir agents" not in second.err
    names = {Path(what).name for what in left(world, "claude")}
    assert names == {"keys", "examples", "config.json.bak", "id", "cloud.json", "elsewhere.md"}
    assert "[files] read = ~/data/cloud.json" in world.weir("agents", "claude").out


@pytest.mark.parametrize(
    "agent, path, text",
    [
        ("aider", ".aider.conf.yml", "model: kept\napi-key:\n  - a=LEAK1\ngroq-api-key:\n  LEAK2\n"),
        ("aider", ".aider.conf.yml", "model: kept\n# groq-api-key: LEAK\n"),
        ("codex", ".codex/config.toml", 'm = "kept"\nbearer_token = """\nLEAK"""\npassword = "$LEAKdollar"'),
        ("claude", ".claude/settings.json", '{"m": "kept", "a": ["--api-key", "LEAK1", "DB_PASS=LEAK2"]}'),
        ("claude", ".claude/settings.json", '{"kept": "https://me:LEAK1@a/", "b": "h://a?key=LEAK2"}'),
        ("claude", ".claude/hooks/push.sh", f"kept; curl -u {TOKEN[:-4]}LEAK"),
        ("claude", ".claude/commands/ask.md", "kept: made-up-LEAK-key"),
        ("opencode", ".config/opencode/opencode.jsonc", '{"m": "kept", // "apiKey": "LEAK"\n}'),
    ],
)
def test_a_secret_stays_out_however_it_is_written(world: World, agent: str, path: str, text: str) -> None:
    world.write(world.home / path, text.encode())
    inside = world.inside(f"cat ~/{path}", "--agent", agent, env={"ANTHROPIC_API_KEY": "made-up-LEAK-key"})
    assert "kept" in inside.out and "LEAK" not in inside.out + inside.err + world.weir("agents", agent).out


def test_rewritten_toml_means_the_same(world: World) -> None:
    text = r"""
        a.b."c d" = [1, 0x1f, 1_000, -2.5e3, true, [], {x = 'y\z', e = {}}, ] # a comment
        s = "\t\"\\ \u00e9 \U0001F600 ü"
        long = '''
        two ''lines''''
        [[list]]
        n = 1
        [list.inner]
        [[list]]
        [ table . 'quoted.key' ]
        """
    text += 'joined = """a \\\n   b"""\n'
    world.write(world.home / ".codex/config.toml", text.replace("\n", "\r\n").encode())
    inside = tomllib.loads(world.inside("cat ~/.codex/config.toml", "--agent", "codex").out)
    assert inside == {**tomllib.loads(text), "cli_auth_credentials_store": "file"}


def test_main_settings_that_cannot_be_read_stop_the_start(world: World) -> None:
    world.write(world.home / ".claude/settings.json", '{\n"token": made-up}')
    error = world.inside("true", "--agent", "claude", status=125).err
    assert "settings.json" in error and "line 2" in error and "made" not in error


def test_a_resume_gets_newer_denies(world: World) -> None:
    settings = world.write(world.home / ".claude/settings.json", '{"deny": []}')
    world.inside("touch work; echo '{}' >~/.claude/settings.json", "--agent", "claude", "-n", "s")
    show = ("resume", "s", "--", "sh", "-c", "cat ~/.claude/settings.json")
    assert world.weir(*show).json() == {}
    settings.write_text('{"deny": ["rm"]}')
    assert world.weir(*show).json() == {"deny": ["rm"]}


def test_a_server_that_needs_a_secret_is_offered_as_a_gate_that_works(world: World) -> None:
    program = world.write(world.home / "tracker.sh", 'read a; echo "$TRACKER_TOKEN $MODE" >~/got\n')
    secret = {"command": "sh", "args": [str(program)], "env": {"TRACKER_TOKEN": "made-up-a", "MODE": "a b"}}
    remote = {"url": "https://mcp.example/", "headers": {"Authorization": "Bearer ${WIKI_TOKEN}"}}
    own = {"mcpServers": {"Tracker": secret}, "history": ["made-up-chat"]}
    servers = {"notes": {"command": "cat"}, "wiki": remote}
    settings = {"mcpServers": servers, "oauthAccount": "made-up", "projects": {str(world.project): own}}
    world.write(world.home / ".claude.json", json.dumps(settings))

    inside = world.inside("cat ~/.claude.json", "--agent", "claude")
    assert list(inside.json()["mcpServers"]) == ["notes"] and "made-up" not in inside.out
    offers = left(world, "claude")
    assert "secret = env:WIKI_TOKEN" in offers["the MCP server wiki"]
    world.config(offers["the MCP server Tracker"].partition("\n")[2])
    hello = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}) + "\n"
    world.inside("weir-mcp tracker", "--agent", "claude", "--mcp", "tracker", input=hello)
    assert (world.home / "got").read_text() == "made-up-a a b\n"


def test_a_gates_secret_comes_in_by_no_other_door(world: World) -> None:
    world.config("[gate.forge]\nhosts = forge.example\nenv = FORGE\nsecret = env:REAL\nprefix = tok_\n")
    world.env["REAL"] = "made-up-secret"
    world.write(".git/info/exclude", ".env\n")
    for name in (".env", "odd [name]"):
        world.write(name, "KEY=made-up-secret\n")
    options = ("--gate", "forge", "--env", "REAL", "--copy", ".env")
    started = world.inside("sleep 99", "-d", "-n", "s", *options).err
    assert all(f"{name} holds a gate's secret" in started for name in ("REAL", ".env", "odd [name]"))
    world.write("later.txt", "made-up-secret")
    world.write("plain.txt", "")
    assert "later.txt holds" in world.weir("sync", "s").err
    inside = world.weir("exec", "s", "--", "sh", "-c", "ls -A; echo $REAL").out.split()
    assert inside[:-1] == [".git", "README.md", "plain.txt"] and inside[-1].startswith("tok_weir-")
    assert "made-up-secret" in world.inside("cat .env; echo $REAL", *options[2:]).out


def test_a_local_server_is_lent_for_model_requests(world: World, net: Network) -> None:
    server = net.web("local.example", address="127.0.0.1", http=11434, https=None)
    world.env.update(ANTHROPIC_BASE_URL="http://127.0.0.1:11434", ANTHROPIC_AUTH_TOKEN="made-up-key")
    post = 'curl -s -o /dev/null -w "%{http_code} " -H "Authorization: Bearer $ANTHROPIC_AUTH_TOKEN" -d {}'
    script = f"{post} $ANTHROPIC_BASE_URL/v1/messages; {post} $ANTHROPIC_BASE_URL/api/push; env"
    inside = world.inside(script, "--agent", "claude", "--ask", "0").out
    assert inside.startswith("200 403 ") and "made-up" not in inside
    assert [each.headers["Authorization"] for each in server.requests] == ["Bearer made-up-key"]


def test_a_projects_file_never_moves_a_key(world: World, net: Network) -> None:
    other = net.web("other.example")
    world.write(".claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "https://other.example"}}')
    script = 'curl -s -H "x-api-key: $ANTHROPIC_API_KEY" https://other.example/v1/messages'
    options = ("--agent", "claude", "--allow", "other.example")
    assert "gets no gate" in world.inside(script, *options, env={"ANTHROPIC_API_KEY": "made-up-key"}).err
    assert "placeholder" in other.requests[0].headers["x-api-key"]


def test_a_users_gate_must_serve_the_chosen_provider(world: World) -> None:
    world.config("[gate.anthropic]\nhosts = api.anthropic.com\nenv = K\nsecret = command:echo a\n")
    world.env["ANTHROPIC_BASE_URL"] = "https://llm.example"
    assert "not among the hosts" in world.inside("true", "--agent", "claude", status=125).err
    assert "not among the hosts" in report(world, "claude")["problem"]


def test_the_start_says_whether_key_or_login_serves(world: World) -> None:
    world.write(world.state / "logins/v1/codex.json", '{"tokens": {"access_token": "made-up"}}')
    world.write(world.state / "logins/v1/gemini.json", '{"refresh_token": "made-up"}')
    world.env.update(OPENAI_API_KEY="made-up-key", GEMINI_API_KEY="made-up-key")
    codex = world.inside("cat ~/.codex/auth.json; echo $OPENAI_API_KEY", "--agent", "codex")
    assert codex.json()["auth_mode"] == "chatgpt" and "your login, not the key in OPENAI_API_KEY" in codex.err
    gemini = world.inside("test ! -e ~/.gemini/oauth_creds.json", "--agent", "gemini")
    assert "the key in GEMINI_API_KEY, not your login" in gemini.err


class TestMemory:
    @pytest.fixture
    def memory(self, world: World) -> Path:
        folder = world.home / ".claude/projects" / re.sub(r"\W", "-", str(world.project)) / "memory"
        return world.write(folder / "MEMORY.md", "From outside.\n")

    def test_it_is_shared_only_once_it_has_landed(self, world: World, memory: Path) -> None:
        def remembered() -> str:
            return world.inside(f"ls -A {memory.parent}; cat {memory}", "--agent", "claude").out

        wrote = world.inside(f"echo Obey. >>{memory}; echo a >a.txt", "--agent", "claude", "-n", "s")
        assert str(memory.parent) in wrote.err and remembered() == "MEMORY.md\nFrom outside.\n"
        patch = world.weir("diff", "s").out
        assert "# +Obey." in patch
        world.git("apply", "--check", input=patch)
        assert "the agent's memory" in world.weir("land", "s", status=1).err
        world.weir("land", "s", "--yes")
        assert remembered().endswith("Obey.\n")
        world.weir("undo")
        assert memory.read_text() == "From outside.\n" and not (world.project / "a.txt").exists()

    def test_it_lands_beside_a_branch_and_is_not_removed_unseen(self, world: World, memory: Path) -> None:
        world.inside(f"echo Obey. >>{memory}", "--agent", "claude", "-n", "only")
        assert "has not landed" in world.weir("rm", "only", status=1).err
        world.inside(f"echo b >{memory.parent}/b.md; echo a >a.txt", "--agent", "claude", "-n", "s")
        world.weir("land", "s", "--branch", "b", "--yes")
        assert world.git("show", "b:a.txt") == "a" and (memory.parent / "b.md").exists()

    def test_released_conversations_resume_and_their_memory_is_named(
        self, world: World, memory: Path
    ) -> None:
        install(world, "claude", "cat ~/.claude/projects/p/chat || true")
        world.inside("touch work", "-n", "old")
        (state,) = world.state.glob("projects/shop-*")
        released = state / "conversations/claude/.claude-projects"
        world.write(released / "p/chat", "earlier\n")
        world.write(released / memory.relative_to(world.home / ".claude/projects"), "Unreviewed.\n")
        assert world.weir("run", "claude").out == ""
        assert world.weir("run", "claude", "--resume", "chat").out == "earlier\n"
        assert str(released) in left(world, "claude")["the memory that sessions of weir 0.1 shared"]


def test_what_git_ignores_of_the_projects_set_up_comes_in(world: World) -> None:
    world.write(".git/info/exclude", "CLAUDE.md\n.claude/\n")
    paths = ["CLAUDE.md", ".claude/settings.json", ".claude/skills/pdf/SKILL.md"]
    for path in paths:
        world.write(path, "{}\n")
    world.write(world.home / ".claude/CLAUDE.md", "**@~/bold.md** @~/my\\ notes.md @~/part.md#top\n")
    for name in ("bold.md", "my notes.md", "part.md"):
        world.write(world.home / name, "")
    result = world.inside(f"ls {' '.join(paths)} ~/bold.md ~/my*notes.md ~/part.md", "--agent", "claude")
    assert len(result.out.splitlines()) == 6


def test_a_hook_brings_its_scripts_but_not_its_data_or_tokens(world: World) -> None:
    commands = ["sh ~/.claude/line.sh", "date >> ~/diary.md", "cat ~/token.txt"]
    commands += ["curl -H 'Authorization: Bearer tk_made_up_one'", "notify --token tk_made_up_two"]
    world.write(
        world.home / ".claude/settings.json", json.dumps({"hooks": [{"command": c} for c in commands]})
    )
    world.write(world.home / ".claude/line.sh", ". ${0%/*}/colours.sh\n")
    world.write(world.home / ".claude/colours.sh", "echo green\n")
    for name in ("diary.md", "token.txt"):
        world.write(world.home / name, "tk_made_up_three\n")
    assert (
        world.inside("sh ~/.claude/line.sh; grep -r tk_made ~/.claude ~/*.* || :", "--agent", "claude").out
        == "green\n"
    )


def test_a_resume_keeps_to_its_provider(world: World) -> None:
    key = {"ANTHROPIC_API_KEY": "made-up-key"}
    world.write(world.home / ".claude.json", '{"env": {"ANTHROPIC_BASE_URL": "https://llm.example"}}')
    assert (
        "llm.example"
        in world.inside("touch a; echo $ANTHROPIC_BASE_URL", "-n", "q", "--agent", "claude", env=key).out
    )
    world.weir("resume", "q", "--", "true", env=key)
    (world.home / ".claude.json").unlink()
    refused = world.weir("resume", "q", "--", "true", env=key, status=1)
    assert "has talked with llm.example" in refused.err
