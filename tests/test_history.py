"""The history and its figures. Every test with a `location` runs on SQLite and on PostgreSQL."""

import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

import histories
import pytest
from helpers import process, wait_for
from histories import Script, figures, lot_of, played, row_counts, stays, table
from sqlalchemy import Engine, event, func, select, update

from parksight.live.times import time_zone
from parksight.outputs.history import output, schema
from parksight.outputs.history.database import Database
from parksight.outputs.history.journal import owner_of
from parksight.outputs.history.upkeep import delete_older, summarise_past_days
from parksight_core.errors import ParksightError

postgres, location = histories.postgres, histories.location


def summarise(location):
    with Database(location) as database:
        summarise_past_days(database, time_zone("Europe/Prague"), threading.Event())
        with database.transaction() as connection:
            return connection.scalar(select(func.count()).select_from(schema.summaries))


def is_written(location, until):
    try:
        return figures(location)["end"][11:16] == until
    except ParksightError:
        return False


def test_stays_say_what_was_seen_and_what_was_not(location):
    played(location, ".AAA..B.C", "DDD??....", ".EE?EE...", ".FF?GG...", "..??HH...")
    assert stays(location) == [
        ("1", "08:05", "08:20", 15, None),
        ("1", "08:30", "08:35", 5, None),
        ("1", "08:40", None, 0, None),
        ("2", "08:00", "08:25", 15, "start and end"),
        ("3", "08:05", "08:30", 25, None),
        ("4", "08:05", None, 10, "end"),
        ("4", "08:20", "08:30", 10, "start"),
        ("5", "08:20", "08:30", 10, "start"),
    ]
    lengths = figures(location)["stays"]
    assert (lengths["ended"], lengths["seen_whole"], lengths["median_minutes"]) == (6, 3, 15)
    assert (lengths["mean_minutes"], lengths["counts"][:3]) == (15, [1, 2, 0])


def test_a_change_of_vehicle_between_two_pictures_is_marked_and_not_measured(location):
    played(location, ".AABB.", ".CCCC.")
    assert [stay[3:] for stay in stays(location)] == [(20, "vehicle"), (20, None)]
    whole = figures(location)
    assert (whole["arrivals"], whole["stays"]["seen_whole"], whole["stays"]["replaced"]) == (
        2,
        1,
        1,
    )


def test_time_that_was_not_seen_is_neither_empty_nor_occupied(location):
    played(location, "AAAA!!AA.", "..BB!!B?.")
    whole = figures(location)
    assert (whole["occupancy"], whole["coverage"]) == (round(9 / 11, 4), 11 / 16)
    assert (whole["peak"], whole["peak_time"]) == (2, "2026-03-02T08:10:00+01:00")
    assert whole["full_minutes"] == 15  # not while half of the spaces were unseen
    assert (whole["arrivals"], whole["turnover"]) == (1, 0.5)
    assert whole["over_time"]["occupancy"] == [0.5, 0.5, 1, 1, None, None, 1, 1]
    assert whole["over_time"]["coverage"] == [1, 1, 1, 1, 0, 0, 1, 0.5]
    assert whole["week"]["occupancy"][0][7:10] == [None, round(9 / 11, 4), None]
    assert [(use["occupancy"], use["coverage"]) for use in whole["use"]] == [
        (1, 0.75),
        (0.6, 0.625),
    ]
    (outage,) = whole["outages"]["longest"]
    assert (outage["minutes"], outage["problem"]) == (10, "the picture is black")
    (hour,) = table(location, "occupancy.csv")
    assert [hour[key] for key in ("spaces", "occupied", "empty", "unknown")] == [
        2,
        1.12,
        0.25,
        0.62,
    ]
    day = figures(location, first=date(2026, 3, 2), last=date(2026, 3, 2))
    assert day["coverage"] == round(11 * 5 / (2 * 24 * 60), 4)


def test_the_night_between_two_recordings_is_not_counted(location):
    with Script(location) as script:
        script.play(".AAA")
        script.play("AA..", first=24 * 60)
    assert stays(location) == [
        ("1", "08:05", None, 10, "end"),
        ("1", "08:00", "08:10", 10, "start"),
    ]
    whole = figures(location)
    assert whole["occupancy"] == round(4 / 6, 4)
    assert [outage["minutes"] for outage in whole["outages"]["longest"]] == [24 * 60 - 15]


def test_a_stay_survives_a_restart_only_if_the_space_looks_the_same(location):
    played(location, ".AA", ".BB", ".CC")
    with Script(location, {"north": lot_of("1", "2", "3")}) as script:
        script.play("AA", "DD", "..", first=30)
        places = script.ledger.state.to_json()["spaces"]
        assert [(p["since"][11:16], p["uncertain"]) for p in places[:2]] == [
            ("08:05", False),
            ("08:30", True),
        ]
        script.play(".", ".", ".", first=40)
    assert stays(location) == [
        ("1", "08:05", "08:40", 35, None),
        ("2", "08:05", None, 5, "end"),
        ("2", "08:30", "08:40", 10, "start"),
        ("3", "08:05", "08:30", 5, "end"),
    ]
    assert figures(location)["coverage"] == 0.5


def test_watching_twice_adds_nothing_and_a_grown_folder_goes_on(location, tmp_path):
    frames = ".AA!A..BBB.", "CC.!..DDDDD"
    played(location, *(space[:8] for space in frames))
    before = row_counts(location), figures(location)
    played(location, *(space[:8] for space in frames))
    assert (row_counts(location), figures(location)) == before
    played(location, *frames)
    played(in_one_go := str(tmp_path / "other.sqlite"), *frames)
    assert (stays(location), figures(location)) == (stays(in_one_go), figures(in_one_go))


def test_an_older_archive_fills_in_the_past_even_once_it_is_summed_up(location):
    played(location, ".AA.", first=300)
    assert summarise(location) == 1
    assert figures(location)["arrivals"] == 1
    played(location, ".B.C")
    assert [stay[1:3] for stay in stays(location)] == [
        ("08:05", "08:10"),
        ("08:15", None),
        ("13:05", "13:15"),
    ]
    fresh = figures(location)
    assert (fresh["arrivals"], fresh["occupancy"]) == (3, 0.5)
    summarise(location)
    assert figures(location) == fresh


@pytest.mark.parametrize(("day", "hours"), [("2026-03-29", 23), ("2026-10-25", 25)])
def test_days_follow_the_clocks(location, day, hours):
    day = date.fromisoformat(day)
    midnight = datetime.fromisoformat(f"{day}T00:00").replace(tzinfo=time_zone("Europe/Prague"))
    played(
        location, "." + "A" * (hours + 1) + ".", first=-60, step=60, start=midnight.astimezone(UTC)
    )
    summarise(location)
    rows = table(location, "occupancy.csv", first=day, last=day)
    assert len({row["time"] for row in rows}) == hours
    assert (rows[0]["time"][11:16], rows[-1]["time"][11:16]) == ("00:00", "23:00")
    whole = figures(location, first=day, last=day)
    assert (whole["full_minutes"], whole["coverage"]) == (60 * hours, 1)
    assert whole["week"]["occupancy"][6][1:4] == [1, 1 if hours == 25 else None, 1]
    assert stays(location)[0][3] == 60 * (hours + 1)


def test_a_renamed_or_deleted_space_keeps_its_past(location):
    lot = lot_of({"id": "1", "zone": "east"}, "2")
    with Script(location, {"north": lot}) as script:
        script.play(".AA", ".BB")
        renamed = replace(lot.spaces[0], id="=gate", stored_identity="1", zone="west")
        script.lots["north"] = replace(lot, spaces=(renamed,))
        script.play("AA.", first=15)
    assert stays(location) == [
        ("=gate", "08:05", "08:25", 20, None),
        ("2", "08:05", None, 5, "end"),
    ]
    whole = figures(location)
    assert [use["id"] for use in whole["use"]] == ["north/=gate", "north/2 (until 2026-03-02)"]
    assert (whole["spaces"], whole["coverage"]) == (1, 1)
    assert figures(location, ("zone", "west"))["occupancy"] == 0.8
    assert figures(location, ("space", "north/2 (until 2026-03-02)"))["occupancy"] == 0.5
    with pytest.raises(ParksightError, match="has no zone east; it has west"):
        figures(location, ("zone", "east"))


def test_a_service_removes_only_its_own_cameras(location, monkeypatch):
    def run_on(machine, *cameras, first):
        monkeypatch.setattr("socket.gethostname", lambda: machine)
        with Script(location, {camera: lot_of("1") for camera in cameras}) as script:
            for camera in cameras:
                script.play("..", camera=camera, first=first)

    run_on("one", "north", "south", first=0)
    run_on("two", "east", first=0)
    run_on("one, rebuilt", "north", first=10)
    names = [use["id"] for use in figures(location)["use"]]
    assert names == ["north/1", "south/1 (until 2026-03-02)", "east/1"]


def test_a_name_that_a_database_refuses_blocks_nothing(location):
    played(location, ".A.", lots={"north": lot_of("a\0\udcffb")})
    assert stays(location) == [("a??b", "08:05", "08:10", 5, None)]


def test_a_bay_is_counted_once_and_outlives_either_camera(location):
    lots = {name: lot_of({"id": "1", "bay": "B1"}) for name in ("north", "south")}
    with Script(location, lots) as script:
        for step, (north, south) in enumerate(zip(".AA!!   ", ".AAAAAA.", strict=True)):
            if north != " ":
                script.play(north, first=5 * step)
            script.play(south, first=5 * step, camera="south")
    (stay,) = table(location, "stays.csv")
    assert (stay["camera"], stay["space"], stay["minutes"]) == ("north + south", "B1", 30)
    whole = figures(location)
    assert (whole["spaces"], whole["coverage"], whole["occupancy"]) == (1, 1, round(6 / 7, 4))


def test_an_overstay_is_raised_once_through_an_unknown_and_a_restart(location):
    site = {"lots": {"north": lot_of({"id": "1", "kind": "loading"})}}
    site["limit"] = [{"kind": "loading", "minutes": 12}]
    with Script(location, **site) as script:
        script.play(".AAAAA?AA")
        assert [(e.event, e.time) for e in script.events] == [("overstay", histories.at(20))]
    (overstay,) = figures(location)["overstays"]
    assert (overstay["id"], overstay["minutes"], overstay["limit_minutes"]) == ("north/1", 35, 12)
    with Script(location, **site) as script:
        script.play("AA", first=45)
        assert (script.events, list(script.ledger.state.overstays)) == ([], ["north/1"])
        script.play(".BB.", first=55)
        assert [e.event for e in script.events] == ["overstay_ended"]
    assert [stay["overstay"] for stay in table(location, "stays.csv")] == ["yes", None]
    assert (figures(location)["overstays"], figures(location)["overstays_ended"]) == ([], 1)


def test_a_retention_deletes_only_its_own_sites_old_days(location):
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    frames = {"first": -4 * 24 * 60, "step": 60, "start": today}
    days = "..AA" + "." * 42 + "BBBB" + "." * 20 + "C."
    for name, camera in (("other", "south"), ("yard", "north")):
        with Script(location, {camera: lot_of("1")}, name=name, timezone="UTC") as script:
            script.play(days, camera=camera, **frames)
    with Database(location) as database:
        delete_older(database, owner_of(script.ledger.state), UTC, 2, threading.Event())
    kept = [(stay["camera"], stay["minutes"]) for stay in table(location, "stays.csv")]
    assert kept == [("south", 120), ("south", 240), ("south", 60), ("north", 240), ("north", 60)]
    assert figures(location, ("space", "north/1"))["occupancy"] == round(3 / 23, 4)


@pytest.fixture
def outage(location, request):
    """Makes the database fail, and gives what mends it: SQLite's disk fills; PostgreSQL stops."""

    def limit_pages(connection):
        connection.exec_driver_sql(
            "PRAGMA max_page_count = 1" if is_full else "PRAGMA max_page_count = 99999"
        )

    def fail():
        if "://" in location:
            server = request.getfixturevalue("postgres")
            server.stop()
            return server.start
        is_full.append(True)
        event.listen(Engine, "begin", limit_pages)
        request.addfinalizer(lambda: event.remove(Engine, "begin", limit_pages))
        return is_full.clear

    is_full = []
    return fail


def test_what_was_queued_during_a_fault_is_written_later(location, outage, monkeypatch):
    monkeypatch.setattr(output, "_RETRY_EACH_S", 0.05)
    with Script(location) as script:
        script.play(".AA")
        wait_for(lambda: is_written(location, "08:10"))
        mend = outage()
        try:
            script.play("A." + "B." * 500, first=15)
            wait_for(lambda: script.history.fault)
            assert "secret" not in script.history.fault
        finally:
            mend()
        wait_for(lambda: not script.history.fault)
    assert stays(location)[:2] == [
        ("1", "08:05", "08:20", 15, None),
        ("1", "08:25", "08:30", 5, None),
    ]
    assert (len(stays(location)), figures(location)["coverage"]) == (501, 1)


def test_time_that_a_full_queue_lost_counts_as_not_seen(tmp_path, monkeypatch):
    with Script(location := str(tmp_path / "history.sqlite")) as script:
        script.play(".AA")
        with monkeypatch.context() as patch:
            patch.setattr(output, "MOST_QUEUED", 0)
            script.play("..B", first=15)
        script.play("B..", first=30)
    assert stays(location) == [("1", "08:05", None, 5, "end"), ("1", "08:30", "08:35", 5, "start")]
    assert figures(location)["coverage"] == 0.5


def test_watching_begins_without_the_database_and_says_what_it_could_not_write(tmp_path):
    (tmp_path / "disk").write_text("in the way")
    script = Script(str(tmp_path / "disk/history.sqlite"))
    with pytest.raises(ParksightError, match="what was queued is lost"), script:
        script.play(".AA")
        assert "history.sqlite" in script.history.fault


SERVICE = """
import sys, time
from histories import Script, lot_of
location, name = sys.argv[1:]
with Script(location, {name: lot_of("1")}, name=name) as script:
    for first, line in enumerate(sys.stdin):
        script.play(line.strip(), first=20 * first, camera=name)
"""


def test_two_services_write_at_once_and_one_is_killed(location):
    def send(service, frames):
        service.stdin.write(f"{frames}\n")
        service.stdin.flush()

    def spaces_with_stays():
        try:
            return [stay["camera"] for stay in table(location, "stays.csv")]
        except ParksightError:
            return []

    with ExitStack() as stack:
        options = {"stdin": subprocess.PIPE, "cwd": Path(__file__).parent, "stderr": None}
        north, south = (
            stack.enter_context(process(sys.executable, "-c", SERVICE, location, name, **options))
            for name in ("north", "south")
        )
        for service in (north, south):
            send(service, "..AA")
        wait_for(lambda: sorted(spaces_with_stays()) == ["north", "south"])
        wait_for(lambda: all(stay[3] == 5 for stay in stays(location)))
        north.send_signal(signal.SIGKILL)
        send(south, "AAA.")
        south.stdin.close()
        assert south.wait(60) == 0
    assert sorted(stays(location), key=lambda stay: stay[3]) == [
        ("1", "08:10", None, 5, "end"),
        ("1", "08:10", "08:35", 25, None),
    ]
    assert figures(location, ("space", "north/1"))["coverage"] == round(15 / 35, 4)
    with Script(location, name="north") as script:
        script.play("A.", first=40)
    assert sorted(stay[3:] for stay in stays(location)) == [(25, None), (35, None)]


def test_a_second_service_with_the_same_camera_name_gives_way(location):
    second = {"step": 1 / 60, "first": 3 / 60}
    with Script(location) as first, Script(location, name="copy") as rival:
        first.play("AAA", step=1 / 60)
        wait_for(lambda: is_written(location, "08:00"))
        for seconds in range(3, 200):
            rival.play(".", **second | {"first": seconds / 60})
            first.play("A", **second | {"first": seconds / 60})
            if rival.history.fault:
                break
            threading.Event().wait(0.1)
        assert "another service is writing the camera north" in rival.history.fault
        assert not first.history.fault


def test_a_newer_format_is_refused_untouched(location):
    played(location, ".A.")
    with Database(location) as database, database.transaction() as connection:
        connection.execute(
            update(schema.about).where(schema.about.c.name == "version").values(value="2")
        )
    with pytest.raises(ParksightError, match="format version 2 is newer"):
        played(location, ".A.", first=60)
    assert row_counts(location)[-1] == 1
