// The run's data. An item is named by its place in `items`.

const data = JSON.parse(byId("data").textContent);
const { run, items, server } = data;
const NOUN = data.noun;
const ALL_ITEMS = [...items.x.keys()];
const PALETTE = [
  "#4278e0", "#f08a24", "#2ea56b", "#e2504f", "#9867db", "#21b1c6",
  "#e66fb2", "#c2ab1e", "#9c6c4c", "#82b63c", "#6f84a3", "#b3367a",
];

const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);

/** A map from each label to those of `among` that carry it, in the order of the labels. */
function grouped(labels, among = ALL_ITEMS) {
  const groups = [];
  for (const item of among) (groups[labels[item]] ??= []).push(item);
  return new Map(Object.entries(groups).map(([label, members]) => [Number(label), members]));
}

/** The same as a list of [label, members], the largest first. */
const bySize = (labels, among) => [...grouped(labels, among)].sort((a, b) => b[1].length - a[1].length);

/** All that an edit can change. Cluster ids may have gaps. */
let grouping;

function setGrouping(given) {
  grouping = {
    ...given,
    members: grouped(given.cluster),
    cardOf: new Map(given.cards.map((card) => [card.id, card])),
    placed: new Set(given.placed),
  };
  dispatchEvent(new Event("regrouped"));
}
setGrouping(data.grouping);

const nameOf = (item) => (typeof items.name[item] === "number" ? `row ${items.name[item]}` : items.name[item]);
const titleOf = (cluster) => grouping.cardOf.get(cluster)?.name || `Cluster ${cluster}`;
const levelTitle = (level, group) => run.levels[level].names?.[group] || `Cluster ${group} of ${run.levels[level].n_clusters}`;

// Past the palette, the golden angle keeps the hues of successive clusters apart.
const colourOf = (cluster) =>
  PALETTE[cluster] ?? `hsl(${(cluster * 137.5) % 360} ${50 + (cluster % 2) * 20}% ${44 + (cluster % 3) * 9}%)`;
const dot = (cluster) => el("span", { class: "dot", style: `--colour:${colourOf(cluster)}` });

/** A cluster's colour and title. One with a name keeps its number, which commands take. */
const badge = (cluster) =>
  el("span", { class: "badge" }, dot(cluster), el("span", {}, titleOf(cluster)), grouping.cardOf.get(cluster)?.name && muted(`#${cluster}`));
