"""Where a camera keeps what it has been taught and what it has learnt."""

from pathlib import Path

CORRECTIONS_FOLDER = "corrections"
KEPT_FOLDER = "crops"
ASKED_FOLDER = "asked"
VIEWS_FILE = "views.npz"


def memory_folder(lot_file: Path) -> Path:
    """Beside the lot and named after it, since several lots may share a folder."""
    return lot_file.with_suffix(".memory")
