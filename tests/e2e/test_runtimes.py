"""The boundary, the worktree and gates, on each runtime and on an image.

The cases are other files' tests, which there run on bubblewrap and the host's tools. `make test-runtimes`
and `make test-microvm` run all but EXCEPTIONS, and `make test` only those in QUICK, and in no microVM."""

import functools
import os
import re
import shutil
import signal
import subprocess
import sysconfig
from pathlib import Path
from typing import Any, Callable, Iterator

import pytest
import test_checkpoints
import test_container
import test_gate_engine
import test_git_gate
import test_land
import test_network
from harness.network import Network
from harness.processes import Argument, Process, running_processes
from harness.wait import wait_until
from harness.world import World
from images import Layer, Link, build_image, busybox_image, busybox_layer
from microvms import KEPT, emulate, reasons_against_microvms

RUNTIMES = {
    "gvisor": ("gvisor", False),
    "image": ("bubblewrap", True),
    "gvisor-image": ("gvisor", True),
    "microvm": ("microvm", False),
}
GVISOR, IMAGE, MICROVM = {"gvisor", "gvisor-image"}, {"image", "gvisor-image"}, {"microvm"}
ALL = set(RUNTIMES)
WANTED = os.environ.get("WEIR_TEST_RUNTIMES")

FILES = [test_container, test_network, test_land, test_checkpoints, test_gate_engine, test_git_gate]
forge, remote, etc_kind = test_git_gate.forge, test_git_gate.remote, test_container.etc_kind

QUICK = """
    secrets_are_absent_from_files_variables_and_proc
    the_hosts_sockets_and_processes_are_out_of_reach
    with_no_rules_nothing_is_allowed
    no_lookup_reaches_a_real_server
    commits_land_as_commits_and_the_rest_uncommitted
    removing_the_home_and_the_project_inside_loses_nothing
    the_secret_goes_only_in_an_authentication_header
    a_running_session_sees_a_sync
    verify_passes
"""

# Where cases do not run, why, and which.
EXCEPTIONS = [
    (
        ALL,
        "no container starts",
        """
        a_trusted_session_has_checkpoints_of_the_checkout
        a_trusted_session_keeps_hidden_files_out_of_the_repository
        doctor_passes_and_leaves_nothing
        """,
    ),
    (
        ALL,
        "a bulk transfer, which measures the gateway",
        """
        memory_stays_flat_during_a_large_upload
        many_full_streams_in_both_directions
        """,
    ),
    (
        GVISOR,
        "the host does not see gVisor's processes; a case in Cases takes its place",
        "a_kill_leaves_no_process nothing_leaves_before_the_answer",
    ),
    (
        MICROVM,
        "the host does not see a guest's processes; tests/microvm has a case in its place",
        "a_kill_leaves_no_process",
    ),
    (MICROVM, "it takes QEMU off the PATH too", "without_bubblewrap_nothing_starts"),
    (
        {"image"} | MICROVM,
        "about gVisor itself",
        "a_held_question_names_no_command a_kill_ends_gvisor_and_keeps_the_work",
    ),
    (IMAGE, "the test image has no git-lfs", "large_files_go_both_ways"),
    (GVISOR | MICROVM, "the runtime needs more descriptors", "past_the_limit_new_connections_are_closed"),
    (
        GVISOR | IMAGE,
        "an image is writable, and gVisor's process 1 unprotected; a case in Cases takes its place",
        "an_agent_has_no_privilege",
    ),
    (
        GVISOR,
        "about bubblewrap itself, or the seccomp filter that gVisor's kernel replaces",
        """
        a_container_that_keeps_capabilities_runs_nothing
        only_the_harmless_devices_work
        root_can_use_the_hosts_devices_and_not_change_them
        seccomp_takes_away_what_builds_never_need
        without_bubblewrap_nothing_starts
        """,
    ),
    (
        IMAGE,
        "about the host's tools, locales or /etc, which an image replaces",
        """
        weirs_folders_are_covered_inside_a_system_folder
        toolchains_work_in_a_login_shell_and_take_installs
        a_link_in_the_project_on_path_brings_nothing_in
        the_users_own_table_adds_tools
        only_listed_variables_come_in
        root_gets_no_capability_and_only_the_public_part_of_etc
        links_and_odd_paths_start_as_usual
        generated_files_stay_when_the_host_replaces_its_own
        a_linked_folder_in_etc_keeps_its_files
        a_link_left_on_the_way_to_a_mount_is_not_followed
        a_link_cannot_send_a_mount_onto_init
        """,
    ),
]

PYTHON_UNUSED = {"test", "tkinter", "lib2to3", "pydoc_data", "ensurepip", "distutils", "unittest", "idlelib"}


def with_libraries(*programs: Path | str) -> Layer:
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    paths = {*map(str, programs), *re.findall(r"(/\S+) \(0x", listing)}
    return {path[1:]: Path(path).read_bytes() for path in sorted(paths)}


def tools_layer() -> Layer:
    """This machine's git, curl, Python and a few more, as a distribution's image would have them."""
    library = Path(sysconfig.get_path("stdlib"))
    sources = [path for path in library.rglob("*.py*") if not PYTHON_UNUSED & set(path.parts)]
    names = "sh git curl grep printenv python3 getent ssh timeout unshare".split()
    programs: list[Path | str] = [f"/usr/bin/{name}" for name in names]
    programs += [path for name in ("_ssl", "_ctypes", "termios") for path in library.glob(f"*/{name}.*.so")]
    programs += [f"/usr/lib/git-core/git-remote-{scheme}" for scheme in ("http", "https")]
    programs += Path("/usr/lib").glob("*/libseccomp.so.2")
    return {
        **{str(path)[1:]: path.read_bytes() for path in sources if path.is_file()},
        **with_libraries(*programs),
        "etc/ssl/certs/ca-certificates.crt": Path("/etc/ssl/certs/ca-certificates.crt").read_bytes(),
        "usr/lib/ssl/cert.pem": Link("/etc/ssl/certs/ca-certificates.crt"),
    }


def tools_image(world: World) -> str:
    """Built and unpacked once, for all the tests here."""
    world.env["XDG_CACHE_HOME"] = str(KEPT / "cache")
    if not (KEPT / "image").exists():
        build_image(world, [busybox_layer(), tools_layer()], name=str(KEPT / "image"))
        world.weir("images", "pull", f"oci:{KEPT}/image")
    return f"oci:{KEPT}/image"


def cases_in(holder: object) -> Iterator[tuple[str, Callable[..., None]]]:
    for name in dir(holder):
        if name.startswith("test_"):
            yield name, getattr(holder, name)
        elif name.startswith("Test"):
            yield from cases_in(getattr(holder, name)())


class Cases:
    def test_a_held_question_names_no_command(self, world: World, net: Network) -> None:
        site = net.web("a.example")
        curl = world.start("s").spawn("curl -sS https://a.example/")
        question = world.question("a.example")
        assert (question["state"], question["command"]) == ("held", "unknown")
        assert (net.dns.queries, site.connections) == ([], 0)
        world.weir("allow", question["id"])
        assert curl.wait().out == "hello from a.example\n"

    @pytest.mark.parametrize("victim", ["weir-supervisor", "weir-sandbox", "runsc-sandbox", "runsc-gofer"])
    def test_a_kill_ends_gvisor_and_keeps_the_work(self, world: World, victim: str) -> None:
        world.expect_kills()
        session = world.start("one")
        session.sh("touch work; trap '' TERM HUP; setsid sleep 4242 >/dev/null 2>&1 </dev/null &")
        os.kill(min(each.pid for each in running_processes() if each.name == victim), signal.SIGKILL)
        wait_until(lambda: not running_processes(), lambda: f"the end of {running_processes()}")
        assert session.info()["state"] == "stopped"
        resumed = world.weir("resume", "one", "--", "sh", "-c", "ls work; dmesg | head -1").out
        assert resumed.startswith("work\n") and "gVisor" in resumed

    def test_no_privilege_reaches_the_host(self, world: World) -> None:
        script = """
            id -un
            grep -E '^Cap(Prm|Eff)' /proc/self/status | cut -f2
            for path in /etc/passwd /etc/resolv.conf /.weir/init; do
                ! touch $path 2>/dev/null || echo wrote $path
            done
            touch /usr/left /etc/left /left 2>/dev/null || true
            ! ip link set lo down 2>/dev/null || echo changed the network
            sudo true || echo sudo $?
        """
        assert world.inside(script).out.split("\n") == ["tester", "0" * 16, "0" * 16, "sudo 1", ""]
        listing = "ls /usr/left /etc/left /left 2>/dev/null || true"
        assert world.sh(listing).out == world.inside(listing).out == ""

    def test_verify_passes(self, world: World) -> None:
        results = [check["result"] for check in world.weir("verify", "--json").json()]
        assert len(results) > 10 and set(results) <= {"ok", "skipped"}

    def test_a_running_session_sees_a_sync(self, world: World) -> None:
        session = world.start("s")
        assert session.sh("cat README.md; echo mine >mine; test ! -e new").out == "# shop\n"
        world.write("README.md", "# newer\n")
        world.write("new", "new\n")
        world.git("add", ".")
        world.git("commit", "-qm", "Newer")
        world.weir("sync", "s")
        lines = session.sh("cat README.md new; git status --short").out.splitlines()
        assert lines == ["# newer", "new", "?? mine"]


def chosen_cases() -> dict[str, Callable[..., None]]:
    found = [case for holder in (*FILES, Cases()) for case in cases_in(holder)]
    cases = dict(found)
    quick = [f"test_{name}" for name in QUICK.split()]
    excepted = {f"test_{name}" for _, _, names in EXCEPTIONS for name in names.split()}
    assert len(cases) == len(found), "two cases have the same name"
    assert not excepted - cases.keys(), "an exception names no case"
    return cases if WANTED else {name: cases[name] for name in quick}


def reasons_to_skip(case: str, runtime: str) -> Iterator[str]:
    yield from (reason for where, reason, names in EXCEPTIONS if runtime in where and case in names.split())
    if runtime in GVISOR and not shutil.which("runsc"):
        yield "gVisor (the package runsc) is not installed"
    if runtime in MICROVM:
        yield from reasons_against_microvms()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "runtime" in metafunc.fixturenames:
        case = metafunc.function.__name__.removeprefix("test_")
        rows = [
            pytest.param(name, marks=[pytest.mark.skip(reason) for reason in reasons_to_skip(case, name)])
            for name in RUNTIMES
            if (name in MICROVM) == (WANTED == "microvm")
        ]
        metafunc.parametrize("runtime", rows, indirect=True)


@pytest.fixture
def runtime(world: World, request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """Adds the runtime's options to each sandboxed `weir run`, and to `weir verify`."""
    name, on_image = RUNTIMES[request.param]
    options = ["--runtime", name, *(["--image", tools_image(world)] if on_image else [])]
    if request.node.callspec.params.get("mode") == "trusted":
        pytest.skip("no container starts")
    if request.param in MICROVM:
        emulate(world)
    spawn, changed = world.spawn, []

    def spawn_on_runtime(*argv: Argument, **keywords: Any) -> Process:
        at = argv.index("weir") + 1 if "weir" in argv else len(argv)
        if argv[at : at + 1] in (("run",), ("verify",)) and "trusted" not in argv:
            argv = (*argv[: at + 1], *options, *argv[at + 1 :])
            changed.append(argv)
        return spawn(*argv, **keywords)

    monkeypatch.setattr(world, "spawn", spawn_on_runtime)
    yield
    assert changed, "the case did not use the runtime"


def as_test(case: Callable[..., None]) -> object:
    """pytest collects no bound method. The wrapper keeps the case's fixtures and parameters."""
    return staticmethod(functools.wraps(case)(lambda **arguments: case(**arguments)))


TestOnEachRuntime = pytest.mark.usefixtures("runtime")(
    type("TestOnEachRuntime", (), {name: as_test(case) for name, case in chosen_cases().items()})
)


def test_a_host_program_is_lent_to_an_image_that_lacks_it(world: World) -> None:
    packages = world.home / "prefix/lib/node_modules"
    world.write(packages / "other/index.pl", "print qq(lent\\n)")
    script = "#!/usr/bin/env perl\n$_ = readlink $0; s/agent.cli/other/; require qq($_/index.pl)\n"
    world.write(packages / "agent/cli", script, 0o755)
    (world.home / "prefix/bin").mkdir()
    (world.home / "prefix/bin/agent").symlink_to("../lib/node_modules/agent/cli")
    world.env["PATH"] += f":{world.home}/prefix/bin"

    libraries = {
        path: data for path, data in with_libraries("/usr/bin/perl").items() if path != "usr/bin/perl"
    }
    env: Layer = {"usr/bin/env": Link("/bin/busybox")}
    assert world.weir("run", "--image", busybox_image(world, env, libraries), "--", "agent").out == "lent\n"
    refused = world.weir("run", "--image", busybox_image(world, env), "--", "agent", status=125)
    assert "the image has no perl" in refused.err and "C library" in refused.err
