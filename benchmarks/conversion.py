"""`pklot convert` beside a plain script, on PKLot repeated ten times, start-up included."""

import sys
from pathlib import Path

from common import frames_of, measured, parksight, parser, repeat_pklot, scratch


def main():
    options = parser(__doc__).parse_args()
    with scratch() as work:
        source = repeat_pklot(options.data / "PKLot", work / "PKLot", 10)
        frames = len(frames_of(source))
        ours, memory = parksight("pklot convert", source, "--out", work / "records")
        plain, _ = measured(
            sys.executable, Path(__file__).with_name("plain_conversion.py"), source, work
        )
    print(f"plain script: {frames / plain:.1f} frames/s ({plain:.1f} s)")
    print(
        f"parksight:    {frames / ours:.1f} frames/s ({ours:.1f} s, {memory:.0f} MB): "
        f"{plain / ours:.2f}x"
    )


if __name__ == "__main__":
    main()
