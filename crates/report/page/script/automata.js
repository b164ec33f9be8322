// The automata, with the current locations and the edges just taken lit.
import { CHARACTER, arrowhead, html, largest, panel, picture, reveal, scroller, shorten, svg, words } from "./dom.js";
import { RADIUS, Room, along, enclosing, placeLocations, routeEdges, tighten } from "./layout.js";

/** Larger automata keep their edges' labels in tooltips. */
const MOST_LABELLED_EDGES = 80;
/** Others are drawn when they first act. */
const MOST_DRAWN_AT_ONCE = 12;

/** @param {Room} room @param {Point[]} anchors @param {number} gap @param {[string, string][]} parts each a class and a text */
function label(room, anchors, gap, parts) {
  const lines = parts
    .filter(([, text]) => text)
    .map(([style, text]) => [style, shorten(text.replace(/\s+/g, " "), 30)]);
  if (!lines.length) return [];
  const box = room.place(anchors, gap, largest(lines.map(([, text]) => text.length)) * CHARACTER, lines.length * 14);
  return lines.map(([style, text], index) =>
    words(box.x + box.width / 2, box.y + 11 + index * 14, text, `middle halo ${style}`),
  );
}

/** @param {Automaton} automaton @param {import("./run.js").Run} run @returns {View} */
function automatonView(automaton, run) {
  const [centres, room] = [placeLocations(automaton), new Room()];
  const paths = routeEdges(automaton, centres);
  const samples = paths.map(along);
  for (const centre of centres) room.take(centre, RADIUS + 2);
  for (const point of samples.flat()) room.take(point, 3);
  const locations = automaton.locations.map(({ name, invariant, initial, urgent, committed }, index) => {
    const [cx, cy] = centres[index];
    return svg(
      "g",
      { class: "location" },
      svg("title", {}, `${name} ${invariant}`.trim()),
      svg("circle", { cx, cy, r: RADIUS }),
      initial && svg("circle", { cx, cy, r: RADIUS - 4 }),
      (urgent || committed) && words(cx, cy + 4, committed ? "C" : "U", "middle mark"),
      label(room, [centres[index]], RADIUS + 4, [
        ["name", name.startsWith("_id") ? "" : name],
        ["invariant", invariant],
      ]),
    );
  });
  const edges = automaton.edges.map(({ guard, sync, update }, index) => {
    const [path, points] = [paths[index], samples[index]];
    const anchors = [0.5, 0.4, 0.6, 0.28, 0.72].map((share) => points[Math.floor(points.length * share)]);
    return svg(
      "g",
      { class: "edge" },
      svg("title", {}, [guard, sync, update].filter(Boolean).join("\n")),
      svg("polyline", { points: path.join(" ") }),
      arrowhead(path[path.length - 1], path[path.length - 2]),
      paths.length <= MOST_LABELLED_EDGES &&
        label(room, anchors, 5, [
          ["guard", guard],
          ["sync", sync],
          ["update", update],
        ]),
    );
  });
  const [now, bounds] = [html("span", { class: "now" }), enclosing(room.boxes)];
  const drawing = picture(bounds, `The automaton ${automaton.name}`, [edges, locations], 0.55);
  const element = html("figure", {}, html("figcaption", {}, automaton.name, now), drawing);
  element.style.flexBasis = `${Math.max(180, bounds.width * 0.7)}px`;
  return {
    element,
    show(position) {
      const at = run.value(automaton.name, position);
      const action = run.step(position)?.actions.find(({ actor }) => actor === automaton.name);
      now.textContent = at ?? "";
      element.classList.toggle("acting", Boolean(action));
      automaton.locations.forEach(({ name }, index) => locations[index].classList.toggle("lit", name === at));
      automaton.edges.forEach(({ number, to }, index) =>
        edges[index].classList.toggle("lit", number === action?.edge && automaton.locations[to].name === at),
      );
    },
  };
}

/** @param {Automaton[]} all @param {import("./run.js").Run} run @returns {View} */
export function automataView(all, run) {
  const present = all.filter(({ name }) => run.history.has(name));
  const automata = [true, false].flatMap((acts) => present.filter(({ name }) => run.actors.has(name) === acts));
  /** @type {Map<Automaton, View>} */
  const views = new Map();
  const box = scroller("Automata");
  let current = 0;
  /** @param {Automaton[]} wanted */
  const draw = (wanted) => {
    for (const automaton of wanted.filter((one) => !views.has(one))) {
      const view = automatonView(tighten(automaton), run);
      views.set(automaton, view);
      box.append(view.element);
    }
    for (const view of views.values()) view.show(current);
    more.hidden = views.size === automata.length;
  };
  const more = html("button", { click: () => draw(automata) }, `Draw all ${automata.length}`);
  draw(automata.slice(0, MOST_DRAWN_AT_ONCE));
  return {
    element: panel("Automata", "automata", box, more),
    show(position) {
      current = position;
      const acting = automata.filter(({ name }) => run.step(position)?.actions.some(({ actor }) => actor === name));
      draw(acting);
      reveal(box, views.get(acting[0])?.element);
    },
  };
}
