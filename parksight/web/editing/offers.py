"""A new picture is first only offered: it is shelved, with the edits that would put it in place."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from apklot_tf.satellite import read_satellite
from parksight.live.matching import find_move
from parksight.web.editing.draft import shown
from parksight.web.editing.edits import (
    CameraEdit,
    Edit,
    LeftOutEdit,
    PairEdit,
    PlacedPicture,
    SatelliteEdit,
    ScaleEdit,
    SpaceEdit,
)
from parksight.web.editing.shelf import Shelf
from parksight.web.workspace import (
    SATELLITE_STEM,
    Workspace,
    files_token,
    picture_token,
    plain_picture_name,
)
from parksight_core import geometry
from parksight_core.arrays import Array, Size, size_of
from parksight_core.errors import ParksightError
from parksight_core.images import decode_image
from parksight_core.lots import Lot, Space

_UNMOVED_WITHIN = 0.001  # of the picture's width; less is the matching's own noise
_LEAST_BRIGHTNESS = 0.35  # of the picture that it replaces


class CameraOffer(BaseModel):
    token: str
    size: Size
    keep: list[Edit] = Field(
        default=[], description="Swap the picture, and keep the spaces and pairs."
    )
    clear: list[Edit] = Field(default=[], description="Swap the picture, and start afresh.")
    recognised: bool = Field(
        default=True, description="Whether it was found to show the marked view."
    )
    moved_px: float = Field(
        default=0, description="How far `keep` moves the spaces, apart from scaling."
    )
    outside: list[str] = Field(
        default=[], description="The spaces that `keep` deletes, as out of sight."
    )
    outlines: list[list[list[float]]] = Field(
        default=[], description="Where `keep` puts the others."
    )

    @property
    def is_safe(self) -> bool:
        return self.recognised and not self.outside


def offer_camera_picture(workspace: Workspace, name: str, content: bytes) -> CameraOffer:
    image = decode_image(content, name)
    size = size_of(image)
    offer = CameraOffer(token=picture_token(image, size), size=size)
    with workspace.writing:
        lot, old, pairs = workspace.stored_lot(), workspace.marked_picture(), workspace.points()
        Shelf(workspace).put(offer.token, {plain_picture_name(name).name: content})
    if old and old.token == offer.token:
        return offer
    before = PlacedPicture(token=old.token) if old else None
    offer.keep = offer.clear = [CameraEdit(before=before, after=PlacedPicture(token=offer.token))]
    if not (lot and old and (lot.spaces or len(pairs))):
        return offer

    scaling = geometry.scaling(lot.image_size, size)
    move = None
    # A night frame may well be recognised, but nobody could mark or check spaces on it.
    if old.image is not None and image.mean() > _LEAST_BRIGHTNESS * old.image.mean():
        move = find_move(old.image, image)
    matrix, offer.recognised = scaling, move is not None
    if move is not None:
        spots = np.vstack([lot.outlines.mean(axis=1), pairs[:, 2:]])
        shifts = geometry.transform(move, spots) - geometry.transform(scaling, spots)
        distances = np.linalg.norm(shifts, axis=1)
        if distances.max() > _UNMOVED_WITHIN * size[0]:
            matrix, offer.moved_px = move / move[2, 2], float(np.median(distances))
    outside = [space for space in lot.spaces if not _fits(space.moved(matrix), size)]
    swap = CameraEdit(
        before=PlacedPicture(token=old.token, matrix=np.eye(3).tolist()),
        after=PlacedPicture(token=offer.token, matrix=matrix.tolist()),
    )
    offer.outside = [space.id for space in outside]
    offer.outlines = geometry.transform(matrix, lot.outlines).round(1).tolist()
    offer.keep = [*_removals(outside, old.token), swap]
    offer.clear = [
        *_removals(lot.spaces, old.token),
        *_pair_removals(pairs, old.token, workspace.satellite_token()),
        *offer.clear,
    ]
    return offer


def _fits(space: Space, size_wh: Size) -> bool:
    try:
        Lot(size_wh, (space,))
    except ParksightError:
        return False
    return True


def _removals(spaces: Iterable[Space], picture: str) -> list[SpaceEdit]:
    return [SpaceEdit(identity=s.identity, before=shown(s), picture=picture) for s in spaces]


def _pair_removals(pairs: Array, picture: str | None, satellite: str | None) -> list[PairEdit]:
    return [PairEdit(before=p, picture=picture, satellite=satellite) for p in pairs.tolist()]


def offer_satellite(
    workspace: Workspace, name: str, content: bytes, beside: Mapping[str, str]
) -> list[Edit]:
    """Pairs, a typed scale and left-out spots belong to one image, and go with it.

    `beside` has the text of a world file and the like, by suffix.
    """
    image_name = SATELLITE_STEM + plain_picture_name(name).suffix
    files = {SATELLITE_STEM + suffix: text.encode() for suffix, text in beside.items()}
    files[image_name] = content
    with tempfile.TemporaryDirectory() as scratch:
        for file_name, file_content in files.items():
            Path(scratch, file_name).write_bytes(file_content)
        try:
            read_satellite(Path(scratch, image_name))
        except ParksightError as error:
            stem = str(Path(scratch, SATELLITE_STEM))
            raise ParksightError(str(error).replace(stem, Path(name).stem)) from error
        token = files_token(tuple(Path(scratch).iterdir()))
    with workspace.writing:
        Shelf(workspace).put(token, files)
        old, settings = workspace.satellite_token(), workspace.settings()
        pairs, picture = workspace.points(), workspace.marked_picture()
    if old == token:
        return []
    if old is None:
        return [SatelliteEdit(after=token)]
    return [
        *_pair_removals(pairs, picture.token if picture else None, old),
        *(LeftOutEdit(before=spot, satellite=old) for spot in settings.get("left_out") or []),
        ScaleEdit(before=settings.get("metres_per_pixel"), satellite=old),
        SatelliteEdit(before=old, after=token),
    ]
