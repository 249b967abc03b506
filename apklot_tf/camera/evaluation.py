"""Score segmentations in the camera's view, as the paper's Table 3 does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from apklot_tf.camera.homography import fit_points_file
from apklot_tf.outlines import project_mask
from apklot_tf.satellite import open_satellite
from apklot_tf.scores import STATISTICS, score_mask, summarise
from apklot_tf.segmenter import Segmenter
from parksight_core import charts
from parksight_core.arrays import size_of
from parksight_core.console import progress
from parksight_core.errors import ParksightError
from parksight_core.files import relative_to_file, write_json
from parksight_core.images import read_image, read_mask_of
from parksight_core.report import Report, percent
from parksight_core.tables import read_table, write_table

COLUMNS = ("satellite", "camera", "points", "camera_mask")
OPTIONAL_COLUMNS = ("satellite_mask", "metres_per_pixel")
RENDERED = "-rendered"
TRUTH_ROW = "ground truth with homography"
MEASURES = {"accuracy": "Accuracy", "iou": "IoU"}
TABLE_COLUMNS = [f"{title} {name}" for title in MEASURES.values() for name in STATISTICS]


@dataclass(frozen=True)
class Pair:
    satellite: Path
    camera: Path
    points: Path
    camera_mask: Path
    satellite_mask: Path | None
    metres_per_pixel: float | None

    def files(self) -> list[Path]:
        return [value for value in vars(self).values() if isinstance(value, Path)]


def read_pairs(path: Path) -> list[Pair]:
    pairs = []
    for row in read_table(path, COLUMNS):
        files = {c: relative_to_file(path, row[c]) for c in (*COLUMNS, "satellite_mask") if row[c]}
        for column in dict.fromkeys([*COLUMNS, *files]):
            if column not in files or not files[column].is_file():
                raise ParksightError(f"{row.place}: no {column} file {row[column]!r}")
        resolution = row.number("metres_per_pixel", small=True) if row["metres_per_pixel"] else None
        if resolution is not None and resolution <= 0:
            raise ParksightError(f"{row.place}: metres_per_pixel must be above 0")
        satellite_mask = files.pop("satellite_mask", None)
        pairs.append(Pair(**files, satellite_mask=satellite_mask, metres_per_pixel=resolution))
    if not pairs:
        raise ParksightError(f"{path}: lists no pairs")
    return pairs


def evaluate_pairs(pairs: Sequence[Pair], models: Mapping[str, Segmenter]) -> dict[str, Any]:
    """A summary for each model, and one for the true masks where the pairs have them."""
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in (*models, TRUTH_ROW)}
    segmented, masks = None, {}
    for pair in progress(sorted(pairs, key=lambda pair: pair.satellite), "Evaluating", "views"):
        if segmented != (pair.satellite, pair.metres_per_pixel):  # many cameras share one image
            segmented = (pair.satellite, pair.metres_per_pixel)
            satellite = open_satellite(*segmented)
            masks = {n: m.mask(satellite.image, satellite.resolution) for n, m in models.items()}
        masks.pop(TRUTH_ROW, None)
        if pair.satellite_mask:
            masks[TRUTH_ROW] = read_mask_of(pair.satellite_mask, satellite.image, pair.satellite)
        truth = read_mask_of(pair.camera_mask, read_image(pair.camera), pair.camera)
        matrix = fit_points_file(pair.points).matrix
        for name, mask in masks.items():
            projected = project_mask(matrix, mask, size_of(truth))
            rows[name].append(score_mask(pair.camera.name, projected, truth) | satellite.about())
    return {name: summarise(images) for name, images in rows.items() if images}


def describe_views(cameras: Sequence[str]) -> str:
    if all(RENDERED in name for name in cameras):
        return (
            f"The {len(cameras)} camera views are rendered from satellite tiles, not photographs."
        )
    return f"The camera view is measured on the {len(cameras)} pairs given."


def table_cells(summary: Mapping[str, Any]) -> list[str]:
    """In the order of TABLE_COLUMNS, which is Table 3's."""
    return [percent(summary[measure][name]) for measure in MEASURES for name in STATISTICS]


def box_plots(summaries: Mapping[str, Any]) -> bytes:
    return charts.box_plots(
        {
            f"{title} (%)": {
                name: [100 * i[measure] for i in summary["images"] if i[measure] is not None]
                for name, summary in summaries.items()
            }
            for measure, title in MEASURES.items()
        }
    )


def save_evaluation(summaries: Mapping[str, Any], out: Path, data: str) -> Path:
    write_json(out / "summary.json", summaries)
    rows = [
        (name, image["id"], image["accuracy"], image["iou"])
        for name, summary in summaries.items()
        for image in summary["images"]
    ]
    write_table(out / "results.csv", ("model", "image", "accuracy", "iou"), rows)
    report = Report(out, "Parking blocks", data)
    table = [[name, *table_cells(summary)] for name, summary in summaries.items()]
    report.table(["Model", *TABLE_COLUMNS], table, "Per cent, over images")
    report.chart("box_plots", box_plots(summaries), "Accuracy and foreground IoU of each image.")
    return report.save()
