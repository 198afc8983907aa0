"""A PostgreSQL cluster of its own, in a temporary folder and on a free loopback port, also for the tests."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

PASSWORD = "hunter2-never-shown"


class Cluster:
    def __init__(self, folder):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        if not (initdb := shutil.which("initdb") or (debian and debian[-1])):
            raise RuntimeError("this needs PostgreSQL's server: run scripts/need-postgres.sh")
        self._programs, self._folder, self._numbers = Path(initdb).resolve().parent, folder, count()
        # The server refuses to run as root.
        self._user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        (folder / "password").write_text(PASSWORD)
        for path in (folder, folder / "password") if self._user else ():
            shutil.chown(path, self._user)
        self.data = folder / "data"
        self._run(
            "initdb", "-U", "affinet", "--auth=md5", "--pwfile=password", "--no-sync", "--no-locale", "-EUTF8"
        )
        with (self.data / "postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses = '127.0.0.1'\nport = {self.port}\nunix_socket_directories = ''\n"
            )

    def start(self):
        self._run("pg_ctl", "start", "--log=server.log")

    def stop(self):
        """Without a checkpoint, as in a crash."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    @contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def new_url(self):
        """Of an empty schema."""
        base, schema = f"postgresql://affinet:{PASSWORD}@127.0.0.1:{self.port}/postgres", next(self._numbers)
        with psycopg.connect(base) as db:
            db.execute(f"CREATE SCHEMA log{schema}")
        return f"{base}?options=-csearch_path%3Dlog{schema}"

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self.data, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def running():
    with TemporaryDirectory(prefix="affinet-postgres-") as folder:
        cluster = Cluster(Path(folder))
        cluster.start()
        try:
            yield cluster
        finally:
            cluster.stop()
