// Where to put an automaton's locations, edges and labels.
import { clamp, largest, range, smallest } from "./dom.js";

export const RADIUS = 13;
/** Locations this far apart leave room for labels. */
const ROOMY = 130;
const MOST_ON_A_RING = 8;

/** @param {Point} from @param {Point} to @param {number} share @returns {Point} */
function between(from, to, share) {
  return [from[0] + (to[0] - from[0]) * share, from[1] + (to[1] - from[1]) * share];
}

/** @param {Point} from @param {Point} to */
function distance(from, to) {
  return Math.hypot(to[0] - from[0], to[1] - from[1]) || 1;
}

/** @param {Point} centre @param {number} angle @param {number} length @returns {Point} */
function ray(centre, angle, length) {
  return [centre[0] + Math.cos(angle) * length, centre[1] + Math.sin(angle) * length];
}

/** Each location's distance from the start, in the order of a breadth-first walk. @param {Automaton} automaton */
function depths({ locations, edges }) {
  const targets = locations.map(() => /** @type {number[]} */ ([]));
  for (const edge of edges) targets[edge.from].push(edge.to);
  const found = new Map(locations.flatMap((location, index) => (location.initial ? [[index, 0]] : [])));
  for (const [from, depth] of found) for (const to of targets[from]) if (!found.has(to)) found.set(to, depth + 1);
  const beyond = largest([...found.values()], 0) + 1;
  for (const index of locations.keys()) if (!found.has(index)) found.set(index, beyond);
  return found;
}

/** The same drawing with less air, if it has much, so that several fit side by side. @param {Automaton} automaton */
export function tighten(automaton) {
  const points = automaton.locations.flatMap(({ position }) => (position ? [position] : []));
  const nearest = smallest(
    points.map((point, index) => smallest(points.slice(index + 1).map((other) => distance(point, other)))),
  );
  const scale = clamp(ROOMY / nearest, 0.6, 1);
  /** @param {Point} point @returns {Point} */
  const move = ([x, y]) => [x * scale, y * scale];
  return {
    ...automaton,
    locations: automaton.locations.map((location) => ({
      ...location,
      position: location.position && move(location.position),
    })),
    edges: automaton.edges.map((edge) => ({ ...edge, nails: edge.nails.map(move) })),
  };
}

/** The file's coordinates; or else a ring, or for many locations, rows by distance from the start.
 * @param {Automaton} automaton @returns {Point[]} */
export function placeLocations(automaton) {
  const given = automaton.locations.flatMap(({ position }) => (position ? [position] : []));
  const count = automaton.locations.length;
  if (given.length === count && new Set(given.map(String)).size === count) return given;
  const order = [...depths(automaton)];
  /** @type {Point[]} */
  const points = [];
  order.forEach(([index, depth], rank) => {
    if (count <= MOST_ON_A_RING) {
      const [x, y] = ray([0, 0], Math.PI * (1 + (2 * rank) / count), 45 + 15 * count);
      points[index] = [x * 1.45, y];
    } else {
      const row = order.filter((other) => other[1] === depth).map(([other]) => other);
      points[index] = [(row.indexOf(index) - (row.length - 1) / 2) * 210, depth * 115];
    }
  });
  return points;
}

/** Points along a Bézier curve. @param {Point[]} controls */
function bezier(controls) {
  /** @param {Point[]} points @param {number} share @returns {Point} */
  const at = (points, share) =>
    points.length === 1
      ? points[0]
      : at(
          points.slice(1).map((point, index) => between(points[index], point, share)),
          share,
        );
  return range(0, 25).map((index) => at(controls, index / 24));
}

/** Each edge as points that end at the rims of its locations. @param {Automaton} automaton @param {Point[]} centres */
export function routeEdges({ locations, edges }, centres) {
  const isDrawn = locations.every(({ position }, index) => position === centres[index]);
  const middle = [0, 1].map((axis) => centres.reduce((sum, point) => sum + point[axis], 0) / centres.length);
  const plain = edges.filter((edge) => !isDrawn || !edge.nails.length);
  return edges.map((edge) => {
    const [from, to] = [centres[edge.from], centres[edge.to]];
    const twins = plain.filter((other) => other.from === edge.from && other.to === edge.to);
    const rank = twins.indexOf(edge);
    let path = [from, ...edge.nails, to];
    if (rank >= 0 && edge.from === edge.to) {
      const angle =
        Math.atan2(from[1] - middle[1], from[0] - middle[0]) +
        (rank - (twins.length - 1) / 2) * Math.min(1.1, 6 / twins.length);
      path = bezier([from, ray(from, angle - 0.5, 80), ray(from, angle + 0.5, 80), to]);
    } else if (rank >= 0) {
      const isOpposed = plain.some((other) => other.from === edge.to && other.to === edge.from);
      const isBlocked = centres.some(
        (point) =>
          point !== from && point !== to && distance(from, point) + distance(point, to) < distance(from, to) + 4,
      );
      const bend = rank * 60 + (isBlocked ? 110 : isOpposed ? 40 : 0);
      path = bezier([
        from,
        ray(between(from, to, 0.5), Math.atan2(to[1] - from[1], to[0] - from[0]) - Math.PI / 2, bend),
        to,
      ]);
    }
    const inner = path.filter((point) => distance(point, from) > RADIUS + 1 && distance(point, to) > RADIUS + 6);
    const [first, last] = [inner[0] ?? to, inner.at(-1) ?? from];
    return [
      between(from, first, RADIUS / distance(from, first)),
      ...inner,
      between(to, last, (RADIUS + 1) / distance(to, last)),
    ];
  });
}

/** Evenly spaced points along a path. @param {Point[]} path */
export function along(path) {
  return path.slice(1).flatMap((to, index) => {
    const count = Math.min(200, Math.ceil(distance(path[index], to) / 8));
    return range(0, count).map((step) => between(path[index], to, step / count));
  });
}

/** The space that is taken in a drawing. */
export class Room {
  /** @type {Box[]} */
  boxes = [];

  /** @param {Point} centre @param {number} radius */
  take([x, y], radius) {
    this.boxes.push({ x: x - radius, y: y - radius, width: 2 * radius, height: 2 * radius });
  }

  /** Takes the freest place beside one of the `anchors`, the earlier the better.
   * @param {Point[]} anchors @param {number} gap @param {number} width @param {number} height */
  place(anchors, gap, width, height) {
    const sides = [
      [0, -1],
      [0, 1],
      [1, 0],
      [-1, 0],
      [1, -1],
      [-1, -1],
      [1, 1],
      [-1, 1],
    ];
    const candidates = anchors.flatMap(([x, y]) =>
      sides.map(([across, down]) => {
        const margin = across && down ? gap * 0.7 : gap;
        return {
          x: x - width / 2 + across * (width / 2 + margin),
          y: y - height / 2 + down * (height / 2 + margin),
          width,
          height,
        };
      }),
    );
    const whole = enclosing(candidates);
    const near = this.boxes.filter((other) => overlap(whole, other));
    const costs = candidates.map((box, index) => near.reduce((sum, other) => sum + overlap(box, other), index));
    const best = candidates[costs.indexOf(smallest(costs))];
    this.boxes.push(best);
    return best;
  }
}

/** @param {Box} a @param {Box} b */
function overlap(a, b) {
  const width = Math.min(a.x + a.width, b.x + b.width) - Math.max(a.x, b.x);
  return Math.max(0, width) * Math.max(0, Math.min(a.y + a.height, b.y + b.height) - Math.max(a.y, b.y));
}

/** @param {Box[]} boxes @returns {Box} */
export function enclosing(boxes, margin = 8) {
  const [x, y] = [smallest(boxes.map((box) => box.x)) - margin, smallest(boxes.map((box) => box.y)) - margin];
  const [right, bottom] = [
    largest(boxes.map((box) => box.x + box.width)),
    largest(boxes.map((box) => box.y + box.height)),
  ];
  return { x, y, width: right + margin - x, height: bottom + margin - y };
}
