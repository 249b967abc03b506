// The form that adds, changes or removes a camera.

import { byId, sentence } from "./page.js";
import { fetchJson } from "./polling.js";
import { cameraPath, send } from "./site.js";

const SETTINGS = ["hold", "timeout", "interval", "frozen_after", "fit", "certificate", "follow"];
const dialog = byId("camera-dialog");
const form = byId("camera-settings");

function valueOf(input) {
  if (input.type === "checkbox") return input.checked;
  if (input.value.trim() === "") return null;
  return input.type === "number" ? input.valueAsNumber : input.value.trim();
}

const settingsShown = () => SETTINGS.map((key) => [key, valueOf(form.elements[key])]);

async function attempt(event, work) {
  event.preventDefault();
  const button = event.submitter ?? event.currentTarget;
  button.disabled = true;
  try {
    await work();
    dialog.close();
  } catch (error) {
    byId("dialog-fault").textContent = sentence(error.message);
  } finally {
    button.disabled = false;
  }
}

/** Opens the form for the camera of that name, or for a new one. */
export async function editCamera(name) {
  const isNew = name === null;
  const path = isNew ? "/api/cameras" : `${cameraPath(name)}api/camera`;
  const camera = isNew ? { settings: {} } : await fetchJson(path);
  form.reset();
  for (const [key, value] of Object.entries(camera.settings)) {
    form.elements[key][key === "follow" ? "checked" : "value"] = value ?? "";
  }
  byId("dialog-title").textContent = isNew ? "Add a camera" : name;
  byId("name-field").hidden = form.elements.camera.disabled = !isNew;
  byId("remove-camera").hidden = isNew;
  form.elements.address.placeholder = camera.address ?? "rtsp://user:password@host/stream";
  byId("address-note").textContent = camera.address
    ? "Leave this empty to keep the saved address and password."
    : "A password is kept in a private file on the server, and never shown again.";
  byId("dialog-fault").textContent = "";

  // Only what was changed is written, so that the rest goes on following the defaults.
  const before = Object.fromEntries(settingsShown());
  form.onsubmit = (event) => attempt(event, async () => {
    const settings = Object.fromEntries(settingsShown().filter(([key, value]) => value !== before[key]));
    const change = { address: form.elements.address.value, settings };
    if (!isNew) return send("PUT", path, change);
    const added = form.elements.camera.value.trim();
    await send("POST", path, { ...change, name: added });
    location.assign(cameraPath(added));
  });
  byId("remove-camera").onclick = (event) => {
    const question = `Stop watching ${name}, and forget its address? Its spaces and history are kept.`;
    if (confirm(question)) attempt(event, () => send("DELETE", path));
  };
  dialog.showModal();
}

byId("cancel-camera").onclick = () => dialog.close();
dialog.onclose = () => form.reset();
