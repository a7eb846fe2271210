const told = (severity) => data.messages.filter(([own]) => own === severity).map(([, text]) => text);

// The page from top to bottom. A part with nothing to show is left out.

function section(title, lead, ...body) {
  const id = title.toLowerCase();
  byId("links").append(el("a", { href: `#${id}` }, title));
  document.querySelector("main").append(
    el("section", { id }, el("h2", {}, title), el("p", { class: "lead" }, lead), body));
}

const panel = (...body) => el("div", { class: "panel stack" }, body);

function summary() {
  const title = `${counted(run.n_clusters, "cluster")} in ${counted(run.n_items, NOUN)}`;
  const chain = [[run.config.encoder].flat().join(" + "), ...run.config.refiner, run.config.assigner].filter((name) => name !== "none");
  const warnings = [
    ...told("warning"),
    data.lacksInput && "The input was not found unchanged, so this page shows names only. If it has moved, run: clust report RUN --input MOVED",
    items.x.length < run.n_items && `The map and the lists show a sample of ${counted(items.x.length, NOUN)}; labels.csv has them all.`,
  ];
  document.title = [data.source, title].filter(Boolean).join(": ");
  byId("links").append(el("a", { href: "#map" }, "Map"));
  byId("summary").append(
    el("div", {},
      el("h1", {}, title),
      el("p", { class: "muted" }, [data.source, chain.join(" \u2192 "), `${run.distance} distance`].filter(Boolean).join(" \u00b7 "))),
    el("dl", { class: "scores" },
      Object.entries(run.scores).map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, score(value))))),
    ...warnings.filter(Boolean).map((warning) => el("p", { class: "warning" }, warning)));
}

function trait({ column, sense, value, overall, bar: [from, to, usual] }) {
  return el("div", { class: "trait" },
    el("div", { class: "row" }, el("strong", {}, column), el("span", { class: "push" }, sense)),
    el("div", { class: "track" },
      el("span", { style: `left:${from * 99}%;width:${(to - from) * 99}%` }), el("i", { style: `left:${usual * 99}%` })),
    el("div", { class: "row" }, el("small", {}, value), el("small", { class: "push" }, `overall ${overall}`)));
}

function card({ typical, borderline, confidence, commonest }, cluster) {
  const size = run.cluster_sizes[cluster];
  const named = (action) => ({ "aria-label": `${action}: cluster ${cluster}` });
  return el("article", { class: "panel card", style: `--colour:${colourOf(cluster)}` },
    el("div", { class: "row" }, dot(cluster), el("h3", {}, `Cluster ${cluster}`),
      el("span", { class: "push" }, counted(size, NOUN)), el("span", { class: "muted" }, percent(size / run.n_items))),
    el("p", { class: "muted" }, `Confidence ${confidence.toFixed(2)}`,
      commonest && ` \u00b7 ${percent(commonest.share)} labelled ${commonest.name}`),
    data.traits?.[cluster].map(trait),
    el("h4", {}, "Typical"), cardMembers(data.traits ? typical.slice(0, 4) : typical),
    borderline.length > 0 && [el("h4", {}, "Borderline"), cardMembers(borderline)],
    el("footer", { class: "row" },
      el("button", { ...named("Browse"), click: () => openCluster(cluster) }, "Browse"),
      el("button", { ...named("Show on the map"), click: () => map.showColouring(0, cluster) }, "Show on the map")));
}

function clusters() {
  const grid = el("div", { class: "grid" });
  const lead = [
    "Largest first. Typical members lie nearest the centre; borderline ones have the lowest confidence.",
    data.traits && " A bar spans the middle half of a cluster's values, or a category's share; the tick marks the whole table.",
    data.cards.length < run.n_clusters && ` The first ${number(data.cards.length)} have a card.`,
  ];
  section("Clusters", lead, grid, paged(grid, data.cards, 24, card));
}

/** A block for each cluster of `labels`, coloured by the run's clusters that it draws from. */
function levelBar(labels) {
  const blocks = grouped(labels).filter((members) => members.length).map((members) => {
    const counts = new Map();
    for (const item of members) counts.set(items.cluster[item], (counts.get(items.cluster[item]) ?? 0) + 1);
    const parts = [...counts].sort((a, b) => b[1] - a[1]);
    let done = 0;
    const stops = parts.map(([cluster, count]) => `${colourOf(cluster)} 0 ${((done += count) / members.length) * 100}%`);
    const style = `flex-grow:${members.length};background:linear-gradient(90deg,${stops})`;
    return [parts[0][0], el("span", { style, title: counted(members.length, NOUN) })];
  });
  blocks.sort((a, b) => a[0] - b[0]);
  return el("div", { class: blocks.length > 90 ? "level dense" : "level" }, blocks.map(([, block]) => block));
}

function levels() {
  const own = { n_clusters: run.n_clusters, score: run.scores[run.config.fitness], labels: items.cluster };
  const all = [own, ...run.levels.map((level, at) => ({ ...level, labels: items.levels[at] }))];
  const rows = [...all].sort((a, b) => a.n_clusters - b.n_clusters).map((level) =>
    el("div", {},
      el("div", { class: "row" },
        el("h3", {}, counted(level.n_clusters, "cluster")),
        el("span", { class: "muted" }, `${run.config.fitness} ${score(level.score)}`),
        level === own
          ? el("strong", { class: "push" }, "This run")
          : el("code", { class: "push" }, `clust recut RUN -k ${level.n_clusters}`),
        el("button", { click: () => map.showColouring(all.indexOf(level)) }, "Show on the map")),
      levelBar(level.labels)));
  section("Levels", "Coarser and finer ways to group the same items. Each block is a cluster, in the colours of this run's clusters.", panel(rows));
}

function outliers() {
  section("Outliers", "The items that stand out, oddest first. An ordinary item scores about 1.", panel(listing(data.outliers, "outlier")));
}

function duplicates() {
  const grid = el("div", { class: "grid" });
  const describe = (item) => (hasPictures ? nameOf(item) : cells[item]?.join(", "));
  const group = ({ items: list, size }) =>
    el("div", { class: "panel" },
      list.map((item) => el("div", { class: "copy" }, tile(item), describe(item))),
      size > list.length && el("p", { class: "muted" }, `and ${number(size - list.length)} more`));
  const lead = `Exact and near copies: ${number(run.n_duplicates)} in ${counted(data.duplicateGroups, "group")}, the largest first. All are marked under duplicate_of in labels.csv.`;
  section("Duplicates", lead, grid, paged(grid, data.duplicates, 12, group));
}

function labels() {
  const { classes, counts, totals, isWhole } = data.matrix;
  const body = el("tbody", {}, counts.map((row, cluster) =>
    el("tr", {}, el("th", { scope: "row" }, dot(cluster), ` ${cluster}`),
      row.map((count) => el("td", { style: `--share:${count && count / totals[cluster]}` }, count ? number(count) : "")))));
  const lead = `How many items of each true class fell into each cluster.${isWhole ? "" : " Only the largest clusters and classes are shown."}`;
  section("Labels", lead, panel(table(classes.length > 12 ? "matrix dense" : "matrix", ["cluster", ...classes], body)));
}

function search() {
  const { count, scored, higherIsBetter } = data.trials;
  const lead = [
    `${run.config.optimizer} tried ${counted(count, "candidate")}, scored by ${run.config.fitness}; ${higherIsBetter ? "higher" : "lower"} is better. The large dot is this run.`,
    scored.some((trial) => trial.quick) && " Hollow dots ran in their quick form.",
  ];
  section("Search", lead, searchCharts());
}

function skipped() {
  const body = el("tbody");
  const more = paged(body, data.skipped, 15, ({ item, reason }) => el("tr", {}, el("td", {}, item), el("td", {}, reason)));
  section("Skipped", `${counted(data.skippedCount, "file")} could not be used. run.json lists them all.`,
    panel(table("", ["file", "reason"], body), more));
}

function details() {
  const listed = (entries, show = (value) => value) => entries.map(([key, value]) => `${key} ${show(value)}`).join(", ");
  const timings = Object.entries(run.timings).filter(([, seconds]) => seconds >= 0.005);
  const pairs = [
    ...told("note").map((note, at) => [at ? "" : "Notes", note]),
    ["Settings", listed(Object.entries(run.settings), (value) => (typeof value === "number" ? +value.toPrecision(4) : value))],
    ["Seed", run.config.seed],
    [`Seconds on ${run.device}`, listed(timings, (seconds) => seconds.toFixed(2))],
    ["Kernels", listed(Object.entries(run.backends))],
    ["Versions", listed(Object.entries(run.versions))],
  ];
  section("Details", "How this run was made.", panel(facts(pairs)));
}

summary();
clusters();
if (run.levels.length) levels();
if (data.outliers.length) outliers();
if (data.duplicates.length) duplicates();
if (data.matrix) labels();
if (data.trials.scored.length > 1) search();
if (data.skippedCount) skipped();
details();
