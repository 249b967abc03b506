// A row whose four corners are clicked, while its number of spaces is asked for.

import { action, byId, showError } from "./page.js";
import { call } from "./server.js";

const form = byId("row-form");
const count = byId("row-count");

export class RowForm {
  corners = null;
  preview = [];
  #latestRequest = 0;

  constructor({ view, onAdd, onCancel }) {
    Object.assign(this, { view, onCancel });
    form.oninput = () => this.update();
    byId("row-cancel").onclick = onCancel;
    byId("row-turn").onclick = () => {
      this.corners.push(this.corners.shift());
      this.update();
    };
    form.onsubmit = action(async () => {
      if (await this.#divide()) onAdd(this.preview);
    });
  }

  open(corners) {
    Object.assign(this, { corners, preview: [] });
    if (!count.checkValidity()) count.value = count.defaultValue;
    const lowest = Math.max(...corners.map((corner) => this.view.toScreen(corner)[1]));
    form.classList.toggle("at-top", lowest > this.view.canvas.clientHeight - 80);
    form.hidden = false;
    // On a phone, the keyboard would hide the row.
    if (matchMedia("(pointer: fine)").matches) {
      count.focus();
      count.select();
    }
    this.#divide().catch((error) => {
      showError(error);
      if (error.status) this.onCancel();
    });
  }

  close() {
    this.corners = null;
    this.#latestRequest++;
    if (form.contains(document.activeElement)) document.activeElement.blur();
    form.hidden = true;
  }

  update() {
    if (form.checkValidity()) this.#divide().catch(showError);
  }

  /** False if the row was changed or given up meanwhile. */
  async #divide() {
    const request = ++this.#latestRequest;
    const { polygons } = await call("POST", "row", {
      corners: this.corners,
      count: count.valueAsNumber,
      depth: byId("row-double").checked ? 2 : 1,
      level: byId("row-level").checked,
    });
    if (request !== this.#latestRequest) return false;
    this.preview = polygons;
    this.view.redraw();
    return true;
  }
}
