// Overlaps: click the same place in two cameras' pictures, and it is counted once.

import { action, byId, clearError, element, showError } from "./page.js";
import { fetchJson } from "./polling.js";
import { centre, contains } from "./shapes.js";
import { cameraPath, send } from "./site.js";
import { Viewport } from "./viewport.js";

const SIDES = [0, 1];
const PAIR_COLOURS = ["#56b4e9", "#e69f00", "#2fd0a0", "#f0e442", "#e79bc5"];

let cameras = [];
let links = { lots: [], pairs: [], likely: [] };
let chosen = [null, null];
let undoSteps = [];

const views = SIDES.map((side) => new Viewport(byId(`canvas-${side}`), {
  paint: (context) => paint(context, side),
  click: (point) => choose(side, point).catch(showError),
}));

const chosenLink = () => links.pairs.find((pair) => SIDES.every((side) => pair[side] === chosen[side]));

function paint(context, side) {
  const { ids = [], outlines } = links.lots[side] ?? {};
  const numbers = new Map([...links.pairs, ...links.likely].map((pair, index) => [pair[side], index]));
  Object.assign(context, { font: "600 11px system-ui, sans-serif", textAlign: "center", textBaseline: "middle", lineJoin: "round" });
  const stroke = (strokeStyle, lineWidth) => Object.assign(context, { strokeStyle, lineWidth }).stroke();
  ids.forEach((id, index) => {
    const number = numbers.get(id);
    const isChosen = id === chosen[side];
    const colour = number === undefined ? "#ffffff" : PAIR_COLOURS[number % PAIR_COLOURS.length];
    const points = outlines[index].map(views[side].toScreen);
    context.setLineDash(number >= links.pairs.length ? [4, 3] : []);
    context.beginPath();
    points.forEach((point) => context.lineTo(...point));
    context.closePath();
    context.fillStyle = isChosen ? "#ffffffb0" : `${colour}80`;
    if (isChosen || number < links.pairs.length) context.fill();
    stroke("#0009", isChosen ? 5 : 3);
    stroke(colour, isChosen ? 3 : 1.25);
    if (number === undefined || views[side].isNear(outlines[index][0], outlines[index][2], 22)) return;
    context.setLineDash([]);
    Object.assign(context, { strokeStyle: "#000c", fillStyle: "#fff", lineWidth: 3 });
    context.strokeText(number + 1, ...centre(points));
    context.fillText(number + 1, ...centre(points));
  });
}

function hint() {
  const side = chosen.findIndex((id) => id !== null);
  if (chosenLink()) return `${cameras[0]} ${chosen[0]} and ${cameras[1]} ${chosen[1]} are one place.`;
  if (side >= 0) return `Now click the same place in ${cameras[1 - side]}'s picture.`;
  if (links.likely.length) return "The dashed spaces seem to be the same places too. Compare their numbers, then link them.";
  const more = links.pairs.length < 8 ? " After four links or so, near the corners of the overlap, the rest are proposed." : "";
  return `Click a space that both cameras see, in either picture.${more}`;
}

function show() {
  byId("link-hint").textContent = hint();
  byId("freshness").textContent = `${links.pairs.length} linked · ${links.places} places`;
  byId("accept-likely").hidden = !links.likely.length;
  byId("accept-likely").textContent = `Link ${links.likely.length} more`;
  byId("unlink").hidden = !chosenLink();
  byId("undo-link").disabled = !undoSteps.length;
  views.forEach((view) => view.redraw());
}

async function change(method, pairs, { undoable = true } = {}) {
  const asked = cameras;
  chosen = [null, null];
  try {
    const answer = await send(method, "/api/links", { first: asked[0], second: asked[1], pairs });
    if (asked !== cameras) return;
    links = answer;
    if (undoable) undoSteps.push([method === "POST" ? "DELETE" : "POST", pairs]);
  } finally {
    setTimeout(show); // after `action` has enabled its button again
  }
}

function spaceAt(side, point) {
  const { ids, outlines } = links.lots[side];
  const distance = (index) => Math.hypot(...centre(outlines[index]).map((value, axis) => value - point[axis]));
  const under = [...ids.keys()].filter((index) => contains(outlines[index], point) || views[side].isNear(centre(outlines[index]), point));
  return ids[under.sort((a, b) => distance(a) - distance(b))[0]] ?? null;
}

async function choose(side, point) {
  clearError();
  const id = spaceAt(side, point);
  const link = links.pairs.find((pair) => pair[side] === id);
  if (link || id === null || chosenLink()) chosen = link ? [...link] : [null, null];
  if (!link) chosen[side] = id;
  if (!link && !chosen.includes(null)) await change("POST", [chosen]);
  show();
}

async function markedPicture(camera) {
  const picture = new Image();
  picture.src = `${cameraPath(camera)}api/pictures/camera`;
  return picture.decode().then(() => picture, () => element("canvas"));
}

async function load() {
  const asked = (cameras = SIDES.map((side) => byId(`camera-${side}`).value));
  const query = new URLSearchParams({ first: asked[0], second: asked[1] });
  const [answer, ...pictures] = await Promise.all([fetchJson(`/api/links?${query}`), ...asked.map(markedPicture)]);
  if (asked !== cameras) return;
  [links, chosen, undoSteps] = [answer, [null, null], []];
  views.forEach((view, side) => view.show(pictures[side], links.lots[side].size));
  show();
}

async function start() {
  const site = await fetchJson("/api/site?spaces=false");
  const names = site.cameras.filter((camera) => camera.empty + camera.occupied + camera.unknown).map((camera) => camera.name);
  byId("name").textContent = site.name;
  byId(names.length < 2 ? "too-few" : "linking").hidden = false;
  if (names.length < 2) return;
  for (const side of SIDES) {
    const [list, other] = [byId(`camera-${side}`), byId(`camera-${1 - side}`)];
    list.append(...names.map((name) => new Option(name, name, false, name === names[side])));
    list.onchange = () => {
      if (list.value === other.value) other.value = cameras[side];
      load().catch(showError);
    };
  }
  await load();
}

byId("accept-likely").onclick = action(() => change("POST", links.likely));
byId("unlink").onclick = action(() => change("DELETE", [chosenLink()]));
byId("undo-link").onclick = action(async () => {
  await change(...undoSteps.at(-1), { undoable: false });
  undoSteps.pop();
});
byId("fit-both").onclick = () => views.forEach((view) => view.fit());
start().catch(showError);
