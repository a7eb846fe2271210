// A card for each cluster.

const traitWords = ({ column, sense, value, overall }) =>
  el("span", {}, el("strong", {}, column), ` is ${sense}: ${value} against ${overall}`);

function traitBar(trait) {
  const [from, to, usual] = trait.bar;
  return el("div", { class: "trait" }, traitWords(trait),
    el("div", { class: "track" },
      el("span", { style: `left:${from * 99}%;width:${(to - from) * 99}%` }), el("i", { style: `left:${usual * 99}%` })));
}

const ruleWords = ({ rule, precision, recall }) =>
  rule && el("p", { class: "rule" }, rule, el("br"), muted(`${percent(recall)} of its ${NOUN}s meet this, and ${percent(precision)} of all that do are in it.`));

function cardFacts({ confidence, stability, makeUp, size }) {
  const [label, count] = makeUp?.find(([own]) => own > 0) ?? [];
  return [
    `Confidence ${confidence.toFixed(2)}`,
    typeof stability === "number" && `stability\u00a0${stability.toFixed(2)}`,
    count && `${percent(count / size)} labelled ${items.classes[label]}`,
  ].filter(Boolean).join(" \u00b7 ");
}

function card(own) {
  const { id, size, typical, borderline, traits, isProposed } = own;
  const named = (what) => ({ "aria-label": `${what}: ${own.name || `cluster ${id}`}` });
  const open = (item) => openItem(item);
  return oneStop(el("article", { id: `card-${id}`, class: "panel card", style: `--colour:${colourOf(id)}` },
    el("div", { class: "row" }, el("h3", {}, badge(id)), isProposed && el("mark", {}, "new")),
    el("p", {}, counted(size, NOUN), muted(` \u00b7 ${percent(size / run.n_items)}`)),
    el("p", { class: "muted" }, cardFacts(own)),
    ruleWords(own),
    traits?.map(traitBar),
    typical.length > 0 && [el("h4", {}, "Typical"), tiles(showsLines ? typical.slice(0, 4) : typical, open)],
    borderline.length > 0 && [el("h4", {}, "Borderline"), tiles(showsLines ? borderline.slice(0, 2) : borderline, open)],
    el("footer", { class: "row" },
      el("button", { class: "browse", ...named("Browse"), click: () => go({ cluster: id }) }, "Browse"),
      el("button", { ...named("Show on the map"), click: () => map.showItems(grouping.members.get(id), id) }, "Map"),
      canEdit && el("button", { ...named("Rename"), click: () => rename(id) }, "Rename"))), ".browse");
}

function clustersSection() {
  const grid = el("div", { class: showsLines ? "grid wide" : "grid" });
  const lead = [
    "Typical members lie nearest the centre. Borderline ones have the lowest confidence, which runs from 0 to 1 and is high where an item's neighbours share its cluster.",
    grouping.cards.some(({ stability }) => typeof stability === "number") && " Stability, from 0 to 1, is how well a cluster holds together when the data changes a little.",
    grouping.cards.some(({ traits }) => traits?.length) && " Each trait sets the cluster against all the data: a share, or the range of the middle half.",
  ];
  const shown = Math.max(24, document.querySelectorAll(".card").length);
  return section("Clusters", lead, grid, paged(grid, grouping.cards, shown, card));
}
