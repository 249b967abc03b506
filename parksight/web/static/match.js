// Step 2: match points between the satellite image and the camera, and accept proposed spaces.

import { corners, lot } from "./lot.js";
import { action, byId, element, loadPicture, showError, tableRow } from "./page.js";
import { SavedFile, call, upload } from "./server.js";
import { contains, drawHandle, drawOutlines } from "./shapes.js";
import { Viewport } from "./viewport.js";

const SATELLITE = 0;
const CAMERA = 1;

let match = { pairs: [] };
let halfPair = [null, null];
const rejected = new Set();
const file = new SavedFile("match", { onSaved: show, onRejected: () => enter().catch(showError) });

const pointOf = (pair, side) => pair.slice(2 * side, 2 * side + 2);
const proposals = () => match.proposals ?? [];
const wanted = () => proposals().filter((space) => !rejected.has(space.id));

const views = ["satellite-canvas", "match-canvas"].map((id, side) => new Viewport(byId(id), {
  paint: (context) => paint(context, side),
  click: (point) => click(point, side),
  grab: (point) => grab(point, side),
}));

function paint(context, side) {
  const view = views[side];
  drawOutlines(context, view, (side === CAMERA ? match.blocks : match.satellite?.blocks) ?? [], "block");
  if (side === CAMERA) {
    drawOutlines(context, view, lot.spaces.map(corners), "unknown");
    drawOutlines(context, view, wanted().map(corners), "proposed");
    drawOutlines(context, view, proposals().filter((space) => rejected.has(space.id)).map(corners), "rejected");
  }
  match.pairs.forEach((pair, index) => {
    const misclicked = match.fit?.outliers.includes(index + 1);
    drawHandle(context, view, pointOf(pair, side), { colour: misclicked ? "#d55e00" : "#f0e442", text: `${index + 1}${misclicked ? " !" : ""}` });
  });
  if (halfPair[side]) drawHandle(context, view, halfPair[side], { text: String(match.pairs.length + 1) });
}

function click(point, side) {
  if (!views[side].isOnPicture(point)) return;
  const proposal = side === CAMERA && !halfPair[SATELLITE] && proposals().find((s) => contains(s.polygon, point));
  if (proposal) {
    if (!rejected.delete(proposal.id)) rejected.add(proposal.id);
  } else {
    halfPair[side] = point;
    if (halfPair.every(Boolean)) setPairs([...match.pairs, halfPair.flat()]);
  }
  refresh();
}

function grab(start, side) {
  const index = match.pairs.findIndex((pair) => views[side].isNear(pointOf(pair, side), start));
  return index < 0 ? null : {
    move: (point) => (match.pairs = match.pairs.with(index, match.pairs[index].toSpliced(2 * side, 2, ...point))),
    drop: () => setPairs(match.pairs),
  };
}

function setPairs(pairs) {
  match.pairs = pairs;
  halfPair = [null, null];
  file.save({ pairs });
  refresh();
}

function show(answer) {
  match = answer;
  file.revision = answer.revision;
  const { metres_per_pixel: resolution, resolution_from: origin } = answer.satellite ?? {};
  byId("resolution").value = resolution ? Number(resolution.toPrecision(4)) : "";
  byId("resolution-note").textContent = origin && origin !== "given" ? `From ${origin}. A space is about 2.6 m wide.` : "";
  refresh();
}

function hint() {
  if (!lot.picture) return "Add a picture from the camera under Mark first.";
  if (halfPair[SATELLITE]) return "Now click the same spot in the camera's picture.";
  if (halfPair[CAMERA]) return "Now click the same spot in the satellite image.";
  return "Click a spot on the ground in the satellite image, then in the camera's picture. Four pairs are needed; six or more catch a slip.";
}

function refresh() {
  const pixels = (value) => (value == null ? "–" : `${value.toFixed(1)} px`);
  byId("pairs").replaceChildren(...match.pairs.map((_, index) => {
    const point = match.fit?.points[index];
    const remove = element("button", { ariaLabel: `Remove pair ${index + 1}`, onclick: () => setPairs(match.pairs.toSpliced(index, 1)) }, "×");
    const row = tableRow(`${index + 1}${point?.used === false ? " mis-clicked" : ""}`, pixels(point?.error_px), pixels(point?.leave_one_out_px), remove);
    return Object.assign(row, { className: point?.used === false ? "trouble" : "" });
  }));
  byId("fit-note").textContent = match.problem ?? (match.fit ? `RMS error ${pixels(match.fit.rms_px)}` : "");
  byId("fit-note").classList.toggle("trouble", Boolean(match.problem));
  byId("match-hint").textContent = hint();
  byId("no-satellite").hidden = Boolean(match.satellite);
  byId("accept").disabled = !wanted().length;
  byId("accept").textContent = wanted().length ? `Accept ${wanted().length} spaces` : match.fit ? "No new spaces found" : "None yet";
  views.forEach((view) => view.redraw());
}

export async function enter() {
  await Promise.all([file.settled(), lot.file.settled()]);
  views[CAMERA].show(lot.picture, lot.about.image_size);
  byId("match-hint").textContent = "Looking for parking blocks…";
  const answer = await call("GET", "match");
  views[SATELLITE].show(answer.satellite && (await loadPicture("satellite")), answer.satellite?.size);
  show(answer);
}

export function onKey(event) {
  if (event.key !== "Escape") return;
  halfPair = [null, null];
  refresh();
}

byId("satellite-file").onchange = action(async ({ target }) => {
  await upload("satellite", target.files[0]);
  await enter();
});
byId("resolution").onchange = action(async ({ target }) => {
  await call("PUT", "resolution", { metres_per_pixel: target.valueAsNumber || null });
  await enter();
});
byId("accept").onclick = () => {
  lot.add(wanted());
  rejected.clear();
  location.hash = "mark";
};
