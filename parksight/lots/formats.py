"""Tell a file's format, and hand it to that format's adapter."""

from pathlib import Path
from typing import Any

from parksight.lots.coco import read_coco
from parksight.lots.cvat import read_cvat
from parksight.lots.datasets import read_acpds, read_pklot
from parksight.lots.documents import read_document
from parksight.lots.found import Found
from parksight.lots.labelme import read_labelme
from parksight.lots.masks import read_blobs
from parksight.lots.pickles import is_pickle, load_plain_data
from parksight.lots.questions import Answers
from parksight.lots.text_files import read_text_file
from parksight.lots.voc import read_voc
from parksight.lots.yaml_files import load_yaml
from parksight_core.files import check_size, read_json
from parksight_core.images import IMAGE_SUFFIXES
from parksight_core.limits import MAX_LOT_BYTES
from parksight_core.lots import Lot
from parksight_core.xml_files import read_xml


def _has_labelled_shapes(document: dict[str, Any]) -> bool:
    shapes = document.get("shapes")
    return isinstance(shapes, list) and all(isinstance(s, dict) and "label" in s for s in shapes)


def _read_json_file(path: Path, answers: Answers) -> Found:
    document = read_json(path)
    if isinstance(document, dict):
        if _has_labelled_shapes(document):
            return read_labelme(document, path, answers)
        if document.keys() >= {"images", "annotations"}:
            return read_coco(document, path, answers)
        if document.keys() >= {"version", "image_size", "spaces"}:
            lot = Lot.from_json(document, path)
            return Found(list(lot.spaces), lot.image_size, lot.reference)
        if any(isinstance(part, dict) and "rois_list" in part for part in document.values()):
            return read_acpds(document, answers)
    check_size(path, MAX_LOT_BYTES)
    return read_document(document, answers)


def _read_xml_file(path: Path, answers: Answers) -> Found:
    root = read_xml(path)
    if root.tag == "annotation":
        return read_voc(root, path, answers)
    if root.tag == "annotations":
        return read_cvat(root, path, answers)
    return read_pklot(path)


def read_marks(path: Path, answers: Answers) -> Found:
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        return read_blobs(path)
    if is_pickle(path):
        return read_document(load_plain_data(path), answers)
    if suffix == ".json":
        return _read_json_file(path, answers)
    if suffix == ".xml":
        return _read_xml_file(path, answers)
    if suffix in (".yml", ".yaml"):
        return read_document(load_yaml(path), answers)
    return read_text_file(path, answers)
