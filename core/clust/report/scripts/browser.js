// The view that fills the window: the clusters at the side, and one list of items.

const canEdit = Boolean(server);

/** How the grid shows the items of a list: as tiles, or as rows of their cells. */
function lookFor(from) {
  const isMixed = !("cluster" in from);
  if (!showsLines) {
    const side = byId("size").valueAsNumber * Math.min(1, innerWidth / 520);
    const render = (item) => [
      face(item, side > 200 ? "medium" : "small"),
      isMixed && el("span", { class: "tag" }, dot(grouping.cluster[item]), el("span", {}, titleOf(grouping.cluster[item]))),
    ];
    return { render, side };
  }
  const own = columnsFor(from.cluster);
  const shown = (column) => ({
    title: column.name,
    width: column.isProse ? Math.min(560, innerWidth - 70) : Math.min(260, 22 + 8.4 * Math.max(column.length, column.name.length)),
    kind: column.isProse ? "prose" : "",
    text: (item) => cellOf(item, column).slice(0, 600),
  });
  const name = { title: "item", width: typeof items.name[0] === "number" ? 120 : 300, text: nameOf };
  const fields = [
    !own.length && name,
    ...own.filter((column) => column.isCaption).map(shown),
    isMixed && { title: "cluster", width: 190, text: (item) => badge(grouping.cluster[item]) },
    ...own.filter((column) => !column.isCaption).map(shown),
    { title: "confidence", width: 96, text: (item) => hundredths(grouping.confidence[item]) },
    { title: "outlier score", width: 116, text: (item) => hundredths(items.outlier[item]) },
    own.length > 0 && name,
  ].filter(Boolean);
  const lines = Math.min(3, largest([1, ...own.filter((column) => column.isProse).map((column) => Math.ceil(column.length / (Math.min(560, innerWidth - 70) / 7.5)))]));
  const line = (text) => fields.map((field) =>
    el("span", { class: `field ${field.kind ?? ""}`, style: `width:${field.width}px` }, el("span", {}, text(field))));
  const width = fields.reduce((sum, field) => sum + field.width, canEdit ? 44 : 8);
  return {
    render: (item) => line((field) => field.text(item)),
    head: el("div", { class: "line head", style: `min-width:${width}px`, "aria-hidden": true }, line((field) => field.title)),
    height: 17 + 17 * lines,
    lines,
    width,
  };
}

class Browser {
  dialog = byId("browser");
  /** The route of the list on show, and where the user was in each list. */
  from = null;
  places = new Map();
  loading = Promise.resolve();
  grid = new ItemGrid(byId("grid"), { onOpen: (item) => openItem(item), onSelect: canEdit ? () => this.showSelection() : null });

  constructor() {
    fill(byId("order"), { change: () => this.load(true) }, ORDERS.map(([title]) => el("option", {}, title)));
    fill(byId("size"), { input: () => this.resize() }).hidden = showsLines;
    if (arePicturesSmall) byId("size").stepDown();
    const search = debounced(() => this.search("find"), 120);
    fill(byId("browser-find"), {
      input: () => search(),
      keydown: (event) => {
        if (!["Enter", "ArrowDown"].includes(event.key)) return;
        event.preventDefault();
        const isByMeaning = event.key === "Enter" && server?.findsMeaning;
        this.search(isByMeaning ? "meaning" : "find");
        byId("grid").focus();
      },
    });
    if (server?.findsMeaning) byId("browser-find").placeholder = "Find, or describe and press Enter";
    byId("browser-close").addEventListener("click", () => closeAll());
    this.dialog.classList.toggle("editable", canEdit);
    this.dialog.addEventListener("keydown", onKeys({
      Escape: () => (this.grid.selected.size ? this.grid.select([]) : goBack()),
      "/": () => byId("browser-find").select(),
      "[": () => this.step(-1), "]": () => this.step(1),
      "+": () => this.resize(1), "=": () => this.resize(1), "-": () => this.resize(-1),
      l: () => this.grid.list.length && go({ like: this.grid.list[this.grid.cursor] }),
      ...(canEdit && {
        "Ctrl+a": () => this.grid.select(this.grid.list),
        m: () => this.moveChosen(), ".": () => moveAgain(this.grid.chosen),
        r: () => this.onCluster(rename), F2: () => this.onCluster(rename),
        s: () => this.onCluster(split), j: () => this.onCluster(merge),
      }),
    }));
  }

  update() {
    const to = listPart(route);
    const wasOpen = this.dialog.open;
    if (this.from && wasOpen) this.places.set(hashOf(this.from), this.grid.place);
    showLayer(this.dialog, !isEmpty(to));
    if (isEmpty(to) || (wasOpen && hashOf(to) === hashOf(this.from))) return;
    this.from = to;
    this.grid.select([]);
    if (!wasOpen || document.activeElement !== byId("browser-find")) byId("browser-find").value = to.find ?? to.meaning ?? "";
    if (!wasOpen) byId("grid").focus();
    this.load();
  }

  refresh() {
    if (!this.dialog.open) return;
    this.places.set(hashOf(this.from), this.grid.place);
    this.load();
  }

  load(isFromTop = false) {
    const { from } = this;
    const slow = setTimeout(() => from === this.from && refill(byId("list-lead"), "Searching\u2026"), 300);
    this.loading = listOf(from).then((list) => {
      if (from !== this.from) return;
      const hadFocus = this.dialog.contains(document.activeElement);
      const wasInSidebar = byId("sidebar").contains(document.activeElement);
      byId("order").hidden = Boolean(list.isRanked);
      this.showSidebar();
      this.showHeading(list);
      this.grid.show(list.isRanked ? list.members : ordered(list.members), lookFor(from), isFromTop ? {} : this.places.get(hashOf(from)));
      if (from.show === "followers") this.grid.select(list.members);
      if (wasInSidebar) byId("sidebar").querySelector("[tabindex='0']").focus();
      else if (hadFocus && !this.dialog.contains(document.activeElement)) byId("grid").focus();
    }).catch(complain).finally(() => clearTimeout(slow));
  }

  search(key) {
    const text = byId("browser-find").value.trim();
    const isSearching = "find" in route || "meaning" in route;
    // Enter on a phrase must not be undone by the search that its last letter set off.
    if (!this.dialog.open || "item" in route || (key === "find" && route.meaning === text)) return;
    if (text) (isSearching ? turnTo : go)({ [key]: text });
    else if (isSearching) turnTo({ show: "all" });
  }

  resize(by = 0) {
    byId("size").stepUp(by);
    this.grid.show(this.grid.list, lookFor(this.from), this.grid.place);
    this.grid.moveTo(this.grid.cursor);
  }

  step(by) {
    const ids = [...grouping.cardOf.keys()];
    const at = ids.indexOf(this.from.cluster);
    turnTo({ cluster: ids.at(at < 0 ? Math.min(by, 0) : (at + by) % ids.length) });
  }

  onCluster(act) {
    if (grouping.cardOf.has(this.from.cluster)) act(this.from.cluster);
  }

  moveChosen() {
    if (this.from.show === "followers" && lesson) follow(this.grid.chosen);
    else move(this.grid.chosen);
  }

  showSidebar() {
    const entry = (to, count, ...body) => {
      const isCurrent = "cluster" in to ? to.cluster === this.from.cluster : to.show === this.from.show;
      // After a click, the keys should work on the items at once.
      const click = (event) => {
        if (event.detail) byId("grid").focus();
        turnTo(to);
      };
      return el("button", { class: "entry", "aria-current": isCurrent, click, ...("cluster" in to && { title: titleOf(to.cluster) }) }, body, el("span", { class: "count" }, number(count)));
    };
    const shelves = Object.entries(SHELVES).map(([show, shelf]) => [show, shelf()]).filter(([, { members }]) => members.length);
    const { scrollTop, scrollLeft } = byId("sidebar");
    refill(byId("sidebar"), oneStop(el("div", {},
      shelves.map(([show, { title, members }]) => entry({ show }, members.length, el("span", { class: "title" }, title))),
      el("hr"),
      grouping.cards.map(({ id, size, isProposed }) => {
        const node = entry({ cluster: id }, size, clusterEmblem(id), el("span", { class: "title" }, titleOf(id)), isProposed && el("mark", {}, "new"));
        return canEdit ? takingDrops(node, id, () => this.grid.chosen) : node;
      })), "[aria-current=true]"));
    byId("sidebar").scrollTo(scrollLeft, scrollTop);
    byId("sidebar").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  showHeading({ title, members, lead, isSearch }) {
    const { from } = this;
    const card = "start" in from ? null : grouping.cardOf.get(from.cluster);
    const size = card?.size > members.length ? `${number(members.length)} of ${counted(card.size, NOUN)}` : counted(members.length, NOUN);
    refill(byId("list-title"), card ? badge(card.id) : title);
    refill(byId("list-lead"), [isSearch ? `${number(members.length)} found` : size, lead, card && cardFacts(card)].filter(Boolean).join(" \u00b7 "));
    const isBranch = "level" in from || "start" in from;
    const whole = isBranch ? clustersIn(members) : [];
    refill(byId("list-actions"),
      canEdit && card && [
        action("Rename", "R", () => rename(card.id)),
        action("Split", "S", () => split(card.id)),
        action("Merge\u2026", "J", () => merge(card.id)),
      ],
      canEdit && whole.length > 1 && el("button", { click: () => mergeAll(whole) }, `Merge these ${whole.length} clusters`),
      canEdit && isBranch && whole.length < 2 && members.length > 0 && el("button", { click: () => move(members) }, "Move all to\u2026"),
      from.find && server?.findsMeaning && el("button", { click: () => this.search("meaning") }, "Find by meaning"),
      from.meaning && el("button", { click: () => turnTo({ find: from.meaning }) }, "Find the words"),
      members.length > 0 && el("button", { click: () => closeAll(() => map.showItems(members)) }, "Map"));
    refill(byId("list-about"),
      card && ruleWords(card),
      card?.traits?.length > 0 && el("div", { class: "chips" }, card.traits.map((trait) => el("span", { class: "chip" }, traitWords(trait)))),
      hierarchyLinks(from, members));
  }

  showSelection() {
    const { size } = this.grid.selected;
    const isLesson = this.from?.show === "followers" && lesson;
    const bar = byId("selection-bar");
    const hadFocus = bar.contains(document.activeElement);
    refill(bar,
      size ? el("strong", {}, `${number(size)} selected`) : muted("Select with a tick or Space, and a range with Shift. Then move them, or drag them to a cluster."),
      el("span", { class: "row push" },
        size > 0 && action(isLesson ? `Move to ${titleOf(lesson.to)}` : "Move to\u2026", "M", () => this.moveChosen(), { class: "primary" }),
        size > 0 ? action("Deselect", "Esc", () => this.grid.select([])) : el("button", { click: () => this.grid.select(this.grid.list) }, "Select all")));
    bar.classList.toggle("active", size > 0);
    if (hadFocus) byId("grid").focus();
  }
}
