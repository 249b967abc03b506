"""The peer for live use: prints the median milliseconds of YOLO11n's network on ONNX Runtime.

Run it with the Python of a throwaway environment that has ultralytics, torch, onnx and onnxruntime.
Its argument is where to keep the exported network, whose weights are random.
"""

import contextlib
import os
import sys
import timeit
from pathlib import Path

import numpy as np
import onnxruntime


def main(path):
    if not path.exists():
        os.environ["YOLO_OFFLINE"] = "true"
        with contextlib.chdir(path.parent), contextlib.redirect_stdout(sys.stderr):
            from ultralytics import YOLO

            Path(YOLO("yolo11n.yaml").export(format="onnx", imgsz=(384, 640))).rename(path)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    inputs = {session.get_inputs()[0].name: np.random.default_rng(0).random((1, 3, 384, 640), "f4")}
    print(1000 * np.median(timeit.repeat(lambda: session.run(None, inputs), number=1, repeat=60)))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
