"""Keeps a site's recordings in step, so that a bay merges what its cameras saw at one time."""

import math
import threading
from collections.abc import Callable


class Playback:
    """Recordings take turns by their frames' times, and go no faster than the outputs."""

    def __init__(self, wait_for_outputs: Callable[[threading.Event], None]) -> None:
        self._wait_for_outputs = wait_for_outputs
        self._reached: dict[object, float] = {}
        self._moved = threading.Condition()

    def join(self, player: object) -> None:
        """The others wait for its first frame."""
        with self._moved:
            self._reached[player] = -math.inf

    def leave(self, player: object) -> None:
        with self._moved:
            self._reached.pop(player, None)
            self._moved.notify_all()

    def wait_for_turn(self, player: object, seconds: float, stop: threading.Event) -> None:
        with self._moved:
            self._reached[player] = seconds
            self._moved.notify_all()
            while not stop.is_set() and min(self._reached.values(), default=seconds) < seconds:
                self._moved.wait(0.2)
        self._wait_for_outputs(stop)
