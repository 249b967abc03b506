"""Sites for the tests: their files, a running server, and overlapping views of one car park."""

import json
import shutil
from contextlib import contextmanager

import tomlkit
from cameras import PASSWORD
from fastapi.testclient import TestClient
from helpers import B, wait_for

from parksight.demo.datasets import CAMERAS
from parksight.web.server import create_app
from parksight_core.images import encode_image, write_image
from parksight_core.lots import Lot, Space


def write_site(folder, *cameras, **settings):
    """Each camera's lot is NAME/lot.json, unless it says otherwise."""
    tables = [{"lot": f"{camera.get('name')}/lot.json", **camera} for camera in cameras]
    folder.mkdir(exist_ok=True)
    (folder / "site.toml").write_text(tomlkit.dumps({**settings, "camera": tables}))
    return folder / "site.toml"


def copy_lot(scene, folder):
    folder.mkdir(parents=True)
    shutil.copy(scene.picture, folder)
    return shutil.copy(scene.lot, folder / "lot.json")


def opposite_lot(scene, folder):
    """The same 30 spaces from the other side, numbered backwards. Gives the picture's file."""
    write_image(picture := folder / "south.jpg", scene.frame(pose=CAMERAS[B]))
    outlines = scene.park.outlines_from(CAMERAS[B])
    spaces = tuple(Space.marked(30 - n, "polygon", outline) for n, outline in enumerate(outlines))
    Lot(CAMERAS[B].image_size, spaces, reference=picture).save(folder / "lot.json")
    return picture


def edit_lot(path, edit):
    document = json.loads(path.read_text())
    edit(document["spaces"])
    path.with_suffix(".new").write_text(json.dumps(document))
    path.with_suffix(".new").replace(path)


def with_password(camera, path="/mjpeg"):
    return camera.address.replace("admin", f"admin:{PASSWORD}") + path


def jpeg(image):
    content = encode_image(image, ".jpg")
    return lambda: content


@contextmanager
def served(folder, token=None):
    with TestClient(create_app(folder, token), "http://127.0.0.1:8000") as client:
        yield client


def site_when(client, condition):
    """The first answer from /api/site that meets the condition."""
    return wait_for(lambda: condition(site := client.get("/api/site").json()) and site)


def counts(answer):
    return answer["occupied"], answer["empty"], answer["unknown"]


def statuses(site):
    return [camera["status"] for camera in site["cameras"]]
