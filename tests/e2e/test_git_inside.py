"""git inside answers as it does outside, and all that the agent makes with it is kept or named."""

import os
from typing import Iterator

import pytest
from checkouts import assert_sound, changed_paths, commit, status, subjects, worktree
from harness.wait import wait_until
from harness.world import World

SUBMODULE = "git -c protocol.file.allow=always submodule -q"


def test_upstreams_aliases_and_the_identity_are_the_checkouts(world: World) -> None:
    world.write(
        world.home / "work.inc", "[user]\nemail = work@example.com\n[alias]\nlast = log -1 --format=%s\n"
    )
    world.sh(
        """
        git config --global includeIf.gitdir:~/shop/.path ~/work.inc
        git remote add origin https://git.example/acme/shop.git
        git update-ref refs/remotes/origin/develop HEAD
        git remote set-head origin develop; git branch -qu origin/develop
        """
    )
    ask = """
        git symbolic-ref refs/remotes/origin/HEAD; git rev-parse --abbrev-ref main@{u}
        git last; git config user.email
        cd $(mktemp -d); git init -q; git config user.name
    """
    assert world.inside(ask).out == world.sh(ask).out


@pytest.mark.parametrize(
    "script, named",
    [
        ("git tag -a v1.0 -m Notes", "v1.0"),
        ("echo more >>README.md; git stash -q", "stash"),
        ("mkdir dist; echo built >dist/app.js; git add -f dist/app.js", "1 changed file"),
        ("git worktree add -q .trees/side; echo work >.trees/side/new", ".trees/side"),
        ("git worktree add -q ../side; echo work >../side/new", "side"),
        ("echo new >new; git add new; rm new", "only staged of new"),
        ("git notes add -m Note", "notes"),
    ],
    ids=["tag", "stash", "ignored file", "worktree within", "worktree beside", "staged", "note"],
)
def test_no_session_is_cleaned_up_with_work_unsaid(world: World, script: str, named: str) -> None:
    commit(world, {".gitignore": "dist/\n.trees/\n"})
    assert named in world.inside(script, "-n", "s").err
    world.weir("gc")
    assert "has not landed" in world.weir("rm", "s", status=1).err


def test_a_staged_ignored_file_lands(world: World) -> None:
    commit(world, {".gitignore": "dist/\n"})
    world.inside("mkdir dist; echo built | tee dist/app.js dist/junk; git add -f dist/app.js", "-n", "s")
    world.weir("land", "s")
    assert os.listdir(world.project / "dist") == ["app.js"]


def test_a_file_that_was_ignored_for_a_while_is_saved_again(world: World) -> None:
    session = world.start("s")
    session.sh("echo work >work; sleep 2")  # until weir trusts its time, and no longer reads it
    for rules, changed in [("", True), ("work", False), ("", True)]:
        session.sh(f"echo {rules} >.gitignore")
        wait_until(lambda: ("work" in changed_paths(world, "s")) == changed)


def test_a_worktree_of_the_agents_is_there_after_a_resume(world: World) -> None:
    commit(world, {".gitignore": ".trees/\n"})
    script = "for place in .trees/one ../two; do git worktree add -q $place; echo work >$place/new; done"
    world.inside(script, "-n", "s")
    again = world.weir(
        "resume", "s", "--", "sh", "-c", "git -C .trees/one status -s; git -C ../two status -s"
    )
    assert again.out == "?? new\n" * 2


class TestSubmodules:
    @pytest.fixture(autouse=True)
    def library(self, world: World) -> None:
        world.new_project(world.home / "lib")
        world.config("[files]\nread = ~/lib\n")

    def test_initialising_one_is_no_change(self, world: World) -> None:
        world.sh(
            f"{SUBMODULE} add ~/lib lib; git commit -qm Lib; {SUBMODULE} deinit -f lib; rm -r .git/modules"
        )
        world.inside(f"{SUBMODULE} update --init; echo more >>README.md", "-n", "s")
        assert changed_paths(world, "s") == ["README.md"]
        world.weir("land", "s")
        world.sh(f"{SUBMODULE} update --init; test -e lib/README.md")

    def test_an_added_one_lands_as_git_would_merge_it(self, world: World) -> None:
        world.inside(f"{SUBMODULE} add ~/lib lib; git commit -qm Lib", "-n", "s")
        world.weir("land", "s", "--yes")
        assert status(world) == [] and os.listdir(world.project / "lib") == []
        world.sh(f"{SUBMODULE} update --init; test -e lib/README.md")

    def test_a_stash_in_one_is_named(self, world: World) -> None:
        world.sh(f"{SUBMODULE} add ~/lib lib; git commit -qm Lib")
        assert "in lib does not land" in world.inside("cd lib; echo more >>README.md; git stash -q").err

    def test_a_moved_one_leaves_a_clean_checkout(self, world: World) -> None:
        world.sh(f"{SUBMODULE} add ~/lib lib; git commit -qm Lib")
        script = "cd lib; echo more >>README.md; git commit -qam More; cd ..; git commit -qam Moved"
        world.inside(script, "-n", "s")
        world.weir("land", "s")
        assert status(world) == [] and world.git("-C", "lib", "log", "-1", "--format=%s") == "More"


class TestGitCrypt:
    @pytest.fixture(autouse=True)
    def never_in_the_clear(self, world: World) -> Iterator[None]:
        world.sh("git-crypt init")
        commit(world, {".gitattributes": "*.conf filter=git-crypt\n", "db.conf": "password = one\n"})
        yield
        assert b"password" not in world.run("git", "cat-file", "--batch-all-objects", "--batch").raw
        assert_sound(world)

    def test_git_works_inside_and_commits_land_encrypted(self, world: World) -> None:
        session = world.start("s")
        assert session.sh("touch -d tomorrow db.conf; git status -s; cat db.conf").out == "password = one\n"
        for word in ("two", "three"):
            session.sh(f"echo password = {word} >db.conf; git commit -qam {word}")
        session.sh("echo password = four >new.conf")
        assert "+password = three" in world.weir("diff", "s").out
        assert "without its filter" in world.weir("checkpoints", "s", "--json").err
        session.stop()
        world.weir("land", "s", "--rm")
        assert subjects(world)[:2] == ["three", "two"] and status(world) == ["?? new.conf"]
        assert world.git("cat-file", "--filters", "HEAD~:db.conf") == "password = two"
        world.weir("undo")
        assert world.git("cat-file", "--filters", "weir/s:db.conf") == "password = three"

    def test_a_sync_leaves_the_agents_commits_as_they_were(self, world: World) -> None:
        session = world.start("s")
        session.sh("echo password = two >new.conf; git add .; git commit -qm New")
        commit(world, {"yours": "new\n"})
        world.weir("sync", "s")
        assert session.sh("git status -s; git checkout -q -- .; cat new.conf").out == "password = two\n"
        world.weir("land", "s")
        assert world.git("cat-file", "--filters", "HEAD:new.conf") == "password = two"

    def test_a_new_attribute_lands_first(self, world: World) -> None:
        script = "echo password = two >key; echo key filter=git-crypt >>.gitattributes"
        script += "; git add .; git commit -qm Key"
        world.inside(script, "-n", "s")
        assert "-- .gitattributes" in world.weir("land", "s", "--yes", status=1).err
        world.weir("land", "s", "--yes", "--", ".gitattributes")
        world.weir("land", "s", "--yes")
        assert world.git("cat-file", "--filters", "HEAD:key") == "password = two" and status(world) == []


def test_a_sparse_file_stays_sparse_and_an_empty_folder_is_there(world: World) -> None:
    world.sh("truncate -s 40M small.img; truncate -s 600M large.img; mkdir -p uploads/today")
    sizes = world.inside("test -d uploads/today; du -k small.img large.img | cut -f1").out.split()
    assert max(map(int, sizes)) < 1024


def test_a_read_that_names_the_project_is_passed_over(world: World) -> None:
    world.config("[files]\nread = ~/shop\n")
    world.inside("echo new >new", "-n", "s")
    assert changed_paths(world, "s") == ["new"] and status(world) == []


def test_a_file_that_is_hidden_later_enters_by_no_way(world: World) -> None:
    older = world.start("older")
    world.write(".weir.ini", "[files]\nhide = private\n")
    blob = world.git("hash-object", world.write("private", "made-up secret\n"))
    newer = world.start("newer")
    terminal = world.terminal("weir")
    terminal.wait_for("older")
    world.write("public", "for all\n")
    for session in (older, newer):
        world.weir("sync", session.name)
        session.sh(f"test -e public; test ! -e private; ! git cat-file -e {blob}")
    assert not list(world.state.rglob(blob[2:])) and not list(world.project.rglob(blob[2:]))


def test_a_session_cannot_read_anothers_snapshots(world: World) -> None:
    world.inside("echo draft >draft", "-n", "first")
    blob = world.git("hash-object", worktree(world, "first") / "draft")
    world.inside(f"git cat-file -e HEAD; ! git cat-file -e {blob}")


class TestCopies:
    @pytest.fixture(autouse=True)
    def ignored(self, world: World) -> None:
        commit(world, {".gitignore": ".env\n*.key\n"})
        world.write(".env", "PORT=1\n")

    def test_the_first_start_names_what_is_likely_missed(self, world: World) -> None:
        assert "--copy .env" in world.inside("test ! -e .env").err
        assert world.inside("true").err == ""

    def test_a_sync_refreshes_them(self, world: World) -> None:
        session = world.start("s", "--copy", ".env", "--copy", "*.key")
        world.write(".env", "PORT=22\n")
        world.write("new.key", "later\n")
        assert "2 changed files" in world.weir("sync", "s").err
        assert session.sh("cat .env new.key; echo PORT=333 >.env").out == "PORT=22\nlater\n"
        assert ".env stays as it is" in world.weir("sync", "s").err
        assert changed_paths(world, "s") == []

    def test_worktreeinclude_counts_once_trusted(self, world: World) -> None:
        world.write(".worktreeinclude", b"\xef\xbb\xbf# for every worktree\r\n.env\r\n")
        assert "weir trust" in world.inside("test ! -e .env").err
        assert ".env" in world.weir("trust", "--yes").out
        world.write("later.key", "not yet\n")
        world.write(".worktreeinclude", ".env\n*.key\n")
        world.inside("test -e .env; test ! -e later.key")
