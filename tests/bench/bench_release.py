"""This build beside the last release. A machine's speed drifts, so only this shows what has become slower."""

import os
import time
from functools import partial
from typing import Callable

from bench_network import WEIR, first_byte_ms, gigabytes_a_second
from bench_policy import RULES, project_with
from bench_scale import megabytes_but_for_sleep
from bench_start import fill_small_repository
from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World
from measure import interleave, milliseconds, ratio, report
from web_server import HOST, serve


def compare(world: World, title: str, unit: str, measure: Callable[[], float], rounds: int) -> None:
    """Each build has a state folder of its own."""
    paths = {
        "this build": world.env["PATH"],
        "the release": f"{os.environ['WEIR_TEST_RELEASED']}/usr/local/bin:{world.env['PATH']}",
    }

    def with_build(name: str) -> float:
        before = dict(world.env)
        world.env.update(PATH=paths[name], XDG_STATE_HOME=str(world.home / name.replace(" ", "-")))
        value = measure()
        world.env = before
        return value

    samples = interleave({name: partial(with_build, name) for name in paths}, rounds)
    report(title, unit, samples)
    ratio(samples, *paths, **({"least": 1} if unit == "GB/s" else {"most": 1}))


def test_starts(world: World) -> None:
    def detached() -> float:
        started = time.perf_counter()
        session = world.start("one")
        elapsed = (time.perf_counter() - started) * 1000
        session.stop()
        wait_until(lambda: not running_processes())
        return elapsed

    fill_small_repository(world)
    run = partial(milliseconds, world, "weir", "run")
    compare(world, "`true` on 50 files, start to exit", "ms", partial(run, "--", "true"), 40)
    compare(world, "The same on gVisor", "ms", partial(run, "--runtime", "gvisor", "--", "true"), 15)
    compare(world, "A detached start", "ms", detached, 15)


def test_memory(world: World) -> None:
    def idle() -> float:
        session = world.start("idle")
        time.sleep(2)  # for the start to settle
        megabytes = megabytes_but_for_sleep()
        session.stop()
        wait_until(lambda: not running_processes())
        return megabytes

    compare(world, "One idle session", "MB of PSS", idle, 2)


def test_network(world: World) -> None:
    serve(world)
    compare(world, "A new connection to its first byte", "ms", partial(first_byte_ms, world, WEIR), 20)
    for scheme in ("http", "https"):
        download = partial(gigabytes_a_second, world, f"{scheme}://{HOST}/big", WEIR)
        compare(world, f"One download over {scheme.upper()}", "GB/s", download, 5)

    world.config(f"[gate.files]\nhosts = {HOST}\nenv = TOKEN\nsecret = env:TOKEN\nallow = GET /**\n")
    world.env["TOKEN"] = "a-made-up-token-for-the-benchmark"
    with_token = ["sh", "-c", 'exec "$@" -H "Authorization: Bearer $TOKEN"', "sh"]
    gated = ["weir", "run", "--gate", "files", "--", *with_token]
    download = partial(gigabytes_a_second, world, f"https://{HOST}/big", gated, "--http1.1")
    compare(world, "One download through a gate", "GB/s", download, 5)


def test_ten_thousand_rules(world: World) -> None:
    def trusted(*arguments: str) -> float:
        world.weir("trust", "--yes")
        return milliseconds(world, "weir", *arguments)

    world.project = project_with(world, "large", RULES)
    for arguments in (("explain", "a.example"), ("run", "--", "true")):
        compare(world, f"weir {arguments[0]} with 10,000 rules", "ms", partial(trusted, *arguments), 10)
