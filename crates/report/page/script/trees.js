// Trees, drawn from left to right: a hierarchy of rules, and a family's features.
import {
  CHARACTER,
  arrowhead,
  fill,
  html,
  largest,
  legend,
  panel,
  picture,
  reveal,
  scroller,
  svg,
  words,
} from "./dom.js";
import { enclosing } from "./layout.js";

const TREE = { across: 46, down: 10, line: 15, mostNodes: 60, mostValues: 8 };

/** Gives each node its box. Parents come before their children.
 * @param {{parent: number | null, width: number, height: number}[]} nodes @returns {Box[]} */
function arrange(nodes) {
  /** @type {Box[]} */
  const boxes = nodes.map(({ width, height }) => ({ x: 0, y: 0, width, height }));
  const [levels, below, columns] = [nodes.map(() => 0), nodes.map(() => 0), [0]];
  nodes.forEach(({ parent, width }, index) => {
    levels[index] = parent === null ? 0 : levels[parent] + 1;
    columns[levels[index]] = Math.max(columns[levels[index]] ?? 0, width);
  });
  /** @param {number} index */
  const extent = (index) => Math.max(below[index], nodes[index].height + TREE.down);
  for (const [index, { parent }] of [...nodes.entries()].toReversed())
    if (parent !== null) below[parent] += extent(index);
  /** Where the next child of each node goes. @type {Map<number | null, number>} */
  const next = new Map([[null, 0]]);
  nodes.forEach(({ parent, height }, index) => {
    const top = next.get(parent) ?? 0;
    next.set(parent, top + extent(index)).set(index, top + (extent(index) - below[index]) / 2);
    boxes[index].x = columns.slice(0, levels[index]).reduce((sum, width) => sum + width + TREE.across, 0);
    boxes[index].y = top + (extent(index) - height) / 2;
  });
  return boxes;
}

/** @param {Box} from @param {Box} to @returns {[string, Point, Point]} the path, its end, and where it comes from there */
function branch(from, to) {
  const [start, end] = from.x < to.x ? [from.x + from.width, to.x] : [from.x, to.x + to.width];
  const [high, low, middle] = [from.y + from.height / 2, to.y + to.height / 2, (start + end) / 2];
  return [`M${start} ${high}C${middle} ${high} ${middle} ${low} ${end} ${low}`, [end, low], [middle, low]];
}

/** Of a large tree: the nodes that take part near a position, and those above them.
 * @param {TreeNode[]} tree @param {(position: number) => number[]} involved @param {number} position @param {number} length */
function visibleNodes(tree, involved, position, length) {
  if (tree.length <= TREE.mostNodes / 3) return [...tree.keys()];
  const visible = new Set([0]);
  const start = Math.floor(position / TREE.mostNodes) * TREE.mostNodes;
  for (let at = start; at <= Math.min(length, start + TREE.mostNodes); at++) {
    for (const node of involved(at).slice(0, at === position || visible.size < TREE.mostNodes ? 12 : 0)) {
      for (let above = /** @type {number | null} */ (node); above !== null; above = tree[above].parent)
        visible.add(above);
    }
  }
  return [...visible].toSorted((a, b) => a - b);
}

/** @param {TreeNode[]} tree @param {import("./run.js").Run} run @returns {View} */
export function hierarchyView(tree, run) {
  const indices = new Map(tree.map(({ path }, index) => [path, index]));
  /** @param {string} name */
  const owner = (name) => indices.get(name.slice(0, Math.max(0, name.lastIndexOf("."))));
  const [changing, children] = [tree.map(() => /** @type {string[]} */ ([])), tree.map(() => 0)];
  const isSmall = run.history.size <= TREE.mostNodes / 2;
  for (const name of run.history.keys()) if (isSmall || run.everChanges(name)) changing[owner(name) ?? -1]?.push(name);
  for (const { parent } of tree) if (parent !== null) children[parent]++;
  /** The node that acts, then those that it writes to. @param {number} position */
  const involved = (position) => {
    const { actions = [], changes = [] } = run.step(position) ?? {};
    return [...actions.map(({ actor }) => indices.get(actor)), ...changes.map(({ name }) => owner(name))].filter(
      (node) => node !== undefined,
    );
  };
  const [box, rule] = [scroller("Tree"), html("p", { class: "caption" })];
  return {
    element: panel(
      "Tree",
      "hierarchy",
      rule,
      box,
      legend([
        ["running", "fires"],
        ["blocked", "is written to"],
      ]),
    ),
    show(position) {
      const [action, touched] = [run.step(position)?.actions[0], new Set(involved(position))];
      const [visible, actor] = [
        visibleNodes(tree, involved, position, run.steps.length),
        indices.get(action?.actor ?? ""),
      ];
      const nodes = visible.map((node) => {
        const { path, kind, parent } = tree[node];
        const names = changing[node].filter((name, index) => index < TREE.mostValues || run.isSet(name, position));
        const hidden = children[node] - visible.filter((other) => tree[other].parent === node).length;
        const lines = [
          ["name", `${parent === null ? path : path.slice(tree[parent].path.length + 1)}: ${kind}`],
          ...names.map((name) => [
            run.isSet(name, position) ? "set" : "",
            `${name.slice(path.length + 1)} = ${run.value(name, position)}`.padEnd(name.length - path.length + 7),
          ]),
          ...(hidden ? [["dim", `+ ${hidden} more below`]] : []),
        ];
        const width = largest(lines.map(([, text]) => text.length)) * CHARACTER + 20;
        return {
          parent: parent === null ? null : visible.indexOf(parent),
          width,
          height: lines.length * TREE.line + 12,
          lines,
        };
      });
      const boxes = arrange(nodes);
      const links = nodes.map(
        ({ parent }, index) =>
          parent !== null && svg("path", { class: "rule", d: branch(boxes[parent], boxes[index])[0] }),
      );
      const writes = visible.map((node, index) => {
        if (actor === undefined || node === actor || !touched.has(node)) return [];
        const [d, tip, from] = branch(boxes[visible.indexOf(actor)], boxes[index]);
        return svg("g", { class: "edge lit" }, svg("path", { class: "wire", d }), arrowhead(tip, from));
      });
      const shapes = nodes.map(({ lines }, index) =>
        svg(
          "g",
          { class: visible[index] === actor ? "node fires" : touched.has(visible[index]) ? "node written" : "node" },
          svg("rect", { ...boxes[index], rx: 8 }),
          lines.map(([style, text], row) =>
            words(boxes[index].x + 10, boxes[index].y + 17 + row * TREE.line, text, style),
          ),
        ),
      );
      fill(rule, action ? [html("b", {}, action.actor), " ", action.text] : "The first state");
      fill(box, picture(enclosing(boxes), "The tree, with the rule that fires", [links, writes, shapes]));
      reveal(box, box.querySelector(".fires") ?? box.querySelector(".written"));
    },
  };
}

/** @param {Products} products @param {Literal[]} combination */
function featureTree({ features }, combination) {
  const boxes = arrange(
    features.map(({ name, parent }) => ({ parent, width: name.length * CHARACTER + 38, height: 24 })),
  );
  const shapes = features.map(({ name, parent, group }, index) => {
    const [own, literal] = [boxes[index], combination.find(({ feature }) => feature === name)];
    const [cx, cy] = [own.x, own.y + own.height / 2];
    const isGrouped = group === "or" || group === "alternative";
    const style = group === "mandatory" || group === "or" ? "joint full" : "joint";
    return svg(
      "g",
      { class: literal ? (literal.selected ? "node with" : "node without") : "node" },
      parent !== null && svg("path", { class: "rule", d: branch(boxes[parent], own)[0] }),
      svg("rect", { ...own, rx: 6 }),
      isGrouped
        ? svg("path", { class: style, d: `M${cx - 6} ${cy}l6 -6l6 6l-6 6z` })
        : svg("circle", { class: style, cx, cy, r: 4.5 }),
      words(own.x + 12, cy + 4, `${name} ${literal ? (literal.selected ? "✓" : "✕") : ""}`),
    );
  });
  return picture(enclosing(boxes), "The feature tree, with a failing combination", shapes);
}

/** @param {Products} products */
export function featuresView(products) {
  const box = scroller("Features");
  const smallestProduct = products.features
    .map(({ name }) => ({ feature: name, selected: true }))
    .filter(({ feature }) => products.smallest.includes(feature));
  /** @type {[string, Literal[]][]} */
  const choices = products.combinations
    .slice(0, 40)
    .map((literals) => [
      literals.map(({ feature, selected }) => (selected ? feature : `not ${feature}`)).join(" and ") || "every product",
      literals,
    ]);
  if (smallestProduct.length) choices.push(["The smallest failing product", smallestProduct]);
  /** @param {number} chosen */
  const choose = (chosen) => {
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", `${index === chosen}`));
    fill(box, products.features.length > 0 && featureTree(products, choices[chosen]?.[1] ?? []));
  };
  const buttons = choices.map(([text], index) => html("button", { click: () => choose(index) }, text));
  choose(0);
  const side = html(
    "div",
    { class: "combinations" },
    html("p", { class: "headline" }, failingCount(products)),
    choices.length > 0 && [html("p", { class: "dim" }, "Each of these combinations fails:"), buttons],
    products.combinations.length > 40 && html("p", { class: "dim" }, `In all: ${products.when}`),
  );
  const key = legend([
    ["with", "selected ✓"],
    ["without", "left out ✕"],
  ]);
  key.append(...["● mandatory", "○ optional", "◆ one or more", "◇ exactly one"].map((text) => html("span", {}, text)));
  return panel("Features", "features", html("div", { class: "beside" }, side, box), key);
}

/** @param {Products} products */
export function failingCount({ violating, checked, upper_bound: isUpper, lower_bound: isLower }) {
  const bound = isUpper && isLower ? "Perhaps " : isUpper ? "At most " : isLower ? "At least " : "";
  return `${bound}${violating} of ${checked} products fail`;
}
