// Edits. Each is saved by the server before the page shows it.

/** Edits go out one at a time, in the order in which they were made. */
let lastEdit = Promise.resolve();
/** Where the last move went. */
let lastTarget = null;

/** Shows the server's state. A run that has other items by now needs a new page. */
function adopt(answer) {
  if (answer.edition !== server.edition) return location.reload();
  if (answer.grouping) setGrouping(answer.grouping);
}

/** Resolves to the server's answer, or to null if the edit was refused. */
function send(edit, ...offers) {
  const attempt = async () => {
    refill(byId("saving"), "Saving\u2026");
    const answer = await ask("edit", { ...edit, version: grouping.version });
    adopt(answer);
    if (answer.refusal) throw new Error(answer.refusal);
    toast("", el("span", {}, answer.summary), edit.action === "undo" ? action("Redo", "Y", redo) : action("Undo", "U", undo), offers);
    return answer;
  };
  lastEdit = lastEdit.then(attempt).catch(complain).finally(() => refill(byId("saving")));
  return lastEdit;
}

const undo = () => send({ action: "undo" });
const redo = () => send({ action: "redo" });
const showNewest = () => turnTo({ cluster: grouping.cards.at(-1).id });
const split = (cluster) => send({ action: "split", cluster }, el("button", { click: showNewest }, "Show"));

/** `to` is a cluster, the name of a new one, or null for a new one without a name. */
async function moveTo(chosen, to) {
  if (chosen.every((item) => grouping.cluster[item] === to)) return;
  if (!await send({ action: "move", items: chosen, to }, action("Let others follow", "T", previewFollowers))) return;
  lastTarget = grouping.cluster[chosen[0]];
  const moved = new Set(chosen);
  browser.grid.select([...browser.grid.selected].filter((item) => !moved.has(item)));
  if (route.cluster !== undefined && !grouping.cardOf.has(route.cluster) && !("item" in route)) turnTo({ cluster: lastTarget });
}

async function move(chosen) {
  if (!chosen.length) return;
  const existing = clusterChoices(chosen);
  const choices = (text) => {
    const isTaken = grouping.cards.some(({ id, name }) => folded(name) === folded(text) || String(id) === text);
    const fresh = { value: text || null, label: el("span", { class: "title" }, text ? `New cluster \u201c${text}\u201d` : "New cluster") };
    return [...existing(text), !(text && isTaken) && fresh];
  };
  const to = await choose(`Move ${counted(chosen.length, NOUN)} to`, "A cluster, or a name for a new one", choices);
  if (to !== undefined) moveTo(chosen, to);
}

const moveAgain = (chosen) => (grouping.cardOf.has(lastTarget) ? moveTo(chosen, lastTarget) : move(chosen));

async function previewFollowers() {
  await lastEdit;
  toast("", "Looking\u2026");
  try {
    lesson = await ask("followers", {});
  } catch (error) {
    return complain(error);
  }
  if (!lesson.items.length) return toast("", `No other ${NOUN} is like them.`);
  refill(byId("toast"));
  if ("item" in route) closeItem(() => go({ show: "followers" }));
  else go({ show: "followers" });
}

async function follow(chosen) {
  const { to } = lesson;
  if (chosen.length && await send({ action: "move", items: chosen, to })) turnTo({ cluster: to });
}

async function rename(cluster) {
  const choices = (text) => [{ value: text, label: el("span", { class: "title" }, text ? `Name it \u201c${text}\u201d` : "Take its name away") }];
  const name = await choose(`Name ${titleOf(cluster)}`, "A name", choices, grouping.cardOf.get(cluster).name);
  if (name !== undefined) send({ action: "rename", cluster, name });
}

/** Into the first. */
async function mergeAll(clusters) {
  if (await send({ action: "merge", clusters }) && browser.dialog.open) turnTo({ cluster: clusters[0] });
}

async function merge(cluster) {
  const into = await choose(`Merge ${titleOf(cluster)} into`, "A cluster", clusterChoices(grouping.members.get(cluster)));
  if (into !== undefined) mergeAll([into, cluster]);
}

/** Items that are dropped on a cluster's entry move there, and another cluster merges into it. */
function takingDrops(node, cluster, chosen) {
  return fill(node, {
    draggable: true,
    dragstart: (event) => event.dataTransfer.setData("application/x-clust-cluster", cluster),
    dragover: (event) => {
      if (!event.dataTransfer.types.some((type) => type.startsWith("application/x-clust"))) return;
      event.preventDefault();
      node.classList.add("target");
    },
    dragleave: () => node.classList.remove("target"),
    drop: (event) => {
      event.preventDefault();
      node.classList.remove("target");
      byId("grid").focus();
      const other = event.dataTransfer.getData("application/x-clust-cluster");
      if (!other) moveTo(chosen(), cluster);
      else if (Number(other) !== cluster) mergeAll([cluster, Number(other)]);
    },
  });
}

function startEditing() {
  const showHistory = () => {
    for (const [id, entry] of [["undo", grouping.done.at(-1)], ["redo", grouping.undone]]) {
      fill(byId(id), { "aria-disabled": !entry, title: entry ? `${capitalised(id)}: ${entry}` : `Nothing to ${id}` });
    }
  };
  fill(byId("undo"), { click: undo }).hidden = false;
  fill(byId("redo"), { click: redo }).hidden = false;
  showHistory();
  addEventListener("regrouped", showHistory);
  addEventListener("keydown", onKeys({
    u: undo, y: redo, "Ctrl+y": redo, t: previewFollowers, "Ctrl+z": (event) => (event.shiftKey ? redo() : undo()),
  }));
  // Another tab, or a command, may have edited the run meanwhile.
  addEventListener("focus", () => {
    lastEdit = lastEdit.then(() => ask("grouping", { version: grouping.version })).then(adopt).catch(complain);
  });
}
