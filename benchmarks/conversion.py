"""`pklot convert` beside a plain script, on PKLot repeated ten times, start-up included."""

import sys
from pathlib import Path

from common import frames_of, measured, parksight, parser, print_ratio, repeat_pklot, scratch


def one_round(source):
    with scratch() as work:
        ours, _ = parksight("pklot convert", source, "--out", work / "records")
    with scratch() as work:
        plain, _ = measured(
            sys.executable, Path(__file__).with_name("plain_conversion.py"), source, work
        )
    return plain, ours


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--rounds", type=int, default=3)
    options = arguments.parse_args()
    with scratch() as work:
        source = repeat_pklot(options.data / "PKLot", work / "PKLot", 10)
        rounds = [one_round(source) for _ in range(options.rounds)]
        print_ratio(f"{len(frames_of(source))} frames", rounds)


if __name__ == "__main__":
    main()
