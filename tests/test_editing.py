"""Edits through the API: repeats, restarts, replaced pictures and faulty files."""

import json
import shutil

import numpy as np
import pytest
from browsing import workspace_of
from fastapi.testclient import TestClient
from helpers import ROOT

from parksight.web.editing import set_attributes
from parksight.web.server import create_app
from parksight.web.workspace import Workspace
from parksight_core.errors import ParksightError
from parksight_core.images import encode_image, resize
from parksight_core.lots import Lot

BOX = {"id": "new", "box": [10, 10, 50, 50]}


@pytest.fixture
def site(scene, tmp_path):
    return workspace_of(scene, tmp_path / "site")


def client_of(site):
    return TestClient(create_app(site), "http://127.0.0.1:8000")


@pytest.fixture
def client(site):
    with client_of(site) as client:
        yield client


def send(client, change_id, *edits):
    return client.post("/api/edits", json={"id": change_id, "edits": edits})


def space(identity, before=None, after=None, **more):
    return {"what": "space", "identity": identity, "before": before, "after": after, **more}


def undo(client, outcome):
    edits = [e | {"before": e["after"], "after": e["before"]} for e in outcome["made"][::-1]]
    return send(client, "undo", *edits).json()


def offer(client, image, name="north.jpg"):
    content = encode_image(image, ".jpg")
    return client.put(f"/api/pictures/offers/camera?name={name}", content=content).json()


def test_a_change_sent_again_is_made_once_even_after_a_restart(site):
    with client_of(site) as client:
        send(client, "a", space("x", None, BOX))
        send(client, "b", space("x", BOX, None))
        assert "new" not in str(send(client, "a", space("x", None, BOX)).json()["now"]["spaces"])
        send(client, "c", space("y", None, BOX, new=True))
    with client_of(site) as client:
        assert send(client, "c", space("y", None, BOX, new=True)).json()["refusals"] == []
    assert Lot.load(site / "lot.json").ids[30:] == ["new"]


def test_edits_to_different_parts_of_one_space_both_hold(client, site):
    send(client, "a", space("x", None, BOX))
    send(client, "b", space("x", BOX, BOX | {"id": "gate"}))
    send(client, "c", space("x", BOX, BOX | {"box": [20, 20, 60, 60]}))
    assert send(client, "d", space("x", BOX, BOX | {"id": "door"})).json()["made"] == [None]
    set_attributes(Workspace(site), {"x": {"bay": "B12"}})
    saved = Lot.load(site / "lot.json").spaces[-1].to_json()
    assert saved == {"id": "gate", "box": [20, 20, 60, 60], "bay": "B12"}
    with pytest.raises(ParksightError, match="at most 100"):
        set_attributes(Workspace(site), {"x": {"zone": "z" * 101}})


def test_a_picture_that_cuts_off_spaces_is_not_taken_silently(client, site, scene):
    before, cut = (site / "lot.json").read_bytes(), scene.frame()[:, 380:]
    refusal = client.put("/api/pictures/camera?name=a.jpg", content=encode_image(cut, ".jpg"))
    assert refusal.status_code == 409 and "leaves out the spaces" in refusal.text
    assert (site / "lot.json").read_bytes() == before
    offered = offer(client, cut)
    made = send(client, "a", *offered["keep"]).json()
    assert len(made["now"]["spaces"]) == 30 - len(offered["outside"]) < 30
    assert undo(client, made)["now"]["identities"] == Lot.load(scene.lot).ids


def test_a_night_picture_is_not_taken_silently(client, scene):
    night = encode_image(scene.frame() // 6, ".jpg")
    assert client.put("/api/pictures/camera?name=a.jpg", content=night).status_code == 409


def test_starting_afresh_is_undone_only_while_that_loses_nothing(client, site, scene):
    (site / "labels.csv").write_text("frame,space,state\nnorth.jpg,1,occupied\n")
    made = send(client, "a", *offer(client, np.zeros((200, 200, 3), np.uint8))["clear"]).json()
    send(client, "b", space("x", None, BOX))
    before = (site / "lot.json").read_bytes()
    assert "marked on this picture since" in undo(client, made)["refusals"][0]
    assert (site / "lot.json").read_bytes() == before
    send(client, "c", space("x", BOX, None))
    with client_of(site) as restarted:
        assert len(undo(restarted, made)["now"]["spaces"]) == 30
    assert (site / "labels.csv").read_text().split()[1:] == ["north.jpg,1,occupied"]
    assert [path.read_bytes() for path in (site / "frames").iterdir()] == [
        scene.picture.read_bytes()
    ]


def test_an_edit_made_on_the_earlier_picture_lands_on_its_stall(client, site, scene):
    earlier = client.get("/api/workspace").json()["picture"]
    send(client, "a", *offer(client, resize(scene.frame(), (480, 270)))["keep"])
    send(client, "b", space("x", None, BOX, picture=earlier))
    assert Lot.load(site / "lot.json").spaces[-1].to_json()["box"] == [5, 5, 25, 25]


def test_a_name_does_not_inherit_the_labels_of_a_space_deleted_by_an_earlier_release(client, site):
    (site / "labels.csv").write_text("frame,space,state\nnorth.jpg,new,occupied\n")
    send(client, "a", space("x", None, BOX))
    assert (site / "labels.csv").read_text().split()[1:] == []
    assert "north.jpg,new,occupied" in (site / ".removed/labels.csv").read_text()


def test_edits_wait_while_the_lot_is_unreadable_and_a_rename_while_the_labels_are(client, site):
    lot = (site / "lot.json").read_text()
    (site / "lot.json").write_text(lot[:-9])
    assert send(client, "a", space("x", None, BOX)).status_code == 503
    (site / "lot.json").write_text(lot)
    (site / "labels.csv").write_text("frame,space,state\nnorth.jpg,1,ocupied\n")
    assert send(client, "a", space("x", None, BOX)).json()["refusals"] == []
    (refusal,) = send(client, "b", space("x", BOX, BOX | {"id": "gate"})).json()["refusals"]
    assert "labels.csv, line 2" in refusal and str(site) not in refusal


def test_a_new_satellite_image_brings_its_own_scale(client, site, scene):
    above = scene.park.from_above(scene.occupied, np.random.default_rng(0))
    client.put("/api/pictures/satellite?name=a.png", content=encode_image(above[::-1], ".png"))
    assert client.put("/api/resolution", json={"metres_per_pixel": 10}).status_code == 400
    client.put("/api/resolution", json={"metres_per_pixel": 0.3})
    query = {"name": "b.jpg", "world": "0.1\n0\n0\n-0.1\n500000\n5000000\n"}
    offered = client.put(
        "/api/pictures/offers/satellite", params=query, content=encode_image(above, ".jpg")
    )
    send(client, "a", *offered.json()["edits"])
    satellite = client.get("/api/match").json()["satellite"]
    assert satellite["resolution_from"] == "the world file"
    assert satellite["metres_per_pixel"] == pytest.approx(0.1)
    assert json.loads((site / "workspace.json").read_text())["metres_per_pixel"] is None


def test_the_marked_picture_cannot_be_removed_as_a_frame(client, site):
    assert client.post("/api/frames/remove", json={"names": ["north.jpg"]}).status_code == 400
    assert (site / "frames/north.jpg").exists()


def test_a_stored_workspace_gives_back_its_deleted_space(tmp_path):
    site = shutil.copytree(ROOT / "tests/stored/edits-v1", tmp_path / "site")
    with client_of(site) as client:
        now = send(client, "a", space("89", None, {"id": "88", "box": [10, 10, 40, 60]})).json()[
            "now"
        ]
    renamed, returned = Lot.load(site / "lot.json").spaces
    assert (renamed.id, renamed.identity, renamed.zone, renamed.bay) == (
        "89",
        "90",
        "level 1",
        "B12",
    )
    assert returned.extra == {"charger": 22} and now["left_out"] == [[20, 30]]
    assert sorted((site / "labels.csv").read_text().split()[1:]) == [
        "a.jpg,88,occupied",
        "a.jpg,89,empty",
    ]
