"""The programs that a test runs."""

import contextlib
import json
import os
import re
import signal
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Mapping, NamedTuple, Sequence

from .wait import DEADLINE, wait_until

Argument = str | Path | int


@dataclass
class Result:
    """`out` and `err` are text; `raw` is the standard output's bytes."""

    argv: list[str]
    status: int
    raw: bytes
    err: str

    @property
    def out(self) -> str:
        return self.raw.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.raw)

    def __repr__(self) -> str:
        return (
            f"{self.argv} exited with {self.status}\n--- out\n{self.out[-4000:]}\n--- err\n{self.err[-4000:]}"
        )


class Process:
    """A running program on three pipes. `out` and `err` are what it has written so far."""

    def __init__(self, argv: Sequence[Argument], cwd: Path, env: Mapping[str, str]) -> None:
        self.argv = [str(argument) for argument in argv]
        pipe = subprocess.PIPE
        self._popen = subprocess.Popen(
            self.argv,
            bufsize=0,
            cwd=cwd,
            env=env,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
        self.pid = self._popen.pid
        self._out, self._err = bytearray(), bytearray()
        self._readers = [
            threading.Thread(target=self._collect, args=pair, daemon=True)
            for pair in ((self._popen.stdout, self._out), (self._popen.stderr, self._err))
        ]
        for reader in self._readers:
            reader.start()

    @staticmethod
    def _collect(pipe: IO[bytes], into: bytearray) -> None:
        with pipe:
            while data := pipe.read(1 << 16):
                into += data

    @property
    def out(self) -> str:
        return self._out.decode(errors="replace")

    @property
    def err(self) -> str:
        return self._err.decode(errors="replace")

    @property
    def running(self) -> bool:
        return self._popen.poll() is None

    def __repr__(self) -> str:
        return f"{self.argv}\n--- out\n{self.out[-4000:]}\n--- err\n{self.err[-4000:]}"

    def send(self, data: str | bytes) -> None:
        assert self._popen.stdin
        rest = memoryview(data.encode() if isinstance(data, str) else data)
        with contextlib.suppress(BrokenPipeError):
            while rest:
                written = self._popen.stdin.write(rest)
                rest = rest[written:]

    def close_input(self) -> None:
        assert self._popen.stdin
        self._popen.stdin.close()

    def signal(self, number: int) -> None:
        self._popen.send_signal(number)

    def wait_for(self, text: str, timeout: float = DEADLINE) -> None:
        """Waits for `text` on either output, and fails as soon as both have closed without it."""
        __tracebackhide__ = True

        def seen() -> bool:
            closed = not any(reader.is_alive() for reader in self._readers)
            found = text in self.out or text in self.err
            assert found or not closed, f"no {text!r} from {self}"
            return found

        wait_until(seen, lambda: f"{text!r} from {self}", timeout)

    def wait(self, timeout: float = DEADLINE) -> Result:
        """Closes the input, then waits until the program has ended and its outputs have closed."""
        __tracebackhide__ = True
        self.close_input()
        for reader in self._readers:
            reader.join(timeout)
            assert not reader.is_alive(), f"waited {timeout:g} s for the end of {self}"
        return Result(self.argv, self._popen.wait(timeout), bytes(self._out), self.err)

    def end(self) -> None:
        """Ends the program and its process group."""
        self.close_input()
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self.running:
                os.killpg(self.pid, number)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._popen.wait(10)


class Running(NamedTuple):
    pid: int
    parent: int
    name: str
    argv: list[str]


def running_processes() -> list[Running]:
    """Every live process on the test machine but the harness, sessions' included. `name` is argv[0]'s."""
    found = []
    for pid in (int(entry) for entry in os.listdir("/proc") if entry.isdigit()):
        with contextlib.suppress(OSError):
            state, parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
            argv = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).rstrip("\0").split("\0")
            if pid not in (1, os.getpid()) and state != b"Z":
                found.append(Running(pid, int(parent), os.path.basename(argv[0]), argv))
    return found


def wake_ups() -> dict[int, int]:
    """How often each of weir's processes has been run."""
    return {
        each.pid: sum(
            map(int, re.findall(r"ctxt_switches:\s*(\d+)", Path(f"/proc/{each.pid}/status").read_text()))
        )
        for each in running_processes()
        if each.name.startswith("weir")
    }
