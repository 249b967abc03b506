"""Score a segmenter on records, in the satellite's view."""

from collections.abc import Iterable, Iterator
from typing import Any

from apklot_tf.records.conversion import GROUP
from apklot_tf.records.tiles import Tile, read_tiles
from apklot_tf.scores import score_mask, summarise
from apklot_tf.segmenter import Segmenter
from parksight_core.console import progress
from parksight_core.drawing import ORANGE, tinted
from parksight_core.errors import ParksightError
from parksight_core.images import encode_image, rescale
from parksight_core.learning.records import Records
from parksight_core.report import data_url


def score_tiles(segmenter: Segmenter, tiles: Iterable[Tile]) -> dict[str, Any]:
    return summarise(
        [score_mask(t.id, segmenter.mask(t.image, t.metres_per_pixel), t.mask) for t in tiles]
    )


def worst_pictures(
    segmenter: Segmenter, tiles: Iterable[Tile], summary: dict[str, Any], count: int = 3
) -> list[dict[str, str]]:
    """The images of least IoU in `summary`, with their errors coloured in, for a report."""
    scored = [image for image in summary["images"] if image["iou"] is not None]
    worst = {image["id"]: image["iou"] for image in sorted(scored, key=lambda i: i["iou"])[:count]}
    pictures = []
    for tile in (tile for tile in tiles if tile.id in worst):
        predicted = segmenter.mask(tile.image, tile.metres_per_pixel)
        picture = tinted(tinted(tile.image, tile.mask & ~predicted), predicted & ~tile.mask, ORANGE)
        small = encode_image(rescale(picture, 340 / max(picture.shape)), ".jpg", 80)
        caption = f"{tile.id}: IoU {worst[tile.id]:.2f}"
        pictures.append({"url": data_url(small, "jpeg"), "caption": caption})
    return pictures


def evaluate(segmenter: Segmenter, records: Records, split: str = "test") -> dict[str, Any]:
    """`split` may also be "all"."""
    counts = {name: c for name, c in records.group(GROUP).counts.items() if split in (name, "all")}
    if not counts:
        raise ParksightError(f"{records.folder}: has no {split} images; choose another --split")
    total = sum(count["images"] for count in counts.values())
    tiles = progress(read_tiles(records, *sorted(counts)), "Evaluating", "images", total)
    return score_tiles(segmenter, tiles)


def unseen_tiles(records: Records, trained_on: Records) -> Iterator[Tile]:
    """What may be tested on, after training on `trained_on`.

    Another dataset counts whole, as ITESM does in the paper. Of one that shares images with
    the training set, as APKLOT's two splits do, only unseen test images count.
    """
    used = {tile.id for tile in read_tiles(trained_on, "train", "validation")}
    splits = sorted(records.group(GROUP).counts)
    related = any(tile.id in used for tile in read_tiles(records, *splits))
    return (t for t in read_tiles(records, *(["test"] if related else splits)) if t.id not in used)
