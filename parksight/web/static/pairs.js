// The table of point pairs, and what their fit says of them.

import { lot } from "./lot.js";
import { byId, element, sentence, tableRow } from "./page.js";

const pixels = (value) => (value == null ? "–" : value.toFixed(1));

export function remarkOn(index, fit) {
  if (fit?.outliers.includes(index + 1)) return "mis-clicked";
  return fit?.suspects.includes(index + 1) ? "suspect" : "";
}

function agreement({ outliers, rms_px: error }) {
  const leftOut = outliers.length ? `Not used, as mis-clicked: ${outliers.join(", ")}. The others` : "The pairs";
  return `${leftOut} agree to about ${pixels(error)} px.`;
}

export function showPairs(fit) {
  byId("pairs").replaceChildren(...lot.pairs.map((pair, index) => {
    const [point, remark] = [fit?.points[index], remarkOn(index, fit)];
    const remove = element("button", { ariaLabel: `Remove pair ${index + 1}`, onclick: () => lot.edit([{ what: "pair", before: pair }]) }, "×");
    const row = tableRow(`${index + 1} ${remark}`, pixels(point?.error_px), pixels(point?.leave_one_out_px), remove);
    return Object.assign(row, { className: remark && "trouble" });
  }));
  const doubt = sentence(fit?.warning ?? "");
  byId("pairs-table").hidden = !lot.pairs.length;
  byId("fit-note").textContent = doubt || (fit ? agreement(fit) : "");
  byId("fit-note").classList.toggle("trouble", Boolean(doubt));
}
