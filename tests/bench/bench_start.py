"""Starting a session, and working in one."""

import shutil
from functools import partial
from pathlib import Path
from typing import Iterator

import pytest
from harness import kernel, machine
from harness.world import World
from images import busybox_image
from measure import interleave, milliseconds, ratio, report, side_by_side
from peer import codex, landstrip, srt

BARE_BUBBLEWRAP = "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp true".split()


def fill_small_repository(world: World) -> None:
    for number in range(50):
        world.write(f"src/{number % 5}/file{number}.txt", f"line {number}\n" * 100)
    world.sh("git add . && git commit -qm Fill")


@pytest.fixture
def plain_tmp() -> Iterator[None]:
    """Codex looks for the source of the mount at /tmp, which the test machine hides."""
    kernel.mount("tmpfs", Path("/tmp"), "tmpfs")
    yield
    kernel.detach(Path("/tmp"))


@pytest.mark.usefixtures("plain_tmp")
def test_start_to_exit(world: World) -> None:
    fill_small_repository(world)
    run = partial(milliseconds, world)
    samples = interleave(
        {
            "weir": partial(run, "weir", "run", "--", "true"),
            "weir, cached image": partial(run, "weir", "run", "--image", busybox_image(world), "--", "true"),
            "bare bubblewrap": partial(run, *BARE_BUBBLEWRAP),
            "srt": partial(run, *srt(world), "true"),
            "codex sandbox": partial(run, *codex(), "true"),
            "landstrip": partial(run, *landstrip(world), "true"),
            "no sandbox": partial(run, "true"),
        },
        rounds=30,
    )
    report("`true` on a repository of 50 files, start to exit", "ms", samples)
    ratio(samples, "weir", "srt", most=1 / 8)
    ratio(samples, "weir", "bare bubblewrap", most=5)
    ratio(samples, "weir, cached image", "weir", most=1.5)


def test_what_flushing_adds(world: World) -> None:
    """libeatmydata makes every flush do nothing."""
    fill_small_repository(world)
    run = partial(milliseconds, world)
    samples = interleave(
        {
            "weir": partial(run, "env", "weir", "run", "--", "true"),
            "with no flushing": partial(
                run, "env", "LD_PRELOAD=libeatmydata.so", "weir", "run", "--", "true"
            ),
        },
        rounds=60,
    )
    report("`true` on a repository of 50 files, start to exit", "ms", samples)
    ratio(samples, "weir", "with no flushing", most=1.1)


def test_start_on_gvisor(world: World) -> None:
    fill_small_repository(world)
    bare = ["runsc", f"--root={world.home}/runsc", "--rootless", "--network=host", "do", "true"]
    run = partial(milliseconds, world)
    samples = interleave(
        {
            "weir": partial(run, "weir", "run", "--runtime", "gvisor", "--", "true"),
            "bare runsc": partial(run, *bare),
        },
        rounds=12,
    )
    report("`true` on gVisor, start to exit", "ms", samples)
    ratio(samples, "weir", "bare runsc", most=1.3)


def test_building_weir(world: World) -> None:
    for name in ("config", "include", "make", "scripts", "src", "themes", "ui"):
        shutil.copytree(machine.SOURCE / name, world.project / name)
    for name in ("Makefile", ".gitignore"):
        shutil.copy(machine.SOURCE / name, world.project)
    world.sh("git add . && git commit -qm Source")
    build = ["sh", "-ec", "make -s -j$(nproc) CFLAGS=-O0; rm -r build"]
    contenders = {"weir": ["weir", "run", "--", *build], "no sandbox": build}
    samples = side_by_side(world, contenders, rounds=8)
    report("Building weir without optimisation, the session's start and end included", "ms", samples)
    ratio(samples, "weir", "no sandbox", most=1.03)
