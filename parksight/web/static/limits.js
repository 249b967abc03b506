// The site's time limits, listed and set on the History screen.

import { byId, element, tableRow } from "./page.js";
import { fetchJson } from "./polling.js";
import { send } from "./site.js";

const form = byId("limit-form");
const where = ({ kind, zone }) => [kind && `kind ${kind}`, zone && `zone ${zone}`].filter(Boolean).join(" in ");

function row(limit) {
  const remove = element("button", { ariaLabel: `Remove the limit for ${where(limit)}` }, "Remove");
  const query = new URLSearchParams(["kind", "zone"].filter((key) => limit[key]).map((key) => [key, limit[key]]));
  remove.onclick = () => show(send("DELETE", `/api/limits?${query}`));
  const minutes = limit.minutes ? `${limit.minutes} min` : "no parking";
  return tableRow(where(limit), minutes, limit.spaces || "none: check the name", limit.picture ? "yes" : "no", remove);
}

async function show(request) {
  try {
    const { limits, kinds, zones } = await request;
    const groups = [...kinds.map((kind) => ({ kind })), ...zones.map((zone) => ({ zone }))];
    const chosen = form.where.value;
    const option = (group) => element("option", { value: JSON.stringify(group), selected: JSON.stringify(group) === chosen }, where(group));
    form.where.replaceChildren(...groups.map(option));
    byId("limit-rows").replaceChildren(...limits.map(row));
    byId("limit-table").hidden = !limits.length;
    byId("no-groups").hidden = groups.length > 0;
    form.hidden = !groups.length;
    byId("limit-fault").textContent = "";
  } catch (error) {
    byId("limit-fault").textContent = error.message;
  }
}

form.onsubmit = (event) => {
  event.preventDefault();
  const limit = { ...JSON.parse(form.where.value), minutes: form.minutes.valueAsNumber, picture: form.picture.checked };
  show(send("PUT", "/api/limits", limit));
};

export const showLimits = () => show(fetchJson("/api/limits"));
