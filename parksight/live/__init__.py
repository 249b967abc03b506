"""From a camera's pictures to steady states."""

# Default times, in seconds. They are here so that `--help` can show them without loading OpenCV.
HOLD_S = 3.0
INTERVAL_S = 0.2
TIMEOUT_S = 10.0
FROZEN_AFTER_S = 30.0
