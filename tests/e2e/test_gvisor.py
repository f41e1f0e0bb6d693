"""What is particular to --runtime gvisor. What holds on every runtime is in test_runtimes.py."""

import shutil
from pathlib import Path

import pytest

from harness import machine
from harness.world import World

needs_runsc = pytest.mark.skipif(
    not shutil.which("runsc"), reason="gVisor (the package runsc) is not installed"
)


@needs_runsc
def test_commands_meet_another_kernel_as_the_same_user(world: World) -> None:
    script = "dmesg | head -1; id -un; stat -c %U README.md; ls -l README.md | wc -l; exit 3"
    banner, *rest = world.inside(script, "--runtime", "gvisor", status=3).out.splitlines()
    assert "gVisor" in banner and rest == ["tester", "tester", "1"]
    report = world.weir("doctor").out
    assert "ok       images" in report
    assert "ok       gVisor" in report and "- a question cannot name the command" in report


@needs_runsc
def test_a_terminal_gets_keys_signals_and_sizes(world: World) -> None:
    world.start("one", "--runtime", "gvisor")
    assert world.sessions()[0]["runtime"] == "gvisor" and "gvisor" in world.weir("ls").out
    assert "runtime `gvisor`" in world.weir("receipt", "one", "--format", "markdown").out
    terminal = world.terminal("weir", "exec", "one", "--", "bash", "--norc", size=(100, 30))
    terminal.type("""sh -c 'trap "stty size" WINCH; stty size; while :; do sleep 0.1; done'\n""")
    terminal.wait_for("30 100")
    terminal.resize(90, 25)
    terminal.wait_for("25 90")
    world.weir("freeze", "one")
    world.weir("thaw", "one")
    terminal.press("C-c")
    terminal.type("seq 3000; exit 7\n")
    assert terminal.wait_exit() == 7
    screen = terminal.screen(history=True)
    assert "\n3000\n" in screen


@needs_runsc
def test_pipes_stay_blocking_on_both_sides(world: World) -> None:
    script = """
        weir run --runtime gvisor -- python3 -c "$CHECK"
        python3 -c "$CHECK"
    """
    result = world.sh(script, env={"CHECK": "import os; print(os.get_blocking(0), os.get_blocking(1))"})
    assert result.out == "True True\n" * 2 and "cannot name the command" in result.err


@needs_runsc
def test_too_few_descriptors_are_named(world: World) -> None:
    run = ["weir", "run", "--runtime", "gvisor", "--", "echo", "ran"]
    assert world.run("prlimit", "--nofile=200:512", *run).out == "ran\n"
    assert "`ulimit -Hn` allows 256" in world.run("prlimit", "--nofile=256", *run, status=125).err


def test_without_runsc_a_required_gvisor_starts_nothing(world: World) -> None:
    (world.home / "few").mkdir()
    for name in ("git", "bwrap"):
        (world.home / "few" / name).symlink_to(f"/usr/bin/{name}")
    few = {"PATH": f"{machine.build_dir()}/bin:{world.home}/few"}
    assert world.weir("run", "--", "/bin/echo", "ran", env=few).out == "ran\n"
    world.write(".weir.ini", "[session]\nruntime = gvisor\n")
    result = world.weir("run", "--", "/bin/echo", "ran", env=few, status=125)
    assert result.out == "" and "apt install runsc" in result.err
    report = world.weir("doctor", env=few).out
    assert "absent   gVisor" in report and "absent   images" in report


def test_the_administrators_gvisor_yields_to_no_other_runtime_and_no_failure(world: World) -> None:
    world.write(world.home / "broken/runsc", Path("/bin/false").read_bytes(), 0o755)
    world.env["PATH"] = f"{world.home}/broken:{world.env['PATH']}"
    assert world.inside("echo ran", "--runtime", "bubblewrap").out == "ran\n"

    policy = world.etc("weir/policy.ini", "[session]\nruntime = gvisor\n")
    for options, complaint in [(["--runtime", "bubblewrap"], f"{policy}:2"), ([], "gVisor did not start")]:
        result = world.inside("echo ran", *options, status=125)
        assert result.out == "" and complaint in result.err


@pytest.mark.parametrize("whose", ["administrator", "repository"])
def test_trusted_mode_is_no_way_around_a_required_gvisor(world: World, whose: str) -> None:
    assert world.inside("echo ran", "--mode", "trusted").out == "ran\n"
    text = "[session]\nruntime = gvisor\n"
    file = world.etc("weir/policy.ini", text) if whose == "administrator" else world.write(".weir.ini", text)
    result = world.inside("echo ran", "--mode", "trusted", status=125)
    assert result.out == "" and f"{file}:2" in result.err
    world.config("[session]\nmode = trusted\n")
    assert "sandboxed" in world.weir("mode").out
