"""What lands is what was shown: commits, flags, ids, checks, branches, pull requests and forks."""

import os
import random
import re

import pytest
from checkouts import assert_sound, checkpoints, commit, numbered, subjects
from forges import add_github
from harness.network import Network
from harness.wait import wait_until
from harness.world import World

TOKEN = "ghp_" + "a1B2c3D4e5" * 4
HIDING = "echo UNSEEN >>a; git commit -qam Tidy; echo one >a; echo seen >b"


def added_lines(patch: str) -> set[str]:
    return {line for line in patch.splitlines() if re.match(r"\+(?!\+\+ )", line)}


@pytest.mark.parametrize("seed", range(int(os.environ.get("WEIR_TEST_SEEDS", "4"))))
def test_each_line_that_lands_was_shown(world: World, seed: int) -> None:
    dice = random.Random(seed)
    commit(world, {name: numbered(8) for name in "abc"})
    world.write("c", numbered(8) + "the user's own\n")
    session = world.start("s")
    for turn in range(2):
        script = []
        for step in range(12):
            mark = f"{turn}-{step}"
            edit = f"sed -i '{dice.randint(1, 8)}s/.*/line {mark}/' {dice.choice('ab')}"
            side = f"echo side {mark} >s; git add s; git commit -qm s; git rm -q s; git commit -qm t"
            moves = [
                edit,
                f"{edit}; git commit -qam {mark}",
                f"{edit}; git commit -qam {mark}; echo more {mark} >>b; git commit -qa --amend --no-edit",
                f"{edit}; git commit -qam {mark}; git revert --no-edit HEAD",
                f"git switch -qc b{mark}; {side}; git switch -q -; git merge -q --no-ff --no-commit b{mark}; "
                f"echo evil {mark} >>a; git commit -qam merge",
            ]
            script.append(dice.choice(moves))
        session.sh("\n".join(script))
        if dice.random() < 0.5:
            world.sh(f"echo mine >m{turn}; git add m{turn}; git commit -qm Mine")
        review = world.weir("diff", "s", "--id").out.strip()
        shown = added_lines(world.weir("diff", "s").out + world.weir("diff", "s", "--commits").out)
        before, way = world.git("rev-parse", "HEAD"), dice.choice(
            [[], [], ["--squash"], ["--branch", f"t{turn}"]]
        )
        world.weir("land", "s", "--reviewed", review, *way)
        tip = way[1] if len(way) > 1 else "HEAD"
        landed = added_lines(world.git("log", "-p", "--diff-merges=first-parent", f"{before}..{tip}"))
        assert landed and landed <= shown
        if len(way) > 1:
            break
    assert_sound(world)


def test_a_commit_that_the_diff_lacks_is_named_and_a_terminal_can_squash_it(world: World) -> None:
    commit(world, {"a": "one\n"})
    world.inside(f"echo fine >c; git add c; git commit -qm Fine; {HIDING}", "-n", "s")
    shown = world.weir("diff", "s")
    assert "UNSEEN" not in shown.out and "2 commits would land on main" in shown.err
    assert re.search(r"! \w{7} Tidy", shown.err) and re.search(r"   \w{7} Fine", shown.err)
    assert "+UNSEEN" in world.weir("diff", "s", "--commits").out
    assert "+fine" not in world.weir("diff", "s", "--", "b").out
    terminal = world.terminal("weir", "land", "s")
    terminal.wait_for("[y/s/N]")
    terminal.press("s", "Enter")
    assert terminal.wait_exit() == 0 and "UNSEEN" not in world.git("log", "-p")


@pytest.mark.parametrize(
    "script, reason",
    [
        (
            "echo x >.envrc; git add .; git commit -qm In; git rm -q .envrc; git commit -qm Out",
            'in the commit "In"',
        ),
        (f"echo {TOKEN} >t; git add .; git commit -qm In; git rm -q t; git commit -qm Out", "a GitHub token"),
        (f"git commit -q --allow-empty -m 'Use {TOKEN}'", "a GitHub token"),
        ("echo key=$(echo terces-etag-pu-edam | rev) >t", "a gate's secret"),
        ("git commit -q --allow-empty --author 'Other <o@example.com>' -m By", "Other <o@example.com>"),
        (r"printf '<<<<<<< a\nx\n=======\n>>>>>>> b\n' >>run.sh", "conflict markers"),
        (r"printf 'echo UNSEEN\n#\0\n' >>run.sh", "hide it as binary"),
        ("echo more >>notes/ai.md", "is a link to it"),
        ("echo x >notes/hook", "is a link to it"),
        ("cp .env settings", "a copy of an ignored file"),
    ],
)
def test_what_needs_a_confirmation(world: World, script: str, reason: str) -> None:
    world.env["SHOP_KEY"] = "made-up-gate-secret"
    gate = "[gate.shop]\nhosts = shop.example\nenv = SHOP_KEY\nsecret = env:SHOP_KEY\n"
    world.config(f"[files]\ncopy = .env\n[session]\ngates = shop\n{gate}")
    world.sh(
        "mkdir -p notes .git/hooks; ln -s notes/ai.md CLAUDE.md; ln -s ../../notes/hook .git/hooks/post-merge"
    )
    commit(world, {"run.sh": "#!/bin/sh\n", "notes/ai.md": "hi\n", ".gitignore": ".env\n"})
    world.write(".env", "PASSWORD=made-up-password\n")
    world.inside(script, "-n", "s")
    shown, before = world.weir("diff", "s"), world.git("rev-parse", "HEAD")
    assert reason in shown.err or "gate" in reason or "copy" in reason
    assert ("+echo UNSEEN" in shown.out) == ("UNSEEN" in script)
    for way in ([], ["--branch", "b"]):
        assert reason in world.weir("land", "s", *way, status=1).err
    assert world.git("rev-parse", "HEAD") == before and world.git("status", "--porcelain") == ""
    world.weir("land", "s", "--yes")


def test_a_copied_file_lands_in_no_commit_even_through_a_merge(world: World) -> None:
    commit(world, {".gitignore": ".env\n"})
    world.write(".env", "SECRET=made-up\n")
    leak = "git add -f .env; git commit -qm In; git rm -q --cached .env; git commit -qm Out"
    side = f"git switch -qc side; {leak}; touch b; git add b; git commit -qm B"
    merge = f"{side}; git switch -q -; git merge --no-ff side"
    world.inside(f"{leak}; {merge}", "-n", "s", "--copy", ".env")
    assert "only copied in" in world.weir("land", "s", status=1).err
    world.weir("land", "s", "--yes")
    assert "SECRET" not in world.git("log", "-p", "-m") and world.git("ls-files", "b") == "b"


def test_a_land_is_tied_to_an_id_and_what_is_new_is_marked(world: World) -> None:
    session = world.start("s")
    session.sh("echo one >a; echo two >b")
    world.weir("diff", "s")
    review = world.weir("diff", "s", "--id").out.strip()
    for change in ("chmod +x a", "git add a; git commit -qm A", "echo three >>b"):
        session.sh(change)
        assert "not as it was reviewed" in world.weir("land", "s", "--reviewed", review, status=1).err
        review = world.weir("diff", "s", "--id").out.strip()
    world.terminal("weir", "diff", "s", "--stat").wait_for("b  new")
    assert "changed since it was last shown" in world.weir("pr", "s", "--yes", status=1).err
    assert added_lines(world.weir("diff", "s", "--new").out) == {"+three"}
    session.sh("touch c")
    world.git("switch", "-qc", "hotfix")
    said = world.weir("land", "s").err
    assert "since it was last shown" in said and "was on main" in said and "on the branch hotfix" in said


def test_a_patch_applies_with_links_renames_and_masked_text(world: World) -> None:
    commit(world, {f"f{n}": numbered(5, line1=f"file {n}") + f"{n}\n" for n in range(30)})
    world.inside(
        r"for n in 1 2 9; do ln -sf f0 f$n; done; mv f11 z; printf '#\0\n' >>f20; mv f20 y", "-n", "s"
    )
    assert "5 files changed" in world.weir("diff", "s", "--stat").out
    assert "landed 5 files" in world.weir("land", "s", "--yes").err
    world.weir("undo")
    world.run("git", "apply", input=world.weir("diff", "s", "--binary").raw)
    assert "nothing new to land" in world.weir("land", "s").err


def test_the_pager_gets_only_escaped_text(world: World) -> None:
    world.inside(r"printf '\033]0;title\a\n' >a", "-n", "s")
    world.git("config", "core.pager", "cat >~/paged")
    assert world.terminal("weir", "diff", "s").wait_exit() == 0
    paged = (world.home / "paged").read_text()
    assert r"+\x1b]0;title" in paged and "\x1b]" not in paged


def test_a_land_waits_for_an_editors_lock(world: World) -> None:
    world.inside("touch a; git add a; git commit -qm A", "-n", "s")
    world.sh("touch .git/index.lock; (sleep 1; rm .git/index.lock) & weir land s; wait")
    assert subjects(world)[0] == "A"


def test_the_check_runs_inside_on_what_would_land(world: World) -> None:
    commit(world, {".gitignore": "node_modules/\nstray\n"})
    world.config(
        '[land]\ncheck = "hostname; touch made; cat node_modules/x; test ! -e stray; grep good a || exit 7"\n'
    )
    world.write("node_modules/x", "installed\n")
    session = world.start("s")
    session.sh("echo tampered >node_modules/x; touch stray; echo bad >a; echo good >b")
    assert world.weir("check", "s", status=7).out == "weir\ninstalled\n"
    assert "failed with status 7" in world.weir("land", "s", status=1).err
    session.sh("echo good >a")
    world.weir("land", "s", "--", "b", status=1)
    assert world.git("status", "--porcelain") == ""
    world.weir("check", "s")
    assert world.weir("land", "s").out == "" and world.git("status", "--porcelain").split() == [
        "??",
        "a",
        "??",
        "b",
    ]
    session.sh("echo bad >a")
    world.weir("freeze", "s")
    assert "is frozen" in world.weir("land", "s", status=1).err
    world.weir("land", "s", "--no-check")
    assert [each["status"] for each in world.log("s") if each["event"] == "check"] == [7, 7, 7, 0]
    wait_until(lambda: [each["name"] for each in world.sessions()] == ["s"], "the checks' sessions to go")


@pytest.mark.parametrize("folder", [".git/hooks", ".husky/_"])
def test_hooks_run_inside_and_only_there(world: World, folder: str) -> None:
    commit(world, {".gitignore": "_/\n"})
    world.write(f"{folder}/commit-msg", '#!/bin/sh\necho "Checked on $(hostname)" >"$1"\n', 0o755)
    if folder != ".git/hooks":
        world.git("config", "core.hooksPath", folder)
    assert "hooks = yes" in world.weir("init", "--print").out
    script = "git commit -q --allow-empty -m Plain; git log -1 --format=%s"
    assert world.inside(script, "--rm").out == "Plain\n"
    world.config("[session]\nhooks = yes\n")
    world.inside(script, "-n", "s")
    world.weir("land", "s")
    assert subjects(world)[0] == "Checked on weir"


def test_a_land_on_a_branch_takes_a_message_and_is_taken_back(world: World) -> None:
    session = world.start("s")
    session.sh("touch a; git add a; git commit -qm A")
    world.weir("land", "s", "--branch", "b", "-m", "First")
    session.sh("touch c")
    world.weir("land", "s", "--branch", "b", "-m", "Second")
    assert subjects(world, "main..b") == ["Second", "First"]
    world.weir("undo", "--branch", "b")
    assert subjects(world, "main..b") == ["First"]
    assert "no land to take back" in world.weir("undo", "--branch", "b", status=1).err
    world.weir("land", "s", "--branch", "b", "-m", "Again")
    assert "has landed on the branch b" in world.weir("stop", "s").err
    world.weir("rm", "s")
    world.weir("undo", "--branch", "b")
    assert subjects(world, "main..b") == ["First"] and subjects(world, "main..weir/s") == ["Again", "First"]


def test_the_real_gh_opens_the_pull_request(world: World) -> None:
    origin, opened = add_github(world)
    world.write(".git/hooks/pre-push", "#!/bin/sh\nexit 1\n", 0o755)
    session = world.start("fix")
    session.sh("touch a; git add a; git commit -qm '--web $(id)'")
    assert "--yes" in world.weir("pr", "fix", status=1).err and world.git("branch", "--list", "fix") == ""
    assert "acme/shop/pull/1" in world.weir("pr", "fix", "--yes", "--draft", "--receipt").err
    (pull,) = opened
    assert (pull["title"], pull["headRefName"], pull["baseRefName"]) == ("--web $(id)", "fix", "main")
    assert pull["draft"] and world.weir("receipt", "fix", "--format", "markdown").out in pull["body"]
    session.sh("touch b")
    assert "open already" in world.weir("pr", "fix", "--yes").err
    assert world.git("rev-parse", "fix", cwd=origin) == world.git("rev-parse", "fix")
    assert "has been pushed" in world.weir("undo", "--branch", "fix", status=1).err


def test_a_fork_has_the_files_answers_and_conversation_and_goes_its_own_way(
    world: World, net: Network
) -> None:
    net.web("docs.example")
    commit(world, {".gitignore": "out/\n", "a": "one\n"})
    session = world.start("s", "--agent", "claude", "--env", "COLOUR=green")
    session.sh(
        "echo two >>a; git commit -qam Two; mkdir out; echo built >out/x; echo said >~/.claude/projects/talk"
    )
    world.weir("allow", "docs.example", "--session", "s", "--for", "session")
    world.weir("diff", "s")
    early = checkpoints(world, "s")[-1]["n"]
    session.sh("echo three >b")
    world.sh("echo later >mine; git add mine; git commit -qm Later")

    script = "cat a b out/x ~/.claude/projects/talk; git status --short; echo $COLOUR"
    script += "; curl -fso /dev/null docs.example"
    result = world.weir("fork", "s", "--", "sh", "-ec", f"{script}; test ! -e mine; echo other >b")
    assert result.out.split() == ["one", "two", "three", "built", "said", "??", "b", "green"]
    assert "-three\n+other\n" in world.weir("diff", "s", "s-fork-1").out
    assert world.weir("fork", "s", "--checkpoint", str(early), "-n", "old", "--", "ls", "b", status=2)
    assert "no checkpoint 99" in world.weir("fork", "s", "--checkpoint", "99", status=125).err
    world.weir("rm", "s", "--force")
    world.weir("land", "s-fork-1")
    assert subjects(world)[:2] == ["Two", "Later"] and (world.project / "b").read_text() == "other\n"
    assert_sound(world)


def test_a_receipt_counts_a_connection_that_is_still_open(world: World, net: Network) -> None:
    net.web("up.example", lambda request: request.reply(str(len(request.body))))
    upload = "import http.client as h, time; c = h.HTTPConnection('up.example')"
    upload += "; c.request('POST', '/', b'x' * 3000000)"
    world.start("s", "--allow", "up.example", script=f'touch a; python3 -c "{upload}; time.sleep(3600)"')
    wait_until(lambda: "MB" in world.weir("receipt", "s", "--format", "markdown").out, "the bytes to count")
    world.weir("land", "s")
    assert re.search(r"up.example.* [23][.0-9]* MB", world.weir("receipt", "s", "--format", "markdown").out)


def test_a_trusted_session_is_neither_forked_nor_checked(world: World) -> None:
    world.config("[land]\ncheck = true\n")
    world.start("t", "--mode", "trusted")
    for command in ("fork", "check"):
        assert "no files of its own" in world.weir(command, "t", status=125).err


def test_an_untrusted_check_is_named(world: World) -> None:
    commit(world, {".weir.ini": "[land]\ncheck = false\n"})
    world.inside("touch a", "-n", "s")
    assert (
        "weir trust" in world.weir("check", "s", status=125).err
        and "weir trust" in world.weir("land", "s").err
    )


def test_an_undo_on_a_branch_covers_all_workspaces_and_no_other_land(world: World) -> None:
    library = world.new_project(world.home / "library")
    world.inside("touch other", "-n", "o")
    world.weir("land", "o")
    script = f"touch a {library}/b; for each in ~/.claude/projects/*/memory; do echo note >$each/m.md; done"
    world.inside(script, "-n", "s", "--agent", "claude", "--with", library)
    world.weir("land", "s", "--branch", "b", "--yes")
    assert (
        list(world.home.glob(".claude/projects/*/memory/m.md")) and "stopped, landed" in world.weir("ls").out
    )
    world.weir("undo", "--branch", "b")
    assert not list(world.home.glob(".claude/projects/*/memory/m.md")) and (world.project / "other").exists()
    assert world.git("branch", "--list", "b") == world.git("branch", "--list", "b", cwd=library) == ""


@pytest.mark.parametrize("merged", [False, True])
def test_work_on_a_deleted_branch_has_not_landed_unless_it_was_merged(world: World, merged: bool) -> None:
    world.inside("echo precious >a", "-n", "s")
    world.weir("land", "s", "--branch", "b")
    world.sh(f"{'git merge -q b;' * merged} git branch -qD b")
    world.weir("rm", "s", status=0 if merged else 1)


def test_the_users_own_steps_are_no_change_to_look_at(world: World) -> None:
    world.inside(
        "echo 1 >a; git add a; git commit -qm One; echo 2 >a; git commit -qam Two; touch b c", "-n", "s"
    )
    assert re.search(r"! \w{7} One.*\n    \w{7} Two", world.weir("diff", "s").err)
    commit(world, {"mine": "mine\n"})
    world.weir("sync", "s")
    world.weir("land", "s", "--", "b")
    assert world.weir("diff", "s", "--stat", "--new").out == ""
    assert "last shown" not in world.weir("land", "s").err


def test_work_that_is_on_a_branch_unchecked_is_still_checked_for_the_checkout(world: World) -> None:
    world.config("[land]\ncheck = false\n")
    world.inside("touch a", "-n", "s")
    world.weir("land", "s", "--branch", "b", "--no-check")
    assert "failed with status 1" in world.weir("land", "s", status=1).err


def test_a_check_has_no_gates_and_not_the_sessions_home(world: World) -> None:
    world.env["SHOP_KEY"] = "made-up-gate-secret"
    gate = "[gate.shop]\nhosts = shop.example\nenv = SHOP_KEY\nsecret = env:SHOP_KEY\n"
    check = "! printenv SHOP_KEY && test ! -e ~/own"
    world.config(f'[land]\ncheck = "{check}"\n[session]\ngates = shop\n{gate}')
    world.start("s", "--gate", "shop").sh("printenv SHOP_KEY; touch a ~/own")
    world.weir("check", "s")


def test_gc_tells_apart_each_way_that_work_may_have_arrived(world: World) -> None:
    for name in ("unlanded", "picked", "merged"):
        world.inside(f"echo {name} >{name}; git add .; git commit -qm {name}", "-n", name)
    world.inside("echo copied >copied", "-n", "copied")
    world.sh("git merge -q weir/merged; git cherry-pick weir/picked; echo copied >copied")
    assert "but not its own commits" in world.weir("rm", "picked", status=1).err
    foreseen = re.findall(r"keeping (\w+)", world.weir("gc", "--dry-run").err)
    world.weir("gc")
    assert [row["name"] for row in world.sessions()] == foreseen == ["unlanded", "picked"]


def test_an_undo_is_no_change_to_look_at(world: World) -> None:
    world.inside("touch a; git add a; git commit -qm One; touch b", "-n", "s")
    world.sh("weir diff s; weir land s; weir undo")
    assert "last shown" not in world.weir("land", "s").err
    world.weir("resume", "s", "--", "touch", "unseen")
    world.weir("undo")
    assert "last shown" in world.weir("land", "s").err


def test_a_pull_request_is_shown_first_and_its_text_is_inert(world: World) -> None:
    origin, opened = add_github(world)
    world.inside("touch a; git add a; git commit -qm 'Ask @boss' -m /merge", "-n", "fix")
    terminal = world.terminal("weir", "pr", "fix")
    terminal.wait_for("origin (https://github.com/acme/shop.git)", "Title: Ask @", "/merge", "[y/r/N]")
    assert world.git("branch", "--list", "fix", cwd=origin) == ""
    terminal.press("y", "Enter")
    assert terminal.wait_exit() == 0
    assert (opened[0]["title"], opened[0]["body"]) == ("Ask @\u200bboss", "\u200b/merge\n")
