"""Package registries under their real names, with as much of each protocol as its client uses."""

import base64
import datetime
import hashlib
import io
import json
import tarfile
import zipfile
from typing import Any
from urllib.parse import unquote

from harness.network import Network
from harness.servers import Request

OLD = "2020-01-01T00:00:00.000Z"


def just_now() -> str:
    return datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.000Z")


def tar_of(files: dict[str, str]) -> bytes:
    made = io.BytesIO()
    with tarfile.open(fileobj=made, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return made.getvalue()


def zip_of(files: dict[str, str]) -> bytes:
    made = io.BytesIO()
    with zipfile.ZipFile(made, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return made.getvalue()


class Registry:
    """Serves `files` by path. Whatever is not a GET is answered with `{}`."""

    def __init__(self, net: Network, *hosts: str, login: str | None = None) -> None:
        self.host, self.login = hosts[0], login
        self.files: dict[str, Any] = {}
        self.sites = [net.web(host, self._serve) for host in hosts]

    def _serve(self, request: Request) -> None:
        content = self.files.get(unquote(request.path.partition("?")[0]))
        if self.login and request.headers["Authorization"] != self.login:
            request.reply_json({"error": "log in"}, 401)
        elif request.method != "GET":
            request.reply_json({})
        elif isinstance(content, dict):
            request.reply_json(content)
        else:
            kind = "text/html" if request.path.startswith("/simple") else "application/octet-stream"
            request.reply(content or "", 404 if content is None else 200, {"Content-Type": kind})

    def methods(self) -> set[str]:
        return {request.method for site in self.sites for request in site.requests}

    def add_npm(self, name: str, released: str | None = OLD, root: str = "") -> None:
        manifest = {"name": name, "version": "1.0.0"}
        path = f"{root}/{name}/-/{name.split('/')[-1]}-1.0.0.tgz"
        self.files[path] = tar_of({"package/package.json": json.dumps(manifest), "package/index.js": ""})
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(self.files[path]).digest()).decode()
        version = {**manifest, "dist": {"tarball": f"https://{self.host}{path}", "integrity": integrity}}
        self.files[f"{root}/{name}"] = {
            "name": name,
            "dist-tags": {"latest": "1.0.0"},
            "versions": {"1.0.0": version},
            "time": {"1.0.0": released} if released else {},
        }

    def add_wheel(self, name: str, released: str = OLD) -> None:
        path, folder = f"/packages/ab/cd/{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
        self.files[path] = zip_of(
            {
                f"{name}.py": "",
                f"{folder}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
                f"{folder}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                f"{folder}/RECORD": "",
            }
        )
        self.files[f"/simple/{name}/"] = f'<a href="https://files.pythonhosted.org{path}">{name}</a>'
        self.files[f"/pypi/{name}/1.0/json"] = {"urls": [{"upload_time_iso_8601": released}]}

    def add_crate(self, name: str, released: str = OLD) -> None:
        manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\n'
        crate = tar_of({f"{name}-1.0.0/Cargo.toml": manifest, f"{name}-1.0.0/src/lib.rs": ""})
        entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "pubtime": released}
        self.files["/config.json"] = {"dl": "https://static.crates.io/crates"}
        self.files[f"/crates/{name}/1.0.0/download"] = crate
        self.files[f"/{name[:2]}/{name[2:4]}/{name}"] = json.dumps(
            {**entry, "cksum": hashlib.sha256(crate).hexdigest()}
        )

    def add_module(self, name: str) -> None:
        self.files[f"/{name}/@v/v1.0.0.info"] = {"Version": "v1.0.0"}
        self.files[f"/{name}/@v/v1.0.0.mod"] = f"module {name}\n"
        self.files[f"/{name}/@v/v1.0.0.zip"] = zip_of({f"{name}@v1.0.0/go.mod": f"module {name}\n"})
