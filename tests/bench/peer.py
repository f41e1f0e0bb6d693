"""The sandboxes that weir is measured beside. Each function gives the start of a command line."""

import json

from harness import machine
from harness.world import World


def _installed(pattern: str) -> str:
    folder = machine.agents_dir()
    assert folder, "run the benchmarks with `make bench`, which installs the peers"
    return str(next((folder / "node_modules").glob(pattern)))


def srt(world: World, *hosts: str) -> list[str]:
    """Anthropic's sandbox runtime, with the project writable and these hosts allowed."""
    settings = {
        "network": {"allowedDomains": hosts, "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
    }
    file = world.write(world.home / "srt.json", json.dumps(settings))
    return [_installed(".bin/srt"), "--settings", str(file)]


def landstrip(world: World) -> list[str]:
    """Its native program, without npm's launcher; with the project writable and no network."""
    file = world.write(world.home / "landstrip.json", json.dumps({"filesystem": {"allowWrite": ["."]}}))
    return [_installed("@landstrip/landstrip-linux-*/bin/landstrip"), "run", "-p", str(file), "--"]


def codex() -> list[str]:
    """Likewise."""
    program = _installed("@openai/codex-linux-*/vendor/*/bin/codex")
    return [program, "sandbox", "-c", "sandbox_mode=workspace-write", "--"]
