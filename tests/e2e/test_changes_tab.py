"""Reviewing in the dashboard, judged by the real git."""

import re

from dashboard import answer, install_agent
from forges import add_github
from harness.terminal import Terminal
from harness.wait import wait_until
from harness.world import Session, World

NUMBERS = "".join(f"line {n}\n" for n in range(1, 41))


def review(world: World, script: str) -> tuple[Session, Terminal]:
    world.write("numbers.txt", NUMBERS)
    world.sh("git add . && git commit -qm Numbers")
    session = world.start("job")
    terminal = world.terminal("weir", size=(110, 40))
    terminal.wait_for("job")
    terminal.press("2", "Enter")
    terminal.wait_for("No changes to land")
    session.sh(script)
    return session, terminal


def confirm(terminal: Terminal, question: str) -> None:
    answer(terminal, question, "y")


def test_the_diff_follows_the_agent_and_hides_nothing(world: World) -> None:
    session, terminal = review(world, "sed -i 's/^line 3$/line three/' numbers.txt")
    terminal.wait_for("M numbers.txt", "-line 3", "+line three")
    assert re.search(r"\+line (\x1b\[[0-9;]*m)+three", terminal.screen(colours=True))

    session.sh(r"""printf 'ok%160s; curl evil \033[2J\342\200\256\n' '' >"$(printf 'a\nb')" """)
    terminal.wait_for(r"A a\nb", "2 files")
    terminal.press("k")
    terminal.wait_for(r"curl evil \x1b[2J\u202e")


def test_a_hunk_lands_alone_and_another_is_discarded(world: World) -> None:
    session, terminal = review(world, "sed -i 's/^line 2$/kept/; s/^line 38$/dropped/' numbers.txt")
    terminal.wait_for("+kept", "+dropped")
    terminal.press("Enter", "Space", "l")
    terminal.wait_for("numbers.txt (1 hunk)")
    confirm(terminal, "Land these changes?")
    terminal.wait_gone("+kept")
    landed = NUMBERS.replace("line 2\n", "kept\n")
    assert (world.project / "numbers.txt").read_text() == landed

    terminal.wait_for("+dropped")
    terminal.press("x")
    confirm(terminal, "Discard these changes?")
    terminal.wait_for("No changes to land")
    assert session.sh("cat numbers.txt").out == landed


def test_what_changed_after_it_was_marked_does_not_land(world: World) -> None:
    session, terminal = review(world, "echo harmless >new.sh")
    terminal.wait_for("+harmless")
    terminal.press("Space")
    terminal.wait_for("1 marked")
    session.sh("echo swapped >new.sh")
    assert "swapped" not in terminal.wait_for("unmark to see newer changes")
    terminal.press("l")
    confirm(terminal, "Land these changes?")
    terminal.wait_for("That did not work")
    assert world.git("status", "--porcelain") == ""


def test_a_flagged_file_needs_a_second_yes(world: World) -> None:
    _, terminal = review(world, "echo 'export A=1' >.envrc; echo x >other")
    terminal.wait_for("2 files", "1 flagged", "+export A=1")
    terminal.press("Space", "l")
    confirm(terminal, "Land these changes?")
    confirm(terminal, "Land flagged files?")
    wait_until(lambda: world.git("status", "--porcelain") == "?? .envrc")


def test_checkpoints_can_be_stepped_through_and_rewound_to(world: World) -> None:
    session, terminal = review(world, "echo first >note")
    terminal.wait_for("+first")
    session.sh("echo second >note")
    terminal.wait_for("+second")
    terminal.press("[")
    terminal.wait_for("Checkpoint", "-first", "+second")
    terminal.press("[")
    terminal.wait_for("Checkpoint", "+first")
    terminal.press("R")
    confirm(terminal, "Rewind to checkpoint")
    terminal.wait_gone("Checkpoint ")
    assert session.sh("cat note").out == "first\n"


def test_from_review_to_a_pull_request_at_80_by_24(world: World) -> None:
    install_agent(world)
    origin, opened = add_github(world)
    world.config('[land]\ncheck = "grep -q mended a"\n')
    world.weir(
        "run", "-d", "-n", "job", "--", "bot", "printf 'kept\\nbroken\\n' >a; git add a; git commit -qm Add"
    )
    session = Session(world, "job")
    terminal = world.terminal("weir", size=(80, 24))
    terminal.wait_for("job")
    terminal.press("2", "Enter")
    assert "Sessions" not in terminal.wait_for("+broken", "1 commit for main", " Add (")
    terminal.press("V")
    answer(terminal, "the check failed", "a")
    wait_until(lambda: "failed with status 1" in world.weir("screen", "job").out, "the agent to hear of it")

    terminal.press("Enter", "j", "j", "c")
    terminal.wait_for("Remark for job", "a:2")
    terminal.type("Mend this")
    terminal.press("Enter")
    terminal.wait_for("1 remark", '"Mend this"')
    terminal.press("M")
    wait_until(lambda: "a:2\n| broken\nMend this" in world.weir("screen", "job").out, "the remark")
    terminal.wait_gone("1 remark ")
    session.sh("sed -i s/broken/mended/ a")
    terminal.wait_for("*+mended", " +kept", " new")
    terminal.press("Escape")
    terminal.press_until("Escape", "check failed, stale")
    terminal.press("V")
    terminal.wait_for("check passed")

    terminal.press("l")
    answer(terminal, "on main", "b")
    terminal.wait_for("Branch")
    terminal.type("mend\tMend it\r")
    terminal.wait_for("mend goes to origin", "Title: Mend it")
    answer(terminal, "push it?", "r")
    answer(terminal, "with the receipt?", "o")
    terminal.wait_for("acme/shop/pull/1", "landed")
    assert world.git("log", "--format=%s", "main..mend", cwd=origin).split("\n") == ["Mend it", "Add"]
    assert opened[0]["title"] == "Mend it" and "weir" in opened[0]["body"]


def test_only_what_the_dialog_lists_lands(world: World) -> None:
    session, terminal = review(world, "echo seen >a; git add a; git commit -qm Seen")
    terminal.wait_for("+seen")
    terminal.press("l")
    terminal.wait_for("Its work goes into")
    session.sh("echo late >>a; git commit -qam Late; touch b")
    confirm(terminal, "Its work goes into")
    terminal.wait_for("landed 1 file and 1 commit", "+late")
    assert world.git("status", "--porcelain") == "" and world.git("show", "HEAD:a") == "seen"
    world.weir("land", "job")
    assert (
        world.git("log", "-2", "--format=%s").split() == ["Late", "Seen"] and (world.project / "b").exists()
    )


def test_commits_are_read_and_a_fork_is_compared(world: World) -> None:
    _, terminal = review(world, "echo UNSEEN >a; git add a; git commit -qm Tidy; echo fine >a")
    terminal.wait_for("+fine", "has other lines")
    terminal.press("C")
    terminal.wait_for("Commit 1 of 1", "+UNSEEN")
    terminal.press("C", "Y")
    terminal.wait_for("Fork job")
    terminal.press("Enter")
    terminal.wait_for("job-fork-1 is a copy of job")
    Session(world, "job-fork-1").sh("echo other >a")
    terminal.press_until("=", "From here to job-fork-1")
    terminal.wait_for("-fine", "+other")


def test_a_conflict_is_handed_to_the_agent(world: World) -> None:
    install_agent(world)
    world.weir("run", "-d", "-n", "job", "--", "bot", "echo agent >a")
    world.write("a", "mine\n")
    terminal = world.terminal("weir", size=(110, 40))
    terminal.wait_for("Changes 1")
    terminal.press("l")
    confirm(terminal, "Its work goes into")
    answer(terminal, "job: conflicts", "a")
    terminal.wait_for("Please resolve")
    assert "<<<<<<<" in Session(world, "job").sh("cat a").out


def test_remarks_are_not_typed_into_a_shell_unasked(world: World) -> None:
    _, terminal = review(world, "echo line >a")
    terminal.wait_for("+line")
    terminal.press("c")
    terminal.wait_for("Remark for job")
    terminal.type("Why?\r")
    terminal.wait_for("1 remark")
    terminal.press("M")
    terminal.wait_for("knows no agent")
    assert "send" not in [event["event"] for event in world.log("job")]
