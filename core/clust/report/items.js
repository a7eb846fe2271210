// How items look: as tiles, as rows of a table, and in detail.

const thumbnails = data.thumbnails ?? {};
const cells = data.cells ?? {};
const hasPictures = Object.keys(thumbnails).length > 0;
const clusterMembers = grouped(items.cluster);

const nameOf = (item) => (typeof items.name[item] === "number" ? `row ${items.name[item]}` : items.name[item]);
const pictureOf = (item) => `data:image/jpeg;base64,${thumbnails[item]}`;

function tile(item, note) {
  const name = nameOf(item);
  const face = thumbnails[item]
    ? el("img", { src: pictureOf(item), alt: name })
    : el("span", { class: "name" }, name.split("/").pop());
  const caption = note && el("span", { class: "note" }, note(item));
  return el("button", { class: "tile", title: name, click: () => openItem(item) }, face, caption);
}

function rowTile(item) {
  const values = data.captions.filter((at) => cells[item]?.[at]).map((at) => `${data.columns[at]}: ${cells[item][at]}`);
  return el("button", { class: "tile", title: nameOf(item), click: () => openItem(item) },
    el("span", { class: "name" }, values.join(" \u00b7 ") || nameOf(item)));
}

const cardMembers = (list) =>
  data.captions
    ? el("div", { class: "tiles lines" }, list.map(rowTile))
    : el("div", { class: "tiles" }, list.map((item) => tile(item)));

/** Any number of items, with one of their scores: "confidence" or "outlier". */
function listing(list, measure) {
  const value = (item) => hundredths(items[measure][item]);
  if (!data.columns) {
    const grid = el("div", { class: "tiles wide" });
    const note = (item) => [dot(items.cluster[item]), ` ${value(item)}`];
    return [grid, paged(grid, list, 120, (item) => tile(item, note))];
  }
  const body = el("tbody");
  const more = paged(body, list, 100, (item) =>
    el("tr", {},
      el("td", {}, el("button", { click: () => openItem(item) }, nameOf(item))),
      el("td", {}, dot(items.cluster[item]), ` ${items.cluster[item]}`),
      [value(item), ...(cells[item] ?? [])].map((cell) => el("td", {}, cell))));
  return [table("rows", ["item", "cluster", measure, ...data.columns], body), more];
}

function itemDetails(item) {
  const pairs = [
    ["Cluster", [dot(items.cluster[item]), ` ${items.cluster[item]}`]],
    ["Confidence", hundredths(items.confidence[item])],
    ["Outlier score", hundredths(items.outlier[item])],
    ...(items.truth ? [["Label", items.classes[items.truth[item]]]] : []),
    ...(cells[item] ?? []).map((cell, at) => [data.columns[at], cell]),
  ];
  const picture = thumbnails[item] && el("img", { class: "large", src: pictureOf(item), alt: "" });
  return el("div", {}, picture, el("strong", {}, nameOf(item)), facts(pairs));
}

function openItem(item) {
  const locate = () => {
    byId("dialog").close();
    map.showItem(item);
  };
  const body = [itemDetails(item), el("button", { click: locate }, "Show on the map")];
  if (!byId("dialog").open) return openDialog(NOUN[0].toUpperCase() + NOUN.slice(1), "small", ...body);
  // Opened from a list, which stays as it was underneath.
  const list = byId("dialog-body").firstChild;
  const { scrollTop } = byId("dialog");
  const opener = document.activeElement;
  const back = el("button", {
    click: () => {
      byId("dialog-body").replaceChildren(list);
      byId("dialog").scrollTop = scrollTop;
      opener.focus();
    },
  }, "Back");
  byId("dialog-body").replaceChildren(el("div", { class: "stack" }, body, " ", back));
  back.focus();
}

function openCluster(cluster) {
  const isIllustrated = (item) => Number(item in thumbnails || item in cells);
  const list = [...clusterMembers[cluster]].sort(
    (a, b) => isIllustrated(b) - isIllustrated(a) || items.confidence[b] - items.confidence[a]);
  const size = run.cluster_sizes[cluster];
  const part = list.length < size ? `${number(list.length)} of ` : "";
  const isMixed = isIllustrated(list[0]) !== isIllustrated(list.at(-1));
  const rest = isMixed ? ` Those whose ${hasPictures ? "picture" : "cells"} this page lacks come last.` : "";
  const lead = el("p", { class: "muted" }, `${part}${counted(size, NOUN)}, the most confident first.${rest}`);
  openDialog(`Cluster ${cluster}`, "", lead, listing(list, "confidence"));
}
