"""Choose the cameras to train on, from several folders of records."""

from collections.abc import Sequence

from parksight_core.errors import ParksightError, some_of
from parksight_core.learning.records import Records
from pklot_tf.records.splits import sample_count


def training_cameras(sources: Sequence[Records], exclude: Sequence[str]) -> dict[str, Records]:
    """Each camera that has training samples and is not excluded, with the records that hold it."""
    known = {name for records in sources for name in records.groups}
    if unknown := set(exclude) - known:
        raise ParksightError(
            f"cannot exclude {some_of(unknown)}: no camera of that name in {some_of(sorted(known))}"
        )
    cameras: dict[str, Records] = {}
    for records in sources:
        for name, group in records.groups.items():
            if name in exclude or not sample_count(records, name, "train"):
                continue
            if cameras.setdefault(name, records).group(name).fingerprint != group.fingerprint:
                raise ParksightError(f"two records folders have a different camera {name}")
    if not cameras:
        raise ParksightError("no camera with training samples is left")
    return dict(sorted(cameras.items()))
