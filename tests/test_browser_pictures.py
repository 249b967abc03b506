"""In a real browser, replaced pictures, connected cameras and damaged files lose no work."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
from browsing import (
    click,
    one_browser,  # noqa: F401
    saved_lot,
    setting_up,
    workspace_of,
)
from helpers import A, contents, write_json
from playwright.sync_api import expect

from parksight.demo.datasets import CAMERAS
from parksight_core.images import encode_image, read_image, resize, write_image
from parksight_core.lots import Lot

SIZE = CAMERAS[A].image_size
POINTS = "satellite_x,satellite_y,camera_x,camera_y\n10,20,300,200\n"


def frames_in(site):
    return sorted(path.name for path in (site / "frames").iterdir())


def test_spaces_and_pairs_follow_a_tighter_sharper_picture_and_undo_brings_all_back(
    scene, tmp_path
):
    site = workspace_of(scene, tmp_path / "site")
    (site / "points.csv").write_text(POINTS)
    before, (x, y), (width, height) = Lot.load(site / "lot.json"), (32, 18), SIZE
    tighter = scene.frame(seed=1)[y : height - y, x : width - x]
    write_image(
        tmp_path / "tight.jpg", resize(tighter, sharper := (width * 3 // 2, height * 3 // 2))
    )
    write_image(
        tmp_path / "other.jpg", np.random.default_rng(0).integers(0, 255, (300, 300, 3), "u1")
    )

    def moved(points):
        return (points - np.array([x, y])) * np.divide(sharper, tighter.shape[1::-1])

    with setting_up(site) as page:
        page.locator("#camera-file").set_input_files(tmp_path / "tight.jpg")
        expect(page.locator("#alert")).to_contain_text("The spaces moved with it")
        lot = saved_lot(page, site)
        assert lot.image_size == sharper == read_image(lot.reference).shape[1::-1]
        assert np.abs(lot.outlines - moved(before.outlines)).max() < 2
        pair = np.loadtxt(site / "points.csv", delimiter=",", skiprows=1)
        assert np.allclose(pair, [10, 20, *moved([300, 200])], atol=2)

        page.locator("#camera-file").set_input_files(tmp_path / "other.jpg")
        expect(page.locator("dialog")).to_contain_text("does not look like")
        assert Lot.load(site / "lot.json").image_size == sharper
        page.get_by_role("button", name="Start with no spaces").click()
        expect(page.locator("#select-all")).to_be_hidden()
        assert saved_lot(page, site).image_size == (300, 300)

        page.locator("#undo").click()
        page.locator("#undo").click()
        lot = saved_lot(page, site)
        assert lot.ids == before.ids and np.abs(lot.outlines - before.outlines).max() < 0.02
        assert (read_image(lot.reference) == read_image(scene.picture)).all()
        assert np.allclose(
            np.loadtxt(site / "points.csv", delimiter=",", skiprows=1),
            [10, 20, 300, 200],
            atol=0.02,
        )
        assert frames_in(site) == ["north.jpg"]


@contextmanager
def snapshot_camera(image):
    content = encode_image(image, ".jpg")

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "image/jpeg")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/snapshot.jpg"
        finally:
            server.shutdown()


def test_a_camera_at_night_does_not_replace_the_reference(scene, tmp_path):
    site = workspace_of(scene, tmp_path / "site")
    before = contents(site)
    with snapshot_camera(scene.frame() // 100) as address, setting_up(site) as page:
        page.locator("#camera-address").fill(address)
        page.keyboard.press("Enter")
        page.locator("#take-picture").click()
        page.locator("dialog").get_by_role("button", name="Cancel").click()
        answer = page.request.post(
            page.url.split("#")[0] + "api/snapshot", data={"as_reference": True}
        )
        assert answer.status == 409
    assert before.items() <= contents(site).items() and frames_in(site) == ["north.jpg"]


def test_wrong_frames_leave_and_every_bad_upload_is_named(scene, tmp_path):
    site = tmp_path / "site"
    write_image(tmp_path / "wrong.png", np.zeros((90, 90, 3), np.uint8))
    write_image(tmp_path / "good.jpg", scene.frame(seed=2))
    (tmp_path / "text.jpg").write_text("no picture")
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(65 << 20)
    with setting_up(site) as page:
        page.locator("#camera-file").set_input_files(tmp_path / "wrong.png")
        expect(page.locator("#no-picture")).to_be_hidden()
        page.locator("#camera-file").set_input_files(scene.picture)
        expect(page.locator("#undo")).to_be_enabled()
        assert saved_lot(page, site).image_size == SIZE and frames_in(site) == ["north.jpg"]

        page.get_by_role("link", name="Label").click()
        bad = ["huge.jpg", "text.jpg", "wrong.png"]
        page.locator("#frame-files").set_input_files([tmp_path / n for n in (*bad, "good.jpg")])
        for name in bad:
            expect(page.locator("#alert")).to_contain_text(name)
        assert "--fit" not in page.locator("#alert").inner_text()
        assert frames_in(site) == ["good.jpg", "north.jpg"]

        (tmp_path / "wrong.png").rename(site / "frames/wrong.png")
        page.locator("#remove-frames").click()
        page.locator("dialog").get_by_label("good.jpg").check()
        page.locator("dialog").get_by_role("button", name="Remove").click()
        expect(page.locator("#frame-count")).to_contain_text("1 in the workspace")
        assert frames_in(site / ".removed") == ["good.jpg", "wrong.png"]


def test_a_faulty_file_is_named_and_hides_no_screen(scene, tmp_path):
    site = workspace_of(scene, tmp_path / "site", slice(3))
    document = json.loads((site / "lot.json").read_text())
    write_json(site / "lot.json", document | {"reference": str(scene.picture)})
    (site / "labels.csv").write_text("frame,space,state\nnorth.jpg,1,ocupied\n")
    (site / "points.csv").write_text(POINTS + "1,2,3,x\n")
    with setting_up(site, "match") as page:
        expect(page.locator("#match-problem")).to_contain_text("points.csv, line 3")
        page.get_by_role("link", name="Mark").click()
        expect(page.locator("#no-picture")).to_contain_text("north.jpg, lies outside")

        (site / "points.csv").unlink()
        (site / "frames/north.jpg").write_bytes(b"damaged")
        write_json(site / "lot.json", document)
        page.reload()
        expect(page.locator("#no-picture")).to_contain_text("north.jpg: not a picture")
        page.locator("#camera-file").set_input_files(scene.picture)
        page.get_by_role("button", name="Keep the spaces").click()
        expect(page.locator("#no-picture")).to_be_hidden()
        page.keyboard.press("c")
        click(page, "#mark-canvas", SIZE, (50, 50))
        assert saved_lot(page, site).ids == ["1", "2", "3", "4"]
