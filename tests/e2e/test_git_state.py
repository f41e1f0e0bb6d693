"""What a session leaves in the user's repository, and how it comes back from a move or a loss."""

import shutil
from pathlib import Path

import pytest
from checkouts import assert_sound, changed_paths, checkpoints, commit, files_in, subjects, worktree
from harness.wait import wait_until
from harness.world import World

WORK = "echo kept >committed; git add .; git commit -qm Agent; echo loose >loose"


def git_folder(world: World) -> dict[str, tuple[str, bytes]]:
    return files_in(world.project / ".git")


def store_bytes(world: World, name: str) -> int:
    return sum(path.stat().st_size for path in (worktree(world, name).parent / "objects").rglob("*"))


def assert_git_works(world: World) -> None:
    world.sh("git branch; git log --all; git worktree list; git fetch -q . main:copy; git gc -q")
    assert_sound(world)


def assert_work_lands(world: World, name: str = "s") -> None:
    assert changed_paths(world, name) == ["committed", "loose"]
    world.weir("land", name)
    assert (world.project / "committed").read_text() + (
        world.project / "loose"
    ).read_text() == "kept\nloose\n"
    assert_sound(world)


class TestTheUsersRepository:
    def test_is_as_it_was_after_churn_and_removal(self, world: World) -> None:
        before = git_folder(world)
        session = world.start("s")
        for _ in range(12):
            session.sh("head -c 300K /dev/urandom >data.db")
            world.weir("diff", "s", "--stat")
        assert sum(len(content) for _, content in git_folder(world).values()) < 20_000
        assert store_bytes(world, "s") > 3_000_000
        folder = worktree(world, "s").parent
        world.weir("rm", "s", "--force")
        world.wait_for_empty_trash()
        assert git_folder(world) == before and not folder.exists()

    def test_gains_only_what_landed(self, world: World) -> None:
        session = world.start("s")
        for number in range(5):
            session.sh(f"echo draft {number} >loose")
            world.weir("diff", "s")
        session.sh(WORK)
        session.stop()
        assert_work_lands(world)
        world.weir("rm", "s")
        assert world.git("for-each-ref", "--format=%(refname)") == "refs/heads/main\nrefs/notes/weir"
        assert world.git("fsck", "--unreachable", "--no-reflogs") == ""
        world.weir("undo")
        assert subjects(world) == ["Start"] and not (world.project / "loose").exists()

    def test_shows_no_snapshot_to_a_log_or_a_mirror(self, world: World) -> None:
        world.write("mine", "not committed\n")
        world.inside("echo draft >draft", "-n", "s")
        world.sh("git init -q --bare ~/mirror; git push -q --mirror ~/mirror")
        everything = world.sh("git -C ~/mirror cat-file --batch-all-objects --batch").out
        assert "# shop" in everything and "draft" not in everything and "not committed" not in everything
        assert world.git("log", "--all", "--format=", "--name-only").split() == ["README.md"]

    def test_may_drop_the_base_and_collect_garbage(self, world: World) -> None:
        commit(world, {"base": "only in the base\n"}, "Base")
        world.sh("echo staged >staged; git add staged")
        world.inside("echo more >>base; echo more >>staged", "-n", "s")
        patch = world.weir("diff", "s").out
        world.sh("git reset -q --hard HEAD~; git branch -D weir/s; git reflog expire --expire=now --all")
        world.git("gc", "-q", "--prune=now")
        assert world.weir("diff", "s").out == patch
        assert world.weir("resume", "s", "--", "git", "show", ":staged", "HEAD:base").out.count("\n") == 2

    def test_gets_checkpoints_only_for_a_script(self, world: World) -> None:
        world.inside("echo draft >draft", "-n", "s")
        before = git_folder(world)
        terminal = world.terminal("sh", "-c", "weir checkpoints s; echo listed; sleep 60")
        terminal.wait_for("weir diff s --checkpoint N")
        assert git_folder(world) == before
        first, last = checkpoints(world, "s")[0], checkpoints(world, "s")[-1]
        assert world.git("show", f"{last['commit']}:draft") == "draft"
        assert world.git("for-each-ref", "--contains", last["commit"]) == ""
        assert "+draft" in world.weir("diff", "s", "--checkpoint", last["n"]).out
        assert world.weir("diff", "s", "--checkpoint", first["n"]).out == ""
        assert "has no checkpoint 99" in world.weir("diff", "s", "--checkpoint", 99, status=1).err


def test_the_store_stays_within_its_limit(world: World) -> None:
    world.config("[limits]\ncheckpoints = 4M\n")
    session = world.start("s")
    for number in range(1, 17):
        session.sh("head -c 1M /dev/urandom >data.db")
        wait_until(lambda: checkpoints_taken(world) >= number, "a checkpoint")
    last = session.sh("sha1sum <data.db").out
    world.terminal("weir").wait_for("older checkpoint")
    session.stop()
    assert store_bytes(world, "s") < 6 << 20
    world.weir("land", "s")
    assert world.sh("sha1sum <data.db").out == last


def checkpoints_taken(world: World) -> int:
    return [event["event"] for event in world.log("s")].count("checkpoint")


def test_the_worktree_follows_the_agent_and_never_has_a_gitlink(world: World) -> None:
    session = world.start("s")
    head = session.sh(
        """
        git init -q inner; git -C inner commit -q --allow-empty -m Inner
        git -C inner config core.fsmonitor 'touch ~/ran #'
        echo new >new; git add . 2>/dev/null; git commit -qm Agent; git rev-parse HEAD
        """
    ).out.strip()
    tree = worktree(world, "s")
    wait_until(lambda: f"worktree {tree}\nHEAD {head}" in world.git("worktree", "list", "--porcelain"))
    assert world.git("ls-files", cwd=tree).split() == ["README.md", "new"]
    world.git("status", cwd=tree)
    assert not (world.home / "ran").exists()
    world.git("worktree", "prune")
    assert "locked" in world.git("worktree", "list")
    world.weir("rm", "s", "--force")
    assert len(world.git("worktree", "list").splitlines()) == 1


class TestAMovedProject:
    def test_keeps_its_git_and_its_sessions(self, world: World) -> None:
        world.inside(WORK, "-n", "s")
        world.project = world.project.rename(world.home / "store")
        assert_git_works(world)
        assert world.weir("resume", "s", "--", "sh", "-c", "pwd; git status -s").out == (
            f"{world.project}\n?? loose\n"
        )
        assert [row["project"] for row in world.sessions()] == [str(world.project)]
        assert_work_lands(world)
        world.weir("rm", "s")
        assert "weir/" not in world.sh("git for-each-ref; git worktree list").out

    def test_keeps_its_trust_and_gives_none_to_a_newcomer(self, world: World) -> None:
        commit(world, {".weir.ini": "[session]\nenv = WISH=granted\n"})
        world.weir("trust", "--yes")
        world.inside(WORK, "-n", "s")
        old, world.project = world.project, world.project.rename(world.home / "store")
        assert world.inside("echo $WISH").out == "granted\n"
        world.git("clone", "-q", world.project, old)
        assert world.inside("echo $WISH", cwd=old).out == "\n"
        assert world.weir("ls", "--json", cwd=old).json() == []
        assert_work_lands(world)

    def test_is_found_through_a_link(self, world: World) -> None:
        world.inside(WORK, "-n", "s")
        (world.home / "link").symlink_to(world.project)
        world.project = world.home / "link"
        assert_work_lands(world)

    def test_leaves_its_sessions_out_of_a_copy(self, world: World) -> None:
        world.inside(WORK, "-n", "s")
        copy = Path(shutil.copytree(world.project, world.home / "copy"))
        assert world.weir("ls", "--json", cwd=copy).json() == []
        world.sh("git branch; git fsck; git gc -q", cwd=copy)
        assert_work_lands(world)


class TestALoss:
    @pytest.mark.parametrize("pushed", [True, False], ids=["all was pushed", "the base was not"])
    def test_of_the_clone(self, world: World, pushed: bool) -> None:
        world.git("clone", "-q", "--bare", ".", world.home / "origin")
        if not pushed:
            commit(world, {"README.md": "# shop\nnever pushed\n"})
        world.inside(WORK, "-n", "s")
        shutil.rmtree(world.project)
        world.git("clone", "-q", "origin", "shop", cwd=world.home)
        world.weir("land", "s")
        assert files_in(world.project) == files_in(worktree(world, "s"))
        assert pushed == (subjects(world) == ["Agent", "Start"])
        assert_git_works(world)

    def test_to_another_repository_names_where_the_files_are(self, world: World) -> None:
        world.inside(WORK, "-n", "s")
        tree = worktree(world, "s")
        shutil.rmtree(world.project / ".git")
        world.sh("git init -q; git commit -q --allow-empty -m Other")
        refusal = world.weir("land", "s", status=1).err
        assert "another repository" in refusal and str(tree) in refusal
        assert (tree / "loose").exists()

    def test_of_the_files(self, world: World) -> None:
        world.inside(WORK, "-n", "s")
        world.git("worktree", "remove", "-f", "-f", worktree(world, "s"))
        assert "back as its last checkpoint" in world.weir("diff", "s").err
        assert_work_lands(world)
        assert subjects(world)[0] == "Agent"

    @pytest.mark.parametrize(
        "damage",
        [": >state.json", "rm state.json", "rm *.json", "echo '{\"ver' >state.json", "rm -r objects/*"],
    )
    def test_of_the_state(self, world: World, damage: str) -> None:
        world.inside(WORK, "-n", "s")
        world.sh(damage, cwd=worktree(world, "s").parent)
        assert_work_lands(world)
        assert_git_works(world)
