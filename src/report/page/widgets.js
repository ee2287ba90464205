// widgets.js: numbers, elements, tooltips and tables. Strings only ever become text nodes.
"use strict";

// Control and direction characters are shown, as in a terminal, and not obeyed.
const visible = text => text.replace(/[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g,
  character => "\\u" + character.charCodeAt(0).toString(16).padStart(4, "0"));
const data = JSON.parse(document.getElementById("data").textContent,
  (key, value) => typeof value === "string" && key !== "svg" ? visible(value) : value);

const sum = (list, of = value => value) => list.reduce((total, item) => total + of(item), 0);
const largest = (list, of = value => value) => list.reduce((most, item) => Math.max(most, of(item)), 0);
const exact = count => Math.round(count).toLocaleString("en-US");
const counted = (count, noun, plural = noun + "s") => `${exact(count)} ${count === 1 ? noun : plural}`;
const percent = share =>
  share > 0 && share < 0.0001 ? "<0.01%" : (100 * share).toFixed(share > 0 && share < 0.01 ? 2 : 1) + "%";
const shortened = (text, most) => text.length > most ? text.slice(0, most - 1) + "\u2026" : text;
const baseName = path => path.slice(path.lastIndexOf("/") + 1);

function inUnits(value, base, units) {
  let step = 0;
  for (; value >= base && step + 1 < units.length; step++) value /= base;
  return Number(value.toPrecision(value >= 1000 ? 4 : 3)) + units[step];
}
const rough = count => inUnits(count, 1000, ["", " thousand", " million", " billion", " trillion"]);
const brief = count => inUnits(count, 1000, ["", "k", "M", "G", "T"]);
const size = bytes => inUnits(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
const duration = ns => inUnits(ns, 1000, [" ns", " \u00b5s", " ms", " s"]);

// Children may be nested in lists, and those that are false or absent are left out.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const say = text => html("p", {}, text);
const caution = text => html("p", {class: "caution"}, text);
const listing = lines => html("pre", {}, lines.join("\n"));
const omitted = (object, key) => object[key + "_omitted"] || 0;
const andMore = (object, key) => omitted(object, key) ? [`\u2026 and ${exact(omitted(object, key))} more`] : [];

const tooltip = document.getElementById("tooltip");
const tips = new WeakMap();

// `text` is a function of the pointer's event.
function withTip(node, text) {
  tips.set(node, text);
  return node;
}

document.addEventListener("mousemove", event => {
  let node = event.target;
  while (node && !tips.has(node)) node = node.parentNode;
  tooltip.textContent = node ? tips.get(node)(event) : "";
  tooltip.hidden = !tooltip.textContent;
  const beside = (at, extent, room) => Math.max(0, at + 16 + extent < room ? at + 16 : at - 12 - extent) + "px";
  tooltip.style.left = 0;
  tooltip.style.left = beside(event.clientX, tooltip.offsetWidth, document.documentElement.clientWidth);
  tooltip.style.top = beside(event.clientY, tooltip.offsetHeight, innerHeight);
});
document.addEventListener("scroll", () => { tooltip.hidden = true; });

// A column has a title, a `value` to sort by, and perhaps `show`, `style`, `help`, `tip` and `share`.
const textColumn = (title, value, more) => ({title, value, style: "", ...more});
const nameColumn = (title, value, more) => ({title, value, style: "name", tip: value, ...more});
const numberColumn = (title, value, more) => ({title, value, style: "number", show: exact, ...more});
const idColumn = (title, value) => numberColumn(title, value, {show: String});
const barColumn = (title, value, whole, more) => numberColumn(title, value, {
  style: "number bar", share: row => value(row) / (whole || 1),
  tip: row => `${percent(value(row) / (whole || 1))} of all`, ...more});

function tableCell(column, row) {
  const value = column.value(row);
  const cell = html("td", {class: column.style}, column.show ? column.show(value, row) : value);
  if (column.share) cell.style.setProperty("--share", `${(100 * column.share(row)).toFixed(1)}%`);
  return column.tip ? withTip(cell, () => column.tip(row)) : cell;
}

function tableRow(columns, row, detail) {
  const line = html("tr", {class: "row"}, columns.map(column => tableCell(column, row)));
  if (!detail) return line;
  const toggle = () => {
    const opens = line.ariaExpanded !== "true";
    line.ariaExpanded = opens;
    if (opens) line.after(html("tr", {class: "detail"}, html("td", {colspan: columns.length}, detail(row))));
    else line.nextSibling.remove();
  };
  line.addEventListener("click", toggle);
  line.addEventListener("keydown", event => { if (event.key === "Enter") toggle(); });
  return fill(line, {class: "row opens", tabindex: 0, "aria-expanded": false}, []);
}

// A click on a title sorts all rows, shown or not. `detail` gives what a click on a row unfolds.
function table(columns, givenRows, {detail, shown = 10} = {}) {
  const rows = [...givenRows], body = html("tbody", {}), more = html("button", {class: "more"});
  let showsAll = false;
  const draw = () => {
    body.replaceChildren(...(showsAll ? rows : rows.slice(0, shown)).map(row => tableRow(columns, row, detail)));
    more.textContent = showsAll ? "Show fewer" : `Show ${exact(rows.length - shown)} more`;
  };
  const titles = columns.map(column => {
    const isNumber = column.style.startsWith("number");
    const title = html("th", {class: isNumber ? "number" : ""}, html("button", {}, column.title));
    title.addEventListener("click", () => {
      const descends = title.ariaSort ? title.ariaSort === "ascending" : isNumber;
      for (const other of titles) other.removeAttribute("aria-sort");
      title.ariaSort = descends ? "descending" : "ascending";
      const order = (a, b) => typeof a === "number" ? a - b : a.localeCompare(b, "en");
      rows.sort((a, b) => (descends ? -1 : 1) * order(column.value(a), column.value(b)));
      draw();
    });
    return withTip(title, () => (column.help ? column.help + "\n" : "") + "Click to sort");
  });
  more.addEventListener("click", () => { showsAll = !showsAll; draw(); });
  draw();
  const names = columns.filter(column => column.style === "name").length;
  const style = `--name-width: ${[0, 45, 30, 30][names]}%`;
  return html("div", {class: "scroll"}, html("table", {style}, html("thead", {}, html("tr", {}, titles)), body),
    rows.length > shown && more);
}
