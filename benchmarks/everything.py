"""Times every feature through the command line, the Python API and HTTP, on drawn input.

Each is run on a small input and on one ten times its size. It prints a Markdown table.
"""

import json
import resource
import subprocess
import sys
import urllib.request
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from common import PARKSIGHT, frames_of, parksight, repeat_pklot, scratch, seconds_of

import parksight as api
from apklot_tf.homography import write_points
from parksight.demo.datasets import CAMERAS, draw_apklot, draw_pklot, matching_points
from parksight.demo.scenery import CarPark
from parksight.lot_formats import import_lot
from parksight_core.images import read_image, write_image
from parksight_core.lots import Space

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from helpers import noisy, write_video

A, B = CAMERAS


def prepare(work, drawn, scale):
    """Scale multiplies the frames, the satellite pixels and images, and one lot's spaces."""
    repeat_pklot(drawn, work / "PKLot", scale)
    draw_apklot(work / "APKLOT", 4 * scale, scale, seed=7)
    site, frames, rng = work / "site", frames_of(work / "PKLot" / A), np.random.default_rng(7)
    (site / "frames").mkdir(parents=True)
    for path in frames:
        (site / "frames" / path.name).write_bytes(path.read_bytes())
    lot = replace(
        import_lot(frames[0].with_suffix(".xml")), reference=site / "frames" / frames[0].name
    )
    lot.save(site / "lot.json")
    crowd = [
        Space(f"{n}-{s.id}", s.mark, s.points + n / 4) for n in range(3 * scale) for s in lot.spaces
    ]
    replace(lot, spaces=tuple(crowd)).save(work / "crowded.json")
    park = CarPark.random(7)
    write_image(
        site / "satellite.png",
        np.tile(park.from_above(rng.random(30) < 0.6, rng), (2 * scale, 2, 1)),
    )
    write_points(site / "points.csv", matching_points(park, CAMERAS[A]))
    write_video(
        work / "clip.mp4", [noisy(read_image(frames[0]), rng) for _ in range(10)] * 5 * scale, 25
    )
    return site, lot.reference


def commands(work, site, picture, scale):
    records, run, blocks, lot = (
        work / "records",
        work / "run",
        work / "blocks",
        ["--lot", site / "lot.json"],
    )
    satellite = [site / "satellite.png", "--metres-per-pixel", 0.1]
    view = [*satellite, "--camera", picture, "--points", site / "points.csv"]
    unet = ["--steps", 4 * scale, "--crop", 64, "--no-pretrained"]
    return {
        "pklot convert": [work / "PKLot", "--out", records],
        "pklot train": [records, "--camera", A, "--annotation", "box", "--epochs", 3, "--out", run],
        "pklot evaluate": [run, records],
        "pklot finetune": [
            run,
            records,
            "--camera",
            B,
            "--samples",
            100 * scale,
            "--out",
            work / "tuned",
        ],
        "pklot pretrain": [
            records,
            "--steps",
            10 * scale,
            "--no-pretrained",
            "--out",
            work / "general",
        ],
        "pklot matrix": [records, "--annotation", "box", "--epochs", 1, "--out", work / "matrix"],
        "pklot grid": [
            records,
            "--base",
            run,
            "--sizes",
            100,
            "--runs",
            scale,
            "--out",
            work / "grid",
        ],
        "export": [run, "--format", "litert", "--int8", "--out", work / "m.tflite"],
        "apklot convert": [work / "APKLOT", "--metres-per-pixel", 0.1, "--out", blocks],
        "apklot train": [blocks, *unet, "--out", work / "unet"],
        "apklot evaluate": ["bundled", blocks],
        "apklot grid": [blocks, *unet, "--only", "0j-16b-0.01l-0.00001r", "--out", work / "unets"],
        "apklot render-views": [blocks, "--out", work / "views"],
        "apklot evaluate-camera": [work / "views/pairs.csv", "--out", work / "camera"],
        "apklot segment": [*satellite, "--out", work / "segmented"],
        "apklot homography": [site / "points.csv"],
        "apklot project": ["--satellite", *view, "--out", work / "projected"],
        "apklot stalls": [*view, "--out", work / "stalls.json"],
        "lot export": [
            work / "crowded.json",
            "--format",
            "labelme",
            "--out",
            work / "labelme.json",
        ],
        "lot import": [work / "labelme.json", "--out", work / "imported.json"],
        "predict": [site / "frames", *lot, "--json"],
        "watch": [work / "clip.mp4", *lot],
        "suggest": [site / "frames", *lot, "--count", 10 * scale, "--out", work / "labels.csv"],
        "adapt": [site / "frames", *lot, "--out", work / "adapted"],
    }


def python_calls(work, site, picture):
    image, monitor = read_image(picture), api.Monitor(work / "crowded.json")
    monitor.read(image)
    return {
        "Lot.load": lambda: api.Lot.load(work / "crowded.json"),
        "Monitor.read": lambda: monitor.read(image),
        "watch": lambda: sum(1 for _ in api.watch(work / "clip.mp4", site / "lot.json")),
    }


def http_calls(address, work, picture):
    def call(method, path, body=None, revision=""):
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "If-Match": revision}
        with urllib.request.urlopen(
            urllib.request.Request(f"{address}api/{path}", data, headers, method=method)
        ) as reply:
            return reply.read()

    revision = json.loads(call("GET", "workspace"))["revision"]
    crowded = {"spaces": json.loads((work / "crowded.json").read_text())["spaces"]}
    return {
        "GET match": lambda: call("GET", "match"),
        "POST suggestions": lambda: call("POST", "suggestions", {"count": 100}, "none"),
        "GET labels": lambda: call("GET", "labels"),
        "PUT frame": lambda: call("PUT", "pictures/frame?name=0.jpg", picture.read_bytes()),
        "PUT lot": lambda: call("PUT", "lot", crowded, revision),
        "GET workspace": lambda: call("GET", "workspace"),
        "GET states, first": lambda: call("GET", "states"),
        "GET states": lambda: call("GET", "states"),
        "GET live picture": lambda: call("GET", "pictures/live"),
    }


def main():
    results = defaultdict(list)
    with scratch() as top:
        draw_pklot(top / "drawn", days=2, frames_a_day=6, seed=7)
        for scale in (1, 10):
            work = top / str(scale)
            site, picture = prepare(work, top / "drawn", scale)
            for words, arguments in commands(work, site, picture, scale).items():
                print(f"x{scale} {words}", file=sys.stderr)
                results[f"`{words}`"].append(parksight(words, *arguments))
            for name, work_once in python_calls(work, site, picture).items():
                seconds = seconds_of(work_once)
                results[f"Python `{name}`"].append(
                    (seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3)
                )
            with psutil.Popen(
                [*PARKSIGHT, "serve", site, "--port", "0"], stdout=subprocess.PIPE, text=True
            ) as server:
                try:
                    for name, request in http_calls(
                        server.stdout.readline().split()[1], work, picture
                    ).items():
                        results[f"HTTP {name}"].append(
                            (seconds_of(request), server.memory_info().rss / 1e6)
                        )
                finally:
                    server.terminate()
    print("| Feature | Small (s) | MB | Ten times (s) | MB |\n| --- | --: | --: | --: | --: |")
    for name, sizes in results.items():
        print(
            f"| {name} | "
            + " | ".join(f"{seconds:.3g} | {memory:.0f}" for seconds, memory in sizes)
            + " |"
        )


if __name__ == "__main__":
    main()
