"""The real Claude Code and Codex log in through weir, and then work with tokens that they cannot read."""

import base64
import json
import time
import urllib.parse

import mocks
import pytest
from harness.network import Network
from harness.servers import Request
from harness.world import World
from test_turns import AGENTS, SLOW, files_that_hold, questions

TOKEN_HOSTS = {"claude": "platform.claude.com", "codex": "auth.openai.com"}


def web_token(claims: dict[str, object], signature: str) -> str:
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"eyJhbGciOiJSUzI1NiJ9.{payload}.{signature}"


def give_tokens(request: Request) -> None:
    """The first access token is about to expire."""
    renewing = b"refresh_token" in request.body
    lifetime, mark = (3600, "made-up-renewed") if renewing else (120, "made-up-first")
    account = {"https://api.openai.com/auth": {"chatgpt_account_id": "account", "chatgpt_plan_type": "plus"}}
    request.reply_json(
        {
            "access_token": web_token({"exp": int(time.time()) + lifetime}, mark),
            "refresh_token": "made-up-refresh",
            "id_token": web_token({"email": "tester@example.com", **account}, "made-up-identity"),
            "expires_in": lifetime,
            "scope": "user:inference user:profile",
        }
    )


@pytest.mark.parametrize("name", TOKEN_HOSTS)
@pytest.mark.parametrize("where", [[], ["--inside"]], ids=["outside", "inside"])
def test_three_sessions_outlive_their_token(world: World, net: Network, name: str, where: list[str]) -> None:
    tokens = net.web(TOKEN_HOSTS[name], give_tokens)
    api = mocks.anthropic(net, "") if name == "claude" else mocks.openai(net, "", host="chatgpt.com")

    login = world.spawn("weir", "login", name, *where)
    login.wait_for("log in at ", SLOW)
    page = login.err.partition("log in at ")[2].split()[0]
    asked = dict(urllib.parse.parse_qsl(urllib.parse.urlparse(page).query))
    world.run("curl", "-sL", f"{asked['redirect_uri']}?code=code&state={asked['state']}", status=None)
    assert "is logged in" in login.wait(SLOW).err

    tokens.requests.clear()
    sessions = [world.start(each, "--agent", name, timeout=SLOW) for each in "abs"]
    for turn in [session.spawn(AGENTS[name].one_turn) for session in sessions]:
        assert mocks.ANSWER in turn.wait(SLOW).out
    assert api.requests[-1].headers["Authorization"].endswith(".made-up-renewed")
    assert len(tokens.requests) == 1, [each.body for each in tokens.requests]
    renewal = tokens.requests[0]
    assert not renewal.headers["User-Agent"].startswith(("weir/0", "curl"))
    assert files_that_hold(world, "s", "made-up-refresh" if where else "made-up-") == []
    assert questions(world, "s") == set(), str([each.get("path") for each in world.log("s") if "id" in each])


@pytest.mark.parametrize("name", TOKEN_HOSTS)
@pytest.mark.parametrize("status, word", [(429, "tries again in"), (401, "login is dead")])
def test_a_refusal_is_told_apart(world: World, net: Network, name: str, status: int, word: str) -> None:
    dead = {"error": "invalid_grant" if name == "claude" else {"code": "refresh_token_expired"}}
    net.web(TOKEN_HOSTS[name], lambda request: request.reply_json(dead if status == 401 else {}, status))
    old = web_token({"exp": 5}, "made-up")
    claude = {"accessToken": old, "refreshToken": "r", "expiresAt": 5, "scopes": ["user:inference"]}
    codex = {"access_token": old, "refresh_token": "r", "id_token": old, "account_id": "account"}
    login = {"claudeAiOauth": claude} if name == "claude" else {"auth_mode": "chatgpt", "tokens": codex}
    world.write(world.state / f"logins/v1/{name}.json", json.dumps(login))
    world.write(world.state / f"logins/v1/{name}.json.inside", "")
    assert word in world.inside("true", "--agent", name, timeout=SLOW).err


def test_opencodes_login_is_renewed_outside_the_session(world: World, net: Network) -> None:
    tokens = net.web("auth.openai.com", give_tokens)
    login = {"openai": {"type": "oauth", "access": "old", "refresh": "made-up-old", "expires": 5}}
    world.write(world.state / "logins/v1/opencode.json", json.dumps(login))
    inside = world.inside("cat ~/.local/share/opencode/auth.json", "--agent", "opencode", timeout=SLOW)
    assert "made-up-renewed" in inside.out and "made-up-refresh" not in inside.out, inside
    assert len(tokens.requests) == 1
