"""What leaves a session, and what does not: lookups, held connections, the name check, the relay."""

import functools
import hashlib
import io
import os
import signal
import socket
import struct
import time
from typing import Iterator

import pytest
from clients import events, python
from harness.network import OWN_ADDRESS, Network
from harness.processes import running_processes
from harness.servers import Request
from harness.wait import DEADLINE, wait_until
from harness.world import World

STATUS = "curl -s -o /dev/null -w '%{http_code}\\n'"


class TestQuestions:
    def test_nothing_leaves_before_the_answer(self, world: World, net: Network) -> None:
        site = net.web("a.example")
        curl = world.start("s").spawn("timeout 100 curl -sS https://a.example/")
        question = world.question("a.example")
        assert (question["port"], question["state"]) == (443, "held")
        assert question["command"] == "timeout 100 curl -sS https://a.example/ › curl -sS https://a.example/"
        assert (net.dns.queries, site.connections) == ([], 0)

        world.weir("allow", question["id"])
        assert curl.wait().out == "hello from a.example\n"
        decisions = [(entry["decision"], entry["by"]) for entry in events(world, "s", "connect")]
        assert decisions == [("ask", "weir"), ("allow", "user")]

    def test_a_refusal_can_be_read(self, world: World, net: Network) -> None:
        site = net.web("a.example")
        session = world.start("s")
        curl = session.spawn("curl -sS https://a.example/")
        world.weir("deny", world.question("a.example")["id"])
        assert "access denied" in curl.wait().err

        plain = session.sh("curl -si http://a.example/").out
        assert plain.startswith("HTTP/1.1 403") and "weir: a.example:80 was refused" in plain
        assert (
            "a.example:443 was refused: the developer denied it" in session.sh("cat /run/weir/refusals").out
        )
        assert (net.dns.queries, site.connections) == ([], 0)

    def test_many_connections_are_one_question(self, world: World, net: Network) -> None:
        net.greeter("a.example", 25)
        code = "print(sum(c.recv(3) == b'220' for c in [dial('a.example', 25) for _ in range(200)]))"
        client = world.start("s").spawn(python(code))
        wait_until(lambda: [each["count"] for each in world.pending()] == [200])
        world.weir("allow", world.question("a.example")["id"])
        assert client.wait().out == "200\n"

    def test_a_killed_uploader_leaves_its_question_and_sends_nothing(
        self, world: World, net: Network
    ) -> None:
        server = net.greeter("a.example", 25)
        session = world.start("s")
        code = """
            c = dial("a.example", 25)
            c.setblocking(False)
            try:
                while True:
                    c.send(b"x" * 65536)
            except BlockingIOError:
                sys.stdin.read()
        """
        uploader = session.spawn(python(code))
        assert world.question("a.example")["state"] == "held"
        uploader.wait()
        wait_until(lambda: world.question("a.example")["state"] == "queued")

        world.weir("allow", world.question("a.example")["id"], "--for", "once")
        assert session.sh(python("print(dial('a.example', 25).recv(3).decode())")).out == "220\n"
        assert server.connections == 1

    def test_a_session_can_end_while_it_asks(self, world: World) -> None:
        session = world.start("s", script="curl https://a.example/")
        world.question("a.example")
        session.stop()
        assert world.pending() == []
        assert [entry["decision"] for entry in events(world, "s", "connect")] == ["ask"]

    def test_a_half_closed_client_is_still_held(self, world: World, net: Network) -> None:
        net.greeter("a.example", 25)
        code = "c = dial('a.example', 25); c.send(b'hi\\n'); c.shutdown(1); print('sent'); print(rest(c))"
        client = world.start("s").spawn(python(code))
        client.wait_for("sent")
        world.weir("allow", world.question("a.example")["id"])
        assert client.wait().out == "sent\n220 a.example ready\nhi\nbye\n\n"

    @pytest.mark.parametrize("address", ["127.0.0.1", OWN_ADDRESS, "10.99.0.7"])
    def test_an_address_that_is_not_public_is_a_new_question(
        self, world: World, net: Network, address: str
    ) -> None:
        site = net.web("a.example", address=address, http=8080, https=None)
        curl = world.start("s", "--allow", "a.example:8080").spawn("curl -sS http://a.example:8080/")
        question = world.question("a.example")
        assert address in question.values() and site.connections == 0
        world.weir("allow", question["id"])
        assert curl.wait().out == "hello from a.example\n"

    def test_a_new_deny_closes_an_open_connection(self, world: World, net: Network) -> None:
        servers = [net.greeter(name, 25) for name in ("a.example", "b.example")]
        session = world.start("s", "--allow", "a.example:25", "--allow", "b.example:25")
        denied, kept = [
            session.spawn(python(f"c = dial('{name}', 25); print(c.recv(99)); c.recv(1)"))
            for name in ("a.example", "b.example")
        ]
        denied.wait_for("ready")
        kept.wait_for("ready")
        world.weir("deny", "a.example")
        assert "ConnectionResetError" in denied.wait().err
        wait_until(lambda: not servers[0].open)
        assert kept.running and servers[1].open


class TestRules:
    def test_with_no_rules_nothing_is_allowed(self, world: World, net: Network) -> None:
        site = net.web("a.example")
        world.config("[hosts]\n")
        script = f"{STATUS} http://a.example/; {STATUS} http://{site.address}/"
        assert world.inside(script, "--ask", "0").out == "403\n403\n"
        assert (net.dns.queries, site.connections) == ([], 0)
        assert world.inside(script, "--allow", "a.example", "--allow", site.address).out == "200\n200\n"

    def test_other_spellings_of_a_denied_or_allowed_name(self, world: World, net: Network) -> None:
        denied = net.web("x.example")
        others = [net.web(name) for name in ("badx.example", "x.example.y.example")]
        net.web("cdn.x.example")
        session = world.start("s", "--ask", "0", "--deny", "x.example", "--allow", "*.x.example")
        hosts = ["X.Example.", denied.address, "badx.example", "x.example.y.example", "CDN.x.example."]
        assert (
            session.sh("\n".join(f"{STATUS} http://{host}/" for host in hosts)).out == "403\n" * 4 + "200\n"
        )
        assert {each["host"] for each in world.pending()} == set(hosts[1:4])
        assert [site.connections for site in (denied, *others)] == [0, 0, 0]

    def test_a_denied_network_beats_an_allowed_name(self, world: World, net: Network) -> None:
        site = net.web("a.example")
        result = world.inside("curl -s http://a.example/", "--allow", "a.example", "--deny", "203.0.113.0/24")
        assert f"at {site.address}, was refused" in result.out and site.connections == 0

    def test_of_mixed_addresses_only_the_public_are_dialled(self, world: World, net: Network) -> None:
        own = net.web("a.example", address="127.0.0.1", http=8080, https=None)
        public = net.web("a.example", address="203.0.113.9", http=8080, https=None)
        net.dns.point("a.example", "127.0.0.1", "203.0.113.9")
        world.inside("curl -sSf http://a.example:8080/", "--allow", "a.example:8080")
        assert (own.connections, public.connections) == (0, 1)

    def test_literals_and_udp(self, world: World, net: Network) -> None:
        servers = [
            net.greeter("v4.example", 25, "203.0.113.9"),
            net.greeter("v6.example", 25, "2001:db8:1::9"),
        ]
        datagrams = net.udp("v4.example", 25, "203.0.113.9")
        code = """
            for host in "203.0.113.9", "::ffff:203.0.113.9", "2001:db8:1::9":
                try:
                    print(dial(host, 25).recv(3).decode())
                except ConnectionError:
                    print("refused")
            u = socket.socket(type=socket.SOCK_DGRAM)
            try:
                u.connect(("203.0.113.9", 25)), u.send(b"x"), u.recv(1)
            except OSError:
                print("no udp")
            for kind in socket.SOCK_DGRAM, socket.SOCK_RAW:
                try:
                    ping = socket.socket(type=kind, proto=socket.IPPROTO_ICMP)
                    ping.connect(("203.0.113.9", 0)), ping.send(b"\\x08" + bytes(7)), ping.recv(1)
                except OSError:
                    continue
                sys.exit("a ping was answered")
        """
        assert world.inside(python(code), "--ask", "0").out == "refused\n" * 3 + "no udp\n"
        assert [server.connections for server in servers] == [0, 0]
        allowed = world.inside(python(code), "--allow", "203.0.113.9:25", "--allow", "[2001:db8:1::9]:25")
        assert allowed.out == "220\n" * 3 + "no udp\n"
        with pytest.raises(BlockingIOError):
            datagrams.recv(1)

    def test_the_gateways_own_addresses_lead_nowhere(self, world: World) -> None:
        code = """
            for target in ("127.0.0.1", 61999), ("198.18.0.1", 61999), ("::1", 61999), ("198.19.0.1", 80):
                try:
                    dial(*target).recv(1)
                except ConnectionError:
                    print("refused")
        """
        assert world.start("s").sh(python(code)).out == "refused\n" * 4
        assert world.pending() == []

    def test_the_file_of_refusals_keeps_the_latest(self, world: World) -> None:
        script = "curl -s 'http://n[1-120].example' >/dev/null; cat /run/weir/refusals"
        lines = world.inside(script, "--deny", "*.example").out.splitlines()
        assert [line.split()[1] for line in lines] == [f"n{number}.example:80" for number in range(52, 121)]

    def test_failures_are_explained(self, world: World, net: Network) -> None:
        net.host("closed.example")
        rules = ["--allow", "closed.example", "--allow", "absent.example"]
        result = world.inside("curl -s http://closed.example/ http://absent.example/", *rules)
        assert "closed.example:80 could not be reached: Connection refused" in result.out
        assert "absent.example:80 could not be reached: its name did not resolve" in result.out


LOOKUP = """
import struct

def lookup(name, kind, server="198.18.0.1", tcp=False):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    query = struct.pack("!6H", 7, 256, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1)
    family = socket.AF_INET6 if ":" in server else socket.AF_INET
    c = socket.socket(family, socket.SOCK_STREAM if tcp else socket.SOCK_DGRAM)
    c.connect((server, 53))
    c.send(struct.pack("!H", len(query)) * tcp + query)
    answer = c.recv(65536)[2 * tcp:]
    assert answer[:2] == query[:2] and answer[12:len(query)] == query[12:]
    return answer[len(query):]
"""


class TestLookups:
    def test_no_lookup_reaches_a_real_server(self, world: World, net: Network) -> None:
        net.dns.add("c2vjcmv0.x.example", "TXT", b"\x05hello")
        code = """
for server in "198.18.0.1", "198.51.100.53", "2001:db8:1::53":
    for tcp in False, True:
        assert lookup("c2VjcmV0.x.example", 1, server, tcp)[-4:] == bytes([198, 18, 0, 16])
        for kind in 2, 5, 12, 15, 16, 28, 33, 65, 255:
            assert lookup("c2VjcmV0.x.example", kind, server, tcp) == b""
"""
        world.inside(python(LOOKUP + code), "--allow", "x.example")
        assert net.dns.queries == []

        code = "for tcp in False, True: assert lookup('c2VjcmV0.x.example', 16, tcp=tcp).endswith(b'hello')"
        world.inside(python(LOOKUP + code), "--allow", "*.x.example")
        assert len(net.dns.queries) == 2


HELLO = """
def hello(name):
    outgoing = ssl.MemoryBIO()
    try:
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    except ssl.SSLWantReadError:
        return outgoing.read()
"""


class TestNameCheck:
    def test_another_server_name_is_refused_however_the_hello_is_cut(
        self, world: World, net: Network
    ) -> None:
        net.web("a.example")
        code = """
for name in "a.example", "b.example":
    whole = hello(name)
    records = b"".join(whole[:3] + bytes([0, 1, byte]) for byte in whole[5:])
    for pieces in [whole], [bytes([byte]) for byte in whole], [records]:
        c = dial("a.example", 443)
        for piece in pieces:
            c.send(piece)
        print({22: "handshake", 21: "alert"}[c.recv(1)[0]])
"""
        result = world.inside(
            python(HELLO + code), "--name", "s", "--allow", "a.example", "--allow", "b.example"
        )
        assert result.out == "handshake\n" * 3 + "alert\n" * 3
        reasons = [entry["reason"] for entry in events(world, "s", "connect", decision="deny")]
        assert len(reasons) == 3 and all("b.example" in reason for reason in reasons)

    def test_another_host_is_refused_in_any_request(self, world: World, net: Network) -> None:
        site = net.web("a.example")
        code = r"""
            good = b"GET /good HTTP/1.1\r\nHost: A.example:80\r\n\r\n"
            upgrade = good[:-2] + b"Connection: upgrade\r\nUpgrade: websocket\r\n\r\n"
            bad = b"GET /bad HTTP/1.1\r\nHost: b.example\r\n\r\n"
            by_url = b"GET http://b.example/bad HTTP/1.1\r\nHost: a.example\r\n\r\n"
            bytewise = [bytes([byte]) for byte in good + bad]
            for pieces in [bad], [by_url], [good + bad], [upgrade + bad], bytewise:
                c = dial("a.example", 80)
                for piece in pieces:
                    c.send(piece)
                    time.sleep(0.0005)
                print(*[part[:3] for part in rest(c).split("HTTP/1.1 ")[1:]])
        """
        result = world.inside(python(code), "--name", "s", "--allow", "a.example")
        assert result.out == "403\n403\n" + "200 403\n" * 3
        assert [request.path for request in site.requests] == ["/good"] * 3
        assert len(events(world, "s", "connect", decision="deny")) == 5


class TestRelay:
    def test_a_protocol_whose_words_look_like_http(self, world: World, net: Network) -> None:
        net.greeter("a.example", 25)
        code = """
            c = dial("a.example", 25)
            c.recv(99)
            for piece in b"GET", b" key", b"\\n", b"more":
                c.send(piece)
                assert c.recv(99) == piece
            c.shutdown(socket.SHUT_WR)
            print(rest(c), end="")
        """
        assert world.inside(python(code), "--allow", "a.example:25").out == "bye\n"

    def test_large_bodies_arrive_whole_in_every_framing(self, world: World, net: Network) -> None:
        data = os.urandom(3_000_001)

        def serve(request: Request) -> None:
            if request.path == "/length":
                request.reply(request.body or data)
            elif request.path == "/chunks":
                request.stream(iter(functools.partial(io.BytesIO(data).read, 70_001), b""))
            else:
                request.writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + data)
                request.close_after()

        net.web("a.example", serve)
        script = """
            cd /tmp
            for site in http://a.example https://a.example; do
                curl -sS -I $site/length -o head --next $site/length -o 1 $site/chunks -o 2 $site/close -o 3
                curl -sS --data-binary @1 $site/length -o 4
                curl -sS -T - $site/length -o 5 <1
                sha256sum 1 2 3 4 5 | cut -c-64
            done
        """
        result = world.inside(script, "--name", "s", "--allow", "a.example")
        assert result.out.split() == [hashlib.sha256(data).hexdigest()] * 10
        closes = events(world, "s", "close")
        assert sum(entry["sent"] for entry in closes) // len(data) == 4
        assert sum(entry["received"] for entry in closes) // len(data) == 10

    def test_many_full_streams_in_both_directions(self, world: World, net: Network) -> None:
        """More of them are stalled at once than the gateway has pipes."""
        net.greeter("a.example", 25)
        code = """
            import random
            data = bytes(1) + random.Random(1).randbytes(20_000_000)
            streams = []
            for _ in range(12):
                c, sent = dial("a.example", 25), 0
                assert c.recv(99) == b"220 a.example ready\\n"
                c.settimeout(0.02)
                try:
                    while sent < len(data):
                        sent += c.send(memoryview(data)[sent:])
                except TimeoutError:
                    pass
                c.settimeout(None)
                c.shutdown(socket.SHUT_WR)
                streams.append((c, sent))
            print(sum(c.makefile("rb").read() == data[:sent] + b"bye\\n" for c, sent in streams))
        """
        assert world.inside(python(code), "--allow", "a.example:25").out == "12\n"

    def test_a_cut_response_and_an_early_one_reach_the_client(self, world: World, net: Network) -> None:
        answers = {
            "/length": b"200 OK\r\nContent-Length: 9\r\n\r\nhalf",
            "/chunks": b"200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
            "/early": b"413 Too Large\r\nContent-Length: 4\r\n\r\nfull",
        }

        def serve(request: Request) -> None:
            request.writer.write(b"HTTP/1.1 " + answers[request.path])
            request.close_after()
            if request.method == "PUT":
                request.reader.read()

        net.web("open.example", serve)
        net.web("ruled.example", serve)
        world.config("[hosts]\nopen.example = allow\nruled.example = * /**\n")
        script = """
            truncate -s 20G /tmp/data
            for site in http://open.example http://ruled.example https://ruled.example; do
                curl -s --http1.1 $site/length || echo " $?"
                curl -s --http1.1 $site/chunks || echo " $?"
                if curl -s $site/length || curl -s $site/chunks; then exit 1; fi >/dev/null
                curl -s -H Expect: -T /tmp/data -w ' %{http_code}\\n' $site/early
            done
        """
        assert world.inside(script).out == "half 18\nhalf 18\nfull 413\n" * 3

    def test_a_reset_is_passed_on(self, world: World, net: Network) -> None:
        def reset(connection: socket.socket) -> None:
            connection.recv(1)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

        net.tcp("a.example", 25, reset)
        code = "c = dial('a.example', 25); c.send(bytes(1)); c.recv(1)"
        assert "ConnectionResetError" in world.inside(python(code), "--allow", "a.example:25", status=1).err

    def test_a_silent_stream_stays_open(self, world: World, net: Network) -> None:
        """The default outlasts the gateway's short timers. Set WEIR_TEST_SILENCE=600 to outlast all."""
        seconds = float(os.environ.get("WEIR_TEST_SILENCE", 2.5))

        def pieces() -> Iterator[str]:
            yield "early "
            time.sleep(seconds)
            yield "late"

        names = ["open.example", "ruled.example"]
        for name in names:
            net.web(name, lambda request: request.stream(pieces()))
        world.config("[hosts]\nopen.example = allow\nruled.example = GET /**\n")
        session = world.start("s")
        clients = [
            session.spawn(f"curl -sS {scheme}://{name}") for name in names for scheme in ("http", "https")
        ]
        assert [client.wait(seconds + DEADLINE).out for client in clients] == ["early late"] * 4

    def test_a_thousand_open_connections(self, world: World, net: Network) -> None:
        with net.outside():
            listener = socket.create_server((net.host("a.example"), 25), backlog=4096)
        code = """
            connections = [dial("a.example", 25) for _ in range(1000)]
            print(sum(c.recv(2) == b"hi" for c in connections))
        """
        client = world.start("s", "--allow", "a.example:25").spawn(python(code))
        with listener:
            listener.settimeout(60)
            accepted = [listener.accept()[0] for _ in range(1000)]
        for connection in accepted:
            with connection:
                connection.send(b"hi")
        assert client.wait().out == "1000\n"

    def test_past_the_limit_new_connections_are_closed(self, world: World, net: Network) -> None:
        net.greeter("a.example", 25)
        code = "print(sum(c.recv(3) == b'220' for c in [dial('a.example', 25) for _ in range(100)]))"
        run = ["weir", "run", "--allow", "a.example:25", "--", "sh", "-c", python(code)]
        assert world.run("prlimit", "--nofile=256", *run).out == "64\n"

    def test_without_its_gateway_a_session_ends(self, world: World, net: Network) -> None:
        server = net.greeter("a.example", 25)
        code = "open('work', 'w').close(); c = dial('a.example', 25); print(c.recv(99)); time.sleep(3600)"
        run = world.spawn("weir", "run", "-n", "s", "--allow", "a.example:25", "--", "sh", "-c", python(code))
        run.wait_for("ready")
        os.kill(gateway_pid(), signal.SIGKILL)
        result = run.wait()
        assert result.status == 125 and "gateway" in result.err
        wait_until(lambda: not server.open and not running_processes())
        assert "work" in world.weir("diff", "s", "--stat").out


def gateway_pid() -> int:
    (pid,) = [each.pid for each in running_processes() if each.name == "weir-gateway"]
    return pid
