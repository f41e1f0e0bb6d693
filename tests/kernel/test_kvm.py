"""A microVM with KVM, nested in the emulator of tests/kernel/run."""

from harness.processes import running_processes
from harness.world import World
from microvms import KERNEL, RUNTIME, emulate

SLOW = 1200


def test_a_microvm_boots_with_kvm(world: World) -> None:
    emulate(world, f"[microvm]\nkernel = {KERNEL}\ncpus = 1\nmemory = 512M\n")
    assert "KVM is usable" in world.weir("doctor", timeout=SLOW).out
    session = world.start("one", *RUNTIME, timeout=SLOW)
    (qemu,) = [each.argv for each in running_processes() if each.name == "qemu-system-x86_64"]
    assert qemu[qemu.index("-accel") + 1] == "kvm" and "emulated" not in session.info()
    assert "cloud" in session.sh("uname -r; echo work >file", timeout=SLOW).out
    assert "+work" in world.weir("diff", "one").out
