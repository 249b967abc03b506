"""The finder's time and memory as users meet them, and beside DETR-ResNet-50.

--detr names a Python that has torch, transformers and pillow. The backbone is transformers' own
ResNet-50 and is left untrained, which takes the same time and spares timm and torchvision.
"""

import os
import subprocess
import time
from statistics import median

from common import measured, parksight, parser, scratch

from parksight import find_spaces
from parksight_core.images import read_image
from pklot_tf.finder.scanning import Finder

RUNS = 3
DETR = """
import sys, time, torch
from PIL import Image
from transformers import DetrConfig, DetrForObjectDetection, DetrImageProcessor, ResNetConfig
processor = DetrImageProcessor.from_pretrained("facebook/detr-resnet-50")
config = DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]), num_labels=91)
model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50", config=config).eval()
picture = Image.open(sys.argv[1]).convert("RGB")
for _ in range(int(sys.argv[2])):
    started = time.perf_counter()
    with torch.inference_mode():
        outputs = model(**processor(images=picture, return_tensors="pt"))
    processor.post_process_object_detection(outputs, 0.5, [picture.size[::-1]])
    print(time.perf_counter() - started)
"""


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--detr", metavar="PYTHON")
    options = arguments.parse_args()
    picture = options.data / "field" / "drone-lorries" / "frames" / "still.jpg"
    with scratch() as work:
        detect = ["lot detect", "--overwrite", "--out", work / "lot.json"]
        cold = median(parksight(*detect, picture)[0] for _ in range(RUNS))
        answer = median(parksight("predict", picture, "--overlay", work)[0] for _ in range(RUNS))
        print(f"1080p from a cold start: lot detect {cold:.2f} s, predict {answer:.2f} s")
        frames = sorted((options.data / "whole-day").rglob("*.jpg"))
        for count in (10, 1000):
            (folder := work / str(count)).mkdir()
            for number in range(count):
                os.symlink(frames[number * len(frames) // count], folder / f"{number}.jpg")
            print("{} frames: {:.1f} s, {:.0f} MB".format(count, *parksight(*detect, folder)))

    finder, image, times = Finder.load(), read_image(picture), []
    for _ in range(RUNS):
        started = time.perf_counter()
        find_spaces(image, finder)
        times.append(time.perf_counter() - started)
    print(f"1080p once loaded: {median(times):.2f} s")
    if options.detr:
        command = [options.detr, "-c", DETR, str(picture)]
        lines = subprocess.run([*command, str(RUNS)], capture_output=True, check=True).stdout
        warm, (seconds, memory) = median(map(float, lines.split())), measured(*command, 1)
        print(f"DETR from a cold start: {seconds:.2f} s ({seconds / cold:.1f}x), {memory:.0f} MB")
        print(f"DETR once loaded: {warm:.2f} s ({warm / median(times):.1f}x)")


if __name__ == "__main__":
    main()
