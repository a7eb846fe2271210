// How an item looks among others: as a picture, or as a line of its cells.

const shortName = (item) => nameOf(item).split("/").pop();
const nameFace = (item) => el("span", { class: "name" }, shortName(item));

function face(item, size) {
  if (!hasPicture(item)) return nameFace(item);
  // The server has no picture of a file that has changed.
  const error = (event) => event.target.replaceWith(nameFace(item));
  return el("img", { ...(server && { loading: "lazy" }), draggable: false, alt: nameOf(item), error, src: pictureOf(item, size) });
}

/** The columns that say which item it is, then those that set its cluster apart, then the rest. */
function columnsFor(cluster) {
  const traits = (grouping.cardOf.get(cluster)?.traits ?? []).map((trait) => columns.find(({ name }) => name === trait.column));
  const ranked = [...columns].sort((a, b) => a.rank - b.rank);
  return [...new Set([...ranked.filter((column) => column.isCaption), ...traits.filter(Boolean), ...ranked])];
}

/** An item in a line. */
function caption(item) {
  const filled = columnsFor(grouping.cluster[item]).filter((column) => cellOf(item, column));
  const parts = filled.slice(0, filled[0]?.isProse ? 1 : 3).map((column) =>
    (column.isCaption && typeof column.values[0] !== "number" ? "" : `${column.name} `) + cellOf(item, column).slice(0, 300));
  return parts.join(" \u00b7 ") || nameOf(item);
}

const showsLines = !hasPictures;

function tile(item, open, note) {
  const shown = showsLines ? el("span", { class: "name" }, caption(item)) : face(item);
  return el("button", { class: "tile", title: nameOf(item), click: () => open(item) }, shown, note && el("span", { class: "note" }, note(item)));
}

const tiles = (list, open, note) =>
  el("div", { class: showsLines ? "tiles lines" : "tiles" }, list.map((item) => tile(item, open, note)));

/** A picture that stands for some items, else a patch of their colour. */
function emblem(members, cluster) {
  const item = members.find(hasPicture);
  return el("span", { class: item === undefined ? "emblem plain" : "emblem", style: `--colour:${colourOf(cluster)}`, "aria-hidden": true },
    item !== undefined && face(item));
}

const clusterEmblem = (cluster) => emblem(grouping.cardOf.get(cluster).typical, cluster);
