"""Starts with sudo, packages and a built image, and builds with warm caches."""

from functools import partial

from bench_start import fill_small_repository
from harness.network import Network
from harness.world import World
from images import REGISTRY, publish, start_registry
from measure import interleave, milliseconds, ratio, report
from system import REPOSITORY, make_package, needs_ids, serve_packages


@needs_ids
def test_later_starts(world: World, net: Network) -> None:
    fill_small_repository(world)
    start_registry(world, net)
    serve_packages(world, [make_package(world, "tool", {"usr/bin/tool": "#!/bin/sh\n"})])
    world.write("Dockerfile", f"FROM {publish(world, 'base:1')}\nCOPY src/0 /src\n")
    world.config(f"[hosts]\n{REGISTRY} = allow\n{REPOSITORY} = allow\n")
    world.write(
        world.home / "other/weir/config.ini", f"[session]\npackages = tool\n[hosts]\n{REPOSITORY} = allow\n"
    )
    run = partial(milliseconds, world, "env")
    samples = interleave(
        {
            "plain": partial(run, "weir", "run", "--", "true"),
            "packages": partial(run, f"XDG_CONFIG_HOME={world.home}/other", "weir", "run", "--", "true"),
            "built image": partial(run, "weir", "run", "--image", "dockerfile:Dockerfile", "--", "true"),
            "sudo": partial(run, "weir", "run", "--sudo", "--", "true"),
        },
        rounds=30,
    )
    report("`true` on a repository of 50 files, start to exit, after the first", "ms", samples)
    for name in ("packages", "built image", "sudo"):
        ratio(samples, name, "plain", most=1.5)


def test_a_build_with_warm_caches(world: World) -> None:
    world.write(
        "Makefile",
        b"all: $(patsubst %.c,build/%.o,$(wildcard *.c))\n"
        b"build/%.o: %.c\n\tmkdir -p build; cc -O2 -c $< -o $@\n",
    )
    world.write(".gitignore", "build/\n")
    for number in range(100):
        world.write(f"file{number}.c", f'#include <stdio.h>\nint f{number}(void) {{ return puts(""); }}\n')
    world.sh("git add . && git commit -qm Fill && make -s")
    world.write(world.home / "other/weir/config.ini", "[files]\ncaches = build/\n")
    run = partial(milliseconds, world, "env")
    samples = interleave(
        {
            "cold": partial(run, "weir", "run", "--", "make", "-s"),
            "warm": partial(run, f"XDG_CONFIG_HOME={world.home}/other", "weir", "run", "--", "make", "-q"),
        },
        rounds=5,
    )
    report("A session that builds 100 C files; `make -q` fails if any is out of date", "ms", samples)
    ratio(samples, "warm", "cold", most=0.1)
