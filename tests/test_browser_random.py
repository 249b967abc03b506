"""Two tabs edit, undo and upload at random, over a network that drops requests and answers."""

import os
import random
from collections import Counter

import numpy as np
import pytest
from browsing import one_browser, second_tab, setting_up, workspace_of  # noqa: F401
from helpers import A

from parksight.demo.datasets import CAMERAS
from parksight_core import geometry
from parksight_core.images import encode_image, resize
from parksight_core.lots import Lot, Space

SIZE = CAMERAS[A].image_size
STEPS = 150
# Retry at once, and look for other tabs' work only when told to, so that the seed decides all.
PREPARE = """async () => {
  window.lot = (await import("./lot.js")).lot;
  [window.catchUp, lot.catchUp] = [lot.catchUp.bind(lot), async () => {}];
  const later = setTimeout;
  window.setTimeout = (work) => later(work);
}"""
ACT = """async ([action, chance, x, y]) => {
  const space = lot.spaces[Math.floor(chance * lot.spaces.length)];
  const [width, height] = lot.about.image_size;
  const point = [Math.round(x * width), Math.round(y * height)];
  const change = (more) => space && lot.update([space], () => more && { ...space, ...more });
  await {
    add: () => lot.add([{ point }]),
    flat: () => lot.add([{ box: [...point, point[0] + 30, point[1]] }]),
    move: () => space?.point && change({ point }),
    rename: () => change({ id: String(Math.ceil(x * 12)) }),
    zone: () => lot.update(lot.spaces.slice(0, 3), (s) => ({ ...s, zone: `${chance}` })),
    remove: () => change(null),
    undo: () => lot.undo(),
    redo: () => lot.redo(),
    look: catchUp,
  }[action]();
  return lot.isSaved;
}"""
ACTIONS = {
    "add": 3,
    "flat": 1,
    "move": 3,
    "rename": 3,
    "zone": 2,
    "remove": 2,
    "undo": 6,
    "redo": 2,
    "look": 1,
}


class Tab:
    """Holds back each request that saves, until the test decides its fate."""

    def __init__(self, page):
        self.page, self.held, self.is_saved = page, [], True
        page.evaluate(PREPARE)
        page.route("**/api/edits", lambda route: self.held.append(route))

    def next_request(self):
        while not self.held and not self.is_saved:
            self.is_saved = self.page.evaluate("lot.isSaved && lot.load().then(() => true)")
        return self.held.pop() if self.held else None


class Ledger:
    """After each request, the files may differ only as asked, by a tab that had seen them."""

    def __init__(self, site, token):
        self.site, self.to_ground, self.answered = site, {token: np.eye(3)}, set()
        self.spaces, self.counts = self.read(token), Counter()
        self.labelled = set(self.spaces)

    def fields(self, space, token):
        place = geometry.transform(self.to_ground[token], space.points).mean(axis=0)
        return {"id": space.id, "zone": space.zone, "place": place}

    def read(self, token):
        return {s.identity: self.fields(s, token) for s in Lot.load(self.site / "lot.json").spaces}

    def sides(self, edit):
        entries = edit["before"], edit["after"]
        return [entry and self.fields(Space.from_json(entry), edit["picture"]) for entry in entries]

    def check(self, change, answer):
        expected = {identity: dict(fields) for identity, fields in self.spaces.items()}
        is_repeat = change["id"] in self.answered
        self.answered.add(change["id"])
        for edit, made in [] if is_repeat else zip(change["edits"], answer["made"], strict=True):
            self.counts[edit["what"] if made else "refused"] += 1
            if made and edit["what"] == "space":
                self.expect(expected, edit["identity"], *self.sides(edit), made)
        self.spaces = self.read(answer["now"]["picture"])
        assert self.spaces.keys() == expected.keys()
        assert all(same(self.spaces[identity], expected[identity]) for identity in expected)
        rows = [row.split(",") for row in (self.site / "labels.csv").read_text().split()[1:]]
        present = self.labelled & expected.keys()
        assert {row[3]: row[1] for row in rows} == {key: expected[key]["id"] for key in present}

    @staticmethod
    def expect(spaces, identity, before, after, made):
        found = spaces.get(identity)
        if before is None:
            spaces.setdefault(identity, after | {"id": made["after"]["id"]})
        elif after is None:
            assert found is None or same(spaces.pop(identity), before)
        else:
            for key in (key for key in after if not same(before, after, [key])):
                assert same(found, before, [key]) or same(found, after, [key])
                found[key] = after[key]


def same(a, b, keys=("id", "zone", "place")):
    return all(np.allclose(a[k], b[k], atol=3) if k == "place" else a[k] == b[k] for k in keys)


def cuts_of(image):
    """Pictures of the same view, each with the matrix that takes it back to the first."""
    for margin, scale in ((32, 0.75), (16, 0.5), (0, 0.6)):
        cut = image[margin * 9 // 16 : SIZE[1] - margin * 9 // 16, margin : SIZE[0] - margin]
        size = round(SIZE[0] * scale), round(SIZE[1] * scale)
        to_ground = geometry.scaling(size, cut.shape[1::-1])
        to_ground[:2, 2] = margin, margin * 9 // 16
        yield encode_image(resize(cut, size), ".jpg"), to_ground


@pytest.mark.parametrize("seed", range(int(os.environ.get("PARKSIGHT_SEEDS", 1))))
def test_no_acknowledged_edit_is_lost(scene, tmp_path, seed):
    site, rng = workspace_of(scene, tmp_path / "site", slice(12, 18)), random.Random(seed)
    rows = (f"north.jpg,{number},empty,{number}\n" for number in range(13, 19))
    (site / "labels.csv").write_text("frame,space,state,note\n" + "".join(rows))
    pictures = list(cuts_of(scene.frame()))

    with setting_up(site, device={"viewport": {"width": 320, "height": 200}}) as page:
        tabs, api = [Tab(page), Tab(second_tab(page))], page.url.split("#")[0] + "api"
        ledger = Ledger(site, page.evaluate("lot.about.picture"))

        def carry(tab, fate):
            if route := tab.next_request():
                ledger.counts[fate] += 1
                if fate != "request dropped":
                    response = route.fetch()
                    ledger.check(route.request.post_data_json, response.json())
                route.fulfill(response=response) if fate == "answered" else route.abort()
            return route

        for step in range(STEPS):
            tab = rng.choice(tabs)
            if step % (STEPS // 3) == STEPS // 6:
                content, to_ground = pictures.pop()
                page.request.put(f"{api}/pictures/frame?name={step}.jpg", data=content)
                offer = page.request.put(f"{api}/pictures/offers/camera?name=a.jpg", data=content)
                ledger.to_ground[offer.json()["token"]] = to_ground
                tab.page.evaluate("edits => lot.edit(edits)", offer.json()["keep"])
                tab.is_saved = False
            elif rng.random() < 0.42:
                (action,) = rng.choices(list(ACTIONS), ACTIONS.values())
                chances = [rng.random(), rng.uniform(0.1, 0.9), rng.uniform(0.1, 0.9)]
                tab.is_saved = tab.page.evaluate(ACT, [action, *chances])
            else:
                carry(tab, rng.choice(["request dropped", "answer dropped", *["answered"] * 4]))
        for tab in tabs:
            while carry(tab, "answered"):
                pass

        lot = Lot.load(site / "lot.json")
        for tab in tabs:
            shown = tab.page.evaluate("catchUp().then(() => lot.spaces)")
            assert shown == [s.to_json() | {"identity": s.identity} for s in lot.spaces]
    happened = "space", "camera", "refused", "request dropped", "answer dropped"
    assert all(ledger.counts[event] for event in happened), ledger.counts
