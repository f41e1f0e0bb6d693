"""`weir login`, with a script for the agent and a provider whose refresh tokens work once."""

import json
import threading
import time
from pathlib import Path

import pytest
from harness.network import Network
from harness.servers import Request
from harness.wait import wait_until
from harness.world import World

PROFILE = """
[login]
command = bot
hosts   = login.example
file    = ~/.bot/auth.json
"""
HELD = """
gate_hosts = api.example
gate_allow = GET /
access     = tokens.access
refresh    = tokens.refresh
expires    = tokens.expires
token_url  = https://login.example/token
client_id  = bot
"""
BY_AGENT = HELD.partition("token_url")[0].replace("gate_allow", "allow") + "renew = bot renew\n"
PAGE = "https://login.example/authorize?redirect_uri=http://localhost:4711/done"
BOT = f"""#!/usr/bin/python3
import json, os, socket, subprocess, sys, time
if sys.argv[1:]:
    path = os.path.expanduser("~/.bot/auth.json")
    login = json.load(open(path))
    asking = json.dumps(dict(refresh_token=login["tokens"]["refresh"]))
    curl = ["curl", "-sw", " %{{http_code}}", "-d", asking, "https://login.example/token"]
    got = subprocess.check_output(curl)
    body, _, status = got.rpartition(b" ")
    if status == b"200":
        new = json.loads(body)
        ends = int(time.time() + new["expires_in"]) * 1000
        login["tokens"] = dict(access=new["access_token"], refresh=new["refresh_token"], expires=ends)
    login["saw"] = [os.getcwd(), os.path.exists(os.path.expanduser("~/shop/README.md"))]
    sys.exit(json.dump(dict() if status == b"400" else login, open(path, "w")))
server = socket.create_server(("127.0.0.1", 4711))
subprocess.run([os.environ["BROWSER"], "https://elsewhere.example/"])
subprocess.run([os.environ["BROWSER"], "{PAGE}"])
client = server.accept()[0]
client.recv(4096)
subprocess.run("curl -sS -d code https://login.example/token >~/.bot/auth.json", shell=True)
client.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n")
"""
CALL = """curl -sS -H "Authorization: Bearer $(cut -d'"' -f2 ~/.bot/auth.json)" https://api.example/"""


class Provider:
    """Accepts only the newest tokens. The first ones have expired already."""

    def __init__(self, net: Network) -> None:
        self.generation = 0
        self.refreshes = 0
        self.revoked = False
        self.lifetime, self.refusal = 3600, 0
        self._lock = threading.Lock()
        net.web("login.example", self._give_tokens)
        net.web("api.example", self._check_token)

    def _give_tokens(self, request: Request) -> None:
        if request.body == b"code":
            tokens = {"access": "made-up-access-0", "refresh": "made-up-refresh-0", "expires": 1}
            return request.reply_json({"tokens": tokens, "plan": "pro", "identity": "eyJ.e30.made-up-mark"})
        with self._lock:
            self.refreshes += 1
            if self.refusal:
                return request.reply(status=self.refusal)
            if request.json()["refresh_token"] != f"made-up-refresh-{self.generation}":
                return request.reply(status=400)
            self.generation, self.revoked = self.generation + 1, False
            fresh = {f"{kind}_token": f"made-up-{kind}-{self.generation}" for kind in ("access", "refresh")}
            request.reply_json({**fresh, "expires_in": self.lifetime})

    def _check_token(self, request: Request) -> None:
        good = (
            request.headers["Authorization"] == f"Bearer made-up-access-{self.generation}"
            and not self.revoked
        )
        request.reply("welcome" if good else "who?", 200 if good else 401)


@pytest.fixture
def provider(net: Network) -> Provider:
    return Provider(net)


def log_in(world: World, profile: str, *options: str) -> str:
    folder = world.home / ".config/weir/agents"
    world.write(folder / "bot.ini", profile)
    world.write(folder / "bot/login.json", "[${placeholder}, ${plan}, ${identity}, ${tokens}]")
    world.write(world.home / "bin/bot", BOT, 0o755)
    world.env["PATH"] += f":{world.home}/bin"
    browser = world.write("/tmp/browser", '#!/bin/sh\necho "$1" >>/tmp/opened\n', 0o755)

    login = world.spawn("weir", "login", "bot", *options, cwd=world.home, env={"BROWSER": str(browser)})
    login.wait_for(f"log in at {PAGE}")
    opened = Path("/tmp/opened")
    assert wait_until(lambda: opened.exists() and opened.read_text()) == PAGE + "\n"
    world.run("curl", "-sS", "http://localhost:4711/done", status=None)
    result = login.wait()
    assert result.status == 0, result
    return result.err


def test_parallel_sessions_share_one_login_that_they_cannot_read(world: World, provider: Provider) -> None:
    assert "its tokens stay outside" in log_in(world, PROFILE + HELD)
    assert world.sessions() == [] and not (world.home / ".bot").exists()
    sessions = [world.start(name, "--agent", "bot") for name in "abc"]
    calls = [session.spawn(CALL) for session in sessions]
    assert [call.wait().out for call in calls] == ["welcome"] * 3
    assert provider.refreshes == 1

    inside = sessions[0].sh("cat ~/.bot/auth.json")
    assert inside.json()[1:3] == ["pro", "eyJ.e30.unsigned"] and "made-up" not in inside.out

    provider.revoked = True
    assert sessions[0].sh(f"{CALL}; {CALL}").out == "who?welcome"
    assert sessions[1].sh(CALL).out == "welcome"
    assert provider.refreshes == 2

    world.weir("login", "bot", "--forget")
    assert "welcome" not in sessions[2].sh(CALL).out


def test_a_token_inside_is_a_copy_from_which_nothing_comes_back(world: World, provider: Provider) -> None:
    assert "they can read its token" in log_in(world, PROFILE)
    for _ in range(2):
        inside = world.inside("cat ~/.bot/auth.json; echo [] >~/.bot/auth.json", "--agent", "bot")
        assert json.loads(inside.out)["plan"] == "pro"


def test_the_agents_own_program_renews_once_and_sees_no_project(world: World, provider: Provider) -> None:
    log_in(world, PROFILE + BY_AGENT)
    sessions = [world.start(name, "--agent", "bot") for name in "abc"]
    assert [call.wait().out for call in [session.spawn(CALL) for session in sessions]] == ["welcome"] * 3
    assert provider.refreshes == 1 and [row["name"] for row in world.sessions()] == list("abc")
    assert json.loads((world.state / "logins/v1/bot.json").read_text())["saw"] == ["/", False]


def test_a_token_inside_is_renewed_outside_the_session(world: World, provider: Provider) -> None:
    assert "they can read its token" in log_in(world, PROFILE + BY_AGENT, "--inside")
    provider.lifetime = 5 * 60 + 1
    session = world.start("s", "--agent", "bot")
    wait_until(lambda: "made-up-access-2" in session.sh("cat ~/.bot/auth.json").out, "a second renewal")
    provider.lifetime = 3600
    assert "made-up-refresh" not in session.sh("cat ~/.bot/auth.json").out
    wait_until(lambda: session.sh(CALL).out == "welcome", "a good token")
    assert not [each for each in world.log("s") if each["event"] in ("gate", "question")]


@pytest.mark.parametrize("how", ["HELD", "BY_AGENT"])
@pytest.mark.parametrize("status, word", [(429, "tries again in"), (400, "login is dead")])
def test_a_refused_renewal_backs_off(
    world: World, provider: Provider, how: str, status: int, word: str
) -> None:
    log_in(world, PROFILE + globals()[how])
    provider.refusal = status
    stored = world.state / "logins/v1/bot.json"

    def expire_in(seconds: int) -> None:
        login = json.loads(stored.read_text())
        login["tokens"]["expires"] = int(time.time() + seconds) * 1000
        stored.write_text(json.dumps(login))

    expire_in(200)
    assert [world.inside(CALL, "--agent", "bot").out for _ in range(2)] == ["welcome"] * 2
    expire_in(-1)
    assert word in world.inside(CALL, "--agent", "bot").err
    assert provider.refreshes == 1


def test_a_failed_login_changes_nothing(world: World) -> None:
    world.write(world.home / ".config/weir/agents/bot.ini", PROFILE.replace("= bot", "= false"))
    assert "stored no credential" in world.weir("login", "bot", status=1).err
    assert "aider has no login" in world.weir("login", "aider", status=1).err
    assert not list(world.state.glob("logins/*/*.json")) and not list(Path("/tmp").glob("weir-*/bot"))


def test_logging_in_to_an_agent_that_is_not_installed_says_so(world: World) -> None:
    profile = "[login]\ncommand = absent-agent login\nfile = ~/.absent/token\n"
    world.write(world.home / ".config/weir/agents/absent.ini", profile)
    assert "install absent-agent" in world.weir("login", "absent", status=1).err
