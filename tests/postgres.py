"""A real PostgreSQL from conda-forge."""

import os
import shutil
import signal
import subprocess
import uuid

import psycopg

from modstream_worker.stack.downloads import conda_install
from modstream_worker.stack.service import HOST, Service


class Postgres(Service):
    ready_line = "database system is ready to accept connections"

    def __init__(self):
        super().__init__("PostgreSQL")
        # Not in the cache folder: it refuses to run as root, and no other user can read root's.
        conda_install(["postgresql >=16"], self.folder / "programs")
        self._programs = self.folder / "programs" / "bin"
        self._as_user = []
        if os.getuid() == 0:
            shutil.chown(self.folder, "nobody")
            self._as_user = ["setpriv", "--reuid=nobody", "--regid=65534", "--clear-groups"]
        self._data = self.folder / "data"
        options = ["--no-sync", "--username=postgres", "--encoding=UTF8", "--locale=C"]
        initdb = [*self._as_user, self._programs / "initdb", *options, self._data]
        done = subprocess.run(initdb, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def _program(self):
        return [*self._as_user, self._programs / "postgres"], {}

    def _arguments(self):
        return ["-D", self._data, "-h", HOST, "-p", str(self.port), "-k", ""]

    def kill(self):
        """Its children leave the process group, so only the server itself can end them all."""
        if self.alive():
            self.send_signal(signal.SIGQUIT)  # the next start recovers as from a crash
            self.wait()
        super().kill()

    def new_database(self):
        server, name = f"postgresql://postgres@{self.address}", f"review_{uuid.uuid4().hex}"
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"
