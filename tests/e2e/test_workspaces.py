"""Several repositories in a session, plain folders, a trusted worktree, and the flags that stand for keys."""

from pathlib import Path

import pytest
from checkouts import changed_paths, checkpoints, files_in, subjects
from harness.world import World

BOTH = "echo agent >>README.md; git commit -qam Shop; cd ~/lib; echo agent >>README.md; git commit -qam Lib"


@pytest.fixture
def lib(world: World) -> Path:
    return world.new_project(world.home / "lib")


def test_two_repositories_are_reviewed_landed_and_undone_together(world: World, lib: Path) -> None:
    before = files_in(world.project), files_in(lib)
    assert str(lib) in world.inside(BOTH, "-n", "s", "--with", "../lib").err
    assert (files_in(world.project), files_in(lib)) == before
    assert changed_paths(world, "s") == ["README.md", f"{lib}/README.md"]
    assert world.weir("diff", "s").out.count("+agent") == 2
    world.weir("land", "s")
    assert (subjects(world)[0], world.git("log", "-1", "--format=%s", cwd=lib)) == ("Shop", "Lib")
    world.weir("undo")
    assert (files_in(world.project), files_in(lib)) == before
    world.weir("land", "s")
    world.weir("undo", cwd=lib)
    assert (files_in(world.project), files_in(lib)) == before
    world.git("branch", "taken/below", cwd=lib)
    world.weir("land", "s", "--branch", "taken", status=1)
    assert world.git("branch", "--list", "taken") == ""
    world.weir("land", "s")
    world.weir("rm", "s")
    assert "weir/" not in world.sh("git for-each-ref; git worktree list", cwd=lib).out


@pytest.mark.parametrize("command", ["land", "sync"])
def test_a_conflict_in_one_changes_none(world: World, lib: Path, command: str) -> None:
    session = world.start("s", "--with", lib)
    session.sh(BOTH)
    world.write("yours", "new\n")
    world.write(lib / "README.md", "# shop\nuser\n")
    before = files_in(world.project), files_in(lib), world.weir("diff", "s").out
    refusal = world.weir(command, "s", status=None)
    assert refusal.status and f"{lib}/README.md" in refusal.err
    assert (files_in(world.project), files_in(lib), world.weir("diff", "s").out) == before
    session.sh("test ! -e yours")


def test_sync_and_rewind_cover_all(world: World, lib: Path) -> None:
    session = world.start("s", "--with", lib)
    session.sh("echo 1 | tee a ~/lib/b")
    world.weir("diff", "s")
    then = checkpoints(world, "s")[-1]["n"]
    session.sh("echo 2 | tee a ~/lib/b")
    world.weir("rewind", "s", then)
    world.write("c", "3\n")
    world.write(lib / "d", "4\n")
    world.weir("sync", "s")
    assert session.sh("cat a ~/lib/b c ~/lib/d").out.split() == ["1", "1", "3", "4"]
    world.weir("land", "s", "--", lib / "b")
    assert (lib / "b").exists() and not (world.project / "a").exists()


def test_work_in_the_second_alone_keeps_the_session(world: World, lib: Path) -> None:
    world.inside("true", "--with", lib)
    assert world.sessions() == []
    world.inside("echo new >~/lib/new", "-n", "s", "--with", lib)
    world.weir("gc")
    assert "has not landed" in world.weir("rm", "s", status=1).err
    assert world.weir("resume", "s", "--", "cat", lib / "new").out == "new\n"
    world.weir("rename", "s", "t")
    assert world.git("branch", "--list", "weir/*", cwd=lib).split() == ["weir/t"]


def test_each_workspace_hides_and_denies_for_itself(world: World, lib: Path) -> None:
    world.net.web("docs.example")
    world.write(lib / ".weir.ini", "[files]\nhide = private\n[hosts]\ndocs.example = deny\n")
    world.write(lib / "private", "made-up secret\n")
    world.config("[hosts]\ndocs.example = allow\n")
    world.inside("curl -fs http://docs.example/")
    world.inside("test ! -e ~/lib/private; ! curl -fs http://docs.example/", "--with", lib)


def test_a_flagged_file_in_the_second_needs_a_confirmation(world: World, lib: Path) -> None:
    world.inside("echo new >new; echo run >~/lib/.envrc", "-n", "s", "--with", lib)
    assert f"{lib}/.envrc" in world.weir("land", "s", status=1).err
    assert not (world.project / "new").exists()
    world.weir("land", "s", "--yes")
    assert (world.project / "new").exists() and (lib / ".envrc").exists()


def test_a_repositorys_with_counts_once_trusted(world: World, lib: Path) -> None:
    world.write(".weir.ini", "[files]\nwith = ~/lib\n")
    world.inside("test ! -e ~/lib")
    assert "~/lib" in world.weir("trust", "--yes").out
    world.inside("test -w ~/lib/README.md")


@pytest.mark.parametrize(
    "path, cause",
    [
        ("~", "overlaps"),
        ("~/shop/sub", "overlaps"),
        ("~/lib/sub", "a part of"),
        ("~/.local/state/weir", "not a folder that can be"),
        ("~/.config", "must stay out"),
        ("~/lib/README.md", "a part of"),
        ("~/missing", "No such file"),
    ],
)
def test_what_cannot_be_a_workspace(world: World, lib: Path, path: str, cause: str) -> None:
    world.sh("mkdir -p sub ~/lib/sub ~/.config/weir ~/.local/state/weir")
    refusal = world.weir("run", "--with", path.replace("~", str(world.home)), "--", "true", status=125)
    assert cause in refusal.err and world.sessions() == []


def test_a_plain_folder_is_a_project_once_named(world: World) -> None:
    world.project = world.write(world.home / "notes/todo", "milk\n").parent
    assert "--folder" in world.weir("run", "--", "true", status=125).err
    world.inside("echo eggs >>todo", "--folder", "-n", "s")
    assert "+eggs" in world.weir("diff", "s").out
    assert "no branches" in world.weir("land", "s", "--branch", "b", status=1).err
    world.project = world.project.rename(world.home / "lists")
    world.write("mine", "new\n")
    world.weir("sync", "s")
    world.weir("land", "s")
    assert world.inside("cat todo mine").out == "milk\neggs\nnew\n"
    world.weir("undo")
    assert files_in(world.project) == {"todo": ("file", b"milk\n"), "mine": ("file", b"new\n")}
    assert not (world.project / ".git").exists()
    assert "your home" in world.weir("run", "--folder", "--", "true", cwd=world.home, status=125).err


def test_a_plain_folder_beside_a_repository(world: World) -> None:
    todo = world.write(world.home / "notes/todo", "milk\n")
    world.inside("echo eggs >>~/notes/todo", "-n", "s", "--with", todo.parent)
    assert todo.read_text() == "milk\n"
    world.weir("land", "s")
    assert todo.read_text() == "milk\neggs\n"


def test_a_trusted_session_on_its_own_worktree(world: World) -> None:
    world.weir("mode", "trusted", "--yes")
    script = "echo $WEIR_MODE >~/free; echo new >new; git add new; git commit -qm Agent; echo loose >loose"
    world.inside(script, "-n", "s", "--worktree")
    assert (world.home / "free").read_text() == "trusted\n" and subjects(world) == ["Start"]
    assert world.weir("resume", "s", "--", "git", "status", "-s").out == "?? loose\n"
    world.weir("land", "s")
    assert subjects(world)[0] == "Agent" and (world.project / "loose").exists()
    world.weir("mode", "sandboxed")
    assert world.weir("resume", "s", "--", "sh", "-c", "git status -s; test ! -e ~/free").out == "?? loose\n"


def test_read_env_and_copy_are_flags_too_and_last_through_a_resume(world: World) -> None:
    world.write(".gitignore", ".env\n")
    world.write(".env", "copied\n")
    world.write(world.home / "shared/file", "read\n")
    flags = ["--read", "../shared", "--env", "SET=a,b c", "--env", "PASSED", "--copy", ".env"]
    script = 'cat .env ~/shared/file; echo "$SET $PASSED"; test ! -w ~/shared/file; echo >new'
    world.env["PASSED"] = "passed"
    assert world.inside(script, "-n", "s", *flags).out == "copied\nread\na,b c passed\n"
    assert world.weir("resume", "s").out == "copied\nread\na,b c passed\n"
    assert "--env" in world.weir("run", "--env", "1=2", "--", "true", status=125).err


@pytest.mark.parametrize("flag", ["with ../lib", "read ../lib", "env A=b", "copy .env", "worktree"])
def test_the_administrator_can_forbid_each(world: World, lib: Path, flag: str) -> None:
    world.etc("weir/policy.ini", f"[session]\nforbid = {flag.split()[0]}\n")
    world.inside("true")
    assert "forbid" in world.weir("run", *f"--{flag}".split(), "--", "true", status=125).err
