"""Drives the page in a real browser."""

import subprocess
from contextlib import contextmanager

import numpy as np
from helpers import COMMAND, process, program
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@contextmanager
def opened(workspace, *options):
    """Yields the page; on leaving, checks that no script failed and no request left the server."""
    chromium, faults = program("chromium"), []
    with process(
        *COMMAND, "serve", workspace, "--port", 0, *options, stdout=subprocess.PIPE
    ) as server:
        address = server.stdout.readline().split()[1]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium)
            page = browser.new_context(viewport={"width": 1440, "height": 860}).new_page()
            page.on("pageerror", faults.append)
            page.on(
                "request", lambda r: r.url.startswith((address, "data:")) or faults.append(r.url)
            )
            page.goto(address)
            yield page
            browser.close()
    assert not faults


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


def mark_row(page, size, corners, count, double=False):
    click(page, "#mark-canvas", size, *corners)
    page.locator("#row-double").set_checked(double)
    page.locator("#row-count").fill(str(count))
    page.keyboard.press("Enter")
    expect(page.locator("#row-form")).to_be_hidden()


def saved(page):
    expect(page.locator("#saved")).to_have_text("Saved")
