"""Match in a real browser: only the spaces that were shown are saved, and once."""

import json

import numpy as np
import pytest
from browsing import (
    click,
    double_click,
    one_browser,  # noqa: F401
    saved,
    saved_lot,
    second_tab,
    setting_up,
    workspace_of,
)
from helpers import A, write_json
from playwright.sync_api import expect

from apklot_tf.camera.homography import fit_homography, read_points, write_points
from parksight.demo.datasets import CAMERAS, matching_points
from parksight_core import geometry
from parksight_core.images import write_image

SIZE, ABOVE = CAMERAS[A].image_size, (400, 400)


@pytest.fixture
def site(scene, tmp_path):
    above = scene.park.from_above(np.arange(30) % 4 > 0, np.random.default_rng(0))
    write_image(tmp_path / "site/satellite.png", above)
    write_json(tmp_path / "site/workspace.json", {"version": 1, "metres_per_pixel": 0.1})
    return workspace_of(scene, tmp_path / "site", slice(0))


@pytest.fixture
def pairs(scene):
    return matching_points(scene.park, CAMERAS[A])


def offered(page):
    expect(page.locator("#accept")).to_be_enabled()
    return int(page.locator("#accept").inner_text().split()[1])


def scale_in(site):
    return json.loads((site / "workspace.json").read_text())["metres_per_pixel"]


def test_pairs_leaving_out_and_accepting(scene, site, pairs):
    middles = scene.park.outlines_from(CAMERAS[A]).mean(axis=1)
    write_points(site / "points.csv", pairs[:4])
    with setting_up(site, "match") as page:
        count = offered(page)
        click(page, "#match-canvas", SIZE, middles[14])
        double_click(page, "#satellite-canvas", ABOVE, (200, 200))
        expect(page.locator("#pairs tr")).to_have_count(5)
        page.locator("#match-tools").get_by_role("button", name="Undo").click()
        expect(page.locator("#pairs tr")).to_have_count(4)
        for pair in pairs[4:]:
            click(page, "#match-canvas", SIZE, pair[2:])
            click(page, "#satellite-canvas", ABOVE, pair[:2])
        assert offered(page) == count
        assert np.abs(read_points(site / "points.csv") - pairs).max() < 2

        page.keyboard.press("l")
        click(page, "#match-canvas", SIZE, middles[14])
        assert offered(page) == count - 1
        page.reload()
        assert offered(page) == count - 1
        page.locator("#resolution").fill("0.105")
        page.locator("#accept").click()
        count = offered(page)
        assert scale_in(site) == 0.105 and not saved_lot(page, site).spaces

        other = second_tab(page)
        offered(other)
        other.route("**/api/workspace/version", lambda route: None)
        page.locator("#accept").dblclick()
        expect(page.locator("#selected-count")).to_have_text(f"{count} spaces selected")
        saved(page)
        other.locator("#accept").click()
        expect(other.locator("#alert")).to_contain_text("marked already")
        centres = saved_lot(other, site).outlines.mean(axis=1)
        assert 26 <= len(centres) == count
        gaps = np.linalg.norm(centres[:, None] - middles, axis=-1)
        assert 14 not in gaps.argmin(axis=1) and np.median(gaps.min(axis=1)) < 8
        page.locator("#delete").click()
        assert not saved_lot(page, site).spaces


def test_the_scale_is_checked_and_measured_and_goes_with_its_image(scene, site, pairs, tmp_path):
    write_points(site / "points.csv", pairs)
    write_json(site / "workspace.json", {"version": 1, "metres_per_pixel": 10})
    write_image(
        tmp_path / "new.jpg", scene.park.from_above(scene.occupied, np.random.default_rng(1))
    )
    with setting_up(site, "match") as page:
        expect(page.locator("#match-problem")).to_contain_text("At 10 m per pixel")
        expect(page.locator("#pairs tr")).to_have_count(6)
        page.keyboard.press("r")
        click(page, "#satellite-canvas", ABOVE, (70, 200), (330, 200))
        page.get_by_label("Length").fill("10")
        page.keyboard.press("Enter")
        offered(page)
        measured = scale_in(site)
        assert measured == pytest.approx(0.1, abs=0.001)
        page.locator("#resolution").fill("10")
        page.keyboard.press("Enter")
        expect(page.locator("#alert")).to_contain_text("That scale was not used")

        page.locator("#satellite-file").set_input_files(tmp_path / "new.jpg")
        expect(page.locator("#alert")).to_contain_text("The pairs belonged to the old one")
        assert scale_in(site) is None and not len(read_points(site / "points.csv"))
        expect(page.locator("#fit-note")).to_be_empty()
        page.locator("#match-tools").get_by_role("button", name="Undo").click()
        saved(page)
        assert np.allclose(read_points(site / "points.csv"), pairs, atol=0.01)
        assert scale_in(site) == measured
        assert [path.name for path in site.glob("satellite.*")] == ["satellite.png"]


def test_a_doubtful_fit_is_not_accepted_unawares(site, pairs):
    on_two_kerbs = np.array([(x, y) for y in (65, 280) for x in (70, 200, 330)], float)
    seen = geometry.transform(fit_homography(pairs).matrix, on_two_kerbs)
    on_two_kerbs[4, 0] += 26
    write_points(site / "points.csv", np.hstack([on_two_kerbs, seen]))
    with setting_up(site, "match") as page:
        expect(page.locator("#fit-note")).to_contain_text("it could be any of")
        expect(page.locator("#pairs tr").nth(4)).to_contain_text("5 suspect")
        expect(page.locator("#accept")).to_be_disabled()
        page.get_by_label("Remove pair 5").click()
        page.get_by_label("Remove pair 2").click()
        expect(page.locator("#proposals-note")).to_contain_text("px off")
        page.locator("#accept").click()
        expect(page.locator("dialog")).to_contain_text("a slip would not show")
        page.keyboard.press("Enter")
        expect(page.locator("dialog")).to_have_count(0)
        assert not saved_lot(page, site).spaces
