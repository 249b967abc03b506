// Step 1: mark the spaces on the camera's picture.

import "./camera_picture.js";
import "./importing.js";
import { corners, lot } from "./lot.js";
import { byId, sentence, showCounts } from "./page.js";
import { RowForm } from "./row.js";
import { deleteSelected, select, selected, selectionEvents, toggle } from "./selection.js";
import { centre, contains, drawHandle, drawOutlines, drawSpaces, uncrossed } from "./shapes.js";
import { recordTime, restartClock, tick } from "./timings.js";
import { Toolbar } from "./toolbar.js";
import { Viewport } from "./viewport.js";

const TOOLS = {
  select: { key: "v", hint: "Click a space to select it; drag it, or one of its corners, to move it." },
  many: { key: "m", hint: "Drag a rectangle round spaces, or click them one by one. Then give them a zone or a kind, or delete them." },
  row: { key: "r", clicks: 4, hint: "Click a whole row's four corners, starting with the two ends of one long side. Then type its number of spaces, and drag a corner if the lines miss the paint." },
  polygon: { key: "p", clicks: 4, hint: "Click a space's four corners." },
  box: { key: "b", clicks: 2, hint: "Click two opposite corners of a space." },
  point: { key: "c", clicks: 1, hint: "Click the middle of each space." },
};
const NUDGES = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };

const layers = [];
let clicks = [];
let cursor = null;
let dragged = new Map(); // by identity, while the button is down
let rectangle = null;
let shownPicture = null;

const view = new Viewport(byId("mark-canvas"), { paint, click, grab, hover });
const toolbar = new Toolbar(byId("tools"), { tools: TOOLS, views: [view], choose, cancel: cancelDraft });
const row = new RowForm({ view, onCancel: cancelDraft, onAdd: addRow });

const isSelecting = () => !TOOLS[toolbar.tool].clicks;
const outlineOf = (space) => uncrossed(corners(dragged.get(space.identity) ?? space));
const stateOf = (space) => lot.states.get(space.identity) ?? "unknown";
const spaceAt = (point) =>
  lot.spaces.findLast((space) => (space.point ? view.isNear(space.point, point, 12) : contains(corners(space), point)));

/** A layer draws with `paint(context, view)`. Its `click` and `grab` are asked before the tools'. */
export const addLayer = (layer) => layers.push(layer);

export const redraw = () => view.redraw();

/** Select spaces that have just been added, ready to be given a zone or deleted. */
export function showAdded(identities) {
  const added = new Set(identities);
  toolbar.choose("select");
  select(lot.spaces.filter((space) => added.has(space.identity)));
}

function paint(context) {
  drawSpaces(context, view, lot.spaces.map((space) => ({ id: space.id, outline: outlineOf(space), state: stateOf(space) })));
  layers.forEach((layer) => layer.paint(context, view));
  const chosen = selected().map(outlineOf);
  drawOutlines(context, view, chosen, "selected");
  drawOutlines(context, view, draftOutlines(), "draft");
  [...clicks, ...(chosen.length === 1 ? chosen[0] : [])].forEach((point) => drawHandle(context, view, point));
}

function draftOutlines() {
  if (row.corners) return row.preview;
  if (rectangle) return [rectangle];
  if (!clicks.length) return [];
  return [toolbar.tool === "box" ? corners({ box: [...clicks[0], ...cursor] }) : uncrossed([...clicks, cursor])];
}

function hover(point) {
  cursor = point;
  if (clicks.length) view.redraw();
}

function click(point, event) {
  const { tool } = toolbar;
  if (!clicks.length && layers.some((layer) => layer.click?.(point))) return;
  if (isSelecting()) return pick(spaceAt(point), tool === "many" || event.shiftKey || event.ctrlKey || event.metaKey);
  if (row.corners || (tool === "point" && !view.isOnPicture(point))) return;
  if (clicks.some((earlier) => view.isNear(earlier, point, 2))) return;
  tick();
  clicks.push((cursor = point));
  refresh();
  if (clicks.length < TOOLS[tool].clicks) return;
  if (tool === "row") row.open(clicks);
  else finish([{ [tool]: tool === "polygon" ? uncrossed(clicks) : clicks.flat() }]);
}

function pick(space, keepOthers) {
  if (!keepOthers) select(space ? [space] : []);
  else if (space) toggle(space);
}

function addRow(polygons) {
  tick();
  finish(polygons.map((polygon) => ({ polygon })));
}

function finish(shapes) {
  lot.add(shapes);
  recordTime(toolbar.tool, shapes.length);
  cancelDraft();
}

function cancelDraft() {
  const hadClicks = clicks.length > 0;
  clicks = [];
  restartClock();
  row.close();
  refresh();
  return hadClicks;
}

function withCorner(space, index, point) {
  if (space.polygon) return { ...space, polygon: uncrossed(space.polygon.with(index, point)) };
  return space.box ? { ...space, box: [...point, ...corners(space)[(index + 2) % 4]] } : { ...space, point };
}

function shifted(space, step) {
  const shift = (values) => values.map((value, index) => value + step[index % 2]);
  if (space.polygon) return { ...space, polygon: space.polygon.map(shift) };
  return space.box ? { ...space, box: shift(space.box) } : { ...space, point: shift(space.point) };
}

function grab(start, event) {
  if (row.corners) return grabRowCorner(start);
  const taken = layers.map((layer) => layer.grab?.(start)).find(Boolean);
  if (taken || !isSelecting()) return taken;
  if (toolbar.tool === "many" || event.shiftKey) return grabRectangle(start);
  const chosen = selected();
  const corner = chosen.length === 1 ? corners(chosen[0]).findIndex((point) => view.isNear(point, start)) : -1;
  if (corner >= 0) return grabSpaces(chosen, (space, point) => withCorner(space, corner, point));
  const under = spaceAt(start);
  const shift = (space, point) => shifted(space, [point[0] - start[0], point[1] - start[1]]);
  return under && grabSpaces(chosen.includes(under) ? chosen : [under], shift);
}

function grabRowCorner(start) {
  const index = clicks.findIndex((point) => view.isNear(point, start));
  return index < 0 ? null : { move: (point) => (clicks[index] = point), drop: () => row.update() };
}

function grabRectangle(start) {
  return {
    move: (point) => (rectangle = corners({ box: [...start, ...point] })),
    drop() {
      const within = rectangle ? lot.spaces.filter((space) => contains(rectangle, centre(corners(space)))) : [];
      rectangle = null;
      select([...selected(), ...within]);
    },
  };
}

function grabSpaces(spaces, change) {
  return {
    move: (point) => (dragged = new Map(spaces.map((space) => [space.identity, change(space, point)]))),
    drop() {
      if (dragged.size) lot.update(spaces, (space) => dragged.get(space.identity));
      dragged = new Map();
      select(spaces);
    },
  };
}

function choose(name) {
  cancelDraft();
  if (!isSelecting()) select([]);
  byId("mark-hint").textContent = TOOLS[name].hint;
  view.canvas.classList.toggle("selecting", name === "select");
}

function refresh() {
  if (lot.picture !== shownPicture) {
    shownPicture = lot.picture;
    return cancelDraft();
  }
  view.show(lot.picture, lot.about.image_size);
  showCounts(byId("mark-counts"), lot.spaces.map(stateOf));
  byId("states-problem").textContent = sentence(lot.about.states_problem ?? "");
  toolbar.refresh(clicks.length);
}

function selectNext() {
  const next = lot.spaces[(lot.spaces.indexOf(selected().at(-1)) + 1) % lot.spaces.length];
  if (next) select([next]);
}

export function onKey(event) {
  if (event.key === "Escape") {
    cancelDraft();
    return select([]);
  }
  const nudge = (step) => () => lot.update(selected(), (space) => shifted(space, step.map((px) => px * (event.shiftKey ? 10 : 1))));
  const nudges = selected().length ? Object.entries(NUDGES).map(([key, step]) => [key, nudge(step)]) : [];
  const keys = { ...Object.fromEntries(nudges), delete: deleteSelected, backspace: deleteSelected, n: selectNext, f2: () => byId("space-name").select() };
  toolbar.onKey(event, keys, { a: () => select(lot.spaces) });
}

lot.addEventListener("change", refresh);
selectionEvents.addEventListener("change", redraw);
toolbar.choose("row");
