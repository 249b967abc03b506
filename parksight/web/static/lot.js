// The lot being edited: what the server has saved, with this tab's unanswered edits on top.

import { adoptNames, foreseen, inverse, randomName, spaceEdit } from "./edits.js";
import { clearError, counted, loadPicture, showError, showNotice, someOf } from "./page.js";
import { Outbox, call } from "./server.js";

const MOST_UNDOS = 200;
const MOST_REFUSALS_SHOWN = 4;
const STORAGE_KEY = `parksight:${location.pathname}`;

export function corners(space) {
  if (space.polygon) return space.polygon;
  if (space.point) return [space.point];
  const [left, top, right, bottom] = space.box;
  return [[left, top], [right, top], [right, bottom], [left, bottom]];
}

class Lot extends EventTarget {
  /** The server's last word. The lists below are never changed in place. */
  about = { spaces: [], identities: [], pairs: [], left_out: [], scale: null, problems: {} };
  spaces = [];
  pairs = [];
  leftOut = [];
  scale = null;
  /** By identity, on the marked picture. */
  states = new Map();
  picture = null;
  /** Steps are `{edits, change}`: what was last sent for the step, and under which id. */
  past = [];
  future = [];
  #pictureToken = null;
  // Answers are numbered as they are asked for, so that a slow one cannot replace a newer one.
  #asked = 0;
  #shown = 0;
  #refusals = [];
  #outbox = new Outbox("POST", "edits", {
    onAnswer: (answer, change) => this.#answered(answer, change),
    onRefused: (error, change) => this.#answered({ made: [], refusals: [error.message], now: {} }, change),
  });

  get isSaved() {
    return !this.#outbox.waiting.length;
  }

  settled() {
    return this.#outbox.settled();
  }

  /** Undo, and edits that were not answered, outlast a reload of the tab. */
  resume() {
    const { past = [], future = [], waiting = [] } = JSON.parse(sessionStorage.getItem(STORAGE_KEY)) ?? {};
    Object.assign(this, { past, future });
    waiting.forEach((change) => this.#outbox.send(change));
    sessionStorage.removeItem(STORAGE_KEY);
    // A phone may drop a hidden tab without another word.
    addEventListener("visibilitychange", () => (document.hidden ? this.#store() : sessionStorage.removeItem(STORAGE_KEY)));
    addEventListener("pagehide", () => this.#store());
  }

  #store() {
    const { past, future } = this;
    const { waiting } = this.#outbox;
    try {
      sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ waiting }));
      sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ waiting, past, future }));
    } catch {
      // The browser has no room for more, and what matters most went first.
    }
  }

  async load() {
    await this.settled();
    const number = ++this.#asked;
    const about = await call("GET", "workspace");
    const isNew = about.picture !== this.#pictureToken;
    const picture = isNew ? about.has_picture && (await loadPicture("camera")) : this.picture;
    if (number < this.#shown) return;
    this.#shown = number;
    const stateOf = new Map(about.states);
    this.states = new Map(about.spaces.map((space, index) => [about.identities[index], stateOf.get(space.id)]));
    Object.assign(this, { about, picture: picture || null });
    this.#pictureToken = about.picture;
    this.#changed();
  }

  /** Take up what other tabs and programs have saved. */
  async catchUp() {
    if (!this.isSaved) return;
    const { version } = await call("GET", "workspace/version");
    if (version !== this.about.version) await this.load();
  }

  /** Edits that add spaces, naming those that have no name or one that is taken. */
  additions(shapes, staying = this.spaces) {
    const taken = new Set(staying.map((space) => space.id));
    // An identity begins with the space's first name, which undoing a rename needs to find free.
    const spokenFor = new Set([...shapes.map((shape) => shape.id), ...staying.map((space) => space.identity.split("~")[0])]);
    let number = 1;
    return shapes.map((shape) => {
      let { id } = shape;
      while (!id || taken.has(id) || (id !== shape.id && spokenFor.has(id))) id = String(number++);
      taken.add(id);
      return { ...spaceEdit(null, { ...shape, id, identity: `${id}~${randomName()}` }), new: true };
    });
  }

  /** Returns the identities of the new spaces. */
  add(shapes) {
    const edits = this.additions(shapes);
    this.edit(edits);
    return edits.map((edit) => edit.identity);
  }

  /** `change(space)` gives what each space becomes, or null to delete it. */
  update(spaces, change) {
    this.edit(spaces.map((space) => spaceEdit(space, change(space))));
  }

  /** One step. Its coordinates are in the pictures now shown, unless an edit names others. */
  edit(edits) {
    if (!edits.length) return;
    const { picture, satellite } = this.about;
    const step = { edits: edits.map((edit) => ({ before: null, after: null, picture, satellite, ...edit })) };
    const isFirstPicture = edits.some(({ what, before }) => what === "camera" && !before);
    if (!isFirstPicture) this.past = [...this.past.slice(1 - MOST_UNDOS), step];
    this.future = [];
    this.#send(step);
  }

  /** For a swap of pictures. Once it is made, says so with an offer to undo it. */
  async editAndTell(edits, notice) {
    this.edit(edits);
    const step = this.past.at(-1);
    await this.load();
    if (notice && step && step === this.past.at(-1)) showNotice(notice, () => this.undo());
  }

  undo() {
    this.#reverse(this.past, this.future);
  }

  redo() {
    this.#reverse(this.future, this.past);
  }

  #reverse(from, to) {
    const step = from.pop();
    if (!step) return;
    step.edits = inverse(step.edits);
    to.push(step);
    this.#send(step);
  }

  #send(step) {
    this.#refusals = [];
    ["action", "refusals", "notice"].forEach((topic) => clearError(topic));
    step.change = randomName();
    this.#outbox.send({ id: step.change, edits: step.edits });
    this.#changed();
  }

  #answered({ made, refusals, already_marked: alreadyMarked, now }, change) {
    const steps = [...this.past, ...this.future];
    const renamings = adoptNames(change.edits, made, [...steps, ...this.#outbox.waiting].flatMap(({ edits }) => edits));
    if (renamings.length) showNotice(`Names were taken meanwhile: ${someOf(renamings)}`);
    const step = steps.find((step) => step.change === change.id);
    if (step) step.edits = made.filter(Boolean);
    this.past = this.past.filter(({ edits }) => edits.length);
    this.future = this.future.filter(({ edits }) => edits.length);
    this.#showRefusals(refusals);
    if (alreadyMarked) showNotice(`Left out ${counted(alreadyMarked, "space")}: marked already.`);
    // Spaces must never be drawn on another picture than their own; `load` brings both.
    if (now.picture === this.#pictureToken) this.about = { ...this.about, ...now };
    this.#shown = ++this.#asked;
    this.#changed();
    if (this.isSaved) this.load().catch(showError);
  }

  #showRefusals(refusals) {
    if (!refusals.length) return;
    this.#refusals.push(...refusals);
    const lines = this.#refusals.slice(0, MOST_REFUSALS_SHOWN).map((refusal) => `Not saved: ${refusal}`);
    if (this.#refusals.length > lines.length) lines.push(`And ${this.#refusals.length - lines.length} more`);
    showError(new Error(lines.join("\n")), "refusals");
  }

  #changed() {
    Object.assign(this, foreseen(this.about, this.#outbox.waiting.flatMap(({ edits }) => edits)));
    this.dispatchEvent(new Event("change"));
  }
}

export const lot = new Lot();
