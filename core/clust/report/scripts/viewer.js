// One item at its largest, with what is known of it and the items nearest to it.

const NEAREST_SHOWN = 12;

/** `group` replaces the run's cluster, for a map that is coloured by another level. */
function itemFacts(item, group = badge(grouping.cluster[item])) {
  return facts([
    ["Cluster", group],
    ["Confidence", grouping.placed.has(item) ? "placed by you" : hundredths(grouping.confidence[item])],
    ["Outlier score", hundredths(items.outlier[item])],
    items.truth && ["Label", items.classes[items.truth[item]]],
  ]);
}

class Viewer {
  dialog = byId("viewer");
  /** What next and previous walk through. */
  list = [];

  constructor(browser) {
    this.browser = browser;
    byId("previous").addEventListener("click", () => this.step(-1));
    byId("next").addEventListener("click", () => this.step(1));
    byId("viewer-close").addEventListener("click", () => closeItem());
    this.dialog.addEventListener("keydown", onKeys({
      Escape: () => goBack(),
      ArrowLeft: () => this.step(-1), ArrowRight: () => this.step(1),
      p: () => this.step(-1), n: () => this.step(1),
      l: () => this.showAlike(), z: () => this.zoom(),
      ...(canEdit && { m: () => move([route.item]), ".": () => moveAgain([route.item]) }),
    }));
  }

  async update() {
    const { item } = route;
    const wasOpen = this.dialog.open;
    // A list that opens now would cover it.
    if (wasOpen && this.isOverList !== this.browser.dialog.open) showLayer(this.dialog, false);
    this.isOverList = this.browser.dialog.open;
    showLayer(this.dialog, item !== undefined);
    if (item === undefined) return;
    if (!wasOpen) byId("stage").focus();
    this.show(item);
    await this.browser.loading;
    if (route.item !== item) return;
    const { grid } = this.browser;
    const isListed = this.isOverList && !trail.among;
    this.list = trail.among ?? (isListed ? grid.list : ordered(grouping.members.get(grouping.cluster[item])));
    const at = this.list.indexOf(item);
    if (isListed && at >= 0) grid.moveTo(at);
    refill(byId("viewer-place"), at >= 0 && `${number(at + 1)} of ${number(this.list.length)}`);
    byId("previous").setAttribute("aria-disabled", at <= 0);
    byId("next").setAttribute("aria-disabled", at + 1 >= this.list.length);
    if (server && hasPictures && at + 1 < this.list.length) new Image().src = pictureOf(this.list[at + 1], "large");
  }

  /** After an edit. If the item has left the list, the next one takes its place. */
  async refresh() {
    if (!this.dialog.open) return;
    await this.browser.loading;
    const { list, cursor } = this.browser.grid;
    if (!this.isOverList || trail.among || list.includes(route.item)) this.update();
    else if (list.length) turnTo({ ...route, item: list[cursor] });
    else closeItem();
  }

  step(by) {
    const item = this.list[this.list.indexOf(route.item) + by];
    if (item !== undefined) turnTo({ ...route, item });
  }

  showAlike() {
    const like = route.item;
    closeItem(() => go({ like }));
  }

  show(item) {
    const hadFocus = byId("viewer-side").contains(document.activeElement);
    const [cells, nearest] = [el("div"), el("div", { class: "nearest" })];
    refill(byId("viewer-title"), nameOf(item));
    byId("stage").className = hasPicture(item) ? "picture" : "";
    refill(byId("stage"), hasPicture(item) ? this.picture(item) : cells);
    refill(byId("viewer-side"),
      itemFacts(item), hasPicture(item) && cells,
      el("div", { class: "row" },
        canEdit && action("Move to\u2026", "M", () => move([item]), { class: "primary" }),
        action("More like this", "L", () => this.showAlike()),
        el("button", { click: () => closeAll(() => map.showItem(item)) }, "Show on the map")),
      nearest);
    if (hadFocus) byId("stage").focus();
    detailsOf(item).then((details) => {
      const near = details.nearest.slice(0, NEAREST_SHOWN);
      const note = (other) => badge(grouping.cluster[other]);
      if (near.length) refill(nearest, el("h4", {}, "Nearest"), oneStop(tiles(near, (other) => openItem(other, near), note)));
      refill(cells, this.cells(item, details.cells));
    }, complain);
  }

  cells(item, pairs) {
    const telling = new Set((grouping.cardOf.get(grouping.cluster[item]).traits ?? []).map((trait) => trait.column));
    if (pairs.length) return facts(pairs.map(([name, text]) => [name, telling.has(name) ? el("mark", { title: "Sets its cluster apart" }, text) : text]));
    if (hasPicture(item)) return null;
    return el("p", { class: "muted" }, hasPictures ? ["This file had no room for the picture. To see it: ", command("view")] : `There is nothing to show of this ${NOUN} but its neighbours.`);
  }

  /** The small picture stands in until the large one has come. */
  picture(item) {
    const error = () => picture.replaceWith(el("p", {}, "This file is gone, or has changed since the run."));
    const picture = el("img", { alt: nameOf(item), error, src: pictureOf(item) });
    if (!server) return picture;
    const large = el("img", { load: () => picture.closest(".zoomed") || (picture.src = large.src), src: pictureOf(item, "large") });
    return fill(picture, { class: "zoomable", click: (event) => this.zoom(event) });
  }

  /** Between the whole picture and all its pixels, about the point that was clicked. */
  zoom(event) {
    const stage = byId("stage");
    const picture = stage.querySelector(".zoomable");
    if (!picture) return;
    const [across, down] = event ? [event.offsetX / picture.clientWidth, event.offsetY / picture.clientHeight] : [0.5, 0.5];
    const centre = () => stage.scrollTo(across * stage.scrollWidth - stage.clientWidth / 2, down * stage.scrollHeight - stage.clientHeight / 2);
    if (!stage.classList.toggle("zoomed")) return;
    picture.addEventListener("load", centre, { once: true });
    picture.src = pictureOf(route.item, "full");
  }
}
