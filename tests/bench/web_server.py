"""nginx, so that the server is as quick as one can be."""

from harness.world import World

HOST = "files.example"
BIG_BYTES = 1 << 30


def serve(world: World) -> None:
    """/big and /small at HOST, over HTTP and HTTPS."""
    address, certificate = world.net.host(HOST), world.net.authority.issue(HOST)
    root = world.write(world.home / "www/small", "x").parent
    with open(root / "big", "wb") as big:
        big.truncate(BIG_BYTES)
    folders = " ".join(
        f"{kind}_temp_path {root};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    settings = f"""
        daemon off; master_process off; pid {root}/pid; worker_rlimit_nofile 8192;
        events {{ worker_connections 4096; }}
        http {{
            access_log off; sendfile on; {folders}
            server {{
                listen {address}:80 backlog=4096; listen {address}:443 ssl http2; root {root};
                ssl_certificate {certificate}; ssl_certificate_key {certificate};
            }}
        }}
        """
    file = world.write(world.home / "nginx.conf", settings)
    world.daemon("/usr/sbin/nginx", "-e", "stderr", "-c", file, address=address, port=80)
