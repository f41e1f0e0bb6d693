"""A repository of 50,000 files: starting a session, and taking a checkpoint."""

import itertools
import json
import os
import subprocess
import time
from pathlib import Path

from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World
from measure import interleave, milliseconds, ratio, report

FOLDERS, FILES_EACH = 500, 100
SETTLE_MS = 300  # the quiet that weir waits for, which is not work


def fill(world: World, folders: int = FOLDERS) -> None:
    """Through fast-import, so that the objects are in one pack, as in a clone."""
    stream = ["commit refs/heads/main\ncommitter T <t@example.com> 0 +0000\ndata 0\nfrom main^0\n"]
    for folder, file in itertools.product(range(folders), range(FILES_EACH)):
        text = f"int value_{folder}_{file};\n" * 20
        stream.append(f"M 644 inline p{folder // 25}/d{folder}/f{file}.c\ndata {len(text)}\n{text}\n")
    world.git("fast-import", "--quiet", input="".join(stream), timeout=600)
    world.git("reset", "-q", "--hard", timeout=600)


def wait_for_quiet(busy: tuple[str, ...] = ("weir-writer",)) -> None:
    wait_until(lambda: not any(each.name in busy for each in running_processes()), timeout=600)


def test_fifty_thousand_files(world: World) -> None:
    fill(world)
    world.inside("true", timeout=600)
    names = itertools.count()

    def weir() -> float:
        wait_for_quiet()
        started = time.perf_counter()
        run = subprocess.Popen(
            ["weir", "run", "--", "echo"],
            cwd=world.project,
            env=world.env,
            stdout=subprocess.PIPE,
            stdin=subprocess.DEVNULL,
        )
        assert run.stdout and run.stdout.readline() == b"\n"
        elapsed = time.perf_counter() - started
        assert run.wait() == 0
        run.stdout.close()
        return elapsed * 1000

    def git() -> float:
        wait_for_quiet()
        return milliseconds(world, "git", "worktree", "add", "--detach", world.home / f"plain{next(names)}")

    starts = interleave({"weir": weir, "git worktree add": git}, rounds=3, warm_up=0)
    report("50,000 files, until the command runs", "ms", starts)
    ratio(starts, "weir", "git worktree add", most=0.25)

    tree = Path(world.start("big", timeout=600).info()["worktree"])
    state = tree.parent / "state.json"
    wait_for_quiet()

    def checkpoint() -> float:
        before = json.loads(state.read_text())["last_checkpoint"]
        inode = state.stat().st_ino
        (tree / "p3/d80/f7.c").write_text(f"int changed_{next(names)};\n")
        started = time.perf_counter()
        while os.stat(state).st_ino == inode:
            time.sleep(0.002)
        elapsed = time.perf_counter() - started
        assert json.loads(state.read_text())["last_checkpoint"] > before
        wait_for_quiet()
        return elapsed * 1000 - SETTLE_MS

    saves = interleave(
        {"checkpoint": checkpoint, "git status": lambda: milliseconds(world, "git", "status")},
        rounds=7,
        warm_up=2,
    )
    report("One changed file in 50,000", "ms", saves)
    ratio(saves, "checkpoint", "git status", most=1)
