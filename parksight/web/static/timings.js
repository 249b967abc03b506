// How long marking takes with each tool, beside the paper's figures.

import { lot } from "./lot.js";
import { byId, tableRow } from "./page.js";
import { call } from "./server.js";

const LONGEST_PAUSE_MS = 10000; // a longer wait is a break, not the time taken to aim
const ROWS = [["row", "Row"], ["polygon", "Polygon", "polygon"], ["box", "Box", "box"], ["point", "Click", "square"]];

let last = 0;
let spent = 0;

export function restartClock() {
  [last, spent] = [performance.now(), 0];
}

export function tick() {
  const pause = performance.now() - last;
  last += pause;
  if (pause < LONGEST_PAUSE_MS) spent += pause;
}

export function recordTime(tool, spaces) {
  // A lost timing is not worth a message.
  if (spent) call("POST", "marking-time", { tool, spaces, seconds: spent / 1000 }).then(show, () => {});
}

function show(marking) {
  byId("timings").replaceChildren(...ROWS.map(([tool, title, paper]) => {
    const { spaces = 0, seconds } = marking[tool] ?? {};
    return tableRow(title, spaces, spaces ? (seconds / spaces).toFixed(1) : "–", lot.about.paper_seconds[paper] ?? "–");
  }));
}

lot.addEventListener("change", () => lot.about.paper_seconds && show(lot.about.marking));
