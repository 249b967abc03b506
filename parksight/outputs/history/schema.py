"""The history's tables, which docs/history.md describes. Times are whole Unix seconds."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    TypeDecorator,
    UnicodeText,
)

VERSION = 1
HOUR_S = 3600
metadata = MetaData()


class Text(TypeDecorator[str]):
    """A name with a NUL or a stray byte, which a database refuses, must not block all writing."""

    impl = UnicodeText
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Any) -> str | None:
        return value and value.replace("\0", "?").encode(errors="replace").decode()


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


about = Table("parksight_about", metadata, _key("name", Text), _required("value", Text))

# Room for one vehicle. It exists from `added` until `removed`, and is never deleted.
# `owner` tells apart the services that share a database, even if their sites have one name.
places = Table(
    "parksight_places",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("owner", Text),
    _required("site", Text),
    _required("name", Text),
    _required("camera", Text),
    _required("space", Text),
    Column("zone", Text),
    Column("kind", Text),
    Column("limit_minutes", Float),
    Column("added", BigInteger),
    Column("removed", BigInteger),
)

# Which place a camera's space is. `key` survives a rename.
spaces = Table(
    "parksight_spaces",
    metadata,
    _key("camera", Text),
    _key("key", Text),
    _required("place", Integer),
)

# Where a camera's places lie in its picture. `picture` is a file's path.
views = Table(
    "parksight_views",
    metadata,
    _key("camera", Text),
    _required("width", Integer),
    _required("height", Integer),
    _required("outlines", JSON),
    Column("picture", Text),
)

# A stretch in which a camera was watched without a gap. `ended` grows while it lasts, so a kill
# needs no repair: nothing is known past the end of its watch.
watches = Table(
    "parksight_watches",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("camera", Text),
    _required("began", BigInteger),
    _required("ended", BigInteger),
    Index("parksight_watches_by_camera", "camera", "began"),
    sqlite_autoincrement=True,
)

outages = Table(
    "parksight_outages",
    metadata,
    _key("camera", Text),
    _key("began", BigInteger),
    _required("ended", BigInteger),
    _required("problem", Text),
)

# A state lasts until the place's next change, or the end of its watch.
changes = Table(
    "parksight_changes",
    metadata,
    _key("place", Integer),
    _key("time", BigInteger),
    _required("state", SmallInteger),
    _required("watch", Integer),
    sqlite_with_rowid=False,
)

# With no `last_seen`, the vehicle was in sight until the end of its watch.
# `replaced` says that another may have taken its place between two pictures.
stays = Table(
    "parksight_stays",
    metadata,
    _key("place", Integer),
    _key("arrived", BigInteger),
    Column("last_seen", BigInteger),
    Column("departed", BigInteger),
    _required("arrival_seen", Boolean),
    _required("replaced", Boolean),
    Column("limit_minutes", Float),
    _required("watch", Integer),
    sqlite_with_rowid=False,
)

# What lets a stay survive a restart.
sights = Table(
    "parksight_sights",
    metadata,
    _key("camera", Text),
    _key("key", Text),
    _required("time", BigInteger),
    _required("state", SmallInteger),
    _required("since", BigInteger),
    _required("uncertain", Boolean),
    _required("overstay", Boolean),
    Column("appearance", LargeBinary),
)

# Counts the writes to each hour. A row for each service, so that none waits for another.
revisions = Table(
    "parksight_revisions",
    metadata,
    _key("hour", Integer),
    _key("owner", Text),
    _required("count", Integer),
    sqlite_with_rowid=False,
)

# A day's figures, kept for speed. They hold while `basis` does, and can always be made again.
summaries = Table(
    "parksight_summaries",
    metadata,
    _key("scope", Text),
    _key("start", BigInteger),
    _required("basis", Text),
    _required("slots", LargeBinary),
    _required("places", LargeBinary),
    _required("lengths", LargeBinary),
)
