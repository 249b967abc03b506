// Calls to the API, and saving that outlasts a lost connection.

import { byId, clearError, showError } from "./page.js";

const UPLOAD_LIMIT = 64 << 20;
const RETRY_MS = 1500;
const ANSWER_WITHIN_MS = 30000;
const WORTH_RETRYING = [undefined, 401, 502, 503, 504];

export async function call(method, path, body, revision, signal) {
  const isFile = body instanceof Blob;
  const headers = isFile ? {} : { "Content-Type": "application/json" };
  if (revision) headers["If-Match"] = revision;
  let response, text;
  try {
    response = await fetch(`api/${path}`, { method, headers, signal, body: isFile ? body : JSON.stringify(body) });
    text = await response.text();
  } catch {
    throw Object.assign(new Error("The server does not answer."), { topic: "connection" });
  }
  clearError("connection");
  const answer = text && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : null;
  if (response.ok) return answer;
  let message = answer?.detail ?? `The server could not do that (error ${response.status}).`;
  // Such an answer names the API's fields, which are not on the page.
  if (response.status === 422) message = "What was entered is incomplete or out of range.";
  throw Object.assign(new Error(message), { status: response.status });
}

/** `parameters` is a list of `[name, value]`. */
export async function sendFile(path, file, parameters = []) {
  if (file.size > UPLOAD_LIMIT) throw new Error(`${file.name}: over the limit of 64 MB`);
  return call("PUT", `${path}?${new URLSearchParams([["name", file.name], ...parameters])}`, file);
}

export const upload = (kind, file) => sendFile(`pictures/${kind}`, file);

const outboxes = [];

function showStatus() {
  const busy = outboxes.filter((outbox) => outbox.waiting.length);
  byId("saved").textContent = busy.some((outbox) => outbox.trouble) ? "Not saved yet" : busy.length ? "Saving…" : "Saved";
}

addEventListener("beforeunload", (event) => {
  if (outboxes.some((outbox) => outbox.waiting.length)) event.preventDefault();
});

/** Sends bodies in order, each until it is answered. Sending one twice must be harmless. */
export class Outbox {
  waiting = [];
  trouble = null;
  #waiters = [];

  constructor(method, path, { onAnswer = () => {}, onRefused = (error) => showError(error) } = {}) {
    Object.assign(this, { method, path, onAnswer, onRefused });
    outboxes.push(this);
  }

  send(body) {
    if (this.waiting.push(body) === 1) this.#sendFirst();
    showStatus();
  }

  /** Resolves once all is answered, and rejects as soon as the server cannot take something. */
  async settled() {
    if (this.waiting.length && !this.trouble) await new Promise((resolve) => this.#waiters.push(resolve));
    if (this.trouble) throw this.trouble;
  }

  async #sendFirst() {
    const [body] = this.waiting;
    let answer, failure;
    try {
      answer = await call(this.method, this.path, body, null, AbortSignal.timeout(ANSWER_WITHIN_MS));
    } catch (error) {
      failure = error;
    }
    if (failure && WORTH_RETRYING.includes(failure.status)) {
      const message = `${failure.message}\nYour changes wait in this tab, and are saved as soon as they can be.`;
      this.trouble = Object.assign(new Error(message), { topic: `saving ${this.path}` });
      clearError("connection");
      showError(this.trouble);
      setTimeout(() => this.#sendFirst(), RETRY_MS);
    } else {
      if (this.trouble) clearError(this.trouble.topic);
      this.trouble = null;
      this.waiting.shift();
      const isLast = !this.waiting.length;
      failure ? this.onRefused(failure, body) : this.onAnswer(answer, body);
      if (!isLast) this.#sendFirst();
    }
    if (this.trouble || !this.waiting.length) this.#waiters.splice(0).forEach((resolve) => resolve());
    showStatus();
  }
}
