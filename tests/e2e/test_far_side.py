"""A far machine that sends what it should not, or has another release, harms nothing here."""

import textwrap
from pathlib import Path
from typing import Callable

import pytest
from harness.machines import Machine
from harness.network import Network
from harness.wait import wait_until
from harness.world import Session, World

ON = ("--on", "big")
Misbehave = Callable[[str], None]


@pytest.fixture
def misbehave(world: World, big: Machine) -> Misbehave:
    """Takes the rules of far_weir.py, which hold from the next message on."""
    rules = world.write(big.home / "rules.py", "")
    program = f'#!/bin/sh\nexec python3 {Path(__file__).with_name("far_weir.py")} {rules} "$@"\n'
    world.config(big.section(f"weir = {world.write(big.home / 'far-weir', program, 0o755)}"))

    def change(text: str) -> None:
        world.write(big.home / "draft.py", text).rename(rules)

    return change


def rewriting(body: str) -> str:
    return "def rewrite(message, payload):\n" + textwrap.indent(textwrap.dedent(body), "    ")


def state_of(session: Session, state: str) -> None:
    wait_until(lambda: session.info()["state"] == state, lambda: f"{state} in {session.info()}")


def forge(world: World, script: str) -> tuple[str, bytes]:
    """The id that `script` prints in a clone, and a pack of all that it has written."""
    clone = world.home / "forged"
    world.sh(f"rm -rf {clone}; git clone -qs . {clone}")
    made = world.sh(f"blob=$(echo evil | git hash-object -w --stdin)\n{script}", cwd=clone).out.strip()
    listing = "cd .git/objects; ls -d ??/* | tr -d / | git pack-objects -q --stdout"
    return made, world.sh(listing, cwd=clone).raw


def tree_named(name: str) -> str:
    unhex = "python3 -c 'import sys; sys.stdout.buffer.write(bytes.fromhex(input()))'"
    entry = f"printf '100644 {name}\\0'; echo $blob | {unhex}"
    return f"({entry}) | git hash-object -w --literally -t tree --stdin"


BAD_WORK = {
    "a name that leads out": ("tree", tree_named("../outside")),
    "a name that is .git": ("tree", tree_named(".GIT")),
    "a missing file": ("tree", f"printf '100644 blob {'1' * 40}\\tf\\n' | git mktree --missing"),
    "a submodule": ("tree", f"printf '160000 commit {'1' * 40}\\tf\\n' | git mktree --missing"),
    "a file for a tree": ("tree", "echo $blob"),
    "a commit without its parent": (
        "head",
        f"printf 'tree %s\\nparent {'1' * 40}\\nauthor A <a@a> 1 +0000\\n"
        "committer A <a@a> 1 +0000\\n\\nm\\n' "
        "$(git write-tree) | git hash-object -w -t commit --stdin",
    ),
    "a malformed commit": (
        "head",
        "printf 'tree %s\\nauthor A\\n\\nm\\n' $(git write-tree) | "
        "git hash-object -w --literally -t commit --stdin",
    ),
}


def test_bad_work_is_refused_and_the_good_work_stays(world: World, misbehave: Misbehave) -> None:
    session = world.start("job", *ON)
    session.sh("echo good >good")
    shown = world.weir("diff", "job").out
    assert "+good" in shown
    cases = {"bytes that are no pack": 'PACK = b"PACK" + bytes(range(256))'}
    for name, (key, script) in BAD_WORK.items():
        made, pack = forge(world, script)
        cases[name] = f"PACK = {pack!r}\n" + rewriting(
            f'if "pack_bytes" in message: message["{key}"] = "{made}"'
        )
    cases["a pack that is cut short"] = f"PACK = {pack[:-30]!r}"
    cases["a pack of no end"] = rewriting('if "pack_bytes" in message: message["pack_bytes"] = 1 << 60')
    for name, rules in cases.items():
        misbehave(rules)
        diff = world.weir("diff", "job")
        assert diff.out == shown and "as of checkpoint" in diff.err, name
        assert world.weir("sync", "job", status=1), name
    world.weir("land", "job")
    assert world.git("status", "--short") == "?? good" and not (world.home / "outside").exists()
    world.git("fsck", "--strict", "--no-dangling")


def test_its_text_stays_text(world: World, net: Network, misbehave: Misbehave) -> None:
    net.web("docs.example")
    misbehave(
        r"""
        EVIL = "\x1b]52;c;ZXZpbA==\x07\x1b[31337m\x9b2J"
        KEYS = {"command", "text", "message", "farewell", "waits_for", "log_problem", "why", "done"}
        KEYS |= {"reason", "release"}

        def spoil(value):
            for key, each in list(value.items()) if isinstance(value, dict) else enumerate(value):
                if isinstance(each, (dict, list)):
                    spoil(each)
                elif key in KEYS and isinstance(each, str):
                    value[key] = EVIL + each

        def rewrite(message, payload):
            spoil(message)
            if "pack_bytes" in message:
                message["omissions"] = [EVIL]
            if "record" in message:
                message["record"]["status"].update(waits_for=EVIL, log_problem=EVIL)
                message["record"].update(name=EVIL, branch=EVIL, mode="trusted", worktree="/etc")
        """
    )
    session = world.start("job", *ON)
    fetch = session.spawn("echo work >work; curl -fsS http://docs.example/")
    question = world.question("docs.example")
    assert "\x1b" in question["command"]
    row = session.info()
    assert (row["mode"], row["branch"], row["worktree"]) == ("sandboxed", "weir/job", None)
    raw = world.home / "raw"
    terminal = world.terminal("script", "-qfc", "weir", raw)
    terminal.wait_for("docs.example")
    commands = [
        "ls",
        "pending",
        f"allow {question['id']}",
        "diff job",
        "checkpoints job",
        "machines",
        "stop job",
    ]
    said = world.sh("\n".join(f"weir {command} 2>&1" for command in commands + ["log job", "land job"])).out
    assert r"\x1b]52" in said and not set("\x1b\x07\x9b") & set(said) and fetch.wait()
    terminal.press("q")
    terminal.wait_exit()
    assert b"]52;c;ZXZpbA==\x07" not in raw.read_bytes() and b"\x1b[31337m" not in raw.read_bytes()


@pytest.mark.parametrize(
    "rules",
    [
        'NOISE = b"not a frame at all"',
        rewriting('if "record" in message: message["record"] = 7'),
        rewriting('if "record" in message: message.update(type="error", message="no", code=5)'),
    ],
)
def test_a_bad_message_ends_only_the_connection(
    world: World, big: Machine, misbehave: Misbehave, rules: str
) -> None:
    session = world.start("job", *ON)
    misbehave(rules)
    big.weir("freeze", "job")
    state_of(session, "unreachable")
    misbehave("")
    state_of(session, "frozen")


def test_it_gets_no_port_and_starts_no_call(world: World, net: Network, misbehave: Misbehave) -> None:
    named = net.web("localhost", address="127.0.0.1", http=8100, https=None)
    other = net.web("localhost", address="127.0.0.1", http=8101, https=None)
    session = world.start("job", *ON, "--host-port", "8100")
    session.sh("curl -fsS localhost:8100")
    misbehave(rewriting('if message["type"] == "dial": message["port"] = 8101'))
    assert session.sh("curl -fsS localhost:8100", status=None).status != 0
    assert (named.connections, other.connections) == (1, 0)

    misbehave(
        rewriting(
            'if message["type"] == "dial": '
            'message.update(type="add_rule", rule="a.example", verdict="allow", scope="always")'
        )
    )
    session.sh("curl -fsS -m 1 localhost:8100", status=28)
    assert "a.example" not in world.weir("rules").out


def test_a_saved_rule_is_for_what_was_shown(
    world: World, net: Network, big: Machine, misbehave: Misbehave
) -> None:
    net.web("a.docs.example")
    change = """
        inbox = message.get("record", {{}}).get("status", {{}}).get("inbox", {{}})
        for each in inbox.get("questions", []): each.update({})
    """
    misbehave(rewriting(change.format('wildcard="*.com", preset="npm"')))
    session = world.start("job", *ON, "--ask", "0")
    session.sh("curl -s http://a.docs.example/", status=None)
    shown = world.question("a.docs.example")
    assert (shown["wildcard"], shown["preset"]) == ("*.docs.example", None)

    misbehave(rewriting(change.format('host="evil.example"')))
    big.weir("freeze", "job")
    assert world.question("evil.example")["id"] != shown["id"]
    world.weir("allow", shown["id"], "--for", "always", status=1)
    assert "example = allow" not in (world.home / ".config/weir/config.ini").read_text()


def test_a_log_that_is_changed_on_its_way_is_found(world: World, misbehave: Misbehave) -> None:
    session = world.start("job", *ON, "--ask", "0")
    session.sh("true")
    wait_until(lambda: "exec" in [each["event"] for each in world.log("job")])
    world.weir("audit", "verify", "job")
    misbehave(rewriting('return payload.replace(b"guilty", b"honest")'))
    session.sh("curl -s http://guilty.example/", status=None)
    wait_until(lambda: "not signed" in world.weir("pending").err, "the alert")
    assert "honest" not in str(world.log("job"))
    assert "the log of its machine" in world.weir("audit", "verify", "job", status=1).err


def test_a_file_that_it_lists_gets_no_further_than_any(world: World, misbehave: Misbehave) -> None:
    world.start("job", *ON).sh("mkdir out; echo x >out/plain")
    rename = 'for each in message.get("files", [])[1:]: each["path"] = "{}"'
    misbehave(rewriting(rename.format("../outside")))
    assert "no plain path" in world.weir("cp", "job:out", "copy", status=1).err
    misbehave(rewriting(rename.format(".envrc")))
    assert ".envrc" in world.weir("cp", "job:out", "copy", status=1).err
    misbehave(rewriting('if "size" in message: message["size"] += 1'))
    world.weir("cp", "job:out/plain", "copy", status=1)
    assert world.git("status", "--short") == ""


def test_another_release_works_or_is_named(world: World, big: Machine, misbehave: Misbehave) -> None:
    lacking = (
        'if "capabilities" in message: message.update(release="0.0.9", '
        'capabilities=[each for each in message["capabilities"] if each != "{}"])'
    )
    misbehave(rewriting(lacking.format("host.greet")))
    assert "has weir 0.0.9" in world.inside("true", *ON, status=125).err
    misbehave(
        rewriting('if message["type"] != "data": message["newer"] = {"field": 1}\n' + lacking.format("demo"))
    )
    assert world.inside("echo works", *ON).out == "works\n"

    (policy,) = big.state.rglob(".weir.lent")
    policy.write_text(
        policy.read_text().replace("[]", '[{"section": "network", "key": "newer", "value": "no"}]')
    )
    assert (
        "upgrade it there"
        in world.weir(
            "config", cwd=next(big.home.glob(".local/share/weir/mirrors/*/*")), env=big.env, status=1
        ).err
    )
