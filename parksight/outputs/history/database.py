"""Open a history in SQLite or PostgreSQL. All that differs between the two is here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from sqlalchemy import URL, Connection, Table, create_engine, inspect, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from parksight.live.addresses import is_address
from parksight.outputs.history import schema
from parksight_core.errors import ParksightError, require_extra
from parksight_core.files import check_version

_CREATION_LOCK = 0x7061726B
# Without these, a server that has vanished holds a connection for a quarter of an hour.
_POSTGRESQL_OPTIONS = {"connect_timeout": "4", "keepalives_idle": "10", "tcp_user_timeout": "15000"}


class Unavailable(ParksightError):
    """The database cannot be used now, but may be later: it is down, locked or full."""


def _postgresql_url(address: str) -> URL:
    advice = "a history is a file's path, or postgresql://USER@HOST/DATABASE"
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        raise ParksightError(advice) from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise ParksightError(advice)
    if "@" in (url.host or ""):
        raise ParksightError("in the history's address, write a password's @ as %40")
    require_extra("psycopg", "postgres", "A history in PostgreSQL")
    return url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_OPTIONS, **url.query})


class Database:
    """Making one connects to nothing. `name` is safe to show: it holds no password."""

    def __init__(self, location: str | Path) -> None:
        self.file = None if is_address(str(location)) else Path(location).absolute()
        if self.file:
            url, self.name = URL.create("sqlite", database=str(self.file)), str(location)
        else:
            url = _postgresql_url(str(location))
            self.name = f"postgresql://{url.host or ''}/{url.database or ''}"
        self._engine = create_engine(url, pool_pre_ping=not self.file, max_overflow=-1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                if self.file:  # with a write-ahead log this is safe, and spares an SD card
                    connection.exec_driver_sql("PRAGMA synchronous = NORMAL")
                yield connection
        except DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            if getattr(error.orig, "sqlite_errorname", "") in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                raise ParksightError(f"{self.name}: not a whole history: {cause}") from error
            raise Unavailable(f"{self.name}: {cause}") from error

    def check(self) -> None:
        """Raises unless there is a history here that this version can read."""
        if self.file and not self.file.is_file():
            raise ParksightError(f"{self.name}: not a file; give a site's history.sqlite")
        with self.transaction() as connection:
            if not self._has_history(connection):
                raise ParksightError(f"{self.name}: holds no Parksight history")

    def prepare(self) -> None:
        """Create the history, unless it exists. Several services may do so at once."""
        if self.file:
            try:
                self.file.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise Unavailable(f"{self.name}: {error.strerror}") from error
            if self.file.is_dir():
                raise ParksightError(f"{self.name}: is a folder; a history is a file")
        with self.transaction() as connection:
            if self._has_history(connection):
                return
            if self.file:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})")
            schema.metadata.create_all(connection)
            upsert(connection, schema.about, [{"name": "version", "value": str(schema.VERSION)}])

    def _has_history(self, connection: Connection) -> bool:
        if not inspect(connection).has_table(schema.about.name):
            return False
        check_version(read_about(connection), schema.VERSION, self.name)
        return True


def read_about(connection: Connection) -> dict[str, str]:
    return {row.name: row.value for row in connection.execute(select(schema.about))}


def upsert(
    connection: Connection,
    table: Table,
    rows: Sequence[Mapping[str, Any]],
    only_if: Callable[[Any], Any] | None = None,
    **on_conflict: Any,
) -> None:
    """Insert rows, or overwrite those of the same key. `only_if` is given the new row's columns."""
    if not rows:
        return
    insert: Any = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
    new = insert.excluded
    statement = insert.on_conflict_do_update(
        index_elements=list(table.primary_key),
        set_={name: new[name] for name in rows[0] if not table.c[name].primary_key} | on_conflict,
        where=only_if(new) if only_if else None,
    )
    connection.execute(statement, rows)
