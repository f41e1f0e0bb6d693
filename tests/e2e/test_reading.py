"""`read`, as a rule, an answer, a preset's form and `weir open --read`; and what a question shows."""

import json

import pytest
from clients import events
from forges import serve_git
from harness.network import Network
from harness.servers import Request
from harness.world import World
from registries import Registry

STATUS = "curl -s -o /dev/null -w '%{http_code} '"
# Debian 12's Cargo has the sparse index only as an unstable feature.
CARGO = "RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_SPARSE_REGISTRY=true cargo"


def test_only_plain_reading_passes(world: World, net: Network) -> None:
    site = net.web("docs.example")
    world.config("[hosts]\ndocs.example = read\n")
    asked = [
        "-d x",
        "-X DELETE",
        "-X GET -d x",
        "-H 'Authorization: Bearer mine'",
        "--http1.1 -H 'Upgrade: websocket' -H 'Connection: upgrade'",
        "-G -d access_token=mine",
        "--request-target /a/git-upload-pack -d 0009hello",
        '--request-target /-/npm/v1/security/advisories/bulk -d \'{"a": ["a secret, at length!"]}\'',
    ]
    passed = ["-H 'X-Data: secret' -H 'Range: bytes=0-1' -b a=b", "-I", "-X OPTIONS"]
    script = "\n".join(f"{STATUS} {options} https://docs.example/a" for options in passed + asked)
    assert world.inside(script, "--ask", "0").out == "200 " * len(passed) + "403 " * len(asked)
    assert [request.method for request in site.requests] == ["GET", "HEAD", "OPTIONS"]
    assert {name.lower() for name in site.requests[0].headers} == {"host", "user-agent", "accept", "range"}


def test_wget_reads_too_and_a_whole_allowance_says_that_the_limit_stays(world: World, net: Network) -> None:
    net.web("docs.example")
    world.config("[hosts]\ndocs.example = read\n")
    assert world.start("s").sh("wget -qO- https://docs.example/").out == "hello from docs.example\n"
    assert "a rule still limits" in world.weir("allow", "docs.example").err


@pytest.mark.parametrize(
    "text, message",
    [
        ("[packages]\nmin_age = 3", "needs a unit, such as 3d"),
        ("[gate.a]\nhosts = a.example\nallow = read", "write GET /**"),
        ("[network]\npresets = npm:raed", "did you mean 'npm:read'"),
    ],
)
def test_a_line_that_would_not_do_what_it_seems_to_is_refused(world: World, text: str, message: str) -> None:
    world.config(text)
    assert message in world.inside("true", status=125).err


def test_a_cookie_goes_back_only_to_the_server_that_set_it(world: World, net: Network) -> None:
    def serve(request: Request) -> None:
        request.reply(f"{request.headers['Cookie']}\n", headers={"Set-Cookie": "seen=1; Path=/"})

    net.web("a.example", serve)
    net.web("b.example", serve)
    world.config("[hosts]\nb.example = read\n[gate.a]\nhosts = a.example\nallow = GET /**\n")
    script = "for host in a a b b; do curl -sS -b 'seen=1; session=mine' https://$host.example; done"
    assert world.inside(script, "--gate", "a").out.split() == ["None", "seen=1"] * 2


def test_an_answer_allows_reading_and_a_write_shows_its_body(world: World, net: Network) -> None:
    site = net.web("docs.example")
    session = world.start("s")
    reading = session.spawn("curl -sS https://docs.example")
    assert "reading docs.example" in world.weir("allow", world.question("docs.example")["id"], "--read").err
    assert reading.wait().out == "hello from docs.example\n"

    writing = session.spawn(r"printf 'title=hi\033[2J' | curl -sS --data-binary @- https://docs.example/new")
    question = world.question("docs.example")
    assert (question["preview"], question["action"]) == ("title=hi\x1b[2J", None)
    assert "title=hi\\x1b[2J" in world.weir("pending").out
    world.weir("allow", question["id"], "--for", "once")
    writing.wait()
    assert site.requests[-1].body == b"title=hi\x1b[2J"


def test_once_is_for_the_body_that_was_shown(world: World, net: Network) -> None:
    site = net.web("docs.example")
    world.config("[hosts]\ndocs.example = read\n")
    session = world.start("s", "--ask", "0")
    session.sh("curl -sS -d good https://docs.example")
    world.weir("allow", world.question("docs.example")["id"], "--for", "once")
    session.sh("curl -sS -d evil https://docs.example; curl -sS -d good https://docs.example")
    assert [request.body for request in site.requests] == [b"good"]


def test_a_session_can_be_opened_for_reading(world: World, net: Network) -> None:
    net.web("any.example")
    net.web("inner.example", address="10.99.0.7")
    session = world.start("s", "--ask", "0")
    opened = world.weir("open", "s", "--read", "--for", "5m", "--why", "research")
    assert "URL" in opened.out + opened.err
    script = f"{STATUS} https://any.example; {STATUS} -d x https://any.example; {STATUS} http://inner.example"
    assert session.sh(script).out == "200 403 403 "
    assert events(world, "s", "open", read=True)


def test_a_read_preset_can_be_revoked_by_its_name(world: World) -> None:
    world.config("[network]\npresets = npm:read, go\n")
    world.weir("revoke", "npm")
    assert "npm" not in (world.home / ".config/weir/config.ini").read_text()


class TestPresets:
    @pytest.fixture(autouse=True)
    def presets(self, world: World) -> None:
        names = ", ".join(f"{name}:read" for name in ("npm", "pypi", "crates", "go", "github"))
        world.config(f"[network]\npresets = {names}\n[packages]\nmin_age = 3d\n")

    def test_installs_ask_nothing_and_are_in_the_receipt(self, world: World, net: Network) -> None:
        npm = Registry(net, "registry.npmjs.org")
        npm.add_npm("left-pad")
        npm.add_npm("@acme/pad")
        Registry(net, "pypi.org", "files.pythonhosted.org").add_wheel("padding")
        Registry(net, "index.crates.io", "static.crates.io").add_crate("padded")
        Registry(net, "proxy.golang.org").add_module("pad.example/pad")
        world.git("clone", "-q", "--bare", ".", world.home / "forge/pad.git")
        net.web("github.com", lambda request: serve_git(request, world.home / "forge", None))
        world.write("package.json", "{}")
        world.write("Cargo.toml", '[package]\nname = "a"\nversion = "0.1.0"\n[dependencies]\npadded = "1"\n')
        world.write("src/lib.rs", "")
        world.write("go.mod", "module a\nrequire pad.example/pad v1.0.0\n")
        script = f"""
            npm install left-pad @acme/pad
            /usr/bin/python3 -m pip install --target /tmp/python padding
            {CARGO} fetch
            GONOSUMDB=* GOFLAGS=-modcacherw go mod download pad.example/pad
            git clone https://github.com/pad.git /tmp/pad
        """
        world.inside(script, "-n", "s", "--ask", "0")
        assert events(world, "s", "question") == [] and npm.methods() == {"GET", "POST"}
        receipt = world.weir("receipt", "s", "--format", "markdown").out
        for package in (
            "npm:left-pad@1.0.0",
            "npm:@acme/pad@1.0.0",
            "pypi:padding@1.0",
            "crates:padded@1.0.0",
        ):
            assert f"`{package}`" in receipt

    def test_publishing_and_pushing_are_held_with_their_sentences(self, world: World, net: Network) -> None:
        npm = Registry(net, "registry.npmjs.org")
        world.git("clone", "-q", "--bare", ".", world.home / "forge/pad.git")
        net.web("github.com", lambda request: serve_git(request, world.home / "forge", None))
        world.write("package.json", json.dumps({"name": "left-pad", "version": "1.0.0"}))
        session = world.start("s")
        for host, script, action in (
            (npm.host, f"npm publish --//{npm.host}/:_authToken=mine", "publish left-pad@1.0.0 to npm"),
            (
                "github.com",
                "git push https://github.com/pad.git HEAD:refs/heads/new",
                "push to refs/heads/new",
            ),
        ):
            command = session.spawn(script)
            question = world.question(host)
            while question["method"] == "GET":  # Newer releases of npm first look, with their credential.
                world.weir("deny", question["id"], "--for", "once")
                question = world.question(host)
            assert question["action"] == action and command.running, question
            world.weir("allow", question["id"], "--for", "once")
            assert command.wait().status == 0
        assert "PUT" in npm.methods() and world.git("branch", "-l", "new", cwd=world.home / "forge/pad.git")
