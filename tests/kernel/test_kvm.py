"""A microVM with KVM, nested in the emulator of tests/kernel/run."""

import time
from pathlib import Path

from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World
from microvms import KERNEL, RUNTIME, emulate

SLOW = 1200


def test_a_microvm_boots_with_kvm_and_follows_the_hosts_clock(world: World) -> None:
    emulate(world, f"[microvm]\nkernel = {KERNEL}\ncpus = 1\nmemory = 512M\n")
    assert "KVM is usable" in world.weir("doctor", timeout=SLOW).out
    session = world.start("one", *RUNTIME, timeout=SLOW)
    (qemu,) = [each.argv for each in running_processes() if each.name == "qemu-system-x86_64"]
    assert qemu[qemu.index("-accel") + 1] == "kvm" and "emulated" not in session.info()
    assert "cloud" in session.sh("uname -r; echo work >file", timeout=SLOW).out
    assert "+work" in world.weir("diff", "one").out

    # As when the host wakes from a day's sleep.
    tomorrow = int(time.time()) + 24 * 60 * 60
    Path("/dev/set-clock").write_text(f"{tomorrow}\n")
    wait_until(lambda: int(session.sh("date +%s", timeout=SLOW).out) >= tomorrow)
