// The list of a camera's corrections, each of which can be undone.

import { action, clearError, counted, element } from "./page.js";
import { call } from "./server.js";

const PAGE = 6;

export class CorrectionsPanel {
  #limit = PAGE;
  #revision = null;
  #list = element("ul", { id: "corrections", className: "corrections" });
  #note = element("p", { className: "note" });
  #more = element("button", { hidden: true, onclick: action(() => this.#showMore()) }, "Show more");
  element = element("section", {}, element("h2", {}, "Corrections"), this.#note, this.#list, this.#more);

  /** `onUndo` is awaited after a correction has gone. */
  constructor(onUndo) {
    this.onUndo = onUndo;
  }

  /** Fetches the list again if the server's `revision` of it is new. */
  async follow(revision) {
    if (revision === this.#revision) return;
    this.#revision = revision;
    await this.#load().catch((error) => {
      this.#revision = null;
      throw error;
    });
  }

  async undo(id) {
    await call("DELETE", `corrections/${encodeURIComponent(id)}`);
    clearError("notice");
    await this.onUndo();
  }

  #showMore() {
    this.#limit *= 4;
    return this.#load();
  }

  async #load() {
    const { total, corrections } = await call("GET", `corrections?limit=${this.#limit}`);
    this.#list.replaceChildren(...corrections.map((correction) => this.#item(correction)));
    this.#more.hidden = corrections.length === total;
    this.#note.textContent = total ? `${counted(total, "correction")}, newest first.` : "None yet.";
  }

  #item({ id, space, state, time, label }) {
    const picture = element("img", { alt: "", loading: "lazy", src: `api/corrections/${encodeURIComponent(id)}/picture` });
    const when = `${label ? "Labelled " : ""}${time.slice(0, 10)} ${time.slice(11, 16)}`;
    const text = element("span", {}, element("b", {}, space), ` is ${state}`, element("small", {}, when));
    const undo = element("button", { ariaLabel: `Undo the correction of space ${space}`, onclick: action(() => this.undo(id)) }, "Undo");
    return element("li", { className: state }, picture, text, undo);
  }
}
