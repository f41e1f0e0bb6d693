"""[packages], and the gate for npm's logins."""

import base64

import pytest
from clients import events
from harness.network import Network
from harness.world import World
from registries import Registry, just_now


@pytest.mark.parametrize("preset", ["npm:read", "npm"])
def test_a_young_version_in_a_lockfile_is_held(world: World, net: Network, preset: str) -> None:
    npm = Registry(net, "registry.npmjs.org")
    npm.add_npm("fresh", just_now())
    world.write("package.json", '{"dependencies": {"fresh": "1.0.0"}}')
    world.run("npm", "install", "--package-lock-only", env={"NODE_EXTRA_CA_CERTS": str(net.authority.file)})
    world.config(f"[network]\npresets = {preset}\n[packages]\nmin_age = 3d\n")
    install = world.start("s").spawn("npm ci")
    question = world.question(npm.host)
    assert question["action"].startswith("download fresh@1.0.0 from npm, which is younger than 3d")
    assert not [request for request in npm.sites[0].requests if request.path.endswith(".tgz")]
    world.weir("allow", question["id"])
    assert install.wait().status == 0
    assert events(world, "s", "package", ecosystem="npm", name="fresh", version="1.0.0", decision="allow")


def test_each_ecosystem_is_judged_and_an_unknown_age_is_a_question(world: World, net: Network) -> None:
    npm = Registry(net, "registry.npmjs.org")
    npm.add_npm("undated", None)
    Registry(net, "pypi.org", "files.pythonhosted.org").add_wheel("young", just_now())
    Registry(net, "index.crates.io", "static.crates.io").add_crate("young", just_now())
    world.config("[network]\npresets = npm:read, pypi:read, crates:read\n[packages]\nmin_age = 1h\n")
    world.start("s", "--ask", "0").sh(
        """
        curl -sS https://registry.npmjs.org/undated/-/undated-1.0.0.tgz
        curl -sS https://files.pythonhosted.org/packages/ab/cd/young-1.0-py3-none-any.whl
        curl -sS https://static.crates.io/crates/young/1.0.0/download
        """
    )
    assert [each["action"].split(" (")[0] for each in world.pending()] == [
        "download undated@1.0.0 from npm, whose age cannot be learnt",
        "download young@1.0 from pypi, which is younger than 1h",
        "download young@1.0.0 from crates, which is younger than 1h",
    ]


def test_a_denied_package_is_refused_with_no_question(world: World, net: Network) -> None:
    npm = Registry(net, "registry.npmjs.org")
    for name in ("left-pad", "right-pad"):
        npm.add_npm(name)
    world.config("[network]\npresets = npm\n")
    world.write(".weir.ini", "[packages]\ndeny = npm:left-pad, npm:right-pad@2.0.0\n")
    world.write("package.json", "{}")
    script = "npm install right-pad; ! npm install left-pad; cat /run/weir/refusals"
    assert "[packages] deny lists npm:left-pad" in world.inside(script, "-n", "s").out
    decisions = {each["name"]: each["decision"] for each in events(world, "s", "package")}
    assert decisions == {"right-pad": "allow", "left-pad": "deny"}


def test_a_denied_version_is_compared_as_pypi_does(world: World, net: Network) -> None:
    net.web("files.pythonhosted.org")
    world.config("[network]\npresets = pypi\n[packages]\ndeny = pypi:example@1.0.0\n")
    url = "https://files.pythonhosted.org/packages/a/b/example-$v.tar.gz"
    get = "curl -s -o /dev/null -w '%{http_code} ' " + url
    assert world.inside(f"for v in 1.0 1.0.1 10; do {get}; done").out == "403 200 200 "


def test_the_npm_gate_lends_each_login_for_reading(world: World, net: Network) -> None:
    private = Registry(net, "npm.corp.example", login="Bearer made-up-token")
    private.add_npm("@acme/pad", root="/repo")
    mirror = Registry(net, "mirror.example", login="Basic " + base64.b64encode(b"me:made-up-word").decode())
    mirror.add_npm("left-pad")
    world.write(
        world.home / ".npmrc",
        "registry = https://mirror.example/\r\n//mirror.example/:username=me\r\n"
        f"//mirror.example/:_password=\"{base64.b64encode(b'made-up-word').decode()}\"\r\n"
        "@acme:registry=https://npm.corp.example/repo/\n//npm.corp.example/repo/:_authToken=${CORP}\n",
    )
    world.write("package.json", '{"name": "@acme/shop", "version": "2.0.0"}')
    world.config("[packages]\nmin_age = 3d\n")
    session = world.start("s", "--gate", "npm", "--ask", "0", env={"CORP": "made-up-token"})
    inside = session.sh(
        "npm install @acme/pad left-pad; ! npm publish; env; cat ~/.npmrc /run/weir-npmrc"
    ).out
    assert "made-up" not in inside and "bWFkZS11c" not in inside
    assert [each["action"] for each in world.pending()] == ["publish @acme/shop@2.0.0 to npm"]


def test_the_npm_gate_needs_a_login(world: World) -> None:
    assert "`npm login`" in world.inside("true", "--gate", "npm", status=125).err
