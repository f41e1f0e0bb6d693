"""A session on another machine beside a local one, through a real sshd and a wire of 50 ms round trip."""

import statistics
import subprocess
import time
from typing import Callable

from bench_terminal import on_a_pty, round_trips
from harness.machines import Machine, machines
from harness.processes import running_processes, wake_ups
from harness.world import World
from measure import Samples, interleave, report

ROUND_TRIP_MS = 50
ON = ("--on", "big")
WATCHED_SECONDS = 25  # more than two of a link's heartbeats


def extra_round_trips(samples: Samples, most: float) -> None:
    extra = (statistics.median(samples["far"]) - statistics.median(samples["local"])) / ROUND_TRIP_MS
    verdict = "met" if extra <= most else "MISSED"
    print(f"  (far - local) / round trip = {extra:.2f}   target at most {most:g}: {verdict}")


def test_a_second_start(world: World, big: Machine) -> None:
    big.wire.delay = ROUND_TRIP_MS / 2000

    def until_first_output(*options: str) -> Callable[[], float]:
        def measure() -> float:
            world.write("edited.txt", str(time.time()))
            argv, started = ["weir", "run", *options, "--", "echo"], time.perf_counter()
            with subprocess.Popen(
                argv, cwd=world.project, env=world.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
            ) as run:
                assert run.stdout and run.stdout.readline()
                elapsed = time.perf_counter() - started
            time.sleep(0.3)  # for both sides to empty their trash
            return elapsed * 1000

        return measure

    samples = interleave({"local": until_first_output(), "far": until_first_output(*ON)}, 15)
    report("A second start with an uncommitted change, until the command's first output", "ms", samples)
    extra_round_trips(samples, most=6)


def test_key_to_echo(world: World, big: Machine) -> None:
    big.wire.delay = ROUND_TRIP_MS / 2000
    echo = ("--", "sh", "-c", "stty raw -echo; printf ready; exec cat")
    with on_a_pty(world, "weir", "run", *echo) as local, on_a_pty(world, "weir", "run", *ON, *echo) as far:
        samples = round_trips({"local": local, "far": far}, b"", 100)
    report("Key to echo", "ms", samples)
    extra_round_trips(samples, most=1.1)


def test_an_idle_dashboard(world: World) -> None:
    with machines(world, *(f"m{number}" for number in range(5))):
        for number in range(50):
            world.start(f"s{number}", "--on", f"m{number % 5}")
        terminal = world.terminal("weir")
        terminal.wait_for("50 running", "idle")
        time.sleep(10)  # for the sessions to come to rest
        before = wake_ups()
        time.sleep(WATCHED_SECONDS)
        after, woken = wake_ups(), {}
        for each in running_processes():
            if each.pid in before:
                woken[each.name] = woken.get(each.name, 0) + after[each.pid] - before[each.pid]
        print(f"\n\nWake-ups in {WATCHED_SECONDS} s with 50 sessions on 5 machines, both sides together")
        for name, count in sorted(woken.items()):
            print(f"  {name:<28}{count:>10}")
