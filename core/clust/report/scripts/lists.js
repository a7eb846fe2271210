// The list of items that a route stands for, and the orders in which one can be shown.

const byName = new Intl.Collator("en", { numeric: true });

/** A place along a Hilbert curve through the map: items close on it are close on the map. */
function alongMap(item) {
  let [x, y, place] = [items.x[item], items.y[item], 0];
  for (let side = 32768; side >= 1; side >>= 1) {
    const [right, up] = [x & side ? 1 : 0, y & side ? 1 : 0];
    place += side * side * ((3 * right) ^ up);
    if (!up) [x, y] = right ? [65535 - y, 65535 - x] : [y, x];
  }
  return place;
}

const ascending = (key) => (list) =>
  list.map((item) => [key(item), item]).sort((a, b) => a[0] - b[0] || 0).map(([, item]) => item);

const byColumn = (column) =>
  column.values.some((value) => typeof value === "number")
    ? ascending((item) => (cellOf(item, column) ? -cellOf(item, column) : Infinity))
    : (list) => list.toSorted((a, b) => byName.compare(cellOf(a, column), cellOf(b, column)));

const ORDERS = [
  ["Surest first", ascending((item) => -grouping.confidence[item])],
  ["Least sure first", ascending((item) => grouping.confidence[item])],
  ["Alike together", ascending(alongMap)],
  ["Oddest first", ascending((item) => -items.outlier[item])],
  ["As in the input", ascending((item) => item)],
  ...columns.filter((column) => !column.isProse).map((column) => [`By ${column.name}`, byColumn(column)]),
];

const ordered = (list) => ORDERS[Math.max(byId("order").selectedIndex, 0)][1](list);

/** The lists that are always at hand, where they have items. */
const SHELVES = {
  all: () => ({ title: `All ${NOUN}s`, members: ALL_ITEMS }),
  outliers: () => ({ title: "Outliers", members: data.outliers, isRanked: true, lead: "The oddest first." }),
  unsure: () => ({ title: "Unsure", members: grouping.unsure, lead: "Added later, and like nothing that was here." }),
  moved: () => ({ title: "Placed by you", members: [...grouping.placed] }),
};

/** What would follow the last move, once the server has been asked: {items, to}. */
let lesson = null;
/** The last search, which a change of order or an edit need not repeat. */
let lastSearch = {};

function searched(key, search) {
  if (lastSearch.key !== key) {
    lastSearch = { key, found: search() };
    lastSearch.found.catch(() => (lastSearch = {}));
  }
  return lastSearch.found;
}

/** {title, members, lead, isRanked}. A ranked list comes in an order of its own. */
async function listOf(to) {
  const ranked = async (title, lead, search) => ({ title, lead, isRanked: true, members: await searched(hashOf(to), search) });
  if (to.find) return { ...await ranked(`\u201c${to.find}\u201d`, "", () => findByText(to.find)), isSearch: true };
  if (to.meaning && server) return ranked(`About \u201c${to.meaning}\u201d`, "The closest in meaning first.", () => findByMeaning(to.meaning));
  if ("like" in to) {
    return ranked(`Like ${shortName(to.like)}`, "The nearest first.", async () => [to.like, ...(await detailsOf(to.like)).nearest]);
  }
  if (to.show === "followers" && lesson) {
    const members = lesson.items.filter((item) => grouping.cluster[item] !== lesson.to);
    return { title: `These would follow to ${titleOf(lesson.to)}`, lead: "Nothing has moved yet. Deselect any that should stay.", members, isRanked: true };
  }
  if (Object.hasOwn(SHELVES, to.show ?? "")) return SHELVES[to.show]();
  const labels = items.levels[to.level];
  if (labels) return { title: levelTitle(to.level, to.group), members: ALL_ITEMS.filter((item) => labels[item] === to.group) };
  const within = "cluster" in to ? grouping.members.get(to.cluster) ?? [] : ALL_ITEMS;
  if (!("start" in to)) return "cluster" in to ? { title: titleOf(to.cluster), members: within } : SHELVES.all();
  const members = inBranch(to, within);
  return { title: branchTitle(members), members };
}
