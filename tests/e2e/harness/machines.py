"""Other machines for a test: each is a real sshd in a network namespace of its own, with another home.

ssh reaches it through a wire, which a test can cut, slow down and count the bytes of.
"""

import contextlib
import itertools
import os
import queue
import signal
import socket
import threading
import time
from pathlib import Path
from typing import Any, Callable, Iterator

from . import kernel, machine
from .network import configure
from .processes import Argument, Result, running_processes
from .wait import wait_until
from .world import World

_numbers = itertools.count(1)


class Wire:
    def __init__(self, connect: Callable[[], socket.socket]) -> None:
        self._connect = connect
        self._open: list[socket.socket] = []
        self.is_cut = False
        self.delay = 0.0  # seconds, each way
        self.flowing = threading.Event()
        self.flowing.set()
        self.connections = self.bytes_there = 0
        self.cut_after: int | None = None  # this many more pieces, of either direction

    def cut(self) -> None:
        self.is_cut, self.cut_after = True, None
        while self._open:
            with contextlib.suppress(OSError):
                self._open.pop().shutdown(socket.SHUT_RDWR)

    def mend(self) -> None:
        self.is_cut, self.cut_after = False, None

    def _deliver(self, pieces: "queue.Queue[tuple[float, bytes]]", to: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while (piece := pieces.get())[1]:
                time.sleep(max(0.0, piece[0] - time.monotonic()))
                self.flowing.wait()
                to.sendall(piece[1])
            to.shutdown(socket.SHUT_WR)

    def _carry(self, source: socket.socket, to: socket.socket, goes_there: bool) -> None:
        pieces: queue.Queue[tuple[float, bytes]] = queue.Queue()
        delivery = threading.Thread(target=self._deliver, args=(pieces, to), daemon=True)
        delivery.start()
        source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if self.cut_after == 0:
                    self.cut()
                if self.cut_after:
                    self.cut_after -= 1
                self.bytes_there += len(data) * goes_there
                pieces.put((time.monotonic() + self.delay, data))
        pieces.put((0, b""))
        delivery.join()

    def serve(self, near: socket.socket) -> None:
        if self.is_cut:
            return
        self.connections += 1
        near.settimeout(None)
        with self._connect() as far:
            self._open += [near, far]
            back = threading.Thread(target=self._carry, args=(far, near, False), daemon=True)
            back.start()
            self._carry(near, far, True)
            back.join()


class Machine:
    """`weir run --on NAME` reaches it once `section()` is in the user's configuration."""

    def __init__(self, world: World, name: str) -> None:
        self._world, self.name = world, name
        self.home = Path("/home") / name
        self.state = self.home / ".local/state/weir"
        world.other_homes.append(self.home)
        self.env = {name: world.env[name] for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "LANG")}
        self.env |= {"HOME": str(self.home), "XDG_RUNTIME_DIR": str(machine.RUNTIME / name)}
        Path(self.env["XDG_RUNTIME_DIR"]).mkdir(0o700)
        world.write(self.home / ".profile", f'echo Welcome\nPATH="{world.env["PATH"]}:$HOME/.local/bin"\n')
        self._start_sshd()

    def _make_network(self) -> str:
        """Leaves the calling thread in it."""
        number = next(_numbers)
        prefix = f"172.{16 + number // 256}.{number % 256}"
        internet = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        kernel.unshare(kernel.NEW_NET)
        own = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        pair = f"link add eth0 type veth peer name to{number} netns /proc/self/fd/{internet}"
        configure(f"{pair}\nlink set lo up\naddr add {prefix}.2/30 dev eth0\nlink set eth0 up", internet)
        kernel.join_network(internet)
        configure(f"addr add {prefix}.1/30 dev to{number}\nlink set to{number} up")
        kernel.join_network(own)
        configure("\n".join(f"route add {net}.0/24 via {prefix}.1" for net in ("203.0.113", "198.51.100")))
        os.close(internet)
        os.close(own)
        return f"{prefix}.2"

    def _start_sshd(self) -> None:
        world, keys = self._world, self._world.home / ".ssh"
        if not keys.exists():
            keys.mkdir()
            for key in ("host", "id_ed25519"):
                world.run("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", keys / key)
            world.write(keys / "known_hosts", "*.example " + (keys / "host.pub").read_text())
        settings = [f"HostKey={keys}/host", f"AuthorizedKeysFile={keys}/id_ed25519.pub", "StrictModes=no"]
        settings += ["PidFile=none", "Port=2222", "AcceptEnv=*", "X11Forwarding=yes"]
        settings += ["SetEnv=" + " ".join(f"{name}={value}" for name, value in self.env.items())]
        with world.net.outside():
            address = self._make_network()
            self._sshd = world.spawn(
                "/usr/sbin/sshd", "-Def", "/dev/null", *(f"-o{each}" for each in settings)
            )
        self._sshd.wait_for("listening")

        def connect() -> socket.socket:
            with world.net.outside():
                return socket.create_connection((address, 2222))

        self.wire = Wire(connect)
        world.net.tcp(f"{self.name}.example", 22, self.wire.serve)

    def section(self, more: str = "") -> str:
        return f"[machine.{self.name}]\nssh = {machine.USER}@{self.name}.example\n{more}\n"

    def weir(self, *arguments: Argument, **options: Any) -> Result:
        """As its own user would run it."""
        __tracebackhide__ = True
        return self._world.weir(*arguments, cwd=self.home, env=self.env, **options)

    def sessions(self) -> list[dict[str, Any]]:
        return list(self.weir("ls", "--all", "--json").json())

    def files_with(self, text: str) -> list[Path]:
        paths = (path for path in self.home.rglob("*") if path.is_file() and not path.is_symlink())
        return [path for path in paths if text.encode() in path.read_bytes()]

    def stop_sessions(self) -> None:
        self.wire.flowing.set()
        self.wire.mend()
        for row in self.sessions():
            self.weir("stop", row["id"])


def end_near_processes(*names: str, number: int = signal.SIGTERM) -> None:
    """Ends the processes of that name on the test's own machine, as its logout or its loss of power would."""

    def found() -> list[int]:
        pids = []
        for each in running_processes():
            with contextlib.suppress(OSError):
                environment = Path(f"/proc/{each.pid}/environ").read_bytes().split(b"\0")
                if each.name in names and f"HOME={machine.HOME}".encode() in environment:
                    os.kill(each.pid, number)
                    pids.append(each.pid)
        return pids

    wait_until(lambda: not found(), f"the end of {names}")


@contextlib.contextmanager
def machines(world: World, *names: str) -> Iterator[list[Machine]]:
    made = [Machine(world, name) for name in names]
    world.config("".join(each.section() for each in made))
    yield made
    for each in made:
        each.stop_sessions()
    end_near_processes("weir-supervisor")
    for path in world.state.glob("projects/*/names/*"):
        path.unlink()  # so that nothing rejoins
    end_near_processes("weir-supervisor", "weir-link")
