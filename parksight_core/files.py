"""Bounded reads and atomic writes."""

import ctypes
import hashlib
import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from parksight_core.errors import ParksightError
from parksight_core.limits import MAX_TEXT_BYTES

LOCK_FILE = ".lock"


def check_size(path: Path, limit: int) -> None:
    size = path.stat().st_size
    if size > limit:
        raise ParksightError(f"{path}: {size >> 20} MB is over the limit of {limit >> 20} MB")


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        check_size(path, limit)
        return path.read_bytes()
    except OSError as error:
        raise ParksightError(f"{path}: {error.strerror}") from error


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ParksightError(
            f"{path}: not UTF-8 text; save it as UTF-8 (in Excel, 'CSV UTF-8')"
        ) from error


def read_json(path: Path, limit: int = MAX_TEXT_BYTES) -> Any:
    try:
        return json.loads(read_bytes(path, limit))
    except (ValueError, RecursionError) as error:
        raise ParksightError(f"{path}: not valid JSON: {error}") from error


def check_version(document: Mapping[str, Any], newest: int, source: object) -> None:
    version = document.get("version") if isinstance(document, Mapping) else None
    number = re.fullmatch(r"([1-9]\d*)(\.0)?", str(version))  # editors also write 1.0 and "1"
    if not number:
        raise ParksightError(f'{source}: no format version; expected "version": {newest}')
    if int(number[1]) > newest:
        raise ParksightError(
            f"{source}: format version {version} is newer than this Parksight reads "
            f"({newest}); upgrade Parksight"
        )


def relative_to_file(file: Path, written: str) -> Path:
    """Resolve a path that someone wrote inside `file`, perhaps on Windows."""
    return file.parent / written.replace("\\", "/")


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _exchanged(first: Path, second: Path) -> bool:
    """Swap two folders in one step. Linux can, on local disks."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    here, exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    return rename is not None and rename(here, bytes(first), here, bytes(second), exchange) == 0


def move_into_place(finished: Path, path: Path) -> None:
    """Rename `finished` to `path`. An earlier folder is deleted only once it is replaced."""
    if not (finished.is_dir() and path.is_dir()):
        finished.replace(path)
        return
    earlier = path.with_name(f".{path.name}.earlier")
    remove(earlier)
    if _exchanged(finished, path):
        finished.rename(earlier)
    else:
        path.rename(earlier)
        finished.rename(path)
    remove(earlier)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{path.name}")  # fixed, so a rerun clears a killed one's
    try:
        remove(scratch)
        yield scratch
        move_into_place(scratch, path)
    except OSError as error:
        raise ParksightError(f"{path}: cannot write: {error.strerror or error}") from error
    finally:
        remove(scratch)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_json(path: Path, document: object) -> None:
    write_bytes(path, (json.dumps(document, indent=1, ensure_ascii=False) + "\n").encode())


def fingerprint(*parts: object) -> str:
    """A short, stable name for JSON-like settings."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_stamps(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """What tells, without reading them, whether files have changed."""
    stats = ((path.name, path.stat()) for path in paths if path.exists())
    return [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _in_counting_order(path: Path) -> tuple[str, str]:
    """frame2 before frame10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)), str(path)


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve())


def files_under(folder: Path, suffixes: Iterable[str], skip: str = "") -> list[Path]:
    """Every visible file below `folder` with one of `suffixes`, in any letter case, sorted."""
    wanted = tuple(suffixes)
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [
            name
            for name in folders
            if name[0] != "."
            and name not in (skip, "__MACOSX")
            and not _leads_back(Path(parent, name))
        ]
        found += [
            Path(parent, name)
            for name in names
            if name.lower().endswith(wanted) and not name.startswith(".")
        ]
    return sorted(found, key=_in_counting_order)


def written_from(file: Path, target: Path) -> str:
    """How to write `target` inside `file`; the inverse of `relative_to_file`."""
    return Path(os.path.relpath(target.resolve(), file.parent.resolve())).as_posix()


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep a second command from writing `folder` at the same time."""
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK_FILE).acquire(timeout=2)
    except filelock.Timeout as error:
        raise ParksightError(f"{folder}: another command is writing here") from error
    with lock:
        yield


def check_not_input(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse to write a result over a file that it is made from."""
    if existing := {path.resolve() for path in outputs if path and path.exists()}:
        for path in inputs:
            if path and path.resolve() in existing:
                raise ParksightError(
                    f"{path}: is an input, and would be overwritten; write elsewhere"
                )
