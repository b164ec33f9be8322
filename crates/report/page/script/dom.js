// Building elements. Text only ever becomes text nodes and attribute values, never markup.

/** The width of a character of the 12-pixel type in drawings. */
export const CHARACTER = 7.25;

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren();
  /** @param {Child} child */
  const add = (child) => (Array.isArray(child) ? child.forEach(add) : child && element.append(child));
  add(children);
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children @returns {E} */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, String(value));
  }
  fill(element, children);
  return element;
}

/** An attribute that is a function listens for the event of that name.
 * @template {keyof HTMLElementTagNameMap} K @param {K} tag @param {Attributes} attributes @param {Child[]} children */
export function html(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/** @template {keyof SVGElementTagNameMap} K @param {K} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** A drawing that shrinks to fit, down to `least` of its size.
 * @param {Box} box @param {string} label @param {Child} children */
export function picture({ x, y, width, height }, label, children, least = 0.7) {
  const element = svg("svg", { viewBox: `${x} ${y} ${width} ${height}`, role: "img", "aria-label": label }, children);
  Object.assign(element.style, { maxWidth: `${width}px`, minWidth: `${width * least}px` });
  return element;
}

/** @param {number} x @param {number} y @param {string} text */
export function words(x, y, text, style = "") {
  return svg("text", { x, y, class: style }, text);
}

/** @param {Point} tip @param {Point} from */
export function arrowhead(tip, from) {
  const angle = (Math.atan2(tip[1] - from[1], tip[0] - from[0]) * 180) / Math.PI;
  return svg("path", { class: "head", d: "M0 0L-9 -4L-9 4Z", transform: `translate(${tip}) rotate(${angle})` });
}

/** A sentence, with what it quotes in backticks set as code. @param {string} text */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html("code", {}, part) : part));
}

/** @param {string} title @param {string} name @param {Child[]} children */
export function panel(title, name, ...children) {
  return html("section", { class: `panel ${name}` }, html("h3", {}, title), children);
}

/** @param {string} label @param {Child[]} children */
export function scroller(label, ...children) {
  return html("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": label }, children);
}

/** @param {[string, string][]} entries each a class and its meaning */
export function legend(entries) {
  return html(
    "p",
    { class: "legend" },
    entries.map(([style, text]) => html("span", {}, html("i", { class: style }), text)),
  );
}

/** @param {string[]} columns @param {Child[][]} rows */
export function grid(columns, rows) {
  const head = html(
    "tr",
    {},
    columns.map((column) => html("th", { scope: "col" }, column)),
  );
  const body = rows.map((row) =>
    html(
      "tr",
      {},
      row.map((cell) => html("td", {}, cell)),
    ),
  );
  return html("table", {}, html("thead", {}, head), html("tbody", {}, body));
}

/** Scrolls a box, and not the page, until an element is in it. @param {Element} box @param {Element | null | undefined} element */
export function reveal(box, element) {
  if (!element) return;
  const [outer, inner] = [box.getBoundingClientRect(), element.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom)
    box.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) / 2;
  if (inner.left < outer.left || inner.right > outer.right)
    box.scrollLeft += inner.left - outer.left - Math.max(0, outer.width - inner.width) / 2;
}

/** @param {string} text @param {number} length */
export function shorten(text, length) {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

/** @param {number} number */
export function figure(number) {
  return number.toLocaleString(
    "en",
    Math.abs(number) < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 3 },
  );
}

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/** @param {number[]} numbers */
export function largest(numbers, otherwise = -Infinity) {
  return numbers.reduce((most, number) => Math.max(most, number), otherwise);
}

/** @param {number[]} numbers */
export function smallest(numbers, otherwise = Infinity) {
  return numbers.reduce((least, number) => Math.min(least, number), otherwise);
}

/** The numbers from `start` up to but not including `end`. @param {number} start @param {number} end */
export function range(start, end) {
  return Array.from({ length: Math.max(0, end - start) }, (_, index) => start + index);
}

/** Up to `size` numbers in `first..=last`, around `centre`. @param {number} centre @param {number} size @param {number} first @param {number} last */
export function around(centre, size, first, last) {
  const start = clamp(centre - (size >> 1), first, last - size + 1);
  return range(start, Math.min(last + 1, start + size));
}

/** Round numbers for an axis. @param {number} from @param {number} to */
export function ticks(from, to, most = 8) {
  const rough = (to - from) / most || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  return range(Math.ceil(from / step), Math.floor(to / step + 1e-9) + 1).map((index) => index * step);
}
