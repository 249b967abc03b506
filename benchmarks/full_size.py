"""Conversion and one grid row on input the size of the full PKLot. It needs 12 GB of disk."""

from common import frames_of, parksight, parser, repeat_pklot, scratch


def main():
    options = parser(__doc__).parse_args()
    with scratch() as work:
        source = repeat_pklot(options.data / "PKLot", work / "PKLot", 60)
        seconds, memory = parksight("pklot convert", source, "--out", work / "records")
        size = sum(path.stat().st_size for path in work.rglob("*.tfrecord")) / 1e9
        print(
            f"convert {len(frames_of(source))} frames: "
            f"{seconds:.0f} s, {memory:.0f} MB, {size:.1f} GB written"
        )
        base = [
            "--camera",
            "UFPR05",
            "--annotation",
            "polygon",
            "--epochs",
            1,
            "--out",
            work / "base",
        ]
        print(
            "one epoch on UFPR05: {:.0f} s, {:.0f} MB".format(
                *parksight("pklot train", work / "records", *base)
            )
        )
        row = ["--base", work / "base", "--target", "UFPR04", "--runs", 1, "--out", work / "grid"]
        print(
            "grid row, N = 50 to 50K: {:.0f} s, {:.0f} MB".format(
                *parksight("pklot grid", work / "records", *row)
            )
        )


if __name__ == "__main__":
    main()
