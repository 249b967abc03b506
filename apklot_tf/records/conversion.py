"""Turn a dataset of satellite images into records."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

from apklot_tf import APKLOT_METRES_PER_PIXEL, TASK
from apklot_tf.records.datasets import BLOCK_LABEL, Entry, find_dataset, read_entry
from apklot_tf.scale import estimate_scale
from parksight_core.console import log
from parksight_core.errors import ParksightError
from parksight_core.files import file_stamps, fingerprint, read_json
from parksight_core.images import decode_image, encode_image
from parksight_core.labelme import shapes_of
from parksight_core.learning import records
from parksight_core.learning.encoding import encode_records
from parksight_core.learning.records import Encoded, Records, Source

# One dataset to a folder, under a fixed name, so that two split schemes can never meet.
GROUP = VIEW = "images"
_IMAGES_TO_ESTIMATE = 5


def _encode(entry: Entry, _: Sequence[str], label: str, metres_per_pixel: float) -> Encoded:
    labelled = read_entry(entry, label)
    counts = {
        "images": 1,
        "polygons": labelled.polygons,
        "pixels": labelled.mask.size,
        "block_pixels": int(labelled.mask.sum()),
        "stalls": 0 if labelled.stalls is None else len(labelled.stalls),
    }
    record = {
        "id": entry.id,
        "image": labelled.content,
        "mask": encode_image(labelled.mask.astype("u1") * 255, ".png"),
        "metres_per_pixel": float(metres_per_pixel),
        "has_stalls": int(labelled.stalls is not None),
        "stalls": [] if labelled.stalls is None else labelled.stalls.ravel().tolist(),
    }
    return Encoded({VIEW: encode_records(record)}, counts)


def _check_label_is_used(entries: list[Entry], label: str) -> None:
    seen: set[str] = set()
    for path in (entry.shapes for entry in entries if entry.shapes and not entry.mask):
        try:
            seen |= {shape.label for shape in shapes_of(read_json(path), path)}
        except ParksightError:
            continue  # conversion names it
        if label in seen:
            return
    if seen:
        raise ParksightError(
            f"no shape is labelled {label!r}, only {sorted(seen)[:8]}; name the blocks with --label"
        )


def _estimated_resolution(entries: list[Entry], label: str) -> float:
    estimates = []
    for entry in entries[:: math.ceil(len(entries) / _IMAGES_TO_ESTIMATE) or 1]:
        with suppress(ParksightError):  # conversion names it
            estimates.append(
                estimate_scale(decode_image(read_entry(entry, label).content, entry.id))
            )
    if sure := [estimate.metres_per_pixel for estimate in estimates if not estimate.doubt]:
        log.info("Estimated %.3g m per pixel from the stalls in %d images", median(sure), len(sure))
        return round(median(sure), 4)
    log.warning("the scale cannot be estimated, so it is taken to be APKLOT's")
    return APKLOT_METRES_PER_PIXEL


def convert(
    source: Path,
    out: Path,
    metres_per_pixel: float | None = None,
    label: str = BLOCK_LABEL,
    use_labelme: bool = False,
    force: bool = False,
) -> Records:
    dataset = find_dataset(source, use_labelme)
    entries = [entry for part in dataset.splits.values() for entry in part]
    _check_label_is_used(entries, label)
    metres_per_pixel = (
        metres_per_pixel or dataset.known_resolution or _estimated_resolution(entries, label)
    )
    stamps = {
        split: [(entry.id, file_stamps(entry.files())) for entry in entries]
        for split, entries in dataset.splits.items()
    }
    about = {
        "source": str(source),
        "dataset": dataset.name,
        "split_by": dataset.split_by,
        "metres_per_pixel": metres_per_pixel,
    }
    identity = fingerprint(stamps, metres_per_pixel, label)
    plan = Source(GROUP, identity, [VIEW], dataset.splits, about, dataset.skipped)
    encode = partial(_encode, label=label, metres_per_pixel=metres_per_pixel)
    return records.convert(out, TASK, [plan], encode, force)


def statistics(converted: Records) -> dict[str, dict[str, float]]:
    """The paper's description of a dataset, for each split and for all."""
    counts = converted.group(GROUP).counts
    splits: dict[str, dict[str, float]] = {
        name: counts[name] for name in ("train", "validation", "test") if name in counts
    }
    keys = next(iter(splits.values()))
    splits["all"] = {key: sum(split[key] for split in splits.values()) for key in keys}
    return {
        name: {
            "images": split["images"],
            "polygons": split["polygons"],
            "polygons_per_image": split["polygons"] / split["images"],
            "block_share": split["block_pixels"] / split["pixels"],
        }
        for name, split in splits.items()
    }
