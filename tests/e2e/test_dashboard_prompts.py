"""Answering requests from the keyboard, and the rules that make a prompt a security control."""

import re
from datetime import datetime, timezone

from dashboard import answer, answers, fetch, wait_armed, wait_decisions
from harness.network import Network
from harness.wait import wait_until
from harness.world import World


def test_one_key_lets_the_held_request_finish_or_fail(world: World, net: Network) -> None:
    good, bad = net.web("good.example"), net.web("bad.example")
    terminal = world.terminal("weir")
    terminal.wait_for("No sessions yet")

    run = world.spawn("weir", "run", "--", "curl", "-fsS", "https://good.example/")
    terminal.wait_for("wants good.example:443", "curl -fsS https://good.example/", "first time", "held 0:")
    assert (net.dns.queries, good.connections) == ([], 0)
    answer(terminal, "good.example", "a")
    assert run.wait().out == "hello from good.example\n"

    run = world.spawn("weir", "run", "--ask", "3600", "--", "curl", "-fsS", "https://bad.example/")
    answer(terminal, "wants bad.example:443", "d")
    assert run.wait().status != 0
    assert bad.connections == 0


def test_each_prompt_ignores_keys_for_half_a_second(world: World) -> None:
    session = world.start("one")
    terminal = world.terminal("weir")
    terminal.wait_for("one")
    session.spawn("curl -s http://first.example/ & curl -s http://second.example/; wait")

    def both_denied() -> bool:
        terminal.press("d")
        return len(answers(world, "one")) == 2

    wait_until(both_denied)
    log = world.log("one")
    times = [datetime.fromisoformat(e["time"]) for e in log if e["event"] == "answer"]
    asked = min(datetime.fromisoformat(e["time"]) for e in log if e["event"] == "question")
    assert (times[0] - asked).total_seconds() >= 0.5
    assert (times[1] - asked).total_seconds() >= 1.0


def test_a_double_press_a_paste_and_enter_answer_nothing_more(world: World) -> None:
    session = world.start("one")
    fetch(world, session, "first.example")
    fetch(world, session, "second.example")
    terminal = world.terminal("weir")
    terminal.wait_for("wants first.example")
    wait_armed(terminal, "a")
    terminal.press("a", "a")

    terminal.wait_for("wants second.example")
    wait_armed(terminal, "a")
    terminal.press("i")
    terminal.wait_for("[ ] one")
    terminal.paste("a")
    terminal.press("Enter", "?")
    terminal.wait_for("Keys")
    terminal.press("Escape")
    terminal.wait_gone("Keys")
    wait_armed(terminal, "a")
    terminal.type("aaa?")  # as a terminal without bracketed paste sends one
    terminal.wait_for("Keys")
    terminal.press("Escape")
    terminal.wait_gone("Keys")
    answer(terminal, "wants second.example", "d")
    assert wait_decisions(world, "one", 2) == [("first.example", "allow"), ("second.example", "deny")]


def test_an_answer_goes_to_the_question_that_was_painted(world: World) -> None:
    session = world.start("one")
    for host in ("first.example", "second.example", "third.example"):
        fetch(world, session, host)
    terminal = world.terminal("weir")
    terminal.wait_for("wants first.example")
    terminal.press("i")
    terminal.wait_for("third.example")
    terminal.press("G")
    terminal.wait_for("wants third.example")

    world.weir("deny", world.question("first.example")["id"])
    fetch(world, session, "fourth.example")
    terminal.wait_for("fourth.example")
    answer(terminal, "wants third.example", "a")
    assert wait_decisions(world, "one", 2) == [("first.example", "deny"), ("third.example", "allow")]


def test_typing_to_the_agent_answers_nothing(world: World, net: Network) -> None:
    net.web("docs.example")
    script = "echo ready; curl -s http://docs.example/ & read -r line; echo got: $line; wait; read -r line"
    terminal = world.terminal("weir", "run", "-n", "one", "--", "sh", "-c", script, size=(80, 24))
    assert "wants docs.example:80" in terminal.wait_for("ready", "wants docs").splitlines()[-1]
    wait_armed(terminal, "a")
    for key in "add a dad":
        terminal.press(key)
    terminal.press("Enter")
    terminal.wait_for("got: add a dad")
    assert answers(world, "one") == []

    terminal.press("C-]")
    answer(terminal, "o once", "a")
    terminal.wait_for("hello from docs.example")


def test_typing_on_after_the_agent_has_ended_answers_nothing(world: World) -> None:
    world.start("brief", script="echo ready; read -r line")
    fetch(world, world.start("other"), "docs.example")
    terminal = world.terminal("weir")
    terminal.wait_for("ready", "wants docs.example")
    terminal.press("Enter")
    terminal.wait_for("leave the terminal")
    terminal.press("Enter")
    terminal.wait_for("the session has ended")
    wait_armed(terminal, "a")
    terminal.press("a")
    terminal.wait_for("takes no more keys")
    terminal.press("Escape")
    terminal.wait_for("n new")
    answer(terminal, "wants docs.example", "d")
    assert wait_decisions(world, "other", 1) == [("docs.example", "deny")]


def test_the_agents_text_cannot_disguise_a_request(world: World) -> None:
    session = world.start("one", "--allow", "github.example")
    terminal = world.terminal("weir", size=(80, 24))
    host = "bank.example." + "a" * 60 + "." + "b" * 60 + ".evil.example"
    session.spawn(rf"""curl -A "$(printf '\342\200\256\033[2J')" -s http://{host}/""")
    screen = terminal.wait_for("bbb.evil.example:80", r"\u202e", r"\x1b[2J")
    assert "bank.example" not in next(line for line in screen.splitlines() if "wants" in line)

    for target, *shown in (
        ("xn--bcher-kva.example", "wants xn--bcher-kva.example:80"),
        ("githuh.example", "wants githuh.example:80", "looks like github.example"),
        ("203.0.113.9", "wants 203.0.113.9:80", "a bare address"),
    ):
        world.weir("deny", world.pending()[0]["id"])
        fetch(world, session, target)
        terminal.wait_for(*shown)


def test_many_connections_are_one_question_that_outlasts_them(world: World, net: Network) -> None:
    net.web("registry.example")
    session = world.start("one", "--ask", "1")
    connect = "[socket.create_connection(('registry.example', 80)) for _ in range(200)]"
    session.sh(
        f"python3 -c \"import socket; [each.recv(1) for each in {connect} if each.send(b'x')]\"", status=None
    )
    terminal = world.terminal("weir")
    terminal.wait_for("Inbox 1", re.compile("registry.example:80 +×200"), "queued")
    answer(terminal, "registry.example", "a")
    terminal.wait_gone("Inbox")
    assert session.sh("curl -fsS http://registry.example/").out == "hello from registry.example\n"


def test_marked_requests_share_an_answer_and_one_is_taken_back(world: World) -> None:
    session = world.start("one")
    for host in ("first.example", "second.example", "third.example"):
        fetch(world, session, host)
    terminal, other = world.terminal("weir"), world.terminal("weir")
    terminal.wait_for("Inbox 3")
    terminal.press("i")
    for move, host, marked in (("j", "second", 1), ("j", "third", 2)):
        terminal.wait_for("[ ] one")
        terminal.press(move)
        terminal.wait_for(f"wants {host}.example")
        terminal.press("Space")
        terminal.wait_for(f"the {marked} marked")
    wait_armed(terminal, "d")
    terminal.press("d", "d")
    other.wait_for("Inbox 1")
    assert [question["host"] for question in world.pending()] == ["first.example"]

    terminal.wait_for("u takes it back")
    terminal.press("u")
    other.wait_for("Inbox 2")


def test_marks_do_not_shorten_the_half_second_and_end_with_their_list(world: World) -> None:
    session = world.start("one")
    for host in ("first.example", "second.example"):
        fetch(world, session, host)
    terminal = world.terminal("weir")
    terminal.wait_for("Inbox 2")
    terminal.press("i")
    terminal.wait_for("[ ] one")
    wait_armed(terminal, "d")
    terminal.press("Space")
    terminal.wait_for("the 1 marked")
    terminal.press("i")
    terminal.wait_gone("[x]")
    terminal.press("i")
    assert "[x]" not in terminal.wait_for("[ ] one")

    moved = datetime.now(timezone.utc)
    terminal.press("j")
    terminal.wait_for("wants second.example")
    terminal.press("Space")
    terminal.wait_for("the 1 marked")
    terminal.press_until("d", "the 1 marked", gone=True)
    assert wait_decisions(world, "one", 1)[0] == ("second.example", "deny")
    assert (datetime.fromisoformat(answers(world, "one")[0]["time"]) - moved).total_seconds() >= 0.5


def test_a_repository_cannot_rebind_a_key(world: World) -> None:
    world.write(".weir.ini", "[keys]\nallow = d\ndeny = a\n")
    assert "allow = d" not in world.weir("trust", "--yes").out + world.weir("config").out
    fetch(world, world.start("one"), "docs.example")
    terminal = world.terminal("weir")
    terminal.wait_for("a allow", "d deny")
    answer(terminal, "wants docs.example", "d")
    assert wait_decisions(world, "one", 1) == [("docs.example", "deny")]


def test_answers_that_last_and_answers_that_cover_more(world: World) -> None:
    session = world.start("one")
    terminal = world.terminal("weir")
    for host, key, shown in (
        ("a.cdn.example", "w", "w *.cdn.example"),
        ("docs.example", "p", "wants docs.example"),
        ("registry.npmjs.org", "P", "P read npm"),
        ("paste.example", "D", "wants paste.example"),
        ("wiki.example", "A", "wants wiki.example"),
    ):
        fetch(world, session, host)
        answer(terminal, shown, key)
        terminal.wait_gone("Inbox")
    assert "*.cdn.example" in answers(world, "one")[0]["rule"]
    assert re.search(r"docs\.example\S* += allow", (world.project / ".weir.ini").read_text())
    assert re.search(r"presets += npm", (world.project / ".weir.ini").read_text())
    always = (world.home / ".config/weir/config.ini").read_text()
    assert re.search(r"paste\.example\S* += deny", always) and re.search(r"wiki\.example\S* += allow", always)


def test_a_write_is_shown_whole_and_approved_once(world: World, net: Network) -> None:
    site = net.web("api.example")
    world.config("[hosts]\napi.example = GET /**\n")
    session = world.start("one")
    terminal = world.terminal("weir")
    post = session.spawn("head -c 2048 /dev/zero | curl -fsS --data-binary @- http://api.example/v1/notes")
    assert "D never" not in terminal.wait_for("POST /v1/notes", re.compile("sends 2(.0)? KB"))
    answer(terminal, "POST /v1/notes", "o")
    assert (post.wait().status, [request.method for request in site.requests]) == (0, ["POST"])


def test_every_answer_fits_a_small_terminal(world: World) -> None:
    fetch(world, world.start("one"), "registry.npmjs.org")
    world.terminal("weir", size=(80, 24)).wait_for("w *.npmjs.org", "P read npm", "d deny", "D never")


def test_a_held_request_comes_before_one_that_is_queued(world: World) -> None:
    world.start("hasty", "--ask", "0").sh("curl -s http://old.example/")
    terminal = world.terminal("weir")
    terminal.wait_for("wants old.example", "queued")
    fetch(world, world.start("patient"), "new.example")
    answer(terminal, "wants new.example", "d")
    terminal.wait_for("wants old.example", "Inbox 1")
    assert [question["host"] for question in world.pending()] == ["old.example"]
