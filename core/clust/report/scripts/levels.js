// The coarser and finer groupings, one above the other.

const meanPlace = (members) => members.reduce((sum, item) => sum + items.place[item], 0) / members.length;

/** A block for each cluster of `labels`, coloured by the run's clusters that it draws from. */
function levelBar(labels, titleOfGroup, routeOf) {
  const blocks = [...grouped(labels)].map(([group, members]) => {
    let done = 0;
    const stops = ascending(([, own]) => meanPlace(own))(bySize(grouping.cluster, members)).map(([cluster, own]) => `${colourOf(cluster)} 0 ${((done += own.length) / members.length) * 100}%`);
    const style = `flex-grow:${members.length};background:linear-gradient(90deg,${stops})`;
    const title = `${titleOfGroup(group)}: ${counted(members.length, NOUN)}`;
    return [meanPlace(members), el("button", { style, title, "aria-label": title, click: () => go(routeOf(group)) })];
  });
  blocks.sort((a, b) => a[0] - b[0]);
  return el("div", { class: blocks.length > 60 ? "level dense" : "level" }, blocks.map(([, block]) => block));
}

function levelsSection() {
  const { fitness } = run.config;
  const own = { n_clusters: grouping.cards.length, score: grouping.done.length ? undefined : run.scores[fitness], labels: grouping.cluster };
  const all = [own, ...run.levels.map((level, at) => ({ ...level, at, labels: items.levels[at] }))];
  all.sort((a, b) => a.n_clusters - b.n_clusters);
  const rows = all.map((level) =>
    oneStop(el("div", {},
      el("div", { class: "row" },
        el("h3", {}, counted(level.n_clusters, "cluster")),
        typeof level.score === "number" && muted(`${fitness} ${score(level.score)}`),
        el("button", { click: () => map.showLevel(level.at ?? -1) }, "Show on the map"),
        el("span", { class: "push" }, level === own ? el("strong", {}, "This run") : command("recut", `-k ${level.n_clusters}`))),
      level === own
        ? levelBar(level.labels, titleOf, (cluster) => ({ cluster }))
        : levelBar(level.labels, (group) => levelTitle(level.at, group), (group) => ({ level: level.at, group })))));
  const lead = "Coarser and finer ways to group the same items. Each block is a cluster, in the colours of this run's; click one to see its items. The command makes a new run of that level.";
  return section("Levels", lead, panel(rows));
}
