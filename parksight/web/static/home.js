// The home screen: the site's counts, its zones and kinds, and every camera.

import { CameraCard } from "./camera_card.js";
import { editCamera } from "./camera_form.js";
import { byId, element, sentence, tableRow } from "./page.js";
import { poll } from "./polling.js";
import { STATES, clock, duration, freeCount, meter, total } from "./site.js";

const MOST_ROWS = 200;
const MOST_OVERSTAYS = 6;
const cards = new Map();
let shown = null;

const historyLink = (id) => element("a", { href: `/history.html?space=${encodeURIComponent(id)}` }, id);

/** Replaces a list only when it has changed, so that a link keeps its focus and a tap lands. */
function fill(container, children) {
  const isSame = container.children.length === children.length && children.every((child, index) => child.isEqualNode(container.children[index]));
  if (!isSame) container.replaceChildren(...children);
}

function showGroups(section, groups) {
  const rows = Object.entries(groups).map(([name, counts]) =>
    element("div", { className: "group-row" },
      element("span", { title: name }, name),
      meter(counts),
      element("span", {}, element("b", {}, freeCount(counts)), ` / ${total(counts)}`)));
  section.hidden = !rows.length;
  fill(section.lastElementChild, rows);
}

function showOverview(site) {
  byId("overview").hidden = !total(site);
  byId("free").textContent = freeCount(site);
  byId("free-of").textContent = `free of ${total(site).toLocaleString()}`;
  fill(byId("site-meter"), [meter(site)]);
  fill(byId("site-legend"), STATES.map((state) =>
    element("span", { className: state }, element("b", {}, site[state].toLocaleString()), ` ${state}`)));
  showGroups(byId("zones"), site.zones);
  showGroups(byId("kinds"), site.kinds);
}

function showOverstays({ overstays, time }) {
  byId("overstays").hidden = !overstays.length;
  const longest = overstays.toSorted((a, b) => new Date(a.since) - new Date(b.since)).slice(0, MOST_OVERSTAYS);
  const items = longest.map(({ id, since, uncertain, limit_minutes: limit }) =>
    element("li", {}, historyLink(id), ` ${limit ? `${uncertain ? "at least " : ""}${duration(since, time)}, limit ${limit} min` : `no parking, since ${clock(since, time)}`}`));
  const more = overstays.length - longest.length;
  if (more) items.push(element("li", {}, element("a", { href: "/history.html" }, `and ${more} more`)));
  fill(byId("overstays").lastElementChild, items);
}

function showCameras(site) {
  const names = site.cameras.map((camera) => camera.name);
  for (const name of cards.keys()) if (!names.includes(name)) cards.delete(name);
  for (const camera of site.cameras) {
    if (!cards.has(camera.name)) cards.set(camera.name, new CameraCard(camera.name));
    cards.get(camera.name).show(camera, site);
  }
  fill(byId("cameras"), names.map((name) => cards.get(name).node));
  byId("no-cameras").hidden = names.length > 0;
}

function showPlaces() {
  byId("places").hidden = !shown || !total(shown);
  const words = byId("place-search").value.toLowerCase().split(/\s+/);
  const found = (shown?.spaces ?? []).filter(({ id, state, zone, kind }) =>
    words.every((word) => [id, state, zone, kind].join(" ").toLowerCase().includes(word)));
  fill(byId("place-rows"), found.slice(0, MOST_ROWS).map(({ id, state, since, uncertain, zone, kind }) =>
    tableRow(historyLink(id), element("span", { className: `dot ${state}` }, state), clock(since, shown.time) + (uncertain && state !== "unknown" ? " or earlier" : ""), zone ?? "", kind ?? "")));
  byId("place-note").textContent = found.length > MOST_ROWS ? `And ${found.length - MOST_ROWS} more. Search to find them.` : "";
}

function showFreshness(text, isLive) {
  byId("freshness").textContent = text;
  byId("freshness").classList.toggle("live", isLive);
}

function showFaults(texts) {
  fill(byId("faults"), texts.map((text) => element("p", { className: "panel trouble" }, text)));
}

function show(site) {
  shown = site;
  document.title = `${site.name} · Parksight`;
  byId("name").textContent = site.name;
  const live = site.cameras.filter((camera) => camera.status === "live").length;
  const share = live < site.cameras.length ? `${live} of ${site.cameras.length} live` : "Live";
  showFreshness(live ? `${share} · ${site.time.slice(11, 19)}` : "No live camera", live > 0 && live === site.cameras.length);
  showFaults(Object.entries(site.faults).map(([name, fault]) => (fault.startsWith(name) ? fault : `${name}: ${fault}`)));
  showOverview(site);
  showOverstays(site);
  showCameras(site);
  showPlaces();
}

/** Old counts must not pass for present ones: everything becomes unknown. */
function fail(error) {
  showFreshness("Offline", false);
  showFaults([`${sentence(error.message)} Nothing here is live.`]);
  if (!shown) return;
  const unknown = (counts) => ({ empty: 0, occupied: 0, unknown: total(counts) });
  const each = (groups) => Object.fromEntries(Object.entries(groups).map(([name, counts]) => [name, unknown(counts)]));
  shown = {
    ...shown, ...unknown(shown), zones: each(shown.zones), kinds: each(shown.kinds), spaces: [], overstays: [],
    cameras: shown.cameras.map((camera) => ({ ...camera, ...unknown(camera), status: "offline", problem: null })),
  };
  for (const part of [showOverview, showOverstays, showCameras, showPlaces]) part(shown);
}

byId("add-camera").onclick = () => editCamera(null);
byId("place-search").oninput = showPlaces;
poll({ path: () => `site?spaces=${byId("places").open}`, show, fail });
