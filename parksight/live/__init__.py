"""From a camera's pictures to steady states."""
