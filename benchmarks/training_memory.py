"""Peak memory of training and of a grid, on some records and on ten times as many."""

import shutil

from common import parksight, parser, repeat_pklot, scratch

AERIAL_LISTS = "PASCAL_format/ImageSets/Segmentation"


def repeat_aerial(source, target, times):
    """Link every training tile `times` over, under new names."""
    shutil.copytree(source / AERIAL_LISTS, target / AERIAL_LISTS, copy_function=shutil.copyfile)
    for path in source.rglob("*.*"):
        if path.suffix != ".txt":
            (folder := target / path.parent.relative_to(source)).mkdir(parents=True, exist_ok=True)
            for prefix in ["", *range(1, times)]:
                (folder / f"{prefix}{path.name}").symlink_to(path)
    names = (source / AERIAL_LISTS / "train.txt").read_text().splitlines()
    repeated = [f"{prefix}{name}" for prefix in ["", *range(1, times)] for name in names]
    (target / AERIAL_LISTS / "train.txt").write_text("\n".join(repeated))
    return target


def peaks(data, times):
    with scratch() as work:
        source = repeat_pklot(data / "PKLot/PUCPR", work / "PKLot", 4 * times)
        repeat_pklot(data / "PKLot/UFPR05", source, 4 * times)
        parksight("pklot convert --annotation polygon", source, "--out", work / "crops")
        tiles = repeat_aerial(data / "aerial", work / "aerial", times)
        parksight("apklot convert --metres-per-pixel 0.094", tiles, "--out", work / "tiles")
        train = "pklot train --camera PUCPR --annotation polygon --epochs 1"
        grid = ["--base", work / "run", "--sizes", 100, "--runs", 1, "--out", work / "grid"]
        return {
            "pklot train": parksight(train, work / "crops", "--out", work / "run")[1],
            "pklot grid": parksight("pklot grid", work / "crops", *grid)[1],
            "apklot train": parksight(
                "apklot train --steps 30", work / "tiles", "--out", work / "unet"
            )[1],
        }


def main():
    data = parser(__doc__).parse_args().data
    small, large = peaks(data, 1), peaks(data, 10)
    for job in small:
        print(
            f"{job}: {small[job]:.0f} MB, then {large[job]:.0f} MB: {large[job] / small[job]:.2f}x"
        )


if __name__ == "__main__":
    main()
