// From a list to the wider branch that holds it, and to the parts that it falls into.
// Each item has a place along the tree, and a branch is the places from `start` to before `stop`.

/** Edits and borders leave a few items astray in another branch. So few make no part. */
const STRAY_SHARE = 0.03;
const MOST_PARTS = 4;

const inBranch = ({ start, stop }, among) => among.filter((item) => items.place[item] >= start && items.place[item] < stop);

/** A function that counts those of `members` between two places. */
function counter(members) {
  const before = new Int32Array(data.merges.length + 2);
  for (const item of members) before[items.place[item] + 1]++;
  for (let place = 1; place < before.length; place++) before[place] += before[place - 1];
  return (start, stop) => before[stop] - before[start];
}

/** The clusters that lie mostly among these, the largest first. */
const clustersIn = (members) =>
  bySize(grouping.cluster, members).filter(([id, own]) => 2 * own.length > grouping.members.get(id).length).map(([id]) => id);

function branchTitle(members) {
  const clusters = clustersIn(members);
  if (clusters.length < 2) return `Part of ${titleOf(bySize(grouping.cluster, members)[0]?.[0] ?? 0)}`;
  const more = clusters.length > 3 ? ` and ${number(clusters.length - 2)} more` : "";
  return clusters.slice(0, more ? 2 : 3).map(titleOf).join(" + ") + more;
}

/** {to, title, members}, where `to` is the route. A branch that is a cluster, or all, leads there. */
function branchLink(branch, within) {
  const among = within === undefined ? ALL_ITEMS : grouping.members.get(within);
  const members = inBranch(branch, among);
  const [[cluster, own]] = bySize(grouping.cluster, members);
  const whole = grouping.members.get(cluster);
  if (own.length >= Math.max(members.length, whole.length) * (1 - STRAY_SHARE)) return { to: { cluster }, title: titleOf(cluster), members: whole };
  if (members.length === ALL_ITEMS.length) return { to: { show: "all" }, ...SHELVES.all() };
  return { to: { ...(within !== undefined && { cluster: within }), ...branch }, title: branchTitle(members), members };
}

/** The last merges are undone first. A list of several clusters is not cut through one. */
function partsOf(from, members) {
  const count = counter(members);
  const isWide = !("cluster" in from) && clustersIn(members).length > 1;
  const least = isWide ? 1 : members.length * STRAY_SHARE;
  const cuts = [from.start ?? 0, from.stop ?? data.merges.length + 1];
  for (const [start, seam, stop] of data.merges.toReversed()) {
    if (cuts.length > MOST_PARTS) break;
    if (Math.min(count(start, seam), count(seam, stop)) < least) continue;
    if (isWide && clustersIn(inBranch({ start, stop }, members)).length < 2) break;
    cuts.push(seam);
  }
  cuts.sort((a, b) => a - b);
  return cuts.slice(1).map((stop, at) => {
    const link = branchLink({ start: cuts[at], stop }, from.cluster);
    return link.title.startsWith("Part of") ? { ...link, title: partTitle(link.members, at) } : link;
  });
}

/** The name that a finer level has for just these items, else a number. */
function partTitle(members, at) {
  for (const [level, { names }] of run.levels.entries()) {
    const [[group, own]] = bySize(items.levels[level], members);
    const size = () => items.levels[level].filter((label) => label === group).length;
    if (names[group] && own.length >= Math.max(members.length, size()) * (1 - STRAY_SHARE)) return names[group];
  }
  return `Part ${at + 1}`;
}

/** The first branch that holds nearly all of them, and more. */
function parentOf(from, members) {
  const within = "start" in from ? from.cluster : undefined;
  const [own, all] = [counter(members), counter(grouping.members.get(within) ?? ALL_ITEMS)];
  const [start, , stop] = data.merges.find(([start, , stop]) =>
    own(start, stop) >= members.length * (1 - STRAY_SHARE) && all(start, stop) * (1 - STRAY_SHARE) > members.length) ?? [0, 0, Infinity];
  const link = branchLink({ start, stop }, within);
  return hashOf(link.to) === hashOf(from) ? { to: { show: "all" }, ...SHELVES.all() } : link;
}

function hierarchyLinks(from, members) {
  const isBranch = ["cluster", "level", "start"].some((key) => key in from);
  if (!members.length || !(isBranch || from.show === "all")) return null;
  const link = ({ to, title, members: own }) => {
    const middle = middleOf(own.some(hasPicture) ? own.filter(hasPicture) : own);
    return el("button", { class: "chip", title, click: () => go(to) }, emblem([middle], grouping.cluster[middle]), el("span", { class: "title" }, title), muted(number(own.length)));
  };
  const parts = partsOf(from, members);
  return oneStop(el("div", { class: "chips", role: "toolbar", "aria-label": "Hierarchy" },
    isBranch && [muted("Within"), link(parentOf(from, members))],
    parts.length > 1 && [muted("Parts"), parts.map(link)]));
}
