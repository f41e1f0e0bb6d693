"""Model requests: their tokens, what they would have the provider reach, and what a login is lent for."""

import json
import shlex

import pytest
from harness.network import Network
from harness.servers import Request, Site
from harness.wait import wait_until
from harness.world import Session, World

EVENTS = [
    {"type": "message_start", "message": {"usage": {"input_tokens": 600, "cache_read_input_tokens": 50}}},
    {"type": "content_block_delta", "delta": {"text": '"output_tokens": 99999'}},
    {"type": "message_delta", "usage": {"output_tokens": 40}},
]


@pytest.fixture
def provider(world: World, net: Network) -> Site:
    def serve(request: Request) -> None:
        request.stream(iter("".join(f"data: {json.dumps(event)}\n\n" for event in EVENTS)))

    world.env["ANTHROPIC_API_KEY"] = "made-up-key"
    return net.web("api.anthropic.com", serve)


def turn(session: Session, **body: object) -> int:
    line = f"curl -s -o /dev/null -w %{{http_code}} --json {shlex.quote(json.dumps(body))}"
    return int(
        session.sh(f'{line} -H "x-api-key: $ANTHROPIC_API_KEY" https://api.anthropic.com/v1/messages').out
    )


def test_tokens_are_counted_kept_and_limited(world: World, provider: Site) -> None:
    world.config("[limits]\ntokens = 1k\n")
    session = world.start("s", "--gate", "anthropic", "--ask", "0", script="touch kept; exec sleep 3600")
    assert [turn(session), turn(session)] == [200, 200]
    wait_until(lambda: session.info()["tokens"] == {"input": 1200, "output": 80, "cached": 100})
    world.terminal("weir").wait_for("1.2k tok")
    session.stop()
    assert (
        "| Tokens | 1200 in, 80 out, 100 cached |" in world.weir("receipt", "s", "--format", "markdown").out
    )

    world.weir("resume", "s", "--detach")
    assert turn(session) == 403
    (question,) = world.pending()
    assert question["action"] == "use more than 1k tokens"
    world.weir("allow", question["id"])
    assert [turn(session), turn(session), turn(session)] == [200, 200, 403]


def test_hosts_that_a_request_names_go_through_the_policy(world: World, provider: Site) -> None:
    world.config("[hosts]\ndocs.example = read\nbad.example = deny\n")
    session = world.start("s", "--gate", "anthropic", "--ask", "0")

    def with_image(url: str) -> int:
        return turn(
            session, messages=[{"content": [{"type": "image", "source": {"type": "url", "url": url}}]}]
        )

    assert [with_image(f"https://{name}.example/a?b") for name in ("docs", "bad", "new")] == [200, 403, 403]
    assert turn(session, messages=[{"content": "see https://bad.example"}]) == 200
    assert turn(session, mcp_servers=[{"type": "url", "url": "https://docs.example/mcp"}]) == 403
    questions = world.pending()
    assert [(each["host"], each["method"]) for each in questions] == [
        ("new.example", None),
        ("docs.example", "POST"),
    ]
    world.weir("allow", questions[0]["id"], "--read")
    assert with_image("https://new.example/a") == 200 and len(provider.requests) == 3


def test_a_hosted_tool_is_one_question_for_the_session(world: World, provider: Site) -> None:
    session = world.start("s", "--gate", "anthropic", "--ask", "0")
    tools = [{"type": "web_fetch_20250910", "name": "web_fetch"}]
    assert [turn(session, tools=tools, system=text) for text in "ab"] == [403, 403]
    (question,) = world.pending()
    assert question["action"] == "let the provider's web_fetch_20250910 tool reach any host"
    world.weir("allow", question["id"])
    assert turn(session, tools=tools, system="c") == 200


def test_a_login_is_lent_for_model_requests_only(world: World, provider: Site) -> None:
    tokens = {"accessToken": "made-up-access", "refreshToken": "made-up", "expiresAt": 4102444800000}
    world.write(world.state / "logins/v1/claude.json", json.dumps({"claudeAiOauth": tokens}))
    script = """
        token=$(grep -o 'weir-[a-z0-9-]*-not-a-secret' ~/.claude/.credentials.json | head -n 1)
        for path in v1/messages api/oauth/claude_cli/create_api_key v1/code/sessions; do
            curl -s -o /dev/null -w '%{http_code} ' -H "Authorization: Bearer $token" --json {} \\
                https://api.anthropic.com/$path
        done
    """
    result = world.inside(script, "--agent", "claude", "--ask", "0", env={"ANTHROPIC_API_KEY": None})
    assert result.out == "200 403 403 "
    assert [request.headers["Authorization"] for request in provider.requests] == ["Bearer made-up-access"]
