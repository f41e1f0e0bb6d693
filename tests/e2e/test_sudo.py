"""Root inside, packages, and files of other ids."""

import os
from pathlib import Path

import pytest
from harness.wait import wait_until
from harness.world import World
from images import busybox_image
from system import REPOSITORY, make_package, needs_ids, serve_packages, take_ids_away

SLOW = 300
ACCOUNTS = {"etc/passwd": b"root:x:0:0::/root:/bin/sh\nweb:x:33:33::/:/bin/sh\n", "etc/group": b"web:x:33:\n"}


def root_image(world: World) -> tuple[str, ...]:
    return "--sudo", "--image", busybox_image(world, ACCOUNTS)


def foreign_files(world: World) -> list[str]:
    paths = [os.path.join(folder, name) for folder, *names in os.walk(world.home) for name in sum(names, [])]
    return [path for path in paths if os.lstat(path).st_uid != os.getuid()]


@needs_ids
def test_sudo_behaves_like_the_real_one(world: World) -> None:
    script = """
        sudo id -u; sudo -u web id; sudo -n A=b sh -c 'echo $A $HOME $SUDO_USER'
        echo in | sudo cat
        sudo sh -c 'exit 7' || echo status $?
        sudo sh -c 'echo 10.1.1.1 db >>/etc/hosts'; grep -c db /etc/hosts
        sudo mkdir /data; touch /data/x 2>/dev/null || echo not yet
        sudo chown $USER /data; touch /data/x
        sudo -u web sudo true 2>&1 || :
        sudo -u nosuch true 2>&1 || sudo nosuch 2>&1 || :
        """
    assert world.inside(script, *root_image(world)).out.splitlines() == [
        "0",
        "uid=33(web) gid=33(web) groups=33(web)",
        "b /root tester",
        "in",
        "status 7",
        "1",
        "not yet",
        "weir: only the session's own user can become root",
        "weir: sudo: unknown user nosuch",
        "weir: sudo: nosuch: command not found",
    ]


@needs_ids
def test_root_can_make_no_mount_or_network(world: World) -> None:
    script = "for flag in -u -m -n -U; do sudo unshare $flag true 2>/dev/null && echo $flag; done; :"
    assert world.inside(script, *root_image(world)).out == "-u\n"


def test_a_session_that_leaves_only_a_changed_system_says_that_it_goes(world: World) -> None:
    assert "what root installed" in world.inside("sudo touch /etc/new", *root_image(world)).err


@needs_ids
def test_files_of_other_ids_are_saved_changed_landed_and_removed(world: World) -> None:
    session = world.start("job", *root_image(world))
    session.sh(
        "sudo sh -c 'umask 077; mkdir own; echo one >own/a; chown -R web own; "
        "mkdir /tmp/d /d; touch /d/x /tmp/d/x'"
    )
    assert "+one" in world.weir("diff", "job").out
    first = world.weir("checkpoints", "job", "--json").json()[-1]["n"]
    session.sh("sudo sh -c 'echo two >own/a; mkdir -m 700 more; touch more/b'")
    world.weir("rewind", "job", str(first))
    assert session.sh("sudo cat own/a; ls").out == "one\nREADME.md\nown\n"
    session.sh("sudo sh -c 'umask 077; mkdir late; echo three >late/c'")
    session.stop()
    assert foreign_files(world)

    world.weir("land", "job")
    assert (world.project / "late/c").read_text() == "three\n"
    world.weir("rm", "job", status=None)
    world.wait_for_empty_trash()
    assert foreign_files(world) == []


def test_with_one_id_root_goes_as_far_as_that_and_says_so(world: World) -> None:
    take_ids_away(world)
    script = "sudo sh -c 'id -u; touch made; chown web made'; stat -c %U made; sudo -u web true 2>&1 || :"
    result = world.inside(script, *root_image(world))
    assert result.out.splitlines()[:2] == ["0", "tester"] and "no subordinate ids" in result.out
    assert "sudo has one id only" in result.err and "/etc/subuid" in result.err


@needs_ids
def test_packages_on_the_hosts_system(world: World) -> None:
    """One test, since the host's layer takes a while to make."""
    script = "adduser --system --group tool; install -d -o tool -m 700 /var/lib/tool"
    tool = make_package(world, "tool", {"usr/bin/tool": "#!/bin/sh\necho tool runs\n"}, script)
    newer = make_package(world, "jq", {"usr/bin/jq": "#!/bin/sh\necho another jq\n"})
    site = serve_packages(world, [tool])
    world.write("jq.deb", newer.read_bytes())

    session = world.start("job", "--sudo", timeout=SLOW)
    install = session.spawn("sudo apt-get update -q; sudo apt-get install -y tool")
    question = world.question(REPOSITORY)
    assert "apt-get update" in question["command"]
    world.weir("allow", str(question["id"]))
    assert install.wait().status == 0, install
    assert session.sh("tool; stat -c %U /var/lib/tool").out == "tool runs\ntool\n"
    assert session.sh("touch work; sudo dpkg -i jq.deb >&2; jq").out == "another jq\n"
    session.stop()
    assert world.weir("resume", "job", "--", "tool").out == "tool runs\n"
    assert not Path("/usr/bin/tool").exists() and world.run("jq", "-n", "1").out == "1\n"
    assert world.inside("command -v tool || jq -n 1", "--sudo").out == "1\n"

    rows = world.weir("verify", "--sudo", "--json").json()
    assert {row["result"] for row in rows} == {"ok"} and any("root cannot" in row["check"] for row in rows)

    world.config(f"[session]\npackages = tool\n[hosts]\n{REPOSITORY} = allow\n")
    first = world.inside("tool; sudo rm /usr/bin/tool", "--sudo", timeout=SLOW)
    assert first.out == "tool runs\n" and "builds packages of shop: tool" in first.err
    fetched = len(site.requests)
    assert world.inside("tool; id -un tool; ! touch /usr/x /etc/x").out == "tool runs\ntool\n"
    assert len(site.requests) == fetched and "packages of shop: tool" in world.weir("images").out

    world.write("/etc/fresh", "from the host")
    try:
        assert world.inside("cat /etc/fresh").out == "from the host"
    finally:
        Path("/etc/fresh").unlink()
    world.config(f"[session]\npackages = nosuch\n[hosts]\n{REPOSITORY} = allow\n")
    assert "Unable to locate package nosuch" in world.inside("true", status=125).err

    world.weir("rm", "job", "--force")
    world.weir("images", "prune")
    world.wait_for_empty_trash()
    assert world.weir("images", "--json").json() == [] and foreign_files(world) == []


def test_a_session_that_lacks_sudo_is_given_it_from_the_alert(world: World) -> None:
    image = busybox_image(world, ACCOUNTS)
    world.start(
        "job", "--image", image, script="touch work; sudo id -u && grep -c web /etc/passwd; exec sleep 3600"
    )
    wait_until(
        lambda: "weir resume job --sudo" in world.weir("screen", "job").out.replace("\n", ""), "advice"
    )
    wait_until(lambda: "wants sudo" in world.weir("pending").err, "an alert")
    terminal = world.terminal("weir")
    terminal.press_until("a", "Give job sudo")
    terminal.wait_for("root over the session's own files")
    terminal.press_until("y", "all other keys are the agent's")
    wait_until(lambda: world.weir("screen", "job").out.split()[-2:] == ["0", "1"], terminal.screen)
    assert [entry["sudo"] for entry in world.log("job") if entry["event"] == "system"] == [True]


def test_a_repository_needs_trust_for_sudo_and_the_administrator_can_forbid_it(world: World) -> None:
    image = busybox_image(world, ACCOUNTS)
    world.write(".weir.ini", "[session]\nsudo = yes\n")
    assert "has no sudo" in world.inside("sudo true", "--image", image, status=1).err
    assert "root over the session's own files" in world.weir("trust", "--yes").out
    world.inside("sudo true", "--image", image)
    world.etc("weir/policy.ini", "[session]\nnested_namespaces = no\n")
    assert "/etc/weir/policy.ini:2 forbids" in world.inside("true", "--image", image, status=125).err


@pytest.mark.parametrize("name", ["jq-", "./x.deb", "jq=1.6", "-o", "~nlib", "jq curl"])
def test_packages_takes_names_only(world: World, name: str) -> None:
    world.config(f"[session]\npackages = {name}\n")
    assert "is not a package's name" in world.inside("true", status=125).err


@pytest.mark.parametrize(
    "flags, complaint",
    [
        (["--sudo", "--mode", "trusted"], "--sudo needs the sandbox"),
        (["--sudo", "--runtime", "gvisor"], "sudo does not work under gVisor"),
        (["--device", "/etc/passwd"], "is not below /dev"),
        (["--device", "/dev/nosuch"], "No such file"),
        (["--device", "/dev/pts"], "holds no device that can be let in"),
        (["--device", "/dev/tty"], "no terminal of the host"),
    ],
)
def test_what_cannot_be_had_is_refused(world: World, flags: list[str], complaint: str) -> None:
    result = world.inside("true", *flags, status=None)
    assert result.status and complaint in result.err
