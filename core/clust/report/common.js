// The run's data and small helpers. Users' text reaches the page only as text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { run, items } = data;
const NOUN = data.noun;
const PALETTE = [
  "#4278e0", "#f08a24", "#2ea56b", "#e2504f", "#9867db", "#21b1c6",
  "#e66fb2", "#c2ab1e", "#9c6c4c", "#82b63c", "#6f84a3", "#b3367a",
];

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(key, value);
    else node.setAttribute(key, value);
  }
  node.append(...children.flat(2).filter((child) => child || child === 0));
  return node;
}

const el = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`);
const score = (value) => (value === null ? "undefined" : value.toFixed(3));
const hundredths = (value) => (value / 100).toFixed(2);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);

// Past the palette, the golden angle keeps the hues of successive clusters apart.
const colourOf = (cluster) =>
  PALETTE[cluster] ?? `hsl(${(cluster * 137.5) % 360} ${50 + (cluster % 2) * 20}% ${44 + (cluster % 3) * 9}%)`;
const dot = (cluster) => el("span", { class: "dot", style: `--colour:${colourOf(cluster)}` });

const facts = (pairs) =>
  el("dl", { class: "facts" }, pairs.map(([term, value]) => [el("dt", {}, term), el("dd", {}, value)]));

function table(kind, head, body) {
  const header = el("thead", {}, el("tr", {}, head.map((title) => el("th", { scope: "col" }, title))));
  return el("div", { class: "scroll", tabindex: 0 }, el("table", { class: kind }, header, body));
}

/** For each label, the places of the items that carry it. */
function grouped(labels) {
  const groups = Array.from({ length: largest(labels) + 1 }, () => []);
  labels.forEach((label, item) => groups[label].push(item));
  return groups;
}

/** Puts the first `step` of `entries` into `parent`, and returns a button that adds the next. */
function paged(parent, entries, step, render) {
  const button = el("button", { class: "more", click: () => firstControl(extend())?.focus() });
  const firstControl = (node) => (node.matches("button") ? node : node.querySelector("button"));
  function extend() {
    const done = parent.children.length;
    const added = entries.slice(done, done + step).map((entry, at) => render(entry, done + at));
    parent.append(...added);
    const left = entries.length - parent.children.length;
    button.textContent = `Show more (${number(left)} left)`;
    button.hidden = !left;
    return added[0];
  }
  extend();
  return button;
}

function openDialog(title, size, ...body) {
  const dialog = byId("dialog");
  byId("dialog-title").textContent = title;
  byId("dialog-body").replaceChildren(el("div", { class: "stack" }, body));
  dialog.className = size;
  dialog.showModal();
  dialog.scrollTop = 0;
}

byId("dialog").addEventListener("click", (event) => {
  const box = event.currentTarget.getBoundingClientRect();
  const isInside = event.x >= box.left && event.x <= box.right && event.y >= box.top && event.y <= box.bottom;
  if (event.target === event.currentTarget && !isInside) event.currentTarget.close();
});

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  dispatchEvent(new Event("themechange"));
}
setTheme(prefersDark.matches);
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
byId("theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));
