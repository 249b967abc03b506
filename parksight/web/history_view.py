"""The history's figures as HTML: for the History screen, and as one self-contained report."""

import math
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from sqlalchemy import select

from parksight.outputs.history import schema
from parksight.outputs.history.exports import TABLES
from parksight.outputs.history.figures import Figures
from parksight_core.console import progress
from parksight_core.errors import ParksightError
from parksight_core.files import write_bytes
from parksight_core.images import encode_image, read_image, rescale
from parksight_core.report import data_url
from parksight_core.tables import write_table

_STATIC = Path(__file__).parent / "static"
_STYLES = ("style.css", "home.css", "vendor/uplot/uPlot.min.css", "history.css")
_SCRIPTS = ("vendor/uplot/uPlot.iife.min.js", "history_charts.js")
_PICTURE_WIDTH = 1280
_MOST_LABELS, _LONGEST_LABEL = 60, 8
# Gives a picture's address, from its camera's name and the file that the history names.
PictureOf = Callable[[str, str | None], str | None]


def percent(share: float | None) -> str:
    """Never rounds to all or nothing what is not."""
    if share is None:
        return "\N{EN DASH}"
    return f"{min(max(round(100 * share), share > 0), 99 + (share >= 1)):d}%"


def duration(minutes: float | None) -> str:
    if minutes is None:
        return "\N{EN DASH}"
    if 0 < minutes < 1:
        return f"{round(60 * minutes)} s"
    hours, minutes = divmod(round(minutes), 60)
    days, hours = divmod(hours, 24) if hours >= 48 else (0, hours)
    parts = ((days, "d"), (hours, "h")) if days else ((hours, "h"), (minutes, "min"))
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or "0 min"


def _clock(time: str) -> str:
    moment = datetime.fromisoformat(time)
    return f"{moment:%a} {moment.day} {moment:%b %Y, %H:%M}"


def _shade(share: float | None, darkest: float = 1) -> str:
    return "unseen" if share is None else f"shade-{round(10 * share / darkest)}"


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("parksight.web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "percent": percent,
        "duration": duration,
        "clock": _clock,
        "shade": _shade,
    }
    templates.filters["number"] = "{:,}".format
    return templates


def _views(figures: Figures, use: list[dict[str, Any]], picture_of: PictureOf) -> list[Any]:
    """Each camera that sees the scope, with the outline and the use of each of its places."""
    by_name = {each["id"]: each for each in use}
    shown = {place.id: place for place in figures.places if place.name in by_name}
    with figures.database.transaction() as connection:
        rows = connection.execute(select(schema.views).order_by(schema.views.c.camera)).all()
    views = []
    for row in rows:
        places = [(shown[number], outline) for number, outline in row.outlines if number in shown]
        if not places:
            continue
        shapes = [
            (by_name[place.name], " ".join(f"{x:g},{y:g}" for x, y in outline))
            for place, outline in places
        ]
        labels = [
            (place.space[:_LONGEST_LABEL], *np.mean(outline, axis=0).round().tolist())
            for place, outline in (places if len(places) <= _MOST_LABELS else [])
        ]
        picture = picture_of(row.camera, row.picture)
        views.append({**row._asdict(), "shapes": shapes, "labels": labels, "picture": picture})
    return views


def figures_html(figures: Figures, picture_of: PictureOf) -> str:
    numbers = figures.to_json()
    views = _views(figures, numbers["use"], picture_of)
    # Nights keep every space far from 100%, so the colours run only up to the busiest.
    busiest = max((each["occupancy"] or 0 for each in numbers["use"]), default=0)
    most_use = 1 if figures.scope.kind == "space" else max(math.ceil(10 * busiest), 1) / 10
    return _templates().get_template("figures.html").render(numbers, views=views, most_use=most_use)


def _embedded_picture(_camera: str, file: str | None) -> str | None:
    """Without it, as on another machine, the spaces are drawn on a plain ground."""
    with suppress(ParksightError):
        if file:
            picture = read_image(Path(file))
            picture = rescale(picture, min(_PICTURE_WIDTH / picture.shape[1], 1))
            return data_url(encode_image(picture, ".jpg", 75), "jpeg")
    return None


def report_html(figures: Figures) -> str:
    def joined(names: tuple[str, ...]) -> str:
        return "\n".join((_STATIC / name).read_text("utf-8") for name in names)

    sites = ", ".join(sorted({place.site for place in figures.places}))
    return (
        _templates()
        .get_template("report.html")
        .render(
            title=sites if figures.scope.kind == "site" else f"{sites}: {figures.scope}",
            figures=figures_html(figures, _embedded_picture),
            styles=joined(_STYLES),
            scripts=joined(_SCRIPTS),
            licence=joined(("vendor/uplot/LICENSE",)),
        )
    )


def write_report(figures: Figures, folder: Path) -> None:
    write_bytes(folder / "report.html", report_html(figures).encode())
    for name, (columns, rows_of) in TABLES.items():
        write_table(folder / name, columns, progress(rows_of(figures), name, "rows"))
