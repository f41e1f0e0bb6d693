"""Debian's dockerd in a session."""

import urllib.request

from harness import machine
from harness.network import Network
from harness.wait import wait_until
from harness.world import Session, World
from images import REGISTRY, busybox_image, publish, start_registry

COMPOSE = """
    services:
      web:
        image: {image}
        command: sh -c 'echo from web >/index.html; exec httpd -f -p 80 -h /'
        ports: ["8080:80"]
        stop_grace_period: 0s
      job:
        image: {image}
        container_name: the-job
        command: sh -c 'until wget -qO- web; do sleep 0.2; done; wget -qO- http://new.example/; exit 3'
    """


def start(world: World, net: Network, *flags: str) -> tuple[Session, str]:
    start_registry(world, net)
    return world.start("job", "--docker", *flags), publish(world, "tools:1")


def test_compose(world: World, net: Network) -> None:
    site = net.web("new.example")
    session, image = start(world, net, "--publish", "8080")
    assert "dockerd" not in session.sh("ps ax").out
    session.sh(f"cat >compose.yaml <<'END'{COMPOSE.format(image=image)}\nEND")
    up = session.spawn("docker-compose up --no-color --exit-code-from job")
    pull = world.question(REGISTRY)
    assert pull["command"] == "dockerd"
    world.weir("allow", str(pull["id"]))

    held = world.question("new.example")
    assert held["command"] == "container the-job" and not site.requests
    assert urllib.request.urlopen("http://localhost:8080/").read() == b"from web\n"
    world.weir("allow", str(held["id"]))
    result = up.wait()
    assert result.status == 3 and "from web" in result.out and "hello from new.example" in result.out


def test_run_and_build(world: World, net: Network) -> None:
    net.web("files.example")
    session, image = start(world, net, "--allow", REGISTRY, "--allow", "files.example")
    dockerfile = f"FROM {image}\nRUN wget -qO /fetched http://files.example/\nUSER 33"
    for buildkit in "01":
        session.sh(f"echo '{dockerfile}' | DOCKER_BUILDKIT={buildkit} docker build -t built{buildkit} -")
        result = session.sh(f"docker run --rm built{buildkit} sh -c 'cat /fetched; id -u; exit 4'", status=4)
        assert result.out == "hello from files.example\n33\n"

    session.sh(f"docker run --rm -v $PWD:/w {image} sh -c 'umask 077; mkdir /w/d; echo root >/w/d/a'")
    session.sh(f"docker run --rm --init -u $(id -u) -v $PWD:/w {image} touch /w/mine; echo more >>mine")
    session.sh(f"docker run --rm -v $PWD:/w:ro {image} sh -c 'cat /w/mine && ! touch /w/x'")
    server = session.spawn("exec python3 -m http.server 7000")
    reach = "until wget -qO- host.docker.internal:7000/mine; do sleep 0.2; done"
    assert (
        session.sh(f"docker run --add-host host.docker.internal:host-gateway {image} sh -c '{reach}'").out
        == "more\n"
    )
    assert "Address already in use" in session.sh(f"docker run -p 7000:80 {image} true", status=125).err
    server.end()

    session.stop()
    assert world.weir("resume", "job", "--", "docker", "run", "--rm", "built0", "id", "-u").out == "33\n"
    world.weir("land", "job")
    assert (world.project / "d/a").read_text() == "root\n"


def test_pulled_images_are_shared_but_not_what_a_session_makes_of_them(world: World, net: Network) -> None:
    registry = start_registry(world, net)
    image = publish(world, "tools:1", {"marker": b"real"})
    world.config(f"[hosts]\n{REGISTRY} = allow\n")
    spoil = "for file in $(find /data/overlay2 -name marker); do echo spoilt >$file; done"
    first = world.inside(
        f"docker run -v /.weir/docker/data:/data {image} sh -c '{spoil}'; docker run {image} cat /marker",
        "--docker",
    )
    assert first.out == "spoilt\n" and "pulls 1 image once more" in first.err
    wait_until(lambda: image in world.weir("images").out and not world.sessions(), "the shared image")

    registry.end()
    again = f"docker run -v /.weir:/w {image} sh -c 'cat /marker; ! touch /w/docker-layers/000/x'"
    again += f"; docker rmi -f {image} >&2"
    for _ in range(2):
        result = world.inside(again, "--docker")
        assert result.out == "real" and "once more" not in result.err
    other = world.new_project(world.home / "other")
    assert world.inside("docker images -q", "--docker", cwd=other).out == ""


def test_every_row_of_verify_holds(world: World) -> None:
    rows = world.weir("verify", "--docker", "--json", status=None).json()
    assert [row for row in rows if row["result"] != "ok"] == []


def test_docker_on_an_image(world: World, net: Network) -> None:
    libraries = {
        path.lstrip("/"): open(path, "rb").read()
        for path in world.sh("ldd $(command -v docker) | grep -o '/[^ ]*'").out.split()
    }
    session, image = start(world, net, "--allow", REGISTRY, "--image", busybox_image(world, libraries))
    assert (
        session.sh(f"docker run --rm -v $PWD:/w {image} cat /w/README.md; ! test -e /usr/bin/git").out
        == "# shop\n"
    )


def test_a_session_that_lacks_docker_is_told_and_can_be_given_it(world: World) -> None:
    session = world.start("job")
    assert "weir resume job --docker" in session.sh("touch work; docker ps", status=1).err
    wait_until(lambda: "wants Docker" in world.weir("pending").err, "an alert")
    world.weir("resume", "job", "--docker", "--detach")
    assert "CONTAINER ID" in session.sh("docker ps").out


# The real reaper is only published as an image on Docker Hub. This one speaks its protocol, and uses
# the socket as it does.
REAPER = b"""#!/bin/sh
echo Started
nc -lp 8080 -e sh -c 'read -r filter; echo "$filter" >/filter; echo ACK; cat >/dev/null'
docker rm -f $(docker ps -aq --filter "$(cat /filter)")
"""
TEST = """
    const { GenericContainer } = require("testcontainers");
    (async () => {
        const web = await new GenericContainer(process.argv[2]).withExposedPorts(80).withName("web")
            .withCommand(["httpd", "-f", "-h", "/"]).start();
        const reply = await fetch(`http://${web.getHost()}:${web.getMappedPort(80)}/page`);
        console.log(await reply.text());
        process.exit(0);
    })();
    """


def test_testcontainers(world: World, net: Network) -> None:
    start_registry(world, net)
    client = world.sh("command -v docker; ldd $(command -v docker) | grep -o '/[^ ]*'").out.split()
    files = {path.lstrip("/"): open(path, "rb").read() for path in client[1:]}
    files |= {"bin/docker": open(client[0], "rb").read(), "reaper": REAPER}
    reaper = publish(world, "reaper:1", files, command=["/reaper"])
    image = publish(world, "tools:1", {"page": b"served"})
    world.write("test.js", TEST)
    modules = machine.SOURCE / "build/room/node_modules"
    flags = ["--docker", "--allow", REGISTRY, "--read", str(modules), "--env", f"NODE_PATH={modules}"]
    session = world.start("job", *flags, "--env", f"RYUK_CONTAINER_IMAGE={reaper}")
    assert session.sh(f"node test.js {image}").out == "served\n"
    wait_until(lambda: not session.sh("docker ps -aq --filter name=web").out, "the reaper's work")
