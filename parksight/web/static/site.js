// What the site's screens share: a camera's address on the server, counts as a bar, and times.

import { element } from "./page.js";
import { fetchJson } from "./polling.js";

export const STATES = ["empty", "occupied", "unknown"];

export const cameraPath = (name) => `/cameras/${encodeURIComponent(name)}/`;

export const total = (counts) => STATES.reduce((sum, state) => sum + counts[state], 0);

/** With nothing seen, "0 free" would read as a full car park. */
export const freeCount = (counts) => (counts.empty + counts.occupied ? counts.empty.toLocaleString() : "–");

export function meter(counts) {
  const parts = STATES.filter((state) => counts[state]).map((state) => {
    const part = element("i", { className: state });
    part.style.flexGrow = counts[state];
    return part;
  });
  const label = STATES.map((state) => `${counts[state]} ${state}`).join(", ");
  return element("div", { className: "meter", role: "img", ariaLabel: label, title: label }, ...parts);
}

/** The server writes times in the site's own zone, so its clock is read off the text. */
export function clock(time, now) {
  const day = time.slice(0, 10);
  return day === now.slice(0, 10) ? time.slice(11, 16) : `${day} ${time.slice(11, 16)}`;
}

export function duration(from, to) {
  const seconds = Math.max(Math.round((new Date(to) - new Date(from)) / 1000), 0);
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days} d ${hours % 24} h`;
  if (hours) return `${hours} h ${minutes % 60} min`;
  return minutes ? `${minutes} min` : `${seconds} s`;
}

export function send(method, path, body) {
  const request = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return fetchJson(path, request, 20000);
}
