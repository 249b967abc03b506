// Step 2: match points between the satellite image and the camera, and accept proposed spaces.

import { corners, lot } from "./lot.js";
import { showAdded } from "./mark.js";
import { action, ask, byId, counted, element, loadPicture, sentence, showNotice } from "./page.js";
import { remarkOn, showPairs } from "./pairs.js";
import { askForLength, drawSampleSpace, isScaleTyped, showScale } from "./scale.js";
import { call, sendFile } from "./server.js";
import { centre, contains, drawHandle, drawOutlines } from "./shapes.js";
import { Toolbar } from "./toolbar.js";
import { Viewport } from "./viewport.js";

const SATELLITE = 0;
const CAMERA = 1;
const TOOLS = {
  pair: { key: "p", hint: "Click a spot on the ground in one picture, then the same spot in the other. Four pairs are needed; six or more catch a slip." },
  leave: { key: "l", hint: "Click a proposed space, in either picture, to leave it out or take it back." },
  ruler: { key: "r", hint: "In the satellite image, click the two ends of something whose length you know, such as a row of spaces." },
};
const WORLD_FILE = /\.(wld|tfw|tifw|jgw|jpgw|pgw|pngw|bpw)$/i;
const RETRY_MS = 3000;

let match = {}; // the server's answer, with the `basis` that it was asked on
let isAsking = false;
let shownPictures = "";
let halfPair = [null, null];
let rulerEnds = [];
let draggedPair = null;

const views = ["satellite-canvas", "match-canvas"].map((id, side) => new Viewport(byId(id), {
  paint: (context) => paint(context, side),
  click: (point) => click(point, side),
  grab: (point) => grab(point, side),
}));
const toolbar = new Toolbar(byId("match-tools"), { tools: TOOLS, views, choose: cancel, cancel });

const basis = () => `${lot.about.version} ${byId("nudge").checked}`;
const isCurrent = () => lot.isSaved && match.basis === basis();
const currentFit = () => (isCurrent() ? match.fit : undefined);
const pointOf = (pair, side) => pair.slice(2 * side, 2 * side + 2);
const outlineOf = (proposal, side) => (side === CAMERA ? proposal.polygon : proposal.from_above);
const spotsIn = (proposal) => lot.leftOut.filter((spot) => contains(proposal.from_above, spot));
const proposals = () => match.proposals ?? [];
const wanted = () => proposals().filter((proposal) => !spotsIn(proposal).length);

function paint(context, side) {
  const view = views[side];
  drawOutlines(context, view, (side === CAMERA ? match.blocks : match.satellite?.blocks) ?? [], "block");
  if (side === CAMERA) drawOutlines(context, view, lot.spaces.map(corners), "unknown");
  const styleOf = (proposal) => (spotsIn(proposal).length ? "rejected" : !proposal.is_sure && side === CAMERA ? "doubtful" : "proposed");
  for (const [style, group] of Map.groupBy(proposals(), styleOf)) {
    drawOutlines(context, view, group.map((proposal) => outlineOf(proposal, side)), style);
  }
  lot.pairs.forEach((pair, index) => {
    const remark = remarkOn(index, currentFit());
    const point = pointOf(draggedPair?.index === index ? draggedPair.pair : pair, side);
    drawHandle(context, view, point, { colour: remark ? "#d55e00" : "#f0e442", text: `${index + 1}${remark && (remark === "suspect" ? "?" : "!")}` });
  });
  if (halfPair[side]) drawHandle(context, view, halfPair[side], { text: String(lot.pairs.length + 1) });
  if (side === CAMERA) return;
  if (rulerEnds.length === 2) drawOutlines(context, view, [rulerEnds], "selected");
  rulerEnds.forEach((end) => drawHandle(context, view, end));
  if (match.satellite) drawSampleSpace(context, view, match.satellite.metres_per_pixel);
}

function click(point, side) {
  if (!views[side].isOnPicture(point)) return;
  ({ pair: addToPair, leave: leaveOut, ruler: measure })[toolbar.tool](point, side);
  refresh();
}

function addToPair(point, side) {
  halfPair[side] = point;
  if (!halfPair.every(Boolean)) return;
  const pair = halfPair.flat();
  halfPair = [null, null];
  lot.edit([{ what: "pair", after: pair }]);
}

/** What is left out is a spot on the ground, so it stays the same stall at another scale. */
function leaveOut(point, side) {
  const proposal = proposals().find((proposal) => contains(outlineOf(proposal, side), point));
  if (!proposal) return;
  const middle = centre(proposal.from_above).map((value) => Number(value.toFixed(1)));
  const sides = spotsIn(proposal).length ? spotsIn(proposal).map((before) => ({ before })) : [{ after: middle }];
  lot.edit(sides.map((edit) => ({ what: "left_out", picture: null, ...edit })));
}

async function measure(point, side) {
  if (side !== SATELLITE || rulerEnds.push(point) < 2) return;
  await askForLength(rulerEnds);
  toolbar.choose("pair");
}

function grab(start, side) {
  const index = lot.pairs.findIndex((pair) => views[side].isNear(pointOf(pair, side), start));
  if (index < 0 || toolbar.tool !== "pair") return null;
  const before = lot.pairs[index];
  return {
    move: (point) => (draggedPair = { index, pair: before.toSpliced(2 * side, 2, ...point) }),
    drop() {
      if (draggedPair) lot.edit([{ what: "pair", before, after: draggedPair.pair }]);
      draggedPair = null;
    },
  };
}

function cancel() {
  const hadClicks = [...halfPair, ...rulerEnds].some(Boolean);
  [halfPair, rulerEnds] = [[null, null], []];
  refresh();
  return hadClicks;
}

async function fetchMatch() {
  const [asked, { satellite: token }] = [basis(), lot.about];
  const answer = await call("GET", "match");
  if (byId("nudge").checked && answer.proposals?.length) {
    const { polygons } = await call("POST", "finder/nudged", { polygons: answer.proposals.map(({ polygon }) => polygon) });
    answer.proposals.forEach((proposal, index) => (proposal.polygon = polygons[index]));
  }
  const picture = token === match.token && match.picture ? match.picture : answer.satellite && (await loadPicture("satellite"));
  return { ...answer, basis: asked, token, picture };
}

async function bringUpToDate() {
  if (isAsking || !lot.isSaved || isCurrent() || byId("step-match").hidden) return;
  isAsking = true;
  const asked = basis();
  try {
    match = await fetchMatch();
  } catch (error) {
    match = { ...match, proposals: [], fit: undefined, basis: error.status && asked, problem: error.message };
    if (!error.status) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
  isAsking = false;
  refresh();
}

function hint() {
  if (!lot.picture) return "Add a picture from the camera under Mark first.";
  if (lot.about.satellite && !match.picture && !isCurrent()) return "Looking for parking blocks…";
  if (halfPair[SATELLITE]) return "Now click the same spot in the camera's picture.";
  if (halfPair[CAMERA]) return "Now click the same spot in the satellite image.";
  return TOOLS[toolbar.tool].hint;
}

function showAccept() {
  const hasSuspects = currentFit()?.suspects.length;
  const count = isCurrent() && !hasSuspects ? wanted().length : 0;
  const unsure = count && wanted().filter((proposal) => !proposal.is_sure).length;
  const worst = Math.ceil(Math.max(...wanted().map((proposal) => proposal.uncertainty_px)));
  let caption = currentFit() ? "No new spaces found" : "None yet";
  if (hasSuspects) caption = "Check the pairs first";
  if (!isCurrent() && lot.about.satellite) caption = "Working…";
  Object.assign(byId("accept"), { disabled: !count, textContent: count ? `Accept ${counted(count, "space")}` : caption });
  const range = count ? `The least sure of them may be about ${worst} px off. ` : "";
  byId("proposals-note").textContent = range + (unsure ? `${unsure} (dashed yellow) could miss their stalls: add a pair near them.` : "");
  byId("proposals-note").classList.toggle("trouble", Boolean(unsure));
}

function refresh() {
  const pictures = `${lot.about.picture} ${lot.about.satellite}`;
  if (pictures !== shownPictures) {
    shownPictures = pictures;
    [halfPair, rulerEnds] = [[null, null], []];
  }
  if (match.token !== lot.about.satellite) match = { token: lot.about.satellite };
  views[CAMERA].show(lot.picture, lot.about.image_size);
  views[SATELLITE].show(match.picture, match.satellite?.size);
  byId("no-satellite").hidden = Boolean(lot.about.satellite);
  byId("match-hint").textContent = hint();
  byId("match-problem").textContent = sentence(lot.about.problems.pairs ?? match.problem ?? "");
  showScale(match.satellite);
  showPairs(currentFit());
  showAccept();
  toolbar.refresh([...halfPair, ...rulerEnds].some(Boolean));
  bringUpToDate();
}

/** The proposals to save: all of them, unless there are doubts and the user says otherwise. */
async function confirmed(all) {
  const sure = all.filter((proposal) => proposal.is_sure);
  const doubts = [
    match.satellite.resolution_doubt,
    match.fit.warning,
    sure.length < all.length && `${sure.length ? all.length - sure.length : "All"} of them could miss their stalls, since the pairs do not pin them down.`,
  ].filter(Boolean);
  if (!doubts.length) return all;
  const some = sure.length && sure.length < all.length && { sure: `Accept the ${sure.length} sure ones` };
  const reasons = doubts.map((doubt) => element("p", {}, sentence(doubt)));
  const choice = await ask("These spaces may be wrong", reasons, { ...some, all: `Accept all ${all.length}` }, { isRisky: true });
  return { sure, all }[choice] ?? [];
}

async function accept() {
  if (!isCurrent() || isScaleTyped()) return refresh();
  const chosen = await confirmed(wanted());
  if (!chosen.length || !isCurrent()) return;
  showAdded(lot.add(chosen.map(({ id, polygon }) => ({ id, polygon }))));
  location.hash = "mark";
}

async function uploadSatellite(files) {
  const [world, projection] = [WORLD_FILE, /\.prj$/i].map((pattern) => files.find(({ name }) => pattern.test(name)));
  const image = files.find((file) => file !== world && file !== projection);
  if (!image) throw new Error("Choose the image together with its world file.");
  const texts = Object.entries({ world, projection }).filter(([, file]) => file).map(async ([name, file]) => [name, await file.slice(0, 4000).text()]);
  await lot.load();
  const { edits } = await sendFile("pictures/offers/satellite", image, await Promise.all(texts));
  if (!edits.length) return showNotice("That is the image already in use.");
  const hadPairs = lot.about.satellite && lot.pairs.length;
  await lot.editAndTell(edits, hadPairs && "The image is replaced. The pairs belonged to the old one, and went with it.");
}

export const enter = refresh;

export function onKey(event) {
  if (event.key === "Escape") cancel();
  else toolbar.onKey(event);
}

lot.addEventListener("change", refresh);
byId("satellite-file").onchange = action(({ target }) => target.files.length && uploadSatellite([...target.files]));
byId("nudge").onchange = refresh;
byId("accept").onclick = accept;
toolbar.choose("pair");
