import numpy as np
import pytest

from parksight import Monitor
from parksight.live.appearance import CELLS, has_changed, looks_the_same
from parksight.live.readings import UNKNOWN, Reading
from parksight.live.steady import Steady


def painted(colour):
    cells = np.full((CELLS, CELLS, 3), 110, np.uint8)
    cells[1:-1, 2:-2] = colour
    return cells.reshape(1, -1)


GROUND, CAR, OTHER_CAR = map(painted, [110, (200, 30, 30), 20])


def seen(probability, appearance, revision=0):
    chances = np.array([probability])
    extra = {"appearances": appearance, "revisions": np.array([revision])}
    return Reading("", ["1"], (chances >= 0.5).astype(int), chances, np.zeros((1, 4, 2)), **extra)


def unseen(is_lost=False):
    nothing = np.array([UNKNOWN]), np.array([0.5]), np.zeros((1, 4, 2))
    return Reading("", ["1"], *nothing, problem="black", is_lost=is_lost)


EMPTY, TAKEN = seen(0.02, GROUND), seen(0.98, CAR)


def changes(readings, step=1.0, hold=3):
    """Each change as the number of its frame, its state, and the frame that it dates from."""
    steady, found = Steady(1, hold), []
    for number, reading in enumerate(readings):
        result = steady(reading, 1000 + number * step)
        assert bool(result.reading.problem) == (
            result.reading.states == ["unknown"] and bool(reading.problem)
        )
        if result.changed[0]:
            found.append((number, result.reading.states[0], round((result.since[0] - 1000) / step)))
    return found[1:]


def test_a_change_waits_for_hold_and_dates_from_its_first_frame():
    assert changes([EMPTY, TAKEN, TAKEN, EMPTY, *[TAKEN] * 5]) == [(7, "occupied", 4)]


@pytest.mark.parametrize("wobble", [0.45, 0.1])
def test_a_space_that_looks_the_same_keeps_its_state(wobble):
    assert changes([TAKEN, *[seen(wobble, CAR)] * 30, TAKEN]) == []


def test_a_look_that_drifts_slowly_has_not_changed():
    creeping_shade = [seen(0.1, painted((200 - 3 * step, 30, 30))) for step in range(50)]
    assert changes([TAKEN, *creeping_shade]) == []
    assert changes([TAKEN, *[creeping_shade[-1]] * 4]) == [(4, "empty", 1)]


def test_an_unsure_answer_does_not_change_a_state():
    assert changes([TAKEN, *[seen(0.4, OTHER_CAR)] * 30, TAKEN]) == []


@pytest.mark.parametrize("later", [seen(0.55, CAR), seen(0.95, GROUND)])
def test_no_state_outlasts_a_minute_of_evidence_against_it(later):
    assert changes([EMPTY, *[later] * 70]) == [(61, "occupied", 1)]


def test_one_unknown_frame_neither_shows_nor_bypasses_hold():
    assert changes([EMPTY, unseen(), TAKEN, EMPTY, EMPTY]) == []
    assert changes([EMPTY, unseen(), *[TAKEN] * 4]) == [(5, "occupied", 2)]


def test_after_an_unknown_spell_only_the_old_state_returns_at_once():
    spell = [EMPTY, unseen(), unseen(), unseen()]
    assert changes([*spell, EMPTY]) == [(2, "unknown", 1), (4, "empty", 4)]
    assert changes([*spell, TAKEN, EMPTY]) == [(2, "unknown", 1), (5, "empty", 5)]
    assert changes([*spell, *[TAKEN] * 4]) == [(2, "unknown", 1), (7, "occupied", 4)]


def test_a_flickering_view_cannot_hide_an_arrival():
    assert changes([EMPTY, *[TAKEN, unseen()] * 3]) == [(5, "occupied", 1)]


def test_a_lost_camera_is_unknown_at_once_whatever_the_hold():
    assert changes([EMPTY, unseen(is_lost=True)], hold=600) == [(1, "unknown", 1)]


def test_pictures_minutes_apart_each_count_but_a_wobble_does_not():
    day = [TAKEN, seen(0.3, CAR), TAKEN, EMPTY, seen(0.9, OTHER_CAR), EMPTY]
    assert changes(day, step=300) == [(3, "empty", 3), (4, "occupied", 4), (5, "empty", 5)]
    assert changes(day, step=300, hold=400) == []


def test_a_correction_and_its_undoing_count_at_once():
    lorry = [seen(0.1, CAR), seen(0.99, CAR, revision=1), seen(0.1, CAR, revision=2)]
    assert changes(lorry) == [(1, "occupied", 1), (2, "empty", 2)]


def test_a_frame_given_again_is_no_further_evidence():
    steady = Steady(1, 3)
    steady(TAKEN, 0)
    doubts = [steady(seen(0.4, OTHER_CAR), seconds) for seconds in (300, 600, 600, 600)]
    assert not any(result.changed[0] for result in doubts)


def test_an_appearance_outlasts_the_light_but_not_the_car(scene):
    monitor, frame = Monitor(scene.lot), scene.frame()
    dusk, swapped = (frame * 0.5).astype(np.uint8), scene.frame(~scene.occupied, seed=1)
    day, dusk, swapped = (monitor.read(picture).appearances for picture in (frame, dusk, swapped))
    assert looks_the_same(day, dusk).all() and not looks_the_same(day, swapped).any()


def test_a_swaying_camera_changes_no_look_but_every_car_does(scene):
    monitor, frame = Monitor(scene.lot, follow=False), scene.frame()
    pictures = frame, np.roll(frame, (2, 4), (0, 1)), scene.frame(~scene.occupied, seed=1)
    still, swayed, swapped = (monitor.read(picture).appearances for picture in pictures)
    assert not has_changed(still, swayed).any() and has_changed(still, swapped).all()
