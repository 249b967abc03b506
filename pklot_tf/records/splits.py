"""What the manifest says about a camera's splits, without reading a shard."""

from collections.abc import Sequence

from parksight_core.errors import ParksightError
from parksight_core.learning.records import Records


def sample_count(records: Records, camera: str, split: str) -> int:
    counts = records.group(camera).counts.get(split, {})
    return int(counts.get("empty", 0) + counts.get("occupied", 0))


def cameras_with(records: Records, split: str, named: Sequence[str] | None = None) -> list[str]:
    """The cameras named, or else every one that has samples in the split."""
    if isinstance(named, str):
        named = [named]
    cameras = named or [name for name in records.groups if sample_count(records, name, split)]
    if not cameras:
        raise ParksightError(f"{records.folder}: no camera has {split} samples")
    return sorted(set(cameras))


def held_out_split(records: Records, camera: str) -> str:
    """`valid` stands in for a copy of ACPDS that has no `test`."""
    counts = records.group(camera).counts
    return "valid" if "valid" in counts and "test" not in counts else "test"
