"""Routes for a site's time limits. They are kept in its settings file."""

from typing import Any

import tomlkit
from fastapi import APIRouter

from parksight.site.limits import applies_to
from parksight.site.settings import LimitSettings
from parksight.web.routes.shared import CurrentSite

router = APIRouter(prefix="/api")


def _replace(
    document: tomlkit.TOMLDocument, kind: str | None, zone: str | None, new: dict[str, Any] | None
) -> None:
    """Take out the limits for that kind and zone, and add the new one."""
    entries: Any = document.get("limit", [])
    for index in reversed(range(len(entries))):
        if (entries[index].get("kind"), entries[index].get("zone")) == (kind, zone):
            del entries[index]
    if not entries:
        document.pop("limit", None)
    if new and entries:
        entries.append(new)
    elif new:
        document["limit"] = [new]


@router.get("/limits")
def get_limits(site: CurrentSite) -> dict[str, Any]:
    """Each limit with how many places it names, and the kinds and zones that one could name."""
    state = site.state
    limits = [
        limit.model_dump() | {"spaces": sum(applies_to(limit, p) for p in state.places.values())}
        for limit in site.settings.limits
    ]
    return {"limits": limits, "kinds": list(state.kinds), "zones": list(state.zones)}


@router.put("/limits")
def set_limit(limit: LimitSettings, site: CurrentSite) -> dict[str, Any]:
    """Set the limit for a kind, a zone or both, in place of any that they had."""
    entry = limit.model_dump(exclude_defaults=True)
    if limit.minutes.is_integer():
        entry["minutes"] = int(limit.minutes)
    site.file.change(lambda document: _replace(document, limit.kind, limit.zone, entry))
    return get_limits(site)


@router.delete("/limits")
def remove_limit(
    site: CurrentSite, kind: str | None = None, zone: str | None = None
) -> dict[str, Any]:
    site.file.change(lambda document: _replace(document, kind, zone, None))
    return get_limits(site)
