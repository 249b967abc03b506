"""The settings file that lists several cameras."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from parksight.live.streams import is_stream
from parksight.live.watching import Camera
from parksight_core.errors import ParksightError, reading, some_of
from parksight_core.files import read_text, relative_to_file
from parksight_core.litert import BUNDLED
from parksight_core.lots import Fit, Lot

_TEXTS = ("name", "source", "lot", "model", "fit", "password_env")
_SECONDS = ("hold", "interval", "timeout", "frozen_after")


def _check(entry: Mapping[str, Any]) -> None:
    for key, value in entry.items():
        if key in _SECONDS:
            right = isinstance(value, int | float) and value >= 0
        elif key in (*_TEXTS, "follow"):
            right = isinstance(value, bool if key == "follow" else str)
        else:
            raise ParksightError(f"a camera has no setting {key!r}")
        if not right or (key == "fit" and value not in get_args(Fit)):
            raise ParksightError(f"a camera's {key} has a wrong kind of value")


def _camera(entry: Mapping[str, Any], path: Path, defaults: Mapping[str, Any]) -> Camera:
    _check(entry)
    values = {**defaults, **entry}
    lot = Lot.load(relative_to_file(path, values["lot"]))
    values["lot"] = replace(lot, name=values.pop("name", "") or lot.name)
    if not is_stream(values["source"]):
        values["source"] = str(relative_to_file(path, values["source"]))
    if entry.get("model", BUNDLED) != BUNDLED:
        values["model"] = relative_to_file(path, values["model"])
    return Camera(**values)


def read_settings(path: Path, defaults: Mapping[str, Any]) -> tuple[list[Camera], str | None]:
    """The cameras, and the MQTT broker's address if there is one."""
    with reading(path, "a settings file"):
        settings = tomllib.loads(read_text(path))
        if unknown := settings.keys() - {"camera", "mqtt"}:
            raise ParksightError(f"unknown settings: {some_of(unknown)}")
        if not isinstance(settings["camera"], list) or not isinstance(
            settings.get("mqtt", ""), str
        ):
            raise ParksightError('expected mqtt = "mqtt://..." and [[camera]] tables')
        cameras = [_camera(entry, path, defaults) for entry in settings["camera"]]
        names = [camera.lot.name for camera in cameras]
        if len(set(names)) < len(names):
            raise ParksightError(f"each camera needs its own name, but they are {some_of(names)}")
    return cameras, settings.get("mqtt")
