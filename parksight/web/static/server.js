// Calls to the API, and saving that never overwrites what it has not seen.

import { byId, showError } from "./page.js";

const UPLOAD_LIMIT = 64 << 20;

export async function call(method, path, body, revision) {
  const isFile = body instanceof Blob;
  const headers = isFile ? {} : { "Content-Type": "application/json" };
  if (revision) headers["If-Match"] = revision;
  const request = { method, headers, body: isFile ? body : JSON.stringify(body) };
  const response = await fetch(`api/${path}`, request).catch(() => {
    throw new Error("The server does not answer.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  throw Object.assign(new Error(answer?.detail ?? response.statusText), { status: response.status });
}

export function upload(kind, file) {
  if (file.size > UPLOAD_LIMIT) throw new Error(`${file.name} is over the limit of 64 MB.`);
  return call("PUT", `pictures/${kind}?name=${encodeURIComponent(file.name)}`, file);
}

const files = [];

function showStatus() {
  const waiting = files.filter((file) => file.unsaved);
  byId("saved").textContent = waiting.some((file) => file.failed) ? "Not saved" : waiting.length ? "Saving…" : "Saved";
}

addEventListener("beforeunload", (event) => {
  if (files.some((file) => file.unsaved)) event.preventDefault();
});

/** One file on the server. Edits are sent one at a time, the newest replacing any that wait. */
export class SavedFile {
  revision = null;
  unsaved = null;
  failed = false;
  #sending = null;

  constructor(path, { onSaved = () => {}, onRejected = () => {} } = {}) {
    Object.assign(this, { path, onSaved, onRejected });
    files.push(this);
  }

  save(body) {
    this.unsaved = body;
    this.failed = false;
    showStatus();
    this.#sending ??= this.#send().finally(() => (this.#sending = null));
  }

  async settled() {
    await this.#sending;
    if (this.unsaved) throw new Error("Your last change is not saved. Reload the page.");
  }

  async #send() {
    while (this.unsaved && !this.failed) {
      const body = this.unsaved;
      try {
        const answer = await call("PUT", this.path, body, this.revision);
        this.revision = answer.revision;
        if (this.unsaved === body) {
          this.unsaved = null;
          this.onSaved(answer);
        }
      } catch (error) {
        showError(error);
        if (error.status === 400 || error.status === 422) {
          this.unsaved = null;
          this.onRejected();
        } else {
          this.failed = true;
          if (!error.status) setTimeout(() => this.unsaved && this.save(this.unsaved), 2000);
        }
      }
      showStatus();
    }
  }
}
