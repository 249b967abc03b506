"""Every command that writes, killed and on a full disk; and input past the limits."""

import json
import os
import random
import re
import resource
import shlex
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import COMMAND, ROOT, A, B, completed, contents, png_claiming, refused, run, write_json

from apklot_tf.camera.homography import write_points
from parksight.demo.datasets import CAMERAS, matching_points
from parksight_core.files import atomic
from parksight_core.images import write_image
from parksight_core.limits import MAX_SPACES

RUN = "--out {out} --overwrite"
UNET = "--steps 2 --crop 32 --no-pretrained"
VIEW = "--camera {picture} --points {points} --metres-per-pixel 0.1"
# A command whose results are the same bytes every time; or else also one that opens them.
WRITERS = {
    "pklot convert {pklot} --out {out} --force": "pklot evaluate {trained} {out}",
    "pklot train {records} --camera {A} --annotation box --epochs 2 " + RUN: "run",
    "pklot finetune {trained} {records} --camera {B} --samples 40 " + RUN: "run",
    "pklot pretrain {records} --steps 2 --no-pretrained " + RUN: "run",
    "adapt {folder} --lot {lot} --model {trained} " + RUN: "run",
    "pklot grid {records} --base {trained} --sizes 20 --runs 1 --workers 1 --out {out}": "",
    "export {trained} --format savedmodel --out {out}": "saved model",
    "export {trained} --format litert --out {out}/m.tflite": "",
    "apklot convert {apklot} --out {out} --force": "apklot evaluate bundled {out}",
    f"apklot train {{blocks}} {UNET} {RUN}": "apklot evaluate {out} {blocks}",
    "apklot render-views {blocks} --views 1 --out {out}": "",
    "apklot evaluate-camera {pairs} --out {out}": "",
    "apklot segment {satellite} {picture} --out {out}": "",
    "apklot project --satellite {satellite} --out {out} " + VIEW: "",
    "apklot stalls {satellite} --out {out}/l.json --overlay {out}/l.png --overwrite " + VIEW: "",
    "lot import {lot} --out {out}/l.json --overwrite": "",
    "lot detect {picture} --out {out}/l.json --overlay {out}/l.png --overwrite": "",
    "lot export {lot} --format labelme --out {out}/l.json": "",
    "predict {folder} --lot {lot} --overlay {out} --csv {out}/s.csv --video {out}/v.mp4": "",
    "suggest {folder} --lot {lot} --count 9 --out {out}/labels.csv": "",
}


@pytest.fixture(scope="module")
def inputs(pklot, records, trained, apklot, block_records, scene, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    above = scene.park.from_above(scene.occupied, np.random.default_rng(0))
    write_image(folder / "map.png", above)
    write_points(folder / "points.csv", matching_points(scene.park, CAMERAS[A]))
    run("apklot render-views", block_records, "--views", 1, "--out", folder)
    return {
        **{"A": A, "B": B, "pklot": pklot, "records": records, "trained": trained},
        **{"apklot": apklot, "blocks": block_records, "pairs": folder / "pairs.csv"},
        **{"folder": scene.folder, "lot": scene.lot, "picture": scene.picture},
        **{"satellite": folder / "map.png", "points": folder / "points.csv"},
    }


def limited(kind, most):
    """A prefix for a command. With SIGXFSZ ignored, as Python has it, a write just fails."""
    launch = (
        f"import os, resource, sys; resource.setrlimit({kind}, ({most}, {most}));"
        "os.environ['PYTHONDONTWRITEBYTECODE'] = '1';"  # or it could leave half a .pyc behind
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    return [sys.executable, "-c", launch]


def visible(folder):
    """Without scratch files, and without TensorBoard's logs, which differ from run to run."""
    return {
        p: data for p, data in contents(folder).items() if not re.search(r"/\.|tfevents", str(p))
    }


@pytest.mark.parametrize("line", WRITERS, ids=lambda line: line.split(" {")[0])
def test_a_full_disk_or_a_kill_leaves_earlier_results_whole(line, inputs, tmp_path):
    def words(template, out):
        return [word.format(out=out, **inputs) for word in shlex.split(template)]

    def doomed(out, moment):
        return completed(
            sys.executable, ROOT / "tests/doomed.py", out.parent, moment, *words(line, out)
        )

    def check_opens(out):
        if WRITERS[line] == "saved model":
            from parksight_core.learning.backend import tf

            assert tf.saved_model.load(str(out)).signatures["serving_default"]
        else:
            opener = {"run": "predict {picture} --lot {lot} --model {out}"}.get(WRITERS[line])
            run(*words(opener or WRITERS[line], out))

    full, killed = tmp_path / "full/out", tmp_path / "killed/out"
    run(*words(line, full))
    before = visible(full)
    shutil.copytree(full, killed)
    disk = limited(resource.RLIMIT_FSIZE, max(map(len, before.values())) // 2)
    with ThreadPoolExecutor() as pool:
        counting = pool.submit(doomed, killed, 0)
        result = completed(*disk, *COMMAND, *words(line, full))
    assert result.returncode == 1 and "Error: " in result.stderr, result.stderr
    assert "Traceback" not in result.stderr and visible(full) == before

    before, changes = visible(killed), int(counting.result().stdout.split()[-1])
    assert doomed(killed, random.Random(line).randint(1, changes)).returncode == -signal.SIGKILL
    if visible(killed) != before:
        assert WRITERS[line], "a result that is always the same has changed"
        check_opens(killed)
    run(*words(line, killed))
    assert len(visible(killed)) == len(before) and not list(tmp_path.rglob(".partial*"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux swaps folders in one step")
def test_a_folder_is_whole_at_every_moment_of_its_replacement(tmp_path):
    out = tmp_path / "out"
    with atomic(out) as scratch:
        scratch.mkdir()
        (scratch / "f").write_text("old")
    seen = []
    sys.setprofile(lambda *_: seen.append((out / "f").exists() and (out / "f").read_text()))
    try:
        with atomic(out) as scratch:
            scratch.mkdir()
            (scratch / "f").write_text("new")
    finally:
        sys.setprofile(None)
    assert set(seen) == {"old", "new"} and list(tmp_path.iterdir()) == [out]


def in_a_gigabyte(*arguments):
    # One thread each, since what threads reserve grows with the machine and not with the input.
    few = os.environ | dict.fromkeys(["OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1")
    return completed(*limited(resource.RLIMIT_DATA, 1 << 30), *COMMAND, *arguments, env=few)


POINT = '<point x="1" y="1"/>'
TOO_MUCH = {
    "pixels.png": lambda: png_claiming(13_000),
    "spaces.json": lambda: json.dumps([{"points": [[0, 0], [9, 0], [9, 9]]}] * 300_000),
    "shapes.json": lambda: json.dumps({"shapes": [{"label": "a", "points": [[1, 1]]}] * 500_000}),
    "spaces.yaml": lambda: "- {id: 1, coordinates: []}\n" * 20_000,
    "bytes.yaml": lambda: "- {id: 1, coordinates: []}\n" * 1_000_000,
    "spaces.xml": lambda: "<p>" + f'<space id="1">{POINT * 4}</space>' * 50_000 + "</p>",
    "bytes.xml": lambda: "<p>" + "<a/>" * 15_000_000 + "</p>",
    "spaces.csv": lambda: "SlotId,X,Y,W,H\n" + "".join(f"{n},1,1,9,9\n" for n in range(20_000)),
    "bytes.csv": lambda: "SlotId,X,Y,W,H\n" + "1,1,1,9,9\n" * 6_000_000,
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_input_past_a_limit_is_refused_under_a_memory_cap(name, tmp_path):
    content = TOO_MUCH[name]()
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    result = in_a_gigabyte("lot", "import", tmp_path / name, "--out", tmp_path / "lot.json")
    assert result.returncode == 1 and f"{name}: " in result.stderr, result.stderr
    assert "over the limit" in result.stderr


def test_the_largest_lot_runs_under_that_cap(scene, tmp_path):
    lot = json.loads(scene.lot.read_text())
    spaces = [{**lot["spaces"][n % 30], "id": n} for n in range(MAX_SPACES)]
    path = write_json(tmp_path / "lot.json", lot | {"spaces": spaces, "reference": None})
    result = in_a_gigabyte("predict", scene.picture, "--lot", path, "--json")
    assert json.loads(result.stdout)["occupied"] == 3334, result.stderr


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("model.tflite", []),
        ("model.keras", ["--int8"]),
        ("calibration.npy", ["--int8"]),
        ("run.json", []),
    ],
)
def test_export_names_the_damaged_file_of_a_run(file, options, trained, tmp_path):
    damaged = shutil.copytree(trained, tmp_path / "run") / file
    damaged.write_bytes(damaged.read_bytes()[:100])
    out = ["--format", "litert", "--out", tmp_path / "m.tflite"]
    assert str(damaged) in refused("export", damaged.parent, *out, *options)
