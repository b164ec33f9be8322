// One result: its verdict, and all that comes with it.
import { campaignViews, limitsView } from "./charts.js";
import { figure, html, panel, prose } from "./dom.js";
import { failingCount, featuresView } from "./trees.js";

/** @type {Record<string, string>} */
const SIGNS = { holds: "✓", violated: "✕", error: "!", unknown: "?", unsupported: "–", waived: "~" };

/** @param {Outcome} result */
export function standing(result) {
  return result.project?.waived ? "waived" : result.verdict;
}

/** @param {string} verdict */
export function badge(verdict, text = verdict) {
  return html(
    "span",
    { class: `badge ${verdict}` },
    SIGNS[verdict] && html("span", { "aria-hidden": "true" }, `${SIGNS[verdict]} `),
    text,
  );
}

/** @param {Outcome} result */
export function heading({ project, property }) {
  return [
    project?.requirements?.map((number) => html("span", { class: "requirement" }, number)),
    project?.name && html("b", {}, project.name),
    html("code", {}, property),
  ];
}

/** @param {Outcome} result */
export function cost({ states, seconds }) {
  const time = seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`;
  return states ? `${figure(states)} ${states === 1 ? "state" : "states"}, ${time}` : time;
}

/** Its values and causes, as phrases. @param {Outcome} result */
export function gist({ values, reason, notes, products, project }) {
  const failing = products && products.violating !== "0" && `${failingCount(products)}, when ${products.when}`;
  const waiver = project?.waived && `Waived: ${project.waived}`;
  return [...values.map(({ text }) => text), failing, reason, ...notes, waiver].flatMap((text) => text || []);
}

/** @param {string} command */
export function commandLine(command) {
  const code = html("code", {}, command);
  const copy = () => {
    getSelection()?.selectAllChildren(code);
    navigator.clipboard?.writeText(command).catch(() => {});
  };
  return command && html("div", { class: "command" }, code, html("button", { click: copy }, "Copy"));
}

/** @param {string[]} sentences */
export function assumptionList(sentences) {
  return html(
    "ul",
    { class: "assumptions" },
    sentences.map((sentence) => html("li", {}, prose(sentence))),
  );
}

/** @param {Finding[]} findings */
function findingsView(findings) {
  const items = findings.map(({ id, text, place, waived }) =>
    html(
      "li",
      {},
      waived && [badge("waived"), " "],
      prose(text),
      " ",
      html("small", {}, place && `${place.file}:${place.line} · `, waived ? `Waived: ${waived}` : html("code", {}, id)),
    ),
  );
  return panel("Findings", "findings", html("ul", {}, items));
}

/** @param {Outcome} result @param {Check} check @param {Element} trace */
export function resultPage(result, check, trace) {
  return [
    html("h2", {}, badge(standing(result)), heading(result), html("small", {}, cost(result))),
    gist(result).map((text) => html("p", { class: "gist" }, prose(text))),
    result.findings && findingsView(result.findings),
    result.values.length > 0 && limitsView([result]),
    result.products && featuresView(result.products),
    result.campaign && campaignViews(result.campaign),
    trace,
    result.assumptions.length > 0 && panel("Assumptions", "", assumptionList(result.assumptions)),
    check.command && panel("To reproduce", "", commandLine(check.command)),
  ];
}
