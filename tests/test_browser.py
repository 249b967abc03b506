"""Marking in a real browser: the tools, undo, two tabs, a bad connection and a phone."""

import json

import numpy as np
import pytest
from browsing import (
    PHONE,
    click,
    double_click,
    drag,
    mark_row,
    on_screen,
    one_browser,  # noqa: F401
    saved,
    saved_lot,
    second_tab,
    setting_up,
    workspace_of,
)
from helpers import A, write_json
from playwright.sync_api import expect

from parksight.demo.datasets import CAMERAS
from parksight_core import geometry

SIZE = CAMERAS[A].image_size
CANVAS = "#mark-canvas"
MARKUP = "<img src=x onerror=boom()>"


@pytest.fixture
def true(scene):
    return scene.park.outlines_from(CAMERAS[A])


def mark(page, key, *points):
    page.keyboard.press(key)
    click(page, CANVAS, SIZE, *points)


def rename(page, point, name):
    mark(page, "v", point)
    page.keyboard.press("F2")
    page.keyboard.type(name + "\n")


def test_a_first_picture_and_every_tool(scene, true, tmp_path):
    row = true[[10, 19, 29, 20], [0, 1, 2, 3]]
    with setting_up(tmp_path) as page:
        page.locator("#camera-file").set_input_files(scene.picture)
        expect(page.locator("#no-picture")).to_be_hidden()
        expect(page.locator("#timings")).to_be_hidden()
        click(page, CANVAS, SIZE, *row)
        page.locator("#row-count").fill("")
        page.keyboard.press("Escape")
        mark_row(page, SIZE, row, 10, double=True)
        expect(page.locator("#mark-counts .occupied b")).to_have_text("6")
        assert np.abs(saved_lot(page, tmp_path).outlines - true[10:]).max() < 2
        expect(page.locator("#timings tr").first).to_contain_text("Row20")

        mark(page, "p", (100, 50), (200, 50), (100, 150))
        double_click(page, CANVAS, SIZE, (200, 150))
        expect(page.locator("#saved")).to_have_text("Saved")
        page.keyboard.press("Control+z")  # a stray corner would be undone in place of the polygon
        assert len(saved_lot(page, tmp_path).spaces) == 20
        page.keyboard.press("Control+y")
        mark(page, "b", (300, 50), (400, 150))
        page.keyboard.press("c")
        double_click(page, CANVAS, SIZE, (500, 100))
        polygon, box, point = saved_lot(page, tmp_path).spaces[20:]
        assert (polygon.mark, box.mark, point.mark) == ("polygon", "box", "point")
        drawn = page.evaluate("import('./lot.js').then(({lot}) => lot.spaces[20].polygon)")
        assert drawn == polygon.points.tolist() and not geometry.is_crossed(polygon.points)

        page.keyboard.press("v")
        drag(page, CANVAS, SIZE, (350, 100), (650, 100))
        rename(page, (650, 100), MARKUP)
        page.keyboard.press("Delete")
        saved(page)
        page.reload()
        page.locator("#undo").click()
        box = saved_lot(page, tmp_path).spaces[21]
        assert box.id == MARKUP and np.allclose(box.points[0], [600, 50], atol=2)


def test_undo_takes_back_only_its_own_tab_s_edit(scene, true, tmp_path):
    site, middles = workspace_of(scene, tmp_path / "site"), true.mean(axis=1)
    document = json.loads((site / "lot.json").read_text())
    document["spaces"][0]["sensor"] = 2**60 + 1
    write_json(site / "lot.json", document)
    (site / "labels.csv").write_text("frame,space,state\nnorth.jpg,1,occupied\nnorth.jpg,2,empty\n")
    with setting_up(site) as page:
        other = second_tab(page)
        mark(page, "v", middles[0])
        page.keyboard.press("Delete")
        rename(page, middles[1], "1")
        saved(page)
        assert (site / "labels.csv").read_text().split()[1:] == ["north.jpg,1,empty"]
        mark(other, "c", (50, 50), (150, 50), (250, 50))
        saved(other)
        page.keyboard.press("Control+z")
        page.keyboard.press("Control+z")
        lot = saved_lot(page, site)
        assert lot.ids[:2] == ["1", "2"] and len(lot.spaces) == 33
        assert lot.spaces[0].extra == {"sensor": 2**60 + 1}
        labels = sorted((site / "labels.csv").read_text().split()[1:])
        assert labels == ["north.jpg,1,occupied", "north.jpg,2,empty"]

        rename(page, (250, 50), "gate")
        saved(page)
        other.keyboard.press("Control+z")
        expect(other.locator("#alert")).to_contain_text("changed elsewhere")
        assert saved_lot(other, site).ids[-1] == "gate"


def test_edits_outlast_a_lost_connection_and_a_lost_answer(scene, tmp_path):
    site = workspace_of(scene, tmp_path / "site", slice(0))
    with setting_up(site) as page:
        page.route("**/api/**", lambda route: route.abort())
        boxes = [
            (50, 50),
            (90, 90),
            (150, 50),
            (190, 50),
            (250, 50),
            (290, 90),
            (350, 50),
            (390, 90),
        ]
        mark(page, "b", *boxes)
        expect(page.locator("#saved")).to_have_text("Not saved yet")
        alert, tools = (page.locator(name).bounding_box() for name in ("#alert", CANVAS))
        assert alert["x"] >= tools["x"] + tools["width"]
        page.once("dialog", lambda warning: warning.accept())
        page.reload()
        expect(page.locator("#saved")).to_have_text("Not saved yet")
        page.unroute("**/api/**")
        assert saved_lot(page, site).ids == ["1", "3", "4"]
        expect(page.locator("#alert")).to_have_text("Not saved: spaces with no area: 2.Close")

        page.route("**/api/edits", lambda route: (route.fetch(), route.abort()), times=1)
        mark(page, "c", (500, 50), (600, 50))
        assert len(saved_lot(page, site).spaces) == 5
        expect(page.locator("#alert")).to_be_hidden()


def test_many_spaces_get_a_zone_and_kind_and_are_deleted_at_once(scene, true, tmp_path):
    site = workspace_of(scene, tmp_path / "site", slice(10))
    middles = true[:10].mean(axis=1)
    with setting_up(site) as page:
        page.keyboard.press("m")
        drag(page, CANVAS, SIZE, middles[:4].min(axis=0) - 5, middles[:4].max(axis=0) + 5)
        click(page, CANVAS, SIZE, middles[9])
        expect(page.locator("#selected-count")).to_have_text("5 spaces selected")
        page.locator("#space-zone").fill(MARKUP)
        page.locator("#space-kind").fill("loading")
        click(page, CANVAS, SIZE, middles[8])  # without Enter, and not for this one
        marked = [
            s.id for s in saved_lot(page, site).spaces if (s.zone, s.kind) == (MARKUP, "loading")
        ]
        assert marked == ["1", "2", "3", "4", "10"]

        page.locator("#groups button", has_text=MARKUP).click()
        page.locator("#delete").click()
        assert saved_lot(page, site).ids == ["5", "6", "7", "8", "9"]
        page.locator("#alert").get_by_role("button", name="Undo").click()
        assert saved_lot(page, site).ids == [str(number) for number in range(1, 11)]


def test_a_mark_file_is_imported_after_its_questions(scene, tmp_path):
    site = workspace_of(scene, tmp_path / "site", slice(3))
    corners = write_json(tmp_path / "corners.json", [[40, 20], [130, 20]])
    (tmp_path / "notes.txt").write_text("nothing here")
    with setting_up(site) as page:
        page.locator("#marks-file").set_input_files(tmp_path / "notes.txt")
        expect(page.locator("#alert")).to_contain_text("notes.txt: ")
        page.locator("#marks-file").set_input_files(corners)
        page.get_by_label("Width").fill("80")
        page.get_by_label("Height").fill("140")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Replace the 3 marked").click()
        expect(page.locator("#undo")).to_be_enabled()
        boxes = [space.points.ravel().tolist() for space in saved_lot(page, site).spaces]
        assert boxes == [[40, 20, 120, 160], [130, 20, 210, 160]]
        page.locator("#undo").click()
        assert saved_lot(page, site).ids == ["1", "2", "3"]


def test_on_a_phone_the_picture_stays_in_sight(scene, true, tmp_path):
    site = workspace_of(scene, tmp_path / "site", slice(0))
    with setting_up(site, device=PHONE) as page:
        touch, canvas = page.context.new_cdp_session(page), page.locator(CANVAS).bounding_box()
        points = [{"x": x, "y": canvas["y"] + 100} for x in (20, 100, 380)]
        for kind, now in [
            ("Start", points[:1]),
            ("Move", points[1:2]),
            ("Move", points[2:]),
            ("End", []),
        ]:
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": now})
        row = true[[20, 29, 29, 20], [0, 1, 2, 3]]
        for last in ("#row-cancel", "#row-form .primary"):
            for corner in row:
                page.touchscreen.tap(*on_screen(page, CANVAS, SIZE, corner))
            expect(page.locator("#row-form")).to_be_visible()
            assert page.locator("#row-form").bounding_box()["y"] >= canvas["y"] + canvas["height"]
            page.locator(last).tap()
            expect(page.locator("#row-form")).to_be_hidden()
        assert np.abs(saved_lot(page, site).outlines - true[20:]).max() < 8
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
