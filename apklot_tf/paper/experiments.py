"""The block paper's 15 training runs as a grid of cells."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from apklot_tf import TASK
from apklot_tf.camera.evaluation import TRUTH_ROW, evaluate_pairs, read_pairs
from apklot_tf.paper import published, reports
from apklot_tf.records.conversion import GROUP
from apklot_tf.scores import STATISTICS
from apklot_tf.segmenter import Segmenter
from apklot_tf.training.presets import recipe_for
from parksight_core.errors import ParksightError, some_of
from parksight_core.files import file_stamps
from parksight_core.learning.grids import Cell, Grid, Result, code_digest
from parksight_core.learning.networks import Network
from parksight_core.learning.records import Records
from parksight_core.runs import finished_run, is_finished

_TRAINING_CODE = (
    "apklot_tf.records.pipeline",
    "apklot_tf.records.sampling",
    "apklot_tf.training.networks",
    "apklot_tf.training.presets",
    "apklot_tf.training.training",
    "parksight_core.learning.fitting",
)


def settings_of(name: str) -> Result:
    """From a name of the form <jitter>j-<batch>b-<first rate>l-<minimum rate>r."""
    jitter, batch, rate, min_rate = (float(part[:-1]) for part in name.split("-"))
    return {
        "jitter": bool(jitter),
        "batch": int(batch),
        "rate": rate,
        "min_rate": min_rate,
        "optimizer": "sgd",
        "varied_crops": False,
    }


def _train_and_test(cell: Cell) -> Result:
    from apklot_tf.evaluation import score_tiles, unseen_tiles, worst_pictures
    from apklot_tf.training.training import train

    records, run = Records.open(cell.places["records"], TASK), Path(cell.places["run"])
    if not is_finished(run):
        train(
            records.folder,
            run,
            model=cell.places["network"],
            **{**cell.settings, "seed": cell.seed},
        )
    metrics, segmenter = finished_run(run)["metrics"], Segmenter.load(run, threads=1)
    tests, mistakes = {}, {}
    for name, folder in cell.places["tests"].items():
        test = Records.open(folder, TASK)
        tests[name] = score_tiles(segmenter, unseen_tiles(test, records))
        mistakes[name] = worst_pictures(segmenter, unseen_tiles(test, records), tests[name])
    if pairs := cell.places["pairs"]:
        tests[reports.CAMERA_VIEW] = evaluate_pairs(read_pairs(Path(pairs)), {"": segmenter})[""]
    return {
        "loss": metrics["loss"],
        "seconds": metrics["seconds"],
        "steps_taken": metrics["steps"],
        "last_rate": metrics["history"][-1]["rate"],
        "tests": tests,
        "mistakes": mistakes,
    }


def _test_sets(records: Records, others: Sequence[Records]) -> dict[str, Records]:
    """The training records' own test split, and each other set, under distinct names."""
    own = [records] if "test" in records.group(GROUP).counts else []
    named: dict[str, Records] = {}
    for test in {test.folder: test for test in (*own, *others)}.values():
        name = test.group(GROUP).about["dataset"]
        named[str(test.folder) if name in named else name] = test
    return named


def run_grid(
    grid: Grid,
    records: Records,
    others: Sequence[Records] = (),
    pairs_file: Path | None = None,
    only: Sequence[str] = (),
    network: Network | None = None,
    **recipe: Any,
) -> list[Result]:
    """`recipe` holds what all runs share: the preset, and any of steps, crop, pretrained, seed."""
    if unknown := set(only) - published.TABLE_3.keys():
        raise ParksightError(f"the paper has no run {some_of(unknown)}", "--dry-run lists them")
    tests, pairs = _test_sets(records, others), read_pairs(pairs_file) if pairs_file else []
    if not tests and not pairs:
        raise ParksightError(f"{records.folder}: has no test images", "give --test or --pairs")
    code = [code_digest(*_TRAINING_CODE)]
    if network:
        network()  # a wrong file is refused once, and not in every cell
        code.append(network.identity())
    cells = []
    for name in only or published.TABLE_3:
        settings = asdict(recipe_for(**recipe, **settings_of(name)))
        trained = Cell(
            name, settings, {"records": records.group(GROUP).fingerprint, "code": code}, {}
        )
        # The run folder's name leaves the test sets out, so that adding one retrains nothing.
        places = {
            "records": str(records.folder),
            "network": network,
            "run": str(grid.run_folder(trained)),
            "tests": {test: str(source.folder) for test, source in tests.items()},
            "pairs": pairs_file and str(pairs_file.resolve()),
        }
        inputs = {
            **trained.inputs,
            "tests": {test: source.group(GROUP).fingerprint for test, source in tests.items()},
            "pairs": [(file_stamps(pair.files()), pair.metres_per_pixel) for pair in pairs],
        }
        cells.append(replace(trained, inputs=inputs, places=places, cost=settings["batch"]))
    runs = [
        {"run": c.name, **c.settings, **result} for c, result in grid.run(_train_and_test, cells)
    ]
    if not grid.dry_run:
        statistics = [(measure, name) for measure in ("accuracy", "iou") for name in STATISTICS]
        rows = [
            run | {"test_set": test} | {f"{m}_{s}": summary[m][s] for m, s in statistics}
            for run in runs
            for test, summary in run["tests"].items()
        ]
        grid.save_rows(
            rows,
            ("run", "preset", "jitter", "batch", "rate", "min_rate", "test_set"),
            ("steps_taken", "last_rate", "loss", "seconds", *(f"{m}_{s}" for m, s in statistics)),
        )
        truth = evaluate_pairs(pairs, {}).get(TRUTH_ROW)
        reports.grid_report(
            grid, records, runs, truth, [pair.camera.name for pair in pairs], network
        )
    return runs
