import json
import shutil

import pytest
from fastapi.testclient import TestClient
from helpers import refused

from parksight.web.server import create_app

TOKEN = "correct-horse-battery"


@pytest.fixture
def client(tmp_path, scene):
    with TestClient(create_app(tmp_path / "site"), "http://127.0.0.1:8000") as client:
        assert client.put(
            "/api/pictures/camera?name=n.jpg", content=scene.picture.read_bytes()
        ).is_success
        yield client


def save(client, spaces, revision=None):
    revision = revision or client.get("/api/workspace").json()["revision"]
    return client.put("/api/lot", json={"spaces": spaces}, headers={"If-Match": revision})


@pytest.fixture
def spaces(scene):
    return json.loads(scene.lot.read_text())["spaces"]


def test_saving_gives_states_and_a_stale_tab_is_refused(client, scene, spaces, tmp_path):
    stale = client.get("/api/workspace").json()["revision"]
    assert [state for _, state in save(client, spaces).json()["states"]] == scene.states()
    assert (
        save(client, [], stale).status_code
        == client.put("/api/lot", json={"spaces": []}).status_code
        == 409
    )
    assert "repeated ids" in save(client, spaces + spaces[:1]).json()["detail"]
    assert json.loads((tmp_path / "site/lot.json").read_text())["spaces"] == spaces
    states = client.get("/api/states").json()
    assert (states["occupied"], states["empty"], states["live"]) == (10, 20, False)
    assert "/api/states" in client.get("/openapi.json").json()["paths"]


def test_labels_follow_a_rename_and_outlive_a_deletion(client, spaces, tmp_path):
    save(client, spaces)
    (labels := tmp_path / "site/labels.csv").write_text(
        "frame,space,state\nn.jpg,1,occupied\nn.jpg,2,empty\n"
    )
    renamed = {**spaces[0], "id": "=bay"}
    save(client, [renamed, *spaces[2:]])
    assert labels.read_text().split()[1:] == ["n.jpg,'=bay,occupied"]
    save(client, [renamed, *spaces[1:]])
    assert sorted(labels.read_text().split()[1:]) == ["n.jpg,'=bay,occupied", "n.jpg,2,empty"]


def test_a_list_that_deletes_one_space_and_gives_its_name_to_another(client, spaces, tmp_path):
    save(client, spaces)
    (labels := tmp_path / "site/labels.csv").write_text("frame,space,state\nn.jpg,1,1\nn.jpg,2,0\n")
    save(client, [{**spaces[1], "id": "1"}, {"id": "2", "point": [5, 5]}])
    assert labels.read_text().split()[1:] == ["n.jpg,1,0"]
    first, second = client.get("/api/workspace").json()["identities"]
    assert first == "2" and second not in ("1", "2")


def test_what_people_added_to_the_files_outlives_edits(client, spaces, scene, tmp_path):
    site = tmp_path / "site"
    save(client, spaces)
    lot = json.loads((site / "lot.json").read_text()) | {"owner": "Facilities"}
    lot["spaces"][0]["charger"] = True
    (site / "lot.json").write_text(json.dumps(lot))
    (site / "labels.csv").write_text("frame,space,state,note\nn.jpg,1,,van\nn.jpg,2,?,\n")
    (site / "points.csv").write_text("satellite_x,satellite_y,camera_x,camera_y,at\n1,2,3,4,gate\n")

    save(client, [{**spaces[0], "id": "bay"}, *spaces[1:]])
    client.put("/api/pictures/camera?name=n.jpg", content=scene.picture.read_bytes())
    seen = {"If-Match": client.get("/api/match").json()["revision"]}
    client.put("/api/match", json={"pairs": [[5, 6, 7, 8], [1, 2, 3, 9]]}, headers=seen)

    lot = json.loads((site / "lot.json").read_text())
    assert lot["owner"] == "Facilities"
    assert lot["spaces"][0] == {**spaces[0], "id": "bay", "charger": True}
    assert (site / "labels.csv").read_text().split()[1:] == ["n.jpg,bay,,van", "n.jpg,2,?,"]
    assert (site / "points.csv").read_text().split()[1:] == [
        "5.0,6.0,7.0,8.0,",
        "1.0,2.0,3.0,9.0,gate",
    ]


def test_without_a_camera_the_last_frame_is_shown(client, spaces, scene):
    save(client, spaces)
    for name in ("x9.jpg", "x10.jpg"):
        client.put(f"/api/pictures/frame?name={name}", content=scene.picture.read_bytes())
    assert client.get("/api/states").json()["frame"] == "x10.jpg"


def test_host_origin_and_size_are_checked(client):
    assert client.get("/api/workspace", headers={"Host": "rebound.example"}).status_code == 400
    for origin in ("http://other.example", "http://127.0.0.1:9", "null"):
        assert client.post("/api/row", headers={"Origin": origin}).status_code == 403
    upload = "/api/pictures/frame?name=a.jpg"
    assert client.put(upload, headers={"Content-Length": str(1 << 40)}).status_code == 413
    assert client.put(upload, content=iter([b"x"])).status_code == 411
    assert "not a picture" in client.put(upload, content=b"<script>").json()["detail"]
    assert "default-src 'self'" in client.get("/").headers["Content-Security-Policy"]


def test_nothing_outside_the_workspace_is_read_or_written(client, scene, tmp_path):
    site, secret = tmp_path / "site", shutil.copy(scene.picture, tmp_path / "secret.jpg")
    client.put(
        "/api/pictures/frame", params={"name": "../../evil.jpg"}, content=secret.read_bytes()
    )
    assert [path.parent for path in tmp_path.rglob("evil.jpg")] == [site / "frames"]
    shutil.rmtree(site / "frames")
    (site / "frames").symlink_to(scene.folder)
    (site / "satellite.jpg").symlink_to(secret)
    (site / "lot.json").write_text(
        (site / "lot.json").read_text().replace("camera.png", "../secret.jpg")
    )
    for path in (
        "api/pictures/camera",
        "api/pictures/satellite",
        "..%2f..%2fserver.py",
        "lot.json",
    ):
        assert client.get(f"/{path}").is_client_error
    for address in (str(secret), f"file://{secret}"):
        assert client.post("/api/snapshot", json={"address": address}).status_code == 400


def test_beyond_loopback_needs_a_token(tmp_path):
    assert "token" in refused("serve", tmp_path, "--host", "0.0.0.0")
    with TestClient(create_app(tmp_path, TOKEN), "http://127.0.0.1:8000") as client:
        for path in ("/", "/api/workspace", "/main.js", "/?token=wrong"):
            assert client.get(path).status_code == 401
        assert client.get("/api/workspace", headers={"Authorization": f"Bearer {TOKEN}"}).is_success
        assert TOKEN not in str(client.get(f"/?token={TOKEN}").url)
        assert client.get("/api/workspace").is_success
