"""One connection to the broker, which keeps one tree of retained topics true."""

import json
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion

from parksight.outputs.endpoints import Endpoint
from parksight.outputs.mqtt.topics import CLEARED, Tree
from parksight_core.files import fingerprint

MOST_WAITING_EVENTS = 1_000
_KEEPALIVE_S = 15
_RIVAL_DROPS, _RIVAL_WITHIN_S = 3, 30.0
_RIVAL = "it keeps dropping the connection; if another service has this name, rename one of them"


class Connection:
    """A connection has only one last will, so each tree with an availability needs its own.

    `on_leftover` is told each topic that was cleared because an earlier run had left it.
    """

    def __init__(
        self, broker: Endpoint, tree: Tree, on_leftover: Callable[[str], None] | None = None
    ) -> None:
        self.tree, self._broker, self._on_leftover = tree, broker, on_leftover
        self.answered = threading.Event()
        self.was_refused = False
        self._trouble = ""
        self._drops: deque[float] = deque(maxlen=_RIVAL_DROPS)
        self._lock = threading.RLock()
        self._retained = {tree.availability: "offline"}
        self._owners = [tree]
        self._is_connected = self._is_closing = False
        self._goodbye: MQTTMessageInfo | None = None
        # With a lasting id, the broker ends a dead connection, will and all, before it takes the
        # next. Brokers need accept no more than 23 letters and digits.
        client_id = f"parksight{fingerprint(tree.base)}"[:23]
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id)
        if broker.address.user:
            client.username_pw_set(broker.address.user, broker.address.password or None)
        if broker.tls:
            client.tls_set_context(broker.tls)
        client.will_set(tree.availability, "offline", qos=1, retain=True)
        client.max_queued_messages_set(MOST_WAITING_EVENTS)
        client.reconnect_delay_set(1, 15)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_disconnect, client.on_message = self._on_disconnect, self._on_message

    def start(self) -> None:
        self._client.connect_async(self._broker.address.host, self._broker.port, _KEEPALIVE_S)
        self._client.loop_start()

    @property
    def trouble(self) -> str:
        drops = list(self._drops)
        has_rival = len(drops) == _RIVAL_DROPS and time.monotonic() - drops[0] < _RIVAL_WITHIN_S
        return _RIVAL if has_rival else self._trouble

    def show(self, messages: Mapping[str, str], is_online: bool) -> None:
        """Make the tree hold just `messages`. It is never online over values that are not."""
        availability = {self.tree.availability: "online" if is_online else "offline"}
        with self._lock:
            earlier = self._retained
            self._retained = (
                {**messages, **availability} if is_online else availability | {**messages}
            )
            for topic, payload in self._retained.items():
                if earlier.get(topic) != payload:
                    self._retain(topic, payload)
            # In their order, so that an entity is removed before its state.
            for topic in (topic for topic in earlier if topic not in self._retained):
                self._retain(topic, CLEARED)

    def announce(self, topic: str, payload: str) -> None:
        """A message that is not retained, and waits for a broker that is away."""
        self._client.publish(topic, payload, qos=1)

    def clear_if_offline(self, tree: Tree) -> None:
        """Clear a tree that is ours no longer, unless another service has taken it over."""

        def on_availability(client: Client, _: object, message: MQTTMessage) -> None:
            if message.retain and message.payload == b"offline":
                self._owners.append(tree)
                client.subscribe([(topic, 0) for topic in tree.filters])
                self._retain(tree.availability, CLEARED)

        self._client.message_callback_add(tree.availability, on_availability)
        self._client.subscribe(tree.availability)

    def begin_closing(self, erase: bool = False) -> None:
        with self._lock:
            self._is_closing = True
            if erase:
                self.show({}, is_online=False)
            last_word = self._retained[self.tree.availability] = CLEARED if erase else "offline"
            if self._is_connected:
                self._goodbye = self._client.publish(self.tree.availability, last_word, 1, True)
            self._is_connected = False

    def close(self, deadline: float) -> None:
        """The broker's receipt for the last message shows that it has all before it, too."""
        if self._goodbye:
            with suppress(RuntimeError, ValueError):  # the broker may go at this very moment
                self._goodbye.wait_for_publish(max(deadline - time.monotonic(), 0))
        self._client.disconnect()

    def _retain(self, topic: str, payload: str) -> None:
        # Nothing queues up while the broker is away: connecting sends the whole tree.
        if self._is_connected:
            self._client.publish(topic, payload.encode(errors="replace"), retain=True)

    def _fail(self, trouble: str) -> None:
        self._trouble = trouble
        self.answered.set()

    def _on_connect(self, client: Client, _: object, __: object, code: Any, ___: object) -> None:
        self.was_refused = code.is_failure
        if code.is_failure:
            self._fail(f"the broker refused: {code}")
            return
        with self._lock:
            if self._is_closing:
                client.disconnect()
                return
            self._is_connected, self._trouble, self._owners = True, "", [self.tree]
            for topic, payload in self._retained.items():
                self._retain(topic, payload)
            client.subscribe([(topic, 0) for topic in self.tree.filters])
        self.answered.set()

    def _on_connect_fail(self, *_: object) -> None:
        self._fail(self._broker.explain(sys.exception()))

    def _on_disconnect(self, _: object, __: object, ___: object, code: Any, ____: object) -> None:
        with self._lock:
            was_connected, self._is_connected = self._is_connected, False
        if was_connected:
            self._drops.append(time.monotonic())
            self._fail("the connection was lost")
        elif not self.was_refused:
            timed_out = code == "Keep alive timeout"
            self._fail(self._broker.explain(TimeoutError() if timed_out else None))

    def _on_message(self, _: object, __: object, message: MQTTMessage) -> None:
        topic, payload = message.topic, message.payload.decode(errors="replace")
        with self._lock:
            if self._is_closing:
                return
            if topic in self._retained:
                # Someone has cleared it, or a dead connection's will has come late.
                is_lost = payload == CLEARED or topic == self.tree.availability
                if is_lost and payload != self._retained[topic]:
                    self._retain(topic, self._retained[topic])
            elif message.retain and self._is_ours(topic, payload):
                self._retain(topic, CLEARED)
                if self._on_leftover:
                    self._on_leftover(topic)

    def _is_ours(self, topic: str, payload: str) -> bool:
        """A camera of the same name under another prefix shares our discovery topics."""
        return any(
            topic.startswith(f"{tree.base}/") or json.dumps(tree.availability) in payload
            for tree in self._owners
        )
