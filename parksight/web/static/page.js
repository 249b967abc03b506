// Small helpers for the page. Text always goes in as text, never as HTML.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const tableRow = (...cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));

export function showError(error) {
  byId("alert").firstElementChild.textContent = error.message;
  byId("alert").hidden = false;
}

/** An event handler that disables its button while it works, and shows what goes wrong. */
export const action = (work) => async (event) => {
  if (event.type === "submit") event.preventDefault();
  const control = event.submitter ?? event.currentTarget;
  byId("alert").hidden = true;
  control.disabled = true;
  try {
    await work(event);
  } catch (error) {
    showError(error);
  } finally {
    control.disabled = false;
    if (control.type === "file") control.value = "";
  }
};

export function showCounts(container, states) {
  const tile = (state) =>
    element("div", { className: state }, element("b", {}, states.filter((s) => s === state).length), state);
  container.replaceChildren(...["empty", "occupied", "unknown"].map(tile));
}

export async function loadPicture(kind) {
  const picture = new Image();
  picture.src = `api/pictures/${kind}?at=${Date.now()}`;
  await picture.decode();
  return picture;
}
