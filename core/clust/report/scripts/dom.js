// Building elements. Users' text reaches the page only as text nodes and attribute values.

const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** A function among `attributes` listens to the event of that name. */
function fill(node, attributes, ...children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(key, value);
    else node.setAttribute(key, value);
  }
  for (const child of present(children)) node.append(child);
  return node;
}

function refill(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const muted = (...children) => el("span", { class: "muted" }, children);
const panel = (...body) => el("div", { class: "panel stack" }, body);
const facts = (pairs) =>
  el("dl", { class: "facts" }, pairs.filter(Boolean).map(([term, value]) => [el("dt", {}, term), el("dd", {}, value)]));

/** A button that names its key. */
const action = (title, key, click, attributes = {}) =>
  el("button", { click, "aria-keyshortcuts": key, ...attributes }, title, el("kbd", { "aria-hidden": true }, key));

function table(kind, head, body) {
  const header = el("thead", {}, el("tr", {}, head.map((title) => el("th", { scope: "col" }, title))));
  return el("div", { class: "scroll", tabindex: 0 }, el("table", { class: kind }, header, body));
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

/** Makes the buttons in `node` one stop for Tab, among which the arrow keys move. */
function oneStop(node, first = "button") {
  const buttons = () => [...node.querySelectorAll("button:not([hidden])")];
  const stopAt = (chosen) => buttons().forEach((button) => (button.tabIndex = button === chosen ? 0 : -1));
  stopAt(node.querySelector(first) ?? buttons()[0]);
  return fill(node, {
    focusin: (event) => stopAt(event.target),
    keydown: (event) => {
      const all = buttons();
      const at = all.indexOf(event.target);
      const to = { ArrowLeft: at - 1, ArrowUp: at - 1, ArrowRight: at + 1, ArrowDown: at + 1, Home: 0, End: -1 }[event.key];
      if (to === undefined || event.altKey) return;
      event.preventDefault();
      all.at(to % all.length).focus();
    },
  });
}

/** A listener that runs `actions[key]`. Keys are as in "m", "ArrowLeft" and "Ctrl+z". */
const onKeys = (actions) => (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox], [type=range]), select");
  if (event.defaultPrevented || event.altKey || (isTyping && event.key !== "Escape")) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const act = actions[event.ctrlKey || event.metaKey ? `Ctrl+${key}` : key];
  if (!act) return;
  event.preventDefault();
  act(event);
};

function debounced(work, milliseconds) {
  let timer;
  return (...given) => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds, ...given);
  };
}

/** The open dialog that covers the others, which are out of reach beneath it. */
const topLayer = () => [...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body;

const hideToast = debounced(() => byId("toast").matches(".failure, :hover") || refill(byId("toast")), 8000);

function toast(kind, ...body) {
  byId("toast").className = kind;
  topLayer().append(byId("toast"));
  refill(byId("toast"), body, el("button", { "aria-label": "Dismiss", click: () => refill(byId("toast")) }, "\u00d7"));
  hideToast();
}

function showLayer(dialog, isShown) {
  if (isShown === dialog.open) return;
  if (isShown) dialog.showModal();
  else dialog.close();
  topLayer().append(byId("toast"));
}
