"""`pklot train` and `pklot grid` beside plain Keras, as whole commands, start-up included."""

import csv
import json
import shutil
import sys
from pathlib import Path

import numpy as np
from common import measured, parksight, parser, print_ratio, scratch

from parksight_core.runs import finished_run

PLAIN = [sys.executable, Path(__file__).with_name("plain_keras.py")]
SIZES, RUNS = "50,100,200,500,1000", 10


def compare_training(records, work):
    train = "pklot train --camera PUCPR --annotation polygon --overwrite"
    ours, _ = parksight(train, records, "--out", work / "base")
    epochs = len(finished_run(work / "base")["metrics"]["history"])
    plain, _ = measured(*PLAIN, "train", records, work / "plain.keras", epochs)
    return plain, ours


def compare_grids(records, work):
    cells = ["--base", work / "base", "--target", "UFPR05", "--sizes", SIZES, "--runs", RUNS]
    shutil.rmtree(work / "grid", ignore_errors=True)
    ours, _ = parksight("pklot grid", records, *cells, "--out", work / "grid")
    plain, _ = measured(*PLAIN, "grid", records, work / "plain.json", work / "base", SIZES, RUNS)
    return plain, ours


def compare_accuracies(work):
    rows = csv.DictReader((work / "grid/results.csv").read_text().splitlines())
    tables = {
        "plain": np.array(json.loads((work / "plain.json").read_text())),
        "parksight": np.array(
            [[r["samples"], r["target_accuracy"], r["source_accuracy"]] for r in rows], float
        ),
    }
    for size in map(int, SIZES.split(",")):
        for name, table in tables.items():
            target, source = (
                f"{c.mean():.1%} ± {c.std():.1%}" for c in table[table[:, 0] == size, 1:].T
            )
            print(f"  N={size:<5}{name:10} target {target}, source {source}")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--no-grid", action="store_true")
    arguments.add_argument("--rounds", type=int, default=3)
    options = arguments.parse_args()
    with scratch() as work:
        records = work / "records"
        parksight("pklot convert", options.data / "PKLot", "--out", records)
        print_ratio("train", [compare_training(records, work) for _ in range(options.rounds)])
        if not options.no_grid:
            print_ratio("grid", [compare_grids(records, work) for _ in range(options.rounds)])
            compare_accuracies(work)


if __name__ == "__main__":
    main()
