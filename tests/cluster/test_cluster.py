"""Sessions in the pods of a real cluster. Run these with `make test-cluster`, and one at a time."""

import contextlib
import json
import os
import socket
import threading
from typing import Any, Iterator

import pytest
import yaml
from harness import machine
from harness.processes import Argument, Result
from harness.wait import wait_until
from harness.world import World

CONTEXT, NAMESPACE, IMAGE = "test", "weir-test", "weir-test:local"
TEMPLATE = machine.SOURCE / "tests/cluster/pod.yaml"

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

    def wait_for_pod(self, name: str) -> None:
        """Waits until the pod runs."""
        __tracebackhide__ = True
        wait_until(
            lambda: self.kubectl("get", "pod", name, "-o", "json").json()["status"]["phase"] == "Running",
            lambda: f"this pod to run:\n{self.admin('describe', 'pod', name).out}",
        )

    def sh(self, pod: str, script: str, **options: Any) -> Result:
        """Runs `sh -e` in a pod, outside any session."""
        __tracebackhide__ = True
        return self.kubectl("exec", "-i", pod, "-c", "weir", "--", "sh", "-ec", script, **options)


@pytest.fixture
def cluster(world: World) -> Iterator[Cluster]:
    made = Cluster(world)
    yield made
    print(made.admin("get", "events").out)
    made.admin("delete", "pods", "--all", "--now")
    made.admin("delete", "pvc,events", "--all")


def merged(base: Any, template: Any) -> Any:
    """Objects merge by key, and null removes a key. The first container merges with weir's."""
    if not isinstance(base, dict) or not isinstance(template, dict):
        return template
    result = dict(base)
    for key, value in template.items():
        if value is None:
            result.pop(key, None)
        elif key == "containers":
            result[key] = [merged(base[key][0], value[0]), *value[1:]]
        else:
            result[key] = merged(base.get(key), value)
    return result


def claim(name: str) -> dict[str, Any]:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "20Gi"}}}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def own_pod(name: str) -> dict[str, Any]:
    """The pod that weir makes without a template."""
    container = {
        "name": "weir",
        "image": IMAGE,
        "command": ["sleep", "infinity"],
        "env": [{"name": "HOME", "value": "/home/weir"}],
        "volumeMounts": [{"name": "home", "mountPath": "/home/weir"}],
        "securityContext": {
            "procMount": "Unmasked",
            "seccompProfile": {"type": "Unconfined"},
            "appArmorProfile": {"type": "Unconfined"},
            "capabilities": {"drop": ["ALL"]},
        },
    }
    spec = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "hostUsers": False,
        # As a container's first process, sleep ignores SIGTERM.
        "terminationGracePeriodSeconds": 1,
        "securityContext": {"runAsUser": 1000, "runAsGroup": 1000, "fsGroup": 1000},
        "containers": [container],
        "volumes": [{"name": "home", "persistentVolumeClaim": {"claimName": name}}],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def test_weir_runs_in_a_pod_that_is_made_with_the_least_rights(cluster: Cluster) -> None:
    cluster.kubectl("create", "--dry-run=server", "-f", "-", input=json.dumps(own_pod("job")))
    for made in (claim("job"), merged(own_pod("job"), yaml.safe_load(TEMPLATE.read_text()))):
        cluster.kubectl("create", "-f", "-", input=json.dumps(made))
    cluster.wait_for_pod("job")

    script = """
        git init -q ~/shop && cd ~/shop
        git -c user.name=Tester -c user.email=tester@example.com commit -q --allow-empty -m Start
        id -u
        weir run -- cat
    """
    assert cluster.sh("job", script, input="through the session\n").out == "1000\nthrough the session\n"
    assert cluster.kubectl("auth", "can-i", "get", "secrets", status=1).out == "no\n"

    for kind in ("pod", "pvc"):
        assert cluster.kubectl("delete", kind, "job", "--ignore-not-found").err == ""
    assert cluster.objects() == []
