"""Drives the page in a real browser."""

import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import uvicorn
from helpers import COMMAND, process, program, wait_for
from playwright.sync_api import expect, sync_playwright

from parksight.web.server import create_app
from parksight_core.lots import Lot

expect.set_options(timeout=30_000)
DESKTOP = {"viewport": {"width": 1440, "height": 860}}
PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}
# Each window would load the address bar's pop-ups, which no test needs. This option
# replaces Playwright's own, so it repeats what keeps the browser steady and off the network.
_DISABLED = (
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PaintHolding,HttpsUpgrades,"
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,MediaRouter,LensOverlay,"
    "OptimizationHints,NetworkTimeServiceQuerying,AimEnabled,PreconnectToSearch"
)
_running = []


@contextmanager
def chromium():
    """The browser that is running already, or else a new one."""
    if _running:
        yield _running[0]
        return
    path = program("chromium")
    with sync_playwright() as playwright:
        _running.append(
            playwright.chromium.launch(executable_path=path, args=[_DISABLED, "--disable-gpu"])
        )
        try:
            yield _running[0]
        finally:
            _running.pop().close()


@pytest.fixture(scope="module", autouse=True)
def one_browser():
    """Import it to share a browser. Not for the session: Playwright holds the event loop."""
    with chromium():
        yield


@contextmanager
def visiting(address, device=DESKTOP):
    """Yields the page; on leaving, checks that no script failed and no request left the server."""
    faults, origin = [], "/".join(address.split("/")[:3]) + "/"
    with chromium() as browser, browser.new_context(**device) as context:
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on(
            "request",
            lambda r: r.url.startswith((origin, "data:", "blob:")) or faults.append(r.url),
        )
        page = context.new_page()
        page.goto(address)
        try:
            yield page
        finally:
            assert not faults


@contextmanager
def opened(workspace, *options, device=DESKTOP):
    """The page of `parksight serve`, run as a process."""
    with (
        process(
            *COMMAND, "serve", workspace, "--port", 0, *options, stdout=subprocess.PIPE
        ) as server,
        visiting(server.stdout.readline().split()[1], device) as page,
    ):
        yield page


@contextmanager
def served(workspace):
    """The address of a server in this process, which starts much sooner."""
    config = uvicorn.Config(create_app(workspace), log_level="warning", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            wait_for(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def setting_up(workspace, step="mark", device=DESKTOP):
    with served(workspace) as address, visiting(f"{address}#{step}", device) as page:
        expect(page.locator(f"#step-{step}")).to_be_visible()
        yield page


def second_tab(page):
    other = page.context.new_page()
    other.goto(page.url)
    expect(other.locator("main:visible")).to_have_count(1)
    return other


def workspace_of(scene, folder, spaces=slice(None)):
    """A workspace with the scene's picture, as reference and frame, and some of its spaces."""
    (folder / "frames").mkdir(parents=True)
    reference = shutil.copy(scene.picture, folder / "frames")
    lot = Lot.load(scene.lot)
    replace(lot, spaces=lot.spaces[spaces], reference=folder / reference).save(folder / "lot.json")
    return folder


def saved_lot(page, workspace):
    saved(page)
    return Lot.load(workspace / "lot.json")


def on_screen(page, canvas, size, point):
    """Where a picture's pixel is shown, while the picture is fitted to its canvas."""
    box = page.locator(canvas).bounding_box()
    room = np.array([box["width"], box["height"]])
    return (
        [box["x"], box["y"]] + room / 2 + (point - np.divide(size, 2)) * min(room / size)
    ).tolist()


def click(page, canvas, size, *points):
    for point in points:
        page.mouse.click(*on_screen(page, canvas, size, np.array(point)))


def double_click(page, canvas, size, point):
    page.mouse.dblclick(*on_screen(page, canvas, size, np.array(point)))


def drag(page, canvas, size, start, end):
    page.mouse.move(*on_screen(page, canvas, size, np.array(start)))
    page.mouse.down()
    page.mouse.move(*on_screen(page, canvas, size, np.array(end)), steps=2)
    page.mouse.up()


def mark_row(page, size, corners, count, double=False):
    click(page, "#mark-canvas", size, *corners)
    page.locator("#row-double").set_checked(double)
    page.locator("#row-count").fill(str(count))
    page.keyboard.press("Enter")
    expect(page.locator("#row-form")).to_be_hidden()


def saved(page):
    expect(page.locator("#saved")).to_have_text("Saved")
