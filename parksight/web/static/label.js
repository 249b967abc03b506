// Step 3: correct the model's guesses on suggested crops, and adapt it.

import { lot } from "./lot.js";
import { action, byId, element, showError, tableRow } from "./page.js";
import { SavedFile, call, upload } from "./server.js";

let crops = [];
let polling = null;
const file = new SavedFile("labels");

const stateOf = (crop) => crop.state ?? crop.guess;

function save() {
  const labels = crops.filter((crop) => crop.state).map(({ frame, space, state }) => ({ frame, space, state }));
  file.save({ labels });
}

function tile(crop) {
  const caption = element("span");
  const picture = element("img", { src: crop.picture, alt: `Space ${crop.space}` });
  const button = element("button", { title: `${crop.frame}, space ${crop.space}` }, picture, caption);
  const update = () => {
    button.className = `crop ${stateOf(crop)}`;
    caption.textContent = stateOf(crop) + (stateOf(crop) === crop.guess ? "" : " ✎");
  };
  button.onclick = () => {
    crop.state = stateOf(crop) === "empty" ? "occupied" : "empty";
    update();
    save();
  };
  update();
  return button;
}

function showCrops(answer) {
  crops = answer.crops;
  file.revision = answer.revision;
  crops.forEach((crop) => lot.reserveName(crop.space));
  // Grouped, since a wrong one stands out among its like.
  const group = (state) => {
    const tiles = crops.filter((crop) => stateOf(crop) === state).map(tile);
    return tiles.length ? [element("h2", {}, `Should all be ${state}`), ...tiles] : [];
  };
  byId("crops").replaceChildren(...group("empty"), ...group("occupied"));
  byId("label-hint").textContent = crops.length
    ? "Judge the space inside the dashes, and click each crop whose state is wrong."
    : "Add frames from different times of day, then press Suggest.";
}

function describe({ labels, before, after, kept_base: keptBase, reason }) {
  const percent = (fraction) => `${(100 * fraction).toFixed(1)}%`;
  const verdict = element("p", { className: keptBase ? "trouble" : "" }, keptBase ? `Kept the base model: ${reason}.` : "The adapted model is in use.");
  if (!labels) return [verdict];
  const rows = [["Accuracy", "accuracy"], ["Balanced", "balanced_accuracy"]].map(([title, key]) => tableRow(title, percent(before[key]), percent(after[key])));
  const heading = element("tr", {}, ...["", "Before", "After"].map((text) => element("th", {}, text)));
  const note = `On your ${labels} labels, each held out. They are the hardest crops, so expect better in use.`;
  return [verdict, element("table", {}, heading, ...rows), element("p", { className: "note" }, note)];
}

async function followAdaptation() {
  clearTimeout(polling);
  const status = await call("GET", "adapt");
  const running = status.state === "running";
  const wasRunning = !byId("adapt-progress").hidden;
  byId("adapt-progress").hidden = !running;
  byId("adapt").hidden = running;
  if (status.progress) byId("adapt-progress").value = status.progress;
  else byId("adapt-progress").removeAttribute("value");
  const failure = status.detail ? [element("p", { className: "trouble" }, status.detail)] : [];
  byId("adapt-result").replaceChildren(...(status.result ? describe(status.result) : failure));
  if (running) polling = setTimeout(() => followAdaptation().catch(showError), 500);
  else if (wasRunning) await lot.load();
}

function showFrames() {
  byId("frame-count").textContent = `${lot.about.frames} in the workspace. The more varied, the better.`;
  byId("take-frame").hidden = !lot.about.has_camera;
}

export async function enter() {
  await Promise.all([file.settled(), lot.file.settled()]);
  showCrops(await call("GET", "labels"));
  await followAdaptation();
}

lot.addEventListener("change", showFrames);
byId("frame-files").onchange = action(async ({ target }) => {
  const files = [...target.files];
  for (const [index, picture] of files.entries()) {
    byId("frame-count").textContent = `Adding ${index + 1} of ${files.length}…`;
    await upload("frame", picture).catch(showError);
  }
  await lot.load();
});
byId("take-frame").onclick = action(async () => {
  await call("POST", "snapshot", {});
  await lot.load();
});
byId("suggest-form").onsubmit = action(async () => {
  await file.settled();
  byId("label-hint").textContent = "Looking through the frames…";
  showCrops(await call("POST", "suggestions", { count: byId("suggest-count").valueAsNumber }, file.revision));
});
byId("adapt").onclick = action(async () => {
  crops.forEach((crop) => (crop.state = stateOf(crop)));
  if (crops.length) save();
  await file.settled();
  await call("POST", "adapt");
  await followAdaptation();
});
