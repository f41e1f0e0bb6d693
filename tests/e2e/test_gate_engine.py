"""What the gateway does on a gate's hosts, and on hosts with request rules."""

import base64
import json
import re
import socket
import threading
from pathlib import Path
from typing import Iterator

import pytest
from clients import events, python
from harness.certificates import Authority
from harness.network import Network
from harness.processes import running_processes
from harness.servers import Request
from harness.wait import wait_until
from harness.world import Session, World

SECRET = "real-secret-0123456789"
CURL = 'curl -sS -H "Authorization: Bearer $TOKEN"'
TLS = """
import os

def secure(host):
    return ssl.create_default_context().wrap_socket(dial(host, 443), server_hostname=host)
"""


def start(world: World, *options: str, settings: str = "", name: str = "s") -> Session:
    world.config(
        "[gate.api]\nhosts = api.example\nenv = TOKEN\nsecret = env:REAL\nheader = X-Key\n"
        f"allow = GET /v1/**, POST /v1/upload, PUT /v1/upload\n{settings}"
    )
    return world.start(name, "--gate", "api", *options, env={"REAL": SECRET})


def basic(pair: str) -> str:
    return "Basic " + base64.b64encode(pair.encode()).decode()


class TestCredentials:
    def test_the_secret_goes_only_in_an_authentication_header(self, world: World, net: Network) -> None:
        site = net.web("api.example")
        session = start(world)
        placeholder = session.sh("printenv TOKEN").out.strip()
        session.sh(
            f"""
            {CURL} -H "X-Note: $TOKEN" -b a=b -d "$TOKEN" "https://api.example/v1/upload?note=$TOKEN"
            curl -sS -H "X-Key: $TOKEN" https://api.example/v1/a
            curl -sS -u "me:$TOKEN" https://api.example/v1/a
            curl -sS -u "$TOKEN:" https://api.example/v1/a
            """
        )
        first, named, password, user = site.requests
        assert (first.headers["Authorization"], named.headers["X-Key"]) == (f"Bearer {SECRET}", SECRET)
        assert (password.headers["Authorization"], user.headers["Authorization"]) == (
            basic(f"me:{SECRET}"),
            basic(f"{SECRET}:"),
        )
        assert first.headers["X-Note"] == first.body.decode() == first.path.partition("=")[2] == placeholder
        assert "Cookie" not in first.headers
        log = json.dumps(world.log("s"))
        assert SECRET not in log and "note=" not in log
        requests = events(world, "s", "request", gate="api", host="api.example", port=443, by="gate")
        assert [(entry["method"], entry["path"], entry["decision"]) for entry in requests] == [
            ("POST", "/v1/upload", "allow"),
            *[("GET", "/v1/a", "allow")] * 3,
        ]

    def test_elsewhere_the_placeholder_stays_a_placeholder(self, world: World, net: Network) -> None:
        sites = [net.web(name) for name in ("api.example", "other.example", "ruled.example")]
        session = start(world, "--allow", "other.example", settings="[hosts]\nruled.example = GET /**\n")
        urls = "http://api.example/v1/a https://other.example/ https://ruled.example/"
        placeholder = session.sh(f"{CURL} -f {urls} >&2; printenv TOKEN").out.strip()
        assert [site.requests[0].headers["Authorization"] for site in sites] == [f"Bearer {placeholder}"] * 3

    @pytest.mark.parametrize("wrong", ["authority", "name"])
    def test_a_wrong_certificate_gets_no_secret(self, world: World, net: Network, wrong: str) -> None:
        context = (
            Authority().server_context("api.example")
            if wrong == "authority"
            else net.authority.server_context("other.example")
        )
        site = net.web("api.example", tls=context)
        assert "certificate is not trusted" in start(world).sh(f"{CURL} https://api.example/v1/a").out
        assert (site.connections, site.requests) == (1, [])

    def test_another_credential_is_refused_unless_the_gate_says_otherwise(
        self, world: World, net: Network
    ) -> None:
        site = net.web("api.example")
        script = f"""
            url=https://api.example/v1/a
            curl -sS -H 'Authorization: Bearer theirs' $url
            curl -sS -u them:theirs $url
            {CURL} -H 'X-Api-Key: theirs' $url
            {CURL} "$url?a=b&access%5Ftoken=theirs"
            {CURL} -H 'X_Key: theirs' $url
            curl -sS -u "$TOKEN:theirs" $url
            curl -sS -H "Authorization: token=theirs, $TOKEN" $url
        """
        session = start(world)
        assert session.sh(script).out.count("not the one of gate 'api'") == 7 and site.connections == 0
        assert (
            start(world, settings="other_credentials = yes\n", name="t").sh(script).out
            == "hello from api.example\n" * 7
        )

    def test_an_echoed_secret_is_masked(self, world: World, net: Network) -> None:
        def echo(request: Request) -> None:
            value = request.headers["Authorization"]
            assert request.headers["Accept-Encoding"] == "identity"
            if request.path.endswith("cut"):
                request.stream(iter(f"<{value}>real"))
            else:
                request.reply(f"<{value}>real", headers={"X-Echo": value})

        net.web("api.example", echo)
        script = f"""
            {CURL} -i --compressed https://api.example/v1/whole https://api.example/v1/cut
            curl -sS -u "me:$TOKEN" https://api.example/v1/whole
        """
        out, stars = start(world).sh(script).out, "*" * len(SECRET)
        assert out.count(f"<Bearer {stars}>real") == 2 and f"x-echo: Bearer {stars}" in out
        assert re.search(r"<Basic \*+>real$", out)

    def test_a_secret_does_not_ride_on_another_gates_list(self, world: World, net: Network) -> None:
        site = net.web("api.example")
        other = "[gate.open]\nhosts = api.example\nallow = GET /public\n"
        session = start(world, "--gate", "open", "--ask", "0", settings=other)
        assert session.sh("curl -sS https://api.example/public").out == "hello from api.example\n"
        assert "was refused" in session.sh(f"{CURL} https://api.example/public").out
        assert len(site.requests) == 1

    def test_a_secret_does_not_ride_on_a_wildcards_list(self, world: World, net: Network) -> None:
        site = net.web("api.x.example")
        wide = "[gate.wide]\nhosts = api.x.example\nenv = WIDE\nsecret = env:REAL\n"
        wide += "[hosts]\n*.x.example = GET /**\napi.x.example = GET /named\n"
        session = start(world, "--gate", "wide", "--ask", "0", settings=wide)
        curl = 'curl -sS -H "Authorization: Bearer $WIDE" https://api.x.example'
        out = session.sh(f"curl -sS https://api.x.example/a; {curl}/named; {curl}/b").out
        assert "/b was refused" in out and [request.path for request in site.requests] == ["/a", "/named"]


class TestRequests:
    def test_no_spelling_of_a_path_escapes_its_rule(self, world: World, net: Network) -> None:
        site = net.web("api.example")
        escapes = "/v1/../admin /v1/%2e%2e/admin /v1/.%2E/admin /v1/..%2fadmin /v1/%252e%252e/admin"
        script = f"""
            for path in {escapes} '/v1/..;/admin' '/v1/..\\admin' /v1/a/../../admin /v1/./b/../%61?x=/../y; do
                {CURL} -o /dev/null -w '%{{http_code}} ' --path-as-is "https://api.example$path"
            done
            {CURL} -o /dev/null -w '%{{http_code}}' -H 'X_Method-Override: DELETE' https://api.example/v1/a
        """
        *refused, allowed, overridden = start(world, "--ask", "0").sh(script).out.split()
        assert (
            len(refused) == 8 and set(refused) <= {"400", "403"} and (allowed, overridden) == ("200", "403")
        )
        assert [request.path for request in site.requests] == ["/v1/a?x=/../y"]

    def test_ambiguous_framing_and_other_protocols_are_refused(self, world: World, net: Network) -> None:
        site = net.web("api.example")
        code = r"""
c = secure("api.example")
c.send(b"POST /v1/upload HTTP/1.1\r\nHost: api.example\r\n")
c.send(b"Content-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n")
print(rest(c).split()[1])
c = dial("api.example", 443)
c.send(b"SSH-2.0-client\r\n")
c.recv(1)
"""
        result = start(world).sh(python(TLS + code), status=1)
        assert (result.out, site.connections) == ("400\n", 0) and "ConnectionResetError" in result.err

    def test_a_held_request_outlives_the_servers_patience(self, world: World, net: Network) -> None:
        site = net.web("api.example")
        curl = start(world).spawn("curl -sS https://api.example/v1/a https://api.example/other")
        question = world.question("api.example")
        (connection,) = site.servers[1].open
        connection.shutdown(socket.SHUT_RDWR)
        world.weir("allow", question["id"])
        assert (curl.wait().out, site.connections) == ("hello from api.example\n" * 2, 2)

    def test_a_first_rule_applies_in_mid_session(self, world: World, net: Network) -> None:
        site = net.web("api.example")
        world.config("[hosts]\napi.example = allow\n")
        session = world.start("s")
        unopened = session.spawn(python(TLS + "c = secure('api.example'); print('open'); c.recv(1)"))
        unopened.wait_for("open")
        world.config("[hosts]\napi.example = GET /**\n")
        unopened.wait()
        assert session.sh("curl -sS https://api.example").out == "hello from api.example\n"
        assert len(site.requests) == len(events(world, "s", "request", decision="allow")) == 1

    def test_unfinished_pushes_share_a_bounded_memory(self, world: World, net: Network) -> None:
        site = net.web("api.example")
        code = r"""
import select
head = b"POST /r/git-receive-pack HTTP/1.1\r\nHost: api.example\r\nContent-Length: 2000000\r\n\r\n"
pushes = [dial("api.example", 80) for _ in range(24)]
for push in pushes:
    push.sendall(head + (b"1000" + b"shallow ".ljust(4092)) * 240)
print(rest(select.select(pushes, [], [])[0][0]))
"""
        assert "too many large pushes" in start(world).sh(python(code)).out and site.connections == 0

    @pytest.mark.parametrize("later", ["* /**", "allow"])
    def test_a_denied_request_beats_a_later_allow(self, world: World, net: Network, later: str) -> None:
        site = net.web("api.example")
        world.config("[hosts]\napi.example = GET /**\n")
        session = world.start("s", "--ask", "0")
        session.sh("curl -sS -d x https://api.example/a")
        world.weir("deny", world.question("api.example")["id"])
        world.config(f"[hosts]\napi.example = {later}\n")
        wait_until(lambda: "hello" in session.sh("curl -sS -d x https://api.example/b").out)
        assert "the developer denied it" in session.sh("curl -sS -d x https://api.example/a").out
        session.sh("touch kept")
        session.stop()
        again = world.weir("resume", "s", "--", "curl", "-sS", "-d", "x", "https://api.example/a")
        assert "the developer denied it" in again.out
        assert [request.path for request in site.requests] == ["/b"]

    def test_allowing_its_address_is_no_way_around_a_hosts_rules(self, world: World, net: Network) -> None:
        site = net.web("api.example", address="10.99.0.9")
        session = start(world, "--ask", "0")
        session.sh("curl -s https://api.example/v1/a", status=None)
        world.weir("allow", world.question("api.example")["id"])
        assert session.sh("curl -sS https://api.example/v1/a").out == "hello from api.example\n"
        assert "was refused" in session.sh("curl -sS -k https://10.99.0.9/admin").out
        assert [request.path for request in site.requests] == ["/v1/a"]

    def test_a_write_is_approved_once(self, world: World, net: Network) -> None:
        def serve(request: Request) -> None:
            request.reply(request.body)
            request.close_after()

        site = net.web("api.example", serve)
        world.config("[hosts]\napi.example = GET /**\n")
        session = world.start("s")
        post = "--next -d hello https://api.example/pulls?token=x"
        curl = session.spawn(f"curl -sS https://api.example/ {post} {post}")
        question = world.question("api.example")
        assert (question["method"], question["path"], question["size"]) == ("POST", "/pulls", 5)
        assert len(site.requests) == 1

        world.weir("allow", question["id"], "--for", "once")
        wait_until(lambda: len(site.requests) == 2)
        world.weir("deny", world.question("api.example")["id"], "--for", "once")
        assert curl.wait().out.startswith("helloweir: POST api.example:443/pulls was refused")
        assert len(site.requests) == 2
        decided = [(entry["decision"], entry["by"]) for entry in events(world, "s", "request", method="POST")]
        assert [each for each in decided if each[0] != "ask"] == [("allow", "user"), ("deny", "user")]


class TestStreaming:
    def test_an_event_arrives_before_the_next_is_sent(self, world: World, net: Network) -> None:
        seen = threading.Event()

        def pieces() -> Iterator[str]:
            yield "data: first\n\n"
            seen.wait()
            yield "data: second\n\n"

        net.web("api.example", lambda request: request.stream(pieces()))
        curl = start(world).spawn(f"{CURL} -N https://api.example/v1/events")
        curl.wait_for("first\n\n")
        seen.set()
        assert curl.wait().out == "data: first\n\ndata: second\n\n"

    def test_keep_alive_chunks_and_continue(self, world: World, net: Network) -> None:
        site = net.web("api.example", lambda request: request.reply(request.body))
        url = "https://api.example/v1/upload"
        script = f"""
            wait='--expect100-timeout 3600 -H Expect:100-continue'
            printf one | curl -sS $wait -T - {url} --next $wait -d two {url} --next -I -o /dev/null {url}
        """
        assert start(world).sh(script).out == "onetwo"
        assert (len(site.requests), site.connections) == (3, 1)

    def test_a_websocket_passes_and_is_masked(self, world: World, net: Network) -> None:
        def upgrade(request: Request) -> None:
            request.writer.write(
                b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nopen\n"
            )
            request.writer.write(request.reader.readline() + request.headers["X-Key"].encode())
            request.close_after()

        net.web("api.example", upgrade)
        code = r"""
c = secure("api.example")
c.send(b"GET /v1/live HTTP/1.1\r\nHost: api.example\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n")
c.send(b"X-Key: %s\r\n\r\n" % os.environb[b"TOKEN"])
lines = c.makefile("r")
while lines.readline() != "open\n":
    pass
c.send(b"ping\n")
print(lines.read())
"""
        assert start(world).sh(python(TLS + code)).out == f"ping\n{'*' * len(SECRET)}\n"

    def test_memory_stays_flat_during_a_large_upload(self, world: World, net: Network) -> None:
        net.web("api.example", lambda request: request.reply(str(sum(map(len, request.chunks())))))
        session = start(world, settings="[tripwires]\nupload = 0\n")
        upload = f"truncate -s %s /tmp/data; {CURL} -T /tmp/data https://api.example/v1/upload"
        session.sh(upload % "20M")
        before = gateway_peak_kilobytes()
        assert session.sh(upload % "2G", timeout=600).out == str(2 << 30)
        # A sanitized build sets freed memory aside, up to 256 MB.
        allowance = 400_000 if is_sanitized() else 2_000
        assert gateway_peak_kilobytes() - before < allowance


def gateway_file(name: str) -> str:
    (pid,) = [each.pid for each in running_processes() if each.name == "weir-gateway"]
    return Path(f"/proc/{pid}/{name}").read_text()


def gateway_peak_kilobytes() -> int:
    return int(gateway_file("status").partition("VmHWM:")[2].split()[0])


def is_sanitized() -> bool:
    return int(gateway_file("status").partition("VmSize:")[2].split()[0]) > 1 << 30
