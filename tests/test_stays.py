"""Stays and limits in a running site, whatever its outputs."""

import numpy as np
import pytest
from histories import Script, at, lot_of

from parksight.demo.datasets import CAMERAS
from parksight.demo.scenery import CarPark
from parksight.live.frames import Frame
from parksight.live.readings import Reading
from parksight.live.watching import Camera, Update, Watcher
from parksight.site.settings import check_settings
from parksight.site.stays import Pace
from parksight_core.images import decode_image
from parksight_core.lots import Lot, Space

LIVE = "rtsp://camera.invalid/stream"  # never connected to
SECOND = 1 / 60


def script_of(*spaces, **settings):
    """Never opened, so nothing is written."""
    return Script("unused.sqlite", {"north": lot_of(*spaces)}, **settings)


def since(script):
    place = script.ledger.state.places["north/1"]
    return (place.since - at(0)).total_seconds() / 60, place.uncertain


@pytest.mark.parametrize(
    ("frames", "step", "expected"),
    [
        ("AAA", 5, (0, True)),
        (".AA", 5, (5, False)),
        (".A!?A", 5, (5, False)),
        (".A!?B", 5, (20, True)),
        (".!A", 5, (10, True)),
        (".!A", 0.25, (0.5, False)),
        (".A!!!!A", 60, (360, True)),
    ],
)
def test_since_when(frames, step, expected):
    script = script_of("1")
    script.play(frames, step=step)
    assert since(script) == expected


@pytest.mark.parametrize(("source", "expected"), [(LIVE, (30, True)), ("frames", (SECOND, True))])
def test_another_look_after_a_gap_is_uncertain(source, expected):
    script = script_of("1", source=source)
    script.play(".AA", step=SECOND)
    script.play("B", first=30)
    assert since(script) == expected


@pytest.mark.parametrize("cover", [np.s_[:], np.s_[200:, 300:660]])
def test_a_stay_survives_a_covered_lens_in_video_only_with_the_same_car(cover):
    park, pose, rng = CarPark.random(0), CAMERAS["SYNTHETIC-A"], np.random.default_rng(0)
    outlines = park.outlines_from(pose).tolist()
    spaces = tuple(Space.from_json({"id": n, "polygon": outlines[n]}) for n in (24, 25, 0, 9))
    lot, vehicles = Lot(pose.image_size, spaces), np.zeros(len(park.stalls), int)
    vehicles[24:26] = 3, 4
    before = park.from_camera(pose, vehicles > 0, rng, vehicles=vehicles)
    vehicles[25] = 11
    after, covered = park.from_camera(pose, vehicles > 0, rng, vehicles=vehicles), before.copy()
    covered[cover] = 0
    script, watcher = (
        Script("unused.sqlite", {"north": lot}, LIVE),
        Watcher(Camera("clip.mp4", lot)),
    )
    for second, picture in enumerate([before] * 2 + [covered] * 4 + [after] * 2):
        update = watcher(Frame("frame", picture, second, time=at(second * SECOND)))
        script.ledger.report("north", "live", None, lot, update)
    same, other = list(script.ledger.state.places.values())[:2]
    assert (same.state, same.since) == ("occupied", at(0))
    assert (other.state, other.since) == ("occupied", at(6 * SECOND))


@pytest.mark.parametrize(
    ("steps", "gaps"),
    [
        ([300, 300, 600, 300, 1500, 300], [4]),
        ([2, 2, 10, 45, 2, 90, -1, -3600], [5, 7]),
        ([3600, 3600, 7200], [2]),
    ],
)
def test_a_gap_is_measured_by_the_cameras_own_pace(steps, gaps):
    pace = Pace()
    assert [index for index, step in enumerate(steps) if pace.is_gap(step)] == gaps


def events(script):
    return [(e.event, e.place.id[-1], (e.time - at(0)).seconds // 60) for e in script.events]


def test_the_strictest_limit_that_names_a_place_counts():
    spaces = [{"kind": "van"}, {"kind": "van", "zone": "gate"}, {"zone": "gate"}, {}]
    limits = [
        {"kind": "van", "minutes": 10},
        {"zone": "gate", "minutes": 15},
        {"kind": "van", "zone": "gate", "minutes": 0},
    ]
    script = script_of(*({"id": n} | each for n, each in enumerate(spaces, 1)), limit=limits)
    script.play(*[".AAAAAA."] * 4)
    assert events(script) == [
        ("overstay", "2", 5),
        ("overstay", "1", 20),
        ("overstay", "3", 25),
        *[("overstay_ended", space, 35) for space in "123"],
    ]


def test_no_overstay_is_made_up_for_another_vehicle_or_unseen_time():
    script = script_of({"id": 1, "zone": "gate"}, limit=[{"zone": "gate", "minutes": 12}])
    script.play(".A????BB.CCCC?DD")
    assert events(script) == [("overstay", "1", 60), ("overstay_ended", "1", 70)]


def test_an_overstay_ends_when_its_limit_is_taken_away():
    script = script_of({"id": 1, "zone": "gate"}, limit=[{"zone": "gate", "minutes": 0}])
    script.play(".A")
    camera = {"name": "north", "lot": "north.json", "source": "frames"}
    script.ledger.configure(check_settings({"camera": [camera]}))
    assert events(script) == [("overstay", "1", 5), ("overstay_ended", "1", 5)]
    assert not script.ledger.state.overstays


@pytest.mark.parametrize("picture", [False, True])
def test_an_event_carries_the_spaces_picture_only_if_asked(picture):
    limit = {"zone": "gate", "minutes": 0, "picture": picture}
    script = script_of({"id": 1, "zone": "gate"}, *"23456", limit=[limit])
    lot, image = script.lots["north"], np.zeros((30, 120, 3), np.uint8)
    image[:, :30] = 200
    reading = Reading("frame", lot.ids, np.ones(6, int), np.ones(6), lot.outlines)
    script.ledger.report("north", "recorded", None, lot, Update("north", at(0), reading, [], image))
    (event,) = script.events
    if picture:
        assert decode_image(event.picture, "the event").min() > 190
    else:
        assert event.picture is None
