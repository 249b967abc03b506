// Draws the two charts of the history's figures. The report holds this file too, so it imports nothing.

const HEIGHT = 240;
const OCCUPIED = "#e69f00";
let drawn = [];

function draw(container, options, data) {
  const ink = getComputedStyle(container).color;
  const lines = { stroke: "#8883", width: 1 };
  const axes = options.axes.map((axis) => ({ stroke: ink, grid: lines, ticks: lines, ...axis }));
  const size = () => ({ width: container.clientWidth, height: HEIGHT });
  const chart = new uPlot({ ...options, ...size(), axes }, data, container);
  const observer = new ResizeObserver(() => chart.width === size().width || chart.setSize(size()));
  observer.observe(container);
  drawn.push({ chart, observer });
}

const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);

function drawOverTime(container) {
  const { time, occupancy, coverage, peak, step_minutes: minutes } = JSON.parse(container.dataset.series);
  if (!time.length) return;
  const timeZone = container.dataset.timezone;
  const inZone = (parts) => new Intl.DateTimeFormat("en-GB", { timeZone, ...parts });
  const clock = { hour: "2-digit", minute: "2-digit" };
  const day = { weekday: "short", day: "numeric", month: "short" };
  const [moment, hour, date] = [{ ...day, year: "numeric", ...(minutes < 1440 && clock) }, clock, day].map(inZone);
  const month = inZone({ month: "short", year: "numeric" });
  const tick = (seconds, spacing) => {
    const text = hour.format(1000 * seconds);
    return spacing >= 28 * 86400 ? month.format(1000 * seconds) : text === "00:00" ? date.format(1000 * seconds) : text;
  };
  // A value holds until the next one, so the last needs an end.
  const held = (values) => [...values, values.at(-1)];
  const paths = uPlot.paths.stepped({ align: 1, alignGaps: 1 });
  const area = { paths, points: { show: false } };
  draw(container, {
    tzDate: (seconds) => uPlot.tzDate(new Date(1000 * seconds), timeZone),
    scales: { y: { range: [0, 1] } },
    cursor: { y: false, points: { show: false }, dataIdx: (chart, _, nearest, at) => nearest - (chart.data[0][nearest] > at && nearest > 0) },
    axes: [
      { size: 32, space: 84, values: (_, ticks, axis, space, spacing) => ticks.map((seconds) => tick(seconds, spacing)) },
      { values: (_, ticks) => ticks.map(percent) },
    ],
    series: [
      { label: "Time", value: (_, seconds) => (seconds == null ? "–" : moment.format(1000 * seconds)) },
      { label: "Occupied", value: (_, share) => percent(share), stroke: OCCUPIED, fill: `${OCCUPIED}55`, width: 1.5, ...area },
      { label: "Not seen", value: (_, share) => percent(share == null ? null : 1 - share), stroke: "#8886", width: 0, fill: "#8884", fillTo: 1, ...area },
      { label: "Most vehicles", value: (_, count) => count ?? "–", scale: "peak", paths: () => null, points: { show: false } },
    ],
  }, [[...time, time.at(-1) + 60 * minutes], held(occupancy), held(coverage), held(peak)]);
}

function drawLengths(container) {
  const { from_minutes: starts, counts } = JSON.parse(container.dataset.series);
  const hours = starts.map((minutes) => ({ 15: "¼", 30: "½" })[minutes] ?? String(minutes / 60));
  const band = (index) => (index + 1 < starts.length ? `${hours[index]} to ${hours[index + 1]} h` : `over ${hours[index]} h`);
  draw(container, {
    scales: { x: { time: false, range: [0, starts.length] }, y: { range: [0, Math.max(...counts, 4) * 1.05] } },
    cursor: { x: false, y: false, drag: { x: false }, points: { show: false } },
    axes: [
      { splits: () => starts.map((_, index) => index), values: () => hours, size: 30, label: "hours", labelSize: 18, labelFont: "12px system-ui", space: 1, grid: { show: false } },
      { incrs: [0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power)), size: 26 + 7 * Math.max(...counts, 10).toLocaleString().length },
    ],
    series: [
      { label: "Length", value: (_, middle) => (middle == null ? "–" : band(Math.floor(middle))) },
      { label: "Stays", value: (_, count) => count?.toLocaleString() ?? "–", fill: "#0072b2", width: 0, paths: uPlot.paths.bars({ size: [0.9] }), points: { show: false } },
    ],
  }, [counts.map((_, index) => index + 0.5), counts]);
}

export function drawCharts(root) {
  for (const { chart, observer } of drawn) {
    observer.disconnect();
    chart.destroy();
  }
  drawn = [];
  drawOverTime(root.querySelector("#over-time"));
  drawLengths(root.querySelector("#lengths"));
}
