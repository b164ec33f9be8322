// The list of steps and the values. Only the rows in view exist, so a trace may be of any length.
import { figure, fill, html, panel, range, scroller } from "./dom.js";

const STEP_HEIGHT = 44;
/** Browsers cannot lay out anything much taller. */
const TALLEST = 15e6;
/** Beyond each edge, so that scrolling shows no gap before the next drawing. */
const SPARE_ROWS = 12;
const MOST_VALUES = 200;

/** @param {Action} action */
function describeAction({ actor, from, to, text }) {
  return `${actor === "..." ? "⋯" : `${actor}:`} ${to === null ? "" : `${from} → ${to} `}${text}`.trim();
}

/** @param {import("./run.js").Run} run @param {number} position @returns {[string, string]} */
export function describeStep(run, position) {
  const step = run.step(position);
  if (!step) return ["Start", ""];
  const wait = step.delay && step.delay !== "0" ? [`after ${step.delay}`] : [];
  const changes = step.changes.slice(0, 40).map(({ name, value }) => `${name} = ${value}`);
  return [step.actions.map(describeAction).join("  ·  ") || "Time passes", [...wait, ...changes].join(", ")];
}

/** @param {import("./run.js").Run} run @param {Fold[]} folds @param {Go} go @returns {View} */
export function stepsView(run, folds, go) {
  const [closed, sheet] = [new Set(folds), html("div", { class: "sheet" })];
  const box = scroller("Steps", sheet);
  /** @type {(number | Fold)[]} */
  let rows = [];
  let [current, squeeze] = [0, 1];
  const list = () => {
    const starts = new Map([...closed].map((fold) => [fold.hidden.start + 1, fold]));
    rows = [];
    for (let position = 0; position <= run.steps.length; position++) {
      const fold = starts.get(position);
      rows.push(fold ?? position);
      if (fold) position = fold.hidden.end;
    }
    squeeze = Math.min(1, TALLEST / (rows.length * STEP_HEIGHT));
    sheet.style.height = `${rows.length * STEP_HEIGHT * squeeze}px`;
  };
  /** @param {number | Fold} row */
  const holdsCurrent = (row) =>
    typeof row === "number" ? row === current : row.hidden.start < current && current <= row.hidden.end;
  /** @param {number | Fold} row */
  const drawRow = (row) => {
    const style = holdsCurrent(row) ? "step lit" : "step";
    if (typeof row !== "number") {
      const what = row.period === 1 ? "step" : `${row.period} steps`;
      const rounds = figure((row.hidden.end - row.hidden.start) / row.period);
      return html(
        "div",
        { class: `${style} fold`, click: () => unfold([row]) },
        html("span", {}, "⋯"),
        html("b", {}, `The last ${what}, ${rounds} more times`),
        html("small", {}, "Click to unfold"),
      );
    }
    const [what, changes] = describeStep(run, row);
    // A row has room for only the ends of a deep tree's paths.
    const fit = (/** @type {string} */ text) =>
      run.trace.tree ? text.replace(/(?:[\w[\]]+\.){2,}([\w[\]]+[.:])/g, "…$1") : text;
    const loops = run.trace.loop_start !== null && row > run.trace.loop_start;
    return html(
      "div",
      { class: loops ? `${style} loops` : style, title: `${what}\n${changes}`, click: () => go(row) },
      html("span", {}, `${row}`),
      html("b", {}, fit(what)),
      html("small", {}, fit(changes)),
    );
  };
  const draw = () => {
    const height = box.clientHeight || 600;
    const offset =
      squeeze === 1
        ? box.scrollTop
        : (box.scrollTop / (sheet.clientHeight - height)) * (rows.length * STEP_HEIGHT - height);
    const first = Math.max(0, Math.floor(offset / STEP_HEIGHT) - SPARE_ROWS);
    fill(
      sheet,
      range(first, Math.min(rows.length, first + Math.ceil(height / STEP_HEIGHT) + 2 * SPARE_ROWS)).map((index) => {
        const element = drawRow(rows[index]);
        element.style.top = `${index * STEP_HEIGHT - offset + box.scrollTop}px`;
        return element;
      }),
    );
  };
  /** @param {Fold[]} some */
  const unfold = (some) => {
    for (const fold of some) closed.delete(fold);
    all.hidden = !closed.size;
    list();
    draw();
  };
  const all = html("button", { hidden: !folds.length, click: () => unfold(folds) }, "Unfold all");
  /** @type {Go} */
  const show = (position) => {
    current = position;
    const index = rows.findIndex(holdsCurrent);
    const top = index * STEP_HEIGHT;
    if (squeeze < 1) box.scrollTop = (index / (rows.length - 1)) * (sheet.clientHeight - box.clientHeight);
    else if (top < box.scrollTop || top + STEP_HEIGHT > box.scrollTop + box.clientHeight)
      box.scrollTop = top - box.clientHeight / 2;
    draw();
  };
  box.addEventListener("scroll", draw);
  new ResizeObserver(() => show(current)).observe(box);
  list();
  const element = panel("Steps", "steps", box);
  element.firstElementChild?.append(all);
  return { element, show };
}

/** @param {import("./run.js").Run} run @returns {View} */
export function valuesView(run) {
  const names = [true, false].flatMap((changes) =>
    [...run.history.keys()].filter((name) => run.everChanges(name) === changes),
  );
  const box = scroller("Values");
  let current = 0;
  const draw = () => {
    const matching = names.filter((name) => name.toLowerCase().includes(filter.value.toLowerCase()));
    const shown = matching
      .filter((name, index) => index < MOST_VALUES || run.isSet(name, current))
      .slice(0, 2 * MOST_VALUES);
    const rows = shown.map((name) => {
      const [isSet, before] = [run.isSet(name, current), run.value(name, current - 1)];
      const value = run.value(name, current) ?? "…";
      return html(
        "div",
        { class: isSet ? "value set" : "value" },
        html("span", {}, name),
        html("b", {}, isSet && before !== value && before && !run.clocks.has(name) && html("s", {}, before), value),
      );
    });
    fill(
      box,
      rows,
      shown.length < matching.length &&
        html("p", { class: "dim" }, `${figure(matching.length - shown.length)} more; type a name to find one.`),
    );
    const first = box.querySelector(".set");
    if (
      first instanceof HTMLElement &&
      Math.abs(first.offsetTop - box.scrollTop - box.clientHeight / 2) > box.clientHeight / 2 - 20
    )
      box.scrollTop = first.offsetTop - 40;
  };
  const filter = html("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter the values",
    input: draw,
  });
  const element = panel("Values", "values", box);
  element.firstElementChild?.append(filter);
  element.hidden = !names.length;
  return {
    element,
    show(position) {
      current = position;
      draw();
    },
  };
}

/** All that happens in the current step, where that is more than its row can show.
 * @param {import("./run.js").Run} run @returns {View} */
export function eventsView(run) {
  const box = scroller("Events");
  return {
    element: panel("In this step", "events", box),
    show(position) {
      const rows = run
        .step(position)
        ?.actions.map((action) =>
          html(
            "div",
            { class: "value" },
            html("span", {}, describeAction(action)),
            action.place && html("small", {}, `${action.place.file}:${action.place.line}`),
          ),
        );
      fill(box, rows?.length ? rows : html("p", { class: "dim" }, describeStep(run, position)[0]));
    },
  };
}
