"""Find and read labelled satellite images: APKLOT's layouts, or any folder of labelme files."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from apklot_tf import APKLOT_METRES_PER_PIXEL
from parksight_core import geometry, labelme
from parksight_core.arrays import Array, Size, size_of
from parksight_core.errors import ParksightError, reading
from parksight_core.files import files_under, fingerprint, read_bytes, read_json, read_text
from parksight_core.images import IMAGE_SUFFIXES, decode_image, read_mask_of
from parksight_core.limits import MAX_IMAGE_BYTES

BLOCK_LABEL = "1"
# APKLOT's names are not Pascal VOC's: trainval is validation alone, and val is the test set.
_LISTS = {"train": "train.txt", "validation": "trainval.txt", "test": "val.txt"}
_PASCAL = "PASCAL_format"
_LIST_FOLDER = "ImageSets/Segmentation"


@dataclass(frozen=True)
class Entry:
    """One image's files. With no `mask`, the picture and blocks both come from `shapes`."""

    id: str
    image: Path | None = None
    mask: Path | None = None
    shapes: Path | None = None
    stalls: Path | None = None

    def files(self) -> list[Path]:
        beside = self.shapes and not self.mask and labelme.image_file({}, self.shapes)
        return [p for p in (self.image, self.mask, self.shapes, self.stalls, beside) if p]


@dataclass
class Dataset:
    folder: Path
    split_by: str
    splits: dict[str, list[Entry]]
    skipped: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def known_resolution(self) -> float | None:
        """For APKLOT's own sets, allowing for its rescaled copies."""
        if scaled := re.fullmatch(r"WorldX(0\.\d+)", self.name):
            return APKLOT_METRES_PER_PIXEL / float(scaled[1])
        if self.name == "ITESM_21":
            return APKLOT_METRES_PER_PIXEL / 2
        return APKLOT_METRES_PER_PIXEL if self.name in ("World", "ITESM_20", "labelme_20") else None


@dataclass
class LabelledImage:
    content: bytes
    mask: Array
    polygons: int
    stalls: Array | None


def find_dataset(source: Path, use_labelme: bool = False) -> Dataset:
    """A clone's root means World. One split scheme is used whole; two are never mixed."""
    if not source.is_dir():
        raise ParksightError(f"{source}: no such folder")
    folder = source.resolve()
    for inner in ("1. Satellite", "Dataset", "World"):
        if (folder / inner).is_dir():
            folder /= inner
    pascal = next((p for p in (folder / _PASCAL, folder) if (p / _LIST_FOLDER).is_dir()), None)
    if pascal and not use_labelme:
        return _pascal_dataset(pascal)
    if (folder / "training").is_dir():
        return _folder_dataset(folder)
    return _labelme_dataset(folder)


def _by_stem(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    return {path.stem: path for path in files_under(folder, suffixes)}


def _listed(pascal: Path) -> dict[str, list[str]]:
    splits: dict[str, list[str]] = {}
    for split, name in _LISTS.items():
        path = pascal / _LIST_FOLDER / name
        lines = read_text(path).splitlines() if path.exists() else []
        ids = list(dict.fromkeys(line.strip() for line in lines if line.strip()))
        for other, other_ids in splits.items():
            if shared := set(ids) & set(other_ids):
                raise ParksightError(
                    f"{path}: {min(shared)} is also in {_LISTS[other]}; an image may be in one "
                    "list only (here trainval.txt is validation, and val.txt is test)"
                )
        splits[split] = ids
    return splits


def _pascal_dataset(pascal: Path) -> Dataset:
    folder = pascal.parent if pascal.name == _PASCAL else pascal
    images = _by_stem(pascal / "JPEGImages", IMAGE_SUFFIXES)
    masks = _by_stem(pascal / "SegmentationClass", IMAGE_SUFFIXES)
    shapes = _by_stem(folder / "training", (".json",)) | _by_stem(folder / "testing", (".json",))
    stalls = _by_stem(folder / "stalls", (".json",))
    dataset = Dataset(folder, "its lists", {})
    for split, ids in _listed(pascal).items():
        dataset.splits[split] = []
        for name in ids:
            if name in images and name in masks:
                entry = Entry(name, images[name], masks[name], shapes.get(name), stalls.get(name))
                dataset.splits[split].append(entry)
            else:
                lacking = "mask" if name in images else "image"
                dataset.skipped.append(f"{name}: listed in {_LISTS[split]} but has no {lacking}")
    return dataset


def _labelme_entries(folder: Path) -> list[Entry]:
    """In an order that looks random but never changes."""
    entries = [
        Entry(path.relative_to(folder).with_suffix("").as_posix(), shapes=path)
        for path in files_under(folder, (".json",))
    ]
    return sorted(entries, key=lambda entry: fingerprint(entry.id))


def _folder_dataset(folder: Path) -> Dataset:
    test = _labelme_entries(folder / "testing")
    test_ids = {entry.id for entry in test}
    rest = [entry for entry in _labelme_entries(folder / "training") if entry.id not in test_ids]
    held = len(rest) // 5
    splits = {"train": rest[held:], "validation": rest[:held], "test": test}
    return Dataset(folder, "its training and testing folders", splits)


def _labelme_dataset(folder: Path) -> Dataset:
    entries = _labelme_entries(folder)
    if not entries:
        raise ParksightError(f"{folder}: found neither {_PASCAL} lists nor labelme files")
    world = folder.parent / "World" / _PASCAL
    if folder.name == "labelme_20" and (world / _LIST_FOLDER).is_dir():
        by_id = {entry.id: entry for entry in entries}
        listed = _listed(world)
        splits = {split: [by_id[i] for i in ids if i in by_id] for split, ids in listed.items()}
        missing = [
            f"{i}: has no labelme file" for v in listed.values() for i in v if i not in by_id
        ]
        return Dataset(folder, "World's lists", splits, missing)
    if folder.name == "testing":
        return Dataset(folder, "the folder's name", {"test": entries})
    held = max(round(0.15 * len(entries)), 1) if len(entries) >= 3 else 0
    splits = {
        "train": entries[2 * held :],
        "validation": entries[held : 2 * held],
        "test": entries[:held],
    }
    return Dataset(folder, "a fixed 70/15/15 draw", splits)


def fill_outlines(outlines: list[Array], size_wh: Size) -> Array:
    """Rounded and filled as APKLOT's authors do; one at a time, or overlaps would cancel."""
    mask = np.zeros(size_wh[::-1], np.uint8)
    for outline in outlines:
        cv2.fillPoly(mask, [np.round(outline).astype(np.int32)], (1,))
    return mask.view(bool)


def _outlines(document: dict[str, object], path: Path, label: str | None) -> list[Array]:
    with reading(path, "a labelme file"):
        shapes = labelme.shapes_of(document, path)
        outlines = [shape.outline() for shape in shapes if label in (None, shape.label)]
    return [outline for outline in outlines if len(outline) >= 3]


def read_stalls(path: Path) -> Array:
    return geometry.as_quads(_outlines(read_json(path), path, None))


def read_entry(entry: Entry, label: str = BLOCK_LABEL) -> LabelledImage:
    document = read_json(entry.shapes) if entry.shapes else {}
    outlines = _outlines(document, entry.shapes, label) if entry.shapes else []
    if entry.image and entry.mask:
        content = read_bytes(entry.image, MAX_IMAGE_BYTES)
        mask = read_mask_of(entry.mask, decode_image(content, entry.image), entry.image)
    else:
        assert entry.shapes
        content = labelme.image_content(document, entry.shapes) or b""
        if not content:
            raise ParksightError(f"{entry.shapes}: has no image, embedded or beside it")
        mask = fill_outlines(outlines, size_of(decode_image(content, entry.shapes)))
    polygons = len(outlines) if entry.shapes else cv2.connectedComponents(mask.view("u1"))[0] - 1
    return LabelledImage(
        content, mask, polygons, read_stalls(entry.stalls) if entry.stalls else None
    )
