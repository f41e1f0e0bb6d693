"""The pytest plugin that tests/e2e/run loads."""

from pathlib import Path
from typing import Any, Iterator

import pytest

from . import machine
from .machines import Machine, machines
from .network import Internet, Network
from .world import World


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(specs: list[Any]) -> None:
    for spec in specs:
        spec.python = str(Path(__file__).with_name("worker"))


@pytest.fixture(scope="session")
def internet() -> Internet:
    assert machine.is_entered(), "refusing to rearrange a real machine: use tests/e2e/run"
    return Internet()


def _fresh_world(internet: Internet) -> Iterator[World]:
    made = World(internet)
    yield made
    for path, text in made.logs().items():
        if text:
            print(f"--- {path}\n{text[-4000:]}")
    if problems := made.close():
        pytest.fail("\n".join(problems), pytrace=False)


@pytest.fixture
def world(internet: Internet) -> Iterator[World]:
    yield from _fresh_world(internet)


@pytest.fixture(scope="class")
def shared_world(internet: Internet) -> Iterator[World]:
    """One world for all the tests of a class, which then use neither `world` nor `net`."""
    yield from _fresh_world(internet)


@pytest.fixture
def net(world: World) -> Network:
    return world.net


@pytest.fixture
def big(world: World) -> Iterator[Machine]:
    with machines(world, "big") as (made,):
        yield made
