// The zoomable map, with its legend, its search box and the panel of the selected item.

class ItemMap {
  canvas = byId("canvas");
  extent = [largest(items.x), largest(items.y)];
  painter = new Painter(this);
  /** The items picked out by the legend or the search; null for all. */
  picked = null;
  selected = -1;

  constructor() {
    byId("pictures-switch").hidden = !hasPictures;
    this.listen();
    this.refresh();
    this.reset();
    new ResizeObserver(() => this.painter.redraw()).observe(this.canvas);
  }

  refresh() {
    const at = Math.max(byId("colour").selectedIndex, 0);
    this.choices = colourings();
    refill(byId("colour"), this.choices.map(({ name }) => el("option", {}, name)));
    this.colourBy(at);
  }

  get scale() {
    const fit = (room, extent) => (room - 76) / Math.max(extent, 1);
    const { clientWidth, clientHeight } = this.canvas;
    return this.zoom * Math.min(fit(clientWidth, this.extent[0]), fit(clientHeight, this.extent[1]));
  }

  /** Functions from an item to its place on the canvas. */
  projection() {
    const { scale, centre } = this;
    const [left, top] = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
    return [
      (item) => left + (items.x[item] - centre[0]) * scale,
      (item) => top - (items.y[item] - centre[1]) * scale,
    ];
  }

  /** From the middle of the canvas. */
  offsetOf(item) {
    return [(items.x[item] - this.centre[0]) * this.scale, (this.centre[1] - items.y[item]) * this.scale];
  }

  reset() {
    this.centre = this.extent.map((extent) => extent / 2);
    this.zoom = 1;
    this.painter.redraw();
  }

  move(right, down) {
    this.centre = [this.centre[0] + right / this.scale, this.centre[1] - down / this.scale];
    this.painter.redraw();
  }

  /** How far the map must move to have this item well in sight. */
  wayTo(item) {
    const room = [this.canvas.clientWidth, this.canvas.clientHeight].map((length) => length / 2 - 34);
    return this.offsetOf(item).map((offset, axis) => offset - Math.max(-room[axis], Math.min(room[axis], offset)));
  }

  /**
   * Zooms about a point, given from the middle of the canvas, or else about the selected item
   * or the most central one. A selected item that is in sight stays so.
   */
  zoomBy(factor, about) {
    const isKept = this.selected >= 0 && Math.hypot(...this.wayTo(this.selected)) < 34;
    const middle = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
    const [right, down] = about ?? this.offsetOf(isKept ? this.selected : this.nearestTo(...middle, Infinity));
    this.move(right, down);
    this.zoom = Math.max(0.5, Math.min(500, this.zoom * factor));
    // Without a point, what is zoomed on drifts to the middle.
    const drift = about || factor < 1 ? 1 : 0.6;
    this.move(-right * drift, -down * drift);
    if (isKept) this.move(...this.wayTo(this.selected));
  }

  colourBy(at) {
    byId("colour").selectedIndex = at;
    this.choice = this.choices[at];
    this.groups = grouped(this.choice.labels);
    const anchor = ([group, members]) => {
      const typical = this.choice.typical?.(group);
      return middleOf(members, typical?.length ? typical : members);
    };
    this.anchors = this.choice.ends ? [] : [...this.groups].slice(0, 300).map(anchor);
    this.showLegend();
    this.pick(this.found ?? null);
    this.select(this.selected);
  }

  showLegend() {
    const { ends, title, size } = this.choice;
    const list = el("div");
    const entry = ([group, members]) =>
      el("button", { class: "entry", "data-group": group, click: () => (this.picked === members ? this.pick(null) : this.pick(members, group)) },
        dot(group), el("span", { class: "title" }, title(group)), el("span", { class: "count" }, number(size?.(group) ?? members.length)));
    refill(byId("legend"), ends
      ? [el("div", { class: "ramp", style: `background:linear-gradient(90deg,${RAMP})` }),
         el("div", { class: "row muted" }, ends[0], el("span", { class: "push" }, ends[1]))]
      : oneStop(el("div", {}, list, paged(list, [...this.groups], 200, entry))));
  }

  pick(members, group = -1) {
    this.picked = members;
    for (const entry of byId("legend").querySelectorAll(".entry")) entry.setAttribute("aria-pressed", Number(entry.dataset.group) === group);
    this.painter.redraw();
  }

  select(item) {
    const hadFocus = byId("selection").contains(document.activeElement);
    this.selected = item;
    refill(byId("selection"), item >= 0 && this.itemPanel(item));
    byId("selection").parentNode.scrollTop = 0;
    if (hadFocus) this.canvas.focus({ preventScroll: true });
    this.painter.redraw();
  }

  itemPanel(item) {
    const { isLevel, labels, title } = this.choice;
    const nearest = el("div");
    detailsOf(item).then((details) => {
      const near = details.nearest.slice(0, showsLines ? 4 : 8);
      if (near.length) refill(nearest, el("h4", {}, "Nearest"), oneStop(tiles(near, (other) => this.goTo(other))));
    }, complain);
    return [
      el("button", { class: "tile large", title: "Open", click: () => openItem(item) },
        hasPicture(item) && face(item), el("strong", {}, nameOf(item)), showsLines && el("span", { class: "name" }, caption(item))),
      itemFacts(item, isLevel ? el("span", { class: "badge" }, dot(labels[item]), el("span", {}, title(labels[item]))) : undefined),
      nearest,
    ];
  }

  /** Selects an item, and moves the map only if it is out of sight. */
  goTo(item) {
    if (Math.hypot(...this.wayTo(item)) > 1) this.centre = [items.x[item], items.y[item]];
    this.select(item);
  }

  step(by) {
    const list = this.picked ?? [...grouping.members.values()].flat();
    const at = list.indexOf(this.selected);
    if (list.length) this.goTo(list.at(at < 0 ? Math.min(by, 0) : (at + by) % list.length));
  }

  async find() {
    const text = byId("find").value.trim();
    const found = text ? await findByText(text).catch(complain) : null;
    if (text !== byId("find").value.trim()) return;
    this.pick((this.found = found ?? null));
    if (found?.length) this.goTo(found[0]);
    else if (found) this.select(-1);
    refill(byId("found"), found && [
      muted(`${number(found.length)} found`),
      found.length > 0 && el("button", { click: () => go({ find: text }) }, "List"),
      server?.findsMeaning && el("button", { click: () => go({ meaning: text }) }, "By meaning"),
    ]);
  }

  clear() {
    byId("find").value = "";
    this.find();
    this.select(-1);
  }

  bringIntoView() {
    byId("map").scrollIntoView();
    this.canvas.focus({ preventScroll: true });
  }

  showItem(item) {
    this.goTo(item);
    this.bringIntoView();
  }

  showItems(members, group) {
    this.clear();
    this.colourBy(0);
    this.pick(members, group);
    this.reset();
    this.bringIntoView();
  }

  showLevel(level) {
    this.colourBy(level + 1);
    this.reset();
    this.bringIntoView();
  }

  nearestTo(x, y, reach) {
    const [across, down] = this.projection();
    let [best, least] = [-1, reach ** 2];
    for (const item of ALL_ITEMS) {
      const away = (across(item) - x) ** 2 + (down(item) - y) ** 2;
      if (away < least) [best, least] = [item, away];
    }
    return best;
  }

  itemAt({ offsetX: x, offsetY: y }) {
    const half = this.painter.side / 2;
    const picture = this.painter.placed.find(([, left, top]) => Math.abs(x - left) < half && Math.abs(y - top) < half);
    return picture ? picture[0] : this.nearestTo(x, y, 14);
  }

  listen() {
    const { canvas } = this;
    const fromMiddle = (event) => [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];
    let drag = null;
    const keys = {
      ArrowLeft: () => this.move(-60, 0), ArrowRight: () => this.move(60, 0),
      ArrowUp: () => this.move(0, -60), ArrowDown: () => this.move(0, 60),
      "+": () => this.zoomBy(1.5), "=": () => this.zoomBy(1.5), "-": () => this.zoomBy(1 / 1.5),
      0: () => this.reset(), n: () => this.step(1), p: () => this.step(-1),
      Enter: () => this.selected >= 0 && openItem(this.selected),
      Escape: () => this.clear(),
    };
    fill(canvas, {
      keydown: onKeys(keys),
      // Until the map is chosen, the wheel keeps scrolling the page.
      wheel: (event) => {
        if (document.activeElement !== canvas && !event.ctrlKey) return;
        event.preventDefault();
        this.zoomBy(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.003)), fromMiddle(event));
      },
      dblclick: (event) => this.zoomBy(2, fromMiddle(event)),
      pointerdown: (event) => {
        drag = { x: event.x, y: event.y, travelled: 0 };
        canvas.setPointerCapture(event.pointerId);
      },
      pointermove: (event) => {
        if (!drag) {
          const item = this.itemAt(event);
          canvas.title = item < 0 ? "" : nameOf(item);
          canvas.style.cursor = item < 0 ? "" : "pointer";
        } else if (event.isPrimary) {
          const [right, down] = [drag.x - event.x, drag.y - event.y];
          this.move(right, down);
          drag = { x: event.x, y: event.y, travelled: drag.travelled + Math.hypot(right, down) };
        }
      },
      pointerup: (event) => {
        // A click that hits nothing only gives the map the keys and the wheel.
        const item = drag?.travelled < 5 ? this.itemAt(event) : -1;
        if (item >= 0) this.select(item);
        drag = null;
      },
      pointercancel: () => (drag = null),
    });
    byId("zoom-in").addEventListener("click", keys["+"]);
    byId("zoom-out").addEventListener("click", keys["-"]);
    byId("zoom-reset").addEventListener("click", keys[0]);
    byId("colour").addEventListener("change", (event) => this.colourBy(event.target.selectedIndex));
    byId("pictures").addEventListener("change", () => this.painter.redraw());
    byId("find").addEventListener("input", () => this.find());
    byId("find").addEventListener("keydown", (event) => event.key === "Enter" && this.step(event.shiftKey ? -1 : 1));
    addEventListener("themechange", () => this.painter.redraw());
  }
}
