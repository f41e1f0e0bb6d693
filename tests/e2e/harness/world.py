"""One test's user: a fresh home, a project in it, a network, and ways to run weir there."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import textwrap
from pathlib import Path
from typing import Any, Mapping

from . import machine
from .network import Internet, Network
from .processes import Argument, Process, Result, running_processes
from .terminal import Terminal
from .wait import DEADLINE, wait_until

Variables = Mapping[str, str | None]

_SCRATCH = Path("/run/test")
_SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|\.[ch]:\d+:\d+: runtime error: |ERROR: Can't open file")


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _base_variables() -> dict[str, str]:
    variables = {
        "HOME": str(machine.HOME),
        "USER": machine.USER,
        "LOGNAME": machine.USER,
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "PATH": f"{machine.build_dir()}/bin:/usr/local/bin:/usr/bin:/bin",
        "XDG_RUNTIME_DIR": str(machine.RUNTIME),
    }
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        variables[name] = f"{os.environ.get(name, '')}:log_path={_SCRATCH}/sanitizer".lstrip(":")
    return variables


class Session:
    """A session that runs in the background."""

    def __init__(self, world: "World", name: str) -> None:
        self._world, self.name = world, name

    def sh(self, script: str, **options: Any) -> Result:
        __tracebackhide__ = True
        return self._world.weir("exec", self.name, "--", "sh", "-ec", textwrap.dedent(script), **options)

    def spawn(self, script: str) -> Process:
        return self._world.spawn("weir", "exec", self.name, "--", "sh", "-ec", textwrap.dedent(script))

    def info(self) -> dict[str, Any]:
        """Its row of `weir ls --json`."""
        (row,) = [row for row in self._world.sessions() if row["name"] == self.name]
        return row

    def stop(self) -> None:
        self._world.weir("stop", self.name)


class World:
    """`project` is where commands run and `env` is their environment. A test may change both."""

    def __init__(self, internet: Internet) -> None:
        self.home, self.env = machine.HOME, _base_variables()
        self.state = self.home / ".local/state/weir"
        self.net = Network(internet)
        self.standing_config = ""  # follows whatever config() writes
        self.other_homes: list[Path] = []  # of other machines
        self._processes: list[Process] = []
        self._terminals: list[Terminal] = []
        self._replaced: dict[Path, Path] = {}
        self._temporary_before = set(Path("/tmp").iterdir())
        for folder in (self.home, machine.RUNTIME, _SCRATCH):
            folder.mkdir(0o700, parents=True)
        self.write(self.home / ".gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
        self.project = self.new_project(self.home / "shop")

    def expect_kills(self) -> None:
        """Turns off the leak check at exit, and only that: cut short by a kill, it hangs or complains."""
        self.env["ASAN_OPTIONS"] += ":detect_leaks=0"

    def wait_for_empty_trash(self) -> None:
        """A session's files are removed just after the command that ends it has returned."""
        wait_until(lambda: not list(self.state.glob("projects/*/trash/*")), "an empty trash")

    # Files

    def write(self, path: Path | str, content: str | bytes, mode: int | None = None) -> Path:
        """Makes the folders too. A relative path is in the project. Text is dedented."""
        target = (self.project / path) if not Path(path).is_absolute() else Path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(textwrap.dedent(content).encode() if isinstance(content, str) else content)
        if mode is not None:
            target.chmod(mode)
        return target

    def config(self, text: str) -> Path:
        """Writes the user's configuration."""
        standing = f"\n{self.standing_config}" if self.standing_config else ""
        return self.write(self.home / ".config/weir/config.ini", textwrap.dedent(text) + standing)

    def etc(self, name: str, content: str | bytes | None = None) -> Path:
        """Replaces /etc/NAME for this test. Without content, leaves the path free for the test to fill."""
        path = Path("/etc") / name
        if path not in self._replaced:
            self._replaced[path] = Path(f"/etc/.replaced-{len(self._replaced)}")
            with contextlib.suppress(FileNotFoundError):
                path.rename(self._replaced[path])
        path.parent.mkdir(parents=True, exist_ok=True)
        return path if content is None else self.write(path, content)

    def new_project(self, path: Path) -> Path:
        """A repository with README.md in one commit on main."""
        template = Path("/run/project-template")
        if not template.exists():
            self.write(template / "README.md", "# shop\n")
            self.sh("git init -q -b main --template= && git add . && git commit -qm Start", cwd=template)
            for folder in ("hooks", "info"):
                (template / ".git" / folder).mkdir()
        shutil.copytree(template, path)
        self.git("update-index", "--refresh", cwd=path)
        return path

    # Programs

    def _variables(self, changes: Variables) -> dict[str, str]:
        merged: dict[str, str | None] = {**self.env, **changes}
        return {name: value for name, value in merged.items() if value is not None}

    def spawn(self, *argv: Argument, cwd: Path | None = None, env: Variables = {}) -> Process:
        """Starts a program in the background. `env` adds variables, or with None removes them."""
        self._processes.append(Process(argv, cwd or self.project, self._variables(env)))
        return self._processes[-1]

    def run(
        self,
        *argv: Argument,
        status: int | None = 0,
        input: str | bytes = b"",
        cwd: Path | None = None,
        env: Variables = {},
        timeout: float = DEADLINE,
    ) -> Result:
        """Runs a program to its end, and checks its exit status unless `status` is None."""
        __tracebackhide__ = True
        process = self.spawn(*argv, cwd=cwd, env=env)
        process.send(input)
        result = process.wait(timeout)
        assert status in (None, result.status), f"expected status {status}, but {result}"
        return result

    def sh(self, script: str, **options: Any) -> Result:
        """Runs `sh -e` on the host."""
        __tracebackhide__ = True
        return self.run("sh", "-ec", textwrap.dedent(script), **options)

    def git(self, *arguments: Argument, **options: Any) -> str:
        __tracebackhide__ = True
        return self.run("git", *arguments, **options).out.rstrip("\n")

    def daemon(self, *argv: Argument, address: str, port: int, **options: Any) -> Process:
        """Starts a server that stays in the foreground, and waits until it listens at `address`."""
        with self.net.side_of(address):
            process = self.spawn(*argv, **options)

        def listening() -> bool:
            assert process.running, f"the server ended: {process}"
            with contextlib.suppress(ConnectionRefusedError), socket.create_connection((address, port)):
                return True
            return False

        wait_until(listening, lambda: f"port {port} of {process}")
        return process

    def terminal(
        self, *argv: Argument, size: tuple[int, int] = (100, 30), cwd: Path | None = None, env: Variables = {}
    ) -> Terminal:
        path = _SCRATCH / f"tmux-{len(self._terminals)}"
        self._terminals.append(Terminal(path, argv, cwd or self.project, self._variables(env), size))
        return self._terminals[-1]

    # weir

    def weir(self, *arguments: Argument, **options: Any) -> Result:
        __tracebackhide__ = True
        return self.run("weir", *arguments, **options)

    def inside(self, script: str, *run_options: Argument, **options: Any) -> Result:
        """Runs `sh -e` in a new session, to its end."""
        __tracebackhide__ = True
        return self.weir("run", *run_options, "--", "sh", "-ec", textwrap.dedent(script), **options)

    def start(
        self, name: str, *run_options: Argument, script: str = "exec sleep 3600", **options: Any
    ) -> Session:
        __tracebackhide__ = True
        self.inside(script, "--detach", "--name", name, *run_options, **options)
        return Session(self, name)

    def sessions(self) -> list[dict[str, Any]]:
        return list(self.weir("ls", "--all", "--json", cwd=Path("/")).json())

    def pending(self) -> list[dict[str, Any]]:
        return list(self.weir("pending", "--json").json())

    def question(self, host: str) -> dict[str, Any]:
        """Waits for an open question about `host`."""
        __tracebackhide__ = True
        return wait_until(
            lambda: next((each for each in self.pending() if each["host"] == host), None),
            lambda: f"a question about {host} among {self.pending()}",
        )

    def log(self, name: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.weir("log", name, "--json").raw.splitlines()]

    # The end of a test

    def _stop_sessions(self) -> None:
        if not running_processes():
            return
        with contextlib.suppress(AssertionError, OSError, ValueError):
            live = [row for row in self.sessions() if row["state"] != "stopped"]
            folders = [Path(row["project"]) for row in live]
            stopping = [
                self.spawn("weir", "stop", row["name"], cwd=folder if folder.is_dir() else None)
                for row, folder in zip(live, folders)
            ]
            for process in stopping:
                process.wait()

    def _end_processes(self) -> list[str]:
        for terminal in self._terminals:
            terminal.close()
        for process in self._processes:
            process.end()
        self._stop_sessions()
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not running_processes(), timeout=20)
        left = running_processes()
        for each in left:
            with contextlib.suppress(ProcessLookupError):
                os.kill(each.pid, signal.SIGKILL)
        wait_until(lambda: not running_processes(), "killed processes to end")
        return [f"left running: {each}" for each in left]

    def logs(self) -> dict[Path, str]:
        """What weir's background processes wrote to their standard error."""
        paths = self.home.parent.glob("*/.local/state/weir/*/*/sessions/*/*.log")
        return {path: path.read_text(errors="replace") for path in paths}

    def _sanitizer_reports(self) -> list[str]:
        outputs = [process.err for process in self._processes] + list(self.logs().values())
        reports = [path.read_text(errors="replace") for path in _SCRATCH.glob("sanitizer.*")]
        return reports + [text for text in outputs if _SANITIZER_REPORT.search(text)]

    def close(self) -> list[str]:
        """Restores the machine. Returns what went wrong behind the test's back."""
        problems = self._end_processes() + self.net.close() + self._sanitizer_reports()
        for path, original in reversed(self._replaced.items()):
            _remove(path)
            with contextlib.suppress(FileNotFoundError):
                original.rename(path)
        temporary = {path for path in Path("/tmp").iterdir() if not path.name.startswith("pytest-")}
        for path in (
            *self.other_homes,
            machine.HOME,
            machine.RUNTIME,
            _SCRATCH,
            *(temporary - self._temporary_before),
        ):
            _remove(path)
        return problems
