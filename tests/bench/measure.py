"""Measuring contenders in turn, and printing their medians, spread and ratios."""

import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Mapping, Sequence

from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World

Samples = dict[str, list[float]]


def interleave(contenders: Mapping[str, Callable[[], float]], rounds: int, warm_up: int = 1) -> Samples:
    """Each contender returns one measurement. The order turns, so that none always follows the same one."""
    samples: Samples = {name: [] for name in contenders}
    names = list(contenders)
    for number in range(-warm_up, rounds):
        turn = number % len(names)
        for name in names[turn:] + names[:turn]:
            value = contenders[name]()
            if number >= 0:
                samples[name].append(value)
    return samples


def _new_supervisors(before: set[int]) -> bool:
    return any(each.name == "weir-supervisor" and each.pid not in before for each in running_processes())


def milliseconds(world: World, *argv: str | Path) -> float:
    """From the start of a program to its successful end. What it leaves running slows no other sample."""
    before = {process.pid for process in running_processes()}
    started = time.perf_counter()
    done = subprocess.run(argv, cwd=world.project, env=world.env, input=b"", capture_output=True)
    elapsed = time.perf_counter() - started
    assert done.returncode == 0, done
    wait_until(lambda: not _new_supervisors(before), "the supervisor to empty the trash")
    return elapsed * 1000


def side_by_side(world: World, contenders: Mapping[str, list[str]], rounds: int) -> Samples:
    """Milliseconds of two long commands, run at once on half of the cores each, and swapping halves.
    In turns, they would meet a machine whose speed has drifted by more than they differ."""
    cores = sorted(os.sched_getaffinity(0))
    half = len(cores) // 2
    assert half, "this benchmark needs two cores"
    halves = [",".join(map(str, part)) for part in (cores[:half], cores[half : 2 * half])]

    def run(part: str, argv: list[str]) -> float:
        started = time.perf_counter()
        subprocess.run(
            ["taskset", "-c", part, *argv], cwd=world.project, env=world.env, input=b"", check=True
        )
        return (time.perf_counter() - started) * 1000

    samples: Samples = {name: [] for name in contenders}
    with ThreadPoolExecutor(2) as pool:
        for _ in range(rounds):
            for name, value in zip(contenders, pool.map(run, halves, contenders.values())):
                samples[name].append(value)
            halves.reverse()
    return samples


def _spread(values: Sequence[float]) -> str:
    low, _, high = (
        statistics.quantiles(values, n=4, method="inclusive") if len(values) > 1 else [values[0]] * 3
    )
    return f"{low:.4g} to {high:.4g}"


def report(title: str, unit: str, samples: Samples) -> None:
    print(f"\n\n{title} ({unit}: median, then the middle half)")
    for name, values in samples.items():
        print(f"  {name:<28}{statistics.median(values):>10.4g}   {_spread(values)}")


def ratio(samples: Samples, name: str, other: str, *, most: float | None = None, least: float = 0) -> None:
    """A miss is printed, not failed: a benchmark measures."""
    value = statistics.median(samples[name]) / statistics.median(samples[other])
    target = f"at least {least:g}" if most is None else f"at most {most:g}"
    verdict = "met" if least <= value and (most is None or value <= most) else "MISSED"
    print(f"  {name} / {other} = {value:.3g}   target {target}: {verdict}")
