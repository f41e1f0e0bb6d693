"""Servers for git in the test network."""

import base64
import email.parser
import hashlib
import subprocess
from pathlib import Path
from typing import Any

from harness import machine
from harness.servers import Request
from harness.world import World


def is_logged_in(request: Request, login: str | None) -> bool:
    if login and request.headers["Authorization"] != "Basic " + base64.b64encode(login.encode()).decode():
        request.reply(status=401, headers={"WWW-Authenticate": 'Basic realm="forge"'})
        return False
    return True


def serve_git(request: Request, root: Path, login: str | None = "me:made-up-token") -> None:
    if not is_logged_in(request, login):
        return
    path, _, query = request.path.partition("?")
    variables = {
        "GIT_PROJECT_ROOT": str(root),
        "GIT_HTTP_EXPORT_ALL": "1",
        "REMOTE_USER": "me",
        "REQUEST_METHOD": request.method,
        "PATH_INFO": path,
        "QUERY_STRING": query,
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        "HTTP_GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
    }
    output = subprocess.run(["git", "http-backend"], env=variables, input=request.body, capture_output=True)
    head, _, body = output.stdout.partition(b"\r\n\r\n")
    headers = dict(email.parser.BytesParser().parsebytes(head))
    request.reply(body, int(headers.pop("Status", "200").split()[0]), headers)


class LfsStore:
    """Like Gitea's and GitLab's, it tells its client to send back the header that it has got."""

    def __init__(self) -> None:
        self.objects: dict[str, bytes] = {}

    def serve(self, request: Request) -> None:
        base, _, rest = request.path.partition("/info/lfs/")
        if not is_logged_in(request, "me:made-up-token"):
            return
        if rest == "objects/batch":
            header = {"Authorization": request.headers["Authorization"]}
            objects = request.json()["objects"]
            for each in objects:
                href = f"https://{request.headers['Host']}{base}/info/lfs/objects/{each['oid']}"
                each["actions"] = {request.json()["operation"]: {"href": href, "header": header}}
            request.reply_json({"objects": objects})
        elif request.method == "PUT":
            self.objects[hashlib.sha256(request.body).hexdigest()] = request.body
            request.reply()
        elif request.method == "GET":
            request.reply(self.objects[rest.removeprefix("objects/")])
        else:
            request.reply_json({"ours": [], "theirs": []})


def start_sshd(world: World, host: str) -> None:
    """OpenSSH's server, on port 2222, which the user's key opens. ~/.ssh/config names it `work`."""
    keys, address = world.home / ".ssh", world.net.host(host)
    keys.mkdir()
    for name in ("host", "id"):
        world.run("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", keys / name)
    settings = f"HostKey {keys}/host\nAuthorizedKeysFile {keys}/id.pub\nStrictModes no\nPidFile none\n"
    config = world.write(keys / "sshd", f"{settings}ListenAddress {address}:2222\n")
    world.daemon("/usr/sbin/sshd", "-Def", config, address=address, port=2222)
    world.write(keys / "known_hosts", f"[{host}]:2222 " + (keys / "host.pub").read_text())
    world.write(keys / "config", f"Host work\nHostName {host}\nPort 2222\nUser {machine.USER}\n", 0o600)
    world.git("config", "--global", "core.sshCommand", f"ssh -i {keys}/id")


def add_github(world: World) -> tuple[Path, list[dict[str, Any]]]:
    """Gives the project an origin on github.com. Returns that, and the pull requests that its API gets."""
    root, opened = world.home / "forge", []
    world.git("clone", "-q", "--bare", ".", root / "acme/shop.git")
    world.net.web("github.com", lambda request: serve_git(request, root))
    world.write(world.home / ".git-credentials", "https://me:made-up-token@github.com\n", 0o600)
    world.write(
        world.home / ".config/gh/hosts.yml", "github.com:\n  user: me\n  oauth_token: made-up-token\n"
    )
    world.sh(
        """git config --global credential.helper store; git remote add origin https://github.com/acme/shop.git
                git fetch -q origin; git branch -qu origin/main"""
    )

    def serve_api(request: Request) -> None:
        asked = request.json()
        pull = {
            "id": "PR_1",
            "url": "https://github.com/acme/shop/pull/1",
            "state": "OPEN",
            "baseRefName": "main",
        }
        repository = {"id": "R_shop", "name": "shop", "owner": {"login": "acme"}, "viewerPermission": "WRITE"}
        repository["defaultBranchRef"] = {"name": "main"}
        if "createPullRequest" in asked["query"]:
            opened.append(asked["variables"]["input"])
            return request.reply_json({"data": {"createPullRequest": {"pullRequest": pull}}})
        if "pullRequests" in asked["query"]:
            repository = {
                "pullRequests": {"nodes": [pull | {"headRefName": each["headRefName"]} for each in opened]}
            }
        key = "repo_000" if "repo_000" in asked["query"] else "repository"
        request.reply_json({"data": {key: repository}})

    world.net.web("api.github.com", serve_api)
    return root / "acme/shop.git", opened
