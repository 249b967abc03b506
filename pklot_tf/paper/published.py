"""The annotation paper's figures, measured by its authors on the full PKLot."""

CAMERAS = ("UFPR04", "UFPR05", "PUCPR")

SAMPLES = {  # Table I
    "UFPR04": {
        "train": {"occupied": 24554, "empty": 31956},
        "test": {"occupied": 21571, "empty": 27764},
    },
    "UFPR05": {
        "train": {"occupied": 46994, "empty": 36275},
        "test": {"occupied": 50432, "empty": 32084},
    },
    "PUCPR": {
        "train": {"occupied": 93804, "empty": 118689},
        "test": {"occupied": 100425, "empty": 111351},
    },
}

SECONDS_TO_MARK = {"square": 0.9, "box": 2.7, "polygon": 3.9}  # Table II

# Table III, per cent. A row is a source; it gives each of CAMERAS without, then with, augmentation.
_ACCURACY = {
    "polygon": (
        (98.5, 98.2, 92.1, 89.1, 98.4, 97.4),
        (91.4, 89.4, 99.5, 99.5, 91.8, 90.7),
        (98.9, 98.0, 92.0, 90.4, 99.8, 99.8),
    ),
    "box": (
        (98.6, 99.1, 77.7, 74.6, 96.7, 96.7),
        (92.1, 92.5, 99.5, 99.6, 87.7, 89.0),
        (96.7, 96.7, 89.2, 90.4, 99.8, 99.8),
    ),
    "square": (
        (97.4, 93.7, 60.5, 71.0, 89.2, 71.0),
        (83.4, 89.8, 99.3, 98.9, 87.0, 91.3),
        (94.7, 95.4, 91.8, 93.2, 99.7, 99.8),
    ),
}


def accuracy(annotation: str, source: str, target: str, augment: bool) -> float | None:
    if source not in CAMERAS or target not in CAMERAS:
        return None
    return _ACCURACY[annotation][CAMERAS.index(source)][2 * CAMERAS.index(target) + augment] / 100
