// The satellite image's scale: what it is taken to be, a field to type it in, and a ruler.

import { lot } from "./lot.js";
import { ask, byId, element, sentence, showError } from "./page.js";
import { drawOutlines, drawText } from "./shapes.js";

const SPACE_M = [2.6, 5];
const ORIGINS = {
  given: "As you gave it. Clear the field to have it worked out.",
  estimated: "Estimated from the size of the stalls. The Ruler can check it.",
};

const field = byId("resolution");
let shownText = "";

/** Whether the field holds something that the proposals do not yet rest on. */
export const isScaleTyped = () => field.value !== shownText;

function setScale(metresPerPixel) {
  if (metresPerPixel !== null && !(metresPerPixel >= field.min && metresPerPixel <= field.max)) {
    field.value = shownText;
    return showError(new Error(`That scale was not used: a map's picture has ${field.min} to ${field.max} m per pixel.`));
  }
  if (metresPerPixel === lot.scale) field.value = shownText;
  else lot.edit([{ what: "scale", before: lot.scale, after: metresPerPixel, picture: null }]);
}

/** `satellite` is what the server says of the image, if it has opened one. */
export function showScale(satellite) {
  const { metres_per_pixel: used, resolution_from: origin, resolution_doubt: doubt } = satellite ?? {};
  const scale = lot.scale ?? used;
  const text = scale ? String(Number(scale.toPrecision(4))) : "";
  if (text !== shownText || field !== document.activeElement) field.value = shownText = text;
  field.disabled = !lot.about.satellite;
  const note = doubt ? `${sentence(doubt)} Measure it with the Ruler, or type it.` : ORIGINS[origin] ?? `From ${origin}.`;
  byId("resolution-note").textContent = origin ? note : "";
  byId("resolution-note").classList.toggle("trouble", Boolean(doubt));
}

/** One space as large as the scale makes it, to hold against the real ones. */
export function drawSampleSpace(context, view, metresPerPixel) {
  const [width, length] = SPACE_M.map((metres) => metres / metresPerPixel);
  const [left, bottom] = view.toPicture([12, view.canvas.clientHeight - 12]);
  drawOutlines(context, view, [[[left, bottom], [left + width, bottom], [left + width, bottom - length], [left, bottom - length]]], "draft");
  const [x, y] = view.toScreen([left + width, bottom]);
  drawText(context, "A space at this scale", x + 78, y - 7);
}

export async function askForLength([[ax, ay], [bx, by]]) {
  const amount = element("input", { type: "number", step: "any", min: 0.1, required: true, ariaLabel: "Length" });
  const units = [[`spaces side by side (${SPACE_M[0]} m each)`, SPACE_M[0]], ["metres", 1], ["feet", 0.3048]];
  const unit = element("select", { ariaLabel: "Unit" }, ...units.map(([name, value]) => element("option", { value }, name)));
  if (!(await ask("How long is that line?", [element("div", { className: "line" }, amount, unit)], { use: "Set the scale" }))) return;
  setScale(Number(((amount.valueAsNumber * unit.value) / Math.hypot(bx - ax, by - ay)).toPrecision(4)));
}

field.onchange = () => setScale(field.value === "" ? null : field.valueAsNumber);
