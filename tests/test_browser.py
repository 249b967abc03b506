import shutil

import numpy as np
from browsing import click, mark_row, on_screen, opened, saved
from helpers import A
from playwright.sync_api import expect

from parksight.demo.datasets import CAMERAS, matching_points
from parksight_core.images import write_image
from parksight_core.lots import Lot

SIZE = CAMERAS[A].image_size
MARKUP = "<img src=x onerror=boom()>"


def test_all_four_steps(scene, pklot, tmp_path):
    site, true = tmp_path / "site", scene.park.outlines_from(CAMERAS[A])
    write_image(
        tmp_path / "s.png", scene.park.from_above(np.arange(30) % 4 > 0, np.random.default_rng(0))
    )
    with opened(site) as page:
        page.locator("#camera-file").set_input_files(scene.picture)
        expect(page.locator("#no-picture")).to_be_hidden()
        mark_row(page, SIZE, true[[10, 19, 29, 20], [0, 1, 2, 3]], 10, double=True)
        expect(page.locator("#mark-counts .occupied b")).to_have_text("6")
        assert np.abs(Lot.load(site / "lot.json").outlines - true[10:]).max() < 2
        expect(page.locator("#timings tr").first).to_contain_text("Row20")

        page.get_by_role("link", name="Match").click()
        page.locator("#satellite-file").set_input_files(tmp_path / "s.png")
        expect(page.locator("#no-satellite")).to_be_hidden()
        page.locator("#resolution").fill("0.1")
        page.keyboard.press("Tab")
        expect(page.locator("#resolution-note")).to_be_empty()
        pairs = matching_points(scene.park, CAMERAS[A])
        pairs[5, 2] += 70
        for pair in pairs:
            click(page, "#satellite-canvas", (400, 400), pair[:2])
            click(page, "#match-canvas", SIZE, pair[2:])
        expect(page.locator("#pairs tr").last).to_contain_text("6 mis-clicked")
        page.locator("#accept").click()
        expect(page.locator("#mark-canvas")).to_be_visible()
        saved(page)
        total = len(Lot.load(site / "lot.json").spaces)
        assert 27 <= total <= 32

        page.get_by_role("link", name="Label").click()
        page.locator("#frame-files").set_input_files(sorted((pklot / A).rglob("*.jpg"))[:6])
        expect(page.locator("#frame-count")).to_contain_text("7 in the workspace")
        page.locator("#suggest-count").fill("24")
        page.get_by_role("button", name="Suggest").click()
        expect(page.locator(".crop")).to_have_count(24)
        page.locator(".crop.empty").first.click()
        saved(page)
        page.reload()
        page.locator(".crop", has_text="✎").click()
        page.locator("#adapt").click()
        expect(page.locator("#adapt-progress")).to_be_visible()
        expect(page.locator("#adapt-result")).to_contain_text("On your 24 labels", timeout=240_000)
        assert (site / "model/model.tflite").exists()

        page.set_viewport_size({"width": 390, "height": 800})
        page.get_by_role("link", name="Watch").click()
        states = page.request.get(page.url.split("#")[0] + "api/states").json()
        assert states["occupied"] + states["empty"] == total
        expect(page.locator("#empty-spaces span")).to_have_count(states["empty"])
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_editing_undo_reload_and_a_second_tab(scene, tmp_path):
    site = tmp_path / "site"
    shutil.copytree(scene.folder, site)
    Lot(SIZE, (), reference=site / "north.jpg").save(site / "lot.json")

    def spaces():
        saved(page)
        return Lot.load(site / "lot.json").spaces

    with opened(site) as page:
        expect(page.locator("#timings tr")).to_have_count(4)
        for key, points in (
            ("p", [(100, 100), (200, 100), (200, 200), (100, 200)]),
            ("b", [(300, 100), (400, 200)]),
            ("c", [(500, 150)]),
        ):
            page.keyboard.press(key)
            click(page, "#mark-canvas", SIZE, *points)
        assert [space.mark for space in spaces()] == ["polygon", "box", "point"]
        page.keyboard.press("v")
        page.mouse.move(*on_screen(page, "#mark-canvas", SIZE, np.array([150, 150])))
        page.mouse.down()
        page.mouse.move(*on_screen(page, "#mark-canvas", SIZE, np.array([150, 400])), steps=4)
        page.mouse.up()
        assert np.allclose(spaces()[0].points[0], [100, 350], atol=2)
        page.keyboard.press("F2")
        page.keyboard.type(MARKUP + "\n")
        page.keyboard.press("Delete")
        assert len(spaces()) == 2
        page.keyboard.press("Control+z")
        assert [space.id for space in spaces()] == [MARKUP, "2", "3"]

        page.keyboard.press("c")
        spot = on_screen(page, "#mark-canvas", SIZE, np.array([700, 300]))
        page.mouse.move(*spot)
        page.mouse.wheel(0, -500)
        page.mouse.click(spot[0] + 100, spot[1])
        assert 735 < spaces()[3].points[0, 0] < 750

        other = page.context.new_page()
        other.goto(page.url)
        expect(other.locator("#timings tr")).to_have_count(4)
        page.mouse.click(*spot)
        assert len(spaces()) == 5
        other.keyboard.press("c")
        click(other, "#mark-canvas", SIZE, (50, 50))
        expect(other.locator("#alert")).to_contain_text("changed in another tab")
        assert len(spaces()) == 5
        page.goto(page.url + "#watch")
        page.reload()
        expect(page.locator("#empty-spaces")).to_contain_text(MARKUP)
