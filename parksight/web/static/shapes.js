// Drawing on a viewport. States differ in fill and dash as well as in colour.

const STYLES = {
  empty: { stroke: "#56b4e9", fill: "#56b4e966" },
  occupied: { stroke: "#e69f00" },
  unknown: { stroke: "#ccc", dash: [4, 4] },
  selected: { stroke: "#fff", fill: "#e0409a70", width: 2.5, cased: true },
  draft: { stroke: "#fff", fill: "#ffffff30", cased: true },
  block: { stroke: "#0072b2", fill: "#0072b255", width: 1.5 },
  proposed: { stroke: "#fff", width: 1.5, cased: true },
  doubtful: { stroke: "#f0e442", dash: [5, 4], width: 1.5, cased: true },
  rejected: { stroke: "#fff9", fill: "#0009", dash: [3, 4], width: 1 },
};
const MOST_NAMES = 300;

export const centre = (points) =>
  [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);

export function contains(points, [x, y]) {
  let inside = false;
  points.forEach(([ax, ay], index) => {
    const [bx, by] = points.at(index - 1);
    if (ay > y !== by > y && x < ax + ((y - ay) * (bx - ax)) / (by - ay)) inside = !inside;
  });
  return inside;
}

/** Four corners that cross are put in order round their centre, as the server saves them. */
export function uncrossed(points) {
  const turnsRight = ([x, y], index) => {
    const [[ax, ay], [bx, by]] = [points.at(index - 1), points[(index + 1) % 4]];
    return (x - ax) * (by - y) - (y - ay) * (bx - x) > 0;
  };
  if (points.length !== 4 || points.filter(turnsRight).length !== 2) return points;
  const [centreX, centreY] = centre(points);
  const angle = ([x, y]) => Math.atan2(y - centreY, x - centreX);
  return points.toSorted((a, b) => angle(a) - angle(b));
}

/** Each outline is a list of points; a single point is drawn as a disc. */
export function drawOutlines(context, view, outlines, styleName) {
  const { stroke, fill, cased, dash = [], width = view.scale < 0.5 ? 1.25 : 2 } = STYLES[styleName];
  Object.assign(context, { strokeStyle: stroke, fillStyle: fill, lineWidth: width, lineJoin: "bevel" });
  context.setLineDash(dash);
  // A path for each: browsers fill many small shapes much faster than one with many parts.
  for (const outline of outlines) {
    const points = outline.map(view.toScreen);
    context.beginPath();
    if (points.length === 1) context.arc(...points[0], 9, 0, 2 * Math.PI);
    else points.forEach((point) => context.lineTo(...point));
    context.closePath();
    if (fill) context.fill();
    if (cased) {
      // White alone would vanish on sunlit concrete.
      Object.assign(context, { strokeStyle: "#000b", lineWidth: width + 2 }).stroke();
      Object.assign(context, { strokeStyle: stroke, lineWidth: width });
    }
    context.stroke();
  }
}

/** Spaces are `{id, outline, state}`. Names appear where there is room for them. */
export function drawSpaces(context, view, spaces) {
  for (const state of ["unknown", "occupied", "empty"]) {
    drawOutlines(context, view, spaces.filter((s) => s.state === state).map((s) => s.outline), state);
  }
  const named = spaces.filter(({ outline }) => {
    const [x, y] = view.toScreen(outline[0]);
    const inView = x > 0 && y > 0 && x < view.canvas.clientWidth && y < view.canvas.clientHeight;
    return inView && (outline.length === 1 || !view.isNear(outline[0], outline[2], 38));
  });
  if (named.length > MOST_NAMES) return;
  for (const { id, outline } of named) {
    const [x, y] = view.toScreen(centre(outline));
    drawText(context, id.length > 12 ? `${id.slice(0, 11)}…` : id, x, outline.length === 1 ? y - 18 : y);
  }
}

export function drawText(context, text, x, y) {
  context.setLineDash([]);
  Object.assign(context, {
    font: "600 12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle",
    strokeStyle: "#000c", fillStyle: "#fff", lineWidth: 3, lineJoin: "round",
  });
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

export function drawHandle(context, view, point, { colour = "#fff", text = "" } = {}) {
  const [x, y] = view.toScreen(point);
  context.setLineDash([]);
  Object.assign(context, { fillStyle: colour, strokeStyle: "#000", lineWidth: 1.5 });
  context.beginPath();
  context.arc(x, y, 5, 0, 2 * Math.PI);
  context.fill();
  context.stroke();
  if (text) drawText(context, text, x + 12, y - 11);
}
