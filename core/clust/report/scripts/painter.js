// Draws the map: points, pictures, tags and the selected item.

/** While the map moves, it draws about this many points; the rest follow when it stands still. */
const MOVING_POINTS = 12000;
const MOST_PICTURES_KEPT = 3000;

class Painter {
  pictures = new Map();
  /** The pictures now drawn, as [item, x, y]. */
  placed = [];
  /** Those with a picture, in an order that favours no part of the input. */
  illustrated = ascending((item) => (item * 0.6180339887) % 1)(ALL_ITEMS.filter(hasPicture));

  constructor(map) {
    this.map = map;
  }

  get side() {
    return Math.min(84, 40 * Math.max(1, this.map.zoom) ** 0.3);
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      const stride = Math.ceil(ALL_ITEMS.length / MOVING_POINTS);
      // A server is asked for pictures only once the map stands still.
      this.draw(stride, !server);
      clearTimeout(this.rest);
      if (stride > 1 || server) this.rest = setTimeout(() => this.draw(1, true), 150);
    });
  }

  draw(stride, mayLoad) {
    const { canvas, picked, selected } = this.map;
    canvas.width = (this.width = canvas.clientWidth) * devicePixelRatio;
    canvas.height = (this.height = canvas.clientHeight) * devicePixelRatio;
    const pen = (this.pen = canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(canvas);
    [this.ink, this.paper] = ["--text", "--panel"].map((name) => style.getPropertyValue(name));
    [this.across, this.down] = this.map.projection();
    this.mayLoad = mayLoad;
    const pickedSet = picked && new Set(picked);
    const isPicked = (item) => !picked || pickedSet.has(item);
    if (picked) this.drawPoints((item) => item % stride === 0, 0.2);
    this.drawPoints((item) => (item % stride === 0 || picked?.length < MOVING_POINTS) && isPicked(item), 0.85);
    const tags = this.spaced(this.map.anchors.filter(isPicked), this.map.groups.size > 30 ? 52 : 28);
    this.drawPictures([selected, ...tags.map(([item]) => item)], isPicked);
    this.drawTags(tags);
    if (selected >= 0) this.drawSelected(selected);
  }

  inSight(x, y, margin) {
    return x > -margin && y > -margin && x < this.width + margin && y < this.height + margin;
  }

  drawPoints(isWanted, opacity) {
    const { pen, across, down, map } = this;
    const radius = Math.max(0.7, Math.min(4, Math.sqrt((map.zoom * this.width * 16) / ALL_ITEMS.length)));
    pen.globalAlpha = opacity;
    for (const [group, members] of map.groups) {
      pen.fillStyle = map.choice.colour(group);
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
    }
    pen.globalAlpha = 1;
  }

  /** Those of `candidates` that are in sight and cover no earlier one, as [item, x, y]. */
  spaced(candidates, gap) {
    const bySquare = new Map();
    const around = [0, -1, 1, -1001, -1000, -999, 999, 1000, 1001];
    for (const item of candidates) {
      const x = this.across(item);
      const y = this.down(item);
      if (!this.inSight(x, y, 0)) continue;
      const square = Math.floor(x / gap) * 1000 + Math.floor(y / gap);
      const covers = (other) => other && Math.abs(x - other[1]) < gap && Math.abs(y - other[2]) < gap;
      if (!around.some((step) => covers(bySquare.get(square + step)))) bySquare.set(square, [item, x, y]);
    }
    return [...bySquare.values()];
  }

  drawPictures(first, isPicked) {
    const { illustrated } = this;
    const others = this.map.picked && this.map.zoom > 2 ? illustrated : [];
    const candidates = first.filter((item) => item >= 0 && hasPicture(item)).concat(illustrated.filter(isPicked), others);
    this.placed = byId("pictures").checked ? this.spaced(candidates, this.side + 6) : [];
    if (this.pictures.size > MOST_PICTURES_KEPT) this.pictures.clear();
    for (const [item, x, y] of this.placed) {
      this.pen.globalAlpha = isPicked(item) ? 1 : 0.5;
      this.drawPicture(item, x, y, this.side);
    }
    this.pen.globalAlpha = 1;
  }

  drawPicture(item, x, y, side) {
    const { pen, pictures, map } = this;
    if (!pictures.has(item) && this.mayLoad) pictures.set(item, el("img", { load: () => this.redraw(), src: pictureOf(item) }));
    const { naturalWidth: width, naturalHeight: height } = pictures.get(item) ?? {};
    if (!width) return;
    const crop = Math.min(width, height);
    const box = [x - side / 2, y - side / 2, side, side];
    pen.drawImage(pictures.get(item), (width - crop) / 2, (height - crop) / 2, crop, crop, ...box);
    Object.assign(pen, { strokeStyle: map.choice.colour(map.choice.labels[item]), lineWidth: 2.5 });
    pen.beginPath();
    pen.roundRect(...box, 2);
    pen.stroke();
  }

  drawTags(tags) {
    const { pen, map } = this;
    const rise = this.placed.length ? this.side / 2 + 8 : 16;
    const drawn = [];
    Object.assign(pen, { font: "600 12px Inter, system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    for (const [item, across, y] of tags) {
      const group = map.choice.labels[item];
      const text = String(map.choice.tag(group)).replace(/^(.{19}).{2,}/su, "$1\u2026");
      const width = Math.max(20, pen.measureText(text).width + 12);
      const x = Math.max(width / 2 + 2, Math.min(this.width - width / 2 - 2, across));
      if (drawn.some(([left, top, other]) => Math.abs(x - left) < (width + other) / 2 && Math.abs(y - top) < 22)) continue;
      drawn.push([x, y, width]);
      // Above the item, which may be all that there is of its group.
      pen.beginPath();
      pen.roundRect(x - width / 2, y - rise - 10, width, 20, 10);
      Object.assign(pen, { fillStyle: this.paper, strokeStyle: colourOf(group), lineWidth: 2 });
      pen.fill();
      pen.stroke();
      pen.fillStyle = this.ink;
      pen.fillText(text, x, y - rise + 0.5);
    }
  }

  drawSelected(item) {
    const { pen } = this;
    const [x, y] = [this.across(item), this.down(item)];
    const side = this.placed[0]?.[0] === item ? this.side + 16 : 18;
    if (side > 18) this.drawPicture(item, x, y, side - 6);
    pen.beginPath();
    pen.roundRect(x - side / 2, y - side / 2, side, side, side > 18 ? 5 : 9);
    for (const [strokeStyle, lineWidth] of [[this.paper, 5], [this.ink, 2.5]]) {
      Object.assign(pen, { strokeStyle, lineWidth });
      pen.stroke();
    }
  }
}
