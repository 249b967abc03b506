import csv
import json
import shutil
import subprocess
import sys
from functools import partial

import psutil
import pytest
from helpers import COMMAND, A, B, free_port, invoke, is_listening, process, run, run_json, wait_for
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.context import RequestContext
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams.backend_context import Context

from apklot_tf.paper.reports import significance_tests
from pklot_tf.paper import recipe


def results(out):
    return list(csv.DictReader((out / "results.csv").read_text().splitlines()))


def cell_count(out):
    return len(list(out.glob("cells/[!.]*.json")))


@pytest.fixture(scope="module")
def options(records, trained):
    return [records, "--base", trained, "--sizes", "20,100,5K", "--runs", 6, "--guard"]


@pytest.fixture(scope="module")
def finished(options, home):
    run("pklot grid", *options, "--out", home / "grid")
    return home / "grid"


def test_grid_results_and_report(finished, trained, records):
    rows = results(finished)
    assert [row["samples"] for row in rows if row["status"].startswith("skipped")] == ["5000"]
    assert len(rows) == 2 * (1 + 2 * 6) + 1 and {row["target"] for row in rows} == {B}
    before = run_json("pklot evaluate", trained, records)["cameras"]
    assert float(rows[0]["target_accuracy"]) == pytest.approx(before[B]["accuracy"])
    assert float(rows[0]["source_accuracy"]) == pytest.approx(before[A]["accuracy"])
    assert len({row["target_accuracy"] for row in rows if row["samples"] == "100"}) > 2
    page = (finished / "report.html").read_text()
    assert "not the full PKLot" in page and "guarded" in page and 'src="http' not in page


def test_tensorboard_reads_the_hparams(finished):
    events = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory(
        str(finished / "hparams")
    )
    events.Reload()
    provider = data_provider.MultiplexerDataProvider(events, str(finished))
    backend, request = Context(TBContext(data_provider=provider)), RequestContext()
    found = backend.hparams_metadata(request, "")
    listed = backend.hparams_from_data_provider(request, "", None)
    experiment = backend.experiment_from_metadata(request, "", True, found, listed)
    assert {"samples", "method"} <= {info.name for info in experiment.hparam_infos}
    assert "target_accuracy" in {info.name.tag for info in experiment.metric_infos}


def test_after_a_kill_only_the_rest_is_done_with_the_same_results(options, finished, tmp_path):
    with process(*COMMAND, "pklot", "grid", *options, "--out", tmp_path, "--workers", 1) as grid:
        wait_for(lambda: cell_count(tmp_path) >= 2)
        workers = psutil.Process(grid.pid).children()
    wait_for(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers), 15)
    done = cell_count(tmp_path)
    assert (
        f"{13 - done} of 13 cells to do"
        in run("pklot grid", *options, "--out", tmp_path, "--dry-run").stdout
    )
    assert 0 < run_json("pklot grid", *options, "--out", tmp_path)["computed"] == 13 - done
    assert results(tmp_path) == results(finished)


def test_changed_settings_or_records_reuse_nothing(options, finished, pklot, tmp_path, monkeypatch):
    def to_do(*arguments):
        cells = run_json("pklot grid", *arguments, "--out", finished, "--dry-run")["cells"]
        return sum(cell["state"] == "to do" for cell in cells)

    changed = shutil.copytree(pklot, tmp_path / "PKLot")
    next((changed / B).rglob("*.jpg")).unlink()
    run("pklot convert", changed, "--out", tmp_path / "records")
    assert to_do(*options) == 0
    with monkeypatch.context() as patch:
        patch.setattr(recipe, "PaperRecipe", partial(recipe.PaperRecipe, first_rate=0.01))
        assert to_do(*options) == 13
    assert to_do(*options, "--seed", 1) == to_do(tmp_path / "records", *options[1:]) == 13


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_results(options, finished, tmp_path):
    port = free_port()
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, "--nthreads", 1, "--no-nanny", *local]
    with process(*dask, "scheduler", "--port", port, *local):
        wait_for(lambda: is_listening(port))
        grid = [*COMMAND, "pklot", "grid", *options, "--out", tmp_path, "--scheduler", address]
        with (
            process(*worker) as doomed,
            process(*worker),
            process(*grid, stderr=subprocess.PIPE) as client,
        ):
            wait_for(lambda: cell_count(tmp_path) >= 2, 120)
            doomed.kill()
            assert cell_count(tmp_path) < 13
            assert client.wait(120) == 0, client.stderr.read()
    assert results(tmp_path) == results(finished)


def test_matrix_reports_a_failed_cell_and_finishes_the_others(pklot, tmp_path):
    source, out = shutil.copytree(pklot, tmp_path / "PKLot"), tmp_path / "out"
    for xml in (source / B).rglob("2024-03-0[12]*.xml"):
        xml.write_text(xml.read_text().replace('occupied="1"', 'occupied="0"'))
    run("pklot convert", source, "--out", tmp_path / "records", "--annotation", "square")
    shared = [tmp_path / "records", "--out", out, "--epochs", 2]
    result = invoke("pklot matrix", *shared, "--json")
    assert result.exit_code == 1
    assert set(json.loads(result.stdout)["failed"]) == {f"square-{B}", f"square-{B}-augmented"}
    assert [(r["source"], r["augment"], r["target"]) for r in results(out)] == [
        (A, augment, target) for augment in ("False", "True") for target in (A, B)
    ]
    assert "0 occupied" in (out / "report.html").read_text()
    reusing = run_json("pklot grid", *shared, "--source", A, "--sizes", 10, "--runs", 1)
    assert (
        reusing["cells"][0] == {"cell": f"square-{A}", "state": "done"} and reusing["computed"] == 2
    )


def test_block_grid(block_records, tmp_path):
    assert "15 of 15" in run("apklot grid", block_records, "--out", tmp_path, "--dry-run").stdout
    run("apklot render-views", block_records, "--out", tmp_path / "views", "--views", 1)
    names = ["0j-16b-0.01l-0.000001r", "1j-30b-0.1l-0.00001r"]
    budget = ["--steps", 6, "--crop", 32, "--no-pretrained", "--only", names[0], "--only", names[1]]
    run(
        "apklot grid",
        block_records,
        "--out",
        tmp_path,
        "--pairs",
        tmp_path / "views/pairs.csv",
        *budget,
    )
    rows = results(tmp_path)
    assert [(r["run"], r["test_set"]) for r in rows] == [
        (n, t) for n in names for t in ("APKLOT", "camera view")
    ]
    assert all(float(r["last_rate"]) == pytest.approx(float(r["min_rate"]), rel=1e-3) for r in rows)
    page = (tmp_path / "report.html").read_text()
    assert all(
        text in page for text in ("ground truth with homography", "(57.7)", "Wilcoxon", "rendered")
    )


def test_significance_against_exact_values():
    def summary(median):
        return {"accuracy": {"median": median}, "iou": {"median": median}}

    runs = [
        {
            "loss": n,
            "seconds": n,
            "jitter": n > 2,
            "batch": 16 + 16 * (n > 2),
            "tests": {"a": summary(n + 1), "b": summary(0)},
        }
        for n in range(6)
    ]
    assert [p for _, _, p, _ in significance_tests(runs)] == pytest.approx(
        [2 / 20, 2 / 20, 2 / 64, 2 / 64]
    )
