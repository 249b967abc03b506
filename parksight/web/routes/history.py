"""Routes for the History screen, its figures and its downloads."""

from datetime import date
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import HTMLResponse, JSONResponse, StreamingResponse

from parksight.outputs.history.exports import TABLES
from parksight.outputs.history.figures import Figures
from parksight.outputs.history.output import History
from parksight.outputs.history.reading import MOST_YEARS, Scope
from parksight.web.history_view import figures_html, report_html
from parksight.web.routes.shared import CurrentSite
from parksight.web.served_site import ServedSite
from parksight_core.errors import ParksightError
from parksight_core.tables import csv_chunks

router = APIRouter(prefix="/api")


def _figures(
    site: CurrentSite,
    zone: str | None = None,
    kind: str | None = None,
    space: str | None = None,
    first: Annotated[date | None, Query(alias="from", gt=date(1971, 1, 1))] = None,
    last: Annotated[date | None, Query(alias="to", gt=date(1971, 1, 1))] = None,
    days: Annotated[int | None, Query(ge=1, le=365 * MOST_YEARS)] = None,
) -> Figures:
    history = site.output(History)
    if history is None and not site.settings.history:
        raise ParksightError("this site keeps no history: its settings turn that off")
    if history is None:
        raise ParksightError(site.supervisor.faults.get("history", "the history is not open yet"))
    scope = Scope.chosen(zone, kind, space)
    return Figures(history.database, scope, first, last, site.state.zone, days)


Chosen = Annotated[Figures, Depends(_figures)]


def _picture_address(site: ServedSite, name: str) -> str | None:
    camera = site.state.cameras.get(name)
    if camera is None or camera.lot is None:
        return None
    pictures = f"/cameras/{quote(name, safe='')}/api/pictures"
    if camera.lot.reference:
        return f"{pictures}/camera"
    return f"{pictures}/live" if camera.update and camera.update.image is not None else None


def _download(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


@router.get("/history", response_model=dict[str, Any])
def get_history(figures: Chosen) -> Response:
    """The figures of the site, or of one zone, kind or space, over the days asked for."""
    return JSONResponse(figures.to_json())


@router.get("/history/screen", include_in_schema=False)
def get_screen(figures: Chosen, site: CurrentSite) -> Response:
    every, fault = figures.every_place, site.supervisor.faults.get("history")
    screen = {
        "site": site.state.name,
        "from": figures.period.first.isoformat(),
        "to": figures.period.last.isoformat(),
        "scopes": {
            "zone": sorted({place.zone for place in every if place.zone}),
            "kind": sorted({place.kind for place in every if place.kind}),
            "space": [place.name for place in every],
        },
        "fault": fault and f"The history is not being written: {site.shortened(fault)}",
        "html": figures_html(figures, lambda camera, _: _picture_address(site, camera)),
    }
    return JSONResponse(screen)


@router.get("/history/report.html", response_class=HTMLResponse)
def get_report(figures: Chosen) -> Response:
    """What `parksight report` writes."""
    return HTMLResponse(report_html(figures), headers=_download("report.html"))


@router.get("/history/{table}.csv", response_class=StreamingResponse)
def get_table(table: Literal["stays", "occupancy"], figures: Chosen) -> Response:
    name = f"{table}.csv"
    columns, rows_of = TABLES[name]
    text = csv_chunks(columns, rows_of(figures))
    return StreamingResponse(text, media_type="text/csv", headers=_download(name))
