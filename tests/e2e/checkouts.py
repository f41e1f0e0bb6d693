"""Looking at checkouts and sessions' files, for the tests of landing, syncing and rewinding."""

import itertools
import os
from pathlib import Path
from typing import Any, Iterator

from harness.world import World

Files = dict[str, tuple[str, bytes]]


def numbered(count: int = 30, **changed: str) -> str:
    """Lines "line 1" to "line COUNT"; l7="x" replaces the seventh."""
    return "".join(changed.get(f"l{n}", f"line {n}") + "\n" for n in range(1, count + 1))


def commit(world: World, files: dict[str, str], message: str = "Add files") -> str:
    for path, text in files.items():
        world.write(path, text)
    return world.sh(f"git add -A && git commit -qm '{message}' && git rev-parse HEAD").out.strip()


def files_in(root: Path) -> Files:
    """Each file's kind and exact content, without .git."""
    found: Files = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(folder, name) for name in folders + names if name != ".git"):
            if path.is_symlink():
                found[str(path.relative_to(root))] = ("link", os.fsencode(os.readlink(path)))
            elif path.is_file():
                kind = "program" if path.stat().st_mode & 0o100 else "file"
                found[str(path.relative_to(root))] = (kind, path.read_bytes())
    return found


def status(world: World) -> list[str]:
    return sorted(world.git("status", "--porcelain").splitlines())


def subjects(world: World, revision: str = "HEAD") -> list[str]:
    return world.git("log", "--format=%s", revision).splitlines()


def everything(world: World) -> tuple[Files, str]:
    """The checkout's files, HEAD and index."""
    return files_in(world.project), world.sh("git rev-parse HEAD; git ls-files -s").out


def assert_sound(world: World) -> None:
    assert "error" not in world.run("git", "fsck", "--strict", "--no-dangling").err


def worktree(world: World, name: str) -> Path:
    (row,) = [row for row in world.sessions() if row["name"] == name]
    return Path(row["worktree"])


def checkpoints(world: World, name: str) -> list[dict[str, Any]]:
    return list(world.weir("checkpoints", name, "--json").json())


def changed_paths(world: World, name: str) -> list[str]:
    lines = world.weir("diff", name, "--stat").out.splitlines()[:-1]
    return [line[16:].split("  ! ")[0] for line in lines]


def killed_at_each_step(world: World, *arguments: str) -> Iterator[int]:
    """Runs a command again and again, killed one step later each time, until it gets through."""
    library = world.home / "kill.so"
    world.run(
        "cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("kill_at_step.c")
    )
    for step in itertools.count(1):
        variables = {
            "LD_PRELOAD": str(library),
            "KILL_AT_STEP": str(step),
            "ASAN_OPTIONS": world.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        }
        result = world.weir(*arguments, env=variables, status=None)
        if result.status == 0:
            assert step > 2
            return
        assert "ended before it was done" in result.err
        yield step
