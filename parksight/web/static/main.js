import "./finder.js";
import * as label from "./label.js";
import { lot } from "./lot.js";
import * as mark from "./mark.js";
import * as match from "./match.js";
import { byId, clearError, showError } from "./page.js";
import * as watch from "./watch.js";

const STEPS = { mark, match, label, watch };
const CATCH_UP_MS = 3000;
const current = () => Object.keys(STEPS).find((name) => location.hash === `#${name}`) ?? "mark";

async function showStep() {
  for (const name of Object.keys(STEPS)) {
    byId(`step-${name}`).hidden = name !== current();
    document.querySelector(`nav [href="#${name}"]`).ariaCurrent = name === current() ? "step" : null;
  }
  clearError();
  await STEPS[current()].enter?.();
}

async function catchUp() {
  if (document.hidden) return;
  await lot.catchUp().then(() => clearError("workspace"), (error) => showError(error, error.topic ?? "workspace"));
}

async function keepUp() {
  await catchUp();
  setTimeout(keepUp, CATCH_UP_MS);
}

lot.addEventListener("change", () => (byId("name").textContent = lot.about.name ?? ""));
addEventListener("keydown", (event) => document.querySelector("dialog[open]") || STEPS[current()].onKey?.(event));
addEventListener("hashchange", () => showStep().catch(showError));
addEventListener("visibilitychange", catchUp);
lot.resume();
// A fault in one file is reported, and hides no screen.
await lot.load().catch((error) => showError(error, error.topic ?? "workspace"));
showStep().catch(showError);
setTimeout(keepUp, CATCH_UP_MS);
