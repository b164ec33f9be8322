// A trace, indexed so that any of its states can be shown at once.
import { exactly, fraction, plus } from "./time.js";

/** How many of the ascending `numbers` are at most `limit`. @param {number[]} numbers @param {number} limit */
export function countUpTo(numbers, limit) {
  let [low, high] = [0, numbers.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (numbers[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Run {
  /** @param {Trace} trace @param {Step[]} steps the trace's own, or those of its other order */
  constructor(trace, steps) {
    this.trace = trace;
    this.steps = steps;
    /** Per name, the positions at which it is set and its values there.
     * @type {Map<string, {positions: number[], values: string[]}>} */
    this.history = new Map();
    /** In the order in which they first act. @type {Set<string>} */
    this.actors = new Set();
    this.clocks = new Map((trace.clocks ?? []).map((name, index) => [name, index]));
    this.hasStopwatches = steps.some((step) => step.stopped);
    for (const { name, value } of trace.initial) this.record(name, 0, value);
    steps.forEach((step, index) => {
      for (const { actor, to } of step.actions) {
        if (actor !== "...") this.actors.add(actor);
        if (to !== null) this.record(actor, index + 1, to);
      }
      for (const { name, value } of step.changes) this.record(name, index + 1, value);
    });
  }

  /** @param {string} name @param {number} position @param {string} value */
  record(name, position, value) {
    const entry = this.history.get(name) ?? { positions: [], values: [] };
    entry.positions.push(position);
    entry.values.push(value);
    this.history.set(name, entry);
  }

  /** The step that leads to a position. @param {number} position @returns {Step | undefined} */
  step(position) {
    return this.steps[position - 1];
  }

  /** @param {string} name */
  everChanges(name) {
    return Boolean(this.history.get(name)?.positions.at(-1));
  }

  /** @param {string} name @param {number} position */
  isSet(name, position) {
    const positions = this.history.get(name)?.positions ?? [];
    return position > 0 && positions[countUpTo(positions, position) - 1] === position;
  }

  /** @param {string} name @param {number} position @returns {string | undefined} */
  value(name, position) {
    const { positions, values } = this.history.get(name) ?? { positions: [], values: [] };
    const last = countUpTo(positions, position) - 1;
    const clock = this.clocks.get(name);
    if (clock === undefined || last < 0) return values[last];
    let passed = plus(fraction(this.step(position)?.time), fraction(this.step(positions[last])?.time), -1n);
    for (const step of this.hasStopwatches ? this.steps.slice(positions[last], position) : []) {
      if (step.stopped?.includes(clock)) passed = plus(passed, fraction(step.delay), -1n);
    }
    return exactly(plus(fraction(values[last]), passed));
  }
}
