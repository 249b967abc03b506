"""Conversion and one grid row on input the size of the full PKLot. It needs 12 GB of disk."""

from contextlib import chdir
from pathlib import Path

from common import frames_of, parksight, parser, repeat_pklot, scratch

from parksight_core.learning.records import Records

STEPS = [
    "pklot convert PKLot --out records",
    "pklot train records --camera UFPR04 --annotation polygon --epochs 1 --out base",
    "pklot evaluate base records",
    "pklot grid records --base base --target UFPR05 --runs 1 --out grid",
]


def main():
    options = parser(__doc__).parse_args()
    with scratch() as work, chdir(work):
        print(len(frames_of(repeat_pklot(options.data / "PKLot", Path("PKLot"), 60))), "frames")
        for step in STEPS:
            print("{}: {:.0f} s, {:.0f} MB".format(step, *parksight(step)), flush=True)
        groups = Records.open("records", "occupancy").groups
        print({name: group.counts for name, group in groups.items()})
        print(
            f"{sum(sum(g.shard_bytes.values()) for g in groups.values()) / 1e9:.1f} GB of records"
        )


if __name__ == "__main__":
    main()
