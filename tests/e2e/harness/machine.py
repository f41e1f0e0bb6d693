"""Moves this process onto a machine of its own: users, mounts, processes and network.

There it is the user `tester`. It keeps its capabilities over the new namespaces, to arrange them, but
every program that it starts is unprivileged. /etc is a copy; /home, /tmp, /var/tmp and /run are empty.
"""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import NoReturn

from . import kernel

USER, UID = "tester", 1000
HOME = Path("/home") / USER
RUNTIME = Path(f"/run/user/{UID}")
SOURCE = Path(__file__).resolve().parents[3]

_UNUSED_UIDS, _UNUSED_RANGES, _RANGE = 0x70000000, 0x50000000, 0x11000
_FIRST_SUBORDINATE = 100000
# Settings of the real machine that would change what tests see.
_NOT_COPIED = {"weir", "gitconfig", "npmrc", "pip.conf", "tmux.conf", "ssh", "ssl", "resolv.conf", "hosts"}
_NOT_COPIED |= {"subuid", "subgid", "docker"}
_NOT_COPIED |= {"claude-code", "codex", "gemini-cli", "opencode", "passwd", "group", "nsswitch.conf"}

_entered = False


def build_dir() -> Path:
    return Path(os.environ["WEIR_TEST_BUILD"])


def agents_dir() -> Path | None:
    """Where `npm install` of tests/agents/package.json was run, if it was."""
    folder = os.environ.get("WEIR_TEST_AGENTS")
    return Path(folder).resolve() if folder else None


def kept_folders() -> list[Path]:
    """The folders of the real machine that stay at their own paths, wherever those are."""
    return [folder for folder in (SOURCE, build_dir(), agents_dir()) if folder]


def is_entered() -> bool:
    return _entered


def enter() -> None:
    """Returns in a descendant. The calling process waits for that, cleans up and exits with its status."""
    global _entered
    os.umask(0o022)
    scratch = Path(tempfile.mkdtemp(prefix="weir-tests-", dir="/var/tmp"))
    ours, theirs = socket.socketpair()
    if child := os.fork():
        theirs.close()
        _map_ids(child, ours)
        _exit_with(child, scratch)
    ours.close()
    if os.geteuid() == 0:
        _give_up_root(scratch)
    kernel.die_with_parent()
    _make_namespaces(theirs)
    if child := os.fork():
        _exit_with(child)
    kernel.die_with_parent()
    kernel.mount("proc", "/proc", "proc")
    _make_file_system(scratch)
    if child := os.fork():
        _exit_with(child)
    # A shell starts a background job with these ignored, and the programs of a test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    os.environ.update(HOME=str(HOME), USER=USER, LOGNAME=USER, TMPDIR="/tmp")
    tempfile.tempdir = None
    _entered = True


def _exit_with(child: int, scratch: Path | None = None) -> NoReturn:
    """Also reaps orphans, as the first process of a PID namespace must."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if scratch:
        signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGKILL))
    while (ended := os.wait())[0] != child:
        pass
    if scratch:
        subprocess.run(["chmod", "-Rf", "u+rwX", scratch])
        subprocess.run(["rm", "-rf", scratch])
    status = os.waitstatus_to_exitcode(ended[1])
    os._exit(status if status >= 0 else 128 - status)


def _cover(folder: Path, replacement: Path | None = None) -> None:
    """Hides `folder` under `replacement`, or an empty one, except for the kept folders in it."""
    kept = {path: os.open(path, os.O_PATH) for path in kept_folders() if folder in path.parents}
    if replacement:
        replacement.mkdir()
        kernel.bind(replacement, folder)
    else:
        kernel.mount("tmpfs", folder, "tmpfs", options="mode=755")
    for path, descriptor in sorted(kept.items()):
        path.mkdir(parents=True, exist_ok=True)
        kernel.bind(f"/proc/self/fd/{descriptor}", path)
        os.close(descriptor)


def _give_up_root(scratch: Path) -> None:
    kernel.unshare(kernel.NEW_MOUNT)
    kernel.make_mounts_private()
    for kept in kept_folders():
        for parent in reversed(kept.parents):
            if not parent.stat().st_mode & 0o001:
                _cover(parent)
    # A user of its own, so that runs at the same time do not share the kernel's per-user quotas.
    uid = _UNUSED_UIDS + os.getpid()
    os.chown(scratch, uid, uid)
    os.setgroups([])
    os.setgid(uid)
    os.setuid(uid)
    kernel.make_dumpable()


def _own_range(file: str) -> tuple[int, int] | None:
    names = [account.pw_name for account in pwd.getpwall() if account.pw_uid == os.geteuid()]
    path, owners = Path(file), (*names, str(os.geteuid()))
    entries = [line.split(":") for line in path.read_text().split()] if path.exists() else []
    return next(((int(entry[1]), int(entry[2])) for entry in entries if entry[0] in owners), None)


def _map_ids(child: int, connection: socket.socket) -> None:
    """Beside `tester`, the machine gets a root and subordinate ids, where this user has ids to spare."""
    if not connection.recv(1):
        return
    process = Path(f"/proc/{child}")
    for kind, own in (("uid", process.stat().st_uid), ("gid", process.stat().st_gid)):
        as_root = os.geteuid() == 0
        spare = (_UNUSED_RANGES + child % 4096 * _RANGE, _RANGE) if as_root else _own_range(f"/etc/sub{kind}")
        mapper = shutil.which(f"new{kind}map", path="/run/wrappers/bin:/usr/bin")
        if not spare or not (as_root or mapper):
            if kind == "gid":
                (process / "setgroups").write_text("deny")
            (process / f"{kind}_map").write_text(f"{UID} {own} 1")
            continue
        lines = f"{UID} {own} 1\n0 {spare[0]} 1\n{_FIRST_SUBORDINATE} {spare[0] + 1} {spare[1] - 1}\n"
        if as_root:
            (process / f"{kind}_map").write_text(lines)
        else:
            subprocess.run([str(mapper), str(child), *lines.split()], check=True)
    connection.sendall(b"+")


def subordinate_ids() -> str | None:
    """A line for /etc/subuid and /etc/subgid, if the machine has such ids."""
    extents = [line.split() for line in Path("/proc/self/uid_map").read_text().splitlines()]
    count = next((count for first, _, count in extents if int(first) == _FIRST_SUBORDINATE), None)
    return f"{USER}:{_FIRST_SUBORDINATE}:{count}\n" if count and shutil.which("newuidmap") else None


def _make_namespaces(mapper: socket.socket) -> None:
    kernel.unshare(kernel.NEW_USER | kernel.NEW_MOUNT | kernel.NEW_PID | kernel.NEW_NET | kernel.NEW_IPC)
    with mapper:
        mapper.sendall(b"+")
        assert mapper.recv(1), "the machine's ids were not mapped"
    kernel.make_mounts_private()


def _install_mappers(line: str) -> None:
    """The real programs, set-user-ID to this machine's root, since the real root has no id here."""
    for kind in ("uid", "gid"):
        Path(f"/etc/sub{kind}").write_text(line)
        copy = f"/run/wrappers/bin/new{kind}map"
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        shutil.copyfile(f"/usr/bin/new{kind}map", copy)
        os.chown(copy, 0, 0)
        os.chmod(copy, 0o4755)


def _make_file_system(scratch: Path) -> None:
    working = os.getcwd()
    _cover(Path("/run"))
    _replace_etc(Path("/run/etc"))
    if line := subordinate_ids():
        _install_mappers(line)
    kernel.mount("devpts", "/dev/pts", "devpts", options="newinstance,ptmxmode=666,mode=620")
    kernel.bind("/dev/pts/ptmx", "/dev/ptmx")
    # /var/tmp comes last, as it holds `scratch`.
    for folder in (Path("/home"), Path("/tmp"), Path("/var/tmp")):
        _cover(folder, scratch / "-".join(folder.parts[1:]))
    os.chmod("/tmp", 0o1777)
    os.chmod("/var/tmp", 0o1777)
    os.chdir(working if os.path.isdir(working) else SOURCE)


def _system_accounts(name: str) -> str:
    """dpkg's state names some of them."""
    lines = Path("/etc", name).read_text().splitlines(keepends=True)
    return "".join(line for line in lines if line.count(":") > 2 and 0 < int(line.split(":")[2] or 0) < UID)


def _replace_etc(copy: Path) -> None:
    (copy / "ssl/certs").mkdir(parents=True)
    wanted = [entry for entry in Path("/etc").iterdir() if entry.name not in _NOT_COPIED]
    # cp fails on what only root may read, which is meant to stay behind.
    subprocess.run(["cp", "-RP", *wanted, copy], stderr=subprocess.DEVNULL)
    subprocess.run(
        ["cp", "-RP", "--parents", "ssl/openssl.cnf", "ssl/certs/java", copy],
        cwd="/etc",
        stderr=subprocess.DEVNULL,
    )
    if Path("/etc/ssh").is_dir():
        # Not copied: ssh minds who owns its configuration, and that is part of what is tested.
        (copy / "ssh").mkdir()
        kernel.bind("/etc/ssh", copy / "ssh")
    (copy / "passwd").write_text(
        "root:x:0:0:root:/root:/bin/sh\n"
        f"{USER}:x:{UID}:{UID}:Tester:{HOME}:/bin/bash\n"
        "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n" + _system_accounts("passwd")
    )
    (copy / "group").write_text(f"root:x:0:\n{USER}:x:{UID}:\nnogroup:x:65534:\n" + _system_accounts("group"))
    (copy / "hosts").write_text(f"127.0.0.1 localhost\n::1 localhost\n127.0.1.1 {os.uname().nodename}\n")
    (copy / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files dns\n")
    kernel.bind(copy, "/etc")
