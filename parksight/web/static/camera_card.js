// One camera on the home screen: its picture with the spaces drawn on it, its counts and its health.

import { editCamera } from "./camera_form.js";
import { action, counted, element, sentence } from "./page.js";
import { fetchJson } from "./polling.js";
import { cameraPath, clock, duration, freeCount, meter, send, total } from "./site.js";

const STATUS_NAMES = {
  starting: "Connecting", live: "Live", unreadable: "Cannot see", lost: "Lost", failed: "Stopped",
  recorded: "Recording", unset: "Not set up", offline: "No answer",
};
const PICTURE_EACH_MS = 5000;
const PICTURE_OLD_MS = 15000;
const OFFERS_EACH_MS = 60000;

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function describe(camera, now) {
  if (camera.status === "unset") return total(camera) ? "Give this camera's address under Settings." : "Open this camera to mark its spaces.";
  const seen = camera.last_frame && `Last picture ${duration(camera.last_frame, now)} ago.`;
  if (camera.problem) return `${sentence(camera.problem)} ${(camera.status === "lost" && seen) || ""}`;
  return camera.status === "recorded" && camera.last_frame ? `Not live: recorded at ${clock(camera.last_frame, now)}.` : "";
}

export class CameraCard {
  #picture = element("img", { alt: "", hidden: true });
  #spaces = svg("svg", { "aria-hidden": "true" });
  #status = element("span", { className: "status" });
  #count = element("span", { className: "count" });
  #meter = element("div");
  #note = element("p", { className: "note" });
  #trust = element("button", { hidden: true }, "Trust this certificate");
  #offers = element("a", { className: "note", hidden: true });
  #offersAskedAt = 0;
  #view;
  #asked = { at: 0, about: "" };
  #drawnAt = 0;
  #isLoading = false;

  constructor(name) {
    this.path = cameraPath(name);
    this.#view = element("a", { className: "view", ariaLabel: `Open ${name}` }, this.#picture, this.#spaces, this.#status);
    const settings = element("button", { ariaLabel: `Settings of ${name}`, onclick: action(() => editCamera(name)) }, "Settings");
    const title = element("div", { className: "title" }, element("h3", { title: name }, name), this.#count, settings);
    this.node = element("article", { className: "panel camera" },
      this.#view, element("div", { className: "about" }, title, this.#meter, this.#note, this.#offers, this.#trust));
  }

  show(camera, site) {
    this.node.dataset.status = camera.status;
    this.#view.href = this.path + (total(camera) ? "#watch" : "");
    this.#status.textContent = STATUS_NAMES[camera.status];
    this.#count.replaceChildren(...(total(camera) ? [element("b", {}, freeCount(camera)), ` free of ${total(camera)}`] : []));
    this.#meter.replaceChildren(meter(camera));
    this.#note.textContent = describe(camera, site.time);
    this.#note.classList.toggle("trouble", Boolean(camera.problem) && camera.status !== "unset");
    const [certificate] = camera.problem?.match(/sha256:[0-9a-f]{64}/) ?? [];
    this.#trust.hidden = !certificate;
    this.#trust.onclick = action(() => send("PUT", `${this.path}api/camera`, { settings: { certificate } }));
    if (camera.status !== "offline") this.#refreshPicture(camera, new Set(site.overstays.map(({ id }) => id)));
    this.#markAge();
  }

  #markAge() {
    this.node.classList.toggle("old", Date.now() - this.#drawnAt > PICTURE_OLD_MS);
  }

  async #refreshPicture(camera, overstays) {
    const about = [camera.status, camera.empty, camera.occupied, overstays.size].join();
    const { top, bottom } = this.node.getBoundingClientRect();
    const isInView = bottom > -innerHeight / 2 && top < 1.5 * innerHeight;
    const isDue = about !== this.#asked.about || Date.now() - this.#asked.at > PICTURE_EACH_MS;
    if (this.#isLoading || !isInView || !isDue) return;
    this.#asked = { at: Date.now(), about };
    this.#isLoading = true;
    const preview = await fetchJson(`${this.path}api/preview`).catch(() => null);
    this.#isLoading = false;
    if (preview) this.#draw(preview, overstays);
    if (total(camera) && Date.now() - this.#offersAskedAt > OFFERS_EACH_MS) await this.#refreshOffers();
  }

  async #refreshOffers() {
    this.#offersAskedAt = Date.now();
    const { offers } = await fetchJson(`${this.path}api/finder/offers`).catch(() => ({ offers: [] }));
    const textContent = `Cars keep parking in ${counted(offers.length, "place")} outside any space`;
    Object.assign(this.#offers, { hidden: !offers.length, href: `${this.path}#mark`, textContent });
  }

  #draw({ picture, size, spaces }, overstays) {
    this.#drawnAt = Date.now();
    this.#markAge();
    this.#picture.hidden = !picture;
    if (!picture) return this.#spaces.replaceChildren();
    this.#picture.src = picture;
    this.#spaces.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
    this.#spaces.replaceChildren(...spaces.map(({ place, state, outline }) =>
      svg("polygon", { points: outline.join(" "), class: overstays.has(place) ? "overstay" : state }, svg("title", {}, `${place}: ${state}`))));
  }
}
