// The bar above Mark and Match: tools, Undo, Redo and Fit, and their keys.

import { lot } from "./lot.js";
import { showNotice } from "./page.js";

export class Toolbar {
  /** `cancel()` drops unfinished clicks, and says whether there were any: Undo takes those first. */
  constructor(bar, { tools, views, choose, cancel }) {
    Object.assign(this, { bar, tools, views, onChoose: choose, cancel });
    const commands = { undo: () => this.undo(), redo: () => lot.redo(), fit: () => this.fit() };
    bar.addEventListener("click", ({ target }) => {
      const { tool, command } = target.closest("button")?.dataset ?? {};
      if (tool) this.choose(tool);
      commands[command]?.();
    });
  }

  choose(name) {
    this.tool = name;
    for (const button of this.bar.querySelectorAll("[data-tool]")) button.ariaPressed = button.dataset.tool === name;
    this.onChoose(name);
  }

  refresh(hasUnfinishedClicks) {
    this.bar.querySelector("[data-command=undo]").disabled = !lot.past.length && !hasUnfinishedClicks;
    this.bar.querySelector("[data-command=redo]").disabled = !lot.future.length;
  }

  undo() {
    if (this.cancel()) return;
    const edits = lot.past.at(-1)?.edits;
    lot.undo();
    const showsUnderMark = edits?.some(({ what }) => what === "space" || what === "camera");
    if (edits && !showsUnderMark && location.hash !== "#match") showNotice("That undid a step under Match.");
  }

  fit() {
    this.views.forEach((view) => view.fit());
  }

  /** `plain` and `withControl` map a step's own keys, in lower case, to functions. */
  onKey(event, plain = {}, withControl = {}) {
    if (event.target instanceof HTMLInputElement || event.altKey) return;
    const zoom = (factor) => () => this.views.forEach((view) => view.zoom(factor));
    const tools = Object.entries(this.tools).map(([name, { key }]) => [key, () => this.choose(name)]);
    const keys = event.ctrlKey || event.metaKey
      ? { z: () => (event.shiftKey ? lot.redo() : this.undo()), y: () => lot.redo(), ...withControl }
      : { ...Object.fromEntries(tools), f: () => this.fit(), "+": zoom(1.3), "=": zoom(1.3), "-": zoom(1 / 1.3), ...plain };
    const respond = keys[event.key.toLowerCase()];
    if (!respond) return;
    event.preventDefault();
    respond();
  }
}
