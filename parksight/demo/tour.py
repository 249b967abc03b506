"""The demo: the real commands, one after another, each shown as it could be typed."""

import shlex
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from apklot_tf.camera.homography import write_points
from parksight.demo.datasets import CAMERAS, draw_apklot, draw_pklot, matching_points
from parksight.demo.scenery import METRES_PER_PIXEL, CarPark
from parksight.demo.site import draw_site
from parksight.site.settings import SITE_FILE
from parksight.web.workspace import Workspace
from parksight_core.errors import ParksightError
from parksight_core.files import write_bytes
from parksight_core.images import write_image
from parksight_core.learning.records import Records
from parksight_core.lots import Lot
from pklot_tf import TASK
from pklot_tf.records.splits import sample_count
from pklot_tf.records.writing import find_cameras

_MARKER = "DEMO.txt"
_WORKSPACE_FRAMES = 24
Step = Callable[..., None]


def run_demo(
    out: Path,
    data: Path | None,
    seed: int,
    run: Callable[[list[str]], None],
    say: Callable[..., None],
) -> None:
    if out.exists() and any(out.iterdir()) and not (out / _MARKER).exists():
        raise ParksightError(f"{out}: holds files that are not the demo's; choose another --out")
    if data:
        find_cameras(data)
    write_bytes(out / _MARKER, b"Made by `parksight demo`. drawn/ and site/ are synthetic.\n")

    def step(words: str, *arguments: object) -> None:
        command = [*words.split(), *map(str, arguments)]
        say(f"\n$ parksight {shlex.join(command)}", bold=True)
        run(command)

    if not data:
        say("Drawing a synthetic car park. Its figures say nothing about real ones.")
        draw_pklot(out / "drawn/PKLot", seed=seed)
    frames = _occupancy(step, data or out / "drawn/PKLot", out, seed)
    say("\nDrawing synthetic satellite tiles.")
    draw_apklot(out / "drawn/APKLOT", seed=seed)
    _blocks(step, out, seed)
    workspace = out / "workspace"
    if not workspace.exists():  # someone may have worked in it since an earlier demo
        _fill_workspace(Workspace(workspace), out, frames, synthetic=not data)
    site = out / "site"
    if not (site / SITE_FILE).exists():
        say("\nDrawing a site of two overlapping cameras, and a week of its history.")
        draw_site(site, seed)
    step("report", site / "history.sqlite", "--out", out / "history-report")
    say(f"\nDone. Look at {out / 'overlay'} and {out / 'projected/camera_overlay.jpg'}.")
    say("To see the site and its history, or to mark and correct one camera, run:")
    for folder in (site, workspace):
        say(f"  parksight serve {shlex.quote(str(folder))}", bold=True)


def _occupancy(step: Step, dataset: Path, out: Path, seed: int) -> list[Path]:
    """Gives the test frames of the camera that was predicted on."""
    folder, base, tuned = out / "records/pklot", out / "runs/occupancy", out / "runs/finetuned"
    step("pklot convert", dataset, "--out", folder, "--annotation", "polygon")
    records = Records.open(folder, TASK)
    cameras = sorted(find_cameras(dataset), key=lambda c: -sample_count(records, c.name, "train"))
    source, target = cameras[0], cameras[min(1, len(cameras) - 1)]
    again = ["--seed", seed, "--overwrite"]
    training = ["--annotation", "polygon", "--epochs", 12, "--out", base, *again]
    step("pklot train", folder, "--camera", source.name, *training)
    step("pklot evaluate", base, folder)
    samples = min(sample_count(records, target.name, "train"), 1000)
    step(
        "pklot finetune",
        base,
        folder,
        "--camera",
        target.name,
        "--samples",
        samples,
        "--out",
        tuned,
        *again,
    )
    step("export", base, "--format", "savedmodel", "--out", out / "saved_model")
    step("export", base, "--format", "litert", "--int8", "--out", out / "occupancy.tflite")
    tests = source.splits["test"]
    frame = tests[len(tests) // 2]
    step("lot import", frame.label_files[0], "--out", out / "lot.json", "--overwrite")
    model = ["--model", out / "occupancy.tflite"]
    step("predict", frame.image, "--lot", out / "lot.json", *model, "--overlay", out / "overlay")
    return [
        frame.image,
        *(test.image for test in tests[:: max(len(tests) // _WORKSPACE_FRAMES, 1)]),
    ]


def _blocks(step: Step, out: Path, seed: int) -> None:
    records, run, scene = out / "records/apklot", out / "runs/blocks", out / "drawn/scene"
    resolution = ["--metres-per-pixel", METRES_PER_PIXEL]
    step("apklot convert", out / "drawn/APKLOT", "--out", records, *resolution)
    budget = ["--steps", 240, "--crop", 96, "--batch", 8, "--rate", 0.005, "--no-pretrained"]
    step("apklot train", records, "--out", run, *budget, "--seed", seed, "--overwrite")
    step("apklot evaluate", run, records)
    park, rng, pose = (
        CarPark.random(seed),
        np.random.default_rng(seed),
        next(iter(CAMERAS.values())),
    )
    write_image(scene / "satellite.png", park.from_above(rng.random(len(park.stalls)) < 0.4, rng))
    write_image(
        scene / "camera.jpg", park.from_camera(pose, rng.random(len(park.stalls)) < 0.5, rng)
    )
    pairs = matching_points(park, pose)
    write_points(scene / "points.csv", pairs + rng.normal(0, 0.3, pairs.shape))
    step("apklot homography", scene / "points.csv")
    view = ["--camera", scene / "camera.jpg", "--points", scene / "points.csv", *resolution]
    step(
        "apklot project --satellite",
        scene / "satellite.png",
        *view,
        "--model",
        run,
        "--out",
        out / "projected",
    )
    step(
        "apklot stalls",
        scene / "satellite.png",
        *view,
        "--out",
        out / "proposed.json",
        "--overwrite",
    )
    step("apklot render-views", records, "--out", out / "drawn/views", "--views", 2)
    step(
        "apklot evaluate-camera",
        out / "drawn/views/pairs.csv",
        "--model",
        run,
        "--out",
        out / "camera-report",
    )


def _fill_workspace(workspace: Workspace, out: Path, frames: list[Path], synthetic: bool) -> None:
    for frame in frames:
        workspace.add_frame(frame.name, frame.read_bytes())
    reference = shutil.copyfile(frames[0], workspace.folder / f"camera{frames[0].suffix}")
    replace(Lot.load(out / "lot.json"), reference=reference).save(workspace.lot_file)
    if synthetic:
        shutil.copyfile(out / "drawn/scene/satellite.png", workspace.folder / "satellite.png")
        workspace.change_settings(metres_per_pixel=METRES_PER_PIXEL)
        shutil.copyfile(out / "drawn/scene/points.csv", workspace.points_file)
