"""Shared by the tests: running commands, finding real data and programs, and small files."""

import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import time
import zlib
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
import pytest
from click.testing import CliRunner

from parksight.cli import main
from parksight_core.images import encode_image

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "parksight"]
A, B = "SYNTHETIC-A", "SYNTHETIC-B"


def invoke(*arguments):
    """A first argument's words are split; anything that escapes as a traceback fails the test."""
    words = [*arguments[0].split(), *map(str, arguments[1:])]
    return CliRunner().invoke(main, words, catch_exceptions=False)


def run(*arguments):
    result = invoke(*arguments)
    assert result.exit_code == 0, result.output
    return result


def run_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def refused(*arguments):
    result = invoke(*arguments)
    assert result.exit_code != 0, result.output
    return result.stderr


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


@contextmanager
def process(*command, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "text": True, **options}
    with subprocess.Popen(list(map(str, command)), **options) as running:
        try:
            yield running
        finally:
            running.kill()


def write_json(path, document):
    path.write_text(json.dumps(document))
    return path


def write_video(path, frames, rate=5):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "18"})
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


def noisy(image, rng, spread=3):
    noise = rng.standard_normal(image.shape, np.float32) * spread
    return np.clip(image + noise, 0, 255).astype(np.uint8)


def contents(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != ".lock"}


def completed(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def png_claiming(side):
    """A tiny file whose header says that it is `side` pixels square."""
    png = encode_image(np.zeros((8, 8, 3), np.uint8), ".png")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
