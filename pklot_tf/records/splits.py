"""What the manifest says about a camera's splits, without reading a shard."""

from parksight_core.learning.records import Records


def sample_count(records: Records, camera: str, split: str) -> int:
    counts = records.group(camera).counts.get(split, {})
    return int(counts.get("empty", 0) + counts.get("occupied", 0))


def held_out_split(records: Records, camera: str) -> str:
    """`valid` stands in for a copy of ACPDS that has no `test`."""
    counts = records.group(camera).counts
    return "valid" if "valid" in counts and "test" not in counts else "test"
