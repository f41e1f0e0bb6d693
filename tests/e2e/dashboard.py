"""Ways to drive the dashboard that wait for what its safeguards wait for."""

import re
from pathlib import Path
from typing import Any

from harness.processes import Process
from harness.terminal import Terminal
from harness.wait import wait_until
from harness.world import Session, World

_STYLE = r"\x1b\[[0-9;]*m"


def wait_armed(terminal: Terminal, key: str) -> None:
    """A key that would answer is drawn in bold once it is live."""
    live = re.compile(rf"\x1b\[(?:0;)?1m(?:{_STYLE})*{re.escape(key)}(?:{_STYLE})+ \S")
    wait_until(
        lambda: live.search(terminal.screen(colours=True)),
        lambda: f"{key} to be live on this screen:\n{terminal.screen()}",
    )


def answer(terminal: Terminal, shown: str, key: str) -> None:
    """Presses `key` once, for the question or the dialog that shows `shown`."""
    terminal.wait_for(shown)
    wait_armed(terminal, key)
    terminal.press(key)


def fetch(world: World, session: Session, host: str) -> Process:
    """Starts a request, and returns once it is held."""
    process = session.spawn(f"curl -fsS http://{host}/")
    world.question(host)
    return process


def answers(world: World, name: str) -> list[dict[str, Any]]:
    return [event for event in world.log(name) if event["event"] == "answer"]


def wait_decisions(world: World, name: str, count: int) -> list[tuple[str, str]]:
    """The host and the decision of each answer, once there are `count`."""
    wait_until(lambda: len(answers(world, name)) >= count, f"{count} answers")
    return [(event["host"], event["decision"]) for event in answers(world, name)]


def _place(terminal: Terminal, text: str) -> str:
    lines = terminal.wait_for(text).splitlines()
    row = next(number for number, line in enumerate(lines) if text in line)
    return f"{lines[row].index(text) + 1};{row + 1}"


def wheel(terminal: Terminal, text: str, steps: int) -> None:
    """Turns the wheel down, over `text`."""
    terminal.type(f"\x1b[<65;{_place(terminal, text)}M" * steps)


def click(terminal: Terminal, text: str) -> None:
    place = _place(terminal, text)
    terminal.type(f"\x1b[<0;{place}M\x1b[<0;{place}m")


def install_agent(world: World, signs: str = "reports") -> None:
    """Makes scripted_agent.py the agent "bot"."""
    source = Path(__file__).with_name("scripted_agent.py").read_text()
    world.write(world.home / ".local/bin/bot", f"#!/usr/bin/python3\n{source}", 0o755)
    world.env["PATH"] += f":{world.home}/.local/bin"
    rules = "[activity]\nblocked = title:Blocked\nworking = title:Working\n"
    world.write(world.home / ".config/weir/agents/bot.ini", f"[agent]\nenv = SIGNS={signs}\n{rules}")


def start_desktop(world: World, image: bytes) -> None:
    """An X server whose clipboard holds `image`."""
    server = world.spawn("Xvfb", "-displayfd", "1", "-nolisten", "tcp")
    world.env["DISPLAY"] = f":{wait_until(lambda: server.out.strip(), 'an X server')}"
    world.spawn(
        "xclip", "-quiet", "-selection", "clipboard", "-t", "image/png", world.write("/tmp/clip.png", image)
    )
    wait_until(lambda: world.sh("xclip -o -selection clipboard -t image/png", status=None).raw == image)
