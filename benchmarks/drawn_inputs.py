"""Drawn input for every feature, at any scale."""

import sys
import tarfile
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

import numpy as np
from common import frames_of, repeat_pklot

from apklot_tf.camera.homography import write_points
from parksight.demo.datasets import CAMERAS, draw_apklot, matching_points
from parksight.demo.scenery import CarPark
from parksight.lots import import_lot
from parksight_core.images import read_image, write_image
from parksight_core.lots import Space

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from helpers import noisy, write_video

A, B = CAMERAS


def prepare(work, drawn, scale):
    """Scale multiplies the frames, the satellite's pixels, the tiles and one lot's spaces."""
    repeat_pklot(drawn, work / "PKLot", scale)
    (work / "mirror").mkdir()
    with tarfile.open(work / "mirror/PKLot.tar.gz", "w:gz", dereference=True) as archive:
        archive.add(work / "PKLot", "PKLot")
    draw_apklot(work / "APKLOT", 4 * scale, scale, seed=7)

    site, frames, rng = work / "site", frames_of(work / "PKLot" / A), np.random.default_rng(7)
    for path in frames:
        write_image(site / "frames" / path.name, noisy(read_image(path), rng))
    write_image(site / "camera.jpg", read_image(frames[0]))
    lot = replace(import_lot(frames[0].with_suffix(".xml")), reference=site / "camera.jpg")
    lot.save(site / "lot.json")
    copies = islice(product(range(100), lot.spaces), 100 * scale)
    crowd = tuple(Space(f"{n}-{s.id}", s.mark, s.points + n / 4) for n, s in copies)
    replace(lot, spaces=crowd).save(work / "crowded.json")

    park = CarPark.random(7)
    above = park.from_above(rng.random(30) < 0.6, rng)
    write_image(site / "satellite.png", np.tile(above, (3 * scale, 3, 1)))
    write_points(site / "points.csv", matching_points(park, CAMERAS[A]))
    clip = [noisy(read_image(frames[0]), rng) for _ in range(10)]
    write_video(work / "clip.mp4", clip * 10 * scale, 25)
