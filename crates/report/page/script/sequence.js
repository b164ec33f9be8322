// A sequence chart of the steps around the current one.
import { CHARACTER, around, arrowhead, fill, panel, picture, scroller, shorten, svg, words } from "./dom.js";

const CHART = { rows: 11, row: 36, column: 150, left: 84, top: 30, lifelines: 8 };

/** @param {Step} step @param {(actor: string) => number} column @param {number} y */
function messages(step, column, y) {
  const [sender, ...receivers] = step.actions;
  const arrows = receivers.map(({ actor }) => {
    const [from, to] = [column(sender.actor), column(actor)];
    const tip = to - Math.sign(to - from) * 46;
    return [svg("polyline", { points: `${from},${y} ${tip},${y}` }), arrowhead([tip, y], [from, y])];
  });
  if (!receivers.length) return [];
  const side = Math.sign(column(receivers[0].actor) - column(sender.actor));
  const name = shorten(sender.text.split(/[!?]/)[0], 20);
  return svg(
    "g",
    { class: "edge" },
    arrows,
    words(column(sender.actor) + (side * CHART.column) / 2, y - 13, name, "middle halo sync"),
  );
}

/** @param {import("./run.js").Run} run @param {Go} go @returns {View} */
export function sequenceView(run, go) {
  const box = scroller("Sequence chart");
  const all = [...run.history.keys()].filter((name) => run.actors.has(name));
  return {
    element: panel("Sequence", "sequence", box),
    show(current) {
      const positions = around(current, CHART.rows, 0, run.steps.length);
      const near = new Set(
        positions.flatMap((position) => run.step(position)?.actions.map(({ actor }) => actor) ?? []),
      );
      const actors = all.length <= CHART.lifelines ? all : all.filter((actor) => near.has(actor));
      /** @param {string} actor */
      const column = (actor) => CHART.left + (actors.indexOf(actor) + 0.5) * CHART.column;
      const [width, height] = [CHART.left + actors.length * CHART.column, CHART.top + positions.length * CHART.row];
      const lifelines = actors.map((actor) => [
        svg("line", { class: "rule", x1: column(actor), x2: column(actor), y1: CHART.top - 4, y2: height }),
        words(column(actor), 16, shorten(actor, 19), "middle name"),
      ]);
      const rows = positions.map((position, index) => {
        const [step, top] = [run.step(position), CHART.top + index * CHART.row];
        const y = top + CHART.row - 14;
        const states = actors
          .filter((actor) => !step || run.isSet(actor, position))
          .map((actor) => [
            svg("rect", { class: "state", x: column(actor) - 45, y: y - 10, width: 90, height: 20, rx: 10 }),
            words(
              column(actor),
              y + 4,
              shorten(run.value(actor, position) ?? "", Math.floor(86 / CHARACTER)),
              "middle",
            ),
          ]);
        return svg(
          "g",
          {
            class: position === current ? "row lit" : position > current ? "row later" : "row",
            click: () => go(position),
          },
          svg("rect", { class: "band", x: 0, y: top, width, height: CHART.row, rx: 6 }),
          words(8, y + 4, step ? shorten(step.time === null ? `#${position}` : `t=${step.time}`, 11) : "start", "dim"),
          step && messages(step, column, y),
          states,
        );
      });
      fill(box, picture({ x: 0, y: 0, width, height }, "Who synchronises with whom, step by step", [lifelines, rows]));
    },
  };
}
