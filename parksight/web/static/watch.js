// Step 4: the live picture and its counts. A tap on a wrong space corrects it.

import { CorrectionsPanel } from "./corrections.js";
import { ask, byId, element, loadPicture, sentence, showCounts, showError, showNotice, tableRow } from "./page.js";
import { fetchJson, poll } from "./polling.js";
import { call } from "./server.js";
import { centre, contains, drawSpaces } from "./shapes.js";
import { Viewport } from "./viewport.js";

const MOST_STAYS = 5;
const DOUBLE_TAP_MS = 600;
const OVERSTAY_FILL = "#e0301090";

let spaces = [];
let shownPicture = null;
let lastCorrectedAt = 0;
let isCorrecting = false;
let isPolling = false;

const canvas = element("canvas", { id: "watch-canvas", ariaLabel: "The live picture" });
const hint = element("p", { id: "watch-hint", className: "hint", role: "status" });
const counts = element("div", { id: "watch-counts", className: "counts" });
const emptySpaces = element("div", { id: "empty-spaces", className: "chips" });
const overstays = element("tbody", { id: "overstays" });
const stays = element("tbody", { id: "stays" });
const corrections = new CorrectionsPanel(refresh);
const view = new Viewport(canvas, { paint, click: (point) => correct(spaceAt(point)).catch(showError), hover });

const section = (title, ...content) => element("section", {}, element("h2", {}, title), ...content);
const table = (body, ...titles) =>
  element("table", {}, element("thead", {}, element("tr", {}, ...titles.map((title) => element("th", {}, title)))), body);
const link = (href, text) => element("a", { href }, text);
const overstaySection = section("Overstays, filled red", table(overstays, "Space", "Here for", "Limit"));
const staySection = section("Longest stays", table(stays, "Space", "Since", "Here for"));
const fit = element("button", { id: "watch-fit", onclick: () => view.fit() }, "Fit");

document.head.append(element("link", { rel: "stylesheet", href: "watch.css" }));
byId("step-watch").replaceChildren(
  element("section", { className: "work" }, element("div", { className: "stage" }, canvas, fit), hint),
  element(
    "aside", {},
    section("Now", counts), overstaySection, section("Empty spaces", emptySpaces), corrections.element, staySection,
    element("section", {}, element("p", { className: "note" }, "As JSON: ", link("api/states", "/api/states"), " (", link("openapi.json", "schema"), ")")),
  ),
);
overstaySection.hidden = staySection.hidden = true;

function paint(context) {
  context.fillStyle = OVERSTAY_FILL;
  for (const { outline } of spaces.filter((space) => space.limit !== undefined)) {
    context.beginPath();
    outline.forEach((point) => context.lineTo(...view.toScreen(point)));
    context.fill();
  }
  drawSpaces(context, view, spaces);
}

/** Where outlines overlap, the space whose middle is nearest. */
function spaceAt(point) {
  const distance = ({ outline }) => Math.hypot(...centre(outline).map((value, axis) => value - point[axis]));
  return spaces.filter(({ outline }) => contains(outline, point)).toSorted((a, b) => distance(a) - distance(b))[0];
}

function duration(minutes) {
  const whole = Math.max(Math.floor(minutes), 0);
  if (whole < 60) return `${whole} min`;
  return whole < 2880 ? `${Math.floor(whole / 60)} h ${whole % 60} min` : `${Math.floor(whole / 1440)} days`;
}

/** The site's own clock time, as the server wrote it, with the date once it is long ago. */
const clockTime = ({ since, minutes }) => (minutes < 720 ? since.slice(11, 16) : `${since.slice(5, 10)} ${since.slice(11, 16)}`);

function hover(point) {
  const space = spaceAt(point);
  const since = space?.since ? ` since ${clockTime(space)}` : "";
  canvas.title = space ? `Space ${space.id}: ${space.state}${since}` : "";
  canvas.classList.toggle("over-space", Boolean(space));
}

async function correct(space) {
  if (!space || !shownPicture || isCorrecting || Date.now() - lastCorrectedAt < DOUBLE_TAP_MS) return;
  isCorrecting = true;
  try {
    const opposite = { empty: "occupied", occupied: "empty" }[space.state];
    const state = opposite ?? (await ask(`What is space ${space.id}?`, [], { occupied: "Occupied", empty: "Empty" }));
    if (!state) return;
    const { id } = await call("POST", "corrections", { space: space.id, state }, null, AbortSignal.timeout(10000));
    lastCorrectedAt = Date.now();
    showNotice(`Space ${space.id} is ${state} while it looks like this.`, () => corrections.undo(id).catch(showError));
    await refresh();
  } finally {
    isCorrecting = false;
  }
}

function draw(caption, isTrouble) {
  const longestFirst = spaces.filter((space) => space.state === "occupied" && space.since).toSorted((a, b) => b.minutes - a.minutes);
  const overstaying = longestFirst.filter((space) => space.limit !== undefined);
  showCounts(counts, spaces.map((space) => space.state));
  emptySpaces.replaceChildren(...spaces.filter((space) => space.state === "empty").map((space) => element("span", {}, space.id)));
  overstays.replaceChildren(...overstaying.map((space) => tableRow(space.id, duration(space.minutes), space.limit ? duration(space.limit) : "No parking")));
  stays.replaceChildren(...longestFirst.slice(0, MOST_STAYS).map((space) => tableRow(space.id, clockTime(space), duration(space.minutes))));
  overstaySection.hidden = !overstaying.length;
  staySection.hidden = !longestFirst.length;
  hint.textContent = caption;
  hint.classList.toggle("trouble", isTrouble);
  canvas.classList.toggle("old", !shownPicture);
  view.redraw();
}

function describe(now) {
  if (now.problem) return sentence(now.problem);
  const origin = now.live
    ? `Live at ${new Date(now.time).toLocaleTimeString()}.`
    : `Not live: this is the last frame, ${now.frame}. Give a camera's address under Mark.`;
  const moved = now.alignment ? " The camera has moved, and the spaces with it." : "";
  return `${origin}${moved} Tap a wrong space to correct it.`;
}

async function show(now, isCurrent) {
  const name = now.size && `${now.time} ${now.frame}`;
  const picture = name && name !== shownPicture ? await loadPicture("live") : null;
  if (!isCurrent()) return;
  if (picture) view.show(picture, now.size);
  shownPicture = name;
  // Maps, since a space may be called "constructor".
  const [starts, limits] = [now.since, now.overstays].map((byName) => new Map(Object.entries(byName)));
  spaces = now.spaces.map((space, index) => {
    const since = starts.get(space.id);
    const minutes = (Date.parse(now.time) - Date.parse(since)) / 60000;
    return { ...space, outline: now.outlines[index], since, minutes, limit: limits.get(space.id) };
  });
  draw(describe(now), Boolean(now.problem));
  corrections.follow(now.corrections).catch(showError);
}

/** Old states must not pass for present ones. */
function fail(error) {
  shownPicture = null;
  spaces = spaces.map(({ id, outline }) => ({ id, outline, state: "unknown" }));
  draw(sentence(error.message), true);
}

async function refresh() {
  const askedAt = Date.now();
  await show(await fetchJson("api/watch"), () => Date.now() - askedAt < 2000);
}

export function enter() {
  if (isPolling) return;
  isPolling = true;
  fail(new Error("Waiting for the server."));
  poll({ path: "watch", show, fail, active: () => !byId("step-watch").hidden }).finally(() => (isPolling = false));
}
