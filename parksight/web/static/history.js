// The History screen. What it shows is in its address, so it can be bookmarked and gone back to.

import { drawCharts } from "./history_charts.js";
import { showLimits } from "./limits.js";
import { byId, element } from "./page.js";
import { fetchJson } from "./polling.js";

const SCOPES = { zone: "Zones", kind: "Kinds", space: "Spaces" };
const USUAL_DAYS = "7";
const LONGEST_WAIT_MS = 120_000;
const REFRESH_MS = 60_000;

let newestRequest = 0;
let shownHtml = "";

function currentQuery() {
  const query = new URLSearchParams(location.search);
  if (!query.has("from") && !query.has("days")) query.set("days", USUAL_DAYS);
  return query;
}

/** Replaces some keys of the address; null takes one out. */
function go(changes) {
  const query = new URLSearchParams(location.search);
  for (const [key, value] of Object.entries(changes)) value ? query.set(key, value) : query.delete(key);
  history.pushState(null, "", `?${query}`);
  return load();
}

const chooseScope = (kind, name) => go({ zone: null, kind: null, space: null, ...(kind && { [kind]: name }) });

function showChoices({ site, scopes, from, to }, query) {
  const group = ([kind, label]) => element("optgroup", { label, hidden: !scopes[kind].length }, ...scopes[kind].map((name) =>
    element("option", { value: JSON.stringify([kind, name]), selected: query.get(kind) === name }, name)));
  if (document.activeElement !== byId("scope") || !byId("scope").length) {
    byId("scope").replaceChildren(element("option", { value: "[]" }, "The whole site"), ...Object.entries(SCOPES).map(group));
  }
  for (const [id, day] of Object.entries({ from, to })) if (document.activeElement !== byId(id)) byId(id).value = day;
  for (const button of byId("spans").children) button.ariaPressed = button.dataset.days === query.get("days");
  for (const link of byId("downloads").children) link.href = `/api/history/${link.dataset.file}?${query}`;
  byId("name").textContent = site;
  byId("choices").hidden = false;
}

function showFigures(html) {
  if (html === shownHtml) return;
  const wasOpen = byId("use")?.open;
  byId("figures").innerHTML = shownHtml = html; // the server's template has escaped all text
  if (wasOpen && byId("use")) byId("use").open = true;
  if (html) drawCharts(byId("figures"));
}

function showFault(text) {
  Object.assign(byId("history-fault"), { textContent: text, hidden: !text });
}

async function load() {
  const [request, query] = [++newestRequest, currentQuery()];
  byId("figures").ariaBusy = true;
  const answer = await fetchJson(`/api/history/screen?${query}`, {}, LONGEST_WAIT_MS).catch((error) => ({ html: "", fault: error.message }));
  if (request !== newestRequest) return;
  if (answer.scopes) showChoices(answer, query);
  showFigures(answer.html);
  showFault(answer.fault);
  byId("figures").ariaBusy = false;
}

byId("scope").onchange = () => {
  byId("scope").blur();
  chooseScope(...JSON.parse(byId("scope").value));
};
byId("spans").onclick = ({ target }) => target.dataset.days && go({ days: target.dataset.days, from: null, to: null });
for (const id of ["from", "to"]) {
  // While a year is typed it passes through 0002, 0020 and 0202.
  byId(id).onchange = () => byId(id).value > "1971" && go({ days: null, from: byId("from").value, to: byId("to").value });
}
byId("figures").onclick = async ({ target }) => {
  const space = target.closest("[data-space]")?.dataset.space;
  if (!space) return;
  await chooseScope("space", space);
  scrollTo(0, 0);
};
addEventListener("popstate", load);
setInterval(() => document.hidden || load(), REFRESH_MS);
load();
showLimits();
