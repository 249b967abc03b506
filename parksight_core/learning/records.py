"""A records folder: its manifest, and all-or-nothing conversion into it.

Each group (a camera, say) has a folder of shards for every view and split. New shards go to a
new folder, and only the manifest's atomic replacement makes them count.
"""

import re
import secrets
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, get_origin, get_type_hints

from parksight_core.console import log, progress_bar
from parksight_core.errors import ParksightError, reading, some_of
from parksight_core.files import check_version, exclusive, read_json, remove, write_json
from parksight_core.learning.workers import run_jobs

RECORDS_VERSION = 1
MANIFEST_FILE = "manifest.json"
_ITEMS_PER_SHARD = 32
_SHARD_FOLDER = re.compile(r".+\.shards-[0-9a-f]{8}")


@dataclass
class Encoded:
    """One source item as encoded records for each view, and what it adds to the counts."""

    records: Mapping[str, bytes]
    counts: Mapping[str, float]


Encoder = Callable[[Any, Sequence[str]], Encoded]


@dataclass(eq=False)
class Source:
    """What to convert into one group. `fingerprint` changes whenever the result would."""

    name: str
    fingerprint: str
    views: list[str]
    splits: Mapping[str, Sequence[Any]]
    about: dict[str, Any]
    skipped: list[str] = field(default_factory=list)


@dataclass
class Group:
    fingerprint: str
    folder: str
    views: list[str]
    about: dict[str, Any]
    skipped: list[str]
    counts: dict[str, dict[str, Any]] = field(default_factory=dict)
    shard_bytes: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, kind in get_type_hints(Group).items():
            if not isinstance(getattr(self, name), get_origin(kind) or kind):
                raise ValueError(f"{name} has a wrong kind of value")
        if not all(type(n) is int for split in self.counts.values() for n in split.values()):
            raise ValueError("a count is not a whole number")


@dataclass
class Records:
    folder: Path
    task: str
    groups: dict[str, Group]
    skipped: list[str] = field(default_factory=list)
    """What the conversion that returned these records could not use."""

    @classmethod
    def open(cls, folder: str | Path, task: str) -> "Records":
        path = Path(folder) / MANIFEST_FILE
        if not path.is_file():
            raise ParksightError(f"{folder}: no records here; make them with the convert command")
        manifest = read_json(path)
        check_version(manifest, RECORDS_VERSION, path)
        with reading(path, "a records manifest"):
            if manifest["task"] != task:
                raise ParksightError(f"these records are for {manifest['task']}, not {task}")
            groups = {name: Group(**group) for name, group in manifest["groups"].items()}
        return cls(Path(folder).resolve(), task, groups)

    def group(self, name: str) -> Group:
        if name not in self.groups:
            raise ParksightError(f"{self.folder}: no camera {name}; it has {some_of(self.groups)}")
        return self.groups[name]

    def shards(self, name: str, view: str, split: str) -> list[Path]:
        group = self.group(name)
        if view not in group.views:
            raise ParksightError(
                f"{self.folder}: {name} has no {view} records; convert with --annotation {view}"
            )
        paths = []
        for file in sorted(group.shard_bytes):
            if file.startswith(f"{view}-{split}-"):
                paths.append(self.folder / group.folder / file)
                if not _has_size(paths[-1], group.shard_bytes[file]):
                    raise ParksightError(f"{paths[-1]}: shard damaged or missing; convert again")
        return paths

    def is_current(self, source: Source) -> bool:
        group = self.groups.get(source.name)
        return (
            group is not None
            and group.fingerprint == source.fingerprint
            and set(source.views) <= set(group.views)
            and all(
                _has_size(self.folder / group.folder / file, size)
                for file, size in group.shard_bytes.items()
            )
        )

    def save(self) -> None:
        groups = {name: asdict(group) for name, group in sorted(self.groups.items())}
        manifest = {"version": RECORDS_VERSION, "task": self.task, "groups": groups}
        write_json(self.folder / MANIFEST_FILE, manifest)

    def remove_unlisted_shards(self) -> None:
        listed = {group.folder for group in self.groups.values()}
        for path in self.folder.iterdir():
            if _SHARD_FOLDER.fullmatch(path.name) and path.name not in listed:
                remove(path)


def _has_size(path: Path, size: int) -> bool:
    return path.is_file() and path.stat().st_size == size


def existing_records(folder: Path, task: str) -> Records:
    if (folder / MANIFEST_FILE).exists():
        return Records.open(folder, task)
    return Records(folder.resolve(), task, {})


def convert(
    out: Path, task: str, sources: Sequence[Source], encode: Encoder, force: bool = False
) -> Records:
    """Write the sources that have changed; groups from other sources stay as they are."""
    with exclusive(out):
        records = existing_records(out, task)
        records.remove_unlisted_shards()
        changed = [source for source in sources if force or not records.is_current(source)]
        for source in sources:
            if source not in changed:
                records.skipped += records.groups[source.name].skipped
        if not changed:
            log.info("%s is up to date", out)
            return records
        try:
            written = _write_groups(records.folder, changed, encode)
            for problem in (problem for group in written.values() for problem in group.skipped):
                log.warning("skipped %s", problem)
                records.skipped.append(problem)
            usable = {name: group for name, group in written.items() if group.counts}
            if not usable and len(changed) == len(sources):
                raise ParksightError(f"{sources[0].about['source']}: nothing here is usable")
            records.groups |= usable
            records.save()
        finally:
            existing_records(out, task).remove_unlisted_shards()
    return records


@dataclass
class _ShardJob:
    group: str
    split: str
    items: Sequence[Any]
    paths: dict[str, Path]
    encode: Encoder


def _write_shard(job: _ShardJob) -> tuple[Counter[str], list[str]]:
    counts: Counter[str] = Counter()
    skipped = []
    with ExitStack() as stack:
        files = {view: stack.enter_context(path.open("wb")) for view, path in job.paths.items()}
        for item in job.items:
            try:
                encoded = job.encode(item, list(job.paths))
            except ParksightError as error:
                skipped.append(str(error))
                continue
            counts.update(encoded.counts)
            for view, content in encoded.records.items():
                files[view].write(content)
    return counts, skipped


def _write_groups(folder: Path, sources: Sequence[Source], encode: Encoder) -> dict[str, Group]:
    groups, jobs = {}, []
    for source in sources:
        safe_name = re.sub(r"[^\w-]", "_", source.name)
        home = folder / f"{safe_name}.shards-{secrets.token_hex(4)}"
        home.mkdir()
        groups[source.name] = Group(
            source.fingerprint, home.name, source.views, source.about, list(source.skipped)
        )
        for split, items in source.splits.items():
            starts = range(0, len(items), _ITEMS_PER_SHARD)
            for index, start in enumerate(starts):
                ending = f"{split}-{index:05}-of-{len(starts):05}.tfrecord"
                paths = {view: home / f"{view}-{ending}" for view in source.views}
                part = items[start : start + _ITEMS_PER_SHARD]
                jobs.append(_ShardJob(source.name, split, part, paths, encode))
    with progress_bar("Converting", sum(len(job.items) for job in jobs), "pictures") as bar:
        for job, outcome in run_jobs(_write_shard, jobs):
            if isinstance(outcome, OSError):
                raise ParksightError(f"{folder}: cannot write: {outcome.strerror}") from outcome
            if isinstance(outcome, BaseException):
                raise outcome
            group, (counts, skipped) = groups[job.group], outcome
            if counts:
                counts.update(group.counts.get(job.split, {}))
                group.counts[job.split] = dict(sorted(counts.items()))
            group.skipped = sorted(group.skipped + skipped)
            group.shard_bytes |= {path.name: path.stat().st_size for path in job.paths.values()}
            bar.update(len(job.items))
    return groups
