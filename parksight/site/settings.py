"""A site's settings. The file, the command's options and the page are all checked here."""

import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from parksight.live import FROZEN_AFTER_S, HOLD_S, TIMEOUT_S
from parksight.live.addresses import CAMERA_PASSWORD, is_address
from parksight.live.certificates import check_pin
from parksight.live.streams import is_stream
from parksight.live.times import time_zone
from parksight_core.errors import ParksightError, some_of
from parksight_core.files import read_json, relative_to_file
from parksight_core.limits import MAX_LOT_BYTES
from parksight_core.litert import BUNDLED
from parksight_core.lots import Fit
from parksight_core.names import WORKSPACE_LOT, check_distinct, lot_name

SITE_FILE = "site.toml"
# A camera's settings that name no file, variable or address.
TUNING = {"fit", "follow", "hold", "interval", "timeout", "frozen_after", "certificate"}
MAX_CAMERAS = 500
MAX_LIMITS = 500
_MOST_NAME_CHARACTERS = 200
_LISTS = {"cameras", "limits"}
_YEAR_S = 366 * 24 * 3600


def _path(written: object, info: ValidationInfo) -> Path:
    if not isinstance(written, str | Path) or not str(written) or "\0" in str(written):
        raise ValueError("should be a file's path")
    if isinstance(written, Path):  # from the command line, not from the file
        return written
    return relative_to_file((info.context or {}).get("file", Path(SITE_FILE)), written)


def _checked_name(name: str) -> str:
    has_control_character = any(unicodedata.category(letter) == "Cc" for letter in name)
    if not name.strip(". ") or has_control_character or len(name) > _MOST_NAME_CHARACTERS:
        raise ValueError(f"should be one line of 1 to {_MOST_NAME_CHARACTERS} characters")
    return name


def _stated_name(lot_file: Path) -> str:
    """A lot that cannot be read is its camera's fault to report, not the whole site's."""
    with suppress(ParksightError, AttributeError):
        return str(read_json(lot_file, MAX_LOT_BYTES).get("name") or "")
    return ""


FilePath = Annotated[Path, BeforeValidator(_path)]
Name = Annotated[str, AfterValidator(_checked_name)]
Seconds = Annotated[float, Field(ge=0, le=_YEAR_S)]


class _Settings(BaseModel):
    model_config = ConfigDict(
        strict=True, frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True
    )


class CameraSettings(_Settings):
    """Times are in seconds. With no `model`, the workspace's own is used, or the bundled one."""

    lot: FilePath
    name: Name
    source: str | None = Field(None, min_length=1, repr=False)
    model: str | None = Field(None, min_length=1)
    fit: Fit = "exact"
    follow: bool = True
    hold: Seconds = HOLD_S
    interval: Seconds | None = None
    timeout: Annotated[Seconds, Field(gt=0)] = TIMEOUT_S
    frozen_after: Seconds = FROZEN_AFTER_S
    password_env: str = CAMERA_PASSWORD
    password_file: FilePath | None = None
    certificate: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, entry: Any, info: ValidationInfo) -> Any:
        """Paths are relative to the file; then the command's options fill what is left out."""
        if not isinstance(entry, Mapping):
            raise ValueError("should be a [[camera]] table")
        entry = dict(entry)
        source, model = entry.get("source"), entry.get("model")
        if source and isinstance(source, str) and not is_stream(source):
            entry["source"] = str(_path(source, info))
        if model and isinstance(model, str) and model != BUNDLED:
            entry["model"] = str(_path(model, info))
        if entry.get("name", "") == "" and isinstance(entry.get("lot"), str | Path):
            lot_file = _path(entry["lot"], info)
            entry["name"] = lot_name(lot_file, _stated_name(lot_file))
        return {**(info.context or {}).get("camera_defaults", {}), **entry}

    @field_validator("certificate")
    @classmethod
    def _is_pin(cls, pin: str | None) -> str | None:
        try:
            return check_pin(pin) if pin else None
        except ParksightError as error:
            raise ValueError(f"is wrong: {error}") from error

    @property
    def folder(self) -> Path:
        """The camera's workspace. Lots that lie side by side get a folder each, not one for all."""
        if self.lot.name == WORKSPACE_LOT:
            return self.lot.parent
        return self.lot.with_suffix("" if self.lot.suffix else ".workspace")

    @property
    def is_recording(self) -> bool:
        return self.source is not None and not is_stream(self.source)


class LimitSettings(_Settings):
    """How long a vehicle may stay in spaces of a kind, or in a zone."""

    kind: Name | None = None
    zone: Name | None = None
    minutes: float = Field(ge=0, le=_YEAR_S / 60)
    picture: bool = False

    @model_validator(mode="after")
    def _names_its_spaces(self) -> Self:
        if self.kind is None and self.zone is None:
            raise ValueError("needs a kind or a zone")
        return self


class SiteSettings(_Settings):
    name: Name
    timezone: str | None = None
    history: str | None = Field(None, repr=False)
    history_days: float | None = Field(None, gt=0, le=100_000)
    mqtt: str | None = Field(None, repr=False)
    mqtt_ca: FilePath | None = None
    webhook: str | None = Field(None, repr=False)
    webhook_ca: FilePath | None = None
    cameras: list[CameraSettings] = Field([], alias="camera", max_length=MAX_CAMERAS)
    limits: list[LimitSettings] = Field([], alias="limit", max_length=MAX_LIMITS)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        time_zone(name)
        return name

    @field_validator("history", mode="before")
    @classmethod
    def _history_location(cls, written: object, info: ValidationInfo) -> object:
        if written is False or written in ("", None):
            return None
        if isinstance(written, str) and is_address(written):
            return written
        return str(_path(written, info).absolute())

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        check_distinct(
            (camera.name, f"camera {number} ({camera.lot})")
            for number, camera in enumerate(self.cameras, 1)
        )
        return self

    @property
    def zone(self) -> ZoneInfo:
        return time_zone(self.timezone)

    def camera(self, name: str) -> CameraSettings:
        for camera in self.cameras:
            if camera.name == name:
                return camera
        raise ParksightError(f"the site has no camera named {name!r}")


def _explained(fault: Any) -> str:
    """One of pydantic's faults in plain words, without the value, which may be a password."""
    location = list(fault["loc"])
    owner = "the site"
    if len(location) > 1 and isinstance(location[1], int):
        owner, location = f"{location[0]} {location[1] + 1}", location[2:]
    key = location[0] if location else ""
    if fault["type"] == "extra_forbidden" and key in SiteSettings.model_fields.keys() - _LISTS:
        return f"move {key!r} above the first [[table]]: below it, it belongs to {owner}"
    if fault["type"] == "extra_forbidden":
        return f"{owner} has no setting {key!r}"
    if fault["type"] == "missing":
        return f"{owner} needs {key!r}"
    if fault["type"] == "list_type":
        return f"write each {key} under its own [[{key}]]"
    cause = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{owner}'s {key} {cause}" if key else f"{owner} {cause}"


def check_settings(
    document: Mapping[str, Any],
    file: Path = Path(SITE_FILE),
    camera_defaults: Mapping[str, Any] | None = None,
) -> SiteSettings:
    """`document` is laid out as the file is, and its paths are relative to `file`."""
    name = file.resolve().parent.name if file.name == SITE_FILE else file.stem
    try:
        return SiteSettings.model_validate(
            {"name": name or "site", **document},
            context={"file": file, "camera_defaults": camera_defaults or {}},
        )
    except ValidationError as error:
        # A camera lacks its name only when it lacks the lot that would give it one.
        faults = [f for f in error.errors() if (f["type"], f["loc"][-1:]) != ("missing", ("name",))]
        raise ParksightError(some_of(map(_explained, faults), 4)) from None


def settings_of_one(
    source: str, lot: Path, for_camera: Mapping[str, Any], for_site: Mapping[str, Any]
) -> SiteSettings:
    """A site of one camera that has no file. It is named after the camera."""
    camera = {"source": source, "lot": lot, "model": BUNDLED, **for_camera}
    settings = check_settings({"camera": [camera], **for_site})
    return settings.model_copy(update={"name": settings.cameras[0].name})
