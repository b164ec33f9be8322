// Firmware: source beside instructions, a lane per context, and the stack.
import { around, clamp, fill, html, largest, panel, picture, scroller, shorten, svg, words } from "./dom.js";

const CODE_LINES = 17;
const LANES = { steps: 48, left: 104, width: 640, row: 26 };

/** @param {string} gutter @param {string} text @param {string} style */
function codeLine(gutter, text, style) {
  return html("div", { class: `line ${style}` }, html("span", { class: "gutter" }, gutter), text);
}

/** @param {Drawings} drawings @param {import("./run.js").Run} run @returns {View} */
export function codeView({ instructions, sources }, run) {
  const lines = new Map(Object.entries(sources).map(([file, text]) => [file, text.split(/\r\n|\r|\n/)]));
  const indices = new Map(instructions.map(({ address }, index) => [address, index]));
  const [source, code, file] = [scroller("Source"), scroller("Instructions"), html("span", { class: "now" })];
  const left = panel("Source", "code source", source);
  left.firstElementChild?.append(file);
  return {
    element: html(
      "div",
      { class: "pair" },
      left,
      instructions.length > 0 && panel("Instructions", "code instructions", code),
    ),
    show(position) {
      const action = run.step(position)?.actions[0];
      const { place, address } =
        action?.address === undefined && !action?.place
          ? (run.steps[Math.min(position, run.steps.length - 1)]?.actions[0] ?? {})
          : action;
      const lit = action?.address !== undefined || action?.place ? "lit" : "";
      const text = place && lines.get(place.file);
      file.textContent = place ? `${place.file}:${place.line}` : "";
      fill(
        source,
        text
          ? around(place.line, CODE_LINES, 1, text.length).map((line) =>
              codeLine(`${line}`, text[line - 1], line === place.line ? lit : ""),
            )
          : html(
              "p",
              { class: "dim" },
              place
                ? "This file was not found when the report was written."
                : "The image has no source line for this step.",
            ),
      );
      const at = indices.get(address ?? -1);
      const shown = at === undefined ? [] : around(at, CODE_LINES, 0, instructions.length - 1);
      fill(
        code,
        shown.map((index) => {
          const one = instructions[index];
          const isSameLine = place && one.place?.file === place.file && one.place.line === place.line;
          const line = codeLine(
            one.address.toString(16).padStart(4, "0"),
            one.text,
            index === at ? lit : isSameLine ? "near" : "",
          );
          if (one.label) line.append(html("span", { class: "label" }, one.label));
          return line;
        }),
      );
    },
  };
}

/** @param {import("./run.js").Run} run @param {Go} go @returns {View} */
export function contextsView(run, go) {
  const box = scroller("Contexts");
  const actors = [...new Set(["main", ...run.actors])];
  const deepest = largest(
    run.steps.map((step) => step.stack?.bytes ?? 0),
    1,
  );
  return {
    element: panel("Main and handlers", "contexts", box),
    show(current) {
      const positions = around(current, LANES.steps, 1, run.steps.length);
      const cell = (LANES.width - LANES.left) / positions.length;
      const floor = (actors.length + 1.6) * LANES.row;
      const names = actors.map((actor, row) => [
        svg("line", {
          class: "rule",
          x1: LANES.left,
          x2: LANES.width,
          y1: (row + 0.5) * LANES.row,
          y2: (row + 0.5) * LANES.row,
        }),
        words(0, (row + 0.5) * LANES.row + 4, shorten(actor, 14), "name"),
      ]);
      const cells = positions.map((position, index) => {
        const [{ actions, stack }, x] = [run.steps[position - 1], LANES.left + index * cell];
        const [row, depth] = [actors.indexOf(actions[0]?.actor), ((stack?.bytes ?? 0) / deepest) * LANES.row * 1.3];
        return svg(
          "g",
          {
            class: position === current ? "row lit" : position > current ? "row later" : "row",
            click: () => go(position),
          },
          svg("title", {}, `${position}: ${actions[0]?.text ?? ""}`),
          svg("rect", { class: "band", x, y: 0, width: cell, height: floor + 3, rx: 4 }),
          row < 0
            ? words(x + cell / 2, LANES.row / 2 + 4, "⋯", "middle halo")
            : svg("rect", {
                class: row ? "blocked" : "running",
                x: x + 1,
                y: row * LANES.row + 5,
                width: cell - 2,
                height: LANES.row - 10,
                rx: 3,
              }),
          svg("rect", { class: "ready", x: x + 1, y: floor - depth, width: cell - 2, height: depth }),
        );
      });
      const bounds = { x: 0, y: 0, width: LANES.width, height: floor + 4 };
      fill(
        box,
        picture(bounds, "Which context runs at each step", [names, words(0, floor - 8, "stack depth", "dim"), cells]),
      );
    },
  };
}

/** @param {import("./run.js").Run} run @returns {View} */
export function stackView(run) {
  const box = html("div", {});
  return {
    element: panel("Stack", "stack", box),
    show(position) {
      const { stack } = run.steps[clamp(position - 1, 0, run.steps.length - 1)];
      if (!stack || position === 0)
        return fill(box, html("p", { class: "dim" }, position ? "Several steps are folded here." : "No step yet."));
      const frames = stack.calls
        .toReversed()
        .map((name) => html("li", { class: run.actors.has(name) && name !== "main" ? "handler" : "" }, name));
      return fill(
        box,
        scroller("Calls", html("ol", {}, frames)),
        html("p", { class: "dim" }, `${stack.bytes} bytes in use`),
      );
    },
  };
}
