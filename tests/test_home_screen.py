"""The site's screens in a real browser."""

from browsing import PHONE, click, one_browser, opened, served, visiting  # noqa: F401
from cameras import http_camera
from playwright.sync_api import expect
from sites import copy_lot, edit_lot, opposite_lot, with_password, write_site

from parksight_core.lots import Lot

TOKEN = "correct-horse-battery"


def test_a_phone_signs_in_manages_a_camera_and_is_never_shown_old_counts(scene, tmp_path):
    lot = copy_lot(scene, tmp_path / "north")
    edit_lot(lot, lambda spaces: [space.update(zone="<b>A</b>") for space in spaces[:3]])
    write_site(tmp_path)
    with (
        http_camera(scene.picture.read_bytes) as camera,
        opened(tmp_path, "--token", TOKEN, device=PHONE) as page,
    ):
        page.locator("#token").fill(TOKEN)
        page.get_by_role("button", name="Sign in").click()
        home = page.url
        page.get_by_role("button", name="Add a camera").click()
        page.get_by_label("Name").fill("north")
        page.get_by_label("Address").fill("north.local")
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#dialog-fault")).to_contain_text("rtsp://")
        page.get_by_label("Address").fill(with_password(camera))
        page.get_by_text("More settings").click()
        page.get_by_label("Frozen after").fill("0")
        page.get_by_role("button", name="Save").click()
        page.wait_for_url("**/cameras/north/")

        page.goto(home)
        expect(page.locator("#free")).to_have_text("20")
        expect(page.locator("#zones .group-row")).to_have_text("<b>A</b>2 / 3")
        expect(page.locator(".camera polygon.empty")).to_have_count(20)
        expect(page.locator("#freshness")).to_contain_text("Live")
        page.locator("#places summary").click()
        expect(page.locator("#place-rows tr")).to_have_count(30)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

        page.route("**/api/site*", lambda _: None)  # the connection stalls
        expect(page.locator("#free")).to_have_text("\N{EN DASH}")
        expect(page.locator(".camera svg")).to_be_hidden()
        assert "Live" not in page.locator("body").inner_text()
        page.unroute_all(behavior="ignoreErrors")
        expect(page.locator("#free")).to_have_text("20")

        page.on("dialog", lambda question: question.accept())
        page.get_by_role("button", name="Settings of north").click()
        expect(page.get_by_label("Frozen after")).to_have_value("0")
        page.get_by_role("button", name="Remove").click()
        expect(page.locator("#no-cameras")).to_be_visible()
    assert lot.exists()


def test_clicking_the_same_place_in_two_pictures_links_it(scene, tmp_path):
    copy_lot(scene, tmp_path / "north")
    opposite_lot(scene, tmp_path / "south")
    write_site(tmp_path, *({"name": n, "source": f"{n}/{n}.jpg"} for n in ("north", "south")))
    lots = [Lot.load(tmp_path / name / "lot.json") for name in ("north", "south")]
    with served(tmp_path) as address, visiting(address) as page:
        expect(page.locator("#free")).to_have_text("40")
        page.get_by_role("link", name="Overlaps").click()
        summary = page.locator("#freshness")
        for linked, index in enumerate((0, 9, 20, 29)):
            expect(summary).to_have_text(f"{linked} linked · {60 - linked} places")
            for side, lot in enumerate(lots):
                click(page, f"#canvas-{side}", lot.image_size, lot.outlines[index].mean(axis=0))
        page.get_by_role("button", name="Link 26 more").click()
        expect(summary).to_have_text("30 linked · 30 places")
        page.get_by_role("button", name="Undo").click()
        page.get_by_role("button", name="Link 26 more").click()
        expect(summary).to_have_text("30 linked · 30 places")
        page.get_by_role("link", name="Now").click()
        expect(page.locator("#free")).to_have_text("20")
