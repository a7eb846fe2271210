// The zoomable map, with its legend and its search box.

const RAMP = ["#9db7d6", "#86a3d6", "#8f8bd0", "#ab73c0", "#cb5da0", "#e25076", "#ec5a45", "#f07c12"];
const THUMBNAIL = 40;
/** While the map moves, it draws about this many points; the rest follow when it stands still. */
const MOVING_POINTS = 12000;

/** Ways to colour the map. Each has a group for every item; those with names have a legend. */
function colourings() {
  const partition = (title, labels, nameOfGroup) => ({ title, labels, nameOfGroup, colour: colourOf });
  const cluster = (group) => `Cluster ${group}`;
  const scale = (title, values, low, high) => ({
    title,
    labels: values.map((value) =>
      Math.max(0, Math.min(RAMP.length - 1, Math.floor(((value - low) / (high - low)) * RAMP.length)))),
    colour: (step) => RAMP[step],
    ends: [low, high].map(hundredths),
  });
  const odd = Float64Array.from(items.outlier).sort()[Math.floor(items.outlier.length * 0.998)];
  return [
    { ...partition("Cluster", items.cluster, cluster), sizes: run.cluster_sizes },
    ...run.levels.map((level, at) => partition(`Level of ${level.n_clusters}`, items.levels[at], cluster)),
    ...(items.truth ? [partition("True label", items.truth, (group) => items.classes[group])] : []),
    scale("Confidence", items.confidence, 100, 40),
    scale("Outlier score", items.outlier, 100, Math.max(odd, 120)),
  ];
}

class ItemMap {
  canvas = byId("canvas");
  choices = colourings();
  extent = [largest(items.x), largest(items.y)];
  pictures = new Map();
  /** The pictures now drawn, as [item, x, y]. */
  placed = [];
  /** The items picked out by the legend or the search; null for all. */
  picked = null;
  selected = -1;

  constructor() {
    byId("colour").append(...this.choices.map((choice) => el("option", {}, choice.title)));
    byId("pictures-switch").hidden = !hasPictures;
    this.listen();
    this.colourBy(0);
    this.reset();
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
  }

  get scale() {
    const fit = (room, extent) => (room - 60) / Math.max(extent, 1);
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

  reset() {
    this.centre = this.extent.map((extent) => extent / 2);
    this.zoom = 1;
    this.redraw();
  }

  move(right, down) {
    this.centre = [this.centre[0] + right / this.scale, this.centre[1] - down / this.scale];
    this.redraw();
  }

  /** Zooms about a point, given from the middle of the canvas. */
  zoomBy(factor, right = 0, down = 0) {
    this.move(right, down);
    this.zoom = Math.max(0.5, Math.min(500, this.zoom * factor));
    this.move(-right, -down);
  }

  colourBy(at) {
    byId("colour").selectedIndex = at;
    this.choice = this.choices[at];
    this.groups = grouped(this.choice.labels);
    // The member nearest the median marks a group: a mean can fall where there is nothing.
    this.anchors = (this.choice.ends ? [] : this.groups.slice(0, 300)).map((members) => {
      const [x, y] = [items.x, items.y].map(
        (axis) => Float32Array.from(members, (item) => axis[item]).sort()[members.length >> 1]);
      const away = (item) => (items.x[item] - x) ** 2 + (items.y[item] - y) ** 2;
      return members.reduce((best, item) => (away(item) < away(best) ? item : best), members[0]);
    });
    this.showLegend();
    this.pick(null);
  }

  showLegend() {
    const { ends, nameOfGroup, sizes } = this.choice;
    const list = el("div");
    const entry = (members, group) =>
      el("button", {
        class: "entry",
        click: () => (this.picked === members ? this.pick(null) : this.pick(members, group)),
      }, dot(group), nameOfGroup(group), el("span", { class: "push muted" }, number(sizes?.[group] ?? members.length)));
    const parts = ends
      ? [el("div", { class: "ramp", style: `background:linear-gradient(90deg,${RAMP})` }),
         el("div", { class: "row muted" }, ends[0], el("span", { class: "push" }, ends[1]))]
      : [list, paged(list, this.groups, 60, entry)];
    byId("legend").replaceChildren(...parts);
  }

  pick(members, group = -1) {
    this.picked = members;
    byId("legend").querySelectorAll(".entry").forEach((entry, at) => entry.setAttribute("aria-pressed", at === group));
    this.redraw();
  }

  select(item) {
    this.selected = item;
    byId("selection").replaceChildren(item < 0 ? "" : itemDetails(item));
    byId("selection").parentNode.scrollTop = 0;
    this.redraw();
  }

  /** Selects an item, and moves the map only if it is out of sight. */
  goTo(item) {
    const [x, y] = this.projection().map((along) => along(item));
    if (!this.inSight(x, y, -20)) this.centre = [items.x[item], items.y[item]];
    this.select(item);
  }

  step(by) {
    const list = this.picked ?? clusterMembers.flat();
    const at = list.indexOf(this.selected);
    if (list.length) this.goTo(list.at(at < 0 ? Math.min(by, 0) : (at + by) % list.length));
  }

  find(text) {
    const wanted = text.trim().toLowerCase();
    if (!wanted) {
      this.select(-1);
      return this.pick(null);
    }
    const matches = (item) => String(items.name[item]) === wanted
      || (/^\d+$/.test(wanted) && typeof items.name[item] === "number" ? [] : [nameOf(item), ...(cells[item] ?? [])])
        .some((part) => part.toLowerCase().includes(wanted));
    const found = [...items.name.keys()].filter(matches);
    this.pick(found);
    if (found.length) this.goTo(found[0]);
    else this.select(-1);
    byId("selection").prepend(el("p", { class: "muted" }, `${number(found.length)} found`));
  }

  bringIntoView() {
    byId("map").scrollIntoView();
    this.canvas.focus({ preventScroll: true });
  }

  showItem(item) {
    this.goTo(item);
    this.bringIntoView();
  }

  showColouring(at, group) {
    this.colourBy(at);
    if (group !== undefined) this.pick(this.groups[group], group);
    this.reset();
    this.bringIntoView();
  }

  itemAt(x, y) {
    const half = THUMBNAIL / 2;
    const picture = this.placed.find(([, left, top]) => Math.abs(x - left) < half && Math.abs(y - top) < half);
    if (picture) return picture[0];
    const [across, down] = this.projection();
    let [best, reach] = [-1, 14 ** 2];
    for (const item of this.picked ?? items.x.keys()) {
      const away = (across(item) - x) ** 2 + (down(item) - y) ** 2;
      if (away < reach) [best, reach] = [item, away];
    }
    return best;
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
      Escape: () => this.find(""),
    };
    fill(canvas, {
      keydown: (event) => {
        const action = keys[event.key] ?? keys[event.key.toLowerCase()];
        if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
        event.preventDefault();
        action();
      },
      // Until the map is chosen, the wheel keeps scrolling the page.
      wheel: (event) => {
        if (document.activeElement !== canvas && !event.ctrlKey) return;
        event.preventDefault();
        this.zoomBy(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.003)), ...fromMiddle(event));
      },
      dblclick: (event) => this.zoomBy(2, ...fromMiddle(event)),
      pointerdown: (event) => {
        drag = { x: event.x, y: event.y, travelled: 0 };
        canvas.setPointerCapture(event.pointerId);
      },
      pointermove: (event) => {
        if (!drag) {
          const item = this.itemAt(event.offsetX, event.offsetY);
          canvas.title = item < 0 ? "" : nameOf(item);
          canvas.style.cursor = item < 0 ? "" : "pointer";
        } else if (event.isPrimary) {
          const [right, down] = [drag.x - event.x, drag.y - event.y];
          this.move(right, down);
          drag = { x: event.x, y: event.y, travelled: drag.travelled + Math.hypot(right, down) };
        }
      },
      pointerup: (event) => {
        if (drag?.travelled < 5) this.select(this.itemAt(event.offsetX, event.offsetY));
        drag = null;
      },
      pointercancel: () => (drag = null),
    }, []);
    byId("zoom-in").addEventListener("click", keys["+"]);
    byId("zoom-out").addEventListener("click", keys["-"]);
    byId("zoom-reset").addEventListener("click", keys[0]);
    byId("colour").addEventListener("change", (event) => this.colourBy(event.target.selectedIndex));
    byId("pictures").addEventListener("change", () => this.redraw());
    byId("find").addEventListener("input", (event) => this.find(event.target.value));
    byId("find").addEventListener("keydown", (event) => event.key === "Enter" && this.step(1));
    addEventListener("themechange", () => this.redraw());
  }

  inSight(x, y, margin) {
    return x > -margin && y > -margin && x < this.width + margin && y < this.height + margin;
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      const stride = Math.ceil(items.x.length / MOVING_POINTS);
      this.draw(stride);
      clearTimeout(this.rest);
      if (stride > 1) this.rest = setTimeout(() => this.draw(1), 150);
    });
  }

  draw(stride) {
    const { canvas } = this;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(canvas);
    const [ink, paper] = ["--text", "--panel"].map((name) => style.getPropertyValue(name));
    const project = this.projection();
    const picked = this.picked && new Set(this.picked);
    const isPicked = (item) => !picked || picked.has(item);
    if (picked) this.drawPoints(pen, project, (item) => item % stride === 0, 0.08);
    this.drawPoints(pen, project, (item) => item % stride === 0 && isPicked(item), 0.85);
    const tags = this.placeTags(project, isPicked);
    this.drawPictures(pen, project, isPicked, tags);
    this.drawTags(pen, tags, ink, paper);
    if (this.selected < 0) return;
    pen.beginPath();
    pen.arc(...project.map((along) => along(this.selected)), 9, 0, 7);
    for (const [colour, width] of [[paper, 6], [ink, 2.5]]) {
      Object.assign(pen, { strokeStyle: colour, lineWidth: width });
      pen.stroke();
    }
  }

  drawPoints(pen, [across, down], isWanted, opacity) {
    const radius = Math.max(0.7, Math.min(4, Math.sqrt((this.zoom * this.width * 16) / items.x.length)));
    pen.globalAlpha = opacity;
    this.groups.forEach((members, group) => {
      pen.fillStyle = this.choice.colour(group);
      for (const item of members) {
        if (!isWanted(item)) continue;
        const x = across(item);
        const y = down(item);
        if (!this.inSight(x, y, radius)) continue;
        if (radius < 1.6) {
          pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
        } else {
          pen.beginPath();
          pen.arc(x, y, radius, 0, 7);
          pen.fill();
        }
      }
    });
    pen.globalAlpha = 1;
  }

  /** Those of `candidates` that are in sight and cover no earlier one, as [item, x, y]. */
  spaced(candidates, [across, down], gap) {
    const kept = [];
    for (const item of candidates) {
      const [x, y] = [across(item), down(item)];
      const covers = ([, left, top]) => Math.abs(x - left) < gap && Math.abs(y - top) < gap;
      if (this.inSight(x, y, 0) && !kept.some(covers)) kept.push([item, x, y]);
    }
    return kept;
  }

  placeTags(project, isPicked) {
    return this.spaced(this.anchors.filter((item) => item !== undefined && isPicked(item)), project, this.groups.length > 30 ? 52 : 28);
  }

  drawTags(pen, tags, ink, paper) {
    Object.assign(pen, { font: "600 12px Inter, system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    for (const [item, x, y] of tags) {
      const group = this.choice.labels[item];
      const text = this.choice.labels === items.truth ? items.classes[group] : String(group);
      const width = Math.max(20, pen.measureText(text).width + 10);
      // Above the item, which may be all that there is of its group.
      pen.beginPath();
      pen.roundRect(x - width / 2, y - this.tagRise - 10, width, 20, 10);
      Object.assign(pen, { fillStyle: paper, strokeStyle: colourOf(group), lineWidth: 2 });
      pen.fill();
      pen.stroke();
      pen.fillStyle = ink;
      pen.fillText(text, x, y - this.tagRise + 0.5);
    }
  }

  get tagRise() {
    return this.placed.length ? THUMBNAIL / 2 + 8 : 16;
  }

  drawPictures(pen, project, isPicked, tags) {
    const candidates = [...tags.map(([item]) => item), ...Object.keys(thumbnails).map(Number)];
    const wanted = byId("pictures").checked ? candidates.filter((item) => item in thumbnails && isPicked(item)) : [];
    this.placed = this.spaced(wanted, project, THUMBNAIL + 6);
    for (const [item, x, y] of this.placed) {
      if (!this.pictures.has(item)) this.pictures.set(item, el("img", { load: () => this.redraw(), src: pictureOf(item) }));
      const picture = this.pictures.get(item);
      const { naturalWidth: width, naturalHeight: height } = picture;
      const side = Math.min(width, height);
      const box = [x - THUMBNAIL / 2, y - THUMBNAIL / 2, THUMBNAIL, THUMBNAIL];
      if (side) pen.drawImage(picture, (width - side) / 2, (height - side) / 2, side, side, ...box);
      Object.assign(pen, { strokeStyle: this.choice.colour(this.choice.labels[item]), lineWidth: 2.5 });
      pen.beginPath();
      pen.roundRect(...box, 2);
      pen.stroke();
    }
  }
}

const map = new ItemMap();
