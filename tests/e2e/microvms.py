"""Sets a world up for microVMs, under emulation."""

import shutil
from pathlib import Path
from typing import Iterator

import pytest
from harness import machine
from harness.world import World

KERNEL = machine.SOURCE / "build/microvm/kernel.deb"
KEPT = Path("/var/tmp/runtimes")
SETTINGS = f"[microvm]\naccelerator = emulation\nkernel = {KERNEL}\ncpus = 1\nmemory = 1G\n"
NOTICE = "weir: this microVM is emulated ([microvm] accelerator), so it is no hardware boundary\n"
RUNTIME = ("--runtime", "microvm")


def reasons_against_microvms() -> Iterator[str]:
    if not shutil.which("qemu-system-x86_64"):
        yield "QEMU is not installed"
    if not KERNEL.exists():
        yield "`make build/microvm/kernel.deb` has not fetched a kernel"


needs_microvm = pytest.mark.skipif(
    any(reasons_against_microvms()), reason="; ".join(reasons_against_microvms())
)


def emulate(world: World, settings: str = SETTINGS) -> None:
    """The kernel is unpacked once, for all the tests of a run."""
    world.env["XDG_CACHE_HOME"] = str(KEPT / "cache")
    world.env["XDG_CONFIG_HOME"] = str(world.home / ".config")  # for the cases that move the home
    world.standing_config = settings
    world.config("")
