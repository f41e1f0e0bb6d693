"""What a session has, in a microVM. What holds on every runtime is in tests/e2e/test_runtimes.py."""

import hashlib
import os
import random
import signal
import socket
import struct
import urllib.request

import pytest
from harness.network import Network
from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World
from images import busybox_image
from microvms import RUNTIME, SETTINGS, emulate
from test_limits import FORKS


def process_named(name: str) -> int:
    return min(each.pid for each in running_processes() if each.name == name)


def test_a_terminal_gets_keys_signals_and_sizes(world: World) -> None:
    world.start("one", *RUNTIME)
    terminal = world.terminal("weir", "exec", "one", "--", "bash", "--norc", size=(100, 30))
    terminal.type("""sh -c 'trap "stty size" WINCH; stty size </dev/tty; while :; do sleep 0.1; done'\n""")
    terminal.wait_for("30 100")
    terminal.resize(90, 25)
    terminal.wait_for("25 90")
    terminal.press("C-c")
    terminal.type("seq 3000; exit 7\n")
    assert terminal.wait_exit() == 7
    assert "\n3000\n" in terminal.screen(history=True)


def test_pipes_carry_every_byte_even_to_a_slow_reader(world: World) -> None:
    data = random.Random(21).randbytes(3 << 20)
    world.write(world.home / "data", data)
    script = """
        weir run --runtime microvm -- sh -c 'cat; echo said >/dev/stderr' <~/data |
            { head -c 2900000; sleep 5; cat; } | sha256sum
    """
    result = world.sh(script)
    assert result.out.split()[0] == hashlib.sha256(data).hexdigest() and "said\n" in result.err


def test_signals_statuses_and_commands_that_fail(world: World) -> None:
    session = world.start("one", *RUNTIME)
    waiting = session.spawn("trap 'echo heard; exit 5' TERM; echo ready; while :; do sleep 0.1; done")
    waiting.wait_for("ready")
    waiting.signal(signal.SIGTERM)
    result = waiting.wait()
    assert (result.status, result.out) == (5, "ready\nheard\n")
    session.sh("kill -KILL $$", status=137)
    assert "command not found" in world.weir("exec", "one", "--", "absent", status=127).err
    assert world.sh("weir exec one -- yes | head -n 1").out == "y\n"
    assert world.sh("weir exec one -- sh -c 'echo a; echo b >&2; echo c' 2>&1 </dev/null").out == "a\nb\nc\n"
    assert session.sh("(sleep 2; echo late) & echo left").out == "left\nlate\n"


def test_ports_both_ways(world: World) -> None:
    world.write(world.home / "site/page", "from the host\n")
    world.daemon(
        "python3", "-m", "http.server", "-d", world.home / "site", 7100, address="127.0.0.1", port=7100
    )
    session = world.start("one", *RUNTIME, "--host-port", "7100", "--publish", "7200")
    assert session.sh("curl -sS localhost:7100/page").out == "from the host\n"
    session.sh("curl -sS localhost:7101", status=7)
    for port, address in ((7200, "127.0.0.1"), (7300, "::1")):
        session.spawn(f"exec python3 -um http.server -b {address} {port}").wait_for("Serving")
    assert urllib.request.urlopen("http://localhost:7200/README.md").read() == b"# shop\n"

    def listed() -> bool:
        session.sh("touch activity")
        return 7300 in [port["port"] for port in session.info()["ports"]]

    wait_until(listed, "the server to be noticed")
    assert "Address already in use" in world.weir("host-port", "one", "7300", status=1).err
    world.weir("publish", "one", "7300")
    assert urllib.request.urlopen("http://localhost:7300/README.md").read() == b"# shop\n"


def test_a_reset_stays_a_reset(world: World, net: Network) -> None:
    def cut_short(connection: socket.socket) -> None:
        connection.recv(1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.close()

    net.tcp("a.example", 7000, cut_short)
    code = "import socket; s = socket.create_connection(('a.example', 7000)); s.send(b'x'); s.recv(1)"
    result = world.weir("run", *RUNTIME, "--allow", "a.example:7000", "--", "python3", "-c", code, status=1)
    assert "ConnectionResetError" in result.err


def test_freezing_stops_the_guest(world: World) -> None:
    session = world.start("one", *RUNTIME, script="while :; do echo >>ticks; sleep 0.1; done")
    ticks = os.path.join(session.info()["worktree"], "ticks")
    wait_until(lambda: os.path.exists(ticks))
    world.weir("freeze", "one")
    frozen_at = os.path.getsize(ticks)
    assert "thaw it first" in world.weir("publish", "one", "7000", status=1).err
    world.sh("sleep 1")
    assert os.path.getsize(ticks) == frozen_at
    world.weir("thaw", "one")
    wait_until(lambda: os.path.getsize(ticks) > frozen_at)
    guest, host = float(session.sh("date +%s.%N").out), float(world.sh("date +%s.%N").out)
    assert abs(host - guest) < 10


def test_limits_are_kept_by_the_guests_cgroup(world: World) -> None:
    world.config("[limits]\nmemory = 200M\nprocesses = 20\n")
    session = world.start("one", *RUNTIME)
    session.sh("python3 -c 'held = b\"x\" * (300 << 20)'", status=137)
    world.write(session.info()["worktree"] + "/forks.py", FORKS)
    assert int(session.sh("python3 forks.py >count 2>&1; read -r count <count; echo $count").out) < 20
    (limits,) = [entry for entry in world.log("one") if entry["event"] == "limits"]
    assert "cgroup" in limits.values()


@pytest.mark.parametrize(
    "victim", ["weir-supervisor", "weir-sandbox", "weir-vm", "qemu-system-x86_64", "virtiofsd"]
)
def test_a_kill_ends_the_machine_and_keeps_the_work(world: World, victim: str) -> None:
    world.expect_kills()
    session = world.start("one", *RUNTIME)
    session.sh("echo kept >work; echo home >~/note")
    os.kill(process_named(victim), signal.SIGKILL)
    wait_until(lambda: not running_processes(), lambda: f"the end of {running_processes()}")
    assert session.info()["state"] == "stopped"
    resumed = world.weir("resume", "one", "--", "sh", "-c", "cat work ~/note; uname -r").out
    assert resumed.startswith("kept\nhome\n") and "cloud" in resumed


def test_a_hung_machine_is_stopped_and_loses_nothing(world: World) -> None:
    """A tracer holds QEMU, as no signal of weir's can undo that."""
    session = world.start("one", *RUNTIME)
    session.sh("echo kept >work")
    hold = "import ctypes, os, sys, time\nfor task in os.listdir(f'/proc/{sys.argv[1]}/task'):\n"
    hold += "    assert ctypes.CDLL(None).ptrace(16, int(task), 0, 0) == 0\nprint('held', flush=True)\n"
    hold += "while True: os.waitpid(-1, 0x40000000)\n"
    world.spawn("python3", "-c", hold, process_named("qemu-system-x86_64")).wait_for("held")
    assert "+kept" in world.weir("diff", "one").out
    session.stop()
    wait_until(lambda: not running_processes(), lambda: f"the end of {running_processes()}")
    world.weir("land", "one")
    assert (world.project / "work").read_text() == "kept\n"


@pytest.mark.parametrize("cpus", [1, 4])
def test_a_tree_of_three_times_the_descriptor_limit_is_read_whole(world: World, cpus: int) -> None:
    limit = 2048
    emulate(world, SETTINGS.replace("cpus = 1", f"cpus = {cpus}"))
    for number in range(3 * limit):
        world.write(f"tree/{number % 2}/{number}", f"{number}\n")
    world.sh("git add . && git commit -qm Tree")
    listing = "for round in $(seq 8); do ls -lR tree | grep -c ^-; git status -s; done"
    inside = f"exec 2>&1; {listing}; find tree -type f -exec cat {{}} + | sort -n | sha256sum"
    result = world.sh(f"ulimit -n {limit}; weir run --runtime microvm -- sh -ec '{inside}'", timeout=600)
    assert result.out == world.sh(inside).out and result.out.startswith(f"{3 * limit}\n")


def test_a_file_that_is_open_for_appending_is_also_written_in_place(world: World) -> None:
    code = """if True:
        import mmap
        open("old", "wb").write(b"00000")
        for name in ("old", "new"):
            with open(name, "a+b", buffering=0) as first, open(name, "ab", buffering=0) as second:
                for file, text in ((first, b"11"), (second, b"22"), (first, b"33")):
                    file.write(text)
                with mmap.mmap(first.fileno(), 0) as mapped:
                    mapped[:3] = b"abc"
                    mapped.flush()
    """
    world.weir("run", *RUNTIME, "-n", "one", "--", "python3", "-c", code)
    world.weir("land", "one")
    assert [(world.project / name).read_text() for name in ("old", "new")] == ["abc00112233", "abc233"]


def test_a_file_that_a_copy_replaces_is_read_anew(world: World) -> None:
    session = world.start("one", *RUNTIME)
    for version in "123":
        world.weir("cp", world.write(world.home / "file", version), "one:file")
        assert world.weir("exec", "one", "--", "cat", "file").out == version
    session.stop()


def test_what_needs_a_real_kernel_works(world: World) -> None:
    code = """if True:
        import mmap, os, socket, sqlite3, time
        database = sqlite3.connect("data.db")
        assert database.execute("pragma journal_mode = wal").fetchone() == ("wal",)
        database.executescript("create table t (a); insert into t values (1)")
        assert sqlite3.connect("data.db").execute("select a from t").fetchall() == [(1,)]
        server = socket.socket(socket.AF_UNIX)
        server.bind("/tmp/socket")
        server.listen()
        socket.socket(socket.AF_UNIX).connect("/tmp/socket")
        open("new", "w").close()
        assert abs(os.stat("new").st_mtime - time.time()) < 5
    """
    world.weir("run", *RUNTIME, "--rm", "--", "python3", "-c", code)


def test_on_an_image(world: World) -> None:
    script = "test ! -e /usr/bin/git; touch /in-the-root; cat README.md; uname -r"
    result = world.inside(script, *RUNTIME, "--image", busybox_image(world))
    assert result.out.startswith("# shop\n") and "cloud" in result.out
