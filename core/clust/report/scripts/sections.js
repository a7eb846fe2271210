// The page from top to bottom. A part with nothing to show is left out.

const told = (severity) => data.messages.filter(([own]) => own === severity).map(([, text]) => text);

const section = (title, lead, ...body) =>
  el("section", { id: title.toLowerCase().replace(" ", "-"), tabindex: -1 }, el("h2", {}, title), el("p", { class: "lead" }, lead), body);

function showSummary() {
  const title = `${counted(grouping.cards.length, "cluster")} in ${counted(run.n_items, NOUN)}`;
  const chain = [[run.config.encoder].flat().join(" + "), ...run.config.refiner, run.config.assigner].filter((name) => name !== "none");
  const warnings = [
    ...told("warning"),
    data.lacksInput && ["The input was not found unchanged, so this page shows names only. If it has moved, add ", el("code", {}, "--input"), " and its new place to ", command(server ? "view" : "report")],
    ALL_ITEMS.length < run.n_items && [`The map and the lists show a sample of ${counted(ALL_ITEMS.length, NOUN)}. For them all: `, command("view")],
    arePicturesSmall && ["To fit this file, most pictures are small. To see them whole: ", command("view")],
    !server && data.cells?.isCut && ["This file holds only the most telling columns and the start of long cells. For the rest: ", command("view")],
  ];
  const verdict = [
    data.verdict,
    run.guided && "Your examples guided these clusters.",
    grouping.done.length > 0 && `You have made ${counted(grouping.done.length, "edit")}.`,
  ];
  document.title = [data.source, title].filter(Boolean).join(": ");
  refill(byId("summary"),
    el("div", {},
      el("h1", {}, title),
      el("p", {}, verdict.filter(Boolean).join(" ")),
      el("p", { class: "muted" }, [data.source, chain.join(" \u2192 "), `${run.distance} distance`].filter(Boolean).join(" \u00b7 "))),
    action(canEdit ? "Browse and sort" : "Browse", "B", startBrowsing, { id: "browse", class: "primary" }),
    warnings.filter(Boolean).map((warning) => el("p", { class: "warning" }, warning)));
}

const startBrowsing = () => go({ cluster: grouping.cards[0].id });

function outliersSection() {
  const note = (item) => [dot(grouping.cluster[item]), ` ${hundredths(items.outlier[item])}`];
  const list = tiles(data.outliers, (item) => openItem(item, data.outliers), note);
  list.classList.add("wide");
  return section("Outliers", `The ${NOUN}s that stand out, oddest first. An ordinary one scores about 1.`, panel(oneStop(list)));
}

function copiesSection(title, lead, { groups, count, groupCount }) {
  const grid = el("div", { class: "grid" });
  const group = ({ items: list, size }) =>
    oneStop(el("div", { class: "panel" },
      list.map((item) => el("div", { class: showsLines ? "copy lines" : "copy" }, tile(item, () => openItem(item, list)), nameOf(item))),
      size > list.length && el("p", { class: "muted" }, `and ${number(size - list.length)} more`)));
  return section(title, `${number(count)} in ${counted(groupCount, "group")}, each under its original. ${lead}`, grid, paged(grid, groups, 12, group));
}

function scoresSection() {
  const rows = Object.entries(run.scores).map(([name, value]) =>
    el("tr", {}, el("th", { scope: "row" }, name), el("td", {}, el("strong", {}, score(value))), el("td", {}, data.meanings[name])));
  const lead = `How good the clusters are${grouping.done.length ? ", before your edits" : ""}. The search went by ${run.config.fitness}.`;
  return section("Scores", lead, panel(el("table", { class: "scores" }, el("tbody", {}, rows))));
}

function searchSection() {
  const { count, scored, higherIsBetter } = data.trials;
  const own = run.scores[run.config.fitness] ?? NaN;
  const lead = [
    `${run.config.optimizer} tried ${counted(count, "candidate")}, scored by ${run.config.fitness}; ${higherIsBetter ? "higher" : "lower"} is better. The large dot is this run.`,
    scored.some((trial) => (trial.score - own) * (higherIsBetter ? 1 : -1) > 0.001) && " It need not score best: it may be the candidates' consensus, or a candidate in its full form.",
    scored.some((trial) => trial.quick) && " Hollow dots ran in their quick form.",
  ];
  return section("Search", lead, searchCharts());
}

function skippedSection() {
  const body = el("tbody");
  const more = paged(body, data.skipped, 15, ({ item, reason }) => el("tr", {}, el("td", {}, item), el("td", {}, reason)));
  return section("Skipped", `${counted(data.skippedCount, "file")} could not be used. run.json lists them all.`,
    panel(table("", ["file", "reason"], body), more));
}

function detailsSection() {
  const listed = (entries, show = (value) => value) => entries.map(([key, value]) => `${key} ${show(value)}`).join(", ");
  const timings = Object.entries(run.timings).filter(([, seconds]) => seconds >= 0.005);
  const headed = (title, texts) => texts.map((text, at) => [at ? "" : title, text]);
  return section("Details", "How this run was made, and what to do next.", panel(facts([
    !server && ["To correct it", command("view")],
    ["To sort the input", command("export", "sorted")],
    ...headed("Notes", told("note").filter((text) => text !== data.verdict)),
    ...headed("Last edits", grouping.done.slice(-10)),
    ["Settings", listed(Object.entries(run.settings), (value) => (typeof value === "number" ? +value.toPrecision(4) : value))],
    ["Seed", run.config.seed],
    [`Seconds on ${run.device}`, listed(timings, (seconds) => seconds.toFixed(2))],
    ["Kernels", listed(Object.entries(run.backends))],
    ["Versions", listed(Object.entries(run.versions))],
  ])));
}

function showSections() {
  showSummary();
  const sections = [
    clustersSection(),
    run.levels.length && levelsSection(),
    data.outliers.length && outliersSection(),
    data.duplicates.count && copiesSection("Duplicates", "All are marked under duplicate_of in labels.csv.", data.duplicates),
    data.nearCopies?.count && copiesSection("Near copies", "They are cropped, mirrored or retouched, so look before you delete.", data.nearCopies),
    items.truth && labelsSection(),
    scoresSection(),
    data.trials.scored.length > 1 && searchSection(),
    data.skippedCount && skippedSection(),
    detailsSection(),
  ].filter(Boolean);
  refill(byId("sections"), sections);
  refill(byId("links"), el("a", { href: "#map" }, "Map"), sections.map(({ id, firstChild }) => el("a", { href: `#${id}` }, firstChild.textContent)));
}
