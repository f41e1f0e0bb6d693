"""HTTP/2 on the hosts that weir opens, against nghttpd and gRPC's own server and client."""

import hashlib
import os
import shlex
import textwrap
import threading

import pytest
from clients import events
from harness.network import Network
from harness.wait import DEADLINE, wait_until
from harness.world import World

GRPC_SERVER = """
import concurrent.futures, sys, grpc

def talk(requests, context):
    context.set_trailing_metadata([("got", dict(context.invocation_metadata())["authorization"])])
    for request in requests:
        yield request.upper()

def fail(request, context):
    context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")

methods = {"Talk": grpc.stream_stream_rpc_method_handler(talk)}
methods["Fail"] = grpc.unary_unary_rpc_method_handler(fail)
handlers = [grpc.method_handlers_generic_handler("s", methods)]
server = grpc.server(concurrent.futures.ThreadPoolExecutor(), handlers)
pem = open(sys.argv[2], "rb").read()
server.add_secure_port(sys.argv[1] + ":443", grpc.ssl_server_credentials([(pem, pem)]))
server.start()
server.wait_for_termination()
"""
GRPC_CLIENT = """
import os, queue, grpc

channel = grpc.secure_channel("rpc.example:443", grpc.ssl_channel_credentials())
said = queue.Queue()
token = [("authorization", "Bearer " + os.environ["TOKEN"])]
call = channel.stream_stream("/s/Talk")(iter(said.get, None), metadata=token)
for word in (b"one", b"two" * 500000):
    said.put(word)
    assert next(call) == word.upper()
for method in ("Fail", "Other"):
    try:
        channel.unary_unary("/s/" + method)(b"")
    except grpc.RpcError as error:
        print(error.code().name)
said.put(None)
print(list(call), call.code().name, call.trailing_metadata()[0].value)
"""


def test_grpc_streams_both_ways_through_a_gate(world: World, net: Network) -> None:
    address = net.host("rpc.example")
    certificate = net.authority.issue("rpc.example")
    world.daemon("/usr/bin/python3", "-c", GRPC_SERVER, address, certificate, address=address, port=443)
    world.config(
        "[gate.rpc]\nhosts = rpc.example\nenv = TOKEN\nsecret = env:REAL\nallow = POST /s/Talk, POST /s/Fail"
    )
    world.env["REAL"] = "made-up-token"
    result = world.inside("/usr/bin/python3 -c " + shlex.quote(GRPC_CLIENT), "--gate", "rpc", "--ask", "0")
    assert result.out == f"NOT_FOUND\nPERMISSION_DENIED\n[] OK Bearer {'*' * 13}\n"


@pytest.fixture
def content(world: World, net: Network) -> bytes:
    """What https://two.example/large holds. That server speaks only HTTP/2, and echoes uploads."""
    made, address = os.urandom(5 << 20), net.host("two.example")
    folder = world.write(world.home / "site/large", made).parent
    world.write(folder / "empty", "")
    pem = net.authority.issue("two.example")
    command = ("nghttpd", "--echo-upload", "-d", folder, "-a", address, "443", pem, pem)
    world.daemon(*command, address=address, port=443, env={"PATH": "/usr/sbin:/usr/bin"})
    return made


def test_bodies_arrive_whole_and_are_counted_once(world: World, content: bytes) -> None:
    world.config("[hosts]\ntwo.example = * /**\n")
    script = """
        site=https://two.example
        curl -sS -I $site/large -o /dev/null --next $site/empty \
            --next $site/large -o /tmp/a -w '%{http_version}\\n'
        sha256sum </tmp/a
        curl -sS --data-binary @/tmp/a $site/echo | sha256sum
        curl -sS -T - $site/echo </tmp/a | sha256sum
    """
    assert world.inside(script, "-n", "s").out == "2\n" + f"{hashlib.sha256(content).hexdigest()}  -\n" * 3
    received = [each["received"] for each in events(world, "s", "close")]
    assert len(received) == 3 and all(len(content) < each < len(content) * 1.1 for each in received)


def test_many_streams_share_a_connection(world: World, content: bytes) -> None:
    world.config("[hosts]\ntwo.example = read\n")
    out = world.inside("h2load -n 600 -c 1 -m 150 https://two.example/empty", "-n", "s").out
    assert "600 succeeded" in out and len(events(world, "s", "connect")) == 1


def test_a_held_request_holds_only_its_own_stream(world: World, net: Network) -> None:
    site = net.web("api.example")
    world.config("[hosts]\napi.example = GET /free\n")
    script = """
        const client = require("http2").connect("https://api.example");
        const get = (path) => client.request({":path": path}).on("end", () => console.log(path)).resume();
        get("/held").on("end", () => client.close());
        const given_up = get("/given-up").on("error", () => {});
        get("/free").on("end", () => setTimeout(() => given_up.close(8), 300));
    """
    client = world.start("s").spawn("node -e " + shlex.quote(textwrap.dedent(script)))
    client.wait_for("/free")
    wait_until(lambda: sorted(each["state"] for each in world.pending()) == ["held", "queued"])
    for question in sorted(world.pending(), key=lambda each: each["path"]):
        world.weir("allow", question["id"], "--for", "once")
    assert client.wait().status == 0
    assert [request.path for request in site.requests] == ["/free", "/held"]
    assert len(events(world, "s", "connect")) == 1


def test_an_upload_waits_for_a_slow_server(world: World, net: Network) -> None:
    done = threading.Event()
    net.web("slow.example", lambda request: done.wait(DEADLINE))
    world.config("[hosts]\nslow.example = PUT /**\n")
    script = "truncate -s 1G /tmp/a; curl -s --http2 -m 2 -T /tmp/a -w %{size_upload} https://slow.example/a"
    sent = int(world.inside(script, status=28).out)
    done.set()
    assert 0 < sent < 32 << 20
