"""--runtime microvm: its settings, and one boot. `make test-microvm` has the rest."""

from pathlib import Path

import pytest
from harness import machine
from harness.network import Network
from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World
from microvms import KERNEL, NOTICE, RUNTIME, emulate, needs_microvm

EMULATION = "[microvm]\naccelerator = emulation\n"
LABEL = "microvm, emulated: no hardware boundary"


@needs_microvm
def test_a_session_in_an_emulated_microvm(world: World, net: Network) -> None:
    emulate(world)
    site = net.web("a.example")
    started = world.weir("run", "--detach", "--name", "vm", *RUNTIME, "--", "sleep", "3600")
    assert NOTICE in started.err
    script = "uname -r; id -un; cat README.md -; curl -sS https://a.example/ >fetched; exit 3"
    command = world.spawn("weir", "exec", "vm", "--", "sh", "-c", script)
    command.send("typed\n")
    command.close_input()
    question = world.question("a.example")
    assert question["command"].endswith("curl -sS https://a.example/") and site.connections == 0
    world.weir("allow", question["id"])
    result = command.wait()
    kernel, *rest = result.out.splitlines()
    assert "cloud" in kernel and rest == ["tester", "# shop", "typed"] and result.status == 3

    (row,) = world.sessions()
    assert (row["runtime"], row["emulated"]) == ("microvm", True)
    for shown in (["ls"], ["log", "vm"], ["receipt", "vm", "--format", "markdown"]):
        assert LABEL in world.weir(*shown).out
    dashboard = world.terminal("weir", size=(160, 40))
    dashboard.wait_for(LABEL)
    dashboard.close()
    for flags in (["--dry-run"], []):
        assert "no image is unused" in world.weir("images", "prune", *flags).err

    world.weir("stop", "vm")
    wait_until(lambda: not running_processes(), lambda: f"the end of {running_processes()}")
    world.weir("land", "vm")
    assert (world.project / "fetched").read_text() == "hello from a.example\n"


@pytest.mark.skipif(
    bool({"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())), reason="this processor can run KVM"
)
def test_without_kvm_it_refuses_and_says_why(world: World) -> None:
    assert (
        "needs KVM: the processor offers no virtualisation" in world.inside("true", *RUNTIME, status=125).err
    )
    assert "KVM is not usable" in world.weir("doctor").out
    world.write(".weir.ini", EMULATION)
    world.weir("trust", "--yes")
    refused = world.inside("true", *RUNTIME, status=125).err
    assert "only your own config.ini may set it" in refused and "needs KVM" in refused


def test_doctor_names_what_a_start_would_refuse(world: World) -> None:
    world.config("[microvm]\ncpus = 256\n")
    found = world.sh("ulimit -n 512; weir doctor").out
    assert "cpus can be 255 at most" in found and "a microVM needs 1024 open files" in found


def test_doctor_marks_emulation(world: World) -> None:
    assert "no hardware boundary" not in world.weir("doctor").out
    world.config(EMULATION)
    assert "emulation, which is no hardware boundary" in world.weir("doctor").out


@pytest.mark.parametrize("required", ["gvisor", "microvm"])
@pytest.mark.parametrize("by", ["administrator", "repository"])
def test_emulation_satisfies_no_requirement(world: World, by: str, required: str) -> None:
    text = f"[session]\nruntime = {required}\n"
    file = world.etc("weir/policy.ini", text) if by == "administrator" else world.write(".weir.ini", text)
    world.config(EMULATION)
    refused = world.inside("true", *RUNTIME, status=125).err
    assert f"{file}:2 requires the {required} runtime, and an emulated microVM is no such boundary" in refused


def test_the_stronger_of_two_required_runtimes_holds(world: World) -> None:
    world.etc("weir/policy.ini", "[session]\nruntime = gvisor\n")
    world.write(".weir.ini", "[session]\nruntime = microvm\n")
    assert "requires the microvm runtime" in world.inside("true", "--runtime", "gvisor", status=125).err


def test_the_administrator_can_restrict_each_key(world: World) -> None:
    world.config(f"{EMULATION}memory = 8G\ncpus = 1\nkernel = {KERNEL}\n")
    limits = "memory = 1G\ncpus = 4\ndisk = 2G\naccelerator = kvm\n"
    world.etc("weir/policy.ini", f"[session]\nforbid = kernel\n[microvm]\n{limits}")
    rows = {
        row["key"]: row["value"]
        for row in world.weir("config", "--json").json()
        if row["section"] == "microvm"
    }
    assert rows == {"memory": "1G", "cpus": "1", "disk": "2G", "accelerator": "kvm", "kernel": str(KERNEL)}
    assert "rules out 'kernel'" in world.inside("true", *RUNTIME, status=125).err
    world.inside("true")


@needs_microvm
@pytest.mark.parametrize(
    "setting, complaint",
    [
        ("memory = 1M", "[microvm] memory must be between 256 MB and"),
        ("cpus = 1000", "[microvm] cpus can be 255 at most"),
        ("disk = 1M", "[microvm] disk must be between"),
        ("kernel = linux.deb", "must start with / or ~/"),
        ("kernel = ~/absent.deb", "[microvm] kernel: ~/absent.deb: No such file"),
        ("kernel = ~/text.deb", "is not a package that can be unpacked"),
        ("kernel = ~/empty.deb", "must hold both a kernel (vmlinuz) and its modules"),
    ],
)
def test_a_bad_setting_is_named(world: World, setting: str, complaint: str) -> None:
    world.write(world.home / "text.deb", "text")
    control = "Package: empty\nVersion: 1\nArchitecture: all\nMaintainer: tester\nDescription: empty\n"
    world.write(world.home / "empty/DEBIAN/control", control)
    world.sh("dpkg-deb -b ~/empty")
    world.config(f"{EMULATION}{setting}\n")
    assert complaint in world.inside("true", *RUNTIME, status=125).err
    assert world.sessions() == []


def stand_in(world: World, name: str, script: str) -> None:
    world.write(world.home / "bin" / name, f"#!/bin/sh\n{script}\n", 0o755)
    world.env["PATH"] = f"{world.home}/bin:{world.env['PATH']}"


@needs_microvm
def test_a_failed_download_says_what_to_do(world: World) -> None:
    stand_in(world, "apt-cache", "echo linux-image-6.1.0-1-cloud-amd64")
    stand_in(world, "apt-get", 'echo "E: Failed to fetch $3  404  Not Found" >&2; exit 100')
    world.config(EMULATION)
    refused = world.inside("true", *RUNTIME, status=125).err
    assert "linux-image-6.1.0-1-cloud-amd64  404" in refused and "run: apt update" in refused
    assert world.weir("images", "--json").json() == []


@needs_microvm
def test_a_missing_decompressor_is_named(world: World) -> None:
    control = "Package: packed\nVersion: 1\nArchitecture: all\nMaintainer: tester\nDescription: packed\n"
    world.write(world.home / "packed/DEBIAN/control", control)
    for name in ("boot/vmlinuz", "lib/modules/6.12/kernel/virtiofs.ko.xz"):
        world.write(world.home / "packed" / name, "")
    world.sh("dpkg-deb -b ~/packed; mkdir ~/most; ln -s /usr/bin/* ~/most; rm -f ~/most/xz")
    world.env["PATH"] = f"{machine.build_dir()}/bin:{world.home}/most"
    stand_in(world, "depmod", "true")
    stand_in(world, "modprobe", "echo insmod lib/modules/6.12/kernel/virtiofs.ko.xz")
    world.config(f"{EMULATION}kernel = ~/packed.deb\n")
    assert "apt install xz-utils" in world.inside("true", *RUNTIME, status=125).err
