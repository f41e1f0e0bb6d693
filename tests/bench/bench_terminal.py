"""The dashboard's terminal beside tmux, each on a pty of the benchmark's own."""

import contextlib
import fcntl
import itertools
import os
import select
import struct
import subprocess
import termios
import time
from typing import Callable, Iterator

from harness.wait import DEADLINE
from harness.world import World
from measure import Samples, interleave, ratio, report

KEYS = 300
PAUSE = 0.03  # between keys, as in fast typing


def read_until(master: int, wanted: bytes) -> None:
    received = b""
    while wanted not in received:
        assert select.select([master], [], [], DEADLINE)[0], f"no {wanted!r} after {received!r}"
        received = received[-100:] + os.read(master, 1 << 16)


@contextlib.contextmanager
def on_a_pty(world: World, *argv: str, until: bytes = b"ready") -> Iterator[int]:
    master, slave = os.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
    env = {**world.env, "TERM": "xterm-256color"}
    with subprocess.Popen(
        ["setsid", "-c", *argv], stdin=slave, stdout=slave, stderr=slave, env=env, cwd=world.project
    ):
        os.close(slave)
        try:
            read_until(master, until)
            yield master
        finally:
            os.close(master)


@contextlib.contextmanager
def both(world: World, script: str) -> Iterator[dict[str, int]]:
    tmux = ["tmux", "-f", "/dev/null", "-S", str(world.home / "tmux")]
    with on_a_pty(world, "weir", "run", "--", "sh", "-c", script) as in_weir:
        with on_a_pty(world, *tmux, "new-session", script) as in_tmux:
            yield {"weir": in_weir, "tmux": in_tmux}
            world.run(*tmux, "kill-server")


def round_trips(masters: dict[str, int], ending: bytes, rounds: int) -> Samples:
    """From typing a letter, and `ending`, until that letter is drawn."""

    def contender(master: int) -> Callable[[], float]:
        letters = (letter.encode() for letter in itertools.cycle("äöüéèà"))

        def measure() -> float:
            time.sleep(PAUSE)
            letter, started = next(letters), time.perf_counter()
            os.write(master, letter + ending)
            read_until(master, letter)
            return (time.perf_counter() - started) * 1000

        return measure

    return interleave({name: contender(master) for name, master in masters.items()}, rounds)


def test_key_to_echo(world: World) -> None:
    with both(world, "seq -f %0150.0f 45; stty raw -echo; printf ready; exec cat") as masters:
        samples = round_trips(masters, b"", KEYS)
    report("Key to echo, on a full screen of 160 by 50", "ms", samples)
    ratio(samples, "weir", "tmux", most=1.5)


def test_a_flood_of_output(world: World) -> None:
    flood = "seq -f 'a line of ordinary output from a build, number %.0f' 200000"
    with both(world, f"stty -echo; echo ready; while read mark; do {flood}; echo $mark; done") as masters:
        samples = round_trips(masters, b"\r", 5)
    report("Showing 200,000 lines of output", "ms", samples)
