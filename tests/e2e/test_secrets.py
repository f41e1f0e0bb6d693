"""Where gates' secrets come from, and who trusts the session's CA."""

import shutil
from pathlib import Path

import pytest
from harness.certificates import Authority
from harness.network import Network
from harness.servers import Request, Site
from harness.wait import wait_until
from harness.world import World

CALL = 'curl -s -o /dev/null -w "%{http_code}" -H "Authorization: Bearer $TOKEN" https://api.example/'


def gate(world: World, secret: str, more: str = "") -> None:
    world.config(
        f'[gate.api]\nhosts = api.example\nenv = TOKEN\nsecret = "{secret}"\nallow = GET /**\n{more}'
    )


def tokens(site: Site) -> list[str]:
    return [request.headers["Authorization"].removeprefix("Bearer ") for request in site.requests]


def test_a_secret_reaches_no_file_argument_or_core_dump(world: World, net: Network) -> None:
    api = net.web("api.example")
    gate(world, "env:REAL")
    world.env["REAL"] = "made-up-secret"
    session = world.start("s", "--gate", "api")
    assert session.sh(CALL).out == "200" and tokens(api) == ["made-up-secret"]

    assert "made-up-secret" not in session.sh("env; cat /proc/[0-9]*/environ || true").out
    assert "made-up-secret" not in world.sh("cat /proc/[0-9]*/cmdline || true").out
    limits = Path(f"/proc/{session.info()['pid']}/limits").read_text()
    assert next(line for line in limits.splitlines() if "core" in line).split()[4] in ("0", "1")
    session.sh("touch kept")
    session.stop()
    kept = [path for path in world.home.rglob("*") if path.is_file()]
    assert [path for path in kept if b"made-up-secret" in path.read_bytes()] == []


def test_a_gate_serves_only_once_a_trusted_file_names_it(world: World, net: Network) -> None:
    api = net.web("api.example")
    gate(world, "env:REAL")
    world.env["REAL"] = "made-up-secret"
    world.write(".weir.ini", "[session]\ngates = api\n")
    untrusted = world.inside(f'echo "$TOKEN"; {CALL}', "--ask", "0", status=None)
    assert untrusted.out == "\n000" and "weir trust" in untrusted.err and api.connections == 0
    world.weir("trust", "--yes")
    assert world.inside(CALL, "--ask", "0").out == "200" and tokens(api) == ["made-up-secret"]


def test_a_missing_secret_stops_the_start(world: World) -> None:
    gate(world, "env:REAL")
    assert "env:REAL is not there" in world.inside("true", "--gate", "api", status=125).err


def test_a_changed_file_is_read_again(world: World, net: Network) -> None:
    api = net.web("api.example")
    gate(world, "file:~/token")
    world.write(world.home / "token", "first-token\n")
    session = world.start("s", "--gate", "api")
    session.sh(CALL)
    world.write(world.home / "token", "second-token\n")
    session.sh(CALL)
    assert tokens(api) == ["first-token", "second-token"]


COUNTING = "command:echo >>reads; echo token-number-$(wc -l <reads)"


def test_a_command_runs_when_needed_and_again_after_a_rejection(world: World, net: Network) -> None:
    def answer(request: Request) -> None:
        request.reply(status=401 if len(api.requests) == 3 else 200)

    api = net.web("api.example", answer)
    gate(world, COUNTING)
    session = world.start("s", "--gate", "api")
    assert not (world.home / "reads").exists()
    assert session.sh(f"for n in 1 2 3 4; do {CALL}; done").out == "200200401200"
    assert tokens(api) == ["token-number-1"] * 3 + ["token-number-2"]


def test_a_secret_expires(world: World, net: Network) -> None:
    api = net.web("api.example")
    gate(world, COUNTING, "refresh = 1s")
    session = world.start("s", "--gate", "api")
    wait_until(lambda: session.sh(CALL) and tokens(api)[-1] == "token-number-2", "a second secret")


def test_a_failing_command_sends_nothing_and_is_explained(world: World, net: Network) -> None:
    api = net.web("api.example")
    gate(world, "command:exit 7")
    result = world.inside(CALL, "--gate", "api")
    assert result.out == "403" and api.requests == []
    assert "gate api has no secret: its command exited with status 7" in result.err


JAVA = """class Get { public static void main(String[] arguments) throws Exception {
    new java.net.URL("https://api.example/").openStream().transferTo(System.out); } }"""
CLIENTS = {
    "python3": "python3 -c \"import urllib.request as u; print(u.urlopen('https://api.example/').read())\"",
    "node": "node -e \"fetch('https://api.example/').then(r => r.text()).then(console.log)\"",
    "java": f"echo '{JAVA}' >/tmp/Get.java; java /tmp/Get.java",
    # These two speak their registry's protocol, which saves compiling a client.
    "go": "GOPROXY=https://api.example GONOSUMDB=* go list -m -versions a.example/b || true",
    "cargo": "cargo search --index https://api.example/ a || true",
}


@pytest.mark.parametrize("program", CLIENTS)
def test_programs_trust_the_session_authority(world: World, net: Network, program: str) -> None:
    if not shutil.which(program, path=world.env["PATH"]):
        pytest.skip(f"{program} is not installed system-wide")
    api = net.web("api.example")
    world.config("[hosts]\napi.example = GET /**\n")
    result = world.inside(CLIENTS[program], "--name", "s", "--ask", "0")
    assert api.requests, result
    assert "request" in [event["event"] for event in world.log("s")]


@pytest.mark.parametrize("program", ["java", "chromium"])
def test_a_program_with_its_own_store_prints_nothing_extra(world: World, net: Network, program: str) -> None:
    if not shutil.which(program, path=world.env["PATH"]):
        pytest.skip(f"{program} is not installed system-wide")
    net.web("api.example")
    world.config("[hosts]\napi.example = read\n")
    browse = (
        "chromium --headless --no-sandbox --disable-background-networking --dump-dom https://api.example 2>&-"
    )
    result = world.inside(CLIENTS.get(program, browse), "--ask", "0")
    assert "hello from api.example" in result.out and "Picked up" not in result.err


def test_a_company_authority_comes_along_without_its_key(world: World, net: Network) -> None:
    company = Authority("Company")
    net.web("intranet.example", tls=company.server_context("intranet.example"))
    fetch, allow = "curl -sS https://intranet.example", ("--allow", "intranet.example")
    world.inside(fetch, *allow, status=60)

    file = world.write(
        world.home / "company.pem", company.file.read_bytes() + company.issue("x").read_bytes()
    )
    script = f'{fetch}; ! grep "PRIVATE KEY" $SSL_CERT_FILE'
    assert "hello" in world.inside(script, *allow, env={"NODE_EXTRA_CA_CERTS": str(file)}).out
