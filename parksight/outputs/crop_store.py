"""Keep a few varied crops from each camera, so that Label has something to ask."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from parksight.live.appearance import looks_the_same
from parksight.live.memory import KEPT_FOLDER, memory_folder
from parksight.live.readings import UNKNOWN
from parksight.live.sampling import sample_of
from parksight.live.watching import Update
from parksight.outputs import Output
from parksight.site.state import News
from parksight_core.arrays import Array
from parksight_core.lots import Lot
from pklot_tf.adapt.samples import Sample, SampleFolder

MOST_CROPS, MOST_FOR_A_SPACE = 300, 6
_PAUSE_S, _MOST_AT_ONCE = 10.0, 4
_FADES_IN_S = 7 * 86_400


@dataclass(frozen=True, eq=False)
class _Entry:
    """What is needed of a kept crop without its picture."""

    id: str
    space: str
    time: float
    doubt: float
    appearance: Array

    @classmethod
    def of(cls, sample: Sample) -> "_Entry":
        return cls(sample.id, sample.space, sample.time, _doubt(sample.guess), sample.appearance)


def _doubt(probability: float) -> float:
    return 1 - 2 * abs(probability - 0.5)


class CameraCrops:
    """A crop is kept if its space has stood still for a while, and looks unlike those kept."""

    def __init__(self, folder: SampleFolder) -> None:
        self._folder = folder
        self._entries = [_Entry.of(sample) for sample in folder.read_all()]
        self._earlier: Array | None = None
        self._looked_at = -np.inf

    def offer(self, lot: Lot, update: Update) -> None:
        reading, seconds = update.reading, update.time.timestamp()
        if update.image is None or reading.appearances is None:
            return
        if 0 <= seconds - self._looked_at < _PAUSE_S:
            return
        earlier, self._earlier, self._looked_at = self._earlier, reading.appearances, seconds
        if earlier is None or earlier.shape != reading.appearances.shape:
            return
        wanted = (reading.codes != UNKNOWN) & looks_the_same(reading.appearances, earlier)
        index_of = {identity: index for index, identity in enumerate(lot.identities)}
        own = [entry for entry in self._entries if entry.space in index_of]
        if own:
            indices = np.array([index_of[entry.space] for entry in own])
            kept = np.array([entry.appearance for entry in own])
            wanted[indices[looks_the_same(reading.appearances[indices], kept)]] = False
        doubts = {index: _doubt(reading.probabilities[index]) for index in np.flatnonzero(wanted)}
        for index in sorted(doubts, key=doubts.__getitem__, reverse=True)[:_MOST_AT_ONCE]:
            # Without this, a lot with more spaces than the store has room would churn for ever.
            is_new_space = all(entry.space != lot.identities[index] for entry in own)
            if is_new_space and len(self._entries) >= MOST_CROPS and doubts[index] < 0.5:
                continue
            self._keep(sample_of(lot, update.image, reading, int(index), seconds))

    def _keep(self, sample: Sample) -> None:
        """Room is made in the space that has most, by dropping its surest or oldest crop."""
        counts = Counter(entry.space for entry in self._entries)
        crowded = None
        if counts[sample.space] >= MOST_FOR_A_SPACE:
            crowded = {sample.space}
        elif len(self._entries) >= MOST_CROPS:
            most = max(counts.values())
            crowded = {space for space, count in counts.items() if count == most}
        if crowded:
            dropped = min(
                (entry for entry in self._entries if entry.space in crowded),
                key=lambda entry: entry.doubt + entry.time / _FADES_IN_S,
            )
            self._folder.remove(dropped.id)
            self._entries.remove(dropped)
        self._folder.write(sample)
        self._entries.append(_Entry.of(sample))


class CropStore(Output):
    name = "crops"

    def __init__(self) -> None:
        self._cameras: dict[Path, CameraCrops] = {}

    def handle(self, news: News) -> None:
        camera = news.site.cameras.get(news.camera or "")
        if not (camera and camera.lot and camera.lot_file and news.update):
            return
        if list(news.update.reading.ids) != camera.lot.ids:
            return
        folder = memory_folder(camera.lot_file) / KEPT_FOLDER
        if folder not in self._cameras:
            self._cameras[folder] = CameraCrops(SampleFolder(folder))
        self._cameras[folder].offer(camera.lot, news.update)
