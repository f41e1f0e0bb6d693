"""A stand-in for an agent, for tests of weir's side. tests/agents has the real ones.

Each task is a shell line. One that starts with "ask " needs a permission first, which any key gives. With
SIGNS=rules it shows its state in its title, and otherwise it reports it.
"""

import base64
import os
import subprocess
import sys
import tty


def show(state: str, message: str = "") -> None:
    fields = f"kind=permission:state={state}:msg={base64.b64encode(message.encode()).decode()}"
    sign = f"2;{state.title()}" if os.environ.get("SIGNS") == "rules" else f"7501;{fields}"
    print(f"\x1b]{sign}\a", end="", flush=True)


def take_turn(task: str) -> None:
    print(f"task: {task}")
    show("working")
    if command := task.partition("ask ")[2]:
        print(f"May I run {command}?")
        show("blocked", f"Run {command}")
        os.read(0, 4096)
        show("working")
    status = subprocess.run(command or task, shell=True).returncode
    show("error" if status else "done", f"status {status}")


def main() -> None:
    tty.setcbreak(0)
    print("\x1b[?2004hready", flush=True)
    show("idle")
    for task in sys.argv[1:]:
        take_turn(task)
    typed = b""
    while key := os.read(0, 1):
        typed += key
        if key in b"\r\n" and typed.count(b"\x1b[200~") == typed.count(b"\x1b[201~"):
            take_turn(typed.replace(b"\x1b[200~", b"").replace(b"\x1b[201~", b"").decode().strip())
            typed = b""


main()
