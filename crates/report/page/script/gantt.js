// Who ran when, in a task set.
import {
  clamp,
  figure,
  fill,
  html,
  largest,
  legend,
  panel,
  picture,
  scroller,
  shorten,
  svg,
  ticks,
  words,
} from "./dom.js";
import { countUpTo } from "./run.js";
import { roughly } from "./time.js";

const GANTT = { left: 112, width: 820, right: 16, row: 38, spans: 1500 };
/** The path of each kind of mark, from the foot of its lane. @type {Record<string, string>} */
const MARKS = {
  release: "M0 0V-28m-4 6l4 -6l4 6",
  deadline: "M0 -28V0m-4 -6l4 6l4 -6",
  finish: "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0 -6 0",
  miss: "M0 -30V2M-6 -20l12 12m0 -12l-12 12",
};

/** @param {Lane} lane @param {number} foot @param {(time: number) => number} x @param {number} from @param {number} to */
function drawLane({ name, spans, marks }, foot, x, from, to) {
  const bars = spans
    .filter((span) => span.to >= from && span.from <= to)
    .map((span) => {
      const [left, right] = [x(Math.max(from, span.from)), x(Math.min(to, span.to))];
      const height = span.kind === "ready" ? 8 : 18;
      const room = Math.floor((right - left) / 7.5);
      return svg(
        "g",
        {},
        svg("title", {}, `${name}: ${span.kind} ${span.text}, from ${figure(span.from)} to ${figure(span.to)}`),
        svg("rect", { class: span.kind, x: left, y: foot - height, width: Math.max(1, right - left), height }),
        span.kind !== "ready" &&
          room > 3 &&
          words((left + right) / 2, foot - 5, shorten(span.text, room), "middle inverse"),
      );
    });
  const overruns = marks
    .filter(({ kind }) => kind === "miss")
    .map(({ at }) => {
      const due = largest(marks.filter((mark) => mark.kind === "deadline" && mark.at <= at).map((mark) => mark.at));
      const [left, right] = [x(clamp(Number.isFinite(due) ? due : at, from, to)), x(clamp(at, from, to))];
      return svg("rect", { class: "over late", x: left, y: foot - 30, width: right - left, height: 33 });
    });
  const signs = marks
    .filter(({ at }) => at >= from && at <= to)
    .map(({ at, kind }) =>
      svg(
        "path",
        { class: `sign ${kind}`, d: MARKS[kind], transform: `translate(${x(at)} ${foot})` },
        svg("title", {}, `${name}: ${kind} at ${figure(at)}`),
      ),
    );
  return [
    svg("line", { class: "rule", x1: x(from), x2: x(to), y1: foot, y2: foot }),
    words(0, foot - 5, shorten(name, 14), "name"),
    overruns,
    bars,
    signs,
  ];
}

/** @param {Lane[]} lanes @param {import("./run.js").Run} run @param {Go} go @returns {View} */
export function ganttView(lanes, run, go) {
  const times = run.steps.map((step) => roughly(step.time));
  const ends = lanes.flatMap(({ spans, marks }) => [
    ...spans.map(({ to }) => to),
    ...marks.filter(({ kind }) => kind !== "deadline").map(({ at }) => at),
  ]);
  const end = largest(ends, 0) * 1.03 || 1;
  const least = Math.max(1, lanes.reduce((sum, { spans }) => sum + spans.length, 0) / GANTT.spans);
  const box = scroller("Timeline");
  let [zoom, now] = [least, 0];
  const draw = () => {
    const length = end / zoom;
    const from = clamp(now - length / 2, 0, end - length);
    const [scale, floor] = [(GANTT.width - GANTT.left - GANTT.right) / length, lanes.length * GANTT.row + 8];
    /** @param {number} time */
    const x = (time) => GANTT.left + (time - from) * scale;
    const axis = ticks(from, from + length, 12).map((time) => [
      svg("line", { class: "rule faint", x1: x(time), x2: x(time), y1: 0, y2: floor }),
      words(x(time), floor + 14, figure(time), "middle dim"),
    ]);
    const rows = lanes.map((lane, row) => drawLane(lane, (row + 1) * GANTT.row, x, from, from + length));
    const cursor = svg("line", {
      class: "cursor",
      x1: x(Math.min(now, end)),
      x2: x(Math.min(now, end)),
      y1: 0,
      y2: floor,
    });
    const drawing = picture(
      { x: 0, y: 0, width: GANTT.width, height: floor + 20 },
      "Who runs, waits and is blocked, over time",
      [axis, cursor, rows],
    );
    drawing.addEventListener("click", (event) => {
      const { left, width } = drawing.getBoundingClientRect();
      go(countUpTo(times, from + (((event.clientX - left) / width) * GANTT.width - GANTT.left) / scale));
    });
    fill(box, drawing);
  };
  /** @param {string} text @param {number} factor */
  const zoomer = (text, factor) =>
    html(
      "button",
      {
        click() {
          zoom = clamp(zoom * factor, least, least * 4096);
          draw();
        },
      },
      text,
    );
  const key = legend([
    ["running", "running"],
    ["ready", "ready"],
    ["blocked", "blocked"],
    ["kernel", "kernel"],
    ["over", "late"],
  ]);
  key.append(
    ...["↑ release", "○ finish", "↓ deadline", "✕ missed"].map((text) => html("span", {}, text)),
    zoomer("Zoom in", 2),
    zoomer("Zoom out", 0.5),
  );
  return {
    element: panel("Timeline", "gantt", box, key),
    show(position) {
      now = times[position - 1] ?? 0;
      draw();
    },
  };
}
