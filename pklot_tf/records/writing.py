"""Turn labelled frames into records: crops for each annotation type, and the frames themselves."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from pathlib import Path

import numpy as np

from parksight_core.arrays import size_of
from parksight_core.crops import Cropper, CropRule
from parksight_core.errors import ParksightError, reading, some_of
from parksight_core.files import file_stamps, fingerprint, read_bytes
from parksight_core.images import decode_image
from parksight_core.learning import records
from parksight_core.learning.encoding import encode_records
from parksight_core.learning.records import Encoded, Records, Source
from parksight_core.limits import MAX_IMAGE_BYTES
from pklot_tf import ANNOTATIONS, TASK
from pklot_tf.datasets import acpds, cnrpark, own, pklot
from pklot_tf.datasets.frames import UNLABELLED, Camera, Frame
from pklot_tf.records.reading import FRAMES_VIEW


def find_cameras(
    source: Path, lot: Path | None = None, labels: Path | None = None, train_too: bool = False
) -> list[Camera]:
    """Recognise the dataset in `source` by its files."""
    if not source.is_dir():
        raise ParksightError(f"{source}: no such folder")
    source = source.resolve()
    if lot or labels or (source / "lot.json").exists():
        frames = source / "frames" if not lot and (source / "frames").is_dir() else source
        return own.find_cameras(frames, lot or source / "lot.json", labels or source / "labels.csv")
    if (source / acpds.ANNOTATIONS_FILE).exists():
        return acpds.find_cameras(source)
    if (source / cnrpark.LABELS_FILE).exists():
        return cnrpark.find_cameras(source, train_too)
    return pklot.find_cameras(source)


@lru_cache(maxsize=6)
def _cropper(rule: CropRule, outlines: bytes, square_side: float) -> Cropper:
    """A camera's spaces rarely move, so most frames reuse the last one's sampling maps."""
    return Cropper(rule.windows(np.frombuffer(outlines).reshape(-1, 4, 2), square_side), rule.size)


def _encode(item: tuple[str, Frame], views: Sequence[str]) -> Encoded:
    camera, frame = item
    content = read_bytes(frame.image, MAX_IMAGE_BYTES)
    image = decode_image(content, frame.image)
    with reading(frame.image, "a labelled frame"):
        marks = frame.marks(size_of(image))
    known = marks.labels != UNLABELLED
    ids, labels = list(compress(marks.ids, known)), marks.labels[known].tolist()
    about = {
        "camera": camera,
        "frame": frame.image.name,
        "time": frame.time,
        "weather": frame.weather,
    }
    whole = {
        "image": content,
        "spaces": ids,
        "labels": labels,
        "outlines": marks.outlines[known].ravel().tolist(),
        "square_side": float(marks.square_side),
    }
    encoded = {FRAMES_VIEW: encode_records(about | whole)}
    for view in set(views) - {FRAMES_VIEW}:
        rule = CropRule(view)  # type: ignore[arg-type]
        crops = _cropper(rule, marks.outlines.tobytes(), marks.square_side)(image)
        pixels = [crop.tobytes() for crop in compress(crops, known)]
        encoded[view] = encode_records(about, space=ids, label=labels, pixels=pixels)
    counts = {
        "frames": 1,
        "empty": int((marks.labels == 0).sum()),
        "occupied": int((marks.labels == 1).sum()),
        "unlabelled": int((~known).sum()),
    }
    return Encoded(encoded, counts)


def _plan(camera: Camera, source: Path, annotations: set[str], earlier: Records) -> Source:
    if camera.name in earlier.groups:
        annotations = annotations | set(earlier.groups[camera.name].views)
    usable = ("square",) if camera.clicks_only else ANNOTATIONS
    stamps = {
        split: [(f.weather, file_stamps([f.image, *f.label_files])) for f in frames]
        for split, frames in camera.splits.items()
    }
    days = {name: len({f.day for f in frames} - {""}) for name, frames in camera.splits.items()}
    return Source(
        camera.name,
        fingerprint(stamps, len(camera.skipped)),
        [name for name in usable if name in annotations] + [FRAMES_VIEW],
        {name: [(camera.name, f) for f in frames] for name, frames in camera.splits.items()},
        {"source": str(source), "dataset": camera.dataset, "days": days},
        camera.skipped,
    )


def _check_replaces_itself(plan: Source, earlier: Records) -> None:
    """A public dataset's cameras are known by name, but two people's lots may share one."""
    group = earlier.groups.get(plan.name)
    if group is None or own.DATASET not in (plan.about["dataset"], group.about["dataset"]):
        return
    if group.about["source"] != plan.about["source"] and group.fingerprint != plan.fingerprint:
        raise ParksightError(
            f"{earlier.folder}: already has a camera {plan.name}, from {group.about['source']}; "
            "give this lot another name",
            on_command_line="or replace that camera with --force",
        )


def convert(
    source: Path,
    out: Path,
    annotations: Sequence[str] = ANNOTATIONS,
    lot: Path | None = None,
    labels: Path | None = None,
    train_too: bool = False,
    force: bool = False,
) -> Records:
    cameras = find_cameras(source, lot, labels, train_too)
    if not any(frames for camera in cameras for frames in camera.splits.values()):
        problems = some_of([problem for camera in cameras for problem in camera.skipped], 3)
        raise ParksightError(f"{source}: found no labelled frames. {problems}".strip())
    earlier = records.existing_records(out, TASK)
    plans = [_plan(camera, source.resolve(), set(annotations), earlier) for camera in cameras]
    if not force:
        for plan in plans:
            _check_replaces_itself(plan, earlier)
    return records.convert(out, TASK, plans, _encode, force)
