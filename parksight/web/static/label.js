// Step 3: correct the model's guesses on suggested crops, and adapt it.

import { framesPanel } from "./frames.js";
import { lot } from "./lot.js";
import { action, byId, counted, element, sentence, showError, tableRow } from "./page.js";
import { fetchJson } from "./polling.js";
import { Outbox, call } from "./server.js";

const SKIPPED = "?";
const POLL_MS = 400;

let crops = [];
let isFollowing = false;
/** Answers given since the crops were last asked for, which the server's reply may not have yet. */
const recent = new Map();
const outbox = new Outbox("PUT", "labels", { onRefused: (error) => load().catch(() => {}).then(() => showError(error)) });

const sheet = element("div", { id: "crops" });
const hint = element("p", { id: "label-hint", className: "hint", role: "status" });
const adapt = element("button", { id: "adapt", className: "primary", onclick: action(confirmAndAdapt) }, "Adapt");
const progress = element("progress", { id: "adapt-progress", max: 1, hidden: true });
const result = element("div", { id: "adapt-result" });
const count = element("input", { id: "suggest-count", type: "number", min: 1, max: 1000, value: 24, required: true, ariaLabel: "How many crops" });
const suggestForm = element("form", { id: "suggest-form", className: "line", onsubmit: action(suggest) }, count, element("button", {}, "Suggest"));

document.head.append(element("link", { rel: "stylesheet", href: "label.css" }));
byId("step-label").replaceChildren(
  element("section", { className: "work" }, hint, sheet, element("div", { id: "label-actions" }, suggestForm, progress, adapt)),
  element("aside", {}, element("section", { id: "adapt-section" }, element("h2", {}, "Model"), result), framesPanel(() => load().catch(showFailure))),
);

const keyOf = (crop) => JSON.stringify([crop.frame, crop.space, crop.kept]);
const shownState = (crop) => crop.answer ?? crop.guess;

function save(changed) {
  changed.forEach((crop) => recent.set(keyOf(crop), crop.answer));
  outbox.send({ labels: changed.map(({ frame, space, kept, answer }) => ({ frame, space, kept, state: answer })) });
  showButton();
}

function showButton() {
  const open = crops.filter((crop) => !crop.answer).length;
  adapt.textContent = open ? `Confirm ${open} and adapt` : "Adapt";
}

function tile(crop) {
  const caption = element("span");
  const origin = crop.kept ? new Date(1000 * crop.time).toLocaleString() : crop.frame;
  const flip = element("button", { className: "flip", title: `${origin}, space ${crop.space}` }, element("img", { src: crop.picture, alt: `Space ${crop.space}` }), caption);
  const skip = element("button", { className: "skip", title: "Cannot tell", ariaLabel: `Cannot tell space ${crop.space}` }, SKIPPED);
  const box = element("div", {}, flip, skip);
  const update = () => {
    const state = shownState(crop);
    box.className = `crop ${state === SKIPPED ? "unknown" : state}`;
    caption.textContent = state === SKIPPED ? "skipped" : state + (state === crop.guess ? "" : " ✎");
  };
  const answer = (state) => {
    crop.answer = state;
    update();
    save([crop]);
  };
  flip.onclick = () => answer({ empty: "occupied", occupied: "empty" }[shownState(crop)] ?? crop.guess);
  skip.onclick = () => answer(crop.answer === SKIPPED ? crop.guess : SKIPPED);
  update();
  return box;
}

function showCrops(reply) {
  crops = reply.crops.map((crop) => ({ ...crop, answer: recent.get(keyOf(crop)) ?? (crop.skipped ? SKIPPED : crop.state) }));
  const grid = (members) => element("div", { className: "crops" }, ...members.map(tile));
  const open = crops.filter((crop) => !crop.answer);
  const answered = crops.filter((crop) => crop.answer);
  // Grouped, since a wrong one stands out among its like.
  const groups = ["empty", "occupied"].flatMap((state) => {
    const members = open.filter((crop) => crop.guess === state);
    return members.length ? [element("h2", {}, `Should all be ${state}`), grid(members)] : [];
  });
  const earlier = element("details", { open: !open.length }, element("summary", {}, `${counted(answered.length, "crop")} answered`), grid(answered));
  sheet.replaceChildren(...groups, ...(answered.length ? [earlier] : []));
  const hasMore = reply.kept || lot.about.frames;
  hint.classList.remove("trouble");
  if (open.length) hint.textContent = "Tap each crop whose outlined space is wrong, or its ? if you cannot tell.";
  else hint.textContent = hasMore ? "Press Suggest for crops that are worth a look." : "Connect a camera, or add frames from different times of day, and then press Suggest.";
  showButton();
}

function showFailure(error) {
  crops = [];
  sheet.replaceChildren();
  hint.textContent = sentence(error.message);
  hint.classList.add("trouble");
  showButton();
}

async function fetchCrops(method, path, body) {
  await outbox.settled();
  recent.clear();
  const reply = await call(method, path, body);
  showCrops(reply);
  return reply;
}

const load = () => fetchCrops("GET", "labels");

async function suggest() {
  const earlierHint = hint.textContent;
  hint.textContent = "Looking for crops…";
  await fetchCrops("POST", "suggestions", { count: count.valueAsNumber }).catch((error) => {
    hint.textContent = earlierHint;
    throw error;
  });
}

async function confirmAndAdapt() {
  const open = crops.filter((crop) => !crop.answer);
  open.forEach((crop) => (crop.answer = crop.guess));
  if (open.length) save(open);
  await outbox.settled();
  await call("POST", "adapt");
  await followAdaptation();
  await load();
}

const paragraph = (text, className = "") => element("p", { className }, text);

function describe({ result: { labels, before, after, corrections, contradicted, kept_base: keptBase, reason }, in_use: inUse }) {
  if (keptBase) return [paragraph(`Kept the base model: ${reason}.`, "trouble")];
  const carried = corrections ? ` It carries ${counted(corrections, "correction")}.` : "";
  const lines = [inUse ? paragraph(`The adapted model is in use.${carried}`) : paragraph("The adapted model is saved, but the site's settings name another for this camera.", "trouble")];
  if (contradicted) lines.push(paragraph(`${counted(contradicted, "label")} lost to others that give the same look the other state.`, "trouble"));
  if (labels < 2) return lines;
  const percent = (fraction) => `${(100 * fraction).toFixed(1)}%`;
  const rows = [["Accuracy", "accuracy"], ["Balanced", "balanced_accuracy"]].map(([title, key]) => tableRow(title, percent(before[key]), percent(after[key])));
  const heading = element("tr", {}, ...["", "Before", "After"].map((text) => element("th", {}, text)));
  const note = `On your ${labels} labels of frames, each held out. They are the hardest crops, so expect better in use.`;
  return [...lines, element("table", {}, heading, ...rows), paragraph(note, "note")];
}

function showStatus(status) {
  const isRunning = status.state === "running";
  progress.hidden = !isRunning;
  adapt.hidden = isRunning;
  if (status.progress) progress.value = status.progress;
  else progress.removeAttribute("value");
  if (status.result) result.replaceChildren(...describe(status));
  else if (status.detail) result.replaceChildren(paragraph(sentence(status.detail), "trouble"));
  else result.replaceChildren(paragraph(isRunning ? "Adapting…" : "Adapt makes each space remember its labels.", "note"));
}

/** Until the run has ended. A poll that fails says so, and is tried again. */
async function followAdaptation() {
  if (isFollowing) return;
  isFollowing = true;
  while (isFollowing) {
    const status = await fetchJson("api/adapt").catch((error) => ({ state: "unknown", detail: error.message }));
    showStatus(status);
    isFollowing = status.state === "running" || (status.state === "unknown" && !byId("step-label").hidden);
    if (isFollowing) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

export async function enter() {
  followAdaptation();
  await lot.settled();
  try {
    const { kept } = await load();
    if (kept && !crops.length) await suggest();
  } catch (error) {
    showFailure(error);
  }
}
