"""The power fails at some step of a start, a checkpoint, a sync or a land.

The user's home is on a loop image. At the chosen step every process halts, the file system is shut down
without writing what it holds in memory, and a copy of the image is mounted. At every other moment its journal
is written first, which is the worst case: names reach the disk, and contents that nobody flushed do not.
"""

import contextlib
import ctypes
import fcntl
import os
import random
import shutil
import struct
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Iterator

import pytest

MOMENTS = int(os.environ.get("WEIR_TEST_MOMENTS", "52"))
NOBODY, NEW_MOUNTS = 65534, 0x20000
SHUT_DOWN, WITH_JOURNAL, WITHOUT_JOURNAL = 0x8004587D, 1, 2

SET_UP = """
    git config --global user.name Tester; git config --global user.email tester@example.com
    git config --global core.fsync all
    git init -q -b main shop; cd shop; mkdir src
    for name in shared mine src/gone src/untouched; do seq 30 >$name; done
    git add .; git commit -qm Start
    git clone -q --bare . ../origin; git remote add origin ../origin
    echo uncommitted >>mine; echo staged >staged; git add staged
"""
# Each phase has a part that is left alone, and then one in which the power may fail.
PHASES = {
    "start": ("", "weir run -d -n s -- sleep 600"),
    "checkpoint": ("work 1; list 1; work 2", "list 2"),
    "sync": (
        "sed -i 1s/.*/user/ shared; sync shared; git commit -qm User shared; "
        "sync .git/index .git .git/refs/heads",
        "weir sync s; list 2",
    ),
    "land": ("work 3; list 3", "weir land s"),
}
TOOLS = """
    work() {
        weir exec s -- sh -ec "sed -i '30s/.*/agent $1/' shared; rm -f src/gone
            git commit -qm Agent$1 shared src
            echo $1 >src/loose"
    }
    list() {
        weir diff s --stat
        n=$(weir checkpoints s --json | jq '.[-1].n')
        echo $n $1 >>$OUTSIDE/listed
    }
    cd shop
"""


class Disk:
    def __init__(self, scratch: Path, kind: str) -> None:
        self.scratch, self.home, self.outside = scratch, scratch / "home", scratch / "outside"
        self.home.mkdir()
        for part in ("bin", "libexec", "share"):
            shutil.copytree(Path(os.environ["WEIR_TEST_BUILD"], part), scratch / part)
        source = Path(__file__).with_name("halt_at_step.c")
        subprocess.run(
            ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", scratch / "halt.so", source], check=True
        )
        with (scratch / "fresh").open("w") as image:
            image.truncate(320 << 20)
        subprocess.run([f"mkfs.{kind}", "-q", scratch / "fresh"], check=True)
        with self.mounted("fresh"):
            os.chown(self.home, NOBODY, NOBODY)
            self.forget()
            self.sh(SET_UP)
        self.steps = {phase: self.cut(phase, 1 << 30, WITH_JOURNAL) for phase in PHASES}

    @contextlib.contextmanager
    def mounted(self, image: str, copy_of: str | None = None) -> Iterator[None]:
        if copy_of:
            subprocess.run(["cp", "--sparse=always", copy_of, image], cwd=self.scratch, check=True)
        subprocess.run(["mount", "-o", "loop", self.scratch / image, self.home], check=True)
        try:
            yield
        finally:
            subprocess.run(["umount", "--lazy", self.home], check=True)
            # The image is whole only once the last process of a boot has let go of it.
            deadline = time.monotonic() + 30
            while subprocess.check_output(["losetup", "--associated", self.scratch / image]):
                assert time.monotonic() < deadline
                time.sleep(0.02)

    def forget(self) -> None:
        shutil.rmtree(self.outside, ignore_errors=True)
        self.outside.mkdir(0o700)
        os.chown(self.outside, NOBODY, NOBODY)

    def boot(self, script: str, *variables: str) -> subprocess.Popen[str]:
        """All that the script starts ends with it, or when the returned process is killed."""
        command = [
            "unshare",
            "--pid",
            "--fork",
            "--kill-child",
            "--mount-proc",
            "setpriv",
            "--pdeathsig=keep",
        ]
        command += [
            f"--reuid={NOBODY}",
            f"--regid={NOBODY}",
            "--clear-groups",
            "env",
            "-i",
            f"HOME={self.home}",
        ]
        command += [f"PATH={self.scratch}/bin:/usr/bin:/bin", f"OUTSIDE={self.outside}"]
        command += [f"XDG_RUNTIME_DIR={self.outside}", *variables, "bash", "-ec", f"{script}\nexit"]
        return subprocess.Popen(
            command,
            cwd=self.home,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def sh(self, script: str) -> str:
        process = self.boot(script)
        output = process.communicate(timeout=120)[0]
        assert process.returncode == 0, f"{script}\n{output}"
        return output

    def cut(self, phase: str, step: int, how: int) -> int:
        """Leaves the image "cut", and returns the steps taken. Past the last, it fails at the end."""
        script, steps, done = TOOLS, self.outside / "steps", self.outside / "done"
        for name, (quiet, exposed) in PHASES.items():
            script += f"\n{quiet}\n{': >$STEPS' if name == phase else ''}\n{exposed}"
            if name == phase:
                break
        self.forget()
        with self.mounted("cut", copy_of="fresh"):
            process = self.boot(
                f"{script}\n: >{done}; sleep 600",
                f"LD_PRELOAD={self.scratch}/halt.so",
                f"STEPS={steps}",
                f"HALT_AT={step}",
            )
            deadline = time.monotonic() + 120
            while not done.exists() and not (steps.exists() and steps.stat().st_size >= step):
                assert process.poll() is None and time.monotonic() < deadline, process.communicate(timeout=1)
                time.sleep(0.01)
            folder = os.open(self.home, os.O_RDONLY)
            fcntl.ioctl(folder, SHUT_DOWN, struct.pack("I", how))
            os.close(folder)
            process.kill()
            process.communicate()
        return steps.stat().st_size


@pytest.fixture(scope="module", params=["ext4", "xfs"])
def disk(request: pytest.FixtureRequest) -> Iterator[Disk]:
    # Or the boots of another worker would keep this one's images mounted.
    assert ctypes.CDLL(None).unshare(NEW_MOUNTS) == 0
    with tempfile.TemporaryDirectory(prefix="weir-power-", dir="/var/tmp") as scratch:
        os.chmod(scratch, 0o755)
        yield Disk(Path(scratch), request.param)


def lines(**changed: str) -> str:
    return "".join(changed.get(f"l{n}", str(n)) + "\n" for n in range(1, 31))


def assert_users_files_are_whole(shop: Path) -> None:
    assert (shop / "mine").read_text() == lines() + "uncommitted\n"
    assert (shop / "staged").read_text() == "staged\n"
    assert (shop / "src/untouched").read_text() == lines()
    landed = [lines(l1=first, l30=f"agent {n}") for first in ("1", "user") for n in (1, 2, 3)]
    assert (shop / "shared").read_text() in (lines(), lines(l1="user"), *landed)
    assert not (shop / "src/gone").exists() or (shop / "src/gone").read_text() == lines()
    assert not (shop / "src/loose").exists() or (shop / "src/loose").read_text() in ("1\n", "2\n", "3\n")


@pytest.mark.parametrize("moment", range(MOMENTS))
def test_a_power_cut(disk: Disk, moment: int) -> None:
    phase = list(PHASES)[moment % len(PHASES)]
    turn, turns = moment // len(PHASES), -(-MOMENTS // len(PHASES))
    step = 1 + int((disk.steps[phase] + 1) * (turn + random.Random(moment).random()) / turns)
    disk.cut(phase, step, WITH_JOURNAL if turn % 2 else WITHOUT_JOURNAL)
    print(f"{phase}, step {step} of {disk.steps[phase]}")
    listed = (disk.outside / "listed").read_text().split()[-2:] if phase != "start" else []
    disk.forget()

    with disk.mounted("copy", copy_of="cut"):
        shop = disk.home / "shop"
        assert_users_files_are_whole(shop)
        disk.sh("cd shop; git fsck --no-dangling; git fetch -q origin; git branch; git log --all; git status")
        # As after any git command that a power cut stops, gc refuses a ref whose lock file is still there.
        refusal = disk.sh("cd shop; git gc -q --prune=now >$OUTSIDE/gc 2>&1 || cat $OUTSIDE/gc")
        assert not refusal or ".lock': File exists" in refusal

        if listed:
            n, generation = listed
            assert f"\n+{generation}\n" in disk.sh(f"cd shop; weir diff s --checkpoint {n}")
            print(disk.sh("cd shop; weir land s"))
            assert int((shop / "src/loose").read_text()) >= int(generation)
            assert "agent" in (shop / "shared").read_text()
        assert_users_files_are_whole(shop)
        disk.sh(
            "cd shop; weir ls; weir rm s --force || true; weir run -n s -- true; "
            "git gc -q; git fsck --no-dangling"
        )
        assert not list(shop.glob(".git/**/*.lock"))
        assert (
            disk.sh("cd shop; git worktree list; git for-each-ref refs/weir refs/heads/weir").count("\n") == 1
        )
        if refusal:
            pytest.xfail(f"git gc had to wait for weir's next command: {refusal.splitlines()[0]}")
