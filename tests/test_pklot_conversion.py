import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import A, B, contents, refused, run, run_json
from hypothesis import given, settings
from hypothesis import strategies as st

from parksight import Monitor
from parksight.lots import import_lot
from parksight_core.crops import CropRule
from parksight_core.errors import ParksightError
from parksight_core.images import read_image
from parksight_core.learning.backend import tf
from parksight_core.learning.encoding import encode_records
from parksight_core.learning.records import Records
from parksight_core.learning.shards import read_examples
from parksight_core.lots import Lot
from pklot_tf.records.reading import load_samples


def test_days_are_split_in_half_and_every_space_is_kept(records):
    opened = Records.open(records, "occupancy")
    for split, days in (("train", {"01", "02"}), ("test", {"03", "04"})):
        crops = list(read_examples(opened.shards(A, "box", split)))
        assert {crop.text("time")[8:10] for crop in crops} == days
        assert len({(crop.text("time"), crop.text("space")) for crop in crops}) == 12 * 30
        assert {crop.text("camera") for crop in crops} == {A}
        assert "sunny" in {crop.text("weather") for crop in crops}
        occupied = sum(crop.integers("label")[0] for crop in crops)
        assert occupied == opened.group(A).counts[split]["occupied"]


def test_records_hold_the_pixels_that_live_use_sees(pklot, records, trained):
    frame = min((pklot / A).rglob("*.jpg"), key=lambda path: path.name)
    for model in (trained, "bundled"):
        monitor = Monitor(import_lot(frame.with_suffix(".xml")), model)
        monitor.read(frame)
        stored = load_samples(
            Records.open(records, "occupancy"), A, "train", monitor.classifier.rule
        )
        assert np.array_equal(stored.crops[:30], monitor.crops(read_image(frame)))


def test_quirks_of_the_real_archive(pklot, tmp_path):
    camera = shutil.copytree(pklot / A, tmp_path / "top/PKLot/CAM")
    day = camera / "Sunny/2024-03-01"
    xml = sorted(day.glob("*.xml"))
    xml[0].write_text(
        xml[0].read_text().replace("<point", "<Point").replace(' occupied="1"', "", 1)
    )
    xml[1].unlink()
    xml[2].write_text("<parking><space")
    xml[3].with_suffix(".jpg").write_bytes(xml[3].with_suffix(".jpg").read_bytes()[:9000])
    for folder in ("Rainy/2024-03-01", "../../PKLotSegmented/CAM"):
        (camera / folder).mkdir(parents=True)
        for suffix in (".jpg", ".xml"):
            shutil.copy(xml[4].with_suffix(suffix), camera / folder)
    (camera / "Cloudy/2024-03-02").rename(camera / "Cloudy/2024-14-16")
    for number, source in enumerate([tmp_path / "top", camera.parent, camera]):
        result = run("pklot convert", source, "--out", tmp_path / str(number), "--json")
        summary = json.loads(result.stdout)
        train = summary["cameras"].pop("CAM")["train"]
        assert (train["frames"], train["unlabelled"], summary["cameras"]) == (9, 1, {})
        assert train["empty"] + train["occupied"] == 9 * 30 - 1
        assert len(summary["skipped"]) == 4
        assert all(path.stem in result.stderr for path in xml[1:5])


def test_nothing_usable_is_an_error(tmp_path):
    assert "no labelled frames" in refused("pklot convert", tmp_path, "--out", tmp_path / "r")
    for suffix in ("jpg", "xml"):
        (tmp_path / f"2024-01-01_00_00_00.{suffix}").write_text("junk")
    assert "nothing here is usable" in refused("pklot convert", tmp_path, "--out", tmp_path / "r")
    assert not (tmp_path / "r/manifest.json").exists()


def test_only_what_changed_is_converted_and_nothing_is_lost(pklot, tmp_path):
    source, out = shutil.copytree(pklot, tmp_path / "PKLot"), tmp_path / "records"
    run("pklot convert", source / A, "--out", out, "--annotation", "box")
    before = contents(out)
    assert (
        "up to date" in run("pklot convert", source / A, "--out", out, "--annotation", "box").stderr
    )
    assert contents(out) == before
    run("pklot convert", source / B, "--out", out, "--annotation", "square")
    next((source / A).rglob("2024-03-04*.jpg")).unlink()
    run("pklot convert", source / A, "--out", out, "--annotation", "square")
    groups = Records.open(out, "occupancy").groups
    assert (groups[A].views, groups[B].views) == (["box", "square", "frames"], ["square", "frames"])
    assert groups[A].counts["test"]["frames"] == 11 and len(list(out.glob("*.shards-*"))) == 2


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:5000] + b"xx" + b[5002:]])
def test_a_damaged_shard_is_named(records, tmp_path, damage):
    opened = Records.open(shutil.copytree(records, tmp_path / "r"), "occupancy")
    (shard,) = opened.shards(A, "box", "test")
    shard.write_bytes(damage(shard.read_bytes()))
    with pytest.raises(ParksightError, match=f"{shard.name}: shard damaged"):
        load_samples(opened, A, "test", CropRule("box"))


def test_own_frames_with_a_lot_and_labels(scene, tmp_path):
    for name in ("2025-05-01_a.jpg", "2025-05-02_a.jpg"):
        shutil.copy(scene.picture, tmp_path / name)
    rows = "2025-05-01_a.jpg,1,occupied\n2025-05-01_a.jpg,2,empty\n2025-05-02_a.jpg,4,occupied\n"
    (tmp_path / "l.csv").write_text("frame,space,state\n" + rows)
    own = ["--lot", scene.lot, "--labels", tmp_path / "l.csv", "--out", tmp_path / "r"]
    counts = run_json("pklot convert", tmp_path, *own)["cameras"]["north"]
    assert counts["train"] == {"frames": 1, "empty": 1, "occupied": 1, "unlabelled": 28}
    assert run_json("pklot evaluate bundled", tmp_path / "r")["overall"]["confusion"] == [
        [0, 0],
        [0, 1],
    ]


def test_two_lots_of_one_name_do_not_replace_each_other(scene, tmp_path):
    for site, state in (("north", "empty"), ("south", "occupied")):
        folder = shutil.copytree(scene.folder, tmp_path / site)
        replace(Lot.load(scene.lot), name="yard").save(folder / "lot.json")
        (folder / "labels.csv").write_text(f"frame,space,state\nnorth.jpg,1,{state}\n")
    out = ["--out", tmp_path / "records"]
    run("pklot convert", tmp_path / "north", *out)
    before = contents(tmp_path / "records")
    assert "already has a camera yard" in refused("pklot convert", tmp_path / "south", *out)
    assert contents(tmp_path / "records") == before
    replaced = run_json("pklot convert", tmp_path / "south", *out, "--force")
    assert replaced["cameras"]["yard"]["train"]["occupied"] == 1


INT64 = st.integers(-(2**63), 2**63 - 1)


@settings(max_examples=60)
@given(
    st.text(),
    st.lists(INT64 | INT64.map(np.int64)),
    st.lists(st.floats(width=32, allow_nan=False).map(np.float32)),
    st.lists(st.tuples(st.integers(0, 20_000), INT64 | INT64.map(np.int64)), min_size=1),
)
def test_records_are_what_tensorflow_would_write(home, text, integers, floats, rows):
    pixels, labels = [b"a" * length for length, _ in rows], [label for _, label in rows]
    path, shared = home / "x.tfrecord", {"t": text, "i": integers, "f": floats}
    path.write_bytes(encode_records(shared, p=pixels, n=labels))
    theirs = map(tf.train.Example.FromString, tf.data.TFRecordDataset(path).as_numpy_iterator())
    for example, ours, *row in zip(theirs, read_examples([path]), pixels, labels, strict=True):
        found = example.features.feature
        assert found["t"].bytes_list.value == [text.encode()] == ours.strings("t")
        assert found["i"].int64_list.value == integers == ours.integers("i")
        assert found["f"].float_list.value == floats == ours.floats("f")
        assert [*found["p"].bytes_list.value, *found["n"].int64_list.value] == row
        assert [*ours.strings("p"), *ours.integers("n")] == row
