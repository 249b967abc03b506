"""The supervisor through its two faces, with cameras on loopback."""

import shutil
import subprocess
import threading

import numpy as np
import pytest
from cameras import http_camera
from helpers import COMMAND, ROOT, invoke, json_lines, process, refused, run, wait_for, write_video
from sites import (
    copy_lot,
    counts,
    edit_lot,
    jpeg,
    served,
    site_when,
    statuses,
    with_password,
    write_site,
)

from parksight.live.watching import Watcher
from parksight.site.site_file import SiteFile
from parksight.site.supervisor import Supervisor
from parksight_core.images import write_image

QUICK = {"hold": 0, "interval": 0.2, "frozen_after": 0}


@pytest.fixture
def camera(scene):
    with http_camera(scene.picture.read_bytes) as camera:
        yield camera


@pytest.fixture
def north(scene, camera, tmp_path):
    copy_lot(scene, tmp_path / "north")
    return {"name": "north", "source": with_password(camera), **QUICK}


@pytest.fixture(scope="module")
def clip(scene, tmp_path_factory):
    arrived = scene.occupied | (np.arange(30) == 1)
    frames = [scene.frame()] * 2 + [scene.frame(arrived)] * 2
    return write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", frames)


def test_several_cameras_from_a_settings_file(scene, clip, tmp_path):
    both = {"source": str(clip), "lot": str(scene.lot)}
    file = write_site(tmp_path, {"name": "a", **both}, {"name": "b", "hold": 0, **both})
    cameras = [line["camera"] for line in json_lines(run("watch --settings", file).stdout)]
    assert (cameras.count("a"), cameras.count("b")) == (30, 31)


def test_recordings_are_read_in_the_order_of_their_times(scene, tmp_path):
    minutes = {"a": (0, 1, 2, 5), "b": (3, 4, 6)}
    pictures = [scene.frame(), scene.frame(~scene.occupied)]
    for name, taken in minutes.items():
        for number, minute in enumerate(taken):
            write_image(tmp_path / name / f"2024-03-01_08_0{minute}_00.jpg", pictures[number % 2])
    cameras = ({"name": name, "source": name, "lot": str(scene.lot), "hold": 0} for name in minutes)
    lines = json_lines(run("watch --settings", write_site(tmp_path, *cameras)).stdout)
    assert "".join(line["camera"] for line in lines if line["id"] == "1") == "aaabbab"


def test_a_recording_that_fails_lets_the_others_finish(scene, clip, tmp_path):
    write_image(tmp_path / "square.jpg", scene.frame()[:500, :500])
    sources = {"square": "square.jpg", "absent": "absent.mp4", "good": str(clip)}
    cameras = ({"name": n, "source": s, "lot": str(scene.lot)} for n, s in sources.items())
    result = invoke("watch --settings", write_site(tmp_path, *cameras))
    good = [line["state"] for line in json_lines(result.stdout) if line["camera"] == "good"]
    assert good == scene.states() and result.exit_code == 1
    assert "another shape" in result.stderr and "absent.mp4: no such" in result.stderr


def test_watch_refuses_when_no_camera_can_start(tmp_path):
    assert "no [[camera]]" in refused("watch --settings", write_site(tmp_path))
    file = write_site(tmp_path, {"name": "north", "source": "usb:0"})
    assert "north/lot.json: no such lot file" in refused("watch --settings", file)


def test_watch_fails_when_its_reader_has_gone(scene, camera):
    arguments = [with_password(camera), "--lot", scene.lot, "--hold", 0, "--interval", 0.2]
    with process(*COMMAND, "watch", *arguments, stdout=subprocess.PIPE) as watcher:
        assert watcher.stdout.readline().startswith("{")
        watcher.stdout.close()
        camera.picture = jpeg(scene.frame(~scene.occupied))
        assert watcher.wait(60) == 1


def test_a_camera_of_another_shape_fails_alone_until_it_is_given_a_fit(scene, north, tmp_path):
    copy_lot(scene, tmp_path / "south")
    with http_camera(jpeg(np.pad(scene.frame(), ((90, 90), (0, 0), (0, 0))))) as padded:
        write_site(tmp_path, north, {"name": "south", "source": with_password(padded), **QUICK})
        with served(tmp_path) as client:
            site = site_when(client, lambda site: statuses(site) == ["live", "unreadable"])
            assert counts(site) == (10, 20, 30) and "another shape" in site["cameras"][1]["problem"]
            assert client.get("/healthz").json()["status"] == "degraded"
            client.put("/cameras/south/api/camera", json={"settings": {"fit": "pad"}})
            site_when(client, lambda site: counts(site) == (20, 40, 0))
            assert client.get("/healthz").json()["status"] == "ok"


def test_edits_apply_without_a_restart_or_a_new_connection(north, camera, tmp_path):
    file, lot = write_site(tmp_path, north), tmp_path / "north/lot.json"
    with served(tmp_path) as client:
        since = site_when(client, lambda site: counts(site) == (10, 20, 0))["spaces"][0]["since"]
        connections = len(camera.requests)
        edit_lot(lot, lambda spaces: (spaces.pop(), spaces[0].update(zone="A")))
        site = site_when(client, lambda site: site["zones"])
        assert counts(site) == (10, 19, 0) and site["spaces"][0]["since"] == since

        reference = tmp_path / "north/north.jpg"
        reference.rename(tmp_path / "away.jpg")
        site = site_when(client, lambda site: statuses(site) == ["failed"])
        assert counts(site) == (0, 0, 29) and "reference" in site["cameras"][0]["problem"]
        (tmp_path / "away.jpg").rename(reference)
        site_when(client, lambda site: counts(site) == (10, 19, 0))

        supervisor = client.app.state.site.supervisor
        bundled = supervisor.models.of(supervisor.settings.cameras[0])
        shutil.copytree(ROOT / "tests/stored/v1/run", tmp_path / "run").rename(lot.parent / "model")
        wait_for(lambda: supervisor.workers["north"].files.camera.model is not bundled)
        assert len(camera.requests) == connections

        write_site(tmp_path, north, {**north, "name": "again", "lot": "north/lot.json"})
        site_when(client, lambda site: statuses(site) == ["live", "live"])
        file.write_text("[[camera]")
        site = site_when(client, lambda site: "settings" in site["faults"])
        assert statuses(site) == ["live", "live"]
        write_site(tmp_path)
        assert site_when(client, lambda site: not site["cameras"])["spaces"] == []


def test_the_watchdog_overrules_a_camera_whose_thread_hangs(north, tmp_path, monkeypatch):
    may_go_on, judge = threading.Event(), Watcher.__call__
    monkeypatch.setattr(Watcher, "__call__", lambda *both: may_go_on.wait() and judge(*both))
    may_go_on.set()
    with Supervisor(SiteFile(write_site(tmp_path, north | {"timeout": 2}))) as supervisor:
        wait_for(lambda: supervisor.state.counts["empty"] == 20)
        may_go_on.clear()
        wait_for(lambda: supervisor.state.counts["unknown"] == 30)
        assert supervisor.state.cameras["north"].status == "lost"

        hung = supervisor.workers["north"]
        monkeypatch.setattr("parksight.site.worker._HUNG_AFTER_S", 0)
        wait_for(lambda: supervisor.workers.get("north", hung) is not hung)
        monkeypatch.setattr("parksight.site.worker._HUNG_AFTER_S", 60)
        may_go_on.set()
        wait_for(lambda: supervisor.state.counts["empty"] == 20)
