// Stepping through a trace, with the views that suit it.
import { automataView } from "./automata.js";
import { clamp, figure, fill, html, prose } from "./dom.js";
import { codeView, contextsView, stackView } from "./firmware.js";
import { ganttView } from "./gantt.js";
import { Run } from "./run.js";
import { sequenceView } from "./sequence.js";
import { describeStep, eventsView, stepsView, valuesView } from "./steps.js";
import { hierarchyView } from "./trees.js";

const MILLISECONDS_PER_STEP = 700;

/** @param {Run} run @param {Drawings} drawings @param {Go} go @returns {View[]} */
function viewsFor(run, drawings, go) {
  if (run.trace.lanes) return [ganttView(run.trace.lanes, run, go), eventsView(run)];
  if (run.trace.tree) return [hierarchyView(run.trace.tree, run)];
  if (drawings.automata.length)
    return [automataView(drawings.automata, run), ...(run.actors.size ? [sequenceView(run, go)] : [])];
  if (run.steps.some((step) => step.stack)) return [codeView(drawings, run), contextsView(run, go), stackView(run)];
  return run.steps.some((step) => step.actions[0]?.place) ? [codeView(drawings, run)] : [];
}

/** Shows one order of a trace in `box`, and returns what its keys do.
 * @param {HTMLElement} box @param {Run} run @param {Drawings} drawings @param {Fold[]} folds @param {Child} extra */
function play(box, run, drawings, folds, extra) {
  const { ending, loop_start: loopStart } = run.trace;
  const last = run.steps.length;
  let [current, timer] = [0, 0];
  /** @type {Go} */
  const go = (position) => {
    current = clamp(position, 0, last);
    slider.value = `${current}`;
    const [time, repeats] = [run.step(current)?.time, loopStart !== null && current > loopStart];
    status.textContent = `Step ${figure(current)} of ${figure(last)}${time ? `, at time ${time}` : ""}${repeats ? ", in the loop" : ""}`;
    slider.setAttribute("aria-valuetext", `${status.textContent}. ${describeStep(run, current).join(". ")}`);
    for (const view of views) view.show(current);
  };
  const forward = () => go(current === last && loopStart !== null ? loopStart + 1 : current + 1);
  const toggle = () => {
    clearInterval(timer);
    timer = timer
      ? 0
      : setInterval(
          () => (!slider.isConnected || (current === last && loopStart === null) ? toggle() : forward()),
          MILLISECONDS_PER_STEP,
        );
    if (timer && current === last) go(0);
    player.textContent = timer ? "Pause" : "Play";
  };
  /** @type {Record<string, () => void>} */
  const keys = {
    Home: () => go(0),
    ArrowLeft: () => go(current - 1),
    ArrowRight: forward,
    End: () => go(last),
    p: toggle,
  };
  const buttons = [
    ["Home", "«", "First step"],
    ["ArrowLeft", "‹", "Previous step"],
    ["ArrowRight", "›", "Next step"],
    ["End", "»", "Last step"],
  ].map(([key, sign, name]) =>
    html(
      "button",
      {
        class: "sign",
        "aria-label": name,
        "aria-keyshortcuts": key,
        title: `${name} (${key.replace("Arrow", "")})`,
        click: keys[key],
      },
      sign,
    ),
  );
  const player = html("button", { class: "play", "aria-keyshortcuts": "p", title: "Play (P)", click: toggle }, "Play");
  const slider = html("input", {
    type: "range",
    min: 0,
    max: last,
    "aria-label": "Step",
    input: () => go(slider.valueAsNumber),
  });
  const status = html("output", {});
  const [side, main] = [[stepsView(run, folds, go), valuesView(run)], viewsFor(run, drawings, go)];
  const views = [...side, ...main];
  const loop = loopStart !== null && loopStart < last && `The steps from ${figure(loopStart + 1)} on repeat for ever.`;
  fill(
    box,
    (ending || loop) &&
      html(
        "p",
        { class: "ending" },
        prose([loop || (ending && `Step ${figure(last)}:`), ending].filter(Boolean).join(" ")),
      ),
    html("div", { class: "controls" }, buttons, player, slider, status, extra),
    html(
      "div",
      { class: main.length ? "stage" : "stage bare" },
      html(
        "div",
        { class: "side" },
        side.map((view) => view.element),
      ),
      html(
        "div",
        { class: "views" },
        main.map((view) => view.element),
      ),
    ),
  );
  go(last);
  return keys;
}

/** Fills `box`, which must be in the page, and opens on the last step. Returns what handles a key.
 * @param {HTMLElement} box @param {Trace} trace @param {Drawings} drawings @param {Fold[]} folds */
export function showTrace(box, trace, drawings, folds) {
  const other = trace.alternative;
  /** @type {Record<string, () => void>} */
  let keys = {};
  /** @param {number} order */
  const choose = (order) => {
    const orders = ["One order", "Another"].map((text, index) =>
      html("button", { "aria-pressed": `${index === order}`, click: () => choose(index)?.focus() }, text),
    );
    const steps = other && order ? [...trace.steps.slice(0, other.shared_steps), ...other.steps] : trace.steps;
    keys = play(box, new Run(trace, steps), drawings, order ? [] : folds, other && orders);
    return orders[order];
  };
  choose(0);
  return (/** @type {string} */ key) => {
    keys[key]?.();
    return key in keys;
  };
}
