"""The finder's geometry: targets, scales, votes, frames, rows, nudges and scores."""

import cv2
import numpy as np
import pytest

from parksight_core import geometry
from parksight_core.rows import divide_row
from pklot_tf.finder import fusing, maps, rows, scores, targets
from pklot_tf.finder.card import FinderCard
from pklot_tf.finder.nudging import nudges
from pklot_tf.finder.proposals import Proposals
from pklot_tf.finder.sampling import CropSampler, LabelledView, Labelling
from pklot_tf.finder.scanning import Finder

SIZE = (1000, 700)


def row(top, count=10, left=50, width=40):
    corners = np.array([[left + width * place, top] for place in range(count)], float)
    return geometry.box_corners(corners, np.add(corners, (width, 2 * width)))


def seen(quads, score=0.9, occupied=0.0):
    return Proposals.of(quads, np.broadcast_to(score, len(quads)), np.full(len(quads), occupied))


def distance(spaces, quads):
    return np.abs(geometry.clockwise(spaces.quads) - geometry.clockwise(quads)).max()


def perfect_network(tiles):
    """Gives the training targets for the red shapes of a tile, as a flawless network would."""
    red = (tiles[0, ..., 0] > 180).astype(np.uint8)
    contours = cv2.findContours(red, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    quads = geometry.as_quads([c[:, 0] + 0.5 for c in contours if cv2.contourArea(c) > 20])
    cells = np.ones((len(red) // maps.STRIDE,) * 2)
    wanted = targets.target_maps(quads, np.ones(len(quads)), cells, cells)[..., : targets.KNOWN]
    chances = wanted[..., :2].clip(1e-4, 1 - 1e-4)
    wanted[..., :2] = np.log(chances / (1 - chances))
    return wanted[None]


def test_a_shape_is_the_same_from_any_first_corner_and_decodes_to_itself():
    quad = np.array([[10.0, 5], [70, 20], [55, 90], [0, 40]])
    quads = np.array([np.roll(quad, first, axis=0) for first in range(4)])
    shapes = maps.encode_shapes(quads)
    assert np.allclose(shapes, shapes[0])
    assert distance(seen(quads), quads) < 1e-9
    mirrored = maps.encode_shapes(geometry.clockwise(quads * (-1, 1)))
    assert np.allclose(mirrored, shapes * maps.MIRRORED_SIGNS[maps.SHAPE])


def test_spaces_twenty_times_apart_in_size_are_each_found_once():
    image, quads = np.zeros((1080, 1920, 3), np.uint8), []
    for left, width in ((60, 14), (200, 30), (420, 70), (760, 140), (1400, 280)):
        for top in (20, 560) if width < 200 else (200,):
            box = cv2.boxPoints(((left + width, top + 1.3 * width), (width, 2 * width), 20))
            quads.append(geometry.clockwise(box.astype(float)))
            cv2.fillConvexPoly(image, geometry.fixed_point(box), (255, 0, 0), shift=4)
    card = FinderCard(input_size=448, outputs=list(maps.CHANNELS), trained_on=[])
    found = Finder(perfect_network, card)(image)
    matching = scores.match_overlaps(found, np.array(quads), 0.8)
    assert sorted(matching.partners) == list(range(len(quads)))
    assert not found.doubtful.any()
    assert (found.occupied > 0.9).all()


def test_more_frames_add_spaces_seen_only_when_full_and_drop_passing_cars_and_marks_on_trees():
    painted, unpainted, lane, tree = row(50), row(250, 3), row(450, 12), row(450, 1, left=800)
    frames = [
        Proposals.joined(
            [
                seen(painted),
                seen(unpainted[: 3 * (number < 4)], occupied=1),
                seen(lane[number : number + 1], occupied=1),
                seen(tree[: number < 3]),
            ]
        )
        for number in range(12)
    ]
    assert len(fusing.settled(frames[:1], SIZE)) == 15
    assert distance(fusing.settled(frames, SIZE), np.vstack([painted, unpainted])) < 1


def test_two_frames_keep_the_spaces_that_each_shows():
    frames = [seen(row(50)), Proposals.joined([seen(row(50)), seen(row(250), occupied=1)])]
    assert len(fusing.settled(frames, SIZE)) == 20


def test_a_faint_space_counts_within_a_row_and_not_alone():
    faint = np.where(np.arange(10) == 4, 0.26, 0.9)
    frame = Proposals.joined([seen(row(50), faint), seen(row(400, 1), 0.26)])
    spaces = fusing.settled([frame], SIZE)
    assert distance(spaces, row(50)) < 1
    assert np.flatnonzero(spaces.doubtful).tolist() == [4]


def test_tiny_spaces_are_kept_far_behind_parked_cars_and_not_in_front_of_them():
    cars, far, in_front = row(300), row(50, width=10), row(420, width=10)
    spaces = fusing.settled([seen(np.vstack([cars, far, in_front]), occupied=1)], SIZE)
    assert distance(spaces, np.vstack([far, cars])) < 1


def test_only_doubtful_spaces_are_no_car_park():
    assert not len(fusing.settled([seen(row(50, 2), 0.42)], SIZE))
    assert not len(fusing.settled([Proposals.joined([])] * 2, SIZE))


def test_a_row_in_perspective_is_evened_out():
    truth = divide_row(np.array([[50.0, 500], [900, 200], [940, 260], [130, 640]]), 16, level=False)
    jittered = truth + np.random.default_rng(0).normal(0, 3, truth.shape)
    spaces = fusing.settled([seen(geometry.clockwise(jittered))], SIZE)
    error = np.abs(geometry.clockwise(spaces.quads) - geometry.clockwise(truth)).mean()
    assert error < 0.75 * np.abs(jittered - truth).mean()


@pytest.mark.parametrize("steep", [False, True])
def test_spaces_come_row_by_row_even_back_to_back_and_across_a_gap(steep):
    quads = np.vstack([row(50), row(130, 4), row(132, 3, left=330), row(400)])
    quads = geometry.clockwise(quads[..., ::-1]) if steep else quads
    shuffled = np.random.default_rng(0).permutation(len(quads))
    assert shuffled[rows.reading_order(seen(quads[shuffled]))].tolist() == list(range(len(quads)))


def test_nudging_follows_the_neighbours_and_leaves_what_it_cannot_see():
    truth, hidden = np.vstack([row(50), row(250)]), row(600, 1, left=900)
    found = np.delete(truth, 3, axis=0)
    found[10] += 12  # parked askew
    moves = nudges(np.vstack([truth, hidden]) + np.array([13, -20]), seen(found))
    assert np.abs(moves[:-1] - (-13, 20)).max() < 0.5
    assert not moves[-1].any()
    assert not nudges(truth, Proposals.joined([])).any()


def test_a_true_space_is_matched_once_and_far_proposals_are_not_counted():
    truth = row(50, 4)
    found = seen(np.vstack([truth[:3], truth[:1] + 5, row(400, 2)]), np.linspace(0.9, 0.5, 6))
    matching = scores.match_centres(found, truth)
    assert matching.partners.tolist() == [0, 1, 2, scores.FALSE, *[scores.NOT_COUNTED] * 2]
    assert scores.summary([matching]) == dict.fromkeys(
        ("precision", "recall", "f1", "average_precision"), 0.75
    )


def test_crops_keep_their_targets_and_never_teach_unlabelled_rows_as_ground():
    image, labelled = np.zeros((500, 500, 3), np.uint8), row(200)
    image[200:280, 50:450] = 255
    image[300:380, 50:450] = (255, 0, 0)
    view = LabelledView(image, labelled, np.ones(10, int), Labelling.SOME)
    sampler = CropSampler([(1, [view])], 224, 12, seed=0)
    pictures, wanted = sampler(0)
    assert (pictures == sampler(0)[0]).all()
    red, green, _ = np.moveaxis(pictures[:, 4::8, 4::8].astype(int), -1, 0)
    unlabelled = red > 2 * green + 60
    assert unlabelled.sum() > 100
    assert not wanted[unlabelled][:, [targets.KNOWN, targets.DOUBTED]].any()
    assert green[wanted[..., maps.SPACE] > 0.5].mean() > 150
