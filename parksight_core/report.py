"""One self-contained HTML page of tables and charts."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from parksight_core.files import write_bytes


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"


def data_url(picture: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


@dataclass
class Report:
    """`data` says what the figures were measured on. It heads the page."""

    folder: Path
    title: str
    data: str
    _blocks: list[dict[str, Any]] = field(default_factory=list)

    def section(self, heading: str, text: str = "") -> None:
        self._blocks.append({"kind": "section", "heading": heading, "text": text})

    def table(
        self, columns: Sequence[str], rows: Sequence[Sequence[object]], text: str = ""
    ) -> None:
        """A cell that is a pair holds our figure, then the published one."""
        self._blocks.append({"kind": "table", "columns": columns, "rows": rows, "text": text})

    def chart(self, name: str, png: bytes, text: str) -> None:
        """The chart is also saved as `name`.png, for use elsewhere."""
        write_bytes(self.folder / f"{name}.png", png)
        self._blocks.append({"kind": "chart", "url": data_url(png), "text": text})

    def gallery(self, text: str, pictures: Sequence[dict[str, str]], width: int = 124) -> None:
        """Each picture has a `url` from `data_url` and a `caption`."""
        self._blocks.append({"kind": "gallery", "pictures": pictures, "width": width, "text": text})

    def save(self, name: str = "report.html") -> Path:
        import jinja2

        loader = jinja2.PackageLoader("parksight_core")
        template = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html")
        page = template.render(title=self.title, data=self.data, blocks=self._blocks)
        write_bytes(self.folder / name, page.encode())
        return self.folder / name
