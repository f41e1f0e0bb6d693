"""Through the gateway. curl's own clock is read, so that no sandbox's start is counted."""

import json
import statistics
from functools import partial
from typing import Callable, Sequence

from harness.world import World
from measure import interleave, milliseconds, ratio, report
from peer import srt
from registries import Registry
from web_server import BIG_BYTES, HOST, serve

WEIR = ["weir", "run", "--allow", HOST, "--"]
CURL = ["curl", "-sSf", "-o", "/dev/null"]


def gigabytes_a_second(world: World, url: str, sandbox: Sequence[str], *options: str) -> float:
    size, seconds = world.run(
        *sandbox, *CURL, *options, "-w", "%{size_download},%{time_total}", url
    ).out.split(",")
    assert int(size) == BIG_BYTES
    return BIG_BYTES / float(seconds) / 1e9


def first_byte_ms(world: World, sandbox: Sequence[str]) -> float:
    options = ["-H", "Connection:close", "-w", "%{num_connects}:%{time_starttransfer},"]
    answers = world.run(*sandbox, *CURL, *options, f"http://{HOST}/small?[1-200]").out.strip(",").split(",")
    assert len(answers) == 200 and all(answer.startswith("1:") for answer in answers)
    return statistics.median(float(answer[2:]) for answer in answers) * 1000


def in_each_sandbox(
    world: World, measure: Callable[[Sequence[str]], float]
) -> dict[str, Callable[[], float]]:
    sandboxes = {"weir": WEIR, "srt": [*srt(world, HOST), "--"], "direct": []}
    return {name: partial(measure, prefix) for name, prefix in sandboxes.items()}


def test_one_download(world: World) -> None:
    serve(world)
    for scheme in ("http", "https"):
        measure = partial(gigabytes_a_second, world, f"{scheme}://{HOST}/big")
        samples = interleave(in_each_sandbox(world, measure), rounds=5)
        report(f"One download of 1 GB over {scheme.upper()}", "GB/s", samples)
        ratio(samples, "weir", "direct", least=0.6)
        ratio(samples, "weir", "srt", least=4)


def test_a_new_connection(world: World) -> None:
    serve(world)
    samples = interleave(in_each_sandbox(world, partial(first_byte_ms, world)), rounds=30)
    report("A new connection to its first byte, 200 in a row", "ms", samples)
    ratio(samples, "weir", "direct", most=3)
    ratio(samples, "weir", "srt", most=1 / 5)


def test_a_download_through_a_gate(world: World) -> None:
    serve(world)
    world.config(f"[gate.files]\nhosts = {HOST}\nenv = TOKEN\nsecret = env:TOKEN\nallow = GET /**\n")
    world.env["TOKEN"] = "a-made-up-token-for-the-benchmark"
    with_token = ["sh", "-c", 'exec "$@" -H "Authorization: Bearer $TOKEN"', "sh"]
    measure = partial(gigabytes_a_second, world, f"https://{HOST}/big")
    gated = ["weir", "run", "--gate", "files", "--", *with_token]
    for protocol in ("--http1.1", "--http2"):
        both = {"weir": partial(measure, gated, protocol), "direct": partial(measure, with_token, protocol)}
        samples = interleave(both, rounds=5)
        report(f"One download of 1 GB through a gate, searched for the secret, {protocol}", "GB/s", samples)
        ratio(samples, "weir", "direct", least=0.7)


def test_installing_300_packages(world: World) -> None:
    registry = Registry(world.net, "registry.npmjs.org")
    names = [f"package-{number}" for number in range(300)]
    for name in names:
        registry.add_npm(name)
    world.write("package.json", json.dumps({"dependencies": dict.fromkeys(names, "1.0.0")}))
    world.config("[network]\npresets = npm:read\n")
    world.env["NODE_EXTRA_CA_CERTS"] = str(world.net.authority.file)
    script = "d=$(mktemp -d); cp package.json $d; cd $d; npm install --cache $d/cache"
    script += "; test -d node_modules/package-299"
    install = ["sh", "-ec", script]
    both = {"weir": ["weir", "run", "--", *install], "direct": install}
    samples = interleave({name: partial(milliseconds, world, *argv) for name, argv in both.items()}, rounds=7)
    report("npm install of 300 packages under npm:read, with the session's start", "ms", samples)
    ratio(samples, "weir", "direct", most=1.15)
