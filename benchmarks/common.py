"""Timing, memory and enlarged inputs, for every benchmark."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

PARKSIGHT = [sys.executable, "-m", "parksight", "--quiet"]


def parser(description):
    result = argparse.ArgumentParser(description=description)
    result.add_argument(
        "data", type=lambda text: Path(text).resolve(), help="holds PKLot/, aerial/ ..."
    )
    return result


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="parksight-benchmark-") as folder:
        yield Path(folder)


def measured(*command):
    """Run a command. Gives its seconds, and the peak MB of it and its workers together."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    while True:
        try:
            status = process.wait(0.02 if time.perf_counter() - started < 2 else 0.25)
            break
        except psutil.TimeoutExpired:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
    if status:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - started, peak / 1e6


def parksight(words, *arguments):
    return measured(*PARKSIGHT, *words.split(), *arguments)


def print_ratio(job, rounds):
    """Each round is the plain script's seconds and ours, measured back to back."""
    ratios = [plain / ours for plain, ours in rounds]
    plain, ours = rounds[ratios.index(statistics.median_low(ratios))]
    listed = ", ".join(f"{ratio:.2f}" for ratio in ratios)
    print(
        f"{job}: plain {plain:.1f} s, parksight {ours:.1f} s: {plain / ours:.2f}x of ({listed})",
        flush=True,
    )


def seconds_of(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def repeat_pklot(source, target, times):
    """Link every frame `times` over, each time in another year, so that its days are new."""
    for path in source.rglob("*_*.*"):
        camera, weather = path.parts[-4:-2]
        for copy in range(times):
            name = f"{int(path.name[:4]) + 2 * copy}{path.name[4:]}"
            link = target / camera / weather / name[:10] / name
            link.parent.mkdir(parents=True, exist_ok=True)
            os.symlink(path, link)
    return target


def frames_of(camera_folder):
    return sorted(camera_folder.rglob("*.jpg"), key=lambda path: path.name)
