"""Configuration files as people save them, trust, and `weir init`."""

import os
from typing import Any

from harness.network import Network
from harness.world import World

CLEAN = "[network]\nask = 5\n[hosts]\ndb.example:5432 = allow\npaste.example = deny\n"


def settings(world: World) -> list[tuple[str, str, str]]:
    """What the files set, trusted or not."""
    rows: list[dict[str, Any]] = world.weir("config", "--json").json()
    return [(row["section"], row["key"], row["value"]) for row in rows if row["origin"] != "default"]


def test_ordinary_spellings_are_the_clean_file(world: World) -> None:
    spellings = [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.rstrip().encode(),
        CLEAN.replace("\n", "\n \t").encode(),
        CLEAN.upper().encode(),
        CLEAN.replace(" = ", ": ").encode(),
        CLEAN.replace("]", "] ; a comment").encode(),
    ]
    for spelling in spellings:
        world.write(world.home / ".config/weir/config.ini", spelling)
        assert settings(world) == [
            ("network", "ask", "5"),
            ("hosts", "db.example:5432", "allow"),
            ("hosts", "paste.example", "deny"),
        ], spelling


def test_a_mistake_stops_the_start_and_says_where(world: World) -> None:
    mistakes = {
        "[hosts]\nx.example = deny\nx.example = allow\n": "3: 'x.example' has another value on line 2",
        "[network]\naks = 5\n": "2: unknown key 'aks'; did you mean 'ask'?",
        "[sesion]\n": "1: unknown section 'sesion'; did you mean 'session'?",
        "[hosts]\nx.example = dney\n": "2: unknown value 'dney'; did you mean 'deny'?",
        "[session]\nsetup = make; make test\n": "2: the text after ';' would be lost; quote",
        "[files]\nhide = " + "abcdefgh, " * 7000: "2: this is 69999 bytes long, and the limit is 65536",
    }
    for text, complaint in mistakes.items():
        file = world.write(".weir.ini", text)
        result = world.inside("echo started", status=125)
        assert f"{file}:{complaint}" in result.err and result.out == ""


def test_a_list_of_300_is_read_whole(world: World) -> None:
    world.config("[session]\nenv = " + ", ".join(f"VARIABLE_{n}={n}" for n in range(300)))
    assert world.inside("env | grep -c ^VARIABLE_; echo $VARIABLE_299").out == "300\n299\n"


def test_what_is_not_a_small_regular_file_is_refused(world: World) -> None:
    file = world.write(".weir.ini", ";" * (1024 * 1024 + 1))
    assert "larger than 1 MB" in world.inside("true", status=125).err
    file.unlink()
    file.symlink_to("moved.ini")
    assert "leads nowhere" in world.inside("true", status=125).err
    for make in (lambda: file.symlink_to("/dev/zero"), lambda: os.mkfifo(file), file.mkdir):
        file.unlink()
        make()
        assert "not a regular file" in world.inside("true", status=125).err


def test_a_cloned_file_counts_only_as_far_as_it_was_trusted(world: World, net: Network) -> None:
    net.web("a.example")
    net.web("b.example")
    world.write(world.home / "notes/todo", "private\n")
    world.env["API_KEY"] = "hunter2"
    text = "[session]\nmode = trusted\nenv = API_KEY\n[files]\nread = ~/notes\n[hosts]\na.example = allow\n"
    world.write(".weir.ini", text)
    probe = f"""
        curl -fs https://a.example/ || :
        curl -fs https://b.example/ || :
        cat {world.home}/notes/todo 2>/dev/null || :
        echo "key=$API_KEY"
    """
    before = world.inside(probe, "--ask", "0")
    assert before.out == "key=\n"
    assert ".weir.ini:7: [hosts] a.example = allow does not count until you run `weir trust`" in before.err

    refused = world.weir("trust", status=1)
    assert "--yes" in refused.err and "+ [files] read = ~/notes" in refused.out
    world.weir("trust", "--yes")
    world.write(".weir.ini", text + "b.example = allow\n")
    after = world.inside(probe, "--ask", "0")
    assert after.out == "hello from a.example\nprivate\nkey=hunter2\n"
    assert "cannot choose trusted mode" in after.err and "b.example = allow does not count" in after.err

    clone = world.new_project(world.home / "clone")
    world.write(clone / ".weir.ini", text)
    assert world.inside(probe, "--ask", "0", cwd=clone).out == "key=\n"


class TestInit:
    def test_it_proposes_presets_and_mirrors_without_tokens(self, world: World) -> None:
        for name in ("package-lock.json", "api/requirements-dev.txt", "go.sum", "pom.xml", "environment.yml"):
            world.write(name, "")
        home = {
            ".npmrc": "registry=https://npm.corp.example/repo/\n//npm.corp.example/:_authToken=SECRET\n"
            "@acme:registry=https://acme.example:8443/@acme/SECRET/\nhttps-proxy=http://proxy.example\n",
            ".config/pip/pip.conf": "[global]\n"
            "index-url = https://me:SEC/RET@pip.corp.example/simple?k=SECRET\n",
            ".m2/settings.xml": "<!--\n<url>https://old.example</url> -->\n"
            "<url>http://localhost:8081/m2</url>\n",
            ".condarc": "channel_alias: https://conda.corp.example/t/SECRET\n",
        }
        for name, text in home.items():
            world.write(world.home / name, text)
        world.env["GOPROXY"] = "https://go.corp.example,https://proxy.golang.org,direct"

        result = world.weir("init")
        text = (world.project / ".weir.ini").read_text()
        assert "SEC" not in text + result.err and len(text.splitlines()) < 35
        assert "CONDA_CHANNEL_ALIAS is left unset" in result.err and "weir trust" in result.err
        assert set(settings(world)) == {
            *(("network", "presets", f"{name}:read") for name in ("npm", "pypi", "go", "maven", "conda")),
            *(("hosts", f"{name}.corp.example", "read") for name in ("npm", "pip", "go", "conda")),
            ("hosts", "acme.example:8443", "read"),
            ("packages", "min_age", "72h"),
            ("network", "host_ports", "8081"),
            ("session", "env", "NPM_CONFIG_REGISTRY=https://npm.corp.example/repo/"),
            ("session", "env", "PIP_INDEX_URL=https://pip.corp.example/simple"),
            ("session", "env", "GOPROXY=https://go.corp.example"),
        }
        assert {rule["decision"] for rule in world.weir("rules", "--json").json()} == {"ask"}
        assert "exists" in world.weir("init", status=1).err
        assert world.weir("init", "--print").out == text

    def test_with_yes_the_registry_needs_no_answer(self, world: World, net: Network) -> None:
        net.web("registry.npmjs.org")
        world.write("yarn.lock", "")
        world.weir("init", "--yes")
        assert world.inside("curl -fsS https://registry.npmjs.org/", "--ask", "0").status == 0

    def test_it_takes_a_devcontainer_and_says_what_it_left_out(self, world: World) -> None:
        file = world.write(
            ".devcontainer/devcontainer.json",
            r"""
            { // See https://containers.example
              "name": "shop", "image": "registry.example/node:22", /* pinned */
              "mounts": [],
              "containerEnv": {
                "URL": "http://a/#b, c", "EDITOR": "${localEnv:EDITOR}", "DIR": "${containerWorkspaceFolder}",
                "SNEAKY": "x\n[hosts]\nevil.example = allow",
              },
              "postCreateCommand": {"deps": "npm ci; echo \"it's\"", "db": ["make", "a b"]},
              "forwardPorts": [3000, "db:5432",],
            }
            """,
        )
        left_out = "containerEnv.DIR, containerEnv.SNEAKY, forwardPorts db:5432, mounts"
        assert f"left out of devcontainer.json: {left_out}" in world.weir("init").err
        assert settings(world) == [
            ("session", "image", "registry.example/node:22"),
            ("session", "setup", """( npm ci; echo "it's" ) && ( make 'a b' )"""),
            ("session", "env", "URL=http://a/#b, c"),
            ("session", "env", "EDITOR"),
            ("network", "presets", "mcr:read"),
            ("network", "publish", "3000"),
        ]
        file.write_text("{")
        assert "nothing was taken from" in world.weir("init", "--print").err


def test_another_repository_at_the_same_path_gets_neither_mode_nor_trust(world: World) -> None:
    wishes = "[session]\nenv = WISH=granted\n"
    report = 'echo "$WEIR_MODE $WISH"'
    world.write(".weir.ini", wishes)
    world.weir("trust", "--yes")
    assert world.inside(report).out == "sandboxed granted\n"
    world.weir("mode", "trusted", "--why", "a test", "--yes")
    assert world.inside(report).out.startswith("trusted")

    world.sh(f"rm -rf {world.project}", cwd=world.home)
    world.new_project(world.project)
    world.write(".weir.ini", wishes)
    result = world.inside(report)
    assert result.out == "sandboxed \n" and "weir trust" in result.err


def test_a_list_of_requests_restricts_before_it_is_trusted_and_allows_nothing(
    world: World, net: Network
) -> None:
    sites = [net.web("api.example"), net.web("other.example")]
    world.config("[network]\nask = 0\n[hosts]\napi.example = allow\n")
    world.write(".weir.ini", "[hosts]\napi.example = GET /v1/**\nother.example = GET /v1/**\n")
    script = """
        for host in api other; do
            for method in GET DELETE; do curl -sS -X $method https://$host.example/v1/x || true; done
        done
        """
    result = world.inside(script)
    assert [[request.method for request in site.requests] for site in sites] == [["GET"], []], result
