// The lot being edited, with undo. Spaces are as in a lot file, and are never changed in place.

import { byId, loadPicture } from "./page.js";
import { SavedFile, call } from "./server.js";

const MOST_UNDOS = 200;

export function corners(space) {
  if (space.polygon) return space.polygon;
  if (space.point) return [space.point];
  const [left, top, right, bottom] = space.box;
  return [[left, top], [right, top], [right, bottom], [left, bottom]];
}

class Lot extends EventTarget {
  spaces = [];
  states = new Map();
  picture = null;
  about = {};
  past = [];
  future = [];
  #saved = [];
  #usedNames = new Set();
  file = new SavedFile("lot", {
    onSaved: (answer) => {
      this.#saved = this.spaces;
      this.states = new Map(answer.states);
      this.#changed();
    },
    onRejected: () => {
      this.past.length = Math.max(this.past.lastIndexOf(this.#saved), 0);
      this.spaces = this.#saved;
      this.#changed();
    },
  });

  async load() {
    await this.file.settled();
    const about = await call("GET", "workspace");
    this.picture = about.has_picture ? await loadPicture("camera") : null;
    this.about = about;
    this.spaces = this.#saved = about.spaces;
    this.states = new Map(about.states);
    this.file.revision = about.revision;
    // A new space must not inherit the labels of a deleted one.
    about.labelled_spaces.forEach((name) => this.#usedNames.add(name));
    byId("name").textContent = about.name;
    this.#changed();
  }

  /** Add spaces, naming those that have no name or one that is taken. */
  add(shapes) {
    const taken = new Set([...this.#usedNames, ...this.spaces.map((space) => space.id)]);
    let number = 1;
    const named = shapes.map((shape) => {
      let id = shape.id;
      while (!id || taken.has(id)) id = String(number++);
      taken.add(id);
      return { ...shape, id };
    });
    this.edit([...this.spaces, ...named]);
  }

  reserveName(name) {
    this.#usedNames.add(name);
  }

  replace(old, ...changed) {
    this.edit(this.spaces.flatMap((space) => (space.id === old.id ? changed : [space])));
  }

  edit(spaces) {
    this.past = [...this.past.slice(-MOST_UNDOS), this.spaces];
    this.future = [];
    this.#set(spaces);
  }

  undo() {
    this.#travel(this.past, this.future);
  }

  redo() {
    this.#travel(this.future, this.past);
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.spaces);
    this.#set(from.pop());
  }

  #set(spaces) {
    this.spaces = spaces;
    this.file.save({ spaces });
    this.#changed();
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

export const lot = new Lot();
