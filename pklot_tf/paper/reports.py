"""The HTML reports of `pklot matrix` and `pklot grid`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from parksight_core import charts
from parksight_core.learning.grids import Grid, Result
from parksight_core.learning.networks import Network
from parksight_core.learning.records import Records
from parksight_core.report import Report, percent
from pklot_tf.paper import published

_FULL_FRAMES = 12_417
_FOUND = "found"
_FOUND_NOTE = (
    " At zero clicks, the polygon model reads the spaces that the bundled finder gives, and a"
    " space that it misses counts as wrong. That finder has seen PUCPR's training days."
)


def _grouped(rows: Iterable[Result], *keys: str) -> dict[Any, list[Result]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[keys[0]] if len(keys) == 1 else tuple(row[key] for key in keys)].append(row)
    return groups


def describe(records: Records) -> str:
    """What the data is, in words that cannot let a sample pass for the full set."""
    frames: dict[str, int] = defaultdict(int)
    for group in records.groups.values():
        frames[group.about["dataset"]] += sum(split["frames"] for split in group.counts.values())
    text = "Measured on " + " and ".join(f"{n:,} frames of {name}" for name, n in frames.items())
    is_full = all(
        camera in records.groups
        and abs(sum(c.get(state, 0) for c in records.groups[camera].counts.values()) / total - 1)
        < 0.02
        for camera, splits in published.SAMPLES.items()
        for state in ("empty", "occupied")
        for total in [sum(split[state] for split in splits.values())]
    )
    if is_full:
        return f"{text}. The counts are within 2% of the full PKLot's in the paper."
    return (
        f"{text}. This is not the full PKLot ({_FULL_FRAMES:,} frames) that the paper used, but a "
        "sample or other data, so its figures and ours are not directly comparable."
    )


def _start(grid: Grid, records: Records, title: str, network: Network | None) -> Report:
    data = describe(records)
    if network:
        data += f" Our figures are for the network {network}, and the paper's for its own."
    report = Report(grid.out, title, data)
    if grid.failed:
        report.table(["Cell", "Error"], list(grid.failed.items()), "Failed, and missing below")
    report.section("Samples (Table I)", "Ours, with the paper's in brackets, before balancing.")
    parts = list(product(("train", "test", "valid"), ("occupied", "empty")))
    parts = [part for part in parts if any(part[0] in g.counts for g in records.groups.values())]
    rows = []
    for camera, group in records.groups.items():
        theirs = published.SAMPLES.get(camera, {})
        cells = [
            (
                f"{group.counts.get(split, {}).get(state, 0):,}",
                split in theirs and f"{theirs[split][state]:,}",
            )
            for split, state in parts
        ]
        rows.append([camera, *cells])
    report.table(["Camera", *(f"{split}, {state}" for split, state in parts)], rows)
    return report


def _time_chart(report: Report, lines: Mapping[str, Mapping[str, float]]) -> None:
    """Each line maps annotation types to an accuracy."""
    figure, (panel,) = charts.panels(1, 7, 4)
    seconds, note = dict(published.SECONDS_TO_MARK), "Times are the paper's (Table II)."
    if any(_FOUND in values for values in lines.values()):
        seconds[_FOUND] = 0
        note += _FOUND_NOTE
    for (label, values), colour in zip(lines.items(), charts.COLOURS, strict=False):
        kinds = sorted((kind for kind in seconds if kind in values), key=seconds.__getitem__)
        style = "o--" if label.startswith("paper") else "o-"
        points = [seconds[k] for k in kinds], [100 * values[k] for k in kinds]
        panel.plot(*points, style, color=colour, label=label)
    panel.set_xticks(list(seconds.values()), [f"{kind}\n{s} s" for kind, s in seconds.items()])
    panel.set(xlabel="time to mark one space", ylabel="accuracy (%)")
    panel.legend()
    report.section("Accuracy against annotation time", note)
    report.chart("annotation_time", charts.png(figure), "Mean accuracy for each annotation type.")


def _mean_by_annotation(rows: Iterable[Result], measure: str) -> dict[str, float]:
    known = (row for row in rows if row[measure] is not None)
    return {
        k: float(np.mean([r[measure] for r in v])) for k, v in _grouped(known, "annotation").items()
    }


def _mistakes(report: Report, rows: Iterable[Result]) -> None:
    report.section(
        "Worst mistakes", "The test crops that each model was surest of, and wrong about."
    )
    for (annotation, source), group in _grouped(rows, "annotation", "source").items():
        pictures = [
            {**picture, "caption": f"{row['target']}: {picture['caption']}"}
            for row in group
            for picture in row["mistakes"]
        ]
        if pictures:
            report.gallery(f"Trained on {source}, {annotation}", pictures)


def matrix_report(
    grid: Grid,
    records: Records,
    rows: Sequence[Result],
    found: Sequence[Result],
    network: Network | None,
) -> None:
    """`found` are the polygon models' accuracies through the finder's spaces."""
    report = _start(grid, records, "Annotation types across cameras", network)
    keys = ("annotation", "source", "target", "augment")
    rows = [row | {"published": published.accuracy(*(row[key] for key in keys))} for row in rows]
    report.section("Accuracy (Table III)", "Per cent; ours, with the paper's in brackets.")
    columns = list(product(_grouped(rows, "target"), (False, True)))
    for annotation, group in _grouped(rows, "annotation").items():
        table = []
        for source, tests in _grouped(group, "source").items():
            cells = {
                (r["target"], r["augment"]): (
                    percent(r["accuracy"]),
                    r["published"] and percent(r["published"]),
                )
                for r in tests
            }
            table.append([source, *(cells.get(column, "-") for column in columns)])
        headings = [f"{target}, augmented" if augment else target for target, augment in columns]
        report.table(["Trained on", *headings], table, annotation.title())
    plain = [row for row in rows if not row["augment"]]
    timed = [*plain, *(row | {"annotation": _FOUND, "published": None} for row in found)]
    lines = {
        f"{whose}, {'same camera' if same else 'other cameras'}": means
        for whose, measure in (("ours", "accuracy"), ("paper", "published"))
        for same in (True, False)
        if (
            means := _mean_by_annotation(
                (r for r in timed if (r["source"] == r["target"]) == same), measure
            )
        )
    }
    if lines:
        _time_chart(report, lines)
    _mistakes(report, plain)
    report.save()


def _curves(rows: Sequence[Result], measure: str) -> bytes:
    by_base = _grouped(rows, "base")
    colours = dict(zip(_grouped(rows, "target"), charts.COLOURS * len(rows), strict=False))
    figure, panels = charts.panels(len(by_base), 3.7 if len(by_base) > 1 else 6.5, 3.2)
    for panel, (base, group) in zip(panels, by_base.items(), strict=True):
        sizes = sorted(_grouped(group, "samples"))
        for (target, method), line in _grouped(group, "target", "method").items():
            runs = {n: [100 * r[measure] for r in v] for n, v in _grouped(line, "samples").items()}
            x = [sizes.index(size) for size in runs]
            mean, spread = np.array([(np.mean(v), np.std(v)) for v in runs.values()]).T
            label = charts.plain(f"to {target}" if method == "paper" else f"to {target}, {method}")
            style = ".-" if method == "paper" else ".--"
            panel.plot(x, mean, style, color=colours[target], label=label)
            panel.fill_between(
                x,
                mean - spread,
                np.minimum(mean + spread, 100),
                color=colours[target],
                alpha=0.15,
                lw=0,
            )
        panel.set_xticks(range(len(sizes)), [f"{n / 1000:g}K" if n >= 1000 else n for n in sizes])
        panel.set_title(charts.plain(base))
        panel.legend(fontsize=8)
    figure.supxlabel("labelled samples")
    figure.supylabel(f"{measure.replace('_', ' ')} (%)")
    return charts.png(figure)


def grid_report(
    grid: Grid, records: Records, rows: Sequence[Result], network: Network | None
) -> None:
    report = _start(grid, records, "Fine-tuning on a new camera", network)
    done = [row for row in rows if row["status"] == "done"]
    sizes = sorted(_grouped(rows, "samples"))
    skipped = {
        (row["base"], row["target"], row["samples"]) for row in rows if row["status"] != "done"
    }
    for name, measure, title in (
        ("learning", "target_accuracy", "Accuracy on the target (Figures 4 to 6)"),
        ("forgetting", "source_accuracy", "Accuracy on the source (Figure 7)"),
    ):
        if not (measured := [row for row in done if row[measure] is not None]):
            continue
        report.section(title, "The paper gives its curves only as pictures, so none is shown.")
        report.chart(name, _curves(measured, measure), "Mean and standard deviation over runs.")
        table = []
        for (base, target, method), line in _grouped(measured, "base", "target", "method").items():
            runs = {n: [r[measure] for r in v] for n, v in _grouped(line, "samples").items()}
            cells = {n: f"{percent(np.mean(v))} ± {percent(np.std(v))}" for n, v in runs.items()}
            blanks = {n: "skipped" if (base, target, n) in skipped else "-" for n in sizes}
            table.append([base, target, method, *((blanks | cells)[n] for n in sizes)])
        note = "Per cent, by N. An N above the target's training samples is skipped."
        report.table(["Base", "Target", "Method", *(f"{n:,}" for n in sizes)], table, note)
    papers = [
        r for r in done if r["method"] == "paper" and r["annotation"] in published.SECONDS_TO_MARK
    ]
    by_size = _grouped(papers, "samples")
    # Only sizes that every pair reached, or the means would be over different cameras.
    common = [n for n in sorted(by_size) if all(n != size for _, _, size in skipped)]
    if common:
        lines = {
            f"{n:,} labels": _mean_by_annotation(by_size[n], "target_accuracy") for n in common
        }
        _time_chart(report, lines)
    _mistakes(report, (row for row in done if row["method"] == "paper"))
    report.save()
