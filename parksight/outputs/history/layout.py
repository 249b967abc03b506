"""Store which places a site has. A place keeps its past through any rename or deletion."""

from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, func, insert, select, update

from parksight.outputs.history import schema
from parksight.outputs.history.database import upsert
from parksight.outputs.history.journal import Layout
from parksight.outputs.history.schema import places, spaces, views, watches
from parksight.site.state import Place, SpaceKey


def _store_changed(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Every click on the set-up page makes a new layout, in which little differs."""
    (key,) = table.primary_key
    stored = {row[key.name]: row for row in connection.execute(select(table)).mappings()}
    changed = []
    for row in rows:
        old = stored.get(row[key.name])
        if old is None or any(old[column] != value for column, value in row.items()):
            changed.append(row)
    upsert(connection, table, changed)


def _description(place: Place, layout: Layout) -> dict[str, Any]:
    first = place.spaces[0]
    is_bay = place.id != f"{first.camera}/{first.id}"
    return {
        "owner": layout.owner,
        "site": layout.site,
        "name": place.id,
        "camera": " + ".join(place.cameras),
        "space": place.id if is_bay else first.id,
        "zone": place.zone,
        "kind": place.kind,
        "limit_minutes": layout.limits.get(place.id),
        "removed": None,
    }


def store_layout(connection: Connection, layout: Layout) -> dict[str, int]:
    """Gives each place's number in the history, by its id in the site."""
    stored = {(row.camera, row.key): row.place for row in connection.execute(select(spaces))}
    _inherit(connection, layout)
    numbers = _store_places(connection, layout, stored)
    members = {key: numbers[place.id] for place in layout.places.values() for key in place.keys}
    _remove_others(connection, layout, stored, set(numbers.values()))
    _store_spaces(connection, stored, members)
    _store_views(connection, layout, members)
    upsert(connection, schema.about, [{"name": "timezone", "value": layout.timezone}])
    return numbers


def _inherit(connection: Connection, layout: Layout) -> None:
    """A site of this name with one of these cameras was this one, before it was moved."""
    own_places = select(spaces.c.place).where(spaces.c.camera.in_(layout.lots))
    is_ours = places.c.site == layout.site, places.c.id.in_(own_places)
    earlier = set(connection.scalars(select(places.c.owner).where(*is_ours))) - {layout.owner}
    if earlier:
        connection.execute(
            update(places).where(places.c.owner.in_(earlier)).values(owner=layout.owner)
        )


def _store_places(
    connection: Connection, layout: Layout, stored: dict[SpaceKey, int]
) -> dict[str, int]:
    """Spaces that are linked into a bay go on as the oldest of their places."""
    numbers: dict[str, int] = {}
    taken: set[int] = set()
    new = []
    for place in layout.places.values():
        if candidates := {stored[key] for key in place.keys if key in stored} - taken:
            numbers[place.id] = min(candidates)
            taken.add(min(candidates))
        else:
            new.append(place)
    rows = [{"id": n, **_description(layout.places[p], layout)} for p, n in numbers.items()]
    _store_changed(connection, places, rows)
    if new:
        statement = insert(places).returning(places.c.id, sort_by_parameter_order=True)
        inserted = connection.scalars(statement, [_description(place, layout) for place in new])
        numbers |= {place.id: number for place, number in zip(new, inserted, strict=True)}
    return numbers


def _remove_others(
    connection: Connection, layout: Layout, stored: dict[SpaceKey, int], in_use: set[int]
) -> None:
    """A place that the site no longer has existed until its camera was last watched."""
    present = set(
        connection.scalars(
            select(places.c.id).where(places.c.owner == layout.owner, places.c.removed.is_(None))
        )
    )
    unreadable = {camera for camera, lot in layout.lots.items() if lot is None}
    gone = [
        {"number": number, "its_camera": camera}
        for (camera, _), number in stored.items()
        if number in present and number not in in_use and camera not in unreadable
    ]
    if gone:
        last_watched = select(func.coalesce(func.max(watches.c.ended), 0)).where(
            watches.c.camera == bindparam("its_camera")
        )
        removal = update(places).where(places.c.id == bindparam("number"))
        connection.execute(removal.values(removed=last_watched.scalar_subquery()), gone)


def _store_spaces(
    connection: Connection, stored: dict[SpaceKey, int], members: dict[SpaceKey, int]
) -> None:
    in_use = set(members.values())
    left_their_bay = [
        {"its_camera": camera, "its_key": key}
        for (camera, key), number in stored.items()
        if number in in_use and (camera, key) not in members
    ]
    if left_their_bay:
        is_it = spaces.c.camera == bindparam("its_camera"), spaces.c.key == bindparam("its_key")
        connection.execute(delete(spaces).where(*is_it), left_their_bay)
    rows = [
        {"camera": camera, "key": key, "place": number}
        for (camera, key), number in members.items()
        if stored.get((camera, key)) != number
    ]
    upsert(connection, spaces, rows)


def _store_views(connection: Connection, layout: Layout, members: dict[SpaceKey, int]) -> None:
    pictures = {
        row.camera: row.picture
        for row in connection.execute(select(views.c.camera, views.c.picture))
    }
    rows = []
    for camera, lot in layout.lots.items():
        if lot:
            outlines = zip(lot.identities, lot.outlines.round(1).tolist(), strict=True)
            rows.append(
                {
                    "camera": camera,
                    "width": lot.image_size[0],
                    "height": lot.image_size[1],
                    "outlines": [[members[camera, key], outline] for key, outline in outlines],
                    "picture": layout.pictures.get(camera) or pictures.get(camera),
                }
            )
    _store_changed(connection, views, rows)
