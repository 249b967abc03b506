"""What the page keeps for teaching one camera: its corrections, and the crops it asks about."""

import threading
import time
from dataclasses import replace

from parksight.live.memory import ASKED_FOLDER, CORRECTIONS_FOLDER, KEPT_FOLDER, memory_folder
from parksight.live.sampling import correction_of
from parksight.web.session import Session
from parksight_core.errors import ParksightError
from parksight_core.files import file_stamps
from pklot_tf.adapt.corrections import Corrections
from pklot_tf.adapt.samples import Sample, SampleFolder
from pklot_tf.labels import SKIPPED, write_labels


class Teaching:
    """`kept` is the service's store of crops. One that is asked about moves to `asked`, where
    the store cannot drop it, until its answer is confirmed."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.memory = memory_folder(session.settings.lot)
        self.kept = SampleFolder(self.memory / KEPT_FOLDER)
        self.asked = SampleFolder(self.memory / ASKED_FOLDER)
        self._lock = threading.RLock()

    def _store(self) -> Corrections:
        classifier = self._session.classifier()
        stamps = classifier.file, file_stamps(filter(None, [classifier.file]))
        folder = self.memory / CORRECTIONS_FOLDER
        return self._session.cached(
            "corrections", stamps, lambda: Corrections(classifier.file, folder)
        )

    def corrections(self) -> list[Sample]:
        with self._lock:
            return self._store().current()

    def correct(self, space: str, state: str) -> Sample:
        """In the camera's latest picture, which is then judged again."""
        lot, update = self._session.workspace.marked_lot(), self._session.latest()
        if update.image is None or list(update.reading.ids) != lot.ids:
            raise ParksightError("there is no picture of the spaces just now")
        correction = correction_of(lot, update.image, update.reading, space, state, time.time())
        with self._lock:
            self._store().add(correction)
        self._session.refresh()
        return correction

    def undo(self, correction_id: str) -> None:
        """Safe to repeat."""
        with self._lock:
            for correction in self.corrections():
                if correction.id == correction_id:
                    self._withdraw_label(correction)
                    self._store().undo(correction_id)
        self._session.refresh()

    def _withdraw_label(self, correction: Sample) -> None:
        """Or the next adaptation would bring the correction back."""
        workspace = self._session.workspace
        if not correction.frame:
            return
        with workspace.writing:
            lot, rows = workspace.marked_lot(), workspace.label_rows()
            space = dict(zip(lot.identities, lot.ids, strict=True)).get(correction.space, "")
            if (correction.frame, space) in rows:
                rows[correction.frame, space]["state"] = SKIPPED
                write_labels(workspace.labels_file, rows)

    def ask(self, sample: Sample) -> None:
        self.asked.write(sample)
        self.kept.remove(sample.id)

    def answer(self, sample_id: str, state: str) -> None:
        with self._lock:
            if (sample := self.asked.read(sample_id)) is None:
                raise ParksightError("a label is for a crop that is no longer asked about")
            if sample.state != state:
                self.asked.write(replace(sample, state=state))

    def confirm_answers(self) -> None:
        """Turn the answers for kept crops into corrections."""
        with self._lock:
            answered = [sample for sample in self.asked.read_all() if sample.state]
            for sample in answered:
                if sample.is_correction:
                    self._store().add(replace(sample, time=time.time()))
                self.asked.remove(sample.id)
