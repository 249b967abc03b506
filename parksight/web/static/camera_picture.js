// The picture that spaces are marked on, and the camera's address. Connecting never replaces the picture.

import { lot } from "./lot.js";
import { action, ask, byId, element, loadPicture, sentence, showNotice, someOf } from "./page.js";
import { call, sendFile } from "./server.js";
import { drawOutlines } from "./shapes.js";
import { Viewport } from "./viewport.js";

/** A picture with spaces where they would lie, for a question about them. */
export function preview(picture, size, outlines) {
  const canvas = element("canvas", { ariaLabel: "A preview" });
  const view = new Viewport(canvas, { paint: (context) => drawOutlines(context, view, outlines, "proposed") });
  view.show(picture, size);
  return element("div", { className: "stage" }, canvas);
}

function question({ recognised, outside }) {
  if (outside.length && recognised) return `The spaces move with it, but these fall outside it and would be deleted: ${someOf(outside)}.`;
  if (recognised) return "It shows the same view, and the spaces move with it. A daylight picture works best.";
  const doubt = lot.picture ? "It does not look like the picture that the spaces were marked on." : "There is no earlier picture to compare it with.";
  return `${doubt} Keep the spaces only if they lie on their stalls here.`;
}

async function chooseEdits(offer, alwaysAsk) {
  if (!lot.spaces.length && !lot.pairs.length) return offer.keep;
  const isSafe = offer.recognised && !offer.outside.length;
  if (isSafe && !alwaysAsk) return offer.keep;
  const picture = preview(await loadPicture(`offers/${offer.token}`), offer.size, offer.outlines);
  const choices = { keep: "Keep the spaces", clear: "Start with no spaces" };
  const choice = await ask("Mark on this picture?", [picture, element("p", {}, question(offer))], choices, { isRisky: !isSafe });
  return offer[choice] ?? [];
}

async function replacePicture(makeOffer, alwaysAsk = false) {
  await lot.load();
  const offer = await makeOffer();
  if (!offer.keep.length) return showNotice("That is the picture already in use.");
  const hadSpaces = lot.spaces.length > 0;
  const edits = await chooseEdits(offer, alwaysAsk);
  const moved = edits === offer.keep && offer.moved_px >= 0.5 ? ` The spaces moved with it, by about ${Math.round(offer.moved_px)} px.` : "";
  if (edits.length) await lot.editAndTell(edits, hadSpaces && `The picture is replaced.${moved}`);
}

const takePicture = () => replacePicture(() => call("POST", "pictures/offers/camera"), true);

function refresh() {
  const { picture: token, problems, has_camera: hasCamera, version } = lot.about;
  byId("no-picture").hidden = Boolean(lot.picture) || !version;
  byId("no-picture-title").textContent = token ? "The spaces have no picture" : "Start with a picture from your camera";
  byId("no-picture-reason").textContent = problems.picture
    ? `${sentence(problems.picture)} Upload it here, and the spaces stay.`
    : "Daylight and a half-full car park work best.";
  byId("take-picture").hidden = !hasCamera;
  byId("camera-note").textContent = hasCamera ? "A camera is connected. A new address replaces it." : "";
}

lot.addEventListener("change", refresh);
byId("camera-file").onchange = action(({ target }) => {
  const [file] = target.files;
  return file && replacePicture(() => sendFile("pictures/offers/camera", file));
});
byId("take-picture").onclick = action(takePicture);
byId("camera-form").onsubmit = action(async () => {
  await call("PUT", "camera", { address: byId("camera-address").value.trim() });
  byId("camera-address").value = "";
  await lot.load();
  if (lot.about.picture) showNotice("The address is saved. The camera's pictures appear under Watch.");
  else await takePicture();
});
