"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
from support.running import free_port

BIN = next(iter(sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))), None)
PASSWORD = "never-in-a-log"


class Postgres:
    def __init__(self):
        self.folder, self.port, self.databases = Path(tempfile.mkdtemp()), free_port(), 0
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        (secret := self.folder / "password").write_text(PASSWORD)
        self._run("initdb", "-N", "-Eutf8", "-Uedgeopt", "-Ascram-sha-256", f"--pwfile={secret}")
        self.start()

    def _run(self, program, *arguments):
        command = [BIN.with_name(program), "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd="/", check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -F"
        self._run("pg_ctl", "start", "-w", "-o", options, "-l", self.folder / "log")

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "fast")

    def url(self, database):
        return f"postgresql://edgeopt:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        self.databases += 1
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE plant{self.databases}")
        return self.url(f"plant{self.databases}")

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)
