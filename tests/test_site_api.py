import json
import shutil
from datetime import datetime, timedelta

import numpy as np
import pytest
from cameras import PASSWORD, http_camera, self_signed
from fastapi.testclient import TestClient
from helpers import ROOT, contents
from sites import copy_lot, counts, jpeg, served, site_when, statuses, with_password, write_site

from parksight.web.server import create_app, open_site

TOKEN = "correct-horse-battery"


def test_the_site_is_watched_at_once_and_described_in_its_own_time_zone(scene, tmp_path):
    copy_lot(scene, tmp_path / "north")
    with http_camera(scene.picture.read_bytes) as camera:
        north = {"name": "north", "source": with_password(camera)}
        write_site(tmp_path, north, timezone="Asia/Tokyo")
        with served(tmp_path) as client:
            site = site_when(client, lambda site: statuses(site) == ["live"])
            states = client.get("/api/states").json()
            assert "parksight" in client.get("/metrics").text
    first, north = site["spaces"][0], site["cameras"][0]
    assert counts(site) == counts(states) == (10, 20, 0) and states["live"]
    assert first | {"id": "north/1", "state": "occupied", "cameras": ["north"]} == first
    assert (first["zone"], first["kind"], north["problem"]) == (None, None, None)
    assert states["since"]["1"] == first["since"]
    for time in (first["since"], north["last_frame"]):
        assert datetime.fromisoformat(time).utcoffset() == timedelta(hours=9)
    assert (tmp_path / "history.sqlite").exists()


def test_a_released_workspace_is_a_site_of_one(tmp_path):
    folder = shutil.copytree(ROOT / "tests/stored/v1/workspace", tmp_path / "workspace")
    with served(folder) as client:
        states = client.get("/api/states").json()
        assert states["camera"] == "north" and not states["live"]
        assert client.get("/cameras/north/api/states").json() == states
        assert "main.js" in client.get("/").text and "home.js" in client.get("/home.html").text
        site = client.get("/api/site").json()
        assert statuses(site) == ["unset"] and site["unknown"] == len(states["spaces"])

        assert client.post("/api/cameras", json={"name": "a/b <c>"}).is_success
        assert "home.js" in client.get("/").text and client.get("/api/states").json() == states
        assert "main.js" in client.get("/cameras/a%2Fb%20%3Cc%3E").text
        assert client.get("/cameras/a%2Fb%20%3Cc%3E/api/workspace").json()["spaces"] == []
        assert client.get("/cameras/west/api/states").status_code == 404


def test_a_camera_added_on_the_page_is_watched_once_it_is_marked(scene, tmp_path):
    spaces = json.loads(scene.lot.read_text())["spaces"]
    write_site(tmp_path)
    with http_camera(scene.picture.read_bytes) as camera, served(tmp_path) as client:
        client.post("/api/cameras", json={"name": "yard", "address": with_password(camera)})
        assert statuses(client.get("/api/site").json()) == ["unset"]
        assert client.post("/cameras/yard/api/snapshot", json={"as_reference": True}).is_success
        revision = {"If-Match": client.get("/cameras/yard/api/workspace").json()["revision"]}
        client.put("/cameras/yard/api/lot", json={"spaces": spaces}, headers=revision)
        site_when(client, lambda site: counts(site) == (10, 20, 0))


def test_connecting_saves_the_address_and_touches_no_picture(scene, tmp_path):
    copy_lot(scene, folder := tmp_path / "north")
    before = contents(folder)
    with http_camera(jpeg(np.zeros_like(scene.frame()))) as camera:
        with served(folder) as client:
            address = with_password(camera, "/mjpeg")
            assert client.put("/api/camera", json={"address": address}).is_success
            site_when(client, lambda site: statuses(site) == ["unreadable"])
            for path in ("api/site", "api/camera", "api/states", "api/workspace", "site.toml"):
                assert PASSWORD not in client.get(f"/{path}").text
        assert {path: path.read_bytes() for path in before} == before

        camera.picture = scene.picture.read_bytes
        with served(folder) as client:
            site_when(client, lambda site: counts(site) == (10, 20, 0))


def test_only_an_address_from_the_command_line_gets_the_environments_password(
    scene, tmp_path, monkeypatch
):
    monkeypatch.setenv("PARKSIGHT_CAMERA_PASSWORD", PASSWORD)
    copy_lot(scene, folder := tmp_path / "north")
    with http_camera(scene.picture.read_bytes) as camera:
        site = open_site(folder, camera.address + "/mjpeg", {"timeout": 2})
        with TestClient(create_app(site), "http://127.0.0.1") as client:
            site_when(client, lambda site: statuses(site) == ["live"])
            client.put("/api/camera", json={"address": camera.address + "/other"})
            site_when(client, lambda site: "401" in (site["cameras"][0]["problem"] or ""))


def test_a_self_signed_camera_names_its_certificate_and_works_once_it_is_trusted(scene, tmp_path):
    copy_lot(scene, folder := tmp_path / "north")
    files, pin = self_signed(tmp_path)
    with http_camera(scene.picture.read_bytes, tls=files) as camera, served(folder) as client:
        change = {"address": with_password(camera), "settings": {"timeout": 2}}
        client.put("/api/camera", json=change)
        site_when(client, lambda site: pin in (site["cameras"][0]["problem"] or ""))
        client.put("/api/camera", json={"settings": {"certificate": pin, "timeout": None}})
        site_when(client, lambda site: counts(site) == (10, 20, 0))


@pytest.mark.parametrize(
    "change",
    [
        {"address": "north.jpg"},
        {"address": "ftp://127.0.0.1/a"},
        {"settings": {"password_env": "HOME"}},
        {"settings": {"lot": "other.json"}},
        {"settings": {"interval": True}},
    ],
)
def test_the_page_sets_only_what_is_a_cameras_own(tmp_path, change):
    with served(tmp_path) as client:
        assert client.put("/api/camera", json=change).status_code == 400
    assert not (tmp_path / "site.toml").exists()


def test_every_route_needs_the_token(tmp_path):
    with served(tmp_path, TOKEN) as client:
        schema = client.get("/openapi.json", headers={"Authorization": f"Bearer {TOKEN}"}).json()
        assert {"/api/site", "/healthz", "/metrics"} <= schema["paths"].keys()
        for path, methods in schema["paths"].items():
            for method in methods:
                assert client.request(method, path).status_code == 401
                assert client.request(method, f"/cameras/{tmp_path.name}{path}").status_code == 401


def test_the_sign_in_form_gives_a_lasting_cookie_that_leaves_another_servers_alone(tmp_path):
    with served(tmp_path / "a", TOKEN) as first, served(tmp_path / "b", TOKEN[::-1]) as second:
        form = first.get("/home.html")
        assert form.status_code == 401 and 'type="password"' in form.text
        assert "not the token" in first.post("/sign-in", data={"token": "wrong"}).text

        fields = {"token": TOKEN, "next": "//127.0.0.1:9/"}
        answer = first.post("/sign-in", data=fields, follow_redirects=False)
        cookie = answer.headers["set-cookie"]
        assert answer.headers["location"] == "/" and "Max-Age=34560000" in cookie
        assert TOKEN not in cookie and "HttpOnly" in cookie

        second.cookies = first.cookies
        assert second.get("/api/site").status_code == 401
        second.get(f"/?token={TOKEN[::-1]}")
        first.cookies = second.cookies
        assert first.get("/api/site").is_success and second.get("/api/site").is_success
