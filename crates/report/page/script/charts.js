// Bars and curves: values against their limits, and what a campaign showed.
import { figure, grid, html, largest, legend, panel, picture, smallest, svg, ticks, words } from "./dom.js";

/** How far along its bar a limit is drawn. */
const LIMIT_AT = 0.8;
const PLOT = { width: 440, height: 240, left: 66, right: 18, top: 24, bottom: 42 };

/** @param {number} share @param {string} style @param {number} [limit] */
function bar(share, style, limit) {
  return html(
    "div",
    { class: "bar" },
    html("i", { class: style, style: `width: ${share * 100}%` }),
    limit !== undefined && html("b", { style: `left: ${limit * 100}%` }),
  );
}

/** @param {Outcome} result */
function isDeadline({ property }) {
  return property.startsWith("deadline(");
}

/** @param {Outcome} result @returns {Child[][]} */
function limitRows(result) {
  const own = isDeadline(result) ? result.property.slice("deadline(".length, -1) : result.property;
  const rows = result.values.flatMap(({ name, value, limit, text }) => {
    if (limit === undefined || value === null) return [];
    const unit = /\d( (?:[mun]?s|bytes))\b/.exec(text)?.[1] ?? "";
    const share = bar(Math.min(1, (value / (limit || 1)) * LIMIT_AT), value > limit ? "over" : "running", LIMIT_AT);
    return [
      [
        html("code", {}, result.values.length > 1 ? name : own),
        share,
        ...[value, limit, limit - value].map((number) => figure(number) + unit),
      ],
    ];
  });
  if (rows.length || !isDeadline(result)) return rows;
  const isMissed = result.verdict === "violated";
  return [
    [html("code", {}, own), bar(isMissed ? 1 : 0, "over", LIMIT_AT), isMissed ? "missed" : result.verdict, "", ""],
  ];
}

/** Response times against deadlines, or the depths of stacks against their sizes. @param {Outcome[]} results */
export function limitsView(results) {
  const rows = results.flatMap(limitRows);
  if (!rows.length) return null;
  return results.some(isDeadline)
    ? panel(
        "Response times against deadlines",
        "limits",
        grid(["Task", "Share of the deadline", "Worst", "Deadline", "Slack"], rows),
      )
    : panel(
        "Worst cases against limits",
        "limits",
        grid(["Property", "Share of the limit", "Worst", "Limit", "Left"], rows),
      );
}

/** @param {number} number */
function brief(number) {
  return Math.abs(number) >= 1e5
    ? number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 })
    : figure(number);
}

/** @param {Curve} curve */
function plot({ title, x: across, y: up, series, marks }) {
  const points = series.flatMap((one) => one.points);
  const [xs, ys] = [[...points.map(([x]) => x), ...marks.map(([, x]) => x)], points.map(([, y]) => y)];
  const [left, low] = [smallest(xs.length ? xs : [0]), smallest(ys, 0)];
  const [right, high] = [
    left + (largest(xs, left) - left || 1),
    low + (largest(ys, 0) - low || 1) * (marks.length ? 1.25 : 1.05),
  ];
  const floor = PLOT.height - PLOT.bottom;
  /** @param {number} value */
  const x = (value) => PLOT.left + ((value - left) / (right - left)) * (PLOT.width - PLOT.left - PLOT.right);
  /** @param {number} value */
  const y = (value) => floor - ((value - low) / (high - low)) * (floor - PLOT.top);
  const parts = [
    ticks(low, high, 5).map((value) => [
      svg("line", { class: "rule faint", x1: x(left), x2: x(right), y1: y(value), y2: y(value) }),
      words(PLOT.left - 8, y(value) + 4, brief(value), "end dim"),
    ]),
    ticks(left, right, 6).map((value) => words(x(value), floor + 16, brief(value), "middle dim")),
    words(x((left + right) / 2), PLOT.height - 6, across, "middle dim"),
    words(0, 12, up, "dim"),
    series.map((one, index) =>
      svg(
        "g",
        { class: `series series-${index % 4}` },
        svg("polyline", { points: one.points.map((point) => `${x(point[0])},${y(point[1])}`).join(" ") }),
        one.points.length <= 30 &&
          one.points.map((point) => svg("circle", { cx: x(point[0]), cy: y(point[1]), r: 2.5 })),
      ),
    ),
    marks.map(([name, at], index) => {
      const isLate = at > (left + right) / 2;
      return [
        svg("line", { class: "cursor", x1: x(at), x2: x(at), y1: PLOT.top, y2: floor }),
        words(
          x(at) + (isLate ? -5 : 5),
          PLOT.top + 12 + 14 * index,
          `${name} (${brief(at)})`,
          isLate ? "end halo" : "halo",
        ),
      ];
    }),
  ];
  const key = series.length > 1 && legend(series.map(({ name }, index) => [`series-${index % 4}`, name]));
  return html(
    "figure",
    {},
    html("figcaption", {}, title),
    picture({ x: 0, y: 0, width: PLOT.width, height: PLOT.height }, title, parts, 0.6),
    key,
  );
}

/** @param {Curve} curve */
function differs({ series }) {
  return series.length < 2 || series.some(({ points }) => `${points}` !== `${series[0].points}`);
}

/** @param {Campaign} campaign */
export function campaignViews({ ranking, curves, trial }) {
  const untouched = trial.filter((curve) => !differs(curve)).map(({ title }) => title);
  const most =
    largest(
      ranking.map(({ hazards, trials }) => hazards / (trials || 1)),
      0,
    ) || 1;
  const rows = ranking.map(({ variable, trials, hazards, soonest, reaches }) => [
    html("code", {}, variable),
    bar(hazards / (trials || 1) / most, "over"),
    `${Math.round((1000 * hazards) / (trials || 1)) / 10}% (${figure(hazards)} of ${figure(trials)})`,
    soonest === null ? "" : `${figure(soonest)} iterations`,
    reaches.join(", "),
  ]);
  return [
    rows.length > 0 &&
      panel(
        "Variables by risk",
        "limits ranking",
        grid(["Variable", "Risk", "Trials with a hazard", "Soonest", "Spreads to"], rows),
      ),
    curves.length > 0 && panel("When to reboot", "plots curves", html("div", {}, curves.map(plot))),
    trial.length > 0 &&
      panel(
        "A trial against the fault-free run",
        "plots trial",
        html("div", {}, trial.filter(differs).map(plot)),
        untouched.length > 0 && html("p", { class: "dim" }, `The same in both: ${untouched.join(", ")}.`),
      ),
  ];
}
