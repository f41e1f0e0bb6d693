import pytest
from harness import machine
from harness.world import World


@pytest.fixture(autouse=True)
def installed_agents(world: World) -> None:
    assert machine.agents_dir(), "run these with `make test-agents`"
    world.env["PATH"] += f":{machine.agents_dir()}/node_modules/.bin"
    # Node has authorities of its own, and must also trust the mocks where weir only tunnels to them.
    world.env["NODE_EXTRA_CA_CERTS"] = "/etc/ssl/certs/ca-certificates.crt"
