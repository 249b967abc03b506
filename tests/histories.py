"""Shared by the history's tests: a PostgreSQL server, and sites that follow a script."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from helpers import free_port, unavailable
from sqlalchemy import func, select

from parksight.demo.replay import Replay
from parksight.live.appearance import APPEARANCE_LENGTH
from parksight.outputs.history import schema
from parksight.outputs.history.database import Database
from parksight.outputs.history.exports import TABLES
from parksight.outputs.history.figures import Figures
from parksight.outputs.history.reading import Scope
from parksight.site.settings import check_settings
from parksight_core.lots import Lot, Space

START = datetime.fromisoformat("2026-03-02T08:00+01:00")  # a Monday


class Postgres:
    def __init__(self, folder):
        found = [shutil.which("pg_ctl"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))]
        self._pg_ctl = next(filter(None, found), None) or unavailable("PostgreSQL is not installed")
        self._folder, self._port, self._numbers = folder, free_port(), count()
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._control("initdb", "-o", "--no-sync --auth=trust --username=parksight -E UTF8")

    def _control(self, *arguments):
        command = [self._pg_ctl, "-D", self._folder / "data", *arguments]
        subprocess.run(command, check=True, user=self._user, cwd="/", stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder} -F"
        self._control("start", "-o", options, "-l", self._folder / "log")

    def stop(self):
        self._control("stop", "-m", "fast")

    def new_database(self):
        import psycopg

        server, name = f"postgresql://parksight:secret@127.0.0.1:{self._port}", next(self._numbers)
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE history{name}")
        return f"{server}/history{name}"


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "history.sqlite")
    return request.getfixturevalue("postgres").new_database()


def lot_of(*spaces):
    """Each space is its id, or its entry in a lot file without the box."""
    entries = [{"id": space} if isinstance(space, str) else space for space in spaces]
    boxes = ({"box": [20 * n, 0, 20 * n + 18, 30]} for n in count())
    marked = (Space.from_json(entry | box) for entry, box in zip(entries, boxes, strict=False))
    return Lot((20 * len(spaces), 30), tuple(marked))


def at(minutes, start=START):
    return start + timedelta(minutes=minutes)


def _appearance(letter):
    return np.random.default_rng(ord(letter)).integers(256, size=APPEARANCE_LENGTH, dtype=np.uint8)


class Script(Replay):
    """One run of a site whose cameras are recordings."""

    def __init__(self, location, lots=None, source="frames", **settings):
        lots = lots or {"north": lot_of("1")}
        cameras = [{"name": name, "lot": f"{name}.json", "source": source} for name in lots]
        usual = {"name": "yard", "timezone": "Europe/Prague", "history": location}
        super().__init__(check_settings({**usual, "camera": cameras, **settings}), lots)

    def play(self, *spaces, first=0, step=5, camera="north", start=START):
        """Each space's frames: a letter is a vehicle, "." empty, "?" unknown, "!" a bad picture."""
        for number, letters in enumerate(zip(*spaces, strict=True)):
            codes = np.array([{".": 0, "?": 2}.get(letter, 1) for letter in letters])
            appearances = np.array(list(map(_appearance, letters)))
            problem = "the picture is black" if "!" in letters else ""
            self.show(camera, at(first + number * step, start), codes, appearances, problem)


def played(location, *spaces, lots=None, **how):
    lots = lots or {"north": lot_of(*map(str, range(1, len(spaces) + 1)))}
    with Script(location, lots) as script:
        script.play(*spaces, **how)


def figures(location, scope=("site", ""), **period):
    with Database(location) as database:
        return Figures(database, Scope(*scope), **period).to_json()


def table(location, name, **period):
    columns, rows_of = TABLES[name]
    with Database(location) as database:
        rows = rows_of(Figures(database, Scope(), **period))
        return [dict(zip(columns, row, strict=True)) for row in rows]


def stays(location):
    """Each as space, start, end, minutes and what is uncertain, with times on the clock."""
    return [
        (
            stay["space"],
            stay["start"][11:16],
            stay["end"] and stay["end"][11:16],
            stay["minutes"],
            stay["uncertain"],
        )
        for stay in table(location, "stays.csv")
    ]


def row_counts(location):
    tables = schema.places, schema.watches, schema.outages, schema.changes, schema.stays
    with Database(location) as database, database.transaction() as connection:
        return [connection.scalar(select(func.count()).select_from(each)) for each in tables]
