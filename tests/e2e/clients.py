"""Clients for the network tests, to run inside a session."""

import shlex
import textwrap
from typing import Any

from harness.world import World

_PRELUDE = """
import socket, ssl, sys, time

def dial(host, port):
    connection = socket.create_connection((host, port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection

def rest(connection):
    return connection.makefile("rb").read().decode("latin-1")
"""


def python(code: str) -> str:
    """A shell line that runs `code`, with `dial(host, port)` and `rest(connection)` defined."""
    return shlex.join(["/usr/bin/python3", "-uSc", _PRELUDE + textwrap.dedent(code)])


def events(world: World, session: str, name: str, /, **fields: object) -> list[dict[str, Any]]:
    """The entries of a session's log that have this name and these fields."""
    wanted = {"event": name, **fields}
    return [entry for entry in world.log(session) if wanted.items() <= entry.items()]
