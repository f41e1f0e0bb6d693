"""`weir login`, with a script for the agent and a provider whose refresh tokens work once."""

import json
import threading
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
PAGE = "https://login.example/authorize?redirect_uri=http://localhost:4711/done"
BOT = f"""#!/usr/bin/python3
import os, socket, subprocess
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
        self._lock = threading.Lock()
        net.web("login.example", self._give_tokens)
        net.web("api.example", self._check_token)

    def _give_tokens(self, request: Request) -> None:
        if request.body == b"code":
            tokens = {"access": "made-up-access-0", "refresh": "made-up-refresh-0", "expires": 1}
            return request.reply_json({"tokens": tokens, "plan": "pro", "identity": "eyJ.e30.made-up-mark"})
        with self._lock:
            self.refreshes += 1
            if request.json()["refresh_token"] != f"made-up-refresh-{self.generation}":
                return request.reply(status=400)
            self.generation, self.revoked = self.generation + 1, False
            fresh = {f"{kind}_token": f"made-up-{kind}-{self.generation}" for kind in ("access", "refresh")}
            request.reply_json({**fresh, "expires_in": 3600})

    def _check_token(self, request: Request) -> None:
        good = (
            request.headers["Authorization"] == f"Bearer made-up-access-{self.generation}"
            and not self.revoked
        )
        request.reply("welcome" if good else "who?", 200 if good else 401)


@pytest.fixture
def provider(net: Network) -> Provider:
    return Provider(net)


def log_in(world: World, profile: str) -> str:
    folder = world.home / ".config/weir/agents"
    world.write(folder / "bot.ini", profile)
    world.write(folder / "bot/login.json", "[${placeholder}, ${plan}, ${identity}, ${tokens}]")
    world.write(world.home / "bin/bot", BOT, 0o755)
    world.env["PATH"] += f":{world.home}/bin"
    browser = world.write("/tmp/browser", '#!/bin/sh\necho "$1" >>/tmp/opened\n', 0o755)

    login = world.spawn("weir", "login", "bot", cwd=world.home, env={"BROWSER": str(browser)})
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


def test_a_login_that_weir_cannot_renew_is_one_shared_file(world: World, provider: Provider) -> None:
    assert "they can read its token" in log_in(world, PROFILE)
    first = world.inside("cat ~/.bot/auth.json; echo [] >~/.bot/auth.json; touch ~/.bot/x", "--agent", "bot")
    assert json.loads(first.out)["plan"] == "pro"
    assert world.inside("cd ~/.bot; ls; cat auth.json", "--agent", "bot").out == "auth.json\n[]\n"


def test_a_failed_login_changes_nothing(world: World) -> None:
    world.write(world.home / ".config/weir/agents/bot.ini", PROFILE.replace("= bot", "= false"))
    assert "stored no credential" in world.weir("login", "bot", status=1).err
    assert "aider has no login" in world.weir("login", "aider", status=1).err
    assert not list(world.state.glob("logins/*/*.json")) and not list(Path("/tmp").glob("weir-*/bot"))


def test_logging_in_to_an_agent_that_is_not_installed_says_so(world: World) -> None:
    profile = "[login]\ncommand = absent-agent login\nfile = ~/.absent/token\n"
    world.write(world.home / ".config/weir/agents/absent.ini", profile)
    assert "install absent-agent" in world.weir("login", "absent", status=1).err
