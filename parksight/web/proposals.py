"""Spaces proposed from a workspace's satellite image."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from apklot_tf.camera.homography import fit_homography
from apklot_tf.outlines import Block, project_blocks, trace_blocks
from apklot_tf.satellite import Satellite, open_satellite
from apklot_tf.segmenter import Segmenter
from apklot_tf.stalls import find_stalls, seen_by_camera
from parksight.web.editing.draft import check_scale
from parksight.web.session import Session
from parksight_core import geometry
from parksight_core.arrays import Array, size_of
from parksight_core.errors import ParksightError
from parksight_core.lots import Lot


@dataclass(frozen=True)
class _Source:
    path: Path
    token: str | None
    metres_per_pixel: float | None


def _rings(blocks: list[Block]) -> list[list[list[float]]]:
    return [block.single_ring().round(1).tolist() for block in blocks]


class Proposer:
    """Keeps the segmenter's result, so that a changed pair costs only a new fit."""

    def __init__(self, session: Session) -> None:
        self._workspace = session.workspace
        self._segmenting = threading.Lock()
        self._open = lru_cache(maxsize=1)(lambda s: open_satellite(s.path, s.metres_per_pixel))
        self._search = lru_cache(maxsize=1)(self._find_stalls)

    def _source(self) -> _Source | None:
        workspace = self._workspace
        with workspace.writing:
            path, scale = workspace.satellite_file(), workspace.settings().get("metres_per_pixel")
            return _Source(path, workspace.satellite_token(), scale) if path else None

    def satellite(self) -> Satellite | None:
        source = self._source()
        return self._open(source) if source else None

    def _find_stalls(self, source: _Source) -> tuple[dict[str, Array], list[Block]]:
        check_scale(source.metres_per_pixel)
        stalls, mask = find_stalls(Segmenter.load(), self._open(source))
        return stalls, trace_blocks(mask)

    def describe(self, pairs: Array) -> dict[str, Any]:
        """As much as can be worked out, and the `problem` that stopped the rest."""
        answer: dict[str, Any] = {"satellite": None}
        try:
            if source := self._source():
                with self._segmenting:
                    satellite = self._open(source)
                    answer["satellite"] = {"size": size_of(satellite.image), **satellite.about()}
                    stalls, blocks = self._search(source)
                answer["satellite"]["blocks"] = _rings(blocks)
                if (lot := self._workspace.lot()) and len(pairs) >= 4:
                    answer |= _projected(stalls, blocks, pairs, lot)
        except ParksightError as error:
            answer["problem"] = self._workspace.shortened(error)
        return answer


def _projected(
    stalls: dict[str, Array], blocks: list[Block], pairs: Array, lot: Lot
) -> dict[str, Any]:
    fit, marked = fit_homography(pairs), lot.outlines.mean(axis=1)
    unmarked = {
        name: quad
        for name, quad in seen_by_camera(stalls, fit.matrix, lot.image_size).items()
        if not geometry.contains(geometry.grown(quad, 1.3), marked).any()
    }
    from_above = np.array([stalls[name] for name in unmarked]).reshape(-1, 4, 2)
    deviations = fit.uncertainty(from_above.mean(axis=1))
    unsure = fit.is_unsure(from_above)
    return {
        "fit": fit.to_json(),
        "blocks": _rings(project_blocks(fit.matrix, blocks, lot.image_size)),
        "proposals": [
            {
                "id": name,
                "polygon": quad.round(1).tolist(),
                "from_above": from_above[index].round(1).tolist(),
                "uncertainty_px": round(float(deviations[index]), 1),
                "is_sure": not unsure[index],
            }
            for index, (name, quad) in enumerate(unmarked.items())
        ],
    }
