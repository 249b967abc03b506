import * as label from "./label.js";
import { lot } from "./lot.js";
import * as mark from "./mark.js";
import * as match from "./match.js";
import { byId, showError } from "./page.js";
import * as watch from "./watch.js";

const STEPS = { mark, match, label, watch };
const current = () => Object.keys(STEPS).find((name) => location.hash === `#${name}`) ?? "mark";

async function showStep() {
  for (const name of Object.keys(STEPS)) {
    byId(`step-${name}`).hidden = name !== current();
    document.querySelector(`nav [href="#${name}"]`).ariaCurrent = name === current() ? "step" : null;
  }
  byId("alert").hidden = true;
  await STEPS[current()].enter();
}

byId("dismiss").onclick = () => (byId("alert").hidden = true);
addEventListener("keydown", (event) => STEPS[current()].onKey?.(event));
addEventListener("hashchange", () => showStep().catch(showError));
lot.load().then(showStep).catch(showError);
