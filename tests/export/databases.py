"""Real PostgreSQL and Redis servers on 127.0.0.1, from Debian's packages."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from tests.cluster.servers import HOST, free_port, is_listening, wait_until

PASSWORD = "s3cret/p@ss"


@contextmanager
def postgres_server():
    """Yields a URL with the password."""
    programs, port = max(Path("/usr/lib/postgresql").glob("*/bin")), free_port()
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "--no-sync", "-U", "shop", "--pwfile", "password", "-A", "scram-sha-256", "-E", "utf8")
        call("pg_ctl", "start", "-l", "log", "-o", f"-h {HOST} -p {port} -k {folder}")
        try:
            yield f"postgresql://shop:{quote(PASSWORD, safe='')}@{HOST}:{port}/postgres"
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


@contextmanager
def redis_server():
    port = free_port()
    command = ["redis-server", "--bind", HOST, "--port", str(port), "--requirepass", PASSWORD, "--save", ""]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server,
    ):
        try:
            wait_until(lambda: is_listening(port), "Redis")
            yield f"redis://:{quote(PASSWORD, safe='')}@{HOST}:{port}/0"
        finally:
            server.kill()
