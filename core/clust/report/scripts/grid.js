// A list of any length, of which only the part in sight exists as elements. It has a cursor and a selection.

const GAP = 6;
/** Firefox lays out nothing taller. */
const MOST_HEIGHT = 17_000_000;

class ItemGrid {
  list = [];
  cursor = 0;
  /** Where a range that is selected with Shift begins. */
  anchor = 0;
  selected = new Set();
  nodes = new Map();

  /** `onSelect` is null where nothing can be done with a selection. */
  constructor(box, { onOpen, onSelect }) {
    Object.assign(this, { box, onOpen, onSelect, sheet: el("div", { class: "sheet" }) });
    box.setAttribute("aria-multiselectable", Boolean(onSelect));
    box.addEventListener("scroll", () => this.draw());
    box.addEventListener("keydown", onKeys(this.keys()));
    new ResizeObserver(() => this.draw()).observe(box);
  }

  /** `look` is {render, side} for tiles, or {render, height, lines, width, head} for rows. */
  show(list, look, { before = [], cursor = 0, scrollTop = 0 } = {}) {
    const kept = new Set(list);
    // The cursor stays on its item or, if that has gone, takes the next that has not.
    const next = before.find((item, at) => at >= cursor && kept.has(item));
    if (next !== undefined) cursor = list.indexOf(next);
    this.selected = new Set([...this.selected].filter((item) => kept.has(item)));
    Object.assign(this, { list, look, nodes: new Map() });
    this.anchor = this.cursor = Math.max(0, Math.min(cursor, list.length - 1));
    refill(this.box, look.head, refill(this.sheet));
    this.sheet.style.setProperty("--lines", look.lines ?? 1);
    this.measure();
    this.box.scrollTop = scrollTop;
    this.changed();
  }

  get place() {
    return { before: this.list, cursor: this.cursor, scrollTop: this.box.scrollTop };
  }

  /** The selection, or else the item under the cursor. */
  get chosen() {
    return this.selected.size ? [...this.selected] : this.list.slice(this.cursor, this.cursor + 1);
  }

  measure() {
    const { side, height, width = 0 } = this.look;
    this.sheet.style.minWidth = `${width}px`;
    const room = this.sheet.clientWidth + GAP;
    this.across = side ? Math.max(1, Math.round(room / (side + GAP))) : 1;
    this.width = room / this.across;
    this.height = height ?? this.width;
    this.sheet.style.height = `${Math.min(Math.ceil(this.list.length / this.across) * this.height, MOST_HEIGHT)}px`;
  }

  draw() {
    if (!this.look || !this.box.clientWidth) return;
    this.measure();
    const { across, width, height, box } = this;
    const first = Math.max(0, Math.floor(box.scrollTop / height) - 2) * across;
    const end = Math.min(this.list.length, (Math.ceil((box.scrollTop + box.clientHeight) / height) + 2) * across);
    for (const [at, node] of this.nodes) {
      if ((at < first || at >= end) && at !== this.cursor) {
        node.remove();
        this.nodes.delete(at);
      }
    }
    for (let at = first; at < end; at++) {
      if (!this.nodes.has(at)) this.nodes.set(at, this.sheet.appendChild(this.node(at)));
    }
    for (const [at, node] of this.nodes) {
      node.style.cssText = `left:${(at % across) * width}px;top:${Math.floor(at / across) * height}px;`
        + `width:${width - GAP}px;height:${height - (this.look.side ? GAP : 0)}px`;
      node.classList.toggle("cursor", at === this.cursor);
      node.setAttribute("aria-selected", this.selected.has(this.list[at]));
    }
    if (this.nodes.has(this.cursor)) box.setAttribute("aria-activedescendant", `option-${this.cursor}`);
    else box.removeAttribute("aria-activedescendant");
  }

  node(at) {
    const item = this.list[at];
    return el("div", {
      id: `option-${at}`, class: this.look.side ? "cell" : "line", role: "option", title: nameOf(item), "data-item": item,
      "aria-posinset": at + 1, "aria-setsize": this.list.length, draggable: Boolean(this.onSelect),
      click: (event) => this.click(at, event),
      dragstart: (event) => {
        this.cursor = at;
        if (!this.selected.has(item)) this.select([item]);
        event.dataTransfer.setData("application/x-clust-items", "selected");
      },
    }, this.onSelect && el("span", { class: "check", "aria-hidden": true }), this.look.render(item));
  }

  /** A click opens an item until something is selected. From then on, it selects. */
  click(at, event) {
    const isSelecting = this.selected.size || event.ctrlKey || event.metaKey || event.target.matches(".check");
    if (this.onSelect && event.shiftKey) return this.moveTo(at, true);
    this.moveTo(at);
    if (this.onSelect && isSelecting) this.toggle();
    else this.onOpen(this.list[at]);
  }

  moveTo(at, isExtending = false) {
    if (!this.list.length) return;
    const range = () => this.list.slice(Math.min(this.anchor, this.cursor), Math.max(this.anchor, this.cursor) + 1);
    const selects = isExtending && this.onSelect;
    if (selects) for (const item of range()) this.selected.delete(item);
    this.cursor = Math.max(0, Math.min(this.list.length - 1, at));
    if (selects) for (const item of range()) this.selected.add(item);
    else this.anchor = this.cursor;
    const { box, height } = this;
    const top = Math.floor(this.cursor / this.across) * height;
    box.scrollTop = Math.min(top, Math.max(box.scrollTop, top + this.sheet.offsetTop + height - box.clientHeight));
    this.changed();
  }

  toggle() {
    const item = this.list[this.cursor];
    if (item !== undefined && !this.selected.delete(item)) this.selected.add(item);
    this.changed();
  }

  select(list) {
    this.selected = new Set(list);
    this.changed();
  }

  changed() {
    this.draw();
    this.onSelect?.();
  }

  keys() {
    const by = (steps) => (event) => this.moveTo(this.cursor + steps(), event.shiftKey);
    const page = () => this.across * Math.max(1, Math.floor(this.box.clientHeight / this.height));
    const sideways = (sign) => (event) => (this.look.side ? by(() => sign)(event) : this.box.scrollBy(sign * 160, 0));
    const open = () => this.list.length && this.onOpen(this.list[this.cursor]);
    return {
      ArrowLeft: sideways(-1), ArrowRight: sideways(1),
      ArrowUp: by(() => -this.across), ArrowDown: by(() => this.across),
      PageUp: by(() => -page()), PageDown: by(page),
      Home: by(() => -Infinity), End: by(() => Infinity),
      Enter: open,
      " ": this.onSelect ? () => this.toggle() : open,
    };
  }
}
