"""Ignore rules, hide lists and git's settings change at random, and what is inside is what git lists."""

import os
import random

import pytest
from checkouts import changed_paths, files_in, worktree
from harness.world import World

SEEDS = range(int(os.environ.get("WEIR_TEST_SEEDS", "2")))
STEPS = 12
FOLDERS = ["", "", "src/", "src/deep/", "Build/", "a b/", "lib/", "lib/docs/"]
NAMES = ["main.c", "x.key", "X.KEY", "notes", "é.log", "#draft", "[1].log"]
PATTERNS = [
    "*.key",
    "!x.key",
    "*.log",
    "/notes",
    "deep/",
    "build",
    "src/**/*.c",
    "\\#*",
    "a b",
    "docs/",
    "*",
    "!*/",
]
HIDDEN = ["*.key", "notes", "src/deep", "docs/"]
RULE_FILES = [
    ".gitignore",
    "src/.gitignore",
    "lib/.gitignore",
    ".git/info/exclude",
    "../.config/git/ignore",
    "../first.ignore",
    "../second.ignore",
]


class Game:
    """lib/ is a repository of its own, so that git must be asked there too."""

    def __init__(self, world: World, seed: int) -> None:
        self.world, self.random, self.hidden = world, random.Random(seed), list[str]()
        world.new_project(world.project / "lib")
        world.sh("git submodule -q add ./lib lib; git commit -qm Lib")
        world.sh("git config --global include.path ~/included; git init -q ~/matcher")
        for _ in range(16):
            self.write_a_file()

    def write_a_file(self) -> None:
        path = self.random.choice(FOLDERS) + self.random.choice(NAMES)
        self.world.write(path, f"{self.random.random()}\n")

    def track_a_file(self) -> None:
        path = self.random.choice(
            [path for path in sorted(files_in(self.world.project)) if path[:4] != "lib/"]
        )
        self.world.git("--literal-pathspecs", "add", "-f", path)

    def change_rules(self) -> None:
        rules = self.random.sample(PATTERNS, self.random.randint(0, 3))
        self.world.write(self.random.choice(RULE_FILES), "".join(f"{rule}\n" for rule in rules))

    def change_hiding(self) -> None:
        self.hidden = self.random.sample(HIDDEN, self.random.randint(0, 2))
        self.world.config(f"[files]\nhide = {', '.join(self.hidden)}\n")

    def change_a_setting(self) -> None:
        key, value = self.random.choice(
            [("core.excludesFile", f"~/{name}.ignore") for name in ("first", "second", "missing")]
            + [("core.ignoreCase", "true"), ("core.ignoreCase", "false")]
        )
        place = self.random.choice(["repository", "submodule", "global", "include", "other file", "variable"])
        world = self.world
        if place == "variable":
            world.env.update(GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0=key, GIT_CONFIG_VALUE_0=value)
        elif place == "other file":
            world.git("config", "-f", world.home / "system", key, value)
            world.env["GIT_CONFIG_SYSTEM"] = str(world.home / "system")
        else:
            scope = {"global": ["--global"], "include": ["-f", str(world.home / "included")]}.get(place, [])
            world.git("-C", "lib" if place == "submodule" else ".", "config", *scope, key, value)

    def expected(self) -> dict[str, tuple[str, bytes]]:
        listing = "git ls-files -z --cached --others --exclude-standard"
        listed = self.world.sh(listing).out.split("\0")
        listed += [
            f"lib/{path}" for path in self.world.sh(listing, cwd=self.world.project / "lib").out.split("\0")
        ]
        self.world.write(self.world.home / "matcher/.gitignore", "\n".join(self.hidden))
        hidden = self.world.sh(
            "env -i git check-ignore -z --stdin || true",
            cwd=self.world.home / "matcher",
            input="".join(f"{path}\0" for path in listed if path),
        ).out.split("\0")
        files = files_in(self.world.project)
        return {path: files[path] for path in files if path in listed and path not in hidden}


@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_inside_is_what_git_lists(world: World, seed: int) -> None:
    game = Game(world, seed)
    changes = [game.write_a_file, game.track_a_file, game.change_hiding]
    changes += [game.change_rules, game.change_a_setting] * 2
    old = world.start("old")
    for step in range(STEPS):
        for change in game.random.choices(changes, k=3):
            change()
        if game.random.random() < 0.5:
            session = world.start(f"new-{step}")
        else:
            session = old
            world.weir("sync", "old")
        assert files_in(worktree(world, session.name)) == game.expected(), step
        assert changed_paths(world, session.name) == [], step
        if session is not old:
            world.weir("rm", session.name, "--force")
