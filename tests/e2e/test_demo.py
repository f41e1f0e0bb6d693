from pathlib import Path

from dashboard import answer
from harness.network import Network
from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World


def test_the_demo_asks_twice_and_leaves_nothing(world: World, net: Network) -> None:
    before = set(Path("/tmp").iterdir())
    terminal = world.terminal("weir", "demo", size=(120, 36))

    terminal.wait_for("wants rates.example.com", "write-docs")
    answer(terminal, "wants rates.example.com", "a")
    terminal.wait_for("Got 4 rates", "wants paste.example.net")
    answer(terminal, "wants paste.example.net", "d")
    terminal.wait_for("Refused. Nothing was sent")
    (project,) = Path("/tmp").glob("weir-*/shop")
    wait_until(lambda: "Add VAT to totals" in world.git("log", "weir/fix-totals", cwd=project, status=None))
    terminal.wait_for("write-docs: the agent says")
    terminal.press(".")
    terminal.wait_for("May I edit")
    terminal.press("Enter", "C-]", "n")
    terminal.wait_for("New session")
    terminal.type("Buy milk\r")
    terminal.wait_for("buy-milk", "only a script")
    terminal.press("C-]", "q")

    assert terminal.wait_exit() == 0
    assert net.dns.queries == []
    assert set(Path("/tmp").iterdir()) == before and not world.state.exists()


def test_closing_the_terminal_ends_the_demo(world: World) -> None:
    terminal = world.terminal("weir", "demo")
    terminal.wait_for("fix-totals")
    terminal.close()
    wait_until(lambda: not running_processes(), lambda: f"the end of {running_processes()}")
    assert not list(Path("/tmp").glob("weir-*/shop"))


def test_the_demo_needs_a_terminal(world: World) -> None:
    assert "on a terminal" in world.weir("demo", status=1).err
