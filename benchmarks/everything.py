"""Times every feature through the command line, the Python API and HTTP, on drawn input.

Each is run on a small input and on one ten times its size. It prints a Markdown table. Linux only.
"""

import argparse
import json
import multiprocessing
import re
import subprocess
import sys
import time
import urllib.request
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, contextmanager
from itertools import chain
from pathlib import Path

from common import PARKSIGHT, parksight, scratch, seconds_of

SITE = "site/frames --lot site/lot.json"
MAP = "site/satellite.png --metres-per-pixel 0.1"
VIEW = f"{MAP} --camera site/camera.jpg --points site/points.csv"
UNET = "--steps {scale}0 --crop 64 --no-pretrained"
COMMANDS = {
    "pklot download": "fetched --url {mirror} --size {size} --sha256 {digest}",
    "pklot convert": "PKLot --out records",
    "pklot train": "records --camera SYNTHETIC-A --annotation box --epochs 5 --out run",
    "pklot evaluate": "run records",
    "pklot finetune": "run records --camera SYNTHETIC-B --samples {scale}00 --out tuned",
    "pklot pretrain": "records --steps {scale}0 --no-pretrained --out general",
    "pklot matrix": "records --annotation box --epochs 2 --out matrix",
    "pklot grid": "records --base run --sizes 100 --runs {scale} --out grid",
    "export --format litert": "run --int8 --out model.tflite",
    "export --format savedmodel": "run --out saved",
    "apklot convert": "APKLOT --metres-per-pixel 0.1 --out blocks",
    "apklot train": f"blocks {UNET} --out unet",
    "apklot evaluate": "bundled blocks",
    "apklot grid": f"blocks {UNET} --only 0j-16b-0.01l-0.00001r --out unets",
    "apklot render-views": "blocks --out views",
    "apklot evaluate-camera": "views/pairs.csv --out camera",
    "apklot segment": f"{MAP} --out segmented",
    "apklot homography": "site/points.csv",
    "apklot project": f"--satellite {VIEW} --out projected",
    "apklot stalls": f"{VIEW} --out stalls.json",
    "lot export": "crowded.json --format labelme --out labelme.json",
    "lot import": "labelme.json --out imported.json",
    "lot detect": "site/frames --out found.json",
    "predict": f"{SITE} --json",
    "predict --overlay": f"overlays {SITE}",
    "predict --video": "annotated.mp4 clip.mp4 --lot site/lot.json",
    "watch": "clip.mp4 --lot site/lot.json --history history.sqlite",
    "report": "history.sqlite --out report",
    "suggest": SITE + " --count {scale}0 --out labels.csv",
    "adapt": f"{SITE} --out adapted",
}


def peak_mb(pid="self"):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1e3


@contextmanager
def listening(*command):
    """Start a server that prints its address first."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield server.pid, re.search(rb"http://[\d.:]+/", server.stdout.readline())[0].decode()
        finally:
            server.terminate()


def time_commands(scale, wanted):
    from parksight_core.files import file_digest

    archive = Path("mirror/PKLot.tar.gz")
    values = {"scale": scale, "size": archive.stat().st_size, "digest": file_digest(archive)}
    mirror = [sys.executable, "-u", "-m", "http.server", "0", "-b", "127.0.0.1", "-d", "mirror"]
    with listening(*mirror) as (_, address):
        for words, rest in COMMANDS.items():
            if wanted(words):
                arguments = rest.format(mirror=address + archive.name, **values).split()
                yield f"`{words}`", parksight(words, *arguments)


def python_call(name):
    import parksight as api
    from parksight_core.images import read_image

    image, monitor = read_image(Path("site/camera.jpg")), api.Monitor("crowded.json")
    monitor.read(image)
    calls = {
        "Lot.load": lambda: api.Lot.load("crowded.json"),
        "Monitor": lambda: api.Monitor("crowded.json").read(image),
        "Monitor.read": lambda: monitor.read(image),
        "watch": lambda: sum(1 for _ in api.watch("clip.mp4", "site/lot.json")),
    }
    return seconds_of(calls[name]), peak_mb()


def time_python(wanted):
    """Each in a process of its own, so that its memory is its own."""
    for name in ("Lot.load", "Monitor", "Monitor.read", "watch"):
        if wanted(f"Python {name}"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                yield f"Python `{name}`", pool.submit(python_call, name).result()


def time_http(scale):
    started = time.perf_counter()
    with listening(*PARKSIGHT, "serve", "site", "--port", "0") as (pid, address):

        def call(line, body=None, revision=""):
            method, path = line.split()
            data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
            headers = {"Content-Type": "application/json", "If-Match": revision}
            request = urllib.request.Request(f"{address}api/{path}", data, headers, method=method)
            with urllib.request.urlopen(request) as reply:
                return json.load(reply) if "json" in reply.headers["Content-Type"] else None

        def timed(line, *arguments, note=""):
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
            start = time.perf_counter()
            answer = call(line, *arguments)
            rows[f"`{line.split('?')[0]}`{note}"] = time.perf_counter() - start, peak_mb(pid)
            return answer

        revision = call("GET workspace")["revision"]
        rows = {"`serve`, to its first answer": (time.perf_counter() - started, peak_mb(pid))}
        call("PUT resolution", {"metres_per_pixel": 0.1})
        match = timed("GET match")
        timed("PUT match", {"pairs": match["pairs"]}, match["revision"])
        timed("POST suggestions", {"count": 10 * scale}, "none")
        asked = timed("GET labels")
        labels = [{**crop, "state": crop["guess"], "picture": ""} for crop in asked["crops"]]
        timed("PUT labels", {"labels": labels}, asked["revision"])
        timed("PUT pictures/frame?name=0.jpg", Path("site/camera.jpg").read_bytes())
        timed("POST row", {"corners": [[9, 9], [900, 9], [900, 60], [9, 60]], "count": 10 * scale})
        spaces = json.loads(Path("crowded.json").read_text())["spaces"]
        revision = call("PUT lot", {"spaces": spaces[1:]}, revision)["revision"]
        timed("PUT lot", {"spaces": spaces}, revision, note=", one more space")
        timed("GET workspace")
        timed("GET states", note=", first")
        for line in ("GET states", "GET view", "GET site", "GET history", "GET pictures/live"):
            timed(line)
    yield from rows.items()


def main():
    from drawn_inputs import prepare

    from parksight.demo.datasets import draw_pklot

    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--only", default="", help="a pattern: 'predict|Python|HTTP'")
    wanted, results = re.compile(arguments.parse_args().only).search, defaultdict(list)
    with scratch() as top:
        draw_pklot(top / "drawn", days=2, frames_a_day=12, seed=7)
        for scale in (1, 10):
            prepare(top / str(scale), top / "drawn", scale)
            with chdir(top / str(scale)):
                measures = [time_commands(scale, wanted), time_python(wanted)]
                for name, figures in chain(*measures, time_http(scale) if wanted("HTTP") else ()):
                    print(f"x{scale} {name}: {figures[0]:.3g} s", file=sys.stderr)
                    results[name].append("{:.3g} | {:.0f}".format(*figures))
    print("| Feature | Small (s) | MB | Ten times (s) | MB |\n| --- | --: | --: | --: | --: |")
    for name, sizes in results.items():
        print(f"| {name} | {' | '.join(sizes)} |")


if __name__ == "__main__":
    main()
