"""Correcting and labelling through the server and its Label and Watch screens."""

import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from browsing import PHONE, click, one_browser, setting_up  # noqa: F401
from fastapi.testclient import TestClient
from helpers import ROOT, wait_for
from playwright.sync_api import expect

from parksight import Lot, Monitor
from parksight.live.watching import Update
from parksight.outputs import crop_store
from parksight.web.server import create_app
from parksight_core.images import write_image
from pklot_tf.adapt.corrections import carried_by, with_corrections
from pklot_tf.adapt.samples import SampleFolder

SIZE = (960, 540)


@pytest.fixture
def workspace(scene, tmp_path):
    folder = tmp_path / "north"
    for name in ("camera.png", "frames/a.jpg"):
        write_image(folder / name, scene.frame())
    replace(Lot.load(scene.lot), reference=folder / "camera.png").save(folder / "lot.json")
    return folder


def serving(workspace):
    return TestClient(create_app(workspace), "http://127.0.0.1:8000")


def state_of(client, space):
    return client.get("/api/states").json()["spaces"][space - 1]["state"]


def adapt(client):
    assert client.post("/api/adapt").is_success
    wait_for(lambda: client.get("/api/adapt").json()["state"] != "running")
    return client.get("/api/adapt").json()


def keep_crops(scene, workspace, occupancies):
    """As the service does, for a camera that shows each occupancy for half a minute."""
    monitor, folder = Monitor(workspace / "lot.json"), SampleFolder(workspace / "lot.memory/crops")
    crops = crop_store.CameraCrops(folder)
    for number, occupied in enumerate(occupancies):
        reading = monitor.read(frame := scene.frame(occupied))
        for seconds in range(30 * number, 30 * number + 30, 5):
            time = datetime.fromtimestamp(seconds, UTC)
            crops.offer(monitor.lot, Update("north", time, reading, [], frame))
    return folder.read_all()


def test_a_tap_is_right_at_once_is_listed_survives_a_restart_and_is_undone(workspace):
    with serving(workspace) as client:
        assert state_of(client, 2) == "empty"
        made = client.post("/api/corrections", json={"space": "2", "state": "occupied"}).json()
        assert state_of(client, 2) == "occupied"
        assert client.post(
            "/api/corrections", json={"space": "x", "state": "empty"}
        ).is_client_error
    with serving(workspace) as client:
        assert state_of(client, 2) == "occupied"
        (listed,) = client.get("/api/corrections").json()["corrections"]
        assert (listed["id"], listed["space"], listed["state"]) == (made["id"], "2", "occupied")
        assert client.get(f"/api/corrections/{made['id']}/picture").content[:2] == b"\xff\xd8"
        for _ in range(2):
            assert client.delete(f"/api/corrections/{made['id']}").is_success
        assert (
            state_of(client, 2) == "empty" and client.get("/api/corrections").json()["total"] == 0
        )


def test_adapting_takes_one_label_leaves_skipped_ones_and_can_be_undone(workspace):
    labels = workspace / "labels.csv"
    labels.write_text("frame,space,state,note\na.jpg,2,1,van\na.jpg,3,?,\ngone.jpg,5,1,\n")
    with serving(workspace) as client:
        crops = client.get("/api/labels").json()["crops"]
        assert [(c["state"], c["skipped"]) for c in crops] == [("occupied", False), (None, True)]
        for _ in range(2):
            assert adapt(client)["result"]["corrections"] == 1 and state_of(client, 2) == "occupied"
        assert "a.jpg,3,?" in labels.read_text()
        (listed,) = client.get("/api/corrections").json()["corrections"]
        client.delete(f"/api/corrections/{listed['id']}")
        adapt(client)
        assert state_of(client, 2) == "empty" and "a.jpg,2,?,van" in labels.read_text()


def test_a_failed_or_interrupted_run_keeps_the_model_and_shows_no_success(workspace):
    (workspace / "labels.csv").write_text("frame,space,state\na.jpg,2,1\n")
    with serving(workspace) as client:
        assert adapt(client)["state"] == "done"
        model = (workspace / "model/model.tflite").read_bytes()
        write_image(workspace / "frames/a.jpg", np.zeros((540, 960, 3), np.uint8))
        assert "can be seen" in adapt(client)["detail"]
    with serving(workspace) as client:
        assert client.get("/api/adapt").json()["state"] == "failed"
    assert (workspace / "model/model.tflite").read_bytes() == model


def test_labels_move_on_to_a_new_bundled_model(workspace, scene):
    """An earlier release's bundled network is played by a stored one that knows nothing."""
    (workspace / "labels.csv").write_text("frame,space,state\na.jpg,2,1\n")
    with serving(workspace) as client:
        adapt(client)
    file = workspace / "model/model.tflite"
    file.write_bytes(with_corrections(ROOT / "tests/stored/v1/model.tflite", carried_by(file)))
    with serving(workspace) as client:
        states = [space["state"] for space in client.get("/api/states").json()["spaces"]]
    assert states == ["occupied", "occupied", *scene.states()[2:]]


def test_a_released_adapted_model_stays_the_network_in_use(workspace):
    shutil.copytree(ROOT / "tests/stored/v1/run", workspace / "model")
    card = json.loads((workspace / "model/run.json").read_text())["card"]
    (workspace / "labels.csv").write_text("frame,space,state\na.jpg,1,0\n")
    with serving(workspace) as client:
        assert adapt(client)["state"] == "done" and state_of(client, 1) == "empty"
    adapted = json.loads((workspace / "model/run.json").read_text())["card"]
    assert adapted["crop"].items() >= card["crop"].items() and adapted["cameras"] == card["cameras"]


def test_the_crop_store_keeps_each_look_once_and_stays_bounded(scene, workspace, monkeypatch):
    assert len(keep_crops(scene, workspace, [scene.occupied] * 5)) == 30
    monkeypatch.setattr(crop_store, "MOST_CROPS", 36)
    kept = keep_crops(scene, workspace, [~scene.occupied] * 2)
    assert len(kept) == 36 and len({sample.space for sample in kept}) == 30


def test_label_asks_about_kept_crops_without_any_frame(scene, workspace):
    keep_crops(scene, workspace, [scene.occupied])
    shutil.rmtree(workspace / "frames")
    with serving(workspace) as client:
        first, second, _ = client.post("/api/suggestions", json={"count": 3}).json()["crops"]
        other = {"empty": "occupied", "occupied": "empty"}[first["guess"]]
        labels = [{**first, "state": other}, {**second, "state": "?"}]
        assert client.put("/api/labels", json={"labels": labels}).is_success
        assert adapt(client)["result"]["corrections"] == 1
        assert state_of(client, int(first["space"])) == other
        assert len(client.get("/api/labels").json()["crops"]) == 1


def test_the_watch_screen(workspace, scene):
    with setting_up(workspace, "watch") as page:
        occupied = page.locator("#watch-counts .occupied b")
        expect(occupied).to_have_text("10")
        click(page, "#watch-canvas", SIZE, Lot.load(scene.lot).outlines[1].mean(axis=0))
        expect(occupied).to_have_text("11")
        page.locator("#corrections button").click()
        expect(occupied).to_have_text("10")
        expect(page.locator("#corrections li")).to_have_count(0)

        page.route("**/api/watch", lambda route: None)  # stalls
        expect(page.locator("#watch-counts .unknown b")).to_have_text("30")
        expect(page.locator("#watch-hint")).to_contain_text("server")
        page.unroute("**/api/watch")
        expect(occupied).to_have_text("10")


def test_the_label_screen_on_a_phone(workspace):
    labels = workspace / "labels.csv"
    labels.write_text("frame,space,state\na.jpg,1,ocupied\n")
    with setting_up(workspace, "label", device=PHONE) as page:
        expect(page.locator("#label-hint")).to_contain_text("labels.csv, line 2")
        labels.write_text("frame,space,state\na.jpg,2,\na.jpg,3,\n")
        page.reload()

        held = []
        page.route("**/api/suggestions", lambda route: held.append((route, route.fetch())))
        expect(page.locator(".crop")).to_have_count(2)
        page.get_by_role("button", name="Suggest").click()
        wait_for(lambda: page.title() and held)
        page.locator(".crop .flip").first.click()
        page.locator(".crop .skip").nth(1).click()
        held[0][0].fulfill(response=held[0][1])
        expect(page.locator(".crop")).to_have_count(26)
        expect(page.locator("#adapt")).to_have_text("Confirm 24 and adapt")
        expect(page.locator("#adapt")).to_be_in_viewport()

        def fail_one_poll(route):
            if route.request.method == "GET" and not held[1:]:
                held.append(route.abort())
            else:
                route.continue_()

        page.route("**/api/adapt", fail_one_poll)
        page.locator("#adapt").click()
        expect(page.locator("#adapt-result")).to_contain_text("On your 25 labels")
        expect(page.locator("#adapt-progress")).to_be_hidden()
    assert len(held) == 2 and labels.read_text().splitlines()[1:3] == [
        "a.jpg,2,occupied",
        "a.jpg,3,?",
    ]
