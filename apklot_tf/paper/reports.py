"""The HTML report of `apklot grid`."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from apklot_tf.camera.evaluation import (
    MEASURES,
    TABLE_COLUMNS,
    TRUTH_ROW,
    box_plots,
    describe_views,
    table_cells,
)
from apklot_tf.paper import published
from apklot_tf.records.conversion import GROUP
from parksight_core.learning.grids import Grid, Result
from parksight_core.learning.networks import Network
from parksight_core.learning.records import Records
from parksight_core.report import Report

CAMERA_VIEW = "camera view"


def significance_tests(runs: Sequence[Result]) -> list[tuple[str, str, float | None, float | None]]:
    """The paper's tests: what is compared, by which test, our p-value and the paper's."""
    from scipy import stats

    def between(measure: str, chosen: list[bool]) -> float | None:
        sides = [[r[measure] for r, c in zip(runs, chosen, strict=True) if c == s] for s in (0, 1)]
        return float(stats.mannwhitneyu(*sides).pvalue) if all(sides) else None

    by_jitter = between("loss", [run["jitter"] for run in runs])
    by_batch = between("seconds", [run["batch"] <= 16 for run in runs])
    tests: list[tuple[str, str, float | None, float | None]] = [
        ("Loss, with and without jitter", "Mann-Whitney", by_jitter, published.P_LOSS_BY_JITTER),
        ("Duration, batch 16 and larger", "Mann-Whitney", by_batch, published.P_DURATION_BY_BATCH),
    ]
    for first, second in combinations(runs[0]["tests"] if runs else (), 2):
        for measure, title in MEASURES.items():
            medians = [
                [run["tests"][t][measure]["median"] for t in (first, second)] for run in runs
            ]
            gaps = [a - b for a, b in medians if a is not None and b is not None and a != b]
            p_value = float(stats.wilcoxon(gaps).pvalue) if gaps else None
            tests.append((f"Median {title}, {first} and {second}", "Wilcoxon", p_value, None))
    return tests


def _describe(
    records: Records, runs: Sequence[Result], cameras: Sequence[str], network: Network | None
) -> str:
    group = records.group(GROUP)
    images = group.counts.get("train", {}).get("images", 0)
    text = f"Trained on {images} images of '{group.about['dataset']}'"
    if network:
        text += f", as the network {network}"
    if runs:
        text += (
            f", with the {runs[0]['preset']} preset and at most {runs[0]['steps']:,} steps a run"
        )
    text += ". The paper trained its own network to convergence on 300 images of APKLOT's World"
    if group.about["dataset"] != "World" or images < 290:
        text += "; this is other data, or a sample, so the figures are not directly comparable"
    return f"{text}. {describe_views(cameras) if cameras else ''}"


def _beside(summary: Any, theirs: Sequence[float]) -> list[tuple[str, str]]:
    return [
        (ours, f"{value:.1f}") for ours, value in zip(table_cells(summary), theirs, strict=True)
    ]


def grid_report(
    grid: Grid,
    records: Records,
    runs: Sequence[Result],
    truth: Result | None,
    cameras: Sequence[str],
    network: Network | None,
) -> None:
    report = Report(
        grid.out, "Parking block segmentation", _describe(records, runs, cameras, network)
    )
    if grid.failed:
        report.table(["Cell", "Error"], list(grid.failed.items()), "Failed, and missing below")
    report.section("Training")
    table = [
        [
            r["run"],
            r["steps_taken"],
            f"{r['last_rate']:.0e}",
            f"{r['loss']:.3f}",
            f"{r['seconds']:.0f}",
        ]
        for r in runs
    ]
    report.table(["Run", "Steps", "Last rate", "Loss", "Seconds"], table)
    rows = [
        [what, test, ("-" if ours is None else f"{ours:.3g}", theirs)]
        for what, test, ours, theirs in significance_tests(runs)
    ]
    report.table(["Comparison", "Test", "p"], rows, "Two-sided; the paper's p in brackets")
    for number, test in enumerate(runs[0]["tests"] if runs else (), 1):
        summaries = {run["run"]: run["tests"][test] for run in runs}
        if test == CAMERA_VIEW and truth:
            summaries[TRUTH_ROW] = truth
        note = "Per cent. In brackets is the paper's Table 3, which is for its real camera views."
        report.section(f"Tested on {test} ({len(runs[0]['tests'][test]['images'])} images)", note)
        table = [
            [name, *_beside(summary, published.TABLE_3.get(name, published.GROUND_TRUTH))]
            for name, summary in summaries.items()
        ]
        report.table(["Run", *TABLE_COLUMNS], table)
        report.chart(f"box_plots_{number}", box_plots(summaries), "Each image's accuracy and IoU.")
        best = max(runs, key=lambda run: run["tests"][test]["iou"]["mean"] or 0)
        if pictures := best["mistakes"].get(test):
            title = f"Worst images of {best['run']}: blue is missed, orange is wrongly marked"
            report.gallery(title, pictures, width=340)
    report.save()
