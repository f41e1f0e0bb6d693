"""Answers and their scopes, rules that change under a running session, and the project's mode."""

import json
import time

from clients import events, python
from harness.network import Network
from harness.processes import Process
from harness.wait import wait_until
from harness.world import Session, World


def reaches(session: Session, url: str) -> bool:
    return session.sh(f"curl -fsS {url}", status=None).status == 0


def connect(session: Session, host: str) -> Process:
    """A connection to a greeter, which prints `closed` when it ends."""
    client = session.spawn(
        python(
            f"""
        c = dial("{host}", 25)
        print(c.recv(3).decode())
        try:
            rest(c)
        finally:
            print("closed")
    """
        )
    )
    client.wait_for("220")
    return client


class TestAnswers:
    def test_a_held_connection_is_announced_and_described(self, world: World, net: Network) -> None:
        net.web("files.x.example")
        run = world.spawn("weir", "run", "-n", "s", "--", "curl", "-sS", "https://files.x.example/")
        question = world.question("files.x.example")
        expected = {"session": "s", "port": 443, "count": 1, "state": "held", "wildcard": "*.x.example"}
        assert expected.items() <= question.items() and not question["seen_before"]
        assert "files.x.example:443" in world.weir("pending").out
        run.wait_for(f"`weir allow {question['id']}`")
        (announcement,) = run.err.splitlines()
        assert announcement.startswith("weir: ") and "files.x.example:443" in announcement
        world.weir("allow", question["id"])
        assert run.wait().out == "hello from files.x.example\n"
        assert "no open question" in world.weir("allow", question["id"], status=1).err

        assert not reaches(world.start("t", "--ask", "0"), "https://files.x.example/")
        again = world.question("files.x.example")
        assert again["seen_before"] and again["id"] != question["id"]

    def test_once_serves_one_try_of_a_question_that_timed_out(self, world: World, net: Network) -> None:
        site = net.web("a.example")
        session = world.start("s", "--ask", "1")
        assert not reaches(session, "https://a.example/")
        question = world.question("a.example")
        assert question["state"] == "queued"
        assert events(world, "s", "connect", decision="deny", by="timeout")
        world.weir("allow", question["id"], "--for", "once")
        assert reaches(session, "https://a.example/")

        second = session.spawn("curl -fsS https://a.example/")
        world.weir("deny", world.question("a.example")["id"], "--for", "once")
        assert second.wait().status != 0 and len(site.requests) == 1
        assert world.weir("rules", "--json").json() == []

    def test_answers_and_revocations_survive_a_resume(self, world: World, net: Network) -> None:
        for name in ("a.example", "b.example", "c.example"):
            net.web(name)
        session = world.start("s", "--ask", "0", "--allow", "b.example", "--allow", "c.example")
        assert not reaches(session, "https://a.example/")
        world.weir("allow", world.question("a.example")["id"])
        world.weir("revoke", "b.example")
        session.stop()
        world.weir("resume", "s", "-d")
        assert [reaches(session, f"http://{name}.example/") for name in "abc"] == [True, False, True]

    def test_project_and_always_write_one_line_and_reach_other_sessions(
        self, world: World, net: Network
    ) -> None:
        for name in ("a.example", "b.example", "c.example"):
            net.web(name)
        before = "; ours\n[hosts]\nc.example = allow  ; not trusted\n\n[files]\nhide = *.pem\n"
        file = world.write(".weir.ini", before)
        first, second = world.start("first"), world.start("second")
        waiting = [each.spawn("curl -fsS https://a.example/") for each in (first, second)]
        wait_until(lambda: len(world.pending()) == 2)
        assert len({each["id"] for each in world.pending()}) == 2
        world.weir("allow", world.pending()[0]["id"], "--for", "project")
        assert [each.wait().status for each in waiting] == [0, 0]
        assert file.read_text() == before.replace("trusted\n", "trusted\na.example = allow\n")
        assert "ask" in world.weir("explain", "c.example").out.splitlines()[0]

        assert "--session" in world.weir("allow", "b.example", status=1).err
        world.weir("allow", "b.example", "--for", "always")
        assert (world.home / ".config/weir/config.ini").read_text() == "[hosts]\nb.example = allow\n"
        assert reaches(second, "https://b.example/")

        world.weir("revoke", "a.example")
        assert file.read_text() == before
        assert [rule["rule"] for rule in world.weir("rules", "--json").json()] == ["b.example"]

    def test_a_rule_is_for_the_named_session_and_a_projects_deny_for_all(
        self, world: World, net: Network
    ) -> None:
        net.web("a.example")
        sessions = [world.start(name, "--ask", "0") for name in ("first", "second")]
        for change, reached in [
            ("allow a.example --session first", [True, False]),
            ("allow a.example --session second", [True, True]),
            ("revoke a.example --session first", [False, True]),
            ("deny a.example --for project", [False, False]),
        ]:
            world.weir(*change.split())
            assert [reaches(session, "http://a.example/") for session in sessions] == reached, change
        assert (world.project / ".weir.ini").read_text() == "[hosts]\na.example = deny\n"

    def test_an_answer_can_be_taken_back(self, world: World, net: Network) -> None:
        net.greeter("a.example", 25)
        teammates = "[hosts]\na.example:25 = allow\n"
        world.start("other")
        session = world.start("s", "--ask", "0")
        session.sh(python("rest(dial('a.example', 25))"), status=None)
        for scope, before in (("session", ""), ("project", "[hosts]\n"), ("project", teammates)):
            file = world.write(".weir.ini", before)
            answered = world.question("a.example")["id"]
            world.weir("allow", answered, "--for", scope)
            client = connect(session, "a.example")
            world.weir("revoke", answered)
            client.wait_for("closed")
            assert file.read_text() == before and world.question("a.example")["id"] != answered
        assert "no running session remembers" in world.weir("revoke", answered, status=1).err

    def test_a_presets_name_is_only_a_host_and_weir_says_so(self, world: World) -> None:
        assert "presets = npm" in world.inside("true", "--allow", "npm").err
        world.start("s")
        assert "presets = pypi" in world.weir("allow", "pypi").err
        assert "none of the preset's is denied" in world.weir("deny", "go").err
        assert "removed pypi" in world.weir("revoke", "pypi").err

    def test_an_answer_can_take_the_wildcard_or_the_preset(self, world: World, net: Network) -> None:
        for name in ("pypi.org", "files.pythonhosted.org", "a.x.example", "b.x.example"):
            net.web(name)
        session = world.start("s", "--ask", "0")
        session.sh(
            "for h in pypi.org files.pythonhosted.org a.x.example b.x.example; do ! curl -s https://$h; done"
        )
        assert world.question("pypi.org")["preset"] == "pypi"
        world.weir("allow", world.question("pypi.org")["id"], "--preset", "--for", "project")
        world.weir("allow", world.question("a.x.example")["id"], "--wildcard")
        assert world.pending() == []
        assert (world.project / ".weir.ini").read_text() == "[network]\npresets = pypi\n"
        assert reaches(session, "https://files.pythonhosted.org/") and reaches(
            session, "https://b.x.example/"
        )

        assert "preset pypi" in world.weir("revoke", "pypi.org", status=1).err
        world.weir("revoke", "pypi")
        assert not reaches(session, "https://files.pythonhosted.org/")

    def test_once_lets_one_request_through_and_session_only_that_request(
        self, world: World, net: Network
    ) -> None:
        site = net.web("a.example")
        world.config("[hosts]\na.example = GET /**\n")
        session = world.start("s")
        posts = [session.spawn("curl -fsS -d x http://a.example/v1/pay") for _ in range(2)]
        wait_until(lambda: [each["count"] for each in world.pending()] == [2])
        first = world.question("a.example")
        assert (first["method"], first["path"], first["size"]) == ("POST", "/v1/pay", 1)
        world.weir("allow", first["id"], "--for", "once")
        wait_until(lambda: sum(each.running for each in posts) == 1)
        second = world.question("a.example")
        assert second["id"] != first["id"] and len(site.requests) == 1

        world.weir("allow", second["id"])
        assert [each.wait().status for each in posts] == [0, 0]
        other = session.spawn("curl -fsS -d x http://a.example/v1/other")
        world.weir("deny", world.question("a.example")["id"])
        assert other.wait().status != 0
        assert not reaches(session, "-d y http://a.example/v1/other") and world.pending() == []
        assert reaches(session, "-d y http://a.example/v1/pay") and reaches(session, "http://a.example/")

    def test_a_flood_of_hosts_fills_the_inbox_and_no_more(self, world: World) -> None:
        session = world.start("s", "--ask", "0", "--allow", "api.github.com")
        session.sh("curl -so /dev/null http://githuh.com/ -o /dev/null 'http://h[1-300].example/'")
        wait_until(lambda: "inbox is full" in world.weir("pending").err)
        assert len(world.pending()) == 256
        assert world.question("githuh.com")["lookalike"] == "api.github.com"
        world.weir("pending", "--dismiss")
        assert world.weir("pending").err == ""
        world.weir("deny", "*.example")
        assert "h1.example" not in [each["host"] for each in world.pending()]


class TestChanges:
    def test_an_edit_applies_at_once_and_a_broken_one_does_not(self, world: World, net: Network) -> None:
        net.greeter("a.example", 25)
        net.web("b.example")
        world.config("[hosts]\na.example:25 = allow\nb.example = allow\n")
        session = world.start("s", "--ask", "0")
        client = connect(session, "a.example")

        world.config("[hosts]\na.example:25 = alow\n")
        wait_until(lambda: "config.ini:2: unknown value 'alow'" in world.weir("pending").err)
        assert reaches(session, "https://b.example/") and client.running

        world.config("[hosts]\na.example:25 = allow\nb.example = allow\n")
        wait_until(lambda: "last good policy" not in world.weir("pending").err)

        world.config("[hosts]\nb.example = allow\n")
        client.wait_for("closed")
        assert events(world, "s", "policy")[-1]["rules"] == ["allow b.example"]

        world.write(".weir.ini", "[hosts]\nb.example = deny\n")
        wait_until(lambda: not reaches(session, "https://b.example/"))

    def test_a_policy_is_logged_only_when_it_differs(self, world: World) -> None:
        world.start("s")
        for _ in range(2):
            world.weir("deny", "a.example", "--for", "always")
        assert [entry["rules"] for entry in events(world, "s", "policy")] == [[], ["deny a.example"]]

    def test_a_first_file_is_noticed_and_the_sessions_copy_is_not(self, world: World, net: Network) -> None:
        net.web("a.example")
        session = world.start("s")
        session.sh("printf '[hosts]\\na.example = allow\\n' >.weir.ini")
        curl = session.spawn("curl -fsS https://a.example/")
        question = world.question("a.example")
        session.sh("weir --version")
        for answer in (question["id"], "a.example --for always", "a.example --for project"):
            session.sh(f"weir allow {answer}", status=None)
        assert world.pending()[0]["id"] == question["id"] and world.weir("rules", "--json").json() == []
        world.weir("trust", "--yes", status=1)
        world.config("[hosts]\na.example = allow\n")
        assert curl.wait().status == 0

    def test_a_linked_file_is_followed_through_an_editors_rename(self, world: World, net: Network) -> None:
        net.web("a.example")
        dotfile = world.write(world.home / "dotfiles/weir.ini", "")
        link = world.config("")
        link.unlink()
        link.symlink_to(dotfile)
        session = world.start("s", "--ask", "0")
        for verdict in ("allow", "deny", "allow"):
            world.write(dotfile.with_suffix(".swp"), f"[hosts]\na.example = {verdict}\n").rename(dotfile)
            wait_until(lambda: events(world, "s", "policy")[-1]["rules"] == [f"{verdict} a.example"])
            assert reaches(session, "https://a.example/") == (verdict == "allow")
        dotfile.write_text("")
        wait_until(lambda: not reaches(session, "https://a.example/"))

    def test_explain_names_the_deciding_line(self, world: World) -> None:
        admin = world.etc("weir/policy.ini", "[hosts]\n\npaste.x.example = deny\n")
        user = world.config("[hosts]\n*.x.example = allow\n")
        world.start("s", "--deny", "www.x.example")
        assert world.weir("explain", "https://Paste.x.example/").out == (
            "paste.x.example:443: deny\n"
            f"  by deny paste.x.example ({admin}:3)\n"
            f"  which beats allow *.x.example ({user}:2)\n"
        )
        assert "www.x.example:443 in s: deny\n  by deny" in world.weir("explain", "www.x.example").out
        assert world.weir("explain", "a.x.example:22").out.startswith("a.x.example:22: ask\n")
        assert "administrator" in world.weir("allow", "paste.x.example", status=1).err
        assert "administrator" in world.weir("revoke", "paste.x.example", status=1).err
        assert "public suffix" in world.weir("allow", "*.com", status=1).err
        rows = [
            (rule["rule"], rule["origin"], rule["session"]) for rule in world.weir("rules", "--json").json()
        ]
        assert rows == [
            ("*.x.example", "user", None),
            ("paste.x.example", "admin", None),
            ("www.x.example", "session", "s"),
        ]

    def test_open_keeps_denies_and_closes_by_itself(self, world: World, net: Network) -> None:
        net.greeter("a.example", 25)
        net.web("b.example")
        net.web("denied.example")
        net.web("private.example", address="10.99.0.5")
        session = world.start("s", "--ask", "0", "--deny", "denied.example")
        world.weir("open", "s", "--for", "1h", status=2)
        world.weir("open", "s", "--for", "1h", "--why", "survey")
        client = connect(session, "a.example")
        assert [reaches(session, f"https://{n}.example/") for n in ("b", "denied", "private")] == [
            True,
            False,
            False,
        ]
        assert events(world, "s", "connect", host="b.example", decision="allow", by="open")

        world.weir("open", "s", "--for", "1s", "--why", "nearly done")
        client.wait_for("closed")
        assert not reaches(session, "https://b.example/")
        assert [entry["why"] for entry in events(world, "s", "open")] == ["survey", "nearly done"]
        assert len(events(world, "s", "open_end")) == 1

        world.weir("open", "s", "--for", "1h", "--why", "again")
        world.etc("weir/policy.ini", "[network]\nopen = no\n")
        wait_until(lambda: not reaches(session, "https://b.example/"))
        assert "open = no" in world.weir("open", "s", "--for", "1h", "--why", "please", status=1).err


class TestMode:
    def test_trusted_mode_asks_nothing_until_it_is_switched_back(self, world: World, net: Network) -> None:
        net.web("a.example")
        assert "--yes" in world.weir("mode", "trusted", status=1).err
        assert world.weir("mode").out == "sandboxed\n"
        world.weir("mode", "trusted", "--yes", "--for", "1h", "--why", "a migration")
        assert world.weir("mode").out.startswith("trusted for another ")
        world.inside("curl -fsS https://a.example/", "--ask", "0")
        world.weir("mode", "sandboxed")
        world.inside("! curl -fsS https://a.example/", "--ask", "0")

        (log,) = world.state.glob("projects/*/audit.jsonl")
        entries = [json.loads(line) for line in log.read_text().splitlines()]
        switches = [(each["mode"], each.get("why")) for each in entries if each["event"] == "mode"]
        assert switches == [("trusted", "a migration"), ("sandboxed", None)]

    def test_a_time_limit_ends_it(self, world: World) -> None:
        started = time.monotonic()
        world.weir("mode", "trusted", "--yes", "--for", "1s")
        wait_until(lambda: world.weir("mode").out == "sandboxed\n")
        assert time.monotonic() - started >= 1

    def test_switching_back_offers_to_stop_or_move_what_still_runs(self, world: World) -> None:
        confirm = world.terminal("weir", "mode", "trusted")
        confirm.wait_for("[y/N]")
        confirm.type("y\n")
        confirm.wait_for("new sessions are trusted")
        moved = world.start("moved")
        world.start("stopped")
        assert "moved still runs in trusted mode" in world.weir("mode", "sandboxed").err

        offer = world.terminal("weir", "mode", "sandboxed")
        offer.wait_for("moved still runs trusted")
        offer.type("r\n")
        offer.wait_for("stopped still runs trusted")
        offer.type("s\n")
        offer.wait_for("stopped stopped")
        assert [(row["name"], row["mode"]) for row in world.sessions() if row["state"] == "running"] == [
            ("moved", "sandboxed")
        ]
        moved.sh("touch only-inside")
        assert not (world.project / "only-inside").exists()

    def test_a_file_can_forbid_it(self, world: World) -> None:
        world.weir("mode", "trusted", "--yes")
        file = world.write(".weir.ini", "[session]\nmode = sandboxed\n")
        assert world.weir("mode").out == "sandboxed\n"
        assert f"{file}:2" in world.inside("true", "--mode", "trusted", status=125).err
        world.weir("trust")
        file.unlink()
        assert "weir trust" in world.weir("mode", "trusted", "--yes", status=1).err
        assert "mode = sandboxed" in world.weir("trust", "--yes").out
        world.weir("mode", "trusted", "--yes")

        world.etc("weir/policy.ini", "[session]\nmode = sandboxed\n")
        assert "administrator" in world.weir("mode", "trusted", "--yes", status=1).err
        assert world.start("s").info()["mode"] == "sandboxed"
