// Spaces that the finder proposes, or that the running site offers, to accept or sweep away.

import { corners, lot } from "./lot.js";
import { addLayer, redraw } from "./mark.js";
import { action, byId, counted, element, showError } from "./page.js";
import { call } from "./server.js";
import { centre, contains, drawOutlines } from "./shapes.js";

const OFFERS_EVERY_MS = 60000;

let proposals = []; // each is {polygon, doubtful, unwanted}
let areOffers = false;
let message = "";
let sweep = null; // the path being drawn
let picture = null;

const button = (id, text, className = "") => element("button", { id, className, type: "button" }, text);
const note = element("p", { className: "note", id: "finder-note", role: "status" });
const find = button("finder-find", "Find spaces");
const accept = button("finder-accept", "", "primary");
const sweeping = button("finder-sweep", "Sweep away");
const dropDoubtful = button("finder-doubtful", "Drop doubtful");
const discard = button("finder-discard", "");
const choices = element("div", { className: "line" }, accept, sweeping, dropDoubtful, discard);
const isSweeping = () => sweeping.ariaPressed === "true";

/** Marking a space hides the proposal under it, so Undo brings accepted proposals back. */
function unmarked() {
  const marked = lot.spaces.map(corners).map((outline) => ({ outline, middle: centre(outline) }));
  return proposals.filter(({ polygon }) => {
    const middle = centre(polygon);
    return !marked.some((space) => contains(polygon, space.middle) || contains(space.outline, middle));
  });
}

let shown = [];
const wanted = () => shown.filter((proposal) => !proposal.unwanted);

function describe() {
  if (!shown.length) return message;
  if (isSweeping()) return "Drag across or around the spaces that you do not want. Click one to leave it out or bring it back.";
  if (areOffers) return `Cars keep parking in ${counted(shown.length, "place")} outside any space.`;
  const doubtful = wanted().filter((proposal) => proposal.doubtful).length;
  const doubts = doubtful ? `; ${doubtful} in dashed yellow ${doubtful === 1 ? "is" : "are"} doubtful` : "";
  return `Found ${counted(shown.length, "space")}${doubts}. You can correct them after accepting.`;
}

function refresh() {
  if (!shown.length) sweeping.ariaPressed = false;
  byId("finder").hidden = !lot.picture;
  note.textContent = describe();
  choices.hidden = !shown.length;
  find.hidden = shown.length > 0;
  accept.textContent = `Accept ${wanted().length}`;
  accept.hidden = !wanted().length;
  dropDoubtful.hidden = !wanted().some((proposal) => proposal.doubtful);
  discard.textContent = areOffers ? "Never offer these" : "Discard";
  redraw();
}

function propose(list, { offers = false, otherwise = "" } = {}) {
  [proposals, areOffers, message] = [list, offers, otherwise];
  shown = unmarked();
  refresh();
}

async function findSpaces() {
  const searched = picture;
  propose([], { otherwise: "Looking for spaces…" });
  let answer = { proposals: [] };
  let otherwise = "";
  try {
    answer = await call("GET", "finder/proposals");
    otherwise = answer.found ? "Every space that was found is marked." : "No parking spaces were found in this picture.";
  } finally {
    if (searched === picture) propose(answer.proposals, { otherwise });
  }
}

async function lookForOffers() {
  if (shown.length || !lot.spaces.length || document.hidden) return;
  const { offers } = await call("GET", "finder/offers");
  if (offers.length && !shown.length) propose(offers, { offers: true });
}

async function decline(unwanted) {
  if (unwanted.length) await call("POST", "finder/declined", { polygons: unwanted.map(({ polygon }) => polygon) });
}

function leaveOut(chosen) {
  chosen.forEach((proposal) => (proposal.unwanted = true));
  refresh();
}

function paint(context, view) {
  const outlines = (test) => shown.filter(test).map(({ polygon }) => polygon);
  drawOutlines(context, view, outlines((p) => p.unwanted), "rejected");
  drawOutlines(context, view, outlines((p) => !p.unwanted && p.doubtful), "doubtful");
  drawOutlines(context, view, outlines((p) => !p.unwanted && !p.doubtful), "proposed");
  if (sweep?.length > 1) drawOutlines(context, view, [sweep], "draft");
}

function click(point) {
  if (!isSweeping()) return false;
  const proposal = shown.find(({ polygon }) => contains(polygon, point));
  if (proposal) proposal.unwanted = !proposal.unwanted;
  refresh();
  return true;
}

function grab(start) {
  if (!isSweeping()) return null;
  const path = [start];
  return {
    move(point) {
      // A quick hand skips spaces between two events, so the way between them is filled in.
      const last = path.at(-1);
      const steps = Math.ceil(Math.hypot(point[0] - last[0], point[1] - last[1]) / 4);
      for (let step = 1; step <= steps; step++) path.push(last.map((from, axis) => from + ((point[axis] - from) * step) / steps));
      sweep = path;
    },
    drop() {
      sweep = null;
      leaveOut(shown.filter(({ polygon }) => contains(path, centre(polygon)) || path.some((point) => contains(polygon, point))));
    },
  };
}

find.onclick = action(findSpaces);
sweeping.onclick = () => {
  sweeping.ariaPressed = !isSweeping();
  refresh();
};
dropDoubtful.onclick = () => {
  proposals = proposals.filter((proposal) => !proposal.doubtful);
  propose(proposals);
};
accept.onclick = action(async () => {
  const [accepted, unwanted] = [wanted(), shown.filter((proposal) => proposal.unwanted)];
  proposals = accepted;
  message = "";
  lot.add(accepted.map(({ polygon }) => ({ polygon })));
  await decline(unwanted);
});
discard.onclick = action(async () => {
  if (areOffers) await decline(shown);
  propose([]);
});

lot.addEventListener("change", () => {
  shown = unmarked();
  refresh();
  if (!lot.picture || lot.about.picture === picture) return;
  picture = lot.about.picture;
  propose([]);
  (lot.spaces.length ? lookForOffers() : findSpaces()).catch(showError);
});
// Nobody asked for these looks, so one that fails only waits for the next.
setInterval(() => lookForOffers().catch(() => {}), OFFERS_EVERY_MS);
byId("finder").append(element("h2", {}, "Proposed spaces"), note, choices, find);
addLayer({ paint, click, grab });
