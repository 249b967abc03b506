"""Limits on input, set above real use. docs/formats.md lists them."""

MAX_PIXELS = 150_000_000
MAX_SIDE = 32_000  # cv2.remap addresses pixels with 16-bit integers
MAX_SPACES = 10_000
MAX_CORNERS = 1_000
MAX_COORDINATE = 1_000_000
MAX_POINT_PAIRS = 500
MAX_POINTS_BYTES = 1 << 20
MAX_LIST_BYTES = 2 << 20  # YAML and CSV lists of spaces, which grow most when parsed
MAX_LOT_BYTES = 16 << 20
MAX_TEXT_BYTES = 64 << 20
MAX_IMAGE_BYTES = 512 << 20
MAX_MODEL_BYTES = 512 << 20
