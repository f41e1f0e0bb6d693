"""A project as people have them: 5,000 files, and 50,000 more in node_modules."""

import itertools
import os
import shutil
import subprocess
import time

from bench_worktree import fill, wait_for_quiet
from harness.world import World
from measure import interleave, ratio, report

PACKAGES, FOLDERS_EACH, FILES_EACH = 1000, 5, 10
WEIR = "weir run -- true"
BACKGROUND = ("weir-writer", "weir-supervisor")  # making spares, and emptying the trash
PLAIN = "git worktree add, cp -a"


def make_project(world: World) -> None:
    world.write(".gitignore", "node_modules/\n")
    world.sh("git add .; git commit -qm Ignore")
    fill(world, folders=50)
    for package, folder in itertools.product(range(PACKAGES), range(FOLDERS_EACH)):
        path = world.project / f"node_modules/package{package}" / (f"lib{folder}" if folder else "")
        path.mkdir(parents=True)
        for file in range(FILES_EACH):
            (path / f"f{file}.js").write_text(f"exports.f{file} = {package};\n" * (20 + 20 * file))


def at_once(world: World, scripts: list[str]) -> float:
    """From a machine at rest until the last has ended."""
    wait_for_quiet(BACKGROUND)
    os.sync()
    started = time.perf_counter()
    runs = [
        subprocess.Popen(["sh", "-ec", script], cwd=world.project, env=world.env, stdin=subprocess.DEVNULL)
        for script in scripts
    ]
    assert [run.wait() for run in runs] == [0] * len(runs)
    return (time.perf_counter() - started) * 1000


def plainly(world: World, count: int) -> float:
    trees = [world.home / f"plain{time.time_ns()}-{number}" for number in range(count)]
    return at_once(
        world, [f"git worktree add -q --detach {tree}; cp -a node_modules {tree}" for tree in trees]
    )


def test_the_first_session(world: World) -> None:
    make_project(world)

    def weir() -> float:
        wait_for_quiet(BACKGROUND)
        for project in world.state.glob("projects/*"):
            shutil.move(project, world.home / f"used{time.time_ns()}")
        return at_once(world, [WEIR])

    samples = interleave({"weir": weir, PLAIN: lambda: plainly(world, 1)}, rounds=3, warm_up=0)
    report("5,000 + 50,000 files: the project's first session, start to exit", "ms", samples)
    ratio(samples, "weir", PLAIN, most=1)


def test_three_sessions_at_once(world: World) -> None:
    make_project(world)
    contenders = {"weir": lambda: at_once(world, [WEIR] * 3), PLAIN: lambda: plainly(world, 3)}
    contenders["weir"]()
    samples = interleave(contenders, rounds=3, warm_up=0)
    report("5,000 + 50,000 files: three sessions at once, start to exit", "ms", samples)
    ratio(samples, "weir", PLAIN, most=0.1)
