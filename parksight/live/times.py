"""When a recording was made, and times as the site's clocks show them.

Every time here is in UTC, because Python adds and compares times within one zone by the wall
clock, which goes wrong when the clocks change. `iso_time` writes one in the site's zone.
"""

import re
import statistics
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import tzlocal
from PIL import ExifTags, Image

from parksight_core.errors import ParksightError
from parksight_core.images import IMAGE_SUFFIXES

_DATE = r"(?<!\d)(?P<year>(?:19|20)\d\d)[-_.:]?(?P<month>\d\d)[-_.:]?(?P<day>\d\d)"
_TIME = (
    r"(?P<hour>\d\d|\d(?=[-_.:]))[-_.:h]?(?P<minute>\d\d)"
    r"(?:[-_.:m]?(?P<second>[0-5]\d)(?:\.?(?P<fraction>\d{3}|\d{6}|(?<=\.)\d{1,6}))?)?(?!\d)"
    r"(?:\s?(?P<half>[AP]M)(?![a-z]))?"
)
# After anything but ISO 8601's "T", "-0100" is more likely a counter than an offset.
_OFFSET = r"(?P<offset>Z(?![a-z])|(?:\+|(?(iso)-|\+))(?:0\d|1[0-4]):?(?:00|30|45)(?!\d))?"
_DATE_AND_TIME = re.compile(rf"{_DATE}(?:(?P<iso>T)| at |[-_ /]{{0,3}}){_TIME}{_OFFSET}", re.I)
_UNIX_TIME = re.compile(r"(?<![\da-z])(?P<seconds>[12]\d{9})\.?(?P<fraction>\d{3})?(?![\da-z])")
_EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)  # an unset clock writes 1904, 1970 or 1980
_SECOND = timedelta(seconds=1)


def time_zone(name: str | None = None) -> ZoneInfo:
    """The zone of that name, or the machine's."""
    try:
        return ZoneInfo(name) if name else tzlocal.get_localzone()
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ParksightError(
            f"{name or 'the time zone of this machine'!r} is not a time zone; "
            "give a name such as 'Europe/Prague'"
        ) from error


def iso_time(time: datetime | float, zone: tzinfo) -> str:
    """A time, or Unix seconds, as ISO 8601 with the zone's offset."""
    seconds = time.timestamp() if isinstance(time, datetime) else time
    return datetime.fromtimestamp(seconds, zone).isoformat(timespec="seconds")


def _written_time(text: str, zone: tzinfo) -> datetime | None:
    for found in _DATE_AND_TIME.finditer(text):
        year, month, day, hour, minute, second = (
            int(found[part] or 0) for part in ("year", "month", "day", "hour", "minute", "second")
        )
        if found["half"]:
            hour = hour % 12 + (12 if found["half"].upper() == "PM" else 0)
        microsecond = int((found["fraction"] or "").ljust(6, "0"))
        offset = found["offset"] and datetime.strptime(found["offset"].upper(), "%z").tzinfo
        with suppress(ValueError):  # digits that only look like a date
            return datetime(year, month, day, hour, minute, second, microsecond, offset or zone)
    return None


def _named_time(path: Path, zone: tzinfo) -> datetime | None:
    if time := _written_time(path.stem, zone):
        return time
    if found := _UNIX_TIME.search(path.stem):
        time = datetime.fromtimestamp(float(f"{found['seconds']}.{found['fraction'] or 0}"), UTC)
        if time < datetime.now(UTC) + timedelta(days=366):  # or else it is a serial number
            return time
    if re.fullmatch(r"\d\d[-_.:]\d\d[-_.:]\d\d", path.stem):  # 2013-04-15/07-00-01.jpg
        return _written_time(f"{path.parent.name}/{path.stem}", zone)
    return None


def _exif_time(path: Path, zone: tzinfo) -> datetime | None:
    tags = ExifTags.Base
    # Whoever decodes the picture says what is wrong with it.
    with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(path) as picture:
        if picture.format == "PNG" and "exif" not in picture.info:
            return None  # Pillow would decode the whole picture to look behind it
        exif = picture.getexif()
        fields = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        for time_tag, offset_tag in (
            (tags.DateTimeOriginal, tags.OffsetTimeOriginal),
            (tags.DateTime, tags.OffsetTime),
        ):
            written = str(fields.get(time_tag, "")).strip("\0 ").replace(" ", "T")
            time = _written_time(f"{written}{fields.get(offset_tag, '')}", zone)
            if time and time > _EARLIEST:
                return time
    return None


def _file_time(path: Path) -> datetime:
    try:
        return datetime.fromtimestamp(path.stat().st_mtime, UTC)
    except OSError:  # whoever opens the file says why it cannot be read
        return datetime.now(UTC)


def _video_time(path: Path) -> datetime | None:
    import av

    local_only = {"protocol_whitelist": "file"}
    with (
        suppress(av.FFmpegError, ValueError),
        av.open(str(path.absolute()), options=local_only) as video,
    ):
        if written := video.metadata.get("creation_time"):
            time = datetime.fromisoformat(written)
            if (time := time.replace(tzinfo=time.tzinfo or UTC)) > _EARLIEST:
                return time
        # The file was last written when the recording ended.
        return _file_time(path) - timedelta(microseconds=video.duration or 0)
    return None


def _own_time(path: Path, zone: tzinfo, previous: datetime | None) -> datetime | None:
    """The time that a recording states. `previous` is that of the file before it."""
    is_picture = path.suffix.lower() in IMAGE_SUFFIXES
    time = _named_time(path, zone) or (_exif_time(path, zone) if is_picture else _video_time(path))
    if time is None:
        return None
    first, second = (time.replace(fold=fold).astimezone(UTC) for fold in (0, 1))
    if first < second:  # the clocks went back, and showed this time twice
        saved = _file_time(path)
        if first - _SECOND <= saved <= second + timedelta(minutes=10):
            return min(first, second, key=lambda time: abs(time - saved))
        if previous and first <= previous < second:
            return second
    return first


def recording_time(path: Path, zone: tzinfo) -> datetime:
    """When a picture was taken or a video began: by its name, else its content, else the file."""
    return _own_time(path, zone, None) or _file_time(path)


def in_time_order(files: Sequence[Path], zone: tzinfo) -> list[tuple[Path, datetime]]:
    """One camera's files, given in the order of their names, each with its time."""
    times: dict[Path, datetime] = {}
    previous = None
    for path in files:
        if time := _own_time(path, zone, previous):
            times[path] = previous = time
    saved = {path: _file_time(path) for path in files if path not in times}
    steps = [(b - a).total_seconds() for a, b in pairwise(sorted(saved.values()))]
    if steps and statistics.median(steps) < 1:
        # Copied in one go, so only the names tell the order. They count as a second apart.
        last = max(saved.values())
        saved = {path: last - (len(steps) - index) * _SECOND for index, path in enumerate(saved)}
    times |= saved
    return sorted(((path, times[path]) for path in files), key=lambda pair: pair[1])
