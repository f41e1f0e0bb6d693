"""The tests of this folder use the harness and the helpers of tests/e2e."""

import pytest
from harness.world import World
from microvms import emulate, reasons_against_microvms


@pytest.fixture(autouse=True)
def emulated(world: World) -> None:
    assert not list(reasons_against_microvms()), "run these with `make test-microvm`"
    emulate(world)
