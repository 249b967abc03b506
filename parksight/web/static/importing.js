// Spaces from a file that another tool wrote.

import { preview } from "./camera_picture.js";
import { spaceEdit } from "./edits.js";
import { corners, lot } from "./lot.js";
import { action, ask, byId, counted, element, sentence, someOf } from "./page.js";
import { sendFile } from "./server.js";

const LAYOUTS = {
  xyxy: "Two opposite corners",
  xywh: "The top left corner, width and height",
  cxcywh: "The centre, width and height",
  polygon: "The corners of each space",
  point: "The middle of each space",
};

const askWith = (message, lines, more) =>
  ask("About this file", [element("p", {}, sentence(message)), element("div", { className: "options" }, ...lines)], { go: "Continue", ...more });

async function pick({ parameter, choices, message }) {
  const type = parameter === "categories" ? "checkbox" : "radio";
  const inputs = choices.map((value) => element("input", { type, name: parameter, value, required: type === "radio" }));
  const caption = (value) => (parameter === "layout" && LAYOUTS[value]) || value;
  if (!(await askWith(message, inputs.map((input) => element("label", {}, input, caption(input.value)))))) return null;
  return inputs.filter((input) => input.checked).map((input) => [parameter, input.value]);
}

async function askForSize({ parameter, message }) {
  const isBox = parameter === "box_wh";
  const inputs = ["Width", "Height"].map((name) => element("input", { type: "number", name, min: 1 }));
  const lines = inputs.map((input) => element("label", { className: "line" }, `${input.name} of ${isBox ? "a space" : "the marked picture"}, in pixels`, input));
  const choice = await askWith(message, lines, isBox && { point: "They are centres", polygon: "Each four are a space" });
  if (choice !== "go") return choice && [["layout", choice]];
  if (!inputs.every((input) => input.value)) return [];
  return [[isBox ? "box_wh" : "size_wh", inputs.map((input) => input.valueAsNumber).join("x")]];
}

/** The `[parameter, value]` pairs that answer a question, or null if it is declined. */
const answer = (question) => (question.choices.length ? pick(question) : askForSize(question));

async function read(file) {
  const answers = [];
  for (;;) {
    const result = await sendFile("imports", file, answers);
    if (!result.question) return result;
    const given = await answer(result.question);
    if (!given) return null;
    answers.push(...given);
  }
}

async function importMarks(file) {
  await lot.load();
  const result = await read(file);
  if (!result) return;
  const { spaces, skipped, picture } = result;
  const notes = ["Check that they lie on their stalls.", ...(skipped.length ? [`Left out: ${someOf(skipped)}`] : [])];
  const content = [preview(lot.picture, lot.about.image_size, spaces.map(corners)), ...notes.map((note) => element("p", {}, sentence(note)))];
  const choices = lot.spaces.length ? { add: "Add them", replace: `Replace the ${lot.spaces.length} marked` } : { add: "Add them" };
  const choice = await ask(`${counted(spaces.length, "space")} in ${file.name}`, content, choices);
  if (!choice) return;
  const removals = choice === "replace" ? lot.spaces.map((space) => spaceEdit(space, null)) : [];
  const additions = lot.additions(spaces, removals.length ? [] : lot.spaces);
  lot.edit([...removals, ...additions.map((edit) => ({ ...edit, picture }))]);
}

byId("marks-file").onchange = action(({ target }) => target.files[0] && importMarks(target.files[0]));
