// Which spaces are selected, and the panel that names them, groups them and deletes them.

import { lot } from "./lot.js";
import { action, byId, counted, element, showNotice } from "./page.js";

const USUAL_KINDS = ["accessible", "charging", "loading", "motorcycle", "reserved"];
const GROUPINGS = ["zone", "kind"];

let identities = new Set();

export const selectionEvents = new EventTarget();
export const selected = () => lot.spaces.filter((space) => identities.has(space.identity));

export function select(spaces) {
  // Leaving a field saves what was typed there, and that belongs to the old selection.
  if (byId("selected").contains(document.activeElement)) document.activeElement.blur();
  identities = new Set(spaces.map((space) => space.identity));
  refresh();
  selectionEvents.dispatchEvent(new Event("change"));
}

export const toggle = (space) =>
  select(identities.has(space.identity) ? selected().filter((other) => other !== space) : [...selected(), space]);

export function deleteSelected() {
  const spaces = selected();
  lot.update(spaces, () => null);
  if (spaces.length > 1) showNotice(`Deleted ${counted(spaces.length, "space")}.`, () => lot.undo());
}

const valuesOf = (spaces, key) => [...new Set(spaces.map((space) => space[key]))];

function showField(key, spaces) {
  const [field, values] = [byId(key === "id" ? "space-name" : `space-${key}`), valuesOf(spaces, key)];
  if (field !== document.activeElement) field.value = (values.length === 1 && values[0]) || "";
  field.placeholder = values.length > 1 ? "several" : "none";
}

function groupsBy(key) {
  const groups = Map.groupBy(lot.spaces.filter((space) => space[key]), (space) => space[key]);
  const options = new Set([...groups.keys(), ...(key === "kind" ? USUAL_KINDS : [])]);
  byId(`${key}s`).replaceChildren(...[...options].map((value) => element("option", { value })));
  return [...groups].map(([value, spaces]) => ({ key, value, count: spaces.length }));
}

let shownGroups = "";

function showGroups() {
  const groups = GROUPINGS.flatMap(groupsBy);
  if (JSON.stringify(groups) === shownGroups) return;
  shownGroups = JSON.stringify(groups);
  byId("groups").replaceChildren(...groups.map(({ key, value, count }) => {
    const onclick = () => select(lot.spaces.filter((space) => space[key] === value));
    return element("button", { title: `Select this ${key}`, onclick }, element("small", {}, key), value, element("b", {}, count));
  }));
}

function refresh() {
  const spaces = selected();
  byId("selected").hidden = !spaces.length;
  byId("selected-count").textContent = `${counted(spaces.length, "space")} selected`;
  byId("selection").hidden = byId("bay-line").hidden = spaces.length !== 1;
  byId("select-all").hidden = !lot.spaces.length;
  for (const key of ["id", "bay", ...GROUPINGS]) showField(key, spaces);
  showGroups();
}

function setAll(key, text) {
  const value = text.trim() || undefined;
  lot.update(selected().filter((space) => space[key] !== value), (space) => ({ ...space, [key]: value }));
}

lot.addEventListener("change", refresh);
byId("select-all").onclick = () => select(lot.spaces);
byId("delete").onclick = deleteSelected;
for (const key of ["bay", ...GROUPINGS]) {
  const field = byId(`space-${key}`);
  field.onchange = () => setAll(key, field.value);
  field.onkeydown = (event) => event.key === "Enter" && field.blur();
  byId(`clear-${key}`).onclick = () => setAll(key, "");
}
byId("space-name").onchange = () => byId("selection").requestSubmit();
byId("selection").onsubmit = action(() => {
  const [[space], id] = [selected(), byId("space-name").value.trim()];
  if (lot.spaces.some((other) => other !== space && other.id === id)) throw new Error(`Another space is already called ${id}.`);
  if (id) setAll("id", id);
  document.activeElement.blur();
});
