"""The spare checkouts of a big project."""

import os
import random
import shutil
from pathlib import Path

from checkouts import changed_paths, commit, files_in, worktree
from harness import kernel
from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World


def make_big(world: World) -> None:
    world.sh("echo deps >.gitignore; mkdir many; seq 2100 | (cd many; xargs touch)")


def spares(world: World) -> list[Path]:
    wait_until(lambda: "weir-writer" not in [each.name for each in running_processes()])
    return sorted(record.parent for record in world.state.glob("projects/*/spare*/spare.json"))


def described(root: Path) -> dict[Path, object]:
    found: dict[Path, object] = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            status = path.lstat()
            content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
            found[path.relative_to(root)] = (content, status.st_mode, path.is_symlink() or status.st_mtime_ns)
    return found


def test_a_big_projects_next_session_takes_over_a_spare_that_is_brought_up_to_date(world: World) -> None:
    commit(world, {".gitignore": "node_modules\n.venv\n", "gone": "g\n", "key.pem": "k\n"})
    world.sh(
        "mkdir -p many/a many/b node_modules/m .venv; seq 1100 | (cd many/a; xargs touch); cp many/a/* many/b"
    )
    world.sh("echo 1 | tee node_modules/m/index node_modules/m/old .venv/v")
    world.inside("echo agent | tee README.md >node_modules/m/index", "-n", "first")
    (record,) = wait_until(lambda: list(world.state.glob("projects/*/spare/spare.json")))
    kept = (record.parent / "tree/many/a/1").stat().st_ino

    world.sh(
        "rm -r gone .venv; mv node_modules/m/old node_modules/m/new; "
        "echo 2 >node_modules/m/index; echo n >new"
    )
    world.write(".weir.ini", "[files]\nhide = *.pem\n")
    session = world.start("second")
    tree = worktree(world, "second")
    assert (tree / "many/a/1").stat().st_ino == kept
    assert files_in(tree) == {
        path: file for path, file in files_in(world.project).items() if path != "key.pem"
    }
    session.sh("echo x >many/b/7")
    assert changed_paths(world, "second") == ["many/b/7"]

    world.weir("rm", "--force", "first", "second")
    assert "spare checkout" in world.weir("gc").out
    world.wait_for_empty_trash()
    wait_until(lambda: not record.parent.exists())


def test_no_spare_is_made_where_it_would_take_over_a_fifth_of_the_free_space(world: World) -> None:
    world.sh("mkdir many; seq 2100 | (cd many; xargs touch); head -c 3M /dev/urandom >big")
    for size, expected in [("12m", 0), ("64m", 1)]:
        disk = world.home / size
        disk.mkdir()
        kernel.mount("tmpfs", disk, "tmpfs", options=f"size={size}")
        try:
            world.weir("run", "--", "sh", "-c", "echo x >kept", env={"XDG_STATE_HOME": str(disk)})
            wait_until(lambda: not running_processes())
            assert len(list(disk.glob("weir/projects/*/spare/spare.json"))) == expected
            world.weir("rm", "--force", "sh-1", env={"XDG_STATE_HOME": str(disk)})
            wait_until(lambda: not running_processes())
        finally:
            kernel.detach(disk)


def test_there_are_as_many_spares_as_sessions_start_together_and_each_serves_once(world: World) -> None:
    make_big(world)
    for run in [world.spawn("weir", "run", "--", "true") for _ in range(3)]:
        assert run.wait().status == 0
    waiting = {(spare / "tree").stat().st_ino for spare in spares(world)}
    assert len(waiting) == 3
    runs = [world.spawn("weir", "run", "--", "sh", "-c", "stat -c %i .; echo x >many/1") for _ in range(3)]
    assert {int(run.wait().out) for run in runs} == waiting
    world.inside("true")
    assert [(spare / "tree/many/1").read_text() for spare in spares(world)] == [""] * 6


def test_sessions_that_start_together_all_get_a_changed_dependency(world: World) -> None:
    make_big(world)
    for version in "11122":
        if not (file := world.project / "deps/lib/version").exists() or file.read_text() != version:
            world.write("deps/lib/version", version)
        runs = [
            world.spawn("weir", "run", "--copy", "deps", "--", "cat", "deps/lib/version") for _ in range(3)
        ]
        assert [run.wait().out for run in runs] == [version] * 3
        spares(world)


def test_a_dropped_copy_leaves_no_folder_behind(world: World) -> None:
    make_big(world)
    world.sh("mkdir -p old/deps private/client/deps; touch old/deps/a private/client/deps/a")
    world.inside("test -e private/client/deps/a", "--copy", "deps")
    assert spares(world)
    world.sh("rm -r old; printf '[files]\\nhide = private' >.weir.ini")
    assert world.inside("ls").out.split() == ["README.md", "many"]


def test_a_spare_that_a_kill_left_half_made_is_replaced(world: World) -> None:
    make_big(world)
    world.inside("true")
    (spare,) = spares(world)
    world.sh("rm spare.json tree/many/7", cwd=spare)
    world.inside("test -e many/7")
    assert spare in spares(world) and (spare / "tree/many/7").exists()


def change_something(root: Path, chance: random.Random) -> None:
    """Names and sizes repeat, and times are set back, so that only a careful comparison finds the change."""
    folders = [Path(folder) for folder, _, _ in os.walk(root)]
    path, other = (chance.choice(folders) / chance.choice("abc") for _ in range(2))
    action = chance.choice(["file", "file", "folder", "folder", "link", "remove", "move", "mode"])
    is_folder = path.is_dir() and not path.is_symlink()
    if action == "mode" and path.exists() and not path.is_symlink():
        path.chmod(chance.choice([0o700, 0o755]))
    elif action == "move" and is_folder and not os.path.lexists(other) and path not in other.parents:
        path.rename(other)
    elif action == "remove" and os.path.lexists(path):
        shutil.rmtree(path) if is_folder else path.unlink()
    elif action == "file" and not is_folder and not path.is_symlink():
        path.write_text(str(chance.randrange(10)))
        os.utime(path, (1, 1))
    elif action in ("folder", "link") and not os.path.lexists(path):
        path.mkdir() if action == "folder" else path.symlink_to(chance.choice(["..", "/etc/passwd"]))


def test_copies_in_a_spare_follow_any_change_of_their_originals(world: World) -> None:
    make_big(world)
    chance, deps = random.Random(1), world.project / "deps"
    world.write("deps/part/file", "")
    for number, pattern in enumerate(["deps/part"] + ["deps"] * 5):
        for _ in range(60):
            change_something(deps, chance)
        waiting = {(spare / "tree").stat().st_ino for spare in spares(world)}
        world.inside("touch kept", "-n", f"s{number}", "--copy", pattern)
        tree = worktree(world, f"s{number}")
        assert described(tree / pattern) == described(world.project / pattern)
        assert not number or tree.stat().st_ino in waiting


def test_each_kind_of_edit_among_thousands_of_known_files_enters(world: World) -> None:
    """With this many, threads look at the files that the last start knew."""
    for number in range(4500):
        world.write(f"many/{number % 9}/{number}", f"{number}\n")
    world.sh("git add . && git commit -qm Many")
    world.inside("true")
    world.sh(
        "cd many; echo X >1/1; chmod +x 2/2; rm 3/3 4/4; ln -s 1 4/4; echo new >5/new; mv 6 old; ln -s old 6"
    )
    listing = "find many ! -type d -printf '%p %y %l\\n' | sort; find many -type f -perm -100; cat many/1/1"
    assert world.inside(listing).out == world.sh(listing).out
