// What is open is in the address, as in #cluster=3&item=17, so Back and Esc both undo one step.

const LIST_KEYS = ["cluster", "level", "group", "start", "stop", "like", "show", "find", "meaning"];
const NUMBER_KEYS = ["cluster", "level", "group", "start", "stop", "like", "item"];

let route = {};
/** The steps that led here: how many, and how many of the last ones were from item to item. */
let trail = { steps: 0, itemSteps: 0 };
/** Moves through the history take a moment. Whatever is asked meanwhile waits here. */
let waiting = null;

const listPart = (from) => Object.fromEntries(Object.entries(from).filter(([key]) => LIST_KEYS.includes(key)));
const hashOf = (to) => `#${new URLSearchParams(to)}`;
const isEmpty = (to) => Object.keys(to).length === 0;

function readRoute() {
  const pairs = [...new URLSearchParams(location.hash.slice(1))].flatMap(([key, value]) => {
    if (NUMBER_KEYS.includes(key)) return /^\d+$/.test(value) ? [[key, Number(value)]] : [];
    return LIST_KEYS.includes(key) && value ? [[key, value]] : [];
  });
  route = Object.fromEntries(pairs);
  for (const key of ["item", "like"]) if (!(route[key] < ALL_ITEMS.length)) delete route[key];
  trail = history.state ?? { steps: 0, itemSteps: 0 };
  dispatchEvent(new Event("routed"));
}

function enter(to, method, newTrail) {
  [route, trail] = [to, newTrail];
  try {
    history[method](trail, "", hashOf(to));
  } catch {
    // Browsers ration these calls, and a held key can use the ration up.
  }
  dispatchEvent(new Event("routed"));
}

/** One step on. `among` is the list that an item's next and previous come from. */
function go(to, among) {
  if (waiting) return waiting.push(() => go(to, among));
  enter(to, "pushState", { steps: trail.steps + 1, itemSteps: "item" in to ? trail.itemSteps + 1 : 0, among });
}

/** Sideways: Back still leads where it did. */
function turnTo(to) {
  if (waiting) return waiting.push(() => turnTo(to));
  enter(to, "replaceState", trail);
}

/** `then` runs on arrival. An address that was opened directly has no steps to retrace. */
function goBack(steps = 1, then = () => {}) {
  if (waiting) return waiting.push(() => goBack(steps, then));
  if (isEmpty(route)) return then();
  if (steps > 0 && steps <= trail.steps) {
    waiting = [then];
    return history.go(-steps);
  }
  turnTo("item" in route ? listPart(route) : {});
  then();
}

const closeItem = (then) => goBack(trail.itemSteps, then);
const closeAll = (then = () => {}) =>
  goBack(trail.steps, () => {
    if (!isEmpty(route)) turnTo({});
    then();
  });
const openItem = (item, among) => go({ ...listPart(route), item }, among);

addEventListener("popstate", () => {
  const queued = waiting ?? [];
  waiting = null;
  readRoute();
  for (const step of queued) step();
});
