"""Checkpoints, weir rewind and weir sync."""

import os
import signal
from datetime import datetime
from pathlib import Path

from checkouts import changed_paths, checkpoints, commit, files_in, numbered, status, subjects, worktree
from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World


def wait_saved(world: World, name: str, path: str, text: str) -> int:
    """Waits for the watcher alone to take a checkpoint in which `path` holds `text`."""

    def saved() -> int:
        last = checkpoints(world, name)[-1]
        return last["n"] if world.git("show", f"{last['commit']}:{path}", status=None) == text else 0

    return wait_until(saved, f"a checkpoint with {text} in {path}")


def reader_pid() -> int:
    (pid,) = [each.pid for each in running_processes() if "weir-reader" in str(each)]
    return pid


def test_one_rewind_brings_back_a_deleted_project(world: World) -> None:
    commit(world, {".gitignore": "node_modules\n", "src/a": "a\n"})
    world.write("node_modules/m", "m\n")
    session = world.start("s")
    session.sh("echo b >src/b; git add src; git commit -qm B; mkdir -p new/deep; echo c >new/deep/c")
    n = wait_saved(world, "s", "new/deep/c", "c")
    assert subjects(world, "weir/s")[0] == "B"
    listed = checkpoints(world, "s")
    assert [each["n"] for each in listed] == list(range(1, len(listed) + 1))
    times = [datetime.fromisoformat(each["time"]) for each in listed]
    assert times == sorted(times) and (listed[0]["files"], listed[-1]["files"]) == (0, 2)
    before = files_in(worktree(world, "s"))

    session.sh('git reset -q --hard HEAD^; rm -rf "$PWD" 2>/dev/null || true')
    assert files_in(worktree(world, "s")) == {}
    world.weir("rewind", "s", n)
    assert files_in(worktree(world, "s")) == before
    assert session.sh("git log -1 --format=%s; git status --porcelain").out == "B\n?? new/\n"
    assert "no checkpoint 99" in world.weir("rewind", "s", 99, status=1).err
    assert max(entry.get("missing", 0) for entry in world.log("s")) == 3


def test_the_branch_stays_put_while_any_worktree_has_it(world: World) -> None:
    session = world.start("s")
    for number, (take, leave) in enumerate(
        [
            ("git switch -q weir/s", "git switch -q main"),
            ("git worktree add -q ../side weir/s", "git worktree remove ../side"),
        ]
    ):
        world.sh(take)
        before = subjects(world, "weir/s")
        session.sh(f"git commit -q --allow-empty -m C{number}")
        world.weir("diff", "s")
        assert subjects(world, "weir/s") == before
        world.sh(leave)
        world.weir("diff", "s")
        assert subjects(world, "weir/s")[0] == f"C{number}"


def test_work_that_only_checkpoints_hold_is_not_removed_unasked(world: World) -> None:
    world.inside("echo precious >p", "-n", "s")
    world.weir("rewind", "s", 1)
    assert "keeping s" in world.weir("gc").err
    assert "weir checkpoints s" in world.weir("rm", "s", status=1).err
    world.weir("rewind", "s", 2)
    world.weir("land", "s", "--rm")
    assert (world.project / "p").read_text() == "precious\n" and world.sessions() == []


def test_amended_stashed_and_abandoned_work_can_all_be_had(world: World) -> None:
    script = """
        echo first >f; git add f; git commit -qm First; echo amended >f; git commit -qa --amend -m Amended
        git checkout -qb side; echo side >f; git commit -qam Side; echo stashed >f; echo u >u; git stash -qu
        git checkout -q main
    """
    assert "weir checkpoints s" in world.inside(script, "-n", "s").err
    assert subjects(world, "weir/s") == ["Amended", "Start"]
    found = {world.git("show", f"{c['commit']}:f", status=None): c["n"] for c in checkpoints(world, "s")}
    assert set(found) == {"", "first", "amended", "side", "stashed"}
    # On a slow runtime, a checkpoint can also fall in the middle of the stash.
    whole = [c["n"] for c in checkpoints(world, "s") if world.git("show", f"{c['commit']}:u", status=None)]
    world.weir("rewind", "s", whole[-1])
    world.weir("land", "s")
    assert (subjects(world), status(world)) == (["Side", "Amended", "Start"], [" M f", "?? u"])


def test_a_trusted_session_has_checkpoints_of_the_checkout(world: World) -> None:
    world.weir("mode", "trusted", "--yes")
    world.write("mine", "uncommitted\n")
    before = files_in(world.project)
    session = world.start("s")
    session.sh("echo a >a")
    wait_saved(world, "s", "a", "a")
    session.sh("rm -f mine README.md")
    session.stop()
    assert changed_paths(world, "s") == ["README.md", "a", "mine"]
    world.weir("rewind", "s", 1)
    assert files_in(world.project) == before
    world.weir("rm", "s")
    assert world.git("for-each-ref", "refs/weir") == ""


def test_changes_are_found_after_moves_an_overflow_and_a_killed_watcher(world: World) -> None:
    commit(world, {"a/deep/f": "0\n", "quiet/f": "0\n", ".gitignore": "late\n"})
    session = world.start("s")
    session.sh("echo 1 >a/deep/f; mkdir late; echo 1 >late/f")
    wait_saved(world, "s", "a/deep/f", "1")
    session.sh("mv a b; : >.gitignore")
    wait_saved(world, "s", "late/f", "1")
    session.sh("echo 2 >b/deep/f")
    wait_saved(world, "s", "b/deep/f", "2")

    tree, reader = worktree(world, "s"), reader_pid()
    os.kill(reader, signal.SIGSTOP)
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 10):
        os.utime(tree / ("README.md" if number % 2 else ".gitignore"))
    (tree / "quiet/f").write_text("3\n")
    os.kill(reader, signal.SIGCONT)
    wait_saved(world, "s", "quiet/f", "3")

    os.kill(reader, signal.SIGKILL)
    session.sh("echo 4 >quiet/f")
    wait_saved(world, "s", "quiet/f", "4")


def test_changes_are_found_past_the_watch_limit(world: World) -> None:
    commit(world, {f"d{n:02}/f": "0\n" for n in range(60)})
    limit = Path("/proc/sys/user/max_inotify_watches")  # of the tests' own user namespace
    assert "4294967295" not in Path("/proc/self/uid_map").read_text()
    usual = limit.read_text()
    limit.write_text("30")
    try:
        session = world.start("s")
        for text in "12":
            session.sh(f"echo {text} >d59/f")
            wait_saved(world, "s", "d59/f", text)
        session.stop()
    finally:
        limit.write_text(usual)


def test_sync_brings_in_commits_and_edits_under_the_agents_work(world: World) -> None:
    commit(world, {"f": numbered()})
    session = world.start("s")
    session.sh("sed -i 's/line 28/agent/' f; git commit -qam Agent; echo a >a")
    commit(world, {"f": numbered(l2="user")}, "User")
    world.write("draft", "d\n")
    world.weir("sync", "s")
    assert session.sh("git log --format=%s main..; git status --porcelain").out == "Agent\n?? a\n?? draft\n"
    assert session.sh("cat f").out == numbered(l2="user", l28="agent")
    assert changed_paths(world, "s") == ["a", "f"]
    assert "has all" in world.weir("sync", "s").err

    (before_sync,) = [each["n"] for each in checkpoints(world, "s") if each["why"] == "before sync"]
    world.weir("rewind", "s", before_sync)
    assert session.sh("cat f").out == numbered(l28="agent")
    world.weir("land", "s")
    assert (subjects(world)[:2], status(world)) == (["Agent", "User"], ["?? a", "?? draft"])
    assert (world.project / "f").read_text() == numbered(l2="user", l28="agent")


def test_a_conflict_in_a_sync_is_the_agents_to_resolve(world: World) -> None:
    commit(world, {"f": numbered()})
    session = world.start("s")
    session.sh("sed -i 's/line 9$/agent/' f; git commit -qam Agent")
    commit(world, {"f": numbered(l9="user")}, "User")
    assert world.weir("sync", "s", status=1).err.split()[-1] == "f"
    assert session.sh("cat f").out == numbered(l9="agent")
    world.weir("sync", "s", "--markers")
    assert "<<<<<<< s\nagent\n=======\nuser\n>>>>>>> checkout\n" in session.sh("cat f").out
    session.sh("sed -i '/^[<=>]/d' f; git commit -qam Resolve")
    world.weir("land", "s")
    assert (world.project / "f").read_text() == numbered(l9="agent\nuser")
    assert (subjects(world)[:3], status(world)) == (["Resolve", "Agent", "User"], [])


def test_work_that_was_rewound_outlives_the_session(world: World) -> None:
    session = world.start("s")
    session.sh("echo a >a")
    forward = world.weir("rewind", "s", 1).err.split("`")[1].split()
    session.stop()
    world.run(*forward)
    assert changed_paths(world, "s") == ["a"]


def test_a_trusted_session_keeps_hidden_files_out_of_the_repository(world: World) -> None:
    world.write(".weir.ini", "[files]\nhide = *.pem\n")
    world.write("key.pem", "hunter2\n")
    world.weir("mode", "trusted", "--yes")
    world.inside("cp key.pem copy.pem; echo a >a", "-n", "s")
    assert changed_paths(world, "s") == ["a"]
    world.git("cat-file", "-e", world.git("hash-object", "key.pem"), status=1)
