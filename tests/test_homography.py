import numpy as np
import pytest
from helpers import A, refused, run, run_json, write_json

from apklot_tf.camera.homography import fit_homography, write_points
from apklot_tf.camera.pose import CameraPose
from apklot_tf.camera.rendering import CAMERA_SIZE, random_pose, render_view
from apklot_tf.outlines import fill_blocks, project_mask, trace_blocks
from apklot_tf.scores import score_mask
from apklot_tf.stalls import seen_by_camera
from parksight.demo.datasets import CAMERAS, matching_points
from parksight_core import geometry
from parksight_core.errors import ParksightError
from parksight_core.images import read_mask, write_image
from parksight_core.lots import Lot

POSE = CameraPose((1280, 720), (300, 700), 20, 5, 30, 70)
GROUND = np.array(
    [[100, 80], [520, 60], [480, 420], [170, 450], [310, 250], [300, 500], [90, 300], [400, 170.0]]
)
PAIRS = np.hstack([GROUND, geometry.transform(POSE.matrix(0.1), GROUND)])


def test_a_pose_by_hand():
    matrix = CameraPose((1000, 600), (200, 300), 10, 90, 45, 90).matrix(0.1)
    ahead, to_the_right = geometry.transform(matrix, np.array([[300, 300], [300, 350]]))
    assert np.allclose([ahead, to_the_right], [[500, 300], [500 + 500 * 5 / np.hypot(10, 10), 300]])


def test_exact_points_give_the_true_matrix(tmp_path):
    write_points(tmp_path / "p.csv", PAIRS)
    result = run_json("apklot homography", tmp_path / "p.csv")
    assert np.allclose(result["matrix"], POSE.matrix(0.1), rtol=2e-3, atol=1e-4)
    assert result["rms_px"] < result["leave_one_out_rms_px"] < 0.05
    assert fit_homography(PAIRS[:4]).to_json()["leave_one_out_rms_px"] is None


@pytest.mark.parametrize(("count", "noise", "least_named"), [(6, 1, 36), (8, 1, 60), (8, 4, 45)])
def test_a_misclick_is_named_or_suspected_and_good_pairs_never_named(count, noise, least_named):
    rng, named = np.random.default_rng(0), 0
    for trial in range(60):
        pairs, slipped = (
            PAIRS[:count] + rng.normal(0, [1, 1, noise, noise], (count, 4)),
            trial % count,
        )
        assert not fit_homography(pairs).misclicked
        angle = rng.uniform(0, 7)
        pairs[slipped, 2:] += 80 * np.array([np.cos(angle), np.sin(angle)])
        fit = fit_homography(pairs)
        assert fit.misclicked == [slipped + 1] or (fit.warning and not fit.misclicked)
        named += bool(fit.misclicked)
    assert named >= least_named


def test_a_slip_along_one_of_two_kerbs_needs_one_more_pair(scene, tmp_path):
    ground = np.array([*((x, y) for y in (80, 450) for x in (140, 310, 480)), (230.0, 300)])
    pairs = np.hstack([ground, geometry.transform(POSE.matrix(0.1), ground)])
    pairs[4, 0] += 27
    write_points(tmp_path / "p.csv", pairs[:6])
    result = run_json("apklot homography", tmp_path / "p.csv")
    assert not result["outliers"] and {4, 5, 6} <= set(result["suspects"]) and result["rms_px"] > 5
    view = ["--camera", scene.picture, "--points", tmp_path / "p.csv", "--metres-per-pixel", 0.1]
    assert "one more pair" in refused(
        "apklot stalls", scene.picture, *view, "--out", tmp_path / "l"
    )
    fit = fit_homography(pairs)
    assert (fit.misclicked, fit.suspects, fit.warning) == ([5], [], "")


def test_uncertainty_is_the_size_of_the_true_error_and_grows_away_from_the_pairs():
    rng, near_and_far = np.random.default_rng(0), np.array([[300, 250], [330, 600.0]])
    truth, ratios = geometry.transform(POSE.matrix(0.1), near_and_far), []
    for _ in range(40):
        fit = fit_homography(PAIRS + rng.normal(0, 1.5, PAIRS.shape))
        errors = np.linalg.norm(geometry.transform(fit.matrix, near_and_far) - truth, axis=1)
        ratios.append(errors / fit.uncertainty(near_and_far))
    assert np.sqrt(np.mean(np.square(ratios), axis=0)) == pytest.approx([1, 1], abs=0.35)
    huddled = 250 + geometry.UNIT_SQUARE * 60
    fit = fit_homography(np.hstack([huddled, geometry.transform(POSE.matrix(0.1), huddled)]))
    stalls = geometry.UNIT_SQUARE * (27, 54) + np.array([[[265, 253]], [[300, 500]]])
    assert fit.is_unsure(stalls).tolist() == [False, True] and "four pairs" in fit.warning


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        (PAIRS[:3], "needs 4"),
        (PAIRS[[0, 1, 2, 3, 1]], "pairs 2 and 5.*repeated"),
        (np.array([[n, 2 * n, *PAIRS[n // 50, 2:]] for n in range(0, 250, 50)]), "collinear"),
        (
            np.array([[0, 0, 0, 0], [50, 0, 60, 5], [99, 0, 99, 30], [40, 70, 40, 70.0]]),
            "collinear",
        ),
        (PAIRS * [1, 1, -1, 1] + [0, 0, 1280, 0], "mirror"),
        (np.hstack([GROUND[:4], PAIRS[[1, 0, 2, 3], 2:]]), "swapped"),
    ],
)
def test_unusable_points_say_why(pairs, cause):
    with pytest.raises(ParksightError, match=cause):
        fit_homography(pairs)


def test_tracing_and_filling_keep_a_mask_and_its_holes():
    mask = np.zeros((60, 80), bool)
    mask[10:50, 0:70], mask[20:40, 20:50], mask[26:34, 30:40] = True, False, True
    assert (fill_blocks(trace_blocks(mask), (80, 60)) != mask).sum() <= 25


def test_ground_behind_the_camera_never_appears_in_the_sky():
    pose = CameraPose(CAMERA_SIZE, (500, 500), 5, 20, 8, 80, roll_degrees=4)
    everywhere, matrix = np.ones((1000, 1000), bool), pose.matrix(0.1)
    truth = render_view(
        np.zeros((1000, 1000, 3), "u1"), everywhere, matrix, np.random.default_rng(0), 0
    )
    projected = project_mask(fit_homography(truth.pairs).matrix, everywhere, CAMERA_SIZE)
    assert not projected[:220].any() and score_mask("", projected, truth.mask)["iou"] > 0.998
    stalls = {
        name: geometry.UNIT_SQUARE * (27, 54) + place
        for name, place in {
            "near": (520, 350),
            "behind": (480, 640),
            "far": (800, -600),
            "aside": (100, 400),
        }.items()
    }
    assert list(seen_by_camera(stalls, matrix, CAMERA_SIZE)) == ["near"]


def test_noisy_clicks_keep_a_true_mask(apklot):
    mask = read_mask(apklot / "PASCAL_format/SegmentationClass/synthetic val 0.png")
    rng, overlaps = np.random.default_rng(0), []
    for _ in range(5):
        view = render_view(
            np.zeros((400, 400, 3), "u1"),
            mask,
            random_pose((400, 400), 0.1, rng).matrix(0.1),
            rng,
            1,
        )
        projected = project_mask(fit_homography(view.pairs).matrix, mask, CAMERA_SIZE)
        overlaps.append(score_mask("", projected, view.mask)["iou"])
    assert np.median(overlaps) >= 0.95


def test_project_and_stalls_from_points_or_parameters(scene, tmp_path):
    write_image(
        tmp_path / "s.png", scene.park.from_above(np.arange(30) % 4 > 0, np.random.default_rng(0))
    )
    write_points(tmp_path / "p.csv", matching_points(scene.park, CAMERAS[A]))
    pose = write_json(tmp_path / "pose.json", vars(CAMERAS[A]))
    view = [tmp_path / "s.png", "--camera", scene.picture, "--metres-per-pixel", 0.1]
    run(
        "apklot project --satellite", *view, "--points", tmp_path / "p.csv", "--out", tmp_path / "a"
    )
    run("apklot project --satellite", *view, "--camera-parameters", pose, "--out", tmp_path / "b")
    by_points, by_pose = (read_mask(tmp_path / name / "camera_mask.png") for name in "ab")
    x, y = Lot.load(scene.lot).outlines.mean(axis=1).astype(int).T
    assert by_points[y, x].mean() > 0.8 and score_mask("", by_points, by_pose)["iou"] > 0.99
    assert "--points" in refused("apklot project --satellite", *view, "--out", tmp_path / "c")
    run("apklot stalls", *view, "--points", tmp_path / "p.csv", "--out", tmp_path / "lot.json")
    lot = Lot.load(tmp_path / "lot.json")
    found = sum(
        geometry.contains(quad, np.column_stack([x, y])).sum() == 1 for quad in lot.outlines
    )
    assert lot.reference.samefile(scene.picture) and found >= 24


def test_evaluate_camera(block_records, tmp_path):
    run("apklot render-views", block_records, "--out", tmp_path, "--views", 1)
    result = run_json(
        "apklot evaluate-camera", tmp_path / "pairs.csv", "--out", tmp_path / "report"
    )
    assert (
        result["ground truth with homography"]["iou"]["median"]
        > result["bundled"]["iou"]["median"]
        > 0.6
    )
    assert "rendered from satellite tiles" in (tmp_path / "report/report.html").read_text()
    (tmp_path / "tile000-rendered0.csv").unlink()
    assert "line 2: no points file" in refused(
        "apklot evaluate-camera", tmp_path / "pairs.csv", "--out", tmp_path
    )


def test_rendering_leaves_a_persons_pairs_alone(block_records, tmp_path):
    (tmp_path / "pairs.csv").write_text("satellite,camera,points,camera_mask\na,gate.jpg,b,c\n")
    assert "not rendered" in refused("apklot render-views", block_records, "--out", tmp_path)
