// The page: the list of verdicts, and one result at a time.
import { limitsView } from "./charts.js";
import { fill, grid, html, panel, prose } from "./dom.js";
import { showTrace } from "./player.js";
import { assumptionList, badge, commandLine, cost, gist, heading, resultPage, standing } from "./result.js";

/** @type {Data} */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
const { results, checks, changes, tables, inputs, version } = data.report;
document.getElementById("data")?.remove();
const content = html("main", { tabindex: -1 });
/** @type {(key: string) => boolean} */
let pressInTrace = () => false;

/** @param {Check} check */
function resultsOf(check) {
  return [...results.entries()].filter(([, result]) => (result.project?.check ?? "") === (check.name ?? ""));
}

/** @param {Check} check */
function checkPanel(check) {
  const own = resultsOf(check).map(([, result]) => result);
  const shared =
    own[0]?.assumptions.filter((sentence) => own.every(({ assumptions }) => assumptions.includes(sentence))) ?? [];
  const rows = resultsOf(check).map(([index, result]) => {
    const count = result.findings?.length;
    const ending = result.verdict === "violated" && !count && result.trace?.ending;
    const assumed = result.assumptions
      .filter((sentence) => !shared.includes(sentence))
      .map((sentence) => `Assumes: ${sentence}`);
    const details = [...gist(result), ending, count && `${count} ${count === 1 ? "finding" : "findings"}`, ...assumed];
    return html(
      "a",
      { class: "verdict", href: `#${index + 1}` },
      badge(standing(result)),
      html(
        "div",
        {},
        html("div", {}, heading(result)),
        details.map((text) => (text ? html("small", {}, prose(text)) : null)),
      ),
      html("small", {}, cost(result), result.trace && html("span", { class: "link" }, "Trace ›")),
    );
  });
  const title = `${check.name ?? check.file}${check.reused ? " (unchanged; results reused)" : ""}`;
  return [
    panel(
      title,
      "check",
      rows,
      shared.length > 0 && [html("h4", {}, "Assumptions"), assumptionList(shared)],
      commandLine(check.command),
    ),
    limitsView(own),
  ];
}

/** @param {Difference[]} differences */
function changesPanel(differences) {
  const rows = differences.map(({ effect, check, property, text }) => [
    badge(effect),
    [check && `${check}: `, html("code", {}, property)],
    text,
  ]);
  return panel(
    "Against the baseline",
    "changes",
    rows.length ? grid(["Effect", "Property", "What changed"], rows) : html("p", {}, "Nothing has changed."),
  );
}

function overview() {
  return [
    changes && changesPanel(changes),
    checks.map(checkPanel),
    // The bars of response times say all that their table does.
    tables
      ?.filter(({ title }) => !title.endsWith("Response times"))
      .map(({ title, columns, rows }) => panel(title, "table", rows.length > 0 && grid(columns, rows))),
    html(
      "details",
      {},
      html("summary", {}, `Inputs, checked by Tickproof ${version}`),
      grid(
        ["File", "Hash"],
        inputs.map(({ path, hash }) => [path, html("code", {}, hash)]),
      ),
    ),
  ];
}

/** 0 for the overview. */
function chosenNumber() {
  const number = Number(location.hash.slice(1));
  return results[number - 1] ? number : 0;
}

function route() {
  const number = chosenNumber();
  for (const link of navigation.querySelectorAll("a"))
    link.setAttribute("aria-current", link.hash === `#${number}` ? "page" : "false");
  pressInTrace = () => false;
  scrollTo(0, 0);
  if (!number) return fill(content, overview());
  const [result, trace] = [results[number - 1], html("section", { class: "trace", "aria-label": "Trace" })];
  const check = checks.findIndex(({ name }) => (name ?? "") === (result.project?.check ?? ""));
  fill(content, resultPage(result, checks[check], trace));
  if (result.trace) pressInTrace = showTrace(trace, result.trace, data.drawings[check], data.folds[number - 1]);
  return content.focus({ preventScroll: true });
}

/** @param {KeyboardEvent} event */
function press(event) {
  if (
    event.altKey ||
    event.ctrlKey ||
    event.metaKey ||
    event.shiftKey ||
    (event.target instanceof HTMLInputElement && event.target.type === "search")
  )
    return;
  const offset = { j: 1, k: -1 }[event.key];
  if (offset) location.hash = `#${(chosenNumber() + offset + results.length + 1) % (results.length + 1)}`;
  else if (event.key === "Escape") location.hash = "#0";
  else if (pressInTrace(event.key)) event.preventDefault();
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

const totals = ["violated", "error", "unknown", "unsupported", "waived", "holds"].map((verdict) => {
  const count = results.filter((result) => standing(result) === verdict).length;
  return count > 0 && badge(verdict, `${count} ${verdict === "holds" && count > 1 ? "hold" : verdict}`);
});
const subject = checks.length === 1 ? (checks[0].name ?? checks[0].file) : `${checks.length} checks`;
const navigation = html(
  "nav",
  { "aria-label": "Results" },
  html("a", { href: "#0" }, "All verdicts"),
  checks.map((check) => [
    html("h4", {}, check.name ?? check.file),
    resultsOf(check).map(([index, result]) =>
      html(
        "a",
        { href: `#${index + 1}`, title: result.property, "aria-label": `${standing(result)}: ${result.property}` },
        badge(standing(result), ""),
        result.project?.name ?? result.property,
      ),
    ),
  ]),
  html("p", { class: "dim" }, "Keys: J and K change the result; ← → Home End step; P plays."),
);

document.title = `${subject} · Tickproof`;
document.body.append(
  html(
    "header",
    {},
    html("h1", {}, "Tickproof", html("span", {}, subject)),
    totals,
    html("button", { click: switchTheme }, "Light / dark"),
  ),
  navigation,
  content,
);
addEventListener("hashchange", route);
addEventListener("keydown", press);
route();
