"""What a sandboxed session can see and do, apart from the network."""

import os
import signal
import socket
from pathlib import Path
from typing import Iterator

import pytest

from harness import kernel, machine
from harness.processes import running_processes
from harness.wait import wait_until
from harness.world import World

SECRET = "m4rker-of-a-secret"

CONNECT = """
import socket, sys
for address in sys.argv[1:]:
    if address.isdigit():
        client, target = socket.socket(), ("127.0.0.1", int(address))
    else:
        client, target = socket.socket(socket.AF_UNIX), address.replace("@", chr(0))
    print("unreachable" if client.connect_ex(target) else "reached")
"""

SYSTEM_CALLS = """
import ctypes, errno, fcntl, os, socket, termios
def attempt(name, action):
    try:
        action()
        print(name, "works")
    except OSError as error:
        print(name, errno.errorcode[error.errno])
def call(name, *arguments):
    number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())
    if ctypes.CDLL(None, use_errno=True).syscall(number, *arguments) < 0:
        raise OSError(ctypes.get_errno(), name)
attempt("keyctl", lambda: call("keyctl", 9999, 0, 0, 0, 0))
attempt("io_uring", lambda: call("io_uring_setup", 0, None))
attempt("clone3", lambda: call("clone3", None, 0))
attempt("TIOCSTI", lambda: fcntl.ioctl(os.pipe()[0], termios.TIOCSTI, b"x"))
attempt("packet", lambda: socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
attempt("inet", lambda: socket.socket())
"""


def tool(world: World, path: Path, word: str) -> Path:
    return world.write(path, f"#!/bin/sh\necho {word}\n", 0o755)


def refusal(world: World, *options: str, **keywords: object) -> str:
    result = world.inside("echo ran", *options, status=125, **keywords)
    assert result.out == ""
    return result.err


def test_secrets_are_absent_from_files_variables_and_proc(world: World) -> None:
    other = world.new_project(world.home / "other")
    places = [
        world.home / name for name in (".ssh/id_ed25519", ".aws/credentials", ".cargo/credentials.toml")
    ]
    for path in (*places, other / "notes", Path("/tmp/notes"), machine.RUNTIME / "notes"):
        world.write(path, SECRET)
    tool(world, world.home / ".cargo/bin/cargo", "cargo")
    world.write(".git/info/exclude", ".env\n")
    world.write(".env", SECRET)
    world.git("remote", "add", "origin", f"https://me:{SECRET}@forge.example/shop.git")
    world.env["AWS_SECRET_ACCESS_KEY"] = SECRET
    search = f"""
        pattern='{SECRET[:-1]}[{SECRET[-1]}]'
        grep -rlsa -D skip "$pattern" /home /tmp /var/tmp /run/user /run/weir /proc/[0-9]*/environ || true
        env | grep "$pattern" || true
        git remote -v | grep "$pattern" || true
    """
    assert len(world.inside(search, "--mode", "trusted").out.splitlines()) >= 10
    assert world.inside(search).out == ""


def test_the_hosts_sockets_and_processes_are_out_of_reach(world: World) -> None:
    paths = [machine.RUNTIME / "bus", Path("/tmp/agent.sock"), world.home / "docker.sock"]
    paths += [Path("/tmp/.X11-unix/X0"), Path("/run/test/docker.sock")]
    paths[-2].parent.mkdir()
    listeners = [socket.create_server(("127.0.0.1", 0))]
    for address in ("\0weir-test", *map(str, paths)):
        listeners.append(socket.create_server(address, family=socket.AF_UNIX))  # type: ignore[arg-type]
    command = ["python3", "-c", CONNECT, listeners[0].getsockname()[1], "@weir-test", *paths]
    assert world.run(*command).out.split() == ["reached"] * 7
    assert world.weir("run", "--", *command).out.split() == ["unreachable"] * 7
    for listener in listeners:
        listener.close()

    world.spawn("sleep", "4242")
    listing = "cat /proc/[0-9]*/cmdline | tr '\\0' ' '"
    assert "4242" in world.sh(listing).out
    assert "4242" not in world.inside(listing).out


def test_weirs_own_folders_are_out_of_reach(world: World) -> None:
    config = world.config("[network]\nask = 5\n")
    places = [config, world.state, machine.RUNTIME / "weir"]
    script = "".join(f"ls -d {place} 2>/dev/null || true\n" for place in places)
    assert world.inside(script).out == ""
    assert len(world.sh(script).out.split()) == 3


def test_weirs_folders_are_covered_inside_a_system_folder(world: World) -> None:
    world.write("/tmp/system/tool", "tool\n")
    world.write(world.home / ".config/weir/host-tools.table", "system /tmp/system\n")
    result = world.inside("find /tmp/system -type f", env={"XDG_STATE_HOME": "/tmp/system/state"})
    assert result.out == "/tmp/system/tool\n"
    assert list(Path("/tmp/system/state/weir").glob("projects/*/sessions/*/session.json"))


def test_an_agent_has_no_privilege(world: World) -> None:
    result = world.inside(
        """
        id -un
        grep -E '^Cap(Prm|Eff)' /proc/self/status | cut -f2
        for path in /beside /usr/x /etc/x /etc/passwd /var/x; do
            ! touch $path 2>/dev/null || echo wrote $path
        done
        ! ip link set lo down 2>/dev/null || echo changed the network
        ! unshare -U true 2>/dev/null || echo nested
        ! cat /proc/1/environ 2>/dev/null || echo read init
        kill -KILL 1; kill -STOP 1
        sudo true || echo sudo $?
        """
    )
    assert result.out.split("\n") == ["tester", "0" * 16, "0" * 16, "sudo 1", ""]
    assert "has no sudo" in result.err and "~/.local" in result.err


def test_only_the_harmless_devices_work(world: World) -> None:
    script = """
        ls /dev | xargs
        head -c 3 /dev/urandom | wc -c
        python3 -c 'import os; print(os.ttyname(os.openpty()[1]))'
        awk '$4 !~ /nodev/ { print $2 }' /proc/mounts | sort | xargs
        awk '$4 !~ /nosuid/' /proc/mounts
    """
    assert world.inside(script).out.splitlines() == [
        "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero",
        "3",
        "/dev/pts/0",
        "/dev/full /dev/null /dev/pts /dev/random /dev/tty /dev/urandom /dev/zero",
    ]


def test_what_is_mounted_below_a_read_only_folder_is_read_only(world: World) -> None:
    world.write(world.home / "data/disk/file", "")
    world.config("[files]\nread = ~/data\n")
    prepare = """
        mount -t tmpfs none ~/data/disk; echo mounted >~/data/disk/file
        exec setpriv --ambient-caps -all --inh-caps -all "$@"
    """
    run = ["weir", "run", "--", "sh", "-c", "cd ~/data/disk; cat file; echo >file || exit 3"]
    result = world.run("unshare", "-Ucm", "--keep-caps", "sh", "-ec", prepare, "sh", *run, status=3)
    assert result.out == "mounted\n" and "Read-only file system" in result.err


def test_seccomp_takes_away_what_builds_never_need(world: World) -> None:
    def answers(*prefix: str) -> dict[str, str]:
        return dict(
            line.split() for line in world.run(*prefix, "python3", "-c", SYSTEM_CALLS).out.splitlines()
        )

    outside, inside = answers(), answers("weir", "run", "--")
    assert outside.pop("inet") == inside.pop("inet") == "works"
    assert inside == {
        "keyctl": "ENOSYS",
        "io_uring": "ENOSYS",
        "clone3": "ENOSYS",
        "TIOCSTI": "EPERM",
        "packet": "EAFNOSUPPORT",
    }
    assert all(outside[name] != inside[name] for name in ("clone3", "TIOCSTI", "packet"))


def test_the_user_may_allow_nested_namespaces(world: World) -> None:
    world.config("[session]\nnested_namespaces = yes\n")
    script = "unshare -Ur id -u; unshare -Ur ip link set lo down 2>/dev/null || echo refused"
    assert world.inside(script).out.split() == ["0", "refused"]


def test_only_listed_variables_come_in(world: World) -> None:
    world.config("[session]\nenv = CI, NODE_ENV=test, UNSET\n")
    given = {"CI": "a b\nc", "BROWSER": "w3m", "LC_TIME": "C", "TZ": "UTC", "LANG": None}
    listing = world.weir("run", "-n", "one", "--", "env", "-0", env=given).out
    inside = dict(item.split("=", 1) for item in listing.split("\0")[:-1])
    expected = {"CI": "a b\nc", "NODE_ENV": "test", "LC_TIME": "C", "TZ": "UTC", "LANG": "C.UTF-8"}
    expected |= {"HOME": str(world.home), "USER": "tester", "LOGNAME": "tester", "WEIR_SESSION": "one"}
    assert expected.items() <= inside.items()
    assert not {"BROWSER", "UNSET", "XDG_RUNTIME_DIR"} & inside.keys()


def test_ordinary_tools_find_what_they_expect(world: World) -> None:
    result = world.inside(
        """
        getent hosts "$(hostname)" >/dev/null
        ssh -G somewhere.example | grep '^user '
        readlink -f /var/run
        touch /run/x /dev/shm/x /var/tmp/x
        echo streams >/dev/stdout
        python3 -c 'import socket; socket.create_server(("127.0.0.1", 80)); print("low port")'
        """
    )
    assert result.out.splitlines() == ["user tester", "/run", "streams", "low port"]


def test_toolchains_work_in_a_login_shell_and_take_installs(world: World) -> None:
    pyenv, prefix = world.home / ".pyenv", world.home / "tools/node 20"
    tool(world, pyenv / "versions/3/bin/snake", "snake")
    world.write(pyenv / "shims/snake", f"#!/bin/sh\nexec {pyenv}/versions/3/bin/snake\n", 0o755)
    tool(world, prefix / "lib/cli", "packaged")
    world.write(prefix / "etc/npmrc", SECRET)
    (prefix / "bin").mkdir()
    (prefix / "bin/packaged").symlink_to("../lib/cli")
    (machine.RUNTIME / "fnm").symlink_to(prefix)
    tool(world, Path("/tmp/rustup/toolchains/rustc"), "moved")
    world.env["PATH"] = f"{pyenv}/shims:{machine.RUNTIME}/fnm/bin:{world.env['PATH']}"
    world.env["RUSTUP_HOME"] = "/tmp/rustup"

    script = f"""
        bash -lc 'snake; packaged; "$RUSTUP_HOME"/toolchains/rustc'
        test ! -e '{prefix}/etc/npmrc'
        echo installed >{pyenv}/versions/3/package
        rm {pyenv}/shims/snake
        touch work
    """
    assert world.inside(script, "--name", "one").out.split() == ["snake", "packaged", "moved"]
    assert (pyenv / "shims/snake").exists() and not (pyenv / "versions/3/package").exists()
    assert world.weir("resume", "one", "--", "cat", pyenv / "versions/3/package").out == "installed\n"
    assert world.inside(f"snake; ls {pyenv}/versions/3").out.split() == ["snake", "bin"]


def test_the_home_on_path_brings_nothing_in(world: World) -> None:
    world.write(world.home / "secret", SECRET)
    world.write(world.home / "lib/secret", SECRET)
    (world.home / "bin").symlink_to(".")
    (world.home / ".nvm").symlink_to(".local")
    world.env["PATH"] += f":{world.home}:{world.home}/bin:/tmp:."
    assert world.inside("find ~/ -name secret -o -name session.json").out == ""


def test_a_link_in_the_project_on_path_brings_nothing_in(world: World) -> None:
    other = tool(world, world.home / "other/bin/private", "private").parent
    (world.project / "bin").symlink_to(other)
    script = "private 2>/dev/null || echo absent"
    assert world.inside(script, env={"PATH": f"{world.env['PATH']}:{world.project}/bin"}).out == "absent\n"
    assert world.inside(script, env={"PATH": f"{world.env['PATH']}:{other}"}).out == "private\n"


def test_the_users_own_table_adds_tools(world: World) -> None:
    tool(world, world.home / "sdk/run", "sdk")
    table = world.write(world.home / ".config/weir/host-tools.table", "tool ~/sdk\n")
    assert world.inside("~/sdk/run").out == "sdk\n"
    table.write_text("# mine\ntools ~/sdk\n")
    assert f"{table}: line 2: 'tools' is not" in refusal(world)


def test_links_and_odd_paths_start_as_usual(world: World) -> None:
    real_home = Path("/tmp/real home")
    world.write(real_home / "dotfiles/gitconfig", (world.home / ".gitconfig").read_text())
    (real_home / ".gitconfig").symlink_to("dotfiles/gitconfig")
    tool(world, real_home / ".local/bin/mine", "mine")
    Path("/tmp/home").symlink_to(real_home)
    world.env |= {"HOME": "/tmp/home", "PATH": f"/tmp/home/.local/bin:{world.env['PATH']}"}
    resolver = world.write(machine.RUNTIME / "stub-resolv.conf", Path("/etc/resolv.conf").read_text())
    world.etc("resolv.conf").symlink_to(resolver)
    world.etc("hosts")
    project = world.new_project(Path("/tmp/a café, b:c"))

    script = (
        "pwd; cat README.md /etc/resolv.conf; mine; /tmp/home/.local/bin/mine; getent hosts localhost | wc -l"
    )
    lines = world.inside(script, cwd=project).out.splitlines()
    assert lines == [str(project), "# shop", "nameserver 198.18.0.1", "mine", "mine", "1"]


@pytest.fixture(params=["links", "overlay"])
def etc_kind(request: pytest.FixtureRequest) -> Iterator[str]:
    """The test machine has a mount in /etc, which rules an overlay out."""
    if request.param == "links":
        yield "links"
        return
    aside = Path("/run/ssh-aside")
    aside.mkdir(exist_ok=True)
    kernel.bind("/etc/ssh", aside)
    kernel.detach("/etc/ssh")
    yield "overlay"
    kernel.bind(aside, "/etc/ssh")
    kernel.detach(aside)


def test_generated_files_stay_when_the_host_replaces_its_own(world: World, etc_kind: str) -> None:
    world.etc("profile.d/host.sh", "echo from the host\n")
    session = world.start("one")
    world.etc("resolv.conf", Path("/etc/resolv.conf").read_text() + "search corp.example\n")
    result = session.sh("cat /etc/resolv.conf; sh -lc true; test -d /.etc && echo links || echo overlay")
    assert result.out.splitlines() == ["nameserver 198.18.0.1", "from the host", etc_kind]


def test_a_linked_folder_in_etc_keeps_its_files(world: World, etc_kind: str) -> None:
    world.etc("profiles/host.sh", "echo from the host\n")
    world.etc("profile.d").symlink_to("profiles")
    world.env["PATH"] += ":/marker"
    assert world.inside("sh -lc 'echo ${PATH##*:}'").out == "from the host\n/marker\n"


def test_a_link_left_on_the_way_to_a_mount_is_not_followed(world: World) -> None:
    tool(world, world.home / ".cargo/bin/cargo", "cargo")
    victim = world.home / "victim"
    victim.mkdir()
    world.inside(
        f"mv ~/.cargo ~/old; ln -s /oldroot{victim} ~/.cargo; touch work; chmod 0 ~", "--name", "one"
    )
    result = world.weir("resume", "one", "--", "sh", "-c", "~/.cargo/bin/cargo; readlink ~/.cargo.moved-*")
    assert result.out.split() == ["cargo", f"/oldroot{victim}"]
    assert list(victim.iterdir()) == []


@pytest.mark.parametrize("through", ["/tmp/named", "/tmp/system/named"])
def test_a_link_cannot_send_a_mount_onto_init(world: World, through: str) -> None:
    """The mount's path reaches the agent's home through weir's own link, or through one of the host's."""
    tool(world, world.home / "tools/shared", "shared")
    Path("/tmp/system").mkdir()
    for link in {"/tmp/named", through}:
        Path(link).symlink_to(world.home)
    world.env["HOME"] = "/tmp/named"
    world.config(f"[files]\nread = /tmp/system, {through}/tools/shared\n")
    world.inside("touch work; cd; mv tools old; mkdir tools; ln -s /.weir/init tools/shared", "-n", "one")
    result = world.weir("resume", "one", "--", "sh", "-c", "~/tools/shared; readlink ~/tools/shared.moved-*")
    assert result.out.split() == ["shared", "/.weir/init"]


def test_files_read_lets_in_more_read_only(world: World) -> None:
    world.write(world.home / ".config/nvim/init.lua", "vim\n")
    world.write(world.home / "one file", "file\n")
    world.config("[files]\nread = ~/.config/nvim/, ~/one file, ~/absent\n")
    with socket.create_server(str(world.home / ".config/nvim/rpc"), family=socket.AF_UNIX):  # type: ignore
        result = world.inside("cat ~/.config/nvim/init.lua ~/one*; touch ~/.config/nvim/new || echo refused")
    assert result.out.split() == ["vim", "file", "refused"]
    assert "nvim/rpc, a socket" in result.err and "absent: No such file" in result.err


@pytest.mark.parametrize(
    "path", ["~", "~/.config", "~/.local/state/weir/projects", "~/shop/.git", "~/link", "/proc"]
)
def test_files_read_refuses_what_must_stay_outside(world: World, path: str) -> None:
    (world.home / "link").symlink_to(world.project / ".git")
    world.config(f"[files]\nread = {path}\n")
    assert "must stay outside" in refusal(world)


def test_without_bubblewrap_nothing_starts(world: World) -> None:
    (world.home / "few").mkdir()
    (world.home / "few/git").symlink_to("/usr/bin/git")
    few = {"PATH": f"{machine.build_dir()}/bin:{world.home}/few"}
    assert "apt install bubblewrap" in refusal(world, env=few)
    report = world.weir("doctor", status=1, env=few).out
    assert "FAILED   container" in report and "apt install bubblewrap" in report


def test_bubblewraps_own_complaint_is_passed_on(world: World) -> None:
    world.write(world.home / "fake/bwrap", "#!/bin/sh\necho 'bwrap: no luck' >&2; exit 1\n", 0o755)
    assert "(bwrap: no luck)" in refusal(world, env={"PATH": f"{world.home}/fake:{world.env['PATH']}"})


def test_a_container_that_keeps_capabilities_runs_nothing(world: World) -> None:
    wrapper = '#!/bin/bash\nexec /usr/bin/bwrap "${@/--cap-drop/--cap-add}"\n'
    world.write(world.home / "fake/bwrap", wrapper, 0o755)
    assert "kept capabilities" in refusal(world, env={"PATH": f"{world.home}/fake:{world.env['PATH']}"})


def test_without_user_namespaces_nothing_starts(world: World) -> None:
    """The sysctl belongs to the namespace that the test makes here."""
    forbid = 'echo 0 >/proc/sys/user/max_user_namespaces; exec setpriv --ambient-caps -all "$@"'
    outer = ["unshare", "--user", "--map-current-user", "--keep-caps", "sh", "-ec", forbid, "sh", "weir"]
    result = world.run(*outer, "run", "--", "echo", "ran", status=125)
    assert result.out == "" and "sysctl -w user.max_user_namespaces" in result.err
    assert "sysctl -w user.max_user_namespaces" in world.run(*outer, "doctor", status=1).out


def test_ubuntus_apparmor_rule_is_named_as_the_cause(world: World) -> None:
    """In namespaces that the test makes, a limit refuses and a file stands in for Ubuntu's sysctl."""
    forbid = """
        echo 0 >/proc/sys/user/max_user_namespaces
        mount -t tmpfs none /proc/sys; mkdir /proc/sys/kernel
        echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
        exec setpriv --ambient-caps -all "$@"
    """
    run = ["weir", "run", "--", "echo", "ran"]
    result = world.run("unshare", "-Ucm", "--keep-caps", "sh", "-ec", forbid, "sh", *run, status=125)
    assert result.out == "" and "AppArmor restricts them; install weir's package" in result.err


def test_root_gets_no_capability_and_only_the_public_part_of_etc(world: World) -> None:
    world.etc("public.conf", "public\n")
    world.etc("private.conf", SECRET).chmod(0o600)
    script = "id -u; grep CapEff /proc/self/status | cut -f2; cat /etc/p*.conf; ls /.etc 2>/dev/null || true"
    result = world.run("unshare", "--user", "--map-root-user", "weir", "run", "--", "sh", "-c", script)
    assert result.out.split()[:2] == ["0", "0" * 16]
    assert "public" in result.out.split() and SECRET not in result.out and "private.conf" not in result.out


def test_root_can_use_the_hosts_devices_and_not_change_them(world: World) -> None:
    script = "echo >/dev/null && grep ' /dev/null ' /proc/mounts"
    result = world.run("unshare", "--user", "--map-root-user", "weir", "run", "--", "sh", "-c", script)
    assert result.out.split()[3].startswith("ro,")


def test_doctor_passes_and_leaves_nothing(world: World) -> None:
    report = world.weir("doctor").out
    assert "ok       container" in report and "ok       overlays" in report and "FAILED" not in report
    assert list(world.state.glob("doctor*")) == []


@pytest.mark.parametrize("mode", ["sandboxed", "trusted"])
@pytest.mark.parametrize("victim", ["weir-supervisor", "weir-sandbox", "init"])
def test_a_kill_leaves_no_process(world: World, mode: str, victim: str) -> None:
    world.expect_kills()
    script = "touch work; trap '' TERM HUP; (setsid sleep 4242 &); exec sleep 4243"
    session = world.start("one", "--mode", mode, script=script)
    wait_until(lambda: sum(each.name == "sleep" for each in running_processes()) == 2)
    process = min(each for each in running_processes() if each.name.endswith(victim))
    os.kill(process.pid, signal.SIGKILL)
    wait_until(lambda: not running_processes(), lambda: f"the end of {running_processes()}")
    assert session.info()["state"] == "stopped"
    assert world.weir("resume", "one", "--", "ls", "work").out == "work\n"
