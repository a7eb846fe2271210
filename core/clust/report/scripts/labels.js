// The clusters against the true labels.

/** Past this many clusters or classes, a matrix is too sparse to read. */
const MATRIX_SIDE = 30;

function matrix() {
  // Each class under the cluster that has most of it, which gives a diagonal.
  const home = new Map();
  grouping.cards.forEach(({ makeUp }, row) => {
    for (const [label, count] of makeUp) if (count > (home.get(label)?.count ?? 0)) home.set(label, { row, count });
  });
  const classes = [...home.keys()].sort((a, b) => home.get(a).row - home.get(b).row);
  const body = el("tbody", {}, grouping.cards.map(({ id, makeUp, size }) => {
    const counts = new Map(makeUp);
    const cell = (count = 0) => el("td", { style: `--share:${count / size}` }, count ? number(count) : "");
    return el("tr", {}, el("th", { scope: "row" }, badge(id)), classes.map((label) => cell(counts.get(label))));
  }));
  return table(classes.length > 12 ? "matrix dense" : "matrix", ["", ...classes.map((label) => items.classes[label])], body);
}

function makeUpRow({ id, makeUp, size }) {
  const words = (part) => part.map(([label, count]) => `${items.classes[label]} (${number(count)})`).join(", ");
  const bar = makeUp.slice(0, 100).map(([label, count]) =>
    el("span", { title: words([[label, count]]), style: `width:${(100 * count) / size}%;background:${colourOf(label)}` }));
  const rest = makeUp.slice(12);
  return el("div", { class: "make-up" },
    el("div", { class: "row" }, badge(id), el("span", { class: "count" }, number(size))),
    el("div", { class: "shares" }, bar),
    el("div", {}, words(makeUp.slice(0, 12)),
      rest.length > 0 && el("details", {}, el("summary", {}, `and ${number(rest.length)} more`), words(rest))));
}

function labelsSection() {
  const list = el("div");
  const fits = Math.max(grouping.cards.length, items.classes.length) <= MATRIX_SIDE;
  const body = fits ? matrix() : [list, paged(list, grouping.cards, 200, makeUpRow)];
  return section("Labels", `How many ${NOUN}s of each true class are in each cluster.`, panel(body));
}
