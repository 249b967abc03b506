"""A space's zone, kind, bay, added keys and identity."""

import json
from dataclasses import replace

import numpy as np
from helpers import write_json

from parksight_core.lots import Lot, Space


def load(folder, spaces, **more):
    document = {"version": 1, "image_size": [200, 100], "spaces": spaces, **more}
    return Lot.load(write_json(folder / "lot.json", document))


def test_attributes_and_added_keys_survive_a_save(tmp_path):
    spaces = [
        {"id": "1", "point": [10, 10], "zone": "level 1", "kind": "ev", "bay": "B1", "kw": 22},
        {"id": "2", "point": [50, 10], "zone": 3, "kind": {"of": "thing"}, "bay": True},
    ]
    lot = load(tmp_path, spaces, owner="Facilities")
    assert [(s.zone, s.kind, s.bay) for s in lot.spaces] == [("level 1", "ev", "B1"), (None,) * 3]
    lot.save(tmp_path / "again.json")
    saved = json.loads((tmp_path / "again.json").read_text())
    assert (saved["spaces"], saved["owner"]) == (spaces, "Facilities")


def test_an_identity_outlives_a_rename_and_is_never_shared(tmp_path):
    lot = load(tmp_path, [{"id": 90, "point": [10, 10]}])
    assert lot.identities == ["90"]
    renamed = replace(lot.spaces[0], id="89", stored_identity="90")
    by_hand = Space.marked(90, "point", [50, 10])
    replace(lot, spaces=(by_hand, renamed)).save(tmp_path / "lot.json")
    assert Lot.load(tmp_path / "lot.json").identities == ["90+", "90"]


def test_a_box_keeps_its_size_when_the_picture_turns():
    cos, sin = np.cos(0.2), np.sin(0.2)
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    box = Space.marked(1, "box", [100, 0, 150, 100])
    assert np.allclose(np.ptp(box.moved(turn).points, axis=0), [50, 100])
    assert np.allclose(box.moved(turn).moved(turn.T).points, box.points)
