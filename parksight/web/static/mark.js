// Step 1: mark the spaces on the camera's picture.

import { corners, lot } from "./lot.js";
import { action, byId, showCounts, showError, tableRow } from "./page.js";
import { call, upload } from "./server.js";
import { contains, drawHandle, drawOutlines, drawSpaces } from "./shapes.js";
import { Viewport } from "./viewport.js";

const TOOLS = {
  select: { key: "v", hint: "Click a space to select it; drag it, or one of its corners, to move it." },
  row: { key: "r", clicks: 4, title: "Row", hint: "Click a whole row's four corners, starting with the two ends of one long side. Then type its number of spaces, and drag a corner if the lines miss the paint." },
  polygon: { key: "p", clicks: 4, title: "Polygon", paper: "polygon", hint: "Click a space's four corners." },
  box: { key: "b", clicks: 2, title: "Box", paper: "box", hint: "Click two opposite corners of a space." },
  point: { key: "c", clicks: 1, title: "Click", paper: "square", hint: "Click the middle of each space." },
};
const NUDGES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const LONGEST_PAUSE_MS = 10000; // a longer wait is a break, not the time taken to aim

let tool = "row";
let clicks = [];
let cursor = null;
let selectedId = null;
let dragged = null;
let rowPreview = [];
let clock = { last: 0, spent: 0 };

const view = new Viewport(byId("mark-canvas"), { paint, click, grab, hover });
const selected = () => lot.spaces.find((space) => space.id === selectedId);
const isAskingForCount = () => !byId("row-form").hidden;

function paint(context) {
  const shown = lot.spaces.map((space) => (space.id === dragged?.id ? dragged : space));
  drawSpaces(context, view, shown.map((s) => ({ id: s.id, outline: corners(s), state: lot.states.get(s.id) ?? "unknown" })));
  const chosen = dragged ?? selected();
  if (chosen) drawOutlines(context, view, [corners(chosen)], "selected");
  if (isAskingForCount()) {
    drawOutlines(context, view, rowPreview, "draft");
  } else if (clicks.length && cursor) {
    const draft = tool === "box" ? corners({ box: [...clicks[0], ...cursor] }) : [...clicks, cursor];
    drawOutlines(context, view, [draft], "draft");
  }
  [...clicks, ...(chosen ? corners(chosen) : [])].forEach((point) => drawHandle(context, view, point));
}

function hover(point) {
  cursor = point;
  if (clicks.length) view.redraw();
}

const spaceAt = (point) =>
  lot.spaces.findLast((space) => (space.point ? view.isNear(space.point, point, 12) : contains(corners(space), point)));

function click(point) {
  if (tool === "select") return select(spaceAt(point));
  if (isAskingForCount() || (tool === "point" && !view.isOnPicture(point))) return;
  if (clicks.some((earlier) => view.isNear(earlier, point, 2))) return;
  tick();
  clicks.push((cursor = point));
  if (clicks.length < TOOLS[tool].clicks) return;
  if (tool === "row") return askForCount();
  finish([{ [tool]: tool === "polygon" ? clicks : clicks.flat() }]);
}

function tick() {
  const pause = performance.now() - clock.last;
  clock = { last: performance.now(), spent: clock.spent + (pause < LONGEST_PAUSE_MS ? pause : 0) };
}

function finish(shapes) {
  const timing = { tool, spaces: shapes.length, seconds: clock.spent / 1000 };
  lot.add(shapes);
  cancelDraft();
  if (timing.seconds) call("POST", "marking-time", timing).then(showTimings, showError);
}

function cancelDraft() {
  clicks = [];
  clock.spent = 0;
  byId("row-form").hidden = true;
  document.activeElement.blur();
  view.redraw();
}

async function divideRow() {
  const row = {
    corners: clicks,
    count: byId("row-count").valueAsNumber,
    depth: byId("row-double").checked ? 2 : 1,
    level: byId("row-level").checked,
  };
  rowPreview = (await call("POST", "row", row)).polygons;
  view.redraw();
  return rowPreview;
}

function askForCount() {
  rowPreview = [];
  byId("row-form").hidden = false;
  byId("row-count").focus();
  byId("row-count").select();
  divideRow().catch((error) => (showError(error), cancelDraft()));
}

function withCorner(space, index, point) {
  if (space.polygon) return { ...space, polygon: space.polygon.with(index, point) };
  return space.box ? { ...space, box: [...point, ...corners(space)[(index + 2) % 4]] } : { ...space, point };
}

function shifted(space, step) {
  const shift = (values) => values.map((value, index) => value + step[index % 2]);
  if (space.polygon) return { ...space, polygon: space.polygon.map(shift) };
  return space.box ? { ...space, box: shift(space.box) } : { ...space, point: shift(space.point) };
}

function grabRowCorner(start) {
  const index = clicks.findIndex((point) => view.isNear(point, start));
  return index < 0 ? null : { move: (point) => (clicks[index] = point), drop: () => divideRow().catch(showError) };
}

function grab(start) {
  if (isAskingForCount()) return grabRowCorner(start);
  if (tool !== "select") return null;
  const corner = selected() ? corners(selected()).findIndex((point) => view.isNear(point, start)) : -1;
  const space = corner >= 0 ? selected() : spaceAt(start);
  return space && {
    move(point) {
      dragged = corner >= 0 ? withCorner(space, corner, point) : shifted(space, [point[0] - start[0], point[1] - start[1]]);
    },
    drop() {
      if (dragged) lot.replace(space, dragged);
      dragged = null;
      select(space);
    },
  };
}

function select(space) {
  selectedId = space?.id ?? null;
  byId("space-name").value = selectedId ?? "";
  refresh();
}

function chooseTool(name) {
  tool = name;
  cancelDraft();
  clock.last = performance.now();
  select(null);
  byId("mark-hint").textContent = TOOLS[name].hint;
  view.canvas.classList.toggle("selecting", name === "select");
  for (const button of document.querySelectorAll("[data-tool]")) button.ariaPressed = button.dataset.tool === name;
}

function showTimings(marking) {
  lot.about.marking = marking;
  const rows = Object.entries(TOOLS).filter(([, { title }]) => title).map(([name, { title, paper }]) => {
    const { spaces = 0, seconds } = marking[name] ?? {};
    return tableRow(title, spaces, spaces ? (seconds / spaces).toFixed(1) : "–", lot.about.paper_seconds[paper] ?? "–");
  });
  byId("timings").replaceChildren(...rows);
}

function refresh() {
  view.show(lot.picture, lot.about.image_size);
  showCounts(byId("mark-counts"), lot.spaces.map((space) => lot.states.get(space.id) ?? "unknown"));
  byId("no-picture").hidden = Boolean(lot.picture);
  byId("selection").hidden = !selected();
  byId("undo").disabled = !lot.past.length;
  byId("redo").disabled = !lot.future.length;
}

function deleteSelected() {
  if (selected()) lot.replace(selected());
}

export function onKey(event) {
  const key = event.key.toLowerCase();
  if (key === "escape") return cancelDraft(), select(null);
  if (event.target instanceof HTMLInputElement || event.altKey) return;
  const keys = event.ctrlKey || event.metaKey
    ? { z: () => (clicks.length ? cancelDraft() : event.shiftKey ? lot.redo() : lot.undo()), y: () => lot.redo() }
    : {
        ...Object.fromEntries(Object.entries(TOOLS).map(([name, { key }]) => [key, () => chooseTool(name)])),
        delete: deleteSelected,
        backspace: deleteSelected,
        f: () => view.fit(),
        "+": () => view.zoom(1.3),
        "=": () => view.zoom(1.3),
        "-": () => view.zoom(1 / 1.3),
        f2: () => (byId("space-name").focus(), byId("space-name").select()),
        n: () => select(lot.spaces[(lot.spaces.indexOf(selected()) + 1) % lot.spaces.length]),
      };
  const nudge = NUDGES[event.key]?.map((step) => step * (event.shiftKey ? 10 : 1));
  const respond = nudge && selected() ? () => lot.replace(selected(), shifted(selected(), nudge)) : keys[key];
  if (!respond) return;
  event.preventDefault();
  respond();
}

export function enter() {
  showTimings(lot.about.marking);
}

lot.addEventListener("change", refresh);
byId("tools").addEventListener("click", ({ target }) => {
  const name = target.closest("[data-tool]")?.dataset.tool;
  if (name) chooseTool(name);
});
byId("undo").onclick = () => lot.undo();
byId("redo").onclick = () => lot.redo();
byId("fit").onclick = () => view.fit();
byId("delete").onclick = deleteSelected;
byId("row-form").oninput = () => byId("row-form").checkValidity() && divideRow().catch(showError);
byId("row-turn").onclick = action(() => {
  clicks.push(clicks.shift());
  return divideRow();
});
byId("row-form").onsubmit = action(async () => {
  tick();
  finish((await divideRow()).map((polygon) => ({ polygon })));
});
byId("selection").onsubmit = action(() => {
  const space = selected();
  const id = byId("space-name").value.trim();
  if (id === space.id) return;
  if (lot.spaces.some((other) => other.id === id)) throw new Error(`Another space is already called ${id}.`);
  selectedId = id;
  lot.replace(space, { ...space, id });
  document.activeElement.blur();
});
byId("camera-file").onchange = action(async ({ target }) => {
  await lot.file.settled();
  await upload("camera", target.files[0]);
  await lot.load();
});
byId("camera-form").onsubmit = action(async () => {
  await lot.file.settled();
  await call("POST", "snapshot", { address: byId("camera-address").value.trim() || null, as_reference: true });
  byId("camera-address").value = "";
  await lot.load();
});
chooseTool(tool);
