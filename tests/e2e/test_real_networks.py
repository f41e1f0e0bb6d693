"""Forwarded ports, [resolve], proxies, IPv6 and DNS changes, with real clients and real servers."""

import functools
import io
import shutil
import socket
import tarfile
import zipfile
from pathlib import Path

import pytest
from clients import events, python
from harness.certificates import Authority
from harness.network import OWN_ADDRESS, Network
from harness.servers import Request
from harness.wait import DEADLINE, wait_until
from harness.world import World

SERVER = """
family = socket.AF_INET6 if ":" in {address!r} else socket.AF_INET
server = socket.create_server(({address!r}, 3000), family=family)
print("listening")
while True:
    with server.accept()[0] as c:
        c.send(b"inside")
"""


def greeting(address: str, port: int) -> bytes:
    with socket.create_connection((address, port), timeout=60) as connection:
        return connection.recv(99)


def program(name: str, *folders: str) -> str:
    found = shutil.which(name, path=":".join([*folders, "/usr/local/bin:/usr/bin:/usr/sbin"]))
    if not found:
        pytest.skip(f"{name} is not installed")
    return found


def serve_files(files: dict[str, bytes], request: Request) -> None:
    path = request.path.partition("?")[0]
    kind = "text/html" if path.endswith("/") else "application/octet-stream"
    request.reply(files.get(path, b""), 200 if path in files else 404, {"Content-Type": kind})


class TestPorts:
    @pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
    def test_a_server_inside_is_private_until_published(self, world: World, address: str) -> None:
        session = world.start("s")
        session.spawn(python(SERVER.format(address=address))).wait_for("listening")
        assert session.sh(python(f"print(rest(dial('{address}', 3000)))")).out == "inside\n"
        assert world.pending() == []
        with pytest.raises(ConnectionRefusedError):
            greeting(address, 3000)

        assert world.weir("publish", "s", "3000").out == "localhost:3000\n"
        assert greeting("127.0.0.1", 3000) == greeting("::1", 3000) == b"inside"
        world.weir("publish", "s", "3000", "--remove")
        wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", 3000)))
        assert world.weir("publish", "s", "8080:3000").out == "localhost:8080\n"
        assert greeting("127.0.0.1", 8080) == b"inside"
        with pytest.raises(ConnectionRefusedError):
            greeting(OWN_ADDRESS, 8080)

    def test_a_taken_port_moves_and_lasts_over_a_resume(self, world: World, net: Network) -> None:
        net.greeter("taken", 3000, "127.0.0.1")
        script = "touch work; " + python(SERVER.format(address="127.0.0.1"))
        started = world.inside(script, "--detach", "--name", "s", "--publish", "3000")
        assert "localhost:3001" in started.err
        world.weir("host-port", "s", "3000:4000")
        world.weir("stop", "s")

        world.weir("resume", "s", "--detach")
        reply = world.weir("exec", "s", "--", "sh", "-c", python("print(dial('localhost', 4000).recv(9))"))
        assert reply.out == "b'220 taken'\n"
        wait_until(
            lambda: world.run("curl", "-s", "--http0.9", "localhost:3001", status=None).out == "inside"
        )

    def test_the_configuration_publishes(self, world: World) -> None:
        world.config("[network]\npublish = 8080:3000\n")
        world.start("s").spawn(python(SERVER.format(address="127.0.0.1"))).wait_for("listening")
        assert greeting("127.0.0.1", 8080) == b"inside"

    def test_host_ports_follow_the_configuration(self, world: World, net: Network) -> None:
        server = net.greeter("db", 5000, "::1")
        session = world.start("s")
        reach = python("c = dial('127.0.0.1', 5000); print(c.recv(99)); c.recv(1)")
        assert "ConnectionRefusedError" in session.sh(reach, status=1).err

        world.config("[network]\nhost_ports = 5000\n")
        wait_until(lambda: events(world, "s", "host_port", port=5000))
        client = session.spawn(reach)
        client.wait_for("220 db")
        world.config("")
        assert "ConnectionResetError" in client.wait().err
        assert "ConnectionRefusedError" in session.sh(reach, status=1).err
        assert server.connections == 1

    def test_wrong_uses_are_named(self, world: World) -> None:
        world.start("s", "--host-port", "5000")
        assert "already a host port" in world.weir("publish", "s", "5000", status=1).err
        assert "not published" in world.weir("publish", "s", "5001", "--remove", status=1).err
        world.weir("publish", "s", "70000", status=2)
        world.start("t", "--mode", "trusted")
        assert "trusted" in world.weir("publish", "t", "3000", status=1).err


class TestNames:
    def test_resolve_stands_in_for_dns(self, world: World, net: Network) -> None:
        net.web("staging.example", address="203.0.113.7")
        net.dns.point("staging.example", "203.0.113.8")
        world.config("[resolve]\nstaging.example = 203.0.113.7\n")
        assert world.inside("curl -s http://staging.example", "--ask", "0").out.startswith("weir: ")
        result = world.inside("curl -sS https://staging.example", "--allow", "staging.example")
        assert (result.out, net.dns.queries) == ("hello from staging.example\n", [])

    def test_dns_changes_in_mid_session(self, world: World, net: Network) -> None:
        addresses = ["203.0.113.7", "2001:db8:1::7", "203.0.113.8"]
        sites = [net.web("a.example", address=address) for address in addresses]
        session = world.start("s", "--allow", "a.example", "--allow", "b.example")
        dead = ["203.0.113.200", "2001:db8:2::1"]
        for site, answer in zip(sites, [[addresses[0]], [addresses[1]], [*dead, addresses[2]]]):
            net.dns.point("a.example", *answer)
            wait_until(lambda: session.sh("curl -sSf http://a.example; sleep 0.2") and site.requests)

        other_server = net.udp("dns.example", 53, "198.51.100.54")
        world.etc("resolv.conf", "nameserver 198.51.100.54\n")
        session.spawn("curl http://b.example")
        other_server.settimeout(DEADLINE)
        assert b"\x01b\x07example" in other_server.recv(512)

    def test_a_company_authority_verifies_an_inspected_host(self, world: World, net: Network) -> None:
        company = Authority("Company")
        net.web("a.example", tls=company.server_context("a.example"))
        world.config("[hosts]\na.example = GET /**\n")
        assert "certificate is not trusted" in world.inside("curl -sS https://a.example").out
        trusted = world.inside("curl -sS https://a.example", env={"SSL_CERT_FILE": str(company.file)})
        assert trusted.out == "hello from a.example\n"


class TestProxy:
    @pytest.fixture
    def log(self, world: World, net: Network) -> Path:
        """Starts tinyproxy, with a password, and points the host's variables at it."""
        address, log = net.host("proxy.example", "10.99.0.8"), world.home / "proxy.log"
        settings = f'Listen {address}\nPort 3128\nBasicAuth me pass-word\nLogFile "{log}"\nLogLevel Connect\n'
        file = world.write(world.home / "proxy.conf", settings)
        world.daemon(program("tinyproxy"), "-d", "-c", file, address=address, port=3128)
        world.env["HTTPS_PROXY"] = world.env["http_proxy"] = "http://me:pass%2Dword@proxy.example:3128"
        return log

    def test_curl_goes_through_it_and_never_sees_the_password(
        self, world: World, net: Network, log: Path
    ) -> None:
        names = ["a.example", "direct.example", "api.example"]
        sites = [net.web(name) for name in names]
        world.env["NO_PROXY"] = "direct.example"
        world.config("[hosts]\na.example = allow\ndirect.example = allow\napi.example = GET /**\n")
        urls = " ".join(
            f"{scheme}://{name}/{path}" for name in names for scheme in ("http", "https") for path in "12"
        )
        result = world.inside(f"curl -sS {urls}; env >&2")
        assert result.out == "".join(f"hello from {name}\n" * 4 for name in names)
        assert "proxy.example" not in result.err

        seen = log.read_text()
        assert all(f"GET http://{name}/2" in seen and f"CONNECT {name}:443" in seen for name in names[::2])
        assert "direct.example" not in seen
        assert not any(
            "Proxy-Authorization" in request.headers for site in sites for request in site.requests
        )

    def test_a_target_cannot_name_another_host_to_it(self, world: World, net: Network, log: Path) -> None:
        allowed, other = net.web("a.example"), net.web("b.example")
        script = """
            for target in '*@b.example/' 'http://a.example?@b.example/'; do
                curl -s -o /dev/null -w '%{http_code} ' --request-target "$target" http://a.example
            done
        """
        assert world.inside(script, "--allow", "a.example").out == "400 200 "
        assert (len(allowed.requests), other.connections) == (1, 0)

    def test_its_refusal_is_explained(self, world: World, net: Network, log: Path) -> None:
        site = net.web("a.example")
        script = "curl -s https://a.example || cat /run/weir/refusals"
        for url, words in ("proxy.example:3128", "credentials in HTTPS_PROXY"), (
            "socks5://x",
            "only kind of proxy",
        ):
            assert words in world.inside(script, "--allow", "a.example", env={"HTTPS_PROXY": url}).out
        assert site.connections == 0


class TestRealClients:
    def test_npm_install_and_fetch(self, world: World, net: Network) -> None:
        program("npm")
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            tar.add(
                world.write("/tmp/p/package.json", '{"name": "left", "version": "1.0.0"}').parent, "package"
            )
        listing = """{"name": "left", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
            {"name": "left", "version": "1.0.0", "dist": {"tarball": "https://npm.example/left.tgz"}}}}"""
        files = {"/left": listing.encode(), "/left.tgz": archive.getvalue()}
        net.web("npm.example", functools.partial(serve_files, files))
        script = """
            export NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt
            npm install --silent --no-audit --no-update-notifier --registry https://npm.example left
            node -e 'fetch("https://npm.example/left").then(reply => {
                console.log(reply.status, require("left/package").version)
            })'
        """
        assert world.inside(script, "--allow", "npm.example").out == "200 1.0.0\n"

    def test_pip_install(self, world: World, net: Network) -> None:
        wheel, name = io.BytesIO(), "left-1.0-py3-none-any.whl"
        with zipfile.ZipFile(wheel, "w") as archive:
            archive.writestr("left.py", "print('installed')")
            archive.writestr(
                "left-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: left\nVersion: 1.0\n"
            )
            archive.writestr("left-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            archive.writestr("left-1.0.dist-info/RECORD", "")
        files = {"/simple/left/": f'<a href="/{name}">{name}</a>'.encode(), f"/{name}": wheel.getvalue()}
        net.web("pypi.example", functools.partial(serve_files, files))
        script = """
            /usr/bin/python3 -m pip --isolated install -q -t /tmp/t -i https://pypi.example/simple left
            /usr/bin/python3 /tmp/t/left.py
        """
        assert world.inside(script, "--allow", "pypi.example").out == "installed\n"

    def test_git_clone_over_https_and_ssh(self, world: World, net: Network) -> None:
        bare = world.home / "served.git"
        world.sh(f"git clone -q --bare . {bare}; git -C {bare} update-server-info")
        files = {
            f"/{path.relative_to(bare)}": path.read_bytes() for path in bare.rglob("*") if path.is_file()
        }
        address = net.web("git.example", functools.partial(serve_files, files)).address
        world.sh(f"ssh-keygen -q -t ed25519 -N '' -f key; cp key.pub {world.home}/keys")
        settings = [f"ListenAddress={address}", f"AuthorizedKeysFile={world.home}/keys", "StrictModes=no"]
        sshd = [program("sshd"), "-De", "-f", "/dev/null", "-h", world.project / "key", "-oPidFile=none"]
        world.daemon(*sshd, *(f"-o{setting}" for setting in settings), address=address, port=22)
        script = f"""
            install -m 600 key /tmp/key
            export GIT_SSH_COMMAND='ssh -i /tmp/key -o StrictHostKeyChecking=no'
            git clone -q https://git.example/ /tmp/a
            git clone -q git.example:{bare} /tmp/b
            cat /tmp/a/README.md /tmp/b/README.md
        """
        assert (
            world.inside(script, "--allow", "git.example", "--allow", "git.example:22").out == "# shop\n" * 2
        )

    def test_psql_reaches_the_hosts_postgres(self, world: World) -> None:
        tools = Path(program("initdb", *map(str, Path("/usr/lib/postgresql").glob("*/bin")))).resolve().parent
        data = world.home / "data"
        world.run(tools / "initdb", "--no-sync", "--auth=trust", data)
        world.daemon(tools / "postgres", "-D", data, "-k", "", "-F", address="127.0.0.1", port=5432)
        wait_until(lambda: world.run(tools / "pg_isready", "-h", "127.0.0.1", status=None).status == 0)
        query = f"{tools}/psql -h localhost -Atc 'select 6 * 7' postgres"
        assert "Connection refused" in world.inside(query, status=2).err
        assert world.inside(query, "--host-port", "5432").out == "42\n"

        world.config("[resolve]\ndb.example = 127.0.0.1\n")
        by_name = query.replace("localhost", "db.example")
        world.inside(by_name, "--ask", "0", status=2)
        assert world.inside(by_name, "--allow", "db.example:5432", "--allow", "127.0.0.1:5432").out == "42\n"
