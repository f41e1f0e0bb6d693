"""What an ordinary session has, so that tools work as they do outside."""

import os
import stat
from pathlib import Path

import pytest
from harness.network import Network
from harness.world import World
from images import busybox_image


def test_the_system_looks_ordinary(world: World) -> None:
    script = "ls /sys/class/net; cat /sys/class/net/lo/mtu; echo $EDITOR; ! ls /sys/class/dmi /sys/block"
    assert world.inside(script, env={"EDITOR": "vim"}).out.split() == ["lo", "65536", "vim"]


def test_a_server_can_take_a_port_that_was_just_dialled(world: World, net: Network) -> None:
    net.web("docs.example")
    script = """
        curl -sS -H 'Connection: close' http://docs.example https://docs.example
        python3 -c 'import socket; [socket.create_server(("", port)) for port in (80, 443)]'
    """
    world.inside(script, "--allow", "docs.example")


def test_zsh_starts_without_its_wizard(world: World) -> None:
    terminal = world.terminal("weir", "run", env={"SHELL": "/usr/bin/zsh"})
    terminal.wait_for("weir%")
    assert "newuser" not in terminal.screen()


def test_settings_are_seeded_without_their_secrets(world: World) -> None:
    npmrc = "@a:registry=https://me:hunter2@npm.example/a/\r\n//npm.example/:_authToken=hunter2\r\n"
    world.write(world.home / ".npmrc", "\ufeff" + npmrc + "@b:registry = https://npm.example/t/hunter2/\r\n")
    world.write(world.home / ".config/mise/config.toml", '[env]\nKEY = "hunter2"\n[tools]\nnode = "22"\n')
    world.write(world.home / ".tool-versions", "ruby 3.3.0\n")
    script = """
        npm config get @a:registry; npm config get @b:registry; cat ~/.config/mise/config.toml
        echo go 1.22 >>~/.tool-versions; cat ~/.tool-versions; ! grep -r hunter2 ~
        """
    result = world.inside(script, "-n", "job")
    assert result.out.splitlines() == [
        "https://npm.example/a/",
        "https://npm.example/",
        "[tools]",
        'node = "22"',
        "",
        "ruby 3.3.0",
        "go 1.22",
    ]
    assert (world.home / ".tool-versions").read_text() == "ruby 3.3.0\n"
    assert "tripwire" not in [entry["event"] for entry in world.log("job")]


def test_an_image_with_zstd_layers_runs(world: World) -> None:
    packed = f"oci:{world.home}/zstd:t"
    world.run(
        "skopeo", "copy", "--dest-compress", "--dest-compress-format", "zstd", busybox_image(world), packed
    )
    assert world.inside("echo runs", "--image", packed).out == "runs\n"


def test_a_device_is_let_in_only_when_named(world: World) -> None:
    names = ["fuse", "kmsg", "hwrng", "kvm", "net/tun", "loop-control"]
    found = [
        path for name in names if (path := Path("/dev", name)).exists() and stat.S_ISCHR(path.stat().st_mode)
    ]
    if not found:
        pytest.skip("this machine has no spare character device")
    script = f"stat -c %t:%T {found[0]}; test -d /sys/bus; ! touch /sys/x"
    world.inside(script, status=1)
    number = found[0].stat().st_rdev
    assert world.inside(script, "--device", found[0]).out == f"{os.major(number):x}:{os.minor(number):x}\n"
    world.write(".weir.ini", f"[session]\ndevices = {found[0]}\n")
    assert "only your own config.ini" in world.inside(script, status=1).err


MAKEFILE = "build/%.o: %.c\n\tmkdir -p build; echo compiling $<; cc -c $< -o $@\nall: build/a.o build/b.o\n"


def test_with_warm_caches_only_what_differs_is_compiled(world: World) -> None:
    world.write("Makefile", MAKEFILE.encode())
    world.write(".gitignore", "build/\n")
    world.sh(
        "echo 'int a;' >a.c; echo 'int b;' >b.c; git add .; git commit -qm more; echo 'int c;' >>b.c; make -s"
    )
    world.write(world.home / ".cache/ccache/entry", "mine\n")
    world.config("[files]\ncaches = build/, ~/.cache/ccache, ~/.cache/absent\n")
    result = world.inside(
        "make -s; cat ~/.cache/ccache/entry; echo spoilt | tee build/a.o >~/.cache/ccache/entry"
    )
    assert (
        result.out == "mine\n"
        and world.inside("cat ~/.cache/ccache/entry; ! grep spoilt build/a.o").out == "mine\n"
    )
    assert world.inside("echo 'int d;' >>a.c; make -s").out == "compiling a.c\n"
    assert world.inside("make -s", "--base", "HEAD").out == "compiling a.c\ncompiling b.c\n"


def test_cargo_compiles_nothing_with_the_cache_that_init_proposes(world: World) -> None:
    world.write("Cargo.toml", '[package]\nname = "shop"\nversion = "0.1.0"\n')
    world.write("src/main.rs", "fn main() {}\n")
    world.write(".gitignore", "target/\n")
    world.run("cargo", "build", "--offline")
    assert "Compiling" in world.inside("cargo build --offline").err
    world.weir("init", "--yes")
    assert "Compiling" not in world.inside("cargo build --offline").err


def test_init_finds_deep_manifests_and_git_sources(world: World) -> None:
    for path in (
        "apps/api/src/Api.csproj",
        "apps/site/php/composer.json",
        "apps/chat/mix.exs",
        "android/app/build.gradle",
    ):
        world.write(path, "")
    world.write("apps/web/package-lock.json", '{"resolved": "git+ssh://git@forge.example/a/b.git#1"}')
    world.write("Cargo.lock", 'source = "git+https://me:hunter2@code.example:8443/a?rev=1"\n')
    world.weir("init", "--yes")
    text = (world.project / ".weir.ini").read_text()
    presets = ", ".join(f"{name}:read" for name in "composer crates gradle hex maven npm nuget".split())
    assert f"presets = {presets}\n" in text and "hunter2" not in text
    assert "forge.example = read" in text and "code.example:8443 = read" in text
