"""What is shipped: the programs' hardening, shell completions and the manuals."""

import re

import pytest
from harness import machine
from harness.world import World

COMPLETIONS = machine.SOURCE / "packaging/completions"
SHELLS = {
    "bash": (["bash", "--norc"], f"source {COMPLETIONS}/weir.bash"),
    "zsh": (["zsh", "-f"], "fpath=(~/functions $fpath); autoload compinit; compinit -u -D"),
    "fish": (["fish", "--no-config"], f"source {COMPLETIONS}/weir.fish"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_choices_and_session_names(world: World, shell: str) -> None:
    world.start("fix-login")
    world.write(world.home / "functions/_weir", (COMPLETIONS / "weir.zsh").read_bytes())
    argv, load = SHELLS[shell]
    terminal = world.terminal(*argv)
    terminal.type(f"{load}; echo ready-$PWD\n")
    terminal.wait_for("ready-/")
    for typed, whole in [
        ("weir att", "weir attach"),
        ("weir stop f", "weir stop fix-login"),
        ("weir run --det", "weir run --detach"),
        ("weir run --mode t", "weir run --mode trusted"),
        ("weir login cl", "weir login claude"),
        ("weir run --gate anth", "weir run --gate anthropic"),
        ("weir allow --session f", "weir allow --session fix-login"),
    ]:
        terminal.type(f"{typed}\t")
        terminal.wait_for(whole)
        terminal.press("C-u")
        terminal.wait_gone(whole)


PAGES = [machine.SOURCE / "README.md", *machine.SOURCE.glob("docs/**/*.md")]


def test_the_manual_page_has_every_flag_and_no_warning(world: World) -> None:
    template = (machine.SOURCE / "packaging/weir.1.in").read_text()
    page = world.write(world.home / "weir.1", template.replace("@COMMANDS@\n", world.weir("manual").out))
    shown = world.run("man", "--warnings", "--no-hyphenation", "-l", page, env={"MANWIDTH": "200"})
    assert shown.err == ""
    for command in (line.split("\t")[0] for line in world.weir("complete").out.splitlines()):
        assert f"weir {command}" in shown.out
        for flag in world.weir("complete", "--", command, "--").out.splitlines():
            assert flag.split("\t")[0] in shown.out


def test_the_manual_uses_only_commands_and_flags_that_exist(world: World) -> None:
    def completions(*words: str) -> set[str]:
        return {line.split("\t")[0] for line in world.weir("complete", *words).out.splitlines()}

    flags = {command: completions("--", command, "--") for command in completions()}
    examples = []
    for page in PAGES:
        text = page.read_text()
        examples += re.findall(r"`weir (\w[^`]*)`", text)
        for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
            examples += re.findall(r"^weir (\w[^#\n]*)", block, re.MULTILINE)
    assert len(examples) > 50
    for example in examples:
        command, *words = example.partition(" -- ")[0].split()
        assert command in flags, example
        assert {word for word in words if word.startswith("--")} <= flags[command], example


def test_the_manuals_links_lead_somewhere() -> None:
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / name if name else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert not broken


def test_the_programs_are_hardened(world: World) -> None:
    build = machine.build_dir()
    for program in (build / "bin/weir", *build.glob("libexec/weir/*")):
        elf = world.run(
            "readelf", "--wide", "--file-header", "--segments", "--dynamic", "--dyn-syms", program
        ).out
        assert re.search(r"Type: +DYN", elf) and "GNU_RELRO" in elf and "BIND_NOW" in elf, program
        assert re.search(r"GNU_STACK .* RW ", elf), program
        if (
            "libc.so" in elf and "libasan" not in elf
        ):  # a static program imports nothing; ASan replaces fortify
            assert "__stack_chk_fail" in elf and re.search(r"__\w+printf_chk", elf), program


def test_the_static_programs_hold_no_library_but_libc(world: World) -> None:
    for name in ("weir-init", "weir-probe"):
        symbols = world.run("nm", machine.build_dir() / "libexec/weir" / name).out
        assert " T doc_parse" in symbols and not re.search(r" T (json|seccomp)_", symbols)


def test_a_library_that_is_too_old_is_named_before_anything_is_compiled(world: World) -> None:
    world.write(world.home / "pc/libgit2.pc", "Name: libgit2\nDescription: old\nVersion: 0.28.4\n")
    build = world.home / "build"
    result = world.run(
        "make",
        "-C",
        machine.SOURCE,
        f"BUILD={build}",
        env={"PKG_CONFIG_PATH": str(world.home / "pc")},
        status=2,
    )
    assert re.findall("weir needs .*", result.err) == [
        "weir needs libgit2 1.1 or newer, and this system has 0.28.4."
    ]
    assert not list(build.rglob("*.o"))


@pytest.mark.parametrize(
    "release, expected",
    [
        ("ID=fedora", "dnf install -y --setopt=install_weak_deps=False libgit2-devel bubblewrap"),
        ('ID=manjaro\nID_LIKE="arch"', "pacman --sync --needed --noconfirm libgit2 bubblewrap"),
        ("ID=nixos", ""),
    ],
)
def test_only_what_is_missing_is_installed(world: World, release: str, expected: str) -> None:
    """The package managers are mocks, for which all is installed but libgit2 and bubblewrap."""
    world.etc("os-release", release + "\n")
    mocks = {
        "sudo": 'echo "$@"',
        "rpm": 'case "$*" in *libgit2* | *bubblewrap) exit 1 ;; esac',
        "pacman": '[ "$1" != --deptest ] || ! printf "%s\\n" "$@" | grep -x -e libgit2 -e bubblewrap',
    }
    for name, script in mocks.items():
        world.write(world.home / "mocks" / name, f"#!/bin/sh\n{script}\n", mode=0o755)
    path = f"{world.home}/mocks:/usr/bin:/bin"
    said = world.run(machine.SOURCE / "scripts/packages", "build", "run", env={"PATH": path}).err
    assert said.splitlines()[-1] == expected if expected else "has no list for 'build'" in said


def test_the_demo_installs_no_optional_program() -> None:
    lists = re.findall(
        r"^(?:\w+:)?(?:build|run) .*", (machine.SOURCE / "packaging/packages").read_text(), re.M
    )
    assert "bubblewrap" in str(lists) and not re.search("qemu|docker|moby|ssh|kube|runsc|skopeo", str(lists))
