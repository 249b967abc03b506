"""Mosquitto on loopback, a subscriber, and a network that can fail on one side only."""

import os
import socket
import struct
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress

from helpers import free_port, is_listening, process, program, wait_for
from paho.mqtt.client import CallbackAPIVersion, Client

PASSWORD = "broker-s3cret"


def loopback_certificate(folder):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    files = "-keyout key.pem -out cert.pem -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), *files.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


class Broker:
    """`address` is open to all. `secure_address` has TLS, and needs `PASSWORD`."""

    def __init__(self, folder):
        self.folder, self.port, self.tls_port = folder, free_port(), free_port()
        self.address = f"mqtt://127.0.0.1:{self.port}"
        self.secure_address = f"mqtts://park@127.0.0.1:{self.tls_port}"
        self.certificate, _ = loopback_certificate(folder)
        passwords = [program("mosquitto_passwd"), "-c", "-b", "passwords", "park", PASSWORD]
        subprocess.run(passwords, cwd=folder, check=True, capture_output=True)
        (folder / "mosquitto.conf").write_text(
            "per_listener_settings true\n"
            + ("user root\n" if os.geteuid() == 0 else "")
            + f"listener {self.port} 127.0.0.1\nallow_anonymous true\n"
            + f"listener {self.tls_port} 127.0.0.1\n"
            + "certfile cert.pem\nkeyfile key.pem\npassword_file passwords\n"
        )
        self._running = ExitStack()

    def start(self):
        command = program("mosquitto"), "-c", "mosquitto.conf"
        self._running.enter_context(process(*command, cwd=self.folder))
        wait_for(lambda: is_listening(self.port) and is_listening(self.tls_port))

    def kill(self):
        self._running.close()

    @contextmanager
    def subscriber(self):
        """Yields a client. Its `heard` has every message, beginning with all retained ones."""
        client, ready = Client(CallbackAPIVersion.VERSION2), threading.Event()
        client.heard = []
        client.on_message = lambda _c, _d, message: client.heard.append(message)
        client.on_publish = lambda *_: ready.set()
        client.connect("127.0.0.1", self.port)
        client.subscribe("#")
        client.publish("sync", qos=1)  # answered after the retained messages
        client.loop_start()
        try:
            assert ready.wait(60)
            yield client
        finally:
            client.disconnect()
            client.loop_stop()

    def retained(self):
        with self.subscriber() as client:
            return {m.topic: m.payload.decode() for m in list(client.heard) if m.retain}

    def wait_for(self, expected):
        """Waits until these topics hold these payloads (None for nothing), and gives them all."""

        def holds():
            found = self.retained()
            return all(found.get(topic) == expected[topic] for topic in expected) and [found]

        return wait_for(holds)[0]


class Relay:
    """Passes TCP on to `port`, like a router that can forget its connections."""

    def __init__(self, port):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._pairs, self.forgotten = [], []
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def _accept(self, port):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", port))
                self._pairs.append((client, server))
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    @staticmethod
    def _copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)

    def reset_clients(self):
        """The clients' side is reset. The server's stays open, and is kept in `forgotten`."""
        pairs, self._pairs = self._pairs, []
        for client, server in pairs:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.shutdown(socket.SHUT_RD)
            client.close()
            self.forgotten.append(server)

    def close(self):
        for end in [self._listener, *self.forgotten, *(e for pair in self._pairs for e in pair)]:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()
