"""The History screen and /api/site over a generated year: ten stays a day in every space."""

import argparse
import json
import statistics
import subprocess
import threading
import time
from datetime import UTC, datetime
from pathlib import Path
from urllib.request import urlopen

import numpy as np
from common import PARKSIGHT, parksight, seconds_of
from sqlalchemy import select, update

from parksight.demo.replay import Replay
from parksight.outputs.history import schema
from parksight.outputs.history.database import Database, upsert
from parksight.outputs.history.upkeep import summarise_past_days
from parksight.site.site_file import SiteFile
from parksight_core.images import write_image
from parksight_core.lots import Lot, Space

DAY_S, DAYS, STAYS_A_DAY, SPACES_A_CAMERA = 86400, 365, 10, 100
QUERIES = {
    "the site, a year": "history/screen?days=365",
    "the site, a month": "history/screen?days=30",
    "the site, today": "history/screen?days=1",
    "a zone, a year": "history/screen?days=365&zone=level%200",
    "a space, a year": "history/screen?days=365&space=c0/7",
    "the site, a year, as JSON": "history",
    "occupancy.csv, a year": "history/occupancy.csv",
    "/api/site": "site",
}


def write_site(folder, spaces, history, now):
    settings, lots = f'timezone = "Europe/Prague"\nhistory = "{history}"\n', {}
    picture = np.random.default_rng(0).integers(60, 200, (360, 640, 3), np.uint8)
    for camera in range(spaces // SPACES_A_CAMERA):
        name, marked = f"c{camera}", []
        for number in range(SPACES_A_CAMERA):
            left, top = 32 * (number % 20), 70 * (number // 20)
            entry = {"id": number, "box": [left, top, left + 30, top + 60]}
            uses = {"zone": f"level {camera % 5}", "kind": "loading" if number < 5 else None}
            marked.append(Space.from_json(entry | uses))
        lots[name] = Lot((640, 360), tuple(marked))
        lots[name].save(folder / name / "lot.json")
        write_image(folder / name / f"{now}.jpg", picture)
        settings += f'[[camera]]\nsource = "{name}/{now}.jpg"\nlot = "{name}/lot.json"\n'
    (folder / "site.toml").write_text(settings + '[[limit]]\nkind = "loading"\nminutes = 30\n')
    return SiteFile(folder / "site.toml").settings, lots


def insert(connection, table, *columns):
    mark = "?" if connection.dialect.name == "sqlite" else "%s"
    statement = f"INSERT INTO {table.name} VALUES ({', '.join([mark] * len(columns))})"
    lists = [column.ravel().tolist() for column in np.broadcast_arrays(*columns)]
    connection.exec_driver_sql(statement, list(zip(*lists, strict=True)))


def generate(folder, spaces, history):
    """A real run lays out the site. Its rows are then added day by day, as a service would."""
    now, rng = int(time.time()), np.random.default_rng(0)
    start = now - DAYS * DAY_S
    settings, lots = write_site(folder, spaces, history, now)
    with Replay(settings, lots) as replay:
        for name in lots:
            replay.show(name, datetime.fromtimestamp(start, UTC), np.zeros(SPACES_A_CAMERA, int))
    with Database(settings.history) as database:
        with database.transaction() as connection:
            connection.execute(update(schema.watches).values(ended=now))
            rows = connection.execute(select(schema.changes.c.place, schema.changes.c.watch))
            place, watch = np.array([tuple(row) for row in rows]).T[:, :, None]
            hours = range(start // 3600, now // 3600 + 1)
            counts = [{"hour": hour, "owner": "generated", "count": 1} for hour in hours]
            upsert(connection, schema.revisions, counts)
        limit = np.where((place - 1) % SPACES_A_CAMERA < 5, 30, None)
        for day in range(DAYS):
            steps = rng.exponential(1, (spaces, 2 * STAYS_A_DAY + 1)).cumsum(axis=1)
            seconds = (steps / steps[:, -1:] * (DAY_S - 60)).astype(int)[:, :-1]
            times = start + day * DAY_S + seconds + np.arange(1, 2 * STAYS_A_DAY + 1)
            arrived, departed = times[:, ::2], times[:, 1::2]
            with database.transaction() as connection:
                insert(connection, schema.changes, place, times, [1, 0] * STAYS_A_DAY, watch)
                stay = arrived, departed, departed, True, False, limit
                insert(connection, schema.stays, place, *stay, watch)
        began = time.process_time()
        summarise_past_days(database, settings.zone, threading.Event())
        print(f"summing up every day, scope by scope: {time.process_time() - began:.0f} CPU s")


def time_queries(folder):
    command = [*PARKSIGHT, "serve", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[1]

            def get(query):
                with urlopen(f"{address}api/{query}") as answer:
                    return answer.read()

            while any(c["status"] == "starting" for c in json.loads(get("site"))["cameras"]):
                time.sleep(0.5)
            time.sleep(5)  # for the service to finish starting
            for name, query in QUERIES.items():
                times = [1000 * seconds_of(get, query) for _ in range(7)]
                print(
                    f"{name}: median {statistics.median(times):.0f} ms, worst {max(times):.0f}",
                    flush=True,
                )
            totals = json.loads(get("history"))
            print(f"{totals['spaces']:,} spaces, {totals['arrivals']:,} arrivals")
        finally:
            server.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the site is generated here, unless it exists")
    parser.add_argument("--spaces", type=int, default=2000)
    parser.add_argument("--history", default="history.sqlite", help="or an empty PostgreSQL's URL")
    parser.add_argument("--report", action="store_true", help="also time `parksight report`")
    options = parser.parse_args()
    if not options.folder.exists():
        generate(options.folder, options.spaces, options.history)
    time_queries(options.folder)
    for file in options.folder.glob("history.sqlite"):
        print(f"the file: {file.stat().st_size / 1e6:.0f} MB")
    if options.report:
        history = SiteFile(options.folder / "site.toml").settings.history
        seconds, memory = parksight("report", history, "--out", options.folder / "report")
        print(f"parksight report: {seconds:.1f} s, {memory:.0f} MB")
