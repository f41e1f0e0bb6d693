"""A project's Dockerfile or devcontainer.json as the image."""

import json

import pytest
from harness.network import Network
from harness.world import World
from images import REGISTRY, publish, start_registry
from system import needs_ids

pytestmark = needs_ids


@pytest.fixture
def base(world: World, net: Network) -> str:
    start_registry(world, net)
    return publish(world, "base:1", {"etc/passwd": b"root:x:0:0::/root:/bin/sh\n", "tmp": None})


def test_a_dockerfile_is_built_through_the_gateway_and_cached_by_content(
    world: World, net: Network, base: str
) -> None:
    net.web("files.example")
    world.write(
        "env/Dockerfile",
        f"FROM {base}\nCOPY *.txt /in/\nRUN wget -qO /fetched http://files.example/\nENV A=b\n",
    )
    world.write("env/list.txt", "one\n")
    world.write("env/secret.txt", "ignored\n")
    world.write(".gitignore", "secret.txt\n")
    world.config(
        f"[session]\nimage = dockerfile:env/Dockerfile\n[hosts]\n{REGISTRY} = allow\n"
        "[files]\ncopy = secret.txt\n"
    )
    script = "cat /in/* /fetched; echo $A"
    first = world.spawn("weir", "run", "--", "sh", "-c", script)
    question = world.question("files.example")
    assert question["session"].startswith("build")
    world.weir("allow", str(question["id"]), "--for", "always")
    assert first.wait().out == "one\nhello from files.example\nb\n", first

    world.write("env/other.md", "not copied")
    assert "builds" not in world.inside(script).err
    world.write("env/list.txt", "two\n")
    assert world.inside(script).out.startswith("two\n")
    assert world.weir("images").out.count("dockerfile:") == 2 and world.sessions() == []
    assert "cannot be resumed" in world.weir("resume", question["session"], status=None).err


def test_a_failed_build_says_why_and_keeps_nothing(world: World, base: str) -> None:
    world.write("Dockerfile", f"FROM {base}\nRUN echo no luck; false\n")
    flags = ["--image", "dockerfile:Dockerfile", "--ask", "0"]
    assert REGISTRY in world.inside("true", *flags, status=125).err
    assert "no luck" in world.inside("true", *flags, "--allow", REGISTRY, status=125).err
    assert world.weir("images", "--json").json() == []
    assert "outside the project" in world.inside("true", "--image", "dockerfile:../x", status=125).err


def test_init_takes_a_devcontainer_that_then_starts(world: World, base: str) -> None:
    world.config(f"[hosts]\n{REGISTRY} = allow\n")
    world.write(
        ".devcontainer/Dockerfile",
        f"FROM {base}\nARG A\nARG B=unset\nCOPY README.md /\nRUN echo $A $B >/args\n",
    )
    container = {
        "build": {
            "dockerfile": "Dockerfile",
            "context": "..",
            "args": {"A": "given", "B": "${localEnv:HOME}"},
        },
        "initializeCommand": "touch ~/on-the-host",
        "onCreateCommand": "sudo touch /first",
        "postCreateCommand": ["cp", "/args", "/tmp/args"],
        "postStartCommand": "true",
    }
    world.write(".devcontainer/devcontainer.json", json.dumps(container))
    assert "build.args.B, initializeCommand, onCreateCommand" in world.weir("init", "--yes").err
    assert "setup" not in [
        line.split()[0] for line in (world.project / ".weir.ini").read_text().splitlines() if line
    ]

    del container["build"]["args"]["B"]
    world.write(".devcontainer/devcontainer.json", json.dumps(container))
    (world.project / ".weir.ini").unlink()
    world.weir("init", "--yes")
    assert world.inside("cat /tmp/args /README.md /first").out == "given unset\n# shop\n"
    assert not (world.home / "on-the-host").exists()


def test_features_are_named_and_what_may_need_them_is_left_out(world: World, base: str) -> None:
    container = {"image": base, "features": {"features.example/node:1": {}}, "postCreateCommand": "npm ci"}
    world.write(".devcontainer.json", json.dumps(container))
    notes = world.weir("init", "--yes").err
    assert "the feature features.example/node:1" in notes and "set-up is not used" in notes
    world.inside("true")
    result = world.inside("true", "--image", "devcontainer:.devcontainer.json", "--allow", REGISTRY)
    assert "the feature features.example/node:1" in result.err


def test_init_proposes_the_presets_that_a_build_needs(world: World) -> None:
    world.write(
        ".devcontainer/Dockerfile", "FROM node:22 AS a\nFROM ghcr.io/a/b\nRUN apt-get install -y jq\n"
    )
    world.write(".devcontainer/devcontainer.json", '{"build": {"dockerfile": "Dockerfile"}}')
    world.weir("init", "--yes")
    assert "presets = debian:read, docker:read, ghcr:read" in (world.project / ".weir.ini").read_text()
