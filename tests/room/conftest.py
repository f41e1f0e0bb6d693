"""The tests of this folder use the harness and the helpers of tests/e2e."""

import pytest
from harness import machine
from harness.world import World

ROOM = machine.SOURCE / "build/room"


@pytest.fixture(autouse=True)
def docker_on_path(world: World) -> None:
    if not machine.subordinate_ids():
        pytest.skip("this user has no subordinate ids, or uidmap is not installed")
    assert (ROOM / "docker").is_dir(), "run these with `make test-room`"
    world.env["PATH"] = f"{ROOM}/docker/usr/bin:{ROOM}/docker/usr/sbin:{world.env['PATH']}"
