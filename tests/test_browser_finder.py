"""Proposed and offered spaces on the set-up page, in a real browser."""

import numpy as np
from browsing import click, drag, saved_lot, setting_up, workspace_of
from helpers import write_json
from playwright.sync_api import expect

from parksight_core import geometry
from parksight_core.lots import Lot


def test_a_new_picture_proposes_spaces_to_sweep_away_and_accept(scene, tmp_path):
    truth = Lot.load(scene.lot)
    centres, size = truth.outlines.mean(axis=1), truth.image_size
    with setting_up(tmp_path) as page:
        page.locator("#camera-file").set_input_files(scene.picture)
        expect(page.locator("#finder-accept")).to_be_visible()
        assert not Lot.load(tmp_path / "lot.json").spaces
        page.locator("#finder-sweep").click()
        drag(page, "#mark-canvas", size, centres[0], centres[9])
        click(page, "#mark-canvas", size, centres[3])
        page.locator("#finder-accept").click()
        expect(page.locator("#finder-find")).to_be_visible()
        outlines = saved_lot(page, tmp_path).outlines
        marked = np.any([geometry.contains(outline, centres) for outline in outlines], axis=0)
        assert np.flatnonzero(marked[:10]).tolist() == [3]
        assert marked[10:].mean() > 0.85
        page.locator("#undo").click()
        expect(page.locator("#finder-accept")).to_have_text(f"Accept {len(outlines)}")
        assert not saved_lot(page, tmp_path).spaces


def test_an_offer_is_added_only_when_accepted(scene, tmp_path):
    truth, workspace = Lot.load(scene.lot), workspace_of(scene, tmp_path, slice(29))
    spot = {"polygon": truth.outlines[29].tolist(), "minutes": 300, "last_seen": "2027-01-04T12Z"}
    offers = {"version": 1, "image_size": truth.image_size, "spots": [spot]}
    write_json(workspace / "offers.json", offers)
    with setting_up(workspace) as page:
        expect(page.locator("#finder-note")).to_contain_text("Cars keep parking in 1 place")
        assert len(Lot.load(workspace / "lot.json").spaces) == 29
        page.locator("#finder-accept").click()
        assert np.allclose(saved_lot(page, workspace).outlines, truth.outlines, atol=0.1)
