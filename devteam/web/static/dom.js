// Elements are made only here, and strings only ever become text nodes or attribute values.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

function put(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const card = (title, ...children) => h("section", { class: "card" }, h("h2", {}, title), children);
const soft = (...children) => h("span", { class: "soft" }, children);
const withCode = (text = "") => text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));
const badge = (verdict) => h("span", { class: `badge ${verdict}` }, verdict);
const address = (page, name) => `#/${page}/${encodeURIComponent(name)}`;
const count = (number) => number.toLocaleString("en");
const money = (cost) => (cost === null ? "unknown" : cost ? `$${cost.toFixed(4)}` : "none");
const spaced = (key) => key.replaceAll("_", " ");
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

const hues = new Map();
function hue(name) {
  const key = name.toLowerCase().replaceAll(" ", "-");
  if (!hues.has(key)) hues.set(key, (255 + hues.size * 137.5) % 360); // The golden angle keeps neighbours apart.
  return `--hue: ${hues.get(key)}`;
}
const role = (name) => h("span", { class: "role", style: hue(name) }, name);

function table(columns, rows) {
  const head = h("tr", {}, columns.map((column) => h("th", { scope: "col" }, column)));
  const body = rows.map((row) => h("tr", {}, row.map((cell) => h("td", {}, cell))));
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

// Its body is made when it is first opened.
function folded(summary, makeBody, open = false) {
  const details = h("details", { open }, h("summary", {}, summary));
  const show = async () => {
    try {
      details.append(h("div", {}, await makeBody()));
    } catch (error) {
      details.append(h("p", { class: "soft" }, error.message));
    }
  };
  details.addEventListener("toggle", show, { once: true });
  return details;
}

const exported = JSON.parse(document.getElementById("data").textContent);

async function get(what, name = "", item = "") {
  if (exported) {
    const found = exported[[what, name, item].filter(Boolean).join(" ")];
    if (!found) throw new Error("This is not in the export.");
    return found;
  }
  const response = await fetch(`/api/${what}?${new URLSearchParams({ name, item })}`);
  if (!response.ok) throw new Error((await response.json()).detail);
  return response.json();
}
