// Step 4: the live picture and its counts.

import { byId, element, loadPicture, showCounts } from "./page.js";
import { call } from "./server.js";
import { drawSpaces } from "./shapes.js";
import { Viewport } from "./viewport.js";

const PAUSE_MS = 1000;

let spaces = [];
let shownTime = null;
const view = new Viewport(byId("watch-canvas"), { paint: (context) => drawSpaces(context, view, spaces) });

function show(caption, isTrouble) {
  const empty = spaces.filter((space) => space.state === "empty");
  showCounts(byId("watch-counts"), spaces.map((space) => space.state));
  byId("empty-spaces").replaceChildren(...empty.map((space) => element("span", {}, space.id)));
  byId("watch-hint").textContent = caption;
  byId("watch-hint").classList.toggle("trouble", isTrouble);
  view.redraw();
}

async function update() {
  try {
    const now = await call("GET", "view");
    if (now.size && now.time !== shownTime) view.show(await loadPicture("live"), now.size);
    shownTime = now.time;
    spaces = now.spaces.map((space, index) => ({ ...space, outline: now.outlines[index] }));
    const origin = now.live ? `Live at ${new Date(now.time).toLocaleTimeString()}.` : `Not live: this is the last frame, ${now.frame}. Give a camera's address under Mark.`;
    show(now.problem ?? origin + (now.alignment ? " The camera has moved, and the spaces with it." : ""), Boolean(now.problem));
  } catch (error) {
    // Old states must not pass for present ones.
    spaces = spaces.map((space) => ({ ...space, state: "unknown" }));
    show(error.message, true);
  }
}

let running = false;

export async function enter() {
  if (running) return;
  running = true;
  while (!byId("step-watch").hidden) {
    if (!document.hidden) await update();
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
  running = false;
}
