"""The history as users meet it: `watch --history`, `report`, the routes and the screen."""

import csv
import io
import shutil
import tomllib

import numpy as np
import pytest
from browsing import served, visiting
from fastapi.testclient import TestClient
from helpers import ROOT, json_lines, refused, run, wait_for
from histories import played
from playwright.sync_api import expect

from parksight.demo.datasets import CAMERAS
from parksight.demo.scenery import CarPark
from parksight.demo.site import draw_site
from parksight.outputs.history.sights import recall_sights
from parksight.web.server import create_app
from parksight_core.images import write_image
from parksight_core.lots import Lot, Space

HOSTILE = "=<img src=x>'\"; DROP TABLE--"


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def drawn_site(tmp_path_factory):
    draw_site(folder := tmp_path_factory.mktemp("drawn") / "site")
    return folder


@pytest.fixture
def site(drawn_site, tmp_path):
    return shutil.copytree(drawn_site, tmp_path / "site")


def test_an_archive_fills_the_history_with_its_own_times(tmp_path):
    park, pose, rng = CarPark.random(0), CAMERAS["SYNTHETIC-A"], np.random.default_rng(0)
    for number, frame in enumerate(["00", "10", "10", "11", "00"]):
        vehicles = np.zeros(len(park.stalls), int)
        vehicles[[23, 26]] = list(map(int, frame))
        picture = park.from_camera(pose, vehicles > 0, rng, vehicles=vehicles)
        folder = "rain" if number % 2 else "sun"
        write_image(tmp_path / f"archive/{folder}/2015-11-12_07{5 * number:02}.jpg", picture)
    outlines = park.outlines_from(pose).tolist()
    spaces = (
        Space.from_json({"id": "7", "polygon": outlines[23], "kind": "loading"}),
        Space.from_json({"id": HOSTILE, "polygon": outlines[26], "zone": HOSTILE}),
    )
    Lot(pose.image_size, spaces).save(tmp_path / "gate.json")
    (tmp_path / "site.toml").write_text(
        'timezone = "Europe/Rome"\nhistory = "kept/history.sqlite"\n'
        '[[camera]]\nsource = "archive"\nlot = "gate.json"\n'
        '[[limit]]\nkind = "loading"\nminutes = 0\npicture = true\n'
    )
    reports = []
    for _ in range(2):
        lines = json_lines(run("watch --settings", tmp_path / "site.toml").stdout)
        run("report", tmp_path / "kept/history.sqlite", "--out", tmp_path / "report")
        reports.append({path.name: path.read_text() for path in (tmp_path / "report").iterdir()})
    assert reports[0] == reports[1]
    events = [(line["event"], line["time"][11:]) for line in lines if "limit_minutes" in line]
    assert events == [("overstay", "07:05:00+01:00"), ("overstay_ended", "07:20:00+01:00")]
    assert [list(row.values())[:5] for row in read_csv(reports[0]["stays.csv"])] == [
        ["gate", "7", "2015-11-12T07:05:00+01:00", "2015-11-12T07:20:00+01:00", "15.0"],
        ["gate", f"'{HOSTILE}", "2015-11-12T07:15:00+01:00", "2015-11-12T07:20:00+01:00", "5.0"],
    ]
    page = reports[0]["report.html"]
    assert "<img src=x>" not in page
    assert page.count(' src="') == page.count(' src="data:image/jpeg') == 1
    assert b"\xff\xd8\xff" not in (tmp_path / "kept/history.sqlite").read_bytes()


def test_a_report_of_what_is_not_there_says_so_and_writes_nothing(site, tmp_path):
    (tmp_path / "notes.txt").write_text("not a database, but long enough to be looked at " * 20)
    (tmp_path / "empty.sqlite").touch()
    history = site / "history.sqlite"
    for arguments, message in [
        ([tmp_path / "missing.sqlite"], "missing.sqlite: not a file"),
        ([tmp_path / "notes.txt"], "notes.txt: not a whole history"),
        ([tmp_path / "empty.sqlite"], "holds no Parksight history"),
        (["mysql://me:secret@localhost/parking"], "or postgresql://"),
        ([history, "--from", "2001-02-02", "--to", "2001-02-01"], "no days from 2001-02-02"),
        ([history, "--from", "1066-10-14"], "after 1900"),
        ([history, "--zone", "roof"], "no zone roof; it has staff, visitors"),
        ([history, "--timezone", "Prague"], "not a time zone"),
    ]:
        assert message in refused("report", *arguments, "--out", tmp_path / "report")
    assert not (tmp_path / "report").exists()
    assert not (tmp_path / "missing.sqlite").exists()


@pytest.mark.parametrize(
    ("frames", "days"),
    [
        ("A", []),
        ("!!", []),
        (".A.", ["--from", "2020-01-01", "--to", "2020-01-03"]),
        (".A.", ["--from", "2999-01-01", "--to", "2999-01-01"]),
    ],
)
def test_a_period_in_which_nothing_was_seen_has_no_figures(tmp_path, frames, days):
    played(history := str(tmp_path / "history.sqlite"), frames)
    run("report", history, "--out", tmp_path, *days)
    page = (tmp_path / "report.html").read_text()
    assert "<h2>Occupied</h2><b>\N{EN DASH}</b>" in page
    assert "<h2>Coverage</h2><b>0%</b>" in page


def test_a_history_of_version_1_opens_whole(tmp_path):
    """Never regenerate this fixture."""
    history = shutil.copy(ROOT / "tests/stored/history-v1/history.sqlite", tmp_path)
    run("report", history, "--out", tmp_path)
    for name in ("stays.csv", "occupancy.csv"):
        then = read_csv((ROOT / "tests/stored/history-v1" / name).read_text())
        now = read_csv((tmp_path / name).read_text())
        assert [{column: row[column] for column in then[0]} for row in now] == then
    assert recall_sights(history)["north", "2"].overstay


def test_the_routes_give_what_the_command_does(site, tmp_path):
    with TestClient(create_app(site, "sesame-123"), "http://127.0.0.1:8000") as client:
        for path in (
            "history",
            "history/screen",
            "history/stays.csv",
            "history/report.html",
            "limits",
        ):
            assert client.get(f"/api/{path}").status_code == 401
        client.headers["Authorization"] = "Bearer sesame-123"
        wait_for(lambda: client.get("/api/history").status_code == 200)
        run("report", site / "history.sqlite", "--out", tmp_path, "--zone", "visitors")
        for name in ("stays.csv", "occupancy.csv"):
            download = client.get(f"/api/history/{name}?zone=visitors")
            assert download.content == (tmp_path / name).read_bytes()
        whole, staff, visitors = (
            client.get(f"/api/history?{query}").json()
            for query in ("", "zone=staff", "zone=visitors")
        )
        assert (whole["spaces"], visitors["spaces"]) == (30, 10)
        assert whole["arrivals"] == staff["arrivals"] + visitors["arrivals"] > 200
        for query in ("zone=staff&space=A1", "from=9999-12-31", "to=9999-12-31", "days=0", "to=x"):
            assert client.get(f"/api/history?{query}").status_code in (400, 422)


@pytest.mark.parametrize("written", ["", 'limit = [{zone = "staff", minutes = 900}]\n'])
def test_limits_are_set_in_the_settings_file_and_apply_at_once(site, written):
    file = site / "site.toml"
    file.write_text(written + file.read_text().partition("[[limit]]")[0])
    with TestClient(create_app(site), "http://127.0.0.1:8000") as client:

        def overstays():
            return [each["id"] for each in client.get("/api/site").json()["overstays"]]

        wait_for(lambda: client.get("/api/site").json()["unknown"] == 0)
        assert client.put("/api/limits", json={"kind": "loading", "minutes": -1}).status_code == 422
        assert client.put("/api/limits", json={"minutes": 5}).status_code == 422
        for minutes in (600, 20):
            assert "C10" not in overstays()
            client.put("/api/limits", json={"kind": "loading", "minutes": minutes})
        assert "C10" in overstays()
        assert tomllib.loads(file.read_text())["limit"][-1:] == [{"kind": "loading", "minutes": 20}]
        left = client.delete("/api/limits?kind=loading").json()["limits"]
        assert (len(left), "C10" in overstays()) == (bool(written), False)
    assert "# Drawn by" in file.read_text()


def test_the_history_screen_and_the_report_in_a_browser(site, tmp_path):
    with served(site) as address, visiting(address) as page:
        page.get_by_role("link", name="History").click()
        expect(page.locator("#period")).to_contain_text("30 spaces")
        expect(page.locator(".chart canvas")).to_have_count(2)
        page.locator("#scope").select_option(label="visitors")
        expect(page.locator("#period")).to_contain_text("10 spaces")
        page.locator("#overstays td", has_text="C10").click()
        expect(page.locator("#period")).to_contain_text("1 space.")
        page.get_by_role("button", name="Day", exact=True).click()
        expect(page.locator("#figures")).to_contain_text("for each five minutes")
        page.go_back()
        expect(page.locator("#figures")).to_contain_text("hour by hour")

        page.get_by_label("Zone or kind", exact=True).select_option(label="zone staff")
        page.get_by_label("minutes").fill("0")
        page.get_by_role("button", name="Set the limit").click()
        expect(page.locator("#limit-rows tr").last).to_contain_text("zone staffno parking20")

        with page.expect_download() as download:
            page.get_by_role("link", name="Report").click()
        download.value.save_as(tmp_path / "report.html")
        page.goto("about:blank")
        page.set_content((tmp_path / "report.html").read_text())
        expect(page.locator("h1")).to_have_text("Parking report: Drawn car park: space C10")
        expect(page.locator(".chart canvas")).to_have_count(2)
