from dataclasses import replace

import pytest
from sites import copy_lot, counts, edit_lot, opposite_lot, served, site_when, statuses, write_site

from parksight.site.bays import bays_after_linking
from parksight.site.merging import merged_state
from parksight.site.overlaps import likely_links
from parksight_core.errors import ParksightError
from parksight_core.lots import Lot


@pytest.mark.parametrize(
    ("seen", "state"),
    [
        ("empty unknown", "empty"),
        ("unknown occupied unknown", "occupied"),
        ("empty occupied", "occupied"),
        ("empty occupied empty", "empty"),
        ("unknown unknown", "unknown"),
    ],
)
def test_a_bay_is_judged_by_the_cameras_that_see_it(seen, state):
    assert merged_state(seen.split()) == state


@pytest.fixture
def folder(scene, tmp_path):
    copy_lot(scene, tmp_path / "north")
    opposite_lot(scene, tmp_path / "south")
    cameras = ({"name": name, "source": f"{name}/{name}.jpg"} for name in ("north", "south"))
    return write_site(tmp_path, *cameras, history=False).parent


def pairs(*numbers):
    return [[str(number), str(31 - number)] for number in numbers]


def with_bays(lot, bays):
    return replace(lot, spaces=tuple(replace(s, bay=bays.get(s.id)) for s in lot.spaces))


def test_linked_spaces_are_counted_once(folder):
    def link(method, chosen):
        body = {"first": "north", "second": "south", "pairs": chosen}
        return client.request(method, "/api/links", json=body).json()

    edit_lot(folder / "north/lot.json", lambda spaces: spaces[0].update(zone="A", kind="bus"))
    with served(folder) as client:
        site = site_when(client, lambda site: statuses(site) == ["recorded"] * 2)
        assert counts(site) == (20, 40, 0) and site["spaces"][0]["id"] == "north/1"

        likely = link("POST", pairs(1, 10, 21, 30))["likely"]
        assert likely == pairs(*(n for n in range(1, 31) if n not in (1, 10, 21, 30)))
        assert link("POST", likely)["places"] == 30
        site = client.get("/api/site").json()
        assert counts(site) == (10, 20, 0) and site["spaces"][0]["cameras"] == ["north", "south"]
        assert counts(site["zones"]["A"]) == counts(site["kinds"]["bus"]) == (1, 0, 0)

        assert "unlink one" in link("POST", [["1", "2"]])["detail"]
        assert link("DELETE", pairs(1))["places"] == 31
        (folder / "south/lot.json").write_text("{")
        site = site_when(client, lambda site: statuses(site)[1] == "failed")
        assert counts(site) == (10, 20, 1)


def test_a_bay_that_one_lot_repeats_merges_nothing(folder):
    for name in ("north", "south"):
        edit_lot(folder / name / "lot.json", lambda spaces: [s.update(bay="A") for s in spaces])
    with served(folder) as client:
        assert len(client.get("/api/site").json()["spaces"]) == 60
        body = {"first": "north", "second": "south", "pairs": pairs(1)}
        assert "something else" in client.post("/api/links", json=body).json()["detail"]


def test_a_third_camera_joins_a_bay(scene):
    lot = Lot.load(scene.lot)
    lots = {"a": with_bays(lot, {"1": "x"}), "b": with_bays(lot, {"2": "x"}), "c": lot}
    assert bays_after_linking(lots, [(("c", "5"), ("b", "2"))]) == {("c", "5"): "x"}
    with pytest.raises(ParksightError, match="a's spaces 1 and 3"):
        bays_after_linking(lots, [(("a", "3"), ("b", "2"))])


def test_links_along_one_row_propose_its_rest_and_a_wrong_link_nothing(folder):
    north, south = (Lot.load(folder / name / "lot.json") for name in ("north", "south"))

    def proposed(chosen):
        first = with_bays(north, {ours: ours for ours, _ in chosen})
        second = with_bays(south, {theirs: ours for ours, theirs in chosen})
        return [list(pair) for pair in likely_links(first, second)]

    along = proposed(pairs(1, 4, 7, 10))
    assert along[:6] == pairs(2, 3, 5, 6, 8, 9)
    assert all(int(ours) + int(theirs) == 31 for ours, theirs in along)
    assert proposed([*pairs(1, 10, 21), ["30", "2"]]) == []
