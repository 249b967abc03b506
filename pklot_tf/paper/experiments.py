"""The paper's experiments as grids of cells: Table III, and Figures 4 to 7."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from parksight_core.console import log
from parksight_core.errors import ParksightError
from parksight_core.files import file_digest
from parksight_core.learning.grids import Cell, Grid, Result, code_digest
from parksight_core.learning.networks import Network
from parksight_core.learning.records import Records
from parksight_core.runs import LITERT_FILE, finished_run, is_finished
from pklot_tf import ANNOTATIONS, FINE_TUNING_EPOCHS
from pklot_tf.classifier import Classifier
from pklot_tf.finder.card import BUNDLED_RUN as FINDER_RUN
from pklot_tf.paper import reports
from pklot_tf.paper.recipe import PaperRecipe
from pklot_tf.records.splits import cameras_with, held_out_split, sample_count

_TEST_CROPS_PER_TRAINED = 3  # what costs the same, for the time left
_TRAINING_CODE = (
    "parksight_core.learning.fitting",
    "pklot_tf.paper.finetuning",
    "pklot_tf.paper.network",
    "pklot_tf.paper.training",
    "pklot_tf.paper.tuning",
    "pklot_tf.records.pipeline",
)


@dataclass(frozen=True)
class Base:
    """A model to fine-tune. `identity` changes whenever its weights would."""

    name: str
    run: Path
    identity: str
    annotation: str
    cameras: list[str]


# Workers call these, so that the process which only plans never imports TensorFlow.
def _train(cell: Cell) -> Result:
    from pklot_tf.paper.jobs import train_cell

    return train_cell(cell)


def _tune(cell: Cell) -> Result:
    from pklot_tf.paper.jobs import tune_cell

    return tune_cell(cell)


def _find(cell: Cell) -> Result:
    from pklot_tf.paper.jobs import found_cell

    return found_cell(cell)


def _test_count(records: Records, camera: str) -> int:
    return sample_count(records, camera, held_out_split(records, camera))


def _fingerprints(records: Records, cameras: Sequence[str]) -> dict[str, str]:
    return {camera: records.group(camera).fingerprint for camera in cameras}


def _code(network: Network | None) -> list[str]:
    """What tells whether the network, or how it is trained, has been edited."""
    if network is None:
        return [code_digest(*_TRAINING_CODE)]
    from pklot_tf.paper.network import crop_size

    crop_size(network())  # a wrong network is refused once, and not in every cell
    return [code_digest(*_TRAINING_CODE), network.identity()]


def _train_bases(
    grid: Grid,
    records: Records,
    sources: Sequence[str],
    annotations: Sequence[str],
    augments: Sequence[bool],
    recipe: PaperRecipe,
    network: Network | None,
) -> tuple[list[Cell], list[tuple[Cell, Result]]]:
    """The cells, and the results of those that are finished."""
    sources, code = cameras_with(records, "train", sources), _code(network)
    stored = [a for a in ANNOTATIONS if any(a in records.group(c).views for c in sources)]
    cells = []
    for annotation, source, augment in product(annotations or stored, sources, augments):
        tested = [
            name
            for name, group in records.groups.items()
            if annotation in group.views and _test_count(records, name)
        ]
        settings = {"annotation": annotation, "source": source, "augment": augment}
        cell = Cell(
            f"{annotation}-{source}-augmented" if augment else f"{annotation}-{source}",
            settings | {"epochs": recipe.epochs, "seed": recipe.seed},
            {
                "records": _fingerprints(records, [source, *tested]),
                "tested": tested,
                "recipe": asdict(replace(recipe, augment=augment)),
                "code": code,
            },
            {},
            cost=sample_count(records, source, "train"),
        )
        run = grid.run_folder(cell)
        if not is_finished(run):
            grid.forget(cell)
        places = {"records": str(records.folder), "run": str(run), "network": network}
        cells.append(replace(cell, places=places))
    return cells, grid.run(_train, cells)


def _at_zero_clicks(grid: Grid, records: Records, trained: Sequence[Cell]) -> list[Result]:
    """The plain polygon models' accuracy through the finder's spaces, found once a camera."""
    bases = [
        c for c in trained if c.settings["annotation"] == "polygon" and not c.settings["augment"]
    ]
    if not bases:
        return []
    runs = {base.settings["source"]: grid.run_folder(base) for base in bases}
    models = [file_digest(run / LITERT_FILE) for run in (*runs.values(), FINDER_RUN)]
    cells = [
        Cell(
            f"found-{target}",
            {"target": target},
            {"records": _fingerprints(records, [target]), "models": models},
            {"records": str(records.folder), "runs": {s: str(run) for s, run in runs.items()}},
        )
        for target in bases[0].inputs["tested"]
    ]
    return [
        {"source": source, **cell.settings, "accuracy": result[source]}
        for cell, result in grid.run(_find, cells)
        for source in runs
    ]


def run_matrix(
    grid: Grid,
    records: Records,
    recipe: PaperRecipe,
    sources: Sequence[str] = (),
    annotations: Sequence[str] = (),
    network: Network | None = None,
) -> list[Result]:
    _, results = _train_bases(grid, records, sources, annotations, (False, True), recipe, network)
    rows = [
        {**cell.settings, "target": target, **test}
        for cell, result in results
        for target, test in result["tests"].items()
    ]
    if not grid.dry_run:
        measures = ("accuracy", "balanced_accuracy", "auc", "samples")
        grid.save_rows(rows, ("annotation", "source", "augment", "target"), measures)
        found = _at_zero_clicks(grid, records, [cell for cell, _ in results])
        reports.matrix_report(grid, records, rows, found, network)
    return rows


def _given_bases(runs: Sequence[Path]) -> list[Base]:
    bases = []
    for run in dict.fromkeys(path.resolve() for path in runs):
        finished_run(run)
        model = Classifier.load(run)
        name = run.name if sum(other.name == run.name for other in runs) < 2 else str(run)
        bases.append(
            Base(
                name, run, file_digest(run / LITERT_FILE), model.rule.annotation, model.card.cameras
            )
        )
    return bases


def _trained_bases(grid: Grid, records: Records, **choice: Any) -> list[Base]:
    cells, results = _train_bases(grid, records, augments=[False], **choice)
    return [
        Base(
            c.name,
            grid.run_folder(c),
            c.key,
            c.settings["annotation"],
            [c.settings["source"]],
        )
        for c in (cells if grid.dry_run else [cell for cell, _ in results])
    ]


def _tuning_cell(
    records: Records,
    base: Base,
    target: str,
    draw: Mapping[str, int],
    shared: Mapping[str, Any],
    network: Network | None,
) -> Cell:
    sources = [c for c in base.cameras if c in records.groups and _test_count(records, c)]
    tested = sum(_test_count(records, camera) for camera in (target, *sources))
    settings = {"annotation": base.annotation, "source": "+".join(base.cameras)}
    return Cell(
        f"{base.name} to {target}, N={draw['samples']}, run {draw['run']}",
        {**settings, "target": target, **draw},
        {
            "base": base.identity,
            "sources": sources,
            **shared,
            "records": _fingerprints(records, [target, *sources]),
        },
        {
            "records": str(records.folder),
            "base": str(base.run),
            "base_name": base.name,
            "network": network,
        },
        cost=5 * draw["samples"] + len(shared["methods"]) * tested // _TEST_CROPS_PER_TRAINED,
    )


def run_grid(
    grid: Grid,
    records: Records,
    recipe: PaperRecipe,
    runs_given: Sequence[Path],
    targets: Sequence[str],
    sizes: Sequence[int],
    runs: int,
    guard: bool = False,
    sources: Sequence[str] = (),
    annotations: Sequence[str] = (),
    network: Network | None = None,
) -> list[Result]:
    for target in targets:
        if not _test_count(records, target):
            raise ParksightError(f"{records.folder}: {target} has no test samples")
    bases = _given_bases(runs_given) or _trained_bases(
        grid, records, sources=sources, annotations=annotations, recipe=recipe, network=network
    )
    methods = ["paper", "guarded"] if guard else ["paper"]
    tuning = replace(recipe, epochs=FINE_TUNING_EPOCHS)
    shared = {"methods": methods, "recipe": asdict(tuning), "code": _code(network)}
    cells, rows = [], []
    for base, target in product(bases, dict.fromkeys(targets or records.groups)):
        if target in base.cameras or not _test_count(records, target):
            continue
        available = sample_count(records, target, "train")
        for size in sorted({0, *sizes}):
            draws = [
                {"samples": size, "run": run, "seed": recipe.seed}
                for run in range(runs if size else 1)
            ]
            planned = [_tuning_cell(records, base, target, draw, shared, network) for draw in draws]
            if size <= available:
                cells += planned
            else:
                status = f"skipped: {target} has only {available} training samples"
                rows.append(
                    {**planned[0].settings, "base": base.name, "run": None, "status": status}
                )
    if not cells and not grid.failed:
        raise ParksightError("no target is left: a model is not fine-tuned on its own cameras")
    for status in dict.fromkeys(row["status"] for row in rows):
        too_many = sorted({row["samples"] for row in rows if row["status"] == status})
        log.warning("N = %s %s", ", ".join(map(str, too_many)), status)
    rows = [
        {
            **cell.settings,
            "base": cell.places["base_name"],
            "method": m,
            "status": "done",
            **result[m],
        }
        for cell, result in grid.run(_tune, cells)
        for m in methods
    ] + rows
    if not grid.dry_run:
        grid.save_rows(
            rows,
            ("base", "annotation", "source", "target", "method", "samples", "run"),
            ("target_accuracy", "target_balanced_accuracy", "source_accuracy", "status"),
        )
        reports.grid_report(grid, records, rows, network)
    return rows
