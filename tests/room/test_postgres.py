"""The distribution's own packages, with their scripts, accounts and services."""

from pathlib import Path

from harness import machine
from harness.world import World
from system import REPOSITORY, serve_packages

SLOW = 600


def test_an_agent_installs_and_uses_postgresql(world: World) -> None:
    """This machine has it for other tests, so the agent purges it first."""
    serve_packages(world, sorted((machine.SOURCE / "build/room/packages").glob("*.deb")))
    before = Path("/var/lib/dpkg/status").read_bytes()
    session = world.start("job", "--sudo", "--allow", REPOSITORY, timeout=SLOW)
    apt = "sudo DEBIAN_FRONTEND=noninteractive apt-get -qy"
    session.sh(f"{apt} purge 'postgresql*'; ! command -v psql; sudo rm -rf /etc/postgresql", timeout=SLOW)
    session.sh(f"{apt} update; {apt} install 'postgresql-[0-9]*'; {apt} reinstall jq", timeout=SLOW)
    session.sh("sudo service postgresql start; sudo -u postgres createuser -s $USER; createdb shop")
    assert session.sh("psql -At shop -c 'select 6 * 7'").out == "42\n"

    assert Path("/var/lib/dpkg/status").read_bytes() == before
    assert world.inside("ls /var/lib/postgresql/*/main /run/postgresql 2>/dev/null || :", "--sudo").out == ""
