"""Starting a microVM, under emulation. No start with KVM is measured."""

import os
import statistics
import subprocess
import time
from pathlib import Path

from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World
from measure import Samples, report
from microvms import RUNTIME, emulate, needs_microvm

MACHINE = {"qemu-system-x86_64", "virtiofsd"}
ALL, WEIRS, UNTIL_QEMU = "CPU of all", "CPU of weir's on the host", "time until QEMU starts"


def cpu_ms(pid: int) -> float:
    """Its threads', to the nanosecond, and that of the children that it has waited for."""
    own = sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]))
    return own / 1e6 + ticks * 1000 / os.sysconf("SC_CLK_TCK")


def started_at(pid: int) -> float:
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]) / os.sysconf(
        "SC_CLK_TCK"
    )


def measure(world: World) -> dict[str, float]:
    argv = ["weir", "run", *RUNTIME, "--", "sh", "-c", "echo first; cat"]
    pipe, before = subprocess.PIPE, time.perf_counter()
    with subprocess.Popen(
        argv, cwd=world.project, env=world.env, stdin=pipe, stdout=pipe, stderr=pipe
    ) as run:
        assert run.stdout and run.stdout.readline() == b"first\n"
        elapsed, processes = time.perf_counter() - before, running_processes()
        (qemu,) = [each.pid for each in processes if each.name.startswith("qemu")]
        sample = {
            "time": elapsed * 1000,
            ALL: sum(cpu_ms(each.pid) for each in processes),
            WEIRS: sum(cpu_ms(each.pid) for each in processes if each.name not in MACHINE),
            UNTIL_QEMU: (started_at(qemu) - started_at(run.pid)) * 1000,
        }
        run.communicate()
    wait_until(lambda: not running_processes())
    return sample


@needs_microvm
def test_first_output(world: World) -> None:
    emulate(world)
    _, *rounds = [measure(world) for _ in range(10)]
    samples: Samples = {name: [sample[name] for sample in rounds] for name in rounds[0]}
    report("An emulated microVM, until its first output", "ms", samples)
    for name, most in ((ALL, 6000), (WEIRS, 100), (UNTIL_QEMU, 100)):
        verdict = "met" if statistics.median(samples[name]) <= most else "MISSED"
        print(f"  {name}: target at most {most} ms: {verdict}")
