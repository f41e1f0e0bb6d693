"""weir diff, land, undo, rm and gc, judged by git."""

import pytest
from checkouts import (
    assert_sound,
    changed_paths,
    commit,
    everything,
    files_in,
    numbered,
    status,
    subjects,
    worktree,
)
from harness.world import World


def test_commits_land_as_commits_and_the_rest_uncommitted(world: World) -> None:
    ended = world.inside("echo a >a; git add a; git commit -qm 'Add a'; echo b >b", "-n", "s")
    assert "weir land s" in ended.err
    assert status(world) == []
    made = world.git("rev-parse", "weir/s")
    assert "+++ b/b\n@@ -0,0 +1 @@\n+b\n" in world.weir("diff", "s").out
    assert changed_paths(world, "s") == ["a", "b"]

    world.weir("land", "s")
    assert world.git("rev-parse", "HEAD") == made
    world.git("diff-index", "--quiet", "HEAD")
    assert status(world) == ["?? b"]
    assert "nothing new" in world.weir("land", "s").err
    assert [entry["commits"] for entry in world.log("s") if entry["event"] == "land"] == [[made]]
    assert_sound(world)


def test_a_session_without_changes_leaves_nothing(world: World) -> None:
    before = world.sh("git for-each-ref; git worktree list").out
    assert world.inside("git status --short; git branch --show-current", "-n", "s").out == "weir/s\n"
    assert world.sh("git for-each-ref; git worktree list").out == before
    world.inside("echo a >a; git add a; git commit -qm a", "--rm")
    assert world.sh("git for-each-ref; git worktree list").out == before
    assert world.sessions() == []


def test_removing_the_home_and_the_project_inside_loses_nothing(world: World) -> None:
    before = everything(world)
    world.inside(
        'echo a >a; git add a; git commit -qm Mine; rm -rf "$PWD" "$HOME" 2>/dev/null || true', "-n", "s"
    )
    assert everything(world) == before
    assert (world.home / ".gitconfig").exists()
    assert subjects(world, "weir/s") == ["Mine", "Start"]
    world.git("checkout", "-q", "weir/s")


def test_the_users_uncommitted_work_stays_theirs(world: World) -> None:
    commit(world, {"shared": numbered(), "staged": "old\n"})
    world.write("staged", "new\n")
    world.git("add", "staged")
    world.write("shared", numbered(l2="user"))
    world.write("notes", "private\n")
    before = status(world)
    script = "git status --porcelain; sed -i 's/line 28/agent/' shared; git add -A; git commit -qm Sweep"
    assert sorted(world.inside(script, "-n", "s").out.splitlines()) == before
    assert changed_paths(world, "s") == ["shared"]

    world.weir("land", "s", "--branch", "review")
    assert world.git("diff", "--name-only", "main", "review") == "shared"
    assert world.run("git", "show", "review:shared").out == numbered(l28="agent")

    world.weir("land", "s")
    assert status(world) == before
    assert world.run("git", "show", "HEAD:shared").out == numbered(l28="agent")
    assert (world.project / "shared").read_text() == numbered(l2="user", l28="agent")


def test_a_change_to_the_users_uncommitted_lines_lands_but_not_on_a_branch(world: World) -> None:
    world.write("draft", "user\n")
    world.inside("echo agent >draft; git add draft; git commit -qm Finish", "-n", "s")
    assert "draft" in world.weir("land", "s", "--branch", "review", status=1).err
    assert "uncommitted lines in draft" in world.weir("land", "s").err
    assert (status(world), world.git("show", "HEAD:draft")) == ([], "agent")


def test_commits_land_on_top_of_newer_ones_and_only_once(world: World) -> None:
    commit(world, {"f": numbered()})
    session = world.start("s")
    session.sh("sed -i 's/line 28/agent/' f; git commit -qam Agent --author 'A <a@b>'; echo 1 >later")
    commit(world, {"f": numbered(l2="user")}, "User")
    world.weir("land", "s", "--yes")
    session.sh("echo 2 >>later; git add later; git commit -qm Later")
    world.weir("land", "s")
    assert subjects(world)[:4] == ["Later", "Agent", "User", "Add files"]
    assert world.git("log", "-1", "--format=%an %cn", "HEAD^") == "A Tester"
    assert (world.project / "f").read_text() == numbered(l2="user", l28="agent")
    assert status(world) == []

    session.sh("echo 3 >>later; git commit -qa --amend -m Amended")
    world.weir("land", "s")
    assert (status(world), world.git("show", "HEAD:later")) == ([], "1\n2\n3")


def test_a_conflict_changes_nothing_unless_markers_are_wanted(world: World) -> None:
    commit(world, {"f": numbered(), "gone": "x\n"})
    world.inside("sed -i 's/line 9$/agent/' f; echo y >gone; echo o >other; git commit -qam A", "-n", "s")
    world.write("f", numbered(l9="user"))
    (world.project / "gone").unlink()
    before = everything(world)
    assert world.weir("land", "s", status=1).err.split()[-2:] == ["f", "gone"]
    assert everything(world) == before

    world.weir("land", "s", "--markers")
    assert "<<<<<<< checkout\nuser\n=======\nagent\n>>>>>>> s\n" in (world.project / "f").read_text()
    assert status(world) == [" M f", " M gone", "?? other"]
    world.weir("undo")
    assert everything(world) == before


@pytest.mark.parametrize("mine", ["out.log", "untracked", "folder/deep/x.log", "parent.log"])
def test_a_file_of_the_users_is_never_overwritten(world: World, mine: str) -> None:
    commit(world, {".gitignore": "*.log\n"})
    script = (
        "rm .gitignore; mkdir parent.log; touch first parent.log/x; echo a | tee out.log untracked folder"
    )
    world.inside(script, "-n", "s")
    world.write(mine, "mine\n")
    before = everything(world)
    assert mine in world.weir("land", "s", "--yes", status=1).err
    assert everything(world) == before
    (world.project / mine).unlink()
    world.weir("land", "s", "--yes")


@pytest.mark.parametrize("then", ["true", "git add -A; git commit -qm Odd"])
def test_odd_files_land_exactly(world: World, then: str) -> None:
    commit(world, {"moved": numbered(), "file": "f\n", "folder/a": "a\n", "tool": "t\n", "secret": "s\n"})
    (world.project / "secret").chmod(0o600)
    script = r"""
        head -c 70000 /dev/urandom >binary; chmod +x tool; ln -s tool link; mv moved renamed; echo t >secret
        rm -r file folder; mkdir file; echo in >file/in; echo now >folder; : >empty
        printf 'a\r\nb' >"$(printf 'new\nline \377')"; echo x >./-rf; echo x >'back\slash'
    """
    world.inside(f"{script}\n{then}", "-n", "s")
    before = everything(world)
    assert "moved => renamed" in changed_paths(world, "s")
    world.run("git", "apply", "--check", input=world.weir("diff", "s", "--binary").raw)
    world.weir("land", "s")
    assert files_in(world.project) == files_in(worktree(world, "s"))
    assert (world.project / "secret").stat().st_mode & 0o777 == 0o600
    assert (status(world) == []) == (then != "true")
    assert_sound(world)
    world.weir("undo")
    assert everything(world) == before


def test_a_rename_counts_as_one_file_and_a_large_file_as_binary(world: World) -> None:
    commit(world, {"old": numbered()})
    assert "2 changed files (+0 -0)" in world.inside("mv old new; seq 1300000 >large", "-n", "s").err
    assert world.weir("diff", "s", "--stat").out.split()[:3] == ["A", "binary", "large"]


def test_squash_lands_one_commit(world: World) -> None:
    world.write("mine", "m\n")
    session = world.start("s")
    session.sh("for n in 1 2; do echo $n >f$n; git add f$n; git commit -qm Step$n; done; echo 3 >f3")
    world.weir("land", "s", "--squash")
    assert (subjects(world), status(world)) == (["Step1", "Start"], ["?? mine"])
    session.sh("echo 4 >f4; git add -A; git commit -qm Step4")
    world.weir("land", "s")
    assert (world.git("show", "--format=", "--name-only"), status(world)) == ("f4", ["?? mine"])


def test_paths_land_alone_and_the_rest_later(world: World) -> None:
    commit(world, {"src/keep": ""})
    world.inside("echo a >src/a.c; echo b >src/b.h; echo c >c; git add -A; git commit -qm All", "-n", "s")
    assert "no changes in nope" in world.weir("land", "s", "--", "nope", status=1).err
    assert "outside the project" in world.weir("land", "s", "--", "../x", status=1).err
    world.weir("land", "s", "--", "*.c", cwd=world.project / "src")
    assert (status(world), changed_paths(world, "s")) == (["?? src/a.c"], ["c", "src/b.h"])
    world.weir("land", "s", "--rm")
    assert (status(world), subjects(world)[0], world.sessions()) == ([], "All", [])


def test_a_branch_is_signed_and_leaves_the_checkout_alone(world: World) -> None:
    world.sh(
        """
        ssh-keygen -q -t ed25519 -N '' -f ~/key
        echo "tester@example.com $(cat ~/key.pub)" >~/signers
        git config gpg.format ssh; git config user.signingkey ~/key; git config commit.gpgsign true
        git config gpg.ssh.allowedSignersFile ~/signers
        """
    )
    session = world.start("s")
    session.sh("echo a >a; git add a; git commit -qm A; echo b >b")
    before = everything(world)
    assert "exists already" in world.weir("land", "s", "--branch", "main", status=1).err
    world.weir("land", "s", "--branch", "review")
    session.sh("echo c >c; git add -A; git commit -qm C")
    world.weir("land", "s", "--branch", "review", "--rm")
    assert world.git("log", "--format=%G? %an", "main..review").splitlines() == ["G Tester"] * 3
    assert world.git("ls-tree", "--name-only", "review").split() == ["README.md", "a", "b", "c"]
    assert (everything(world), world.sessions()) == (before, [])


def test_undo_keeps_later_edits_and_gives_the_work_back(world: World) -> None:
    start = commit(world, {"f": numbered()})
    world.inside("sed -i 's/line 28/agent/' f; git commit -qam Agent; echo n >new", "-n", "s")
    assert "no land" in world.weir("undo", status=1).err
    world.weir("land", "s")
    world.write("f", numbered(l2="user", l28="agent"))
    world.weir("undo")
    assert (world.git("rev-parse", "HEAD"), status(world)) == (start, [" M f"])
    assert (world.project / "f").read_text() == numbered(l2="user")

    world.weir("land", "s", "--rm")
    world.git("gc", "-q", "--prune=now")
    assert "weir/s" in world.weir("undo").err
    assert (status(world), world.git("show", "weir/s:new")) == ([" M f"], "n")


def test_undo_refuses_once_the_user_has_committed_on_top(world: World) -> None:
    world.inside("echo a >a; git add a; git commit -qm A", "-n", "s")
    world.weir("land", "s")
    commit(world, {"b": "b\n"})
    before = everything(world)
    assert "HEAD has moved" in world.weir("undo", status=1).err
    assert everything(world) == before


def test_what_would_run_on_the_host_needs_a_confirmation(world: World) -> None:
    commit(world, {"package.json": "{}", "lib/package.json": '{"scripts": {"test": "t"}}'})
    world.git("config", "core.hooksPath", "tools/hooks")
    script = """
        mkdir -p tools/hooks .github/workflows .VSCode deep
        for hook in post-index-change reference-transaction post-commit; do
            printf '#!/bin/sh\\ntouch ~/ran\\n' >tools/hooks/$hook; chmod +x tools/hooks/$hook
        done
        touch .envrc .github/workflows/ci.yml .VSCode/tasks.json CLAUDE.md .weir.ini plain
        echo '{"scripts": {"postinstall": "x"}}' >package.json
        echo '{"scripts": {"test": "t"}, "version": "2"}' >lib/package.json
        ln -s ../plain deep/inner; ln -s .. deep/up; ln -s deep/up/.. escape; ln -s /etc/passwd absolute
        ln -s deep .cargo; mkdir bin; touch bin/git bin/other
        git add -A; git commit -qm Hooks; rm .envrc
    """
    world.inside(script, "-n", "s")
    before = everything(world)
    refusal = world.weir("land", "s", status=1).err
    flagged = {line.split(":")[0].strip() for line in refusal.splitlines() if line.startswith("    ")}
    assert {path for path in flagged if not path.startswith("tools/hooks/")} == set(
        ".envrc .github/workflows/ci.yml .VSCode/tasks.json CLAUDE.md .weir.ini "
        "package.json escape absolute .cargo bin/git".split()
    )
    assert "tools/hooks/post-commit" in flagged and "--yes" in refusal
    assert everything(world) == before
    assert "runs it as a hook" in world.weir("diff", "s", "--stat").out

    world.weir("land", "s", "--yes")
    world.weir("undo")
    terminal = world.terminal("weir", "land", "s")
    terminal.wait_for("[y/s/N]")
    terminal.type("y\n")
    terminal.wait_for("shall they land?")
    terminal.type("y\n")
    terminal.wait_for("landed 1")
    world.weir("rm", "s")
    assert not (world.home / "ran").exists()
    world.git("commit", "-q", "--allow-empty", "-m", "The hooks do run for the user")
    assert (world.home / "ran").exists()


def test_ignoring_less_needs_a_confirmation(world: World) -> None:
    commit(world, {f"{name}/.gitignore": "# secrets\n.env" for name in ("more", "less", "except", "gone")})
    script = r"""
        printf '.env\nbuild\n' >more/.gitignore; echo build >less/.gitignore
        printf '\n!.env' >>except/.gitignore; rm gone/.gitignore
    """
    world.inside(script, "-n", "s")
    refusal = world.weir("land", "s", status=1).err.splitlines()
    assert [line.split("/")[0].strip() for line in refusal if "secrets" in line] == ["except", "gone", "less"]


def test_a_diff_on_a_terminal_is_escaped(world: World) -> None:
    world.inside(r"printf 'a\033]0;title\007b\n' >f", "-n", "s")
    assert b"+a\033]0;title\007b\n" in world.weir("diff", "s").raw
    world.terminal("weir", "diff", "s").wait_for(r"+a\x1b]0;title")


def test_rm_and_gc_never_drop_unlanded_work(world: World) -> None:
    world.inside("echo a >a", "-n", "landed")
    world.inside("echo b >b; git add b; git commit -qm B", "-n", "merged")
    world.inside("echo c >c; git stash -qu", "-n", "stashed")
    world.start("busy").sh("echo d >d")
    world.weir("land", "landed")
    assert world.weir("ls").out.count("stopped, landed") == 1
    world.git("merge", "-q", "weir/merged")
    assert world.weir("gc", "--dry-run").out.count("would remove") == 2
    assert len(world.sessions()) == 4
    world.weir("gc")
    for name in ("stashed", "busy"):
        assert "--force" in world.weir("rm", name, status=1).err
    assert {row["name"]: row["state"] for row in world.sessions()} == {
        "stashed": "stopped",
        "busy": "running",
    }
    world.weir("rm", "stashed", "busy", "--force")
    assert world.sessions() == []
    assert world.git("branch", "--format=%(refname:short)") == "main"
    assert len(world.git("worktree", "list").splitlines()) == 1
    assert world.log("busy")
    assert "nothing to remove" in world.weir("rm", "busy").err


def test_rm_refuses_when_it_cannot_look(world: World) -> None:
    world.inside("echo a >a; git add a; git commit -qm A", "-n", "s")
    without_git = {"PATH": world.env["PATH"].split(":")[0]}
    assert "cannot tell" in world.weir("rm", "s", env=without_git, status=1).err
    assert changed_paths(world, "s") == ["a"]
