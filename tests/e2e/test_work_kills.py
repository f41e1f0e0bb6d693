"""A kill at each step of a land, a sync and a checkpoint loses nothing on either side."""

from checkouts import (
    assert_sound,
    checkpoints,
    commit,
    everything,
    files_in,
    killed_at_each_step,
    numbered,
    subjects,
    worktree,
)
from harness.world import World


def diverge(world: World) -> None:
    commit(world, {"f": numbered(), "gone": "g\n", "turns": "t\n"})
    script = "sed -i 's/line 28/agent/' f; git rm -q gone; git commit -qam Agent"
    script += "; rm turns; mkdir turns; echo n >turns/n"
    world.inside(script, "-n", "s")
    commit(world, {"user": "u\n"}, "User")
    world.sh("echo s >staged; git add staged")
    world.write("f", numbered(l2="user"))


def test_a_killed_land_is_whole_or_undo_makes_it_so(world: World) -> None:
    diverge(world)
    before, theirs = everything(world), files_in(worktree(world, "s"))
    half_done = 0
    for step in killed_at_each_step(world, "land", "s"):
        half_done += everything(world) != before
        if half_done == 3:
            world.git("gc", "-q", "--prune=now")
        world.weir("undo", status=None)
        assert everything(world) == before, step
    assert half_done > 3
    assert files_in(worktree(world, "s")) == theirs
    assert (world.project / "f").read_text() == numbered(l2="user", l28="agent")
    assert subjects(world)[:2] == ["Agent", "User"] and (world.project / "turns/n").exists()
    assert_sound(world)


def test_an_edit_after_a_killed_land_is_kept(world: World) -> None:
    diverge(world)
    for _ in killed_at_each_step(world, "land", "s"):
        if "agent" in (world.project / "f").read_text():
            break
        world.weir("undo", status=None)
    assert "an interrupted land of 's' may have left the checkout half changed" in world.weir("ls").err
    world.write("f", numbered(l2="user", l15="since", l28="agent"))
    assert "f has been edited since" in world.weir("land", "s").err
    assert (world.project / "f").read_text() == numbered(l2="user", l15="since", l28="agent")
    assert subjects(world)[0] == "Agent" and world.weir("ls").err == ""


def test_a_killed_sync_is_whole_or_taken_back(world: World) -> None:
    diverge(world)
    tree = worktree(world, "s")
    ours, before, n = everything(world), files_in(tree), checkpoints(world, "s")[-1]["n"]
    patch = world.weir("diff", "s").out
    for step in killed_at_each_step(world, "sync", "s"):
        now = world.weir("diff", "s").out
        if (tree / "user").exists():
            assert (tree / "staged").exists() and (tree / "f").read_text() == numbered(l2="user", l28="agent")
            world.weir("rewind", "s", n)
        else:
            assert (now, subjects(world, "weir/s")[1]) == (patch, "Add files"), step
        assert files_in(tree) == before, step
    assert everything(world) == ours
    assert subjects(world, "weir/s")[:2] == ["Agent", "User"]
    assert_sound(world)


def test_a_killed_checkpoint_is_taken_by_the_next_command(world: World) -> None:
    world.inside("echo 0 >f", "-n", "s")
    file = worktree(world, "s") / "f"
    file.write_text("1\n")
    for step in killed_at_each_step(world, "diff", "s"):
        assert f"+{step}\n" in world.weir("diff", "s").out
        assert world.git("show", f"{checkpoints(world, 's')[-1]['commit']}:f") == str(step)
        file.write_text(f"{step + 1}\n")
    assert_sound(world)


def test_a_killed_move_into_the_sandbox_keeps_the_trusted_checkpoints(world: World) -> None:
    world.write("mine", "uncommitted\n")
    world.weir("mode", "trusted", "--yes")
    world.inside("rm mine", "-n", "s")
    before = checkpoints(world, "s")
    world.weir("mode", "sandboxed")
    cleared_away = 0
    for step in killed_at_each_step(world, "resume", "s", "--", "sh", "-c", "echo $WEIR_MODE >mode"):
        (tree,) = [folder / "tree" for folder in world.state.glob("projects/*/sessions/*/work")]
        half_made = tree.exists()
        world.git("gc", "-q", "--prune=now")
        assert checkpoints(world, "s")[: len(before)] == before, step
        assert world.git("show", f"{before[0]['commit']}:mine") == "uncommitted"
        world.weir("diff", "s")
        cleared_away += (
            half_made and not tree.exists() and "weir" not in world.sh("git branch; git worktree list").out
        )
    assert cleared_away > 3
    assert checkpoints(world, "s")[: len(before)] == before
    assert (worktree(world, "s") / "mode").read_text() == "sandboxed\n"
    assert_sound(world)
