"""From a camera's pictures to steady states."""

# Default times, in seconds. They are here so that `--help` can show them without loading OpenCV.
HOLD_S = 3.0
INTERVAL_S = None  # each keyframe, and at most one frame a second
TIMEOUT_S = 10.0
FROZEN_AFTER_S = 30.0
