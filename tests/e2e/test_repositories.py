"""Any repository as it stands: what the agent finds inside, and what comes back."""

import os
from pathlib import Path

import pytest
from checkouts import (
    assert_sound,
    changed_paths,
    checkpoints,
    commit,
    everything,
    files_in,
    status,
    subjects,
    worktree,
)
from harness import kernel
from harness.world import World

CLONE = "git config uploadpack.allowFilter true; git clone -q {} file://$PWD ../other"
KINDS = {
    "feature branch": "git checkout -qb feature; git commit -q --allow-empty -m Feature",
    "detached": "git checkout -q --detach HEAD^",
    "linked worktree": "git worktree add -q ../other",
    "shallow": CLONE.format("--depth 1"),
    "partial": CLONE.format("--filter=blob:none"),
    "borrowing": CLONE.format("--reference $PWD"),
    "sparse": "git sparse-checkout set src",
    "sparse index": "git sparse-checkout set --sparse-index src",
    "sparse and partial": CLONE.format("--filter=blob:none --sparse")
    + "; git -C ../other sparse-checkout set src",
    "split index": "git update-index --split-index",
    "branch named weir": "git branch weir",
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_checkout_works_inside_syncs_and_lands(world: World, kind: str) -> None:
    commit(world, {"src/a": "1\n", "docs/d": "1\n"})
    world.git("tag", "-a", "v1", "-m", "One")
    commit(world, {"src/a": "2\n", "docs/d": "2\n"})
    world.sh(KINDS[kind])
    if (world.home / "other").exists():
        world.project = world.home / "other"
    world.write("src/staged", "s\n")
    world.git("add", "src/staged")
    look = "pwd; git status --porcelain; git describe --always; git diff main...HEAD"
    look += "; git log --format=%H; ls -R .."
    outside = world.sh(look, cwd=world.project / "src").out
    work = "echo 3 >a; git commit -qm Agent a; git fsck --no-dangling >&2"
    assert world.inside(f"{look}; {work}", "-n", "s", cwd=world.project / "src").out == outside
    assert changed_paths(world, "s") == ["src/a"]

    world.sh("echo u >src/user; git add src/user; git commit -qm User src/user")
    world.weir("sync", "s")
    assert world.weir("resume", "s", "--", "git", "status", "--porcelain").out == "?? src/staged\n"
    world.weir("land", "s")
    assert (status(world), subjects(world)[:2]) == (["A  src/staged"], ["Agent", "User"])
    assert world.git("show", "--format=", "--name-only") == "src/a"
    assert_sound(world)


def test_a_repository_without_commits_works(world: World) -> None:
    world.sh("rm -rf .git; git init -q -b main")
    world.inside("test -f README.md; echo a >a; git add a; git commit -qm First", "-n", "s")
    world.weir("land", "s")
    assert (subjects(world, "main"), status(world)) == (["First"], ["?? README.md"])
    world.weir("undo")
    assert (status(world), world.git("branch", "--list", "main")) == (["?? README.md"], "")
    world.weir("rewind", "s", 1)
    assert changed_paths(world, "s") == []
    assert_sound(world)


@pytest.mark.parametrize(
    "script, cause",
    [
        ("rm -rf .git; git init -q --object-format=sha256", "SHA-256"),
        ("git config core.repositoryformatversion 1; git config extensions.refStorage reftable", "reftable"),
        ("rm -rf .git", "git init"),
        ("git rev-parse HEAD >.git/MERGE_HEAD", "git merge --abort"),
        ("GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD", "git rebase --abort"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(world: World, script: str, cause: str) -> None:
    world.sh(script)
    assert cause in world.inside("true", status=125).err
    assert world.sessions() == []


def test_a_session_may_start_in_an_ignored_or_empty_folder(world: World) -> None:
    (world.project / "empty").mkdir()
    assert world.inside("pwd", cwd=world.project / "empty").out == f"{world.project}/empty\n"


def test_base_starts_from_a_commit_and_lands_only_the_agents_work(world: World) -> None:
    world.sh(
        "git checkout -qb old; echo o >old; echo k >key.pem; git add .; git commit -qm Old; git checkout -q -"
    )
    world.write(".weir.ini", "[files]\nhide = *.pem\n")
    assert "nope is not a branch" in world.inside("true", "--base", "nope", status=125).err
    script = "ls -A; git status --porcelain; echo a >a; git add -A; git commit -qm Agent"
    assert world.inside(script, "-n", "s", "--base", "old").out.split() == [".git", "README.md", "old"]
    world.weir("land", "s", "--branch", "review")
    assert subjects(world, "review") == ["Agent", "Old", "Start"]
    world.weir("land", "s")
    assert (subjects(world), status(world)) == (["Agent", "Start"], ["?? .weir.ini"])


def test_submodules_have_their_content_and_their_work_comes_out(world: World) -> None:
    library = world.new_project(world.home / "library")
    for name in ("lib", "absent"):
        world.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, name)
    world.sh("git commit -qm Submodules; git submodule deinit -q absent")
    script = """
        git status --porcelain; cat lib/README.md
        cd lib; echo more >>README.md; git commit -qam Inner; cd ..; git commit -qam Outer
    """
    assert world.inside(script, "-n", "s").out == "# shop\n"
    world.weir("resume", "s", "--", "git", "-C", "lib", "checkout", "-q", "--orphan", "unborn")
    assert changed_paths(world, "s") == ["lib/README.md"]
    world.weir("land", "s", "--rm")
    assert (world.project / "lib/README.md").read_text() == "# shop\nmore\n"
    inner = world.git("rev-parse", "HEAD:lib")
    assert "weir/s-" in world.git("-C", "lib", "branch", "--contains", inner)
    world.git("-C", "lib", "reset", "-q", inner)
    assert status(world) == []


FILTERS = {
    "crlf": ("echo '*.dat text eol=crlf' >.gitattributes", "one\ntwo\n"),
    "filter": (
        "echo '*.dat filter=rot' >.gitattributes; git config filter.rot.clean 'tr a-z n-za-m'; "
        "git config filter.rot.smudge 'tr a-z n-za-m'",
        "bar\r\ngjb\r\n",
    ),
    "filter that is missing inside": (
        "echo '*.dat filter=rot' >.gitattributes; echo 'tr a-z n-za-m' >~/rot; "
        "git config filter.rot.clean 'sh ~/rot'; git config filter.rot.smudge 'sh ~/rot'",
        "bar\r\ngjb\r\n",
    ),
    "lfs": ("git lfs install; git lfs track '*.dat'", "version https://git-lfs"),
}


@pytest.mark.parametrize("kind", FILTERS)
def test_filtered_files_are_real_inside_and_land_as_git_would_store_them(world: World, kind: str) -> None:
    set_up, stored = FILTERS[kind]
    world.sh(set_up)
    commit(world, {"a.dat": "one\r\n", "b.dat": "one\r\n", "c.dat": "one\r\n"})
    script = r"""
        git status --porcelain; cat a.dat
        printf 'two\r\n' | tee -a a.dat >>b.dat; git commit -qm Agent a.dat; touch c.dat
    """
    assert world.inside(script, "-n", "s").out == "one\r\n"
    assert changed_paths(world, "s") == ["a.dat", "b.dat"]
    landed = checkpoints(world, "s")[-1]["n"]
    if "missing" not in kind:
        world.weir(
            "rewind", "s", next(c["n"] for c in checkpoints(world, "s") if c["why"] == "commit: Agent")
        )
        assert (worktree(world, "s") / "a.dat").read_bytes() == b"one\r\ntwo\r\n"
        world.weir("rewind", "s", landed)
    world.weir("land", "s", "--branch", "review")
    world.weir("land", "s", "--rm")
    for name in ("HEAD:a.dat", "review:b.dat"):
        assert world.run("git", "show", name).out.startswith(stored)
        assert world.run("git", "cat-file", "--filters", name).out == "one\r\ntwo\r\n"
    assert status(world) == [" M b.dat"]
    assert (world.project / "a.dat").read_bytes() == b"one\r\ntwo\r\n"


def test_the_users_settings_neither_break_commits_nor_change(world: World) -> None:
    world.write(world.home / "hooks/pre-commit", "#!/bin/sh\nexit 1\n", 0o755)
    world.sh(
        """
        git config commit.gpgsign true; git config gpg.program false; git config core.hooksPath ~/hooks
        git config user.name 'Ann "A" Lee'; git config http.extraHeader 'Authorization: hunter2'
        git remote add origin https://ann:hunter2@forge.example/shop.git
        """
    )
    before = files_in(world.project / ".git/hooks"), (world.project / ".git/config").read_text()
    script = """
        git commit -q --allow-empty -m Agent; git config --list; git stash list; git gc -q
        git config user.name Other; echo x >"$(git rev-parse --git-path hooks)/post-commit"
    """
    inside = world.inside(script, "-n", "s").out
    assert "https://forge.example/shop.git" in inside and "hunter2" not in inside
    assert "not signed" in world.weir("land", "s").err
    assert world.git("log", "-1", "--format=%an: %s") == 'Ann "A" Lee: Agent'
    assert (files_in(world.project / ".git/hooks"), (world.project / ".git/config").read_text()) == before


def test_ignored_and_hidden_files_stay_out_unless_they_are_wanted(world: World) -> None:
    ignores = "node_modules/\n.venv/\n.env*\nbuild/\n*.log\n!keep.log\n"
    commit(world, {".gitignore": ignores, "secrets/key": "hunter2\n", "a.pem": "hunter2\n"})
    world.write(world.home / ".config/git/ignore", "*.swp\n")
    dependencies = "node_modules/m/i.js web/node_modules/n .venv/lib/p.py"
    for path in f"{dependencies} .env .env.test build/out build/cfg x.swp keep.log".split():
        world.write(path, "original\n")
    world.sh("ln -s m/i.js node_modules/link; echo t >build/tracked; git add -f build/tracked")
    world.write(".weir.ini", "[files]\nhide = secrets/, *.pem\ncopy = .env.test, build/cfg\n")
    world.weir("trust", "--yes")
    before = files_in(world.project)
    script = """
        find . -path ./.git -prune -o ! -type d -print
        echo changed >node_modules/link; rm -r web/node_modules; echo x >agent.log; echo x >new.pem
        echo changed >>.venv/lib/p.py
        git commit -qam Sweep; git rm -q --sparse --cached a.pem; git commit -qm Remove
        rm .gitignore keep.log
    """
    found = {path[2:] for path in world.inside(script, "-n", "s").out.split()}
    assert found == set(before) - {"secrets/key", "a.pem", ".env", "build/out", "x.swp"}
    assert changed_paths(world, "s") == [".gitignore", "agent.log", "keep.log"]
    for checkpoint in checkpoints(world, "s"):
        names = world.git("ls-tree", "-r", "--name-only", checkpoint["commit"])
        assert not any(word in names for word in ("secrets", "pem", ".env", "node_modules"))
    world.weir("land", "s", "--yes")
    after = files_in(world.project)
    assert {path for path in before if after.get(path) != before[path]} == {".gitignore", "keep.log"}
    assert world.git("ls-tree", "-r", "--name-only", "HEAD", "a.pem", "secrets") == "a.pem\nsecrets/key"


def test_links_fifos_and_nested_repositories_neither_leak_nor_hang(world: World) -> None:
    key = world.write(world.home / ".ssh/id_ed25519", "hunter2\n")
    commit(world, {"folder/id_ed25519": "x\n"})
    script = f"""
        ln -s {key} key; rm -r folder; ln -s {key.parent} folder; mkfifo pipe .gitignore
        git init -q nested; echo n >nested/n; git -C nested config core.fsmonitor 'touch {world.home}/ran'
        mkdir .GIT; echo x >.GIT/config
    """
    world.inside(script, "-n", "s")
    shown = world.weir("diff", "s")
    assert (
        "hunter2" not in shown.out and "nested/.git is not saved" in shown.err and ".GIT is not" in shown.err
    )
    world.weir("land", "s", "--yes")
    assert set(files_in(world.project)) == {"README.md", "key", "folder", "nested/n"}
    assert "not saved" in world.weir("rm", "s", status=1).err
    world.weir("undo")
    world.weir("rewind", "s", 1)
    assert key.read_text() == "hunter2\n" and not (world.home / "ran").exists()
    assert_sound(world)


DAMAGE = {
    "a tree entry named ..": "bad ..",
    "a tree entry named .GIT": "bad .GIT",
    "a FIFO among the objects": "git commit -q --allow-empty -m B; mkdir -p $G/objects/pack; "
    "mkfifo $G/objects/pack/p.idx",
    "a missing object": "echo m >m; git add m; git commit -qm B; "
    "rm -f $G/objects/$(git rev-parse HEAD:m | sed 's|..|&/|') m",
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_commit_is_named_and_the_files_still_land(world: World, kind: str) -> None:
    script = f"""
        G=$(git rev-parse --git-dir)
        bad() {{
            tree=$(printf '40000 tree %s\\t%s\\n' $(git rev-parse HEAD:) $1 | git mktree)
            git update-ref HEAD $(git commit-tree -p HEAD -m Bad $tree)
        }}
        {DAMAGE[kind]}; echo a >a
    """
    assert "are not saved" in world.inside(script, "-n", "s").err
    world.weir("land", "s")
    assert (status(world), subjects(world, "weir/s")) == (["?? a"], ["Start"])
    assert_sound(world)


def test_an_unreadable_file_is_not_taken_for_deleted(world: World) -> None:
    commit(world, {"file": "f\n", "folder/in": "i\n"})
    assert "not saved" in world.inside("chmod 0 file folder; echo a >a", "-n", "s").err
    world.weir("land", "s")
    assert status(world) == ["?? a"]
    world.weir("rm", "s", "--force")


def test_the_users_gc_takes_nothing_from_a_session(world: World) -> None:
    world.sh("git checkout -qb side; git commit -q --allow-empty -m Side; git checkout -q main")
    world.sh("echo staged >f; git add f; echo unstaged >f")
    session = world.start("s")
    world.sh(
        "git branch -qD side; git reset -q --hard; "
        "git reflog expire --expire=now --all; git gc -q --prune=now"
    )
    assert (
        session.sh("git fsck --no-dangling; git show :f; git log -1 --format=%s side").out == "staged\nSide\n"
    )
    assert changed_paths(world, "s") == []


def test_sessions_that_start_together_do_not_clash(world: World) -> None:
    runs = [world.spawn("weir", "run", "--", "sh", "-c", f"echo {n} >f{n}") for n in range(4)]
    assert [run.wait().status for run in runs] == [0] * 4
    lands = [world.spawn("weir", "land", row["name"]) for row in world.sessions()]
    assert [land.wait().status for land in lands] == [0] * 4
    assert status(world) == [f"?? f{n}" for n in range(4)]


def test_the_branch_follows_a_rename_and_spares_the_users(world: World) -> None:
    world.git("branch", "weir/taken")
    world.inside("git commit -q --allow-empty -m Agent", "-n", "s")
    world.weir("rename", "s", "t")
    assert (subjects(world, "weir/t")[0], world.git("branch", "--list", "weir/s")) == ("Agent", "")
    world.sh("git checkout -q weir/t; git commit -q --allow-empty -m User; git checkout -q main")
    world.weir("rm", "t", "--force")
    assert "exists already" in world.inside("true", "-n", "taken").err
    assert (subjects(world, "weir/t")[0], subjects(world, "weir/taken")) == ("User", ["Start"])


def test_a_full_disk_gives_a_clear_error_and_a_whole_checkout(world: World) -> None:
    disk = Path(world.home / "disk")
    disk.mkdir()
    kernel.mount("tmpfs", disk, "tmpfs", options="size=2m")
    try:
        world.project = world.new_project(disk / "shop")
        world.inside("echo changed >README.md; head -c 3M /dev/urandom >big", "-n", "s")
        before = everything(world)
        assert "No space left" in world.weir("land", "s", status=1).err
        assert everything(world) == before
        os.truncate(worktree(world, "s") / "big", 1)
        world.weir("land", "s", "--rm")
    finally:
        kernel.detach(disk)
