"""Routes for the whole site's counts and health."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic_core import to_json

from parksight.outputs.metrics import CONTENT_TYPE, metrics_text
from parksight.web.routes.shared import CurrentSite
from parksight.web.served_site import ServedSite

router = APIRouter()
_WELL = ("live", "recorded", "starting", "unset")


def _faults(site: ServedSite) -> dict[str, str]:
    return {name: site.shortened(fault) for name, fault in site.supervisor.faults.items()}


@router.get("/api/site", response_model=dict[str, Any])
def get_site(site: CurrentSite, spaces: bool = True) -> Response:
    """The counts of the site, its zones and kinds; every place; and each camera's health."""
    answer: dict[str, Any] = {**site.state.to_json(spaces), "faults": _faults(site)}
    for camera in answer["cameras"]:
        camera["problem"] = camera["problem"] and site.shortened(camera["problem"])
    # FastAPI would check and copy every place first.
    return Response(to_json(answer), media_type="application/json")


@router.get("/healthz", response_model=dict[str, Any])
def get_health(site: CurrentSite) -> Response:
    """503 only when a restart would help. A lost camera or a failing output is `degraded`."""
    cameras = {name: camera.status for name, camera in site.state.cameras.items()}
    faults, status = _faults(site), "ok"
    if site.supervisor.is_stalled:
        status = "stalled"
    elif faults or any(camera not in _WELL for camera in cameras.values()):
        status = "degraded"
    answer = {"status": status, "cameras": cameras, "faults": faults}
    return JSONResponse(answer, 503 if status == "stalled" else 200)


@router.get("/metrics", response_class=Response)
def get_metrics(site: CurrentSite) -> Response:
    """For Prometheus."""
    text = metrics_text(site.state, site.supervisor.outputs.faults)
    return Response(text, media_type=CONTENT_TYPE)
