"""What a project's past costs: many stopped sessions, and a long log."""

import itertools
import time
from functools import partial
from pathlib import Path

from bench_start import fill_small_repository
from bench_terminal import on_a_pty
from harness.world import World
from measure import Samples, interleave, milliseconds, ratio, report
from web_server import HOST, serve

STOPPED = 500


def in_project(world: World, project: Path, *argv: str) -> float:
    world.project = project
    return milliseconds(world, *argv)


def test_five_hundred_stopped_sessions(world: World) -> None:
    used, fresh = world.project, world.new_project(world.home / "fresh")
    for world.project in (fresh, used):
        fill_small_repository(world)
    for number in range(STOPPED):
        world.inside("echo work >work; git add .; git commit -qm Work; echo more >more", "-n", f"s{number}")

    start = ("weir", "run", "--", "true")
    contenders = {"500": used, "none": fresh}
    samples = interleave(
        {name: partial(in_project, world, at, *start) for name, at in contenders.items()}, 30
    )
    report("`weir run -- true`, by the number of stopped sessions", "ms", samples)
    ratio(samples, "500", "none", most=1.5)

    def dashboard() -> float:
        started = time.perf_counter()
        with on_a_pty(world, "weir", until=b" more"):
            return (time.perf_counter() - started) * 1000

    world.project = used
    views = {line: partial(milliseconds, world, *line.split()) for line in ("weir ls", "weir gc --dry-run")}
    each: Samples = {
        name: [value / STOPPED for value in values]
        for name, values in interleave({**views, "the dashboard's list": dashboard}, 5).items()
    }
    report("With 500 stopped sessions; the target is under 1", "ms for each session", each)


def test_a_land_with_a_long_log(world: World) -> None:
    serve(world)
    world.config(f"[audit]\nmax_size = 1G\n[hosts]\n{HOST} = read\n")
    sizes = {"thousand": 1000, "million": 1_000_000}
    for name, count in sizes.items():
        world.start(name).sh(f"curl -fsS 'http://{HOST}/small?[1-{count}]' >/dev/null", timeout=1200)
        assert world.weir("log", name, "-n", "1", "--json").json()["seq"] >= count
    numbers = itertools.count()

    def land(name: str) -> float:
        world.weir("exec", name, "--", "touch", f"file{next(numbers)}")
        return milliseconds(world, "weir", "land", name)

    samples = interleave({name: partial(land, name) for name in sizes}, 9)
    report("A land, by the number of entries in the log", "ms", samples)
    ratio(samples, "million", "thousand", most=2)
