"""Sessions in the pods of a real cluster. Run these with `make test-cluster`, and one at a time."""

import contextlib
import os
import signal
import socket
import threading
from pathlib import Path
from typing import Any, Iterator

import pytest
from harness import machine
from harness.machines import end_near_processes
from harness.processes import Argument, Result
from harness.wait import wait_until
from harness.world import World

CONTEXT, NAMESPACE, IMAGE = "test", "weir-test", "weir-test:local"
TEMPLATE = machine.SOURCE / "tests/cluster/pod.yaml"

ON = ("--on", "pods")

_WORK = machine.SOURCE / "build/cluster"
_SHARED = _WORK / "shared"


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _relay_to_api_server(client: socket.socket) -> None:
    with socket.socket(socket.AF_UNIX) as server:
        # The socket's own path may be too long for an address.
        path = os.open(_SHARED / "api", os.O_PATH)
        try:
            server.connect(f"/proc/self/fd/{path}")
        finally:
            os.close(path)
        requests = threading.Thread(target=_copy, args=[client, server], daemon=True)
        requests.start()
        _copy(server, client)
        requests.join()


class Cluster:
    """Gives `world` kubectl, and a kubeconfig whose user has only the Role of packaging/kubernetes/rbac.yaml.

    The API server is kubernetes.example on the test's network. `link` is the server that leads to it.
    """

    def __init__(self, world: World) -> None:
        assert (_SHARED / "ready").exists(), "run these with `make test-cluster`"
        self._world = world
        self.link = world.net.tcp("kubernetes.example", 6443, _relay_to_api_server)
        world.env["PATH"] = f"{_WORK}/kubernetes/bin:{world.env['PATH']}"
        world.write(world.home / ".kube/config", (_SHARED / "test.kubeconfig").read_text(), 0o600)

    def kubectl(self, *arguments: Argument, **options: Any) -> Result:
        """Runs kubectl as weir does. The options are those of `world.run`."""
        __tracebackhide__ = True
        return self._world.run(
            "kubectl", "--context", CONTEXT, "--namespace", NAMESPACE, *arguments, **options
        )

    def admin(self, *arguments: Argument, **options: Any) -> Result:
        """Runs kubectl with every right, in the same namespace."""
        __tracebackhide__ = True
        login = ["--kubeconfig", _SHARED / "admin.kubeconfig", "--namespace", NAMESPACE]
        return self._world.run("kubectl", *login, *arguments, **options)

    def objects(self, kinds: str = "pods,pvc") -> list[dict[str, Any]]:
        return list(self.admin("get", kinds, "-o", "json").json()["items"])

    def sh(self, pod: str, script: str, **options: Any) -> Result:
        """Runs `sh -e` in a pod, outside any session."""
        __tracebackhide__ = True
        return self.kubectl("exec", "-i", pod, "-c", "weir", "--", "sh", "-ec", script, **options)


@pytest.fixture
def cluster(world: World) -> Iterator[Cluster]:
    made = Cluster(world)
    yield made
    print(made.admin("get", "events").out)
    end_near_processes("weir-supervisor", "weir-link")
    made.admin("delete", "pods", "--all", "--now")
    made.admin("delete", "pvc,events", "--all")


def configure(world: World, more: str = "", image: str = IMAGE, template: Path = TEMPLATE) -> None:
    world.config(
        f"[machine.pods]\nkubernetes = {CONTEXT}/{NAMESPACE}\nimage = {image}\ntemplate = {template}\n{more}"
    )


def wait_for_nothing(cluster: Cluster, kinds: str = "pods,pvc") -> None:
    wait_until(lambda: not cluster.objects(kinds), lambda: f"the end of {cluster.objects(kinds)}")


def test_the_main_job_runs_in_a_pod_and_again_after_that_is_deleted(world: World, cluster: Cluster) -> None:
    configure(
        world, "[limits]\nmemory = 1G\n[resolve]\ndocs.example = 127.0.0.1\n[hosts]\n127.0.0.1:8080 = allow\n"
    )
    assert "ready" in world.weir("machines").out
    world.write("draft", "uncommitted\n")
    session = world.start("job", *ON, timeout=180)
    claim, pod = sorted(cluster.objects(), key=lambda each: str(each["kind"]))
    name = pod["metadata"]["name"]
    assert claim["metadata"]["labels"] == pod["metadata"]["labels"]
    assert pod["metadata"]["labels"]["app.kubernetes.io/instance"] == session.info()["id"]
    assert pod["spec"]["containers"][0]["resources"]["requests"] == {"memory": "1073741824"}
    cluster.sh(name, "test ! -e /var/run/secrets; mkdir /tmp/site; echo hello >/tmp/site/index.html")
    cluster.sh(name, "busybox httpd -p 127.0.0.1:8080 -h /tmp/site")

    fetch = session.spawn(
        "curl -fsS http://docs.example:8080/ >notes; git add notes; git commit -qm Notes; cat draft"
    )
    world.weir("allow", world.question("docs.example")["id"])
    assert fetch.wait().out == "uncommitted\n"
    world.weir("land", "job")
    assert (world.project / "notes").read_text() == "hello\n"

    session.sh("echo more >more; echo kept >~/note")
    cluster.admin("delete", "pod", name, "--grace-period=1")
    wait_until(lambda: session.info()["state"] == "stopped", lambda: str(session.info()), timeout=180)
    assert "+more" in world.weir("diff", "job").out
    again = world.weir("resume", "job", "--", "sh", "-ec", "cat ~/note; echo again >>more", timeout=180)
    assert again.out == "kept\n"
    wait_for_nothing(cluster, "pods")
    world.weir("land", "job")
    assert (world.project / "more").read_text() == "more\nagain\n"
    assert "its machine's log" in world.weir("audit", "verify", "job", status=None).err
    world.weir("rm", "job")
    assert cluster.objects() == []


def test_a_session_with_no_work_leaves_nothing(world: World, cluster: Cluster) -> None:
    configure(world)
    assert (
        world.inside("cat; id -u", *ON, input="through the pod\n", timeout=180).out
        == "through the pod\n1000\n"
    )
    wait_for_nothing(cluster)
    assert cluster.kubectl("auth", "can-i", "get", "secrets", status=1).out == "no\n"


def test_a_pending_pod_and_a_failed_pull_are_explained(world: World, cluster: Cluster) -> None:
    configure(world, "[limits]\nmemory = 4000G\n")
    run = world.spawn("weir", "run", *ON, "--", "true")
    wait_until(lambda: "Insufficient memory" in str(world.sessions()), lambda: str(world.sessions()))
    run.signal(signal.SIGINT)
    assert run.wait().status != 0
    wait_for_nothing(cluster)

    configure(world, image="registry.example/missing")
    assert "its image cannot be pulled" in world.inside("true", *ON, status=125, timeout=180).err
    wait_for_nothing(cluster)


def test_the_cluster_accepts_the_pod_that_has_no_privilege(world: World, cluster: Cluster) -> None:
    """This cluster cannot run it: see pod.yaml."""
    world.config(f"[machine.pods]\nkubernetes = {CONTEXT}/{NAMESPACE}\nimage = {IMAGE}\n")
    world.weir("machines")
    run = world.spawn("weir", "run", *ON, "--", "true")
    (pod,) = wait_until(lambda: cluster.objects("pods"))
    spec = pod["spec"]
    assert spec["hostUsers"] is False and spec["automountServiceAccountToken"] is False
    assert "privileged" not in spec["containers"][0]["securityContext"]
    run.signal(signal.SIGINT)
    wait_for_nothing(cluster)

    world.config(f"[machine.pods]\nkubernetes = {CONTEXT}/default\nimage = {IMAGE}\n")
    assert "may not create pods" in world.weir("machines", status=1).err
