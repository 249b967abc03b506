// Small helpers for the page. Text always goes in as text, never as HTML.

const NOTICE_MS = 9000;

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const tableRow = (...cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const someOf = (names, most = 8) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");

/** The server's messages are clauses. One that starts with a file's name keeps its case. */
export const sentence = (text) =>
  text.replace(/^[a-z](?=[a-z']*( |$))/, (letter) => letter.toUpperCase()).replace(/[^.?…]$/, "$&.");

const messages = new Map();

function messageBox() {
  return byId("alert") ?? document.body.appendChild(element("div", { id: "alert", role: "alert" }));
}

function showMessage(topic, className, text, ...buttons) {
  const lines = text.split("\n").map(sentence);
  if (className === "error" && messages.get(topic)?.firstChild.textContent === lines.join("")) return null;
  clearError(topic);
  const close = element("button", { onclick: () => clearError(topic) }, "Close");
  const message = element("div", { className }, element("div", {}, ...lines.map((line) => element("p", {}, line))), ...buttons, close);
  messages.set(topic, message);
  messageBox().append(message);
  messageBox().hidden = false;
  return message;
}

/** It stays until `clearError` is called for its topic, which the next action does for the default. */
export function showError(error, topic = error.topic ?? "action") {
  showMessage(topic, "error", error.message);
}

export function clearError(topic = "action") {
  messages.get(topic)?.remove();
  messages.delete(topic);
  messageBox().hidden = !messages.size;
}

/** Says what has just been done, for a few seconds. */
export function showNotice(text, undo) {
  const buttons = undo ? [element("button", { onclick: undo }, "Undo")] : [];
  const message = showMessage("notice", "notice", text, ...buttons);
  setTimeout(() => message.isConnected && clearError("notice"), NOTICE_MS);
}

/** An event handler that disables its button while it works, and shows what goes wrong. */
export const action = (work) => async (event) => {
  if (event.type === "submit") event.preventDefault();
  const control = event.submitter ?? event.currentTarget;
  clearError();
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

/**
 * Resolves to the chosen button's key, or to null. `choices` maps keys to captions.
 * Enter takes the first, or cancels if the question `isRisky`.
 */
export function ask(title, content, choices, { isRisky = false } = {}) {
  const buttons = Object.entries(choices).map(([value, caption]) => element("button", { value }, caption));
  const cancel = element("button", { value: "", formNoValidate: true, autofocus: isRisky }, "Cancel");
  (isRisky ? cancel : buttons[0]).className = "primary";
  const form = element("form", { method: "dialog" }, element("h2", {}, title), ...content, element("div", { className: "choices" }, ...buttons, cancel));
  const dialog = document.body.appendChild(element("dialog", { ariaLabel: title }, form));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue || null);
    };
  });
}

export function showCounts(container, states) {
  const tile = (state) =>
    element("div", { className: state }, element("b", {}, states.filter((s) => s === state).length), state);
  container.replaceChildren(...["empty", "occupied", "unknown"].map(tile));
}

export async function loadPicture(kind) {
  const picture = new Image();
  picture.src = `api/pictures/${kind}?at=${Date.now()}`;
  await picture.decode().catch(() => {
    throw new Error("The picture could not be fetched.");
  });
  return picture;
}
