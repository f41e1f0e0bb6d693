"""The git gate, against a real `git http-backend`."""

import re
from pathlib import Path

import pytest
from clients import events
from forges import LfsStore, serve_git, start_sshd
from harness.network import Network
from harness.servers import Request
from harness.world import World

COMMIT = "echo new >file; git add file; git commit -qm Work"


@pytest.fixture
def forge(world: World, net: Network) -> Path:
    """The project's remote. Another repository lies beside it, and the user's token opens both."""
    root = world.home / "forge"
    for name in ("shop", "payroll"):
        world.git("clone", "-q", "--bare", ".", root / f"acme/{name}.git")
    net.web("forge.example", lambda request: serve_git(request, root))
    world.git("remote", "add", "origin", "https://forge.example/acme/shop.git")
    world.git("config", "--global", "credential.helper", "store")
    world.write(world.home / ".git-credentials", "https://me:made-up-token@forge.example\n", 0o600)
    return root / "acme/shop.git"


def test_the_own_branch_is_pushed_and_main_is_held(world: World, forge: Path) -> None:
    start = world.git("rev-parse", "main")
    session = world.start("fix", "--gate", "git")
    work = session.sh(
        f"git fetch -q origin; {COMMIT}; git push -q origin HEAD; git rev-parse HEAD"
    ).out.strip()
    assert world.git("rev-parse", "weir/fix", cwd=forge) == work
    assert "made-up-token" not in session.sh("env; git config -l").out

    for answer, expected in (("deny", start), ("allow", work)):
        push = session.spawn("git push origin HEAD:main")
        question = world.question("forge.example")
        assert push.running and world.git("rev-parse", "main", cwd=forge) == start
        world.weir(answer, question["id"], "--for", "once")
        assert (push.wait().status == 0) == (answer == "allow")
        assert world.git("rev-parse", "main", cwd=forge) == expected


@pytest.mark.parametrize(
    "url",
    [
        "https://forge.example/acme/shop.git",
        "https://me:made-up-token@forge.example/acme/shop.git",
        "git@forge.example:acme/shop.git",
    ],
)
def test_only_the_projects_own_remote_is_fetched(world: World, forge: Path, url: str) -> None:
    world.git("remote", "set-url", "origin", url)
    result = world.inside(
        """
        git ls-remote origin main
        if (env; git config -l) | grep made-up; then exit 1; fi
        token=$(echo url=https://forge.example/acme/shop.git | git credential fill | sed -n s/^password=//p)
        git ls-remote https://me:$token@forge.example/acme/payroll.git || echo refused
        """,
        *("--gate", "git", "--ask", "0"),
    )
    assert result.out == f"{world.git('rev-parse', 'main')}\trefs/heads/main\nrefused\n"


def test_the_git_gate_needs_a_remote(world: World) -> None:
    assert "no remote named origin" in world.inside("true", "--gate", "git", status=125).err


@pytest.mark.parametrize("login", ["made-up-token-as-a-name:x-oauth-basic", "made-up-token-as-a-name:"])
def test_a_token_that_is_the_user_name_stays_outside(world: World, net: Network, login: str) -> None:
    world.git("clone", "-q", "--bare", ".", world.home / "forge/shop.git")
    net.web("forge.example", lambda request: serve_git(request, world.home / "forge", login))
    world.git("remote", "add", "origin", f"https://{login.rstrip(':')}@forge.example/shop.git")
    out = world.inside("git ls-remote origin main; env; git config -l", "--gate", "git", "--ask", "0").out
    assert "refs/heads/main" in out and "made-up" not in out


def test_the_free_push_is_to_the_branch_that_the_session_got(world: World, forge: Path) -> None:
    world.sh("git commit -q --allow-empty -m Mine; git branch weir/fix; git push -q origin weir/fix")
    session = world.start("fix", "--gate", "git", "--ask", "0")
    assert session.info()["branch"] != "weir/fix"
    session.sh(f"{COMMIT}; git push -q origin HEAD; ! git push -q origin HEAD:weir/fix")
    assert [each["action"] for each in world.pending()] == ["push to refs/heads/weir/fix"]


def test_a_deletion_is_its_own_question_and_is_answered_once(world: World, forge: Path) -> None:
    session = world.start("s", "--gate", "git", "--ask", "0")
    push, delete = "git push -q origin HEAD:refs/heads/other", "git push -q origin :other"
    session.sh(f"! {push}")
    world.weir("allow", world.question("forge.example")["id"])
    session.sh(f"{push}; ! {delete}")
    question = world.question("forge.example")
    assert question["action"] == "delete refs/heads/other"
    assert "once" in world.weir("allow", question["id"]).err
    session.sh(f"{delete}; {push}; ! {delete}")


def test_once_is_for_the_commit_that_was_shown(world: World, forge: Path) -> None:
    session = world.start("s", "--gate", "git", "--ask", "0")
    push = "git push -q origin HEAD:refs/heads/other"
    commit = session.sh(f"git commit -q --allow-empty -m a; git rev-parse HEAD; ! {push}").out
    question = world.question("forge.example")
    assert question["preview"] == f"commit {commit[:12]}"
    world.weir("allow", question["id"], "--for", "once")
    session.sh(f"git commit -q --allow-empty --amend -m b; if {push}; then exit 1; fi")
    session.sh(f"git reset -q {commit.strip()}; {push}")


def test_a_renamed_repository_and_insteadof_are_followed(world: World, net: Network) -> None:
    def serve(request: Request) -> None:
        if request.path.startswith("/old.git"):
            moved = request.path.replace("/old.git", "https://forge.example/new.git")
            return request.reply(status=301, headers={"Location": moved})
        serve_git(request, world.home / "forge")

    net.web("forge.example", serve)
    world.git("clone", "-q", "--bare", ".", world.home / "forge/new.git")
    world.git("remote", "add", "origin", "corp:old.git")
    world.git("config", "--global", "url.https://forge.example/.insteadOf", "corp:")
    world.git("config", "--global", "credential.helper", "store")
    world.write(world.home / ".git-credentials", "https://me:made-up-token@forge.example\n", 0o600)
    script = f"git fetch -q origin; {COMMIT}; git push -q origin HEAD"
    world.inside(script, "-n", "s", "--gate", "git", "--ask", "0")
    assert world.git("log", "-1", "--format=%s", "weir/s", cwd=world.home / "forge/new.git") == "Work"


def test_large_files_go_both_ways(world: World, net: Network) -> None:
    store = LfsStore()
    net.web(
        "forge.example",
        lambda request: store.serve(request) if "/lfs/" in request.path else serve_git(request, world.home),
    )
    world.git("clone", "-q", "--bare", ".", world.home / "remote.git")
    world.git("remote", "add", "origin", "https://me:made-up-token@forge.example/remote.git")
    script = """
        git lfs install >/dev/null; git lfs track '*.bin' >/dev/null; echo large >a.bin
        git add .; git commit -qm Large; git lfs push origin HEAD >&2; git push -q origin HEAD
        git clone -qb weir/s https://forge.example/remote.git /tmp/again; cat /tmp/again/a.bin
    """
    assert world.inside(script, "-n", "s", "--gate", "git", "--ask", "0").out.endswith("\nlarge\n")
    assert list(store.objects.values()) == [b"large\n"]


@pytest.fixture
def remote(world: World) -> Path:
    start_sshd(world, "forge.example")
    for name in ("remote", "payroll"):
        world.git("clone", "-q", "--bare", ".", world.home / f"{name}.git")
    world.git("remote", "add", "origin", f"work:{world.home}/remote.git")
    return world.home / "remote.git"


class TestSsh:
    def test_an_alias_is_fetched_and_pushed_with_the_key_outside(self, world: World, remote: Path) -> None:
        session = world.start("s", "--gate", "git")
        session.sh(f"git fetch -q origin; {COMMIT}; git push -q origin HEAD; test ! -e ~/.ssh/id")
        assert world.git("log", "-1", "--format=%s", "weir/s", cwd=remote) == "Work"
        for answer, subject in (("deny", "Start"), ("allow", "Work")):
            push = session.spawn("git push origin HEAD:main")
            question = world.question("forge.example")
            assert question["action"] == "push to refs/heads/main"
            world.weir(answer, question["id"], "--for", "once")
            assert ("the developer denied it" in push.wait().err) == (answer == "deny")
            assert world.git("log", "-1", "--format=%s", "main", cwd=remote) == subject
        assert len(events(world, "s", "call", action="push to refs/heads/main")) == 2

    def test_it_reaches_no_other_repository_and_obeys_a_deny(self, world: World, remote: Path) -> None:
        session = world.start("s", "--gate", "git", "--ask", "0")
        session.sh(f"git ls-remote origin; ! git ls-remote work:{world.home}/payroll.git")
        world.weir("deny", "forge.example", "--session", "s")
        assert re.search("rule .* forbids it", session.sh("git ls-remote origin", status=128).err)

    def test_a_public_remote_with_no_key_is_still_reached_over_https(
        self, world: World, net: Network
    ) -> None:
        world.git("clone", "-q", "--bare", ".", world.home / "open.git")
        net.web("forge.example", lambda request: serve_git(request, world.home, None))
        world.git("remote", "add", "origin", "git@forge.example:open.git")
        result = world.inside("git ls-remote origin main", "--gate", "git", "--ask", "0")
        assert "refs/heads/main" in result.out and "uses HTTPS" in result.err
