"""The scene of the README's picture: three scripted agents, in real sessions."""

import re

from harness.network import Network
from harness.world import World

AGENT = r"""#!/bin/sh
report() { printf '\033]7501;state=%s:kind=permission:msg=%s\007' "$1" "$(printf %s "$2" | base64 -w0)"; }
report working
. "agents/$1"
sleep 600
"""
TASKS = {
    "fix-login": "Fix the login test",
    "docs": "Write a guide to sessions",
    "spike": "Try a cache for prices",
    "migrate": "Move the orders table",
}
FIX_LOGIN = r"""
say() { printf "\n \033[1m●\033[0m %s\n" "$1"; }
printf '\n \033[2m> the login test fails when a session has expired; fix it\033[0m\n'
say 'The expiry check compares seconds with milliseconds.'
sed -i 's/expires < now/expires * 1000 < now/' login.js
git --no-pager diff --color -U1 | tail -n 4 | sed 's/^/   /'
say 'Adding a test, and installing the test runner…'
seq 24 > login.test.js
curl -s https://registry.example/vitest > /dev/null
./install.sh
"""


def test_scene(world: World, net: Network) -> None:
    net.web("registry.example", lambda request: request.reply(body=b"x" * 300_000))
    world.write(
        "login.js",
        """\
        export function isExpired({ expires }, now) {
          return expires < now;
        }
        """,
    )
    world.write("install.sh", "#!/bin/sh\ncurl -sO https://files.example.com/vitest.tgz\n", 0o755)
    world.write("agents/agent", AGENT, 0o755)
    world.write("agents/fix-login", FIX_LOGIN)
    world.write(
        "agents/docs",
        "seq 118 > guide.md\nfor n in $(seq 99); do for m in $(seq $((n * n % 5))); do\n"
        "curl -s https://registry.example/ | wc -c; done; sleep 0.7; done\n",
    )
    world.write("agents/spike", "seq 61 > cache.js; report done 'Twice as fast'\n")
    world.write("agents/migrate", "seq 12 > orders.sql; report blocked 'Run make migrate'\n")
    world.sh("git add . && git commit -qm 'Add the login'")
    for name, task in TASKS.items():
        world.weir(
            "new", "-n", name, "--allow", "registry.example", "--command", f"agents/agent {name}", task
        )

    terminal = world.terminal("weir", size=(112, 27), env={"COLORTERM": "truecolor"})
    terminal.wait_for("wants files.example.com", "+118", "done", "on disk", "Changes 2")
    terminal.wait_for(re.compile("held 0:4"))
    print(f"\nSCREEN BEGINS\n{terminal.tmux('capture-pane', '-p', '-e', '-N')}SCREEN ENDS")
