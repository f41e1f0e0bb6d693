"""How soon a request is on screen, and how soon a key lets its first byte through."""

import os
import pty
import select
import statistics
import subprocess
import termios
import time

from harness.network import Network
from harness.world import World
from measure import Samples, report

ROUNDS, TARGET_MS = 20, 20
REQUEST, ANSWER = "request to painted prompt", "key to first byte"

# Every process here reads the same monotonic clock.
CLIENT = """
import socket, sys, time
for line in sys.stdin:
    started = time.monotonic()
    with socket.create_connection((line.strip(), 2200)) as connection:
        connection.recv(1)
        print(started, time.monotonic(), "done", line, flush=True)
"""


def read_until(screen: int, text: bytes) -> float:
    seen = b""
    while text not in seen:
        assert select.select([screen], [], [], 60)[0], seen
        seen += os.read(screen, 1 << 16)
    return time.monotonic()


def test_prompt_latency(world: World, net: Network) -> None:
    world.start("agent")
    client = world.spawn("weir", "exec", "agent", "--", "python3", "-c", CLIENT)
    screen, tty = pty.openpty()
    termios.tcsetwinsize(tty, (40, 120))
    variables = {**world.env, "TERM": "xterm-256color"}
    dashboard = subprocess.Popen(["weir"], stdin=tty, stdout=tty, cwd=world.project, env=variables)
    read_until(screen, b"disk")

    samples: Samples = {REQUEST: [], ANSWER: []}
    for number in range(ROUNDS):
        host = f"host{number}.example"
        net.greeter(host, 2200)
        client.send(f"{host}\n")
        painted = read_until(screen, b"held")
        time.sleep(0.6)  # a new prompt ignores keys
        pressed = time.monotonic()
        os.write(screen, b"a")
        read_until(screen, b"allowed")
        client.wait_for(f"done {host}")
        started, first_byte = map(float, client.out.split()[-4:-2])
        samples[REQUEST].append((painted - started) * 1000)
        samples[ANSWER].append((first_byte - pressed) * 1000)
    os.write(screen, b"q")
    dashboard.wait()

    report("Through the dashboard", "ms", samples)
    for name, values in samples.items():
        verdict = "met" if statistics.median(values) <= TARGET_MS else "MISSED"
        print(f"  {name}   target at most {TARGET_MS} ms: {verdict}")
