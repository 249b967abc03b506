// The panel that adds frames to the workspace, shows them and removes them.

import { lot } from "./lot.js";
import { action, ask, counted, element, showNotice } from "./page.js";
import { call, upload } from "./server.js";

const MOST_FAILURES_SHOWN = 12;

async function addFrames(files, showProgress) {
  const failures = [];
  for (const [index, file] of files.entries()) {
    showProgress(`Adding ${index + 1} of ${files.length}…`);
    await upload("frame", file).catch(({ message }) => failures.push(message.includes(file.name) ? message : `${file.name}: ${message}`));
  }
  await lot.load();
  if (!failures.length) return;
  const lines = [`Added ${files.length - failures.length} of ${files.length}`, ...failures.slice(0, MOST_FAILURES_SHOWN)];
  if (failures.length > MOST_FAILURES_SHOWN) lines.push(`And ${failures.length - MOST_FAILURES_SHOWN} more`);
  throw new Error(lines.join("\n"));
}

function tile({ name, labels, problem }) {
  const picture = element("img", { loading: "lazy", alt: "", src: `api/frames/thumbnail?${new URLSearchParams({ name })}` });
  const box = element("input", { type: "checkbox", value: name, checked: Boolean(problem) });
  const remark = element("small", { className: problem ? "trouble" : "" }, problem ?? (labels ? counted(labels, "label") : ""));
  return element("label", { title: name }, picture, element("span", {}, box, name), remark);
}

async function removeFrames() {
  const frames = await call("GET", "frames");
  const unusableFirst = frames.toSorted((a, b) => Boolean(b.problem) - Boolean(a.problem));
  const sheet = element("div", { className: "frames" }, ...unusableFirst.map(tile));
  const note = element("p", { className: "note" }, "Removed frames, and their labels, are kept in the workspace's .removed folder.");
  if (!(await ask("Tick the frames to remove", [sheet, note], { remove: "Remove" }))) return;
  const names = [...sheet.querySelectorAll(":checked")].map((box) => box.value);
  await call("POST", "frames/remove", { names });
  await lot.load();
  showNotice(`Removed ${counted(names.length, "frame")}.`);
}

/** `onChange` is called once frames have come or gone. */
export function framesPanel(onChange = () => {}) {
  const changing = (work) => action((event) => work(event).finally(onChange));
  const count = element("p", { id: "frame-count", className: "note" });
  const files = element("input", { id: "frame-files", type: "file", accept: "image/*", multiple: true });
  files.onchange = changing(() => addFrames([...files.files], (text) => (count.textContent = text)));
  const take = element("button", { id: "take-frame", onclick: changing(() => call("POST", "snapshot", {}).then(() => lot.load())) }, "Take one");
  const remove = element("button", { id: "remove-frames", onclick: changing(removeFrames) }, "Remove…");
  const refresh = () => {
    count.textContent = `${lot.about.frames ?? 0} in the workspace. The more varied, the better.`;
    take.hidden = !lot.about.has_camera;
    remove.hidden = !lot.about.frames;
  };
  lot.addEventListener("change", refresh);
  refresh();
  const buttons = element("div", { className: "buttons" }, element("label", { className: "button" }, "Add pictures", files), take, remove);
  return element("section", {}, element("h2", {}, "Frames"), count, buttons);
}
