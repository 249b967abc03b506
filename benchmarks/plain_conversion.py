"""The peer for conversion: one process, a pass for each type, a crop and an Example at a time."""

import sys
from pathlib import Path

import cv2
import numpy as np
from lxml import etree

from parksight_core.learning.backend import tf

CROP_CORNERS = np.float32([[0, 0], [32, 0], [32, 32], [0, 32]])


def crop(frame, corners, annotation):
    if annotation == "polygon":
        return cv2.warpPerspective(
            frame, cv2.getPerspectiveTransform(corners, CROP_CORNERS), (32, 32)
        )
    if annotation == "box":
        x, y, width, height = cv2.boundingRect(corners.clip(0))
        return cv2.resize(frame[y : y + height, x : x + width], (32, 32))
    return cv2.getRectSubPix(frame, (32, 32), corners.mean(axis=0).tolist())


def example(label, **fields):
    features = {
        name: tf.train.Feature(bytes_list=tf.train.BytesList(value=[value]))
        for name, value in fields.items()
    }
    features["label"] = tf.train.Feature(int64_list=tf.train.Int64List(value=[label]))
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


def main(source, out):
    for annotation in ("polygon", "box", "square"):
        with tf.io.TFRecordWriter(str(out / f"{annotation}.tfrecord")) as writer:
            for path in sorted(source.rglob("*.jpg")):
                frame = cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)
                for space in etree.parse(path.with_suffix(".xml")).iter("space"):
                    if space.get("occupied") is None:
                        continue
                    points = space.iter("point", "Point")
                    corners = np.float32([(int(p.get("x")), int(p.get("y"))) for p in points])
                    record = example(
                        int(space.get("occupied")),
                        pixels=crop(frame, corners, annotation).tobytes(),
                        camera=path.parts[-4].encode(),
                        weather=path.parts[-3].encode(),
                        time=path.stem.encode(),
                        space=space.get("id").encode(),
                    )
                    writer.write(record)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
