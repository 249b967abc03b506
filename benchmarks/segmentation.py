"""The fast U-Net beside the paper's, a very large image, and the paper's fitting a few crops."""

import numpy as np
from common import parksight, parser, scratch, seconds_of

from apklot_tf import APKLOT_METRES_PER_PIXEL
from apklot_tf.records import sampling
from apklot_tf.records.tiles import read_tiles
from apklot_tf.scores import score_mask
from apklot_tf.segmenter import Segmenter
from apklot_tf.training import networks
from apklot_tf.training.training import masked_loss
from parksight_core.images import read_image, write_image
from parksight_core.learning import fitting
from parksight_core.learning.backend import keras, tf
from parksight_core.learning.records import Records


def mosaic(tiles, side):
    count = -(-side // 640)
    rows = [
        np.hstack([tiles[(row * count + n) % len(tiles)] for n in range(count)])
        for row in range(count)
    ]
    return np.ascontiguousarray(np.vstack(rows)[:side, :side])


def fit_a_few_crops(records):
    fitting.seed_everything(0)
    sampler = sampling.CropSampler(sampling.paper_placement, 227, APKLOT_METRES_PER_PIXEL)
    images, targets = sampler(next(read_tiles(records, "train")), 2, np.random.default_rng(0))
    model = networks.paper_unet()
    trainer = fitting.Trainer(
        model, keras.optimizers.SGD(0.01, 0.9), lambda t, o: masked_loss(t, o, False)
    )
    for steps in range(20, 101, 20):
        loss = trainer.train(tf.data.Dataset.from_tensors((images, targets)).repeat(20))
        iou = score_mask("", fitting.predictor(model)(images)[..., 0] > 0.5, targets[..., 0] > 127)[
            "iou"
        ]
        print(f"paper network, 2 crops, {steps} steps: loss {loss:.3f}, IoU {iou:.3f}")


def main():
    arguments = parser(__doc__)
    arguments.add_argument(
        "--fit", action="store_true", help="only fit the paper's network to a few crops"
    )
    options = arguments.parse_args()
    tiles = [read_image(path) for path in sorted(options.data.glob("aerial/*/JPEGImages/*.jpg"))]
    with scratch() as work:
        parksight(
            "apklot convert",
            options.data / "aerial",
            "--out",
            work / "r",
            "--metres-per-pixel",
            0.094,
        )
        if options.fit:
            return fit_a_few_crops(Records.open(work / "r", "blocks"))
        # Converted at APKLOT's resolution, which is the one that the paper's network works at.
        parksight("apklot convert", options.data / "aerial", "--out", work / "r")
        parksight(
            "apklot train --preset paper --steps 1 --batch 2", work / "r", "--out", work / "paper"
        )
        segmenters = [Segmenter.load(model) for model in ("bundled", work / "paper")]
        for side in (640, 2560):
            image, hectares = mosaic(tiles, side), (side * 0.094) ** 2 / 1e4
            fast, paper = (
                hectares / min(seconds_of(s.mask, image, 0.094) for _ in range(2))
                for s in segmenters
            )
            print(f"{side} px: fast {fast:.1f} ha/s, paper {paper:.2f} ha/s: {fast / paper:.1f}x")
        write_image(work / "large.jpg", mosaic(tiles, 8000))
        print(
            "8000 x 8000: {:.0f} s, {:.0f} MB".format(
                *parksight("apklot segment", work / "large.jpg", "--out", work / "o")
            )
        )
    return None


if __name__ == "__main__":
    main()
